"""What is reported of a fit: its errors, their correlations, and how well it describes the data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.model.arrays import EPSILON, Array, Mask
from core.model.experiment import Experiment
from core.model.fit import Fit, Linearisation
from core.model.goodness import goodness_of
from core.model.polynomial import centred
from core.model.result import Result
from core.model.standard_form import LogScale
from core.model.verdict import Reason

_REPRODUCED = 1e-7  # the share by which printing the parameters may raise the RSS
_ERROR_DIGITS = 2  # a value is printed at least as far as this many digits of its error
_FEWEST_DIGITS, _ALL_DIGITS = 4, 17
_PLAIN_DIGITS = 8  # as for the point of any other run
_DEPENDENT = 1e-8  # the relative error of the normal of a constraint
_ROUNDING = 1e3 * EPSILON  # relative: all that exact data leave


@dataclass(frozen=True)
class Uncertainty:
    """Of the parameters at a minimum."""

    standard_errors: Array  # NaN where there is none, as are its row and column of the correlations
    correlations: Array
    held: Mask  # at a bound
    digits: tuple[int, ...]  # the significant ones that each value needs
    undetermined: Array  # as rows: changes of the parameters that the data do not see

    @property
    def covariance(self) -> Array:
        with np.errstate(over="ignore"):
            return self.standard_errors[:, None] * self.correlations * self.standard_errors

    @property
    def arrays(self) -> dict[str, Any]:
        """By the names that the API and the JSON give them."""
        names = "standard_errors", "covariance", "correlations", "undetermined"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class FitSummary(Uncertainty):
    rss: float  # the residual sum of squares, without weights
    chi_squared: float | None  # with error bars
    r_squared: float
    rows: int
    degrees_of_freedom: int


def has_summary(result: Result) -> bool:
    """A model's fit has one, and so have residuals from code if `auto` has fitted them."""
    evidence = result.verdict.evidence
    return bool(result.experiment.problem.fit or (evidence and evidence.local))


def summarise_result(result: Result) -> FitSummary:
    """Errors hold only at a minimum, although it need not be a sharp one."""
    verdict, evidence, experiment = result.verdict, result.verdict.evidence, result.experiment
    at_minimum, idle = verdict.status == "converged", tuple[int, ...]()
    if verdict.reason in (Reason.IDLE_VARIABLE, Reason.UNDETERMINED) and evidence and evidence.stationary:
        at_minimum, idle = True, evidence.idle
    stretch, normals = LogScale.of(experiment).stretch(result.x), None
    if evidence and evidence.normals is not None and len(evidence.normals):
        at_minimum &= bool(np.isfinite(evidence.normals).all())
        normals = evidence.normals / stretch if at_minimum else None
    if experiment.problem.fit:
        return summarise(experiment, result.x, at_minimum, idle, normals)
    assert evidence and evidence.local
    jacobian = evidence.local.jacobian / stretch
    return summarise_residuals(
        experiment, result.x, evidence.local.residual, jacobian if at_minimum else None, idle, normals
    )


def errors_and_correlations(spread: Array, deviation: float = 1.0) -> tuple[Array, Array]:
    """Of a covariance deviation²·FFᵀ, from F. A row of NaN is a parameter that has no error."""
    lengths = np.hypot.reduce(spread, axis=1, initial=0.0) if spread.size else np.full(len(spread), np.nan)
    lengths[lengths == 0] = np.nan  # constraints fix it
    errors, directions = lengths * deviation, spread / lengths[:, None]
    correlations = np.where(np.isnan(np.outer(errors, errors)), np.nan, directions @ directions.T)
    return errors, np.clip(correlations, -1, 1)


def _tangents(normals: Array, lengths: Array) -> Array:
    """As columns, the changes that keep to the binding constraints. `lengths` balance the parameters."""
    from scipy.linalg import null_space

    lengths = np.where(lengths > 0, lengths, 1.0)
    rows = normals / lengths
    rows = np.nan_to_num(rows / np.linalg.norm(rows, axis=1)[:, None])
    basis = null_space(rows, _DEPENDENT)
    return np.asarray(np.where(abs(basis) > _DEPENDENT, basis, 0.0) / lengths[:, None])


def _spread(local: Linearisation | None, held: Mask, normals: Array | None) -> tuple[Array, int, Array]:
    """As `Linearisation` gives them for the parameters that are not held: F, the rank, and what it lacks."""
    free = int((~held).sum())
    spread = np.full((len(held), free), np.nan)
    if local is None:
        return spread, free, np.zeros((0, len(held)))
    local = Linearisation(local.jacobian[:, ~held], local.residual)
    if normals is not None:
        tangents = np.zeros((len(held), (inside := _tangents(normals[:, ~held], local.lengths)).shape[1]))
        tangents[~held] = inside
        along = Linearisation(local.jacobian @ inside, local.residual)
        factor, rank = along.spread()
        spread = tangents @ np.nan_to_num(factor)
        spread[held | tangents[:, np.isnan(factor).any(axis=1)].any(axis=1)] = np.nan
        return spread, rank, along.undetermined() @ tangents.T
    spread[~held], rank = local.spread()
    undetermined = np.zeros((free - rank, len(held)))
    undetermined[:, ~held] = local.undetermined()
    return spread, rank, undetermined


