"""The one loop: x = x − rule(estimator(x)), over a batch of lanes.

A lane is one run at one setting of δ and α. Lanes share nothing but numpy calls, so a batch can be
the 25 runs of an experiment, its neighbouring settings or the cells of a map, and a lane gives the
same path in any company. The loop hands over blocks of iterations, and drops lanes that blow up.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from core.evaluation.lanes import LaneEvaluator
from core.methods.descent.estimators import (
    Differences,
    Estimator,
    GradientEstimate,
    along_axes,
    along_directions,
)
from core.methods.descent.rules import RULES, RuleState
from core.methods.descent.schedules import power_law
from core.methods.recorder import Block, Series, stack
from core.model.arrays import Array, Cost, Mask, Rows, memory_order
from core.model.experiment import Experiment

_BLOCK_NUMBERS = 1 << 18  # coordinates held in one block
_GROUP_NUMBERS = 1 << 19  # coordinates of the lanes that advance together; a step holds some twenty copies
_BLOCK_SECONDS = 0.01  # how long a caller waits to draw, or to cancel
_BLOCK_GROWTH = 32  # at most, from one block to the next, since the first are too short to time well
_BLOWN_UP = 1e30  # times the start's size; runs often freeze at a huge finite cost
_NOT_PROBED = np.array(np.nan)


def descend(
    experiment: Experiment,
    evaluator: LaneEvaluator,
    deltas: Array,
    alphas: Array,
    record_from: int = 0,
    give_up: bool = False,
) -> Iterator[Block]:
    """Run the experiment at each pair of δ and α. `deltas` is (settings,), or (n, settings) per variable.

    Blocks before the iteration `record_from` have no costs, but the last block always has.
    With `give_up`, a run that blows up before then ends the other runs at its setting too.
    Runs too large to hold at once go in groups, in turn.
    """
    runs, size = evaluator.runs, max(1, _GROUP_NUMBERS // (experiment.problem.n * len(alphas)))
    # A black box's calls keep one order, so that a journal replays.
    if len(runs) <= size or experiment.problem.costly:
        yield from _descend_together(_Lanes(experiment, evaluator, deltas, alphas, give_up), record_from)
        return
    for first in runs[::size]:
        own = LaneEvaluator(experiment, runs[first : first + size])
        own.spend(evaluator.calls)
        for block in _descend_together(_Lanes(experiment, own, deltas, alphas, give_up), record_from):
            yield replace(block, lanes=block.lanes + first * len(alphas))


def _descend_together(lanes: "_Lanes", record_from: int) -> Iterator[Block]:
    experiment, evaluator, plan = lanes.experiment, lanes.evaluator, lanes.experiment.plan
    done, size, evaluator.lanes = 0, 1, lanes.alive.size
    drawn = experiment.directions if experiment.uses("directions") else 1
    per_step = lanes.x.size
    while (
        lanes.alive.size and (left := min(plan.steps - done, (evaluator.left - 1) // plan.calls_per_step)) > 0
    ):
        record, began = done >= record_from, time.perf_counter()
        longest = max(4, _BLOCK_NUMBERS / (per_step if record else per_step / lanes.settings)) / drawn
        size = max(1, min(size, int(longest), left if record else min(left, record_from - done)))
        with np.errstate(all="ignore"):
            block = lanes.advance(done, size, record)
        if not experiment.problem.costly:  # which goes step by step, so that no call is wasted
            affordable = _BLOCK_SECONDS * size / (time.perf_counter() - began)
            size = int(min(_BLOCK_GROWTH * size, affordable))
        done += len(block.points)
        yield block
    if lanes.alive.size:
        with np.errstate(all="ignore"):
            costs = experiment.problem.cost(lanes.x[:, None])
        yield Block(done, lanes.alive, [lanes.x], costs, lanes.blown(costs))


class _Lanes:
    def __init__(
        self, experiment: Experiment, evaluator: LaneEvaluator, deltas: Array, alphas: Array, give_up: bool
    ) -> None:
        assert isinstance(experiment.method, Estimator)
        self.experiment, self.evaluator, self.estimator = experiment, evaluator, experiment.method
        self.rule, self.order = RULES[experiment.rule.name], memory_order(experiment.problem.n)
        self.settings, self.give_up = len(alphas), give_up
        self.alive = np.arange(len(evaluator.runs) * len(alphas))
        run, setting = np.divmod(self.alive, len(alphas))
        evaluator.run_of_lane = slice(None) if len(alphas) == 1 else run
        self.x = self.last_good = np.array(np.tile(experiment.x0[:, None], run.size), order=self.order)
        self.delta, self.alpha = _shared_if_equal(deltas[..., setting]), _shared_if_equal(alphas[setting])
        self.state = RuleState(experiment, self.alpha)
        self.limit = np.inf
        self._directions: Callable[[int], Array] | None = None

    def advance(self, first: int, steps: int, record: bool) -> Block:
        experiment, state, step = self.experiment, self.state, self.rule.step
        bounded, clip = experiment.variables.bounded, experiment.variables.clip
        k = np.arange(first + 1, first + steps + 1)
        imaginary = isinstance(self.estimator, Differences) and self.estimator.stencil.imaginary
        cost = self.evaluator.prepaid(steps * experiment.plan.calls_per_step, imaginary)
        estimate, directions = self._estimate(k, cost)
        estimate = self._with_extras(estimate, k, cost)
        x, points, estimates, costs = self.x, [], [], []

        for _ in range(steps):
            g, cost_at_x = estimate(x)
            if record:
                points.append(x)
                estimates.append(g)
                costs.append(cost_at_x)
            x = x - step(state, g)
            if bounded:
                x = clip(x)

        self.x = x
        if not record:
            blown = self._blown_unrecorded(first, cost_at_x)
            return self._without_blown(Block(first, self.alive, [x] * steps, None, blown[None]))
        recorded = self._recorded_costs(points, costs)
        if not first:
            self.limit = _BLOWN_UP * max(1.0, abs(recorded[0, 0]))
        if experiment.problem.costly:
            self._retreat(points[0], np.isnan(recorded[0]))
        details: dict[str, Series] = {"estimates": estimates}
        details |= {} if directions is None else {"directions": directions}
        return self._without_blown(Block(first, self.alive, points, recorded, self.blown(recorded), details))

    def _estimate(self, k: Rows, cost: Cost) -> tuple[GradientEstimate, Array | None]:
        """The estimator for steps k, and the first random direction of each."""
        experiment, estimator, evaluator, delta = self.experiment, self.estimator, self.evaluator, self.delta
        if not isinstance(estimator, Differences):
            return lambda x: (evaluator.exact_gradient(x), _NOT_PROBED), None
        if experiment.delta_decay:
            delta = delta * power_law(experiment.delta_decay, k)[:, None, None]
        arguments = cost, experiment.variables, delta
        if estimator.distribution is None:
            return along_axes(estimator.stencil, *arguments, len(self.alive)), None
        self._directions = self._directions or estimator.distribution.source(
            experiment.seed, evaluator.runs, len(self.x), experiment.plan.steps * experiment.directions
        )
        drawn = self._directions(len(k) * experiment.directions)
        directions = drawn.reshape(len(k), experiment.directions, *drawn.shape[1:])
        return along_directions(estimator, *arguments, directions, evaluator.run_of_lane), directions[:, 0]

    def _with_extras(self, estimate: GradientEstimate, k: Rows, cost: Cost) -> GradientEstimate:
        """Wraps the estimate where a step needs more: a mini-batch, α's schedule, a look ahead or f − f*."""
        experiment, evaluator, state = self.experiment, self.evaluator, self.state
        minimum = experiment.known_minimum if experiment.uses("minimum") else None
        decay = iter(power_law(experiment.alpha_decay, k)) if experiment.alpha_decay else None
        looks_ahead, probed = self.rule.looks_ahead, self.estimator.probes_iterate(experiment)
        by_column, costly = self.order == "F", experiment.problem.costly
        varied = experiment.noise or experiment.batch_size or decay or looks_ahead or minimum is not None
        if not (varied or by_column or costly):
            return estimate

        def in_full(x: Array) -> tuple[Array, Array]:
            evaluator.begin_step()
            if decay:
                state.alpha = self.alpha * next(decay)
            g, here = estimate(experiment.variables.clip(x - experiment.beta * state.z) if looks_ahead else x)
            if minimum is not None:
                if not probed:
                    evaluator.true_costs.clear()
                    here = cost(x[:, None])[0]
                state.gap = np.maximum(here - minimum, 0)
            if costly:  # a failed probe says nothing, so it moves nothing
                g, state.gap = (np.where(np.isfinite(a), a, 0.0) for a in (g, state.gap))
            return np.asfortranarray(g) if by_column else g, (evaluator.true_costs or [here])[0]

        def with_common_seeds(x: Array) -> tuple[Array, Array]:
            with evaluator.common_seeds(x.shape[1]):
                return in_full(x)

        return with_common_seeds if evaluator.seeds else in_full

    def _recorded_costs(self, points: list[Array], probed: list[Array]) -> Array:
        plan, cost = self.experiment.plan, self.experiment.problem.cost
        if plan.calls_per_step == plan.evaluations_per_step:
            return stack(probed)
        if self.order == "F":
            return cost(np.array([x.T for x in points]).transpose(2, 0, 1))
        return cost(np.array(points).transpose(1, 0, 2))

    def blown(self, costs: Array) -> Mask:
        """A failed call of a black box does not end its run."""
        return abs(costs) >= self.limit if self.experiment.problem.costly else ~(abs(costs) < self.limit)

    def _blown_unrecorded(self, first: int, probed: Array) -> Mask:
        """By x, or by its cost, which is taken only where the last step's first probe was huge."""
        experiment = self.experiment
        if not first:
            self.limit = _BLOWN_UP * max(1.0, abs(experiment.start_cost()))
        blown: Mask = ~(abs(self.x).max(axis=0) < _BLOWN_UP * max(1, abs(experiment.x0).max()))
        if (doubtful := ~blown & (abs(probed) >= self.limit)).any():
            blown[doubtful] = self.blown(experiment.problem.cost(self.x[:, doubtful]))
        if self.give_up:
            setting = self.alive % self.settings
            return np.bincount(setting[blown], minlength=self.settings)[setting] > 0
        return blown

    def _retreat(self, visited: Array, failed: Mask) -> None:
        """From a point where a black box failed, go halfway back to the last where it did not."""
        self.last_good = np.where(failed, self.last_good, visited)
        self.x = np.where(failed, (self.last_good + visited) / 2, self.x)

    def _without_blown(self, block: Block) -> Block:
        keep, state, runs = ~block.blown.any(axis=0), self.state, self.evaluator.run_of_lane
        if not keep.all():
            self.evaluator.run_of_lane = (self.alive if isinstance(runs, slice) else runs)[keep]
            self.alive = self.alive[keep]
            arrays = (self.x, self.last_good, self.delta, self.alpha, state.z, state.v)
            self.x, self.last_good, self.delta, self.alpha, state.z, state.v = (
                np.asarray(a[..., keep], order=self.order) if a.ndim else a for a in arrays
            )
            state.alpha = self.alpha
        return block


def _shared_if_equal(values: Array) -> Array:
    """numpy applies one number faster than it broadcasts a row of them."""
    return np.array(values.flat[0]) if (values == values.flat[0]).all() else values
