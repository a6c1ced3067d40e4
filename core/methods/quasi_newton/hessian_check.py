"""The second-order test, at a point where the iteration has stopped.

Probes well clear of the noise measure the Hessian, and the model takes its eigenvectors as directions.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from core.derivatives.hessian import hessian_from_values
from core.methods.quasi_newton.bfgs import ALL, FactoredBFGS
from core.methods.quasi_newton.differences import Parabolas, central_differences, isolate_near_bounds
from core.methods.quasi_newton.state import SearchState
from core.model.arrays import Array, Mask

_MAX_VARIABLES = 20  # a Hessian of more would cost too many calls
_MIN_PASSES, _MAX_PASSES, _PASS_BUDGET = 2, 4, 12  # the last over n, since each pass costs about n² calls
_MIN_SIGNAL, _MAX_SIGNAL = 40, 1e6  # of a second difference, in deviations: readable, yet local
_KINK_SIGNAL = 200  # from which probes of a third of the length still stand clear of the noise
_SHORT_SIGNAL = 1e3  # from which probes are short enough for the cubic terms to be ignored
_SHORTEST = 10  # finest spacings, so that rounding of x does not blur a probe
_FITS, _DAMPING = 5, 0.6  # rounds to fit the probes' lengths; the power on corrections after a miss
_TOO_SHORT, _TOO_LONG = 1.7, 0.5  # a correction between these is not worth its calls
_LEAST_GROWTH, _DEEPEST_CUT = 1.2, 0.03  # of a length in one round
_KINK_RATIO, _QUARTIC_RATIO = 2, 0.4  # of curvatures at h/3 and h: 3 at a kink, 1 on x², 1/9 on x⁴
_ONE_SIDED = 0.5  # the slopes' difference, over curvature times h/3: 1 on max(0, x)², 0 on x²
_DEFINITE = 0.25  # least eigenvalue that errors in the entries cannot explain, where the diagonal is about 1
_CONFIRMED = 0.3  # of the least eigenvalue, which probes along its own direction must show
_IMPLAUSIBLE = 1e4  # an entry this large comes from a jump, and can overflow the eigenvalue routine
_RESOLVED = 4  # deviations: the error of a second difference, below which an eigenvalue is not known
_INTERACTION = 0.1  # of one probe's rise: more than the cross terms of a smooth cost beside a bound
_LEAST_SHARE, _FADED = 1e-3, 0.02  # of the probes' lengths; beyond the second, only a lower cost counts
_LINEAR_SHARE = 0.1  # of the rise away from a bound that the slope must explain, for the bound to be active

Shape = Literal["definite", "kinked", "unknown"]  # definite: smooth, and positive in every free direction


class HessianCheck(NamedTuple):
    slopes: Array  # along the directions as they now are
    shape: Shape


def check_hessian(state: SearchState) -> HessianCheck:
    """Except at a kink, this moves to any probe that is significantly lower."""
    if state.n <= _MAX_VARIABLES and isinstance(state.model, FactoredBFGS):
        state.model = state.model.principal(state.size)  # else steep sides hide a flat axis in every probe
    rise = _target_rise(state)
    isolate_near_bounds(state, 3 * math.sqrt(rise))  # room for two probes at once, and to spare
    quadratic = True
    for count in range(min(max(_PASS_BUDGET // state.n, _MIN_PASSES), _MAX_PASSES)):
        found = _fit_lengths(state, rise)
        slopes = found.slopes
        if not count and rise > _KINK_SIGNAL * state.noise:
            kinked, quadratic = _compare_shorter(state, found)
            if kinked:
                return HessianCheck(slopes, "kinked")
        if state.move_to_lowest(found.offsets, found.rises):
            return HessianCheck(central_differences(state, np.abs(found.offsets[0])).slopes, "unknown")
        if state.n > _MAX_VARIABLES or state.n**2 > state.evaluator.left:
            break
        free = _two_sided(state, found)
        interacting = state.n > 1 and not free.all() and _falls_inwards(state, found, free)
        slopes, least = _diagonalise(state, found, free, rise)
        if least > _DEFINITE:
            active = found.slopes * found.offsets[0] > _LINEAR_SHARE * found.rises[0] + state.margin
            if not (quadratic and (free | active).all()):
                break
            if _flattest_rises(state, free, rise):
                return HessianCheck(slopes, "kinked" if interacting else "definite")
    return HessianCheck(slopes, "unknown")


def _target_rise(state: SearchState) -> float:
    """The second difference to aim for: far above the noise, yet far below the function's own scale."""
    estimator = state.noise_estimator
    scale = state.decrease or (0 if estimator.inexact else math.inf)
    rise: float = state.noise * min(max((scale / state.noise) ** (1 / 3), _MIN_SIGNAL), _MAX_SIGNAL)
    shortest = float(_SHORTEST * estimator.finest / state.model.lengths(state.size).max())
    return max(rise, shortest * shortest)


