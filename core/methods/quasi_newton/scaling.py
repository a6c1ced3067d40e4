"""The initial diagonal model, from a search for each variable's difference interval.

As in Gill, Murray, Saunders and Wright (1983), SIAM J. Sci. Stat. Comput. 4, an interval is changed until
its second difference stands clear of the noise.
"""

import math

import numpy as np

from core.methods.quasi_newton.bfgs import diagonal_model
from core.methods.quasi_newton.differences import (
    LONGEST_PROBE,
    SIGNAL_TO_NOISE,
    Parabolas,
    central_differences,
    unit_curvature_factors,
)
from core.methods.quasi_newton.state import VISIBLE, SearchState

USUAL_INTERVAL = 1e4  # finest spacings: for doubles, the ε^(1/4) that suits a second difference
_LONGEST_FIRST, _SHORTEST = 0.1, 1e-13  # of a variable's size: still local, and still above its rounding
_ROUNDS = 10  # enough to cross the 20 orders of magnitude between a tiny start and 1
_TOO_LONG, _TOO_SHORT = 5, 3  # times the ideal interval; a nearer one is not worth another round's calls
_GENTLE, _FAR_TOO_LONG = 0.01, 30  # a second difference under this share of the cost allows a longer one
_MAX_SHRINK = 30  # in a round, since a long interval may have left the quadratic region
_BLIND_GROWTH = 5  # of an interval that shows no change at all, beyond what the noise suggests
_FAINT, _FAINT_GROWTH = 1.5, 3.5  # margins that noise may give a second difference; just over _TOO_SHORT
_CLEAR_SLOPE = 1e3  # deviations in a first difference, which then serves without a curvature
_LARGE_SHARE = 0.1  # of the cost, or of the distance over which it changes by its own size
_SHORTENED, _INTERVALS_PER_SCALE = 1e3, 1e5  # an interval under that many finest spacings shows a small scale


def initial_scaling(state: SearchState) -> Parabolas:
    """Replace the model by the axes, each at a curvature of 1. Returns the differences along them."""
    state.model = diagonal_model(state.size)
    found = _search_intervals(state)
    state.delta = state.model.deltas(found.offsets[0])
    # A start at or near zero says nothing of a variable's scale: see how far it must go to change the cost.
    level = abs(state.cost) + state.noise
    natural = state.size * np.fmin(level / np.abs(found.slopes), np.sqrt(level / np.abs(found.curvatures)))
    scale = np.maximum(state.scale, np.fmin(_LARGE_SHARE * natural, 1))
    shortened = state.delta < _SHORTENED * state.noise_estimator.finest * state.size
    state.scale = np.where(shortened, np.minimum(scale, _INTERVALS_PER_SCALE * state.delta), scale)
    state.move(state.x, state.cost)
    factors = unit_curvature_factors(state, found, state.model.lengths(state.size))
    state.model.rescale(factors)
    return found.scaled(factors)


def _search_intervals(state: SearchState) -> Parabolas:
    noise, usual = state.noise, USUAL_INTERVAL * state.noise_estimator.finest
    lengths = np.full(
        state.n, min(max((noise / (abs(state.cost) + noise)) ** (1 / 3), usual), _LONGEST_FIRST)
    )
    longest = LONGEST_PROBE * np.maximum(state.size, 1) / state.size
    large = _LARGE_SHARE * max(abs(state.cost), abs(state.start_cost)) or math.inf
    found = central_differences(state, lengths)
    for _ in range(_ROUNDS):
        h = np.abs(found.offsets[0])
        first = np.abs(found.slopes) * h
        second = np.maximum(np.abs(found.curvatures) * h * h, noise / VISIBLE)
        ideal = h * np.sqrt(SIGNAL_TO_NOISE * noise / second)
        too_long = np.where(second < _GENTLE * abs(state.cost), _FAR_TOO_LONG, _TOO_LONG)
        long = (ideal < h / too_long) & ((h > usual) | ((second > large) & (h > _SHORTEST)))
        ideal *= np.where(first + second < 2 * state.margin, _BLIND_GROWTH, 1)
        faint = second < _FAINT * state.margin
        ideal[faint] = np.maximum(ideal, _FAINT_GROWTH * h)[faint]
        short = (first < _CLEAR_SLOPE * noise) & (np.minimum(ideal, longest) > _TOO_SHORT * lengths)
        again = (long | short).nonzero()[0]
        if not len(again):
            break
        lengths[again] = np.minimum(np.maximum(ideal, h / _MAX_SHRINK), longest)[again]
        found.remeasure(state, lengths, again)
    return found
