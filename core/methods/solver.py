"""Methods that choose their own steps, and so take no step rule: what each is given, and how it is run."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array
from core.model.experiment import DEFAULT_RUNS, Experiment, Method, Plan
from core.model.result import Step
from core.model.verdict import Evidence

Watch = Callable[[Step], None]

CALLS_PER_VARIABLE = 200  # a default budget: twice what Moré and Wild (2009) allow a solver
_LEAST_BUDGET = 1000
_CALLS_PER_PARAMETER = 10_000  # of a fit, whose starts are tried hundreds at a time on few rows


@dataclass(frozen=True)
class Task:
    evaluator: Evaluator
    start: Array
    start_cost: float  # finite
    rng: "np.random.Generator"
    report: Watch  # after each iteration; the arrays become the receiver's
    tolerance: float = 0.0  # a cost this near to the minimum's is as good
    start_outputs: Array | None = None  # under constraints, and where they give residuals


@dataclass(frozen=True, eq=False)
class Solver(Method):
    module: str  # has `solve`, from a task to evidence; imported on first use, since some bring scipy
    random: bool = False
    examines: bool = False  # whether it looks round its end for evidence of a minimum

    @property
    def takes_constraints(self) -> bool:
        return self.examines

    def plan(self, experiment: Experiment) -> Plan:
        random = self.random or experiment.noise > 0
        fits = self.examines and experiment.problem.fit and not experiment.noise
        each = _CALLS_PER_PARAMETER if fits else CALLS_PER_VARIABLE
        budget = experiment.budget_per_run or max(_LEAST_BUDGET, each * (experiment.problem.n + 1))
        return Plan(random, experiment.runs_of(random, DEFAULT_RUNS if self.random else 1), budget, budget)

    def solve(self, task: Task) -> Evidence:
        """On a fit, or on residuals from code, `auto` uses the least-squares structure."""
        evaluator, module = task.evaluator, self.module
        if evaluator.constraints:
            module = _CONSTRAINED
        elif self.examines and not evaluator.noise:
            if evaluator.problem.fit:
                module = _LEAST_SQUARES
            elif task.start_outputs is not None:
                module = _RESIDUALS
        solve: Callable[[Task], Evidence] = import_module(module).solve
        with np.errstate(all="ignore"):
            return solve(task)


_CONSTRAINED = "core.methods.constrained"
_LEAST_SQUARES = "core.methods.least_squares"
_RESIDUALS = "core.methods.least_squares.derivative_free"
AUTO = Solver(
    "auto",
    "quasi-Newton descent that chooses δ itself: nothing to tune",
    "core.methods.quasi_newton",
    examines=True,
)
SOLVERS = {
    solver.name: solver
    for solver in (
        AUTO,
        Solver("nelder-mead", "scipy's simplex search, as a yardstick", "core.methods.nelder_mead"),
        Solver("random", "uniform search in a box, as a yardstick", "core.methods.random_search", True),
    )
}