def _fit_lengths(state: SearchState, rise: float) -> Parabolas:
    """Scale each direction until probes of length √rise change the cost by about `rise`."""
    length = math.sqrt(rise)
    longest = 1 / state.model.lengths(state.size)
    lengths = np.minimum(length, longest)
    found = central_differences(state, lengths)
    for attempt in range(_FITS + 1):
        h = np.abs(found.offsets[0])
        change = np.maximum(np.abs(found.curvatures) * h, np.abs(found.slopes)) * h
        factors = np.sqrt(rise / np.maximum(change, state.noise))
        wanted = np.minimum(h * np.maximum(factors**_DAMPING if attempt else factors, _DEEPEST_CUT), longest)
        short = (factors > _TOO_SHORT) & (wanted > _LEAST_GROWTH * lengths)
        again = (short | (factors < _TOO_LONG)).nonzero()[0]
        if not len(again) or attempt == _FITS or found.rises.min() < -state.margin:
            break
        lengths[again] = wanted[again]
        found.remeasure(state, lengths, again)
    state.delta = state.model.deltas(h)
    factors = h / length * np.minimum(factors, _TOO_SHORT)
    state.model.rescale(factors)
    return found.scaled(factors)


def _compare_shorter(state: SearchState, found: Parabolas) -> tuple[bool, bool]:
    """Whether the cost is kinked, and whether it is quadratic, by probes of a third of the length."""
    third = np.abs(found.offsets[0]) / 3
    near = central_differences(state, third)
    shorter, longer = near.curvatures, np.abs(found.curvatures)
    error = 2 * state.margin / (third * third)
    kinked, quartic = shorter > _KINK_RATIO * longer + error, shorter < _QUARTIC_RATIO * longer - error
    one_sided = np.abs(found.slopes - near.slopes) > (_ONE_SIDED * longer + error) * third
    return bool(kinked.any()), not (quartic | one_sided).any()


def _flattest_rises(state: SearchState, free: Mask, rise: float) -> bool:
    """Whether the least eigenvector has its curvature: across a valley's steep sides, entries can err."""
    if free.sum() < 2:
        return True
    found = central_differences(state, np.array([math.sqrt(rise)]), free.nonzero()[0][:1])
    return found.curvatures.item() > _CONFIRMED


def _two_sided(state: SearchState, found: Parabolas) -> Mask:
    """The directions with room, on both sides, to be probed two at a time."""
    free: Mask = found.offsets[0] * found.offsets[1] < 0
    if state.variables.bounded:
        free &= np.minimum(*state.model.room(state.x, state.variables)) >= 2 * np.abs(found.offsets[0])
    return free


def _falls_inwards(state: SearchState, found: Parabolas, free: Mask) -> bool:
    """Whether leaving the bounds together, or while moving along them, costs less than the sum of the parts.

    For a smooth cost it does not. From (0, 0), x + y − 5√(xy) rises along both axes, and falls between them.
    """
    error = state.margin * math.sqrt(state.n)
    share = np.clip(error / (_INTERACTION * abs(found.rises[0, ~free]).mean()), _LEAST_SHARE, 1)
    offsets = np.where(free, np.sqrt(share), share) * found.offsets[0]  # so that all the rises shrink alike
    steps = offsets[:, None] * state.model.rows(ALL)
    along = np.outer([0, 1, -1] if free.any() else [0], steps[free].sum(axis=0))
    inside = state.objective.values(state.x + along + steps[~free].sum(axis=0))
    on_bounds = np.append(state.cost, state.objective.values(state.x + along[1:]) if free.any() else [])
    parts = (offsets * (found.slopes + offsets * found.curvatures / 2))[~free]
    expected = (parts.sum() - _INTERACTION * parts.mean() if share < _FADED else 0) - error
    return bool((inside - on_bounds < expected).any())


def _diagonalise(state: SearchState, found: Parabolas, free: Mask, rise: float) -> tuple[Array, float]:
    """Make the free directions conjugate. Returns all the slopes, and the Hessian's least eigenvalue."""
    assert isinstance(state.model, FactoredBFGS)
    if not free.any():
        return found.slopes, 1.0
    directions = state.model.directions[free]
    lengths, slopes, curvatures = found.offsets[0, free], found.slopes[free], found.curvatures[free]
    short = rise >= _SHORT_SIGNAL * state.noise
    hessian = hessian_from_values(
        state.objective.values,
        state.x,
        state.cost,
        directions,
        lengths,
        curvatures,
        slopes if short else None,
    )
    if not np.abs(hessian).max() < _IMPLAUSIBLE:
        return found.slopes, 0.0
    values, vectors = np.linalg.eigh(hessian)
    basis = vectors.T / np.sqrt(np.maximum(np.abs(values), _RESOLVED * state.noise / rise))[:, None]
    state.model.directions[free] = basis @ directions
    all_slopes = found.slopes.copy()
    all_slopes[free] = basis @ slopes
    return all_slopes, float(values[0])
