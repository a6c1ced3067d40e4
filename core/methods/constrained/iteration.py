"""Sequential quadratic programming in a trust region, as in Nocedal and Wright (2006), chapter 18.

The Hessian of the Lagrangian is damped BFGS, plus the Gauss-Newton matrix where the cost is a sum of squares.
A step must lower the cost plus a multiple of the distance from feasibility.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.methods.constrained.functions import Point
from core.methods.constrained.intervals import linearise
from core.methods.constrained.state import LOOSE, TIGHT, SqpState
from core.methods.constrained.subproblem import Solution, correction, sqp_step
from core.model.arrays import Array, Mask

FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 1.0, 1e3, 1e-13  # in the variables' sizes
_GOOD, _POOR, _ACCEPTED = 0.6, 0.1, 1e-4  # shares of the predicted gain
_GROWTH, _SHRINKAGE = 3, (0.1, 0.5)  # of the radius
_LEAST_CURVATURE = 0.3  # of the gradient over the sizes, in the first model: its step is then a few sizes
_DAMPING = 1e-4  # of the Gauss-Newton matrix's diagonal, for what that matrix leaves out
_POWELL = 0.2  # the share of the model's curvature along a step that an update keeps, at least
_CONDITION = 1e11  # of the model once its diagonal is 1, at most
_PENALTY_MARGIN = 1.5  # times the multipliers, above which the penalty is exact
_LEAST_PENALTY = 1e-2  # of the gradient
_NONLINEAR = 0.5  # of a step: a trial that ends further from feasible has outrun the linearisation
CORRECTIONS = 3  # calls that make a point feasible, from near by
_SETTLING = 10  # negligible gains that this may cost
_DEPENDENT = 1e-6  # a singular value of the normals that counts as 0
_SELF_SCALING = 0.5  # the least factor on a whole model that has proved too steep (Al-Baali, 1998)
_INFLATED = 3  # times the least-squares multipliers, beyond which those of the step are not believed
_FAR = 1e3  # sizes: the slack of a constraint that is to be passed over
_SECANT = 0.3  # of a sum of squares: while steps leave less, they need no new differences
_FLATTER = 100  # the factor by which the slope may fall before the curvature is measured again
_DOUBTFUL = 0.2  # of a failed step's gain: an error so large calls for central differences
_PROJECTIONS = 8  # Newton steps onto the constraints that take no call
_CRAWL, _PATIENCE = 0.97, 6  # relaxed steps that keep this share of the violation, before giving up
_HOPELESS = 1e-4  # of the violation: a step that promises to remove less is not taken
_RUNAWAY = 1e20  # times the start's size or cost


class Diverged(Exception):
    """The cost falls without end, at points that are feasible."""


class Proposal(NamedTuple):
    solution: Solution
    change: float  # of the cost, by the model
    gain: float  # the part of its fall that is not just noise in the slacks
    doubt: float  # how much of that the errors of the slopes could explain


class Sqp:
    def __init__(self, state: SqpState) -> None:
        self.state, self.radius, self.penalty = state, FIRST_RADIUS, 0.0
        self.bfgs = np.eye(state.n)  # in the variables' own units
        self.steepness = 0.0  # of the cost, when its curvature was last measured
        self.far = True  # whether the radius may grow untried, towards constraints that are out of reach
        self.gauss_newton: Array | None = None

    def reset(self) -> None:
        """Forget all but the latest differences."""
        state, size = self.state, self.state.size
        self.radius, self.penalty, self.gauss_newton = FIRST_RADIUS, 0.0, self._gauss_newton()
        self.steepness = float(np.linalg.norm(state.jacobian[0] * size))
        least = _LEAST_CURVATURE * self.steepness
        if self.gauss_newton is None:
            diagonal = np.maximum(abs(state.curvatures[0]) * size**2, least)
        else:
            diagonal = np.full(state.n, _DAMPING * float(np.median(self.gauss_newton.diagonal() * size**2)))
        self.bfgs = np.diag(np.maximum(diagonal, _DAMPING**2 * diagonal.max() or state.variation) / size**2)

    def _gauss_newton(self) -> Array | None:
        functions, x = self.state.functions, self.state.point.x
        if len(slopes := self.state.jacobian[functions.residuals]):
            return np.asarray(2 * slopes.T @ slopes)
        if (fit := functions.problem.fit) and (local := fit.linearise(functions.objective.whole(x))):
            slopes = local.jacobian[:, functions.objective.free]
            return np.asarray(slopes.T @ slopes / len(fit.observed))
        return None

    def hessian(self) -> Array:
        """Positive definite, in units of the sizes."""
        size = self.state.size
        model = (self.bfgs if self.gauss_newton is None else self.bfgs + self.gauss_newton) * np.outer(
            size, size
        )
        root = np.sqrt(np.maximum(model.diagonal(), model.diagonal().max() / _CONDITION**2))
        unit = np.outer(root, root)
        if not np.isfinite(model / unit).all():
            return np.eye(len(size)) * self.state.variation
        values, vectors = np.linalg.eigh(model / unit)
        return np.asarray((vectors * np.maximum(abs(values), 1 / _CONDITION)) @ vectors.T * unit)

    def set_hessian(self, hessian: Array) -> None:
        whole = hessian / np.outer(self.state.size, self.state.size)
        self.bfgs = whole if self.gauss_newton is None else whole - self.gauss_newton

    def propose(self) -> Proposal:
        state, hessian = self.state, self.hessian()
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
            if self._distance_gain(proposal.solution) <= _HOPELESS * distance and not state.is_feasible(
                state.point
            ):
                return
            if trial := self._try(proposal):
                if not proposal.solution.relaxed:
                    norms, least = state.norms, np.inf
                # In fixed units, or a cycle could pass for progress.
                missed = float(np.hypot.reduce(state.violations(trial) / norms))
                crawling, least = (crawling + 1) * (missed > _CRAWL * least), min(least, missed)
                self.step_to(trial)
                continue
            self.far &= not proposal.solution.relaxed
            if not state.central and proposal.doubt > _DOUBTFUL * abs(proposal.gain):
                return

    def _is_out_of_reach(self, solution: Solution) -> bool:
        """Whether only the radius keeps the step from coming much nearer to feasibility."""
        if not (self.far and solution.relaxed and self.radius * _GROWTH <= _LARGEST_RADIUS):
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
        state.move(self.made_feasible(state.point))
        return state.is_feasible(state.point)

    def made_feasible(self, point: Point) -> Point:
        state = self.state
        for _ in range(CORRECTIONS):
            if not state.found or state.is_feasible(point, TIGHT):
                break
            nearer = self.corrected(point, np.zeros_like(state.functions.equality), FIRST_RADIUS)
            if not nearer or nearer.failed or state.distance(nearer) >= state.distance(point):
                break
            point = nearer
        return point

    def relinearise(self, rounds: int = 1) -> None:
        """Under noise, a forward difference's δ needs the curvature, so that is kept up to date."""
        state = self.state
        steepness = float(np.linalg.norm(state.jacobian[0] * state.size))
        stale = steepness < self.steepness / _FLATTER and not state.noise_estimator.exact
        central = state.central or (stale and self.gauss_newton is None)
        self.steepness = steepness if central else self.steepness
        linearise(state, central, rounds)
        self.gauss_newton = self._gauss_newton()

    def step_to(self, point: Point) -> None:
        state, earlier = self.state, self.state.point
        s, jacobian, errors = point.x - state.point.x, state.jacobian, state.errors
        state.move(point)
        state.report()
        self._check_growth()
        if state.functions.problem.residuals_of and not state.central and point.cost < _SECANT * earlier.cost:
            state.secant_update(earlier)
            self.gauss_newton, self.bfgs = self._gauss_newton(), self.bfgs * _POWELL
            return
        self.relinearise()
        state.multipliers = self._moderate_multipliers()
        y = state.lagrangian(state.jacobian - jacobian)
        self._update(s, y, float(np.linalg.norm(state.gradient_errors(np.hypot(errors, state.errors)) * s)))

    def _moderate_multipliers(self) -> Array:
        """A step's own grow with the model's curvature, and far from feasibility would feed it in turn."""
        state = self.state
        active, inside = state.multipliers != 0, np.minimum(*state.variables.room(state.point.x)) > 0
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

    def _update(self, s: Array, y: Array, error: float) -> None:
        """`error` is that of sᵀy."""
        known = 0.0 if self.gauss_newton is None else self.gauss_newton @ s
        y, product = y - known, self.bfgs @ s
        expected, seen = float(s @ product), float(s @ y)
        if not expected > 0 or error > max(expected, abs(seen)) / 2:
            return
        if (
            self.gauss_newton is None
            and (factor := max((seen + error) / expected, _SELF_SCALING)) < 1
            and seen > -error
        ):
            self.bfgs, product, expected = self.bfgs * factor, product * factor, expected * factor
        if seen < _POWELL * expected:
            if self.gauss_newton is not None:  # the residuals' curvature fades with them
                self.bfgs = self.bfgs * _POWELL
                return
            share = (1 - _POWELL) * expected / (expected - seen)
            y = share * y + (1 - share) * product
        updated = self.bfgs - np.outer(product, product / expected) + np.outer(y, y / (s @ y))
        if np.isfinite(updated).all():
            self.bfgs = updated

    def _predicted_slacks(self, step: Array) -> Array:
        state = self.state
        return np.asarray(
            state.point.values[state.slacks] + state.jacobian[state.slacks] @ (step * state.size)
        )

    def _distance_gain(self, solution: Solution) -> float:
        state = self.state
        left = state.functions.violations(self._predicted_slacks(solution.step))
        return state.distance(state.point) - float(np.hypot.reduce(left / state.norms))

    def merit(self, point: Point) -> float:
        return np.inf if point.failed else point.cost + self.penalty * self.state.distance(point)

    def merit_noise(self) -> float:
        state = self.state
        noise = state.noise[state.slacks]
        near = state.functions.equality | (state.multipliers != 0) | (state.violations(state.point) > 0)
        return float(np.hypot.reduce(self.penalty * near * noise / state.norms, initial=state.noise[0]))

    def _set_penalty(self, proposal: Proposal, nearer: float) -> None:
        state, solution = self.state, proposal.solution
        needed = float(np.linalg.norm(solution.multipliers))
        if solution.relaxed and nearer > 0:
            needed = max(needed, proposal.change / nearer)
        least = _LEAST_PENALTY * float(np.linalg.norm(state.jacobian[0] * state.size))
        needed = _PENALTY_MARGIN * max(needed, least) or state.ftol
        self.penalty = max(needed, (needed * self.penalty) ** 0.5)

    def _try(self, proposal: Proposal) -> Point | None:
        """The point that the step leads to, if it is accepted. Sets the radius for the next."""
        state, solution = self.state, proposal.solution
        nearer, length = self._distance_gain(solution), float(abs(solution.step).max())
        self._set_penalty(proposal, nearer)
        predicted, before = self.penalty * nearer - proposal.change, self.merit(state.point)
        allowance = 2 * self.merit_noise()
        furthest = max(state.distance(state.point), _NONLINEAR * length) + allowance / self.penalty

        def share(point: Point) -> float:
            if point.failed or state.distance(point) > furthest or not predicted > 0:
                return -np.inf
            return (before - self.merit(point) + allowance) / (predicted + allowance)

        trial = self.take(solution)
        if share(trial) < _POOR and not (solution.relaxed or trial.failed):
            # Curved constraints can spoil a good step (the Maratos effect). If so, correct it.
            spoilt = self.penalty * state.distance(trial)
            hopeful = state.lagrangian(trial.values) < before - _POOR * predicted
            if hopeful and spoilt > allowance:
                second = self.corrected(trial, solution.multipliers != 0, length)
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
        x = self._moved(state.point.x, solution.step)
        if not solution.relaxed:
            length = float(abs(solution.step).max())
            x = self.projected(x, self._predicted_slacks(solution.step), solution.multipliers != 0, length)
        return state.call(x[None])[0]

    def _moved(self, x: Array, step: Array) -> Array:
        """A step to a bound ends on it, whatever the rounding."""
        variables, size = self.state.variables, self.state.size
        ahead, behind = variables.room(x)
        inside = np.where(step <= -behind / size, variables.lower, x + step * size)
        return np.where(step >= ahead / size, variables.upper, inside)

    def corrected(self, point: Point, pinned: Mask, reach: float, others: bool = True) -> Point | None:
        """The point moved back onto the constraints, unless that is further than `reach`.

        The `pinned` become equalities. Without `others`, the rest are passed over.
        """
        state = self.state
        slacks = np.where(pinned | others, point.values[state.slacks], _FAR * state.norms)
        step = correction(state.linearised(point.x, slacks, pinned))
        if not 0 < abs(step).max() <= reach:
            return None
        slacks = slacks + state.jacobian[state.slacks] @ (step * state.size)
        return state.call(self.projected(self._moved(point.x, step), slacks, pinned, reach, others)[None])[0]

    def projected(
        self, start: Array, slacks: Array, pinned: Mask, reach: float, others: bool = True
    ) -> Array:
        """Newton's method on the constraints that take no call. The others keep to their linear `slacks`."""
        state, x, explicit = self.state, start, self.state.functions.explicit
        if not explicit.any():
            return start
        size, norms, slacks = state.size, state.norms, slacks.copy()
        for _ in range(_PROJECTIONS):
            slacks[explicit] = state.functions.explicit_slacks(x[None])[0]
            if not np.isfinite(slacks).all():
                return start
            slacks = np.where(pinned | others, slacks, _FAR * norms)
            missed = np.where(pinned, abs(slacks), state.functions.violations(slacks))
            if (missed <= state.tolerances(TIGHT * _HOPELESS, x))[explicit].all():
                break
            limits = state.linearised(x, slacks, pinned)
            normals = limits.normals.copy()
            normals[explicit] = state.explicit_slopes(x) * size / norms[explicit, None]
            step = correction(replace(limits, normals=normals))
            x, slacks = self._moved(x, step), slacks + normals @ step * norms
            if abs((x - start) / size).max() > reach:
                return start
        return x
