"""The one way from a method to the function.

An evaluator serves one run. It keeps that run within its budget and its bounds, adds the noise that the
experiment asks for, notices a function that has stopped working, and remembers the best point.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import numpy as np

from core.evaluation import draws
from core.evaluation.options import UNLIMITED
from core.model.arrays import MAX_BATCH, Array, Rows
from core.model.errors import FunctionError, OutOfBudget
from core.model.experiment import Experiment

_FAILURES_IN_A_ROW = 12  # more than a gradient's probes meet at the edge of a domain, as a rule
_CHANCE = 1e-4  # at most, that a function which fails at random fails every retry and passes for dead
_LEAST_RETRIES, _MOST_RETRIES = 3, 64
_NO_SEEDS = nullcontext()


def _retries(worked: int, failed: int) -> int:
    """Enough to rule out chance after these calls, by Laplace's rule of succession."""
    retries, chance = 0, 1.0
    while retries < _LEAST_RETRIES or (chance > _CHANCE and retries < _MOST_RETRIES):
        chance *= (failed + retries + 1) / (worked + failed + retries + 2)
        retries += 1
    return retries


def _least(own: int, shared: int) -> int:
    """Of two counts of calls, and never below 0. Every call comes this way, and `min` and `max` are slow."""
    least = own if own < shared else shared
    return least if least > 0 else 0


