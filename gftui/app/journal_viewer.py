"""A journal on the screen. It follows the file as it grows, and makes no call."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from core.evaluation.journal_reader import JournalReader
from core.model.errors import InputError
from gftui.app.panels import Panels
from gftui.app.styled import StyledApp
from gftui.app.widgets import Buttons, TextBar
from gftui.messages.phrases import printable
from gftui.plot.paint import plots_that_fit
from gftui.plot.palette import Markers
from gftui.plot.sheet import Ink
from gftui.session.call_history import CallHistory
from gftui.views import journal
from gftui.views.journal import JOURNAL_VIEWS, JournalState

_POLL_SECONDS, _READ_ON_SECONDS = (
    0.5,
    0.005,
)  # until the next look at the file: as a rule, and after new lines
_LINES_AT_ONCE = 5000  # of a long journal, so that keys are answered while it is read
_OTHER_ROWS = 5  # the heading, the status and the footers, round the panel
_FAR = 10**9  # rows, to either end


class JournalViewer(StyledApp):
    CSS = """
    #heading, #present, #footer { height: 1; }
    #status { height: 2; }
    #panels { height: 1fr; }
    """
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(view.key, f"view({name!r})") for name, view in JOURNAL_VIEWS.items()),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-1, True)"),
        Binding("pagedown", "move(1, True)"),
        Binding("home", f"move(-{_FAR})"),
        Binding("end", f"move({_FAR})"),
        Binding("left", "sideways(-1)"),
        Binding("right", "sideways(1)"),
        Binding("b,escape", "best"),
        Binding("s", "sort"),
        Binding("q,ctrl+c", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(
        self,
        reader: JournalReader,
        state: JournalState,
        theme: str | None = None,
        markers: Markers | None = None,
    ) -> None:
        super().__init__(theme or "dark", markers)
        self.history, self.state, self.trouble = CallHistory.of(reader), state, ""
        self.heading, self.present, self.status = (
            TextBar(self.look, name) for name in ("heading", "present", "status")
        )
        self.panels, self.footer = Panels(self.look), Buttons(self.look, "footer")

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.panels, self.status, self.present, self.footer)

    def on_mount(self) -> None:
        self._follow()

    def on_resize(self) -> None:
        self._show()

    def on_panels_hovered(self) -> None:
        self._show()

    def on_panels_scrolled(self, event: Panels.Scrolled) -> None:
        self.action_move(-event.up)

    def _follow(self) -> None:
        reader, self.trouble, changed = self.history.reader, "", False
        try:
            if changed := reader.read(_LINES_AT_ONCE):
                self.history = CallHistory.of(reader, self.history)
        except InputError as error:
            self.trouble = str(error)
        self._show(with_panel=changed)
        self.set_timer(_READ_ON_SECONDS if changed else _POLL_SECONDS, self._follow)

    def _turn_to(self, state: JournalState) -> None:
        self.state = state
        self._show()

    def action_view(self, view: str) -> None:
        self._turn_to(replace(self.state, view=view, first=0))

    def action_best(self) -> None:
        self._turn_to(replace(self.state, call=None))

    def action_sort(self) -> None:
        self._turn_to(replace(self.state, by_cost=not self.state.by_cost))

    def action_move(self, rows: int, pages: bool = False) -> None:
        """To another call, in the table's order."""
        order = journal.in_order(self.history, self.state)
        if len(order):
            chosen = journal.chosen_call(self.history, self.state)
            place = int(np.argmax(order == chosen)) + rows * ((self.state.rows or 1) if pages else 1)
            self._turn_to(replace(self.state, call=int(order[min(max(place, 0), len(order) - 1)])))

    def action_sideways(self, right: int) -> None:
        """To other variables, or where all are in sight to another call."""
        state, n = self.state, len(self.history.points)
        if state.view == "calls":
            first, count = state.first + right, len(journal.further_columns(self.history))
        elif state.view != "cost" and n > (state.plots or n):
            first, count = state.first + right * (state.plots or 1), n
        else:
            return self.action_move(right)
        return self._turn_to(replace(state, first=max(first, 0) if first < count else state.first))

    def _show(self, with_panel: bool = True) -> None:
        history, (width, height) = self.history, self.size
        room = max(1, height - _OTHER_ROWS)
        state = self.state = replace(self.state, plots=plots_that_fit(width, room - 1), rows=max(1, room - 2))
        self.heading.words = [(printable(history.title), Ink.STRONG)]
        self.heading.aside = [("journal", Ink.MAIN)]
        chosen = journal.chosen_call(history, state)
        self.status.words = []
        if chosen is not None:
            best = chosen == history.best
            lead = "Best, call" if best else "Call"
            ink = Ink.GOOD if best and history.reader.feasible else Ink.STRONG
            words = journal.call_in_words(history, chosen, 6)
            self.status.words = [(f"{lead} {chosen + 1:,}: ", ink), (words, Ink.TEXT)]
        work = journal.work_in_words(history), Ink.MUTED
        self.present.words = [(printable(self.trouble), Ink.BAD) if self.trouble else work]
        self.footer.buttons = (
            *((view.key, name, partial(self.action_view, name)) for name, view in JOURNAL_VIEWS.items()),
            (self.look.glyphs("↑↓"), "call", partial(self.action_move, 1)),
            (self.look.glyphs("←→"), "more", partial(self.action_sideways, 1)),
            ("b", "best", self.action_best),
            ("s", "by call" if state.by_cost else "by f", self.action_sort),
            ("q", "quit", self.exit),
        )
        if with_panel or not self.panels.main.view:
            self.panels.show({state.view: journal.draw(history, state)})
            self.panels.redraw_later()
        self.redraw(self.heading, self.status, self.present, self.footer)
