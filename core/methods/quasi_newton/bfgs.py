"""The BFGS model of the inverse Hessian, held as the directions along which differences are taken.

Each direction is scaled to a curvature of about 1, so one probe length suits them all, however badly the
variables are scaled. The gradient g, the step s and the change of gradient y are in these coordinates.
"""

import math
from collections import deque
from collections.abc import Iterable
from functools import cache

import numpy as np

from core.model.arrays import Array, Mask, Rows
from core.model.variables import Variables

Chosen = slice | Rows
ALL = slice(None)
_MAX_DENSE = 200  # variables; beyond this, the n² arithmetic of an iteration outweighs its gain
_MEMORY = 20  # pairs (s, y): the top of the usual range, since calls cost more than arithmetic
_SHORTEST_AXIS = 1e-7  # of the longest; the updates' errors can shrink one far below its true length
_ones = cache(np.ones)  # a product with these is the quickest sum


class FactoredBFGS:
    """The inverse Hessian is ZᵀZ, so the rows of Z are conjugate directions.

    Differences along them resolve a narrow valley's floor, which noise hides from the axes. Brodlie, Gourlay
    and Greenstadt (1973), J. Inst. Math. Appl. 11, give the update in this product form.
    """

    def __init__(self, directions: Array) -> None:
        self.directions = directions
        self.ones = _ones(len(directions))

    def copy(self) -> "FactoredBFGS":
        return FactoredBFGS(self.directions.copy())

    def rows(self, chosen: Chosen) -> Array:
        return self.directions[chosen]

    def lengths(self, size: Array) -> Array:
        """The length of each direction, with the variables in units of `size`."""
        relative = self.directions / size
        lengths: Array = np.sqrt((relative * relative).dot(self.ones))
        return lengths

    def deltas(self, offsets: Array) -> Array:
        """How far probes at these offsets along the directions move each variable: a root sum of squares."""
        deltas: Array = np.sqrt((offsets * offsets).dot(self.directions * self.directions))
        return deltas

    def in_variables(self, s: Array) -> Array:
        shift: Array = s.dot(self.directions)
        return shift

    def room(self, x: Array, variables: Variables) -> tuple[Array, Array]:
        """How far each direction can be followed, forwards and backwards."""
        above, below = variables.room(x)
        up, down = self.directions / np.abs(above), -self.directions / np.abs(below)
        ahead = np.fmax.reduce(np.fmax(up, down), axis=1, initial=0.0)
        behind = np.fmin.reduce(np.fmin(up, down), axis=1, initial=0.0)
        return 1 / np.abs(ahead), 1 / np.abs(behind)

    def rescale(self, factors: Array) -> None:
        self.directions *= factors[:, None]

    def principal(self, size: Array) -> "FactoredBFGS":
        """The same model along its principal axes, from the longest to the shortest in units of `size`.

        A rotation keeps directions conjugate. An axis that has all but vanished is given a length again.
        """
        if not np.isfinite(relative := self.directions / size).all():
            return self
        _, lengths, axes = np.linalg.svd(relative, full_matrices=False)
        return FactoredBFGS(np.maximum(lengths, _SHORTEST_AXIS * lengths[0])[:, None] * axes * size)

    def isolate(self, chosen: Mask) -> Array | None:
        """Give each chosen variable an axis, which no other direction shares.

        Returns the new directions in terms of the old, or None if nothing had to change.
        """
        touched = self.directions[:, chosen]
        count = touched.shape[1]
        if np.count_nonzero(self.directions[touched.any(axis=1)]) == count:
            return None
        spans = np.abs(self.directions).max(axis=0)
        balanced = self.directions / spans
        if not np.isfinite(balanced).all():
            return None
        axes = np.linalg.pinv(balanced)[chosen]
        norms = np.linalg.norm(axes, axis=1, keepdims=True)  # dividing by these gives a curvature of 1
        others = np.linalg.qr(balanced[:, chosen], mode="complete").Q.T[count:]
        own = np.diag(spans)[chosen] / norms
        self.directions = np.vstack([others @ self.directions * ~chosen, own])
        return np.vstack([others, axes / norms])

    def newton_step(self, g: Array, x: Array, variables: Variables) -> tuple[Array, Array]:
        """The step to the model's minimum, sliding along each bound that it meets.

        It is given twice: in multiples of the directions, and in the variables.
        """
        rest = -g
        if not variables.bounded:
            return rest, rest.dot(self.directions)
        s, point = np.zeros_like(g), x.copy()
        normals = self.directions.copy()
        free = np.ones(len(x), dtype=bool)
        while True:
            shift = (rest @ self.directions) * free
            limit = np.where(shift > 0, variables.upper, variables.lower)
            fractions = np.where(shift != 0, (limit - point) / shift, np.inf)
            first = int(fractions.argmin())
            fraction = max(float(fractions[first]), 0.0)
            if not fraction < 1:
                return s + rest, point + shift - x
            s += fraction * rest
            point += fraction * shift
            point[first], free[first] = limit[first], False
            normal = normals[:, first] / np.linalg.norm(normals[:, first])
            rest = (1 - fraction) * (rest - normal * (normal @ rest))
            normals -= normal[:, None] * (normal @ normals)

    def update(self, s: Array, y: Array, sy: float, s_norm: float, g: Array) -> Array:
        """Z ← (I − vsᵀ)Z, given sᵀy and ‖s‖. Returns g along the new directions."""
        v = y / sy - s / (math.sqrt(sy) * s_norm)
        if 0 in s.tolist():
            v *= s != 0  # a direction held at a bound or a wall stays an axis
        self.directions -= v[:, None].dot(s.dot(self.directions)[None])
        updated: Array = g - v * float(s.dot(g))
        return updated


