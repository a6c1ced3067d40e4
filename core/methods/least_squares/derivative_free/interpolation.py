"""A model of every residual near a point, from the calls that have been made.

Each residual is a linear function plus a Gaussian process of second and higher order. With n + 1 calls that
is a difference Jacobian. Each further call acts as a secant update and teaches some curvature, as in
Powell's models of least Frobenius norm (2004) and POUNDERS (Wild, 2017). Under noise it is a regression,
which averages nearby calls. The residuals share one kernel, so one factorisation serves them all.
"""

import math
from functools import lru_cache

import numpy as np

from core.methods.least_squares.derivative_free.constants import TINY
from core.model.arrays import Array

_REACH = 2.0  # in the variables' sizes: the distance at which higher orders matter as much as the second
_NUGGET = 1e-11  # of a call's own variance: keeps calls that nearly coincide from making the system singular
_VAGUE = 1e-22  # the precision of the prior on slopes, which makes one that no call has seen 0
_PRIOR_FREEDOM = 0.3  # the degrees of freedom that the earlier curvature counts for
_MIXTURES = 32  # of many residuals, which show their curvature to about a tenth
_MANY = 3 * _MIXTURES  # residuals, from which mixing them saves time


class Interpolation:
    """Offsets are rows, in units of the variables' sizes. The first is 0, the centre.

    Products are taken with `dot`, which for small arrays takes a third of the time of `@`.
    """

    def __init__(self, offsets: Array, residuals: Array, noises: Array | float, curvature: float) -> None:
        """`noises` has the norm of each call's noise; `curvature`, that of the second-order term so far."""
        (count, n), m = offsets.shape, residuals.shape[1]
        products = offsets.dot(offsets.T)
        higher = products / _REACH**2
        kernel = products * products * (1 + higher * (1 + higher))
        own = kernel.diagonal()
        variances = np.square(noises / curvature) + _NUGGET * own + TINY
        inverse = _inverse(kernel, own + variances, offsets)
        self._offsets, self._changes = offsets, residuals - residuals[0]
        # Times the changes, this gives each call's multiplier for each residual, which is too much to form.
        self._precision = inverse[:count, :count]
        linear = inverse[count:, :count].dot(self._changes)
        self.residual: Array = residuals[0] + linear[0]
        self.jacobian: Array = linear[1:].T
        self.variance = abs(inverse.item(count, count)) * curvature * curvature  # of that residual
        # MacKay's (1992) estimate: what the process explains, over the degrees of freedom that it takes.
        freedom = count - n - 1 - variances.dot(self._precision.diagonal())
        multipliers = self._precision.dot(self._changes.dot(_mixtures(m)) if m > _MANY else self._changes)
        explained = float(np.vdot(multipliers, kernel.dot(multipliers)))
        pooled = max(explained, 0.0) + _PRIOR_FREEDOM * curvature * curvature
        self.curvature = math.sqrt(pooled / (max(freedom, 0.0) + _PRIOR_FREEDOM))

    def bend(self, step: Array) -> Array:
        """The second-order term of the residuals, after this step."""
        return np.asarray(np.square(self._offsets.dot(step)).dot(self._precision).dot(self._changes))

    def second_order(self, residual: Array) -> Array:
        """Σ rᵢ∇²rᵢ, the part of half the cost's Hessian that Gauss–Newton leaves out."""
        multipliers = self._precision.dot(self._changes.dot(2 * residual))
        return np.asarray((self._offsets.T * multipliers).dot(self._offsets))


def _inverse(kernel: Array, diagonal: Array, offsets: Array) -> Array:
    """Of the kernel with this diagonal, bordered by the linear terms. NaN if that is singular."""
    count, n = offsets.shape
    system = np.zeros((count + n + 1, count + n + 1))
    border = system[count:, :count]
    system[:count, :count], border[0], border[1:] = kernel, 1.0, offsets.T
    system[:count, count:] = border.T
    # Distances differ by many powers of ten, so each row and column is brought to about 1.
    scales = np.concatenate((diagonal, np.square(border).dot(1 / diagonal) + TINY)) ** -0.5
    scaling = scales[:, None] * scales
    system *= scaling
    scaled_diagonal = system.reshape(-1)[:: count + n + 2]
    scaled_diagonal[:count], scaled_diagonal[count:] = 1.0, -_VAGUE
    try:
        scaling *= np.linalg.inv(system)
    except np.linalg.LinAlgError:
        scaling.fill(np.nan)
    return scaling


@lru_cache(1)
def _mixtures(m: int) -> Array:
    """Random signs, scaled so that mixing keeps a sum of squares on average (Hutchinson, 1989)."""
    return np.asarray(np.random.default_rng(0).choice([-1.0, 1.0], (m, _MIXTURES)) / math.sqrt(_MIXTURES))
