"""Differences at many steps, and the best slope that they support.

A run of neighbouring rungs is extrapolated to a step of zero (Richardson). The run counts only if a
polynomial of lower degree already explains it to within the noise, and if its slope agrees with those
from smaller steps (Lepski). So a large step may sharpen what small steps show, but never overrule it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from core.differentiate.line import Line, Sides
from core.differentiate.survey import Noise, is_single

VISIBLE = 4.5  # standard deviations beyond which something is not noise
COVERAGE = 3.8  # standard deviations in an error bar
_LONGEST_RUN = 7
_CLOSEST = 1.3  # the ratio of neighbouring steps
_SINGLE_ROUNDING = 2.5e-8  # relative
_NEGLIGIBLE = 1e-9  # a misfit this small, next to the change in f, only widens the error bar


class Rung(NamedTuple):
    step: float
    odd: float  # the difference, before it is divided by the step
    even: float  # half the second difference; 0 on a one-sided ladder
    noise: float  # of `odd`

    @property
    def signal(self) -> float:
        return abs(self.odd) + abs(self.even)


class Estimate(NamedTuple):
    value: float
    error: float
    bottom: Rung
    top: Rung


class Ladder:
    def __init__(self, line: Line, sides: Sides, noise: Noise) -> None:
        self.line = line
        self.sides = sides
        self.noise = noise
        self.central = len(sides) == 2
        self._noise_at_x = noise.at(line.cost)
        # The survey has already gone as low as is useful, so new rungs stay close to its lowest.
        self.lowest = min(line.steps(sides), default=0.0) / (1 if noise.singular else 8)
        self._rungs: dict[float, Rung] = {}
        self._runs: dict[tuple[Rung, ...], Estimate | None] = {}

    def rungs(self) -> list[Rung]:
        """Smallest first, and well apart: near twins would let any shape pass for a polynomial."""
        rungs: list[Rung] = []
        for step in reversed(self.line.steps(self.sides)):
            if not rungs or step < rungs[-1].step / _CLOSEST:
                if step not in self._rungs:
                    self._rungs[step] = self._rung(step)
                rungs.append(self._rungs[step])
        return rungs[::-1]

    def _rung(self, step: float) -> Rung:
        rises = [self.line.rises[side * step] for side in self.sides]
        size = abs(self.line.cost) + max(map(abs, rises))
        noise = self.noise.at(size)
        if any(rises) and all(is_single(self.line.cost + rise) for rise in rises):
            noise = max(noise, _SINGLE_ROUNDING * size)
        if self.central:
            left, right = rises
            return Rung(step, right / 2 - left / 2, right / 2 + left / 2, noise / math.sqrt(2))
        return Rung(step, self.sides[0] * rises[0], 0.0, noise)

    def best(self, rungs: Sequence[Rung]) -> Estimate | None:
        """The estimate with the smallest error, among those that agree with all from smaller steps."""
        best = None
        low, high = -math.inf, math.inf
        for first in range(len(rungs) - 1):
            found = self._best_from(rungs, first)
            if found and low <= found.value + found.error and found.value - found.error <= high:
                low, high = max(low, found.value - 2 * found.error), min(high, found.value + 2 * found.error)
                if best is None or found.error < best.error:
                    best = found
        return best

    def _best_from(self, rungs: Sequence[Rung], first: int) -> Estimate | None:
        best = None
        for last in range(first + 1, min(first + _LONGEST_RUN, len(rungs))):
            found = self._run(rungs[first : last + 1])
            if found and best and found.error >= best.error:
                break
            # A short run can fit by luck, but will not also predict the rung beneath it.
            if found and (first == 0 or self._run(rungs[first - 1 : last + 1])):
                best = found
        return best

    def _run(self, run: Sequence[Rung]) -> Estimate | None:
        key = tuple(run)
        if key not in self._runs:
            self._runs[key] = self._extrapolate(run)
        return self._runs[key]

    def _extrapolate(self, run: Sequence[Rung]) -> Estimate | None:
        bottom, top = run[0], run[-1]
        weights = _weights_at_zero([rung.step for rung in run], self.central)
        # Weights on each rung's `odd`, for the slope and for its change when the top rung is left out.
        slope = [w * (bottom.step / rung.step) for w, rung in zip(weights, run, strict=True)]
        change = weights
        if self.central:
            change = [w * (rung.step / top.step) for w, rung in zip(weights, run, strict=True)]
        misfit, misfit_noise = self._combine(change, run)
        allowed = _NEGLIGIBLE * bottom.signal
        if not abs(misfit) <= VISIBLE * misfit_noise + allowed * (bottom.step / top.step) ** self.central:
            return None
        if self.central:
            even = sum(w * rung.even for w, rung in zip(weights, run, strict=True))
            even_noise = math.hypot(
                self._noise_at_x, *(w * r.noise for w, r in zip(weights, run, strict=True))
            )
            if not abs(even) <= VISIBLE * even_noise + allowed:
                return None
        rise, rise_noise = self._combine(slope, run)
        error = COVERAGE * rise_noise / bottom.step + abs(misfit) / top.step
        if not self.central:
            error += abs(misfit) / top.step + misfit_noise / top.step
        value = rise / bottom.step
        return Estimate(value, error + 2 * math.ulp(value), bottom, top) if math.isfinite(value) else None

    def _combine(self, weights: Sequence[float], run: Sequence[Rung]) -> tuple[float, float]:
        """A weighted sum of the rungs' differences, and its standard deviation."""
        shared = 0.0 if self.central else sum(weights) * self._noise_at_x
        total = sum(w * rung.odd for w, rung in zip(weights, run, strict=True))
        return total, math.hypot(shared, *(w * rung.noise for w, rung in zip(weights, run, strict=True)))


def _weights_at_zero(steps: Sequence[float], squared: bool) -> list[float]:
    """Lagrange's weights for the value at 0 of a polynomial in the step, or in its square."""
    weights = []
    for step in steps:
        product = 1.0
        for other in steps:
            if other != step:
                ratio = step / other
                product *= 1 - (ratio * ratio if squared else ratio)
        weights.append(1 / product)
    return weights
