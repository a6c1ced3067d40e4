"""How the calls of a black box are made and kept."""

from __future__ import annotations

import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from core.model.errors import InputError

UNLIMITED = 10**15  # calls
if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_JOBS = 256  # each is a process with pipes of its own; more belong on a cluster


@dataclass(frozen=True)
class CallOptions:
    jobs: int = 1
    scheduler: str | None = None  # the address of a Dask cluster
    executor: Executor | None = None
    timeout: float | None = None  # seconds, for one call
    journal: Path | None = None  # a new file
    resume: Path | None = None  # a journal to replay and continue
    keep_journal: bool = False  # a program or slow function gets a journal without asking
    isolate: bool = False  # a Python function runs in another process

    def __post_init__(self) -> None:
        if not (isinstance(self.jobs, Integral) and 1 <= self.jobs <= MAX_JOBS):
            raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {self.jobs}.")
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"timeout must be a positive number of seconds, not {self.timeout}.")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor.")
        if self.scheduler is not None and (self.executor is not None or self.jobs > 1):
            raise InputError("A scheduler's workers make the calls, so leave out jobs and executor.")
        if self.journal and self.resume and os.path.realpath(self.journal) != os.path.realpath(self.resume):
            raise InputError("A resumed run continues its own journal, so give journal or resume, not both.")

    @property
    def elsewhere(self) -> bool:
        """Whether the calls may be made on another machine."""
        return self.scheduler is not None or self.executor is not None


DEFAULT_OPTIONS = CallOptions()
