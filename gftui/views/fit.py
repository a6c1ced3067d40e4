"""A model with its data and what is left over, or the residuals that code gives."""

from dataclasses import replace

import numpy as np

from core.analysis.fit_summary import (
    FitSummary,
    Uncertainty,
    summarise,
    summarise_residuals,
    summarise_result,
)
from core.analysis.likelihood import check_errors_apply
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.fit import Fit
from core.model.notation import counted
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.jobs.likelihood import errors_job
from gftui.messages import likelihood
from gftui.messages.fits import about_errors, quality, strongest_correlations, undetermined
from gftui.plot.sheet import Axis, Curve, Guide, Ink, Plot, Sheet, Table
from gftui.plot.table import Precise
from gftui.session.view_state import Span, ViewState
from gftui.views.common import focus, pins

_ERROR_DIGITS = 3
_ZERO = Guide("", "y", 0, Ink.FAINT)
_SHORTER = {"parameter": "", "standard error": "±"}
_NEEDS_RESIDUALS = (
    'This view needs a model and data, as in gftui "y ~ a*exp(-b*x)" --data FILE, or residuals from code. '
    "For a likelihood, start with --errors nll or chi2."
)


def _fitted(fit: Fit, parameters: Array, summary: FitSummary, span: Span | None) -> Sheet:
    predicted = fit.predict(parameters)
    if len(fit.predictors) == 1:
        name = fit.predictors[0]
        x = fit.columns[name]
        low, high = span or (x.min(), x.max())
        smooth = np.linspace(low, high, 300)
        model = Curve("model", smooth, fit.predict(parameters, {name: smooth}))
    else:
        name, x = "the model", predicted
        ends = np.array([fit.observed.min(), fit.observed.max()])
        model = Curve("a perfect fit", ends, ends)
    data = Curve("data", x, fit.observed, Ink.SECOND, "points")
    residuals = Curve("residuals", x, fit.observed - predicted, Ink.SECOND, "points", labelled=False)
    above = Plot(f"{fit.response} by {name}", Axis(name), Axis(fit.response), (data, model))
    below = Plot("residuals", Axis(name), Axis("data − model"), (residuals,), guides=(_ZERO,))
    note = f"{counted(summary.rows, 'row')}: {quality(summary)}."
    return Sheet((above, below), note, parameter_table(fit.parameters, parameters, summary), shorter=_SHORTER)


def parameter_table(names: tuple[str, ...], parameters: Array, summary: Uncertainty) -> Table:
    errors = [
        "at a bound" if held else Precise.of(error, _ERROR_DIGITS) if np.isfinite(error) else None
        for error, held in zip(summary.standard_errors, summary.held, strict=True)
    ]
    rows = tuple(zip(names, map(Precise.of, parameters, summary.digits), errors, strict=True))
    return Table(("parameter", "value", "standard error"), rows)


def _with_pins(plot: Plot, fit: Fit, state: ViewState, runner: JobRunner) -> Plot:
    """Each pinned model of the same two columns, where its run ends."""
    *data, model = plot.curves
    for pin in pins(state, any_function=True) if len(fit.predictors) == 1 else ():
        other = pin.experiment.problem.fit
        comparable = other and (other.response, other.predictors) == (fit.response, fit.predictors)
        if other and comparable and (result := runner.maybe(jobs.run(pin.experiment))):
            y = other.predict(result.x, {fit.predictors[0]: model.x})
            data.append(
                Curve(pin.label, model.x, y, pin.ink if pin.ink != Ink.SECOND else Ink.STRONG, "dashed")
            )
    return replace(plot, curves=(*data, model))


def check_residuals(experiment: Experiment) -> None:
    """Before a run is spent on it. Only a call shows whether code gives any, and that is the run's first."""
    (problem := experiment.problem).learn_outputs(experiment.x0)
    if not (problem.fit or problem.residuals_of):
        raise InputError(_NEEDS_RESIDUALS)


def _of_code(state: ViewState, runner: JobRunner) -> Sheet:
    """The residuals in their order. Those at the end of `auto` are known; any others take one call."""
    experiment, problem = state.experiment, state.experiment.problem
    result = runner.get(jobs.run(experiment), whole=True)
    if not (residuals_of := problem.residuals_of):
        raise InputError(_NEEDS_RESIDUALS)
    x, evidence = result.x if state.cursor is None else focus(state, runner)[0], result.verdict.evidence

    def call(_: object) -> Array:
        return residuals_of(x[:, None], Evaluator(experiment, noisy=False).outputs(x[:, None]))[:, 0]

    if evidence and evidence.local and np.array_equal(x, result.x):
        residuals, summary = evidence.local.residual, summarise_result(result)
    else:
        residuals = runner.get(Job(("residuals", problem, x.tobytes()), call, problem, calls=1))
        summary = summarise_residuals(experiment, x, residuals)
    curve = Curve(
        "residuals", np.arange(1.0, len(residuals) + 1), residuals, Ink.SECOND, "points", labelled=False
    )
    plot = Plot("residuals", Axis("number", whole=True), Axis("residual"), (curve,), guides=(_ZERO,))
    notes = {
        counted(summary.rows, "residual"): quality(summary),
        "Standard errors": about_errors(result, summary),
        "Correlations": strongest_correlations(problem.names, summary),
        "Undetermined": undetermined(problem.names, summary),
    }
    return Sheet((plot,), _sentences(notes), parameter_table(problem.names, x, summary))


def _of_likelihood(state: ViewState, runner: JobRunner, kind: str) -> Sheet:
    """The parameters at the end of the run, with the errors that the Hessian gives them."""
    check_errors_apply(state.experiment, kind)
    problem, result = state.experiment.problem, runner.get(jobs.run(state.experiment), whole=True)
    errors = runner.get(errors_job(result, kind))
    notes = {
        "Standard errors": likelihood.about_errors(errors, problem),
        "Correlations": strongest_correlations(problem.names, errors.uncertainty),
        "Undetermined": likelihood.undetermined(errors, problem),
    }
    return Sheet((), _sentences(notes), parameter_table(problem.names, result.x, errors.uncertainty))


def _sentences(notes: dict[str, str]) -> str:
    return " ".join(
        f"{name}: {text}" + "." * (not text.endswith("…")) for name, text in notes.items() if text
    )


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    problem, fit = state.experiment.problem, state.experiment.problem.fit
    if state.errors:
        return _of_likelihood(state, runner, state.errors)
    if fit is None and not problem.costly:
        raise InputError(_NEEDS_RESIDUALS)
    if fit is None:
        return _of_code(state, runner)
    experiment, result = state.experiment, runner.get(jobs.run(state.experiment))
    x = result.x if state.cursor is None else focus(state, runner)[0]
    reason = result.verdict.reason if np.array_equal(x, result.x) else None
    span = state.span(fit.predictors[0]) if fit.predictors else None

    def sheet(_: object) -> Sheet:
        return _fitted(fit, x, summarise_result(result) if reason else summarise(experiment, x, False), span)

    found = runner.get(Job(("fitted", problem, experiment.bounds, x.tobytes(), reason, span), sheet))
    return replace(found, plots=(_with_pins(found.plots[0], fit, state, runner), *found.plots[1:]))
