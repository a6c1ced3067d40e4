"""What the keys that need no dialog do."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from core.errors import InputError
from gftui.app.dials import DIALS
from gftui.plot.palette import DOTS_PER_CELL
from gftui.scene import MAX_PINS
from gftui.study import Pending
from gftui.views import VIEWS
from gftui.views.common import difference
from gftui.wording import SYMBOLS, method_of

if TYPE_CHECKING:
    from gftui.app.explorer import Explorer


def turn(app: Explorer, setting: str, direction: int) -> None:
    experiment = app.scene.experiment
    # These views show δ whatever the method is.
    shows_delta = setting == "delta" and app.scene.view in ("slope", "smoothed", "directions", "race")
    if not (experiment.uses(setting) or shows_delta):
        whose = "This function" if setting == "batch" and experiment.descends else method_of(experiment)
        raise InputError(f"{whose} has no {SYMBOLS.get(setting, setting)} to tune.")
    if setting == "delta" and experiment.delta == "auto":
        experiment = replace(experiment, delta=difference(app.scene, app.lab)[1])
    app.last_turned = setting
    app.show(app.scene.showing(DIALS[setting].turned(experiment, direction)))


def arrow(app: Explorer, right: int, up: int) -> None:
    if app.board.dial:
        turn(app, app.board.dial, right + up)
    elif nudge := VIEWS[app.scene.view].hook("nudge"):
        app.show(nudge(app.scene, app.lab, right, up))
    else:
        turn(app, "delta" if right else "alpha", right + up)


def enter(app: Explorer) -> None:
    if app.board.dial and not app.lab.offer():
        app.action_command(f"set {app.board.dial}")
    else:
        app.lab.approve()


def tune(app: Explorer) -> None:
    app.tuning = app.scene.experiment


def pin(app: Explorer) -> None:
    scene = app.scene
    others = tuple(pin for pin in scene.pins if pin != scene.experiment)
    if others == scene.pins:
        app.show(replace(scene, pins=(*others, scene.experiment)[-MAX_PINS:]))
        app.tell("Pinned. Now change something to compare.")
    else:
        app.show(replace(scene, pins=others))


def change(app: Explorer, **changes: object) -> None:
    app.show(replace(app.scene, **changes))  # type: ignore[arg-type]


def flip(app: Explorer, flag: str) -> None:
    change(app, **{flag: not getattr(app.scene, flag)})


def view(app: Explorer, name: str) -> None:
    """Its key again gives it the whole screen, or takes that back."""
    change(app, view=name, zoomed=name == app.scene.view and not app.scene.zoomed)


def next_coordinates(app: Explorer, which: int) -> None:
    chosen, names = list(app.scene.coordinates), app.scene.experiment.problem.names
    if len(names) == 1:
        raise InputError("This function has only one variable.")
    following = (chosen[which] + 1) % len(names)
    if following == chosen[1 - which]:
        chosen[1 - which] = chosen[which]
    chosen[which] = following
    change(app, coordinates=tuple(chosen))
    app.tell(f"Slices go through {names[chosen[0]]} and {names[chosen[1]]}.")


def step(app: Explorer, count: int) -> None:
    from gftui.views.steps import stepped

    app.show(stepped(app.scene, app.lab, count))


def play(app: Explorer) -> None:
    """The pace picks up, since most happens in the first iterations."""

    def advance() -> None:
        before = app.scene.cursor
        with suppress(Pending):
            step(app, 1 + (before or 0) // 25)
            if app.scene.cursor == before and not app.lab.busy:
                app.play(None)

    def guarded() -> None:
        app.attempt(advance)
        if app.message:
            app.play(None)

    if not app.play(None):
        before = app.scene.cursor
        step(app, 1)
        if before is None or app.scene.cursor == before:
            change(app, cursor=0)
        app.play(guarded)


def undo(app: Explorer, back: bool) -> None:
    source, target = (app.past, app.future) if back else (app.future, app.past)
    if not source:
        raise InputError(f"Nothing to {'undo' if back else 'redo'}.")
    target.append(app.scene)
    app.show(replace(source.pop(), view=app.scene.view, zoomed=app.scene.zoomed), remember=False)


def escape(app: Explorer) -> None:
    """Backs out of the innermost thing."""
    scene = app.scene
    if app.play(None):
        return
    if app.tuning and not scene.experiment.problem.calls:
        app.tuning = None
    elif app.lab.stop():
        pass
    elif app.tuning:
        app.tuning = None
    elif app.focused:
        app.set_focus(None)
    elif scene.cursor is not None:
        change(app, cursor=None)
    elif scene.lesson:
        change(app, lesson=None)
    else:
        change(app, view="error", zoomed=False)


def next_markers(app: Explorer) -> None:
    kinds = list(DOTS_PER_CELL)
    app.restyle(app.theme_name, kinds[(kinds.index(app.look.markers) + 1) % len(kinds)])


def next_theme(app: Explorer) -> None:
    app.restyle("light" if app.theme_name == "dark" else "dark", app.look.markers)
