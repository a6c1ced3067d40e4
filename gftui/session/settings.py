"""Settings by name. Flags, saved files, lessons and the explorer's form all become an experiment here."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.analysis.defaults import alpha_for_method
from core.methods.catalogue import METHODS, OPTIONS
from core.model.constraints import Constraint
from core.model.errors import InputError, did_you_mean
from core.model.experiment import DEFINITIONS, Definition, Experiment, Option
from core.model.fit_start import start_with_value
from core.model.loss import LOSSES
from core.model.notation import exactly, point
from core.model.problem import Problem
from gftui.session import table_settings as tables
from gftui.session.parsing import (
    Items,
    as_count,
    as_files,
    as_flag,
    as_name,
    as_names,
    as_number,
    as_range,
    as_text,
    as_texts,
    chosen_variables,
    items,
    per_variable,
)

Values = Mapping[str, object]
PER_VARIABLE = ("start", "bounds")
USUAL_DESCENT, USUAL_RULE = METHODS["forward"], OPTIONS["rule"]["constant"]


@dataclass(frozen=True)
class Setting:
    parse: Callable[[object], object]
    metavar: str
    help: str
    choices: tuple[str, ...] = ()


def choice(kind: str, known: Mapping[str, object], help: str = "") -> Setting:
    def parse(value: object) -> object:
        if (name := value.name if isinstance(value, Option) else as_name(value)) not in known:
            hint = did_you_mean(name, known) or f" Choose from {', '.join(known)}."
            raise InputError(f"there is no {kind} '{name}'.{hint}")
        return known[name]

    return Setting(parse, "NAME", f"{', '.join(known)}. {help}".strip(), tuple(known))


_KINDS: dict[str, tuple[Callable[[object], object], str]] = {
    "number": (as_number, "X"),
    "delta": (lambda value: "auto" if str(value).strip().lower() == "auto" else as_number(value), "X"),
    "count": (as_count, "N"),
    "point": (items, "X"),
    "ranges": (items, "RANGES"),
    "constraints": (as_texts, "TEXT"),
    "names": (as_names, "NAMES"),
}


def _run_setting(name: str, definition: Definition) -> Setting:
    if definition.domain.kind == "name":
        return choice(name, OPTIONS[name], definition.help)
    parse, metavar = _KINDS[definition.domain.kind]
    return Setting(parse, definition.symbol or metavar, definition.help.format(getattr(Experiment, name, "")))


TABLE_SETTINGS = {
    "columns": Setting(
        tables.checked_by(tables.columns), "NAMES", "Names for the table's columns: x,y or x=3,y=4."
    ),
    "skip": Setting(
        tables.checked_by(tables.skip), "ROWS", "Rows to pass over: 3 at the top, or ranges such as 7:9,40:"
    ),
    "missing": Setting(
        tables.checked_by(tables.missing), "VALUES", "Cells that mark a gap, as in -999,ERR; or none."
    ),
    "decimal": Setting(
        tables.checked_by(tables.decimal),
        "MARK",
        "The table's decimal mark: point or comma.",
        ("point", "comma"),
    ),
    "sheet": Setting(tables.as_list, "NAME", "The sheet of a workbook, by its name or number."),
}
PROBLEM_SETTINGS = {
    "problem": Setting(as_text, "PROBLEM", "A built-in name, a formula, file.py:function or a model."),
    "command": Setting(as_text, "TEXT", "A program in place of PROBLEM, as in './sim {a} {b}'."),
    "cost": Setting(as_text, "FORMULA", "The cost, from the named outputs of a program or Python function."),
    "template": Setting(as_files, "FILE", "A program's input file, with {name} for each value. Repeatable."),
    "folder": Setting(as_text, "DIR", "Where a program or Python function runs. Default: here."),
    "data": Setting(as_text, "FILE", "The table that a model 'y ~ …' is fitted to."),
    **TABLE_SETTINGS,
    "sigma": Setting(as_text, "COLUMN", "The column with each row's error bar, which weights a fit."),
    "loss": choice("loss", {name: name for name in LOSSES}, "For a fit that outliers do not rule."),
    "dim": Setting(as_count, "N", "The number of variables of a scalable function."),
    "set": Setting(items, "NAME=X", "Constants of a formula, as in gamma=2,k=3."),
    "maximize": Setting(as_flag, "", "Find the highest value, and not the lowest."),
}
# These stay when another model is fitted to the same table.
DATA_SETTINGS = ("data", "sigma", "loss", *TABLE_SETTINGS)
RUN_SETTINGS = {name: _run_setting(name, definition) for name, definition in DEFINITIONS.items()}
SETTINGS = PROBLEM_SETTINGS | RUN_SETTINGS


@contextmanager
def naming(setting: str) -> Iterator[None]:
    """Say which setting an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{setting}: {error}" + "." * (str(error)[-1] not in ".?^")) from None


