"""Whether a run has reached the cost that it was told is good enough."""

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.constraints import slacks, standings
from core.model.result import Step

_REPEATS = 6  # of a noisy cost
_MARGIN = 3  # standard errors of their mean; more than two, since a run has many chances to be lucky


def confirmed(evaluator: Evaluator, step: Step, target: float | None) -> Step | None:
    """The step, if it is feasible and as good as the target.

    A black box is asked again, in case of a lucky draw. A noisy one is then judged, and given, by its means.
    """
    if target is None or not (step.cost <= target and all(each.met for each in step.constraints)):
        return None
    if not evaluator.problem.costly:  # whose costs are recorded without their noise
        return step
    if not evaluator.left:
        return None
    again = _repeated(evaluator, step.x, 1)
    steady = again[1:, 0] == [each.slack for each in step.constraints]
    if again[0, 0] == step.cost and steady.all():
        return step
    if not again[0, 0] <= target or evaluator.left < _REPEATS - 1:
        return None
    repeats = np.hstack([_repeated(evaluator, step.x, _REPEATS - 1), again])
    means, margins = repeats.mean(axis=1), _MARGIN * repeats.std(axis=1, ddof=1) / _REPEATS**0.5
    # An equality can hold only within its noise. An inequality must hold on average.
    equality = np.array([each.equality for each in step.constraints], bool)
    tolerances = np.where(steady & (np.ptp(repeats[1:], axis=1) == 0), np.inf, equality * margins[1:])
    found = standings(evaluator.constraints, means[1:], tolerances)
    if means[0] + margins[0] <= target and all(each.met for each in found):
        return step._replace(cost=float(means[0]), constraints=found)
    return None


def _repeated(evaluator: Evaluator, x: Array, count: int) -> Array:
    """The cost and then the slacks, with a column for each call."""
    points, cost_of = x[:, None].repeat(count, axis=1), evaluator.problem.cost_of
    with evaluator.common_seeds(0):
        if not evaluator.constraints:
            return evaluator.costs(points)[None]
        outputs = evaluator.outputs(points)
    costs = cost_of(points, outputs) if cost_of else outputs[0]
    return np.vstack([costs, slacks(evaluator.constraints, points, outputs)])
