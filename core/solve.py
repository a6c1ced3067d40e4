"""From an experiment to its diagnosed result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.analysis.advice import continued
from core.analysis.complex_check import needs_check
from core.analysis.diagnosis import diagnose
from core.analysis.tuning import measure_start, rechecked, recommended_delta
from core.evaluation.evaluator import Evaluator
from core.evaluation.lanes import LaneEvaluator
from core.methods.descent.estimators import Differences
from core.methods.descent.loop import descend
from core.methods.driver import Driver
from core.methods.recorder import Block, Recorder
from core.methods.solver import Solver, Watch
from core.methods.target import confirmed
from core.model.experiment import Experiment
from core.model.progress import Progress, quiet
from core.model.result import ON_TARGET, Result, Step
from core.model.standard_form import LogScale, as_given, standard_form


def solve(experiment: Experiment, progress: Progress[Result] = quiet, watch: Watch | None = None) -> Result:
    """`watch` hears of each iterate of the first run, from its start on, and may raise to stop."""
    if isinstance(experiment.method, Solver):  # which may go by the outputs, and begins at the start
        experiment.problem.learn_outputs(experiment.x0)
    standard = standard_form(experiment)
    if standard is experiment:
        return continued(_solve(experiment, progress, watch))
    values = LogScale.of(experiment).values
    result = _solve(
        standard,
        lambda so_far: progress(lambda: as_given(so_far(), experiment)),
        watch and (lambda step: watch(step._replace(x=values(step.x)))),
    )
    return continued(as_given(result, experiment))


def _solve(experiment: Experiment, progress: Progress[Result], watch: Watch | None) -> Result:
    if isinstance(experiment.method, Solver):
        driver = Driver(experiment, progress, watch)
        evidence = [driver.run(experiment.method) for _ in range(experiment.plan.runs)]
        if driver.on_target == len(evidence):
            return replace(driver.result(), verdict=ON_TARGET)
        return diagnose(driver.result(), evidence)
    return rechecked(_descents([experiment], progress, watch)[0])


def solve_together(experiments: Sequence[Experiment], progress: Progress[Result] = quiet) -> list[Result]:
    """Descents that differ only in δ and α, for little more than the price of one."""
    # Measuring δ draws on the budget, and each reaches a target at a step of its own.
    if any((e.delta == "auto" and e.uses("delta")) or e.target is not None for e in experiments):
        return [solve(e, quiet if index else progress) for index, e in enumerate(experiments)]
    results = _descents(list(map(standard_form, experiments)), progress)
    return list(map(as_given, results, experiments))


def _descents(
    experiments: Sequence[Experiment], progress: Progress[Result], watch: Watch | None = None
) -> list[Result]:
    first, plan = experiments[0], experiments[0].plan
    evaluator, recorder = LaneEvaluator(first), Recorder(first, len(experiments))
    checker = Evaluator(first, noisy=False)
    delta, spent, deltas = None, 0, np.array([1.0 if e.delta == "auto" else e.delta for e in experiments])
    if isinstance(first.method, Differences) and (first.delta == "auto" or needs_check(first)):
        measured, spent = measure_start(first)
        evaluator.spend(spent)
        if first.delta == "auto":
            delta = recommended_delta(measured, first.method)
            deltas = delta[:1] if first.method.distribution else delta[:, None]

    def so_far(setting: int = 0) -> Result:
        steps, longest = int(recorder.last[setting]), recorder.last[setting :: len(experiments)].max()
        calls = spent + np.arange(longest + 1.0) * plan.evaluations_per_step
        extra = steps * (plan.calls_per_step - plan.evaluations_per_step) + 1 + evaluator.retries
        extra += checker.calls
        return replace(
            recorder.result(experiments[setting], setting, calls, int(calls[steps]), extra), delta=delta
        )

    for block in descend(first, evaluator, deltas, np.array([e.alpha for e in experiments])):
        ending = _up_to_target(block, first, checker)
        recorder.add(block := ending or block)
        progress(so_far)
        if watch and block.lanes[0] == 0:
            for k, points in zip(range(block.first, recorder.last[0] + 1), block.points, strict=False):
                watch(Step(points[:, 0].copy(), float(recorder.costs[k, 0]), delta))
        if ending:
            return [replace(so_far(), verdict=ON_TARGET)]
    return [diagnose(so_far(setting)) for setting in range(len(experiments))]


def _up_to_target(block: Block, experiment: Experiment, checker: Evaluator) -> Block | None:
    """The block up to the first iteration at which every run is as good as the target, if there is one."""
    if experiment.target is None or block.costs is None or len(block.lanes) < experiment.plan.runs:
        return None
    good_enough = (block.costs <= experiment.target).all(axis=1)
    if not good_enough.any():
        return None
    entry = int(good_enough.argmax())
    ends = zip(block.points[entry].T, block.costs[entry], strict=True)
    holds = all(confirmed(checker, Step(x, cost), experiment.target) for x, cost in ends)
    return block.up_to(entry) if holds else None