def parsed(values: Values, known: Mapping[str, Setting] = SETTINGS) -> dict[str, Any]:
    """None stands for the default."""
    result = {}
    for name, value in values.items():
        if name not in known:
            raise InputError(f"There is no setting '{name}'.{did_you_mean(name, known)}")
        with naming(name):
            result[name] = None if value is None else known[name].parse(value)
    return result


def default_experiment(problem: Problem) -> Experiment:
    method = METHODS["auto"] if problem.costly or problem.fit else USUAL_DESCENT
    start, alpha = tuple(problem.start.tolist()), problem.alpha or Experiment.alpha
    return Experiment(problem, start, method, USUAL_RULE, alpha=alpha)


def descent_only(values: Values) -> list[str]:
    """The settings that were given, and that method auto would ignore."""
    names = [name for name, definition in DEFINITIONS.items() if definition.needs]
    return [name for name in names if values.get(name) is not None and str(values[name]) != "auto"]


def requested(problem: Problem, values: Values) -> Experiment:
    """Asking for δ, α or the like asks for a descent."""
    implied = {"method": USUAL_DESCENT} if values.get("method") is None and descent_only(values) else {}
    return revised(default_experiment(problem), {**values, **implied})


def configured(problem: Problem, values: Values) -> Experiment:
    return with_suitable_alpha(requested(problem, values), values)


def with_suitable_alpha(experiment: Experiment, values: Values) -> Experiment:
    """The default α is made to suit the method. One that was among these values stays."""
    alpha = alpha_for_method(experiment) if values.get("alpha") is None else experiment.alpha
    return experiment if alpha == experiment.alpha else replace(experiment, alpha=alpha)


def _usual_alpha(experiment: Experiment) -> float:
    """The problem's default α, as it suits this method."""
    return alpha_for_method(replace(experiment, alpha=default_experiment(experiment.problem).alpha))


def with_method(experiment: Experiment, name: str) -> Experiment:
    """An α that is still the default follows the method."""
    changed = revised(experiment, {"method": name})
    if experiment.alpha != _usual_alpha(experiment):
        return changed
    return replace(changed, alpha=_usual_alpha(changed))


def revised(experiment: Experiment, values: Values) -> Experiment:
    """The experiment with some of its run settings changed."""
    changes, problem = parsed(values, RUN_SETTINGS), experiment.problem
    _refuse_unnamed(problem, values)
    for name in [name for name, value in changes.items() if value is None]:
        del changes[name]
        experiment = replace(experiment, **{name: getattr(default_experiment(problem), name)})
    given = changes.get("start")
    if "subject_to" in changes:
        changes["subject_to"] = _constraints(changes["subject_to"], problem)
        if changes["subject_to"]:
            changes.setdefault("method", METHODS["auto"])
    if "log" in changes:
        with naming("log"):
            changes["log"] = chosen_variables(changes["log"], problem.names)
    if "bounds" in changes:
        with naming("bounds"):
            ranges = per_variable(changes["bounds"], problem.names, [(None, None)] * problem.n)
            changes["bounds"] = tuple(map(as_range, ranges))
        if "start" not in changes and len(ranges) == problem.n:
            pairs = zip(experiment.start, changes["bounds"], strict=True)
            changes["start"] = [(None, min(max(x, low), high)) for x, (low, high) in pairs]
    if "start" in changes:
        with naming("start"):
            start = per_variable(changes["start"], problem.names, experiment.start)
            changes["start"] = tuple(map(as_number, start))
    experiment = replace(experiment, **changes)
    return checked(_with_fit_start(experiment, given) if "start" in changes else experiment)


def _constraints(texts: tuple[str, ...], problem: Problem) -> tuple[Constraint, ...] | None:
    from core.sources.constraints import read_constraints

    with naming("subject-to"):
        return (
            tuple(dict.fromkeys(each for text in texts for each in read_constraints(text, problem))) or None
        )


def _with_fit_start(experiment: Experiment, given: Items | None) -> Experiment:
    """Where bounds or a start for some parameters leave a model with no value, the others make way."""
    problem = experiment.problem
    if not problem.fit or math.isfinite(experiment.start_cost()):
        return experiment
    values = per_variable(given, problem.names, [None] * problem.n) if given else [None] * problem.n
    kept = [value is not None for value in values]
    limits = experiment.variables.lower, experiment.variables.upper
    start = start_with_value(problem.fit, *np.where(kept, experiment.start, limits))
    return experiment if start is None else replace(experiment, start=tuple(start.tolist()))


