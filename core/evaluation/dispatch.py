"""Turning a batch of points into calls of a black box, here or through an executor.

A slow or journalled call is a request of its own; quick ones share a request, to save round trips.
Each reply is recorded by the thread that receives it, so an interrupt in the caller loses none.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from math import ceil, inf, nan
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np

from core.evaluation.backends.function_warnings import watching_warnings
from core.evaluation.backends.in_process import InProcess
from core.evaluation.backends.leftovers import Leftovers
from core.evaluation.backends.target import MAX_REQUEST_OUTPUTS, SLICE_SECONDS, Reply, Request, Target
from core.evaluation.checks import CallChecks
from core.evaluation.executor import RequestExecutor, needs_executor
from core.evaluation.ledger import Ledger
from core.evaluation.options import UNLIMITED, CallOptions
from core.evaluation.outputs import OutputReader
from core.evaluation.repeats import Call
from core.evaluation.seeds import Seeds
from core.evaluation.work import Piece, Work
from core.model.arrays import Array, Rows
from core.model.errors import Cancelled, FunctionError, OutOfBudget
from core.model.problem import FunctionWarning

if TYPE_CHECKING:
    from concurrent.futures import Future

    from core.evaluation.journal import Identity

WAKE_SECONDS = 0.05  # how often a waiting batch looks for a reason to stop
DRAIN_SECONDS = 2.0  # for each cancelled request to reply, with the calls that it had finished
_DOUBLE = np.dtype(np.float64)


class Calls(Ledger):
    """The cost of a black box. It takes points as columns, and gives NaN where a call fails."""

    def __init__(
        self,
        target: Target,
        names: tuple[str, ...],
        identify: Callable[[], Identity],
        options: CallOptions,
        reader: OutputReader,
    ) -> None:
        self.is_program = target.is_program
        self.jobs = options.jobs
        self._target = target
        self._epoch = 0
        self._closed = False
        self._answered = False
        self._executor: RequestExecutor | None = None
        self._drawn_from: tuple[bytes, ...] | None = None
        self._checks = CallChecks(self._spell_briefly, reader)
        self._take_back: Callable[[], None] | None = None  # undoes the record since calls first overlapped
        self._unchecked_journal = options.resume is not None
        self._disturbance: str | None = None  # the error, once calls in parallel have spoilt each other
        self._warning_watch = ExitStack()
        self._first_call: Work | None = None  # made for its shape, and kept for whoever asks next
        self._leftovers = Leftovers()
        super().__init__(names, reader, options)
        try:
            if isinstance(target, InProcess):
                self._warning_watch.enter_context(watching_warnings(target.function, self._note_own_warning))
            self._keep_journal(identify, options, slow=target.is_program)
            if needs_executor(options):
                self._executor = RequestExecutor(target, options, self._best_so_far)
                self.jobs = self._executor.jobs
        except BaseException:
            self.close()
            raise
        # A journal without seeds is of a function that drew its own, and goes on as it began.
        self.seeds = Seeds() if target.seeded and not (self._journal and self._journal.is_unseeded) else None
        plain = self._executor is None and self._journal is None and self._waiting is None
        self._direct = target.direct if plain else None

    @property
    def left(self) -> int:
        """A first call that nobody has yet been given is paid for, and so is one more to be had."""
        if self.budget is None:
            return UNLIMITED
        left = self.budget - self.made - self.overhead
        return (left if left > 0 else 0) + (self._first_call is not None)

    def problem_fields(self, start: Array | None = None) -> dict[str, Any]:
        """Those of a `Problem` that follow from the outputs. While these are unknown, `start` is called."""
        if start is not None and self.reader.shape is None:
            self._first_call = self._answer(start[None], [Piece(np.arange(1), None)], self._epoch)
            if self.seeds:  # so that the request which it answers has its seed, as on resuming
                self.seeds.start_again()
        fields = self.reader.problem_fields()
        return fields and fields | {"outputs": self.outputs}

    def __call__(self, points: Array) -> Array:
        if (points := np.asarray(points)).dtype is not _DOUBLE:
            if points.dtype.kind == "c":
                return self._in_pieces(points, [None])
            points = points.astype(_DOUBLE)
        flat = points.ndim == 2
        rows = points.T if flat else points.reshape(len(points), -1).T
        epoch = self._epoch
        done = self._call_directly(rows)[0] if self.reader.is_plain else []
        if done and len(done) == len(rows) and epoch == self._epoch:
            return np.array(done) if flat else np.array(done).reshape(points.shape[1:])
        costs = self._answer(rows, [Piece(np.arange(len(done), len(rows)), None)], epoch).costs
        costs[: len(done)] = done
        self.reader.check_cost()
        return costs.reshape(points.shape[1:])

    def outputs(self, points: Array) -> Array:
        """The outputs in use (m, ...) of points (n, ...). Each point is one call, as it is for a cost."""
        points, epoch, shape = np.asarray(points, np.float64), self._epoch, self.reader.shape
        rows = points.reshape(len(points), -1).T
        costs, done = self._call_directly(rows) if shape and not shape.fields else ([], [])
        if costs and len(costs) == len(rows) and epoch == self._epoch:
            used = np.array(done).reshape(len(rows), -1)  # without names, all are in use and fail together
        else:
            outputs = self._answer(rows, [Piece(np.arange(len(costs), len(rows)), None)], epoch).outputs
            outputs.flat[: len(done)] = done
            used = self.reader.used(outputs)
        return used.T.reshape(used.shape[1], *points.shape[1:])

    def _call_directly(self, rows: Array) -> tuple[list[float], list[float]]:
        """The costs and outputs of the leading points, as far as they can be had without a request.

        Solvers are timed through this short cut, so it avoids numpy's slower reductions.
        """
        count = len(rows)
        if count > self.left:
            raise OutOfBudget
        fits = count == 1 or (count > 1 and count * (self.seconds_per_call or 0) < SLICE_SECONDS)
        ready = fits and self._answered and not self._first_call
        if not (self._direct and ready and 0 not in np.isfinite(rows).tobytes()):
            return [], []
        reply, costs = self._direct(rows, None, self.reader.shape), []
        if reply.outputs:
            self._next_call += count
            costs = self._count(range(self._next_call - count, self._next_call), rows, None, reply)
        if reply.cause is not None or reply.fatal:
            self._raise_if_fatal(reply)
        return costs, reply.outputs

    def on_samples(self, points: Array, batches: Rows) -> Array:
        """The costs of points (n, ..., lanes), each lane over its row of `batches`."""
        return self._in_pieces(points, list(np.array(batches, np.intp)))

    def _in_pieces(self, points: Array, lanes: list[Rows | None]) -> Array:
        """At a complex point, only the imaginary part of the cost is asked for and kept."""
        unit: Any = 1j if points.dtype.kind == "c" else 1.0
        rows = np.asarray(points, type(unit)).reshape(len(points), -1).T
        pieces = [Piece(np.arange(lane, len(rows), len(lanes)), batch) for lane, batch in enumerate(lanes)]
        costs: Array = unit * self._answer(rows, pieces, self._epoch).costs.reshape(points.shape[1:])
        self.reader.check_cost()
        return costs

    def cancel(self) -> None:
        """End the calls in flight. Batches under way raise Cancelled, and later ones work again."""
        self._epoch += 1
        self._target.cancel(self._epoch)

    def close(self) -> None:
        """End every process that was started, and release the journal."""
        if self._closed:
            return
        self._closed, self._direct = True, None
        self.cancel()
        try:
            self._target.close()
            if self._executor:
                self._executor.close()
        finally:
            self._warning_watch.close()
            self._close_journal()

    def _answer(self, rows: Array, pieces: list[Piece], epoch: int) -> Work:
        costs, outputs = np.full(len(rows), nan), np.full((len(rows), self.reader.m), nan)
        seeds = self.seeds.of(rows) if self.seeds else []
        work = Work(rows.copy(), costs, outputs, self._reserve(len(rows)), epoch, seeds)
        self._raise_if_stopped(work)
        pieces = self._without_first_call(work, pieces)
        if (room := self.left - sum(len(piece.where) for piece in pieces)) < 0:
            raise OutOfBudget
        if self.budget is not None:
            work.max_repeated = self.repeated + (room if self.spare is None else min(room, self.spare))
        if self._unchecked_journal:
            self._check_journal(work)
        finite = np.asarray(np.isfinite(work.points).all(axis=1))
        for where, batch in pieces:
            where = where[finite[where]]
            if self._journal and self._journal.replaying:
                where = self._not_replayed(work, Piece(where, batch))
            if len(where):
                work.todo.append(Piece(where, batch))
        if self._executor:
            self._take_back = self._take_back or (self._checkpoint() if len(rows) > 1 else None)
            self._submit_all(work, self._executor)
            self._check_overlapped(work)
        while work.todo:
            piece = self._take(work)
            if rest := self._receive(work, piece, self._target(self._request(work, piece))):
                work.todo.appendleft(rest)
            self._raise_if_stopped(work)
        return work

    def _without_first_call(self, work: Work, pieces: list[Piece]) -> list[Piece]:
        """That call answers for the batch's first point, if it is the same."""
        first, self._first_call = self._first_call, None
        if (
            first is None
            or pieces[0].batch is not None
            or first.seeds != work.seeds[:1]
            or first.points.tobytes() != work.points[:1].tobytes()
        ):
            return pieces
        work.costs[0], work.outputs[0] = first.costs[0], first.outputs[0]
        return [Piece(pieces[0].where[1:], None), *pieces[1:]]

    def _raise_if_stopped(self, work: Work) -> None:
        if self._closed or work.epoch != self._epoch:
            raise Cancelled
        if self._disturbance:
            raise FunctionError(self._disturbance)

    def _check_journal(self, work: Work) -> None:
        assert self._journal
        repeat = partial(self._call_alone, work)
        self._checks.check_journal(self._journal, self._timeout or inf, self.jobs > 1, repeat)
        self._unchecked_journal, self._journal.entries = False, []

    def _check_overlapped(self, work: Work) -> None:
        if not work.overlapped:
            return
        made = {i: batch for where, batch in work.overlapped for i in where.tolist()}
        calls = [
            Call(work.points[i], made[i], self.reader.used(work.outputs[i]), work.seed(i))
            for i in sorted(made)
        ]
        if disturbance := self._checks.disturbance(calls, partial(self._call_alone, work)):
            assert self._take_back
            self._take_back()
            self._disturbance = disturbance
            self._raise_if_stopped(work)

    def _call_alone(self, work: Work, call: Call) -> Reply:
        """A check, which is neither recorded nor given to the method."""
        while True:
            if self.repeated >= work.max_repeated:
                raise OutOfBudget
            seeds = () if call.seed is None else (call.seed,)
            request = self._request_of(work, call.x[None], call.batch, self._reserve(1), seeds)
            reply = self._await(work, self._executor, request) if self._executor else self._target(request)
            reply = self._leftovers.checked(reply, can_repeat=True)
            self._note_reply(reply)
            self._raise_if_fatal(reply)
            self._raise_if_stopped(work)
            if reply.outputs:
                self.repeated += 1
                return reply

    def _await(self, work: Work, executor: RequestExecutor, request: Request) -> Reply:
        from concurrent.futures import wait

        future = executor.submit(request)
        try:
            while not wait([future], WAKE_SECONDS).done:
                self._raise_if_stopped(work)
        except BaseException:
            self._abandon(work, executor)
            raise
        return executor.reply(future)

    def _abandon(self, work: Work, executor: RequestExecutor) -> None:
        """End its requests, wherever they are."""
        if work.epoch == self._epoch:
            self.cancel()
        if not self._closed:
            executor.cancel_remote(self._epoch)

    def _note_own_warning(self, warning: FunctionWarning) -> bool:
        """One that was raised in this process, where Python shows the first from each line."""
        return self._note_warning(warning._replace(shown=True))

    def _note_reply(self, reply: Reply) -> None:
        """All that it says besides its values."""
        for warning in reply.warnings:
            self._note_warning(warning)
        with self._lock:
            if reply.shape and not reply.failures:
                self.reader.settle(reply.shape, reply.context)
            self.reader.fail_incomplete(reply)
            self.repeated += reply.discarded
            if self._drawn_from is None and reply.outputs:
                self._drawn_from = reply.drawn_from
            self.first_reading = self.first_reading or reply.reading
            if reply.overwritten is not None:  # a failed call's message has them
                self.omissions = reply.omissions

    def _not_replayed(self, work: Work, piece: Piece) -> Rows:
        missing = []
        for i in piece.where.tolist():
            if stored := self._replay(work.points[i], piece.batch, work.seed(i)):
                work.costs[i], work.outputs[i] = stored
                self._answered = True
            else:
                missing.append(i)
        return np.array(missing, np.intp)

    def _take(self, work: Work) -> Piece:
        """The points of the next request."""
        where, batch = work.todo.popleft()
        share = len(work.points) / self.jobs
        if not self._answered or (self.seeds and self._target.vectorized):
            size = 1
        elif self._target.vectorized:
            size = ceil(share)
        elif self._journal or self.is_program:
            size = 1
        else:
            in_a_slice = SLICE_SECONDS / self.seconds_per_call if self.seconds_per_call else share
            size = max(1, int(min(share, in_a_slice, MAX_REQUEST_OUTPUTS // self.reader.m)))
        if size < len(where):
            work.todo.appendleft(Piece(where[size:], batch))
        return Piece(where[:size], batch)

    def _request(self, work: Work, piece: Piece) -> Request:
        where, batch = piece
        number = work.first_call + int(where[0])
        request = self._request_of(work, work.points[where], batch, number, work.seeds_of(where))
        # A worker may throw its first value away, if the budget has room for one more call by each.
        room = self.repeated + self.jobs <= work.max_repeated
        return request if room or self._drawn_from is None else request._replace(drawn_from=())

    def _request_of(
        self, work: Work, points: Array, batch: Rows | None, number: int, seeds: tuple[int, ...]
    ) -> Request:
        shape, needed, leftovers = self.reader.shape, self.reader.needed, self._leftovers.files
        return Request(points, batch, work.epoch, number, self._drawn_from, shape, needed, seeds, leftovers)

    def _receive(self, work: Work, piece: Piece, reply: Reply) -> Piece | None:
        """Record a reply. Gives the points that it did not reach."""
        reply = self._leftovers.checked(reply, can_repeat=self.repeated < work.max_repeated)
        self._note_reply(reply)
        count = len(reply.outputs) // (reply.shape.m if reply.shape else self.reader.m)
        done, rest = piece.where[:count], piece.where[count:]
        if len(done):
            if not self._answered and reply.failures:
                point = self._spell_briefly(work.points[done[0]])
                raise FunctionError(
                    f"The first call failed, at {point}. {reply.failures[0]}"
                ) from reply.cause
            self._answered = True
            if not (self.is_program or reply.failures):  # a program's echo may be rounded
                self.reader.check_names(work.points[done[0]], reply.outputs)
            numbers, reply.seeds = (work.first_call + done).tolist(), work.seeds_of(done)
            work.store(done, self._record(numbers, work.points[done], piece.batch, reply), reply.outputs)
        self._raise_if_fatal(reply)
        return Piece(rest, piece.batch) if len(rest) else None

    def _raise_if_fatal(self, reply: Reply) -> None:
        if reply.cause is not None and not isinstance(reply.cause, Exception):
            raise reply.cause
        if reply.fatal:
            raise FunctionError(reply.fatal + self._best_so_far()) from reply.cause

    def _submit_all(self, work: Work, executor: RequestExecutor) -> None:
        received: SimpleQueue[tuple[Future[Reply], Piece | BaseException | None]] = SimpleQueue()
        pending: dict[Future[Reply], Piece] = {}
        width = (
            executor.most_pending if self._checks.allows_parallel(work.max_repeated - self.repeated) else 1
        )

        def receive(piece: Piece, future: Future[Reply]) -> None:
            try:
                received.put((future, self._receive(work, piece, executor.reply(future))))
            except BaseException as error:
                received.put((future, error))

        try:
            while work.todo or pending:
                # The very first call goes alone: if it fails, so would the others.
                while work.todo and len(pending) < (1 if self._drawn_from is None else width):
                    piece = self._take(work)
                    future = executor.submit(self._request(work, piece))
                    pending[future] = piece
                    if len(pending) > 1:  # the second to start also overlaps the first
                        work.overlapped += pending.values() if len(pending) == 2 else [piece]
                    future.add_done_callback(partial(receive, piece))
                outcome = None
                with suppress(Empty):
                    future, outcome = received.get(timeout=WAKE_SECONDS)
                    del pending[future]
                self._raise_if_stopped(work)
                if isinstance(outcome, BaseException):
                    raise outcome
                if outcome:
                    work.todo.appendleft(outcome)
        except BaseException:
            running = {future for future in pending if not future.cancel()}
            if pending:
                self._abandon(work, executor)
            with suppress(Empty):
                while running:
                    running.discard(received.get(timeout=DRAIN_SECONDS)[0])
            if self._closed:
                raise Cancelled from None
            raise
