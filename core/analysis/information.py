"""The observed information at a minimum: the Hessian over 2Δ, where Δ is f's rise at one standard error.

A quick Hessian serves if it settles every standard error. Otherwise the automatic one is taken, whose error
bars decide which combinations are not determined. Strong correlation can hide a curvature in those bars, so
a last try goes along that Hessian's own axes, with steps of about a standard error.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from core.analysis.gradient_report import LAST_ROUND
from core.derivatives.automatic_hessian import hessian
from core.derivatives.constants import DISTINCT, SPACING
from core.derivatives.hessian import hessian_from_values
from core.derivatives.output_noise import sizes
from core.evaluation.evaluator import Evaluator
from core.methods.least_squares.derivative_free.rank import truncated, unseen
from core.model.arrays import EPSILON, Array, Rows
from core.model.errors import OutOfBudget

_FIRST_STEP = 1e-3  # of a variable's size
# The least, the best and the most that f may rise over a step, in units of Δ.
_SMALL_RISES, _LARGE_RISES = (1e-5, 3e-3, 0.05), (0.2, 1.0, 4.0)
_TRIES, _MOST_GROWTH = 4, 1e4  # to find such steps; and of a step that shows nothing
_VAGUE = 0.2  # a doubt that is no better than calling a combination undetermined
_NEAR = 0.02  # of Δ: f may be this far above its minimum, which is a seventh of a standard error away


class Information(NamedTuple):
    root: Array  # a matrix J whose JᵀJ is the information, as a fit's Jacobian is
    doubt: float  # a bound on the relative error of the standard errors
    is_whole: bool = True  # whether every combination is determined


class _Quadratic(NamedTuple):
    hessian: Array
    error: Array
    slopes: Array
    slope_error: Array

    @property
    def units(self) -> Array:
        """They scale the diagonal to 1."""
        units = np.sqrt(np.maximum(abs(np.diag(self.hessian)), np.diag(self.error)))
        return np.where(units > 0, units, 1.0)

    def scaled(self) -> tuple[Array, Array]:
        both = np.outer(self.units, self.units)
        return self.hessian / both, self.error / both + len(both) * EPSILON


def observed_information(
    evaluator: Evaluator, x: Array, free: Rows, rise: float, settled: float
) -> Information | Literal["budget", "not-smooth", "no-minimum"]:
    """Of the variables `free`. A doubt below `settled` calls for nothing better."""

    def along(moves: Array, rises: tuple[float, float, float], doubt: float) -> Information | None:
        """From a quick Hessian along these rows, if that determines all to within `doubt`."""
        with suppress(OutOfBudget):
            local = _quick_quadratic(evaluator, x, moves @ np.eye(len(x))[free], rise * np.array(rises))
            found = local and _factored(local, np.zeros(len(free)), rise)
            if found and found.is_whole and found.doubt < doubt:
                return found._replace(root=np.asarray(np.linalg.solve(moves, found.root.T).T, float))
        return None

    if quick := along(np.diag(_FIRST_STEP * sizes(x[free])), _SMALL_RISES, settled):
        return quick
    if not evaluator.left:
        return "budget"
    matrix, block = hessian(evaluator, x), np.ix_(free, free)
    if (matrix.status[block] != "ok").any():
        return "not-smooth" if evaluator.left >= LAST_ROUND else "budget"
    [slopes] = matrix.gradients
    local = _Quadratic(matrix.value[block], matrix.error[block], slopes.value[free], slopes.error[free])
    if not (found := _factored(local, x[free], rise)):
        return "no-minimum"
    if found.is_whole and found.doubt < settled:
        return found
    scaled, error = local.scaled()
    curvatures, directions = np.linalg.eigh(scaled)
    lengths = np.sqrt(2 * rise / np.maximum(curvatures, _most_along(directions, error)))
    to_beat = found.doubt if found.is_whole else _VAGUE
    return along((directions * lengths).T / local.units, _LARGE_RISES, to_beat) or found


def _quick_quadratic(evaluator: Evaluator, x: Array, basis: Array, wanted: Array) -> _Quadratic | None:
    """Central differences along the rows of `basis`, at two steps. Their gap bounds their error."""
    (least, best, most), at_x, steps = wanted, evaluator.cost(x), np.ones(len(basis))

    def costs(rows: Array) -> Array:
        return evaluator.costs_inside(rows.T)

    def rises(moves: Array) -> Array:
        return costs(x + np.concatenate([-moves, moves])).reshape(2, -1) - at_x

    ends, unfit = np.empty((2, len(basis))), np.ones(len(basis), bool)
    for _ in range(_TRIES):
        ends[:, unfit] = rises((basis * steps[:, None])[unfit])
        if not ((means := ends.mean(axis=0)) > -least).all():
            return None
        if not (unfit := (means < least) | (means > most)).any():
            break
        steps[unfit] *= np.minimum(np.sqrt(best / abs(means[unfit])), _MOST_GROWTH)
    else:
        return None
    both = [(steps, ends), (steps / SPACING, rises(basis * steps[:, None] / SPACING))]
    wide, narrow = (
        hessian_from_values(costs, x, at_x, basis, h, e.sum(axis=0) / h**2, None) for h, e in both
    )
    slopes, finer = ((right - left) / (2 * h) for h, (left, right) in both)
    if not np.isfinite(wide + narrow).all():
        return None
    value = narrow + (narrow - wide) / (SPACING**2 - 1)
    return _Quadratic(value, 2 * abs(narrow - wide), finer, abs(finer - slopes))


def _factored(local: _Quadratic, x: Array, rise: float) -> Information | None:
    """None if its slope or curvature shows that x is no minimum."""
    (matrix, error), units = local.scaled(), local.units
    # Beside the floor of a curved valley, the slope that is left lends the valley a curvature.
    bend = np.sqrt(abs(local.slopes) / np.maximum(abs(x), np.sqrt(2 * rise) / units)) / units
    wider = 2 * (error + DISTINCT * np.outer(bend, bend))
    curvatures, directions = np.linalg.eigh(matrix)
    slopes = abs(directions.T @ (local.slopes / units)) - abs(directions.T) @ (local.slope_error / units)
    gain = np.maximum(slopes, 0) ** 2 / (2 * np.maximum(curvatures, _most_along(directions, wider)))
    if (curvatures < -_most_along(directions, wider)).any() or gain.sum() > _NEAR * rise:
        return None
    lost = unseen(matrix, np.linalg.norm(wider, axis=0), np.diag(1 / units))
    rank = len(x) - lost.directions.shape[1]
    doubts = np.sort(_most_along(directions, error) / (2 * abs(curvatures)))[:rank]
    root = np.sqrt(abs(curvatures) / (2 * rise))[:, None] * directions.T * units
    return Information(truncated(root, lost), float(doubts.max(initial=0.0)), rank == len(x))


def _most_along(directions: Array, error: Array) -> Array:
    """The most that these errors in a matrix's entries can do to its curvature along each column."""
    return np.asarray((abs(directions) * (error @ abs(directions))).sum(axis=0))
