"""The estimate on a ladder of δ: its error, its observed order and Richardson's columns."""

import math

from core.analysis.convergence import LEVELS, Reference, Rung, convergence, decades, references
from core.derivatives import gradient_calls
from core.model.notation import number
from gftui.jobs.job import Job, JobRunner
from gftui.jobs.shared import function_key
from gftui.messages.convergence import explain_convergence, explain_orders, explain_reference
from gftui.plot.sheet import Ink, Sheet, Table, Value
from gftui.plot.table import Precise
from gftui.session.view_state import ViewState
from gftui.views.common import difference, focus

COLUMNS = ("δ", "estimate", "error", "order", *(f"R{k + 1} error" for k in range(LEVELS)), "limited by")


def row(rung: Rung, reference: Reference, mark_digits: bool = False) -> tuple[Value, ...]:
    def shown(value: float, digits: int, truth: float | None = None) -> Value:
        return None if math.isnan(value) else Precise.of(value, digits, truth)

    misses = (shown(abs(value - reference.slope), 2) for value in rung.richardson)
    return (
        shown(rung.delta, 6),
        shown(rung.estimate, 15, reference.slope if mark_digits else None),
        shown(rung.error, 2),
        shown(rung.order, 3),
        *misses,
        rung.limit,
    )


def ladder(state: ViewState, runner: JobRunner) -> tuple[list[Rung], Reference]:
    experiment, (x, _), i = state.experiment, focus(state, runner), state.coordinates[0]
    (estimator, delta), problem = difference(state, runner, i), experiment.problem
    stencil, deltas = estimator.stencil, decades(max(abs(x[i]), experiment.variables.scale[i]), delta)
    key = function_key(experiment), x.tobytes(), i, stencil.imaginary
    [reference] = runner.get(
        Job(("reference", key), lambda _: references(experiment, x, [i]), problem, gradient_calls(problem))
    )
    job = Job(
        ("convergence", key, stencil, deltas[0]),
        lambda _: convergence(experiment, stencil, x, i, deltas, reference),
        problem,
        stencil.evaluations(len(deltas)),
        "the table",
    )
    return runner.get(job), reference


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    i = state.coordinates[0]
    (rungs, reference), (estimator, delta) = ladder(state, runner), difference(state, runner, i)
    inks = tuple(Ink.MAIN if math.isclose(rung.delta, delta, rel_tol=1e-5) else Ink.TEXT for rung in rungs)
    name, orders = state.experiment.problem.names[i], explain_orders(estimator.stencil)
    slope = f"The slope along {name} is {explain_reference(reference)}."
    note = f"{slope} {explain_convergence(estimator.stencil, rungs)}"
    shorter = {slope: f"∂f/∂{name} = {number(reference.slope, 9)}.", f" {orders}": ""}
    hint = "c takes the next variable." if state.experiment.problem.n > 1 else "d and D move the ladder."
    rows = tuple(row(rung, reference, mark_digits=True) for rung in rungs)
    return Sheet((), note, Table(COLUMNS, rows, inks, ladder=True), hint, shorter=shorter)
