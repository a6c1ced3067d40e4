"""The function as the method sees it: of the variables that the bounds leave free, with points as rows."""

import math

import numpy as np

from core.methods.solver import Task
from core.model.arrays import Array
from core.model.result import Step


class Objective:
    def __init__(self, task: Task) -> None:
        self._task, self.evaluator, variables = task, task.evaluator, task.evaluator.variables
        is_free = variables.lower < variables.upper
        self.free = is_free.nonzero()[0]
        self._all_free = len(self.free) == len(task.start)
        self.variables = variables if self._all_free else variables.subset(is_free)
        self.start = task.start[self.free].astype(float)

    def values(self, points: Array) -> Array:
        return self.evaluator.costs((points if self._all_free else self.whole(points)).T)

    def value(self, point: Array) -> float:
        """Here −∞ is a failure too."""
        value = self.evaluator.cost(point if self._all_free else self.whole(point))
        return value if math.isfinite(value) else math.inf

    def whole(self, points: Array, fixed: float | None = None) -> Array:
        """A new array with the fixed variables put back, at their own values unless given another."""
        if self._all_free:
            return points.copy()
        shape = (*points.shape[:-1], len(self._task.start))
        whole = np.full(shape, self._task.start if fixed is None else fixed, float)
        whole[..., self.free] = points
        return whole

    def report(self, x: Array, cost: float, delta: Array) -> None:
        self._task.report(Step(self.whole(x), cost, delta if self._all_free else self.whole(delta, 0.0)))
