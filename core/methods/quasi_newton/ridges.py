"""Where BFGS meets a ridge, an edge or a corner, the searches of `core.methods.nonsmooth` take over."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from core.derivatives.noise import FEW_POINTS
from core.methods.nonsmooth import NonsmoothSearch
from core.methods.nonsmooth.projection import follow_curved_ridge
from core.methods.nonsmooth.region import Region, perpendiculars, slanted
from core.methods.quasi_newton.noise_model import FULL_PRECISION, NoiseEstimator
from core.methods.quasi_newton.state import SIGNIFICANT, Iterate, SearchState
from core.model.arrays import Array
from core.model.variables import within_room
from core.model.verdict import Evidence, default_tolerance

CRAWL = 1e-2  # of the variables' sizes: BFGS's steps along a steep, curved ridge are shorter than this
_SHORTEST, _LONGEST, _BEYOND_PROBES = 1e-4, 0.1, 30  # the line across a ridge: in sizes, and in δ
_CLEAR_RISE, _LINE_GROWTH = 30, 30  # margins of the noise that show that line's shape; its growth until then
_NEAR, _V_SHAPE = 0.2, 0.12  # of that line; and the share of its rise there: 0.2 on a V, 0.04 on a parabola
_SECTION = np.array([[1.0], [-1.0], [_NEAR], [-_NEAR]])
_STEP_SHAPE = 0.8  # a larger share comes from a jump or a ripple
_LOPSIDED = 0.1  # the difference of the two sides' rises, over their sum
_SAME_SHAPE = 0.4  # of that difference, scaled as a square; a cubic term's changes by 0.8, a slope's by 4
_NOISY = 1e-3  # of the accuracy: more noise than this would hide the gain of a short step
_ASIDE = 1e-3  # of the variables' sizes: clear of a ridge, on which a kink passes for noise
_POLE_SHARE = 0.01  # "noise" over the rise to a point aside: about 0.1 on log|x|, and 0.001 on √|x|
SINGULAR_GROWTH = 1e3  # "noise" at a pole, over that where f is smooth


def kink_passes_for_noise(state: SearchState) -> bool:
    """The Hessian's probes are fitted to the noise, so they cannot tell a kink that was taken for it."""
    if state.noise < FULL_PRECISION * min(max(abs(state.cost), state.decrease), 1):
        return False
    return any(_is_v_shaped(state, rises) for rises in _cross_sections(state))


def curvature_jumps(state: SearchState) -> bool:
    """Whether the cost rises as a square on both sides, but unequally, as beside the penalty max(0, x)².

    Under noise, BFGS learns the steep side's curvature for every direction, and crawls.
    """
    for rises in _cross_sections(state):
        far, near = rises[0] - rises[1], (rises[2] - rises[3]) / _NEAR**2
        error = state.margin / _NEAR**2
        if abs(far) > _LOPSIDED * (rises[0] + rises[1]) and abs(far - near) + error < _SAME_SHAPE * abs(far):
            return True
    return False


def _cross_sections(state: SearchState) -> Iterator[Array]:
    """Along two lines at right angles, which reach well beyond the probes."""
    length = max(_BEYOND_PROBES * float((state.delta / state.size).max()), _SHORTEST)
    yield _local_section(state, length, slanted(state.n))
    if state.n > 1:
        yield _local_section(state, length, _across_slanted(state.n))


@cache
def _across_slanted(n: int) -> Array:
    across: Array = perpendiculars(slanted(n)).sum(axis=0)
    return across


def _local_section(state: SearchState, length: float, direction: Array) -> Array:
    """On the longest line a smooth trough that levels off looks like a V, so a shorter one is preferred."""
    rises = _cross_section(state, length, direction)
    if length >= _LONGEST and _is_v_shaped(state, rises) and rises[2] + rises[3] > _CLEAR_RISE * state.margin:
        return _cross_section(state, _NEAR * _LONGEST, direction, may_grow=False)
    return rises


def _cross_section(state: SearchState, length: float, direction: Array, may_grow: bool = True) -> Array:
    """The rises far and near on both sides. The line grows from this length until it shows a shape."""
    while True:
        line = min(length, _LONGEST) * state.size * direction
        if state.variables.bounded:
            line *= np.minimum(*state.variables.room(state.x)) >= abs(line)
            if not line.any():
                return np.zeros(len(_SECTION))
        rises = state.objective.values(state.x + _SECTION * line) - state.cost
        if not may_grow or length >= _LONGEST or not abs(rises[0] + rises[1]) < _CLEAR_RISE * state.margin:
            return rises
        length *= _LINE_GROWTH


def _is_v_shaped(state: SearchState, rises: Array) -> bool:
    far, near = abs(rises[0] + rises[1]), rises[2] + rises[3]
    return bool(_V_SHAPE * far + 2 * state.margin < near < _STEP_SHAPE * far)


def search_nonsmooth(state: SearchState, walled: bool = False) -> Evidence:
    """Move to the lowest point that the search finds, and say what it saw there."""
    (region, accuracy), estimator = _region_and_accuracy(state), state.noise_estimator
    coarse = walled or estimator.rounded or region.noise > _NOISY * accuracy
    for latest in NonsmoothSearch(region, state.rng, accuracy, coarse).iterations():
        _adopt_lowest(state, region)
        found = latest
    if estimator.random:
        state.measure_noise()
    own = state.evidence()
    return replace(found, x=own.x, cost=own.cost, noise=min(own.noise, region.noise), random=own.random)


def advance_along_ridge(state: SearchState) -> bool:
    """Follow the steep ridge that BFGS may be crawling along. True if that moved the point."""
    if not _is_v_shaped(state, _cross_section(state, CRAWL, slanted(state.n))):
        return False
    before, (region, accuracy) = state.cost, _region_and_accuracy(state)
    for _ in follow_curved_ridge(region, max(accuracy, region.noise)):
        _adopt_lowest(state, region)
    return state.cost < before


def _region_and_accuracy(state: SearchState) -> tuple[Region, float]:
    """The function with its noise, and the accuracy to ask of the cost."""
    region = Region(state.objective.values, state.x, state.cost, state.variables)
    aside = _aside(state)
    region.noise = min(
        state.noise, _noise_at(state, aside) if aside.cost < math.inf else state.noise_estimator.first
    )
    fall = state.decrease or abs(aside.cost - state.cost)
    return region, state.tolerance or default_tolerance(fall)


def started_on_pole(state: SearchState) -> bool:
    """Then even the first noise was the pole's, and only a point aside shows that f is smooth elsewhere."""
    estimator = state.noise_estimator
    least = max(_POLE_SHARE * state.decrease, FULL_PRECISION * abs(state.cost))
    if estimator.inexact or state.noise < least:
        return False
    aside = _aside(state)
    wild = state.noise > _POLE_SHARE * abs(aside.cost - state.cost)
    return wild and state.noise > SINGULAR_GROWTH * _noise_at(state, aside)


def _aside(state: SearchState) -> Iterate:
    x = state.x + within_room(_ASIDE * state.random_line(), *state.variables.room(state.x))
    return Iterate(x, state.objective.value(x))


def _noise_at(state: SearchState, point: Iterate) -> float:
    estimator = NoiseEstimator(state.objective)
    estimator.measure(*point, state.random_line(), FEW_POINTS)
    return estimator.model.at(point.cost)


def _adopt_lowest(state: SearchState, region: Region) -> None:
    bias = SIGNIFICANT * region.noise * state.noise_estimator.random  # of the lowest of many noisy costs
    if region.cost < state.cost - bias:
        state.move(region.x, region.cost)
    state.report()
