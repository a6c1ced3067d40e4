"""Progress on standard error, and what is left to report when the work is cut short."""

import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Self, TypeVar

from core.model.notation import duration, number
from core.model.problem import Problem
from gftui.messages.phrases import first_reading, printable, tally

T = TypeVar("T")

_MANY_CALLS = 5000
_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 5.0


class Meter(Generic[T]):
    """A `Progress`. `share` says how much of the work a partial value stands for, and the best cost in it."""

    def __init__(
        self, problem: Problem, calls: int, share: Callable[[T], tuple[float, float]] | None = None
    ) -> None:
        self.latest: Callable[[], T] | None = None
        self._calls, self._planned, self._share = problem.black_box, calls, share
        self._on_terminal = sys.stderr.isatty()
        self._period = _TERMINAL_SECONDS if self._on_terminal else _LOG_SECONDS
        self._began = self._shown = time.monotonic()
        self._told: set[str] = set()
        self._stop = threading.Event()
        # One call of a black box can take hours, so its line does not wait for the work to report.
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        if self._calls:
            self._tell_news()
            if self._planned > _MANY_CALLS:
                self._write(f"This may take up to {self._planned:,} calls. Ctrl-C stops it.\n")
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._calls:
            self._ticker.join()
            self._tell_news()
        if self._shown > self._began:
            self._write("")

    def __call__(self, partial: Callable[[], T]) -> None:
        self.latest = partial
        if self._share and not self._calls and time.monotonic() > self._shown + self._period:
            share, best = self._share(partial())
            left = (time.monotonic() - self._began) * (1 / max(share, 1e-9) - 1)
            self._show(f"{share:.0%} done, best f = {number(best, 6)}, at most {duration(left)} left")

    def _tick(self) -> None:
        assert self._calls
        while not self._stop.wait(_TERMINAL_SECONDS):
            self._tell_news()
            if time.monotonic() >= self._shown + self._period:
                self._show(tally(self._calls, self._planned - self._calls.made))

    def _tell_news(self) -> None:
        """What the black box has to say, once each."""
        assert self._calls
        path = self._calls.journal_path
        news = [
            f"Journal: {path}" if path else "",
            first_reading(self._calls),
            self._calls.omissions,
            *map(str, self._calls.warnings),
        ]
        for line in news:
            if line and line not in self._told:
                self._told.add(line)
                self._write(f"{printable(line)}\n")

    def _show(self, line: str) -> None:
        self._write(line[: shutil.get_terminal_size().columns - 1] if self._on_terminal else f"{line}\n")
        self._shown = time.monotonic()

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a terminal that has gone must not end a run under nohup
            # Spaces, since Windows' older console would print an escape code.
            erase = f"\r{' ' * (shutil.get_terminal_size().columns - 1)}\r"
            print(erase * self._on_terminal + text, end="", file=sys.stderr, flush=True)
