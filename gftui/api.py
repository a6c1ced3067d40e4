"""The Python API, in scipy's conventions."""

from __future__ import annotations

import builtins
import inspect
import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from core.analysis.likelihood import check_errors_apply, likelihood_errors
from core.analysis.tuning import measure
from core.evaluation import CallOptions
from core.evaluation.backends.function import takes_seed
from core.evaluation.outputs import Returns
from core.model.arrays import Array
from core.model.constraints import Standing, worst_violation
from core.model.errors import InputError, did_you_mean
from core.model.experiment import Experiment
from core.model.problem import BlackBox
from core.model.result import Result, Step
from core.model.verdict import Status
from core.solve import solve
from core.sources.cost_formula import CostFormula
from core.sources.python_function import function_problem
from gftui.messages.likelihood import explain_errors
from gftui.messages.verdicts import explain
from gftui.scipy_constraints import GivenConstraints
from gftui.session.loading import tell_black_box
from gftui.session.parsing import as_flag, as_range, as_text, as_texts
from gftui.session.settings import RUN_SETTINGS, configured, descent_only

if TYPE_CHECKING:
    from concurrent.futures import Executor

UserFunction = Callable[..., Any]
File = str | PathLike[str]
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


@dataclass(frozen=True)
class Minimum:
    """What `minimize` found. With several runs, all but `history` describe the first."""

    x: Array
    fun: float
    nfev: int  #: every call of f
    nit: int
    status: Status
    message: str
    history: Array  #: the cost at the start and after each iteration, as a mean over the runs
    reason: str  #: a stable word for the cause of the status
    suggestion: dict[str, object] | None = None  #: arguments of `minimize` that the message advises
    failed_calls: int = 0
    exceptions: dict[str, int] = field(default_factory=dict)  #: how many calls each kind has failed
    outputs: Mapping[str, float | list[float]] = field(default_factory=dict)  #: at x, if f returns a dict
    violation: float = 0.0  #: the most by which `x` misses a constraint
    constraints: tuple[Standing, ...] = ()  #: for each, whether it is met and binds, and its multiplier
    standard_errors: Array | None = None  #: these four with `errors`; NaN where there is no error
    covariance: Array | None = None
    correlations: Array | None = None
    undetermined: Array | None = None  #: as rows, the changes of x that f does not determine

    @property
    def success(self) -> bool:
        """True only with evidence of a minimum, or on reaching a `target`."""
        return self.status == "converged"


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
        _experiment(f, x, args, vectorized, None, options, settings) as experiment,
        _passing_on_warnings(experiment),
    ):
        found = measure(experiment, experiment.x0, experiment.budget)
    each = {name: getattr(found, name) for name in _PER_VARIABLE}
    return Derivative(**each, evaluations=_calls_made(experiment), **_failures(experiment))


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
    options = CallOptions(executor=executor, timeout=timeout, journal=_path(journal), resume=_path(resume))
    settings |= {"method": method, "budget": budget, "bounds": bounds, "seed": seed, "maximize": maximize}
    settings["cost"] = cost
    settings["constraints"] = constraints
    with _experiment(f, x0, args, vectorized, samples, options, settings) as experiment:
        if errors is None:
            return minimum_of(solved(experiment, settings, callback))
        check_errors_apply(experiment, errors)
        found = likelihood_errors(result := solved(experiment, settings, callback), errors)
        minimum = minimum_of(result)
        message = f"{minimum.message} {explain_errors(found, experiment.problem)}"
        return replace(minimum, message=message, **found.fields)


def solved(experiment: Experiment, settings: dict[str, Any], callback: UserFunction | None) -> Result:
    if not experiment.is_descent and (ignored := descent_only(settings)):
        warnings.warn(
            f"{ignored[0]} has no effect with method {experiment.method}. Give one such as method='central'.",
            stacklevel=3,
        )
    try:
        with _passing_on_warnings(experiment):
            return solve(experiment) if callback is None else _solve_with(callback, experiment)
    except KeyboardInterrupt as interrupt:
        if (calls := experiment.problem.black_box) and calls.best:
            interrupt.add_note(f"Best so far: f = {calls.best[0]!r} at x = {calls.best[1].tolist()}")
        raise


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
    if (callback := given.get("callback")) and _wants_result(callback):
        given["callback"] = lambda intermediate_result: callback(
            intermediate_result=converted(intermediate_result)
        )
    start = _point(x0)
    if "bounds" in given:  # scipy's own methods clip the start, and basinhopping relies on it
        ranges = np.array([as_range(pair) for pair in _pairs(given["bounds"], len(start))])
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
    options = CallOptions(
        1, None, executor, timeout, _path(journal), _path(resume), keep_journal=True, isolate=True
    )
    with _experiment(f, x0, args, vectorized, samples, options, settings, "any") as experiment:
        launch(ViewState(experiment))


