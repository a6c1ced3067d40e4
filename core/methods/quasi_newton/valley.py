"""A walk along the floor of a valley whose slope is hidden by noise, by rounding or by a plateau.

A straight probe climbs the valley's side before the floor has fallen, and so passes for a rise. Here each
step is followed by Newton's steps across the valley, as in predictor-corrector continuation.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from core.methods.quasi_newton.axis_scan import furthest_reach
from core.methods.quasi_newton.bfgs import ALL, FactoredBFGS
from core.methods.quasi_newton.differences import SIGNAL_TO_NOISE, central_differences
from core.methods.quasi_newton.hessian_check import Shape
from core.methods.quasi_newton.state import SIGNIFICANT, VISIBLE, Iterate, SearchState
from core.model.arrays import Array

_NARROW = 10  # a valley's length over its width; in a rounder bowl, straight probes stay near the floor
_WIDE = 0.03  # of the sizes; a narrower bowl may only look round to a model that has missed the floor
_FURTHER, _SLACK = 3, 1.5  # the longer probes of a parabola, in steps; its rise there, over that expected
_PARABOLA = np.array([[1.0], [-1.0], [_FURTHER], [-_FURTHER]])
_LONGEST_PROBE = 10  # sizes, for the shorter ones: under heavy noise a bowl is that wide
_BEND = 30  # times a length squared, in sizes: how far the floor may stray from a straight probe
_FIRST_RISE = 30  # deviations that the model expects of the first step, so that one is enough at a minimum
_GROWTH = 2  # of each step over the last; more would leave a curved valley too far behind
_RISEN = 10  # deviations: chance gives up to 6 between two calls, and the corrections leave up to 3
_ABRUPT, _BISECTIONS = 300, 16  # deviations: so sudden a rise may lie beyond a dip, or off a sharp bend
_FEW_BISECTIONS = 3  # until the floor has been level for a wide stretch, as at a sharp minimum it never is
_CORRECTIONS, _WORTH_ANOTHER = 4, 0.5  # after a step; another follows if the last left this share of the rise
_OVERREACH = 3  # of probes, beyond where the model puts the floor, since it may overrate the curvature
_FAINT, _LONGER = 0.1, 4  # a curvature that it has overrated by far, and the direction's growth then
_TRULY_LEVEL = 1e-8  # noise, of the decrease: under less, a floor that shows no fall is taken to have none
_REPEATS = 4  # of two points, so that a fall of two deviations between them shows
_TRIES = 6  # of a call, since it may fail by chance

Floor = Literal["falls", "rises", "level"]  # level: as far as may be called, under noise that can hide a fall


class _End(NamedTuple):
    lowest: Iterate
    out_of_reach: bool = False  # the floor had not yet risen


def follow_valley(state: SearchState, guide: FactoredBFGS, shape: Shape) -> Floor:
    """Walk both ways along the flattest direction until the floor rises. Where it falls, the point moves.

    `guide` is the model as the Hessian or the fit left it, and `shape` is what they showed.
    """
    origin, model, estimator = state.iterate, state.model, state.noise_estimator
    least = state.negligible
    hidden = estimator.inexact and state.noise > least
    noise, measured = max(state.noise, least), shape == "definite"
    if measured and not hidden:
        return "rises"
    length = math.sqrt(2 * _FIRST_RISE * noise)
    directions = guide.directions[np.minimum(*guide.room(state.x, state.variables)) > 0]
    if len(directions) < 2 or not np.isfinite(directions).all():
        return "rises"
    axes = FactoredBFGS(directions).principal(state.size)
    directions, lengths = axes.directions, np.linalg.norm(axes.directions / state.size, axis=1)
    width = length * lengths[-1]
    step, threshold = min(length, 1 / lengths[0]) * directions[0], max(SIGNIFICANT * noise, state.ftol)
    if (
        shape == "kinked"
        and not hidden
        and not (length * lengths[0] > _WIDE and _is_plateau(state, step, noise))
    ):
        return "rises"
    if not measured and lengths[0] < _NARROW * lengths[-1] and width > _WIDE:
        return "rises"
    probe = min(length, _LONGEST_PROBE / lengths[0]) * directions[0]
    if measured and (_BEND * (length * lengths[0]) ** 2 < width or _is_parabola(state, probe)):
        return "rises"
    state.model = axes
    state.incumbents.append(origin)
    floor: Floor = "rises"
    for way in (step, -step):
        end = _walk(state, way, least)
        fall = origin.cost - end.lowest.cost
        if fall > threshold or (
            fall > max(VISIBLE * noise, state.ftol) and _stays_lower(state, end.lowest, origin)
        ):
            state.move(*end.lowest)
            floor = "falls"
            break
        state.move(*origin)
        if end.out_of_reach and hidden and noise > _TRULY_LEVEL * state.decrease:
            floor = "level"
    state.incumbents.pop()
    state.model = model
    return floor


def _is_parabola(state: SearchState, step: Array) -> bool:
    """Whether the cost rises both ways as a square, and not as the fourth power that a bend gives."""
    rises = state.objective.values(state.x + _PARABOLA * step) - state.cost
    return bool(rises.min() > state.margin and rises[2:].sum() < _SLACK * _FURTHER**2 * rises[:2].sum())


def _is_plateau(state: SearchState, step: Array, noise: float) -> bool:
    """Whether the cost stays level one way: the edge of a plateau can pass for a kink."""
    costs = state.objective.values(state.x + np.array([step, -step]))
    return bool((costs < state.cost + _ABRUPT * noise).any())


def _stays_lower(state: SearchState, found: Iterate, origin: Iterate) -> bool:
    """Whether repeated calls bear out a fall that is too small to trust from single ones."""
    if not state.noise_estimator.random:
        return False
    costs = state.objective.values(np.repeat([found.x, origin.x], _REPEATS, axis=0)).reshape(2, -1)
    return bool((costs[1] - costs[0]).mean() > VISIBLE * state.noise * math.sqrt(2 / _REPEATS))


def _walk(state: SearchState, step: Array, least_noise: float) -> _End:
    """Up to where the floor rises, meets a bound or is out of reach."""
    origin = last = lowest = state.iterate
    reach, size = furthest_reach(state) * state.size / _GROWTH, state.size
    bisections = 0
    while bisections <= (_BISECTIONS if (abs(last.x - origin.x) > _WIDE * size).any() else _FEW_BISECTIONS):
        point = state.variables.clip(last.x + step)
        if (abs(point - origin.x) > reach).any():
            return _End(lowest, out_of_reach=True)
        if (abs(point - last.x) <= abs(step) / _GROWTH).all():
            break
        state.move(*lowest)
        noise = max(state.noise, least_noise)
        floor = _floor_near(state, point, float(np.linalg.norm(step / size)), size, noise)
        rise = floor.cost - lowest.cost
        if is_level := rise <= _RISEN * noise:
            last, step = floor, floor.x - last.x
            lowest = floor if rise < 0 else lowest
        elif rise < _ABRUPT * noise or lowest.cost < origin.cost - SIGNIFICANT * noise:
            break
        bisections += bisections > 0 or not is_level
        step = step / 2 if bisections else step * _GROWTH
    return _End(lowest)


def _floor_near(state: SearchState, point: Array, longest: float, size: Array, noise: float) -> Iterate:
    """Descend across the valley towards the present cost, by moves of up to `longest` sizes."""
    level, found = state.cost, _called(state, point)
    across = np.arange(1, len(state.model.rows(ALL)))
    for _ in range(_CORRECTIONS):
        if not VISIBLE * noise < (rise := found.cost - level) < math.inf:
            break
        state.move(*found)
        directions = state.model.rows(across)
        limits = longest / np.linalg.norm(directions / size, axis=1)
        lengths = np.minimum(_OVERREACH * math.sqrt(max(2 * rise, SIGNAL_TO_NOISE * noise)), limits)
        sides = central_differences(state, lengths, across)
        moves = -sides.slopes / np.maximum(sides.curvatures, abs(sides.slopes) / limits)
        corrected = _called(state, state.variables.clip(found.x + np.nan_to_num(moves) @ directions))
        found = corrected if corrected.cost < found.cost else found
        faint = (sides.curvatures < _FAINT) & (lengths < limits)
        state.model.rescale(np.append(1, np.where(faint, _LONGER, 1)))
        one_sided = (sides.offsets.prod(axis=0) > 0) & (not state.variables.bounded)  # after a failed call
        if found.cost - level > _WORTH_ANOTHER * rise and not (sides.blocked | faint | one_sided).any():
            break
    return found


def _called(state: SearchState, point: Array) -> Iterate:
    for _ in range(_TRIES):
        if (cost := state.objective.value(point)) < math.inf:
            break
    return Iterate(point, cost)
