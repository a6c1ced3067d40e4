"""The command line: what each command takes. What it does is imported only when it is run."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

INTERRUPTED = 130  # the exit code, as shells have it
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if os.name == "nt" else (errno.EPIPE,)


def main(arguments: Sequence[str] | None = None) -> int:
    _import_numpy_without_threads()
    keep_freed_memory()
    commands = import_quickly("gftui.cli.commands")
    import click

    from core.model.errors import OUT_OF_MEMORY, FunctionError, InputError

    words = list(map(_unmistakable, sys.argv[1:] if arguments is None else arguments))
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a file in a code page that lacks δ
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors=errors)
    try:
        code = int(commands.gftui.main(words, "gftui", standalone_mode=False) or 0)
        sys.stdout.flush()
        return code
    except click.ClickException as error:
        return _complain(error.format_message(), 2)
    except InputError as error:
        return _complain(str(error), 2)
    except FunctionError as error:
        return _complain(str(error), 1)
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python would try the write again as it exits
        return 1 if error.errno in _CLOSED_PIPE and not error.filename else _complain(str(error), 1)
    except MemoryError:
        return _complain(OUT_OF_MEMORY, 2)
    except click.Abort:
        return _complain("Interrupted.", INTERRUPTED)


def import_quickly(name: str) -> ModuleType:
    """Imports make no garbage, but set the collector off so often that it takes a tenth of the start-up."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """For a process of gftui's own: glibc keeps freed blocks up to the largest it has seen (mallopt(3)).

    Otherwise a step's temporaries are faulted in afresh each time: five times slower at n = 1,000.
    """
    import_module("numpy").empty(16 << 20, "uint8")


def _import_numpy_without_threads() -> None:
    """Starting them doubles the import, for matrices too small to gain. Users' programs keep theirs."""
    chosen = "OPENBLAS_NUM_THREADS" in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import_quickly("numpy")
    if not chosen:
        del os.environ["OPENBLAS_NUM_THREADS"]


def _unmistakable(word: str) -> str:
    """There are no short options but -h, so -x^2 is a formula. A space keeps click from splitting it."""
    return (
        "--help" if word == "-h" else f" {word}" if word[:1] == "-" and word[1:2] not in ("", "-") else word
    )


def _complain(message: str, code: int) -> int:
    from gftui.messages.phrases import printable

    print(f"gftui: {printable(message)}", file=sys.stderr)
    return code
