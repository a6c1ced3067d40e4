"""The app: it routes keys and clicks to commands, and paints whenever the state changes or a job reports."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.driver import Driver

from core.analysis.tuning import tune, tuning_calls
from core.evaluation import CallOptions
from core.model.experiment import Experiment
from gftui import views
from gftui.app import content, looking
from gftui.app.commands import COMMANDS, CommandSearch, ask
from gftui.app.controller import Controller
from gftui.app.main_screen import MainScreen
from gftui.app.pace import Pace
from gftui.app.panels import Panels
from gftui.app.tunables import QUICK_SECONDS, look_ahead
from gftui.app.widgets import Slider
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, Pending
from gftui.jobs.scheduler import JobScheduler
from gftui.messages.verdicts import explain_tuning
from gftui.plot.palette import Markers
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink
from gftui.session.loading import APART
from gftui.session.view_state import ViewState

_GRACE_SECONDS, _BRIEF_GRACE_SECONDS = 0.06, 0.008  # how long a paint waits for its jobs
_SHARE_OF_PAINTS, _LONGEST_REST_SECONDS = 0.08, 0.2  # of a busy screen's time, and between its paints
_WRITING_SECONDS = 0.002  # for which Textual's thread has the interpreter to itself, to send a paint
_TICK_SECONDS = 0.5
_LEAVING_SECONDS = 1.5  # the longest that leaving waits for a terminal, which may have gone
_CELLS_PER_ARROW = 3, 1  # how far a drag goes, across and up, to turn a surface as an arrow does


class Explorer(Controller):
    CSS_PATH = "explorer.tcss"
    COMMANDS: ClassVar = {CommandSearch}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(
        self,
        state: ViewState,
        theme: str | None = None,
        markers: Markers | None = None,
        options: CallOptions = APART,
    ) -> None:
        super().__init__(state, theme or "dark", markers, options, JobScheduler(self._wake))
        self.painted: ViewState | None = None  # set once all that it shows has arrived, or waits for the user
        self._pace, self._job_reported = Pace(), threading.Event()
        self.idle_imports: Sequence[str] = ()
        self._changed_at: float | None = None
        self._grace, self._news_due = _GRACE_SECONDS, 0.0
        self._leaving: Callable[[], object] | None = None
        self._due: asyncio.TimerHandle | None = None
        self.main_screen = MainScreen(self)

    def get_driver_class(self) -> type[Driver]:
        """Textual's own, with what it writes counted."""
        app = self

        class CountingDriver(super().get_driver_class()):  # type: ignore[misc]
            def write(self, data: str) -> None:
                app._pace.wrote(len(data.encode(errors="replace")))
                super().write(data)

        return CountingDriver

    def post_display_hook(self) -> None:
        if self._driver and not self._leaving and (question := self._pace.question()):
            self._driver.write(question)
            self._driver.flush()

    def on_cursor_position(self) -> None:
        self._pace.answered()
        if self._leaving and not self._pace.answer_due():
            self._leave()
        elif self._due:
            self._paint_in(0)

    def once_answered(self, leave: Callable[[], object]) -> None:
        """Gives up the terminal only when it owes no answer, which the shell would take as typing."""
        self._leaving = leave
        if due := self._pace.answer_due():
            self.set_timer(min(due, _LEAVING_SECONDS), self._leave)
        else:
            self._leave()

    def _leave(self) -> None:
        leave, self._leaving = self._leaving, None
        if leave:
            leave()

    def exit(self, *arguments: Any, **named: Any) -> None:
        self.once_answered(partial(super().exit, *arguments, **named))

    def action_suspend_process(self) -> None:
        self.once_answered(super().action_suspend_process)

    def get_default_screen(self) -> MainScreen:
        return self.main_screen

    def on_load(self) -> None:
        """The first content is made before the screen is laid out, so that one layout is enough."""
        deadline, shown = time.monotonic() + 2 * _GRACE_SECONDS, self._compose_content()
        while not (
            self.scheduler.answered_all or any(sheet.plots or sheet.table for sheet in shown.sheets.values())
        ):
            if not self._job_reported.wait(deadline - time.monotonic()):
                break
            self._job_reported.clear()
            shown = self._compose_content()
        self.main_screen.show(self.state, shown, shown.status)
        self.scheduler.suspend(True)

    def on_ready(self) -> None:
        self.scheduler.suspend(False)
        self.repaint()

    def on_resize(self) -> None:
        self.repaint()

    def on_unmount(self) -> None:
        self.shut()
        if self._due:
            self._due.cancel()

    def action_command(self, name: str) -> None:
        self.attempt(COMMANDS[name].run, self)

    def on_panels_pointed(self, event: Panels.Pointed) -> None:
        if click := views.hook(event.view, "click"):
            self.attempt(lambda: self.show(click(self.state, self.scheduler, event.x, event.y)))

    def on_panels_dragged(self, event: Panels.Dragged) -> None:
        if nudge := views.hook(event.view, "nudge"):
            right, up = event.by.x / _CELLS_PER_ARROW[0], -event.by.y / _CELLS_PER_ARROW[1]
            self.attempt(lambda: self.show(nudge(self.state, self.scheduler, right, up)))

    def on_panels_scrolled(self, event: Panels.Scrolled) -> None:
        self.attempt(looking.wheel, self, event)

    def on_panels_hovered(self) -> None:
        self.repaint()

    def on_slider_moved(self, event: Slider.Moved) -> None:
        tunable, value = event.tunable, event.value
        if event.step:
            self.action_command(f"{tunable.setting} {'up' if event.step > 0 else 'down'}")
        elif value is None:
            self.attempt(ask("setting", tunable.setting), self)
        else:
            self.attempt(lambda: self.show(self.state.showing(tunable.set(self.state.experiment, value))))

    def repaint(self) -> None:
        """Soon. Many changes make one paint, so a held key builds no backlog."""
        self.painted = None
        self._changed_at = self._changed_at or time.monotonic()
        self._paint_in(0)

    def _wake(self) -> None:
        self._job_reported.set()
        self.from_any_thread(self._paint_news)

    def _paint_news(self) -> None:
        """While jobs are under way it waits a little, since they and a paint share the interpreter."""
        wait = max(self._grace_left(), self._news_due - time.monotonic())
        self._paint_in(wait if self.scheduler.busy else 0)

    def _grace_left(self) -> float:
        return (self._changed_at or 0) + self._grace - time.monotonic()

    def _paint_in(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + max(seconds, self._pace.wait())
        if self._due and self._due.when() <= when:
            return
        if self._due:
            self._due.cancel()
        self._due = loop.call_at(when, self._paint)

    def _paint(self) -> None:
        self._due = None
        if not self.is_running or self.scheduler.suspended:
            return None
        if self._pace.wait():  # more has been written since this paint was planned
            return self._paint_in(0)
        began = time.thread_time()
        shown, state = self._compose_content(), self.state
        busy, offer = not self.scheduler.answered_all, self.scheduler.offer()
        if busy and (grace := self._grace_left()) > 0:
            self.main_screen.show_settings(state)
            return self._paint_in(grace)
        status = shown.status
        if offer:
            status = [(offer.text, Ink.WARNING)] if offer.urgent else [*status, (f" {offer.text}", Ink.MUTED)]
        self._changed_at = time.monotonic() if busy else None  # or each job of a race would end in a paint
        self.main_screen.show(state, shown, status, [*self.message, *self._doing()])
        rest = min((time.thread_time() - began) / _SHARE_OF_PAINTS, _LONGEST_REST_SECONDS)
        self._news_due = time.monotonic() + rest * busy
        if self.scheduler.calling:  # its tally moves while a batch of calls is under way
            self._paint_in(_TICK_SECONDS)
        if not busy:
            self.painted = state
            # A quick run is painted once, whole. A slow one starts to move at once.
            slow = (self.scheduler.seconds_for(jobs.run(state.experiment)) or 0) > QUICK_SECONDS
            self._grace = _BRIEF_GRACE_SECONDS if slow else _GRACE_SECONDS
            later = asyncio.get_running_loop().call_later
            self.call_after_refresh(later, _WRITING_SECONDS, self._look_ahead, list(shown.sheets))
        return None

    def _doing(self) -> Words:
        if self.quitting and self.unjudged:
            return [("Marking the step… q leaves at once. ", Ink.STRONG)]
        return [("Tuning… ", Ink.STRONG)] if self.tuning else []

    def _look_ahead(self, shown: list[str]) -> None:
        if self.is_running and self.painted:
            look_ahead(self.scheduler, self.state, shown, self.last_adjusted, self.idle_imports)

    def _compose_content(self) -> content.Content:
        self.scheduler.budget = self.state.experiment.budget
        with self.scheduler.requesting():
            if self.tuning:
                self._adopt_once_tuned(self.tuning)
            shown = content.compose(self.state, self.scheduler, content.views_for(self.state, *self.size))
            was_judging = bool(self.unjudged)
            self.unjudged = [left for left in self.unjudged if not self._settled(left)]
        if self.unjudged and self.scheduler.answered_all:  # it waits for Enter, and must not be run unseen
            self.unjudged = []
            self.tell("The step that you left has no mark, since its run had not ended.", Ink.WARNING)
        if self.quitting and was_judging and not self.unjudged:
            self.exit()
        return shown

    def _settled(self, left: ViewState) -> bool:
        assert left.lesson
        try:
            left.lesson.settle(left.experiment, self.scheduler, self.state)
        except Pending:
            return False
        except Exception as error:
            self.tell(f"The step that you left has no mark. {content.explained(error)}", Ink.BAD)
        return True

    def _adopt_once_tuned(self, experiment: Experiment) -> None:
        calls = tuning_calls(experiment) if experiment.problem.costly else 0
        job = Job(("tune", experiment), partial(tune, experiment), experiment.problem, calls, "tuning")
        try:
            found = self.scheduler.get(job, whole=True)
        except Pending:
            return
        except Exception as error:
            self.tell(content.explained(error), Ink.BAD)
        else:
            self.show(replace(self.state, experiment=found.experiment))
            self.tell(explain_tuning(found))
        self.tuning = None
