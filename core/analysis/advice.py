"""The settings that a verdict suggests. Each, taken as it stands, is meant to lower the final cost."""

import math
from dataclasses import replace

import numpy as np

from core.analysis.curvature import stable_alpha
from core.analysis.minimum import MinimumTest, lowest_nearby
from core.analysis.sweep import final_costs
from core.model.arrays import Array, Mask
from core.model.experiment import MAX_BUDGET, MAX_ITERS, MAX_RECORDED, Experiment
from core.model.notation import ALPHA_RUNGS, round_down
from core.model.result import Result
from core.model.verdict import Reason, Settings, Verdict

USE_AUTO: Settings = {"method": "auto"}
NOTICEABLE = 3  # the factor by which a change of α or δ starts to show
LONGER = 10  # times the run so far: a shorter extension seldom ends differently
_AUTO_ITERS, _AUTO_CALLS = 100, 50  # the least that lets auto get somewhere; the calls are per variable
_FAR = 1000  # tolerances; from further off, a descent needs a long time where auto needs little
_LEAST_GROWTH = 1.5  # of α: less is not worth suggesting
_MOST_SPELT = 12  # variables of a start that a message can give in full
_TRIAL_STEPS, _TRIAL_RUNS = 100, 5  # a divergence shows early, and a trial must not delay the verdict
_TRIAL_TAIL = 10  # steps whose worst cost counts
_TRIAL_FACTORS = 10.0 ** -np.arange(0, 8, 0.5)  # of the α that the curvature allows


def shorter_steps(result: Result, factor: float = NOTICEABLE) -> Settings:
    """With more of them, so that the run still gets as far."""
    experiment = result.experiment
    if not experiment.uses("alpha"):
        return USE_AUTO
    alpha = round_down(experiment.alpha / factor, ALPHA_RUNGS)
    return {"alpha": alpha, **longer_run(result, math.ceil(round(experiment.alpha / alpha, 2)))}


def smaller_bounce(test: MinimumTest, top: float) -> Settings:
    """A bounce shrinks with α, and even its top must come down to where this one happened to end."""
    factor = NOTICEABLE if not test.gap else max(NOTICEABLE, 1 + (top - test.cost) / test.gap)
    return shorter_steps(test.result, factor) if factor <= LONGER else USE_AUTO


def stable_steps(result: Result) -> Settings:
    """After a divergence: the largest α that the curvature allows, and that a short trial confirms."""
    experiment = result.experiment
    if not experiment.uses("alpha"):
        return USE_AUTO
    most = min(experiment.alpha / 2, stable_alpha(experiment, experiment.x0) or np.inf)
    if experiment.problem.costly:
        return {"alpha": round_down(most / NOTICEABLE, ALPHA_RUNGS)}
    alphas = np.array([round_down(most * factor, ALPHA_RUNGS) for factor in _TRIAL_FACTORS])
    sound = _ends_below(result, alphas, result.costs[0, 0])
    # The second of two sound α in a row, since the whole run has more chances to diverge than the trial.
    # The first of all needs no such margin: the curvature vouches for it.
    safe = np.flatnonzero(sound[:-1] & sound[1:])
    if not safe.size:
        return USE_AUTO
    return {"alpha": float(alphas[safe[0] + 1 if safe[0] else 0])}


def _ends_below(result: Result, alphas: Array, cost: float) -> Mask:
    """For each α, whether a short trial does."""
    experiment = result.experiment
    delta = experiment.delta if result.delta is None else np.median(result.delta)
    steps, runs = min(max(experiment.plan.steps, 1), _TRIAL_STEPS), min(experiment.plan.runs, _TRIAL_RUNS)
    trial = replace(experiment, iters=steps, runs=runs)
    deltas = np.full(len(alphas), delta if experiment.uses("delta") else 1.0)
    costs, diverged = final_costs(trial, deltas, alphas, lambda: None, min(steps, _TRIAL_TAIL), give_up=True)
    return np.asarray((diverged == 0) & (costs < cost))


def quicker_first(result: Result, longer: Settings, larger: Settings) -> tuple[Settings, Settings]:
    """Larger steps, if they would carry further than the longer run and a short trial bears them out."""
    experiment, alpha = result.experiment, larger.get("alpha")
    if experiment.problem.costly or not isinstance(alpha, float) or alpha <= LONGER * experiment.alpha:
        return longer, larger
    confirmed = _ends_below(result, np.array([alpha]), result.end_costs.mean())[0]
    return (larger, longer) if confirmed else (longer, larger)


