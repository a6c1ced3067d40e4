"""The noise of each output, from short lines that they share, and what it does to the cost and slacks."""

from collections.abc import Callable

import numpy as np

from core.derivatives.noise import (
    FEW_POINTS,
    FRACTIONS,
    LEAST_POINTS,
    ROUNDING,
    least_jump,
    noise_level,
    pooled,
)
from core.derivatives.printed_digits import PrintedDigits
from core.methods.constrained.functions import Functions, Point
from core.methods.quasi_newton.state import random_line
from core.model.arrays import EPSILON, Array, Mask
from core.model.variables import within_room

# Lines, relative to the variables' sizes: for random noise or a double's; and for about 6, 4 and 3 digits.
_LENGTHS = (1e-8, 1e-3, 2e-2, 0.2)
_PILOT = 2  # the index of the fraction that is called first, to see which outputs the line moves
_FULL_PRECISION = 1e-13  # of an output and its change over the sizes: less is only a double's rounding
_SURPRISE = 30  # times the noise so far: the line may have crossed a jump or a kink
_AGREEMENT = 3  # the ratio of two measurements of one noise that so few points give by chance
_LONGER = 3  # times a line, on which what a parabola leaves of a smooth function grows 27-fold
_FORMATS = 32  # outputs whose digits are read one by one; more are read in groups
_LEAST_DIGITS = 3  # an output with fewer may be exact, as a count or a flag is
_EXPLAINED = 2  # times the rounding of its digits: noise that is only that
_RELATIVE = 1e-4  # of its change, the noise that an output is allowed to gain as it leaves 0
_DRAWS = 16  # of signs, by which the outputs' noise is carried into the values
_LEVEL = 6  # deviations that values on a line span, if only noise tells them apart


