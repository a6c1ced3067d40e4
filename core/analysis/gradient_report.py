"""The gradient at one point by a chosen method, with how wrong it is and the δ to use."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.analysis.complex_check import check_complex_step, needs_check
from core.analysis.tuning import measure, recommended_delta
from core.derivatives.gradient import Gradient
from core.evaluation import draws
from core.evaluation.evaluator import Evaluator
from core.evaluation.options import UNLIMITED
from core.methods.descent.estimators import ESTIMATORS, Differences, Estimator, along_axes, along_directions
from core.methods.solver import AUTO
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.verdict import Settings

Caveat = Literal["kink", "unreliable", "out-of-budget", "delta-lost", "zero-difference", "one-direction"]
LAST_ROUND = 4  # calls; a budget with less than this left is what ended the search


@dataclass(frozen=True)
class GradientReport:
    """The arrays and `status` are per variable."""

    gradient: Array
    error: Array
    delta: Array  # as used; for the automatic gradient, the best for a central difference
    status: tuple[str, ...]
    exact: Array | None
    automatic: Gradient
    evaluations: int
    extra_evaluations: int = 0  # made only to find the error
    reason: Caveat | None = None  # why the gradient is not to be taken as it stands
    variable: int = 0  # the first that this is about
    suggestion: Settings = field(default_factory=dict)


def report_gradient(experiment: Experiment, measured: Gradient | None = None) -> GradientReport:
    """At the experiment's start. Method auto gives the automatic gradient, which may have been measured."""
    problem, method, x, budget = experiment.problem, experiment.method, experiment.x0, experiment.budget
    if not (isinstance(method, Estimator) or method is AUTO):
        raise InputError(f"{method} estimates no gradient. Use auto, {', '.join(ESTIMATORS)}.")
    needed = method.evaluations(experiment) if isinstance(method, Estimator) else 0
    check = problem.n * needs_check(experiment)
    if budget is not None and budget <= needed + check:
        raise InputError(f"{method} needs a budget above {needed + check} calls here.")
    found = measured or measure(experiment, x, budget and budget - needed - check)
    # The checks of a journal, and of calls in parallel, come out of the budget too.
    left = (budget or UNLIMITED) - found.evaluations
    if problem.black_box:
        left = min(left, problem.black_box.left)
    if check:
        check_complex_step(experiment, found)
    with np.errstate(all="ignore"):
        exact = problem.gradient(x[:, None])[:, 0] if problem.gradient else None
        report = GradientReport(
            found.value, found.error, found.delta, found.status, exact, found, found.evaluations
        )
        if isinstance(method, Estimator):
            report = _by_estimator(
                experiment, replace(report, evaluations=needed, extra_evaluations=found.evaluations + check)
            )
        elif "unreliable" in found.status and left < LAST_ROUND:
            return replace(report, reason="out-of-budget")
    for status in ("unreliable", "kink"):
        if status in report.status and not report.reason:
            return replace(report, reason=status, variable=report.status.index(status))
    return report


def _by_estimator(experiment: Experiment, report: GradientReport) -> GradientReport:
    method, x, automatic, exact = experiment.method, experiment.x0, report.automatic, report.exact
    known = tuple(
        "ok" if exact is not None and status == "unreliable" else status for status in report.status
    )
    if not isinstance(method, Differences):
        assert exact is not None
        return replace(report, gradient=exact, error=abs(exact - exact), status=known)
    advised, evaluator = recommended_delta(automatic, method), Evaluator(experiment)
    delta = advised if experiment.delta == "auto" else np.full(len(x), experiment.delta)
    if method.distribution:
        streams = draws.streams(experiment.seed, draws.Purpose.DIRECTIONS, 1)
        u = method.distribution.draw(streams, experiment.directions, len(x))[None]
        estimate = along_directions(method, evaluator.costs, experiment.variables, delta[:1], u)
    else:
        estimate = along_axes(method.stencil, evaluator.costs, experiment.variables, delta[:, None], 1)
    with evaluator.common_seeds():
        value = estimate(x[:, None])[0][:, 0]
    error = abs(value - automatic.value) + automatic.error if exact is None else abs(value - exact)
    lost = x + method.stencil.unit * delta == x
    one_direction = bool(method.distribution and (len(x) > 1 or method.distribution.excess))
    false_zero = (value == 0) & (abs(automatic.value) > automatic.error)
    if one_direction and value.any():  # a random direction may itself have entries of 0
        false_zero[:] = False
    blind = lost | false_zero
    status = tuple(np.where(blind | ~np.isfinite(error) | one_direction, "unreliable", known).tolist())
    report = replace(report, gradient=value, error=error, delta=delta, status=status)
    if blind.any():
        first = int(blind.argmax())
        suggestion = {"delta": float(f"{advised[first]:.0e}")}
        return replace(
            report,
            reason="delta-lost" if lost[first] else "zero-difference",
            variable=first,
            suggestion=suggestion,
        )
    return replace(report, reason="one-direction") if one_direction else report
