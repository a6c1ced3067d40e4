"""Everything that one paint shows, worked out from the scene and what the lab has so far."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from core.errors import OUT_OF_MEMORY, FunctionError, InputError
from core.notation import counted, number
from core.result import Result
from gftui import jobs
from gftui.plot.picture import Words
from gftui.plot.spec import Ink, Sheet
from gftui.scene import Scene
from gftui.study import Pending, Study
from gftui.views import VIEWS
from gftui.wording import tally, verdict

T = TypeVar("T")

_ROOM_FOR_ERROR, _ROOM_FOR_ANY, _ROOM_FOR_THREE = (72, 10), (120, 24), (120, 38)  # columns and rows


class Unexpected(str):
    """The words for a fault of gftui's own. The explorer shows it and carries on."""


@dataclass(frozen=True)
class Frame:
    sheets: dict[str, Sheet]  # by view; the last has the most room
    status: Words
    lesson: Words


def views_for(scene: Scene, width: int, height: int) -> list[str]:
    """The view, after those that share the screen with it."""

    def fits(room: tuple[int, int]) -> bool:
        return width >= room[0] and height >= room[1]

    if scene.zoomed or scene.view == "cost":
        return [scene.view]
    if scene.view == "error":  # which is how the explorer opens, so the cost comes first
        return ["cost", "error"] if fits(_ROOM_FOR_ERROR) else ["cost"]
    if scene.view in ("race", "rules") or not fits(_ROOM_FOR_ANY):  # a race has the cost curves in it
        return [scene.view]
    free = scene.experiment.problem.calls is None and scene.experiment.descends
    return ["cost", "error", scene.view] if free and fits(_ROOM_FOR_THREE) else ["cost", scene.view]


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


def compose(scene: Scene, study: Study, views: list[str]) -> Frame:
    """The run is asked for first, so that it is the first to be worked on."""
    status = _guarded(lambda: _status(scene, study), lambda words: [(words.partition("\n")[0], Ink.BAD)])
    sheets = {name: sheet_of(name, scene, study) for name in views}
    lesson: Words = []
    if shown := scene.lesson:
        claim = _guarded(lambda: shown.claimed(scene, study), lambda words: words)
        lesson = [
            (f"{shown.title.rstrip('.')}{'.' * (shown.title[-1] not in '?!')} ", Ink.STRONG),
            (f"{shown.text} ", Ink.TEXT),
            (f"{shown.to_try}\n", Ink.SECOND),
            (claim, Ink.MAIN),
        ]
    return Frame(sheets, status, lesson)


def sheet_of(view: str, scene: Scene, study: Study) -> Sheet:
    return _guarded(lambda: VIEWS[view].draw(scene, study), lambda words: Sheet((), words))


def _status(scene: Scene, study: Study) -> Words:
    experiment, job = scene.experiment, jobs.run(scene.experiment)
    calls = experiment.problem.calls
    result: Result | None = study.maybe(job)
    if result and result.status != "interrupted":
        words = verdict(result.status, result.message)
        failures = (
            f" {counted(calls.failed, 'call')} failed; the last: {calls.last_failure}"
            if calls and calls.failed
            else ""
        )
        return [*words, (failures.replace("\n", " "), Ink.MUTED)]
    if calls:
        spent = result.evaluations + result.extra_evaluations if result else 0
        return [(f"Running: {tally(calls, job.calls - spent)}. Esc stops it.", Ink.MUTED)]
    if not result:
        return [("Running…", Ink.MUTED)]
    reached = f"iteration {result.iterations:,}" + (
        f" of {experiment.steps:,}" if experiment.descends else ""
    )
    return [(f"Running: {reached}, f = {number(result.mean[-1])}. Esc stops it.", Ink.MUTED)]
