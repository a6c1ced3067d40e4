"""Constraints in scipy's forms: dicts, `LinearConstraint`, `NonlinearConstraint` and `Bounds`; and text.

A constraint's function may be as dear and as noisy as the cost, so it is called with it, at the same points
and in the same worker, and its values are outputs of that call.
"""

import reprlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.evaluation.backends.function import takes_seed
from core.evaluation.backends.shape import COST_NAME, RESIDUALS_NAME
from core.evaluation.dispatch import Calls
from core.model.arrays import Array, OfOutputs
from core.model.constraints import Constraint
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.notation import exactly

_FORMS = (
    "text such as 'x + y <= 2', a dict with 'type' and 'fun', a LinearConstraint or a NonlinearConstraint"
)


@dataclass(frozen=True)
class _Limited:
    """lower ≤ values ≤ upper, where a function or a matrix gives the values."""

    name: str
    lower: Any
    upper: Any
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    matrix: Array | None = None


class GivenConstraints:
    def __init__(self, given: Any, n: int) -> None:
        is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        entries = list(given) if is_list else [] if given is None else [given]
        self.texts = [entry for entry in entries if isinstance(entry, str)]
        self._limited = [
            _limited(entry, f"constraints[{i}]", n)
            for i, entry in enumerate(entries)
            if not isinstance(entry, str)
        ]
        self.called = [each for each in self._limited if each.function]

    def beside(
        self, f: Callable[..., Any], vectorized: bool, residuals: bool, seeded: bool
    ) -> "_WithConstraints":
        """f, with the values of the constraints' functions as further outputs."""
        return _WithConstraints(
            f, self.called, vectorized, RESIDUALS_NAME if residuals else COST_NAME, seeded
        )

    def added_to(self, experiment: Experiment) -> Experiment:
        """The first call shows how many values each function has."""
        if not self._limited:
            return experiment
        problem = experiment.problem
        assert isinstance(problem.black_box, Calls)
        # A method that cannot honour them is to refuse before that call.
        replace(experiment, subject_to=(Constraint("", lambda points, outputs: points[0]),))
        reader, constraints = problem.black_box.reader, list(experiment.subject_to or ())
        if self.called:
            reader.require(each.name for each in self.called)
            problem.learn_outputs(experiment.x0)
        for each in self._limited:
            if each.matrix is None:
                rows = np.atleast_1d(np.arange(reader.m)[reader.place(each.name)])
                constraints += _one_by_one(each, list(map(_output, rows.tolist())))
            else:
                constraints += _one_by_one(each, list(map(_product, each.matrix)))
        return replace(experiment, subject_to=tuple(constraints) or None)


def _output(row: int) -> OfOutputs:
    return lambda points, outputs: outputs[row]


def _product(row: Array) -> OfOutputs:
    return lambda points, outputs: np.tensordot(row, points, 1)


def _limited(entry: Any, name: str, n: int) -> _Limited:
    if isinstance(entry, Mapping):
        kind, args = str(entry.get("type")).lower(), entry.get("args", ())
        if kind not in ("eq", "ineq") or not callable(entry.get("fun")):
            raise InputError(f"{name} needs a 'type' of 'eq' or 'ineq', and a function as its 'fun'.")
        args = tuple(args) if isinstance(args, tuple | list | np.ndarray) else (args,)
        return _Limited(name, 0.0, 0.0 if kind == "eq" else np.inf, entry["fun"], args)
    if not (hasattr(entry, "lb") and hasattr(entry, "ub")):
        raise InputError(f"{name} must be {_FORMS}, not {reprlib.repr(entry)}.")
    if np.any(getattr(entry, "keep_feasible", False)):
        warnings.warn(
            f"keep_feasible has no effect in {name}: only bounds hold for every call.", stacklevel=2
        )
    if hasattr(entry, "fun"):
        return _Limited(name, entry.lb, entry.ub, entry.fun)
    matrix = getattr(entry, "A", np.eye(n))
    matrix = np.array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float, ndmin=2)
    if matrix.shape[1:] != (n,) or not np.isfinite(matrix).all():
        raise InputError(
            f"The matrix of {name} must have {n} columns of finite numbers, one for each variable."
        )
    return _Limited(name, entry.lb, entry.ub, matrix=matrix)


def _one_by_one(limited: _Limited, values: list[OfOutputs]) -> Iterator[Constraint]:
    try:
        lower, upper = (
            np.broadcast_to(np.ravel(end).astype(float), len(values))
            for end in (limited.lower, limited.upper)
        )
    except (TypeError, ValueError):
        raise InputError(
            f"{limited.name} has {len(values)} values, but its limits do not match them."
        ) from None
    for i, (value, low, high) in enumerate(zip(values, lower.tolist(), upper.tolist(), strict=True)):
        name = limited.name + f"[{i}]" * (len(values) > 1)
        if not (low <= high and low < np.inf and high > -np.inf):
            raise InputError(f"The limits of {name} must run from low to high, not {low:g} to {high:g}.")
        for relation, limit in [("=", low)] if low == high else [(">=", low), ("<=", high)]:
            if np.isfinite(limit):
                slack, called = _slack(value, limit, -1 if relation == "<=" else 1), limited.matrix is None
                yield Constraint(
                    f"{name} {relation} {exactly(limit)}", slack, low == high, called, not called
                )


def _slack(value: OfOutputs, limit: float, sign: int) -> OfOutputs:
    return lambda points, outputs: sign * (value(points, outputs) - limit)


class _WithConstraints:
    """A class, so that any executor can pickle it."""

    def __init__(
        self, f: Callable[..., Any], called: list[_Limited], vectorized: bool, name: str, seeded: bool
    ) -> None:
        self.f, self.called, self.vectorized, self.name = f, called, vectorized, name
        self.__name__ = getattr(f, "__name__", "f")
        self.f_is_seeded = seeded
        self.are_seeded = [takes_seed(each.function, 1 + len(each.args)) for each in called if each.function]

    def __call__(self, x: Array, *batch: Any, **seed: int) -> dict[str, Any]:
        value = self.f(x.copy(), *batch, **(seed if self.f_is_seeded else {}))
        if self.name == RESIDUALS_NAME and isinstance(value, Mapping):
            parts = [np.reshape(part, (*x.shape[:-1], -1)) for part in value.values()]
            value = np.concatenate(parts, axis=-1)
        outputs = dict(value) if isinstance(value, Mapping) else {self.name: value}
        for each, seeded in zip(self.called, self.are_seeded, strict=True):
            assert each.function
            named = seed if seeded else {}
            values = [
                np.ravel(each.function(point.copy(), *each.args, **named)) for point in np.atleast_2d(x)
            ]
            outputs[each.name] = np.array(values) if self.vectorized else values[0]
        return outputs
