"""The δ×α map."""

from dataclasses import replace
from functools import partial

import numpy as np

from core.analysis.sweep import CostMap, SettingsGrid, grid_for, sweep
from core.model.experiment import Experiment
from core.model.notation import DELTA_FROM_AUTO, number
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.messages.phrases import gap_label
from gftui.plot.sheet import Axis, Field, Ink, Mark, Plot, Sheet
from gftui.session.view_state import ViewState
from gftui.views.common import pins


def map_job(experiment: Experiment, grid: SettingsGrid, give_up: bool = False) -> Job[CostMap]:
    common = jobs.essential(replace(experiment, delta=Experiment.delta, alpha=Experiment.alpha))
    calls = len(grid.deltas) * len(grid.alphas) * jobs.run(common).calls
    compute = partial(sweep, common, grid, give_up=give_up)
    return Job(("map", common, grid, give_up), compute, common.problem, calls, "the map", budgeted=True)


def _axis(name: str, values: tuple[float, ...]) -> Axis:
    """With room for half a cell at each end."""
    half = (values[-1] / values[0]) ** (0.5 / (len(values) - 1))
    return Axis(name, log=True, span=(values[0] / half, values[-1] * half))


def map_sheet(experiment: Experiment, found: CostMap) -> Sheet:
    deltas, alphas, floor, diverged = found.grid.deltas, found.grid.alphas, found.floor, found.diverged > 0
    problem = experiment.problem
    label = gap_label(problem, "final cost − minimum")
    if floor is None:  # the best cells are the lowest, whichever way f is meant to go
        label = "final −f" if problem.maximize else "final cost"
    costs = found.costs if floor is None else np.maximum(found.costs - floor, 1e-16 * abs(floor))
    costs = np.where(diverged, np.nan, costs)
    field = Field(label, np.array(deltas), np.array(alphas), costs, diverged=diverged)
    marks, note = [], "Every cell diverges." * (found.done == 1)
    if best := found.best():
        marks.append(Mark("best", best[0], best[1], Ink.STRONG, "✚"))
        note = f"Best: f = {number(problem.signed(best[2]))} at δ = {number(best[0])}, α = {number(best[1])}."
        lowest = float(np.fmin.reduce(np.where(diverged, np.nan, found.costs), axis=None))
        note += f" {'Higher' if problem.maximize else 'Lower'} cells are lucky or nearly diverge." * (
            number(lowest) != number(best[2])
        )
    if experiment.delta != "auto":
        marks.append(Mark("now", experiment.delta, experiment.alpha))
    title = "map of α against δ" + f", {found.done:.0%} done" * (found.done < 1)
    return Sheet((Plot(title, _axis("δ", deltas), _axis("α", alphas), marks=marks, field=field),), note)


def _grid(state: ViewState) -> SettingsGrid:
    return grid_for(state.experiment, deltas=state.span("δ"), alphas=state.span("α"))


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    experiment = state.experiment
    grid = _grid(state)
    job = map_job(experiment, grid, give_up=True)  # a cell is crossed however many of its runs diverge
    sheet = map_sheet(experiment, runner.get(job))
    cells = [
        Mark(pin.label, pin.experiment.delta, pin.experiment.alpha, pin.ink, "◆")
        for pin in pins(state)
        if pin.experiment.delta != "auto"
        and pin.experiment != experiment
        and map_job(pin.experiment, grid, give_up=True).key == job.key
    ]
    return replace(sheet, plots=(replace(sheet.plots[0], marks=[*cells, *sheet.plots[0].marks]),))


def _nearest(values: tuple[float, ...], value: float, offset: int = 0) -> float:
    index = int(abs(np.log(values) - np.log(value)).argmin())
    return values[min(max(index + offset, 0), len(values) - 1)]


def click(state: ViewState, runner: JobRunner, x: float, y: float, right: int = 0, up: int = 0) -> ViewState:
    grid = _grid(state)
    delta, alpha = _nearest(grid.deltas, x, right), _nearest(grid.alphas, y, up)
    return state.showing(replace(state.experiment, delta=delta, alpha=alpha))


def nudge(state: ViewState, runner: JobRunner, right: int, up: int) -> ViewState:
    delta = state.experiment.delta
    return click(
        state, runner, DELTA_FROM_AUTO if delta == "auto" else delta, state.experiment.alpha, right, up
    )
