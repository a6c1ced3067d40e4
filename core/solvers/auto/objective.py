"""The function as the method sees it: free variables only, inside the bounds and within the budget."""

import math

import numpy as np

from core.problem import Array, Bounds
from core.solvers.protocol import Step, Task


class OutOfBudget(Exception):
    """The next batch does not fit in what is left of the budget."""


class Objective:
    """Points are rows here, so that each is contiguous. A failed call gives NaN or an infinity."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._free: np.ndarray | None = None
        self.used = 1
        self.start = task.start.astype(float)
        self.bounds: Bounds | None = None
        if task.bounds is not None:
            lower, upper = task.bounds
            free = lower < upper
            if not free.all():
                self._free = free
                self.start = self.start[free]
            if np.isfinite(lower[free]).any() or np.isfinite(upper[free]).any():
                self.bounds = Bounds(lower[free], upper[free])

    @property
    def left(self) -> int:
        return self._task.budget - self.used

    def inside(self, points: Array) -> Array:
        if self.bounds is None:
            return points
        return np.minimum(np.maximum(points, self.bounds.lower), self.bounds.upper)

    def values(self, points: Array) -> Array:
        if len(points) > self._task.budget - self.used:
            raise OutOfBudget
        self.used += len(points)
        points = self.inside(points)
        if self._free is not None:
            points = self.whole(points)
        return self._task.cost(points.T)

    def value(self, point: Array) -> float:
        """Infinity where the call fails, so that it loses every comparison."""
        value = self.values(point[None]).item()
        return value if math.isfinite(value) else math.inf

    def whole(self, points: Array, fixed: Array | float | None = None) -> Array:
        """A new array with the fixed variables put back, at their own values unless given others."""
        if self._free is None:
            return points.copy()
        whole = np.empty((*points.shape[:-1], len(self._free)))
        whole[...] = self._task.start if fixed is None else fixed
        whole[..., self._free] = points
        return whole

    def report(self, x: Array, cost: float, delta: Array) -> None:
        self._task.report(Step(self.whole(x), cost, self.used, self.whole(delta, 0.0)))