class LimitedMemoryBFGS:
    """Nocedal (1980), Math. Comp. 35. The directions are the scaled axes, so memory grows only as n."""

    def __init__(self, scales: Array) -> None:
        self.scales = scales.copy()
        self._pairs: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)

    def rows(self, chosen: Chosen) -> Array:
        axes = np.arange(len(self.scales))[chosen]
        rows = np.zeros((len(axes), len(self.scales)))
        rows[np.arange(len(axes)), axes] = self.scales[axes]
        return rows

    def lengths(self, size: Array) -> Array:
        return self.scales / size

    def deltas(self, offsets: Array) -> Array:
        return np.abs(self.scales * offsets)

    def in_variables(self, s: Array) -> Array:
        return s * self.scales

    def room(self, x: Array, variables: Variables) -> tuple[Array, Array]:
        above, below = variables.room(x)
        return above / self.scales, below / self.scales

    def rescale(self, factors: Array) -> None:
        self.scales *= factors
        for s, y in self._pairs:
            s /= factors
            y *= factors

    def isolate(self, chosen: Mask) -> Array | None:
        return None

    def newton_step(self, g: Array, x: Array, variables: Variables) -> tuple[Array, Array]:
        if not variables.bounded:
            s = _two_loop_recursion(-g, self._pairs)
            return s, s * self.scales
        # A variable that its own slope would carry to a bound goes there; the model moves the rest.
        steepest = x - g * self.scales
        free = (variables.lower < steepest) & (steepest < variables.upper)
        pairs = [(s * free, y * free) for s, y in self._pairs]
        modelled = x + _two_loop_recursion(-g * free, pairs) * self.scales
        shift = variables.clip(np.where(free, modelled, steepest)) - x
        if g @ (shift / self.scales) >= 0:
            shift = variables.clip(steepest) - x
        return shift / self.scales, shift

    def update(self, s: Array, y: Array, sy: float, s_norm: float, g: Array) -> Array:
        self._pairs.append((s.copy(), y.copy()))
        return g


def _two_loop_recursion(q: Array, pairs: Iterable[tuple[Array, Array]]) -> Array:
    """The inverse Hessian times q, in place."""
    usable = [(s, y, sy) for s, y in pairs if (sy := s @ y) > 0]
    alphas = []
    for s, y, sy in reversed(usable):
        alphas.append(s @ q / sy)
        q -= alphas[-1] * y
    if usable:
        _, y, sy = usable[-1]
        q *= sy / (y @ y)
    for s, y, sy in usable:
        q += (alphas.pop() - y @ q / sy) * s
    return q


BFGS = FactoredBFGS | LimitedMemoryBFGS


def diagonal_model(scales: Array) -> BFGS:
    """A fresh model, whose directions are the axes at these scales."""
    return FactoredBFGS(np.diag(scales)) if len(scales) <= _MAX_DENSE else LimitedMemoryBFGS(scales)
