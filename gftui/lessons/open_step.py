"""The step that is open, with its claim and goal evaluated at the present settings."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.notation import number
from gftui.jobs.job import JobRunner, Pending
from gftui.lessons import marks
from gftui.lessons.course import Course, unmet
from gftui.lessons.goals import Judgement
from gftui.lessons.lesson import PLACEHOLDER, Lesson, LessonStep
from gftui.lessons.measures import has_value, measured
from gftui.session.pins import pin_values
from gftui.session.settings import typed
from gftui.session.view_state import ViewState

_NONE = "–"


class Findings(NamedTuple):
    claim: str
    judgement: Judgement | None = None


@dataclass(frozen=True, eq=False)
class OpenStep:
    course: Course
    lesson: Lesson
    step: LessonStep
    start: ViewState
    unmet: set[int]  # the numbers of the lesson's steps whose goals have no mark
    answer_shown: bool = False

    @property
    def name(self) -> str:
        return self.lesson.name

    def findings(self, state: ViewState, runner: JobRunner) -> Findings:
        return Findings(self.claimed(state, runner), self._judged(state.experiment, runner))

    def _judged(self, experiment: Experiment, runner: JobRunner) -> Judgement | None:
        try:
            return self.step.goal.judged(self.start, experiment, runner) if self.step.goal else None
        except Pending:
            return Judgement(False, "…")
        except InputError as error:
            return Judgement(False, str(error).partition("\n")[0].rstrip("."))

    def mark(self, experiment: Experiment) -> None:
        """Keeps the first settings that meet the goal."""
        if self.step.number in self.unmet:
            changed = pin_values(experiment, self.start.experiment)
            marks.record(self.step, {name: typed(value) for name, value in changed.items()})
            self.unmet.remove(self.step.number)

    def awaits_mark(self, experiment: Experiment) -> bool:
        """Whether to judge these settings once the step is left."""
        return self.step.number in self.unmet and experiment != self.start.experiment

    def settle(self, experiment: Experiment, runner: JobRunner, shown: ViewState) -> None:
        """Marks the settings that the step was left with, if they meet its goal. May raise Pending."""
        if self.step.goal and self.step.goal.judged(self.start, experiment, runner).met:
            self.mark(experiment)
            if (now := step_of(shown)) and now.name == self.name:
                now.unmet.discard(self.step.number)

    def claimed(self, state: ViewState, runner: JobRunner) -> str:
        """The claim with its numbers, or '…' for those that are on their way."""

        def filled(placeholder: re.Match[str]) -> str:
            try:
                value = measured(placeholder[1], self.step.measures, state, runner)
            except Pending:
                return "…"
            except InputError:  # the user has tuned to where it means nothing
                value = None
            if not has_value(value):
                return _NONE
            if isinstance(value, float):
                return number(value, int(placeholder[2] or 3))
            return value if isinstance(value, str) else f"{value:,}"

        claim = PLACEHOLDER.sub(filled, self.step.claim)
        lacking = claim.count(_NONE) > self.step.claim.count(_NONE)
        return f"{claim} ({_NONE}: no value at these settings.)" if lacking else claim


def begun(course: Course, lesson: Lesson, step: LessonStep, start: ViewState) -> ViewState:
    """The state that the step's specification gave, with the step added."""
    step.check_measures(start)
    return replace(start, lesson=OpenStep(course, lesson, step, start, {s.number for s in unmet(lesson)}))


def step_of(state: ViewState) -> OpenStep | None:
    return state.lesson if isinstance(state.lesson, OpenStep) else None
