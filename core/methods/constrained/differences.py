"""Differences of many values along the axes, from one batch of probes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.model.arrays import Array, Mask
from core.model.variables import Variables, within_room

# After a failed probe: on the other side, on the first, and then nearer.
_RETRIES = (-1.0, 1.0, -0.03, 0.03)


@dataclass
class AxisDifferences:
    """The matrices have a row for each value, and a column for each variable."""

    slopes: Array
    curvatures: Array  # NaN after forward differences
    bias: Array  # of the slopes, where another δ has shown it
    steps: Array  # how far the nearer probe went
    gains: Array  # noise of deviation σ gives a slope a deviation of σ times this
    failed: Mask  # no probe had a value; the slope is given as 0

    def take(self, other: "AxisDifferences", chosen: Mask) -> None:
        for name, values in vars(self).items():
            values[..., chosen] = getattr(other, name)[..., chosen]


def differences(
    f: Callable[[Array], Array],
    x: Array,
    values: Array,
    variables: Variables,
    steps: Array,
    central: bool,
    chosen: Mask | None = None,
) -> AxisDifferences:
    """f takes points as rows. Beside a bound, both probes of a central difference go to one side."""
    n, (ahead, behind) = len(x), variables.room(x)
    pending = np.ones(n, bool) if chosen is None else chosen.copy()
    shape = len(values), n
    found = AxisDifferences(
        np.zeros(shape), np.zeros(shape), np.zeros(shape), steps.copy(), 1 / steps, pending
    )
    for attempt, factor in enumerate((1.0, *(_RETRIES if central else np.delete(_RETRIES, 1)))):
        if not len(axes := np.flatnonzero(pending)):
            break
        if central:
            far = within_room(2 * factor * steps, ahead, behind)
            both = (np.minimum(ahead, behind) >= steps) & (attempt == 0)
            offsets = np.where(both, [steps, -steps], [far / 2, far])[:, axes]
        else:
            offsets = within_room(factor * steps, ahead, behind)[None, axes]
        offsets = (x[axes] + offsets) - x[axes]
        points = np.tile(x, (*offsets.shape, 1))
        points[:, np.arange(len(axes)), axes] += offsets
        rises = f(points.reshape(-1, n)).reshape(*offsets.shape, -1) - values
        quotients = rises.transpose(0, 2, 1) / offsets[:, None]
        if central:
            a, b = offsets
            curvatures = 2 * (quotients[0] - quotients[1]) / (a - b)
            slopes = quotients[0] - curvatures * a / 2
            gains = np.hypot(np.hypot(b / a, a / b) / (a - b), 1 / a + 1 / b)
        else:
            slopes, curvatures, gains = quotients[0], quotients[0] * np.nan, 2**0.5 / abs(offsets[0])
        worked = np.isfinite(slopes).all(axis=0)
        done = axes[worked]
        found.slopes[:, done], found.curvatures[:, done] = slopes[:, worked], curvatures[:, worked]
        found.steps[done], found.gains[done], pending[done] = abs(offsets[0, worked]), gains[worked], False
    return found
