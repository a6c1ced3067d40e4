"""A point at which a model has a value in every row, from which a search can begin."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from core.model.arrays import Array

if TYPE_CHECKING:
    from core.model.fit import Fit

_EQUAL_STARTS = (1.0, 0.1, 1e-3, 1e-6, 1e-12, 0.0, -1.0, 1e3)  # exp(b·x) overflows at 1 over calendar years
_MIXED_STARTS = 100  # of each kind: enough to hit on the signs of a few parameters
_SCREENING_ROWS = 1_000  # most starts with no value show it on these, at little cost


def _candidates(fit: "Fit") -> Iterator[Array]:
    """Equal values first. Then unequal ones, for 1/(a − b), and some beyond the data, for √(a − x)."""
    count = len(fit.parameters)
    for value in _EQUAL_STARTS:
        yield np.full(count, value)
    rng = np.random.default_rng(0)
    beyond = [2 * np.abs(values).max() for values in fit.columns.values()]
    for sizes in ([1.0], [1.0, -1.0, *beyond, *np.negative(beyond)]):
        for _ in range(_MIXED_STARTS):
            yield rng.choice(sizes, count) * rng.uniform(0.5, 1.0, count)


@np.errstate(all="ignore")  # values that are not finite are looked for
def start_with_value(
    fit: "Fit", lower: Array | float = -np.inf, upper: Array | float = np.inf
) -> Array | None:
    """All ones if they will do, within the limits. None if nothing that was tried has a value."""
    rows = len(fit.observed)
    few = fit.subset(np.arange(0, rows, 1 + rows // _SCREENING_ROWS))
    for candidate in _candidates(fit):
        start = np.clip(candidate, lower, upper)
        if np.isfinite(few.cost(start)) and np.isfinite(fit.cost(start)):
            return start
    return None
