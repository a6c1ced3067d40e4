"""The gradient of a simulation's mean, from differences whose probes share a seed (common random numbers).

One seed's slope is not the mean's. Nor is the mean of such slopes at a tiny δ, which misses the jumps in each
sample (L'Ecuyer and Perron, 1994, Oper. Res. 42). So δ starts long, and shrinks only while the truncation
error stands above the scatter between seeds. That scatter gives the error bar.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from core.derivatives.accuracy import DIGIT, DerivativeStatus, PartialDerivative
from core.evaluation.evaluator import Evaluator
from core.model.arrays import EPSILON, Array, Cost
from core.model.errors import OutOfBudget

_SEEDS, _ROUNDS = 4, 6  # new seeds in each round, after which δ may change
_FIRST_DELTA = 0.1  # of the variable's size
_LEAST_SHRINK, _MOST_SHRINK = 2, 100  # of δ at once; a smaller change is not worth starting again
_CONFIDENCE = 0.99  # above the 19 in 20 that is promised, since a simulation's scatter is often skewed
_CENTRAL, _ONE_SIDED = np.array([-1.0, 1, -2, 2]), np.array([1.0, 2, 3, 4])
_ROUGH = (
    0.1  # the truncations' scatter over the slopes': white noise gives about 0.3, and a smooth sample less
)
_ROUNDINGS = 8  # of the cost, in a difference


@dataclass
class _Level:
    """The differences of one output along one variable at one δ, with a row for each seed."""

    nodes: Array  # offsets, in units of δ
    delta: float
    inherited: float = 0.0  # scatter that a longer δ has shown: jumps may now be too rare to be met
    rises: list[Array] = field(default_factory=list)
    rounding: float = 0.0

    def _terms(self, count: int) -> Array:
        """The Taylor terms in δ, δ², … through the nearest nodes, for each seed."""
        powers = self.nodes[:count, None] ** np.arange(1, count + 1)
        return np.linalg.solve(powers, np.array(self.rises).T[:count]).astype(float)

    @property
    def slopes(self) -> Array:
        slopes: Array = self._terms(4)[0] / self.delta
        return slopes

    @property
    def truncations(self) -> Array:
        """Of the plain difference, which is far more than that of `slopes`."""
        truncations: Array = self._terms(2)[0] / self.delta - self.slopes
        return truncations

    @property
    def bends(self) -> Array:
        """Half the jump in slope, if there is a kink at x. A parabola gives none."""
        if self.nodes is not _CENTRAL:
            return np.zeros(len(self.rises))
        bends: Array = np.array(self.rises) @ [4, 4, -1, -1] / (4 * self.delta)
        return bends

    def margin(self, samples: Array, least: float = 0.0) -> float:
        """Of their mean, by Student's t."""
        from scipy.special import stdtrit

        count = len(samples)
        scatter = max(float(samples.std(ddof=1)), least)
        return float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2)) * scatter / math.sqrt(count) + self.rounding

    @property
    def bias(self) -> float:
        """The larger of the truncation and the bend, as far as either stands out from chance."""
        sizes = [(abs(float(each.mean())), self.margin(each)) for each in (self.truncations, self.bends)]
        return max(size * (size > margin) for size, margin in sizes)

    @property
    def chance(self) -> float:
        return self.margin(self.slopes, self.inherited)

    @property
    def error(self) -> float:
        return self.chance + max(abs(float(self.truncations.mean())), self.bias)


def mean_slopes(
    evaluator: Evaluator, outputs: Cost, x: Array
) -> tuple[Array, list[list[PartialDerivative]]] | None:
    """The outputs' means at x, and for each variable a slope for each output. Outputs share their probes.

    None where f takes no seed, or makes nothing of it.
    """
    if not evaluator.seeds or evaluator.left <= _SEEDS:
        return None
    at_x = outputs(np.tile(x[:, None], _SEEDS))
    at_x = at_x[:, np.isfinite(at_x).all(axis=0)]
    if not (at_x != at_x[:, :1]).any():
        return None
    variables, noises = evaluator.variables, at_x.std(axis=1, ddof=1).tolist()
    sizes = np.minimum(np.maximum(abs(x), variables.scale), variables.upper - variables.lower)
    rooms = list(zip(*variables.room(x), strict=True))
    # By variable, by δ and by output.
    levels = [
        [[_level(_FIRST_DELTA * size, *room) for _ in noises]]
        for size, room in zip(sizes, rooms, strict=True)
    ]
    axes = np.flatnonzero(sizes > 0).tolist()
    with suppress(OutOfBudget):
        for rounds_left in reversed(range(_ROUNDS)):
            _probe(evaluator, outputs, x, {axis: levels[axis][-1] for axis in axes})
            for axis in axes if rounds_left else ():
                if (factor := max(map(_shrinkage, levels[axis][-1]))) > 1:
                    levels[axis].append([_shorter(level, factor, *rooms[axis]) for level in levels[axis][-1]])
    return at_x.mean(axis=1), [list(map(_summary, zip(*tried, strict=True), noises)) for tried in levels]