def staying_in_domain(result: Result) -> Settings:
    """After a step to where f has no value. If the way down leads there, a smaller α only delays it."""
    experiment = result.experiment
    if not experiment.problem.costly:
        lowest = lowest_nearby(experiment, experiment.x0, float(result.costs[0, 0]))
        if lowest is None or lowest.walled:
            return USE_AUTO
    return stable_steps(result)


def larger_steps(result: Result) -> Settings:
    """Nothing unless the curvature, at the start and at the end, leaves room."""
    experiment = result.experiment
    limit = min(stable_alpha(experiment, x) or np.inf for x in (experiment.x0, result.x))
    if not experiment.uses("alpha") or experiment.alpha > limit / _LEAST_GROWTH:
        return {}
    return {"alpha": round_down(limit if limit < np.inf else NOTICEABLE * experiment.alpha, ALPHA_RUNGS)}


def longer_run(result: Result, times: int = LONGER) -> Settings:
    """More of whichever would run out: the iterations, the budget or both."""
    experiment, plan, longer = result.experiment, result.experiment.plan, dict[str, object]()
    iters = experiment.iters
    if iters is None and experiment.is_descent:
        iters = experiment.problem.iters
    if iters is not None and times * result.iterations >= iters:
        most = min(MAX_ITERS, MAX_RECORDED // plan.runs)
        longer["iters"] = min(times * result.iterations or experiment.problem.iters, most)
    if plan.budget and (not longer or plan.budget < times * result.evaluations):
        each = max(times * plan.budget, _AUTO_CALLS * experiment.problem.n)
        longer["budget"] = min(each * experiment.sharers, MAX_BUDGET)
    return longer


def _room_for_auto(experiment: Experiment) -> Settings:
    least = {"iters": _AUTO_ITERS, "budget": _AUTO_CALLS * (experiment.problem.n + 1) * experiment.sharers}
    return {
        name: LONGER * count for name, count in least.items() if (getattr(experiment, name) or count) < count
    }


def _near_its_floor(test: MinimumTest) -> bool:
    """Whether the cost jumps by a good part of what is left to gain, so that more steps may end no lower."""
    jump = np.diff(test.trend.window(0, max(2, test.trend.quarter))).max(initial=0)
    return bool(jump > test.trend.rounding and LONGER * jump > (test.gap or 0))


def _auto_ends_higher(test: MinimumTest) -> bool:
    """It goes downhill from the start, and so may miss the basin that a search has happened on."""
    experiment = test.experiment
    found = not experiment.problem.costly and lowest_nearby(experiment, experiment.x0, test.start_cost)
    return bool(found and found.cost > test.cost)


def reviewed(verdict: Verdict, test: MinimumTest) -> Verdict:
    """With auto brought in where it is the surer or quicker way, and no advice where nothing is to gain."""
    experiment, first, second = test.experiment, verdict.suggestion, verdict.alternative
    gap, tolerance = test.gap, test.tolerance(test.cost)
    if verdict.status != "diverged" and test.floor is not None and (gap or 0) <= tolerance:
        return replace(verdict, suggestion={}, alternative={})
    if experiment.is_descent and first and first != USE_AUTO:
        # Of a black box's curvature nothing is known, so a setting for it is a guess.
        guess = experiment.problem.costly or (verdict.reason is Reason.IMPROVING and _near_its_floor(test))
        if guess and not experiment.batch_size:
            first, second = USE_AUTO, first
        elif not second and verdict.status != "diverged" and (gap is None or gap > _FAR * tolerance):
            second = USE_AUTO
    if first == USE_AUTO and not experiment.is_descent and _auto_ends_higher(test):
        first, second = second, {}
    if first == USE_AUTO:
        first = {**first, **_room_for_auto(experiment)}
    return replace(verdict, suggestion=first, alternative=second)


def continued(result: Result) -> Result:
    """On code, auto is advised from the best point so far: from the start it might not get as low."""
    experiment, verdict = result.experiment, result.verdict
    gained = result.best_cost < result.costs[0, 0] and verdict.status != "diverged"
    if not (experiment.problem.costly and gained and verdict.suggestion.get("method") == "auto"):
        return result
    if experiment.problem.n > _MOST_SPELT:
        return result
    start = dict(zip(experiment.problem.names, result.best_x.tolist(), strict=True))
    return replace(result, verdict=replace(verdict, suggestion={**verdict.suggestion, "start": start}))
