"""How much lower a cost goes near a point, found with its exact gradient.

This is the yardstick that a run is judged by. Each round looks along a few rays (Newton's direction,
the steepest one, and the axes of curvature, which lead off a saddle) and stops at the first rise on
each, so that it stays in the basin. Whatever it reports is a cost that it has seen.
"""

from typing import NamedTuple

import numpy as np

from core.estimators import clip
from core.problem import Array, Bounds, Cost

EPS = float(np.finfo(float).eps)
_DENSE = 200  # variables up to which a Hessian is affordable
_REACH = np.concatenate([4.0 ** np.arange(-24, -4), 2.0 ** np.arange(-8, 4)])  # in units of |x|
_AROUND_NEWTON = 2.0 ** np.arange(-26, 6)


class Polished(NamedTuple):
    x: Array
    cost: float
    settled: bool  # nothing lower was found
    flat: bool  # and nothing higher either


def polish(
    cost: Cost,
    gradient: Cost,
    x: Array,
    bounds: Bounds | None = None,
    enough: float = -np.inf,
    rounds: int = 60,
) -> Polished:
    """Go downhill from x until nothing is lower, the cost is below `enough`, or the rounds are up."""
    with np.errstate(all="ignore"):
        value = float(cost(x[:, None])[0])
        for _ in range(rounds):
            points = x[:, None, None] + _rays(gradient, x, bounds)
            if bounds:
                points = clip(points, bounds)
            values = cost(points)
            slack = 8 * EPS * abs(value)
            rose = ~(values <= np.minimum.accumulate(np.minimum(values, value), axis=1) + slack)
            values = np.where(np.logical_or.accumulate(rose, axis=1), np.inf, values)
            ray, step = np.unravel_index(values.argmin(), values.shape)
            gain = value - values[ray, step]
            if gain > 0:
                x, value = points[:, ray, step], float(values[ray, step])
            if not gain > slack or 0 <= value < 1e-40:
                return Polished(x, value, True, not rose.any() and bounds is None)
            if not value >= enough or not np.isfinite(value):
                break
    return Polished(x, value, False, False)


def slope_and_curvature(gradient: Cost, x: Array) -> tuple[Array, Array | None]:
    """The gradient, and the Hessian if it is affordable and finite."""
    if x.size > _DENSE:
        return gradient(x[:, None])[:, 0], None
    steps = 1e-7 * np.where(x == 0, 1, np.maximum(abs(x), 1e-6))
    slopes = gradient(np.column_stack([x, x[:, None] + np.diag(steps)]))
    hessian = (slopes[:, 1:] - slopes[:, :1]) / steps
    return slopes[:, 0], (hessian + hessian.T) / 2 if np.isfinite(hessian).all() else None


def _rays(gradient: Cost, x: Array, bounds: Bounds | None) -> Array:
    """Offsets of shape (n, rays, steps), each ray from near to far."""
    g, hessian = slope_and_curvature(gradient, x)
    free = np.isfinite(g)
    if bounds:
        free &= ~((x <= bounds.lower) & (g > 0) | (x >= bounds.upper) & (g < 0))
    g = np.where(free, g, 0.0)
    size = max(1.0, float(abs(x).max()))
    directions = [-g[:, None] / (abs(g).max() or 1.0)]
    newton = directions[0][:, 0]
    if hessian is not None:
        # Equalising the diagonal keeps a badly scaled variable from being lost beside the others.
        scale = np.sqrt(np.where(hessian.diagonal() == 0, 1, abs(hessian.diagonal())))
        bends, axes = np.linalg.eigh(np.nan_to_num(hessian * np.outer(free / scale, free / scale)))
        axes = axes / scale[:, None]
        newton = -axes @ (axes.T @ g / np.maximum(abs(bends), 1e-12))
        softest = axes[:, :4] / abs(axes[:, :4]).max(axis=0)
        directions += [softest, -softest]
    if x.size <= 4:  # where curvature means nothing, as at a kink, the way down is often an axis or diagonal
        directions.append(np.indices((3,) * x.size).reshape(x.size, -1) - 1.0)
    straight = np.concatenate(directions, axis=1)[:, :, None] * (size * _REACH)
    return np.concatenate([newton[:, None, None] * _AROUND_NEWTON, straight], axis=1)
