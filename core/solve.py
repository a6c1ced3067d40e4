"""From an experiment to its diagnosed result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.descent import descend
from core.diagnosis import diagnose
from core.experiment import Experiment
from core.progress import Progress, quiet
from core.result import Result
from core.solvers.driver import run_solver
from core.trace import Trace
from core.tuning import automatic_delta


def solve(experiment: Experiment, progress: Progress[Result] = quiet) -> Result:
    if not experiment.descends:
        return run_solver(experiment, progress)
    if experiment.delta != "auto" or experiment.estimator.exact:
        return solve_together([experiment], progress)[0]
    delta, spent = automatic_delta(experiment)
    rest = experiment if experiment.budget is None else replace(experiment, budget=experiment.budget - spent)
    trace = Trace(rest, 1)

    def so_far() -> Result:
        result = trace.result(experiment, 0, delta)
        return replace(result, calls=result.calls + spent, evaluations=result.evaluations + spent)

    deltas = delta[:1] if experiment.estimator.draw else delta[:, None]
    for block in descend(rest, deltas, np.array([experiment.alpha])):
        trace.add(block)
        progress(so_far)
    return diagnose(so_far())


def solve_together(experiments: Sequence[Experiment], progress: Progress[Result] = quiet) -> list[Result]:
    """Descents that differ only in δ and α, for little more than the price of one."""
    first, trace = experiments[0], Trace(experiments[0], len(experiments))
    deltas = np.array([1.0 if e.delta == "auto" else e.delta for e in experiments])  # auto only if unused
    for block in descend(first, deltas, np.array([e.alpha for e in experiments])):
        trace.add(block)
        progress(lambda: trace.result(first, 0, None))
    return [diagnose(trace.result(e, setting, None)) for setting, e in enumerate(experiments)]
