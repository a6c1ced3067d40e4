"""The view state: an experiment, and how it is being looked at. One frozen value says what is on screen."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from core.model.errors import InputError, did_you_mean
from core.model.experiment import Experiment
from core.model.problem import Problem

MAX_PINS = 6
Span = tuple[float, float]


class View(NamedTuple):
    key: str
    summary: str


VIEWS = {
    "cost": View("1", "the cost by iteration or by evaluations"),
    "error": View("2", "the derivative's error against δ"),
    "landscape": View("3", "the function from above, with the paths; click or move the start"),
    "surface": View("S", "the function as a lit surface, with the paths; drag or turn it"),
    "steps": View("4", "step by step: the probes, and the estimated direction against the true one"),
    "slope": View("5", "tangent and secant, and the estimated derivative along a coordinate"),
    "convergence": View("V", "a table of the estimate by δ, with its order and Richardson's columns"),
    "jacobian": View("M", "the matrix of every output's slopes, with their errors"),
    "hessian": View("Q", "the second derivatives, with their errors"),
    "smoothed": View("6", "the function really minimised: f averaged over δ"),
    "directions": View("7", "random directions, and their mean closing in on the gradient"),
    "map": View("8", "the final cost over a grid of δ and α; click a cell to adopt it"),
    "race": View("9", "all the methods at once"),
    "rules": View("0", "all the step rules at once"),
    "auto": View("h", "the history of the δ that method auto chooses"),
    "fit": View("w", "a fit's residuals and parameters, and its model"),
}
ABOUT_DERIVATIVE = ("slope", "convergence", "jacobian", "hessian", "smoothed", "directions")  # no descent


def same_function(one: Experiment, other: Experiment) -> bool:
    """A function that was loaded twice counts, but not code, which may have been edited in between."""
    a, b = one.problem, other.problem
    return a is b or (bool(a.source) and not a.costly and a.source == b.source)


def axis_name(label: str) -> str:
    """An axis's label as it can be typed."""
    return re.sub(r"\W+", "-", label.replace("δ", "delta").replace("α", "alpha")).strip("-")


def window_key(view: str, label: str) -> str:
    """The surface is the landscape from another side, so they share a window."""
    return f"{'landscape' if view == 'surface' else view}.{axis_name(label)}"


class Caption(Protocol):
    """The step of a lesson that is shown with the plots."""

    @property
    def name(self) -> str: ...

    def findings(self, state: ViewState, runner: Any) -> Any: ...

    def awaits_mark(self, experiment: Experiment) -> bool: ...

    def settle(self, experiment: Experiment, runner: Any, shown: ViewState) -> None: ...


@dataclass(frozen=True)
class ViewState:
    experiment: Experiment
    pins: tuple[Experiment, ...] = ()
    view: str = "error"
    zoomed: bool = False  # the view has the whole screen
    cursor: int | None = None  # the iteration that the panels follow
    by_evaluations: bool = False
    raw_cost: bool = False  # the minimum is not taken off
    coordinates: tuple[int, int] = (0, 1)  # of slices; one-dimensional ones use the first
    lesson: Caption | None = None
    anchor: tuple[float, ...] = ()  # the start that the landscape was framed on, before it was moved
    window: tuple[tuple[str, Span], ...] = ()  # the spans that the user chose, by `window_key`
    panel: int | None = None  # the one plot of the view that is shown, counted from 1
    turn: int = 330  # of the surface, in degrees
    tilt: int = 60
    errors: str | None = None  # what kind of likelihood f is, if its standard errors are wanted
    title: str | None = None  # of exported figures
    size: tuple[float, float] | None = None  # of exported figures, in inches

    def __post_init__(self) -> None:
        if len(self.pins) > MAX_PINS:
            raise InputError(f"At most {MAX_PINS} curves can be pinned.")

    def showing(self, experiment: Experiment) -> ViewState:
        """With another experiment. Pins stay, and all else that belonged to another problem is dropped."""
        if experiment.problem is self.experiment.problem:
            return replace(self, experiment=experiment)
        return ViewState(experiment, self.pins, self.view, self.zoomed, by_evaluations=self.by_evaluations)

    @property
    def problems(self) -> list[Problem]:
        return list(dict.fromkeys(each.problem for each in (self.experiment, *self.pins)))

    def span(self, label: str) -> Span | None:
        """That of this view's axis, if the user has zoomed or panned. A view computes its points for it."""
        return dict(self.window).get(window_key(self.view, label))

    def framed(self, view: str, spans: dict[str, Span]) -> ViewState:
        """With these spans for a view's axes, by their labels."""
        window = dict(self.window) | {window_key(view, label): span for label, span in spans.items()}
        return replace(self, window=tuple(sorted(window.items())))

    def unframed(self, *views: str) -> ViewState:
        prefixes = tuple(window_key(view, "") for view in views)
        return replace(
            self, window=tuple(entry for entry in self.window if not entry[0].startswith(prefixes))
        )

    def along(self, names: list[str]) -> ViewState:
        """With slices through the named variables."""
        known = self.experiment.problem.names
        for name in names:
            if name not in known:
                hint = did_you_mean(name, known)
                raise InputError(f"coordinates: the function has no variable '{name}'.{hint}")
        chosen = list(dict.fromkeys(known.index(name) for name in names))
        if not 1 <= len(chosen) == len(names) <= 2:
            raise InputError("coordinates: name one variable, or two different ones.")
        return replace(self, coordinates=(chosen[0], chosen[1] if len(chosen) > 1 else int(chosen[0] == 0)))
