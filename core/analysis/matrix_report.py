"""An experiment's Jacobian or Hessian at a point, within its budget."""

from core.derivatives.automatic_hessian import Hessian, hessian
from core.derivatives.jacobian import MeasuredMatrix, jacobian
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment

_CALLS = 20  # for a column of a Jacobian, or an entry of a Hessian: a few more than is usual
_MOST_VARIABLES = 300  # of a Hessian, which then takes some 600,000 calls


def jacobian_calls(n: int) -> int:
    return _CALLS * n


def hessian_calls(n: int) -> int:
    return _CALLS * n * (n + 1) // 2


def measure_jacobian(experiment: Experiment, x: Array) -> MeasuredMatrix:
    """Of the problem's outputs. A plain cost is the only one."""
    experiment.problem.learn_outputs(x)
    return jacobian(Evaluator(experiment, experiment.budget), x)


def measure_hessian(experiment: Experiment, x: Array) -> Hessian:
    if len(x) > _MOST_VARIABLES:
        raise InputError(
            f"A Hessian of {len(x):,} variables would take about {hessian_calls(len(x)):,} calls. "
            f"The most is {_MOST_VARIABLES} variables."
        )
    return hessian(Evaluator(experiment, experiment.budget), x)
