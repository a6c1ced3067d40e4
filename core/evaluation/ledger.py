"""The account of a black box's calls: counts, pace, the best point and the journal."""

from __future__ import annotations

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import inf, isnan
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.backends.shape import COST, Values
from core.evaluation.backends.target import Reply
from core.evaluation.options import CallOptions
from core.evaluation.outputs import OutputReader
from core.model.arrays import Array, Rows
from core.model.errors import FunctionError, InputError
from core.model.problem import FunctionWarning, PrintedCost

if TYPE_CHECKING:  # imported only when a journal is kept, to start sooner
    from core.evaluation.journal import Identity, Journal

# A function proves slow when its calls have fallen SLOW_SECONDS behind a pace of one a millisecond.
QUICK_CALL_SECONDS = 1e-3
SLOW_SECONDS = 0.1
# Until then its calls wait in memory. Quick ones beyond this are left out: they are cheap to repeat.
MAX_WAITING_BYTES = 32 << 20
REPLY_BYTES, OUTPUT_BYTES = 700, 70  # about what Python's objects take for each
MAX_KEPT_BYTES = 32 << 20  # of the latest calls' named outputs, among which a result's are looked up
PACE_DECAY = 0.9  # older calls fade, since the first often pays for imports and the pace may change
MAX_POINT_TEXT = 200  # characters of a point in an error, so that the reason stays in view
_PREFERRED = -inf, 0  # the rank of a point that no call can displace
_EXCEPTION = re.compile(r"(\w+)(?::|$)", re.MULTILINE)  # how the reason of a call that raised begins

_Answered = tuple[Sequence[int], Array, Rows | None, Reply, list[float]]  # as for `_record`, and the costs


