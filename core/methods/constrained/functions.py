"""The cost, the constraints and any residuals, as one vector that one call gives."""

from typing import NamedTuple

import numpy as np

from core.methods.quasi_newton.objective import Objective
from core.methods.solver import Task
from core.model.arrays import Array
from core.model.constraints import slacks, violations


class Point(NamedTuple):
    x: Array
    outputs: Array  # as the function gave them
    values: Array  # the cost, the constraints' slacks, and then any residuals

    @property
    def cost(self) -> float:
        return float(self.values[0])

    @property
    def failed(self) -> bool:
        return not np.isfinite(self.values).all()


class Functions:
    """Of the variables that the bounds leave free. Points are rows, as are their values."""

    def __init__(self, task: Task) -> None:
        self.objective, self.evaluator = Objective(task), task.evaluator
        self.problem, self.constraints = task.evaluator.problem, task.evaluator.constraints
        self.variables = self.objective.variables
        self.slacks = slice(1, 1 + len(self.constraints))
        self.residuals = slice(self.slacks.stop, None)
        self.equality = np.array([constraint.equality for constraint in self.constraints], bool)
        self.explicit = np.array([not constraint.uses_outputs for constraint in self.constraints], bool)
        self.repeats = 1  # calls whose mean stands for a point

    def clip(self, points: Array) -> Array:
        return self.variables.clip(points.T).T

    def call(self, points: Array) -> list[Point]:
        """One batch."""
        points = self.clip(points)
        outputs = self.evaluator.outputs(self.objective.whole(points).T.repeat(self.repeats, axis=1)).T
        if self.repeats > 1:  # about the first, so that an output which is not random keeps its digits
            calls = outputs.reshape(len(points), self.repeats, -1)
            outputs = calls[:, 0] + (calls - calls[:, :1]).mean(axis=1)
        return list(map(Point, points, outputs, self.values(points, outputs)))

    def values(self, points: Array, outputs: Array) -> Array:
        problem, whole = self.problem, self.objective.whole(points).T
        cost = problem.cost_of(whole, outputs.T) if problem.cost_of else outputs[:, 0]
        residuals = [problem.residuals_of(whole, outputs.T)] if problem.residuals_of else []
        return np.vstack([cost, slacks(self.constraints, whole, outputs.T), *residuals]).T

    def explicit_slacks(self, points: Array) -> Array:
        """Of the constraints on variables alone, which take no call."""
        values: Array = slacks(self.constraints, self.objective.whole(points).T)[self.explicit]
        return values.T

    def violations(self, values: Array) -> Array:
        """From the slacks of all the constraints."""
        return violations(self.constraints, values.T).T
