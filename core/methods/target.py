"""Whether a run has reached the cost that it was told is good enough."""

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array

_REPEATS = 6  # of a noisy cost
_MARGIN = 3  # standard errors of their mean; more than two, since a run has many chances to be lucky


def confirmed_cost(evaluator: Evaluator, x: Array, cost: float, target: float | None) -> float | None:
    """The cost at x, if it is as good as the target. A black box is asked again, in case of a lucky draw."""
    if target is None or not cost <= target:
        return None
    if not evaluator.problem.costly:  # whose costs are recorded without their noise
        return cost
    if not evaluator.left:
        return None
    again = evaluator.cost(x)
    if again == cost:
        return cost
    if not again <= target or evaluator.left < _REPEATS - 1:
        return None
    repeats = np.append(evaluator.costs(x[:, None].repeat(_REPEATS - 1, axis=1)), again)
    mean, error = float(repeats.mean()), repeats.std(ddof=1) / _REPEATS**0.5
    return mean if mean + _MARGIN * error <= target else None
