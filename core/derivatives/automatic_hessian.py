"""A Hessian with nothing to tune, and an error bar and a status for each entry.

The search for each variable's slope finds its noise, its scale, its kinks and its open sides, and leaves
most of the calls that the diagonal needs. A mixed entry then takes the four corners of a shrinking
rectangle, whose sides are the two variables' own steps.
"""

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import combinations, product
from typing import NamedTuple, TypeVar

import numpy as np

from core.derivatives.accuracy import DerivativeStatus
from core.derivatives.constants import DISTINCT, NEGLIGIBLE, REACH, SMALL, SPACING
from core.derivatives.gradient import gathered
from core.derivatives.jacobian import MeasuredMatrix
from core.derivatives.lockstep import at_moves, in_lockstep
from core.derivatives.richardson import Tableau
from core.derivatives.second_differences import (
    Ladder,
    Move,
    Weighted,
    asymptotic_step,
    search_ladder,
    widest_step,
)
from core.derivatives.section import BOTH, LEFT, RIGHT, Section, Sides
from core.derivatives.shared_axis import MeasuredSlope, measure_axes
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.errors import OutOfBudget

_FIRST_ROWS = 3  # two could agree by chance
_SAME_STEP = 1e-5  # relative: steps that differ only as rounding x has moved them
_CRAMPED = 3  # the factor in a slope's error for which one side is preferred to both
_LOUDEST = 1e-6  # relative noise beyond which no larger error is accepted
_ENOUGH_POWER = 0.55  # with noise r, relative to the signal, an error of r to this power needs no more calls

T = TypeVar("T")
_Moving = Generator[list[Move], list[float], T]


class _Curvature(NamedTuple):
    value: float
    error: float
    status: DerivativeStatus


class _Axis(NamedTuple):
    entry: MeasuredSlope
    curvature: _Curvature
    sides: Sides = BOTH
    top: float = 0.0  # the largest step at which f is close to a polynomial; 0 if none was found


_UNKNOWN = _Curvature(math.nan, math.inf, "unreliable")
_FIXED = _Curvature(0.0, math.inf, "unreliable")  # along a variable whose bounds leave no room


@np.errstate(all="ignore")
def hessian(evaluator: Evaluator, x: Array) -> MeasuredMatrix:
    """Of the cost. An entry that the budget cuts short is "unreliable", and NaN if it was never probed."""
    before, n = evaluator.calls, len(x)

    def cost(points: Array) -> Array:
        return evaluator.costs(points)[None]

    def rises(pairs: Sequence[tuple[int, int]], askers: list[int], moves: list[Move]) -> list[float]:
        axes, offsets = np.array(pairs)[askers], np.array(moves)
        return [float(found[0] - at_x[0]) for found in at_moves(cost, x, axes, x[axes] + offsets)]

    at_x, columns = measure_axes(evaluator, cost, x)
    entries, pairs = [entry for (entry,) in columns], list(combinations(range(n), 2))
    alone = [(i, i) for i in range(n)]
    axes = in_lockstep([_diagonal(entry) for entry in entries], partial(rises, alone), evaluator)
    mixed = in_lockstep([_mixed(axes[i], axes[j]) for i, j in pairs], partial(rises, pairs), evaluator)
    value, error, status = np.empty((n, n)), np.empty((n, n)), np.full((n, n), "unreliable")
    for (i, j), found in zip(alone + pairs, [axis.curvature for axis in axes] + mixed, strict=True):
        for place in ((i, j), (j, i)):
            value[place], error[place], status[place] = found
    calls = evaluator.calls - before
    gradient = gathered([entry.slope for entry in entries], at_x.item(), calls)
    return MeasuredMatrix(value, error, status, [gradient], calls)


def _along(section: Section, rises: dict[Move, float], sides: Sides, step: float) -> Weighted:
    """Twice the divided difference of x and two more points. A move of one variable names it twice."""

    def called(offset: float) -> float:
        same = (t for t, _ in rises if math.isclose(t, offset, rel_tol=_SAME_STEP))
        return next(same, section.snap(offset))

    far = called(sides[-1] * step)
    near = -far if sides == BOTH else called(far / SPACING)
    if not near or near == far:
        return Weighted([(far, far)], [math.nan])
    return Weighted([(near, near), (far, far)], [2 / near / (near - far), 2 / far / (far - near)])


def _axis_ladder(entry: MeasuredSlope, sides: Sides, rises: dict[Move, float], top: float) -> Ladder:
    """With a row for each step up to `top` whose calls have been made."""
    section = entry.section
    stencil = partial(_along, section, rises, sides)
    ladder = Ladder(section, entry.noise, stencil, sides == BOTH, rises, (section.x, section.x))
    for step in {abs(t) for t, _ in rises if 0 < abs(t) <= top}:
        ladder.add(step)
    return ladder


def _open_sides(entry: MeasuredSlope) -> tuple[Sides, float] | None:
    """The sides that gave the slope, and the largest step that they used."""
    found = []
    for sides in (BOTH, (LEFT,), (RIGHT,)):
        tableau = Tableau(entry.section, sides, entry.noise)
        if best := tableau.best(tableau.rows()):
            found.append((best.error * (1 if sides == BOTH else _CRAMPED), sides, widest_step(best)))
    section = entry.section
    if not found:
        return None
    is_open = min(section.edge(BOTH), *section.room.values()) > REACH * section.scale
    return (found[0] if is_open else min(found))[1:]


