"""Sharing one budget among all that a command does on a black box, before any call is made.

Only a view knows which jobs it will ask for. So the command is rehearsed on a stand-in for the function,
and each run gets the largest equal share with which the rehearsal fits.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from core.analysis.tuning import least_budget_for_delta
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import MAX_BUDGET, Experiment
from core.model.problem import Problem
from core.model.result import STOPPED, Result
from core.solve import solve
from gftui.jobs.job import Immediate, Job, JobRunner, Pending
from gftui.session.settings import USUAL_DESCENT, default_experiment
from gftui.session.view_state import ViewState

T = TypeVar("T")

_CALLS_TO_MEASURE = 10  # with which auto takes the start's cost and looks at the noise
_MOST_REHEARSED_CALLS = 100_000  # of one job: about a second on the stand-in


class _PricingRunner(Immediate):
    """Notes the price of each job. A run stays at its start, which is enough for its view to go on."""

    def __init__(self) -> None:
        super().__init__()
        self.prices: dict[Hashable, int] = {}
        self.runs: list[Experiment] = []

    def get(self, job: Job[T], whole: bool = False) -> T:
        if job.black_box and isinstance(run := job.key, Experiment):
            self.prices[run] = run.budget or job.calls  # what its steps leave goes to the test of its end
            self.runs.append(run)
            idle = replace(default_experiment(run.problem), start=run.start, method=USUAL_DESCENT, budget=1)
            self.values[run] = replace(solve(idle), experiment=run, verdict=STOPPED)
        elif job.black_box:
            self.prices[job.key] = job.calls
        if job.key not in self.values and (job.budgeted or job.calls > _MOST_REHEARSED_CALLS):
            raise Pending
        return super().get(job)


class SharedBudget:
    """`work` asks for every job of the command. `state` has each run's share as its budget."""

    def __init__(self, state: ViewState, work: Callable[[ViewState, JobRunner], object]) -> None:
        self.state, self._given, self._work, self._rehearsal = state, state, work, _PricingRunner()
        self._stand_ins = {problem: _stand_in(problem) for problem in state.problems if problem.costly}
        budget = state.experiment.budget
        if budget is None or not self._stand_ins or self._price(budget) <= budget:
            return
        least = max(map(_first_step_calls, [state.experiment, *self._rehearsal.runs]))
        if (needed := self._price(least)) > budget:
            raise InputError(
                f"The budget caps all the calls of this command, and {budget:,} is too few for its view "
                f"and one step of each run. Give --budget {needed} or more."
            )
        share = least - 1 + bisect_right(range(least, budget + 1), budget, key=self._price)
        self.state = _each_run(state, lambda run: _within(run, share))

    def with_total_budget_advised(self, result: Result) -> Result:
        """A run advises a budget for itself, but the option is the command's."""
        advice = dict(result.verdict.suggestion)
        if self.state is self._given or not isinstance(share := advice.get("budget"), int):
            return result
        advice["budget"] = min(self._price(share), MAX_BUDGET)
        return replace(result, verdict=replace(result.verdict, suggestion=advice))

    def _price(self, share: int) -> int:
        def rehearsed(run: Experiment) -> Experiment:
            unlimited = run.budget == self._given.experiment.budget
            run = replace(run, problem=self._stand_ins[run.problem], budget=None if unlimited else run.budget)
            return _within(run, share)

        self._rehearsal.prices.clear()
        with ExitStack() as uncapped, suppress(Pending, InputError):  # the real view reports its own faults
            for problem in self._stand_ins:
                uncapped.enter_context(problem.capped(None))
            self._work(_each_run(self._given, rehearsed), self._rehearsal)
        return sum(self._rehearsal.prices.values())


def _stand_in(problem: Problem) -> Problem:
    def cost(points: Array, *batches: Any) -> Array:
        costs: Array = np.square(points).sum(axis=0)
        return costs

    samples = problem.samples and replace(problem.samples, cost=cost)
    return replace(problem, cost=cost, outputs=None, residuals_of=None, samples=samples)


def _each_run(state: ViewState, change: Callable[[Experiment], Experiment]) -> ViewState:
    first, *pins = (change(run) if run.problem.costly else run for run in (state.experiment, *state.pins))
    return replace(state, experiment=first, pins=tuple(pins))


def _within(run: Experiment, share: int) -> Experiment:
    budget = min(share, run.budget or share)
    run, black_box = replace(run, budget=budget), run.problem.black_box
    if black_box and black_box.jobs > 1 and run.is_descent and run.plan.steps > 1:
        # Room for the checks of calls in parallel, which would else cut only the first runs short.
        return replace(run, iters=replace(run, budget=budget - run.sharers).plan.steps)
    return run


def _first_step_calls(run: Experiment) -> int:
    """Every solver is given what auto needs, which is a difference on each side of every variable."""
    if not run.is_descent:
        return run.sharers * (2 * run.problem.n + _CALLS_TO_MEASURE)
    measuring = least_budget_for_delta(run) if run.delta == "auto" else 0
    return max(measuring, run.sharers * (run.plan.calls_per_step + 1))
