"""The jobs that several views share."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from core.analysis.minimum import lowest_point_of
from core.evaluation.evaluator import Evaluator
from core.methods.catalogue import METHODS
from core.model.arrays import Array
from core.model.experiment import DEFINITIONS, Experiment
from core.model.progress import Progress
from core.model.result import Result
from core.solve import solve, solve_together
from gftui.jobs.job import Job
from gftui.session.settings import USUAL_RULE

_SLICE_SECONDS = 0.02
_SLICE_NUMBERS = 1 << 20


@lru_cache(maxsize=64)
def essential(experiment: Experiment) -> Experiment:
    """Without the settings that have no effect, so that changing one of them reruns nothing."""
    unused = [name for name, setting in DEFINITIONS.items() if setting.needs and not experiment.uses(name)]
    usual: dict[str, Any] = {name: getattr(Experiment, name, USUAL_RULE) for name in unused}
    return replace(experiment, **usual)


def function_key(experiment: Experiment) -> Hashable:
    """All that the values of f depend on, for the keys of jobs that tuning must not start again."""
    return experiment.problem, experiment.bounds, experiment.noise, experiment.seed


def _summarised(result: Result) -> Result:
    _ = result.std, result.lowest  # cached now, so that the thread that draws does not wait for them
    return result


def run(experiment: Experiment) -> Job[Result]:
    experiment = essential(experiment)

    def compute(progress: Progress[Result]) -> Result:
        return _summarised(solve(experiment, lambda so_far: progress(lambda: _summarised(so_far()))))

    calls = experiment.plan.runs * experiment.plan.calls
    return Job(experiment, compute, experiment.problem, calls, "this run", budgeted=True)


def runs_together(experiments: Sequence[Experiment]) -> Job[list[Result]]:
    """The values of `run` for descents that differ only in δ and α. The key is the tuple of their keys."""
    keys = tuple(map(essential, experiments))

    def compute(progress: Progress[list[Result]]) -> list[Result]:
        return [_summarised(result) for result in solve_together(keys, lambda _: progress(list))]

    return Job(keys, compute)


def reference_for(experiment: Experiment) -> Experiment | None:
    """The same descent on the exact gradient of all the samples."""
    plain = experiment.method.name == "exact" and experiment.batch_size is None
    if plain or not experiment.is_descent or experiment.problem.gradient is None:
        return None
    return _exactly(replace(experiment, delta=Experiment.delta))


@lru_cache(maxsize=16)
def _exactly(experiment: Experiment) -> Experiment:
    not_random: dict[str, Any] = {"batch": None, "noise": 0.0, "runs": None, "seed": 0}
    steps = experiment.plan.steps
    return replace(experiment, method=METHODS["exact"], budget=None, iters=steps, **not_random)


def lowest(experiment: Experiment) -> Job[tuple[Array | None, float | None]]:
    """Where the minimum is and its cost, as far as that is free to know."""
    key = "lowest", experiment.problem, experiment.start, experiment.bounds, experiment.minimum
    if experiment.subject_to:
        return Job((*key, experiment.subject_to), lambda _: (_lowest_feasible(experiment), None))
    return Job(key, lambda _: lowest_point_of(experiment))


def _lowest_feasible(experiment: Experiment) -> Array | None:
    """Its cost is no floor to draw from, since a run may begin below it."""
    if experiment.problem.costly:
        return None
    result = solve(replace(experiment, noise=0.0, iters=None, budget=None, target=None))
    return result.x if result.status == "converged" else None


def slice_costs(
    experiment: Experiment, through: Array, axes: Sequence[int], values: Array, progress: Progress[Array]
) -> Array:
    """The cost where the coordinates `axes` take each column of `values`. It is NaN outside the bounds."""
    problem, costs = experiment.problem, np.full(values.shape[1], np.nan)
    evaluator = Evaluator(experiment, noisy=False)
    done, size = 0, max(16, problem.black_box.jobs if problem.black_box else 0)
    while done < len(costs):
        began, part = time.perf_counter(), slice(done, done + size)
        points = np.repeat(through[:, None].astype(values.dtype), len(costs[part]), axis=1)
        points[list(axes)] = values[:, part]
        costs[part] = evaluator.costs_inside(points)
        done += size
        progress(costs.copy)
        if time.perf_counter() - began < _SLICE_SECONDS / 4 and 4 * size * problem.n <= _SLICE_NUMBERS:
            size *= 4
    return costs


def slice_job(experiment: Experiment, through: Array, coordinate: int, values: Array) -> Job[Array]:
    """The cost along one coordinate."""
    problem, others = experiment.problem, np.delete(through, coordinate).tobytes()
    key = "slice", problem, experiment.bounds, others, coordinate, values.tobytes()
    compute = partial(slice_costs, experiment, through, [coordinate], values[None])
    return Job(key, compute, problem, len(values))
