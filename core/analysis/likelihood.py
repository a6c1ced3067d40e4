"""Standard errors of a likelihood's parameters, from the Hessian at the end of a run."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from core.analysis.fit_summary import Uncertainty, uncertainty_of
from core.evaluation.evaluator import Evaluator
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.result import Result
from core.model.standard_form import LogScale, standard_form

RISES = {"nll": 0.5, "chi2": 1.0}  # of f, at one standard error
SETTLED = 0.01  # the relative doubt in a standard error that calls for nothing better
Obstacle = Literal["no-end", "budget", "not-smooth", "no-minimum"]


@dataclass(frozen=True)
class LikelihoodErrors:
    kind: str  # a key of RISES
    uncertainty: Uncertainty
    evaluations: int
    doubt: float = np.nan  # a bound on the relative error of the standard errors
    obstacle: Obstacle | None = None  # why there are none


def check_errors_apply(experiment: Experiment, kind: object) -> None:
    """Before the run, whose calls would be wasted."""
    if not isinstance(kind, str) or kind not in RISES:
        raise InputError(f"errors: give nll, if f is −ln L, or chi2, if it is χ² or −2 ln L; not {kind!r}.")
    if experiment.problem.fit:
        raise InputError("errors: a fit to data has its standard errors already.")
    if experiment.subject_to:
        raise InputError("errors: the Hessian of f does not give them under constraints. Bounds are allowed.")


@np.errstate(all="ignore")
def likelihood_errors(result: Result, kind: str) -> LikelihoodErrors:
    """Of the variables that are not held at a bound, within what the run has left of the budget."""
    from core.analysis.information import Information, observed_information  # most runs do without

    given, rise = result.experiment, RISES[kind]
    held, scale = given.variables.on_bound(result.x), LogScale.of(given)
    experiment, x = standard_form(given), scale.coordinates(result.x)
    budget = given.budget and max(given.budget - result.evaluations - result.extra_evaluations, 0)
    x, free, variables = experiment.variables.clip(x), np.flatnonzero(~held), experiment.variables
    evaluator = Evaluator(experiment, budget, run=given.plan.runs)  # whose noise is none of the runs'
    lower, upper = np.where(held, x, (variables.lower, variables.upper))
    evaluator.variables = replace(variables, lower=lower, upper=upper)
    found: Information | Obstacle = "no-end"
    if result.status not in ("failed", "diverged", "interrupted") and np.isfinite(result.cost):
        found = (
            observed_information(evaluator, x, free, rise, SETTLED)
            if len(free)
            else Information(np.eye(0), 0.0)
        )
    if isinstance(found, str):
        return LikelihoodErrors(kind, uncertainty_of(result.x, None, held), evaluator.calls, obstacle=found)
    root = np.zeros((len(free), len(x)))
    root[:, free] = found.root / scale.stretch(result.x)[free]
    return LikelihoodErrors(kind, uncertainty_of(result.x, root, held), evaluator.calls, found.doubt)
