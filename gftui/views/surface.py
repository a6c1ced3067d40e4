"""The landscape as a lit surface, with the paths on it."""

from dataclasses import replace

from gftui.jobs.job import JobRunner
from gftui.plot.sheet import Camera, Sheet
from gftui.session.view_state import ViewState
from gftui.views.landscape import SHORTER_NAMES, landscape

_TURN, _TILT = 10, 5  # degrees for an arrow


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    plot, note = landscape(state, runner, from_above=False)
    if not plot.field:
        return Sheet((plot,), f"A function of one variable is a curve.{note}")
    title = f"surface over {plot.x.label} and {plot.y.label}"
    plot = replace(plot, title=title, camera=Camera(state.turn, state.tilt))
    return Sheet((plot,), note.strip(), hint="Drag, or use the arrows, to turn it.", shorter=SHORTER_NAMES)


def nudge(state: ViewState, runner: JobRunner, right: float, up: float) -> ViewState:
    tilt = min(max(state.tilt - round(_TILT * up), 0), 90)
    return replace(state, turn=(state.turn + round(_TURN * right)) % 360, tilt=tilt)