def _level(delta: float, ahead: float, behind: float, inherited: float = 0.0) -> _Level:
    if min(ahead, behind) >= delta:  # which at worst halves it
        return _Level(_CENTRAL, min(delta, ahead / 2, behind / 2), inherited)
    side = 1 if ahead > behind else -1
    return _Level(side * _ONE_SIDED, min(delta, max(ahead, behind) / len(_ONE_SIDED)), inherited)


def _probe(evaluator: Evaluator, outputs: Cost, x: Array, levels: dict[int, list[_Level]]) -> None:
    """One round: under each new seed, x itself and every variable's nodes."""
    offsets = np.zeros((len(x), 1 + len(_CENTRAL) * len(levels)))
    places = 1 + np.arange(offsets.shape[1] - 1).reshape(len(levels), len(_CENTRAL))
    for place, (axis, (level, *_)) in zip(places, levels.items(), strict=True):
        offsets[axis, place] = level.nodes * level.delta
    seeds = max(1, min(_SEEDS, evaluator.left // offsets.shape[1]))
    with evaluator.common_seeds(seeds):
        values = outputs(np.repeat(x[:, None] + offsets, seeds, axis=1)).reshape(-1, offsets.shape[1], seeds)
    for place, of_outputs in zip(places, levels.values(), strict=True):
        for level, own in zip(of_outputs, values, strict=True):
            sound = own[:, np.isfinite(own[place] - own[0]).all(axis=0)]
            level.rises += list((sound[place] - sound[0]).T)
            largest = abs(sound[place]).max(initial=0.0)
            level.rounding = max(level.rounding, _ROUNDINGS * EPSILON * largest / level.delta)


def _shrinkage(level: _Level) -> float:
    """The factor by which δ is too long, if its probes fail or its truncation outweighs chance."""
    if len(level.rises) < 2:
        return math.sqrt(_MOST_SHRINK)
    if level.bias <= level.chance:
        return 1.0
    # Truncation goes as δ², and chance at worst as 1/δ.
    return float(np.clip(np.cbrt(level.bias / level.chance), _LEAST_SHRINK, _MOST_SHRINK))


def _shorter(level: _Level, factor: float, ahead: float, behind: float) -> _Level:
    scatter = level.inherited
    if len(level.rises) > 1:
        scatter = float(level.truncations.std(ddof=1))
        if scatter > _ROUGH * level.slopes.std(ddof=1):  # as rounding is, whose effect grows as 1/δ
            scatter *= factor
    return _level(level.delta / factor, ahead, behind, scatter)


def _summary(tried: Sequence[_Level], noise: float) -> PartialDerivative:
    levels = [level for level in tried if len(level.rises) > 1]
    if not levels:
        unknown = math.nan
        return PartialDerivative(unknown, math.inf, unknown, unknown, noise, unknown, unknown, "unreliable")
    # Where nothing moves at a shorter δ, it is lost in the rounding of the output.
    levels = [level for level in levels if np.any(level.rises)] or levels[:1]
    level = min(levels, key=lambda level: level.error)
    value, error, bend = float(level.slopes.mean()), level.error, float(levels[-1].bends.mean())
    status: DerivativeStatus = "ok"
    if len(levels) > 1 and abs(bend) > max(
        levels[-1].margin(levels[-1].bends), abs(levels[-2].bends.mean()) / 1.5
    ):
        status = "kink"  # a smooth function's bend falls as δ³
    elif np.any(level.rises) and not DIGIT * error < max(
        abs(value), abs(np.array(level.rises)).mean() / level.delta
    ):
        status = "unreliable"
    bend *= status == "kink"
    return PartialDerivative(
        value, error, level.delta, level.delta, noise, value - bend, value + bend, status
    )
