"""`gftui.fit`, of a model to a file or to columns in memory, and `gftui.least_squares`, of code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from core.analysis.fit_summary import FitSummary, summarise_residuals, summarise_result
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.result import Result
from core.solve import solve
from gftui.arguments import (
    File,
    UserFunction,
    call_options,
    experiment_of,
)
from gftui.messages.fits import about_errors
from gftui.minimum import Minimum, minimum_of, solved
from gftui.session.loading import load

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SIGMA_COLUMN = "the error bars"


@dataclass(frozen=True, kw_only=True)
class _Estimates(Minimum):
    """The arrays are in the order of `x`, with NaN where there is no error."""

    standard_errors: Array
    covariance: Array
    correlations: Array
    undetermined: Array  #: as rows, the changes of x that leave the residuals as they are
    rss: float  #: the residual sum of squares, without weights
    degrees_of_freedom: int


def _estimates(result: Result, summary: FitSummary) -> dict[str, Any]:
    quality = {"rss": summary.rss, "degrees_of_freedom": summary.degrees_of_freedom}
    return {**vars(minimum_of(result)), **summary.arrays, **quality}


@dataclass(frozen=True, kw_only=True)
class FittedResiduals(_Estimates):
    """What `least_squares` found. `fun` is the sum of squares."""

    residuals: Array | None  #: at x; None unless `auto` ran to its end or to that of the budget


@dataclass(frozen=True, kw_only=True)
class FittedModel(_Estimates):
    """What `fit` found. `x` is in the order of `names`."""

    names: tuple[str, ...]
    chi_squared: float | None  #: with `sigma`
    r_squared: float
    rows: int
    rows_left_out: tuple[int, ...]  #: those with a gap, numbered from 1
    data_notes: tuple[str, ...]  #: what was assumed in reading the data

    @property
    def parameters(self) -> dict[str, float]:
        return dict(zip(self.names, self.x.tolist(), strict=True))


def fit(
    model: str,
    data: str | PathLike[str] | Any,
    *,
    start: Mapping[str, float] | ArrayLike | None = None,
    bounds: Mapping[str, Any] | Sequence[Any] | None = None,
    sigma: str | ArrayLike | None = None,
    loss: str | None = None,
    constraints: str | Sequence[str] | None = None,
    **settings: Any,
) -> FittedModel:
    """Fit `response ~ formula` to a file, a dict of columns or a data frame.

    Args:
        start: values for some or all parameters. None is needed, as a rule.
        bounds: (low, high) pairs, by name or in order, with None for no limit.
        sigma: the column that holds each row's standard deviation, or those numbers themselves.
        loss: "huber" or "soft-l1", to resist outliers.
        constraints: text such as "a + b = 1", or a list of such.
        settings: `set`, `budget`, `seed`, `columns`, `skip` and the others of the command line.

    >>> import gftui
    >>> found = gftui.fit("y ~ a*exp(-x/tau)", {"x": [0, 1, 2, 3], "y": [8.1, 3.9, 2.1, 1.0]})
    >>> round(found.parameters["tau"], 2), found.standard_errors.round(2).tolist(), found.success
    (1.43, [0.11, 0.04], True)
    """
    if not isinstance(model, str) or "~" not in model:
        raise InputError("The model is a text such as 'y ~ a*exp(-b*x)'.")
    columns: dict[str, ArrayLike] | None = None
    if isinstance(data, str | PathLike):
        settings["data"] = fspath(data)
    elif hasattr(data, "items"):
        columns = data
    else:
        raise InputError(
            f"The data must be a file, a dict of columns or a data frame, not {type(data).__name__}."
        )
    if sigma is not None and not isinstance(sigma, str):
        if columns is None or np.ndim(sigma) != 1:
            raise InputError("sigma is a column's title or, for data in memory, a number for each row.")
        columns, sigma = {**columns, _SIGMA_COLUMN: sigma}, _SIGMA_COLUMN
    settings |= {"problem": model, "start": start, "bounds": bounds, "sigma": sigma, "loss": loss}
    settings.setdefault("subject_to", constraints)
    result = solve(load({name: value for name, value in settings.items() if value is not None}, data=columns))
    summary = summarise_result(result)
    return FittedModel(
        **_estimates(result, summary),
        names=result.experiment.problem.names,
        chi_squared=summary.chi_squared,
        r_squared=summary.r_squared,
        rows=summary.rows,
        rows_left_out=result.experiment.problem.rows_left_out,
        data_notes=result.experiment.problem.data_notes,
    )


def least_squares(
    residuals: UserFunction,
    x0: ArrayLike,
    *,
    executor: "Executor | None" = None,
    callback: UserFunction | None = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    timeout: float | None = None,
    journal: File | None = None,
    resume: File | None = None,
    **settings: Any,
) -> FittedResiduals:
    """Minimise the sum of the squares of the array `residuals(x, *args)`, without derivatives.

    The arguments are as for `minimize`: `bounds`, `budget`, `log` and the rest. If it is `vectorized`, the
    function takes points as rows and returns a row of residuals for each.

    >>> import numpy as np, gftui
    >>> t, y = np.arange(4), np.array([8.1, 3.9, 2.1, 1.0])
    >>> found = gftui.least_squares(lambda p: np.round(p[0] * np.exp(-t / p[1]), 5) - y, [1, 1])
    >>> found.x.round(2).tolist(), found.standard_errors.round(2).tolist(), found.success
    ([8.07, 1.43], [0.11, 0.04], True)
    """
    options = call_options(executor, timeout, journal, resume)
    with experiment_of(residuals, x0, args, vectorized, None, options, settings, "residuals") as experiment:
        result = solved(experiment, settings, callback)
    if (evidence := result.verdict.evidence) and evidence.local:
        fields = _estimates(result, summary := summarise_result(result))
        if why_not := about_errors(result, summary):
            fields["message"] += f" Standard errors: {why_not}."
        return FittedResiduals(**fields, residuals=evidence.local.residual)
    only_the_cost = summarise_residuals(experiment, result.x, np.sqrt([result.cost]))
    return FittedResiduals(**_estimates(result, only_the_cost), residuals=None)
