"""An experiment's Jacobian or Hessian at a point."""

from typing import NamedTuple

import numpy as np

from core.derivatives.automatic_hessian import hessian
from core.derivatives.gradient import Gradient
from core.derivatives.jacobian import MeasuredMatrix, jacobian
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment

_CALLS = 20  # for a column of a Jacobian, or an entry of a Hessian: a few more than is usual
_MOST_VARIABLES = 300  # of a Hessian, which then takes some 600,000 calls


class JacobianReport(NamedTuple):
    matrix: MeasuredMatrix
    rows: tuple[str, ...]  # their names. Outputs that have none are numbered from 0, as their array is
    gradient: Gradient | None = None  # of the cost, which is then the last row


def jacobian_calls(n: int) -> int:
    return _CALLS * n


def hessian_calls(n: int) -> int:
    return _CALLS * n * (n + 1) // 2


def measure_jacobian(experiment: Experiment, x: Array, budget: int | None = None) -> MeasuredMatrix:
    """Of the problem's outputs. A plain cost is the only one."""
    experiment.problem.learn_outputs(x)
    evaluator = Evaluator(experiment, budget)
    return jacobian(evaluator, x, evaluator.outputs)


def report_jacobian(experiment: Experiment, x: Array, budget: int | None = None) -> JacobianReport:
    """The cost, if the outputs make one at x, is a last row that comes from the same calls."""
    problem = experiment.problem
    problem.learn_outputs(x)
    if not (cost_of := problem.cost_of):
        matrix = measure_jacobian(experiment, x, budget)
        return JacobianReport(matrix, ("f",), matrix.gradients[0])
    evaluator, has_cost = Evaluator(experiment, budget), None

    def with_cost(points: Array) -> Array:
        nonlocal has_cost
        outputs = evaluator.outputs(points)
        costs = cost_of(points, outputs)
        if has_cost is None:  # the first call is at x
            has_cost = bool(np.isfinite(costs).all())
        return np.vstack([outputs, costs]) if has_cost else outputs

    matrix = jacobian(evaluator, x, with_cost)
    rows = problem.output_names or tuple(f"[{k}]" for k in range(len(matrix.value) - bool(has_cost)))
    return (
        JacobianReport(matrix, (*rows, "f"), matrix.gradients[-1])
        if has_cost
        else JacobianReport(matrix, rows)
    )


def measure_hessian(experiment: Experiment, x: Array, budget: int | None = None) -> MeasuredMatrix:
    if len(x) > _MOST_VARIABLES:
        raise InputError(
            f"A Hessian of {len(x):,} variables would take about {hessian_calls(len(x)):,} calls. "
            f"The most is {_MOST_VARIABLES} variables."
        )
    return hessian(Evaluator(experiment, budget), x)
