"""Move a point back onto the constraints, by Newton steps along their normals."""

from dataclasses import replace

import numpy as np

from core.methods.constrained.functions import Point
from core.methods.constrained.state import TIGHT, SqpState
from core.methods.constrained.subproblem import correction
from core.methods.quasi_newton.state import SIGNIFICANT
from core.model.arrays import Array, Mask

CORRECTIONS = 3  # calls that make a point feasible, from near by
_NEAR = 1.0  # sizes, which each of those may move it
_CLEARANCE = 2  # deviations of a rounding error, which is at most 1.73 of them
_PROJECTIONS = 8  # steps onto the constraints that take no call
_EXACT = TIGHT * 1e-4  # of such a constraint's terms: the violation that those may leave
_FAR = 1e3  # sizes: the slack of a constraint that is to be passed over


def made_feasible(state: SqpState, point: Point) -> Point:
    for _ in range(CORRECTIONS):
        if not state.found or state.is_feasible(point, TIGHT):
            break
        nearer = corrected(state, point, np.zeros_like(state.functions.equality), _NEAR)
        if not nearer or nearer.failed or state.distance(nearer) >= state.distance(point):
            break
        point = nearer
    return point


def clear_of_rounding(state: SqpState, point: Point) -> Point:
    """If rounded outputs show an inequality as just missed, a point beside it where they show it as met."""
    functions, estimator = state.functions, state.noise_estimator
    rounded = ~functions.equality & ~functions.explicit
    if estimator.exact or estimator.random or not state.violations(point)[rounded].any():
        return point
    tightened = point.values.copy()
    tightened[state.slacks] -= _CLEARANCE * state.noise[state.slacks] * rounded
    inside = corrected(state, point._replace(values=tightened), functions.equality, _NEAR)
    if not inside or not state.is_feasible(inside, TIGHT) or state.violations(inside)[rounded].any():
        return point
    same_cost = state.lagrangian(inside.values - point.values) <= SIGNIFICANT * state.lagrangian_noise
    return inside if same_cost else point


def moved(state: SqpState, x: Array, step: Array) -> Array:
    """A step to a bound ends on it, whatever the rounding."""
    variables, size = state.variables, state.size
    ahead, behind = variables.room(x)
    inside = np.where(step <= -behind / size, variables.lower, x + step * size)
    return np.where(step >= ahead / size, variables.upper, inside)


def corrected(state: SqpState, point: Point, pinned: Mask, reach: float, others: bool = True) -> Point | None:
    """The point moved back onto the constraints, unless that is further than `reach`.

    The `pinned` become equalities. Without `others`, the rest are passed over.
    """
    slacks = np.where(pinned | others, point.values[state.slacks], _FAR * state.norms)
    step = correction(state.linearised(point.x, slacks, pinned))
    if not 0 < abs(step).max() <= reach:
        return None
    slacks = slacks + state.jacobian[state.slacks] @ (step * state.size)
    return state.call(projected(state, moved(state, point.x, step), slacks, pinned, reach, others)[None])[0]


def projected(
    state: SqpState, start: Array, slacks: Array, pinned: Mask, reach: float, others: bool = True
) -> Array:
    """Newton's method on the constraints that take no call. The others keep to their linear `slacks`."""
    x, explicit = start, state.functions.explicit
    if not explicit.any():
        return start
    size, norms, slacks = state.size, state.norms, slacks.copy()
    for _ in range(_PROJECTIONS):
        slacks[explicit] = state.functions.explicit_slacks(x[None])[0]
        if not np.isfinite(slacks).all():
            return start
        slacks = np.where(pinned | others, slacks, _FAR * norms)
        missed = np.where(pinned, abs(slacks), state.functions.violations(slacks))
        if (missed <= state.tolerances(_EXACT, x))[explicit].all():
            break
        limits = state.linearised(x, slacks, pinned)
        normals = limits.normals.copy()
        normals[explicit] = state.explicit_slopes(x) * size / norms[explicit, None]
        step = correction(replace(limits, normals=normals))
        x, slacks = moved(state, x, step), slacks + normals @ step * norms
        if abs((x - start) / size).max() > reach:
            return start
    return x
