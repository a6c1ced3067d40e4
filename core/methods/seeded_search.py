"""Going below the noise of a simulation that takes a seed, by common random numbers.

The search itself gives each call a new seed, so its evidence is about the mean over all seeds. Shared seeds
only propose points: the minimum of one seed's sample, and Newton steps on the mean of several seeds'
quadratics. One is taken if new seeds show it to be lower, pair by pair, so that the evidence still holds.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.methods.solver import Task
from core.model.arrays import COST_ROUNDING, Array
from core.model.errors import OutOfBudget
from core.model.result import Step
from core.model.variables import within_room
from core.model.verdict import Evidence

_FIRST_DELTA, _SHRINK = 0.05, 4  # of the variables' sizes; and from one step to the next
_CANCELLED = 0.25  # a difference's scatter over the cost's, below which one sample is like the mean
_SAMPLE_CALLS = (
    30  # per variable, for that sample: enough to find a smooth minimum, which needs no confirming
)
_SEEDS = 4  # for a quadratic, and as many again if it shows nothing
_TRIAL_SEEDS, _STANDARD_ERRORS = 8, 3  # by Student's t, a step that is no lower passes once in 100
_TRIAL_CALLS = 2 * _TRIAL_SEEDS
_CLEAR = 3  # a gain that the quadratics predict, over what their scatter alone would
_SHARES = 1.0, 0.3  # of a step, tried in turn: along a curved valley the whole overshoots
_MOST_STEPS = 8


def search_with_seeds(search: Callable[[Task], Evidence], task: Task) -> Evidence:
    evaluator = task.evaluator
    proposal = _minimum_of_one_sample(search, task)
    if proposal is None:
        evidence = search(task)
    else:
        with suppress(OutOfBudget):
            if _shown_gain(evaluator, task.start, proposal) and math.isfinite(
                cost := evaluator.cost(proposal)
            ):
                task = replace(task, start=proposal.copy(), start_cost=cost)
                task.report(Step(proposal, cost))
        with evaluator.limited(max(0, evaluator.left - _TRIAL_CALLS)):
            evidence = search(task)
        if gain := _shown_gain(evaluator, evidence.x, proposal):
            evidence = replace(evidence, x=proposal, cost=evidence.cost - gain)
            task.report(Step(evidence.x, evidence.cost))
    return _refined(task, evidence) if evidence.random and evidence.stationary else evidence


def _minimum_of_one_sample(search: Callable[[Task], Evidence], task: Task) -> Array | None:
    """None unless a shared seed takes most of the noise out of a difference."""
    evaluator, start = task.evaluator, task.start
    spare = evaluator.left - 2 * _SEEDS - 2 * _TRIAL_CALLS  # after the calls that judge the proposal
    if (share := min(spare // 2, _SAMPLE_CALLS * (len(start) + 1))) < 2 * (len(start) + 1):
        return None
    near = start + within_room(_first_delta(evaluator, start), *evaluator.variables.room(start))
    here, there = _paired_costs(evaluator, np.column_stack([start, near]), _SEEDS)
    if not np.std(there - here) < _CANCELLED * np.std(here):
        return None
    best, found = (evaluator.best_x, evaluator.best_cost), None
    evaluator.best_cost = math.inf  # one sample's costs are not to be compared with others'
    with evaluator.limited(share), evaluator.common_seeds():
        if math.isfinite(cost := evaluator.cost(start)):
            found = search(replace(task, start=start.copy(), start_cost=cost, report=lambda step: None))
    evaluator.best_x, evaluator.best_cost = best
    return found.x if found and not found.unbounded else None


def _first_delta(evaluator: Evaluator, x: Array) -> Array:
    variables = evaluator.variables
    sizes: Array = np.minimum(np.maximum(abs(x), variables.scale), variables.upper - variables.lower)
    return _FIRST_DELTA * sizes


def _refined(task: Task, evidence: Evidence) -> Evidence:
    evaluator, variables = task.evaluator, task.evaluator.variables
    x, cost, delta = evidence.x, evidence.cost, _first_delta(evaluator, evidence.x)
    with suppress(OutOfBudget), np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            reach = np.minimum(delta, np.minimum(*variables.room(x)))
            axes = np.diag(reach)[:, reach > delta / _SHRINK]  # a variable at its bound stays there
            if not axes.size or (step := _newton_step(evaluator, x, axes)) is None:
                break
            for share in _SHARES:
                if gain := _shown_gain(evaluator, x, trial := variables.clip(x + share * axes @ step)):
                    x, cost = trial, cost - gain
                    task.report(Step(x, cost))
                    break
            delta /= _SHRINK
    return replace(evidence, x=x, cost=cost)


def _paired_costs(evaluator: Evaluator, points: Array, seeds: int) -> Array:
    """Of shape (points, seeds)."""
    with evaluator.common_seeds(seeds):
        return evaluator.costs(np.repeat(points[..., None], seeds, axis=2))


def _newton_step(evaluator: Evaluator, x: Array, axes: Array) -> Array | None:
    """In units of the axes. None if the quadratics are flat, or disagree on the way down."""
    n = axes.shape[1]
    first, second = np.array(list(combinations(range(n), 2)), np.intp).reshape(-1, 2).T
    points = x[:, None] + np.hstack([0 * x[:, None], axes, -axes, axes[:, first] + axes[:, second]])
    costs = np.empty((points.shape[1], 0))
    for _ in range(2):
        costs = np.hstack([costs, _paired_costs(evaluator, points, _SEEDS)])
        if not np.isfinite(costs).all():
            break
        up, down, across = np.split(costs[1:] - costs[0], [n, 2 * n])
        slopes, hessian = (up - down) / 2, np.diag((up + down).mean(axis=1))
        hessian[first, second] = hessian[second, first] = (across - up[first] - up[second]).mean(axis=1)
        curvatures, directions = np.linalg.eigh(hessian)
        if abs(curvatures).min() <= COST_ROUNDING * abs(costs).max():
            continue
        hessian = directions * abs(curvatures) @ directions.T  # so that the step goes down
        steps = -np.linalg.solve(hessian, slopes)
        step: Array = steps.mean(axis=1)
        gain = float(step @ hessian @ step) / 2
        strays = steps - step[:, None]
        chance = float((strays * (hessian @ strays)).sum()) / 2 / (costs.shape[1] * (costs.shape[1] - 1))
        if gain > max(_CLEAR * chance, COST_ROUNDING * abs(costs).max()):
            return step
    return None


def _shown_gain(evaluator: Evaluator, x: Array, trial: Array) -> float:
    """By how much the trial is lower; 0 unless that is beyond chance."""
    if evaluator.left < _TRIAL_CALLS:
        return 0.0
    before, after = _paired_costs(evaluator, np.column_stack([x, trial]), _TRIAL_SEEDS)
    gains = before - after
    shown = gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / math.sqrt(len(gains))
    return float(gains.mean()) if shown else 0.0