class Evaluator:
    def __init__(
        self, experiment: Experiment, budget: int | None = None, run: int = 0, noisy: bool = True
    ) -> None:
        """Without `noisy` it gives the function itself, for judging or drawing what a method has done."""
        self.problem, self.variables = experiment.problem, experiment.variables
        self.constraints = experiment.subject_to or ()
        self.noise = experiment.noise if noisy else 0.0
        self.calls = self.retries = 0
        self._left = UNLIMITED if budget is None else budget
        self.best_x, self.best_cost = experiment.x0, math.inf  # as the method saw them, noise and all
        self._noise_stream = draws.stream(experiment.seed, draws.Purpose.NOISE, run) if self.noise else None
        self.lanes = 1  # runs that advance together, each with this budget
        self._black_box = black_box = self.problem.black_box
        self._earlier_overhead = black_box.overhead if black_box else 0
        self.seeds = black_box.seeds if black_box else None
        if self.seeds:
            self.seeds.base = experiment.seed
        self._exhausted, self._reserved = False, 0
        self._failures, self._patience = 0, _FAILURES_IN_A_ROW

    @property
    def left(self) -> int:
        return _least(*self._limits())

    def _limits(self) -> tuple[int, int]:
        """The calls left in this run's own budget, and in its share of the black box's."""
        if (black_box := self._black_box) is None or black_box.budget is None:
            return self._left, self._left
        return self._left - (black_box.repeated and self._checks()), black_box.left // self.lanes

    def _checks(self) -> int:
        """A black box's checks come out of the budget of the run that they serve."""
        if (black_box := self._black_box) is None or black_box.budget is None:
            return 0
        return math.ceil(max(0, black_box.overhead - self._earlier_overhead) / self.lanes)

    def spend(self, calls: int) -> None:
        own, shared = self._limits()  # read once, since every call of a quick function pays for it
        if calls and (calls > own or calls > shared):
            raise OutOfBudget
        self._left -= calls
        self.calls += calls
        if black_box := self._black_box:
            # A descent ends with a call for its last cost.
            black_box.spare = (_least(own - calls, shared) + self._reserved - 1) * self.lanes

    def exhaust(self) -> None:
        """Allow no further call, which ends a method as the end of its budget would."""
        self._left, self._exhausted = 0, True

    @contextmanager
    def limited(self, calls: int) -> Iterator[None]:
        """Leave the block as soon as it needs more than this many calls."""
        reserve = max(self._left - self._checks() - calls, 0)
        self._left -= reserve
        self._reserved += reserve
        try:
            with suppress(OutOfBudget):
                yield
        finally:
            self._reserved -= reserve
            self._left += 0 if self._exhausted else reserve

    def common_seeds(self, differences: int = 1) -> AbstractContextManager[None]:
        """Where f takes a seed, the probes of a difference share one: those with the same last index."""
        return self.seeds.common(differences) if self.seeds else _NO_SEEDS

    def costs(self, points: Array) -> Array:
        """Of points of shape (n, ...), each moved onto the bounds if it is beyond them.

        At complex points it gives Im f.
        """
        if points.ndim > 2:
            return self.costs(points.reshape(len(points), -1)).reshape(points.shape[1:])
        self.spend(points.shape[1])
        return self._observe(points)

    def cost(self, x: Array) -> float:
        """Infinity where the call fails, so that it loses every comparison."""
        self.spend(1)
        value: float = self._observe(x[:, None]).item()
        return math.inf if math.isnan(value) else value

    def outputs(self, points: Array) -> Array:
        """All m outputs, of shape (m, count). A plain cost is the only output of its problem."""
        problem = self.problem
        if problem.outputs is None or problem.cost_of is None:
            return self.costs(points)[None]
        self.spend(points.shape[1])
        points = self.variables.clip(points)
        outputs = self._with_noise(problem.outputs(points))
        self._note(points, problem.cost_of(points, outputs))
        return outputs

    def costs_inside(self, points: Array) -> Array:
        """A point beyond the bounds is not called, and has no cost."""
        inside = (self.variables.clip(points.real) == points.real).all(axis=0)
        costs = np.full(inside.shape, np.nan)
        if inside.any():
            costs[inside] = self.costs(points[:, inside])
        return costs

    def costs_along_axes(self, x: Array, axes: Rows, values: Array) -> Array:
        """Of x with one coordinate at a time set to a value. Memory does not grow as n²."""
        self.spend(len(axes))
        costs, size = np.empty(len(axes)), max(1, MAX_BATCH // len(x))
        for first in range(0, len(axes), size):
            part = slice(first, first + size)
            rows = x[None].repeat(len(axes[part]), axis=0)
            rows[np.arange(len(rows)), axes[part]] = values[part]
            costs[part] = self._observe(rows.T)
        return costs

    def _observe(self, points: Array) -> Array:
        if points.dtype.kind == "c":
            return self._with_noise(self.problem.cost(points).imag)
        if self.variables.bounded:
            points = self.variables.clip(points)
        costs = self.problem.cost(points)
        if self.noise:
            costs = self._with_noise(costs)
        self._note(points, costs)
        return costs

    def _with_noise(self, values: Array) -> Array:
        if self._noise_stream is None:
            return values
        return values + self.noise * self._noise_stream.standard_normal(values.shape)

    def _note(self, points: Array, costs: Array) -> None:
        at = costs.argmin() if len(costs) > 1 else 0
        lowest = costs.item(at)
        if math.isnan(lowest):
            if np.isnan(costs).all():
                return self._note_failures(len(costs))
            lowest = costs.item(at := np.nanargmin(costs))
        self._failures = 0
        if lowest < self.best_cost:
            self.best_x, self.best_cost = points[:, at].copy(), lowest
        return None

    def _note_failures(self, count: int) -> None:
        """A licence or a disk that has run out is no feature of f, and shows at the best point too."""
        black_box = self._black_box
        self._failures += count
        if black_box is None or self._failures < self._patience or self.best_cost == math.inf:
            return
        self._patience *= 4  # a run that keeps to the edge of a domain is not to pay for this again and again
        retries = _retries(black_box.made - black_box.failed, max(0, black_box.failed - self._failures))
        if self.left < retries:
            return
        for _ in range(retries):
            self.spend(1)
            self.retries += 1
            with self.common_seeds(0):  # it may be the seed that fails
                if np.isfinite(self.problem.cost(self.best_x[:, None])).all():
                    return
        raise FunctionError(
            f"The function has stopped working, even at its best point. {black_box.last_failure}"
        )
