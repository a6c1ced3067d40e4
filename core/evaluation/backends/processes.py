"""Child processes that can always be ended, with everything that they started.

They are cut off from the terminal, so they cannot write to it and Ctrl-C does not make their calls fail.
"""

import os
import re
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from core.evaluation.backends.reaper import GRACE_SECONDS
from core.evaluation.backends.system import Process, ProcessTrees, wait_for
from core.evaluation.backends.target import Reply, Request, Target
from core.model.errors import Cancelled

TICK_SECONDS = 0.05  # how often a waiting call looks for a reason to stop
TAIL_BYTES = 1 << 16  # of output are kept: what a full pipe holds on Linux
EXCERPT_CHARACTERS, EXCERPT_LINES = 2000, 12  # so that a message fits on a small terminal
IDLE_SECONDS = 60  # an executor's worker keeps its processes for this long after their last call

_INTERRUPTS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_KILLED = [-number for number in signal.Signals if number in _INTERRUPTS or number.name == "SIGKILL"]
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Tail:
    """The end of what comes through a pipe."""

    def __init__(self, pipe: IO[bytes] | None, size: int = TAIL_BYTES) -> None:
        assert pipe
        self.descriptor = pipe.fileno()
        self.data, self._size = bytearray(), size
        self.open = True

    def read(self) -> None:
        more = os.read(self.descriptor, TAIL_BYTES)
        self.open = bool(more)
        del self.data[: -self._size]
        self.data += more

    def text(self) -> str:
        """As text that is safe to show on a terminal."""
        text = self.data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        if len(self.data) >= self._size:  # the first word may be part of a number
            text = re.sub(r"\A\S*", "", text)
        return _CONTROL.sub(" ", _COLOUR.sub("", text))


def excerpt(title: str, text: str) -> str:
    """The last lines of some output, ready to append to a message."""
    lines = text.strip()[-EXCERPT_CHARACTERS:].splitlines()[-EXCERPT_LINES:]
    return f"\n{title}:" + "".join(f"\n  {line}" for line in lines) if lines else ""


def exits_within(process: Process, seconds: float) -> bool:
    return wait_for(lambda: process.poll() is not None, seconds)


def pause_if_killed(process: Process) -> None:
    """A batch system signals all of a job's processes. If gftui is next, this was no failure to record."""
    if process.returncode in _KILLED:
        time.sleep(GRACE_SECONDS)


def exit_words(code: int) -> str:
    if code >= 0:
        return f"exited with status {code if code < 1 << 31 else hex(code)}"  # as Windows lists its crashes
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C between starting a process and noting it down would leave it running."""
    numbers = _INTERRUPTS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    arrived: list[int] = []
    for number in handlers:
        signal.signal(number, lambda which, _: arrived.append(which))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for which in arrived:
            signal.raise_signal(which)


class ProcessTarget(Target):
    """A target whose calls run in child processes. `arguments` are those of the subclass's constructor."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments
        self._key = uuid.uuid4().hex
        self._epoch = 0
        self._closed = False
        self._lock = threading.Lock()
        self._running: set[Process] = set()
        self._trees = ProcessTrees()

    def __reduce__(self) -> tuple[Any, ...]:
        return _RemoteTarget, (self._key, type(self), self._arguments)

    def cancel(self, epoch: int) -> None:
        self._epoch = max(self._epoch, epoch)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            running = list(self._running)
        self.end(*running)
        with self._lock:
            self._trees.close()

    def unwanted(self, epoch: float) -> bool:
        return self._closed or epoch < self._epoch

    def start(
        self, cleanup: ExitStack, words: Sequence[str], folder: str, stderr: int, passed: Sequence[int] = ()
    ) -> Process:
        """Start a process that ends with `cleanup`. It inherits the descriptors in `passed`."""
        folder = folder if os.path.isdir(folder) else os.curdir  # a cluster may not share it
        with _uninterrupted(), self._lock:
            if self._closed:
                raise Cancelled
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
            process = self._trees.start(words, folder, passed, bufsize=0, **streams)
            self._running.add(process)
            cleanup.enter_context(process)
            cleanup.callback(self.end, process)
        return process

    def end(self, *processes: Process) -> None:
        """End their whole trees, with a warning first so that launchers such as mpirun can clear up."""
        try:
            if alive := [process for process in processes if process.poll() is None]:
                for process in alive:
                    self._trees.terminate(process)
                wait_for(lambda: all(process.poll() is not None for process in alive), GRACE_SECONDS)
        finally:
            with self._lock:
                for process in self._running.intersection(processes):
                    self._trees.kill(process)
                    self._running.remove(process)
            for process in processes:
                process.wait()


@dataclass
class _Shared:
    target: ProcessTarget
    requests: int = 0  # under way
    idle_timer: threading.Timer | None = None


_shared: dict[str, _Shared] = {}
_shared_lock = threading.Lock()


@dataclass(eq=False)
class _RemoteTarget(Target):
    """A ProcessTarget in an executor's worker. Each request brings a copy; they share their processes."""

    key: str
    kind: type[ProcessTarget]
    arguments: tuple[Any, ...] = field(repr=False)

    def __call__(self, request: Request) -> Reply:
        with _shared_lock:
            shared = _shared[self.key] = _shared.get(self.key) or _Shared(self.kind(*self.arguments))
            shared.requests += 1
            if shared.idle_timer:
                shared.idle_timer.cancel()
        try:
            return shared.target(request)
        finally:
            with _shared_lock:
                shared.requests -= 1
                if not shared.requests and self.key in _shared:
                    shared.idle_timer = threading.Timer(IDLE_SECONDS, self.close, kwargs={"if_idle": True})
                    shared.idle_timer.daemon = True
                    shared.idle_timer.start()

    def cancel(self, epoch: int) -> None:
        if shared := _shared.get(self.key):
            shared.target.cancel(epoch)

    def close(self, if_idle: bool = False) -> None:
        with _shared_lock:
            shared = _shared.get(self.key)
            if shared is None or (if_idle and shared.requests):
                return
            del _shared[self.key]
            if shared.idle_timer:
                shared.idle_timer.cancel()
        shared.target.close()
