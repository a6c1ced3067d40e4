"""The band round a curve, as a tint behind it."""

import numpy as np

from core.model.arrays import Array
from gftui.plot.palette import Look
from gftui.plot.picture import Picture
from gftui.plot.scale import Scale
from gftui.plot.sheet import Curve

_TINT, _STEPS = 0.24, 5  # of its curve's ink, and the steps in which its edges fade
_COLUMNS = 11  # over which a band's edge is steadied


def tint_band(picture: Picture, curve: Curve, x: Scale, y: Scale, look: Look) -> None:
    """In the curve's own colour, as deep as the share of each half block that it covers."""
    along = x.fraction(curve.x)
    if not (curve.band and len(along)):
        return
    middles, pixels = (np.arange(picture.width) + 0.5) / picture.width, 2 * picture.height
    low, high = (
        pixels * _steadied(np.interp(middles, along, y.fraction(edge), np.nan, np.nan)) for edge in curve.band
    )
    floors = np.arange(pixels)[::-1, None]
    covered = np.fmax(np.minimum(high, floors + 1) - np.maximum(low, floors), 0)  # which is 0 for NaN
    tints = look.tinted(curve.ink, np.linspace(0, _TINT, _STEPS + 1))
    tints[0] = 0
    steps = np.rint(covered * _STEPS).astype(np.intp)
    upper, lower = steps[::2], steps[1::2]
    split = picture.bare & (upper != lower)
    picture.paper[...] = tints[np.where(split, np.minimum(upper, lower), (upper + lower) // 2)]
    picture.ink[split] = tints[np.maximum(upper, lower)[split]]
    picture.chars[split] = np.where(upper > lower, ord("▀"), ord("▄"))[split]


def _steadied(edge: Array) -> Array:
    """The median of nearby columns, since a ragged edge looks like a fault. A steady one does not move."""
    half = _COLUMNS // 2
    nearby = np.sort(edge.take(np.arange(len(edge))[:, None] + np.arange(-half, half + 1), mode="clip"))
    return np.where(np.isnan(nearby[:, -1]), edge, nearby[:, half])  # NaN sorts last
