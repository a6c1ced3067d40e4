"""A view state as plain settings, and back: what flags, saved files and lessons have in common."""

import math
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from core.evaluation import CallOptions
from core.model.errors import InputError
from core.model.experiment import Experiment
from gftui.messages.shell import shell_line
from gftui.session import settings
from gftui.session.loading import load, names_code
from gftui.session.parsing import as_count, as_flag, as_number, as_range, items
from gftui.session.pins import given, pin_as_text, pin_values, pinned
from gftui.session.settings import Setting, Values, choice, naming, parsed, typed
from gftui.session.view_state import VIEWS, Span, ViewState, window_key

_INCHES = 2, 40  # a figure's least and greatest side: room for its labels, and a bound on its memory


def _as_window(value: object) -> list[tuple[str, Span]]:
    window = []
    for name, entry in items(value):
        low, high = as_range(entry)
        if name is None or not -math.inf < low < high < math.inf:
            raise InputError("give each axis its name and two ends, the lower first, as in x=-1:1,y=0:2")
        window.append((name, (low, high)))
    return window


def _as_size(value: object) -> tuple[float, ...]:
    sides = tuple(
        as_number(side) for _, side in items(re.sub("[x×]", ",", value) if isinstance(value, str) else value)
    )
    if len(sides) != 2 or not all(_INCHES[0] <= side <= _INCHES[1] for side in sides):
        raise InputError(f"give a width and a height of {_INCHES[0]} to {_INCHES[1]} inches, as in 8x4.5")
    return sides


SCREEN_SETTINGS = {
    "view": choice("view", {name: name for name in VIEWS}),
    "zoomed": Setting(as_flag, "", "Give the view the whole screen."),
    "cursor": Setting(as_count, "N", "The iteration that the view is about."),
    "by_evaluations": Setting(as_flag, "", "Plot the cost by evaluations."),
    "raw_cost": Setting(as_flag, "", "Plot the cost itself, and not its height above the minimum."),
    "coordinates": Setting(items, "X,Y", "The variables that slices go through."),
    "window": Setting(_as_window, "RANGES", "What the view's axes span, as in x=-1:1,y=0:2."),
    "panel": Setting(as_count, "N", "Show only this one of the view's plots."),
    "turn": Setting(as_count, "DEGREES", "How far the surface is turned."),
    "tilt": Setting(as_count, "DEGREES", "How far above the horizon the surface is seen from."),
    "errors": choice(
        "kind", {"nll": "nll", "chi2": "chi2"}, "Add standard errors, for an f that is −ln L or χ²."
    ),
    "title": Setting(str, "TEXT", "The title of an exported figure."),
    "size": Setting(_as_size, "WxH", "The size of an exported figure, in inches."),
}


@dataclass(frozen=True)
class Specification:
    experiment: Values
    screen: Values = field(default_factory=dict)
    pins: tuple[Values, ...] = ()  # each has the settings in which it differs from the experiment

    @property
    def code(self) -> list[str]:
        """The programs and Python functions that loading it would run."""
        return [
            code + (f" (in {values['folder']})" if "folder" in values else "")
            for values in (self.experiment, *map(given, self.pins))
            if (code := names_code(values)) is not None
        ]

    def loaded(self, options: CallOptions, move_start: bool = True) -> ViewState:
        """The caller closes the state's problems."""
        parsed(self.screen, SCREEN_SETTINGS)
        with ExitStack() as on_failure:
            experiment = load(self.experiment, options, move_start=move_start)
            on_failure.callback(experiment.problem.close)
            state = arranged(ViewState(experiment, view=usual_view(experiment)), self.screen)
            state = with_pins(state, self.pins, options, on_failure)
            on_failure.pop_all()
        return state


def with_pins(
    state: ViewState, pins: Iterable[Values], options: CallOptions, closing: ExitStack
) -> ViewState:
    for values in pins:
        pin = pinned(state.experiment, values, options)
        closing.callback(pin.problem.close)
        state = replace(state, pins=(*state.pins, pin))
    return state


def arranged(state: ViewState, values: Values) -> ViewState:
    changes = {name: value for name, value in parsed(values, SCREEN_SETTINGS).items() if value is not None}
    if "coordinates" in changes:
        state = state.along([str(name) for _, name in changes.pop("coordinates")])
    if changes.get("cursor", 0) < 0:
        raise InputError("cursor: an iteration is at least 0.")
    if changes.get("panel", 1) < 1:
        raise InputError("panel: plots are counted from 1.")
    if not 0 <= changes.get("tilt", 0) <= 90:
        raise InputError("tilt: give 0 to 90 degrees.")
    for name, span in changes.pop("window", ()):
        named, _, axis = name.rpartition(".")
        view = named or changes.get("view", state.view)
        if not named and view == "error" and axis not in ("delta", "error"):  # the cost is shown with it
            view = "cost"
        with naming("window"):
            state = state.framed(str(SCREEN_SETTINGS["view"].parse(view)), {axis: span})
    return replace(state, **changes)


def usual_view(experiment: Experiment) -> str:
    return "fit" if experiment.problem.fit else ViewState.view


def screen_values(state: ViewState) -> dict[str, object]:
    """Those that are not the default."""
    usual = ViewState(state.experiment, view=usual_view(state.experiment))
    values = {name: getattr(state, name) for name in SCREEN_SETTINGS}
    values = {name: value for name, value in values.items() if value != getattr(usual, name)}
    if "coordinates" in values:
        values["coordinates"] = [state.experiment.problem.names[i] for i in state.coordinates]
    if "window" in values:
        own = window_key(state.view, "")
        values["window"] = ",".join(f"{key.removeprefix(own)}={typed((span,))}" for key, span in state.window)
    return values


def check_nameable(state: ViewState) -> None:
    if not all(problem.source for problem in state.problems):
        remedy = "Open it as file.py:function."
        raise InputError(f"This function was handed over by Python, so it has no name. {remedy}")


def command_line(state: ViewState) -> str:
    """The command that reproduces the screen."""
    check_nameable(state)
    words = ["gftui", *settings.command_words(state.experiment)]
    for pin in state.pins:
        words += ["--pin", pin_as_text(pin_values(pin, state.experiment))]
    for name, value in screen_values(state).items():
        words += settings.option_words(name, value)
    return shell_line(words)