def _highest(section: Section, sides: Sides) -> float:
    room = min(section.room[side] for side in sides) - section.finest
    return min(REACH * section.scale, section.edge(sides) / SPACING, room)


def _enough(entry: MeasuredSlope, step: float) -> Callable[[float], float]:
    """For a curvature, the error that needs no more calls."""
    length = max(abs(entry.section.x), step)

    def error(value: float) -> float:
        scale = abs(value)
        noise = entry.noise.at(entry.section.cost + scale * step * step)
        return scale * math.pow(min(noise / (scale * length * length + noise), _LOUDEST), _ENOUGH_POWER)

    return error


def _diagonal(entry: MeasuredSlope) -> _Moving[_Axis]:
    section, slope = entry.section, entry.slope
    if not any(section.room.values()):
        return _Axis(entry, _FIXED)
    if not (found := _open_sides(entry)):
        return _Axis(entry, _UNKNOWN)
    (sides, top), rises = found, {(t, t): rise for t, rise in section.rises.items()}
    ladder = _axis_ladder(entry, sides, rises, top)
    best = yield from search_ladder(ladder, [top], _highest(section, sides), _enough(entry, top))
    if slope.status == "kink" or not best:
        status: DerivativeStatus = "kink" if slope.status == "kink" else "unreliable"
        value = best.value if best else math.nan
        return _Axis(entry, _Curvature(value, math.inf, status), sides, top)
    curvature = _Curvature(best.value, best.error, slope.status)
    top = asymptotic_step(ladder, best)
    if (both := min(top, _highest(section, BOTH))) > SMALL * top:
        try:
            curvature = (yield from _jump(entry, rises, both)) or curvature
        except OutOfBudget:
            curvature = curvature._replace(status="unreliable")
    return _Axis(entry, curvature, sides, top)


def _jump(entry: MeasuredSlope, rises: dict[Move, float], top: float) -> _Moving[_Curvature | None]:
    """A curvature that differs on the two sides, as that of max(x, 0)² does. A central one hides this."""
    steps = [top / SPACING**row for row in range(_FIRST_ROWS)]
    yield from _axis_ladder(entry, BOTH, rises, 0.0).call(steps)  # as a rule these calls have been made
    left, right = (_axis_ladder(entry, (side,), rises, top).estimate() for side in BOTH)
    if not (left and right) or not _differ(left.value, right.value, left.error + right.error):
        return None
    error = abs(right.value - left.value) / 2 + max(left.error, right.error)
    return _Curvature((left.value + right.value) / 2, error, "kink")


def _differ(one: float, other: float, error: float) -> bool:
    return abs(one - other) > DISTINCT * error + math.sqrt(NEGLIGIBLE) * (abs(one) + abs(other))


def _ends(axis: _Axis, share: float) -> tuple[float, float]:
    step = axis.entry.section.snap(axis.sides[-1] * share * axis.top)
    return (-step if axis.sides == BOTH else 0.0), step


def _corners(one: _Axis, other: _Axis, share: float) -> Weighted:
    (a, b), (c, d) = _ends(one, share), _ends(other, share)
    weight = 1 / (b - a) / (d - c) if b and d else math.nan
    return Weighted(list(product((a, b), (c, d))), [weight, -weight, -weight, weight])


def _mixed(one: _Axis, other: _Axis) -> _Moving[_Curvature]:
    if not (one.top and other.top):
        return _FIXED if _FIXED in (one.curvature, other.curvature) else _UNKNOWN
    first, second = one.entry.section, other.entry.section
    rises = {(t, 0.0): rise for t, rise in first.rises.items()}
    rises |= {(0.0, t): rise for t, rise in second.rises.items()}
    noise = max(one.entry.noise, other.entry.noise, key=lambda noise: noise.at(first.cost))
    central, x = one.sides == other.sides == BOTH, (first.x, second.x)
    ladder = Ladder(first, noise, partial(_corners, one, other), central, rises, x)
    shares = [SPACING**-row for row in range(_FIRST_ROWS)]
    best = yield from search_ladder(ladder, shares, 1.0, lambda _: 0.0)
    if not best:
        return _UNKNOWN
    statuses = {one.curvature.status, other.curvature.status}
    if "kink" in statuses or (central and _is_creased(ladder, one, other)):
        return _Curvature(best.value, math.inf, "kink")
    return _Curvature(best.value, best.error, "ok" if statuses == {"ok"} else "unreliable")


def _is_creased(corners: Ladder, one: _Axis, other: _Axis) -> bool:
    """Whether the corners' mean rise belies the diagonal, as that of |xy| does at 0. It costs no call."""

    def mean_rise(share: float) -> Weighted:
        moves = corners.stencil(share).moves
        return Weighted(moves, [2 / len(moves) / share**2] * len(moves))

    ladder = Ladder(corners.section, corners.noise, mean_rise, True, corners.rises, corners.x)
    for share in corners.tried:
        ladder.add(share)
    if not (found := ladder.estimate()):
        return False
    expected = sum(axis.curvature.value * axis.top * axis.top for axis in (one, other))
    error = found.error + sum(axis.curvature.error * axis.top * axis.top for axis in (one, other))
    return _differ(found.value, expected, error)
