"""The main screen: where its widgets are, and what each of them shows."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from core.model.notation import counted, number, point
from core.model.problem import BlackBox
from gftui.app.commands import COMMANDS, footer_for
from gftui.app.content import Content
from gftui.app.controller import Controller
from gftui.app.lesson_pane import LessonPane
from gftui.app.panels import Panels
from gftui.app.tunables import TUNABLES
from gftui.app.widgets import Buttons, PictureWidget, Slider, TextBar
from gftui.jobs import shared as jobs
from gftui.messages.phrases import (
    first_reading,
    method_of,
    named,
    outputs_in_words,
    printable,
    why_this_start,
)
from gftui.plot.picture import Words, width_of, wrapped
from gftui.plot.sheet import Ink, Sheet
from gftui.session.settings import typed
from gftui.session.view_state import ViewState
from gftui.views.common import path_index

# Views of one iterate, which is the start if none is chosen.
_ABOUT_ONE_ITERATE = "steps", "slope", "convergence", "jacobian", "hessian", "directions"
_STATUS_ROWS = 2, 4  # the least and the most
_ROOMY_ROWS = 30  # with fewer, a lesson takes the place of the views' notes


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
        *(
            Binding(key, f"app.command({name!r})", command.help, id=name, priority=True)
            for name, command in COMMANDS.items()
            for key in command.keys
        ),
    ]

    def __init__(self, controller: Controller) -> None:
        super().__init__(id="main_screen")
        self.controller, look = controller, controller.look
        self.heading, self.untuned, self.status = (
            TextBar(look, name) for name in ("heading", "untuned", "status")
        )
        self.notes = [TextBar(look, name) for name in ("reading", "warning", "journal")]
        self.present = TextBar(look, "present")
        self.sliders = [Slider(look, tunable, controller.state.experiment) for tunable in TUNABLES.values()]
        self.panels = Panels(look)
        self.footer = Buttons(look, "footer")
        self.lessons = LessonPane(look, beside=False), LessonPane(look, beside=True)
        self._status_rows: dict[Hashable, int] = {}

    def compose(self) -> ComposeResult:
        yield self.heading
        yield Horizontal(*self.sliders, self.untuned, id="sliders")
        yield self.lessons[0]
        yield Horizontal(self.lessons[1], self.panels, id="middle")
        yield from (self.present, self.status, *self.notes, self.footer)

    def show(self, state: ViewState, content: Content, status: Words, message: Words = ()) -> None:
        width, height = self.controller.size
        self.show_settings(state)
        fits = width_of(message) < width  # in the footer, where it leaves the diagnosis whole
        self.footer.notice, self.status.words = (message, status) if fits else ((), [*message, *status])
        self._fit_status(state, status)
        self.footer.buttons = tuple(
            (key, label, partial(self.controller.attempt, COMMANDS[name].run, self.controller))
            for key, label, name in footer_for(state)
        )
        calls = state.experiment.problem.black_box
        for bar, words in zip(self.notes, _notes(calls), strict=True):
            bar.words = words
            _display(bar, bool(words))
        for pane in self.lessons:
            pane.show(state, content.lesson, width, height)
        main = [*content.sheets.values()][-1]
        self._show_present(state, main.hint or "i and I zoom." * bool(main.plots))
        terse = self.lessons[0].display and height < _ROOMY_ROWS
        self.panels.show(
            {view: _without_note(sheet) if terse else sheet for view, sheet in content.sheets.items()}
        )
        self.controller.redraw(
            self.panels, *self.lessons, self.present, self.status, *self.notes, self.footer
        )

    def _fit_status(self, state: ViewState, status: Words) -> None:
        """Like the axes, it grows if it must but does not shrink, so that tuning does not shake the plots."""
        (least, most), key = _STATUS_ROWS, (self.controller.size, state.view, state.experiment.problem)
        held = self._status_rows.get(key, least)
        rows = max(held, min(len(wrapped(status, self.controller.size.width - 2)), most))
        self._status_rows, self.status.styles.height = {key: rows}, rows

    def _show_present(self, state: ViewState, hint: str) -> None:
        """The first run's x and f: at the chosen iteration, or else as far as it has come."""
        experiment, width = state.experiment, self.controller.size.width
        result, x, cost, where = None, experiment.x0, "…", "start"
        with suppress(Exception):  # the diagnosis reports it
            result = self.controller.scheduler.maybe(jobs.run(experiment))
        if not (result or experiment.problem.costly):  # a view of the derivative asks for no run
            cost = number(experiment.start_cost(), 5)
        elif result and (state.cursor is not None or state.view in _ABOUT_ONE_ITERATE):
            index = path_index(result, state.cursor or 0)
            step = int(result.path.iterations[index])
            value = experiment.problem.signed(result.costs[step, 0])
            x, cost, where = result.path.points[:, index], number(value, 5), f"step {step:,}"
        elif result:
            x, cost, where = result.x, number(result.value, 5), "end"
        where += " of run 1" * bool(result and result.costs.shape[1] > 1)
        at = point(experiment.problem.names, x, 5, max(2, width // 26))
        words = [(f"{where}  ", Ink.MUTED), (f"f = {cost}", Ink.MAIN), (f"  at {at}", Ink.TEXT)]
        if outputs := outputs_in_words(experiment.problem, x, 5, 3):
            longer = [*words, (f"  where {outputs}", Ink.TEXT)]
            words = longer if width_of(longer) < width else words
        hint = "Z resets the window." if state.unframed(state.view) != state else hint
        self.present.words = words
        self.present.aside = [(hint, Ink.MUTED)] if width_of(words) + len(hint) + 4 <= width else []

    def show_settings(self, state: ViewState) -> None:
        """What needs no computing, and so can answer a key at once."""
        experiment, problem = state.experiment, state.experiment.problem
        name, descends = f"{named(problem)}  " if named(problem) else "", experiment.is_descent
        name = "maximise " * problem.maximize + name
        size = f"  n = {problem.n:,}" * (problem.n > 2)
        size += f"  {why}" if (why := why_this_start(experiment)) else ""
        self.heading.words = [(name, Ink.STRONG), (problem.reading, Ink.TEXT), (size, Ink.MUTED)]
        self.heading.aside = [(method_of(experiment), Ink.MAIN)]
        for slider in self.sliders:
            setting, slider.experiment = slider.tunable.setting, experiment
            _display(slider, slider.tunable.shown(experiment) or (descends and setting in ("delta", "alpha")))
        self.untuned.words = [(f"{experiment.method} has nothing to tune. Choose another with m.", Ink.MUTED)]
        if experiment.subject_to:
            self.untuned.words = [
                ("subject to ", Ink.MUTED),
                (typed(experiment.subject_to), Ink.TEXT),
                ("  & edits", Ink.MUTED),
            ]
        _display(self.untuned, not descends)
        each = counted(experiment.plan.evaluations_per_step, "evaluation") if experiment.uses("delta") else ""
        self.status.aside = [(f"{each} a step", Ink.MUTED)] if each else []
        self.controller.redraw(self.heading, self.untuned, *self.sliders)


def _without_note(sheet: Sheet) -> Sheet:
    return replace(sheet, note="") if sheet.plots else sheet


def _notes(calls: BlackBox | None) -> list[Words]:
    """The first reading, the warnings and the journal. The warnings are printed in full on leaving."""
    if calls is None:
        return [[], [], []]
    count = f"{len(calls.warnings)} warnings. " * (len(calls.warnings) > 1)
    lines = (
        (f"{first_reading(calls)} {calls.omissions}".strip(), Ink.MUTED),
        (" ".join(f"{count}{calls.warnings[-1]}".split()) if calls.warnings else "", Ink.WARNING),
        (f"Journal: {calls.journal_path}" if calls.journal_path else "", Ink.MUTED),
    )
    return [[(printable(text), ink)] * bool(text) for text, ink in lines]


def _display(widget: PictureWidget, shown: bool) -> None:
    """Setting it lays the screen out again, even if nothing changes."""
    if widget.display != shown:
        widget.display = shown
