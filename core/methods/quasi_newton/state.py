"""The current iterate, and what is known there: the cost, the noise and the BFGS model."""

import math
from typing import NamedTuple

import numpy as np

from core.derivatives.noise import FEW_POINTS
from core.methods.quasi_newton.bfgs import diagonal_model
from core.methods.quasi_newton.noise_model import NoiseEstimator
from core.methods.quasi_newton.objective import Objective
from core.model.arrays import Array
from core.model.verdict import Evidence, default_tolerance

VISIBLE = 3  # deviations of the noise: a change in cost that is probably real
SIGNIFICANT = 6  # and one that noise does not explain, even as the extreme of many probes
NEGLIGIBLE = 1e-9  # of the decrease so far: a gain that is not worth any calls
_CHECK_CALLS = 40  # per variable, that the checks take beside a Hessian
_FTOL_SHARE = 1e-3  # of the tolerance; in a valley, the rest of the way is many such steps


def random_line(size: Array, rng: np.random.Generator) -> Array:
    """Between half and one and a half sizes in every variable, either way."""
    draws = rng.random(len(size)) - 0.5
    line: Array = size * (2 * draws + np.copysign(0.5, draws))
    return line


class Iterate(NamedTuple):
    x: Array
    cost: float


class SearchState:
    def __init__(self, objective: Objective, cost: float, rng: np.random.Generator, tolerance: float) -> None:
        self.tolerance = tolerance
        self.ftol = _FTOL_SHARE * tolerance  # a decrease that is not worth another iteration
        self.objective, self.rng = objective, rng
        self.evaluator, self.variables = objective.evaluator, objective.variables
        self.x = objective.start
        self.n = len(self.x)
        self._check_calls = self.n**2 + _CHECK_CALLS * (self.n + 1)
        self.cost = self.start_cost = cost
        self.scale = self.variables.scale
        self.size = np.maximum(np.abs(self.x), self.scale)  # the unit of every relative length
        self._start_size = float(np.abs(self.x).max(initial=1.0))
        self.model = diagonal_model(self.size)
        self.delta = np.zeros(self.n)  # how far the latest probes moved each variable
        self.noise_estimator = NoiseEstimator(objective)
        self.noise = 0.0  # a standard deviation
        # An evaluator may have served another search, whose best point is not this one's.
        self.evaluator.best_x, self.evaluator.best_cost = objective.whole(self.x), cost
        self.incumbents: list[Iterate] = []  # lower points, kept while a higher one is on trial

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.x, self.cost)

    @property
    def margin(self) -> float:
        return SIGNIFICANT * self.noise

    @property
    def decrease(self) -> float:
        """Of the cost, since the start."""
        return max(self.start_cost - self.cost, 0.0)

    @property
    def negligible(self) -> float:
        """A change in cost that is far below the default tolerance."""
        return NEGLIGIBLE * min(self.decrease, 1.0)

    @property
    def growth(self) -> float:
        """How many times larger than the start the point has become."""
        return float(self.size.max()) / self._start_size

    def move(self, x: Array, cost: float) -> None:
        self.x = x = self.variables.clip(x)
        self.cost = cost
        self.size = np.maximum(np.abs(x), self.scale)
        self.noise = self.noise_estimator.model.at(cost)

    def move_to_lowest(self, offsets: Array, rises: Array) -> bool:
        """Move to the lowest of these probes, a column for each direction, if it is significantly lower."""
        lowest = int(np.where(np.isfinite(rises), rises, 0).argmin())
        if not -math.inf < rises.item(lowest) < -max(self.margin, self.ftol):
            return False
        point = self.x + offsets.item(lowest) * self.model.rows(np.array([lowest % self.n]))[0]
        if not np.isfinite(point).all():
            return False
        # A fresh call: cost + rise cancels if the new cost is far smaller, and a noisy minimum is biased low.
        cost = self.objective.value(point) if self.evaluator.left else math.inf
        self.move(point, cost if cost < math.inf else self.cost + rises.item(lowest))
        return True

    def settle_if_short(self) -> None:
        """With few calls left, digits beyond a verdict's accuracy are worth less than its checks."""
        if not self.tolerance and self.evaluator.left < self._check_calls:
            self.ftol = _FTOL_SHARE * default_tolerance(self.decrease)

    def improves_on(self, earlier: Iterate) -> bool:
        return self.cost < earlier.cost - max(self.margin, self.ftol)

    def best(self) -> Iterate:
        return min([self.iterate, *self.incumbents], key=lambda iterate: iterate.cost)

    def answer(self) -> tuple[Array, float]:
        """The point to hand back: the lowest that was called, unless random noise may have made it so."""
        x, cost = self.best() if self.incumbents else (self.x, self.cost)
        evaluator = self.evaluator
        if -math.inf < evaluator.best_cost < cost and not self.noise_estimator.random:
            return evaluator.best_x[self.objective.free], evaluator.best_cost
        return x, cost

    def evidence(self) -> Evidence:
        """The best point and the noise there, to which the checks add what they saw."""
        (x, cost), estimator = self.best(), self.noise_estimator
        noise = self.noise if estimator.inexact else 0.0
        return Evidence(self.objective.whole(x), cost, noise=noise, random=estimator.random)

    def report(self) -> None:
        x, cost = self.answer()
        self.objective.report(x, cost, self.delta)

    def random_line(self) -> Array:
        return random_line(self.size, self.rng)

    def measure_noise(self, points: int = FEW_POINTS) -> None:
        self.cost = self.noise_estimator.measure(self.x, self.cost, self.random_line(), points)
        self.noise = self.noise_estimator.model.at(self.cost)
