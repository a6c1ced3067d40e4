"""The quadratic programme of one step, solved by DAQP (Arnström, Bemporad and Axehill, 2022).

Steps are in units of the variables' sizes, and each constraint is divided by the length of its normal.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import daqp
import numpy as np

from core.model.arrays import Array, Mask

_INFINITE = 1e30  # to DAQP
_PRIMAL_TOLERANCE = 1e-13
_SINGULAR = 1e-14  # the square of the angle between two normals, below which they are one
_NORMAL_SHARE = 0.8  # of the trust region, which leaves the rest for the cost (Byrd and Omojokun)
_DAMPING, _LEAST_DAMPING = 1e-4, 1e-9  # of the normal step: times the violation, and at least
_DISTINCT = 3  # errors by which a normal must differ from every combination of the others
_VAGUE = 0.1  # the error of a normal that is too little known to be compared
_DOUBT = 5  # errors of a normal, over the step: the leeway of a duplicate


@dataclass(frozen=True)
class Linearised:
    """slacks + normals·d ≥ 0 or = 0, and lower ≤ d ≤ upper."""

    slacks: Array
    normals: Array
    equality: Mask
    lower: Array
    upper: Array
    errors: Array  # of each normal
    tolerances: Array  # violations that count as none

    def within(self, radius: float) -> "Linearised":
        return replace(self, lower=np.maximum(self.lower, -radius), upper=np.minimum(self.upper, radius))


class Solution(NamedTuple):
    step: Array
    multipliers: Array
    bound_multipliers: Array  # positive at a lower bound, negative at an upper one
    relaxed: bool = False  # the constraints could not all be met, so the step only comes nearer


def _solve(
    hessian: Array, gradient: Array, limits: Linearised, leeway: Array | float = 0.0
) -> Solution | None:
    n, unit = len(gradient), float(np.trace(hessian)) / len(gradient)
    lower = np.concatenate([limits.lower, -limits.slacks - leeway])
    upper = np.concatenate([limits.upper, np.where(limits.equality, leeway - limits.slacks, np.inf)])
    step, _, flag, info = daqp.solve(
        np.ascontiguousarray(hessian / unit),
        gradient / unit,
        np.ascontiguousarray(limits.normals),
        upper.clip(-_INFINITE, _INFINITE),
        lower.clip(-_INFINITE, _INFINITE),
        primal_tol=_PRIMAL_TOLERANCE,
        sing_tol=_SINGULAR,
        eps_prox=0,
    )
    if flag < 1 or not np.isfinite(step).all():
        return None
    multipliers = -unit * info["lam"]
    # A step that a bound stops is to end on the bound itself.
    step = np.where(multipliers[:n] > 0, limits.lower, np.where(multipliers[:n] < 0, limits.upper, step))
    return Solution(step.clip(limits.lower, limits.upper), multipliers[n:], multipliers[:n])


def normal_step(limits: Linearised) -> tuple[Array, Array]:
    """The shortest step that comes as near as it can to the constraints, and what it leaves of each."""
    m, n = limits.normals.shape
    # Damped, so that it does not follow a direction which only errors in the normals open.
    missed = np.where(limits.equality, limits.slacks, np.minimum(limits.slacks, 0))
    damping = max(_LEAST_DAMPING, _DAMPING * min(float(np.linalg.norm(missed)), 1.0))
    elastic = replace(
        limits,
        normals=np.hstack([limits.normals, np.eye(m)]),
        lower=np.append(limits.lower, np.full(m, -np.inf)),
        upper=np.append(limits.upper, np.full(m, np.inf)),
    )
    found = _solve(np.diag(np.repeat([damping, 1.0], [n, m])), np.zeros(n + m), elastic)
    step = np.zeros(n) if found is None else found.step[:n]
    reached = limits.slacks + limits.normals @ step
    return step, np.where(limits.equality, reached, np.minimum(reached, 0))


def correction(limits: Linearised) -> Array:
    """The shortest step back onto the constraints."""
    n = len(limits.lower)
    found = _without_duplicates(np.eye(n), np.zeros(n), limits)
    return normal_step(limits)[0] if found is None else found.step


def sqp_step(hessian: Array, gradient: Array, limits: Linearised, radius: float) -> Solution:
    """Constraints that cannot be met within the radius are relaxed to what a normal step reaches."""
    if found := _without_duplicates(hessian, gradient, limits.within(radius)):
        return found
    step, left = normal_step(limits.within(_NORMAL_SHARE * radius))
    relaxed = replace(limits, slacks=limits.slacks - left).within(radius)
    found = _without_duplicates(hessian, gradient, relaxed)
    return (found or Solution(step, np.zeros_like(left), np.zeros_like(step)))._replace(relaxed=True)


def _without_duplicates(hessian: Array, gradient: Array, limits: Linearised) -> Solution | None:
    """Errors in the normals make two forms of one constraint cross, and every point look like a vertex.

    One of them then gets leeway.
    """
    leeway, kept = np.zeros(len(limits.slacks)), None
    reach = min(1.0, float(np.maximum(limits.upper, -limits.lower).max()))
    while found := _solve(hessian, gradient, limits, leeway):
        reached = limits.slacks + limits.normals @ found.step
        explained = 2 * limits.tolerances + _DOUBT * limits.errors * np.linalg.norm(found.step)
        if (np.where(limits.equality, abs(reached), -reached) > explained)[leeway > 0].any():
            break  # the others do not see to it, so it is no duplicate
        kept, worst = found, _duplicate(limits, found, leeway == 0)
        if worst is None:
            break
        leeway[worst] = _DOUBT * limits.errors[worst] * reach + abs(limits.slacks[worst])
    return kept


def _duplicate(limits: Linearised, found: Solution, strict: Mask) -> int | None:
    """The least exact of some active constraints whose normals are dependent, within their errors."""
    known = (limits.errors > 0) & (limits.errors < _VAGUE)
    rows = np.flatnonzero(strict & known & (limits.equality | (found.multipliers != 0)))
    normals = limits.normals[rows][:, found.bound_multipliers == 0] / limits.errors[rows, None]
    if not normals.size:
        return None
    combinations, singular, _ = np.linalg.svd(normals)
    if len(singular) == len(rows) and singular[-1] > _DISTINCT:
        return None
    return int(rows[abs(combinations[:, -1]).argmax()])
