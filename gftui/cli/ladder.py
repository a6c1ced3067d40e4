"""gftui grad, with several methods or δ: a convergence table for each method and variable."""

import re
from dataclasses import replace
from itertools import product

import numpy as np

from core.analysis.convergence import RUNGS, convergence, decades, references
from core.derivatives import gradient_calls
from core.methods.descent.estimators import ESTIMATORS, Differences
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.notation import point
from gftui.cli import output
from gftui.cli.meter import Meter
from gftui.cli.opening import Arguments
from gftui.messages.convergence import explain_convergence, explain_reference
from gftui.messages.phrases import headline
from gftui.plot.numbers import strict_json
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink, Sheet, Table
from gftui.plot.table import table_lines
from gftui.session.settings import revised
from gftui.views.convergence import COLUMNS, row

MAX_ROWS = 10_000
_ALONG_AXES = {n: e for n, e in ESTIMATORS.items() if isinstance(e, Differences) and not e.distribution}


def asks_for_table(arguments: Arguments) -> bool:
    several = any(len(_listed(arguments, name)) > 1 for name in ("method", "delta"))
    return several or "convergence" in arguments or "export" in arguments


def _listed(arguments: Arguments, name: str) -> list[str]:
    """In 0,001 the comma is a decimal one, which the setting's own parser has words for."""
    text = str(arguments.get(name, ""))
    return [text] if re.fullmatch(r"0,\d+(e-?\d+)?", text) else text.replace(",", " ").split()


def _estimators(experiment: Experiment, arguments: Arguments) -> dict[str, Differences]:
    names = [revised(experiment, {"method": word}).method.name for word in _listed(arguments, "method")]
    if other := next((name for name in names if name not in _ALONG_AXES), None):
        raise InputError(f"A table compares {', '.join(_ALONG_AXES)}, not {other}.")
    return {name: _ALONG_AXES[name] for name in names or ["forward"]}


def _deltas(experiment: Experiment, arguments: Arguments) -> list[float]:
    deltas = {revised(experiment, {"delta": word}).delta for word in _listed(arguments, "delta")}
    if "auto" in deltas:
        raise InputError("A table takes numbers for δ, not auto.")
    return sorted(map(float, deltas), reverse=True)


def print_tables(experiment: Experiment, arguments: Arguments) -> None:
    problem, x = experiment.problem, experiment.x0
    estimators, given = _estimators(experiment, arguments), _deltas(experiment, arguments)
    whole = not given or (len(given) == 1 and "convergence" in arguments)
    rungs = RUNGS if whole else len(given)
    if len(estimators) * problem.n * rungs > MAX_ROWS:
        raise InputError(f"A table has at most {MAX_ROWS:,} rows: methods × variables × values of δ.")
    calls = problem.n * sum(e.stencil.evaluations(rungs) + e.stencil.imaginary for e in estimators.values())
    if experiment.budget is not None and experiment.budget <= calls:
        raise InputError(f"This table needs a budget above {calls:,} calls.")
    output.check_exports(arguments)
    sizes = np.maximum(abs(x), experiment.variables.scale)
    ladders = [decades(size, *given) if whole else np.array(given) for size in sizes]
    checked = replace(experiment, method=estimators.get("complex-step", experiment.method))
    with (
        Meter(problem, experiment.budget or calls + gradient_calls(problem) * problem.n),
        np.errstate(all="ignore"),
    ):
        truths = references(
            checked, x, list(range(problem.n)), experiment.budget and experiment.budget - calls
        )
        found = {
            (i, name): convergence(experiment, estimators[name].stencil, x, i, ladders[i], truths[i])
            for i, name in product(range(problem.n), estimators)
        }
    rows = {
        (i, name): tuple((problem.names[i], name, *row(rung, truths[i])) for rung in ladder)
        for (i, name), ladder in found.items()
    }
    table = Table(("variable", "method", *COLUMNS), sum(rows.values(), ()))
    output.export_if_asked(Sheet((), table=table), headline(experiment), arguments)
    if "json" in arguments:
        entries = [
            {"variable": problem.names[i], "method": name, "reference": truths[i].slope, **rung._asdict()}
            for (i, name), ladder in found.items()
            for rung in ladder
        ]
        print(strict_json({"reading": problem.reading, "names": problem.names, "x": x, "rows": entries}))
        return
    lines: list[Words] = [[(f"{problem.reading} at {point(problem.names, x, 12)}", Ink.STRONG)]]
    for (i, name), ladder in found.items():
        heading = f"{name} along {problem.names[i]}, where the slope is {explain_reference(truths[i])}"
        lines += [
            [],
            [(heading, Ink.STRONG)],
            *table_lines(Table(COLUMNS, tuple(r[2:] for r in rows[i, name]))),
        ]
        lines.append([(explain_convergence(estimators[name].stencil, ladder), Ink.MUTED)])
    output.say(lines)
