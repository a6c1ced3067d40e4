"""Experiments saved as TOML. Paths in a file are relative to it, so that a folder can be shared whole."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.model.errors import InputError, did_you_mean
from core.model.experiment import Experiment
from core.model.problem import natural_order
from gftui.session import files, specification
from gftui.session.loading import storable, with_paths
from gftui.session.parsing import items
from gftui.session.pins import UNSET, pin_values
from gftui.session.settings import PER_VARIABLE, RUN_SETTINGS, Values, naming, parsed, values_of
from gftui.session.specification import SCREEN_SETTINGS, Specification, screen_values
from gftui.session.view_state import ViewState

VERSION = 1
MAX_BYTES = 4 << 20
# A dotted key of 32 parts or more. tomllib takes time and memory as the square of their number.
_DEEP_KEY = re.compile(rb"""(?:\.[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+){31}""")
SPECIFICATION_KEYS = ("version", "experiment", "screen", "pins")


def is_saved(problem: str) -> bool:
    return problem.strip().lower().endswith(".toml")


def is_journal(problem: str) -> bool:
    return problem.strip().lower().endswith(".jsonl")


def save(state: ViewState, path: Path, overwrite: bool = False) -> None:
    import tomli_w

    if not is_saved(path.name):
        raise InputError(f"The name of a saved experiment must end in .toml, unlike {path}.")
    specification.check_nameable(state)
    experiment = spelt_out(state.experiment)
    pins = [pin_values(spelt_out(pin), experiment) for pin in state.pins]
    document = {
        "version": VERSION,
        "experiment": storable(_rebased(values_of(experiment), Path(), path.parent)),
        "screen": screen_values(state),
        "pins": [storable(_rebased(pin, Path(), path.parent)) for pin in pins],
    }
    text = tomli_w.dumps({key: value for key, value in document.items() if value})
    comment = "# Open this with gftui FILE, or repeat it with gftui run FILE.\n"
    files.write(path, (comment + text).encode(), overwrite)


def spelt_out(experiment: Experiment) -> Experiment:
    """So that a file gives the same result if a later release has other defaults."""
    if experiment.iters is None and experiment.is_descent:
        experiment = replace(experiment, iters=experiment.problem.iters)
    return replace(experiment, runs=experiment.plan.runs) if experiment.plan.random else experiment


def _rebased(values: Values, old: Path, new: Path) -> dict[str, object]:
    """The settings with their relative paths seen from another folder."""

    def rebased(path: str) -> str:
        if os.path.isabs(os.path.expanduser(path)):
            return path
        path = os.path.normpath(old.resolve() / path)
        with suppress(ValueError):  # Windows has no relative path to another drive
            path = os.path.relpath(path, new.resolve())
        return path.replace(os.sep, "/")  # which every system reads

    moved = with_paths(values, rebased)
    if moved.get("folder") == ".":
        del moved["folder"]
    return moved


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
    if _DEEP_KEY.search(data):
        raise InputError("it is nested too deeply")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("a TOML file must be saved as UTF-8, and this one is not") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"this is not valid TOML: {error}") from None


def read_document(path: Path, keys: Collection[str], newest: int = VERSION) -> dict[str, Any]:
    document = read_toml(path)
    version = document.get("version")
    if type(version) is not int or version < 1:
        example = f"version = {newest}"
        raise InputError(f"version: the file must begin with a line such as {example}, without quotes")
    if version > newest:
        limit = f"this gftui reads up to {newest}"
        raise InputError(f"its format is version {version}, and {limit}. Upgrade gftui")
    check_keys(document, keys)
    return document


def check_keys(document: Values, keys: Collection[str]) -> None:
    for key in document:
        if key not in keys:
            misplaced = key in (*RUN_SETTINGS, "problem")
            hint = " It belongs under [experiment]." if misplaced else did_you_mean(key, keys)
            raise InputError(f"there is no key '{key}'.{hint}")


def table(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name}: expected a table, such as [{name}]")
    return value


def _in_order_of_start(values: Values) -> Values:
    """Saving lists the variables in the start's table, and gives other values in that order without names."""
    unnamed = {name: items(values[name]) for name in PER_VARIABLE if isinstance(values.get(name), str)}
    return dict(values) | {
        name: tuple(value for _, value in entries)
        for name, entries in unnamed.items()
        if entries[0][0] is None and values[name] != UNSET
    }


def spec_in(document: dict[str, Any], path: Path) -> Specification:
    pins = document.get("pins", [])
    if not isinstance(pins, list):
        raise InputError("pins: expected tables that each begin with [[pins]]")
    spec = Specification(
        table(document.get("experiment"), "experiment"),
        table(document.get("screen", {}), "screen"),
        tuple(table(pin, "[pins]") for pin in pins),
    )
    with naming("experiment"):
        parsed(spec.experiment)
    with naming("screen"):
        parsed(spec.screen, SCREEN_SETTINGS)
    tables, start = [spec.experiment, *spec.pins], spec.experiment.get("start")
    if "command" in spec.experiment and isinstance(start, dict) and tuple(start) == natural_order(start):
        tables = list(map(_in_order_of_start, tables))
    experiment, *moved = (_rebased(values, path.parent, Path()) for values in tables)
    return replace(spec, experiment=experiment, pins=tuple(moved))


def read(path: Path) -> Specification:
    """Nothing is run. Ask before loading a specification that names code."""
    with naming(str(path)):
        return spec_in(read_document(path, SPECIFICATION_KEYS), path)
