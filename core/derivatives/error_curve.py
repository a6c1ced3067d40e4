"""A stencil's error against δ: truncation on the right of the V, and rounding and noise on its left."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.derivatives.stencils import Stencil
from core.model.arrays import Array, Cost
from core.model.notation import ladder

_LOST = -16  # the power of ten, relative to x, at which δ is lost in rounding
_TINY = 1e-6  # a smaller x is taken to show the variables' scale, and not just to be near 0
_DIP = 1.2  # a curve whose lowest is not this far below its usual height has no V, as at a kink
_EXTREME = 290  # the power of ten up to which the range can follow x without overflow


class Errors(NamedTuple):
    """Per δ. `bias` is what a noiseless function gives: truncation and rounding."""

    bias: Array
    noise: Array

    @property
    def total(self) -> Array:
        return np.hypot(self.bias, self.noise)


def delta_range(x: Array, rungs: Sequence[float]) -> Array:
    """From lost in rounding to the size of x."""
    size = abs(x).max() or 1.0
    power = int(np.clip(np.log10(size), -_EXTREME, _EXTREME)) if not _TINY <= size <= 1 else 0
    return np.array(ladder(rungs, max(_LOST + min(power, 0), -300), power))


def directional_errors(
    cost: Cost,
    stencils: Sequence[Stencil],
    x: Array,
    gradient: Array,
    directions: Array,
    deltas: Array,
    noise: float,
) -> list[Errors]:
    """Each stencil's root-mean-square error along these directions, which are columns. They share probes."""
    steps, column = directions[:, None, :] * deltas[:, None], x[:, None, None]
    offsets = sorted({stencil.unit * offset for stencil in stencils for offset in stencil.offsets}, key=abs)
    values = {offset: cost(column + offset * steps if offset else column) for offset in offsets}
    found = []
    for stencil in stencils:
        misses = stencil.slope((values[stencil.unit * o] for o in stencil.offsets), deltas[:, None])
        misses = misses - gradient @ directions
        bias = np.hypot.reduce(abs(misses), axis=1) / directions.shape[1] ** 0.5
        found.append(Errors(bias, stencil.noise_gain * noise / deltas))
    return found


def arm_slope(deltas: Array, errors: Array) -> float:
    """The power of δ that an arm of the V follows: the median over all pairs of points (Theil–Sen)."""
    seen = np.isfinite(errors) & (errors > 0)
    x, y = np.log(deltas[seen]), np.log(errors[seen])
    i, j = np.triu_indices(len(x), 1)
    slopes = np.sort((y[j] - y[i]) / (x[j] - x[i]))  # np.median would import numpy.ma before the first plot
    return float(slopes[(len(i) - 1) // 2] + slopes[len(i) // 2]) / 2 if len(i) else np.nan


def best_delta(deltas: Array, errors: Array) -> float | None:
    """The bottom of the V. Rounding is sometimes lucky, so each δ is judged with its neighbours."""
    padded = np.pad(np.where(np.isnan(errors), np.inf, errors), 1, mode="edge")
    worst = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    typical = np.sort(worst)[len(worst) // 2]  # np.median would import numpy.ma before the first plot
    if not np.isfinite(worst.min()) or 0 < typical <= _DIP * worst.min():
        return None
    ties = np.flatnonzero(worst == worst.min())
    middle = int(ties[len(ties) // 2])
    near = [i for i in (middle, middle - 1, middle + 1) if 0 <= i < len(deltas)]
    return float(deltas[min(near, key=lambda i: errors[i])])
