"""The views on the main screen. One widget holds them all, so that a change of view needs no layout."""

from collections.abc import Mapping
from dataclasses import dataclass

from textual import events
from textual.geometry import Offset, Region
from textual.message import Message

from gftui.app.content import explained
from gftui.app.widgets import PictureWidget
from gftui.plot.chart import Area
from gftui.plot.paint import paint
from gftui.plot.palette import Look
from gftui.plot.picture import Picture
from gftui.plot.reading import Reading, paint_reading
from gftui.plot.scale import HeldAxes
from gftui.plot.sheet import Sheet

_SIDE, _SIDE_OF_ERROR = 0.62, 1.25  # the width of the views beside the main one, over its own


class Panel:
    """One view."""

    def __init__(self) -> None:
        self.view, self.sheet = "", Sheet(())
        self.region = Region()  # within the widget
        self.areas: list[Area] = []
        self.reading: Reading | None = None
        self.axes: HeldAxes = {}

    def draw(self, look: Look) -> Picture:
        try:
            picture, self.areas = paint(self.sheet, *self.region.size, look, self.axes)
            for area in self.areas:
                if self.reading:
                    paint_reading(picture, area, self.reading, look)
        except Exception as error:
            self.sheet = Sheet((), explained(error))
            picture, self.areas = paint(self.sheet, *self.region.size, look)
        return picture


@dataclass(frozen=True)
class _Pointer:
    """What the mouse is over."""

    panel: Panel
    area: Area
    x: float
    y: float


class Panels(PictureWidget):
    """The main view at the right, and up to two others stacked beside it."""

    @dataclass
    class Pointed(Message):
        view: str
        x: float
        y: float

    @dataclass
    class Dragged(Message):
        """A surface, by so many cells."""

        view: str
        by: Offset

    @dataclass
    class Scrolled(Message):
        """The wheel: up or down over a point, which is in fractions of the plot, or else to a side."""

        view: str
        area: Area
        about: tuple[float, float]
        up: int
        pan: tuple[int, int]

    class Hovered(Message):
        pass

    def __init__(self, look: Look) -> None:
        super().__init__(look, "panels")
        self.main, self._side = Panel(), (Panel(), Panel())
        self.shown = [self.main]
        self._hovered: Panel | None = None
        self._grip = Offset()

    def show(self, sheets: Mapping[str, Sheet]) -> None:
        """By view. The last is the main one."""
        self.shown = [*self._side[: len(sheets) - 1], self.main]
        for panel, (view, sheet) in zip(self.shown, sheets.items(), strict=True):
            panel.reading = panel.reading if view == panel.view else None
            panel.view, panel.sheet = view, sheet

    def draw(self, width: int, height: int) -> Picture:
        *side, main = self.shown
        ratio = 0 if not side else _SIDE_OF_ERROR if main.view == "error" else _SIDE
        left = int(width * ratio / (1 + ratio))
        main.region = Region(left, 0, width - left, height)
        for place, panel in enumerate(side):
            top, bottom = (height * edge // len(side) for edge in (place, place + 1))
            panel.region = Region(0, top, left, bottom - top)
        picture = Picture(width, height)
        for panel in self.shown:
            picture.part(*panel.region).cells[...] = panel.draw(self.look).cells
        return picture

    def _under(self, event: events.MouseEvent) -> _Pointer | None:
        for panel in self.shown:
            for area in panel.areas:
                if at := area.values_at(*(event.offset - panel.region.offset)):
                    return _Pointer(panel, area, *at)
        return None

    def _point(self, pointer: _Pointer | None) -> None:
        if pointer and pointer.area is pointer.panel.areas[0]:
            self.post_message(self.Pointed(pointer.panel.view, pointer.x, pointer.y))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._grip = event.offset
        self._point(self._under(event))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        pointer = self._under(event)
        if event.button != 1:
            self._hover(pointer if pointer and not pointer.area.plot.camera else None)
        elif pointer and pointer.area.plot.camera:
            self.post_message(self.Dragged(pointer.panel.view, event.offset - self._grip))
        else:
            self._point(pointer)
        self._grip = event.offset

    def on_leave(self) -> None:
        self._hover(None)

    def _hover(self, pointer: _Pointer | None) -> None:
        before = [panel.reading for panel in self.shown]
        if self._hovered:
            self._hovered.reading = None
        self._hovered = pointer.panel if pointer else None
        if pointer:
            pointer.panel.reading = Reading(pointer.area.x.axis.label, pointer.x, pointer.y)
        if before != [panel.reading for panel in self.shown]:
            self.post_message(self.Hovered())

    def _scrolled(self, event: events.MouseEvent, right: int, up: int) -> None:
        """With Shift the wheel pans sideways, and with Ctrl up and down."""
        if pointer := self._under(event):
            area = pointer.area
            at = float(area.x.fraction(pointer.x)), float(area.y.fraction(pointer.y))
            about = (0.5, 0.5) if area.plot.camera else at
            pan = (right - up * event.shift, up * event.ctrl)
            self.post_message(self.Scrolled(pointer.panel.view, area, about, 0 if any(pan) else up, pan))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._scrolled(event, 0, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._scrolled(event, 0, -1)

    def on_mouse_scroll_left(self, event: events.MouseScrollLeft) -> None:
        self._scrolled(event, -1, 0)

    def on_mouse_scroll_right(self, event: events.MouseScrollRight) -> None:
        self._scrolled(event, 1, 0)
