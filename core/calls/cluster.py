"""A Dask cluster as an executor."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from core.errors import InputError

CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask: pip install 'gftui[dask]'.") from None
        # Dask logs tracebacks to the terminal for faults that are reported here in a sentence.
        logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
        connect: Any = Client
        try:
            self._client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            self._client.close()
            raise InputError(f"The scheduler has no workers. Start one with: dask worker {address}") from None
        self.threads: int = sum(self._client.nthreads().values())
        # Without pure=False, Dask would merge repeated calls of a noisy function into one.
        self.executor: Executor = self._client.get_executor(pure=False)

    def tell_workers(self, method: Callable[..., None], *arguments: object) -> None:
        """As far as they can still be reached."""
        if self._client.status == "running":
            with suppress(Exception):
                self._client.run(method, *arguments, on_error="ignore", callback_timeout=CONNECT_SECONDS)

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()
