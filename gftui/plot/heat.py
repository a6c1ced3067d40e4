"""A field drawn as coloured cells, or as shades where there are too few colours."""

import numpy as np

from core.model.arrays import Array, Mask, Rows
from core.model.notation import number
from gftui.plot.geometry import grid_positions
from gftui.plot.palette import BLACK, HEAT_COLOURS, SHADES, WHITE, Look
from gftui.plot.picture import Picture, Words
from gftui.plot.scale import Scale
from gftui.plot.sheet import Field, Ink

_BRIGHT_STEPS = 6  # of the colours, on which black is read better than white
_STEPS_OF_SLACK = 2  # to either side of those, where both can be read
_CROSS_TINT = 0.55  # a wall of crosses in full red would outshine the map


def paint_cells(picture: Picture, field: Field, x: Scale, y: Scale, look: Look) -> None:
    """With colour, each character holds two cells of the field, one above the other.

    It goes behind what is on the picture, which turns black or white to stand out from it.
    """
    behind, bare = Picture(picture.width, picture.height), picture.bare
    steps = _fill(behind, field, x, y, look)
    np.copyto(picture.cells, behind.cells, where=bare)
    if look.palette.tints:
        written = ~bare & (steps >= 0)
        picture.paper[written] = look.heat[steps[written]]
        # A word keeps the ink of its first letter for as long as that can be read.
        first = np.maximum.accumulate(np.where(written, 0, np.arange(picture.width) + 1), axis=1)
        leading = np.take_along_axis(steps, np.minimum(first, picture.width - 1), axis=1)
        bright = np.clip(leading, steps - _STEPS_OF_SLACK, steps + _STEPS_OF_SLACK) < _BRIGHT_STEPS
        picture.ink[written] = np.where(bright[written], BLACK, WHITE)


def diverged_cells(picture: Picture, field: Field | None, x: Scale, y: Scale) -> Mask | bool:
    """The characters of which either half is a diverged cell."""
    if field is None or field.diverged is None:
        return False
    return np.asarray((_by_half(picture, field.diverged, field, x, y) == 1).any(axis=0))


def _by_half(picture: Picture, values: Array | Mask, field: Field, x: Scale, y: Scale) -> Array:
    """From the field's grid to the characters' upper halves and their lower ones. It is NaN off the grid."""
    up = grid_positions(field.y, y, 2 * picture.height)[::-1, None]
    along = grid_positions(field.x, x, picture.width)
    index = tuple(np.rint(np.nan_to_num(at)).astype(np.intp) for at in (up, along))
    found = np.where(np.isnan(up + along), np.nan, values[index])
    return np.array([found[::2], found[1::2]])


def _fill(picture: Picture, field: Field, x: Scale, y: Scale, look: Look) -> Rows:
    """Gives each character's step of colour, or −1 where it has none."""
    steps = len(HEAT_COLOURS if look.palette.tints else SHADES)
    halves = _by_half(picture, _heat(field.values), field, x, y)
    halves = np.where(np.isnan(halves), halves[::-1], halves)
    known = ~np.isnan(halves[0])
    upper, lower = np.minimum(np.nan_to_num(halves) * steps, steps - 1).astype(np.intp)
    if look.palette.tints:
        picture.chars[known & (upper != lower)] = ord("▀")
        picture.ink[known], picture.paper[known] = look.heat[upper[known]], look.heat[lower[known]]
    else:
        picture.chars[known] = np.array([ord(shade) for shade in look.glyphs(SHADES)])[upper[known]]
    if field.diverged is not None:
        # Of a character that holds a sound cell too, only the diverged half is left empty.
        top, bottom = _by_half(picture, field.diverged, field, x, y) == 1
        crossed = (top | bottom) & ~known
        for half, glyph in ((top, "▄"), (bottom, "▀")) if look.palette.tints else ():
            picture.chars[half & known], picture.paper[half & known] = ord(glyph), 0
        picture.cells[:, crossed] = np.array([[ord(look.glyphs("×"))], [_cross_ink(look)], [0]])
    return np.where(known, (upper + lower) // 2, -1)


def _cross_ink(look: Look) -> int:
    return int(look.tinted(Ink.BAD, np.array([_CROSS_TINT]))[0]) if look.truecolor else Ink.BAD


def heat_range(values: Array) -> tuple[float, float, bool]:
    """The ends of a map's colours, and whether they go by logarithm."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    if low >= 0 and high > 10 * low:
        return max(low, float(known[known > 0].min(initial=high)), 1e-20 * high), high, True
    return low, high, False


def _heat(values: Array) -> Array:
    """From 0 at the lowest to 1 at the highest."""
    low, high, log = heat_range(values)
    if log:
        values, low, high = np.log(np.maximum(values, low)), np.log(low), np.log(high)
    return np.asarray(np.clip((values / 2 - low / 2) / (high / 2 - low / 2 or 1), 0, 1))


def heat_key(field: Field, look: Look) -> Words:
    low, high, _ = heat_range(field.values)
    ramp: Words = [("█", code) for code in look.heat.tolist()]
    if not look.palette.tints:
        ramp = [(look.glyphs(SHADES), Ink.TEXT)]
    crossed = [(look.glyphs("  × "), Ink.BAD), ("diverged", Ink.MUTED)]
    lowest, highest = f"{field.label} {number(low, 2)} ", f" {number(high, 2)}"
    return [(lowest, Ink.MUTED), *ramp, (highest, Ink.MUTED), *crossed]
