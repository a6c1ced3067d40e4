"""Calling a Python function of the user's, and checking what it returns or raises."""

import inspect
import os
import reprlib
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from functools import partial
from math import isfinite, nan
from time import perf_counter
from typing import Any

import numpy as np

from core.evaluation.backends.shape import COST, Shape, Values, with_lists
from core.evaluation.backends.target import SLICE_SECONDS, Reply
from core.evaluation.seeds import SEED_NAME
from core.model.arrays import Array, Rows
from core.model.errors import InputError

MAX_TEXT = 1000  # characters quoted from the user's messages and values: half a small terminal
OWN_FOLDER = os.path.dirname(__file__)


class NotACost(Exception):
    """The function returned something that cannot be a cost at any point."""


# These point to a mistake in the function, where other exceptions point to a bad region.
BUGS = (
    NotACost,
    TypeError,
    NameError,
    AttributeError,
    ImportError,
    AssertionError,
    NotImplementedError,
    StopIteration,
)


class Function:
    """f gives a cost, an array or a dict. It runs under `errors`, by default numpy's present state."""

    bugs: tuple[type[BaseException], ...] = BUGS  # these end the run
    failures: tuple[type[BaseException], ...] = (Exception,)  # these fail one call
    finished: Callable[[list[float]], object] | None = None  # is given the outputs so far after each point

    def __init__(
        self,
        f: Callable[..., Any],
        vectorized: bool = False,
        samples: Any = None,  # their count, or the samples themselves
        seeded: bool = False,  # whether it takes a seed; if vectorized too, it is given one point at a time
        errors: dict[str, Any] | None = None,
    ) -> None:
        self.f, self.vectorized, self.samples, self.seeded = f, vectorized, samples, seeded
        self._errors = errors or {**np.geterr(), "call": np.geterrcall()}
        # numpy keeps the state in a context variable, which is far quicker to set than np.errstate.
        context = Context()
        context.run(np.errstate(**self._errors).__enter__)
        [(self._error_variable, self._error_state)] = context.items()

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.f, self.vectorized, self.samples, self.seeded, self._errors)

    def evaluate(
        self, points: Array, batch: Rows | None, shape: Shape | None, seeds: Sequence[int] = ()
    ) -> Reply:
        """Call f on rows of `points` for one slice of time. It gets a copy, to keep or change."""
        f = _with_seeds(self.f, iter(seeds)) if seeds else self.f
        f = f if self.samples is None else self._on_batch(f, batch)
        if points.dtype.kind == "c":
            f = partial(_imaginary_part, f, self.vectorized)
        points = points.copy()
        outputs: list[float] = []
        failures: dict[int, str] = {}
        fatal = cause = None
        plain, finished, asked = shape == COST, self.finished, shape is None
        began = perf_counter()
        deadline = began + SLICE_SECONDS
        previous_state = self._error_variable.set(self._error_state)
        try:
            if self.vectorized:
                return self._evaluate_together(f, points, shape)
            for i in range(len(points)):
                try:
                    value = f(points[i])
                    if plain and isinstance(value, float) and isfinite(value):
                        outputs.append(float(value))
                    elif found := _outputs(value, shape):
                        shape = found[0]
                        outputs += found[1]
                    else:
                        outputs += [nan] * (shape or COST).m
                        failures[i] = _not_finite(value)
                except self.bugs:
                    raise
                except self.failures as error:
                    outputs += [nan] * (shape or COST).m
                    failures[i], cause = describe(error), error
                if finished:
                    finished(outputs)
                if perf_counter() > deadline:
                    break
        except BaseException as error:  # even an interrupt must not lose the calls before it
            fatal, cause = (str(error), None) if isinstance(error, NotACost) else (describe(error), error)
        finally:
            self._error_variable.reset(previous_state)
        reply = Reply(outputs, failures, perf_counter() - began, fatal, cause)
        if asked:
            reply.shape = shape
        return reply

    def _evaluate_together(self, f: Callable[[Array], Any], points: Array, shape: Shape | None) -> Reply:
        count, began = len(points), perf_counter()
        try:
            value = f(points)
            found, rows = _rows(value, points, shape)
        except self.bugs:
            raise
        except self.failures as error:
            failures = dict.fromkeys(range(count), describe(error))
            return Reply([nan] * (count * (shape or COST).m), failures, perf_counter() - began, None, error)
        seconds, failures = perf_counter() - began, {}
        if not found.fields and not np.isfinite(rows).all():
            failed = np.flatnonzero(~np.isfinite(rows).all(axis=1))
            failures = {i: _not_finite(rows[i].squeeze()) for i in failed.tolist()}
            rows[failed] = nan
        return Reply(rows.ravel().tolist(), failures, seconds, shape=None if shape else found)

    def _on_batch(self, f: Callable[..., Any], batch: Rows | None) -> Callable[[Array], Any]:
        rows = np.arange(sample_count(self.samples)) if batch is None else batch
        return lambda x: f(x, _pick(self.samples, rows))


