"""The slopes of many outputs, each with its error bar and status."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.derivatives.common_random import mean_slopes
from core.derivatives.gradient import Gradient, gathered
from core.derivatives.shared_axis import measure_axes
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array, Cost


@dataclass(frozen=True, eq=False)
class MeasuredMatrix:
    """A Jacobian, with a row for each output, or a Hessian. Both have a column for each variable."""

    value: Array
    error: Array  # a bound on the error of each entry, meant to hold at least 19 times in 20
    status: NDArray[np.str_]  # of each entry: "ok", "kink" or "unreliable"
    gradients: list[Gradient]  # of each output, with its value and noise. A Hessian has that of the cost
    evaluations: int

    @property
    def noise(self) -> Array:
        return np.array([gradient.noise.max() for gradient in self.gradients])


@np.errstate(all="ignore")
def jacobian(evaluator: Evaluator, x: Array, outputs: Cost) -> MeasuredMatrix:
    """Of `outputs`, which calls the evaluator once a point.

    An entry that the budget cuts short is "unreliable", and NaN if its variable was never probed.
    """
    before = evaluator.calls
    if found := mean_slopes(evaluator, outputs, x):
        at_x, columns = found
    else:
        at_x, entries = measure_axes(evaluator, outputs, x)
        columns = [[entry.slope for entry in column] for column in entries]
    calls = evaluator.calls - before
    rows = [gathered([column[k] for column in columns], at, calls) for k, at in enumerate(at_x.tolist())]
    value, error, status = (
        np.array([getattr(row, field) for row in rows]) for field in ("value", "error", "status")
    )
    return MeasuredMatrix(value, error, status, rows, calls)
