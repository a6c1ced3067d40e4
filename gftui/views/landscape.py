"""The function from above, with the paths on it. With one variable, its curve."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.progress import Progress, quiet
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.messages.phrases import facing
from gftui.plot.sheet import Axis, Curve, Field, Ink, Mark, Plot, Sheet
from gftui.session.settings import checked
from gftui.session.view_state import Span, ViewState
from gftui.views.common import Trace, focus, held_fixed, path_index, pins_left_out, traces
from gftui.views.constraints import OutputKeeper, with_constraints
from gftui.views.log_scale import logarithmic

_GRIDS = ((21, 15), (61, 45), (161, 121))  # a black box gets only the first
_WIDE_GRID = 401, 101  # for a field that reaches past the window
_WIDEST, _TALLEST = 5, 0.6  # the shapes of panel that it can fill: width over height, and height over width
_SHARED_SCALE = 5  # two variables have one, if their spans are within this factor
_MOST_RESIDUALS = 4e8  # in a grid over a data file
_CURVE_POINTS = (321, 41)  # as a rule, and on a black box
# The factors by which a side of the window may grow. A path that goes farther would shrink the rest to a dot.
_GROWTH = 1, 1.5, 2.25, 3.5, 5
_LOPSIDED = 3  # a bowl's opposite sides are within this factor in height
_UNMOVED = 1e-6  # of a variable's size: so near the start, a minimum differs from it only by its error
_MOST_HOPS = 40  # iterates that are marked on the curve of one variable
_NUDGES = 40  # across the window
SHORTER_NAMES = {"lowest found": "lowest", "highest found": "highest"}


def lowest_point(state: ViewState, runner: JobRunner) -> Array | None:
    """The minimum, where it is known or free to find, and otherwise the best point of a finished run."""
    experiment = state.experiment
    if not experiment.problem.costly:
        return runner.get(jobs.lowest(replace(experiment, start=state.anchor or experiment.start)))[0]
    return runner.get(jobs.run(experiment), whole=True).best_x


def window(state: ViewState, runner: JobRunner, coordinate: int, shown: Sequence[Trace] = ()) -> Span:
    """Round the first start and the minimum, so that it holds still under tuning.

    It grows in a few large steps to take in the present start, and the paths that do not diverge.
    """
    experiment = state.experiment
    if chosen := state.span(experiment.problem.names[coordinate]):
        return chosen
    middle, half = _frame(state, runner, coordinate)
    low, high = _extent(experiment, shown, coordinate)
    reaches = [half, half]
    for side, needed in enumerate((middle - low, high - middle)):
        reaches[side] *= next((times for times in _GROWTH if needed <= times * half), 1)
    while not -reaches[0] <= experiment.start[coordinate] - middle <= reaches[1]:
        reaches = [1.5 * reach for reach in reaches]
    unit = 10.0 ** math.floor(math.log10(min(max(min(reaches) / 4, 1e-300), 1e300)))
    ends = np.array([np.floor((middle - reaches[0]) / unit), np.ceil((middle + reaches[1]) / unit)]) * unit
    low, high = np.clip(ends, -1e300, 1e300).tolist()
    lower, upper = experiment.bounds[coordinate] if experiment.bounds else (low, high)
    return (max(low, lower - unit), min(high, upper + unit)) if lower < upper else (low, high)


def _frame(state: ViewState, runner: JobRunner, coordinate: int) -> tuple[float, float]:
    """The middle of the window, and half its length, before it grows."""
    experiment, lowest = state.experiment, lowest_point(state, runner)
    start = np.array(state.anchor or experiment.start)
    anchor = float(start[coordinate])
    other = anchor if lowest is None else float(lowest[coordinate])
    widest = 0.0 if lowest is None else float(abs(start - lowest).max())
    if not anchor and abs(other) < _UNMOVED * min(widest, 1):
        other = 0.0
    size = max(abs(anchor), abs(other)) or 1.0
    reach = abs(anchor - other) if abs(anchor - other) > _UNMOVED * size else size
    if lowest is None or experiment.problem.n == 1:
        return other, reach * (2 if lowest is None else 1.25)
    # Not much narrower than it is wide, if scales allow.
    reach = max(reach, 0.8 * widest) if widest < 10 * max(size, reach) else reach
    if _is_bowl(experiment, runner, start, lowest, state.coordinates):
        return other, 1.2 * reach
    share = 3 / 4 if state.view == "surface" else 1 / 2  # so that the far side of the hollow shows
    return (1 - share) * anchor + share * other, reach


def _is_bowl(
    experiment: Experiment, runner: JobRunner, start: Array, lowest: Array, axes: Sequence[int]
) -> bool:
    """Whether f is about as high opposite the start, across the minimum. Long steps then land there."""
    if experiment.problem.costly:
        return False
    points = np.column_stack([lowest, start, 2 * lowest - start])[list(axes)]
    key = "opposite", experiment.problem, experiment.bounds, lowest.tobytes(), axes, points.tobytes()
    bottom, near, far = runner.get(
        Job(key, lambda _: jobs.slice_costs(experiment, lowest, axes, points, quiet))
    )
    return bool(1 / _LOPSIDED < (far - bottom) / (near - bottom) < _LOPSIDED)


def _extent(experiment: Experiment, shown: Sequence[Trace], coordinate: int) -> Span:
    """Of the paths, but not on a black box, where each new window would cost calls."""
    values = [
        trace.result.path.points[coordinate]
        for trace in shown
        if not (trace.result.diverged[0] or experiment.problem.costly)
    ]
    known = np.concatenate([[experiment.start[coordinate]], *values])
    return float(np.fmin.reduce(known)), float(np.fmax.reduce(known))


def _field_job(state: ViewState, through: Array, spans: tuple[Span, Span], wide: bool) -> Job[Field]:
    """A wide field reaches past the spans, since a plot in true proportion does so to fill its panel."""
    experiment, coordinates = state.experiment, state.coordinates
    rows = experiment.problem.samples.count if experiment.problem.samples else 1
    finer = [
        grid for grid in (*_GRIDS[1:], *[_WIDE_GRID] * wide) if rows * math.prod(grid) <= _MOST_RESIDUALS
    ]
    grids = [_GRIDS[0], *([] if experiment.problem.costly else finer[-1:])]
    if wide:
        (left, right), (bottom, top) = spans
        across = max(_WIDEST * (top - bottom) - (right - left), 0) / 2
        up = max(_TALLEST * (right - left), 1.1 * (top - bottom)) / 2 - (top - bottom) / 2
        spans = (left - across, right + across), (bottom - up, top + up)

    keeper = OutputKeeper(experiment, coordinates)

    def compute(progress: Progress[Field]) -> Field:
        fields = [Field("cost", np.array(spans[0]), np.array(spans[1]), np.full((2, 2), np.nan), True)]
        for counts in grids:
            x, y = (np.linspace(*span, count) for span, count in zip(spans, counts, strict=True))
            points = np.array(np.meshgrid(x, y)).reshape(2, -1)
            values = jobs.slice_costs(
                keeper.experiment, through, coordinates, points, lambda _: progress(lambda: fields[-1])
            )
            values, maximised = values.reshape(len(y), len(x)), experiment.problem.maximize
            field = Field("cost", x, y, values, continuous=True, maximised=maximised)
            fields.append(keeper.added_to(field, points))
        return fields[-1]

    others = np.delete(through, coordinates).tobytes()
    key = "field", experiment.problem, experiment.bounds, others, coordinates, spans, keeper.names
    return Job(key, compute, experiment.problem, math.prod(grids[0]), "the landscape")


def section(
    state: ViewState, runner: JobRunner, through: Array, span: Span, shift: float = 0.0
) -> tuple[Array, Array]:
    """Points across the span along the first coordinate, and the cost `shift` further on."""
    x = np.linspace(*span, _CURVE_POINTS[state.experiment.problem.costly])
    return x, runner.get(jobs.slice_job(state.experiment, through, state.coordinates[0], x + shift))


def _track(trace: Trace, state: ViewState) -> Curve:
    """The first run's path, up to the cursor. Iterates that do not follow one another are not joined."""
    result, (i, j) = trace.result, state.coordinates
    upto = slice(None if state.cursor is None else path_index(result, state.cursor) + 1)
    points, iterations = result.path.points[:, upto], result.path.iterations[upto]
    signed = result.experiment.problem.signed
    x, y = points[i], points[j] if len(points) > 1 else signed(result.costs[iterations, 0])
    if not _is_thinned(trace):
        return Curve(trace.label, x, y, trace.ink, trace.stroke, is_path=True)
    if state.cursor is None:
        x, y = np.append(x, result.x[i]), np.append(y, result.x[j] if len(points) > 1 else result.value)
    return Curve(trace.label, x, y, trace.ink, "points", is_path=True)


