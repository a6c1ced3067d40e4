"""The function that a difference really descends: f averaged between the probes.

The estimate (f(x+δ) − f(x))/δ is the exact slope of the mean of f over [x, x+δ]. With several
variables no single such function need exist, so it is drawn along one coordinate.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from core.derivatives.stencils import CENTRAL, Stencil
from core.model.arrays import Array
from core.model.notation import number
from gftui.jobs import shared as jobs
from gftui.jobs.job import JobRunner, Pending
from gftui.messages.accuracy import explain_shift
from gftui.messages.phrases import facing
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.session.view_state import Span, ViewState
from gftui.views.common import difference, held_fixed, in_deltas, left_out, pins_with_delta, round_reach
from gftui.views.landscape import lowest_point

_SPAN_POINTS, _MOST_DELTAS = 1000, 50_000  # for the user's window: pairs of points, and δs to each side
_POINTS_PER_DELTA = (128, 8)  # as a rule, and on a black box
_ROOM = 4.6  # δs to each side, before rounding down
_MOST_WIDENING = 100  # of a window, for a pin's larger δ: the points needed grow with it


class Smoothed(NamedTuple):
    stencil: Stencil
    centre: Array  # the minimum of f
    offsets: Array  # from it, along the coordinate
    f: Array
    smoothed: Array
    costs: Array  # the same, or its negative where f is maximised

    def lowest(self) -> tuple[float, float]:
        """How far the smoothed function's minimum is beside and above f at the centre; NaN if it has none."""
        at = int(np.where(np.isnan(self.costs), np.inf, self.costs).argmin())
        if not (0 < at < len(self.f) - 1 and np.isfinite(self.smoothed[at - 1 : at + 2]).all()):
            return np.nan, np.nan
        return float(self.offsets[at]), float(self.smoothed[at]) - self.base

    @property
    def base(self) -> float:
        return float(self.f[len(self.f) // 2])


def smooth(state: ViewState, runner: JobRunner, widest: float = 0.0, span: Span | None = None) -> Smoothed:
    """Over a window that suits its δ, or the widest δ that it is drawn with; or else over the span."""
    experiment, i = state.experiment, state.coordinates[0]
    (estimator, delta), centre = difference(state, runner, i), lowest_point(state, runner)
    stencil = estimator.stencil
    if stencil.imaginary or (estimator.distribution and not estimator.distribution.on_axes):
        stencil = CENTRAL  # u is as often negative as positive; and a complex step averages off the axis
    centre = experiment.x0 if centre is None else centre
    count = _POINTS_PER_DELTA[experiment.problem.costly]
    widest = min(max(delta, widest), _MOST_WIDENING * delta)
    count = 2 * max(1, int(count * delta / widest) // 2)  # even, so that a shift of δ/2 is on the grid
    width = round_reach(_ROOM * widest)
    if span and not experiment.problem.costly:
        width = min(max(map(abs, span)), _MOST_DELTAS * delta)
        count = 2 * int(np.clip(_SPAN_POINTS * delta / width, 1, _SPAN_POINTS))
    half = int(count * width / delta) if delta > 1e-300 else count
    rear, front = count * min(stencil.offsets), count * max(stencil.offsets)
    offsets = np.arange(rear - half, front + half + 1, dtype=float) * (delta / count)
    f = runner.get(jobs.slice_job(experiment, centre, i, centre[i] + offsets))
    # A point weighs as much as all the probes beyond it. The halves make this the trapezoidal rule.
    beyond = np.heaviside(count * np.array(stencil.offsets) - np.arange(rear, front + 1)[:, None], 0.5)
    kernel, shown = beyond @ stencil.weights / count, slice(-rear, len(f) - front)
    smoothed = np.correlate(f, kernel, "valid")
    return Smoothed(stencil, centre, offsets[shown], f[shown], smoothed, experiment.problem.signed(smoothed))


def _widest(state: ViewState, runner: JobRunner) -> float:
    states = state, *(pin.state for pin in pins_with_delta(state))
    return max(difference(each, runner, each.coordinates[0])[1] for each in states)


def verdict(state: ViewState, runner: JobRunner) -> tuple[str, Message]:
    i, found = state.coordinates[0], smooth(state, runner, _widest(state, runner))
    name, delta = state.experiment.problem.names[i], difference(state, runner, i)[1]
    status, message = explain_shift(found.stencil.name, delta, name, found.lowest()[0])
    return status, Message(*(facing(state.experiment.problem, part) for part in message))


def _pinned(state: ViewState, runner: JobRunner, span: Span | None) -> tuple[list[Curve], list[Mark]]:
    """Each pin's smoothed function and its minimum, measured from the minimum of its own f."""
    curves, marks, widest = [], [], _widest(state, runner)
    for pin in pins_with_delta(state):
        with suppress(Pending):
            found = smooth(pin.state, runner, widest)
            drawn = smooth(pin.state, runner, widest, span)
            curves.append(Curve(pin.label, drawn.offsets, drawn.smoothed - found.base, pin.ink, "dotted"))
            marks.append(Mark("", *found.lowest(), pin.ink))
    return curves, marks


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    experiment, i = state.experiment, state.coordinates[0]
    found = smooth(state, runner, _widest(state, runner))
    name, centre, stencil = experiment.problem.names[i], found.centre[i], found.stencil
    shift, rise = found.lowest()
    origin = f", measured from {name} = {number(centre, 4)}" if centre or found.base else ""
    across = f"{name} {'+' if centre < 0 else '−'} {number(abs(centre), 4)}" if centre else name
    drawn = smooth(state, runner, span=span) if (span := state.span(across)) else found
    plain = Curve("f", drawn.offsets, drawn.f - found.base, Ink.REFERENCE, "dashed")
    smoothed = Curve("smoothed", drawn.offsets, drawn.smoothed - found.base)
    pinned, minima = _pinned(state, runner, span)
    plot = Plot(
        facing(experiment.problem, "the function really minimised") + origin,
        Axis(across, span=(found.offsets[0], found.offsets[-1])),
        Axis(f"f − {number(found.base, 4)}" if found.base else "f"),
        (plain, *pinned, smoothed),
        (
            *minima,
            Mark("", 0, 0, Ink.GOOD, "✚"),
            Mark(facing(experiment.problem, "its minimum"), shift, rise, Ink.MAIN),
        ),
    )
    ends = f"{name}{in_deltas(min(stencil.offsets))} to {name}{in_deltas(max(stencil.offsets))}"
    mean = "the mean" if len(stencil.offsets) == 2 else "a weighted mean"
    note = f"A {stencil.name} difference is the exact slope of {mean} of f from {ends}. "
    moved = f"is shifted by {number(shift, 2)}" if shift else "is not shifted"
    note += facing(
        experiment.problem, "That has no minimum here." if np.isnan(shift) else f"Its minimum {moved}."
    )
    if (method := experiment.method.name) != stencil.name:
        averages = (distribution := difference(state, runner, i)[0].distribution) and distribution.reach == 1
        note += f" Along one axis, {method} averages to this." if averages else f" {method} is not drawn."
    return Sheet((plot,), note + left_out(experiment) + held_fixed(experiment, found.centre, i))
