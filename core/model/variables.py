"""A problem's variables: their names, bounds and scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from core.model.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Variables:
    """The arrays have one entry per variable. Points are columns, in any number of further axes."""

    names: tuple[str, ...]
    lower: Array  # infinite where there is no bound
    upper: Array
    scale: Array  # the size that a variable is taken to have while it is near 0

    @classmethod
    def of(cls, names: tuple[str, ...], start: Array, bounds: ArrayLike | None = None) -> Self:
        """`bounds` has a pair per variable. A start below 1, or a narrow range, shows a small scale."""
        pairs = np.full((len(start), 2), [-np.inf, np.inf]) if bounds is None else np.array(bounds, float)
        lower, upper = pairs.T.copy()
        scale = np.where(start != 0, np.minimum(abs(start), 1), 1.0)
        return cls(names, lower, upper, np.minimum(scale, upper - lower))

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def subset(self, chosen: Mask) -> Self:
        names = tuple(name for name, kept in zip(self.names, chosen, strict=True) if kept)
        return type(self)(names, self.lower[chosen], self.upper[chosen], self.scale[chosen])

    def limits(self, points: Array) -> tuple[Array, Array]:
        """The lower and upper bounds, shaped to broadcast against these points."""
        if points.ndim == 1:
            return self.lower, self.upper
        column = (-1,) + (1,) * (points.ndim - 1)
        return self.lower.reshape(column), self.upper.reshape(column)

    def clip(self, points: Array) -> Array:
        if not self.bounded:
            return points
        lower, upper = self.limits(points)
        return np.minimum(np.maximum(points, lower), upper)

    def room(self, points: Array) -> tuple[Array, Array]:
        """How far each coordinate may go up, and how far down."""
        lower, upper = self.limits(points)
        return upper - points, points - lower

    def on_bound(self, points: Array) -> Mask:
        lower, upper = self.limits(points)
        return (points <= lower) | (points >= upper)

    def active(self, points: Array, slopes: Array) -> Mask:
        """The coordinates that are on a bound which blocks the way down."""
        lower, upper = self.limits(points)
        return (points <= lower) & (slopes > 0) | (points >= upper) & (slopes < 0)


def within_room(steps: Array, ahead: Array, behind: Array) -> Array:
    """How every probe keeps inside the bounds: a step that does not fit is turned round or cut short.

    It goes to the side where more of it fits. `ahead` and `behind` are the room on each side.
    """
    wanted, opposite = (np.minimum(np.maximum(step, -behind), ahead) for step in (steps, -steps))
    return np.where(abs(wanted) >= abs(opposite), wanted, opposite)
