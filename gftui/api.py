"""The Python API, in scipy's conventions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from core.analysis.likelihood import check_errors_apply, likelihood_errors
from core.analysis.tuning import measure
from core.evaluation import CallOptions
from core.model.arrays import Array
from core.model.errors import InputError, did_you_mean
from gftui.arguments import (
    File,
    UserFunction,
    account,
    as_point,
    bound_pairs,
    call_options,
    experiment_of,
    failure_fields,
    passing_on_warnings,
)
from gftui.messages.likelihood import explain_errors
from gftui.minimum import Minimum, minimum_of, solved, wants_result
from gftui.session.parsing import as_range
from gftui.session.settings import RUN_SETTINGS

if TYPE_CHECKING:
    from concurrent.futures import Executor

Reals = TypeVar("Reals", float, Array)
Flags = TypeVar("Flags", str, tuple[str, ...])

_PER_VARIABLE = ("value", "error", "delta", "forward_delta", "noise", "left", "right", "status")
_SCIPY_NAMES = {"maxfev": "budget", "maxfun": "budget", "maxiter": "iters", "tol": "tolerance"}


@dataclass(frozen=True)
class Derivative(Generic[Reals, Flags]):
    """One value a field from `derivative`; from `gradient`, one per variable, up to `status`."""

    value: Reals
    error: Reals  #: a bound on the distance from `value` to the truth
    delta: Reals  #: the step to use for a central difference
    forward_delta: Reals  #: and for a forward or backward one
    noise: Reals  #: the standard deviation of f's noise or rounding
    left: Reals  #: at a kink, the slope on each side; elsewhere `value`
    right: Reals
    status: Flags  #: "ok", "kink" or "unreliable"
    evaluations: int
    failed_calls: int = 0
    exceptions: dict[str, int] = field(default_factory=dict)  #: how many calls each kind has failed


def derivative(
    f: UserFunction,
    x: float,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    args: tuple[Any, ...] = (),
) -> Derivative[float, str]:
    """The derivative of f at x, with a step chosen from f's measured noise and curvature.

    f takes one float, and is never called outside `bounds`.

    >>> import math, gftui
    >>> slope = gftui.derivative(lambda x: round(math.sin(x), 6), 0.0)
    >>> round(slope.value, 3), slope.status, abs(slope.value - 1) <= slope.error
    (1.0, 'ok', True)
    >>> gftui.derivative(lambda x: max(x - 2, 0), 2).status
    'kink'
    """
    if np.ndim(x) != 0:
        raise InputError("derivative takes one number. For several variables, use gradient.")
    pairs = None if bounds is None else [bounds]
    of_array = wraps(f)(lambda p, *extra, **seed: f(float(p[0]), *extra, **seed))  # with f's signature
    found = gradient(of_array, [x], bounds=pairs, args=args)
    first: dict[str, Any] = {name: np.asarray(getattr(found, name))[0].item() for name in _PER_VARIABLE}
    return Derivative(**vars(found) | first)


def gradient(
    f: UserFunction,
    x: ArrayLike,
    *,
    bounds: Any = None,
    args: tuple[Any, ...] = (),
    budget: int | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
    seed: int = 0,
) -> Derivative[Array, tuple[str, ...]]:
    """The gradient of f at x, with a step chosen for each variable. The arguments are as for `minimize`.

    >>> import gftui
    >>> slope = gftui.gradient(lambda p: p[0] ** 2 + 1e6 * p[1] ** 3, [3, 1e-3])
    >>> slope.value.round(6).tolist(), slope.status
    ([6.0, 3.0], ('ok', 'ok'))
    """
    settings = {"bounds": bounds, "budget": budget, "seed": seed}
    options = CallOptions(executor=executor)
    with (
        experiment_of(f, x, args, vectorized, None, options, settings) as experiment,
        passing_on_warnings(experiment),
    ):
        found = measure(experiment, experiment.x0, experiment.budget)
    each = {name: getattr(found, name) for name in _PER_VARIABLE}
    return Derivative(**each, evaluations=account(experiment).spent, **failure_fields(experiment))


def minimize(
    f: UserFunction,
    x0: ArrayLike,
    *,
    method: str = "auto",
    budget: int | None = None,
    bounds: Any = None,
    constraints: Any = None,
    seed: int = 0,
    executor: Executor | None = None,
    callback: UserFunction | None = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    samples: int | Sequence[Any] | None = None,
    timeout: float | None = None,
    journal: File | None = None,
    resume: File | None = None,
    maximize: bool = False,
    cost: str | None = None,
    errors: str | None = None,
    **settings: Any,
) -> Minimum:
    """Minimise f(x, *args) from x0, without derivatives.

    Args:
        budget: a hard cap on calls of f, in all. For `auto` the default is 200(n+1), and at least 1,000.
        bounds: a (low, high) pair per variable, with None for no limit, or a `scipy.optimize.Bounds`.
        constraints: text such as "x + y <= 2", any of scipy's forms, or a list of these.
        executor: any `concurrent.futures.Executor`, for the probes of one gradient.
        callback: gets x after each iteration, or the result so far if its parameter is named
            `intermediate_result`. Raising StopIteration ends the run as "interrupted".
        vectorized: f takes points as rows, of shape (m, n), and returns m costs.
        samples: f is f(x, batch), a mean of losses over these samples, or over this many row numbers.
        timeout: seconds for one call, after which it has failed.
        journal, resume: a new file that records every call, or one to replay and continue.
        cost: where f returns a dict, a formula of its keys, such as "drag / lift".
        maximize: find the highest value of f.
        errors: add standard errors, for an f that is −ln L ("nll") or χ² ("chi2").
        settings: `target`, `log`, `rule`, `delta`, `alpha`, `iters` and the others of the command line.

    >>> import gftui
    >>> found = gftui.minimize(lambda x: round((x[0] - 2) ** 2, 6), [0])
    >>> found.x.round(2).tolist(), found.success
    ([2.0], True)
    """
    options = call_options(executor, timeout, journal, resume)
    settings |= {"method": method, "budget": budget, "bounds": bounds, "seed": seed, "maximize": maximize}
    settings["cost"] = cost
    settings["constraints"] = constraints
    with experiment_of(f, x0, args, vectorized, samples, options, settings) as experiment:
        if errors is None:
            return minimum_of(solved(experiment, settings, callback))
        check_errors_apply(experiment, errors)
        found = likelihood_errors(result := solved(experiment, settings, callback), errors)
        minimum = minimum_of(result)
        message = f"{minimum.message} {explain_errors(found, experiment.problem)}"
        return replace(minimum, message=message, **found.uncertainty.arrays)


def scipy_method(fun: UserFunction, x0: ArrayLike, args: tuple[Any, ...] = (), **options: Any) -> Any:
    """`minimize`, as a method of `scipy.optimize.minimize`. Its `options` are those of `minimize`.

    scipy's `tol`, `maxfev` and `maxiter` are understood. Derivatives and unknown options are not used.

    >>> import gftui, scipy.optimize
    >>> found = scipy.optimize.minimize(scipy.optimize.rosen, [-1.2, 1], method=gftui.scipy_method)
    >>> found.x.round(3).tolist(), found.success
    ([1.0, 1.0], True)
    """
    from scipy.optimize import OptimizeResult

    def converted(found: Minimum) -> Any:
        code = 0 if found.success else 1 if found.status == "unfinished" else 2
        result: Any = OptimizeResult()
        result.update(vars(found), success=found.success, status=code, maxcv=found.violation)
        return result

    known = {name: name for name in (*RUN_SETTINGS, *(minimize.__kwdefaults__ or ()))} | _SCIPY_NAMES
    for name in options.keys() - known.keys():
        if hint := did_you_mean(name, RUN_SETTINGS):
            warnings.warn(f"The option '{name}' is not used.{hint}", stacklevel=3)
    given = {known[name]: value for name, value in options.items() if name in known and value is not None}
    for name in given.keys() & _SCIPY_NAMES.values():
        if given[name] == (0 if name == "tolerance" else math.inf):  # scipy's ways to set no limit
            del given[name]
    if (callback := given.get("callback")) and wants_result(callback):
        given["callback"] = lambda intermediate_result: callback(
            intermediate_result=converted(intermediate_result)
        )
    start = as_point(x0)
    if "bounds" in given:  # scipy's own methods clip the start, and basinhopping relies on it
        ranges = np.array([as_range(pair) for pair in bound_pairs(given["bounds"], len(start))])
        start = np.clip(start, *ranges.T) if len(ranges) == len(start) else start
    return converted(minimize(fun, start, args=args, **given))


def explore(
    f: UserFunction,
    x0: ArrayLike,
    *,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    samples: int | Sequence[Any] | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    journal: File | None = None,
    resume: File | None = None,
    **settings: Any,
) -> None:
    """Open the explorer on f, in this terminal. The arguments are as for `minimize`."""
    from gftui.app.launch import launch, require_terminal
    from gftui.session.view_state import ViewState

    require_terminal()
    options = replace(call_options(executor, timeout, journal, resume), keep_journal=True, isolate=True)
    errors = settings.pop("errors", None)
    with experiment_of(f, x0, args, vectorized, samples, options, settings, "any") as experiment:
        if errors is not None:
            check_errors_apply(experiment, errors)
        launch(ViewState(experiment, view="fit", errors=errors) if errors else ViewState(experiment))
