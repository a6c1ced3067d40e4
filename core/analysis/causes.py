"""What held a descent back or threw it off, each with the settings that would mend it."""

from dataclasses import replace

import numpy as np

from core.analysis.advice import LONGER, NOTICEABLE, USE_AUTO, shorter_steps, stable_steps
from core.analysis.curvature import size_of, slope_jump, stable_alpha
from core.analysis.estimator_error import errors_at, sampling_error, tried_deltas
from core.derivatives.error_curve import best_delta
from core.evaluation.evaluator import Evaluator
from core.methods.descent.estimators import Differences, along_axes
from core.methods.descent.schedules import power_law
from core.methods.local_refinement import refine
from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.notation import round_down
from core.model.result import Result
from core.model.verdict import Evidence, Reason, Settings, Verdict

_UNSTABLE = 1.9  # times the α that suits the curvature: at 2 a step gains nothing
_SWAMPED = 3  # times the true slope: an error that can throw a descent uphill
_AVERAGED = 4  # steps average noise out by about this much, but not bias
_STEP_SHARE, _BIAS_ROUNDING = 1e-3, 1e-9  # of the last step's gain, and of b·x: less is not worth finding
_LEAST_SIZE = 1e-9  # of a variable in b·x, so that one at 0 still counts
_BIASED_ROUNDS = 6  # of the search for where a biased descent ends
_LEAST_DELTA = 1e-8  # relative to x; less may suit one point, but not the way to it
_ROUNDING_DELTA = 1e-5  # relative; above it, a larger δ looks better only by a far-off coincidence


def overshoot(result: Result) -> Verdict:
    """Why a run went up and not down."""
    experiment, steps = result.experiment, stable_steps(result)
    fault = estimator_fault(result, experiment.x0[:, None], _SWAMPED)
    if fault and (steps == USE_AUTO or not is_unstable(experiment, experiment.x0)):
        return replace(fault, status="diverged")
    return Verdict("diverged", Reason.OVERSHOOT, steps)


def is_unstable(experiment: Experiment, x: Array) -> bool:
    return experiment.alpha >= _UNSTABLE * (stable_alpha(experiment, x) or np.inf)


def true_slopes(experiment: Experiment, points: Array) -> Array:
    """The size of the exact gradient at each point, less what presses against a bound."""
    assert experiment.problem.gradient
    slopes = experiment.problem.gradient(points)
    return np.asarray(np.hypot.reduce(abs(np.where(experiment.variables.active(points, slopes), 0, slopes))))


def destination(result: Result) -> Evidence | None:
    """Where a descent without randomness would come to rest, and the cost there.

    Near its end the estimate is the true gradient plus a bias b, so the run is really minimising f + b·x.
    """
    experiment, problem, x = result.experiment, result.experiment.problem, result.x
    gradient, method, variables = problem.gradient, experiment.method, experiment.variables
    if gradient is None or not isinstance(method, Differences) or experiment.plan.random:
        return None
    estimate = along_axes(method.stencil, Evaluator(experiment).costs, variables, _last_delta(result), 1)
    bias = (estimate(x[:, None])[0] - gradient(x[:, None]))[:, 0]
    # The bias holds only near x, so a rough answer is all that there is to have.
    tilt = abs(float(bias @ np.maximum(abs(x), _LEAST_SIZE)))
    resolution = _STEP_SHARE * float(np.ptp(result.mean[-2:])) + _BIAS_ROUNDING * tilt
    rest = refine(
        lambda points: problem.cost(points) + ((points.T - x) @ bias).T,
        lambda points: (gradient(points).T + bias).T,
        x,
        variables,
        rounds=_BIASED_ROUNDS,
        resolution=resolution,
    )
    return replace(rest, cost=float(problem.cost(rest.x[:, None])[0]))


def _decay(result: Result) -> Array:
    return power_law(result.experiment.delta_decay, max(result.iterations, 1))


def _last_delta(result: Result) -> Array:
    """As a column, if it was chosen per variable."""
    first = np.array(result.experiment.delta, dtype=float) if result.delta is None else result.delta[:, None]
    return np.asarray(first * _decay(result))


