"""Along one coordinate: the tangent and the secant, and the estimated derivative against the exact one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.model.arrays import Array
from core.model.notation import counted, number
from gftui.jobs import shared as jobs
from gftui.jobs.job import Immediate, Job, JobRunner
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.session.view_state import Span, ViewState
from gftui.views.common import Pin, difference, focus, held_fixed, in_deltas, left_out, pins, round_reach
from gftui.views.landscape import f_axis, lowest_point, section

_LEAST_SPAN = 1e-11  # of the slope's size: a shorter axis would magnify rounding
_ROOM = 5  # the frame is the round distance below this many times the farthest probe's
# Gaps between f and its tangent, as shares of the tangent's rise: mere rounding, and wide enough to see.
_ROUNDING_GAP, _VISIBLE_GAP = 1e-9, 0.1
_VISIBLE_ERROR = 0.1  # of the slope: an error that shows in the plot of the derivative
_FAR_WORSE = 10  # the minimum is shown in place of x if the error there is this many times larger


def exact_slopes(state: ViewState, runner: JobRunner, through: Array, x: Array) -> Array | None:
    problem, i = state.experiment.problem, state.coordinates[0]

    def compute(_: object) -> Array | None:
        points = np.repeat(through[:, None], len(x), axis=1)
        points[i] = x
        return problem.gradient(points)[i].copy() if problem.gradient else None

    return runner.get(Job(("slopes", problem, i, np.delete(through, i).tobytes(), x.tobytes()), compute))


def secant(state: ViewState, runner: JobRunner, at: Array) -> tuple[Array, Array, float]:
    """x and then the stencil's other probes, their costs, and the estimate of the slope."""
    i = state.coordinates[0]
    estimator, delta = difference(state, runner, i)
    stencil = estimator.stencil
    x = at[i] + delta * np.array([0, *stencil.moves])
    if stencil.imaginary:  # its probe is off the plot
        here, probed = (
            runner.get(jobs.slice_job(state.experiment, at, i, x[:1] + move), whole=True)
            for move in (0, 1j * delta)
        )
        return x[:1], here, float(stencil.slope(probed, delta))
    f = runner.get(jobs.slice_job(state.experiment, at, i, x), whole=True)
    return x, f, float(stencil.slope(f[-len(stencil.offsets) :], delta))


def _secant_line(state: ViewState, runner: JobRunner, at: Array, x: Array) -> Array:
    probed = slice(-len(difference(state, runner, state.coordinates[0])[0].stencil.offsets), None)
    probes, costs, slope = secant(state, runner, at)
    return np.asarray(costs[probed].mean() + slope * (x - probes[probed].mean()))


def secant_plot(
    state: ViewState, runner: JobRunner, at: Array, span: Span, others: Sequence[Pin] = ()
) -> Plot:
    """Where f, the tangent and the secant would lie on one another, the tangent is taken off all three."""
    i = state.coordinates[0]
    name, stencil = state.experiment.problem.names[i], difference(state, runner, i)[0].stencil
    (x, f), (probes, costs, _) = section(state, runner, at, span), secant(state, runner, at)
    true = exact_slopes(state, runner, at, at[i : i + 1])
    curves = [Curve("f", x, f, Ink.STRONG)]
    for pin in others:
        if pin.experiment.problem is state.experiment.problem:
            curves.append(Curve(pin.label, x, _secant_line(pin.state, runner, at, x), pin.ink, "dotted"))
    line = "secant" if len(stencil.offsets) == 2 else "estimate"
    curves.append(Curve(line, x, _secant_line(state, runner, at, x)))
    title, label = f"f, tangent and {line} by {name}", "f"
    if true is not None:
        tangent, at_probes = (costs[0] + true * (points - at[i]) for points in (x, probes))
        curves.insert(1, Curve("tangent", x, tangent, Ink.REFERENCE, "dashed"))
        if _ROUNDING_GAP < abs(costs - at_probes).max() / abs(at_probes - costs[0]).max() < _VISIBLE_GAP:
            curves, costs = [replace(curve, y=curve.y - tangent) for curve in curves], costs - at_probes
            title, label = f"f − tangent by {name}", "f − tangent"
    moves = zip(stencil.moves, probes[1:], costs[1:], strict=False)
    marks = [Mark(in_deltas(move), probe, cost, Ink.MAIN, "◆") for move, probe, cost in moves]
    marks.append(Mark("", at[i], costs[0]))
    return Plot(
        title, Axis(name, span=span), f_axis(np.append(curves[0].y, curves[-1].y), label), curves, marks
    )


def _frame(states: list[ViewState], runner: JobRunner, centre: float) -> Span:
    """With room for every probe, in steps that let the axis hold still for a while."""
    found = [difference(state, runner, state.coordinates[0]) for state in states]
    reach = max(estimator.stencil.reach * delta for estimator, delta in found)
    half = round_reach(max(_ROOM * reach, 1e-14 * abs(centre)))
    return centre - half, centre + half


