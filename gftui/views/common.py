"""What several views ask: which runs are shown, where the cursor is, and which difference is meant."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.methods.descent.estimators import Differences, differences_of
from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.notation import counted, number, point, round_down
from core.model.result import Result
from gftui.jobs import shared as jobs
from gftui.jobs.job import JobRunner
from gftui.messages.phrases import SYMBOLS, TUNED, named
from gftui.plot.sheet import SERIES, Ink, Stroke
from gftui.session.settings import DATA_SETTINGS, changed_values, typed
from gftui.session.view_state import ViewState, same_function

_LONGEST_NAME = 24  # of a function in a label
_AS_GOOD_AS_ZERO = 1e-12  # of a variable's start: a search for a minimum at 0 ends within this


class Trace(NamedTuple):
    """A run as it is drawn."""

    label: str
    result: Result
    ink: Ink
    stroke: Stroke = "solid"


class Pin(NamedTuple):
    """A pin as it is drawn, in the same ink in every view."""

    label: str
    state: ViewState  # with the pin as its experiment, for `difference`, `focus` and the like
    ink: Ink

    @property
    def experiment(self) -> Experiment:
        return self.state.experiment


def pins(state: ViewState, any_function: bool = False) -> list[Pin]:
    """Those of the present function, or else all. Another function may have other variables."""
    found = []
    for pin, ink in zip(state.pins, SERIES[1:], strict=False):
        if same_function(pin, state.experiment):
            own = replace(state, experiment=pin, pins=())
        elif any_function:
            shared = pin.problem.names == state.experiment.problem.names
            own = ViewState(pin, cursor=state.cursor, coordinates=state.coordinates if shared else (0, 1))
        else:
            continue
        found.append(Pin(differences(pin, state.experiment), own, ink))
    return found


def pins_with_delta(state: ViewState) -> list[Pin]:
    """Those that take differences, of any function."""
    return [pin for pin in pins(state, any_function=True) if pin.experiment.uses("delta")]


def pins_left_out(state: ViewState) -> str:
    """A sentence for views that can show only one function."""
    count = len(state.pins) - len(pins(state))
    return f" Not shown: {counted(count, 'pin')} of another function." * bool(count)


def function_label(experiment: Experiment, other: Experiment) -> str:
    """What tells its function from the other's, if anything does."""
    if same_function(experiment, other):
        return ""
    problem, theirs = experiment.problem, other.problem
    words = [f"n={problem.n:,}"] * (problem.n != theirs.n and problem.name == theirs.name)
    if problem.name != theirs.name:
        name = problem.name if problem.fit else named(problem) or problem.reading
        words.append(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…")
    else:
        changed = [
            name for name in ("set", *DATA_SETTINGS) if problem.source.get(name) != theirs.source.get(name)
        ]
        words += [typed(problem.source.get(name)) for name in changed]
    return " ".join(words)


def differences(pin: Experiment, current: Experiment) -> str:
    """What sets a pinned experiment apart."""
    pin, current = jobs.essential(pin), jobs.essential(current)
    function = function_label(pin, current)
    words = [function] * bool(function)
    for name, value in changed_values(pin, current).items():
        other_variables = name in ("start", "bounds") and pin.problem.names != current.problem.names
        if other_variables or (name in TUNED and not pin.uses(name)):
            continue
        if name in ("method", "rule"):
            words += [value.name] * (name == "method" or pin.is_descent)
        elif name == "start":
            words.append(f"from {','.join(number(x) for x in value[:3])}")
        else:
            shown = number(value) if isinstance(value, float) else typed(value)
            words.append(f"{SYMBOLS.get(name, name)}={shown}" if shown else f"no {name}")
    return " ".join(words[:3]) or "pinned"


def method_label(experiment: Experiment) -> str:
    return "SGD" if experiment.method.name == "exact" and experiment.batch_size else experiment.method.name


def _own_label(state: ViewState) -> str:
    """Its method, or its rule if that is what sets it apart from the pins."""
    current = state.experiment
    by_rule = current.is_descent and any(pin.rule != current.rule for pin in state.pins)
    same_method = all(pin.method is current.method for pin in state.pins)
    return current.rule.name if by_rule and same_method else method_label(current)


def traces(state: ViewState, runner: JobRunner, any_function: bool = False) -> list[Trace]:
    """The reference, the pins and the current run, as far as they have come. Raises if none has begun."""
    current = state.experiment
    name = _own_label(state)
    shown: list[tuple[str, Experiment, Ink, Stroke]] = [(name, current, Ink.MAIN, "solid")]
    if reference := jobs.reference_for(current):
        shown.append(("exact", reference, Ink.REFERENCE, "dashed"))
    shown += [(pin.label, pin.experiment, pin.ink, "dotted") for pin in pins(state, any_function)]
    found = [
        Trace(label, result, ink, stroke)
        for label, experiment, ink, stroke in shown
        if (result := runner.maybe(jobs.run(experiment)))
        and (result.iterations or result.status != "interrupted")
    ]
    found = found or [Trace(name, runner.get(jobs.run(current), whole=True), Ink.MAIN)]
    return sorted(found, key=lambda trace: trace.ink == Ink.MAIN)


def path_index(result: Result, cursor: int) -> int:
    """The last kept iterate that is not after the cursor."""
    return max(0, int(np.searchsorted(result.path.iterations, cursor, side="right")) - 1)


def focus(state: ViewState, runner: JobRunner) -> tuple[Array, str]:
    """The point that the panels are about, and its name."""
    if not state.cursor:
        return state.experiment.x0, "the start"
    result = runner.get(jobs.run(state.experiment))
    index = path_index(result, state.cursor)
    x = np.nan_to_num(result.path.points[:, index])
    return np.clip(x, -1e150, 1e150), f"iteration {result.path.iterations[index]:,}"


def difference(state: ViewState, runner: JobRunner, axis: int | None = None) -> tuple[Differences, float]:
    """The current estimator and its δ, or forward differences for a method that has none."""
    experiment = state.experiment
    estimator = differences_of(experiment, "forward")
    if experiment.delta != "auto":
        return estimator, experiment.delta
    chosen = runner.get(jobs.run(experiment)).delta
    if chosen is None:
        return estimator, float(Experiment.delta)
    return estimator, float(np.median(chosen) if axis is None else chosen[axis])


def round_reach(distance: float) -> float:
    """Half of a window: at most this distance, and round, so that it holds still for a few steps of δ."""
    return round_down(min(max(distance, 1e-300), 1e300), (1, 3))


def in_deltas(offset: int) -> str:
    """+δ, −2δ, or nothing for 0."""
    return f"{'+' if offset > 0 else '−'}{abs(offset) if abs(offset) > 1 else ''}δ" * bool(offset)


def left_out(experiment: Experiment) -> str:
    """A sentence for views that draw the function itself, and not what the method sees of it."""
    noise = " The added noise is left out." if experiment.noise else ""
    return noise + (" All the samples are used." if experiment.batch_size else "")


def held_fixed(experiment: Experiment, through: Array, *coordinates: int) -> str:
    """A sentence on the variables that a slice leaves out."""
    names = [name for i, name in enumerate(experiment.problem.names) if i not in coordinates]
    values = np.where(abs(through) < _AS_GOOD_AS_ZERO * abs(experiment.x0), 0, through)
    return f" Slice at {point(names, np.delete(values, coordinates), 3, 3)}." if names else ""
