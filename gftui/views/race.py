"""All the methods on one problem, with the same number of calls."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from string import ascii_lowercase, digits
from typing import Any, NamedTuple

import numpy as np

from core.analysis.race import allowance, step_price, within
from core.methods.catalogue import METHODS
from core.model.errors import InputError
from core.model.notation import counted, number
from core.model.result import Result
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner, Pending
from gftui.messages.phrases import facing
from gftui.plot.sheet import SERIES, Axis, Curve, Ink, Mark, Plot, Sheet, Stroke, Table, Value
from gftui.plot.table import Precise
from gftui.session.view_state import ViewState
from gftui.views.bounces import outlined
from gftui.views.common import Trace, method_label, pins, pins_left_out
from gftui.views.cost import ROUNDING, cost_axis, cost_curve, floor_of, hold_key, upright

TOLERANCE = 1e-3  # of the way from the starting cost to the lowest
_NEGLIGIBLE = 1e-9  # of the tolerance: a minimum this near to 0 leaves each gap equal to its cost
_TIE_DIGITS = 5  # as many as the table shows
_DECADES = 8  # more would flatten all but the winner
_RANKS = digits[1:] + ascii_lowercase  # one cell each
_STROKES: tuple[Stroke, ...] = ("solid", "dotted", "dashed")
# Each is much like another, and more curves could not be told apart, so these run only when chosen.
_VARIANTS = {"backward", "five-point", "complex-step", "gaussian", "coordinate"}
_OUTLINED = "Bouncing curves are drawn by their worst values."
_SHORTER = {
    "nesterov-momentum": "nesterov-mom.",
    "exact nesterov-momentum": "exact",
    "final cost": "cost",
}


class Rival(NamedTuple):
    name: str
    job: Job[Any] | None  # gives its result; None if it cannot run here
    ink: Ink


def rival_inks(state: ViewState) -> Iterator[Ink]:
    """The inks that no pin uses come first."""
    return cycle(SERIES[1 + len(state.pins) :] + SERIES[1 : 1 + len(state.pins)])


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    current, inks, rivals = state.experiment, rival_inks(state), []
    if current.subject_to:
        raise InputError(
            "Only auto honours constraints, so there is nothing to race. Leave them out to see one."
        )
    calls = allowance(current)
    with suppress(InputError):  # the gradient is not known
        exact = replace(current, method=METHODS["exact"])
        if reference := jobs.reference_for(current) if current.is_descent else exact:
            rivals.append(Rival("exact", jobs.run(within(reference, calls)), Ink.REFERENCE))
    for name, method in METHODS.items():
        if method is current.method:
            rivals.append(Rival(method_label(current), jobs.run(within(current, calls)), Ink.MAIN))
        elif name not in {"exact", *_VARIANTS}:
            with suppress(InputError):  # a descent, where the rule needs a minimum that is not known
                rivals.append(
                    Rival(name, jobs.run(within(replace(current, method=method), calls)), next(inks))
                )
    return race(state, runner, "method", rivals)


def race(state: ViewState, runner: JobRunner, setting: str, rivals: list[Rival]) -> Sheet:
    """Every job is asked for before any is waited for, so that the price of them all can be stated."""
    current, calls = state.experiment, allowance(state.experiment)
    others = [pin for pin in pins(state) if pin.experiment != current]
    rivals = rivals + [Rival(f"pin {p.label}", jobs.run(within(p.experiment, calls)), p.ink) for p in others]
    results: list[Result | None] = [runner.maybe(rival.job) if rival.job else None for rival in rivals]
    shown = [
        Trace(rival.name, _charged(result), rival.ink, _stroke(rival.ink, rivals[:place]))
        for place, (rival, result) in enumerate(zip(rivals, results, strict=True))
        if result
    ]
    if not shown:
        price = f" The race takes up to {sum(r.job.calls for r in rivals if r.job):,} calls in all."
        raise Pending("Waiting for the first run." + price * current.problem.costly)
    shown.sort(key=lambda trace: trace.ink == Ink.MAIN)
    floor, label = floor_of(state, runner, shown)
    surviving = [trace for trace in shown if not trace.result.diverged.all()] or shown
    lowest = min(float(np.fmin.reduce(trace.result.mean)) for trace in surviving) if floor is None else floor
    goal = lowest + TOLERANCE * (float(shown[-1].result.costs[0, 0]) - lowest)
    by_calls, problem = setting == "method", current.problem
    ranked = sorted(zip(rivals, results, strict=True), key=lambda pair: _standing(pair[1], floor, goal))
    offset = floor if floor and abs(floor) > _NEGLIGIBLE * (goal - lowest) else None
    rows = tuple(_row(rival, result, goal, offset) for rival, result in ranked)
    final, calls_to = facing(problem, "final cost"), f"calls to {number(problem.signed(goal), 4)}"
    columns = setting, "α", final, *["gap"] * bool(offset), calls_to, "status"
    curves = [cost_curve(trace, floor, by_calls) for trace in shown]
    if not (by_calls or state.span("iteration")):
        curves = outlined(curves)
    framed = [cost_curve(trace, floor, by_calls) for trace in surviving]
    up = cost_axis(framed, floor, label, (setting, hold_key(state)), _DECADES)
    ranks = tuple(_RANKS[: len(ranked)])
    plot = _plot(
        curves, up, by_calls, {rival.name: rank for (rival, _), rank in zip(ranked, ranks, strict=True)}
    )
    plot = replace(plot, title=f"{counted(calls, 'call')} each{', α tuned' * (not by_calls)}: {plot.title}")
    # Methods share the α that is on its slider. Where there is a gap, the costs differ only in late digits.
    wanted = {"gap" if offset else final, calls_to} | (set() if by_calls else {"α"})
    essential = tuple(i for i, title in enumerate(columns) if title in wanted)
    table = Table(columns, rows, tuple(rival.ink for rival, _ in ranked), ranks, essential)
    extra = "δ auto measures f first, and those calls come on top." * (
        current.delta == "auto" and not current.budget
    )
    bounces = f" {_OUTLINED}" * any(curve.outline is not None for curve in curves)
    return Sheet(
        (upright(plot, state),),
        (extra + bounces + pins_left_out(state)).strip(),
        table,
        "/ shows the table again." if state.panel else "/ shows the plot alone.",
        shorter=_SHORTER,
    )


def _stroke(ink: Ink, earlier: list[Rival]) -> Stroke:
    """There are more rivals than inks, so those that share one differ in stroke."""
    if ink in (Ink.MAIN, Ink.REFERENCE):
        return "solid" if ink == Ink.MAIN else "dashed"
    return _STROKES[sum(rival.ink == ink for rival in earlier) % len(_STROKES)]


def _charged(result: Result) -> Result:
    """With the exact gradient's steps counted at their price."""
    if result.experiment.method.name != "exact":
        return result
    return replace(result, calls=np.arange(result.iterations + 1.0) * step_price(result.experiment))


