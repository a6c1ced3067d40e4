"""A continuous field as shades: its heights, their colours, and a backdrop of two pixels a cell."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from core.model.arrays import Array, Rows
from core.model.notation import number
from gftui.plot.geometry import resampled
from gftui.plot.palette import Look, rgb_of
from gftui.plot.picture import Picture, Words
from gftui.plot.scale import Scale
from gftui.plot.sheet import Field, Ink

BANDS = 14
OVERSAMPLING = 2  # each way in a pixel, which smooths the edges
_INK_CONTRAST = 0.4  # how far an ink moves towards that of strong text, to stand out from the shades
_FADING = 0.35  # how far a shade moves towards the paper, behind a label
_KEY_CELLS = 6
_AREA_POWER = 1.8  # area grows as radius²; a little less, since the window cuts off the outer rings


def levels_of(values: Array, count: int, maximised: bool) -> Array:
    """They lie at about equal steps of radius round a round optimum, whatever the function's scale."""
    if maximised:
        return -levels_of(-values, count, False)[::-1]
    known = np.sort(values[np.isfinite(values)])  # np.quantile would import numpy.ma, and delay the picture
    shares = np.linspace(0, 1, count + 2)[1:-1] ** _AREA_POWER
    return np.array(sorted({*known[(shares * len(known)).astype(np.intp)]})) if known.size else known


def colours(stops: tuple[tuple[int, int, int], ...], heights: Array) -> Array:
    """Red, green and blue along a new last axis, for heights from 0 to 1."""
    return np.asarray(_ramp(stops)[np.rint(np.nan_to_num(heights) * 255).astype(np.intp)])


@lru_cache(maxsize=2)
def _ramp(stops: tuple[tuple[int, int, int], ...]) -> Array:
    at = np.linspace(0, len(stops) - 1, 256)
    return np.column_stack([np.interp(at, range(len(stops)), part) for part in zip(*stops, strict=True)])


@dataclass(frozen=True, eq=False)
class Backdrop:
    upper: Rows  # colour codes of each cell's two pixels, and of their mean
    lower: Rows
    whole: Rows
    faded: Rows  # behind text
    key: Words

    def put_behind(self, picture: Picture, look: Look) -> None:
        bare = picture.bare
        is_text = picture.chars < ord("▀")  # the dots of curves come later in Unicode
        split = bare & (self.upper != self.lower)
        picture.paper[...] = np.where(bare, self.lower, np.where(is_text, self.faded, self.whole))
        picture.ink[...] = np.where(split, self.upper, _bolder_inks(look)[picture.ink])
        picture.chars[split] = ord("▀")


@lru_cache(maxsize=2)
def _bolder_inks(look: Look) -> Rows:
    if not look.truecolor:  # the shades are greys, which only grey inks are lost in
        return np.array([Ink.STRONG if ink in (Ink.MUTED, Ink.REFERENCE) else ink for ink in Ink])
    inks = np.array([rgb_of(code) for code in look.palette.inks], float)
    bolder = look.codes(inks + _INK_CONTRAST * (inks[Ink.STRONG] - inks))
    bolder[Ink.FAINT] = Ink.FAINT
    return bolder


def backdrop(samples: Array, covered: Array, look: Look, key: Words) -> Backdrop:
    """From oversampled colours, top row first. What is not covered is the paper."""
    samples = np.where(covered[..., None], samples, rgb_of(look.palette.paper))
    offsets = [(i, j) for i in range(OVERSAMPLING) for j in range(OVERSAMPLING)]
    pixels = np.mean([samples[i::OVERSAMPLING, j::OVERSAMPLING] for i, j in offsets], axis=0)
    upper, lower = pixels[::2], pixels[1::2]
    whole = (upper + lower) / 2
    faded = whole + _FADING * (np.array(rgb_of(look.palette.paper)) - whole)
    return Backdrop(look.codes(upper), look.codes(lower), look.codes(whole), look.codes(faded), key)


def shade_key(values: Array, maximised: bool, look: Look, remark: str = "") -> Words:
    known = values[np.isfinite(values)]
    if not known.size:
        return []
    ramp = look.codes(colours(look.palette.relief, np.linspace(0, 1, _KEY_CELLS))).tolist()
    below, above = ("= ", "≥") if maximised else ("≤", "")  # the optimum is as a rule between the samples
    low, high = f"f {below}{number(known.min(), 2)} ", f" {above}{number(known.max(), 2)}{remark}"
    return [(low, Ink.MUTED), *(("■", code) for code in ramp), (high, Ink.MUTED)]


@lru_cache(maxsize=4)
def shaded(field: Field, x: Scale, y: Scale, columns: int, rows: int, look: Look) -> Backdrop:
    """The field from above, in bands whose edges are its contours."""
    values = resampled(field, x, y, OVERSAMPLING * columns, 2 * OVERSAMPLING * rows)[::-1]
    levels = levels_of(values, BANDS - 1, field.maximised)
    heights = np.searchsorted(levels, values) / max(len(levels), 1)
    key = shade_key(values, field.maximised, look)
    return backdrop(colours(look.palette.relief, heights), np.isfinite(values), look, key)
