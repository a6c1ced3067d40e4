"""What running an experiment gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, Mask, Rows
from core.model.constraints import Standing, worst_violation
from core.model.experiment import Experiment
from core.model.verdict import Reason, Status, Verdict

STOPPED = Verdict("interrupted", Reason.STOPPED)
ON_TARGET = Verdict("converged", Reason.TARGET)
_FAR_ABOVE, _FAR_BELOW = (
    1e4,
    -1e20,
)  # times the start's cost: a run may overshoot a little, or fall a long way


class Iterates(NamedTuple):
    """The first run's iterates, as columns. The others have a column for each, NaN where there is none."""

    iterations: Rows
    points: Array
    estimates: Array | None = None
    directions: Array | None = None
    deltas: Array | None = None


class Step(NamedTuple):
    """An iterate: the point that a method would hand back if it were stopped now."""

    x: Array
    cost: float
    delta: Array | None = None  # per variable, where the method chooses it
    constraints: tuple[Standing, ...] = ()


@dataclass(frozen=True, eq=False)
class Result:
    experiment: Experiment
    costs: Array  # (iterations + 1, runs); NaN after a run has blown up
    calls: Array  # the evaluations that one run needs to reach each iteration
    path: Iterates
    ends: Array  # (n, runs)
    end_costs: Array
    best_x: Array  # of the first run, as are `x`, `cost` and the evaluations
    best_cost: float
    evaluations: int
    extra_evaluations: int  # made only to record the cost, or to check the end
    delta: Array | None = None  # per variable, where it was chosen automatically
    verdict: Verdict = STOPPED
    floor: float | None = None  # the minimum that the run was judged against
    constraints: tuple[Standing, ...] = ()  # at `x`

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def x(self) -> Array:
        return self.ends[:, 0]

    @property
    def cost(self) -> float:
        return float(self.end_costs[0])

    @property
    def value(self) -> float:
        """f itself, of which the cost is the negative where it is maximised."""
        return self.experiment.problem.signed(self.cost)

    @property
    def violation(self) -> float:
        return worst_violation(self.constraints)

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1

    @cached_property
    def diverged(self) -> Mask:
        return has_diverged(self.end_costs, float(self.costs[0, 0]), self.experiment)

    @cached_property
    def _survivors(self) -> Array:
        """A diverged run would drown the others in a mean, so it counts only if all have diverged."""
        return self.costs[:, ~self.diverged] if 0 < self.diverged.sum() < len(self.diverged) else self.costs

    @cached_property
    def mean(self) -> Array:
        with np.errstate(all="ignore"):
            mean: Array = np.einsum("kr->k", self._survivors) / self._survivors.shape[1]
        return mean

    @cached_property
    def std(self) -> Array:
        with np.errstate(all="ignore"):
            apart = self._survivors - self.mean[:, None]
            std: Array = np.sqrt(np.einsum("kr,kr->k", apart, apart) / apart.shape[1])
        return std

    @cached_property
    def lowest(self) -> Array:
        """The least cost of any run, by iteration."""
        lowest: Array = np.fmin.reduce(self._survivors, axis=1)
        return lowest

    def first_within(self, tolerance: float, floor: float) -> int | None:
        """The first iteration at which the mean cost is within `tolerance` of `floor`."""
        reached = np.flatnonzero(self.mean - floor <= tolerance)
        return int(reached[0]) if reached.size else None


def has_diverged(costs: Array, start_cost: float, experiment: Experiment) -> Mask:
    """Whether each final cost has no value, is far above the start, or has fallen without end."""
    scale = max(1.0, abs(start_cost), start_cost - (experiment.known_minimum or 0))
    # Meeting constraints may cost any amount.
    highest = np.inf if experiment.subject_to else start_cost + _FAR_ABOVE * scale
    return ~((costs < highest) & (costs > _FAR_BELOW * scale))