@contextmanager
def _experiment(
    f: UserFunction,
    x0: ArrayLike,
    args: tuple[Any, ...],
    vectorized: bool,
    samples: int | Sequence[Any] | None,
    options: CallOptions,
    settings: dict[str, Any],
    returns: Returns = "cost",
) -> Iterator[Experiment]:
    start = _point(x0)
    extra = args if isinstance(args, tuple) else (args,)
    formula = settings.pop("cost", None)
    seeded = takes_seed(f, 1 + (samples is not None) + len(extra), vectorized)
    f = _WithArgs(f, extra) if extra else f
    constraints = GivenConstraints(settings.pop("constraints", None), len(start))
    if constraints.called:
        f, returns = constraints.beside(f, vectorized, returns == "residuals"), "any"
    if constraints.texts:
        settings["subject_to"] = [*as_texts(settings.get("subject_to") or []), *constraints.texts]
    problem = function_problem(
        f,
        start,
        vectorized=vectorized,
        samples=samples,
        seeded=seeded,
        returns=returns,
        cost=None if formula is None else CostFormula(as_text(formula)),
        options=options,
    )
    with closing(problem):
        if as_flag(settings.pop("maximize", False)):
            problem = problem.maximised()
        settings["bounds"] = _pairs(settings.get("bounds"), problem.n)
        given = {name: value for name, value in settings.items() if value is not None}
        experiment = configured(problem, given | {"start": start} if "bounds" in given else given)
        tell_black_box(experiment)
        with problem.capped(experiment.budget):
            yield constraints.added_to(experiment)


@contextmanager
def _passing_on_warnings(experiment: Experiment) -> Iterator[None]:
    """Those from workers, which the caller has not seen."""
    try:
        yield
    finally:
        for category, text, file, line, shown in _account(experiment).warnings:
            if not shown:
                kind = getattr(builtins, category, None)
                warnings.warn_explicit(
                    text if kind else f"{category}: {text}", kind or UserWarning, file, line
                )


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _point(x0: ArrayLike) -> Array:
    try:
        if np.iscomplexobj(x0):
            raise TypeError("it is complex.")
        return np.array(x0, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The point must be made of real numbers: {error}") from None


def _pairs(bounds: Any, n: int) -> Any:
    """A `scipy.optimize.Bounds` as a pair per variable."""
    if not (hasattr(bounds, "lb") and hasattr(bounds, "ub")):
        return bounds
    pairs = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    return pairs.repeat(n, axis=0) if len(pairs) == 1 else pairs


class _WithArgs:
    """A class, so that any executor can pickle it."""

    def __init__(self, f: UserFunction, args: tuple[Any, ...]) -> None:
        self.f, self.args, self.__name__ = f, args, getattr(f, "__name__", "f")

    def __call__(self, *point_and_batch: Any, **seed: int) -> Any:
        return self.f(*point_and_batch, *self.args, **seed)


class _Stopped(Exception):
    """Stands in for StopIteration, which cannot pass through a generator."""


def _wants_result(callback: UserFunction) -> bool:
    try:
        return "intermediate_result" in inspect.signature(callback).parameters
    except ValueError:  # some built-ins have no signature
        return False


def _solve_with(callback: UserFunction, experiment: Experiment) -> Result:
    wants_result, latest = _wants_result(callback), deque[Callable[[], Result]](maxlen=1)
    in_callers_context = copy_context().run  # which holds numpy's error state
    history, count = np.empty(64), 0

    def watch(step: Step) -> None:
        nonlocal history, count
        if count == len(history):
            history = np.resize(history, 2 * count)
        value = experiment.problem.signed(step.cost)
        history[count], count = value, count + 1
        calls, costs = _calls_made(experiment), history[:count]
        so_far = Minimum(step.x, value, calls, count - 1, "unfinished", "Running.", costs, "improving")
        so_far = replace(so_far, violation=worst_violation(step.constraints), constraints=step.constraints)
        try:
            if so_far.nit and wants_result:
                in_callers_context(callback, intermediate_result=so_far)
            elif so_far.nit:
                in_callers_context(callback, step.x)
        except StopIteration:
            raise _Stopped from None

    try:
        return solve(experiment, latest.append, watch)
    except _Stopped:
        return latest[0]()


def _account(experiment: Experiment) -> BlackBox:
    assert experiment.problem.black_box
    return experiment.problem.black_box


def _calls_made(experiment: Experiment) -> int:
    return _account(experiment).spent


def _failures(experiment: Experiment) -> dict[str, Any]:
    return {"failed_calls": _account(experiment).failed, "exceptions": _account(experiment).exceptions}


def minimum_of(result: Result) -> Minimum:
    fun, verdict = result.value if math.isfinite(result.cost) else math.nan, result.verdict
    costly = result.experiment.problem.costly
    calls = _calls_made(result.experiment) if costly else result.evaluations
    counts, message = (calls, result.iterations), str(explain(result, "python"))
    advised = dict(verdict.suggestion) or None
    return Minimum(
        result.x.copy(),
        fun,
        *counts,
        verdict.status,
        message,
        result.experiment.problem.signed(result.mean),
        str(verdict.reason),
        advised,
        violation=result.violation,
        constraints=result.constraints,
        **(_failures(result.experiment) if costly else {}),
        outputs=_account(result.experiment).outputs_at(result.x) if costly else {},
    )
