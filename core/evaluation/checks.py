"""The checks of a resumed journal and of calls in parallel, and what is said when one fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, isnan
from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.backends.target import Reply
from core.evaluation.outputs import OutputReader
from core.evaluation.repeats import CHECK_CALLS, Call, Mismatch, ParallelCheck, Repeats, stored_mismatch
from core.model.arrays import Array
from core.model.errors import InputError, OutOfBudget

if TYPE_CHECKING:
    from core.evaluation.journal import Entry, Journal

Repeat = Callable[[Call], Reply]  # makes the call again, alone; OutOfBudget if there is no room for that


class CallChecks:
    """`spell` gives a point as text."""

    def __init__(self, spell: Callable[[Array], str], reader: OutputReader) -> None:
        self._spell, self._reader = spell, reader
        self._repeats, self._parallel = Repeats(), ParallelCheck()
        self._failure: str | None = None  # of the latest repeat

    def check_journal(self, journal: Journal, timeout: float, parallel: bool, repeat: Repeat) -> None:
        """Stored calls that would now run out of time are repeated only if there are no others."""
        entries = [entry for entry in journal.entries if entry.seconds < timeout] or journal.entries
        entries = [self._as_used(entry) for entry in entries]
        try:
            mismatch = stored_mismatch(entries, parallel, self._repeats, partial(self._outputs, repeat))
        except OutOfBudget:
            raise InputError("The budget leaves no room to check the journal. Give a larger one.") from None
        if mismatch:
            raise InputError(
                f"The journal {journal.path} belongs to another problem: "
                f"{self._contrast(mismatch, 'then', 'now')} If the function or its data have changed, "
                "start a new journal."
            )

    def allows_parallel(self, spare_calls: float) -> bool:
        """Only if the budget has room to check the first calls that overlap."""
        return self._parallel.begun or spare_calls >= CHECK_CALLS

    def disturbance(self, calls: Sequence[Call], repeat: Repeat) -> str | None:
        """The error to report, if these calls that overlapped have spoilt each other."""
        try:
            mismatch = self._parallel.mismatch(calls, self._repeats, partial(self._outputs, repeat))
        except OutOfBudget:
            return None
        if not mismatch:
            return None
        return (
            f"Calls in parallel disturb each other: {self._contrast(mismatch, 'beside others', 'alone')} "
            "They probably share a scratch file or a variable, or each worker makes other data. Mend "
            "that, or make one call at a time. No value from a call in parallel was kept."
        )

    def _outputs(self, repeat: Repeat, call: Call) -> Array:
        reply = repeat(call)
        self._failure = reply.failures.get(0)
        return self._reader.used(np.array(reply.outputs))

    def _as_used(self, entry: Entry) -> Entry:
        """With the outputs and the cost of this run, which may have another formula."""
        if self._reader.is_plain:
            return entry
        [cost] = self._reader.costs(entry.x[None], entry.outputs)
        used = self._reader.used(np.array(entry.outputs)).tolist()
        return entry._replace(cost=inf if isnan(cost) else cost, outputs=used)

    def _contrast(self, mismatch: Mismatch, first: str, second: str) -> str:
        call, repeat = mismatch
        i = int(np.argmax(abs(call.outputs - repeat)))
        was, now = ("failed" if isnan(v) else f"gave {float(v)!r}" for v in (call.outputs[i], repeat[i]))
        why = f" {self._failure}\n" if isnan(repeat[i]) else ""
        return f"at {self._spell(call.x)} the call {was} {first}, but {now} {second}.{why}"
