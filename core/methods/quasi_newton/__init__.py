"""Minimise with nothing to tune: quasi-Newton descent on differences whose δ follows the noise.

`termination` has the outer loop and `iteration` the inner one; docs/auto-method.md explains both.
"""

from dataclasses import replace

from core.methods.quasi_newton.best_point import at_best_point, resumes_from_best
from core.methods.quasi_newton.iteration import Diverged
from core.methods.quasi_newton.objective import Objective
from core.methods.quasi_newton.state import SearchState
from core.methods.quasi_newton.termination import OuterLoop
from core.methods.seeded_search import search_with_seeds
from core.methods.solver import Task
from core.model.errors import OutOfBudget
from core.model.verdict import Evidence


def solve(task: Task) -> Evidence:
    return search_with_seeds(_search, task) if task.evaluator.seeds else _search(task)


def _search(task: Task) -> Evidence:
    state = SearchState(Objective(task), task.start_cost, task.rng, task.tolerance)
    if not state.n:
        return replace(state.evidence(), finished=True, stationary=True)
    try:
        while resumes_from_best(state, evidence := OuterLoop(state).run()):
            pass
    except OutOfBudget:
        evidence = state.evidence()
    except Diverged:
        evidence = replace(state.evidence(), unbounded=True)
    return at_best_point(state, evidence)
