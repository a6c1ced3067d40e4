"""The polynomial that a slope was read from, and the values of f that it does not explain."""

import math
from typing import Literal, NamedTuple

import numpy as np

from core.derivatives.constants import CLEAR
from core.derivatives.noise import ROUNDING
from core.derivatives.richardson import Extrapolation, Tableau
from core.derivatives.section import Probing
from core.model.arrays import EPSILON, Array

_NEXT_TERM = 0.1, 10  # over the last, at most: its ratio is offset / reach, within these limits
_MOST_BISECTIONS = 24  # enough to close in from a step 10,000 times the reach
_TRACE = 1e-3  # of a departure: so much less may be the truncation of a curve whose last term vanished
_HALVED = 0.6  # of a departure: halfway to a kink, or further, no more than half is left
_HALVINGS = 2  # one could be chance, where the curve itself is in doubt


class Departure(NamedTuple):
    offset: float
    size: float  # of the difference between f and the curve
    doubt: float  # the most that noise and the curve's own truncation account for

    @property
    def is_clear(self) -> bool:
        return self.size > self.doubt

    @property
    def slope(self) -> float:
        """The change of slope at x that would account for it."""
        return self.size / abs(self.offset)


class LocalCurve:
    """The polynomial through f(x) and the values that `estimate` used."""

    def __init__(self, tableau: Tableau, estimate: Extrapolation) -> None:
        self.tableau, self.section, self.reach = tableau, tableau.section, estimate.top.step
        steps = [row.step for row in tableau.rows() if estimate.bottom.step < row.step < self.reach]
        steps = [estimate.bottom.step, *steps, self.reach]
        self.nodes = [0.0, *(side * step for step in steps for side in tableau.sides)]

    def departures(self, offsets: list[float]) -> list[Departure]:
        """At offsets that have been probed. The term that the top step adds is the guide to truncation.

        Steps that crowd near x amplify the noise beyond the reach, so there the lowest may be left out.
        """
        points = [*self.nodes, *offsets]
        rises = np.array([self.section.rises[t] for t in points])
        noises = np.array([self.tableau.noise_of([t]) for t in points])
        # Away from x, f may be twice as steep as its secant, and the rounding of the variable count for more.
        noises[1:] += 2 * ROUNDING * EPSILON * abs(rises[1:] * (1 + self.section.x / np.array(points[1:])))
        scaled, count, width = np.array(points) / self.reach, len(self.nodes), len(self.tableau.sides)
        sizes, doubts = np.zeros(len(offsets)), np.full(len(offsets), math.inf)
        for first in range(1, count - width, width):
            used = [0, *range(first, count)]
            weights = _lagrange_weights(scaled[used], scaled[count:])
            curve = weights @ rises[used]
            lower = used[:-width]
            last_term = curve - _lagrange_weights(scaled[lower], scaled[count:]) @ rises[lower]
            noise = np.hypot(np.hypot.reduce(weights * noises[used], axis=1), noises[count:])
            doubt = CLEAR * noise + abs(last_term) * np.clip(abs(scaled[count:]), *_NEXT_TERM)
            is_surer = (doubt < doubts) & ((first == 1) | (abs(scaled[count:]) > 1))
            sizes, doubts = np.where(is_surer, [abs(rises[count:] - curve), doubt], [sizes, doubts])
        return list(map(Departure, offsets, sizes.tolist(), doubts.tolist()))

    def unexplained(self) -> list[Departure]:
        """The values so far that are clearly off the curve, nearest to x first."""
        others = sorted(self.section.rises.keys() - self.nodes, key=abs)
        return [departure for departure in self.departures(others) if departure.is_clear]

    def probe(self, offsets: list[float]) -> Probing[list[Departure]]:
        return self.departures((yield from self.section.probe(offsets)))

    def ending(self) -> Probing[Literal["kink", "jump"] | None]:
        """How f leaves the curve, if that shows. A table's segment ends in a kink, and a stair in a jump."""
        if not (beyond := [off for off in self.unexplained() if abs(off.offset) > self.reach]):
            return None
        outside, halvings = max(beyond, key=lambda off: off.size / off.doubt), 0
        inside = Departure(math.copysign(self.reach, outside.offset), 0.0, 0.0)
        for _ in range(_MOST_BISECTIONS):
            if not (found := (yield from self.probe([inside.offset / 2 + outside.offset / 2]))):
                break
            middle = found[0]
            if not middle.is_clear or middle.size < _TRACE * outside.size:
                inside = middle
            elif middle.size - inside.size > _HALVED * (outside.size - inside.size):
                return "jump"
            else:
                # A stair is no narrower than the curve, but a longer interval may hold several.
                halvings += abs(outside.offset - inside.offset) < self.reach
                outside = middle
            if halvings == _HALVINGS:
                return "kink"
        return None


def _lagrange_weights(nodes: Array, points: Array) -> Array:
    """For each point, the weights on the values at the nodes that give their polynomial's value there."""
    own = np.eye(len(nodes), dtype=bool)
    ratios = (points[:, None, None] - nodes) / (nodes[:, None] - nodes + own)
    weights: Array = np.where(own, 1.0, ratios).prod(axis=2)
    return weights
