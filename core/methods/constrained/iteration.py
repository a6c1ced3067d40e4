"""Sequential quadratic programming in a trust region, as in Nocedal and Wright (2006), chapter 18.

A step must lower the cost plus a multiple of the distance from feasibility.
"""

from typing import NamedTuple

import numpy as np

from core.methods.constrained.functions import Point
from core.methods.constrained.hessian_model import HessianModel
from core.methods.constrained.intervals import linearise
from core.methods.constrained.projection import corrected, made_feasible, moved, projected
from core.methods.constrained.state import LOOSE, TIGHT, SqpState
from core.methods.constrained.subproblem import Solution, sqp_step
from core.methods.quasi_newton.iteration import Diverged
from core.model.arrays import Array

FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 1.0, 1e3, 1e-13  # in the variables' sizes
_GOOD, _POOR, _ACCEPTED = 0.6, 0.1, 1e-4  # shares of the predicted gain
_GROWTH, _SHRINKAGE = 3, (0.1, 0.5)  # of the radius
_PENALTY_MARGIN = 1.5  # times the multipliers, above which the penalty is exact
_LEAST_PENALTY = 1e-2  # of the gradient
_NONLINEAR = 0.5  # of a step: a trial that ends further from feasible has outrun the linearisation
_SETTLING = 10  # negligible gains that making a point feasible may cost
_DEPENDENT = 1e-6  # a singular value of the normals that counts as 0
_INFLATED = 3  # times the least-squares multipliers, beyond which those of the step are not believed
_SECANT = 0.3  # of a sum of squares: while steps leave less, they need no new differences
_FLATTER = 100  # the factor by which the slope may fall before the curvature is measured again
_DOUBTFUL = 0.2  # of a failed step's gain: an error so large calls for central differences
_CRAWL, _PATIENCE = 0.97, 6  # relaxed steps that keep this share of the violation, before giving up
_HOPELESS = 1e-4  # of the violation: a step that promises to remove less is not taken
_RUNAWAY = 1e20  # times the start's size or cost


class Proposal(NamedTuple):
    solution: Solution
    change: float  # of the cost, by the model
    gain: float  # the part of its fall that is not just noise in the slacks
    doubt: float  # how much of that the errors of the slopes could explain


