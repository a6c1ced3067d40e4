"""`gftui.jacobian`, `gftui.hessian` and `gftui.check_gradient`."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core.analysis.gradient_check import compare
from core.analysis.matrix_report import measure_hessian, measure_jacobian
from core.derivatives.jacobian import MeasuredMatrix
from core.evaluation import CallOptions
from core.evaluation.outputs import Returns
from core.model.arrays import Array
from core.model.errors import FunctionError, InputError
from core.model.experiment import Experiment
from gftui.arguments import (
    UserFunction,
    account,
    experiment_of,
    failure_fields,
    passing_on_warnings,
)
from gftui.messages.gradient_check import explain_check

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True)
class DerivativeMatrix:
    """From `jacobian`, with a row for each output; or from `hessian`. A column is for a variable."""

    value: Array
    error: Array  #: a bound on the distance from each entry to the truth
    status: NDArray[np.str_]  #: of each entry: "ok", "kink" or "unreliable"
    noise: Array  #: the standard deviation of each output's noise or rounding
    output_names: tuple[str, ...]  #: if f returns a dict
    evaluations: int
    failed_calls: int = 0
    exceptions: dict[str, int] = field(default_factory=dict)  #: how many calls each kind has failed


@dataclass(frozen=True)
class GradientCheck:
    """What `check_gradient` found. Print it to read which components are wrong, and by how much."""

    wrong: tuple[int, ...]  #: the components that are clearly outside the error bar
    undecided: tuple[int, ...]  #: those of which it could not tell
    given: Array
    value: Array  #: the measured gradient
    error: Array
    evaluations: int
    message: str

    @property
    def ok(self) -> bool:
        """True only if every component was confirmed."""
        return not self.wrong and not self.undecided

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.message


def jacobian(
    f: UserFunction,
    x: ArrayLike,
    *,
    bounds: Any = None,
    args: tuple[Any, ...] = (),
    budget: int | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
) -> DerivativeMatrix:
    """The slope of each of f's m outputs along each of n variables. The arguments are as for `gradient`.

    f returns an array, which is flattened, or a dict of numbers and lists.

    >>> import gftui
    >>> found = gftui.jacobian(lambda p: [p[0] * p[1], round(p[1] ** 2, 6), 7], [2, 3])
    >>> found.value.round(3).tolist(), bool((found.status == "ok").all())
    ([[3.0, 2.0], [0.0, 6.0], [0.0, 0.0]], True)
    """
    with _at(f, x, bounds, args, budget, vectorized, executor, "residuals") as experiment:
        return _matrix(measure_jacobian(experiment, experiment.x0, experiment.budget), experiment)


def hessian(
    f: UserFunction,
    x: ArrayLike,
    *,
    bounds: Any = None,
    args: tuple[Any, ...] = (),
    budget: int | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
) -> DerivativeMatrix:
    """The second derivatives of f, which returns one number. The arguments are as for `gradient`.

    >>> import gftui
    >>> gftui.hessian(lambda p: p[0] ** 2 * p[1], [2, 3]).value.round(6).tolist()
    [[6.0, 4.0], [4.0, 0.0]]
    """
    with _at(f, x, bounds, args, budget, vectorized, executor, "cost") as experiment:
        return _matrix(measure_hessian(experiment, experiment.x0, experiment.budget), experiment)


def check_gradient(
    f: UserFunction,
    gradient: UserFunction,
    x: ArrayLike,
    *,
    bounds: Any = None,
    args: tuple[Any, ...] = (),
    budget: int | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
) -> GradientCheck:
    """Compare gradient(x, *args), which is called once and with one point, with the measured slopes of f.

    >>> import gftui
    >>> check = gftui.check_gradient(lambda p: p[0] ** 2 - p[1], lambda p: [2 * p[0], 1], [3, 1])
    >>> check.ok, check.wrong, str(check).endswith("The sign is wrong.")
    (False, (1,), True)
    """
    if not callable(gradient):
        raise InputError(f"The gradient must be a function, not of type {type(gradient).__name__}.")
    with _at(f, x, bounds, args, budget, vectorized, executor, "cost") as experiment:
        point = experiment.x0
        given = _slopes(gradient(point.copy(), *(args if isinstance(args, tuple) else (args,))), len(point))
        # As a Jacobian's one row: the noise that the other variables show pins an idle one's slope to 0.
        [found] = measure_jacobian(experiment, point, experiment.budget).gradients
    components = compare(given, found, point)
    return GradientCheck(
        tuple(i for i, component in enumerate(components) if component.finding == "wrong"),
        tuple(i for i, component in enumerate(components) if component.finding not in ("wrong", "right")),
        given,
        found.value,
        found.error,
        account(experiment).spent,
        explain_check(components, given, found),
    )


@contextmanager
def _at(
    f: UserFunction,
    x: ArrayLike,
    bounds: Any,
    args: tuple[Any, ...],
    budget: int | None,
    vectorized: bool,
    executor: Executor | None,
    returns: Returns,
) -> Iterator[Experiment]:
    settings, options = {"bounds": bounds, "budget": budget}, CallOptions(executor=executor)
    with (
        experiment_of(f, x, args, vectorized, None, options, settings, returns) as experiment,
        passing_on_warnings(experiment),
    ):
        yield experiment


def _matrix(found: MeasuredMatrix, experiment: Experiment) -> DerivativeMatrix:
    fields = found.value, found.error, found.status, found.noise, experiment.problem.output_names
    return DerivativeMatrix(*fields, account(experiment).spent, **failure_fields(experiment))


def _slopes(returned: Any, n: int) -> Array:
    try:
        if returned is None or np.iscomplexobj(returned):
            raise TypeError
        slopes = np.array(returned, dtype=float).ravel()
    except (TypeError, ValueError):
        raise FunctionError(f"The gradient returned {reprlib.repr(returned)}, not real numbers.") from None
    if len(slopes) != n:
        raise FunctionError(f"The gradient returned {len(slopes)} numbers, but x has {n}.")
    return slopes