def _other_order(problem: Problem) -> tuple[str, ...] | None:
    """A command's placeholders, if their order is not that of the variables."""
    if "command" not in problem.source or "template" in problem.source:  # then the start gives the order
        return None
    from core.sources.command import placeholders

    order = tuple(name for name in placeholders(str(problem.source["command"])) if name in problem.names)
    return None if order == problem.names else order


def _refuse_unnamed(problem: Problem, values: Values) -> None:
    """A tuple is no one's typing: it comes from an experiment, and is in the order of the variables."""
    for name in PER_VARIABLE:
        if isinstance(value := values.get(name), str | list) and (order := _other_order(problem)):
            entries = items(value)
            each = list(map(str, per_variable(entries, problem.names, [None] * problem.n)))
            if len(set(each)) > 1 and entries[0][0] is None:
                example = ",".join(
                    f"{variable}={entry}" for variable, entry in zip(order, each, strict=False)
                )
                raise InputError(
                    f"{name}: values without names are ambiguous, since the command's placeholders are "
                    f"not in alphabetical order. Name them, as in {example}."
                )


def unmistakable(problem: Problem, values: Values) -> dict[str, object]:
    """With the variables' names, wherever typing the values without them would be refused."""
    named = {
        name: {variable: typed((entry,)) for variable, entry in zip(problem.names, value, strict=True)}
        for name in PER_VARIABLE
        if isinstance(value := values.get(name), tuple) and _other_order(problem)
    }
    return {**values, **named}


def checked(experiment: Experiment) -> Experiment:
    """Refuses a start with no value. A black box is not called: its first call reports its own failure."""
    if not experiment.problem.costly and not math.isfinite(cost := experiment.start_cost()):
        where = point(experiment.problem.names, experiment.start)
        raise InputError(f"The function is {cost} at {where}. Start where it has a value.")
    return experiment


def values_of(experiment: Experiment) -> dict[str, object]:
    """Every setting that has a value."""
    values = dict(experiment.problem.source) | {name: getattr(experiment, name) for name in RUN_SETTINGS}
    values["start"] = dict(zip(experiment.problem.names, experiment.start, strict=True))
    return {name: value for name, value in values.items() if value is not None}


def changed_values(experiment: Experiment, other: Experiment) -> dict[str, Any]:
    """The experiment's run settings in which the other differs."""
    values = {name: getattr(experiment, name) for name in RUN_SETTINGS}
    return {name: value for name, value in values.items() if value != getattr(other, name)}


def option_name(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _are_constraints(value: object) -> bool:
    return isinstance(value, tuple) and any(isinstance(entry, Constraint) for entry in value)


def typed(value: object) -> str:
    """A setting's value as it would be typed."""
    if isinstance(value, dict):
        return ",".join(f"{name}={typed(entry)}" for name, entry in value.items())
    if _are_constraints(value):
        return "; ".join(as_texts(value))
    if isinstance(value, tuple):
        entries = [
            ":".join(exactly(end) * math.isfinite(end) for end in v) if isinstance(v, tuple) else typed(v)
            for v in value
        ]
        period = next((p for p in (1, 2) if len(entries) > 6 and entries[p:] == entries[:-p]), None)
        return ",".join(entries if period is None else [*entries[:period], "..."])
    if isinstance(value, list):
        return ",".join(map(typed, value))
    return "" if value is None else exactly(value) if isinstance(value, float) else str(value)


def command_words(experiment: Experiment) -> list[str]:
    """The arguments that give this experiment, leaving out what is the default."""
    problem, default = experiment.problem, default_experiment(experiment.problem)
    values = dict(problem.source) | unmistakable(problem, changed_values(experiment, default))
    from_another_start = problem.alpha is None and problem.gradient
    if from_another_start or _usual_alpha(experiment) != default.alpha:
        values["alpha"] = experiment.alpha
    if descent_only(values) and default.method != USUAL_DESCENT:
        values["method"] = experiment.method
    if problem.costly:
        values["start"] = dict(zip(problem.names, experiment.start, strict=True))
    words = [str(values.pop("problem"))] if "problem" in values else []
    return words + [word for name, value in values.items() for word in option_words(name, value)]


def option_words(name: str, value: object) -> list[str]:
    if name == "template" and isinstance(value, list):
        return [word for file in value for word in (option_name(name), file)]
    if _are_constraints(value):
        return [word for text in as_texts(value) for word in (option_name(name), text)]
    return [option_name(name), *[typed(value)] * (value is not True)]
