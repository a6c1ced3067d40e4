"""The Hessian of the Lagrangian: damped BFGS, plus the Gauss-Newton matrix for a sum of squares."""

import numpy as np

from core.methods.constrained.state import LOOSE, SqpState
from core.model.arrays import Array

_LEAST_CURVATURE = 0.3  # of the gradient over the sizes, in the first model: its step is then a few sizes
_DAMPING = 1e-4  # of the Gauss-Newton matrix's diagonal, for what that matrix leaves out
_POWELL = 0.2  # the share of the model's curvature along a step that an update keeps, at least
_CONDITION = 1e11  # of the model once its diagonal is 1, at most
_SELF_SCALING = 0.5  # the least factor on a whole model that has proved too steep (Al-Baali, 1998)


class HessianModel:
    def __init__(self, state: SqpState) -> None:
        self.state = state
        self.bfgs = np.eye(state.n)  # in the variables' own units
        self.gauss_newton: Array | None = None

    def reset(self) -> None:
        state, size = self.state, self.state.size
        self.relinearise()
        if self.gauss_newton is None:
            bends = abs(state.curvatures[0]) * size**2 + self._violated_curvature()
            diagonal = np.maximum(bends, _LEAST_CURVATURE * state.steepness)
        else:
            diagonal = np.full(state.n, _DAMPING * float(np.median(self.gauss_newton.diagonal() * size**2)))
        self.bfgs = np.diag(np.maximum(diagonal, _DAMPING**2 * diagonal.max() or state.variation) / size**2)

    def _violated_curvature(self) -> float:
        """What the violated constraints that the cost pulls away from add to the Lagrangian's curvature.

        Without it the first step follows the cost far beyond where their linearisation holds. Each multiplier
        is guessed as the one that would balance the cost's gradient. The axes do not show cross terms, so
        the largest curvature along one, in units of the sizes, stands for every direction.
        """
        state, rows, size = self.state, self.state.slacks, self.state.size
        missed = state.violations(state.point)
        # Beyond a size away, the step goes along the normal and leaves the cost little room.
        violated = (missed > state.tolerances(LOOSE)) & (missed < state.norms)
        downhill = -state.jacobian[0] * size**2
        opposed = np.sign(state.point.values[rows]) * (state.jacobian[rows] @ downhill) > 0
        multipliers = (violated & opposed) * state.steepness / state.norms
        return float((multipliers @ abs(state.curvatures[rows]) * size**2).max())

    def relinearise(self) -> None:
        """Take the Gauss-Newton matrix from the latest slopes."""
        functions, x = self.state.functions, self.state.point.x
        self.gauss_newton = None
        if len(slopes := self.state.jacobian[functions.residuals]):
            self.gauss_newton = 2 * slopes.T @ slopes
        elif (fit := functions.problem.fit) and (local := fit.linearise(functions.objective.whole(x))):
            slopes = local.jacobian[:, functions.objective.free]
            self.gauss_newton = slopes.T @ slopes / len(fit.observed)

    def fade(self) -> None:
        """What the Gauss-Newton matrix leaves out shrinks as the residuals do."""
        self.bfgs = self.bfgs * _POWELL

    def hessian(self) -> Array:
        """Positive definite, in units of the sizes."""
        size = self.state.size
        whole = self.bfgs if self.gauss_newton is None else self.bfgs + self.gauss_newton
        model = whole * np.outer(size, size)
        root = np.sqrt(np.maximum(model.diagonal(), model.diagonal().max() / _CONDITION**2))
        unit = np.outer(root, root)
        if not np.isfinite(model / unit).all():
            return np.eye(len(size)) * self.state.variation
        values, vectors = np.linalg.eigh(model / unit)
        return np.asarray((vectors * np.maximum(abs(values), 1 / _CONDITION)) @ vectors.T * unit)

    def set_hessian(self, hessian: Array) -> None:
        whole = hessian / np.outer(self.state.size, self.state.size)
        self.bfgs = whole if self.gauss_newton is None else whole - self.gauss_newton

    def update(self, s: Array, y: Array, error: float) -> None:
        """For a step s that changed the gradient by y. `error` is that of sᵀy."""
        known = 0.0 if self.gauss_newton is None else self.gauss_newton @ s
        y, product = y - known, self.bfgs @ s
        expected, seen = float(s @ product), float(s @ y)
        if not expected > 0 or error > max(expected, abs(seen)) / 2:
            return
        factor = max((seen + error) / expected, _SELF_SCALING)
        if self.gauss_newton is None and factor < 1 and seen > -error:
            self.bfgs, product, expected = self.bfgs * factor, product * factor, expected * factor
        if seen < _POWELL * expected:
            if self.gauss_newton is not None:
                self.fade()
                return
            share = (1 - _POWELL) * expected / (expected - seen)
            y = share * y + (1 - share) * product
        updated = self.bfgs - np.outer(product, product / expected) + np.outer(y, y / (s @ y))
        if np.isfinite(updated).all():
            self.bfgs = updated
