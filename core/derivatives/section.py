"""The section t ↦ f(x + t·eᵢ) along one variable: where it may be called, and what it has returned."""

import math
import sys
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from core.derivatives.constants import SMALL
from core.model.arrays import Array

T = TypeVar("T")
# A coroutine that yields values of its variable, is sent their costs, and returns a T.
Probing = Generator[list[float], list[float], T]

LEFT, RIGHT = -1, 1
Sides = tuple[int, ...]
BOTH: Sides = (LEFT, RIGHT)
Break = tuple[list[float], list[float]]  # even offsets across a jump or a kink: a coarse run, and a fine one

_DAMPING, _LEAST_GROWTH = 0.83, 4.3  # of a step chosen blindly: not round, so as to miss periods of f
_EDGE_FAILURES = 2  # calls beyond the last value that show an edge; twice as many if f fails at random
_LARGEST = sys.float_info.max / 16  # of a step or a rise, so that sums of a few do not overflow


@dataclass
class Breaks:
    """The jumps and kinks that have been found along one variable, and how often one was sought."""

    found: list[Break] = field(default_factory=list)
    searches: int = 0


class Section:
    def __init__(self, x: float, cost: float, lower: float, upper: float) -> None:
        self.x = x
        self.cost = cost
        self.scale = max(abs(x), 1.0)
        self.finest = 4 * math.ulp(x)  # the least step that means anything
        lower, upper = max(lower, -sys.float_info.max), min(upper, sys.float_info.max)
        self.room = {LEFT: min(x - lower, _LARGEST), RIGHT: min(upper - x, _LARGEST)}
        self.rises: dict[float, float] = {0.0: 0.0}  # f(x + offset) − f(x), by offset
        self.costs = {0.0: cost}  # f(x + offset), whose digits a rise from a far larger f(x) has lost
        self.failures: set[float] = set()  # offsets at which f has no value
        self.breaks = Breaks()
        self.tolerance = 0.0  # an error bar, relative to the slope, at which the search for steps ends early

    def snap(self, step: float) -> float:
        """The nearest step that can be added to x, and taken from it, without rounding."""
        size = abs(self.x)
        sign = 1 if size + abs(step) < math.inf else -1
        return math.copysign((size + sign * abs(step)) - size, step)

    def probe(self, offsets: Iterable[float]) -> Probing[list[float]]:
        """Call f at those offsets that are new and within bounds; return those that have a value."""
        wanted = list(dict.fromkeys(map(self.snap, offsets)))
        new = [t for t in wanted if t not in self.rises and t not in self.failures]
        if inside := [t for t in new if -self.room[LEFT] <= t <= self.room[RIGHT]]:
            costs = yield [self.x + t for t in inside]
            for offset, cost in zip(inside, costs, strict=True):
                if abs(rise := cost - self.cost) < _LARGEST:
                    self.rises[offset], self.costs[offset] = rise, cost
        self.failures.update(t for t in new if t not in self.rises)
        return [t for t in wanted if t in self.rises]

    def probe_alone(self, offsets: Iterable[float]) -> Probing[list[float]]:
        """The same, at offsets that other outputs must not take for steps of their own."""
        return Section.probe(self, offsets)

    def values(self, offsets: Iterable[float]) -> Array:
        return np.array([self.cost + self.rises[t] for t in offsets])

    def steps(self, sides: Sides) -> list[float]:
        """The steps that have a value on all these sides, smallest first."""
        first, last = sides[0], sides[-1]
        return sorted(t * first for t in self.rises if t * first > 0 and t * first * last in self.rises)

    def edge(self, sides: Sides) -> float:
        """The smallest step on these sides from which on f has given no value."""
        if not self.failures:
            return math.inf
        low, high = min(self.rises), max(self.rises)
        needed = _EDGE_FAILURES * (2 if any(low < t < high for t in self.failures) else 1)
        beyond = ([t * side for t in self.failures if t * side > 0 and not low < t < high] for side in sides)
        return min((min(steps) for steps in beyond if len(steps) >= needed), default=math.inf)

    def blind_step(self, step: float) -> float:
        """The step to try after one that showed nothing: its geometric mean with the likely scale of f."""
        scale = abs(self.x) if step < SMALL * abs(self.x) else self.scale
        return max(_DAMPING * math.sqrt(step) * math.sqrt(scale), _LEAST_GROWTH * step)
