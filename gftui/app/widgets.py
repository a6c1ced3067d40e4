"""The main screen's widgets. Each shows a picture, and repaints only the cells of it that change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from core.model.experiment import Experiment
from gftui.app.tunables import Tunable
from gftui.messages.phrases import SYMBOLS, value_of
from gftui.plot.escapes import changes
from gftui.plot.palette import Look
from gftui.plot.picture import Picture, Words, width_of, wrapped
from gftui.plot.sheet import Ink


class PictureWidget(Widget):
    ALLOW_SELECT = False

    def __init__(self, look: Look, id: str) -> None:
        super().__init__(id=id)
        self.look, self.picture = look, Picture(0, 0)
        self._strips: dict[int, Strip] = {}  # by row, made when Textual asks
        self._stale = False

    def draw(self, width: int, height: int) -> Picture:
        raise NotImplementedError

    def redraw(self) -> str:
        """Gives what the terminal must be sent. Textual would send a changed row from its left end."""
        if not self.display:
            return ""
        before, was_drawn = self.picture, self.is_drawn
        self._renew()
        if was_drawn and np.array_equal(before.cells, self.picture.cells):
            return ""
        if was_drawn and before.cells.shape == self.picture.cells.shape and self.screen.is_active:
            return changes(before, self.picture, *self.region.offset, self.look.palette)
        self.refresh()
        return ""

    def _renew(self) -> None:
        self.picture, self._strips, self._stale = self.draw(*self.size), {}, False

    @property
    def is_drawn(self) -> bool:
        outdated = self._stale or (self.picture.width, self.picture.height) != self.size
        return not (outdated and all(self.size))

    def redraw_later(self) -> None:
        """When it is next shown, by which time it may have another size."""
        self._stale = True
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if not self.is_drawn:
            self._renew()
        if y >= self.picture.height:
            return Strip.blank(self.size.width)
        if y not in self._strips:
            self._strips[y] = Strip(self.picture.segments(y, self.look.palette), self.picture.width)
        return self._strips[y]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Past Textual's filters, which would spell out each colour in three numbers."""
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]


class TextBar(PictureWidget):
    """Wrapped words, with an aside at the right of the last row if there is room."""

    words: Words = ()
    aside: Words = ()

    def draw(self, width: int, height: int) -> Picture:
        picture, room = Picture(width, height), width - 2
        if height == 1:  # the aside matters more than the end of a long formula
            room -= width_of(self.aside) + 2 * bool(self.aside)
        lines = [self.words] if height == 1 else wrapped(self.words, room)
        if len(lines) > height > 0:
            overlong = [*lines[height - 1], (" ", Ink.TEXT), *lines[height], (" " * width, Ink.TEXT)]
            lines[height - 1 :] = [overlong]  # which ends in '…'
        for row, line in enumerate(lines):
            picture.part(1, 0, max(room, 0), height).write_words(0, row, line)
        if height == 1 or len(lines) < height or width_of(lines[-1]) + width_of(self.aside) + 2 <= room:
            picture.write_words(width - 1 - width_of(self.aside), height - 1, self.aside)
        return picture


class Buttons(PictureWidget):
    """Labels that act when clicked. Those that do not fit are left out, from the last but two."""

    buttons: tuple[tuple[str, str, Callable[[], object]], ...] = ()  # key, label, action
    notice: Words = ()  # shown in their place
    _ends: tuple[tuple[int, Callable[[], object]], ...] = ()

    def draw(self, width: int, height: int) -> Picture:
        picture, shown = Picture(width, height), [] if self.notice else list(self.buttons)
        picture.write_words(1, 0, self.notice)
        while len(shown) > 2 and sum(len(key) + len(label) + 3 for key, label, _ in shown) > width + 1:
            del shown[-3]
        column, self._ends = 1, ()
        for key, label, action in shown:
            column = picture.write_words(column, 0, [(key, Ink.SECOND), (f" {label}", Ink.MUTED)]) + 2
            self._ends += ((column - 1, action),)
        return picture

    def on_click(self, event: events.Click) -> None:
        if action := next((action for end, action in self._ends if event.x < end), None):
            action()


class Slider(PictureWidget, can_focus=True):
    FOCUS_ON_CLICK = False  # the arrows stay with the view
    _VALUE_WIDTH = 9

    @dataclass
    class Moved(Message):
        """To a value, by a step, or with neither to a value that is to be typed."""

        tunable: Tunable
        value: float | None = None
        step: int = 0

    def __init__(self, look: Look, tunable: Tunable, experiment: Experiment) -> None:
        super().__init__(look, tunable.setting)
        self.tunable, self.experiment = tunable, experiment
        self._name_shown = SYMBOLS.get(tunable.setting, tunable.setting)

    def _track(self) -> range:
        return range(len(self._name_shown) + 2, self.size.width - self._VALUE_WIDTH)

    def draw(self, width: int, height: int) -> Picture:
        picture, track, tunable = Picture(width, height), self._track(), self.tunable
        used, values = self.experiment.uses(tunable.setting), tunable.values(self.experiment)
        picture.write(0, 0, self.look.glyphs("▸") if self.has_focus else " ", Ink.SECOND)
        picture.write(1, 0, self._name_shown, Ink.STRONG if used else Ink.FAINT)
        if len(track) > 1:
            index = int(np.searchsorted(values, tunable.value(self.experiment)))
            share = min(index / max(len(values) - 1, 1), 1)
            picture.write(track.start, 0, "─" * len(track), Ink.FAINT)
            knob = "━" * round(share * (len(track) - 1)) + "●"
            picture.write(track.start, 0, self.look.glyphs(knob), Ink.MAIN if used else Ink.FAINT)
        shown = value_of(self.experiment, tunable.setting) if used else "unused"
        picture.write(max(track.stop + 1, track.start), 0, shown, Ink.STRONG if used else Ink.FAINT)
        return picture

    def watch_has_focus(self, _: bool) -> None:
        self.redraw_later()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pointed(event.x, pressed=True)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1:
            self._pointed(event.x, pressed=False)

    def _pointed(self, column: int, pressed: bool) -> None:
        track, values = self._track(), self.tunable.values(self.experiment)
        if column in track and len(track) > 1:
            index = round((column - track.start) / (len(track) - 1) * (len(values) - 1))
            self.post_message(self.Moved(self.tunable, values[index]))
        elif pressed:
            self.post_message(self.Moved(self.tunable))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Moved(self.tunable, step=1))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Moved(self.tunable, step=-1))
