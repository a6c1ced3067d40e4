"""From the arguments of the Python API to an experiment, and the account of its function's calls."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from core.evaluation import CallOptions
from core.evaluation.backends.function import takes_seed
from core.evaluation.outputs import Returns
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.problem import BlackBox
from core.sources.cost_formula import CostFormula
from core.sources.python_function import function_problem
from gftui.scipy_constraints import GivenConstraints
from gftui.session.loading import tell_black_box
from gftui.session.parsing import as_flag, as_text, as_texts
from gftui.session.settings import configured

if TYPE_CHECKING:
    from concurrent.futures import Executor

UserFunction = Callable[..., Any]
File = str | PathLike[str]


@contextmanager
def experiment_of(
    f: UserFunction,
    x0: ArrayLike,
    args: tuple[Any, ...],
    vectorized: bool,
    samples: int | Sequence[Any] | None,
    options: CallOptions,
    settings: dict[str, Any],
    returns: Returns = "cost",
) -> Iterator[Experiment]:
    """Within the block, f is held to the budget. Afterwards its workers and journal are closed."""
    start = as_point(x0)
    extra = args if isinstance(args, tuple) else (args,)
    formula = settings.pop("cost", None)
    seeded = takes_seed(f, 1 + (samples is not None) + len(extra), vectorized)
    f = _WithArgs(f, extra) if extra else f
    constraints = GivenConstraints(settings.pop("constraints", None), len(start))
    if constraints.called:
        both = constraints.beside(f, vectorized, returns == "residuals", seeded)
        f, returns, seeded = both, "any", seeded or any(both.are_seeded)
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
        _refuse_lows_and_highs(settings.get("bounds"), start)
        settings["bounds"] = bound_pairs(settings.get("bounds"), problem.n)
        given = {name: value for name, value in settings.items() if value is not None}
        experiment = configured(problem, {"start": start} | given if "bounds" in given else given)
        tell_black_box(experiment)
        with problem.capped(experiment.budget):
            yield constraints.added_to(experiment)


@contextmanager
def passing_on_warnings(experiment: Experiment) -> Iterator[None]:
    """Those from workers, which the caller has not seen."""
    try:
        yield
    finally:
        for category, text, file, line, shown in account(experiment).warnings:
            if not shown:
                kind = getattr(builtins, category, None)
                warnings.warn_explicit(
                    text if kind else f"{category}: {text}", kind or UserWarning, file, line
                )


def call_options(
    executor: Executor | None, timeout: float | None, journal: File | None, resume: File | None
) -> CallOptions:
    new, old = (None if file is None else Path(file) for file in (journal, resume))
    return CallOptions(executor=executor, timeout=timeout, journal=new, resume=old)


def as_point(x0: ArrayLike) -> Array:
    try:
        if np.iscomplexobj(x0):
            raise TypeError("it is complex.")
        return np.array(x0, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The point must be made of real numbers: {error}") from None


def bound_pairs(bounds: Any, n: int) -> Any:
    """A `scipy.optimize.Bounds` as a pair per variable."""
    if not (hasattr(bounds, "lb") and hasattr(bounds, "ub")):
        return bounds
    pairs = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    return pairs.repeat(n, axis=0) if len(pairs) == 1 else pairs


def _refuse_lows_and_highs(bounds: Any, start: Array) -> None:
    """That form of scipy's `least_squares` cannot be taken: for two variables it is a pair for each, too."""
    if not isinstance(bounds, tuple | list):
        return
    try:
        lows, highs = (np.broadcast_to(np.array(end, float), start.shape) for end in bounds)
    except (TypeError, ValueError):
        return
    as_pairs = len(start) == 2 and lows[0] <= start[0] <= lows[1] and highs[0] <= start[1] <= highs[1]
    if ((lows <= start) & (start <= highs)).all() and not as_pairs:
        raise InputError(
            "bounds: give a (low, high) pair for each variable, with its start inside. "
            "For all the lows and then all the highs, pass scipy.optimize.Bounds(lows, highs)."
        )


class _WithArgs:
    """A class, so that any executor can pickle it."""

    def __init__(self, f: UserFunction, args: tuple[Any, ...]) -> None:
        self.f, self.args, self.__name__ = f, args, getattr(f, "__name__", "f")

    def __call__(self, *point_and_batch: Any, **seed: int) -> Any:
        return self.f(*point_and_batch, *self.args, **seed)


def account(experiment: Experiment) -> BlackBox:
    assert experiment.problem.black_box
    return experiment.problem.black_box


def failure_fields(experiment: Experiment) -> dict[str, Any]:
    return {"failed_calls": account(experiment).failed, "exceptions": account(experiment).exceptions}
