"""Choosing δ and α for a descent."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.analysis.complex_check import check_complex_step, needs_check
from core.analysis.sweep import final_costs
from core.derivatives import gradient_calls
from core.evaluation.evaluator import Evaluator
from core.methods.descent.estimators import Differences
from core.model.arrays import EPSILON, Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.notation import ALPHA_RUNGS, ladder, nearest_delta
from core.model.progress import Progress, quiet
from core.model.result import Result
from core.model.standard_form import in_logs

if TYPE_CHECKING:
    from core.derivatives.gradient import Gradient

_ALPHA_DECADES = (-3, 3)  # tried on either side of the current α
_COSTLY_STEPS = 20  # of a trial on a black box
_TAIL = 20  # iterations whose worst cost counts, since a bounce may end on the minimum
_STEPS_PER_TAIL = 25  # a short run has a shorter tail, or its early steps would be judged
_TIED = 1e-9  # of the spread of the trials' costs: those within it end equally low
_WIDEST_RATIO = EPSILON ** (1 / 3 - 1 / 2)  # of a central δ to a forward one, where f‴ is not merely 0
_LEAST_CALLS = 8  # per variable, for δ auto: half goes to measuring, and four show only the noise


class Tuned(NamedTuple):
    experiment: Experiment
    noise: float | None = None  # as measured, if δ was tuned
    alphas: tuple[float, ...] = ()  # that were tried
    all_diverged: bool = False


def measure(experiment: Experiment, x: Array, budget: int | None = None) -> "Gradient":
    """The automatic gradient at x, of the function as the method sees it."""
    from core.derivatives.gradient import gradient  # kept off the explorer's way to its first plot

    return gradient(Evaluator(experiment, budget), x)


def measure_stepped(experiment: Experiment) -> "Gradient":
    """At the start, along the coordinates that δ is a step in."""
    stepped = in_logs(experiment)
    return measure(stepped, stepped.x0)


def _own_deltas(measured: "Gradient", estimator: Differences) -> Array:
    """The best δ at order p goes as noise^(1/(p+1)), so those of orders 1 and 2 give the others."""
    stencil, forward, delta = estimator.stencil, measured.forward_delta, measured.delta
    if stencil.order == 1 or stencil.imaginary:  # for which any δ will do that leaves no truncation
        delta = forward
    elif stencil.order > 2:
        with np.errstate(all="ignore"):
            ratio = np.clip(delta / forward, 1, _WIDEST_RATIO)
            delta = np.fmax(delta, forward * ratio ** ((1 / 2 - 1 / (stencil.order + 1)) / (1 / 2 - 1 / 3)))
    return np.where(np.isfinite(delta) & (delta > 0), delta, np.nan)


def shared_delta(measured: "Gradient", estimator: Differences) -> float:
    """One δ for all the variables: that of the most sharply curved, whose error outweighs the others'."""
    smallest = float(np.fmin.reduce(_own_deltas(measured, estimator)))
    return float(Experiment.delta) if np.isnan(smallest) else smallest


def recommended_delta(measured: "Gradient", estimator: Differences) -> Array:
    """Per variable. A random direction moves all the variables, so they share one."""
    own = _own_deltas(measured, estimator)
    return np.where(np.isnan(own) | bool(estimator.distribution), shared_delta(measured, estimator), own)


def least_budget_for_delta(experiment: Experiment) -> int:
    return _LEAST_CALLS * (experiment.problem.n + 1) * experiment.sharers


def measure_start(experiment: Experiment) -> tuple["Gradient", int]:
    """For δ auto or to check a complex step, on at most half of the budget, and the calls that took."""
    budget, least = experiment.plan.budget, least_budget_for_delta(experiment)
    if budget is not None and budget * experiment.sharers < least:
        raise InputError(
            f"Measuring f at the start, for δ auto or a complex step, needs a budget of {least}."
        )
    measured = measure(experiment, experiment.x0, budget and budget // 2)
    if not needs_check(experiment):
        return measured, measured.evaluations
    check_complex_step(experiment, measured)
    return measured, measured.evaluations + experiment.problem.n


def rechecked(result: Result) -> Result:
    """A complex step that was right at the start may be wrong further on, as it is for |x|² from 0.

    So a run that has not converged is checked at its best point too, if its budget has the calls left.
    """
    experiment, budget = result.experiment, result.experiment.plan.budget
    if not needs_check(experiment) or result.status == "converged" or (result.best_x == experiment.x0).all():
        return result
    left = budget and budget - result.evaluations - result.extra_evaluations
    if left is not None and left < least_budget_for_delta(experiment):
        return result
    measured = measure(experiment, result.best_x, left and left // 2)
    check_complex_step(replace(experiment, start=tuple(result.best_x)), measured)
    calls = measured.evaluations + experiment.problem.n
    return replace(result, extra_evaluations=result.extra_evaluations + calls)


def _trials(experiment: Experiment) -> tuple[Experiment, Array]:
    """The run to try, and the values of α to try it at."""
    middle, costly = round(np.log10(experiment.alpha)), experiment.problem.costly
    alphas = np.array(ladder((1,) if costly else ALPHA_RUNGS, *(middle + d for d in _ALPHA_DECADES)))
    trial = replace(experiment, iters=min(experiment.plan.steps, _COSTLY_STEPS)) if costly else experiment
    return trial, alphas


def alpha_trial_calls(experiment: Experiment) -> int:
    trial, alphas = _trials(experiment)
    return len(alphas) * trial.plan.runs * trial.plan.calls


def tuning_calls(experiment: Experiment) -> int:
    return gradient_calls(experiment.problem) * experiment.problem.n + alpha_trial_calls(experiment)


def tune(experiment: Experiment, progress: Progress[Tuned] = quiet) -> Tuned:
    """δ from the noise and curvature measured at the start, then the α that ends lowest with it."""
    unchanged, noise = Tuned(experiment), None
    if isinstance(experiment.method, Differences):
        measured = measure_stepped(experiment)
        delta = nearest_delta(shared_delta(measured, experiment.method))
        experiment, noise = replace(experiment, delta=delta), float(measured.noise.max())
    if not experiment.uses("alpha"):
        return Tuned(experiment, noise)
    return tune_alpha(experiment, lambda: progress(lambda: unchanged))._replace(noise=noise)


def tune_alpha(experiment: Experiment, tick: Callable[[], None]) -> Tuned:
    """The α that ends lowest, of a range round the present one. δ must be a number."""
    trial, alphas = _trials(experiment)
    deltas = np.full(len(alphas), experiment.delta if experiment.uses("delta") else 1.0)
    tail = min(_TAIL, 1 + trial.plan.steps // _STEPS_PER_TAIL)
    costs, diverged = final_costs(trial, deltas, alphas, tick, tail, give_up=True)
    costs = np.where(diverged > 0, np.inf, costs)
    if not np.isfinite(costs.min()):
        return Tuned(experiment, None, tuple(alphas), all_diverged=True)
    # Of those that end as low as any, the middle one is furthest from both trouble and delay.
    spread = np.median(costs[np.isfinite(costs)]) - costs.min()
    good = np.flatnonzero(costs <= costs.min() + _TIED * spread)
    return Tuned(replace(experiment, alpha=float(alphas[good[(len(good) - 1) // 2]])), None, tuple(alphas))
