"""Phrases that the explorer and the command line share."""

import re
from collections.abc import Collection, Mapping

from core.model.arrays import Array
from core.model.experiment import DEFINITIONS, Experiment
from core.model.notation import counted, duration, number, point
from core.model.problem import BlackBox, Problem
from gftui.messages.shell import shell_line

SYMBOLS = {name: setting.symbol for name, setting in DEFINITIONS.items() if setting.symbol and setting.needs}
_UNSUITABLE = {
    "minimum": "is a minimum",
    "kink": "is on a kink",
    "no slope": "has no slope",
    "no value": "has no value",
}
_UPWARDS = {
    "minimum": "maximum",
    "minima": "maxima",
    "minimised": "maximised",
    "lowest": "highest",
    "lower": "higher",
    "down": "up",
    "downhill": "uphill",
    "falls": "rises",
    "above": "below",
    "bottom": "top",
    "the cost": "f",
    "cost": "f",
}
TUNED = [name for name, setting in DEFINITIONS.items() if setting.needs and name != "rule"]


def facing(problem: Problem, text: str) -> str:
    """Words about a descent, turned round where f is maximised."""
    if not problem.maximize:
        return text
    turned = {word: other for word, other in _UPWARDS.items() if word not in problem.names}
    return re.sub(rf"(?<![\w-])({'|'.join(turned)})\b", lambda found: turned[found[0]], text)


def gap_label(problem: Problem, label: str) -> str:
    """'cost − minimum' is 'maximum − f' where f is maximised."""
    return " − ".join(facing(problem, label).split(" − ")[::-1]) if problem.maximize else label


def named(problem: Problem) -> str:
    """Its name, unless that is only the formula as it was typed."""
    repeats = problem.reading.startswith(f"{problem.name} ") or problem.name == problem.reading
    return "" if problem.is_formula or problem.fit or repeats else problem.name


def why_this_start(experiment: Experiment) -> str:
    """Nothing, unless a formula's start was moved away from 1, 1, …"""
    problem = experiment.problem
    if not problem.ones_unsuitable or experiment.start != tuple(problem.start):
        return ""
    ones = ("1", "(1, 1)", "(1, 1, …)")[min(problem.n, 3) - 1]
    return f"{ones} {_UNSUITABLE[problem.ones_unsuitable]}, so it starts elsewhere"


def method_of(experiment: Experiment) -> str:
    rule = experiment.rule.name
    if rule == "constant":
        rule = "decaying step" if experiment.alpha_decay else "constant step"
    return (
        experiment.method.name
        + f" · {rule}" * experiment.is_descent
        + " · log scale" * bool(experiment.log)
        + f" · {counted(len(experiment.subject_to or ()), 'constraint')}" * bool(experiment.subject_to)
        + f" · noise {number(experiment.noise)}" * bool(experiment.noise)
    )


def value_of(experiment: Experiment, setting: str) -> str:
    value = getattr(experiment, setting)
    return "all" if value is None else value if isinstance(value, str) else number(value, 6)


def headline(experiment: Experiment) -> str:
    used = [name for name in TUNED if experiment.uses(name) and getattr(experiment, name) is not None]
    used = [name for name in used if name != "directions" or experiment.directions > 1]
    settings = "".join(f", {SYMBOLS.get(name, name)} = {value_of(experiment, name)}" for name in used)
    name = "maximise " * experiment.problem.maximize + (
        named(experiment.problem) or experiment.problem.reading
    )
    return f"{name}: {method_of(experiment)}{settings}"


def time_for(calls: BlackBox, count: int) -> str:
    return duration(count * (calls.seconds_per_call or 0) / calls.jobs)


def infeasible_mark(feasible: bool) -> str:
    """To follow the best f, which until a point is feasible is that of the one nearest to it."""
    return "" if feasible else " (infeasible)"


def tally(calls: BlackBox, left: int) -> str:
    """A black box's calls so far, the best cost, and the time that `left` more would take."""
    parts = [counted(calls.made, "call") + f" ({calls.failed:,} failed)" * bool(calls.failed)]
    if calls.best:
        parts.append(f"best f = {number(calls.best[0], 6)}{infeasible_mark(calls.best_is_feasible)}")
    if calls.seconds_per_call and left > 0:
        parts.append(f"at most {time_for(calls, left)} left")
    return ", ".join(parts)


def first_reading(calls: BlackBox) -> str:
    if calls.first_reading is None:
        return ""
    cost, line, column = calls.first_reading
    read = f"First call: read {number(cost, 10)} from '{line}'"
    if column > 1:
        return f"{read}, the last of {column:,} numbers. If they are residuals, print a JSON array: [1, 2]."
    return f"{read}."


def outputs_in_words(problem: Problem, x: Array, digits: int = 8, most: int = 12) -> str:
    values = problem.black_box.outputs_at(x) if problem.black_box else {}
    return listed_outputs(values, problem.output_names, digits, most)


def listed_outputs(
    values: Mapping[str, float | list[float]], in_use: Collection[str] = (), digits: int = 8, most: int = 12
) -> str:
    """Those in use, and then any whose name is one word, unlike a log's labels."""
    numbers = {name: value for name, value in values.items() if isinstance(value, float)}
    names = [name for name in numbers if name in in_use]
    names += [name for name in numbers if name not in (*names, "cost") and " " not in name]
    return printable(point(names, [numbers[name] for name in names], digits, most))


def printable(text: str) -> str:
    """With control characters spelt out, so that a file's or program's text cannot steer the terminal."""
    return "".join(char if char.isprintable() or char in "\n\t" else repr(char)[1:-1] for char in text)


def resuming(problem: Problem) -> str:
    calls = problem.black_box
    path = calls.journal_path if calls and calls.made else None
    return f"To go on, give --resume {shell_line([str(path)])}" if path else ""


def parting(problem: Problem) -> str:
    """The best point of a black box, and how to go on."""
    if not ((calls := problem.black_box) and (best := calls.best)):
        return resuming(problem)
    cost = number(best[0], 10) + infeasible_mark(calls.best_is_feasible)
    where = point(problem.names, best[1], 17, most=problem.n)
    return f"Best so far: f = {cost} at {where}. {resuming(problem)}".strip()


def interruption(problem: Problem) -> str:
    return f"Interrupted. {parting(problem)}".strip()
