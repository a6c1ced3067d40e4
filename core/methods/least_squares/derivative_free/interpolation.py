"""A model of every residual near a point, from the calls that have been made.

Each residual is a linear function plus a Gaussian process of second and higher order. With n + 1 calls that
is a difference Jacobian. Each further call acts as a secant update and teaches some curvature, as in
Powell's models of least Frobenius norm (2004) and POUNDERS (Wild, 2017). Under noise it is a regression,
which averages nearby calls. The residuals share one kernel, so one factorisation serves them all.
"""

import math

import numpy as np

from core.model.arrays import Array

_REACH = 2.0  # in the variables' sizes: the distance at which higher orders matter as much as the second
_NUGGET = 1e-11  # of a call's own variance: keeps calls that nearly coincide from making the system singular
_VAGUE = 1e-22  # the precision of the prior on slopes, which makes one that no call has seen 0
_PRIOR_FREEDOM = 0.3  # the degrees of freedom that the earlier curvature counts for
_TINY = 1e-150


class Interpolation:
    """Offsets are rows, in units of the variables' sizes. The first is 0, the centre."""

    def __init__(self, offsets: Array, residuals: Array, noises: Array, curvature: float) -> None:
        """`noises` has the norm of each call's noise; `curvature`, that of the second-order term so far."""
        count, n = offsets.shape
        products = offsets @ offsets.T
        higher = products / _REACH**2
        kernel = products * products * (1 + higher * (1 + higher))
        variances = (noises / curvature) ** 2 + _NUGGET * kernel.diagonal() + _TINY
        # Distances differ by many powers of ten, so each row and column is brought to about 1.
        weights = (kernel.diagonal() + variances) ** -0.5
        linear = np.empty((count, n + 1))
        linear[:, 0], linear[:, 1:] = weights, offsets * weights[:, None]
        scales = (np.einsum("ki,ki->i", linear, linear) + _TINY) ** -0.5
        system = np.zeros((count + n + 1, count + n + 1))
        system[:count, :count] = kernel * weights * weights[:, None]
        system[:count, count:] = linear * scales
        system[count:, :count] = system[:count, count:].T
        diagonal = system.reshape(-1)[:: count + n + 2]
        diagonal[:count], diagonal[count:] = 1.0, -_VAGUE
        inverse = np.linalg.inv(system)
        solution = inverse[:, :count] @ ((residuals - residuals[0]) * weights[:, None])
        self._offsets, self._multipliers = offsets, solution[:count] * weights[:, None]
        self.residual: Array = residuals[0] + solution[count] * scales[0]
        self.jacobian: Array = solution[count + 1 :].T * scales[1:]
        self.variance = abs(float(inverse[count, count])) * (scales[0] * curvature) ** 2  # of that residual
        # MacKay's (1992) estimate: what the process explains, over the degrees of freedom that it takes.
        freedom = count - n - 1 - (variances * weights * weights) @ inverse.diagonal()[:count]
        explained = float(np.vdot(self._multipliers, kernel @ self._multipliers))
        pooled = max(explained, 0.0) + _PRIOR_FREEDOM * curvature * curvature
        self.curvature = math.sqrt(pooled / (max(freedom, 0.0) + _PRIOR_FREEDOM))

    def bend(self, step: Array) -> Array:
        """The second-order term of the residuals, after this step."""
        return np.asarray(np.square(self._offsets @ step) @ self._multipliers)

    def second_order(self, residual: Array) -> Array:
        """Σ rᵢ∇²rᵢ, the part of half the cost's Hessian that Gauss–Newton leaves out."""
        return np.asarray(2 * (self._offsets.T * (self._multipliers @ residual)) @ self._offsets)
