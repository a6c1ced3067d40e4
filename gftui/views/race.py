"""Several methods, or several step rules, on one problem."""

from contextlib import suppress
from dataclasses import replace
from itertools import cycle

import numpy as np

from core.errors import InputError
from core.experiment import METHODS, Experiment
from core.notation import number
from core.result import Result
from core.rules import RULES
from gftui import jobs
from gftui.plot.spec import SERIES, Axis, Ink, Plot, Sheet, Stroke, Table, Value
from gftui.scene import Scene
from gftui.study import Study
from gftui.views.common import Entry, differences
from gftui.views.cost import cost_axis, cost_curve, floor_of, frame_of

TOLERANCE = 1e-3  # of the way from the starting cost to the lowest
_DECADES = 8  # more would flatten all but the winner
_STROKES: tuple[Stroke, ...] = ("solid", "dashed", "dotted")


def methods(scene: Scene, study: Study) -> Sheet:
    """`exact` takes no evaluations, and `backward` mirrors `forward`, so they run only when chosen."""
    names = [name for name in METHODS if name not in ("exact", "backward") or name == scene.experiment.method]
    return _race(scene, study, "method", names)


def rules(scene: Scene, study: Study) -> Sheet:
    if not scene.experiment.descends:
        raise InputError(
            f"{scene.experiment.method} takes no step rule. Choose a method such as central with m."
        )
    return _race(scene, study, "rule", list(RULES))


def _race(scene: Scene, study: Study, setting: str, names: list[str]) -> Sheet:
    current, rivals = scene.experiment, {}
    for name in names:
        with suppress(InputError):  # polyak, where the minimum is not known
            rivals[name] = replace(current, **{setting: name})  # type: ignore[arg-type]
    rivals |= {differences(pin, current): pin for pin in scene.pins if pin not in rivals.values()}
    inks = cycle(SERIES[1:])
    styles = {name: Ink.MAIN if rival == current else next(inks) for name, rival in rivals.items()}
    results = {name: study.maybe(jobs.run(rival)) for name, rival in rivals.items()}
    shown = [
        Entry(name, result, styles[name], "solid" if styles[name] == Ink.MAIN else _STROKES[place % 3])
        for place, (name, result) in enumerate(results.items())
        if result
    ] or [Entry("", study.get(jobs.run(current)), Ink.MAIN)]
    floor, label = floor_of(scene, study, shown)
    by_evaluations = setting == "method" and current.method != "exact"
    curves = [
        cost_curve(entry, floor, by_evaluations) for entry in sorted(shown, key=lambda e: e.ink == Ink.MAIN)
    ]
    unit = "evaluations" if by_evaluations else "iteration"
    curves = [replace(curve, x=np.maximum(curve.x, by_evaluations)) for curve in curves]
    across = Axis(
        unit,
        log=by_evaluations,
        span=(by_evaluations, max(2, *(curve.x[-1] for curve in curves))),
        whole=True,
    )
    plot = Plot(
        f"{label} by {unit}",
        across,
        cost_axis(curves, floor, label, (setting, frame_of(scene)), _DECADES),
        tuple(curves),
    )
    lowest = min(_reached(entry.result) for entry in shown) if floor is None else floor
    tolerance = TOLERANCE * (float(shown[0].result.costs[0, 0]) - lowest)
    rows = tuple(_row(name, rivals[name], result, lowest, tolerance) for name, result in results.items())
    counted = "iterations" if current.method == "exact" and setting == "rule" else "evaluations"
    columns = setting, "final cost", f"{counted} to within {number(tolerance, 2)}", "status"
    return Sheet((plot,), table=Table(columns, rows, tuple(styles.values())))


def _reached(result: Result) -> float:
    return float(np.inf if result.diverged.all() else np.fmin.reduce(result.mean))


def _row(
    name: str, experiment: Experiment, result: Result | None, lowest: float, tolerance: float
) -> tuple[Value, ...]:
    if result is None:
        return name, None, None, "waiting"
    first = result.first_within(tolerance, lowest)
    needed = first if first is None or experiment.method == "exact" else round(result.calls[first])
    return (
        name,
        float(result.mean[-1]),
        needed,
        "running" if result.status == "interrupted" else result.status,
    )
