"""Estimators turn a point and δ into an estimate of the gradient.

All but `exact` are a stencil and directions: g = Σ u · (the stencil's slope along u), over the n axes, or
the mean of such terms over random directions.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from numpy import multiply

from core.derivatives.stencils import BACKWARD, CENTRAL, COMPLEX_STEP, FIVE_POINT, FORWARD, Stencil
from core.methods.descent import probes
from core.methods.descent.directions import AXES, GAUSSIAN, SIGNS, SPHERE, Distribution
from core.methods.descent.rules import RULES
from core.model.arrays import Array, Cost, Rows
from core.model.errors import InputError
from core.model.experiment import MAX_RECORDED, Experiment, Method, Plan
from core.model.variables import Variables

# x of shape (n, lanes) → g, and the cost at the first probe. Each call is the next step of a descent.
GradientEstimate = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Estimator(Method):
    """Used as it is for method exact."""

    uses: tuple[str, ...] = field(default=("rule", "batch"), kw_only=True)

    def evaluations(self, experiment: Experiment) -> int:
        return 0

    def probes_iterate(self, experiment: Experiment) -> bool:
        """Whether the first probe of a step is the iterate itself."""
        return False

    def is_random(self, experiment: Experiment) -> bool:
        return experiment.batch_size is not None or (experiment.noise > 0 and experiment.uses("minimum"))

    def plan(self, experiment: Experiment) -> Plan:
        problem, budget, random = experiment.problem, experiment.budget_per_run, self.is_random(experiment)
        if problem.gradient is None and not experiment.uses("delta"):
            raise InputError("This function has no exact gradient. Use method auto, or central.")
        probed, needs_cost = self.probes_iterate(experiment), experiment.uses("minimum")
        evaluations = self.evaluations(experiment) + (needs_cost and not probed)
        calls = evaluations + (experiment.batch_size is not None or not (probed or needs_cost))
        steps = problem.iters if experiment.iters is None else experiment.iters
        steps = steps if budget is None else min(steps, (budget - 1) // calls)
        return Plan(random, experiment.runs_of(random), budget, steps * calls + 1, steps, evaluations, calls)


@dataclass(frozen=True, eq=False)
class Differences(Estimator):
    stencil: Stencil
    distribution: Distribution | None = None  # of the directions; by default they are all the axes
    uses: tuple[str, ...] = field(default=("rule", "batch", "delta"), kw_only=True)

    def evaluations(self, experiment: Experiment) -> int:
        return self.stencil.evaluations(experiment.directions if self.distribution else experiment.problem.n)

    def plan(self, experiment: Experiment) -> Plan:
        problem, plan = experiment.problem, super().plan(experiment)
        if self.stencil.imaginary and not problem.takes_complex:
            raise InputError(
                f"{self} needs f at complex points, but this one takes only real ones. Use five-point."
            )
        if self.distribution and experiment.directions * problem.n * plan.runs > MAX_RECORDED:
            raise InputError(f"directions × variables × runs may be at most {MAX_RECORDED:,}.")
        return plan

    def probes_iterate(self, experiment: Experiment) -> bool:
        moved = RULES[experiment.rule.name].looks_ahead or bool(
            self.distribution and experiment.variables.bounded
        )
        return self.stencil.probes_x and not moved

    def is_random(self, experiment: Experiment) -> bool:
        return bool(self.distribution or experiment.noise) or super().is_random(experiment)


def along_axes(
    stencil: Stencil, cost: Cost, variables: Variables, delta: Array, lanes: int
) -> GradientEstimate:
    """δ broadcasts against (n, lanes), or with a schedule against (steps, n, lanes)."""
    shape, shared, count = (len(variables.names), lanes), stencil.probes_x, len(stencil.moves)
    schedule = iter(delta) if delta.ndim == 3 else None
    weights = np.array(stencil.weights[shared:][::-1])  # each axis is probed from its front to its rear

    def stencil_at(x: Array, delta: Array) -> tuple[list[Array], Array]:
        delta = np.broadcast_to(delta, shape)
        if not variables.bounded:
            return [stencil.unit * offset * delta for offset in stencil.moves[::-1]], delta.copy()
        moves, delta = stencil.fitted(delta, *variables.room(x))
        return moves[::-1], np.where(delta == 0, np.inf, delta)  # a fixed variable has no slope

    def slopes(values: Array, delta: Array) -> tuple[Array, Array]:
        first = values[0]
        rises = values[1:] - first if shared else values
        if count == 1:
            return rises / (delta if weights[0] == 1 else delta / weights[0]), first
        by_axis = rises.reshape(-1, count, lanes)
        if count == 2:  # a product is quicker, but with more terms its order of adding depends on the lanes
            return weights @ by_axis / delta, first
        return stencil.slope(by_axis.transpose(1, 0, 2)[::-1], delta), first

    def estimate(x: Array) -> tuple[Array, Array]:
        moves, step = stencil_at(x, next(schedule) if schedule else delta)
        values = [cost(x[:, None] + offsets) for offsets in probes.axis_offsets(moves, shared)]
        return slopes(np.concatenate(values), step)

    if schedule or variables.bounded or not probes.fit_in_one_batch(stencil, *shape):
        return estimate
    moves, step = stencil_at(variables.scale, delta)
    [offsets] = probes.axis_offsets(moves, shared)
    return lambda x: slopes(cost(x[:, None] + offsets), step)


def along_directions(
    estimator: Differences,
    cost: Cost,
    variables: Variables,
    delta: Array,
    directions: Array,
    run_of_lane: Rows | slice = slice(None),
) -> GradientEstimate:
    """`directions` has shape (steps, Q, n, runs), and δ is as for `along_axes`."""
    assert estimator.distribution
    stencil, (steps, count) = estimator.stencil, directions.shape[:2]
    length, inner = delta, None
    if variables.bounded:
        # Bending a direction at a bound would bias the estimate; moving its origin inwards does not.
        lower, upper = variables.limits(directions[0, 0])
        reach = stencil.reach * estimator.distribution.reach
        length = np.minimum(delta, (upper - lower) / (2 * reach))
        inner = iter(np.broadcast_to(reach * length, (steps, *length.shape[-2:])))
    factor = length / delta / delta
    if count == 1:
        estimate = _along_one(stencil, cost, directions[:, 0], run_of_lane, length, factor)
    else:
        estimate = _along_several(stencil, cost, directions, run_of_lane, length, factor)
    if inner is None:
        return estimate
    return lambda x: estimate(np.clip(x, lower + (margin := next(inner)), upper - margin))


def _along_one(
    stencil: Stencil, cost: Cost, directions: Array, run_of_lane: Rows | slice, length: Array, factor: Array
) -> GradientEstimate:
    """The usual case, laid out ahead for speed."""
    n = directions.shape[1]
    upcoming, place = probes.direction_offsets(stencil, directions, run_of_lane, length, factor)
    # With a row for each variable, the product below needs no broadcasting.
    few = probes.are_few(n, probes.count_lanes(directions, run_of_lane))
    weights = np.tile(np.array(stencil.weights), (n if few else 1, 1))

    def estimate(x: Array) -> tuple[Array, Array]:
        step, u_over_delta = next(upcoming)
        values = cost(place(x, step))
        return multiply(weights.dot(values), u_over_delta), values[0]

    return estimate


def _along_several(
    stencil: Stencil, cost: Cost, directions: Array, run_of_lane: Rows | slice, length: Array, factor: Array
) -> GradientEstimate:
    scales = (by if by.ndim == 3 else repeat(by) for by in (length, factor))
    upcoming, shared = zip(directions, *scales, strict=False), stencil.probes_x

    def estimate(x: Array) -> tuple[Array, Array]:
        drawn, length, factor = next(upcoming)
        total, first = np.zeros_like(x), None
        for u, offsets in probes.several_direction_offsets(stencil, drawn, run_of_lane, length):
            values = cost(x[:, None] + offsets)
            if first is None:
                first, values = values[0], values[shared:]
            by_move = [*[first] * shared, *values.reshape(len(stencil.moves), len(u), -1)]
            total += np.einsum("qnl,ql->nl", u, stencil.slope(by_move, 1.0))
        assert first is not None
        return total * (factor / len(drawn)), first

    return estimate


def _random(name: str, summary: str, stencil: Stencil, distribution: Distribution) -> Differences:
    return Differences(name, summary, stencil, distribution, uses=(*Differences.uses, "directions"))


ESTIMATORS = {
    estimator.name: estimator
    for estimator in (
        Estimator("exact", "the true gradient, where it is known"),
        Differences("forward", "(f(x+δ) − f(x)) / δ per variable: error O(δ)", FORWARD),
        Differences("backward", "(f(x) − f(x−δ)) / δ per variable: error O(δ)", BACKWARD),
        Differences("central", "(f(x+δ) − f(x−δ)) / 2δ per variable: error O(δ²)", CENTRAL),
        Differences("five-point", "f at x ± δ and x ± 2δ per variable: error O(δ⁴)", FIVE_POINT),
        # Squire and Trapp (1998).
        Differences("complex-step", "Im f(x+iδ) / δ: error O(δ²), and nothing to cancel", COMPLEX_STEP),
        # Nesterov and Spokoiny (2017), but on the sphere, so that its mean is ∇f/n.
        _random("nesterov", "random search: a forward difference along a unit direction", FORWARD, SPHERE),
        _random("gaussian", "the same along u ~ N(0, I), so that it averages to ∇f", FORWARD, GAUSSIAN),
        _random("coordinate", "a forward difference along a random variable", FORWARD, AXES),
        # Spall (1992).
        _random("spsa", "a central difference along random ±1s", CENTRAL, SIGNS),
    )
}


def differences_of(experiment: Experiment, otherwise: str) -> Differences:
    """The experiment's method if it takes differences, and else the estimator of this name."""
    method = experiment.method if isinstance(experiment.method, Differences) else ESTIMATORS[otherwise]
    assert isinstance(method, Differences)
    return method