@np.errstate(all="ignore")
def summarise(
    experiment: Experiment,
    x: Array,
    at_minimum: bool,
    idle: tuple[int, ...] = (),
    normals: Array | None = None,
) -> FitSummary:
    """The usual asymptotic errors, of the parameters that are not held at a bound.

    `normals` are those of the constraints that bind, along which alone the parameters can vary.
    """
    fit, variables = experiment.problem.fit, experiment.variables
    assert fit
    shift, held = centred(fit, variables), variables.on_bound(x)
    inner, rows = shift.inward(x), len(fit.observed)
    residuals = shift.fit.residuals(inner)
    inner_normals = None if normals is None else normals @ shift.outward_matrix
    spread, rank, undetermined = _spread(replace(shift.fit, loss=None).linearise(inner), held, inner_normals)
    freedom, missing = max(rows - rank, 0), np.isnan(spread).any(axis=1)
    spread = shift.outward_matrix @ np.nan_to_num(spread)
    spread[missing | np.isin(range(len(x)), idle) | (not at_minimum)] = np.nan
    errors, correlations = errors_and_correlations(spread, _deviation(fit, residuals, freedom))
    squares = float(residuals @ residuals)
    rounding = _ROUNDING * float(np.linalg.norm(fit.standardised(fit.observed)))
    return FitSummary(
        standard_errors=errors,
        correlations=correlations,
        held=held,
        digits=_digits(replace(fit, loss=None).linearise(x), x, errors, squares, rounding),
        rss=squares if fit.sigma is None else float(np.sum((residuals * fit.sigma) ** 2)),
        chi_squared=None if fit.sigma is None else squares,
        r_squared=goodness_of(shift.fit, inner).r_squared,
        rows=rows,
        degrees_of_freedom=freedom,
        undetermined=undetermined[: len(x) * at_minimum] @ shift.outward_matrix.T,
    )


@np.errstate(all="ignore")
def summarise_residuals(
    experiment: Experiment,
    x: Array,
    residuals: Array,
    jacobian: Array | None = None,
    idle: tuple[int, ...] = (),
    normals: Array | None = None,
) -> FitSummary:
    """The same for residuals from code, whose data are not known. The Jacobian is that at a minimum."""
    held, squares = experiment.variables.on_bound(x), float(residuals @ residuals)
    local = (
        Linearisation(jacobian, residuals) if jacobian is not None and np.isfinite(jacobian).all() else None
    )
    spread, rank, undetermined = _spread(local, held, normals)
    spread[list(idle)] = np.nan
    freedom = len(residuals) - rank if len(residuals) > spread.shape[1] else 0
    errors, correlations = errors_and_correlations(
        spread, math.sqrt(squares / freedom) if freedom else math.nan
    )
    digits = (_PLAIN_DIGITS,) * len(x)
    if local and freedom:
        digits = _digits(local, x, errors, squares, _ROUNDING * float(abs(x) @ local.lengths))
    rows = len(residuals)
    return FitSummary(
        errors, correlations, held, digits, undetermined, squares, None, math.nan, rows, freedom
    )


@np.errstate(all="ignore")
def uncertainty_of(x: Array, root: Array | None, held: Mask) -> Uncertainty:
    """From a matrix J whose JᵀJ is the inverse of the covariance. Without one there are no errors."""
    local = None if root is None else Linearisation(root, np.zeros(len(root)))
    spread, _, undetermined = _spread(local, held, None)
    return Uncertainty(*errors_and_correlations(spread), held, (_PLAIN_DIGITS,) * len(x), undetermined)


def _deviation(fit: Fit, residuals: Array, freedom: int) -> float:
    """What multiplies (JᵀJ)^-½. Error bars are believed; under a loss it is Huber's (1981, section 7.6)."""
    if fit.sigma is not None and not fit.loss:
        return 1.0
    pulls, stiffness = residuals, np.float64(1.0)
    if fit.loss:
        pulls, stiffness = residuals * fit.loss.weights(residuals), fit.loss.curvatures(residuals).mean()
    return float(np.sqrt(pulls @ pulls / freedom) / stiffness) if freedom and stiffness else math.nan


def _digits(
    local: Linearisation | None, x: Array, errors: Array, squares: float, rounding: float
) -> tuple[int, ...]:
    """Correlated parameters need far more digits than their errors suggest, or the curve is lost."""
    if local is None:
        return (_ALL_DIGITS,) * len(x)
    unit = max(math.sqrt(_REPRODUCED * squares), rounding) * 2 / (len(x) * local.lengths)
    unit = np.fmin(unit, np.maximum(errors / 10 ** (_ERROR_DIGITS - 1), rounding / local.lengths))
    digits = np.floor(np.log10(np.abs(x))) - np.floor(np.log10(unit)) + 1
    return tuple(np.clip(np.nan_to_num(digits), _FEWEST_DIGITS, _ALL_DIGITS).astype(int).tolist())
