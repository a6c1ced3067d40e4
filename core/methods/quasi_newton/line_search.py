"""How far to go along a step. A better point on the line costs one call, where a gradient costs n.

Armijo's condition is relaxed by twice the noise, after Berahas, Byrd and Nocedal (2019), SIAM J. Optim. 29.
"""

import math

import numpy as np

from core.methods.quasi_newton.differences import JUMP
from core.methods.quasi_newton.state import SearchState
from core.model.arrays import Array

_ARMIJO, _WOLFE = 1e-4, 0.9  # the customary c₁ and c₂
_FIRST_STEP, _LONGEST_STEP = 1.0, 10.0  # of the variables' sizes, beyond which the model says little
_BACKTRACKS, _INTERPOLATIONS, _BISECTIONS = 10, 6, 4  # calls at most, before a new gradient is better value
_LEAST_CUT, _DEEPEST_CUT, _MAX_GROWTH = 0.5, 0.1, 4.0  # the customary safeguards on an interpolated step
_RETRY = 0.8  # of a step whose call failed, which may be chance
_WALL_FAILURES = 3  # in one search are no longer chance
_NEAR_BELOW, _NEAR_ABOVE = 0.7, 1.4  # a parabola's minimum within these multiples of t is not worth a call
_HIDDEN, _CLEAR = 0.1, 10  # deviations: a decrease that no call could show, and one whose slope is reliable


def line_search(state: SearchState, step: Array, slope: float) -> tuple[float, float, bool]:
    """Move by the best multiple t of `step` that is found, which is 0 if none is acceptable.

    Returns t, the move's length relative to the variables' sizes, and whether a wall of failed calls or a
    jump cut it short. This runs between any two gradients, so it keeps to floats.
    """
    f, x, f0, noise = state.objective.value, state.x, state.cost, state.noise
    relative = np.abs(step / state.size)
    length = relative.item(relative.argmax())  # several times quicker than max()
    if not (0 < length < math.inf and -math.inf < slope < 0):
        return 0.0, 0.0, False
    t, too_far, failures = 1.0 if length < _FIRST_STEP else _FIRST_STEP / length, math.inf, 0

    for trial in range(_BACKTRACKS):
        point = x + step if t == 1 else x + t * step
        if (ft := f(point)) <= f0 + _ARMIJO * t * slope + 2 * noise:
            break
        failures += ft - f0 > JUMP * (noise - slope * t)
        if ft == math.inf and not trial:
            t *= _RETRY
        elif trial and -slope * t < _HIDDEN * noise and ft < math.inf:
            return 0.0, 0.0, failures >= _WALL_FAILURES
        else:
            too_far = t
            t *= min(_LEAST_CUT, max(_DEEPEST_CUT, -slope * t / (2 * (ft - f0 - slope * t))))
    else:
        return 0.0, 0.0, failures >= _WALL_FAILURES

    # Go to the minimum of the parabola through f0, the slope and ft.
    longest = _LONGEST_STEP / length
    for _ in range(_INTERPOLATIONS):
        quadratic = ft - f0 - slope * t
        factor = min(-slope * t / (2 * quadratic) if quadratic > 0 else math.inf, _MAX_GROWTH, longest / t)
        if _NEAR_BELOW < factor < _NEAR_ABOVE or factor * t >= too_far or f0 - ft < noise:
            break
        if not state.evaluator.left:
            break
        further = x + (factor * t) * step
        if (cost := f(further)) >= ft:
            too_far = factor * t if factor > 1 else too_far
            break
        t, point, ft = factor * t, further, cost
        if factor < _MAX_GROWTH:
            break

    # As steep as at the start, yet higher further on: a kink, which the model learns only from a step across
    # it. So bisect towards Wolfe's condition, as do Lewis and Overton (2013), Math. Program. 141.
    if too_far < math.inf:
        for _ in range(_BISECTIONS):
            if ft > f0 + _WOLFE * slope * t or f0 - ft < _CLEAR * noise or not state.evaluator.left:
                break
            middle = (t + too_far) / 2
            further = x + middle * step
            if (cost := f(further)) < f0 + (1 - _WOLFE) * slope * middle:
                t, point, ft = middle, further, cost
            else:
                too_far = middle

    state.move(point, ft)
    return t, t * length, failures >= _WALL_FAILURES