class OutputNoiseEstimator:
    def __init__(
        self, functions: Functions, call: Callable[[Array], list[Point]], rng: np.random.Generator, m: int
    ) -> None:
        self._functions, self._call, self._rng = functions, call, rng
        self._deviations = np.zeros(m)  # 0 where rounding to its digits explains all
        self._signs = rng.choice([-1.0, 1.0], (_DRAWS, m))
        self._least = np.zeros(m)  # roughness that the shortest line does not show
        self._groups = [(rows, PrintedDigits()) for rows in np.array_split(np.arange(m), min(m, _FORMATS))]
        self._measured = False
        self.random = False  # whether outputs scatter even on the shortest line

    @property
    def exact(self) -> bool:
        return not (self._deviations.any() or self.precision)

    @property
    def varies(self) -> bool:
        """Whether the noise may be another elsewhere. What digits show is known everywhere."""
        return bool(self._deviations.any())

    @property
    def precision(self) -> float:
        """The relative noise in a change of the outputs. One that is near 0 may show none of it there."""
        shown = [
            digits.digits
            for _, digits in self._groups
            if digits.digits >= _LEAST_DIGITS and digits.rounding(np.ones(1)) is not None
        ]
        return max(ROUNDING * 10.0 ** (1 - min(shown)) if shown else 0.0, _RELATIVE * self.varies)

    def read_digits(self, points: list[Point]) -> None:
        outputs = np.array([point.outputs for point in points if not point.failed]).T
        for rows, digits in self._groups if len(outputs) else ():
            digits.read(outputs[rows])

    def _rounding(self, outputs: Array) -> Array:
        rounding = np.zeros(len(outputs))
        for rows, digits in self._groups:
            if digits.digits >= _LEAST_DIGITS and (found := digits.rounding(outputs[rows])) is not None:
                rounding[rows] = found
        return rounding

    def of_values(self, point: Point) -> Array:
        """The standard deviation of each of the point's values."""
        outputs = point.outputs + self._signs * np.maximum(
            self._deviations, self._rounding(point.outputs) + EPSILON * abs(point.outputs)
        )
        moved = self._functions.values(np.tile(point.x, (_DRAWS, 1)), outputs) - point.values
        return np.asarray(np.hypot.reduce(np.nan_to_num(moved, posinf=0, neginf=0)) / _DRAWS**0.5)

    def measure(self, point: Point, size: Array) -> Point:
        """Gives the point back, with its noisy outputs averaged."""
        line, before = random_line(size, self._rng), self._deviations
        found, outputs = self._on_lines(point, line)
        if self._measured and (found > _SURPRISE * before + _FULL_PRECISION * abs(outputs)).any():
            found, outputs = np.fmin(found, self._on_lines(point, -line)[0]), point.outputs
        found = np.maximum(np.where(np.isnan(found), before, found), self._least)
        alike = (found < _AGREEMENT * before) & (before < _AGREEMENT * found)
        self._deviations, self._measured = np.where(alike, pooled(found, before), found), True
        return Point(point.x, outputs, self._functions.values(point.x[None], outputs[None])[0])

    @property
    def deviations(self) -> Array:
        return self._deviations

    def assume(self, deviations: Array) -> None:
        """No later measurement finds less."""
        self._deviations = self._least = deviations

    def finds_roughness(self, point: Point, size: Array) -> bool:
        """Look for noise that the shortest line misses, as from a solver with a tolerance.

        A kink spoils only one of two opposite lines, and a smooth function leaves far more on a longer one.
        """
        line = _LENGTHS[1] * random_line(size, self._rng)
        ahead, behind, longer = [
            self._levels(*self._sample(point, factor * line, FRACTIONS[1 : FEW_POINTS + 1]))
            for factor in (1, -1, _LONGER)
        ]
        found = np.fmin(ahead, behind)
        rough = found > _AGREEMENT * (self._deviations + self._rounding(point.outputs))
        rough &= (longer < _AGREEMENT * found) & (found > _FULL_PRECISION * abs(point.outputs))
        self._deviations = np.where(rough, found, self._deviations)
        self._least = np.where(rough, found, 0.0)
        return bool(rough.any())

    def _on_lines(self, point: Point, line: Array) -> tuple[Array, Array]:
        """Each output's noise on the shortest line along which it moves, or NaN; and the outputs."""
        found, outputs = np.full(len(point.outputs), np.nan), point.outputs.copy()
        for length in _LENGTHS:
            if not (pending := np.isnan(found)).any():
                break
            pilot = self._sample(point, length * line, FRACTIONS[_PILOT : _PILOT + 1])
            moved: Mask = pending & (pilot[1] != point.outputs).any(axis=0)
            if length > _LENGTHS[0]:  # it stood still on a shorter line, and its digits say why
                found[printed := moved & (self._rounding(point.outputs) > 0)] = 0.0
                moved, pending = moved & ~printed, pending & ~printed
            if len(pilot[0]) and not moved.any():
                continue
            rest = self._sample(point, length * line, np.delete(FRACTIONS[:FEW_POINTS], [0, _PILOT]))
            if 1 + len(rest[0]) < LEAST_POINTS:  # x is at the edge of a region where calls fail
                pilot = pilot[0][:0], pilot[1][:0]
                rest = self._sample(point, -length * line, FRACTIONS[1:FEW_POINTS])
            offsets = np.concatenate([[0.0], pilot[0], rest[0]])
            values = np.vstack([point.outputs, pilot[1], rest[1]])
            levels, spans = self._levels(offsets, values), np.ptp(values, axis=0)
            moved = pending & (spans > 0) & np.isfinite(levels)
            exact = levels < _FULL_PRECISION * (abs(point.outputs) + spans / length)
            exact |= levels < _EXPLAINED * self._rounding(abs(values).max(axis=0))
            found[moved] = np.where(exact, 0.0, levels)[moved]
            if length == _LENGTHS[0]:
                scattered = moved & ~exact & (spans < _LEVEL * levels) & (_distinct(values) > len(values) / 2)
                outputs[scattered] = values.mean(axis=0)[scattered]
                self.random |= bool(scattered.any())
        return found, outputs

    def _sample(self, point: Point, line: Array, fractions: Array) -> tuple[Array, Array]:
        """The fractions of the line at which calls work, and their outputs."""
        line = within_room(line, *self._functions.variables.room(point.x))
        outputs = np.array([each.outputs for each in self._call(point.x + fractions[:, None] * line)])
        worked = np.isfinite(outputs).all(axis=1)
        return fractions[worked], outputs[worked]

    @staticmethod
    def _levels(offsets: Array, values: Array) -> Array:
        if len(offsets) < LEAST_POINTS:
            return np.full(values.shape[1], np.nan)
        levels = np.array([noise_level(offsets, output) for output in values.T])
        # An output that repeats itself is rounded, and its least step shows to what.
        least = least_jump(values)
        rounded = (_distinct(values) < len(values)) & np.isfinite(least)
        return np.where(rounded, np.maximum(levels, ROUNDING * least), levels)


def _distinct(values: Array) -> Array:
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0))
