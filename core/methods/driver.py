"""Runs a solver on an experiment, once per run, and hands its steps to the recorder."""

import math
from dataclasses import replace

import numpy as np

from core.evaluation import draws
from core.evaluation.evaluator import Evaluator
from core.methods.recorder import PATH_NUMBERS, Block, Recorder, Series
from core.methods.solver import Solver, Task, Watch
from core.methods.target import confirmed
from core.model.arrays import Array
from core.model.constraints import Standing, one_by_one, slacks, standings
from core.model.errors import FunctionError
from core.model.experiment import Experiment
from core.model.progress import Progress
from core.model.result import Result, Step
from core.model.verdict import Evidence


class Driver:
    def __init__(self, experiment: Experiment, progress: Progress[Result], watch: Watch | None) -> None:
        self.experiment, self.progress, self.watch = experiment, progress, watch
        self.recorder = Recorder(experiment)
        self.evaluators: list[Evaluator] = []
        self.calls: list[list[int]] = []  # by run and iteration
        self.unrecorded: list[Step] = []  # a step takes less time than recording it alone would
        self.end = Step(experiment.x0, math.nan)
        self.on_target = 0  # runs
        self.delta: Array | None = None  # the first run's latest
        self.constraints: tuple[Standing, ...] = ()  # likewise

    def run(self, solver: Solver) -> Evidence:
        """The next of the experiment's runs."""
        experiment, index = self.experiment, len(self.calls)
        evaluator = Evaluator(experiment, experiment.plan.budget, index)
        with np.errstate(all="ignore"):
            start, outputs = _first_step(evaluator, experiment.x0)
        self._flush()
        self.evaluators.append(evaluator)
        self.calls.append(calls := list[int]())
        most = math.inf if experiment.iters is None else experiment.iters
        stopped = False  # by the target or the limit on iterations

        def report(step: Step) -> None:
            nonlocal stopped
            if not stopped:
                self._add(step)
                stopped = self._reaches_target() or len(calls) > most
            if stopped:
                evaluator.exhaust()

        report(start)
        rng = draws.stream(experiment.seed, draws.Purpose.SOLVER, index)
        tolerance = experiment.tolerance or 0.0
        task = Task(evaluator, start.x.copy(), start.cost, rng, report, tolerance, outputs)
        try:
            evidence = solver.solve(task)
        except (
            np.linalg.LinAlgError
        ):  # a matrix has overflowed or lost its rank: keep the point, claim nothing
            evidence = Evidence(self.end.x, self.end.cost, finished=True, constraints=self.end.constraints)
        if stopped:
            evidence = Evidence(self.end.x, self.end.cost, constraints=self.end.constraints)
        if evidence.constraints:
            feasible = all(standing.met for standing in evidence.constraints)
            evaluator.problem.prefer(evidence.cost, evidence.x, feasible)
        if stopped:
            return evidence
        self.constraints = self.constraints if index else evidence.constraints
        if not np.array_equal(evidence.x, self.end.x):
            self._add(Step(evidence.x, evidence.cost, self.end.delta, evidence.constraints))
            self._reaches_target()
        elif experiment.problem.costly or not experiment.noise:  # the cost may since have been averaged
            self._flush()
            self.recorder.end_costs[index] = evidence.cost
        return evidence

    def _reaches_target(self) -> bool:
        if self.experiment.target is None:
            return False
        if end := confirmed(self.evaluators[-1], self.end, self.experiment.target):
            self._flush()
            self.recorder.end_costs[len(self.calls) - 1] = end.cost
            self.on_target += 1
            self.constraints = self.constraints if len(self.calls) > 1 else end.constraints
        return end is not None

    def _add(self, step: Step) -> None:
        experiment, first_run = self.experiment, len(self.calls) == 1
        if experiment.noise and not experiment.problem.costly:  # shown without it, where that takes no call
            step = step._replace(cost=float(experiment.problem.cost(step.x[:, None])[0]))
        self.unrecorded.append(step)
        self.calls[-1].append(self.evaluators[-1].calls)
        self.end = step
        if first_run:
            self.delta, self.constraints = step.delta, step.constraints
        if len(self.unrecorded) * len(step.x) > PATH_NUMBERS:
            self._flush()
        self.progress(self.result)
        if self.watch and first_run:
            self.watch(step._replace(x=step.x.copy()))

    def _flush(self) -> None:
        steps, self.unrecorded = self.unrecorded, []
        if not steps:
            return
        points, costs, deltas, _ = zip(*steps, strict=True)
        details: dict[str, Series] = {}
        if deltas[-1] is not None:
            unknown = np.full(len(points[0]), np.nan)
            details["deltas"] = np.array([unknown if delta is None else delta for delta in deltas])[..., None]
        first, lane = len(self.calls[-1]) - len(steps), np.array([len(self.calls) - 1])
        sound = np.zeros((len(steps), 1), bool)
        self.recorder.add(
            Block(first, lane, np.array(points)[..., None], np.array(costs)[:, None], sound, details)
        )

    def result(self) -> Result:
        """A solver's end is its best point."""
        self._flush()
        entries = max(map(len, self.calls))
        calls = np.mean([run + run[-1:] * (entries - len(run)) for run in self.calls], axis=0)
        result = self.recorder.result(self.experiment, 0, calls, self.evaluators[0].calls, 0)
        return replace(
            result,
            best_x=result.x.copy(),
            best_cost=result.cost,
            delta=self.delta,
            constraints=self.constraints,
        )


def _first_step(evaluator: Evaluator, x: Array) -> tuple[Step, Array | None]:
    """The start, and its outputs if they give constraints or residuals."""
    points, constraints, cost_of = x[:, None], evaluator.constraints, evaluator.problem.cost_of
    is_fitted = evaluator.problem.residuals_of and not evaluator.noise
    outputs = evaluator.outputs(points) if constraints or is_fitted else None
    costs = (
        evaluator.costs(points) if outputs is None else cost_of(points, outputs) if cost_of else outputs[0]
    )
    if not math.isfinite(cost := float(costs[0])):
        raise FunctionError(f"The function is {cost} at the start. Start where it has a value.")
    if outputs is None or not constraints:
        return Step(x, cost), None if outputs is None else outputs[:, 0]
    constraints = evaluator.constraints = one_by_one(constraints, points, outputs)
    values = slacks(constraints, points, outputs)[:, 0]
    for constraint, value in zip(constraints, values, strict=True):
        if not math.isfinite(value):
            raise FunctionError(f"'{constraint}' has no value at the start. Start where it has one.")
    return Step(x, cost, None, standings(constraints, values)), outputs[:, 0]
