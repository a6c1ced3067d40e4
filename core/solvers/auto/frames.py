"""The directions along which differences are taken, and the quasi-Newton model that goes with them.

Each direction is scaled so that the function's curvature along it is about 1. One probe length then
suits them all, however badly the variables are scaled. Slopes and steps are in these units.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.problem import Array, Bounds

Chosen = slice | NDArray[np.intp]
Mask = NDArray[np.bool_]
ALL = slice(None)
MEMORY = 20


class Move(NamedTuple):
    along: Array  # multiples of the frame's directions
    shift: Array  # the same move, in the variables


class Conjugate:
    """BFGS in Powell's product form: the rows are conjugate directions, newest first.

    Differences along them resolve a narrow valley's floor, which noise hides from the axes.
    """

    def __init__(self, scales: Array) -> None:
        self.directions = np.diag(scales)

    def rows(self, chosen: Chosen) -> Array:
        return self.directions[chosen]

    def reach(self, size: Array) -> Array:
        """The largest change, relative to `size`, that each direction makes to any variable."""
        reach: Array = np.maximum.reduce(np.abs(self.directions) / size, axis=1)
        return reach

    def spread(self, lengths: Array) -> Array:
        """The largest change in each variable among probes of these lengths."""
        spread: Array = np.maximum.reduce(np.abs(self.directions.T * lengths), axis=1)
        return spread

    def shift(self, along: Array) -> Array:
        shift: Array = along.dot(self.directions)
        return shift

    def room(self, x: Array, bounds: Bounds) -> tuple[Array, Array]:
        """How far each direction can be followed, forwards and backwards."""
        up, down = self.directions / (bounds.upper - x), self.directions / (bounds.lower - x - 0.0)
        down = np.where(x == bounds.lower, -self.directions / 0.0, down)
        ahead = np.fmax.reduce(np.fmax(up, down), axis=1, initial=0.0)
        behind = np.fmin.reduce(np.fmin(up, down), axis=1, initial=0.0)
        return 1 / np.abs(ahead), 1 / np.abs(behind)

    def rescale(self, factors: Array) -> None:
        self.directions *= factors[:, None]

    def isolate(self, variables: Mask) -> bool:
        """Give each of these variables an axis, which no other direction shares. True if that is news."""
        touched = self.directions[:, variables]
        count = touched.shape[1]
        if np.count_nonzero(self.directions[touched.any(axis=1)]) == count:
            return False
        scales = np.linalg.norm(touched, axis=0)
        rotation = np.linalg.qr(touched / scales, mode="complete").Q
        others = rotation.T[count:] @ self.directions
        others[:, variables] = 0
        axes = np.zeros((count, len(variables)))
        axes[np.arange(count), np.flatnonzero(variables)] = scales
        self.directions = np.vstack([others, axes])
        return True

    def newton(self, slopes: Array, x: Array, bounds: Bounds | None) -> Move:
        """The step to the model's minimum, sliding along each bound that it meets."""
        if bounds is None:
            along = -slopes
            return Move(along, along.dot(self.directions))
        along, rest = np.zeros_like(slopes), -slopes
        point = x.copy()
        normals = self.directions.copy()
        free = np.ones(len(x), dtype=bool)
        while True:
            shift = (rest @ self.directions) * free
            limit = np.where(shift > 0, bounds.upper, bounds.lower)
            fractions = np.where(shift != 0, (limit - point) / shift, np.inf)
            first = int(fractions.argmin())
            fraction = max(float(fractions[first]), 0.0)
            if not fraction < 1:
                return Move(along + rest, point + shift - x)
            along += fraction * rest
            point += fraction * shift
            point[first], free[first] = limit[first], False
            normal = normals[:, first] / np.linalg.norm(normals[:, first])
            rest = (1 - fraction) * (rest - normal * (normal @ rest))
            normals -= normal[:, None] * (normal @ normals)

    def learn(self, along: Array, change: Array, slopes: Array) -> Array:
        """Take in the `change` of slopes over a step. Returns `slopes` along the new directions."""
        moved = along.nonzero()[0]
        chosen: Chosen = ALL if len(moved) == len(along) else moved
        step = along[chosen]
        table = np.concatenate((self.directions, slopes[:, None], change[:, None]), axis=1)[chosen]
        # Givens rotations, all at once, that turn the first direction onto the step.
        tails = np.add.accumulate((table * step[:, None])[::-1])[::-1]
        squares = np.add.accumulate((step * step)[::-1])[::-1]
        turned = np.empty_like(table)
        turned[1:] = (table[:-1] - (step[:-1] / squares[1:])[:, None] * tails[1:]) * np.sqrt(
            squares[1:] / squares[:-1]
        )[:, None]
        bend = tails.item(0, -1)
        turned[1:] -= turned[1:, -1:] * (tails[0] / bend)
        turned[0] = tails[0] / bend**0.5
        if not np.isfinite(turned.sum()):
            return slopes
        self.directions[chosen] = turned[:, :-2]
        slopes = slopes.copy()
        slopes[chosen] = turned[:, -2]
        return slopes


class Axes:
    """Limited-memory BFGS, with differences along the scaled axes: memory grows only as n."""

    def __init__(self, scales: Array) -> None:
        self.scales = scales.copy()
        self._pairs: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)

    def rows(self, chosen: Chosen) -> Array:
        variables = np.arange(len(self.scales))[chosen]
        rows = np.zeros((len(variables), len(self.scales)))
        rows[np.arange(len(variables)), variables] = self.scales[variables]
        return rows

    def reach(self, size: Array) -> Array:
        return self.scales / size

    def spread(self, lengths: Array) -> Array:
        return np.abs(self.scales * lengths)

    def shift(self, along: Array) -> Array:
        return along * self.scales

    def room(self, x: Array, bounds: Bounds) -> tuple[Array, Array]:
        return (bounds.upper - x) / self.scales, (x - bounds.lower) / self.scales

    def rescale(self, factors: Array) -> None:
        self.scales *= factors
        for step, change in self._pairs:
            step /= factors
            change *= factors

    def isolate(self, variables: Mask) -> bool:
        return False

    def newton(self, slopes: Array, x: Array, bounds: Bounds | None) -> Move:
        if bounds is None:
            along = self._two_loops(-slopes, list(self._pairs))
            return Move(along, along * self.scales)
        # A variable that its own slope would carry to a bound goes there; the model moves the rest.
        alone = x - slopes * self.scales
        free = (bounds.lower < alone) & (alone < bounds.upper)
        pairs = [(step * free, change * free) for step, change in self._pairs]
        modelled = x + self._two_loops(-slopes * free, pairs) * self.scales
        shift = np.clip(np.where(free, modelled, alone), *bounds) - x
        if slopes @ (shift / self.scales) >= 0:
            shift = np.clip(alone, *bounds) - x
        return Move(shift / self.scales, shift)

    @staticmethod
    def _two_loops(along: Array, pairs: list[tuple[Array, Array]]) -> Array:
        usable = [(step, change, bend) for step, change in pairs if (bend := step @ change) > 0]
        weights = []
        for step, change, bend in reversed(usable):
            weights.append(step @ along / bend)
            along -= weights[-1] * change
        if usable:
            _, change, bend = usable[-1]
            along *= bend / (change @ change)
        for step, change, bend in usable:
            along += (weights.pop() - change @ along / bend) * step
        return along

    def learn(self, along: Array, change: Array, slopes: Array) -> Array:
        self._pairs.append((along.copy(), change.copy()))
        return slopes


Frame = Conjugate | Axes
