"""The main screen: where its surfaces are, and what each shows of a frame."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from core.notation import counted
from gftui.app.commands import COMMANDS, footer_for
from gftui.app.dials import DIALS
from gftui.app.frame import Frame
from gftui.app.surfaces import Buttons, Line, Panel, Slider, Surface
from gftui.plot.palette import Look
from gftui.plot.picture import Picture, Words, width_of, wrapped
from gftui.plot.spec import Ink
from gftui.scene import Scene
from gftui.wording import method_of, named

if TYPE_CHECKING:
    from gftui.app.explorer import Explorer

_ROOMY_ROWS = 30


class Board(Screen[None], inherit_bindings=False):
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

    def __init__(self, explorer: Explorer) -> None:
        super().__init__(id="board")
        self.explorer, look = explorer, explorer.look
        self.heading, self.untuned, self.lesson, self.status, self.journal = (
            Line(look, name) for name in ("heading", "untuned", "lesson", "status", "journal")
        )
        self.sliders = [Slider(look, dial, explorer.scene.experiment) for dial in DIALS.values()]
        self.panels = [Panel(look, name) for name in ("first", "second", "main")]
        self.side = Vertical(*self.panels[:2], id="side")
        self.footer = Buttons(look, "footer")
        self._lesson_shown: object = None
        self.lines: list[Surface] = [
            self.heading,
            self.untuned,
            self.lesson,
            self.status,
            self.journal,
            self.footer,
        ]

    @property
    def dial(self) -> str | None:
        """The setting whose slider has the focus."""
        return self.focused.dial.setting if isinstance(self.focused, Slider) else None

    def compose(self) -> ComposeResult:
        yield self.heading
        yield Horizontal(*self.sliders, self.untuned, id="sliders")
        yield self.lesson
        yield Horizontal(self.side, self.panels[2], id="panels")
        yield from (self.status, self.journal, self.footer)

    def show(self, scene: Scene, frame: Frame, status: Words, message: Words = ()) -> int:
        """About how many bytes that sends to the terminal."""
        width, height = self.explorer.size
        self._show_experiment(scene)
        self.lesson.words = frame.lesson
        fits = width_of(message) <= width - 1  # in the footer, where it leaves the diagnosis whole
        self.footer.notice, self.status.words = (message, status) if fits else ((), [*message, *status])
        self.footer.buttons = tuple(
            (key, label, partial(self.explorer.action_command, name))
            for key, label, name in footer_for(scene)
        )
        rows = min(len(wrapped(frame.lesson, width - 2)), height // 2) if frame.lesson else 0
        # It grows but does not shrink, or the plots would jump as the claim's numbers change.
        rows = (
            max(rows, self.lesson.size.height)
            if rows and self._lesson_shown == (scene.lesson, width, height)
            else rows
        )
        self._lesson_shown = scene.lesson, width, height
        self.lesson.styles.height = rows
        *beside, main = frame.sheets
        for panel, view in zip(self.panels, (*[*beside, "", ""][:2], main), strict=True):
            _display(panel, bool(view))
            if view:
                sheet = frame.sheets[view]
                crowded = frame.lesson and sheet.plots and height < _ROOMY_ROWS  # the claim says as much
                panel.view, panel.sheet = (
                    view,
                    replace(
                        sheet,
                        note=""
                        if crowded
                        else f"{sheet.note} {sheet.hint}".strip()
                        if sheet.hint
                        else sheet.note,
                    ),
                )
        _display(self.side, bool(beside))
        if self.side.has_class("wide") != (main == "error"):
            self.side.toggle_class("wide")
        return sum(
            surface.redraw() for surface in (*self.lines, *self.sliders, *self.panels) if surface.is_mounted
        )

    def restyle(self, look: Look) -> None:
        for surface in self.query(Surface):
            surface.look, surface.picture = look, Picture(0, 0)

    def _show_experiment(self, scene: Scene) -> None:
        experiment, problem = scene.experiment, scene.experiment.problem
        name = named(problem)
        size = f"  n = {problem.n:,}" * (problem.n > 2)
        self.heading.words = [
            (f"{name}  " * bool(name), Ink.STRONG),
            (problem.reading, Ink.TEXT),
            (size, Ink.MUTED),
        ]
        self.heading.aside = [(method_of(experiment), Ink.MAIN)]
        for slider in self.sliders:
            setting = slider.dial.setting
            slider.experiment = experiment
            _display(
                slider, experiment.uses(setting) or (experiment.descends and setting in ("delta", "alpha"))
            )
        self.untuned.words = [
            (f"{experiment.method} has nothing to tune. Choose another method with m.", Ink.MUTED)
        ]
        _display(self.untuned, not experiment.descends)
        each = counted(experiment.evaluations_per_step, "evaluation") if experiment.uses("delta") else ""
        self.status.aside = [(f"{each} a step", Ink.MUTED)] if each else []
        path = problem.calls and problem.calls.journal_path
        self.journal.words = [(f"Journal: {path}", Ink.MUTED)]
        _display(self.journal, bool(path))


def _display(widget: Surface | Vertical, shown: bool) -> None:
    """Setting it lays the screen out again, even if nothing changes."""
    if widget.display != shown:
        widget.display = shown
