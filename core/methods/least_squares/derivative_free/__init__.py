"""Least squares on code: Levenberg–Marquardt on a Jacobian that is learnt from the calls.

`trust_region` descends on the `interpolation` of recent calls, with batches of `differences`. Where it comes
to rest, `examination` takes a `survey` by central differences, and either finds a way on or gathers the
evidence of a minimum. `noise` sets the length of every probe. What no smooth model describes, such as a kink
or the edge of a failing region, is left to the search that `auto` makes on a plain cost.
docs/least-squares.md has more.
"""

from dataclasses import replace

import numpy as np

from core.methods import quasi_newton
from core.methods.least_squares.derivative_free.examination import Examination, NextMove
from core.methods.least_squares.derivative_free.state import FitState
from core.methods.least_squares.derivative_free.trust_region import TrustRegion
from core.methods.solver import Task
from core.model.errors import OutOfBudget
from core.model.verdict import Evidence

_NEAR_ZERO = 3  # times its noise: a sum of squares that has nowhere lower to go
_TRIAL_CALLS = 15  # per variable, of a short plain search
_NEW_BASIN = 0.9  # of the cost: a plain search that gets below this may have left the rough part behind


def solve(task: Task) -> Evidence:
    state = FitState(task)
    if not state.n:
        return replace(state.evidence(), finished=True, stationary=True)
    if evidence := _fit(state):
        return evidence
    rough = state.evidence()
    plain = quasi_newton.solve(replace(task, start=rough.x, start_cost=rough.cost))
    if state.is_rough and plain.cost > _NEAR_ZERO * plain.noise:  # noise hides the way down a sharp ridge
        plain = replace(plain, stationary=False)
    if plain.unbounded or not task.evaluator.left:
        return plain
    outputs = task.evaluator.outputs(plain.x[:, None])[:, 0]
    if not np.isfinite(outputs).all():
        return plain
    there = FitState(replace(task, start=plain.x, start_cost=plain.cost, start_outputs=outputs))
    plain = replace(plain, local=there.evidence().local)
    has_left = plain.cost < _NEW_BASIN * rough.cost and not (plain.walled or plain.singular)
    again = _fit(there) if has_left else None  # for the standard errors
    return again if again and again.finished else plain


def _fit(state: FitState) -> Evidence | None:
    """None if it ends where the residuals are not smooth."""
    descent, examination = TrustRegion(state), Examination(state)
    try:
        while True:
            descent.run()
            found = examination.run()
            if found is not NextMove.GO_ON:
                return found if isinstance(found, Evidence) and not _is_among_cusps(state) else None
    except OutOfBudget:
        return state.evidence()
    except np.linalg.LinAlgError:  # probes so wild that their matrix has overflowed, or lost its rank
        return None


def _is_among_cusps(state: FitState) -> bool:
    """They pass for noise, but a search that does not take them for it soon gets lower."""
    task, rest = state.task, state.evidence()
    if not state.is_lopsided:
        return False
    with task.evaluator.limited(_TRIAL_CALLS * (state.n + 1)):
        trial = quasi_newton.solve(
            replace(task, start=rest.x, start_cost=rest.cost, report=lambda step: None)
        )
        return trial.cost < rest.cost - rest.noise
    return False
