"""gftui grad."""

from dataclasses import replace

import numpy as np

from core.analysis.gradient_report import GradientReport, report_gradient
from core.derivatives import gradient_calls
from core.methods.solver import AUTO
from core.model.errors import FunctionError, InputError
from core.model.experiment import Experiment
from core.model.notation import counted, number, point
from gftui.cli import output
from gftui.cli.ladder import asks_for_table, print_tables
from gftui.cli.matrices import Matrices, usual_calls
from gftui.cli.meter import Meter
from gftui.cli.opening import Arguments, opened
from gftui.cli.report import call_fields
from gftui.messages.verdicts import explain_gradient, failures
from gftui.plot.numbers import strict_json
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink, Table, Value
from gftui.plot.table import table_lines
from gftui.session.settings import USUAL_DESCENT


def grad_command(arguments: Arguments) -> int:
    tabulated = asks_for_table(arguments)
    lists = ("method", "delta") if tabulated else ()
    settings = {name: value for name, value in arguments.items() if name not in lists}
    with opened(settings, move_start=False) as state:
        experiment, problem = replace(state.experiment, subject_to=None), state.experiment.problem
        if "delta" not in arguments:
            experiment = replace(experiment, delta="auto")
        if "method" not in arguments:
            experiment = replace(experiment, method=AUTO if experiment.delta == "auto" else USUAL_DESCENT)
        with_hessian, is_automatic = "hessian" in arguments, experiment.method is AUTO and not tabulated
        if with_hessian and not is_automatic:
            raise InputError("--hessian chooses its own steps, so it takes no --method, --delta or table.")
        try:
            if tabulated:
                print_tables(experiment, arguments)
                return 0
            usual = usual_calls(problem.n, False, with_hessian) or gradient_calls(problem) * problem.n
            with Meter(problem, experiment.budget or usual):
                matrices = Matrices(experiment, with_hessian) if is_automatic else None
                has_cost = not matrices or matrices.gradient
                found = (
                    report_gradient(experiment, matrices.gradient if matrices else None) if has_cost else None
                )
        except KeyboardInterrupt:
            return output.interrupted(problem, arguments)
        if (calls := problem.black_box) and calls.failed and found and np.isnan(found.gradient).all():
            raise FunctionError(f"No slope could be found: {failures(calls, in_full=True)}")
        _show(experiment, found, matrices or None, "json" in arguments)
        return 0


def _show(
    experiment: Experiment, found: GradientReport | None, matrices: Matrices | None, as_json: bool
) -> None:
    """There is no gradient for outputs that make no cost."""
    problem = experiment.problem
    if found and not (matrices and matrices.caveats):
        message = explain_gradient(found, experiment, "command line")
    else:
        message = f"{matrices and matrices.caveats} {failures(problem.black_box)}".strip()
    if as_json:
        fields: dict[str, object] = {"reading": problem.reading, "names": problem.names, "x": experiment.x0}
        fields |= (_fields(found) if found else {}) | (matrices.fields() if matrices else {})
        print(strict_json(fields | call_fields(problem.black_box) | {"message": message}))
        return
    spent = counted(matrices.evaluations if matrices else found.evaluations if found else 0, "evaluation")
    where = f"at {point(problem.names, experiment.start, 12)}"
    if found:
        spent += f", and {found.extra_evaluations:,} to find the error" * bool(found.extra_evaluations)
        where = f"f = {number(found.automatic.cost, 12)} {where}"
    lines: list[Words] = [
        [(problem.reading, Ink.STRONG)],
        [(f"{where}; {experiment.method} took {spent}", Ink.TEXT)],
    ]
    lines += (_table(experiment, found) if found else []) + (matrices.lines() if matrices else [])
    output.say(lines + [[(message, Ink.WARNING)]] * bool(message))


def _fields(found: GradientReport) -> dict[str, object]:
    automatic = found.automatic
    fields: dict[str, object] = {"cost": automatic.cost}
    fields |= {name: value for name, value in vars(found).items() if name not in ("automatic", "variable")}
    fields |= {name: getattr(automatic, name) for name in ("noise", "left", "right", "forward_delta")}
    return fields | {"central_delta": automatic.delta, "suggestion": found.suggestion or None}


def _table(experiment: Experiment, found: GradientReport) -> list[Words]:
    automatic, problem = found.automatic, experiment.problem
    columns: dict[str, list[Value]] = {"variable": list(problem.names), "gradient": found.gradient.tolist()}
    rough = {"error": found.error}
    if found.exact is not None and experiment.method.name != "exact":
        columns["exact"] = found.exact.tolist()
    rough |= {"δ": found.delta} if experiment.uses("delta") else {}
    rough |= {"best δ central": automatic.delta, "forward": automatic.forward_delta, "noise": automatic.noise}
    columns |= {name: [float(f"{value:.2g}") for value in values] for name, values in rough.items()}
    columns["status"] = list(found.status)
    return table_lines(Table(tuple(columns), tuple(zip(*columns.values(), strict=True))), digits=12)
