"""How much lower a cost goes near a point, found with its exact gradient.

Each round searches along a few rays (Newton's direction, the steepest one, and the axes of curvature,
which lead off a saddle) and stops at the first rise on each, so that it stays in the basin. If those fail,
it searches along any kink that the point lies on. Whatever it reports is a cost that it has seen.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from core.derivatives.hessian import gradient_and_hessian, hessian_times
from core.evaluation.evaluator import Evaluator
from core.methods.nonsmooth import NonsmoothSearch
from core.methods.nonsmooth.region import Region
from core.model.arrays import EPSILON, Array, Cost, Mask
from core.model.variables import Variables, within_room
from core.model.verdict import Evidence

_ROUNDS = 60  # Newton's method needs about 25 on Rosenbrock's valley
_REACH = np.concatenate([4.0 ** np.arange(-24, -4), 2.0 ** np.arange(-8, 4)])  # of a ray, in units of |x|
_AROUND_NEWTON = 2.0 ** np.arange(-26, 6)  # multiples of Newton's step
_SHORTEST = 7  # steps of a ray, over which a smooth cost hardly changes
_ROUGHNESS_MARGIN = 4  # times the change over those steps: a smaller rise does not end a ray
_ROUNDING = 8 * EPSILON  # a relative change of the cost that means nothing
_VANISHED = 1e-40  # of the costs nearby: a minimum of 0 can otherwise be approached for ever
_FLATTEST = 4  # axes of curvature that are searched
_LEAST_CURVATURE = 1e-12  # of a Hessian with a unit diagonal; less is its rounding
_CONJUGATE_STEPS = 20  # of conjugate gradients, in place of a Hessian that is too large
_MOST_DIAGONALS, _MOST_KINKED = 4, 50  # variables, for a search along all 3ⁿ diagonals, and along kinks
_ACROSS_KINK = 1e-7  # relative; the distance at which the gradient is taken on each side
_NEAR_AND_FAR, _SAMPLES = np.array([1e-7, 1e-4]), 4  # relative distances at which slopes are compared; pairs
_HUGGING = 1e-6  # of the move of the other variables, for one that stays beside its bound
_KINK_SHARE = 0.1  # of the slopes' range far out, that is left close in: 0.001 if smooth, 1 at a kink
_NONSMOOTH_ITERATIONS = 100  # per variable; a kink takes about 20
_AXIS_REACH = np.array([1e-3, 0.1, 3, 1e3, 1e8])  # in units of a variable's size, to see if it matters


def refine(
    cost: Cost,
    gradient: Cost,
    x: Array,
    variables: Variables,
    enough: float = -np.inf,
    rounds: int = _ROUNDS,
    resolution: float = 0.0,
    hurdle: float = 0.0,
) -> Evidence:
    """Go downhill from x until no gain beats `resolution`, the cost is below `enough`, or rounds are up.

    A rise of less than `hurdle` does not count as the edge of a basin.
    """
    value = float(cost(x[:, None])[0])
    for _ in range(rounds):
        origin, slack, walled = x, max(resolution, _ROUNDING * abs(value)), False
        for rays in (_smooth_rays, _kinked_rays):
            points = variables.clip(origin[:, None, None] + rays(gradient, origin, variables))
            values = cost(points)
            first_higher = (values <= value + slack).argmin(axis=1)
            walled |= bool(np.isnan(values[np.arange(len(values)), first_higher]).any())
            ray, step, lowest = _lowest_before_a_rise(values, value, slack + hurdle)
            gain = value - lowest
            if gain > 0:
                x, value = points[:, ray, step], lowest
            if gain > slack:
                break
        if not gain > slack or 0 < value < _VANISHED * min(1, abs(values[np.isfinite(values)]).max()):
            return Evidence(x, value, finished=True, stationary=True, walled=walled)
        if not value >= enough or not np.isfinite(value):
            break
    return Evidence(x, value)


def follow_ridges(
    cost: Cost,
    gradient: Cost,
    found: Evidence,
    variables: Variables,
    rng: "np.random.Generator",
    enough: float,
    accuracy: float,
) -> Evidence:
    """Go on from where `refine` ended, if f is not smooth there: then its few rays prove nothing."""
    free = variables.lower < variables.upper
    if not (enough <= found.cost < np.inf and free.any()):
        return found
    if _is_smooth(cost, gradient, found.x, variables, rng):
        return found

    def whole(points: Array) -> Array:
        columns = np.repeat(found.x[:, None], len(points), axis=1)
        columns[free] = points.T
        return columns

    region = Region(lambda points: cost(whole(points)), found.x[free], found.cost, variables.subset(free))
    stepped = not gradient(found.x[:, None])[free].all()
    search = NonsmoothSearch(region, rng, accuracy, coarse=stepped)
    for last in islice(search.iterations(), _NONSMOOTH_ITERATIONS * (free.sum() + 1)):
        if last.cost < enough:
            break
    return replace(last, x=whole(last.x[None])[:, 0])


def _is_smooth(
    cost: Cost, gradient: Cost, x: Array, variables: Variables, rng: "np.random.Generator"
) -> bool:
    """Whether f has values and a slope all round x, and the slope varies less over a shorter distance."""
    size = np.maximum(abs(x), variables.scale)[:, None, None]
    # From a corner, random directions may all lie on one side of a kink. So some hug each bound in turn.
    at_bounds = np.flatnonzero(variables.on_bound(x))[:_MOST_KINKED]
    directions = rng.uniform(-1, 1, (len(x), 1, _SAMPLES + len(at_bounds)))
    directions[at_bounds, 0, np.arange(len(at_bounds))] *= _HUGGING
    shifts = size * _NEAR_AND_FAR[:, None] * directions
    centre = x[:, None, None]
    shifts = within_room(np.concatenate([shifts, -shifts], axis=2), *variables.room(centre))
    points = (centre + shifts).reshape(len(x), -1)
    slopes = (size * gradient(points).reshape(shifts.shape))[variables.lower < variables.upper]
    near, far = np.ptp(slopes, axis=2).T
    steady = near <= _KINK_SHARE * far + _ROUNDING * abs(slopes).max(axis=(1, 2))
    return bool(np.isfinite(cost(points)).all() and steady.all() and slopes.any(axis=(1, 2)).all())


def idle_variables(evaluator: Evaluator, x: Array, cost: float) -> tuple[int, ...]:
    """Those along which f never rises on an open side, or on neither side."""
    variables = evaluator.variables
    room, size = np.array(variables.room(x)), np.maximum(abs(x), variables.scale)
    risen = np.zeros(room.shape, bool)
    for reach in _AXIS_REACH:
        sides, axes = np.nonzero(~risen & (room > 0))
        costs = evaluator.costs_along_axes(x, axes, x[axes] + (1 - 2 * sides) * reach * size[axes])
        risen[sides, axes] = ~(costs <= cost + _ROUNDING * abs(cost))
    idle = (~risen & np.isinf(room)).any(axis=0) | (~risen.any(axis=0) & room.any(axis=0))
    return tuple(np.flatnonzero(idle).tolist())


def _lowest_before_a_rise(values: Array, start: float, slack: float) -> tuple[int, int, float]:
    """The ray, step and cost. Where large terms cancel, the shortest steps show how rough the cost is."""
    rough = np.fmax.reduce(abs(values[:, :_SHORTEST] - start), axis=None, initial=0.0)
    highest = np.minimum.accumulate(np.minimum(values, start), axis=1) + slack + _ROUGHNESS_MARGIN * rough
    values = np.where(np.logical_and.accumulate(values <= highest, axis=1), values, np.inf)
    ray, step = divmod(int(values.argmin()), values.shape[1])
    return ray, step, float(values[ray, step])


def _free(x: Array, g: Array, variables: Variables) -> Mask:
    return np.isfinite(g) & ~variables.active(x, g)


def _straight(directions: Array, x: Array) -> Array:
    """Offsets of shape (n, rays, steps), each ray from near to far."""
    lengths = abs(directions).max(axis=0)
    return (directions / np.where(lengths > 0, lengths, 1))[:, :, None] * (max(1.0, abs(x).max()) * _REACH)


def _smooth_rays(gradient: Cost, x: Array, variables: Variables) -> Array:
    g, hessian = gradient_and_hessian(gradient, x)
    free = _free(x, g, variables)
    g = np.where(free, g, 0.0)
    directions = -g[:, None]
    if hessian is None:
        newton = _truncated_newton(gradient, x, g, free)
    else:
        # Equalising the diagonal keeps a badly scaled variable from being lost beside the others.
        scale = np.sqrt(np.where(hessian.diagonal() == 0, 1, abs(hessian.diagonal())))
        curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian * np.outer(free / scale, free / scale)))
        axes = axes / scale[:, None]
        newton = -axes @ (axes.T @ g / np.maximum(abs(curvatures), _LEAST_CURVATURE))
        directions = np.column_stack([directions, axes[:, :_FLATTEST], -axes[:, :_FLATTEST]])
    return np.concatenate([newton[:, None, None] * _AROUND_NEWTON, _straight(directions, x)], axis=1)


def _truncated_newton(gradient: Cost, x: Array, g: Array, free: Mask) -> Array:
    """A few conjugate-gradient steps, which need only the curvature along one direction at a time."""
    step, residual, direction = np.zeros_like(x), -g, -g
    for _ in range(_CONJUGATE_STEPS):
        product = free * hessian_times(gradient, x, g, direction)
        length = residual @ residual / (direction @ product)
        if not 0 < length < np.inf:
            break
        step, remaining = step + length * direction, residual - length * product
        direction = remaining + remaining @ remaining / (residual @ residual) * direction
        residual = remaining
    return step


def _kinked_rays(gradient: Cost, x: Array, variables: Variables) -> Array:
    """For where curvature means nothing. The gradient jumps across a kink, and the way on is along it."""
    n = x.size
    diagonals = np.indices((3,) * n).reshape(n, -1) - 1 if n <= _MOST_DIAGONALS else np.tile([1, -1], (n, 1))
    directions = diagonals.astype(float)
    if 1 < n <= _MOST_KINKED:
        around = x[:, None] + np.kron([_ACROSS_KINK, -_ACROSS_KINK], np.diag(np.maximum(1.0, abs(x))))
        slopes = np.nan_to_num(gradient(around), posinf=0, neginf=0)
        slopes *= _free(x, slopes.mean(axis=1), variables)[:, None] / (abs(slopes).max() or 1)
        mean = slopes.mean(axis=1)
        jumps = np.linalg.svd(slopes - mean[:, None], full_matrices=False)[0][:, :-1]
        directions = np.hstack([directions, np.cumsum(jumps * (mean @ jumps), axis=1) - mean[:, None]])
    return _straight(directions, x)
