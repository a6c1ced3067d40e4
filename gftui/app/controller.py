"""The explorer's state, and the ways in which commands may change it."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rich.color import Color
from textual.theme import BUILTIN_THEMES, Theme
from textual.timer import Timer

from core.evaluation import CallOptions
from core.model.experiment import Experiment
from core.model.problem import Problem
from gftui.app.content import explained
from gftui.app.typeahead import OrderedApp
from gftui.app.widgets import PictureWidget, Slider
from gftui.jobs.job import Pending
from gftui.jobs.scheduler import JobScheduler
from gftui.plot.palette import DARK, Markers, Palette, look_for
from gftui.plot.picture import Picture, Words
from gftui.plot.sheet import Ink
from gftui.session.view_state import ViewState

_UNDO_DEPTH = 500
_PLAY_SECONDS = 0.08


class Controller(OrderedApp):
    def __init__(
        self, state: ViewState, theme: str, markers: Markers | None, options: CallOptions, jobs: JobScheduler
    ) -> None:
        # Textual decides now how to honour NO_COLOR, and would otherwise paint dialogs black on black.
        with _without_empty_no_color():
            super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.state, self.options, self.scheduler = state, options, jobs
        self.problems: list[Problem] = []  # the black boxes among them are closed at the end
        self.past: deque[ViewState] = deque(maxlen=_UNDO_DEPTH)
        self.future: list[ViewState] = []
        self.unjudged: list[ViewState] = []  # steps of lessons as they were left, perhaps before any paint
        self.quitting = False
        self.message: Words = []
        self.tuning: Experiment | None = None
        self.last_adjusted = "delta"
        self._player: Timer | None = None
        self.restyle(theme, markers)

    def repaint(self) -> None:
        raise NotImplementedError

    @property
    def focused_setting(self) -> str | None:
        return self.focused.tunable.setting if isinstance(self.focused, Slider) else None

    def restyle(self, theme: str, markers: Markers | None) -> None:
        self.theme_name, self.look = theme, look_for(self.console.color_system, theme, markers)
        dialog_theme = _dialog_theme(self.look.palette)
        self.register_theme(dialog_theme)
        self.theme = dialog_theme.name
        for screen in self.screen_stack:
            for widget in screen.query(PictureWidget):
                widget.look, widget.picture = self.look, Picture(0, 0)

    def refresh_css(self, animate: bool = True) -> None:
        """At the start there is nothing to restyle yet, and the first screen will parse the CSS anyway."""
        if self.screen_stack:
            super().refresh_css(animate)
        else:
            self.stylesheet.set_variables(self.get_css_variables())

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


@contextmanager
def _without_empty_no_color() -> Iterator[None]:
    """An empty NO_COLOR counts as unset, but Textual only asks whether it is there."""
    if empty := os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]
    try:
        yield
    finally:
        if empty:
            os.environ["NO_COLOR"] = ""


def _dialog_theme(palette: Palette) -> Theme:
    """The dialogs' colours, to match the plots'."""
    if palette.paper is None:
        return replace(BUILTIN_THEMES["ansi-dark"], name="gftui-ansi", primary="ansi_cyan")

    def colour(code: int | None) -> str:
        return Color.from_ansi(code or 0).get_truecolor().hex

    inks = palette.inks
    return Theme(
        name="gftui-dark" if palette == DARK else "gftui-light",
        primary=colour(inks[Ink.MAIN]),
        accent=colour(inks[Ink.SECOND]),
        error=colour(inks[Ink.BAD]),
        foreground=colour(inks[Ink.TEXT]),
        background=colour(palette.paper),
        surface=colour(palette.dialog),
        panel=colour(palette.dialog),
        dark=palette == DARK,
    )
