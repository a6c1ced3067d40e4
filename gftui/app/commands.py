"""Every command, once. The keys, the footer, the help and the palette are all made from this table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.keys import key_to_character

from gftui.app import edits, looking
from gftui.app.controller import Controller
from gftui.app.tunables import TUNABLES
from gftui.messages.phrases import SYMBOLS
from gftui.messages.verdicts import ADVICE_KEY
from gftui.session.settings import RUN_SETTINGS
from gftui.session.view_state import VIEWS, ViewState

Action = Callable[[Controller], object]


@dataclass(frozen=True)
class KeyCommand:
    group: str
    keys: tuple[str, ...]
    help: str
    run: Action


def ask(question: str, *arguments: object) -> Action:
    """The dialogs are imported when one is first needed, and not on the way to the first plot."""
    return lambda app: getattr(import_module("gftui.app.asking"), question)(app, *arguments)


def _in_lesson(command: str, *arguments: object) -> Action:
    return lambda app: getattr(import_module("gftui.app.lesson_commands"), command)(app, *arguments)


def _do(edit: Callable[..., object], *arguments: object, **named: object) -> Action:
    return lambda app: edit(app, *arguments, **named)


def _enter(app: Controller) -> None:
    if app.focused_setting and not app.scheduler.offer():
        ask("setting", app.focused_setting)(app)
    else:
        app.scheduler.approve()


def _help(app: Controller) -> None:
    groups = groupby(COMMANDS.values(), lambda command: command.group)
    ask("help", {group: _help_rows(commands) for group, commands in groups if group})(app)


COMMANDS: dict[str, KeyCommand] = {}
_WAYS = ("down", "smaller", -1), ("up", "larger", 1)
_ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}


def _add(group: str, *rows: tuple[str, str, str, Action]) -> None:
    for name, keys, help, run in rows:
        COMMANDS[name] = KeyCommand(group, tuple(keys.split()), help, run)


_add(
    "Choose",
    ("function", "f", "Choose a function, or type a formula", ask("function")),
    ("method", "m", "Choose the method", ask("option", "method")),
    ("rule", "r", "Choose the step rule", ask("option", "rule")),
    ("edit", "e", "Edit start, iterations, runs, seed…", ask("edit_all")),
    ("constraints", "ampersand", "Edit the constraints", ask("setting", "subject_to")),
)
_add(
    "Lessons",
    ("lesson", "l", "Choose a lesson", _in_lesson("choose")),
    ("next step", "L", "Go a step on", _in_lesson("move", 1)),
    ("previous step", "K", "Go a step back", _in_lesson("move", -1)),
    ("answer", "H", "Show or hide the answer", _in_lesson("answer")),
    ("read step", "F", "Read the whole step", _in_lesson("read")),
    ("hand in", "W", "Save your work, to hand in", _in_lesson("hand_in")),
)
_add(
    "Tune",
    *(
        (f"{name} {way}", key, f"Make {SYMBOLS.get(name, 'the batch')} {size}", _do(edits.adjust, name, step))
        for name, tunable in TUNABLES.items()
        for key, (way, size, step) in zip(tunable.keys, _WAYS, strict=True)
    ),
    ("type delta", "equals_sign", "Type δ", ask("setting", "delta")),
    ("type alpha", "plus", "Type α", ask("setting", "alpha")),
    ("tune", "t", "Tune δ and α automatically", edits.tune),
    ("advice", ADVICE_KEY, "Take the advice under the plots", edits.take_advice),
    ("pin", "p", "Pin or unpin this curve", edits.pin),
    ("unpin", "P", "Remove all pins", _do(edits.change, pins=())),
    ("undo", "u", "Undo", _do(edits.undo, True)),
    ("redo", "U", "Redo", _do(edits.undo, False)),
)
_add(
    "Views",
    ("view", "v", "Choose a view", ask("view")),
    *(
        (f"view {name}", view.key, f"{name.capitalize()}: {view.summary}", _do(edits.view, name))
        for name, view in VIEWS.items()
    ),
    ("enlarge", "z", "Give the view the whole screen", _do(edits.flip, "zoomed")),
    ("axis", "x", "Cost by iteration or by evaluations", _do(edits.flip, "by_evaluations")),
    ("raw", "X", "Cost as it is, or above the minimum", _do(edits.flip, "raw_cost")),
    ("across", "c", "Slice through the next variable", _do(edits.next_coordinates, 0)),
    ("upright", "C", "The same for a slice's second one", _do(edits.next_coordinates, 1)),
)
_add(
    "Look closer",
    ("zoom in", "i", "Zoom in", _do(looking.zoom, looking.KEY_ZOOM)),
    ("zoom out", "I", "Zoom out", _do(looking.zoom, 1 / looking.KEY_ZOOM)),
    ("pan left", "left_square_bracket shift+left", "Pan left", _do(looking.pan, -1, 0)),
    ("pan right", "right_square_bracket shift+right", "Pan right", _do(looking.pan, 1, 0)),
    ("pan down", "left_curly_bracket shift+down", "Move the window down", _do(looking.pan, 0, -1)),
    ("pan up", "right_curly_bracket shift+up", "Move the window up", _do(looking.pan, 0, 1)),
    ("reset", "Z", "Reset the window", looking.reset),
    ("read left", "j", "Read values further left", _do(looking.read, -1)),
    ("read right", "J", "Read values further right", _do(looking.read, 1)),
    ("panel", "slash", "Show each plot of the view alone", looking.next_panel),
)
_add(
    "Step by step",
    ("play", "space", "Play or pause", edits.play),
    ("back", "comma", "One iteration back", _do(edits.step, -1)),
    ("on", "full_stop", "One iteration on", _do(edits.step, 1)),
    ("far back", "less_than_sign", "Ten iterations back", _do(edits.step, -10)),
    ("far on", "greater_than_sign", "Ten iterations on", _do(edits.step, 10)),
    ("first", "home", "The first iteration", _do(edits.change, cursor=0)),
    ("last", "end", "The last iteration", _do(edits.step, 10**9)),
)
_add(
    "Keep",
    ("save", "s", "Save the experiment", ask("save")),
    ("export", "o", "Export the view: numbers or a figure", ask("export")),
    ("figure", "O", "Set a figure's title and size", ask("figure")),
    ("copy", "y", "Show and copy this screen's command", ask("copy")),
)
_add(
    "General",
    ("go", "enter", "Start or resume what is waiting", _enter),
    ("escape", "escape", "Stop the work, or back out", edits.escape),
    ("markers", "g", "Plot in braille, blocks or ASCII", edits.next_markers),
    ("theme", "G", "Dark or light theme", edits.next_theme),
    ("palette", "colon", "Search all commands", lambda app: app.action_command_palette()),
    ("help", "question_mark", "Help", _help),
    ("quit", "q", "Quit", Controller.quit),
)
_add(
    "",
    *((key, key, "", _do(edits.arrow, *way)) for key, way in _ARROWS.items()),
    *((f"set {n}", "", f"Set {n}…", ask("setting", n)) for n, s in RUN_SETTINGS.items() if not s.choices),
    ("set coordinates", "", "Set the variables of slices…", ask("coordinates")),
)


def key_name(key: str) -> str:
    named = {"space": "space", "enter": "enter", "escape": "esc", "plus": "+", "slash": "/"}
    return named.get(key) or key_to_character(key) or key


def _help_rows(commands: Iterable[KeyCommand]) -> list[tuple[str, str]]:
    """Keys that differ only in direction share a row."""
    rows: list[tuple[str, str]] = []
    for command in commands:
        key, (stem, _, last) = key_name(command.keys[0]), command.help.rpartition(" ")
        if rows and stem and rows[-1][1].rpartition(" ")[0] == stem:
            rows[-1] = f"{rows[-1][0]} {key}", f"{rows[-1][1]} or {last}"
        else:
            rows.append((key, command.help))
    return rows


def footer_for(state: ViewState) -> list[tuple[str, str, str]]:
    """Keys, labels and commands, the most needed first."""
    tuning = [
        ("/".join(tunable.keys), SYMBOLS.get(name, name), f"set {name}")
        for name, tunable in TUNABLES.items()
        if tunable.shown(state.experiment)
    ]
    lesson = [("L", "next", "next step"), ("K", "back", "previous step")] * bool(state.lesson)
    playing = [("space", "play", "play")] * (state.view == "steps" or state.cursor is not None)

    def plain(names: str) -> list[tuple[str, str, str]]:
        return [(COMMANDS[name].keys[0], name, name) for name in names.split()]

    choosing = plain("function method") + tuning + plain("tune") * bool(tuning)
    others = plain("view lesson pin rule edit enlarge undo save export")
    return [*lesson, *playing, *choosing, *others, ("?", "help", "help"), *plain("quit")]


def _searchable(command: KeyCommand) -> str:
    """With its key, and with Greek letters spelt out, since few keyboards have them."""
    text = command.help
    for name, symbol in SYMBOLS.items() if command.group == "Tune" else ():
        text = text.replace(symbol, f"{symbol} ({name})")
    return "".join(f"{key_name(key)}  " for key in command.keys) + text


class CommandSearch(Provider):
    def _commands(self) -> list[tuple[str, Callable[[], None]]]:
        app = cast(Controller, self.app)
        listed = [command for name, command in COMMANDS.items() if command.help and name != "palette"]
        return [(_searchable(command), partial(app.attempt, command.run, app)) for command in listed]

    async def discover(self) -> Hits:
        for text, run in self._commands():
            yield DiscoveryHit(text, run)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for text, run in self._commands():
            if score := matcher.match(text):
                yield Hit(score, matcher.highlight(text), run)
