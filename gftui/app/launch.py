"""Opens the explorer in this terminal, and leaves the process as it found it."""

from __future__ import annotations

import asyncio
import ctypes
import io
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from typing import TYPE_CHECKING

from core.evaluation import CallOptions
from core.model.errors import InputError
from gftui.session.loading import APART
from gftui.session.view_state import ViewState

if TYPE_CHECKING:
    from gftui.app.styled import StyledApp
    from gftui.plot.palette import Markers

_SWITCH_SECONDS = 0.0005  # how long a key may wait for a job's thread to let go of the interpreter
_PATIENCE_SECONDS = 2.0  # for Textual to restore the terminal; it can hang on one that has gone
_WATCH_SECONDS = 0.25  # between looks at whether the terminal is still there
_JOBS_END_SECONDS = 0.5  # a job that takes longer to notice its cancellation must not hold up quitting
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGTERM", "SIGINT")]

# `signal` does not know of a handler that was set from C, as readline's for SIGWINCH is.
_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_c_handler = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


def has_terminal() -> bool:
    """Textual uses the streams that the process began with, and IDLE's own only claim to be a terminal."""
    streams = sys.stdin, sys.stdout, sys.stderr, sys.__stdin__, sys.__stderr__
    return all(stream and stream.isatty() for stream in streams)


def require_terminal() -> None:
    """Raises InputError if the explorer cannot open from here."""
    if not has_terminal():
        raise InputError(
            "The explorer needs a terminal (over ssh, use ssh -t). "
            "Without one, use gftui run, gftui grad or gftui sweep; see gftui --help."
        )
    if threading.current_thread() is not threading.main_thread():
        raise InputError("Call explore from the main thread: only that can handle the terminal's signals.")
    with suppress(RuntimeError):  # no loop is running
        asyncio.get_running_loop()
        raise InputError("Call explore outside any running event loop: the explorer runs one of its own.")


def launch(
    state: ViewState,
    theme: str | None = None,
    markers: Markers | None = None,
    options: CallOptions = APART,
    choose_lesson: bool = False,
    idle_imports: tuple[str, ...] = (),
) -> None:
    """Closes the state's problems. A signal to end closes the explorer first, and then reaches the host."""
    require_terminal()
    seeded = random.getstate()  # rich draws from it when first imported
    from gftui.app.explorer import Explorer
    from gftui.messages.phrases import parting, printable

    random.setstate(seeded)
    app = copy_context().run(Explorer, state, theme, markers, options)  # it sets context variables
    app.problems += state.problems
    app.idle_imports = idle_imports
    if choose_lesson:
        app.call_later(app.action_command, "lesson")
    signals = run_in_terminal(app)
    app.scheduler.join(_JOBS_END_SECONDS)
    for problem in app.problems:
        warned = problem.black_box.warnings if problem.black_box else ()
        if has_terminal() and (words := "\n".join([*map(str, warned), parting(problem)]).strip()):
            print(printable(words), file=sys.stderr)
    if signals:
        signal.raise_signal(signals[0])


def run_in_terminal(app: StyledApp) -> list[int]:
    """Gives the signals that ended it, if any did."""
    # Given a factory, the runner does not replace the host's event loop, as `app.run` would.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    with _borrowing_the_process(), _leaving_when_told(app) as signals, runner:
        runner.run(app.run_async())
    return signals


@contextmanager
def _borrowing_the_process() -> Iterator[None]:
    """Sets what the explorer needs, and afterwards puts back what it and Textual have changed."""
    handlers = {number: (signal.getsignal(number), _c_handler(number)) for number in signal.valid_signals()}
    with ExitStack() as undo:
        if isinstance(screen := sys.__stderr__, io.TextIOWrapper):  # over ssh, its locale is often wrong
            undo.callback(screen.reconfigure, encoding=screen.encoding, errors=screen.errors)
            screen.reconfigure(encoding="utf-8", errors="backslashreplace")
        undo.callback(sys.setswitchinterval, sys.getswitchinterval() + 5e-7)  # it rounds down to 1 µs
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield
        finally:
            for number, (in_python, in_c) in handlers.items():
                if (signal.getsignal(number), _c_handler(number)) != (in_python, in_c):
                    signal.signal(number, in_python or signal.SIG_DFL)
                    _set_c_handler(number, in_c)


@contextmanager
def _leaving_when_told(app: StyledApp) -> Iterator[list[int]]:
    """Ends the app on a signal, which it lists, or when the terminal goes.

    No SIGHUP comes if it is not the controlling terminal, and Textual would then spin for ever.
    That is looked for at intervals, since macOS cannot `poll` a terminal and Windows has no `poll`.
    """
    signals: list[int] = []
    finished = threading.Event()

    def watch() -> None:
        while os.isatty(0) and not signals:
            if finished.wait(_WATCH_SECONDS):
                return
        app.from_any_thread(app.exit)
        if not finished.wait(_PATIENCE_SECONDS):
            app.shut()
            os._exit(128 + (signals[0] if signals else 1))  # as shells have it; SIGHUP is 1

    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield signals
    finally:
        finished.set()
        watcher.join()
        app.shut()
