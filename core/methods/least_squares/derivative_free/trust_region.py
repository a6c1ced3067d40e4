"""The descent: one call a step for as long as the model predicts, and a batch of differences when not."""

import math
from collections import deque

import numpy as np

from core.methods.least_squares.derivative_free.differences import PROBE_SHARE, ForwardDifferences
from core.methods.least_squares.derivative_free.interpolation import Interpolation
from core.methods.least_squares.derivative_free.state import FitState
from core.methods.least_squares.step import damped_step, damping_within
from core.model.arrays import Array
from core.model.fit import Linearisation

# Lengths are in units of the variables' sizes.
_FIRST_RADIUS = 0.3  # for each variable
_LEAST_RADIUS = 1e-10
_GOOD, _POOR = 0.6, 0.1  # shares of the promised fall, at which the radius grows and shrinks
_GROWTH, _SHRINKAGE = 2.0, 0.35
_STALE_SHRINKAGE = 0.7  # less, where the fault may be that of an old Jacobian
_USEFUL, _SLOW = 0.05, 0.2  # shares of the cost: a gain that needs no new Jacobian; one that needs curvature
_CREEP, _PATIENCE = 1e-4, 3  # a share of the cost; if so many Jacobians gain less, central ones must show why
_SURPRISE = 10  # times the cost's noise: a promise whose breach that noise does not explain
_RANK = 1e-14  # of the largest singular value or curvature: the least that any is taken to be
_WELL_POSED = 1e-12  # of the largest curvature: JᵀJ gives any above this to 3 digits, sooner than an SVD
_WILD = 10  # times the cost: a call that ends higher says little about the residuals near x
_SETTLED = 1e-10  # the share of the cost that a step may still promise at a minimum
_UNSEEN = 0.03  # and of the cost's noise: the model sees further than one call does
_LONGEST_CORRECTION = 0.5  # the square of a second-order correction, over that of its step
_NEAR_BOUND = 1e-9  # of a step: what rounding may leave of its way to a bound
_SUSPECT_STEP = 1e-2  # a smooth function follows fresh differences for this far, as a rule
_ENOUGH_FREEDOM, _MORE_TWINS = 20, 2  # over all residuals, in a measure of random noise; calls that add to it
_NEW_LEVEL = 1e-2  # of the cost: after such a fall, roughness that did not matter may do so