def delta_is_lost(result: Result, x: Array) -> bool:
    """Whether x + δ = x. Under added noise the probes still differ, and the noise is blamed instead."""
    experiment, column = result.experiment, x[:, None]
    if not isinstance(experiment.method, Differences) or experiment.noise:
        return False
    return bool((column + experiment.method.stencil.unit * _last_delta(result) == column).any())


def estimator_fault(result: Result, points: Array, share: float) -> Verdict | None:
    """The cause and remedy, if at all the points the estimate is off by `share` of the true slope."""
    experiment, method, x = result.experiment, result.experiment.method, points[:, -1]
    gradient, lost = experiment.problem.gradient, delta_is_lost(result, x)
    if gradient is None:
        return Verdict("stalled", Reason.DELTA_LOST, {"delta": "auto"}) if lost else None
    slopes, free = gradient(points), replace(experiment, bounds=None)  # no black box gets this far
    errors = {Reason.SAMPLING: np.full(points.shape[1], sampling_error(experiment, x) or 0.0)}
    if isinstance(method, Differences):
        delta = np.median(_last_delta(result)).reshape(1)
        found = np.array(
            [errors_at(free, [method], p, g, delta)[0] for p, g in zip(points.T, slopes.T, strict=True)]
        )
        factor = len(x) ** 0.5 if method.distribution and method.distribution.unit else 1.0
        errors[Reason.DELTA_BIAS], errors[Reason.NOISE] = factor * np.nan_to_num(found[:, :, 0].T)
    if not np.all(sum(errors.values()) > share * true_slopes(experiment, points)):
        return None
    worst = max(errors, key=lambda reason: errors[reason].mean())
    if worst is Reason.SAMPLING:
        batch = {"batch": LONGER * (experiment.batch or 1)}
        return Verdict("stalled", worst, batch, shorter_steps(result))
    assert isinstance(method, Differences)
    return _delta_fault(result, free, method, x, Reason.DELTA_LOST if lost else worst)


def _delta_fault(result: Result, free: Experiment, method: Differences, x: Array, worst: Reason) -> Verdict:
    assert free.problem.gradient
    delta, deltas, size = float(np.median(_last_delta(result))), tried_deltas(free, x), size_of(x)
    bias, noise = errors_at(free, [method], x, free.problem.gradient(x[:, None])[:, 0], deltas)[0]
    best = best_delta(deltas, np.hypot(bias, noise / _AVERAGED)) or delta
    if best < _LEAST_DELTA * size < delta / 10:
        best = round_down(_LEAST_DELTA * size, (1,))
    near_best = 1 / NOTICEABLE < best / delta < NOTICEABLE
    two_sided = {"method": "spsa" if method.distribution else "central"} if method.stencil.probes_x else {}

    def advise(reason: Reason, value: float, alternative: Settings) -> Verdict:
        return Verdict("stalled", reason, {"delta": float(f"{value / _decay(result):.2g}")}, alternative)

    # At a kink no δ is right: a smaller one helps only while it is wider than the steps' own bounce.
    jump = 0.0 if worst is not Reason.DELTA_BIAS else slope_jump(free.problem, x, 2 * delta)
    if jump and delta < NOTICEABLE * free.alpha * jump / 2:
        return Verdict("stalled", Reason.KINK, USE_AUTO)
    best = max(best, min(free.alpha * jump / 2, delta / 10))
    if free.noise and near_best:
        return Verdict("stalled", Reason.NOISE_FLOOR, shorter_steps(result), two_sided)
    if worst is Reason.NOISE:
        return advise(worst, best, {})
    drowned = best > delta and delta < _ROUNDING_DELTA * max(size, abs(result.mean[0]) ** 0.5)
    if drowned or worst is Reason.DELTA_LOST:
        return advise(
            Reason.ROUNDING if worst is Reason.DELTA_BIAS else worst, max(best, NOTICEABLE * delta), {}
        )
    reason = Reason.DELTA_SCATTER if method.distribution else Reason.DELTA_BIAS
    if best > delta or near_best:  # no other δ would do much better
        return Verdict("stalled", reason, USE_AUTO, two_sided)
    return advise(reason, best, two_sided)
