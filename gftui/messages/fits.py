"""What is said of a fit's quality."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from core.analysis.fit_summary import FitSummary, Uncertainty
from core.model.fit import Fit
from core.model.notation import counted, exactly, number, rows_listed
from core.model.polynomial import far_predictor
from core.model.result import Result
from core.model.verdict import Flaw

# What is wrong, and what to try.
_FLAWS: dict[Flaw, tuple[str, str]] = {
    "explains-nothing": ("the model explains no more than a constant does", "Try another model{start}."),
    "structure": ("the residuals follow a pattern that the model misses", "Try adding a term{start}."),
    "scatter": (
        "the residuals are far larger than the error bars",
        "Check those, or try another model{start}.",
    ),
    "origin": (
        "{x} is so far from 0 that floating-point numbers cannot hold the parameters",
        "Try ({x} {shift}) in place of {x}.",
    ),
}
_MOST_CORRELATIONS = 4


def flaw_and_remedy(flaw: Flaw, fit: Fit) -> str:
    name = far_predictor(fit) or fit.predictors[0]
    values = fit.columns[name]
    start = ", or a better start" * (len(fit.linear) < len(fit.parameters))
    middle = round(float(values.mean()), -int(np.floor(np.log10(np.ptp(values) or 1.0))))
    shift = f"{'+' if middle < 0 else '−'} {exactly(abs(middle))}"
    return ". ".join(_FLAWS[flaw]).format(
        start=start, x=name if name.isidentifier() else f"`{name}`", shift=shift
    )


def left_out(rows: Sequence[int]) -> str:
    return f"{counted(len(rows), 'row')} with a gap: {rows_listed(rows, 20)}" if rows else ""


def quality(summary: FitSummary) -> str:
    """The sums of squares, R², and what they rest on."""
    parts = [f"residual sum of squares {number(summary.rss, 7)}"]
    if summary.chi_squared is not None:
        freedom = summary.degrees_of_freedom
        reduced = f" ({number(summary.chi_squared / freedom)} per degree of freedom)" if freedom else ""
        parts.append(f"χ² = {number(summary.chi_squared, 6)}{reduced}")
    if np.isfinite(summary.r_squared):
        parts.append(f"R² = {_near_one(summary.r_squared, 3)}")
    return ", ".join(parts)


def size(summary: FitSummary, fit: Fit | None) -> str:
    rows = counted(summary.rows, "row" if fit else "residual")
    return f"{rows}, {counted(summary.degrees_of_freedom, 'degree')} of freedom"


def about_errors(result: Result, summary: FitSummary) -> str:
    """What the standard errors rest on, or why there are none. Nothing, for plain least squares."""
    if fit := result.experiment.problem.fit:
        return _weighting(fit)
    if not summary.degrees_of_freedom:
        variables = counted(int((~summary.held).sum()), "variable")
        return f"none, as that takes more residuals than variables: here {summary.rows:,} for {variables}"
    evidence = result.verdict.evidence
    if (
        result.status == "converged"
        and evidence
        and evidence.local
        and np.isnan(evidence.local.jacobian).any()
    ):
        return "none, as the residuals are not smooth here"
    return ""


def undetermined(names: tuple[str, ...], summary: Uncertainty, effect: str = "no residual changes") -> str:
    """Small changes that the data do not see."""
    changes = [
        " with ".join(f"Δ{names[i]} = {number(change[i], 3)}" for i in np.flatnonzero(change))
        if np.count_nonzero(change) > 1
        else names[np.argmax(abs(change))]
        for change in summary.undetermined[:_MOST_CORRELATIONS]
    ]
    more = "; …" * (len(summary.undetermined) > len(changes))
    return f"{effect} along {'; or '.join(changes)}{more}" if changes else ""


def _weighting(fit: Fit) -> str:
    if fit.loss:
        unit = "" if fit.sigma is None else " error bars"
        return f"{fit.loss.name} loss, for residuals that scatter by {number(fit.loss.deviation)}{unit}"
    return "" if fit.sigma is None else "from the error bars as given, not rescaled by χ²"


def strongest_correlations(names: tuple[str, ...], summary: Uncertainty) -> str:
    matrix = summary.correlations
    pairs = [pair for pair in combinations(range(len(names)), 2) if np.isfinite(matrix[pair])]
    pairs.sort(key=lambda pair: -abs(matrix[pair]))
    shown = [f"({names[i]}, {names[j]}) {_near_one(matrix[i, j], 1)}" for i, j in pairs[:_MOST_CORRELATIONS]]
    return ", ".join(shown) + ", …" * (len(pairs) > len(shown))


def _near_one(value: float, digits: int) -> str:
    """With enough decimals to show how far from ±1 it is."""
    nines = int(-np.log10(np.clip(abs(1 - abs(value)), 1e-8, 0.1)))
    return number(round(value, nines + digits), nines + digits)
