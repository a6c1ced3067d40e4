"""The explorer's state, and the ways in which commands may change it."""

from collections import deque
from collections.abc import Callable

from textual.timer import Timer

from core.evaluation import CallOptions
from core.model.experiment import Experiment
from core.model.problem import Problem
from gftui.app.content import explained
from gftui.app.styled import StyledApp
from gftui.app.widgets import Slider
from gftui.jobs.job import Pending
from gftui.jobs.scheduler import JobScheduler
from gftui.plot.palette import Markers
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink
from gftui.session.view_state import ViewState

_UNDO_DEPTH = 500
_PLAY_SECONDS = 0.08


class Controller(StyledApp):
    def __init__(
        self,
        state: ViewState,
        theme: str,
        markers: Markers | None,
        options: CallOptions,
        scheduler: JobScheduler,
    ) -> None:
        super().__init__(theme, markers)
        self.state, self.options, self.scheduler = state, options, scheduler
        self.problems: list[Problem] = []  # the black boxes among them are closed at the end
        self.past: deque[ViewState] = deque(maxlen=_UNDO_DEPTH)
        self.future: list[ViewState] = []
        self.unjudged: list[ViewState] = []  # steps of lessons as they were left, perhaps before any paint
        self.quitting = False
        self.message: Words = []
        self.tuning: Experiment | None = None
        self.last_adjusted = "delta"
        self._player: Timer | None = None

    def repaint(self) -> None:
        raise NotImplementedError

    @property
    def focused_setting(self) -> str | None:
        return self.focused.tunable.setting if isinstance(self.focused, Slider) else None

    def shut(self) -> None:
        self.scheduler.close()
        for problem in self.problems:
            problem.close()

    def show(self, state: ViewState, remember: bool = True) -> None:
        if remember and (state.experiment, state.pins) != (self.state.experiment, self.state.pins):
            self.past.append(self.state)
            self.future.clear()
        if state.experiment != self.tuning:
            self.tuning = None
        if self.state.lesson is not state.lesson:
            self._leave_step()
        self.state = state
        self.repaint()

    def _leave_step(self) -> None:
        if self.state.lesson and self.state.lesson.awaits_mark(self.state.experiment):
            self.unjudged.append(self.state)

    def quit(self) -> None:
        """Once the steps of a lesson have their marks, or at once if it is asked for again."""
        self._leave_step()
        if self.quitting or not self.unjudged:
            self.exit()
        self.quitting = True

    def tell(self, message: str, ink: Ink = Ink.STRONG) -> None:
        """Until the next command."""
        self.message = [(message, ink), (" ", Ink.TEXT)]
        self.repaint()

    def attempt(self, action: Callable[..., object], *arguments: object) -> None:
        """An error is shown, so that no input ends the app."""
        self.message = []
        try:
            action(*arguments)
        except Exception as error:
            self.tell(explained(error), Ink.MUTED if isinstance(error, Pending) else Ink.BAD)
        self.repaint()

    def play(self, advance: Callable[[], object] | None) -> bool:
        """Call `advance` again and again, or with None stop doing so. Says whether it was playing."""
        was_playing = self._player is not None
        if self._player:
            self._player.stop()
        self._player = advance and self.set_interval(_PLAY_SECONDS, advance)
        return was_playing
