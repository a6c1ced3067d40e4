"""What `gftui run` says of a result, to a program and to a person."""

import numpy as np

from core.analysis.fit_summary import Uncertainty, has_summary, summarise_result
from core.analysis.likelihood import LikelihoodErrors
from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.notation import counted, number, point
from core.model.problem import BlackBox, Problem
from core.model.result import Result
from core.model.verdict import Verdict
from gftui.messages import fits, likelihood
from gftui.messages.constraints import state_of
from gftui.messages.phrases import headline, named, outputs_in_words, why_this_start
from gftui.messages.verdicts import Message, explain
from gftui.plot.picture import Words, verdict_words
from gftui.plot.sheet import Ink, Table
from gftui.plot.table import table_lines


def _verdict_fields(verdict: Verdict, message: Message) -> dict[str, object]:
    found = {"status": verdict.status, "reason": verdict.reason, "suggestion": verdict.suggestion or None}
    return {**found, "message": str(message)}


def call_fields(calls: BlackBox | None) -> dict[str, object]:
    if calls is None:
        return {}
    return {
        "failed_calls": calls.failed,
        "exceptions": calls.exceptions,
        "warnings": list(map(str, calls.warnings)),
        "replayed_calls": calls.replayed,
        "repeated_calls": calls.repeated,
        "journal": calls.journal_path and str(calls.journal_path),
    }


def _output_fields(problem: Problem, x: Array, best_x: Array) -> dict[str, object]:
    if (calls := problem.black_box) is None:
        return {}
    return {"outputs": calls.outputs_at(x) or None, "best_outputs": calls.outputs_at(best_x) or None}


def bare_fields(problem: Problem, verdict: Verdict, message: Message) -> dict[str, object]:
    """Of a run that ended before its first iteration."""
    cost, x = (problem.black_box and problem.black_box.best) or (None, None)
    found: dict[str, object] = {"names": problem.names, "x": x, "cost": cost, "best_x": x, "best_cost": cost}
    found |= (
        _verdict_fields(verdict, message)
        | {"history": {"cost_mean": [], "cost_std": []}}
        | call_fields(problem.black_box)
    )
    found |= {} if x is None else _output_fields(problem, x, x)
    return found | {"iterations": 0, "evaluations": problem.black_box.made if problem.black_box else 0}


def fields_of(experiment: Experiment, result: Result, message: Message) -> dict[str, object]:
    problem = experiment.problem
    fields: dict[str, object] = {"reading": problem.reading, "names": problem.names}
    fields["method"] = experiment.method.name
    for name in ("delta", "alpha"):
        fields[name] = getattr(experiment, name) if experiment.uses(name) else None
    fields |= {} if result.delta is None else {"delta": result.delta}
    names = "x best_x iterations evaluations extra_evaluations"
    fields |= {name: getattr(result, name) for name in names.split()}
    fields |= {"cost": result.value, "best_cost": problem.signed(result.best_cost)}
    fields |= _verdict_fields(result.verdict, message)
    fields |= {"runs": len(result.diverged), "diverged": result.diverged.sum()}
    fields |= call_fields(problem.black_box) | _output_fields(problem, result.x, result.best_x)
    if experiment.subject_to:
        fields |= {
            "violation": result.violation,
            "constraints": [each._asdict() for each in result.constraints],
        }
    if has_summary(result):
        summary = summarise_result(result)
        names = "rss rows degrees_of_freedom" + " chi_squared r_squared" * bool(problem.fit)
        fields |= summary.arrays | {name: getattr(summary, name) for name in names.split()}
    if problem.fit:
        fields["columns"] = [problem.fit.response, *problem.fit.predictors]
        fields |= {"rows_left_out": problem.rows_left_out, "data_notes": problem.data_notes}
    return fields | {"history": {"cost_mean": problem.signed(result.mean), "cost_std": result.std}}


def pin_fields(pins: list[tuple[str, Experiment, Result]]) -> list[dict[str, object]]:
    return [
        {"label": label} | fields_of(pin, result, explain(result, "command line"))
        for label, pin, result in pins
    ]


def pin_lines(pins: list[tuple[str, Experiment, Result]]) -> list[Words]:
    """As for the run itself, the numbers are those of a random method's first run."""
    rows = tuple((label, r.value, r.iterations, r.evaluations, r.status) for label, _, r in pins)
    return table_lines(Table(("pin", "f", "iterations", "evaluations", "status"), rows), 8) if rows else []