class TrustRegion:
    def __init__(self, state: FitState) -> None:
        self.state, self.radius = state, _FIRST_RADIUS * math.sqrt(state.n)
        self.length = self.radius  # of the last step that was taken
        self.differences = ForwardDifferences(state)
        self.newton = False  # whether the residuals are too large for Gauss–Newton
        self.smooth_at = math.inf  # the cost at which roughness was last looked for
        self.is_first = True

    def run(self) -> None:
        """Until no step on a fresh Jacobian promises a gain."""
        state, fresh, idle_steps = self.state, self.is_first, 0
        if self.is_first:
            self.differences.take_first(self._probe_length())
            self.is_first = False
        self.radius = max(self.radius, PROBE_SHARE, self.differences.noise_length)
        earlier = deque([math.inf] * _PATIENCE, _PATIENCE)  # the cost at the latest Jacobians
        while not state.has_vanished:
            model = state.interpolate()
            step, promised = self._step(model)
            least = max(_SETTLED * state.cost, _UNSEEN * state.cost_noise, state.tolerance / 2)
            if promised > least and self.radius > _LEAST_RADIUS:
                before = state.cost
                moved = self._try(model, step, promised, fresh)
                idle_steps = 0 if state.cost < (1 - _USEFUL) * before else idle_steps + 1
                if (
                    fresh
                    and not moved
                    and promised > _SURPRISE * state.cost_noise
                    and self._meets_roughness(step)
                ):
                    idle_steps, fresh = state.n + 1, False
                fresh = fresh and not moved
                if fresh or idle_steps <= state.n:
                    continue
            elif fresh or (self.radius > self.length and not state.is_noisy):
                return
            if state.cost > (1 - _CREEP) * earlier[0]:
                return
            earlier.append(state.cost)
            self._new_jacobian()
            fresh, idle_steps = True, 0

    def _step(self, model: Interpolation) -> tuple[Array, float]:
        """In units of the sizes, and the fall in cost that it promises."""
        state = self.state
        if not math.isfinite(model.curvature):
            return np.zeros(state.n), 0.0
        jacobian, residual, held = model.jacobian, model.residual, None
        if state.variables.bounded:
            held = state.variables.active(state.x, residual.dot(jacobian))
            jacobian = jacobian * ~held
        gradient, normal = residual.dot(jacobian), jacobian.T.dot(jacobian)
        if not (np.count_nonzero(gradient) and math.isfinite(normal.trace())):
            return np.zeros(state.n), 0.0
        curvatures, principal, slopes = _principal_axes(jacobian, residual, normal, gradient)
        damping = damping_within(self.radius, curvatures, slopes)
        axes, damped = principal, curvatures + damping
        undoing = damped
        if self.newton:
            # Only the residuals that a step leaves count, or a curved valley would seem to be a bowl.
            second_order = model.second_order(residual - jacobian.dot(axes.dot(slopes / damped)))
            if held is not None:
                second_order *= np.outer(~held, ~held)
            curvatures, axes = np.linalg.eigh(normal + second_order)
            curvatures = np.maximum(curvatures, _RANK * max(-curvatures[0], curvatures[-1]))
            damping = damping_within(self.radius, curvatures, slopes := gradient.dot(axes))
            damped = curvatures + damping
        along = slopes / damped
        step, promised = -axes.dot(along), float(along.dot(slopes) + damping * along.dot(along))
        # Follow the bend of a valley: geodesic acceleration (Transtrum and Sethna, 2012).
        correction = principal.dot(model.bend(step).dot(jacobian).dot(principal) / undoing)
        if correction.dot(correction) < _LONGEST_CORRECTION * step.dot(step):
            step -= correction
        if held is not None:
            ahead, behind = (room / state.size for room in state.variables.room(state.x))
            step[held] = 0.0
            if ((step > ahead) | (step < -behind)).any():
                roots = np.sqrt(curvatures)
                local = Linearisation((axes * roots).T, slopes / roots)
                return damped_step(local, np.where(held, np.inf, math.sqrt(damping)), -behind, ahead)
        return step, promised

    def _try(self, model: Interpolation, step: Array, promised: float, fresh: bool) -> bool:
        """Returns whether the step is taken. One whose loss is within the noise is."""
        state, length = self.state, math.sqrt(step.dot(step))
        cost, trial = state.cost, state.call(self._snapped(state.x + step * state.size, step))
        if trial.cost < _WILD * cost:
            state.remember([trial])
            self.newton = trial.cost > (1 - _SLOW) * cost  # Fletcher and Xu's test (1987)
        share = (state.fall_to(trial) + state.cost_noise) / (promised + state.cost_noise)
        if share > _GOOD:
            self.radius = max(self.radius, _GROWTH * length)
        elif share < _POOR:
            blameless = fresh or trial.cost == math.inf
            self.radius = (
                _SHRINKAGE * min(self.radius, length) if blameless else _STALE_SHRINKAGE * self.radius
            )
        if share > 0:
            self.length = length
            state.move(trial)
            if state.random:  # which takes one call, where roughness takes a line
                state.update_noise()
        return share > 0

    def _snapped(self, x: Array, step: Array) -> Array:
        """A step that was cut at a bound ends on it, in spite of rounding."""
        if (variables := self.state.variables).bounded:
            near = _NEAR_BOUND * abs(step) * self.state.size
            x = np.where(x - variables.lower < near, variables.lower, x)
            x = np.where(variables.upper - x < near, variables.upper, x)
        return x

    def _meets_roughness(self, step: Array) -> bool:
        """After fresh differences have mispredicted this step: whether unknown noise is to blame."""
        state = self.state
        if state.random:
            if state.measured.freedom * state.m < _ENOUGH_FREEDOM:
                state.repeat(_MORE_TWINS)
            return False
        if step @ step > _SUSPECT_STEP**2 or state.cost > _NEW_LEVEL * self.smooth_at:
            return False
        if not (is_rough := state.find_roughness(lines=2)):
            self.smooth_at = state.cost
        return is_rough

    def _probe_length(self) -> float:
        """Short beside the steps that the differences serve."""
        return PROBE_SHARE * min(self.length, self.radius)

    def _new_jacobian(self) -> None:
        self.state.update_noise()
        self.state.rescale()
        self.radius = max(self.radius, self.differences.noise_length)
        self.differences.take(self._probe_length())


def _principal_axes(
    jacobian: Array, residual: Array, normal: Array, gradient: Array
) -> tuple[Array, Array, Array]:
    """Of Gauss–Newton's model: curvatures, axes as columns, and slopes. `normal` is JᵀJ."""
    curvatures, axes = np.linalg.eigh(normal)
    if curvatures[0] > _WELL_POSED * curvatures[-1]:
        return curvatures, axes, gradient.dot(axes)
    left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
    return singular * singular + (_RANK * singular[0]) ** 2, right.T, singular * residual.dot(left)
