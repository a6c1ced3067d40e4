"""The function where it has a value, and the best point that it has given."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from core.model.arrays import Array
from core.model.variables import Variables

_BY_CHANCE = 5  # a variable this many times smaller than the largest may yet have the same scale


class Region:
    """`values` takes points as rows."""

    def __init__(self, values: Callable[[Array], Array], x: Array, cost: float, variables: Variables) -> None:
        self._values, self.variables = values, variables
        self.x, self.cost = x, cost
        self.ceiling = math.inf  # a cost above this lies beyond a jump
        self.noise = 0.0  # a standard deviation

    @property
    def size(self) -> Array:
        """The unit of every relative length."""
        variables = self.variables
        own = np.maximum(abs(self.x), variables.scale)
        size: Array = np.minimum(np.minimum(_BY_CHANCE * own, own.max()), variables.upper - variables.lower)
        return size

    def cost_at(self, point: Array) -> float:
        return float(self.costs_at(point[None])[0])

    def costs_at(self, points: Array) -> Array:
        """Infinite where f fails, beyond a jump, and beyond the bounds, where no call is made."""
        inside = ((self.variables.lower <= points) & (points <= self.variables.upper)).all(axis=1)
        costs = np.full(len(points), math.inf)
        if inside.any():
            costs[inside] = self._values(points[inside])
            costs[~(np.isfinite(costs) & (costs < self.ceiling))] = math.inf
            if costs.min() < self.cost:
                self.x, self.cost = points[costs.argmin()], float(costs.min())
        return costs


def unit(vector: Array) -> Array:
    scaled: Array = vector / math.hypot(*vector)
    return scaled


@cache
def slanted(n: int) -> Array:
    """A direction that is along no axis or diagonal, as ridges often are."""
    return unit(np.cos(np.arange(n) + 1.0))


def perpendiculars(direction: Array) -> Array:
    """Orthonormal rows."""
    rows: Array = np.linalg.svd(direction[None])[2][1:]
    return rows