class Sqp:
    def __init__(self, state: SqpState) -> None:
        self.state, self.radius, self.penalty = state, FIRST_RADIUS, 0.0
        self.model = HessianModel(state)
        self.steepness = 0.0  # of the cost, when its curvature was last measured
        self.may_leap = True  # whether the radius may grow untried, towards constraints that are out of reach

    def reset(self) -> None:
        """Forget all but the latest differences."""
        self.radius, self.penalty, self.steepness = FIRST_RADIUS, 0.0, self.state.steepness
        self.model.reset()

    def propose(self) -> Proposal:
        state, hessian = self.state, self.model.hessian()
        slacks, gradient = state.point.values[state.slacks], state.jacobian[0] * state.size
        solution = sqp_step(hessian, gradient, state.linearised(state.point.x, slacks), self.radius)
        step, tolerances = solution.step, state.tolerances(TIGHT)
        state.multipliers = solution.multipliers / state.norms
        change = float(gradient @ step + step @ hessian @ step / 2)
        gain = -change - float(state.multipliers @ slacks.clip(-tolerances, tolerances))
        doubt = float(np.linalg.norm(state.gradient_errors() * state.size * step))
        return Proposal(solution, change, gain, doubt)

    def descend(self) -> None:
        """Until no step promises more than the noise, or none comes nearer to feasibility."""
        state, crawling, norms, least = self.state, 0, self.state.norms, np.inf
        while self.radius > _SMALLEST_RADIUS and crawling < _PATIENCE:
            if state.is_solved and state.is_feasible(state.point, TIGHT):
                return
            proposal, radius = self.propose(), self.radius
            negligible = max(state.ftol, state.lagrangian_noise / 2, proposal.doubt)
            if not state.measured:
                if proposal.gain > negligible and (trial := self._try(proposal)):
                    self.step_to(trial)
                else:  # the fault may be the secant's
                    self.radius = radius
                    self.relinearise()
                continue
            if proposal.gain <= negligible and self._settles(negligible):
                return
            distance = state.distance(state.point)
            if self._is_out_of_reach(proposal.solution):
                self.radius *= _GROWTH
                continue
            hopeless = self._distance_gain(proposal.solution) <= _HOPELESS * distance
            if hopeless and not state.is_feasible(state.point):
                return
            if trial := self._try(proposal):
                if not proposal.solution.relaxed:
                    norms, least = state.norms, np.inf
                # In fixed units, or a cycle could pass for progress.
                missed = float(np.hypot.reduce(state.violations(trial) / norms))
                crawling, least = (crawling + 1) * (missed > _CRAWL * least), min(least, missed)
                self.step_to(trial)
                continue
            self.may_leap &= not proposal.solution.relaxed
            if not state.central and proposal.doubt > _DOUBTFUL * abs(proposal.gain):
                return

    def _is_out_of_reach(self, solution: Solution) -> bool:
        """Whether only the radius keeps the step from coming much nearer to feasibility."""
        if not (self.may_leap and solution.relaxed and self.radius * _GROWTH <= _LARGEST_RADIUS):
            return False
        slight = self._distance_gain(solution) < (1 - _CRAWL) * self.state.distance(self.state.point)
        return slight and abs(solution.step).max() > self.radius / 2

    def _settles(self, negligible: float) -> bool:
        """Whether the point is feasible, or is made so by a move too small to change the cost or a slope."""
        state = self.state
        if state.is_feasible(state.point, TIGHT):
            return True
        assert state.found
        near = state.distance(state.point) < max(LOOSE, float((state.found.steps / state.size).min()))
        if not near or abs(state.multipliers) @ state.violations(state.point) > _SETTLING * negligible:
            return False
        state.move(made_feasible(state, state.point))
        return state.is_feasible(state.point)

    def relinearise(self, rounds: int = 1) -> None:
        """Under noise, a forward difference's δ needs the curvature, so that is kept up to date."""
        state = self.state
        stale = state.steepness < self.steepness / _FLATTER and not state.noise_estimator.exact
        central = state.central or (stale and self.model.gauss_newton is None)
        self.steepness = state.steepness if central else self.steepness
        linearise(state, central, rounds)
        self.model.relinearise()

    def step_to(self, point: Point) -> None:
        state, earlier = self.state, self.state.point
        s, jacobian, errors = point.x - state.point.x, state.jacobian, state.errors
        state.move(point)
        state.report()
        self._check_growth()
        if state.functions.problem.residuals_of and not state.central and point.cost < _SECANT * earlier.cost:
            state.secant_update(earlier)
            self.model.relinearise()
            self.model.fade()
            return
        self.relinearise()
        state.multipliers = self._moderate_multipliers()
        y = state.lagrangian(state.jacobian - jacobian)
        self.model.update(
            s, y, float(np.linalg.norm(state.gradient_errors(np.hypot(errors, state.errors)) * s))
        )

    def _moderate_multipliers(self) -> Array:
        """A step's own grow with the model's curvature, and far from feasibility would feed it in turn."""
        state = self.state
        active, inside = state.multipliers != 0, ~state.variables.on_bound(state.point.x)
        normals = (state.jacobian[state.slacks] * state.size / state.norms[:, None])[active][:, inside]
        fitted = np.zeros(len(active))
        fitted[active] = np.linalg.lstsq(normals.T, (state.jacobian[0] * state.size)[inside], _DEPENDENT)[0]
        fitted = np.where(state.functions.equality, fitted, np.maximum(fitted, 0))
        inflated = np.linalg.norm(state.multipliers * state.norms) > _INFLATED * np.linalg.norm(fitted)
        return fitted / state.norms if inflated else state.multipliers

    def _check_growth(self) -> None:
        state, task = self.state, self.state.task
        far = abs(state.point.x).max() > _RUNAWAY * max(1.0, abs(task.start).max())
        low = state.point.cost < -(_RUNAWAY**2) * max(1.0, abs(task.start_cost))
        if (far or low) and state.point.cost < task.start_cost and state.is_feasible(state.point):
            raise Diverged

    def _predicted_slacks(self, step: Array) -> Array:
        state = self.state
        return np.asarray(
            state.point.values[state.slacks] + state.jacobian[state.slacks] @ (step * state.size)
        )

    def _distance_gain(self, solution: Solution) -> float:
        state = self.state
        left = state.functions.violations(self._predicted_slacks(solution.step))
        return state.distance(state.point) - float(np.hypot.reduce(left / state.norms))

    def _merit(self, point: Point) -> float:
        return np.inf if point.failed else point.cost + self.penalty * self.state.distance(point)

    def _merit_noise(self) -> float:
        state = self.state
        noise = state.noise[state.slacks]
        near = state.functions.equality | (state.multipliers != 0) | (state.violations(state.point) > 0)
        return float(np.hypot.reduce(self.penalty * near * noise / state.norms, initial=state.noise[0]))

    def _set_penalty(self, proposal: Proposal, nearer: float) -> None:
        state, solution = self.state, proposal.solution
        needed = float(np.linalg.norm(solution.multipliers))
        if solution.relaxed and nearer > 0:
            needed = max(needed, proposal.change / nearer)
        least = _LEAST_PENALTY * state.steepness
        needed = _PENALTY_MARGIN * max(needed, least) or state.ftol
        self.penalty = max(needed, (needed * self.penalty) ** 0.5)

    def _try(self, proposal: Proposal) -> Point | None:
        """The point that the step leads to, if it is accepted. Sets the radius for the next."""
        state, solution = self.state, proposal.solution
        nearer, length = self._distance_gain(solution), float(abs(solution.step).max())
        self._set_penalty(proposal, nearer)
        predicted, before = self.penalty * nearer - proposal.change, self._merit(state.point)
        allowance = 2 * self._merit_noise()
        furthest = max(state.distance(state.point), _NONLINEAR * length) + allowance / self.penalty

        def share(point: Point) -> float:
            if point.failed or state.distance(point) > furthest or not predicted > 0:
                return -np.inf
            return (before - self._merit(point) + allowance) / (predicted + allowance)

        trial = self.take(solution)
        if share(trial) < _POOR and not (solution.relaxed or trial.failed):
            # Curved constraints can spoil a good step (the Maratos effect). If so, correct it.
            spoilt = self.penalty * state.distance(trial)
            hopeful = state.lagrangian(trial.values) < before - _POOR * predicted
            if hopeful and spoilt > allowance:
                second = corrected(state, trial, solution.multipliers != 0, length)
                trial = second if second and share(second) > share(trial) else trial
        ratio = share(trial)
        if ratio >= _GOOD:
            self.radius = min(max(self.radius, _GROWTH * length), _LARGEST_RADIUS)
        elif ratio < _POOR:
            self.radius = length * float(np.clip(1 / (2 - ratio), *_SHRINKAGE))
        return trial if ratio > _ACCEPTED and (trial.x != state.point.x).any() else None

    def take(self, solution: Solution) -> Point:
        """Call the end of a step, once it is back on the constraints that take no call."""
        state = self.state
        x = moved(state, state.point.x, solution.step)
        if not solution.relaxed:
            length = float(abs(solution.step).max())
            x = projected(state, x, self._predicted_slacks(solution.step), solution.multipliers != 0, length)
        return state.call(x[None])[0]
