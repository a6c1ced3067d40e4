"""Along one coordinate: the tangent and the secant, and the estimated derivative against the exact one."""

import numpy as np

from core.notation import number
from core.problem import Array
from gftui import jobs
from gftui.plot.spec import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.scene import Scene
from gftui.study import Job, Study
from gftui.views.common import along_axes, difference, focus, held_fixed, left_out
from gftui.views.landscape import Span, padded, section, window

_SECANT_POINTS = np.array([-1.0, 0.0, 1.0])  # in δs


def exact_slopes(scene: Scene, study: Study, through: Array, x: Array) -> Array | None:
    problem, i = scene.experiment.problem, scene.coordinates[0]

    def compute(_: object) -> Array | None:
        points = np.repeat(through[:, None], len(x), axis=1)
        points[i] = x
        with np.errstate(all="ignore"):
            return problem.gradient(points)[i].copy() if problem.gradient else None

    return study.get(Job(("slopes", problem, i, np.delete(through, i).tobytes(), x.tobytes()), compute))


def secant(scene: Scene, study: Study, at: Array) -> tuple[Array, Array, float]:
    """x − δ, x and x + δ, their costs, and the estimate of the slope."""
    i = scene.coordinates[0]
    estimator, delta = difference(scene, study, i)
    x = at[i] + delta * _SECANT_POINTS
    f = study.get(jobs.slice_job(scene.experiment, at, i, x), whole=True)
    with np.errstate(all="ignore"):
        return x, f, float((f[1 + estimator.ahead] - f[1 - estimator.behind]) / (estimator.span * delta))


def secant_plot(scene: Scene, study: Study, at: Array, span: Span) -> Plot:
    i = scene.coordinates[0]
    estimator, _ = difference(scene, study, i)
    (x, f), (probes, costs, slope) = section(scene, study, at, span), secant(scene, study, at)
    ends, true = np.array(span), exact_slopes(scene, study, at, at[i : i + 1])
    rear, front = 1 - estimator.behind, 1 + estimator.ahead
    curves = [Curve("f", x, f, Ink.SECOND)]
    with np.errstate(all="ignore"):
        if true is not None:
            curves.append(Curve("tangent", ends, costs[1] + true * (ends - at[i]), Ink.REFERENCE, "dashed"))
        curves.append(Curve("secant", ends, costs[rear] + slope * (ends - probes[rear])))
    marks = [
        Mark(name, probes[k], costs[k], Ink.STRONG, "◆")
        for k, name in ((rear, "−δ"), (front, "+δ"))
        if k != 1
    ]
    known, name = f[np.isfinite(f)], scene.experiment.problem.names[i]
    up = Axis("f", span=padded(float(known.min()), float(known.max())) if known.size else None)
    here = Mark("", at[i], costs[1])
    return Plot(f"f, tangent and secant by {name}", Axis(name, span=span), up, tuple(curves), (*marks, here))


def draw(scene: Scene, study: Study) -> Sheet:
    experiment, i = scene.experiment, scene.coordinates[0]
    at, where = focus(scene, study)
    (estimator, delta), (low, high) = difference(scene, study, i), window(scene, study, i)
    # Room for the probes, in steps that let the axis hold still for a while.
    margin = (
        (high - low) / 4 * next((times for times in (1, 2, 4) if times * (high - low) / 4 > 1.1 * delta), 8)
    )
    span = min(low, at[i] - margin), max(high, at[i] + margin)
    x, ahead = section(scene, study, at, span, estimator.ahead * delta)
    _, behind = section(scene, study, at, span, -estimator.behind * delta)
    exact, name = exact_slopes(scene, study, at, x), experiment.problem.names[i]
    with np.errstate(all="ignore"):
        estimate = (ahead - behind) / (estimator.span * delta)
        errors = None if exact is None else estimate - exact
    size = float(np.median(np.nan_to_num(abs(estimate))))
    across, hold = Axis(name, span=span), (experiment.problem, estimator, span, at.tobytes())
    slopes = [] if exact is None else [Curve("exact", x, exact, Ink.REFERENCE, "dashed")]
    slopes.append(Curve(along_axes(estimator).name, x, estimate))
    plots = [
        secant_plot(scene, study, at, span),
        Plot("derivative", across, Axis("derivative", hold=hold, least=1e-3 * size), tuple(slopes)),
    ]
    value = number(secant(scene, study, at)[2], 6)
    note = f"At {where}, {along_axes(estimator).name} estimates the slope as {value}"
    true = exact_slopes(scene, study, at, at[i : i + 1])
    if errors is not None and true is not None:
        zero = Curve("zero", np.array(span), np.zeros(2), Ink.FAINT, "sparse", labelled=False)
        error = Curve("error", x, errors, labelled=False)
        plots.append(
            Plot("estimate − exact", across, Axis("error", hold=hold, least=1e-11 * size), (zero, error))
        )
        note += f"; it is {number(true[0], 6)}"
    return Sheet(tuple(plots), f"{note}.{left_out(experiment)}{held_fixed(experiment, at, i)}")
