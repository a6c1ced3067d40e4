"""Where values fall along an axis, and its round ticks."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from core.model.arrays import Array, Mask
from core.model.notation import number
from gftui.plot.sheet import Axis, Plot

HeldAxes = dict[Hashable, "Scale"]  # the scales last used, by `Axis.hold`

_HUGE = 1e300
_PLAIN_POWERS = range(-3, 5)  # of ten: 0.001 to 10000 are read faster without an exponent
_FAR = 1e6  # in lengths of the axis: far enough outside to keep a line's direction


@dataclass(frozen=True)
class Scale:
    """`low` and `high` are finite and apart. On a log axis they are exponents."""

    low: float
    high: float
    axis: Axis

    def fraction(self, values: Array | float) -> Array:
        """0 at the low end and 1 at the high end; NaN for what has no place."""
        values = np.asarray(values, float)
        if self.axis.log:
            values = np.log10(np.maximum(values, 0) if self.axis.floored else values)
        along = (values - self.low) / (self.high - self.low)
        return np.asarray(np.minimum(np.maximum(along, 0 if self.axis.floored else -_FAR), _FAR))

    def holds(self, values: Array | float) -> Mask:
        return np.asarray(abs(self.fraction(values) - 0.5) <= 0.5 + 1e-9)

    @property
    def span(self) -> tuple[float, float]:
        return self.value(0), self.value(1)

    def value(self, fraction: float) -> float:
        along = self.low + fraction * (self.high - self.low)
        return float(10.0 ** min(along, 308)) if self.axis.log else along

    def widened(self, factor: float) -> "Scale":
        extra = min((self.high - self.low) * (factor - 1) / 2, _HUGE)
        return replace(self, low=self.low - extra, high=self.high + extra)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Fractions and their labels."""
        if self.axis.log and (self.high - self.low >= 2 or most < 5) and self.high - self.low >= 1:
            powers = _multiples(self.low, self.high, most, whole=True, steps=(1, 2, 3, 4, 5))
            plain = all(k in _PLAIN_POWERS for k in powers)
            labels = [f"{10.0**k:g}" if plain or not k else f"1e{k:.0f}" for k in powers]
            return [
                ((k - self.low) / (self.high - self.low), text)
                for k, text in zip(powers, labels, strict=True)
            ]
        if self.axis.log and self.high - self.low >= 1:
            decades = range(math.floor(self.low), math.ceil(self.high) + 1)
            values = [m * 10.0**k for k in decades for m in (1, 3)]
        else:
            values = _multiples(self.value(0), self.value(1), most, self.axis.whole, steps=(1, 2, 5))
        digits = next((d for d in range(1, 17) if _tell_apart(values, d)), 17)
        placed = [(float(self.fraction(value)), number(value, digits)) for value in values]
        return [(min(max(at, 0), 1), label) for at, label in placed if -1e-9 <= at <= 1 + 1e-9]


def _tell_apart(values: list[float], digits: int) -> bool:
    step = values[1] - values[0] if len(values) > 1 else 1e-3 * abs(sum(values))
    return all(abs(float(f"{value:.{digits}g}") - value) <= 0.01 * step for value in values)


def _multiples(low: float, high: float, most: int, whole: bool, steps: tuple[int, ...]) -> list[float]:
    """Those of the smallest round step that gives at most `most` of them."""
    if not high - low > 1e-305:
        return [low]
    power = math.floor(math.log10((high - low) / max(most, 1)))
    power = max(power, 0) if whole else power
    for step in (m * 10.0**k for k in range(power, power + 3) for m in steps):
        first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
        if last - first < max(most, 2):
            break
    return [k * step for k in range(first, last + 1)]


def _fitted(axis: Axis, data: Iterable[Array | float]) -> Scale:
    ends = []
    for part in axis.span or data:
        values = np.asarray(part, float).ravel()
        values = values[np.isfinite(values) & (values > 0 if axis.log else True)]
        ends += [float(values.min()), float(values.max())] if values.size else []
    low, high = (min(max(end, -_HUGE), _HUGE) for end in (min(ends, default=1), max(ends, default=1)))
    if axis.log:
        low, high = (max(math.log10(end), -300) for end in (low, high))
    elif (lacking := min(axis.least, _HUGE) - (high - low)) > 0:
        low, high = low - lacking / 2, high + lacking / 2
    if not high - low > max(1e-14 * max(abs(low), abs(high), axis.log), 1 / _HUGE):
        margin = 1.0 if axis.log or abs(low) < 1e-290 else abs(low) / 2
        return Scale(low - margin * (not axis.whole), high + margin, axis)
    return Scale(low, high, axis) if axis.span else Scale(low, high, axis).widened(1.06)


def scales(plot: Plot, memory: HeldAxes | None = None) -> tuple[Scale, Scale]:
    xs: list[Array | float] = [curve.x for curve in plot.curves] + [mark.x for mark in plot.marks]
    ys: list[Array | float] = [curve.y for curve in plot.curves] + [mark.y for mark in plot.marks]
    x = _fitted(plot.x, xs)
    if plot.x.chosen:  # the other axis fits what is in the window
        ys = [np.asarray(up)[x.holds(along)] for along, up in zip(xs, ys, strict=True)]
    y = _fitted(plot.y, ys)
    return (x, y) if memory is None else (_held(x, memory), _held(y, memory))


def _held(scale: Scale, memory: HeldAxes) -> Scale:
    if scale.axis.hold is None:
        return scale
    key = scale.axis.hold, scale.axis.label, scale.axis.log
    before = memory.pop(key, scale)
    memory[key] = scale = replace(scale, low=min(before.low, scale.low), high=max(before.high, scale.high))
    if len(memory) > 4:  # only the axes that are on show
        del memory[next(iter(memory))]
    return scale


def row_ticks(y: Scale, plot: Plot, rows: int) -> list[tuple[float, str]]:
    """Two rows apart where there is room for that: nearer ones come out unevenly spaced."""
    ticks = y.ticks(most := min(max(rows // 2 + 1, min(rows, 4)), 4 + rows // 6))
    while (
        len(ticks) > 2
        and (ticks[1][0] - ticks[0][0]) * rows < 2
        and len(fewer := y.ticks(most := most - 1)) > 1
    ):
        ticks = fewer
    return with_floor(ticks, y, plot, (1 + (len(ticks) > 2)) / rows)


def with_floor(ticks: list[tuple[float, str]], y: Scale, plot: Plot, gap: float) -> list[tuple[float, str]]:
    """If lower values are drawn along the bottom, a tick there reads '≤', and no other is within `gap`."""
    if not (y.axis.floored and any((curve.y < y.value(0)).any() for curve in plot.curves)):
        return ticks
    bottom = next((label for at, label in ticks if at < 1e-9), number(y.value(0), 2))
    return [(0, f"≤{bottom}"), *((at, label) for at, label in ticks if at >= gap)]
