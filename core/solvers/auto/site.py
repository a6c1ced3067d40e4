"""Where the search stands, and what it knows there: the value, the noise and the directions."""

import math

import numpy as np

from core.noise import noise_level
from core.problem import Array
from core.solvers.auto.frames import Axes, Conjugate, Frame
from core.solvers.auto.objective import Objective

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300
MAX_DENSE = 200  # variables; beyond this, limited memory
_NOISE_OFFSETS = np.array([0.0, 0.13, 0.31, 0.43, 0.64, 0.79, 1.0])
_FINEST_SPACING = 1e-8


class Site:
    def __init__(self, objective: Objective, cost: float, rng: np.random.Generator) -> None:
        self.objective = objective
        self.rng = rng
        self.x = objective.start
        self.n = len(self.x)
        self.cost = self.start_cost = cost
        # A variable's size is its magnitude, or this when it passes near zero.
        self.typical = np.where(self.x != 0, np.minimum(np.abs(self.x), 1), 1.0)
        if objective.bounds is not None:
            self.typical = np.minimum(self.typical, objective.bounds.upper - objective.bounds.lower)
        self.size = np.maximum(np.abs(self.x), self.typical)
        self.frame = self.axes(self.size)
        self.lengths = np.zeros(self.n)  # of the latest probes
        self.noise = TINY
        self.random = False  # whether the noise is well above a double's rounding
        self._measured = (TINY, TINY)  # |cost| and noise, when last measured
        self._power = 1.0  # noise goes as |cost| to this power
        self._spacing = _FINEST_SPACING

    def axes(self, scales: Array) -> Frame:
        return Conjugate(scales) if self.n <= MAX_DENSE else Axes(scales)

    def move(self, x: Array, cost: float) -> None:
        self.x, self.cost = self.objective.inside(x), cost
        self.size = np.maximum(np.abs(self.x), self.typical)
        level, noise = self._measured
        now = abs(cost) + TINY
        self.noise = max(noise * min(now / level, 1e30) ** self._power, EPSILON * now, TINY)

    def report(self) -> None:
        self.objective.report(self.x, self.cost, self.frame.spread(self.lengths))

    def noise_is_stale(self) -> bool:
        """Whether the cost has changed too much for the noise to be extrapolated."""
        ratio = (abs(self.cost) + TINY) / self._measured[0]
        limit = (1e3 if self._power > 0.8 else 1e2) if self.random else 1e8
        return not 1 / limit < ratio < limit

    def measure_noise(self) -> None:
        """Measure along a random line, just long enough for a rounded function to change on it."""
        line = self.size * self.rng.uniform(0.5, 1, self.n) * self.signs()
        bounds = self.objective.bounds
        if bounds is not None:
            line = np.copysign(np.minimum(np.abs(line), bounds.upper - bounds.lower), line)
        spacing = max(self._spacing / 30, _FINEST_SPACING)
        while True:
            offsets, values = self._sample(line * spacing)
            levels = np.array(sorted(set(values.tolist())))
            if len(levels) >= 4 or spacing > 0.01:
                break
            spacing *= 100 if len(levels) == 1 else 10
        self._spacing = spacing
        if len(values) < 5:
            noise = self.noise
        else:
            noise = noise_level(offsets, values)
            if spacing == _FINEST_SPACING and noise > 1e-11 * abs(self.cost) and np.ptp(values) < 6 * noise:
                self.cost = float(values.mean())
        now = abs(self.cost) + TINY
        noise = max(noise, EPSILON * now, TINY)
        level, before = self._measured
        if level > TINY and not 0.1 < now / level < 10:
            self._power = min(max(math.log(noise / before + TINY) / math.log(now / level + TINY), 0), 1)
        self._measured = (now, noise)
        self.noise = noise
        self.random = noise > 1e-12 * now

    def _sample(self, line: Array) -> tuple[Array, Array]:
        bounds = self.objective.bounds
        if bounds is not None:
            line = np.where(self.objective.inside(self.x + line) == self.x + line, line, -line)
        offsets, values = _NOISE_OFFSETS[:1], np.array([self.cost])
        for stretch in (1.0, -0.9 if bounds is None else 0.9, 0.8, 0.7):
            more = _NOISE_OFFSETS[1:] * stretch
            found = self.objective.values(self.x + more[:, None] * line)
            usable = np.isfinite(found)
            offsets, values = np.concatenate((offsets, more[usable])), np.concatenate((values, found[usable]))
            if len(values) >= 6:
                break
        return offsets, values

    def signs(self) -> Array:
        return np.copysign(1.0, self.rng.random(self.n) - 0.5)
