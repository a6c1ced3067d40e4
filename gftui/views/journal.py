"""The views of a journal: its cost, its calls, each variable's trace, and the cost against each variable."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, Rows
from core.model.notation import counted, duration, number, point, rows_listed
from gftui.messages.phrases import infeasible_mark, listed_outputs, printable
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet, Table, Value
from gftui.session.call_history import CallHistory
from gftui.views.cost import LOG_RANGE

_DECADES = 16  # the most that the axis shows
_FEW_FAILURES = 200  # more could not be told apart


@dataclass(frozen=True)
class JournalState:
    """What is in sight."""

    view: str = "cost"
    call: int | None = None  # the one that is picked out; by default the best
    first: int = 0  # of the variables, or of the table's further columns
    plots: int | None = None  # how many there is room for
    rows: int | None = None
    by_cost: bool = False  # the table's order


def chosen_call(history: CallHistory, state: JournalState) -> int | None:
    return history.best if state.call is None or state.call >= len(history.values) else state.call


def _f_axis(history: CallHistory) -> Axis:
    known = history.values[np.isfinite(history.values)]
    if not known.size or known.min() < 0 or not known.max() > LOG_RANGE * known.min():
        return Axis("f")
    high = float(known.max())
    low = max(float(known[known > 0].min()), high * 10.0**-_DECADES)
    return Axis("f", log=True, span=(low / 2, high * 2), floored=True)


def _variable_axis(history: CallHistory, variable: int) -> Axis:
    return Axis(printable(history.reader.names[variable]), log=history.is_logarithmic(variable))


def _plot(history: CallHistory, state: JournalState, across: Axis, x: Array, up: Axis, y: Array) -> Plot:
    """A point for each call, with the best and the chosen one marked."""
    marks = [Mark("", x[i], y[i], Ink.BAD, "×") for i in history.failed[-_FEW_FAILURES:]]
    if (best := history.best) is not None:
        marks.append(Mark("best", x[best], y[best], Ink.GOOD, "✚"))
    if (chosen := chosen_call(history, state)) is not None and chosen != best:
        marks.append(Mark(f"call {chosen + 1:,}", x[chosen], y[chosen]))
    joint = "by" if across.label == "call" else "against"
    calls = Curve("calls", x, y, Ink.MAIN, "points", labelled=False)
    return Plot(f"{up.label} {joint} {across.label}", across, up, (calls,), marks)


def _by_call(history: CallHistory, state: JournalState, up: Axis, y: Array) -> Plot:
    across = Axis("call", span=(0, len(y) + 1), whole=True)
    return _plot(history, state, across, np.arange(1.0, len(y) + 1), up, y)


def _cost(history: CallHistory, state: JournalState) -> Sheet:
    plot = _by_call(history, state, _f_axis(history), history.values)
    if history.constrained:  # the lowest so far may break a constraint
        return Sheet((plot,))
    record = (np.fmax if history.maximize else np.fmin).accumulate(history.values)
    return Sheet(
        (replace(plot, curves=(Curve("best so far", plot.curves[0].x, record, Ink.MUTED), *plot.curves)),)
    )


def _for_each_variable(
    history: CallHistory, state: JournalState, plot: Callable[[Axis, Array], Plot]
) -> Sheet:
    n = len(history.points)
    shown = range(n)[state.first :][: state.plots]
    plots = tuple(plot(_variable_axis(history, i), history.points[i]) for i in shown)
    return Sheet(plots, f"Variables {shown[0] + 1} to {shown[-1] + 1} of {n:,}." * (len(shown) < n))


def _traces(history: CallHistory, state: JournalState) -> Sheet:
    return _for_each_variable(history, state, lambda axis, x: _by_call(history, state, axis, x))


def _against(history: CallHistory, state: JournalState) -> Sheet:
    up = _f_axis(history)
    return _for_each_variable(
        history, state, lambda axis, x: _plot(history, state, axis, x, up, history.values)
    )


def in_order(history: CallHistory, state: JournalState) -> Rows:
    return history.costs.argsort(kind="stable") if state.by_cost else np.arange(len(history.costs))


def _output_order(history: CallHistory) -> list[int]:
    """Unused names of several words come last, since most are labels from a program's log."""
    names = history.reader.shape.names
    return sorted(range(len(names)), key=lambda i: " " in names[i] and names[i] not in history.outputs_in_use)


def further_columns(history: CallHistory) -> tuple[str, ...]:
    """Of the table, after the call and f."""
    reader = history.reader
    return *reader.names, *np.take(reader.shape.names, _output_order(history)).tolist(), "seconds", "failure"


def _calls(history: CallHistory, state: JournalState) -> Sheet:
    order, chosen, best = in_order(history, state), chosen_call(history, state), history.best
    if state.rows is not None:
        place = len(order) if chosen is None else int(np.flatnonzero(order == chosen)[0])
        order = order[max(0, min(place - state.rows // 2, len(order) - state.rows)) :][: state.rows]

    places = _output_order(history)

    def row(i: int) -> tuple[Value, ...]:
        entry = history.entries[i]
        outputs = [entry.outputs[place] for place in places]
        numbers = [float(history.values[i]), *entry.x.real.tolist(), *outputs, entry.seconds]
        f, *more = (None if np.isnan(value) else value for value in numbers)
        return i + 1, f, *[*more, printable((entry.failure or "").partition("\n")[0])][state.first :]

    def ink(i: int) -> Ink:
        return Ink.GOOD if i == best else Ink.BAD if history.entries[i].failure else Ink.TEXT

    shown: list[int] = order.tolist()
    columns = "call", "f", *map(printable, further_columns(history)[state.first :])
    symbols = tuple("▸" if i == chosen else "✚" if i == best else " " for i in shown) if state.rows else ()
    return Sheet((), table=Table(columns, tuple(map(row, shown)), tuple(map(ink, shown)), symbols))


class JournalView(NamedTuple):
    key: str
    draw: Callable[[CallHistory, JournalState], Sheet]


JOURNAL_VIEWS = {
    "cost": JournalView("1", _cost),
    "calls": JournalView("2", _calls),
    "traces": JournalView("3", _traces),
    "scatter": JournalView("4", _against),
}


@np.errstate(all="ignore")
def draw(history: CallHistory, state: JournalState) -> Sheet:
    if not len(history.values):
        return Sheet((), "No call has finished yet.")
    return JOURNAL_VIEWS[state.view].draw(history, state)


def call_in_words(history: CallHistory, call: int, digits: int = 8) -> str:
    entry, value = history.entries[call], history.values[call]
    where = point(history.reader.names, entry.x.real, digits, 12)
    if entry.failure:
        return printable(f"failed at {where}: {' '.join(entry.failure.split())}")
    part = "a mini-batch" if entry.batch is not None else "a complex step" if entry.x.imag.any() else "no f"
    outputs = listed_outputs(history.outputs(call), history.outputs_in_use)
    found = part if np.isnan(value) else f"f = {number(value, digits)}"
    found += infeasible_mark(call != history.best or history.reader.feasible)
    return printable(f"{found} at {where}") + f", where {outputs}" * bool(outputs)


def work_in_words(history: CallHistory) -> str:
    reader, failed = history.reader, len(history.failed)
    words = counted(len(history.values), "call") + f" ({failed:,} failed)" * bool(failed)
    words += f", the last {duration(max(0, time.time() - reader.modified))} ago" * bool(len(history.values))
    words += "; those that beat the best may miss a constraint" * history.constrained
    return words + f"; damaged, and left out: line {rows_listed(reader.damaged)}" * bool(reader.damaged)
