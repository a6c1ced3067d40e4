"""Measure the noise in a function from its values along a short line.

Over a short enough distance a smooth function is a parabola. What the best parabola leaves unexplained is
noise: random error, rounding, or a solver's loose tolerance. The idea is that of Moré and Wild, "Estimating
computational noise", SIAM J. Sci. Comput. 33 (2011), with least squares in place of their difference table.
"""

import math
from collections.abc import Iterator

import numpy as np

from core.model.arrays import Array

ROUNDING = 1 / math.sqrt(12)  # the standard deviation of the error in rounding to a whole number
LEAST_POINTS = 5  # the three terms of a parabola, and two degrees of freedom
FEW_POINTS, MANY_POINTS = 7, 12  # in a routine sample, and in one that a verdict rests on
# Of a line's length. They are irregular, because on an even grid rounding errors can line up and hide.
FRACTIONS = np.array([0.0, 1.0, 0.13, 0.31, 0.43, 0.64, 0.79, 0.06, 0.22, 0.55, 0.72, 0.91])
_PILOT = FRACTIONS[[0, 3]]  # if these two values differ, the whole line is likely to hold several
_LEAST_DISTINCT = 4  # values: with fewer, a rounded f has moved too little to show its rounding
LINE_GROWTH = 10  # of a line that is too short; squared while f is constant and the limit is far off


class LineSample:
    """The values of f on a line. The caller evaluates what `plan` asks for, and hands it to `add`."""

    def __init__(self, length: float) -> None:
        self.length, self.distinct, self.is_usable, self.is_varied = length, 0, False, False
        self.offsets = self.values = FRACTIONS[:0]

    def plan(self, points: int, longest: float, pilot: bool, two_way: bool) -> Iterator[Array]:
        """Batches of fractions of `length`, which grows towards `longest` until a rounded f moves.

        A `pilot` tries each length with one call first. If `two_way`, the line may be extended backwards.
        """
        while True:
            self.offsets = self.values = FRACTIONS[:0]
            is_last = self.length > longest / 2
            if pilot := pilot and not is_last:
                yield _PILOT
            else:
                yield FRACTIONS[:points]
                for stretch in (-0.9 if two_way else 0.9, 0.8, 0.7):  # new points in place of failed ones
                    if len(self.values) > LEAST_POINTS:
                        break
                    yield stretch * FRACTIONS[1:points]
                if is_last or not self.is_usable or self.is_varied:
                    return
            if pilot and self.distinct > 1:
                pilot = False
            else:
                is_far = self.distinct == 1 and self.length < longest / LINE_GROWTH**3
                self.length = min(self.length * (LINE_GROWTH**2 if is_far else LINE_GROWTH), longest)

    def add(self, offsets: Array, values: Array) -> None:
        """Keep the values that are finite. The offsets may be in any unit."""
        if not math.isfinite(values.dot(offsets)):
            offsets, values = offsets[np.isfinite(values)], values[np.isfinite(values)]
        if len(self.values):
            offsets, values = np.append(self.offsets, offsets), np.append(self.values, values)
        self.offsets, self.values, self.distinct = offsets, values, len(set(values.tolist()))
        self.is_usable = len(values) >= LEAST_POINTS
        self.is_varied = self.is_usable and self.distinct >= _LEAST_DISTINCT


def least_jump(values: Array) -> Array:
    """Between distinct values, down each column: the unit of rounding on stairs. Infinite if none differ."""
    jumps = np.diff(np.sort(values, axis=0), axis=0)
    return np.asarray(np.where(jumps > 0, jumps, np.inf).min(axis=0, initial=np.inf))


def pooled(one: Array | float, other: Array | float, weights: tuple[float, float] = (1, 1)) -> Array:
    """The standard deviation from two measurements of it, with these degrees of freedom."""
    first, second = map(math.sqrt, weights)
    return np.asarray(np.hypot(first * one, second * other) / math.sqrt(sum(weights)))


def noise_level(offsets: Array, values: Array) -> float:
    """The standard deviation of what a parabola in `offsets` cannot explain, or else of rounding."""
    heights = values - values[0]
    rounding = max(ROUNDING * math.ulp(float(np.abs(values).max())), math.ulp(0.0))
    # Both axes are scaled to about 1, so that squares neither overflow nor underflow.
    height = float(np.abs(heights).max())
    if height == 0:
        return rounding
    residual = heights / height
    residual -= residual.sum() / len(residual)
    line = offsets - offsets[0]
    line = line / (np.abs(line).max() or 1.0)
    line -= line.sum() / len(line)
    # Gram-Schmidt by hand: several times quicker than lstsq at this size.
    square = line * line
    square -= square.sum() / len(square)
    if length := line.dot(line):
        residual -= line * (line.dot(residual) / length)
        square -= line * (line.dot(square) / length)
    if length := square.dot(square):
        residual -= square * (square.dot(residual) / length)
    return max(height * math.sqrt(residual.dot(residual) / (len(values) - 3)), rounding)
