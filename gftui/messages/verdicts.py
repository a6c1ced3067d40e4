"""Every sentence about a result, from its reason and evidence, in the words of each interface."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from core.analysis.tuning import Tuned
from core.derivatives import gradient_calls
from core.model.experiment import DEFINITIONS, Experiment
from core.model.notation import counted, exactly, number
from core.model.problem import BlackBox
from core.model.result import Result
from core.model.verdict import Reason, Settings
from gftui.messages.constraints import constraint_note
from gftui.messages.phrases import facing
from gftui.messages.shell import shell_line

if TYPE_CHECKING:
    from core.analysis.gradient_report import GradientReport

Interface = Literal["explorer", "command line", "python"]

ADVICE_KEY = "k"
_STARTED_THERE = " The start was a minimum already."
_ELSEWHERE = "Start elsewhere."
_NO_BOTTOM = "Set bounds, or check its sign."
# The cause, and what to do where no setting would help.
_CAUSES = {
    Reason.FLAT: ("f is flat all round this point, so no minimum shows", _ELSEWHERE),
    Reason.IDLE_VARIABLE: (
        "nothing nearby is lower, but {idle} no effect here",
        "Start elsewhere, or leave it out.",
    ),
    Reason.LEVEL_VALLEY: (
        "nothing nearby is lower, but f stays level along a valley, where noise or rounding may hide a fall",
        "Set bounds, or hold a variable fixed.",
    ),
    Reason.UNDETERMINED: ("the data do not determine {undetermined} separately", "Make one a constant."),
    Reason.WALL: ("f fails or jumps just downhill from here", "Set bounds."),
    Reason.SINGULAR: ("f jumps, or has no bottom or no slope, at this point", "Check f here, or set bounds."),
    Reason.UNCONFIRMED: ("it has stopped, but no minimum could be confirmed", "Try another start or seed."),
    Reason.UNBOUNDED: ("the cost falls without end", _NO_BOTTOM),
    Reason.KINK: ("f has a kink here, across which no δ gives a slope to follow", ""),
    Reason.SADDLE: ("the slope vanishes on a saddle or a plateau", _ELSEWHERE),
    Reason.TRAPPED: ("it is caught beside a local minimum, and the lowest is {known}", _ELSEWHERE),
    Reason.LOWER_NEARBY: ("it misses a way down {lower}", "Try another start or seed."),
    Reason.NO_VALUE: ("a step or a probe went where f has no value", "Set bounds."),
    Reason.INFEASIBLE: (
        "the problem is infeasible, since no point meets all its constraints and bounds",
        "Loosen or drop one.",
    ),
    Reason.LOCALLY_INFEASIBLE: (
        "no feasible point was found, so the problem is infeasible or its feasible points lie elsewhere",
        "Loosen a constraint, or start elsewhere.",
    ),
    Reason.DELTA_BIAS: ("δ's bias {effect}", ""),
    Reason.DELTA_SCATTER: ("δ's error kicks x about at random", ""),
    Reason.DELTA_LOST: ("δ is lost in rounding (x + δ = x), so a slope reads as 0", ""),
    Reason.ZERO_DIFFERENCE: ("f is the same at the probes δ apart, so every slope reads as 0", ""),
    Reason.ROUNDING: ("δ is so small that rounding drowns the slope", ""),
    Reason.NOISE: ("the noise, divided by δ, drowns the slope", ""),
    Reason.NOISE_FLOOR: ("δ is near its best, and the noise sets this floor", ""),
    Reason.SAMPLING: ("each mini-batch points a different way", ""),
    Reason.OVERSHOOT: ("the steps {overshoot}", "It happens to end at the lowest cost found."),
    Reason.SMALL_STEPS: ("the steps are too small to change x", ""),
    Reason.MINIMUM_TOO_HIGH: (
        "the rule stops at the minimum that it was given, but f goes lower",
        "Give a lower one.",
    ),
    Reason.IMPROVING: ("still improving after {iterations}", ""),
    Reason.SLOW: ("still improving after {iterations}, but too slowly to get there", ""),
    Reason.UNSETTLED: ("not yet settled after {iterations}", ""),
    Reason.NO_STEP: ("no step was taken", ""),
    Reason.OUT_OF_BUDGET: ("no minimum was confirmed within {budget}", "A larger budget may confirm one."),
    Reason.OUT_OF_ITERATIONS: ("no minimum was confirmed within {iterations}", "More may confirm one."),
}
_NOT_YET_FALLEN = "f seems to have no minimum"
_IN_WORDS = {"iters": "{} iterations", "budget": "a budget of {}", "batch": "a batch of {}"}


class Message(NamedTuple):
    lead: str  # the status, and where the run ended
    rest: str = ""

    def __str__(self) -> str:
        return self.lead + self.rest


def spelt(settings: Settings, interface: Interface) -> str:
    """As a person would give them there."""
    values = {name: exactly(v) if isinstance(v, float) else v for name, v in settings.items()}
    if interface == "command line":
        if isinstance(start := settings.get("start"), dict):
            values["start"] = shell_line([",".join(f"{name}={exactly(x)}" for name, x in start.items())])
        return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in values.items())
    if interface == "python":
        return ", ".join(
            f"{n}={v!r}" if isinstance(settings[n], str) else f"{n}={v}" for n, v in values.items()
        )

    def in_words(name: str, value: object) -> str:
        if name == "start":
            return "a start at the best point so far"
        if name in _IN_WORDS:
            return _IN_WORDS[name].format(f"{value:,}")
        shown = f"≈ {number(value)}" if isinstance(value, float) else value
        return f"{DEFINITIONS[name].symbol or name} {shown}"

    return " and ".join(in_words(name, value) for name, value in settings.items())


def failures(calls: BlackBox | None, in_full: bool = False) -> str:
    """How many calls have failed, and why. Nothing, if none has."""
    if not (calls and calls.last_failure):
        return ""
    raised = ", ".join(f"{kind} in {count:,}" for kind, count in calls.exceptions.items())
    last = calls.last_failure if in_full else calls.last_failure.partition("\n")[0].rstrip(".") + "."
    kinds = f": f raised {raised}" if raised else ""
    count = f"{calls.failed:,} of {counted(calls.spent, 'call')} failed"
    return f"{count}{kinds}. The last: {last}"


def explain(result: Result, interface: Interface, with_constraints: bool = True) -> Message:
    """The constraints can be left to a table that follows."""
    problem, target = result.experiment.problem, result.experiment.target
    lead, rest = (facing(problem, part) for part in _explain_verdict(result, interface))
    if target is not None and result.status == "converged" and result.cost > problem.signed(target):
        rest += f" The target, {number(target, 6)}, was not reached."
    rest += constraint_note(result) if with_constraints else ""
    failed = failures(result.experiment.problem.black_box)
    return Message(lead, f"{rest} {failed}" if failed else rest)


def _explain_verdict(result: Result, interface: Interface) -> Message:
    verdict, experiment, evidence = result.verdict, result.experiment, result.verdict.evidence
    if verdict.flaw and (fit := experiment.problem.fit):
        from gftui.messages.fits import flaw_and_remedy  # kept off the way to the first plot

        return Message(f"Poor fit {_at(result)}: ", flaw_and_remedy(verdict.flaw, fit))
    if verdict.reason is Reason.TARGET:
        return Message(f"Reached the target {_at(result)}.")
    if verdict.status == "converged":
        return Message(
            f"Converged {_at(result)}, {_which_minimum(result)}",
            _STARTED_THERE * verdict.started_at_minimum or " δ sets this floor." * verdict.delta_limited,
        )
    if verdict.reason not in _CAUSES:
        return Message(f"{verdict.status.capitalize()} before the end.")
    cause, remedy = _CAUSES[verdict.reason]
    if verdict.reason is Reason.WALL and (calls := experiment.problem.black_box) and calls.exceptions:
        cause = f"f raises {' or '.join(calls.exceptions)}, or jumps, just downhill from here"
        remedy = "Mend f if that is a bug, or else set bounds."
    if verdict.reason is Reason.UNBOUNDED and verdict.status == "unfinished":
        cause = _NOT_YET_FALLEN
    idle, undetermined = (evidence.idle, evidence.undetermined) if evidence else ((), ())
    cause = cause.format(
        idle=f"{_names(experiment, idle)} {'has' if len(idle) == 1 else 'have'}",
        undetermined=_names(experiment, undetermined),
        known=_f(result, experiment.known_minimum or 0.0),
        lower=_how_low(result, evidence.cost) if evidence else "",
        effect="swamps the slope" if verdict.status == "diverged" else "cancels the slope here",
        overshoot="jump back and forth" if verdict.status == "oscillating" else "overshoot",
        iterations=counted(result.iterations, "iteration"),
        budget=counted(experiment.plan.budget or 0, "call"),
    )
    options = [
        spelt(settings, interface) for settings in (verdict.suggestion, verdict.alternative) if settings
    ]
    if options and interface == "explorer":
        options[0] += f" (press {ADVICE_KEY})"
    advice = f"Try {', or '.join(options)}." if options else remedy
    return Message(
        f"{_lead(result)}: ", f"{cause}.{_STARTED_THERE * verdict.started_at_minimum} {advice}".strip()
    )


def _f(result: Result, cost: float) -> str:
    return number(result.experiment.problem.signed(cost))


def _how_low(result: Result, lower: float) -> str:
    alike = number(lower) == number(result.cost)
    return f"by {number(result.cost - lower, 2)}" if alike else f"to {_f(result, lower)}"


def _names(experiment: Experiment, variables: tuple[int, ...], most: int = 6) -> str:
    return ", ".join(experiment.problem.names[i] for i in variables[:most]) + ", …" * (len(variables) > most)


def _at(result: Result) -> str:
    runs = len(result.end_costs)
    return f"at f = {_f(result, result.end_costs.mean())}" + f" (mean of {runs} runs)" * (runs > 1)


def _lead(result: Result) -> str:
    verdict, runs, lost = result.verdict, len(result.end_costs), int(result.diverged.sum())
    if verdict.status == "diverged":
        if not lost and verdict.reason is not Reason.UNBOUNDED:
            return f"Diverging {_at(result)}, above its start"
        if 0 < lost < runs:
            others = _f(result, result.end_costs[~result.diverged].mean())
            return f"{lost} of {runs} runs diverged, and the others reach f = {others}"
        if lost > 1:
            return f"All {runs} runs diverged"
        if np.isnan(result.cost):
            return f"Diverged after {counted(result.iterations, 'iteration')}"
        return f"Diverged to f = {_f(result, result.end_costs.mean())}"
    lead = f"{verdict.status.capitalize()} {_at(result)}"
    if verdict.converged_runs:
        return f"{lead}, although {verdict.converged_runs} converged"
    # The last cost alone may be the bottom of a bounce.
    if verdict.swing and runs == 1 and len(ends := dict.fromkeys(_f(result, c) for c in verdict.swing)) == 2:
        return f"Oscillating between f = {' and '.join(ends)}"
    # Unless the minimum is near 0, f alone does not show how far off it is.
    if result.floor is not None and 0 < (verdict.gap or 0) < 10 * abs(result.floor):
        which = "minimum" if result.floor == result.experiment.known_minimum else "lowest nearby"
        return f"{lead}, {number(verdict.gap or 0, 2)} above the {which}"
    return lead


def _which_minimum(result: Result) -> str:
    verdict, experiment, gap = result.verdict, result.experiment, result.verdict.gap or 0.0
    if verdict.reason is Reason.HIGHER_MINIMUM:
        where = "a local minimum" if len(set(map(number, result.end_costs))) == 1 else "in local minima"
        return f"{where}: the lowest is {_f(result, experiment.known_minimum or 0.0)}. {_ELSEWHERE}"
    held = tuple(np.flatnonzero(experiment.variables.on_bound(result.x)).tolist())
    what = {
        Reason.KNOWN_MINIMUM: "the minimum",
        Reason.GIVEN_MINIMUM: "the minimum that was given",
        Reason.LOCAL_MINIMUM: "the lowest cost nearby",
    }[verdict.reason] + f", with {_names(experiment, held)} at a bound" * bool(held)
    if (evidence := verdict.evidence) and evidence.noise:
        limit = f"{'noise' if evidence.random else 'rounding'} of {number(evidence.noise, 2)}"
        return f"{what}, as far as {limit} lets one tell."
    if gap > 0:
        return f"next to {what}." if gap == result.end_costs.mean() else f"within {number(gap, 2)} of {what}."
    return f"{what}."


def explain_gradient(report: "GradientReport", experiment: Experiment, interface: Interface) -> str:
    """Nothing, if the gradient can be taken as it stands."""
    found, i, name = report.automatic, report.variable, experiment.problem.names[report.variable]
    sides = f"{number(found.left[i], 6)} on the left and {number(found.right[i], 6)} on the right"
    reads_zero = f"so the slope reads as 0. Try {spelt(report.suggestion, interface)}."
    caveat = {
        None: "",
        "kink": f"There is a kink along {name}: the slope is {sides}.",
        "unreliable": f"The slope along {name} is unreliable: f jumps, is too rough or has too few values.",
        "out-of-budget": "The budget ran out before every slope was sure. "
        f"About {gradient_calls(experiment.problem) * experiment.problem.n} calls are usual.",
        "delta-lost": f"δ is lost in rounding ({name} + δ = {name}), {reads_zero}",
        "zero-difference": f"f's change over δ is lost in rounding, {reads_zero}",
        "one-direction": f"This is along {counted(experiment.directions, 'random direction')}. "
        "Only the mean of many follows the gradient.",
    }[report.reason]
    return f"{caveat} {failures(experiment.problem.black_box)}".strip()


def explain_tuning(tuned: Tuned) -> str:
    experiment, findings = tuned.experiment, []
    if tuned.noise is not None:
        findings.append(f"δ = {number(float(experiment.delta))} suits noise of {number(tuned.noise, 1)}")
    if tuned.all_diverged:
        findings.append(f"every α from {number(tuned.alphas[0])} up diverges")
    elif tuned.alphas:
        findings.append(f"α = {number(experiment.alpha)} ends lowest of {len(tuned.alphas)} tried")
    found = facing(experiment.problem, "; ".join(findings))
    return f"Tuned: {found}." if findings else f"{experiment.method} has nothing to tune."
