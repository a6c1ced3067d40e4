"""A scene as plain settings, and back: what flags, saved files and lessons have in common."""

import shlex
from dataclasses import dataclass, field, replace

from core.calls import CallOptions
from core.errors import InputError
from core.experiment import Experiment
from gftui.loading import close, load
from gftui.parsing import as_count, as_flag, as_name, items
from gftui.scene import Scene
from gftui.settings import RUN_SETTINGS, Setting, Values, command_words, naming, parsed, revised, typed
from gftui.views import VIEWS, view_named

SCREEN_SETTINGS = {
    "view": Setting(as_name, "NAME", f"{', '.join(VIEWS)}."),
    "zoomed": Setting(as_flag, "", "Give the view the whole screen."),
    "cursor": Setting(as_count, "N", "The iteration that the view is about."),
    "by_evaluations": Setting(as_flag, "", "Plot the cost by evaluations."),
    "raw_cost": Setting(as_flag, "", "Plot the cost itself, and not its height above the minimum."),
    "coordinates": Setting(items, "X,Y", "The variables that slices go through."),
}
UNSET = "default"  # in a pin, for a setting that only the main experiment has


@dataclass(frozen=True)
class Recipe:
    experiment: Values
    screen: Values = field(default_factory=dict)
    pins: tuple[Values, ...] = ()  # each has the run settings in which it differs from the experiment

    def cooked(self, options: CallOptions) -> Scene:
        """The caller closes the problem."""
        parsed(self.screen, SCREEN_SETTINGS)
        experiment = load(self.experiment, options)
        try:
            pins = tuple(pinned(experiment, values) for values in self.pins)
            return arranged(Scene(experiment, pins, usual_view(experiment)), self.screen)
        except BaseException:
            close(experiment.problem)
            raise


def varied(experiment: Experiment, values: Values) -> Experiment:
    return revised(experiment, {name: None if value == UNSET else value for name, value in values.items()})


def pinned(experiment: Experiment, values: Values) -> Experiment:
    with naming("pin"):
        return varied(experiment, values)


def pin_from_text(text: str) -> Values:
    """`delta=0.1 method=central`."""
    entries = [word.partition("=") for word in text.split()]
    if not all(equals for _, equals, _ in entries):
        raise InputError(f"pin: expected settings such as 'delta=0.1 method=central', not '{text}'.")
    return {name: value for name, _, value in entries}


def arranged(scene: Scene, values: Values) -> Scene:
    changes = {name: value for name, value in parsed(values, SCREEN_SETTINGS).items() if value is not None}
    if "coordinates" in changes:
        scene = scene.along([str(name) for _, name in changes.pop("coordinates")])
    if changes.get("cursor", 0) < 0:
        raise InputError("cursor: an iteration is at least 0.")
    view_named(changes.get("view", scene.view))
    return replace(scene, **changes)


def usual_view(experiment: Experiment) -> str:
    return "fit" if experiment.problem.fit else Scene.view


def screen_values(scene: Scene) -> dict[str, object]:
    """Those that are not the default."""
    usual = Scene(scene.experiment, view=usual_view(scene.experiment))
    values = {name: getattr(scene, name) for name in SCREEN_SETTINGS}
    values = {name: value for name, value in values.items() if value != getattr(usual, name)}
    if "coordinates" in values:
        values["coordinates"] = [scene.experiment.problem.names[i] for i in scene.coordinates]
    return values


def pin_values(pin: Experiment, experiment: Experiment) -> dict[str, object]:
    values = {
        name: getattr(pin, name) for name in RUN_SETTINGS if getattr(pin, name) != getattr(experiment, name)
    }
    if "bounds" in values:  # which would otherwise move the start
        values["start"] = pin.start
    return {name: UNSET if value is None else value for name, value in values.items()}


def check_nameable(scene: Scene) -> None:
    if not scene.experiment.problem.source:
        raise InputError(
            "This function was handed over by Python, so it has no name. Open it as file.py:function."
        )


def command_line(scene: Scene) -> str:
    """The command that reproduces the screen."""
    check_nameable(scene)
    words = ["gftui", *command_words(scene.experiment)]
    for pin in scene.pins:
        words += [
            "--pin",
            " ".join(f"{name}={typed(v)}" for name, v in pin_values(pin, scene.experiment).items()),
        ]
    for name, value in screen_values(scene).items():
        words += [f"--{name.replace('_', '-')}", *[typed(value)] * (value is not True)]
    return shlex.join(words)