def _is_thinned(trace: Trace) -> bool:
    path = trace.result.path
    if len(path.iterations) == 1:  # the run may have ended before the next iterate to be kept
        return not np.array_equal(trace.result.x, path.points[:, 0])
    return bool(path.iterations[-1] >= len(path.iterations))


def landscape(state: ViewState, runner: JobRunner, from_above: bool = True) -> tuple[Plot, str]:
    """The plot, and sentences on what it leaves out."""
    experiment, (i, j) = state.experiment, state.coordinates
    problem, shown, lowest = experiment.problem, traces(state, runner), lowest_point(state, runner)
    curves = [_track(trace, state) for trace in shown]
    path = curves[-1]
    marks = [Mark("start", path.x[0], path.y[0], Ink.STRONG, "○")]
    here = Mark("", path.x[-1], path.y[-1], path.ink)
    span = window(state, runner, i, shown)
    across = Axis(problem.names[i], span=span)
    known = problem.minimiser is not None and not experiment.subject_to
    name = facing(problem, "best" if problem.costly else "minimum" if known else "lowest found")
    if problem.n == 1:
        x, f = section(state, runner, experiment.x0, span)
        if lowest is not None:
            marks.append(Mark(name, lowest[0], float(np.interp(lowest[0], x, f)), Ink.GOOD, "✚"))
        curves = [Curve("f", x, f, Ink.MUTED), *(curve for curve in curves if curve.ink != Ink.REFERENCE)]
        hops = [
            Mark("", *at, Ink.MAIN, "•")
            for at in zip(path.x[1:_MOST_HOPS], path.y[1:_MOST_HOPS], strict=True)
        ]
        title = f"f and the iterates by {across.label}"
        plot = Plot(title, across, f_axis(f), curves, (*hops, *marks, here))
        plot, note = with_constraints(plot, experiment, experiment.x0, (i,))
        return plot, note + pins_left_out(state)
    through = focus(state, runner)[0] if state.cursor is not None or lowest is None else lowest
    up = Axis(problem.names[j], span=(up_span := window(state, runner, j, shown)))
    shape = (span[1] - span[0]) / (up_span[1] - up_span[0] or math.inf)
    # A black box's few calls are not spent outside the window.
    square = from_above and not problem.costly and 1 / _SHARED_SCALE <= shape <= _SHARED_SCALE
    field = runner.get(_field_job(state, through, (span, up_span), square))
    if lowest is not None:
        marks.append(Mark(name, lowest[i], lowest[j], Ink.GOOD, "✚"))
    title, cut = f"landscape: {up.label} against {across.label}", held_fixed(experiment, through, i, j)
    cut += pins_left_out(state)
    if _is_thinned(shown[-1]):
        kept = shown[-1].result.path.iterations
        cut += (
            f" One iterate in {kept[1]:,} is drawn." if len(kept) > 1 else " Only the path's ends are drawn."
        )
    plot = Plot(title, across, up, curves, (*marks, here), field=field, square=square)
    plot, note = with_constraints(plot, experiment, through, (i, j))
    return plot, note + cut


