"""`Minimum`, and the run that gives it, with the caller's callback."""

from __future__ import annotations

import inspect
import math
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.model.arrays import Array
from core.model.constraints import Standing, worst_violation
from core.model.experiment import Experiment
from core.model.result import Result, Step
from core.model.verdict import Status
from core.solve import solve
from gftui.arguments import (
    UserFunction,
    account,
    failure_fields,
    passing_on_warnings,
)
from gftui.messages.phrases import infeasible_mark
from gftui.messages.verdicts import explain
from gftui.session.settings import descent_only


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


def solved(experiment: Experiment, settings: dict[str, Any], callback: UserFunction | None) -> Result:
    if not experiment.is_descent and (ignored := descent_only(settings)):
        warnings.warn(
            f"{ignored[0]} has no effect with method {experiment.method}. Give one such as method='central'.",
            stacklevel=3,
        )
    try:
        with passing_on_warnings(experiment):
            return solve(experiment) if callback is None else _solve_with(callback, experiment)
    except KeyboardInterrupt as interrupt:
        if (calls := experiment.problem.black_box) and calls.best:
            mark = infeasible_mark(calls.best_is_feasible)
            interrupt.add_note(f"Best so far: f = {calls.best[0]!r}{mark} at x = {calls.best[1].tolist()}")
        raise


def minimum_of(result: Result) -> Minimum:
    fun, verdict = result.value if math.isfinite(result.cost) else math.nan, result.verdict
    costly = result.experiment.problem.costly
    calls = account(result.experiment).spent if costly else result.evaluations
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
        **(failure_fields(result.experiment) if costly else {}),
        outputs=account(result.experiment).outputs_at(result.x) if costly else {},
    )


class _Stopped(Exception):
    """Stands in for StopIteration, which cannot pass through a generator.

    It also carries a callback's LinAlgError, which a solver would take for its own.
    """


def wants_result(callback: UserFunction) -> bool:
    try:
        return "intermediate_result" in inspect.signature(callback).parameters
    except ValueError:  # some built-ins have no signature
        return False


def _solve_with(callback: UserFunction, experiment: Experiment) -> Result:
    takes_result, latest = wants_result(callback), deque[Callable[[], Result]](maxlen=1)
    in_callers_context = copy_context().run  # which holds numpy's error state
    history, count = np.empty(64), 0

    def watch(step: Step) -> None:
        nonlocal history, count
        if count == len(history):
            history = np.resize(history, 2 * count)
        value = experiment.problem.signed(step.cost)
        history[count], count = value, count + 1
        calls, costs = account(experiment).spent, history[:count]
        so_far = Minimum(step.x, value, calls, count - 1, "unfinished", "Running.", costs, "improving")
        so_far = replace(so_far, violation=worst_violation(step.constraints), constraints=step.constraints)
        try:
            if so_far.nit and takes_result:
                in_callers_context(callback, intermediate_result=so_far)
            elif so_far.nit:
                in_callers_context(callback, step.x)
        except StopIteration:
            raise _Stopped from None
        except np.linalg.LinAlgError as error:
            raise _Stopped(error) from None

    try:
        return solve(experiment, latest.append, watch)
    except _Stopped as stopped:
        if stopped.args:
            raise stopped.args[0] from None
        return latest[0]()
