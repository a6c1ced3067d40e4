"""What makes a comparison of methods or step rules fair: the same number of calls, and an α of one's own."""

from collections.abc import Callable
from dataclasses import replace

from core.analysis.tuning import alpha_trial_calls, measure_stepped, shared_delta, tune_alpha
from core.derivatives import gradient_calls
from core.methods.descent.estimators import Differences
from core.model.experiment import MAX_ITERS, Experiment

_MOST_CALLS = 100_000  # a method that takes two calls a step then still ends within seconds
_LEAST_STEPS = 10  # which the present method keeps, however many calls its steps take
_MOST_TRIALS = 4  # each reaches three decades further than the last


def _counts_every_call(experiment: Experiment) -> bool:
    """Otherwise the calls that only record the cost are free."""
    return experiment.problem.costly or experiment.budget is not None


def step_price(experiment: Experiment) -> int:
    """The evaluations of a step. The exact gradient takes none, and is charged as a forward difference."""
    return experiment.plan.evaluations_per_step if experiment.uses("delta") else experiment.problem.n + 1


def allowance(experiment: Experiment) -> int:
    """The calls that each rival gets: as many as the experiment has."""
    plan = experiment.plan
    if _counts_every_call(experiment) or not experiment.is_descent:
        return plan.calls
    price = step_price(experiment)
    return max(1, price * min(plan.steps, max(_LEAST_STEPS, _MOST_CALLS // price)))


def within(experiment: Experiment, calls: int) -> Experiment:
    """The experiment, run for as long as this many calls last."""
    if not experiment.is_descent:
        return replace(experiment, budget=calls * experiment.sharers, iters=None)
    budget = calls * experiment.sharers if _counts_every_call(experiment) else None
    fitted = replace(experiment, budget=budget, iters=min(calls // step_price(experiment), MAX_ITERS))
    return experiment if fitted.plan.steps == experiment.plan.steps else fitted


def best_alpha(experiment: Experiment, tick: Callable[[], None]) -> float:
    """Rules differ by decades in the α that suits them, so a best at the end of a range starts another.

    A black box gets one range, so that the price is known.
    """
    if experiment.delta == "auto" and isinstance(experiment.method, Differences):
        delta = shared_delta(measure_stepped(experiment), experiment.method)
        experiment = replace(experiment, delta=delta)
    for _ in range(1 if experiment.problem.costly else _MOST_TRIALS):
        found = tune_alpha(experiment, tick)
        alpha = found.alphas[0] if found.all_diverged else found.experiment.alpha
        experiment = replace(experiment, alpha=alpha)
        if found.alphas[0] < alpha < found.alphas[-1]:
            break
    return experiment.alpha


def tuned_run_calls(experiment: Experiment) -> int:
    measuring = gradient_calls(experiment.problem) * experiment.problem.n * (experiment.delta == "auto")
    return measuring + alpha_trial_calls(experiment) + experiment.plan.runs * experiment.plan.calls