def takes_seed(f: Callable[..., Any], given: int, vectorized: bool = False) -> bool:
    """Whether f leaves its `seed` open, once it has this many positional arguments.

    A default other than None fixes the seed. So does None for a vectorized f, which is to keep its batches.
    """
    try:
        signature = inspect.signature(f)
        if (seed := signature.parameters.get(SEED_NAME)) is None:
            return False
        bound = signature.bind_partial(*[None] * given).arguments
    except (TypeError, ValueError):  # compiled functions may have no signature
        return False
    if SEED_NAME in bound or seed.kind not in (seed.POSITIONAL_OR_KEYWORD, seed.KEYWORD_ONLY):
        return False
    return seed.default is seed.empty or (seed.default is None and not vectorized)


def _with_seeds(f: Callable[..., Any], seeds: Iterator[int]) -> Callable[..., Any]:
    return lambda *arguments: f(*arguments, seed=next(seeds))


def sample_count(samples: Any) -> int:
    counted = isinstance(samples, int | np.integer) and not isinstance(samples, bool)
    if not counted and not isinstance(samples, Sequence) and len(getattr(samples, "shape", ())) == 0:
        raise InputError(f"samples must be a count, a list or an array, not {reprlib.repr(samples)}.")
    count = int(samples) if counted else len(samples)
    if count < 1:
        raise InputError("There must be at least one sample.")
    return count


def _imaginary_part(f: Callable[[Array], Any], vectorized: bool, x: Array) -> Any:
    try:
        value = f(x)
        if isinstance(value, Mapping) or np.size(value) > (len(x) if vectorized else 1):
            raise NotACost("A complex step needs a function that returns the cost itself. Use five-point.")
        return np.imag(value)
    except TypeError as error:
        raise NotACost(
            f"The function cannot take a complex step. Use five-point. {describe(error)}"
        ) from error


def _pick(samples: Any, rows: Rows) -> Any:
    if isinstance(samples, int | np.integer):
        return rows.copy()
    if isinstance(samples, Sequence):
        return [samples[row] for row in rows.tolist()]
    return getattr(samples, "iloc", samples)[rows.copy()]


