"""A Python function in worker processes, one for each call in flight.

A pool from a library would not do: a crash or timeout must cost one call and one worker, the worker's
output must never reach the terminal, and it must be free to import a `core` of the user's own.
"""

import os
import pickle
import re
import subprocess
import sys
from array import array
from contextlib import ExitStack, suppress
from math import inf, isnan, nan
from pathlib import Path
from time import monotonic
from typing import Any

from core.evaluation.backends.function import own_line
from core.evaluation.backends.processes import (
    TICK_SECONDS,
    ProcessTarget,
    Tail,
    excerpt,
    exit_words,
    exits_within,
    pause_if_killed,
)
from core.evaluation.backends.shape import COST, Shape
from core.evaluation.backends.system import inherited_number, readable
from core.evaluation.backends.target import MAX_REQUEST_OUTPUTS, SLICE_SECONDS, Reply, Request
from core.model.errors import Cancelled, InputError
from core.model.problem import FunctionWarning

LOAD_SECONDS = 10  # imports get this long on top of the timeout of a call
EXIT_SECONDS = 1  # for a worker that has closed its pipes to give its exit status

_ROOT = str(Path(__file__).absolute().parents[3])
_BOOT = (
    f"import sys; preloaded = set(sys.modules); sys.path.insert(0, {_ROOT!r}); "
    "from core.evaluation.backends.worker import main; del sys.path[0]; main(preloaded)"
)
_DUMP = re.compile(
    r"^Fatal Python error|^Windows fatal exception|Stack \(most recent call first\)", re.MULTILINE
)
_DUMPED_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)


class _Lost(Exception):
    """A worker crashed or ran out of time, and has been ended."""


class _Worker(ExitStack):
    """Made before its process is started, so that an interrupt at any moment finds something to close."""

    def start(self, owner: ProcessTarget, folder: str) -> None:
        self._owner = owner
        self.enter_context(suppress(OSError))  # closing a pipe fails if a message is left in it
        with ExitStack() as their_ends:
            requests, replies, progress = os.pipe(), os.pipe(), os.pipe()
            self._requests = self.enter_context(os.fdopen(requests[1], "wb"))
            self._replies = self.enter_context(os.fdopen(replies[0], "rb"))
            self._progress = self.enter_context(os.fdopen(progress[0], "rb", buffering=0)).fileno()
            passed = requests[0], replies[1], progress[1]
            for descriptor in passed:
                their_ends.callback(os.close, descriptor)
            words = [sys.executable, "-P", "-u", "-c", _BOOT, *(str(inherited_number(d)) for d in passed)]
            self.process = owner.start(self, words, folder, subprocess.STDOUT, passed)
        self._output = Tail(self.process.stdout)

    def ask(self, message: object, timeout: float, epoch: float) -> Any:
        self._output.data.clear()
        deadline = monotonic() + timeout + SLICE_SECONDS  # a request's last call may start that late
        replies, output = self._replies.fileno(), self._output
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            self._requests.write(pickle.dumps(message))
            self._requests.flush()
            while True:
                ready = readable([replies, output.descriptor] if output.open else [replies], TICK_SECONDS)
                if output.descriptor in ready:
                    output.read()
                if replies in ready:
                    return pickle.load(self._replies)
                if self._owner.unwanted(epoch):
                    raise Cancelled
                if monotonic() > deadline:
                    raise _Lost(f"Timed out after {timeout:g} s." + self._end_and_explain())
                if self.process.poll() is not None:  # a child of its own may hold the pipe open
                    break
        exits_within(self.process, EXIT_SECONDS)
        pause_if_killed(self.process)
        if self._owner.unwanted(epoch):
            raise Cancelled
        explanation = self._end_and_explain()
        raise _Lost(f"Python {exit_words(self.process.returncode)}.{explanation}")

    def finished(self) -> list[float]:
        """The outputs that were finished since this was last asked."""
        data = os.read(self._progress, 8 * MAX_REQUEST_OUTPUTS) if readable([self._progress], 0) else b""
        return array("d", data).tolist()

    def _end_and_explain(self) -> str:
        """The user's line at which it stopped, and what it printed."""
        self._owner.end(self.process)
        if readable([self._output.descriptor], 0):
            self._output.read()
        printed, *dump = _DUMP.split(self._output.text())
        frames = [(file, int(line), name) for file, line, name in _DUMPED_FRAME.findall("".join(dump))]
        return own_line([f for f in frames[::-1] if f[0] != "<string>"]) + excerpt("It printed", printed)


