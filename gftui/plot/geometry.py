"""From any numbers to few dots, all inside a canvas: what plotext can be trusted with."""

from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, Mask, Rows
from gftui.plot.scale import Scale
from gftui.plot.sheet import Field, Stroke

_MOST = 2500  # segments or dashes of one curve; more could not be told apart
_ZIGZAG, _WIDE_BOUNCE = 6, 12  # in dots: its period, and its least height
_PATTERNS = {"dashed": (4, 6), "dotted": (1, 2), "sparse": (1, 4)}  # so many dots on, in every so many


class Dots(NamedTuple):
    """Counted from the lower left. A joined dot ends a line from the one before it."""

    x: Rows
    y: Rows
    joined: Mask


def in_dots(fraction: Array, count: int) -> Array:
    """From just inside the edge of the first dot to just inside that of the last."""
    return fraction * (count - 0.2) - 0.4


def _nearest(positions: Array) -> Rows:
    return np.rint(positions).astype(np.intp)


def _first_of_each(values: Rows) -> Rows:
    """The indices that leave out repeats, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


def dots(x: Array, y: Array, stroke: Stroke, width: int, height: int, is_path: bool = False) -> Dots:
    """x and y are fractions of the canvas, or NaN at a gap."""
    x, y = in_dots(x, width), in_dots(y, height)
    if stroke == "points" or len(x) < 2:
        return _scatter(x, y, width, height)
    if not is_path:
        x, y = _extremes_by_column(x, y, stroke)
    x0, y0, x1, y1 = clipped(x, y, (-0.45, width - 0.55), (-0.45, height - 0.55))
    if not len(x0):
        return _scatter(x, y, width, height)
    if stroke == "solid":
        return _chain(_nearest(np.array([x0, y0, x1, y1])))
    on, period = _PATTERNS[stroke]
    lengths = np.maximum(abs(x1 - x0), abs(y1 - y0))
    ends = np.cumsum(lengths)
    steps = np.arange(min(int(ends[-1]) + 1, _MOST))
    along = steps[steps % period < on] * max(1.0, ends[-1] / _MOST)
    which = np.minimum(np.searchsorted(ends, along), len(ends) - 1)
    back = (ends[which] - along) / np.maximum(lengths[which], 1e-12)
    x, y = x1[which] - back * (x1 - x0)[which], y1[which] - back * (y1 - y0)[which]
    x_dots, y_dots = _nearest(x), _nearest(y)
    firsts = _first_of_each(x_dots * height + y_dots)  # plotext's time grows with the number of points
    return Dots(x_dots[firsts], y_dots[firsts], np.zeros(len(firsts), bool))


def spots_along(dots: Dots, count: int) -> tuple[Rows, Rows]:
    """Evenly spaced along a curve, from its end back to its beginning."""
    if not len(dots.x):
        return dots.x, dots.y
    strides = np.maximum(abs(dots.x[1:] - dots.x[:-1]), abs(dots.y[1:] - dots.y[:-1]))
    along = np.concatenate([[0], np.cumsum(np.where(dots.joined[1:], strides, 1))])
    at = np.linspace(along[-1], 0, count)
    at = at if dots.joined.any() else at.round()
    return _nearest(np.interp(at, along, dots.x)), _nearest(np.interp(at, along, dots.y))


def _scatter(x: Array, y: Array, width: int, height: int) -> Dots:
    x, y = np.rint(x), np.rint(y)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    taken = np.zeros((width, height), bool)
    taken[x[inside].astype(np.intp), y[inside].astype(np.intp)] = True
    return _where(taken)


def enlarged(points: Dots) -> Dots:
    """Each becomes two dots by two, within its cell of braille: one dot is too faint to project."""
    left, lower = points.x // 2 * 2, points.y - (points.y % 4 >= 2)
    x, y = np.concatenate([left, left + 1] * 2), np.concatenate([lower, lower, lower + 1, lower + 1])
    return Dots(x, y, np.zeros(len(x), bool))


def _where(taken: Mask) -> Dots:
    x, y = np.divmod(np.flatnonzero(taken), taken.shape[1])  # np.nonzero is far slower on a grid
    return Dots(x, y, np.zeros(len(x), bool))


def _extremes_by_column(x: Array, y: Array, stroke: Stroke) -> tuple[Array, Array]:
    """A curve that runs from left to right looks the same with two points in each column of dots."""
    if not (x[1:] >= x[:-1]).all():
        return x, y
    columns = np.rint(x)
    starts = np.flatnonzero(np.concatenate([[True], columns[1:] != columns[:-1]]))
    if len(x) <= len(starts) + 1:
        return x, y
    low, high = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)
    rising = y[starts] < y[np.append(starts[1:], len(y)) - 1]
    pairs = np.where(rising, [low, high], [high, low])
    return _with_zigzags(columns[starts], pairs, low, high, y[starts], stroke)


def _with_zigzags(
    columns: Array, pairs: Array, low: Array, high: Array, first: Array, stroke: Stroke
) -> tuple[Array, Array]:
    """A wide bounce would fill a solid block, so it is drawn as a slower zigzag between the same extremes.

    Dashes on a zigzag look like a scatter, so they go along its two edges.
    """
    groups = np.arange(0, len(columns), _ZIGZAG)
    bottom, top = np.fmin.reduceat(low, groups), np.fmax.reduceat(high, groups)
    travelled = np.add.reduceat(high - low + abs(np.diff(first, append=first[-1])), groups)
    wide = (top - bottom > _WIDE_BOUNCE) & (travelled > 3 * (top - bottom))
    if not wide.any():
        return np.repeat(columns, 2), pairs.T.ravel()
    wide &= np.append(wide[1:], False) | np.append(False, wide[:-1])
    group, place = np.divmod(np.arange(len(columns)), _ZIGZAG)
    if stroke == "dashed" and wide.any():
        x, upper = np.repeat(columns, 2), np.where(wide[group], top[group], pairs).T.ravel()
        lower = np.where(wide, bottom, np.nan)[group]
        return np.concatenate([columns, [np.nan], x]), np.concatenate([lower, [np.nan], upper])
    swing = np.where(place == 0, top[group], bottom[group])
    kept = ~wide[group] | (place % (_ZIGZAG // 2) == 0)
    return np.repeat(columns[kept], 2), np.where(wide[group], swing, pairs).T[kept].ravel()


@np.errstate(all="ignore")  # a segment along an edge meets it at infinity
def clipped(
    x: Array, y: Array, across: tuple[float, float], up: tuple[float, float]
) -> tuple[Array, Array, Array, Array]:
    """The parts of the segments that lie in the box (Liang and Barsky's method)."""
    enter, leave = np.zeros_like(x[1:]), np.ones_like(x[1:])
    dx, dy = x[1:] - x[:-1], y[1:] - y[:-1]
    for start, change, (low, high) in ((x[:-1], dx, across), (y[:-1], dy, up)):
        first, second = (low - start) / change, (high - start) / change
        enter = np.maximum(enter, np.minimum(first, second))
        leave = np.minimum(leave, np.maximum(first, second))
    seen = enter <= leave
    x, y, dx, dy, enter, leave = (values[seen] for values in (x[:-1], y[:-1], dx, dy, enter, leave))
    return x + enter * dx, y + enter * dy, x + leave * dx, y + leave * dy


def _chain(segments: Rows) -> Dots:
    """`segments` has the rows x0, y0, x1, y1."""
    x0, y0, x1, y1 = segments
    fresh = np.concatenate([[True], (x0[1:] != x1[:-1]) | (y0[1:] != y1[:-1])])
    segments = segments[:, fresh | (x0 != x1) | (y0 != y1)]
    packed = np.array([1 << 45, 1 << 30, 1 << 15, 1]) @ segments
    segments = segments[:, _first_of_each(packed)]  # a bounce repeats itself
    if segments.shape[1] > _MOST:
        return _rasterised(segments)
    x0, y0, x1, y1 = segments
    fresh = np.concatenate([[True], (x0[1:] != x1[:-1]) | (y0[1:] != y1[:-1])])
    dx, dy = x1 - x0, y1 - y0
    turns = np.append(fresh[1:] | (dx[1:] != dx[:-1]) | (dy[1:] != dy[:-1]), True)
    kept = np.column_stack([fresh, turns])
    joined = np.broadcast_to([False, True], kept.shape)
    return Dots(np.column_stack([x0, x1])[kept], np.column_stack([y0, y1])[kept], joined[kept])


def _rasterised(segments: Rows) -> Dots:
    """Every dot of every segment, for more segments than plotext draws quickly."""
    starts, moves = segments[:2], segments[2:] - segments[:2]
    lengths = np.maximum(abs(moves).max(axis=0), 1)
    taken = np.zeros(segments.reshape(2, 2, -1).max(axis=(0, 2)) + 1, bool)
    for step in range(lengths.max() + 1):
        going = lengths >= step
        taken[tuple(_nearest(starts[:, going] + moves[:, going] * (step / lengths[going])))] = True
    return _where(taken)


def grid_positions(grid: Array, scale: Scale, count: int) -> Array:
    """Where each of `count` even steps along the scale falls among the lines of a grid; NaN outside."""
    lines, steps = scale.fraction(grid), (np.arange(count) + 0.5) / count
    half = (lines[-1] - lines[0]) / max(len(lines) - 1, 1) / 2
    inside = (steps >= lines[0] - half) & (steps <= lines[-1] + half)
    return np.where(inside, np.interp(steps, lines, np.arange(len(lines))), np.nan)


def resampled(field: Field, x: Scale, y: Scale, width: int, height: int) -> Array:
    """Its values at even steps across the window, with a row for each y."""
    values = field.values
    for at in (grid_positions(field.y, y, height), grid_positions(field.x, x, width)):
        below = np.minimum(np.nan_to_num(at).astype(np.intp), len(values) - 2)
        share = (at - below)[:, None]
        values = (values[below] + share * (values[below + 1] - values[below])).T
    return np.ascontiguousarray(values)


def contours(values: Array, levels: Array) -> Dots:
    """The dots where the values cross one of the levels."""
    height, width = values.shape
    known, band = np.isfinite(values.T), np.searchsorted(levels, values.T)
    crossing = np.zeros((width, height), bool)
    crossing[1:] = (band[1:] != band[:-1]) & known[1:] & known[:-1]
    crossing[:, 1:] |= (band[:, 1:] != band[:, :-1]) & known[:, 1:] & known[:, :-1]
    return _where(crossing)
