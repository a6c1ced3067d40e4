"""Where and when the noise is measured, and what it is taken to be in between."""

import math

import numpy as np

from core.derivatives.noise import (
    FEW_POINTS,
    FRACTIONS,
    LEAST_POINTS,
    LINE_GROWTH,
    MANY_POINTS,
    LineSample,
    least_jump,
    noise_level,
)
from core.methods.quasi_newton.objective import Objective
from core.model.arrays import EPSILON, Array
from core.model.variables import within_room

TINY, _MAX_EXPONENT = 1e-290, 600  # keep logarithms, quotients and exponentials finite
FULL_PRECISION = 1e-12  # relative: less noise than this is only a double's rounding
_LEAST_SPAN = 2  # in ln|cost|: closer measurements are too uncertain to give an exponent
_LOG_UNCERTAINTY = 1.2  # of ln(noise): an exponent that fits 0 or 1 within this is taken to be 0 or 1
_AGREEMENT = 1 / 4, 2.5  # the ratios of measured to predicted noise that so few points give by chance
_MEMORY = 12  # degrees of freedom that earlier measurements count for, at most
# By what factor the cost may change before the noise is measured again: at first, at most if the noise
# varies with the cost, at most if it does not, and if it is only a double's rounding.
_FIRST_RANGE, _RELATIVE_RANGE, _ABSOLUTE_RANGE, _ROUNDING_RANGE = 10.0, 1e3, 1e4, 1e10
_NEAR_ZERO = 10  # deviations of the noise: a lower cost cannot be told from 0
_SHORTEST, _LONGEST = 1e-8, 0.1  # a line: about √ε, and as long as a parabola can be expected to fit
_QUANTISED = 1e3  # times the shortest line: f is rounded if it needs a longer one to move
_WIDE_STEP = 1e-3  # of the sizes: a function that is level this far is no smooth one with its last digits cut
_COARSEST = 3e-3  # of the cost: the noise from rounding it to three digits
_OUTLYING = 3  # deviations of the noise
_SILENT, _SPIKE_LINES = 1e-3, 4  # of the expected noise; lines that meet a spike of one call in ten
_STRAIGHT = 0.1  # of the rise along a line; from a stationary point, a parabola strays by 0.25
_SURPRISE = 30  # times the expected noise: a deterministic f that shows more is measured again
_WALL = 1e4  # times |cost|, now and at the start: only an f of 0 has rounding so far above it
_ROUNDING_SLACK, _CUBIC_SLACK = 100 * EPSILON, 1e-7  # relative noise that is no surprise; and where f is 0
_RESCALING, _RESCALED_GAIN = 1e-4, 100  # a line this much shorter must show this much less noise to be kept
_SHORTER_IF_ROUNDED = 3  # a second line, since a rounded f's is long enough to meet a kink either way
_RIPPLE_LINES, _RIPPLE_RATIO = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0), 10  # and of each to the one before
_LEVELLED_OFF = 3  # growth of the residual from one of those to the next; a kink's is 10


class NoiseModel:
    """noise = c·|cost|^p through the measurements: p is 0 for absolute noise, and 1 for relative."""

    def __init__(self) -> None:
        self._level = self._noise = TINY  # |cost| and noise, when last measured
        self._freedom = 0  # degrees of freedom behind that noise
        self._power, self._range = 0.5, _FIRST_RANGE
        self._low = self._high = self._least = TINY

    @property
    def is_rounding(self) -> bool:
        """Of a double. That is taken to fall with the cost, which underrates it where large terms cancel."""
        return self._noise < FULL_PRECISION * self._level

    def covers(self, cost: float) -> bool:
        return self._low <= abs(cost) <= self._high

    def at(self, cost: float) -> float:
        level = abs(cost)
        within = self._least if level < self._least else level if level < self._high else self._high
        noise: float = self._noise * (within / self._level) ** self._power
        rounding = EPSILON * level + TINY
        return noise if noise > rounding else rounding

    def least_at(self, cost: float) -> float:
        """However far the cost has fallen: no noise is taken to fall faster."""
        return self._noise * min(abs(cost) / self._level, 1.0)

    def add(self, cost: float, noise: float, freedom: int) -> None:
        noise = max(noise, EPSILON * abs(cost), TINY)
        level = max(abs(cost), noise)
        span = math.log(level) - math.log(self._level)
        if self._freedom and abs(span) > _LEAST_SPAN:
            power = (math.log(noise) - math.log(self._noise)) / span
            whole = float(power > 0.5)
            self._power = whole if abs((power - whole) * span) < _LOG_UNCERTAINTY else min(max(power, 0), 1)
            widest = _RELATIVE_RANGE if self._power else _ABSOLUTE_RANGE
            self._range = min(_FIRST_RANGE * math.exp(min(abs(span), _MAX_EXPONENT)), widest)
        expected = self._noise * math.exp(min(self._power * span, _MAX_EXPONENT))
        if _AGREEMENT[0] * expected < noise < _AGREEMENT[1] * expected:
            weight = min(self._freedom, _MEMORY)  # pool the two variances
            noise *= math.sqrt((weight * (expected / noise) ** 2 + freedom) / (weight + freedom))
            freedom += weight
        self._level, self._noise, self._freedom = level, noise, freedom
        factor = self._range
        if self.is_rounding:
            self._power, factor = 1.0, _ROUNDING_RANGE
        self._low, self._high = (level / factor if level > _NEAR_ZERO * noise else 0.0), level * factor
        self._least = self._low or level