class Isolated(ProcessTarget):
    """`source` is the worker's first message, and `title` names it in errors."""

    def __init__(
        self, source: object, title: str, folder: str, timeout: float | None, vectorized: bool
    ) -> None:
        super().__init__(source, title, folder, timeout, vectorized)
        self._source, self._title, self._folder = source, title, folder
        self._timeout = timeout or inf
        self.vectorized = vectorized
        self._idle: list[_Worker] = []

    def load(self, keep: bool) -> int | None:
        """Try the function's file. Gives its number of samples, and notes whether it takes a seed."""
        worker, (count, self.seeded) = self._new_worker(inf)
        if keep:
            self._idle.append(worker)
        else:
            worker.close()
        return count

    def __call__(self, request: Request) -> Reply:
        try:
            worker = self._idle_worker() or self._new_worker(request.epoch)[0]
        except Cancelled:
            return Reply([], {}, 0)
        except InputError as error:
            return Reply([], {}, 0, str(error))
        points, batch = request.points, request.batch
        message = (
            points.tobytes(),
            points.dtype.str,
            points.shape[1],
            None if batch is None else batch.tobytes(),
            request.epoch,
            request.number,
            request.drawn_from,
            request.shape and tuple(request.shape),
            request.seeds,
        )
        began = monotonic()
        try:
            fields, warned, shape = worker.ask(message, self._timeout, request.epoch)
        except BaseException as error:
            with worker:
                outputs = worker.finished()
            return self._partial_reply(outputs, request, monotonic() - began, error)
        worker.finished()
        self._idle.append(worker)
        return Reply(
            **fields, warnings=tuple(map(FunctionWarning._make, warned)), shape=shape and Shape(*shape)
        )

    def close(self) -> None:
        super().close()
        while self._idle_worker():
            pass

    def _partial_reply(
        self, outputs: list[float], request: Request, seconds: float, error: BaseException
    ) -> Reply:
        m, asked = (request.shape or COST).m, len(request.points)
        done = len(outputs) // m
        failed = [i for i in range(done) if all(map(isnan, outputs[i * m : (i + 1) * m]))]
        failures = dict.fromkeys(failed, "The function gave no value.")
        if isinstance(error, _Lost):
            for i in range(done, asked if self.vectorized else min(asked, done + 1)):
                outputs += [nan] * m
                failures[i] = str(error)
        elif isinstance(error, Exception) and not isinstance(error, Cancelled):
            raise error
        return Reply(outputs, failures, seconds, None, None if isinstance(error, Exception) else error)

    def _idle_worker(self) -> _Worker | None:
        with suppress(IndexError):
            while (worker := self._idle.pop()).process.poll() is not None:
                worker.close()
            return worker
        return None

    def _new_worker(self, epoch: float) -> tuple[_Worker, tuple[int | None, bool]]:
        worker = _Worker()
        try:
            worker.start(self, self._folder)
            trouble, loaded = worker.ask(self._source, self._timeout + LOAD_SECONDS, epoch)
            if trouble:
                raise _Lost(trouble)
        except BaseException as error:
            worker.close()
            if isinstance(error, OSError):
                raise InputError(f"Cannot start a process for {self._title}: {error.strerror}.") from error
            if isinstance(error, _Lost):
                raise InputError(f"Cannot load {self._title}. {error}") from None
            raise
        return worker, loaded