def f_axis(f: Array, label: str = "f") -> Axis:
    """It fits these values of f alone, and not the lines that are drawn over them."""
    known = f[np.isfinite(f)]
    if not known.size:
        return Axis(label)
    low, high = float(known.min()), float(known.max())
    return Axis(label, span=(low - (high - low) / 20, high + (high - low) / 20))


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    plot, cut = landscape(state, runner)
    hint = "Click, or use the arrows, to move the start." + " c changes the slice." * (
        state.experiment.problem.n > 2
    )
    return Sheet((plot,), cut.strip(), hint=hint, shorter=SHORTER_NAMES)


def click(state: ViewState, runner: JobRunner, x: float, y: float) -> ViewState:
    experiment, start = state.experiment, state.experiment.x0.copy()
    for coordinate, value in zip(state.coordinates[: len(start)], (x, y), strict=False):
        anchor = (state.anchor or experiment.start)[coordinate]
        digits = 3 + max(0, round(math.log10(abs(value / (value - anchor))))) if 0 != value != anchor else 17
        start[coordinate] = float(f"{value:.{digits}g}")
    start = experiment.variables.clip(start)
    moved = checked(replace(experiment, start=tuple(start.tolist())))
    return replace(state, experiment=moved, anchor=state.anchor or experiment.start)


def nudge(state: ViewState, runner: JobRunner, right: int, up: int) -> ViewState:
    at, stepped = [], logarithmic(state, runner)
    for coordinate, count in zip(state.coordinates[: state.experiment.problem.n], (right, up), strict=False):
        low, high = window(*stepped, coordinate)
        start, move = state.experiment.start[coordinate], count * (high - low) / _NUDGES
        logged = state.experiment.problem.names[coordinate] in (state.experiment.log or ())
        at.append(start * math.exp(move) if logged else start + move)
    return click(state, runner, at[0], at[-1])
