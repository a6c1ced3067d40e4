"""Each variable's δ, from the noise and curvature of the Lagrangian, so that a probe serves every output."""

import numpy as np

from core.methods.constrained.state import SqpState
from core.methods.quasi_newton.state import SIGNIFICANT
from core.model.arrays import EPSILON, Array, Mask
from core.model.variables import within_room

_SHORTEST, _LONGEST = 1e-12, 0.1  # of a variable's size: above its rounding, and still local
_LONGEST_FIRST = 0.02
_LEAST_BEND = 0.1  # of a slope over the size: the curvature that is assumed where less shows
_LEAST_WEIGHT = 1e-2  # of the cost's, for a constraint within reach whose multiplier is 0 so far
_CLEAR_NORMAL = 30  # deviations by which a probe moves a constraint, at least, so that its normal shows
_MISFIT = 8  # the ratio of a step to the ideal one at which the difference is taken again
_MOST_SHORTENING = _MISFIT**3  # of a step, in one round
_FIRST_ROUNDS = 6  # enough to cross the orders of magnitude between a tiny start and 1
_NATURAL_SHARE = 0.1  # of the distance over which the cost changes by its own size: a variable's scale
_BLIND_GROWTH = 1e3  # of the scale of a variable that shows no effect
_FURTHER = 30  # and at a seeming minimum, where too large a scale would spoil more
_LARGEST_SCALE = 100  # of a variable that starts at 0
_MOST_BENDS = 100  # distances over which curvature doubles the cost: such a variable's scale is no more


def intervals(state: SqpState, central: bool) -> Array:
    size, norms, functions = state.size, state.norms, state.functions
    slacks = state.point.values[state.slacks]
    near = ~functions.explicit & (functions.equality | (slacks < norms))
    steepness = state.steepness or state.variation
    weights = np.zeros(len(state.noise))
    weights[state.slacks] = near * np.maximum(abs(state.multipliers), _LEAST_WEIGHT * steepness / norms)
    if len(residuals := state.residuals):
        weights[functions.residuals] = 2 * (abs(residuals) + abs(residuals).mean())
    else:
        weights[0] = 1
    noise = np.hypot.reduce(weights * state.noise)
    if not len(residuals):  # a cost near 0 may be the difference of larger terms
        noise = max(noise, EPSILON * min(1.0, state.variation))
    bends = np.maximum(abs(state.curvatures) * size**2, _LEAST_BEND * abs(state.jacobian) * size)
    ratios = noise / np.hypot.reduce(weights[:, None] * bends)
    lengths = np.cbrt(3 * ratios) if central else 2 * np.sqrt(ratios)
    least = _CLEAR_NORMAL * (state.noise[state.slacks] / norms).max(initial=0.0, where=near)
    return np.asarray(size * np.clip(np.nan_to_num(lengths, nan=_LONGEST), max(least, _SHORTEST), _LONGEST))


def linearise(state: SqpState, central: bool, rounds: int = 1) -> None:
    """Central differences show the curvature, and are taken again where that asks for another δ."""
    state.adopt(state.differences(intervals(state, central), central))
    if central:
        _refine(state, rounds)


def first_linearisation(state: SqpState) -> None:
    """Residuals bring their own curvature, so forward differences do for them."""
    values = abs(state.point.values)
    relative = max(
        float(np.median((state.noise / (values + state.noise + EPSILON))[_called(state)])), EPSILON
    )
    central = not len(state.residuals)
    length = min(np.cbrt(3 * relative) if central else 2 * np.sqrt(relative), _LONGEST_FIRST)
    state.adopt(state.differences(length * state.size, central))
    for _ in range(_FIRST_ROUNDS):
        state.scale = _natural_scale(state)
        if not _refine(state, 1, central):
            break


def outgrows_scale(state: SqpState) -> bool:
    """Enlarge the scale of each small variable that changes nothing beyond the noise. Whether any has grown.

    One odd draw can pass for a steep slope, and so leave a variable that started tiny with a tiny scale.
    """
    assert state.found
    x, variables, before = state.point.x, state.variables, state.scale
    widest = np.minimum(1.0, variables.upper - variables.lower)
    blind = (state.found.steps >= _LONGEST * state.size / 2) & (not state.noise_estimator.exact)
    while (blind := blind & (state.size < widest)).any():
        moves = np.diag(within_room(state.size, *variables.room(x)))[blind]
        changes = abs(state.values(x + moves) - state.point.values)
        blind[blind] = (changes <= _CLEAR_NORMAL * state.noise)[:, _called(state)].all(axis=1)
        state.scale = np.where(blind, np.minimum(_FURTHER * state.size, widest), state.scale)
    return bool((state.scale > before).any())


def _called(state: SqpState) -> Mask:
    """Of the values, those that take a call."""
    called = np.ones(len(state.noise), bool)
    called[state.slacks] = ~state.functions.explicit
    return called


def _refine(state: SqpState, rounds: int, central: bool = True) -> bool:
    """Whether any difference was taken again."""
    found = state.found
    assert found
    for done in range(rounds):
        ideal = intervals(state, central)
        room = np.maximum(*state.variables.room(state.point.x))
        # A slope that stands far above the noise gains nothing from a longer step.
        faint = abs(state.jacobian[0]) < _CLEAR_NORMAL**2 * state.noise[0] * found.gains
        short = faint & (np.minimum(ideal, room / 2) > _MISFIT * found.steps)
        again = (short | (ideal < found.steps / _MISFIT)) & ~found.failed
        if not again.any():
            return done > 0
        found.take(
            state.differences(np.maximum(ideal, found.steps / _MOST_SHORTENING), central, again), again
        )
        state.adopt(found)
    return True


def _natural_scale(state: SqpState) -> Array:
    """A start at or near 0 says nothing of a variable's scale: see how far it must go to change the cost."""
    assert state.found
    slopes = abs(state.jacobian) * (
        abs(state.jacobian) > SIGNIFICANT * state.noise[:, None] * state.found.gains
    )
    levels = (abs(state.point.values) + slopes @ abs(state.point.x))[:, None]
    bent = np.sqrt(levels / abs(state.curvatures))
    distances = np.fmin(levels / slopes, bent)
    distances[~(distances > 0) | (levels <= SIGNIFICANT * state.noise[:, None])] = np.inf
    natural = np.where(np.isfinite(distances[0]), distances[0], distances.min(axis=0))
    natural = np.where(np.isfinite(natural), _NATURAL_SHARE * natural, _BLIND_GROWTH * state.scale)
    widest = np.minimum(1.0, state.variables.upper - state.variables.lower)
    scale = np.maximum(state.scale, np.minimum(natural, widest))
    # From 0 a variable may also have far to go, if nothing changes much before then.
    least = _NATURAL_SHARE * distances.min(axis=0)
    far = np.minimum(np.minimum(least, _LARGEST_SCALE), state.variables.upper - state.variables.lower)
    scale = np.where((state.point.x == 0) & np.isfinite(least), np.maximum(scale, far), scale)
    small = (state.point.x == 0) & (bent[0] > 0) & (state.point.cost != 0)
    return np.where(small, np.fmin(scale, _MOST_BENDS * bent[0]), scale)
