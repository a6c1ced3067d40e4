"""What the explorer and the journal's viewer share: their colours, and how they write and are reached."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import replace

from rich.color import Color
from rich.segment import Segment, Segments
from textual.theme import BUILTIN_THEMES, Theme

from gftui.app.typeahead import OrderedApp
from gftui.app.widgets import PictureWidget
from gftui.plot.palette import DARK, Markers, Palette, look_for
from gftui.plot.picture import Picture
from gftui.plot.sheet import Ink


class StyledApp(OrderedApp):
    TITLE = "gftui"

    def __init__(self, theme: str, markers: Markers | None) -> None:
        # Textual decides now how to honour NO_COLOR, and would otherwise paint dialogs black on black.
        with _without_empty_no_color():
            super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self._ui_loop: tuple[asyncio.AbstractEventLoop, Context] | None = None
        self.restyle(theme, markers)

    def on_load(self) -> None:
        self._ui_loop = asyncio.get_running_loop(), copy_context()

    def on_ready(self) -> None:
        # After Ctrl-Z and fg the terminal is blank, and Textual takes it to be as it was left.
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())

    def from_any_thread(self, action: Callable[[], object]) -> None:
        """Unlike `call_from_thread`, this does not wait."""
        if self._ui_loop:
            with suppress(RuntimeError):  # the loop has just closed
                self._ui_loop[0].call_soon_threadsafe(action, context=self._ui_loop[1].copy())

    def redraw(self, *widgets: PictureWidget) -> None:
        """Sends the changes of these widgets, which are on the first screen."""
        if text := "".join(widget.redraw() for widget in widgets if widget.is_mounted):
            # This is how Textual's own screens write.
            self._display(self.screen_stack[0], Segments([Segment(text)]))

    def shut(self) -> None:
        """Ends whatever work is under way."""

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
