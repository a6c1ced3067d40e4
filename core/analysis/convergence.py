"""A convergence table: a difference on a ladder of δ, with its observed order and Richardson's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from core.analysis.complex_check import check_complex_step, needs_check
from core.analysis.estimator_error import exceeds_rounding, rounding_of
from core.analysis.tuning import measure
from core.derivatives.stencils import Stencil
from core.evaluation.evaluator import Evaluator
from core.model.arrays import EPSILON, Array
from core.model.experiment import Experiment

Limit = Literal["truncation", "rounding", "noise", "reference", "no value"]
LEVELS = 2  # of extrapolation; a third is at rounding before it has a row to show
RUNGS = 15  # decades, which take δ from a tenth of x to its last digit
_SIZES = 1e-280, 1e300  # between which no rung underflows or overflows
_DEVIATIONS = 5  # an error within this many of what noise or rounding gives is put down to them


class Reference(NamedTuple):
    """The true slope along one variable, and the noise that a difference meets there."""

    slope: float
    error: float  # 0 where the gradient is exact
    noise: float
    noisy: bool  # more than rounding


class Rung(NamedTuple):
    delta: float
    estimate: float
    error: float
    order: float  # observed from the rung before; NaN on the first
    richardson: tuple[float, ...]  # each cancels one more term of the error; NaN until there are enough rungs
    limit: Limit


def decades(size: float, through: float = 1.0) -> Array:
    """Values of δ with the digits of `through`, falling tenfold from the largest that is below `size`."""
    mantissa = f"{through:.6e}".partition("e")[0]
    top = int(np.ceil(np.log10(np.clip(size, *_SIZES) / float(mantissa)))) - 1
    return np.array([float(f"{mantissa}e{top - k}") for k in range(RUNGS)])


def references(
    experiment: Experiment, x: Array, axes: Sequence[int], budget: int | None = None
) -> list[Reference]:
    lower, upper, problem = x.copy(), x.copy(), experiment.problem
    lower[axes], upper[axes] = experiment.variables.lower[axes], experiment.variables.upper[axes]
    along = replace(experiment, start=tuple(x), bounds=tuple(zip(lower, upper, strict=True)))
    found = measure(along, x, budget)
    if needs_check(along):
        check_complex_step(along, found)
    exact = problem.gradient(x[:, None])[:, 0] if problem.gradient else None
    slopes, errors = (found.value, found.error) if exact is None else (exact, np.zeros(len(x)))
    rounding = rounding_of(found.cost, x, slopes)
    noise = np.fmax(found.noise, rounding)
    noisy = exceeds_rounding(noise, rounding)
    return [Reference(float(slopes[i]), float(errors[i]), float(noise[i]), bool(noisy[i])) for i in axes]


def convergence(
    experiment: Experiment, stencil: Stencil, x: Array, axis: int, deltas: Array, reference: Reference
) -> list[Rung]:
    """A δ that would leave the bounds has no estimate, since a shortened one would not be of that δ."""
    moves = stencil.unit * np.outer(stencil.moves, deltas)
    moves = np.concatenate([[0.0] * stencil.probes_x, moves.ravel()])
    points = np.repeat(x[:, None].astype(moves.dtype), len(moves), axis=1)
    points[axis] += moves
    with (evaluator := Evaluator(experiment)).common_seeds():
        values = evaluator.costs_inside(points)
    moved = values[stencil.probes_x :].reshape(-1, len(deltas))
    estimates = stencil.slope([*values[: stencil.probes_x, None], *moved], deltas)
    errors = abs(estimates - reference.slope)
    orders = np.diff(np.log(errors), prepend=np.nan) / np.diff(np.log(deltas), prepend=np.nan)
    columns = [extrapolated(deltas, estimates, stencil.error_powers(level + 1)) for level in range(LEVELS)]
    noise = experiment.noise if stencil.imaginary else reference.noise
    floors = stencil.noise_gain * noise / deltas + EPSILON * abs(reference.slope)
    limits = [
        _limit(error, floor, reference, bool(noise)) for error, floor in zip(errors, floors, strict=True)
    ]
    numbers = deltas, estimates, errors, np.where(np.isfinite(orders), orders, np.nan)
    return [
        Rung(delta, estimate, error, order, tuple(richardson), limit)
        for (delta, estimate, error, order, *richardson), limit in zip(
            np.transpose([*numbers, *columns]).tolist(), limits, strict=True
        )
    ]


def extrapolated(deltas: Array, estimates: Array, powers: Sequence[int]) -> Array:
    """At each δ, the value at δ = 0 of c₀ + Σ cₚδᵖ through that estimate and those before it."""
    found, count = np.full(len(deltas), np.nan), len(powers) + 1
    for last in range(count - 1, len(deltas)):
        rows = slice(last + 1 - count, last + 1)
        terms = (deltas[rows] / deltas[rows].max()) ** np.array([0, *powers])[:, None]
        if terms.all():  # between far-apart δ a power may underflow, and leave the system singular
            weights = np.linalg.solve(terms, np.eye(count)[0])
            found[last] = estimates[last] + weights @ (estimates[rows] - estimates[last])
    return found


def _limit(error: float, floor: float, reference: Reference, noise_counts: bool) -> Limit:
    if not np.isfinite(error):
        return "no value"
    if error <= _DEVIATIONS * floor:
        return "noise" if reference.noisy and noise_counts else "rounding"
    return "reference" if error <= reference.error else "truncation"
