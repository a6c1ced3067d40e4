"""A journal's calls, as they are looked at, and the settings that go on with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from core.evaluation.backends.shape import Values as Outputs
from core.evaluation.journal import Entry
from core.evaluation.journal_reader import JournalReader
from core.model.arrays import Array
from core.model.errors import FunctionError, InputError
from core.sources.cost_formula import CostFormula
from gftui.session.loading import constants_in, names_code
from gftui.session.settings import naming, parsed
from gftui.session.specification import Specification


def _table(reader: JournalReader, name: str) -> dict[str, Any]:
    if not isinstance(table := reader.description.get(name, {}), dict):
        raise InputError(f"The {name} in the journal {reader.path} are damaged.")
    return table


def resumed(path: Path) -> tuple[Specification, dict[str, Any]]:
    """The experiment of its latest run, and the options of that run's calls. Nothing is run."""
    reader = JournalReader(path)
    reader.read()
    settings, options = _table(reader, "settings"), _table(reader, "options")
    if not names_code(settings):
        raise InputError(
            f"The journal {path} does not say how to call {reader.problem}, since it is from Python or from "
            "an earlier gftui. Repeat the command or the call that began it, and add this file as its resume."
        )
    with naming(str(path)):
        parsed(settings)
    return Specification(settings), {name: options[name] for name in ("timeout", "jobs") if options.get(name)}


@dataclass(frozen=True, eq=False)
class CallHistory:
    """Arrays have a column for each call, in the order of finishing."""

    reader: JournalReader
    entries: Sequence[Entry]
    settings: dict[str, Any]
    points: Array
    values: Array  # of f; NaN for a call that failed, or that gave only a part of it

    @classmethod
    def of(cls, reader: JournalReader, earlier: "CallHistory | None" = None) -> "CallHistory":
        """Only the calls that are new since `earlier` take time."""
        with naming(str(reader.path)):
            settings = parsed(_table(reader, "settings"))
        entries, n = reader.entries, len(reader.names)
        known = earlier if earlier and earlier.entries is entries and earlier.settings == settings else None
        new = entries[len(known.values) if known else 0 :]
        points = np.array([entry.x.real for entry in new]).reshape(-1, n)
        whole = [entry.batch is None and entry.x.dtype.kind != "c" for entry in new]
        values = np.where(whole, _costs(reader, settings, new, points), np.nan)
        if known:
            points, values = np.vstack([known.points.T, points]), np.append(known.values, values)
        return cls(reader, entries, settings, points.T, values)

    @property
    def title(self) -> str:
        problem, formula = self.reader.problem, self.settings.get("cost")
        return "maximise " * self.maximize + (CostFormula(formula).shown(problem) if formula else problem)

    @property
    def maximize(self) -> bool:
        return bool(self.settings.get("maximize"))

    @property
    def constrained(self) -> bool:
        return self.reader.preferred is not None or bool(self.settings.get("subject_to"))

    @cached_property
    def costs(self) -> Array:
        return -self.values if self.maximize else self.values

    @cached_property
    def failed(self) -> list[int]:
        return [i for i in np.flatnonzero(np.isnan(self.values)).tolist() if self.entries[i].failure]

    @cached_property
    def best(self) -> int | None:
        """Under constraints it is the call that the method held to be best, which need not be the lowest."""
        eligible = ~np.isnan(self.costs)
        if self.constrained:
            preferred = self.reader.preferred
            eligible &= preferred is not None and (preferred == self.points.T).all(axis=1)
        return int(np.where(eligible, self.costs, np.inf).argmin()) if eligible.any() else None

    @cached_property
    def outputs_in_use(self) -> set[str]:
        """Those that the cost and the constraints name."""
        words = re.findall(r"\w+", f"{self.settings.get('cost', '')} {self.settings.get('subject_to', '')}")
        return {found[0][0] for found in map(self.reader.shape.find, words) if found}

    def is_logarithmic(self, variable: int) -> bool:
        return self.reader.names[variable] in (self.settings.get("log") or ())

    def outputs(self, call: int) -> Outputs:
        shape = self.reader.shape
        return shape.unflatten(self.entries[call].outputs) if shape.fields else {}


def _costs(
    reader: JournalReader, settings: dict[str, Any], entries: list[Entry], points: Array
) -> list[float]:
    """By the latest formula, since a run may have been resumed with another."""
    if not (settings.get("cost") and entries):
        return [entry.cost for entry in entries]
    outputs = CostFormula(settings["cost"], constants_in(settings)).reader(reader.names)
    try:
        outputs.settle(reader.shape)
        return outputs.costs(points, [output for entry in entries for output in entry.outputs])
    except FunctionError:  # which ended that run too, after its first call
        return [np.nan] * len(entries)