class NoiseEstimator:
    """Measures along short lines. Their lengths, or spacings, are relative to the variables' sizes."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.model = NoiseModel()
        self.finest = self.spacing = _SHORTEST  # the least allowed, and the latest used
        self.random = False  # whether one point has given two values
        self.stepped = False  # whether f has stayed exactly level over a long move
        self._least_step = math.inf  # between two values of a rounded f
        self.first = self._first_level = 0.0  # the noise at the start, and |cost| there

    @property
    def rounded(self) -> bool:
        return self.spacing > _QUANTISED * self.finest

    @property
    def inexact(self) -> bool:
        """Whether f has noise of its own, and not just a double's rounding or a kink that passes for it."""
        return self.random or self.rounded

    def measure(self, x: Array, cost: float, line: Array, points: int) -> float:
        """Update the model. Returns the cost at x, estimated afresh if the noise is random.

        A first measurement that finds f `stepped` ends there, and is to be repeated.
        """
        if self.first or self.stepped:
            sample = self._sample(x, line, points, max(self.spacing / LINE_GROWTH, self.finest), _LONGEST)
        else:
            sample = self._first_sample(x, cost, line, points)
            if self.stepped:
                return cost
        # A line that stays on one step of a rounded f does not show that the rounding has gone.
        if not sample.is_usable or (sample.distinct == 1 and self.rounded and self._least_step < math.inf):
            if not self.model.covers(cost):
                self.model.add(cost, self.model.at(cost), 1)
            return cost
        self.spacing = sample.length if sample.distinct > 1 else self.finest
        noise = noise_level(sample.offsets, sample.values)
        if self.random:
            noise = self._with_rare_spikes(x, cost, line, sample, noise)
        values = sample.values
        again = values.item(0) if sample.offsets.item(0) == 0 else cost
        if abs(again - cost) > FULL_PRECISION * abs(cost):  # less is a batch that rounds in its own way
            # The cost in hand was selected for being low, so it is biased.
            self.random, mean = True, sum(values.tolist()) / len(values)
            cost = mean if abs(mean - again) < _OUTLYING * noise else again
        # From a cost of 0 the values are so small that any cubic term stands above their rounding.
        slack = (_ROUNDING_SLACK if cost else _CUBIC_SLACK) * abs(values.item(1))
        if not self.random and noise > _SURPRISE * max(self.model.at(cost), self.first, slack):
            self.random = self._outlier_changes(x, line, sample)
            noise = noise if self.random else self._measure_again(x, line, points, noise)
        if self.rounded and not self.random:
            noise = self._within_steps(values, cost, noise)
        if self.first and cost and not self.random and noise > _WALL * max(abs(cost), self._first_level):
            noise = self.model.at(cost)  # in a corner, both lines have met a wall
        self._first_level = self._first_level or max(abs(cost), noise)
        self.first = self.first or noise
        self.model.add(cost, noise, len(values) - 3)
        return cost

    def _first_sample(self, x: Array, cost: float, line: Array, points: int) -> LineSample:
        """On a rounded f, whole lines of every length would use up a small budget before the first step."""
        sample = LineSample(self.finest)
        self._extend(sample, x, line, FRACTIONS[:2])
        if sample.values.tolist() != [cost, cost]:
            self._extend(sample, x, line, FRACTIONS[2:points])
            if len(sample.values) <= LEAST_POINTS:
                sample = self._sample(x, line, points, self.finest)  # which replaces calls that fail
            if sample.is_varied or not sample.is_usable:
                return sample
        wide = LineSample(_WIDE_STEP)
        wide.add(FRACTIONS[:1], np.array([cost]))
        self._extend(wide, x, line, FRACTIONS[1:2])
        # A count that is random also takes few values.
        self.stepped = (
            sample.values.item(0) == cost and len(wide.values) == 2 and wide.values[1] in sample.values
        )
        if self.stepped:
            return sample
        self._extend(wide, x, line, FRACTIONS[2 : points - 1])
        if wide.is_varied and _is_straight(wide):
            return wide
        return self._sample(x, line, points, LINE_GROWTH * self.finest, _LONGEST, pilot=sample.distinct == 1)

    def _outlier_changes(self, x: Array, line: Array, sample: LineSample) -> bool:
        """Noise that comes in rare spikes leaves most repeats alike, but hardly a repeat of a spike."""
        at = int(np.abs(sample.values - np.median(sample.values)).argmax())
        again = LineSample(sample.length)
        self._extend(again, x, line, sample.offsets[[at]])
        return bool((abs(again.values - sample.values[at]) > FULL_PRECISION * abs(again.values)).any())

    def _with_rare_spikes(
        self, x: Array, cost: float, line: Array, sample: LineSample, noise: float
    ) -> float:
        """Where random noise seems to have gone, go on calling until a spike would have come."""
        for _ in range(_SPIKE_LINES):
            if noise > _SILENT * self.model.least_at(cost):
                break
            self._extend(sample, x, line, FRACTIONS)
            noise = noise_level(sample.offsets, sample.values)
        return noise

    def _within_steps(self, values: Array, cost: float, noise: float) -> float:
        """Rounding errs by less than its step. Far more comes from a penalty that a long line has met."""
        self._least_step = min(float(least_jump(values)), self._least_step)
        is_relative = noise < _COARSEST * abs(cost)  # to significant digits, the step grows with the cost
        return self._least_step if noise > _SURPRISE * self._least_step and not is_relative else noise

    def _measure_again(self, x: Array, line: Array, points: int, noise: float) -> float:
        """The line may have crossed a kink or a jump or, at the start, been too long for so steep an f."""
        if self.first:
            length = self.spacing / _SHORTER_IF_ROUNDED if self.rounded else self.spacing
            sample = self._sample(x, -line, points, length)
        elif self.spacing == self.finest:
            sample = self._sample(x, line, points, _RESCALING * self.finest)
        else:
            return noise
        less = noise_level(sample.offsets, sample.values) if sample.is_varied else noise
        if not self.first:
            if less > noise / _RESCALED_GAIN:
                return noise
            self.finest = self.spacing = sample.length
        return min(noise, less)

    def ripple(self, x: Array, line: Array, least: float) -> float | None:
        """The spacing, if there is one, from which a ripple above `least` looks like noise.

        What a parabola leaves of a smooth or kinked function grows with the line. A ripple's levels off.
        """
        shorter = 0.0
        for spacing in _RIPPLE_LINES:
            sample = self._sample(x, line, MANY_POINTS, spacing)
            if len(sample.values) <= FEW_POINTS:
                return None
            longer = noise_level(sample.offsets[1:], sample.values[1:])  # x may lie in a narrow well
            if (
                shorter > least
                and longer < _LEVELLED_OFF * shorter
                and spacing / _RIPPLE_RATIO > self.spacing
            ):
                return spacing / _RIPPLE_RATIO
            shorter = longer
        return None

    def _sample(
        self, x: Array, line: Array, points: int, length: float, longest: float = 0.0, pilot: bool = False
    ) -> LineSample:
        sample, variables = LineSample(length), self._objective.variables
        for fractions in sample.plan(points, longest, pilot, two_way=not variables.bounded):
            self._extend(sample, x, line, fractions)
        return sample

    def _extend(self, sample: LineSample, x: Array, line: Array, fractions: Array) -> None:
        step, variables = line * sample.length, self._objective.variables
        if variables.bounded:
            step = within_room(step, *variables.room(x))
        sample.add(fractions, self._objective.values(x + fractions[:, None] * step))


def _is_straight(sample: LineSample) -> bool:
    """Then the line is short enough for a parabola, however long it is."""
    rises = sample.values - sample.values[0]
    trend = sample.offsets * (rises[1] / sample.offsets[1])
    return bool(np.abs(rises - trend).max() < _STRAIGHT * np.abs(trend).max())
