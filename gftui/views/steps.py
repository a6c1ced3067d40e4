"""One iteration up close: where f was probed, and the estimated direction against the true one."""

from dataclasses import replace

import numpy as np

from core.methods.descent.estimators import Differences
from core.methods.descent.rules import RULES
from core.model.arrays import Array
from core.model.notation import number
from core.model.result import Result
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.messages.phrases import facing
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet, Stroke
from gftui.session.view_state import ViewState
from gftui.views.common import difference, path_index
from gftui.views.landscape import SHORTER_NAMES, landscape
from gftui.views.slope import secant_plot

_HINT = "Space plays; ← → step."
_ARROW = 1.6  # in δs
_TURN = np.linspace(0, 2 * np.pi, 65)
_CIRCLE = Curve("one δ away", np.cos(_TURN), np.sin(_TURN), Ink.FAINT, "dotted", labelled=False)


def true_gradient(state: ViewState, runner: JobRunner, x: Array) -> Array | None:
    if (gradient := state.experiment.problem.gradient) is None:
        return None
    key = "gradient", state.experiment.problem, x.tobytes()
    return runner.get(Job(key, lambda _: gradient(x[:, None])[:, 0]))


def _probed_at(result: Result, index: int) -> Array:
    """Momentum that looks ahead probes beyond the iterate, by β times its last step."""
    experiment, path = result.experiment, result.path
    x = path.points[:, index]
    looks_ahead = experiment.is_descent and RULES[experiment.rule.name].looks_ahead
    if looks_ahead and index == path.iterations[index] > 0:
        return np.asarray(x + experiment.beta * (x - path.points[:, index - 1]))
    return x


def _probes(state: ViewState, result: Result, index: int) -> list[Mark]:
    """In δs from x."""
    method, directions = state.experiment.method, result.path.directions
    if not isinstance(method, Differences) or method.stencil.imaginary:
        return []
    along = np.eye(2) if directions is None else [directions[list(state.coordinates), index]]
    spots = [side * direction for direction in along for side in method.stencil.moves[::-1]]
    return [Mark("probe" * (not k), x, y, Ink.SECOND, "◆") for k, (x, y) in enumerate(spots)]


def _unit(vector: Array) -> Array:
    vector = vector / abs(vector).max()
    return np.asarray(vector / np.linalg.norm(vector))


def arrow(label: str, tip: Array, ink: Ink, stroke: Stroke = "solid") -> tuple[Curve, Mark]:
    x, y = np.outer(tip, [0, 1])
    return Curve(label, x, y, ink, stroke, labelled=False), Mark(label, x[1], y[1], ink, "•")


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    state = replace(state, cursor=state.cursor or 0)
    experiment, result = state.experiment, runner.get(jobs.run(state.experiment))
    overview, _ = landscape(state, runner)
    path, index = result.path, path_index(result, state.cursor or 0)
    x, iteration = _probed_at(result, index), int(path.iterations[index])
    true = true_gradient(state, runner, x)
    if path.estimates is not None:
        name, uphill = "estimate", path.estimates[:, index]
    else:
        name, uphill = "step", x - path.points[:, min(index + 1, len(path.iterations) - 1)]
    signed = experiment.problem.signed
    cost = number(signed(result.costs[iteration, 0]))
    where = f"Iteration {iteration:,} of {result.iterations:,}: f = {cost}."
    ended = iteration >= result.iterations
    note = where + (" The run ends here." if ended else _comparison(name, signed(uphill), true))
    shorter = SHORTER_NAMES | {where: "", " the true direction": ""}  # the line below the plots has f
    if experiment.problem.n == 1:
        around = max(2.5 * difference(state, runner)[1], 1e-12 * abs(x[0]))
        close_up = secant_plot(
            state, runner, x, state.span(overview.x.label) or (x[0] - around, x[0] + around)
        )
        return Sheet((overview, close_up), note, hint=_HINT, shorter=shorter)
    pair = list(state.coordinates)
    arrows = [arrow(name, -0.8 * _ARROW * _unit(uphill[pair]), Ink.MAIN)]
    if true is not None:
        arrows.insert(0, arrow("true", -_ARROW * _unit(signed(true[pair])), Ink.REFERENCE, "dashed"))
    names = [experiment.problem.names[coordinate] for coordinate in pair]
    probes = _probes(state, result, index)
    reach = 0.9 + max([1.0, *(np.ceil(max(abs(probe.x), abs(probe.y))) for probe in probes)])
    across, up = (Axis(f"{name}, in δs from the iterate", span=(-reach, reach), whole=True) for name in names)
    title = (
        "close-up, in units of δ" if experiment.uses("delta") else facing(experiment.problem, "the way down")
    )
    lines, tips = zip(*arrows, strict=True)
    marks = Mark("", 0, 0, Ink.MAIN), *probes, *tips
    close_up = Plot(title, across, up, (_CIRCLE, *lines), marks, square=True)
    return Sheet((overview, close_up), note, hint=_HINT, shorter=shorter)


def _comparison(name: str, estimate: Array, true: Array | None) -> str:
    if true is None or not np.isfinite([estimate, true]).all():
        return ""
    if len(true) == 1 and name == "estimate":
        return f" The slope is {number(true[0], 6)}, and its estimate {number(estimate[0], 6)}."
    cosine = float(_unit(estimate) @ _unit(true))
    if np.isnan(cosine):
        return " The true slope is 0." if estimate.any() else f" The {name} is 0."
    angle = number(np.degrees(np.arccos(np.clip(cosine, -1, 1))), 2)
    ratio = float(np.hypot.reduce(estimate) / np.hypot.reduce(true))
    length = f", and {number(100 * ratio)}% as long" if name == "estimate" else ""
    return f" The {name} is {angle}° off the true direction{length}."


def nudge(state: ViewState, runner: JobRunner, right: int, up: int) -> ViewState:
    return stepped(state, runner, right + 10 * up)


def stepped(state: ViewState, runner: JobRunner, count: int) -> ViewState:
    """With the cursor moved by so many of the iterates that were kept."""
    result = runner.get(jobs.run(state.experiment))
    kept = result.path.iterations
    index = min(max(path_index(result, state.cursor or 0) + count, 0), len(kept) - 1)
    return replace(state, cursor=int(kept[index]))