def _numbers(value: Any) -> Array:
    """What a function returned, as real numbers, with NaN for any that is complex or masked."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value.copy()
    try:
        values = np.asarray(value)
        if values.dtype.kind == "O":  # Decimal, Fraction, a huge int; complex(None) raises
            values = np.array([complex(item) for item in values.flat]).reshape(values.shape)
    except (TypeError, ValueError):
        values = np.asarray("")
    if values.dtype.kind not in "biufc":
        hint = " Does every path through it end in `return`?" if value is None else ""
        if isinstance(value, tuple | list) and any(isinstance(part, np.ndarray) for part in value):
            hint = " Join several outputs into one array, as with np.hstack, or name them in a dict."
        raise NotACost(f"The function returned {reprlib.repr(value)}, not a number.{hint}")
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, nan)
    if hasattr(value, "mask") and np.ma.isMaskedArray(value):
        values = np.where(value.mask, nan, values)
    return values.astype(np.float64)


def named_values(outputs: Mapping[Any, Any]) -> Values:
    """The numbers and arrays in a dict. Those of a dict b within it are named b.c; all else is left out."""
    values: dict[str, float | list[float]] = {}
    for name, value in outputs.items():
        if isinstance(value, Mapping):
            values |= {f"{name}.{inner}": entry for inner, entry in named_values(value).items()}
            continue
        with suppress(NotACost):
            if (numbers := _numbers(nan if value is None else value)).size:
                values[str(name)] = numbers.ravel().tolist() if numbers.ndim else numbers.item()
    return with_lists(values)


def _outputs(value: Any, shape: Shape | None) -> tuple[Shape, list[float]] | None:
    """With their shape, which is found here if it is not given. None if the call has failed."""
    if shape == COST and isinstance(value, int | np.floating):
        return (COST, [float(value)]) if isfinite(value) else None
    if isinstance(value, Mapping) and (shape is None or shape.fields):
        values = named_values(value)
        if not values and shape is None:
            raise NotACost(f"The function returned {reprlib.repr(value)}, which holds no number.")
        shape = shape or Shape.of(values)
        return shape, shape.flatten(values)
    numbers = _numbers(value)
    if not numbers.size:
        raise NotACost(f"The function returned {reprlib.repr(value)}, which holds no number.")
    finite = 0 not in np.isfinite(numbers).tobytes()  # quicker than all()
    if numbers.size == 1 and not finite:  # a lone NaN says that there is no value, whatever the shape
        return None
    shape = shape or _array_shape(numbers.size)
    if numbers.size != shape.m or shape.fields:
        given = f"{numbers.size} numbers (shape {numbers.shape})" if numbers.size != 1 else "one number"
        raise NotACost(
            f"The function returned {given}, not {_wanted(shape)}. Every call must give the same shape."
        )
    return (shape, numbers.ravel().tolist()) if finite else None


def _rows(value: Any, points: Array, shape: Shape | None) -> tuple[Shape, Array]:
    """The outputs of a vectorized function, with a row for each point."""
    count = len(points)
    if isinstance(value, Mapping) and (shape is None or shape.fields):
        columns = {name: np.array(entry, ndmin=1) for name, entry in named_values(value).items()}
        parts = {name: np.split(column, count) for name, column in columns.items() if not len(column) % count}
        each = [{name: part[i].squeeze().tolist() for name, part in parts.items()} for i in range(count)]
        if shape := shape or (Shape.of(each[0]) if parts else None):
            return shape, np.array([shape.flatten(values) for values in each])
    numbers = _numbers(value)
    shape = shape or (_array_shape(numbers.size) if numbers.shape[:1] == (1,) else COST)
    expected = (count,) if shape.m == 1 else (count, shape.m)
    if numbers.squeeze().shape != tuple(size for size in expected if size > 1) or shape.fields:
        raise NotACost(
            f"A vectorized function takes points as rows and returns {_wanted(shape)} for each. "
            f"For points of shape {points.shape} it returned shape {numbers.shape}, not {expected}."
        )
    return shape, numbers.reshape(count, shape.m)


def _array_shape(size: int) -> Shape:
    return Shape(size) if size > 1 else COST


def _wanted(shape: Shape) -> str:
    return "a dict" if shape.fields else "one cost" if shape.m == 1 else f"{shape.m} outputs"


def _not_finite(value: Any) -> str:
    is_finite = np.isfinite(_numbers(value)).ravel()
    if is_finite.size == 1:
        return f"The function returned {str(value)[:MAX_TEXT]}."
    places = np.flatnonzero(~is_finite)
    first = np.ma.ravel(np.asanyarray(value))[places[0]]
    others = f", and {len(places) - 1:,} more that are not finite real numbers" * (len(places) > 1)
    return f"The function returned {first} at [{places[0]}] of its {is_finite.size:,} outputs{others}."


def describe(error: BaseException) -> str:
    """The exception, and the line of the user's own that led to it."""
    frames = [
        (f.f_code.co_filename, line, f.f_code.co_name) for f, line in traceback.walk_tb(error.__traceback__)
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames.append((error.filename, error.lineno, ""))
        message = error.msg
    return f"{type(error).__name__}: {message[:MAX_TEXT]}".removesuffix(": ") + own_line(frames)


def own_line(frames: Sequence[tuple[str, int, str]]) -> str:
    """The innermost of these (file, line, function) that is not a library's, ready to append."""
    import linecache

    called = [frame for frame in frames if not frame[0].startswith((OWN_FOLDER, "<frozen"))]
    if not called:
        return ""
    libraries = os.path.dirname(os.__file__)
    own = [f for f in called if not f[0].startswith(libraries) and "-packages" not in f[0]]
    written = [frame for frame in own if linecache.getline(*frame[:2])]
    file, line, name = (written or own or called[:1])[-1]
    place = f"\n  {file}, line {line}" + (f", in {name}" if name.isidentifier() else "")
    return f"{place}\n    {linecache.getline(file, line).strip()[:MAX_TEXT]}".rstrip()
