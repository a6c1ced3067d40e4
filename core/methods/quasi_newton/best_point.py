"""A deterministic run hands back the lowest point that it called, so the evidence must cover it."""

from dataclasses import replace

import numpy as np

from core.methods.quasi_newton.staircase import descend_staircase, is_staircase
from core.methods.quasi_newton.state import SearchState
from core.model.arrays import COST_ROUNDING
from core.model.verdict import Evidence

_NEAR = 2  # times the latest probes' lengths: the checks have covered a point this near


def resumes_from_best(state: SearchState, evidence: Evidence) -> bool:
    """Go to the lowest point called. True if the evidence does not cover it, so that the search resumes."""
    if evidence.singular or state.noise_estimator.random:
        return False
    margin, near = state.margin, _NEAR * state.delta
    state.move(*state.answer())
    if is_staircase(state):
        descend_staircase(state)  # which itself checks the point where it ends
        return state.cost < evidence.cost - (margin if evidence.stationary and not evidence.idle else 0)
    gain = evidence.cost - state.cost
    negligible = max(state.ftol, state.negligible, COST_ROUNDING * abs(state.cost))
    if gain <= negligible or not evidence.stationary:
        return False
    return gain > margin or bool((np.abs(state.x - evidence.x[state.objective.free]) > near).any())


def at_best_point(state: SearchState, evidence: Evidence) -> Evidence:
    x, cost = state.answer()
    return replace(evidence, x=state.objective.whole(x), cost=cost) if cost < evidence.cost else evidence