def _plot(curves: list[Curve], up: Axis, by_calls: bool, ranks: dict[str, str]) -> Plot:
    """Each curve carries its rank, which tells it from the others without colour."""
    unit, (low, high) = "evaluations" if by_calls else "iteration", up.span or (-np.inf, np.inf)
    curves = [replace(curve, x=np.maximum(curve.x, by_calls)) for curve in curves]
    ends = []
    for curve in sorted(curves, key=lambda curve: ranks[curve.label]):
        # The floor is crowded at its end, so a rank goes where its curve lands. Or else where it leaves.
        inside = np.flatnonzero((low < curve.y) & (curve.y <= high))
        at = inside[-1] if len(inside) else 0
        at += bool(up.floored and at + 1 < len(curve.y) and curve.y[at + 1] <= low)
        ends.append(Mark(curve.label, curve.x[at], curve.y[at], curve.ink, ranks[curve.label], slides=True))
    across = Axis(unit, log=by_calls, span=(by_calls, max(2, *(c.x[-1] for c in curves))), whole=True)
    return Plot(f"{up.label} by {unit}", across, up, curves, ends)


def _standing(result: Result | None, floor: float | None, goal: float) -> tuple[float, float]:
    """By final cost, so that a short screen leaves out the losers. A tie goes to the quickest."""
    if result is None or result.diverged.all():
        return np.inf, np.inf
    cost, needed = float(result.mean[-1]), _calls_to(result, goal)
    gap = cost if floor is None else float(f"{_gap(cost, floor):.{_TIE_DIGITS}g}")
    return gap, np.inf if needed is None else needed


def _gap(cost: float, floor: float) -> float:
    return 0.0 if cost - floor < ROUNDING * abs(floor) else cost - floor


def _calls_to(result: Result, goal: float) -> int | None:
    first = result.first_within(0, goal)
    return None if first is None else round(_charged(result).calls[first])


def _row(rival: Rival, result: Result | None, goal: float, floor: float | None) -> tuple[Value, ...]:
    """It has the gap to the floor, unless that would only repeat the cost."""
    if result is None:
        return rival.name, *[None] * (3 + bool(floor)), "waiting" if rival.job else "needs the minimum"
    needed, cost, experiment = _calls_to(result, goal), float(result.mean[-1]), result.experiment
    status = "running" if result.status == "interrupted" else result.status
    alpha = experiment.alpha if experiment.uses("alpha") else None
    costs = [experiment.problem.signed(cost), *([Precise.of(_gap(cost, floor), 2)] if floor else [])]
    return rival.name, alpha, *(each if np.isfinite(cost) else None for each in costs), needed, status
