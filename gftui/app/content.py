"""Everything that one paint shows, worked out from the state and what the scheduler has so far."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from core.model.errors import OUT_OF_MEMORY, FunctionError, InputError
from core.model.notation import number
from gftui import views
from gftui.jobs import shared as jobs
from gftui.jobs.job import JobRunner, Pending
from gftui.messages.phrases import tally
from gftui.messages.verdicts import explain
from gftui.plot.picture import Words, verdict_words
from gftui.plot.sheet import Ink, Sheet
from gftui.session.view_state import ABOUT_DERIVATIVE, ViewState

T = TypeVar("T")

_ROOM_FOR_ERROR, _ROOM_FOR_ANY, _ROOM_FOR_THREE = (72, 10), (120, 24), (120, 38)  # columns and rows
LESSON_COLUMNS = 44  # beside the plots


class Unexpected(str):
    """The words for a fault of gftui's own. The explorer shows it and carries on."""


@dataclass(frozen=True)
class Content:
    sheets: dict[str, Sheet]  # by view; the last has the most room
    status: Words
    lesson: Any  # the findings of its step, if one is open, or the words for a failure


def lesson_is_beside(state: ViewState, width: int) -> bool:
    return bool(state.lesson) and width - LESSON_COLUMNS >= _ROOM_FOR_ERROR[0]


def views_for(state: ViewState, width: int, height: int) -> list[str]:
    """The view, after those that share the screen with it."""
    width -= LESSON_COLUMNS * lesson_is_beside(state, width)

    def fits(room: tuple[int, int]) -> bool:
        return width >= room[0] and height >= room[1]

    if state.zoomed or state.view == "cost":
        return [state.view]
    if state.view == "error":  # which is how the explorer opens, so the cost comes first
        return ["cost", "error"] if fits(_ROOM_FOR_ERROR) else ["cost"]
    if state.view in ("race", "rules") or not fits(_ROOM_FOR_ANY):  # a race has the cost curves in it
        return [state.view]
    if state.view == "fit" and not state.experiment.is_descent:  # whose cost drops at once, and shows nothing
        return [state.view]
    free = not state.experiment.problem.costly and state.experiment.is_descent
    return ["cost", "error", state.view] if free and fits(_ROOM_FOR_THREE) else ["cost", state.view]


def about_derivative(state: ViewState, views: list[str]) -> bool:
    """The error view usually has the cost beside it, and the descent is then what the screen is about."""
    return views == ["error"] or state.view in ABOUT_DERIVATIVE


def explained(error: Exception) -> str:
    if isinstance(error, Pending | InputError | FunctionError):
        return str(error)
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return Unexpected(f"gftui could not do this ({type(error).__name__}: {error}).")


def _guarded(make: Callable[[], T], instead: Callable[[str], T]) -> T:
    try:
        return make()
    except Exception as error:
        return instead(explained(error))


def compose(state: ViewState, runner: JobRunner, views: list[str]) -> Content:
    """The run is asked for first, so that it is the first to be worked on."""
    status = _guarded(
        lambda: _status(state, runner, views), lambda words: [(words.partition("\n")[0], Ink.BAD)]
    )
    sheets = {name: sheet_of(name, state, runner) for name in views}
    taken = state.lesson
    lesson = _guarded(lambda: taken.findings(state, runner), str) if taken else None
    return Content(sheets, status, lesson)


def _derivative_status(state: ViewState, runner: JobRunner) -> Words:
    try:
        return verdict_words(*views.derivative_verdict(state.view, state, runner))
    except Pending as waiting:
        return [(str(waiting), Ink.MUTED)]


def sheet_of(view: str, state: ViewState, runner: JobRunner) -> Sheet:
    return _guarded(lambda: views.draw(view, state, runner), lambda words: Sheet((), words))


def _status(state: ViewState, runner: JobRunner, views: list[str]) -> Words:
    if about_derivative(state, views) and not state.experiment.problem.costly:
        return _derivative_status(state, runner)
    experiment, job = state.experiment, jobs.run(state.experiment)
    calls = experiment.problem.black_box
    result = runner.maybe(job)
    if result and result.status != "interrupted":
        words = verdict_words(result.verdict.grade, explain(result, "explorer"))
        return _derivative_status(state, runner) if about_derivative(state, views) else words
    if calls:
        spent = result.evaluations + result.extra_evaluations if result else 0
        return [(f"Running: {tally(calls, job.calls - spent)}. Esc stops it.", Ink.MUTED)]
    if not result:
        return [("Running…", Ink.MUTED)]
    planned = experiment.plan.steps
    reached = f"iteration {result.iterations:,}" + f" of {planned:,}" * bool(planned)
    value = number(experiment.problem.signed(result.mean[-1]))
    return [(f"Running: {reached}, f = {value}. Esc stops it.", Ink.MUTED)]
