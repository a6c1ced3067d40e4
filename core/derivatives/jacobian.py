"""The slopes of many outputs, each with its error bar and status."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.derivatives.shared_axis import measure_axes
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array


@dataclass(frozen=True, eq=False)
class MeasuredMatrix:
    """A Jacobian, with a row for each output, or a Hessian. Both have a column for each variable."""

    value: Array
    error: Array  # a bound on the error of each entry, meant to hold at least 19 times in 20
    status: NDArray[np.str_]  # of each entry: "ok", "kink" or "unreliable"
    noise: Array  # the standard deviation of each output's noise or rounding
    outputs: Array  # at x
    evaluations: int


@np.errstate(all="ignore")
def jacobian(evaluator: Evaluator, x: Array) -> MeasuredMatrix:
    """An entry that the budget cuts short is "unreliable", and NaN if its variable was never probed."""
    before = evaluator.calls
    at_x, columns = measure_axes(evaluator, evaluator.outputs, x)
    value, error, status, noise = (
        np.array([[getattr(entry.slope, field) for entry in column] for column in columns]).T.copy()
        for field in ("value", "error", "status", "noise")
    )
    return MeasuredMatrix(value, error, status, noise.max(axis=1), at_x, evaluator.calls - before)
