"""Views turn a view state into a sheet. Each is the module of its name in `VIEWS`, imported on first use.

It has `draw(state, runner)`, and may have `click(state, runner, x, y)` and `nudge(state, runner, right, up)`,
which give the state that follows. One that is about the derivative may have its own `verdict(state, runner)`.
The user's window is put on its axes here. A view that samples a function
asks `state.span(label)` where to do so.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from core.model.errors import InputError
from core.model.notation import counted
from gftui.jobs.job import JobRunner
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Axis, Plot, Sheet
from gftui.session.view_state import ViewState, axis_name, window_key
from gftui.views.log_scale import logarithmic, on_log_axes

_ABOUT_SLOPES = ("steps", "slope", "smoothed")  # these show where f alone would lead
_ABOUT_RUNS = (
    "cost",
    "map",
    "race",
    "rules",
    "auto",
    "fit",
)  # the others are worked out in ln x, under --log


def hook(view: str, name: str) -> Callable[..., Any] | None:
    return getattr(import_module(f"gftui.views.{view}"), name, None)


@np.errstate(all="ignore")
def derivative_verdict(view: str, state: ViewState, runner: JobRunner) -> tuple[str, Message]:
    """A status and its sentence. As a rule they are those of the error view."""
    verdict = hook(view, "verdict") or import_module("gftui.views.error").verdict
    found: tuple[str, Message] = verdict(*logarithmic(state, runner))
    return found


@np.errstate(all="ignore")  # a sheet may hold any number
def draw(view: str, state: ViewState, runner: JobRunner) -> Sheet:
    if view != state.view:  # it is beside the chosen view, or in its place
        state = replace(state, view=view, panel=None)
    drawn = import_module(f"gftui.views.{view}").draw
    if view in _ABOUT_RUNS:
        return arranged(drawn(state, runner), state)
    sheet = on_log_axes(drawn(*logarithmic(state, runner)), state.experiment)
    if state.experiment.subject_to and view in _ABOUT_SLOPES:
        sheet = replace(sheet, note=f"{sheet.note} These slopes know nothing of the constraints.".strip())
    return arranged(sheet, state)


def arranged(sheet: Sheet, state: ViewState) -> Sheet:
    """In the user's window, with the one plot that was asked for, and a figure's title and size."""
    plots, note, table = tuple(_framed(plot, state) for plot in sheet.plots), sheet.note, sheet.table
    names = dict.fromkeys(axis_name(axis.label) for plot in plots for axis in (plot.x, plot.y))
    own = window_key(state.view, "")
    chosen = [key.removeprefix(own) for key, _ in state.window if key.startswith(own)]
    if plots and (unknown := [name for name in chosen if name not in names]):
        note = f"The window's {unknown[0]} is not among the axes: {', '.join(names)}. {note}"
    if state.panel and plots:
        if state.panel > len(plots):
            raise InputError(f"panel: the {state.view} view has {counted(len(plots), 'plot')}.")
        plots, table = (plots[state.panel - 1],), None
    return replace(sheet, plots=plots, note=note, table=table, title=state.title, inches=state.size)


def _framed(plot: Plot, state: ViewState) -> Plot:
    def framed(axis: Axis) -> Axis:
        if not (span := state.span(axis.label)):
            return axis
        if axis.log and span[0] <= 0:
            raise InputError(f"window: {axis.label} is on a log axis, so its ends must be above 0.")
        return replace(axis, span=span, chosen=True, hold=None, least=0.0, floored=False)

    x, y = framed(plot.x), framed(plot.y)
    return replace(plot, x=x, y=replace(y, hold=None) if x.chosen else y)
