"""Variables on a log scale: a view is worked out in their logarithms, and its axes show their values."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from core.model.experiment import Experiment
from core.model.standard_form import LogScale, in_logs, log_name, transformed
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.plot.sheet import Axis, Plot, Sheet
from gftui.session.view_state import Span, ViewState, same_function, window_key

T = TypeVar("T")


class _InLogs(JobRunner):
    """Answers for a run in logarithms with the run as it was given, so that no call is made twice."""

    def __init__(self, runner: JobRunner, scale: LogScale, given: dict[Hashable, Experiment]) -> None:
        self.runner, self.scale, self.given = runner, scale, given

    def get(self, job: Job[T], whole: bool = False) -> T:
        if job.key not in self.given:
            return self.runner.get(job, whole)
        assert isinstance(job.key, Experiment)
        result = self.runner.get(jobs.run(self.given[job.key]), whole)
        return cast(T, transformed(result, job.key, self.scale.coordinates))


def logarithmic(state: ViewState, runner: JobRunner) -> tuple[ViewState, JobRunner]:
    """The same screen in ln x. The origin is 1, so that axes hold still while the start is moved."""
    experiment = state.experiment
    if not experiment.log:
        return state, runner
    scale = LogScale.of(experiment, about_start=False)
    given: dict[Hashable, Experiment] = {}

    def stepped(each: Experiment) -> Experiment:
        if not same_function(each, experiment) or (each.x0[list(scale.chosen)] <= 0).any():
            return each
        logged = in_logs(replace(each, log=experiment.log), scale)
        given[jobs.run(logged).key] = each
        return logged

    window = dict(state.window)
    for name in experiment.log:
        if (span := window.pop(window_key(state.view, name), None)) and span[0] > 0:
            window[window_key(state.view, log_name(name))] = _each(np.log, span)
    return replace(
        state,
        experiment=stepped(experiment),
        pins=tuple(map(stepped, state.pins)),
        anchor=state.anchor and tuple(scale.coordinates(np.array(state.anchor)).tolist()),
        window=tuple(window.items()),
    ), _InLogs(runner, scale, given)


def _each(function: Callable[[float], float], span: Span) -> Span:
    return float(function(span[0])), float(function(span[1]))


def on_log_axes(sheet: Sheet, experiment: Experiment) -> Sheet:
    names = {log_name(name): name for name in experiment.log or ()}
    return replace(sheet, plots=tuple(_on_log_axes(plot, names) for plot in sheet.plots)) if names else sheet


def _on_log_axes(plot: Plot, names: dict[str, str]) -> Plot:
    plot = replace(plot, square=plot.square and (plot.x.label in names) == (plot.y.label in names))
    for side in "xy":
        axis: Axis = getattr(plot, side)
        if axis.label not in names:
            continue

        def raised(part: T, side: str = side) -> T:
            return replace(part, **{side: np.exp(getattr(part, side))})  # type: ignore[type-var]

        span = axis.span and _each(np.exp, axis.span)
        changes: dict[str, Any] = {side: replace(axis, label=names[axis.label], log=True, span=span)}
        plot = replace(
            plot,
            title=plot.title.replace(axis.label, names[axis.label]),
            curves=tuple(map(raised, plot.curves)),
            marks=tuple(map(raised, plot.marks)),
            guides=tuple(replace(g, at=np.exp(g.at)) if g.axis == side else g for g in plot.guides),
            field=plot.field and raised(plot.field),
            **changes,
        )
    return plot
