"""Where the linearisation gives no way on, the unconstrained `auto` takes over.

It minimises the violation, to restore feasibility; or an exact penalty, at a kink or a degenerate point.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.methods import quasi_newton
from core.methods.constrained.functions import Point
from core.methods.constrained.state import SqpState
from core.methods.descent.rules import RULES
from core.methods.solver import AUTO, Task
from core.model.arrays import Array, Mask
from core.model.errors import OutOfBudget
from core.model.experiment import Experiment
from core.model.problem import Problem
from core.model.verdict import Evidence

_STARTS = 12  # of a search for feasibility that takes no call; each is spread twice as far as the last
_CALLED_STARTS = 3
_PENALTY = 4  # times the multipliers or the gradient, and the factor by which it grows if that is too little
_PENALTIES = 4


class _Reached(Exception):
    def __init__(self, x: Array) -> None:
        self.x = x


def _minimise(state: SqpState, f: Callable[[Array], Array], start: Array, budget: int | None) -> Evidence:
    """f takes points as rows. Without a budget, it takes no call."""
    variables, cost = state.variables, float(f(start[None])[0])
    if not np.isfinite(cost):
        return Evidence(start, np.inf, finished=True)
    problem = Problem("", "", variables.names, start, lambda points: f(points.T))
    bounds = tuple(zip(variables.lower.tolist(), variables.upper.tolist(), strict=True))
    experiment = Experiment(problem, tuple(start.tolist()), AUTO, RULES["constant"], bounds=bounds)
    evaluator = Evaluator(experiment, budget or experiment.plan.budget)
    evaluator.variables = replace(variables, scale=state.scale)
    task = Task(
        evaluator,
        start,
        cost,
        state.task.rng,
        lambda step: state.report() if budget else None,
        state.task.tolerance,
    )
    return quasi_newton.solve(task)


def restore(state: SqpState, share: float) -> Evidence | None:
    """Move to a point with only this share of the violation. Failing that, gives evidence of the least.

    The constraints that take no call go first, since they can be tried from many starts.
    """
    functions, norms, x = state.functions, state.norms, state.point.x
    tolerances = state.tolerances(0.0)

    def search(
        slacks: Callable[[Array], Array], rows: Mask, starts: int, budget: int | None
    ) -> Evidence | None:
        def violation(points: Array) -> Array:
            values = np.zeros((len(points), len(rows)))
            values[:, rows] = slacks(points)
            missed = np.maximum(functions.violations(values) - tolerances, 0) / norms
            return np.asarray(np.square(missed).sum(axis=1))

        def watched(points: Array) -> Array:
            if (reached := (costs := violation(points)) <= enough).any():
                raise _Reached(points[reached.argmax()].copy())
            return costs

        enough, found = (share * state.distance(state.point)) ** 2, list[Evidence]()
        for attempt in range(starts):
            spread = (
                state.size * 2.0 ** (attempt - 1) * state.task.rng.standard_normal(state.n) * (attempt > 0)
            )
            found.append(_minimise(state, watched, functions.clip(x + spread), budget))
            if budget and not found[-1].finished:
                break
        if budget and not found[0].finished:
            raise OutOfBudget
        return min(found, key=lambda evidence: evidence.cost)

    def called_slacks(points: Array) -> Array:
        called = state.call(points)
        return np.array([point.values[state.slacks] + (np.nan if point.failed else 0) for point in called])

    least = None
    try:
        if functions.explicit.any():
            least = search(functions.explicit_slacks, functions.explicit, _STARTS, None)
    except _Reached as reached:
        x = reached.x
    try:
        if least is None and not functions.explicit.all():
            everything = np.ones_like(functions.explicit)
            least = search(called_slacks, everything, _CALLED_STARTS, functions.evaluator.left + 1)
    except _Reached as reached:
        x = reached.x
    with suppress(OutOfBudget):
        if not (point := state.call((x if least is None else least.x)[None])[0]).failed:
            state.move(point)
    return least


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
    return bool(found.status == 2)


def minimise_penalty(state: SqpState) -> tuple[Point, Evidence]:
    """A feasible minimum of the cost plus a multiple of the violation is a constrained minimum."""
    norms, start = state.norms, state.point
    pull = max(float(np.linalg.norm(state.jacobian[0] * state.size)), state.ftol)
    weights = np.clip(abs(state.multipliers) * norms, pull, _PENALTY**_PENALTIES * pull) / norms

    def penalised(points: Array) -> Array:
        values = state.values(points)
        return np.asarray(values[:, 0] + state.functions.violations(values[:, state.slacks]) @ weights)

    for _ in range(_PENALTIES):
        weights = weights * _PENALTY
        found = _minimise(state, penalised, start.x, state.functions.evaluator.left + 1)
        point = state.call(found.x[None])[0]
        if not (found.finished or found.unbounded):
            raise OutOfBudget
        if state.is_feasible(point):
            return point, found
    return start, Evidence(start.x, start.cost, finished=True)
