"""The noise in each residual: read off the outputs' digits, seen in repeated calls, or measured on a line."""

import math

import numpy as np

from core.derivatives.noise import FRACTIONS, pooled
from core.derivatives.noise_search import OFF_GRID
from core.model.arrays import Array

LINE = FRACTIONS[1:8] ** OFF_GRID  # the four terms of a cubic, and three degrees of freedom
_NEAR, _FAR = 4, 100  # factors by which the residuals may change before their noise is measured again
_MEMORY = 8  # degrees of freedom that earlier measurements count for, at most
_SMOOTH = 4  # a parabola that leaves this many times what a cubic leaves has met shape, and not noise


class MeasuredNoise:
    """Standard deviations, which are taken to shrink with the residuals until they are seen not to."""

    def __init__(self, m: int) -> None:
        self.deviations, self.total = np.zeros(m), 0.0  # and their norm
        self.level = 0.0  # the norm of the residuals, where it was last measured
        self.freedom = 0
        self.is_relative = True
        self._first = (0.0, 0.0)  # level and total

    def record(self, deviations: Array, level: float, freedom: int = 0) -> None:
        """With its degrees of freedom, a measurement is pooled with those that it agrees with."""
        total, (first_level, first_total) = float(np.linalg.norm(deviations)), self._first
        level = max(level, total)
        if not first_total:
            self._first = level, total
        elif total and abs(span := math.log(level / first_level)) > math.log(_NEAR):
            self.is_relative = math.log(total / first_total) / span > 1 / 2
        if freedom and self.freedom and self.covers(level):
            earlier, weight = self.deviations * self.growth(level), min(self.freedom, _MEMORY)
            deviations = pooled(earlier, deviations, (weight, freedom))
            freedom += weight
        self.deviations, self.total = deviations, float(np.linalg.norm(deviations))
        self.level, self.freedom = level, freedom

    def covers(self, level: float, strictly: bool = True) -> bool:
        """Unless `strictly`, it reaches as far again as it has been seen to hold, within a limit."""
        factor = _NEAR if strictly else min(max(self._first[0] / self.level, _NEAR), _FAR)
        return self.level / factor <= max(level, self.total) <= self.level * factor

    def growth(self, levels: Array | float) -> Array | float:
        """From where it was measured to residuals of these norms."""
        return levels / self.level if self.is_relative and self.level else 1.0


def noise_on_line(fractions: Array, residuals: Array) -> Array | None:
    """What a cubic leaves of each residual, from calls as rows. None if that is only their shape."""
    if len(fractions) < len(LINE) - 1:
        return None
    powers = np.linalg.qr(np.vander(fractions, len(fractions), increasing=True))[0]
    terms = powers.T @ (residuals - residuals[0])
    parabola, cubic = (np.sqrt(np.mean(terms[first:] ** 2, axis=0)) for first in (3, 4))
    return cubic if np.linalg.norm(parabola) < _SMOOTH * np.linalg.norm(cubic) else None
