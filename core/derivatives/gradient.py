"""Advance every variable's search together, so that each round's probes reach the cost as one batch."""

import math
from dataclasses import dataclass

import numpy as np

from core.derivatives.accuracy import DerivativeStatus, PartialDerivative
from core.derivatives.common_random import mean_slopes
from core.derivatives.lockstep import in_lockstep
from core.derivatives.partial import if_jagged, partial_derivative
from core.derivatives.section import Section
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.errors import FunctionError


@dataclass(frozen=True, eq=False)
class Gradient:
    """A gradient and how far to trust it. Arrays have one entry per variable."""

    value: Array
    error: Array  # a bound on the error of `value`, meant to hold at least 19 times in 20
    delta: Array  # the step for a plain central difference
    forward_delta: Array  # the step for a plain one-sided difference
    noise: Array  # the standard deviation of f's noise or rounding
    left: Array  # the one-sided slopes at a kink, and otherwise `value`
    right: Array
    status: tuple[DerivativeStatus, ...]
    cost: float  # f(x)
    evaluations: int


def gradient(evaluator: Evaluator, x: Array) -> Gradient:
    """A variable that the budget cuts short is "unreliable", and NaN if it was never probed."""
    variables, before = evaluator.variables, evaluator.calls
    with np.errstate(all="ignore"):
        if found := mean_slopes(evaluator, lambda points: evaluator.costs(points)[None], x):
            return gathered([slope for [slope] in found[1]], found[0].item(), evaluator.calls - before)
        at_x = evaluator.cost(x)
        if not math.isfinite(at_x):
            raise FunctionError("The function has no finite value at this point, so it has no derivative.")
        limits = zip(x.tolist(), variables.lower.tolist(), variables.upper.tolist(), strict=True)
        slopes = _run(evaluator, x, [Section(at, at_x, low, up) for at, low, up in limits])
    return gathered(slopes, at_x, evaluator.calls - before)


def gathered(slopes: list[PartialDerivative], at_x: float, calls: int) -> Gradient:
    value, error, delta, forward_delta, noise, left, right = np.array([s[:-1] for s in slopes]).T.copy()
    status = tuple(slope.status for slope in slopes)
    return Gradient(value, error, delta, forward_delta, noise, left, right, status, at_x, calls)


def _run(evaluator: Evaluator, x: Array, sections: list[Section]) -> list[PartialDerivative]:
    def costs(axes: list[int], values: list[float]) -> list[float]:
        found: list[float] = evaluator.costs_along_axes(x, np.array(axes, np.intp), np.array(values)).tolist()
        return found

    slopes = in_lockstep([partial_derivative(section) for section in sections], costs, evaluator)
    if any(section.breaks.found for section in sections):
        return in_lockstep(list(map(if_jagged, sections, slopes)), costs, evaluator)
    return slopes
