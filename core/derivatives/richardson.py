"""Differences at many steps, and the best slope that they support.

Each run of neighbouring rows of the tableau is extrapolated to a step of zero (Richardson and Gaunt, "The
deferred approach to the limit", Phil. Trans. R. Soc. A 226, 1927). A run counts only if a polynomial of
lower degree already explains it to within the noise, and if its slope agrees with those from smaller steps
(Lepski's rule: "On a problem of adaptive estimation in Gaussian white noise", Theory Probab. Appl. 35,
1990). So a large step may sharpen what small steps show, but never overrule it.
"""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from core.derivatives.constants import CLEAR, COVERAGE, LEAST_RATIO, NEGLIGIBLE, VISIBLE
from core.derivatives.noise import ROUNDING
from core.derivatives.noise_search import LocalNoise, is_single, last_figure
from core.derivatives.section import Section, Sides

_PLAUSIBLE = 2.5  # standard deviations at which a misfit is as likely noise as not
_SINGLE_ROUNDING = 2.5e-8  # the typical relative error of rounding to float32
_BELOW_STENCIL = 8  # how much smaller than the noise search's last step a useful one can be


class Difference(NamedTuple):
    step: float  # h
    odd: float  # (f(x+h) − f(x−h))/2, or the one-sided difference
    even: float  # (f(x+h) + f(x−h))/2 − f(x); 0 if one-sided
    noise: float  # of `odd`

    @property
    def signal(self) -> float:
        return abs(self.odd) + abs(self.even)

    @property
    def slope(self) -> float:
        return self.odd / self.step

    @property
    def slope_noise(self) -> float:
        return self.noise / self.step

    @property
    def steepness(self) -> float:
        return self.signal / self.step


class Extrapolation(NamedTuple):
    value: float
    error: float
    bottom: Difference  # the rows of the smallest and the largest step used
    top: Difference
    misfit: float = 0.0  # of a polynomial of one degree less, in standard deviations of the noise
    ambiguous: bool = False  # whether f's values allow another reading


class Tableau:
    def __init__(self, section: Section, sides: Sides, noise: LocalNoise) -> None:
        self.section = section
        self.sides = sides
        self.noise = noise
        self.central = len(sides) == 2
        self._noise_at_x = noise.at(section.cost)
        self.lowest = min(section.steps(sides), default=0.0) / (1 if noise.singular else _BELOW_STENCIL)
        self._rows: dict[float, Difference] = {}
        self._runs: dict[tuple[float, ...], Extrapolation | None] = {}

    def rows(self) -> list[Difference]:
        """Smallest step first, without those that are too close to the next."""
        rows: list[Difference] = []
        for step in reversed(self.section.steps(self.sides)):
            if not rows or step < rows[-1].step / LEAST_RATIO:
                if step not in self._rows:
                    self._rows[step] = self._row(step)
                rows.append(self._rows[step])
        return rows[::-1]

    def noise_of(self, offsets: Sequence[float]) -> float:
        """The noise of f's values there. Rounding to float32, or to so many figures, grows with them."""
        rises = [self.section.rises[t] for t in offsets]
        size = abs(self.section.cost) + max(map(abs, rises))
        noise = self.noise.at(size)
        if any(rises) and all(is_single(self.section.cost + rise) for rise in rises):
            noise = max(noise, _SINGLE_ROUNDING * size)
        if any(rises) and self.noise.plateau:
            noise = max(noise, ROUNDING * last_figure(self.section, offsets))
        return noise

    def _row(self, step: float) -> Difference:
        offsets = [side * step for side in self.sides]
        rises, noise = [self.section.rises[t] for t in offsets], self.noise_of(offsets)
        if self.central:
            left, right = rises
            return Difference(step, right / 2 - left / 2, right / 2 + left / 2, noise / math.sqrt(2))
        return Difference(step, self.sides[0] * rises[0], 0.0, noise)

    def best(self, rows: Sequence[Difference]) -> Extrapolation | None:
        """Lepski's rule: the smallest error, among those that agree with all from smaller steps."""
        best, steps = None, tuple(row.step for row in rows)
        low, high = -math.inf, math.inf
        for first in range(len(rows) - 1):
            found = self._best_from(steps, first)
            if found and low <= found.value + found.error and found.value - found.error <= high:
                low, high = max(low, found.value - 2 * found.error), min(high, found.value + 2 * found.error)
                if best is None or found.error < best.error:
                    best = found
        return best

    def _best_from(self, steps: tuple[float, ...], first: int) -> Extrapolation | None:
        best = None
        for last in range(first + 1, len(steps)):
            found = self._run(steps[first : last + 1])
            if found and best and found.error >= best.error:
                break
            # A short run can fit by luck, but will not also predict the row beneath it.
            if found and (first == 0 or self._run(steps[first - 1 : last + 1])):
                best = found
        return best

    def _run(self, steps: tuple[float, ...]) -> Extrapolation | None:
        if steps not in self._runs:
            run = [self._rows[step] for step in steps]
            self._runs[steps] = self._extrapolate(run, _weights_at_zero(steps, self.central))
        return self._runs[steps]

    def _extrapolate(self, run: Sequence[Difference], weights: Sequence[float]) -> Extrapolation | None:
        bottom, top = run[0], run[-1]
        steps, odds, evens, noises = zip(*run, strict=True)
        allowed = NEGLIGIBLE * bottom.signal
        if self.central:
            even_noise = math.hypot(self._noise_at_x, *map(mul, weights, noises))
            if not abs(_dot(weights, evens)) <= VISIBLE * even_noise + allowed:
                return None
        # Weights on each row's `odd`, for the slope and for its change when the top row is left out.
        slope = [w * (bottom.step / step) for w, step in zip(weights, steps, strict=True)]
        change = weights
        if self.central:
            change = [w * (step / top.step) for w, step in zip(weights, steps, strict=True)]
            allowed *= bottom.step / top.step
        misfit, misfit_parts = _dot(change, odds), self._noise_parts(change, noises)
        misfit_noise = math.hypot(*misfit_parts)
        if not abs(misfit) <= VISIBLE * misfit_noise + allowed:
            return None
        rise, rise_parts = _dot(slope, odds), self._noise_parts(slope, noises)
        bias = abs(misfit) if self.central else 2 * abs(misfit) + misfit_noise
        error = COVERAGE * math.hypot(*rise_parts) / bottom.step + bias / top.step
        # Noise that the rounding of x could explain may not be there at all, and then the misfit is real.
        is_noisy = bottom.noise > CLEAR * math.ulp(self.section.x) * abs(rise / bottom.step)
        if is_noisy and abs(misfit) < VISIBLE * misfit_noise:
            # As far as the misfit looks like noise, regress it out: that is the fit of one degree less.
            deviations = misfit / misfit_noise
            shared = _dot(rise_parts, [part / misfit_noise for part in misfit_parts])
            rise -= shared * deviations / (1 + (deviations / _PLAUSIBLE) ** 4)
        value = rise / bottom.step
        error += 2 * math.ulp(value)
        found = Extrapolation(value, error, bottom, top, abs(misfit) / (misfit_noise or math.inf))
        return found if math.isfinite(value + error) else None

    def _noise_parts(self, weights: Sequence[float], noises: Sequence[float]) -> list[float]:
        """The independent parts of the noise in a weighted sum of differences: f(x)'s, then each row's."""
        return [0.0 if self.central else sum(weights) * self._noise_at_x, *map(mul, weights, noises)]


def _dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(map(mul, weights, values), 0.0)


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