def summary_of(
    experiment: Experiment, result: Result, message: Message, errors: LikelihoodErrors | None = None
) -> list[Words]:
    problem, runs = experiment.problem, len(result.diverged)
    lines: list[Words] = [[(headline(experiment), Ink.STRONG)]]
    if named(problem) and not problem.costly:
        lines.append([(f"f = {problem.reading}", Ink.MUTED)])
    lines.append(verdict_words(result.verdict.grade, message))
    end = "first run" if runs > 1 else "end"
    facts = {end: f"f = {number(result.value, 8)} at {point(problem.names, result.x, 8, 12)}"}
    if why := why_this_start(experiment):
        facts = {"start": f"{point(problem.names, experiment.start)}. {why}.", **facts}
    if outputs := outputs_in_words(problem, result.x):
        facts["outputs"] = outputs
    if not np.array_equal(result.best_x, result.x) and number(result.best_cost) != number(result.cost):
        best = problem.signed(result.best_cost)
        facts["best"] = f"f = {number(best, 8)} at {point(problem.names, result.best_x, 8, 12)}"
        if outputs := outputs_in_words(problem, result.best_x):
            facts["best"] += f", where {outputs}"
    if result.constraints:
        facts["violation"] = number(result.violation, 3)
    if result.delta is not None:
        facts["δ"] = point(problem.names, result.delta, 2)
    facts["work"] = f"{counted(result.iterations, 'iteration')}, {counted(result.evaluations, 'evaluation')}"
    if result.extra_evaluations:
        facts["work"] += f", and {result.extra_evaluations:,} to record and check"
    if (calls := problem.black_box) and calls.replayed:
        facts["work"] += f" ({calls.replayed:,} replayed)"
    if calls and calls.repeated:
        facts["work"] += f"; {calls.repeated:,} repeated as a check"
    if calls and calls.last_failure and "\n" in calls.last_failure:  # the message has only its first line
        facts["failed"] = calls.last_failure
    table: list[Words] = []
    if errors or has_summary(result):
        from gftui.views.fit import parameter_table

        summary, about = _of_likelihood(errors, result) if errors else _of_fit(result)
        facts.pop("end", None)
        facts |= {name: fact for name, fact in about.items() if fact}
        table = table_lines(parameter_table(problem.names, result.x, summary))
    return lines + fact_lines(facts) + table + _constraint_lines(result)


def fact_lines(facts: dict[str, str]) -> list[Words]:
    width = max(map(len, facts)) + 2
    return [[(name.ljust(width), Ink.MUTED), (fact, Ink.TEXT)] for name, fact in facts.items()]


def _of_fit(result: Result) -> tuple[Uncertainty, dict[str, str]]:
    problem, summary = result.experiment.problem, summarise_result(result)
    return summary, {
        "data": fits.size(summary, problem.fit),
        "left out": fits.left_out(problem.rows_left_out),
        "assumed": "; ".join(problem.data_notes),
        "fit": fits.quality(summary),
        "errors": fits.about_errors(result, summary),
        "correlations": fits.strongest_correlations(problem.names, summary),
        "undetermined": fits.undetermined(problem.names, summary),
    }


def _of_likelihood(errors: LikelihoodErrors, result: Result) -> tuple[Uncertainty, dict[str, str]]:
    problem = result.experiment.problem
    return errors.uncertainty, {
        "f": number(result.value, 8),
        "errors": likelihood.about_errors(errors, problem),
        "correlations": fits.strongest_correlations(problem.names, errors.uncertainty),
        "undetermined": likelihood.undetermined(errors, problem),
    }


def error_fields(errors: LikelihoodErrors | None, problem: Problem) -> dict[str, object]:
    if errors is None:
        return {}
    about = {"error_evaluations": errors.evaluations, "errors_note": likelihood.about_errors(errors, problem)}
    return {**errors.uncertainty.arrays, **about}


def _constraint_lines(result: Result) -> list[Words]:
    width = max((len(each.constraint) for each in result.constraints), default=0) + 2
    return [
        [(each.constraint.ljust(width), Ink.MUTED), (state_of(each), Ink.TEXT if each.met else Ink.WARNING)]
        for each in result.constraints
    ]
