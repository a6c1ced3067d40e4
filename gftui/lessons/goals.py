"""A step's goal: conditions on measures, and the settings that a student may change to meet them."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, get_args

from core.methods.catalogue import OPTIONS
from core.model.errors import InputError, did_you_mean
from core.model.experiment import Experiment
from core.model.verdict import Status
from gftui.jobs.job import Job, JobRunner
from gftui.lessons.measures import Measure, formula_in, has_value, value_of
from gftui.plot.table import shown
from gftui.session.parsing import as_name, as_text
from gftui.session.settings import RUN_SETTINGS, changed_values, typed, with_method
from gftui.session.view_state import ViewState, same_function

T = TypeVar("T")

_JUDGING = ("minimum", "tolerance", "target")  # they say what counts as success
_OF_THE_TASK = (
    "start",
    "bounds",
    "log",
    "noise",
    "seed",
    "runs",
)  # they make it another task, or a lucky one
USUALLY_FREE = tuple(name for name in RUN_SETTINGS if name not in (*_JUDGING, *_OF_THE_TASK))
_WORDS = {"status": get_args(Status), **{kind: tuple(options) for kind, options in OPTIONS.items()}}
_SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le, "≤": operator.le, ">=": operator.ge, "≥": operator.ge,
    "!=": operator.ne, "<": operator.lt, ">": operator.gt, "=": operator.eq,
}  # fmt: skip


class Judgement(NamedTuple):
    met: bool
    why: str  # the values that were found, or the rule that was broken


class _Finished(JobRunner):
    """Gives only finished values, since a partial one may meet a goal that the finished one does not."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner

    def get(self, job: Job[T], whole: bool = False) -> T:
        return self._runner.get(job, whole=True)


class _Condition(NamedTuple):
    label: str
    left: Measure
    sign: str
    right: Measure | str
    right_label: str = ""  # if it is made of measures, so that its value is worth showing


@dataclass(frozen=True)
class Goal:
    text: str
    conditions: tuple[_Condition, ...]
    free: tuple[str, ...]
    measures: Mapping[str, Measure]

    def judged(self, start: ViewState, experiment: Experiment, runner: JobRunner) -> Judgement:
        """Only the experiment is the student's: the point and the variable measured are the step's own."""
        if broken := self._broken_rule(start.experiment, experiment):
            return Judgement(False, broken)
        state, runner = replace(start, experiment=experiment), _Finished(runner)
        met, found = True, {}
        for label, left, sign, right, right_label in self.conditions:
            value = value_of(left, self.measures, state, runner)
            bound = right if isinstance(right, str) else value_of(right, self.measures, state, runner)
            met &= has_value(value) and has_value(bound) and _SIGNS[sign](value, bound)
            found[label] = shown(value, 3)
            if right_label:
                found[right_label] = shown(bound, 3)
        return Judgement(met, ", ".join(f"{label} is {value}" for label, value in found.items()))

    def _broken_rule(self, start: Experiment, experiment: Experiment) -> str:
        if not same_function(start, experiment):
            return "the function must stay as it was"
        fixed = [name for name in changed_values(experiment, start) if name not in self.free]
        if "alpha" in fixed and experiment.alpha == with_method(start, experiment.method.name).alpha:
            fixed.remove("alpha")  # choosing the method changed it
        if fixed:
            given = typed(getattr(start, fixed[0]))
            return f"{fixed[0]} must stay {f'at {given}' if given else 'unset'}"
        if experiment.method.name == "exact" and start.method.name != "exact":
            return "the exact gradient does not count"
        return ""


def goal_from(value: object, free: tuple[str, ...], measures: Mapping[str, Measure]) -> Goal:
    text = " ".join(as_text(value).split())
    spelt = re.sub(r" in under (\S+) evaluations", r" and calls < \1", text)
    return Goal(text, tuple(_condition(part, measures) for part in spelt.split(" and ")), free, measures)


def _condition(text: str, measures: Mapping[str, Measure]) -> _Condition:
    parts = [part.strip() for part in re.split(f"({'|'.join(_SIGNS)})", text.replace("==", "="))]
    if len(parts) != 3 or not all(parts):
        raise InputError(f"expected one comparison, such as error < 1e-6, not '{text}'. Join them with 'and'")
    left, sign, right = parts
    measure = measures.get(left) or Measure(left)
    if measure.of not in _WORDS:
        value, bound = formula_in(left, measures), formula_in(right, measures)
        return _Condition(left, value, sign, bound, right if bound.formula else "")
    if sign not in ("=", "!="):
        raise InputError(f"{left} is a word, so compare it with = or !=")
    if right not in (words := _WORDS[measure.of]):
        hint = did_you_mean(right, words) or f" Choose from {', '.join(words)}."
        raise InputError(f"there is no {measure.of} '{right}'.{hint}")
    return _Condition(left, measure, sign, right)


def free_from(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise InputError('expected a list of settings, such as ["delta", "method"]')
    names = tuple(as_name(name).replace("-", "_") for name in value)
    for name in names:
        if name in _JUDGING:
            raise InputError(f"{name} says what counts as success, so a student cannot be free to set it")
        if name not in RUN_SETTINGS:
            raise InputError(f"'{name}' is not a setting of the run.{did_you_mean(name, RUN_SETTINGS)}")
    return names
