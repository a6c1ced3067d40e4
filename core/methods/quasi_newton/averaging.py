"""Stochastic approximation, to go below the noise, where no single comparison of costs can be trusted.

Each direction has a scalar Kalman filter for the distance to the minimum. Slopes come from the five-point
stencil, which cancels the cubic term and so may be long. That term is shrunk towards 0 as James and Stein
(1961) would, since a straight line's slope is three times as precise.
"""

import math

import numpy as np

from core.methods.quasi_newton.differences import SIGNAL_TO_NOISE, rises_at
from core.methods.quasi_newton.state import NEGLIGIBLE, VISIBLE, SearchState
from core.model.arrays import Array

_STENCIL = np.array([[1.0], [-1.0], [2.0], [-2.0]])
_TAYLOR_TERMS = np.linalg.inv(_STENCIL ** np.arange(1, 5))  # from its rises to the terms in h, h², h³, h⁴
_SLOPE_VARIANCE = float(_TAYLOR_TERMS[0] @ _TAYLOR_TERMS[0])
_CUBIC_VARIANCE = float(_TAYLOR_TERMS[2] @ _TAYLOR_TERMS[2])
# Of the slope of a straight line through the stencil: its variance, and its multiple of the cubic term.
_LINE_VARIANCE = float(1 / (_STENCIL**2).sum())
_CUBIC_IN_SLOPE = float((_STENCIL**4).sum()) * _LINE_VARIANCE
_CUBIC_DOUBT = 2  # times the square that chance gives: a smaller cubic term is taken to be 0

_ROUNDS = 12  # the error falls only as their square root
_TARGET = 200  # the expected excess cost is to be this many times below one deviation
_MAX_SIGNAL = 10 * SIGNAL_TO_NOISE  # h² in deviations; longer probes gain less than they risk in bias
_CRAMPED = 0.1  # of h: a direction with less room is at its bound
_COUPLING = 0.03  # process noise, of a step's square: the directions are not quite conjugate
_SHRINK_ABOVE, _SHRINK = 0.2, 0.7  # h shrinks where higher terms exceed this share of the quadratic one
_GROW_BELOW, _GROW_NOISE, _GROW = 0.05, 0.3, 1.6  # and grows below this share, plus their own noise
_COST_MEMORY = 4  # rounds in the running mean of the cost, which must follow a moving point


def average_slopes(state: SearchState, reserve: int = 0) -> float:
    """Leaves `reserve` calls unspent. Returns the decrease in cost that the slopes account for."""
    noise = state.noise
    longest = np.minimum(1 / state.model.lengths(state.size), math.sqrt(_MAX_SIGNAL * noise))
    lengths = np.minimum(math.sqrt(SIGNAL_TO_NOISE * noise), longest)
    variances, total = np.full(state.n, math.inf), np.zeros(state.n)
    cubics = np.zeros(state.n)  # summed over the rounds, in deviations
    for count in range(_ROUNDS):
        room = longest
        if state.variables.bounded:
            room = np.minimum(room, np.minimum(*state.model.room(state.x, state.variables)) / 2)
        chosen = (room > _CRAMPED * lengths).nonzero()[0]
        if not 0 < len(_STENCIL) * len(chosen) < state.evaluator.left - reserve:
            break
        h = np.minimum(lengths, room)[chosen]
        linear, quadratic, cubic, quartic = _TAYLOR_TERMS @ rises_at(state, _STENCIL * h, chosen)
        usable = np.isfinite(linear)
        cubics[chosen] += np.where(usable, cubic / noise, 0.0)
        # The cubic term costs most of a slope's precision, so it counts only as far as it stands out.
        chance = _CUBIC_DOUBT * _CUBIC_VARIANCE * (count + 1)
        share = 1 - chance / np.maximum(cubics[chosen] ** 2, chance)
        slopes = np.where(usable, (linear + (1 - share) * _CUBIC_IN_SLOPE * cubic) / h, 0.0)
        error = (_LINE_VARIANCE + share * (_SLOPE_VARIANCE - _LINE_VARIANCE)) * noise * (noise / (h * h))
        # A slope beyond two deviations shows that the filter's variance was too small.
        prior = np.maximum(variances[chosen], slopes * slopes / 4 - error)
        gains = 1 / (1 + error / prior)
        s, newton = np.zeros(state.n), -gains * slopes / np.fmax(2 * quadratic / (h * h), 1)
        s[chosen] = np.minimum(np.maximum(newton, -2 * h), 2 * h)
        moved = float(s.dot(s))
        variances[chosen] = np.where(usable, gains * error + _COUPLING * moved / state.n, prior)
        higher = np.abs(cubic) + np.abs(quartic)
        shrink = np.where(higher > _SHRINK_ABOVE * quadratic + noise, _SHRINK, 1)
        lengths[chosen] = h * np.where(higher < _GROW_BELOW * quadratic + _GROW_NOISE * noise, _GROW, shrink)
        state.delta = state.model.deltas(np.minimum(lengths, room))
        if _accept(state, state.x + state.model.in_variables(s), 1 / min(count + 2, _COST_MEMORY)):
            total += s
        else:
            lengths /= 2
        state.report()
        if count and variances[chosen].sum() + moved < max(noise / _TARGET, NEGLIGIBLE * state.decrease):
            break
    return 0.5 * float(total.dot(total))


def _accept(state: SearchState, point: Array, weight: float) -> bool:
    """Move unless the point is significantly higher. Under random noise the cost is a running mean."""
    cost = state.objective.value(point)
    if cost > state.cost + state.margin:
        return False
    if state.noise_estimator.random and abs(cost - state.cost) < VISIBLE * state.noise:
        cost = state.cost + weight * (cost - state.cost)
    state.move(point, cost)
    return True