class Ledger:
    """The public attributes can be read from any thread."""

    def __init__(self, names: tuple[str, ...], reader: OutputReader, options: CallOptions) -> None:
        self.made = 0  # calls answered, replayed ones included
        self.replayed = 0
        self.repeated = 0
        self.failed = 0
        self.exceptions: dict[str, int] = {}
        self.warnings: tuple[FunctionWarning, ...] = ()
        self.first_reading: PrintedCost | None = None
        self.omissions = ""
        self.budget: int | None = None
        self.spare: int | None = None
        self.last_failure: str | None = None
        self.seconds_per_call: float | None = None
        self.maximize = False
        self.best: tuple[float, Array] | None = None  # over all samples, never a mini-batch
        self.best_is_feasible = True
        self.journal_path: Path | None = None
        self.reader, self._names = reader, names
        self._settings: Mapping[str, object] | None = None
        self._outputs_at: OrderedDict[bytes, bytes] = OrderedDict()
        self._timeout = options.timeout
        self._options = {"timeout": options.timeout, "jobs": int(options.jobs)}
        self._lock = threading.Lock()
        self._best_rank = (inf, 0)
        self._seconds = self._timed = self._lag = 0.0
        self._next_call = 0
        self._journal: Journal | None = None
        self._waiting: list[_Answered] | None = None
        self._waiting_bytes = 0

    @property
    def spent(self) -> int:
        return self.made + self.overhead

    @property
    def overhead(self) -> int:
        """What checks have taken from the budget. Each replayed call, being only counted, pays for one."""
        return self.repeated - self.replayed if self.repeated > self.replayed else 0

    def describe(self, settings: Mapping[str, object]) -> None:
        """Give the journal the settings that load this problem again."""
        with self._lock:
            self._settings = settings
            if self._journal:
                self._journal.describe(settings, self._options)

    def prefer(self, cost: float, x: Array, feasible: bool) -> None:
        """Make this the best point, whatever later calls give: under constraints the lowest need not be."""
        with self._lock:
            self._best_rank, self.best = _PREFERRED, (-cost if self.maximize else cost, x)
            self.best_is_feasible = feasible

    def outputs_at(self, x: Array) -> Values:
        """All the named outputs of the latest call at x, if there was one."""
        kept, shape = self._outputs_at.get(np.asarray(x, np.float64).tobytes()), self.reader.shape
        return shape.unflatten(np.frombuffer(kept).tolist()) if kept and shape else {}

    def _keep_journal(self, identify: Callable[[], Identity], options: CallOptions, slow: bool) -> None:
        if options.resume or options.journal or options.keep_journal:
            self._identity = identify()
            if options.resume or options.journal or slow:
                self._open_journal(options.resume or options.journal, resume=bool(options.resume))
            else:
                self._waiting = []

    def _open_journal(self, path: Path | None, resume: bool = False) -> None:
        from core.evaluation.journal import Journal, default_path

        try:
            path = Path(path or default_path(self._identity.problem)).expanduser()
        except OSError as error:
            raise InputError(
                f"Cannot make a journal in {error.filename}: {error.strerror}. Name a file for it."
            ) from error
        self._journal = (
            Journal.resume(path, self._identity, self._timeout)
            if resume
            else Journal.create(path, self._identity)
        )
        self._next_call = max(self._next_call, self._journal.next_call)
        self.journal_path = path
        if self._settings:
            self._journal.describe(self._settings, self._options)
        if shape := self._journal.shape:
            try:
                self.reader.settle(shape)
            except FunctionError as error:
                raise InputError(f"The journal {path} belongs to another problem. {error}") from None
            if self.reader.shape != shape:
                raise InputError(
                    f"The journal {path} belongs to another problem: it has costs, not residuals."
                )

    def _close_journal(self) -> None:
        with self._lock:
            with suppress(OSError):  # no call is lost with it
                self._note_best()
            if self._journal and not self._journal.close():
                self.journal_path = None
            self._journal = self._waiting = None

    def _checkpoint(self) -> Callable[[], None]:
        """Gives a function that takes all later calls out of the journal, and forgets their best point."""
        best, rank, size = self.best, self._best_rank, 0
        with self._lock, suppress(OSError):  # reported with the next call
            size = self._journal.size() if self._journal else 0

        def take_back() -> None:
            with self._lock:
                self.best, self._best_rank, self._waiting = best, rank, None
                if self._journal:
                    self._journal.cut(size or self._journal.header_size)

        return take_back

    def _note_warning(self, warning: FunctionWarning) -> bool:
        """Whether it is the first from its line."""
        with self._lock:
            new = all((seen.file, seen.line) != (warning.file, warning.line) for seen in self.warnings)
            self.warnings += (warning,) * new
            return new

    def _reserve(self, count: int) -> int:
        """The first of `count` numbers for calls that are about to be made."""
        with self._lock:
            self._next_call += count
            return self._next_call - count

    def _replay(self, x: Array, batch: Rows | None, seed: int | None) -> tuple[float, list[float]] | None:
        """The cost and outputs of a stored call."""
        with self._lock:
            entry = self._journal.take(x, batch, seed) if self._journal else None
            if entry is None:
                return None
            reply = Reply(entry.outputs, {}, entry.seconds)
            self.reader.fail_incomplete(reply)  # a call that lacked one output may serve another cost
            if entry.failure and (reply.failures or all(map(isnan, entry.outputs))):
                reply.failures[0] = entry.failure
            self.replayed += 1
            return self._count([entry.call], x[None], batch, reply)[0], entry.outputs

    def _record(self, numbers: Sequence[int], points: Array, batch: Rows | None, reply: Reply) -> list[float]:
        """Enter finished calls, and give their costs. `points` are rows, and may be kept."""
        with self._lock:
            costs = self._count(numbers, points, batch, reply)
            try:
                if self._journal:
                    self._append([(numbers, points, batch, reply, costs)])
                elif self._waiting is not None:
                    self._wait_for_journal(self._waiting, (numbers, points, batch, reply, costs))
            except OSError as error:
                reason = f"Cannot write the journal {self.journal_path}: {error.strerror}."
                raise FunctionError(reason + self._best_so_far()) from error
            except InputError as error:
                raise FunctionError(str(error) + self._best_so_far()) from error
            return costs

    def _count(self, numbers: Sequence[int], points: Array, batch: Rows | None, reply: Reply) -> list[float]:
        ranked = costs = reply.outputs
        failures = reply.failures
        if not (plain := self.reader.is_plain):
            costs = self.reader.costs(points, reply.outputs)
            if batch is None:
                self._keep_outputs(points, reply)
        count = len(costs)
        self.made += count
        self._seconds = PACE_DECAY * self._seconds + reply.seconds
        self._timed = PACE_DECAY * self._timed + count
        self.seconds_per_call = self._seconds / self._timed
        if failures:
            self.failed += len(failures)
            self.last_failure = failures[max(failures)]
            for raised in filter(None, map(_EXCEPTION.match, failures.values())):
                self.exceptions = self.exceptions | {raised[1]: self.exceptions.get(raised[1], 0) + 1}
        if failures or not plain:
            ranked = [inf if isnan(cost) else cost for cost in costs]
        if self.maximize:
            ranked = [inf if isnan(cost) else -cost for cost in costs]
        lowest = min(ranked) if count > 1 else ranked[0]
        if lowest <= self._best_rank[0] and batch is None and lowest < inf and points.dtype.kind != "c":
            i = ranked.index(lowest)
            if (lowest, numbers[i]) < self._best_rank:  # a tie goes to the call asked for first
                self._best_rank = lowest, numbers[i]
                self.best = costs[i], points[i].copy()
        return costs

    def _keep_outputs(self, points: Array, reply: Reply) -> None:
        if not (self.reader.shape and self.reader.shape.fields):
            return
        kept, rows = self._outputs_at, np.reshape(reply.outputs, (-1, self.reader.m))
        for i, row in enumerate(rows):
            if i not in reply.failures:
                kept[points[i].tobytes()] = row.tobytes()
        if self.best and (best := self.best[1].tobytes()) in kept:
            kept.move_to_end(best)
        while len(kept) > max(2, MAX_KEPT_BYTES // (REPLY_BYTES + rows[0].nbytes + points[0].nbytes)):
            kept.popitem(last=False)

    def _wait_for_journal(self, waiting: list[_Answered], finished: _Answered) -> None:
        _, points, batch, reply, _ = finished
        self._lag = max(0.0, self._lag + reply.seconds - QUICK_CALL_SECONDS * len(points))
        if self._lag or self._waiting_bytes < MAX_WAITING_BYTES:
            waiting.append(finished)
            arrays = points.nbytes + (0 if batch is None else batch.nbytes)
            self._waiting_bytes += REPLY_BYTES + OUTPUT_BYTES * len(reply.outputs) + arrays
        if self._lag > SLOW_SECONDS:
            self._open_journal(None)
            self._waiting = None
            self._append(waiting)

    def _append(self, finished: list[_Answered]) -> None:
        from core.evaluation.journal import Entry

        assert self._journal
        entries, m = [], self.reader.m
        for numbers, points, batch, reply, costs in finished:
            seconds = reply.seconds / len(costs)
            for i, cost in enumerate(costs):
                outputs = reply.outputs[i * m : (i + 1) * m]
                failure, seed = reply.failures.get(i), reply.seeds[i] if reply.seeds else None
                entries.append(Entry(numbers[i], points[i], batch, cost, outputs, seconds, failure, seed))
        self._journal.append(entries, self.reader.shape or COST)
        self._note_best()

    def _note_best(self) -> None:
        if self._journal and self.best and self._best_rank == _PREFERRED:
            self._journal.note_best(self.best[1], self.best_is_feasible)

    def _best_so_far(self) -> str:
        if self.best is None:
            return ""
        which = "best point" if self.best_is_feasible else "point nearest to feasible"
        return f"\nThe {which} so far is {self._spell(self.best[1])}, with cost {self.best[0]!r}."

    def _spell(self, x: Array) -> str:
        return ",".join(f"{name}={value!r}" for name, value in zip(self._names, x.tolist(), strict=True))

    def _spell_briefly(self, x: Array) -> str:
        point = self._spell(x)
        return point if len(point) < MAX_POINT_TEXT else f"{point[:MAX_POINT_TEXT]}…"
