"""Where the linearisation gives no way on, the unconstrained `auto` takes over.

It minimises the violation, to restore feasibility; or an exact penalty, at a kink or a degenerate point.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.methods.constrained.functions import Point
from core.methods.constrained.state import SqpState
from core.methods.descent.rules import RULES
from core.methods.solver import AUTO, Task
from core.model.arrays import Array, sum_of_squares
from core.model.errors import OutOfBudget
from core.model.experiment import Experiment
from core.model.problem import Problem
from core.model.verdict import Evidence

_STARTS = 12  # of a search for feasibility that takes no call; each is spread twice as far as the last
_CALLED_STARTS = 3
_LATER_CALLS = 50  # per variable, for each start after the first: it need not confirm the least violation
_PENALTY = 4  # times the multipliers or the gradient, and the factor by which it grows if that is too little
_PENALTIES = 4  # that are tried
_LINPROG_INFEASIBLE = 2  # a status


class _Reached(Exception):
    def __init__(self, x: Array) -> None:
        self.x = x


def _minimise(state: SqpState, problem: Problem, start: Array, budget: int | None) -> Evidence:
    """Without a budget, the problem takes no call of f."""
    variables, points = state.variables, start[:, None]
    outputs = problem.outputs(points) if problem.outputs else None
    cost = (
        problem.cost_of(points, outputs) if problem.cost_of and outputs is not None else problem.cost(points)
    )
    if not np.isfinite(cost[0]):
        return Evidence(start, np.inf, finished=True)
    bounds = tuple(zip(variables.lower.tolist(), variables.upper.tolist(), strict=True))
    experiment = Experiment(problem, tuple(start.tolist()), AUTO, RULES["constant"], bounds=bounds)
    evaluator = Evaluator(experiment, budget or experiment.plan.budget)
    evaluator.variables = replace(variables, scale=state.scale)
    task = Task(
        evaluator,
        start,
        float(cost[0]),
        state.task.rng,
        lambda step: state.report() if budget else None,
        state.task.tolerance,
        None if outputs is None else outputs[:, 0],
    )
    return AUTO.solve(task)


def restore(state: SqpState, share: float) -> Evidence | None:
    """Move to a point with only this share of the violation. Failing that, gives evidence of the least.

    The constraints that take no call go first, since they can be tried from many starts. The others are
    fitted as residuals of the outputs, which takes fewer calls and leaves their rounding to be read.
    """
    functions, norms, x = state.functions, state.norms, state.point.x
    tolerances, enough = state.tolerances(0.0), (share * state.distance(state.point)) ** 2

    def missed(slacks: Array) -> Array:
        return np.asarray(np.maximum(functions.violations(slacks) - tolerances, 0) / norms).T

    def watched(points: Array, costs: Array) -> Array:
        if (reached := costs <= enough).any():
            raise _Reached(points[:, reached.argmax()].copy())
        return costs

    def explicit_cost(points: Array) -> Array:
        slacks = np.zeros((points.shape[1], len(norms)))
        slacks[:, functions.explicit] = functions.explicit_slacks(points.T)
        return watched(points, sum_of_squares(missed(slacks)))

    def residuals_of(points: Array, outputs: Array) -> Array:
        rows, outputs = (each.reshape(len(each), -1).T for each in (points, outputs))
        return missed(functions.values(rows, outputs)[:, state.slacks]).reshape(-1, *points.shape[1:])

    def cost_of(points: Array, outputs: Array) -> Array:
        return sum_of_squares(residuals_of(points, outputs))

    def call(points: Array) -> Array:
        outputs = np.array([each.outputs + (np.nan if each.failed else 0) for each in state.call(points.T)]).T
        watched(points, cost_of(points, outputs))
        return outputs

    def search(problem: Problem, starts: int, budget: int | None) -> Evidence:
        found = list[Evidence]()
        for attempt in range(starts):
            spread = (
                state.size * 2.0 ** (attempt - 1) * state.task.rng.standard_normal(state.n) * (attempt > 0)
            )
            found.append(_minimise(state, problem, functions.clip(x + spread), budget))
            if budget and not found[0].finished:
                raise OutOfBudget
            if budget and (budget := min(functions.evaluator.left - 1, _LATER_CALLS * (state.n + 1))) < 1:
                break
        return min(found, key=lambda evidence: evidence.cost)

    least = None
    try:
        if functions.explicit.any():
            least = search(_problem(state, explicit_cost), _STARTS, None)
    except _Reached as reached:
        x = reached.x
    try:
        if least is None and not functions.explicit.all():
            problem = _problem(state, lambda points: cost_of(points, call(points)))
            problem = replace(problem, outputs=call, cost_of=cost_of, residuals_of=residuals_of)
            least = search(problem, _CALLED_STARTS, functions.evaluator.left + 1)
    except _Reached as reached:
        x = reached.x
    with suppress(OutOfBudget):
        if not (point := state.call((x if least is None else least.x)[None])[0]).failed:
            state.move(point)
    return least


def _problem(state: SqpState, cost: Callable[[Array], Array]) -> Problem:
    return Problem("", "", state.variables.names, state.point.x, cost)


def is_inconsistent(state: SqpState) -> bool:
    """Whether the linear constraints and the bounds contradict each other, which proves infeasibility."""
    from scipy.optimize import linprog

    linear = np.array([constraint.linear for constraint in state.functions.constraints])
    limits = state.linearised(state.point.x, state.point.values[state.slacks])
    below, equal = linear & ~limits.equality, linear & limits.equality
    unit = state.distance(state.point)  # the solver's tolerance is absolute
    found = linprog(
        np.zeros(state.n),
        -limits.normals[below],
        limits.slacks[below] / unit,
        limits.normals[equal],
        -limits.slacks[equal] / unit,
        list(zip(limits.lower / unit, limits.upper / unit, strict=True)),
    )
    return bool(found.status == _LINPROG_INFEASIBLE)


def minimise_penalty(state: SqpState) -> tuple[Point, Evidence]:
    """A feasible minimum of the cost plus a multiple of the violation is a constrained minimum."""
    norms, start = state.norms, state.point
    steepness = max(state.steepness, state.ftol)
    weights = np.clip(abs(state.multipliers) * norms, steepness, _PENALTY**_PENALTIES * steepness) / norms

    def penalised(points: Array) -> Array:
        values = state.values(points.T)
        return np.asarray(values[:, 0] + state.functions.violations(values[:, state.slacks]) @ weights)

    for _ in range(_PENALTIES):
        weights = weights * _PENALTY
        found = _minimise(state, _problem(state, penalised), start.x, state.functions.evaluator.left + 1)
        point = state.call(found.x[None])[0]
        if not (found.finished or found.unbounded):
            raise OutOfBudget
        if state.is_feasible(point):
            return point, found
    return start, Evidence(start.x, start.cost, finished=True)