def _slopes(state: ViewState, runner: JobRunner, at: Array, span: Span) -> tuple[Array, Array, Array | None]:
    """Points across the span, and the estimated and the exact slope at each."""
    estimator, delta = difference(state, runner, state.coordinates[0])
    stencil = estimator.stencil
    sections = [section(state, runner, at, span, stencil.unit * offset * delta) for offset in stencil.offsets]
    x = sections[0][0]
    return x, stencil.slope((costs for _, costs in sections), delta), exact_slopes(state, runner, at, x)


def _slopes_axis(states: list[ViewState], runner: JobRunner, at: Array, lowest: Array | None) -> Axis:
    """Round x, unless the estimate is far worse round the minimum, as it is at a kink."""
    state, i = states[0], states[0].coordinates[0]
    problem = state.experiment.problem
    here = Axis(problem.names[i], span=_frame(states, runner, at[i]))
    if lowest is None or not here.span or here.span[0] < lowest[i] < here.span[1]:
        return here
    there, errors = _frame(states, runner, lowest[i]), []
    for span in (here.span, there):
        _, estimate, exact = _slopes(state, runner, at, span)
        assert exact is not None
        errors.append(np.fmax.reduce(abs(estimate - exact)))
    visible = errors[1] > _VISIBLE_ERROR * np.fmax.reduce(abs(estimate))
    worse = visible and errors[1] > _FAR_WORSE * errors[0]
    return Axis(f"{here.label} near the minimum", span=there) if worse else here


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    at, where = focus(state, runner)
    experiments, problem = (state.experiment, *state.pins), state.experiment.problem
    lowest = None if problem.costly or problem.gradient is None else lowest_point(state, runner)
    if any(e.problem.costly or e.problem.samples or e.delta == "auto" for e in experiments):
        return _sheet(state, runner, at, where, lowest)
    # Its dozen sections depend on one another, and as jobs of their own each would wait for a paint.
    key = "slope", experiments, state.coordinates, state.window, state.anchor, at.tobytes(), where
    return runner.get(Job(key, lambda _: _sheet(state, Immediate(), at, where, lowest)))


def _sheet(state: ViewState, runner: JobRunner, at: Array, where: str, lowest: Array | None) -> Sheet:
    experiment, i = state.experiment, state.coordinates[0]
    name = experiment.problem.names[i]
    others = [pin for pin in pins(state, True) if pin.experiment.problem.names == experiment.problem.names]
    states, estimator = [state, *(pin.state for pin in others)], difference(state, runner, i)[0]
    across = _slopes_axis(states, runner, at, lowest)
    span = state.span(across.label) or across.span
    assert span
    x, estimate, exact = _slopes(state, runner, at, span)
    slopes = [] if exact is None else [Curve("exact", x, exact, Ink.REFERENCE, "dashed")]
    errors = [Curve("zero", np.array(span), np.zeros(2), Ink.FAINT, "sparse", labelled=False)]
    for pin in others:
        along, theirs, truth = _slopes(pin.state, runner, at, span)
        slopes.append(Curve(pin.label, along, theirs, pin.ink, "dotted"))
        if truth is not None:
            errors.append(Curve(pin.label, along, theirs - truth, pin.ink, "dotted"))
    slopes.append(Curve(estimator.stencil.name, x, estimate))
    least = _LEAST_SPAN * float(np.median(np.nan_to_num(abs(estimate))))
    hold = experiment.problem, estimator, span, at.tobytes()
    up = Axis("derivative", hold=hold, least=least)
    plots = [  # the first is framed for the present δ alone: in a pin's wider frame its secant is the tangent
        secant_plot(state, runner, at, state.span(name) or _frame([state], runner, at[i]), others),
        Plot(up.label + across.label.removeprefix(name), across, up, slopes),
    ]
    value = number(secant(state, runner, at)[2], 6)
    lead = f"At {where}, {estimator.stencil.name} estimates the slope along {name} as"
    note = f"{lead} {value}"
    true = exact_slopes(state, runner, at, at[i : i + 1])
    if exact is not None and true is not None:
        errors.append(Curve("error", x, estimate - exact, labelled=False))
        up = Axis("error", hold=hold, least=least)
        plots.append(Plot("estimate − exact", across, up, errors, optional=True))
        note += f"; it is {number(true[0], 6)}"
    note += f".{left_out(experiment)}{held_fixed(experiment, at, i)}"
    if missing := len(state.pins) - len(others):
        note += f" Not shown: {counted(missing, 'pin')} with other variables."
    shorter = {lead: "The estimate is", "; it is": "; the slope is"}
    shorter["derivative near the minimum"] = "slope at minimum"
    return Sheet(tuple(plots), note, hint="/ shows each plot alone.", shorter=shorter)
