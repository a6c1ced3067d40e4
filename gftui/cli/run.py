"""gftui run."""

from dataclasses import replace

import numpy as np

from core.errors import FunctionError
from core.experiment import Experiment
from core.notation import counted, number, point
from core.result import Result
from gftui import jobs
from gftui.cli import output
from gftui.cli.meter import INTERRUPTED, Meter
from gftui.cli.opening import Arguments, opened, save_if_asked
from gftui.plot.numbers import strict_json
from gftui.plot.picture import Words
from gftui.plot.spec import Ink
from gftui.plot.table import table_lines
from gftui.scene import Scene
from gftui.study import Immediate
from gftui.views import VIEWS
from gftui.wording import headline, named, parting, verdict


def run_command(arguments: Arguments) -> int:
    output.check_exports(arguments)
    with opened(arguments) as scene:
        save_if_asked(scene, arguments)
        experiment, job, study = scene.experiment, jobs.run(scene.experiment), Immediate()
        meter = Meter(experiment.problem, job.calls, _share)
        try:
            with meter:
                result = study.values[job.key] = job.compute(meter)
        except (KeyboardInterrupt, FunctionError) as error:
            return _cut_short(experiment, meter, error, arguments)
        if "json" in arguments:
            print(strict_json(_fields(experiment, result)))
        else:
            output.say(_summary(experiment, result))
        _draw(scene, study, arguments)
        return int(result.status == "failed")


def _share(result: Result) -> tuple[float, float]:
    experiment = result.experiment
    if experiment.descends:
        return result.iterations / max(experiment.steps, 1), result.best_cost
    return (
        result.costs.shape[1] - 1 + result.evaluations / experiment.solver_budget
    ) / experiment.run_count, result.best_cost


def _draw(scene: Scene, study: Immediate, arguments: Arguments) -> None:
    if "json" in arguments and "export" not in arguments:
        return
    # The explorer opens with the error panel beside the cost, but here that would be calls unasked for.
    view = "cost" if scene.view == Scene.view and "view" not in arguments else scene.view
    sheet = VIEWS[view].draw(scene, study)
    if "json" not in arguments:
        output.show(sheet, arguments)
    output.export_if_asked(sheet, scene.experiment, arguments)


def _cut_short(
    experiment: Experiment, meter: Meter[Result], error: BaseException, arguments: Arguments
) -> int:
    """Report what there is. A failure is raised again, for its message and exit code."""
    failed, problem = isinstance(error, FunctionError), experiment.problem
    if problem.calls:
        problem.calls.cancel()
    message = str(error) if failed else f"Interrupted. {parting(problem)}".strip()
    result = meter.latest and replace(
        meter.latest(), status="failed" if failed else "interrupted", message=message
    )
    if result and problem.calls and problem.calls.best and not experiment.noise:
        result = replace(result, best_cost=problem.calls.best[0], best_x=problem.calls.best[1])
    if "json" in arguments:
        cost, x = (problem.calls and problem.calls.best) or (None, None)
        bare: dict[str, object] = {
            "names": problem.names,
            "x": x,
            "cost": cost,
            "best_x": x,
            "best_cost": cost,
            "iterations": 0,
        }
        bare |= {"status": "failed" if failed else "interrupted", "message": message}
        bare |= {
            "evaluations": problem.calls.made if problem.calls else 0,
            "history": {"cost_mean": [], "cost_std": []},
        }
        print(strict_json(_fields(experiment, result) if result else bare))
    elif not failed:
        output.say(_summary(experiment, result) if result else [[(message, Ink.WARNING)]])
    if failed:
        raise error
    return INTERRUPTED


def _fields(experiment: Experiment, result: Result) -> dict[str, object]:
    problem = experiment.problem
    fields: dict[str, object] = {
        "reading": problem.reading,
        "names": problem.names,
        "method": experiment.method,
    }
    fields |= {
        name: getattr(experiment, name) if experiment.uses(name) else None for name in ("delta", "alpha")
    }
    fields |= {} if result.delta is None else {"delta": result.delta}
    names = "x cost best_x best_cost status message iterations evaluations extra_evaluations"
    fields |= {name: getattr(result, name) for name in names.split()}
    fields |= {"runs": len(result.diverged), "diverged": result.diverged.sum()}
    if calls := problem.calls:
        fields |= {"failed_calls": calls.failed, "replayed_calls": calls.replayed}
        fields["journal"] = calls.journal_path and str(calls.journal_path)
    if problem.fit:
        fields |= vars(problem.fit.summary(result.x)) | {
            "columns": [problem.fit.response, *problem.fit.predictors]
        }
    return fields | {"history": {"cost_mean": result.mean, "cost_std": result.std}}


def _summary(experiment: Experiment, result: Result) -> list[Words]:
    problem, runs = experiment.problem, len(result.diverged)
    lines: list[Words] = [[(headline(experiment), Ink.STRONG)]]
    if named(problem) and not problem.calls:
        lines.append([(f"f = {problem.reading}", Ink.MUTED)])
    lines.append(verdict(result.status, result.message))
    facts = {
        "first run"
        if runs > 1
        else "end": f"f = {number(result.cost, 8)} at {point(problem.names, result.x, 8, 12)}"
    }
    if not np.array_equal(result.best_x, result.x) and number(result.best_cost) != number(result.cost):
        facts["best"] = f"f = {number(result.best_cost, 8)} at {point(problem.names, result.best_x, 8, 12)}"
    if result.delta is not None:
        facts["δ"] = point(problem.names, result.delta, 2)
    facts["work"] = f"{counted(result.iterations, 'iteration')}, {counted(result.evaluations, 'evaluation')}"
    facts["work"] += f", and {result.extra_evaluations:,} to record and check" * bool(
        result.extra_evaluations
    )
    if (calls := problem.calls) and calls.replayed:
        facts["work"] += f" ({calls.replayed:,} replayed)"
    if calls and calls.failed:
        facts["failed"] = f"{counted(calls.failed, 'call')}. The last: {calls.last_failure}"
    table: list[Words] = []
    if problem.fit:
        from gftui.views.fit import parameter_table

        fit = problem.fit.summary(result.x)
        facts.pop("end", None)
        size = f"{counted(fit.rows, 'row')}, {fit.degrees_of_freedom:,} degrees of freedom"
        facts["fit"] = f"residual sum of squares {number(fit.rss, 10)}, {size}"
        table = table_lines(parameter_table(problem.names, result.x, fit), digits=8)
    width = max(map(len, facts)) + 2
    return [
        *lines,
        *([(name.ljust(width), Ink.MUTED), (fact, Ink.TEXT)] for name, fact in facts.items()),
        *table,
    ]
