"""The derivative's error against δ."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.analysis.estimator_error import (
    Accuracy,
    ErrorCurves,
    accuracy,
    directions_for,
    error_curve_calls,
    error_curves,
)
from core.derivatives.error_curve import arm_slope
from core.methods.descent.estimators import differences_of
from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.notation import nearest_delta, number
from gftui.jobs.job import Job, JobRunner, Pending
from gftui.jobs.shared import function_key
from gftui.messages.accuracy import explain_accuracy
from gftui.messages.convergence import power_of_delta
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Axis, Curve, Guide, Ink, Mark, Plot, Sheet
from gftui.session.view_state import Span, ViewState
from gftui.views.common import Pin, difference, focus, pins_with_delta

_ARM = 30  # times the least error: a side that rises less is no arm
# Shares of the way along an arm where its slope, and its cause, may be written: the best first.
_NEAR, _FAR = np.array([4, 5, 3, 6, 7, 8, 2, 9, 10]) / 12, np.array([8, 9, 7, 10, 6, 11, 5, 4]) / 12


def estimator_name(experiment: Experiment) -> str:
    return differences_of(experiment, "central").name


def errors_job(experiment: Experiment, x: Array, deltas: Array | None = None) -> Job[ErrorCurves]:
    key = "errors", function_key(experiment), estimator_name(experiment), experiment.batch_size, x.tobytes()
    calls = error_curve_calls(experiment) if experiment.problem.costly else 0
    tried = None if deltas is None else deltas.tobytes()
    return Job(
        (key, tried),
        lambda _: error_curves(experiment, x, deltas),
        experiment.problem,
        calls,
        "the error panel",
    )


def _accuracy(state: ViewState, runner: JobRunner, x: Array) -> Accuracy:
    experiment, (estimator, delta) = state.experiment, difference(state, runner)
    curves = errors_job(experiment, x)
    found = runner.get(curves)
    calls = estimator.stencil.evaluations(directions_for(experiment, estimator)[0].shape[1])
    key = "accuracy", curves.key, estimator, delta
    job = Job(key, lambda _: accuracy(experiment, estimator, delta, x, found), experiment.problem, calls)
    return runner.get(job)


def verdict(state: ViewState, runner: JobRunner) -> tuple[str, Message]:
    x, where = focus(state, runner)
    return explain_accuracy(_accuracy(state, runner, x), where, state.experiment.problem.n)


def _in_window(experiment: Experiment, runner: JobRunner, x: Array, span: Span | None) -> ErrorCurves:
    """Computed afresh for the user's window, if there is one."""
    found = runner.get(errors_job(experiment, x))
    if not (span and span[0] > 0):
        return found
    return runner.get(errors_job(experiment, x, np.geomspace(*span, num=len(found.deltas))))


def _pinned(
    pin: Pin, runner: JobRunner, drawn: list[Curve], span: Span | None
) -> tuple[list[Curve], list[Mark]]:
    """A mark at its δ, on its curve. That is returned too, unless it has been drawn already."""
    found = _in_window(pin.experiment, runner, focus(pin.state, runner)[0], span)
    delta, errors = difference(pin.state, runner)[1], found.errors[estimator_name(pin.experiment)]
    height = np.exp(np.interp(np.log(delta), np.log(found.deltas), np.log(errors), np.nan, np.nan))
    is_new = not any(np.array_equal(curve.y, errors, equal_nan=True) for curve in drawn)
    curve = Curve(pin.label, found.deltas, errors, pin.ink, "dotted", labelled=not np.isfinite(height))
    return [curve] * is_new, [Mark(pin.label, delta, float(height), pin.ink)] * bool(np.isfinite(height))


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    experiment, (x, where) = state.experiment, focus(state, runner)
    found, chosen = runner.get(errors_job(experiment, x)), estimator_name(experiment)
    low, high = found.deltas[0], found.deltas[-1]
    inks = {"forward": Ink.SECOND, "central": Ink.FOURTH} | {chosen: Ink.MAIN}
    drawn = _in_window(experiment, runner, x, span := state.span("δ"))
    curves = [
        Curve(name, drawn.deltas, errors, inks[name], "solid" if name == chosen else "dashed")
        for name, errors in sorted(drawn.errors.items(), key=lambda item: item[0] == chosen)
    ]
    marks = _marks(found, chosen)
    for pin in pins_with_delta(state):
        with suppress(Pending):
            own_curves, own_marks = _pinned(pin, runner, curves, span)
            curves, marks = own_curves + curves, marks + own_marks
    guides = [] if found.sampling is None else [Guide("sampling", "y", found.sampling, Ink.FIFTH)]
    if experiment.uses("delta"):
        delta = difference(state, runner)[1]  # drawn at the edge if it is off the axis
        guides.append(Guide(f"δ = {number(delta, 2)}", "x", float(np.clip(delta, low, high)), Ink.STRONG))
    title = "derivative error by δ" + f" at {where}" * bool(state.cursor)
    across, up = Axis("δ", log=True, span=(low, high)), _error_axis(curves, found.sampling)
    return Sheet((Plot(title, across, up, curves, marks, guides),), _note(found))


def _error_axis(curves: list[Curve], sampling: float | None) -> Axis:
    errors = np.concatenate([*(curve.y for curve in curves), [sampling or np.nan]])
    errors = errors[np.isfinite(errors) & (errors > 0)]
    high = min(float(errors.max()), 1e299) if errors.size else 1.0
    low = max(float(errors.min(initial=high / 10)), high * 1e-24, 1e-299)
    return Axis("error", log=True, span=(10.0 ** np.floor(np.log10(low)), 3 * high), floored=True)


def _marks(found: ErrorCurves, chosen: str) -> list[Mark]:
    """The bottom of the V, and the measured slope and the cause of each of its arms."""
    best, errors, deltas = found.best(chosen), found.errors[chosen], found.deltas
    if best is None:
        return []
    at = int(np.searchsorted(deltas, best))
    marks = [Mark(f"best {number(best)}", best, errors[at], Ink.GOOD, "◆")]
    left = "noise" if found.noisy else "rounding"
    for cause, arm in {left: np.arange(at)[::-1], "truncation": np.arange(at + 1, len(deltas))}.items():
        if len(arm) and errors[arm[2 * len(arm) // 3]] > _ARM * errors[at]:
            slope = round(arm_slope(deltas[arm], errors[arm]), 1)
            for text, ink, shares in (
                (f"∝{power_of_delta(slope)}", Ink.MAIN, _NEAR),
                (cause, Ink.MUTED, _FAR),
            ):
                first, *others = ((deltas[i], errors[i]) for i in arm[(shares * len(arm)).astype(np.intp)])
                marks.append(Mark(text, *first, ink, "", others))
    return marks


def _note(found: ErrorCurves) -> str:
    note = ""
    if found.noise is not None and found.recommended is not None:
        note = f"Measured noise {number(found.noise, 2)}: use δ ≈ {number(found.recommended, 1)}."
    return note + " Reference: the automatic derivative." * found.automatic_reference


def click(state: ViewState, runner: JobRunner, x: float, y: float) -> ViewState:
    return state.showing(replace(state.experiment, delta=nearest_delta(x)))
