"""From settings to a loaded problem and its experiment."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from core.analysis.defaults import default_alpha, with_suitable_start
from core.evaluation import CallOptions
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment, Option
from core.model.problem import Problem
from core.sources.builtin import BUILTINS, builtin_problem
from gftui.session.parsing import Items, as_files, as_name, as_number, per_variable
from gftui.session.settings import (
    DATA_SETTINGS,
    RUN_SETTINGS,
    TABLE_SETTINGS,
    Values,
    default_experiment,
    naming,
    parsed,
    requested,
    typed,
    values_of,
    with_suitable_alpha,
)
from gftui.session.table_settings import table_options

_PYTHON_FILE = re.compile(r".*\.py(:[^:]*)?", re.IGNORECASE)
_SOURCE_SETTINGS = ("problem", "command", "cost", "template", "folder", *DATA_SETTINGS)
APART = CallOptions(keep_journal=True, isolate=True)


def names_code(values: Values) -> str | None:
    """The program or Python function that loading these settings would run, if any."""
    if values.get("command") is not None:
        return str(values["command"])
    problem = str(values.get("problem", "")).strip()
    return problem if _PYTHON_FILE.fullmatch(problem) else None


def load(
    values: Values,
    options: CallOptions = APART,
    beside: Experiment | None = None,
    data: Mapping[str, ArrayLike] | None = None,
    move_start: bool = True,
) -> Experiment:
    """With the start and bounds of `beside`, if it has the same variables. The caller closes the problem.

    `data` stands in for a model's file. With `move_start`, a formula that is given no start is not started
    where a descent could learn nothing.
    """
    settings = {name: value for name, value in parsed(values).items() if value is not None}
    problem = _problem(settings, options, data)
    if settings.get("maximize"):
        problem = problem.maximised()
    if beside and beside.problem.names == problem.names:
        values = {"start": beside.start, "bounds": beside.bounds, **values}
    as_typed = problem
    if problem.is_formula and move_start:
        problem = with_suitable_start(default_experiment(problem))
    values = {name: value for name, value in values.items() if name in RUN_SETTINGS}
    try:
        # Variables that a given start leaves out stay at 1.
        experiment = replace(requested(as_typed if "start" in settings else problem, values), problem=problem)
        if "loss" in settings:
            from core.analysis.robust_scale import with_loss

            experiment = with_loss(experiment, settings["loss"])
        if problem.alpha is None and problem.gradient:
            experiment = _with_measured_alpha(experiment, settings.get("alpha"))
        experiment = with_suitable_alpha(experiment, values)
        tell_black_box(experiment)
    except BaseException:
        problem.close()
        raise
    return experiment


def _with_measured_alpha(experiment: Experiment, given: float | None) -> Experiment:
    problem, alpha = experiment.problem, default_alpha(experiment)
    # A command gives α only where it differs from the problem's, which so must not depend on the start.
    problem = replace(problem, alpha=alpha if experiment.start == tuple(problem.start) else None)
    return replace(experiment, problem=problem, alpha=given or alpha)


def tell_black_box(experiment: Experiment) -> None:
    """Give it the seed, and the settings for its journal: as in a saved file, but with absolute paths."""
    if black_box := experiment.problem.black_box:
        if black_box.seeds:
            black_box.seeds.base = experiment.seed
        black_box.describe(storable(with_paths(values_of(experiment), _absolute)))


def storable(values: Values) -> dict[str, object]:
    """As TOML or JSON can hold them."""
    return {name: typed(v) if isinstance(v, tuple | Option) else v for name, v in values.items()}


def with_paths(values: Values, change: Callable[[str], str]) -> dict[str, object]:
    """The settings, with this change to each path in them. Code always has a folder."""
    changed = dict(values)
    if names_code(values):
        changed.setdefault("folder", ".")
    is_file = names_code({"problem": values.get("problem")})
    for name in ("data", "folder", *["problem"] * bool(is_file)):
        if isinstance(path := changed.get(name), str):
            changed[name] = change(path)
    if values.get("template") is not None:
        changed["template"] = list(map(change, as_files(values["template"])))
    return changed


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _problem(settings: dict[str, Any], options: CallOptions, data: Mapping[str, ArrayLike] | None) -> Problem:
    if "command" in settings and "problem" in settings and not names_code({"problem": settings["problem"]}):
        if "cost" in settings:
            raise InputError("With a command, PROBLEM is the cost's formula. Give it or cost, not both.")
        settings = {"cost" if name == "problem" else name: value for name, value in settings.items()}
    text, command = settings.get("problem"), settings.get("command")
    if (text is None) == (command is None):
        raise InputError("Give one problem: a name, a formula, file.py:function, a model or --command.")
    source: dict[str, object] = {name: settings[name] for name in _SOURCE_SETTINGS if name in settings}
    if "data" not in settings and data is None:
        _refuse(settings, "a problem without data", *TABLE_SETTINGS, "sigma", "loss")
    if command is None:
        _refuse(settings, "a problem without a command", "template")
    constants = constants_in(settings)
    source |= {"set": constants} if constants else {}
    constants = _for_the_function(constants, settings)
    unused = ["set"] * bool(constants)
    if names_code(source):
        _refuse(settings, "a program or Python function", "data", "dim", *unused * ("cost" not in settings))
        return replace(_black_box(settings, constants, options), source=source)
    assert text
    _refuse(settings, "a formula or a built-in function", "folder", "cost")
    for name in ("timeout", "journal", "resume"):
        if getattr(options, name) is not None:
            raise InputError(f"{name} applies only to a program or a Python function.")
    if as_name(text) in BUILTINS:
        _refuse(settings, "a built-in function", "data", *unused)
        problem = builtin_problem(as_name(text), settings.get("dim"))
        return (
            replace(problem, source={**problem.source, "set": source["set"]}) if "set" in source else problem
        )
    _refuse(settings, "a formula, whose variables set its size", "dim")
    if "data" in settings or data is not None:
        from core.sources.fit import fit_problem

        table = Path(settings["data"]).expanduser() if data is None else data
        problem = fit_problem(text, table, constants, settings.get("sigma"), table_options(settings))
        return replace(problem, source=source)
    if "~" in text:
        raise InputError("A model needs the table that it is fitted to: add --data FILE.")
    from core.sources.formula.problem import formula_problem

    return replace(formula_problem(text, constants, BUILTINS), source=source)


def _for_the_function(constants: dict[str, float], settings: Mapping[str, Any]) -> dict[str, float]:
    """Without those that only the constraints use."""
    if not (constants and settings.get("subject_to")):
        return constants
    from core.sources.constraints import comparisons, names_in

    sides = [side for text in settings["subject_to"] for each in comparisons(text) for side in each[::2]]
    is_formula = not names_code(settings) and as_name(settings["problem"]) not in BUILTINS
    own = [settings["problem"]] if is_formula else [settings["cost"]] if "cost" in settings else []
    only = names_in(sides, constants) - names_in(own, constants)
    return {name: value for name, value in constants.items() if name not in only}


def _refuse(settings: Values, kind: str, *names: str) -> None:
    for name in names:
        if name in settings:
            raise InputError(f"{name} does not apply to {kind}.")


def constants_in(settings: Mapping[str, Any]) -> dict[str, float]:
    entries: Items = settings.get("set", [])
    with naming("set"):
        if any(name is None for name, _ in entries):
            raise InputError("name each constant, as in gamma=2")
        return {str(name): as_number(value) for name, value in entries}


def _black_box(settings: dict[str, Any], constants: Mapping[str, float], options: CallOptions) -> Problem:
    from core.evaluation.backends.templates import Template
    from core.evaluation.seeds import SEED_NAME
    from core.sources.command import command_names, command_problem
    from core.sources.cost_formula import CostFormula
    from core.sources.python_function import file_problem

    folder, start = os.path.expanduser(settings.get("folder", ".")), settings.get("start")
    if not os.path.isdir(folder):
        raise InputError(f"folder: there is no folder {folder}.")
    if not start:
        raise InputError("Give a start, as in --start 1,2 or --start a=1,b=2.")
    cost = CostFormula(settings["cost"], constants) if "cost" in settings else None
    names = None if start[0][0] is None else tuple(str(name) for name, _ in start)
    values = [value for _, value in start]
    if "command" not in settings:
        file = _absolute(settings["problem"]) if "folder" in settings else settings["problem"]
        with chdir(folder):
            return file_problem(file, _numbers(values), names, options, cost)
    templates = [Template.read(file) for file in settings.get("template", ())]
    if templates and names is None:
        raise InputError("start: name the variables, as in a=1,b=2, since a template may have other braces.")
    if not templates:
        every = command_names(settings["command"], with_seed=True)
        # A start that has a value for {seed} makes it a variable like any other.
        counted = "..." not in values and "…" not in values and len(values) == len(every)
        names = command_names(settings["command"], SEED_NAME in names if names else counted) or every
        with naming("start"):
            values = per_variable(start, names, [None] * len(names))
            if missing := [name for name, value in zip(names, values, strict=False) if value is None]:
                raise InputError(f"give a value for {', '.join(missing)} too")
    with chdir(folder):
        return command_problem(settings["command"], _numbers(values), options, templates, names, cost)


def _numbers(values: list[object]) -> Array:
    with naming("start"):
        numbers = np.array([as_number(value) for value in values])
        if not np.isfinite(numbers).all():
            raise InputError("give finite numbers")
    return numbers
