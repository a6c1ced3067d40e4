"""The descent: one call a step for as long as the model predicts, and a batch of differences when not."""

import math
from collections import deque

import numpy as np

from core.methods.least_squares.derivative_free.interpolation import Interpolation
from core.methods.least_squares.derivative_free.state import Call, FitState
from core.methods.least_squares.step import damped_step, damping_within
from core.model.arrays import EPSILON, Array
from core.model.fit import Linearisation
from core.model.variables import within_room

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
_WILD = 10  # times the cost: a call that ends higher says little about the residuals near x
_SETTLED = 1e-10  # the share of the cost that a step may still promise at a minimum
_UNSEEN = 0.03  # and of the cost's noise: the model sees further than one call does
_PROBE_SHARE = 1.037e-3  # of a step; not round, so that the outputs show all their digits
_PROBE_NOISES = 2.0  # times √(noise/curvature), which balances the two errors of a forward difference
_LONGEST_PROBE = 0.9713
_VISIBLE = 3  # times the noise: a change that a probe has shown
_RETRY, _RETRIES = 30.0, 9  # the factor by which a first probe that fails or shows nothing changes; how often
_LONGEST_CORRECTION = 0.5  # the square of a second-order correction, over that of its step
_SUSPECT_STEP = 1e-2  # a smooth function follows fresh differences for this far, as a rule
_ENOUGH_FREEDOM, _MORE_TWINS = 20, 2  # over all residuals, in a measure of random noise; calls that add to it
_FAINT = (
    1e-8  # of the residuals: a first probe that changes them less shows a start far below its natural size
)
_NEW_LEVEL = 1e-2  # of the cost: after such a fall, roughness that did not matter may do so


class TrustRegion:
    def __init__(self, state: FitState) -> None:
        self.state, self.radius = state, _FIRST_RADIUS * math.sqrt(state.n)
        self.length = self.radius  # of the last step that was taken
        self.side = 1.0  # of the probes, which alternates so that two batches make central differences
        self.newton = False  # whether the residuals are too large for Gauss–Newton
        self.smooth_at = math.inf  # the cost at which roughness was last looked for
        self.is_first = True

    def run(self) -> None:
        """Until no step on a fresh Jacobian promises a gain."""
        state, fresh, idle_steps = self.state, self.is_first, 0
        if self.is_first:
            self._first_jacobian()
        self.radius = max(self.radius, _PROBE_SHARE, self._noise_length())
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
        held = state.variables.active(state.x, model.residual @ model.jacobian)
        jacobian = model.jacobian * ~held
        if not (gradient := model.residual @ jacobian).any():
            return np.zeros(state.n), 0.0
        left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
        curvatures, axes = singular * singular + (_RANK * singular[0]) ** 2, right.T
        slopes = singular * (model.residual @ left)
        damping = damping_within(self.radius, curvatures, slopes)
        undoing = curvatures + damping
        if self.newton:
            # Only the residuals that a step leaves count, or a curved valley would seem to be a bowl.
            left_over = model.residual - left @ (singular * slopes / undoing)
            hessian = jacobian.T @ jacobian + model.second_order(left_over) * np.outer(~held, ~held)
            curvatures, axes = np.linalg.eigh(hessian)
            curvatures, slopes = np.maximum(curvatures, _RANK * abs(curvatures).max()), gradient @ axes
            damping = damping_within(self.radius, curvatures, slopes)
        damped = curvatures + damping
        step, promised = axes @ (-slopes / damped), float((slopes / damped) ** 2 @ (damped + damping))
        # Follow the bend of a valley: geodesic acceleration (Transtrum and Sethna, 2012).
        correction = (model.bend(step) @ left * singular / undoing) @ right
        if correction @ correction < _LONGEST_CORRECTION * (step @ step):
            step = step - correction
        if state.variables.bounded:
            ahead, behind = (room / state.size for room in state.variables.room(state.x))
            step[held] = 0.0
            if ((step > ahead) | (step < -behind)).any():
                roots = np.sqrt(curvatures)
                local = Linearisation((axes * roots).T, slopes / roots)
                return damped_step(local, np.where(held, np.inf, math.sqrt(damping)), -behind, ahead)
        return step, promised

    def _try(self, model: Interpolation, step: Array, promised: float, fresh: bool) -> bool:
        """Returns whether the step is taken. One whose loss is within the noise is."""
        state, length = self.state, math.sqrt(step @ step)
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
            near = 1e-9 * abs(step) * self.state.size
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

    def _noise_length(self) -> float:
        return min(_PROBE_NOISES * math.sqrt(self.state.total_noise / self.state.curvature), _LONGEST_PROBE)

    def _steps(self) -> Array:
        """For forward differences: long enough for the noise, and short beside the steps that they serve."""
        state, self.side = self.state, -self.side
        length = max(min(_PROBE_SHARE * min(self.length, self.radius), _LONGEST_PROBE), self._noise_length())
        return -self.side * np.maximum(length * state.size, 1e3 * EPSILON * abs(state.x))

    def _probe(self, steps: Array) -> dict[int, Call]:
        """One batch, along the axes whose step is not 0."""
        state, axes = self.state, np.flatnonzero(steps)
        steps = within_room(steps, *state.variables.room(state.x))
        calls = state.calls(state.x + np.diag(steps)[axes])
        state.read_digits(calls)
        return dict(zip(axes.tolist(), calls, strict=True))

    def _new_jacobian(self) -> None:
        state = self.state
        state.update_noise()
        state.rescale()
        self.radius = max(self.radius, self._noise_length())
        probes = self._probe(steps := self._steps())
        if (failed := np.array([probe.cost == math.inf for probe in probes.values()])).any():
            probes |= self._probe(-steps * failed)
        state.remember(list(probes.values()))
        state.delta = abs(steps)

    def _first_jacobian(self) -> None:
        """A start may say little of a variable's size, so a probe that fails or shows nothing is changed."""
        state, self.is_first = self.state, False
        state.repeat(1)
        usual = self._steps()
        steps, longest = usual.copy(), _LONGEST_PROBE * np.maximum(abs(state.x), 1.0)
        probes, again = dict[int, Call](), np.ones(state.n, bool)
        for attempt in range(_RETRIES):
            probes |= self._probe(steps * again)
            changes = np.array([probe.residual for probe in probes.values()]) - state.residual
            sizes = np.linalg.norm(changes, axis=1)
            failed = ~np.isfinite(sizes)
            faint = max(_VISIBLE * state.total_noise, _FAINT * math.sqrt(state.cost))
            unseen = (sizes <= faint) & (abs(steps) < longest) & (abs(steps) >= abs(usual))
            if not (again := failed | unseen).any():
                break
            steps = np.where(failed, -steps / (_RETRY if attempt % 2 else 1), steps)
            steps = np.where(unseen, np.clip(_RETRY * steps, -longest, longest), steps)
        taken = np.array([probe.x[axis] for axis, probe in probes.items()]) - state.x
        state.jacobian = np.nan_to_num(changes.T / taken, posinf=0, neginf=0)
        natural = math.sqrt(state.cost) / np.linalg.norm(state.jacobian, axis=0)
        extent = np.fmax(state.size * abs(steps / usual), natural * (abs(steps) > abs(usual)))
        widest = np.minimum(np.maximum(state.size, 1.0), state.variables.upper - state.variables.lower)
        state.extent = state.size = np.minimum(extent, widest)
        state.remember([state.centre, *probes.values()])
        state.delta = abs(steps)
        state.rescale(evenly=False)  # slopes at a far start say little of which variables will matter
        state.classify_noise()
