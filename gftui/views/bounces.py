"""Outlines for curves that bounce. Several of them, drawn whole, would fill a plot and hide one another."""

from dataclasses import replace

import numpy as np

from core.model.arrays import Array
from gftui.plot.sheet import Curve

_DIPS = 16  # a dip is bridged if it is narrower than the curve's length over this
_DEEP, _OFTEN = 0.25, 0.1  # a curve bounces if it is this far below its outline, at this share of its points


def outlined(curves: list[Curve]) -> list[Curve]:
    """As they are, unless more than one bounces."""
    outlines = [bridged(curve.y, len(curve.y) // _DIPS) for curve in curves]
    bouncing = [
        np.mean(outline - curve.y > _DEEP * abs(outline)) > _OFTEN
        for curve, outline in zip(curves, outlines, strict=True)
    ]
    if sum(bouncing) < 2:
        return curves
    return [replace(curve, outline=outline) for curve, outline in zip(curves, outlines, strict=True)]


def bridged(values: Array, width: int) -> Array:
    """With each dip of fewer points than `width` filled in: a morphological closing.

    Peaks, both ends, and stretches that only fall or only rise stay as they are.
    """
    width = max(width, 1)
    padded = np.pad(values, width - 1, constant_values=-np.inf)
    closed = _sliding(np.fmin, _sliding(np.fmax, padded, width), width)
    return np.where(np.isfinite(values), closed, values)


def _sliding(extreme: np.ufunc, values: Array, width: int) -> Array:
    """Of each `width` values in a row, by doubling."""
    covered = 1
    while covered < width:
        shift = min(covered, width - covered)
        values, covered = extreme(values[:-shift], values[shift:]), covered + shift
    return values
