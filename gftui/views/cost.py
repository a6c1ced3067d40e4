"""The cost curves."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from core.model.arrays import Array
from core.model.experiment import Experiment
from gftui.jobs import shared as jobs
from gftui.jobs.job import JobRunner
from gftui.messages.phrases import gap_label
from gftui.plot.sheet import Axis, Curve, Guide, Ink, Plot, Sheet
from gftui.session.view_state import ViewState, same_function
from gftui.views.common import Trace, traces

ROUNDING = 1e-15
LOG_RANGE = 30  # times, between the highest and the lowest of positive costs, from which an axis is log
_DECADES = 20  # the most that the axis shows
_NOISY_DECADES = 3  # under noise the axis grows by so many at a time, from twice as many


def floor_of(state: ViewState, runner: JobRunner, shown: list[Trace]) -> tuple[float | None, str]:
    """What to subtract from costs, and the name of what is left."""
    experiment, known = state.experiment, state.experiment.known_minimum
    if state.raw_cost:
        return None, "cost"
    to_find = known is None and not experiment.problem.costly
    floor = runner.get(jobs.lowest(experiment))[1] if to_find else known
    reached = min(float(np.fmin.reduce(trace.result.end_costs)) for trace in shown)
    if floor is None or reached < floor - 1e-9 * max(abs(floor), abs(shown[-1].result.costs[0, 0] - floor)):
        return None, "cost"
    return floor, "cost − minimum" if known is not None else "cost − lowest found"


def _floors(state: ViewState, runner: JobRunner, shown: list[Trace]) -> tuple[list[float | None], str]:
    """Each function has a minimum of its own. If one has none, all the costs are shown as they are."""
    found = []
    for trace in shown:
        own = trace.result.experiment
        alike = [other for other in shown if same_function(other.result.experiment, own)]
        owner = state if same_function(own, state.experiment) else replace(state, experiment=own)
        found.append(floor_of(owner, runner, alike))
    floors, labels = zip(*found, strict=True)
    if None in floors:
        return [None] * len(shown), "cost"
    return list(floors), labels[0] if len(set(labels)) == 1 else "cost − lowest found"


def cost_axis(curves: list[Curve], floor: float | None, label: str, hold: Hashable, decades: int) -> Axis:
    """From the start down to the lowest cost. A curve that diverges leaves at the top."""
    top = max(float(np.fmax.reduce(curve.y[:1])) for curve in curves)
    values = np.concatenate([curve.y for curve in curves])
    values = values[np.isfinite(values)]
    if not values.size:
        return Axis(label)
    low, high = float(values.min()), float(values.max())
    if not (top > 0 and (floor is not None or 0 <= LOG_RANGE * low < top)):
        fall = top - low or abs(top) or 1.0
        return Axis(label, span=(low - 0.04 * fall, min(high, top + fall) + 0.04 * fall), hold=hold)
    low = max(float(values[values > 0].min()), top * 10.0**-decades, ROUNDING * abs(floor or 0), 1e-300)
    bottom, roof = np.floor(np.log10(min(low, top / 3))), np.log10(min(high, 100 * top)) + 0.1
    return Axis(label, log=True, span=(10.0**bottom, 10.0 ** min(roof, 300)), floored=True, hold=hold)


def cost_curve(trace: Trace, floor: float | None, by_evaluations: bool, band: bool = False) -> Curve:
    result, offset = trace.result, floor or 0.0
    x: Array = result.calls if by_evaluations else np.arange(result.iterations + 1.0)
    curve = Curve(trace.label, x, result.mean - offset, trace.ink, trace.stroke)
    if band and result.costs.shape[1] > 1:
        # A deviation is often larger than the mean, and a log axis has no zero: stop at the lowest run.
        low = np.maximum(curve.y - result.std, result.lowest - offset)
        return replace(curve, label=f"{trace.label} ± sd", band=(low, curve.y + result.std))
    return curve


def upright(plot: Plot, state: ViewState) -> Plot:
    """Where f is maximised, a plot of the cost shows f, or how far f is below its highest."""
    if not state.experiment.problem.maximize:
        return plot
    label = gap_label(state.experiment.problem, plot.y.label)
    plot = replace(plot, title=plot.title.replace(plot.y.label, label), y=replace(plot.y, label=label))
    if label != "f":
        return plot
    span = None if plot.y.log or not plot.y.span else (-plot.y.span[1], -plot.y.span[0])
    curves = [replace(c, y=-c.y, band=c.band and (-c.band[1], -c.band[0])) for c in plot.curves]
    curves = [c if c.outline is None else replace(c, outline=-c.outline) for c in curves]
    marks = [replace(mark, y=-mark.y) for mark in plot.marks]
    return replace(plot, y=Axis(label, span=span, hold=plot.y.hold), curves=curves, marks=marks)


def hold_key(state: ViewState) -> Hashable:
    """What must stay the same for axes to hold still. Tuning is not part of it."""
    e = state.experiment
    return state.pins, e.problem, e.start, e.method, e.rule, e.iters, e.budget, e.noise, e.bounds


def _decades(experiment: Experiment, curves: list[Curve]) -> int:
    """No tuning takes a noisy run as low as exact descent goes, so that does not stretch the axis."""
    if not (experiment.noise or experiment.batch_size):
        return _DECADES
    own = [curve.y for curve in curves if curve.ink != Ink.REFERENCE]  # none, until the run has begun
    fall = np.log10(max(y[0] for y in own) / min(np.fmin.reduce(y) for y in own)) if own else 0
    steps = np.maximum(np.ceil((fall + 0.5) / _NOISY_DECADES), 2)
    return int(np.fmin(steps * _NOISY_DECADES, _DECADES))


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    experiment, shown = state.experiment, traces(state, runner, any_function=True)
    floors, label = _floors(state, runner, shown)
    by_evaluations = state.by_evaluations or not experiment.is_descent
    curves = [
        cost_curve(trace, floor, by_evaluations, band=trace.ink == Ink.MAIN)
        for trace, floor in zip(shown, floors, strict=True)
    ]
    unit, each = "iteration", 1
    if by_evaluations:
        unit, each = "evaluations", max(1, experiment.plan.evaluations_per_step)
        for i, curve in enumerate(curves):
            if len(curve.x) > 1 and not curve.x[-1]:  # the exact gradient takes none: charge it the method's
                x = np.arange(len(curve.x), dtype=float) * each
                curves[i] = replace(curve, label=f"{curve.label}, step for step", x=x)
    guides = []
    if state.cursor is not None and shown[-1].ink == Ink.MAIN:
        guides.append(Guide(f"{state.cursor:,}", "x", curves[-1].x[min(state.cursor, len(curves[-1].x) - 1)]))
    last = max(1, experiment.plan.steps * each, *(curve.x[-1] for curve in curves))
    across = Axis(unit, span=(0, last), whole=True)
    up = cost_axis(curves, floors[-1], label, hold_key(state), _decades(experiment, curves))
    return Sheet((upright(Plot(f"{label} by {unit}", across, up, curves, guides=guides), state),))


def click(state: ViewState, runner: JobRunner, x: float, y: float) -> ViewState:
    """Moves the cursor."""
    result = runner.get(jobs.run(state.experiment))
    by_evaluations = (state.by_evaluations or not state.experiment.is_descent) and result.calls[-1]
    iteration = int(np.searchsorted(result.calls, x)) if by_evaluations else round(x)
    return replace(state, cursor=min(iteration, result.iterations))
