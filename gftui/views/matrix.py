"""What the Jacobian and the Hessian views share: a matrix as a table, each entry beside its error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from core.derivatives.jacobian import MeasuredMatrix
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.notation import counted
from gftui.jobs.job import Job, JobRunner
from gftui.jobs.shared import function_key
from gftui.messages.matrices import matrix_caveats
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Ink, Sheet, Table, Value
from gftui.plot.table import Precise
from gftui.session.view_state import ViewState
from gftui.views.common import focus

T = TypeVar("T")

_MOST_VARIABLES = 50  # a larger table shows too little of itself to be worth its calls
_SCREEN_DIGITS = 6
_ZERO = 0.1  # of its error: a value that rounds to 0


def matrix_table(
    found: MeasuredMatrix,
    corner: str,
    rows: Sequence[str],
    columns: Sequence[str],
    digits: int,
    first: int = 0,
) -> Table:
    """A value has the digits that its error leaves, up to `digits`. The columns begin at `first`."""

    def cells(i: int, j: int) -> tuple[Value, Value]:
        value, error, status = float(found.value[i, j]), float(found.error[i, j]), str(found.status[i, j])
        if not math.isfinite(value):
            return None, status
        sure = min(abs(value) / error, 10.0**digits) if error else 10.0**digits
        shown = Precise.of(
            value if sure > _ZERO or status != "ok" else 0.0,
            min(math.ceil(math.log10(max(sure, 2))) + 1, digits),
        )
        return shown, Precise.of(error, 2) if status == "ok" else status

    order = [*range(first, len(columns)), *range(first)]
    titles = (corner, *(title for j in order for title in (columns[j], f"± {columns[j]}")))
    body = tuple((name, *(cell for j in order for cell in cells(i, j))) for i, name in enumerate(rows))
    return Table(
        titles, body, tuple(Ink.TEXT if (row == "ok").all() else Ink.WARNING for row in found.status)
    )


def variable_names(state: ViewState) -> tuple[str, ...]:
    if len(names := state.experiment.problem.names) > _MOST_VARIABLES:
        raise InputError(f"This view shows up to {_MOST_VARIABLES} variables. gftui grad takes more.")
    return names


def measured_at_focus(
    state: ViewState, runner: JobRunner, measure: Callable[[Experiment, Array], T], calls: int
) -> T:
    experiment, x = state.experiment, focus(state, runner)[0]
    key = measure, function_key(experiment), x.tobytes()
    return runner.get(Job(key, lambda _: measure(experiment, x), experiment.problem, calls, "the table"))


def matrix_sheet(
    state: ViewState, found: MeasuredMatrix, corner: str, rows: Sequence[str], note: str, by_row: bool = False
) -> Sheet:
    """Entries are shaded against the largest: in their row, if the rows have units of their own."""
    names = state.experiment.problem.names
    table = matrix_table(found, corner, rows, names, _SCREEN_DIGITS, state.coordinates[0])
    trusted = np.roll(found.status == "ok", -state.coordinates[0], axis=1)
    entries = np.where(trusted, np.array([row[1::2] for row in table.rows], float), 0)
    largest = abs(entries).max(axis=1 if by_row else None, keepdims=True)
    table = replace(table, shares=tuple(map(tuple, entries / np.where(largest, largest, 1))))
    hint = "c puts the next variable first." * (len(names) > 2)
    return Sheet((), f"{note}, from {counted(found.evaluations, 'call')}.", table, hint)


def matrix_verdict(found: MeasuredMatrix, rows: Sequence[str], columns: Sequence[str]) -> tuple[str, Message]:
    if caveats := matrix_caveats(found, rows, columns):
        return "stalled", Message("Take care.", f" {caveats}")
    return "converged", Message("Measured:", " every entry holds to within its ±, with δ chosen for each.")
