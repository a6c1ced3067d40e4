"""The Levenberg–Marquardt step (Marquardt, 1963), within bounds, for fits of formulas and of code."""

import math

import numpy as np

from core.model.arrays import Array
from core.model.fit import Linearisation

_RANK_TOLERANCE = 1e-13  # of the largest singular value, once the columns have length 1
_RADIUS_SLACK = 1.1  # a step may be this much longer than its trust region (Moré, 1978)
_MOST_ITERATIONS = 30  # in the search for a damping, which takes two or three as a rule


def damped_step(local: Linearisation, damping: Array, lower: Array, upper: Array) -> tuple[Array, float]:
    """The s between the limits that minimises ‖Js + r‖² + ‖damping·s‖², and the fall in RSS it promises.

    Infinite damping holds a parameter.
    """
    held = np.isinf(damping)
    matrix = np.vstack([local.jacobian, np.diag(np.where(held, 0.0, damping))])
    target = np.append(-local.residual, np.zeros(len(damping)))
    step = _bounded_solution(matrix, target, np.where(held, 0.0, lower), np.where(held, 0.0, upper))
    change = local.jacobian @ step
    return step, float(-change @ (2 * local.residual + change))


def damping_within(radius: float, curvatures: Array, slopes: Array) -> float:
    """The least λ at which slopes / (curvatures + λ) is no longer than the radius, by Hebden's iteration."""
    damping = 0.0
    for _ in range(_MOST_ITERATIONS):
        step = slopes / (damped := curvatures + damping)
        length = math.sqrt(step.dot(step))
        if not length > _RADIUS_SLACK * radius:
            break
        damping += (length / radius - 1) * length * length / float(step.dot(step / damped))
    return damping


def _bounded_solution(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """The s between the limits that minimises ‖matrix·s − target‖."""
    lengths = np.hypot.reduce(matrix, axis=0)
    lengths = np.where((lengths > 0) & np.isfinite(lengths), lengths, 1.0)
    matrix, lower, upper = np.nan_to_num(matrix / lengths), lower * lengths, upper * lengths
    free = lower < upper
    step = np.zeros(len(lengths))
    step[free] = np.linalg.lstsq(matrix[:, free], target, rcond=_RANK_TOLERANCE)[0]
    if np.any((step < lower) | (step > upper)):
        from scipy.optimize import lsq_linear

        size = float(np.hypot.reduce(target))  # its tolerance is absolute
        limits = lower[free] / size, upper[free] / size
        if np.all(limits[0] < limits[1]):
            step[free] = size * lsq_linear(matrix[:, free], target / size, limits, method="bvls", tol=1e-14).x
    return np.asarray(step / lengths)
