"""A Python function as a problem: one that is handed over, or one in a file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from core.evaluation import CallOptions
from core.evaluation.backends.function import Function, sample_count, takes_seed
from core.evaluation.backends.in_process import InProcess, pickled
from core.evaluation.backends.target import Target
from core.evaluation.dispatch import Calls
from core.evaluation.options import DEFAULT_OPTIONS
from core.evaluation.outputs import OutputReader, Returns
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.problem import Problem, Samples, default_names
from core.sources.cost_formula import CostFormula

if TYPE_CHECKING:
    from core.evaluation.journal import Identity

MAX_NAMES_SHOWN = 6  # so that the function's reading fits on a line


def function_problem(
    f: Callable[..., Any],
    start: Array,
    names: tuple[str, ...] | None = None,
    *,
    vectorized: bool = False,
    samples: int | Sequence[Any] | np.ndarray[Any, Any] | None = None,
    seeded: bool | None = None,
    returns: Returns = "cost",
    cost: CostFormula | None = None,
    options: CallOptions = DEFAULT_OPTIONS,
) -> Problem:
    """`f` takes one point, or points as rows if it is vectorized.

    With `samples` it is `f(x, batch)`, a mean of losses. The batch is an array of row numbers if
    `samples` is a count, and otherwise those rows of `samples`.

    It is given a `seed` if `seeded`, which by default its signature decides.

    With `returns="residuals"` its array or dict holds residuals, and the problem has its `outputs` and
    `residuals_of` at once. With "any", the first call decides: see `Problem.learn_outputs`.
    """
    if not callable(f):
        raise InputError(f"The function must be callable, not of type {type(f).__name__}.")
    start, names = _variables(start, names)
    count = None if samples is None else sample_count(samples)
    reader = cost.reader(names) if cost else _reader(returns, count)
    inner = f.func if isinstance(f, partial) else f
    name = getattr(inner, "__name__", type(inner).__name__)

    def identify() -> Identity:
        from core.evaluation.journal import Identity

        return Identity(name, names, count)

    if seeded is None:
        seeded = takes_seed(f, 1 if samples is None else 2, vectorized)
    target = _target(Function(f, vectorized, samples, seeded), name, options)
    target.seeded = seeded
    return _problem(name, name, start, names, count, Calls(target, names, identify, options, reader), cost)


def file_problem(
    spec: str,
    start: Array,
    names: tuple[str, ...] | None = None,
    options: CallOptions = DEFAULT_OPTIONS,
    cost: CostFormula | None = None,
) -> Problem:
    """The function named by `model.py:cost`, which always runs in another process.

    If it is `cost(x, batch)`, the file's `samples` means what it does for `function_problem`.
    """
    from core.evaluation.backends.isolated import Isolated
    from core.evaluation.journal import Identity

    file, _, name = spec.rpartition(":")
    if not file or not name or os.sep in name:  # the colon may be a drive's
        raise InputError(f"Name the function as well as its file, as in {spec.rstrip(':')}:cost.")
    start, names = _variables(start, names)
    path = Path(os.path.abspath(os.path.expanduser(file)))
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    target = Isolated(("file", str(path), source, name), file, os.getcwd(), options.timeout, False)
    try:
        count = target.load(keep=options.scheduler is None)
        reader = cost.reader(names) if cost else _reader("any", count)
    except BaseException:
        target.close()
        raise
    title = f"{path.name}:{name}"

    def identify() -> Identity:
        return Identity(title, names, count)

    return _problem(title, name, start, names, count, Calls(target, names, identify, options, reader), cost)


def _reader(returns: Returns, samples: int | None) -> OutputReader:
    """An array from a mean of losses is a mean that was forgotten, and no residuals."""
    return OutputReader("cost" if samples and returns == "any" else returns)


def _variables(start: Array, names: tuple[str, ...] | None) -> tuple[Array, tuple[str, ...]]:
    start = np.array(start, np.float64, ndmin=1)
    if start.ndim != 1 or not start.size:
        raise InputError(f"The start must be a list of numbers, not an array of shape {start.shape}.")
    if names is not None and len(names) != len(start):
        raise InputError(f"There are {len(names)} names, but the start has {len(start)} values.")
    return start, default_names(len(start)) if names is None else tuple(names)


def _problem(
    title: str,
    name: str,
    start: Array,
    names: tuple[str, ...],
    count: int | None,
    calls: Calls,
    cost: CostFormula | None,
) -> Problem:
    shown = ", ".join(names if len(names) <= MAX_NAMES_SHOWN else (names[0], "…", names[-1]))
    reading = f"{name}([{shown}])" if count is None else f"{name}([{shown}], batch) over {count} samples"
    samples = None if count is None else Samples(count, calls.on_samples)
    title, reading = (cost.shown(text) if cost else text for text in (title, reading))
    fields: dict[str, Any] = {"takes_complex": True} | calls.problem_fields()
    return Problem(title, reading, names, start, calls, samples=samples, black_box=calls, **fields)


def _target(function: Function, name: str, options: CallOptions) -> Target:
    needs_process = options.timeout is not None or (options.jobs > 1 and options.executor is None)
    if not (needs_process or options.isolate):
        return InProcess(function)
    from core.evaluation.backends.isolated import Isolated

    try:
        source = ("pickle", pickled(function), [os.path.abspath(folder) for folder in sys.path])
    except InputError:
        if needs_process:
            raise
        return InProcess(function)  # it holds a lock, a socket or the like, but can still be explored
    return Isolated(source, name, os.getcwd(), options.timeout, function.vectorized)
