"""The help page."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gftui.app.commands import COMMANDS, Command, key_name

_OPENING = """\
gftui goes downhill by x = x − αg, where g is a slope estimated from values of f a distance δ apart. \
Too large a δ blurs the slope; too small a one drowns it in rounding or noise. Tune δ and α, and watch \
the cost and the derivative's error. New here? Close this and press l for a lesson.

The arrows tune δ (← →) and α (↑ ↓), or move the start, the step or the cell in those views. Tab goes to the \
sliders. Sliders, plots and the footer take the mouse."""


def _rows(commands: list[Command]) -> list[tuple[str, str]]:
    """Keys that differ only in direction share a row."""
    rows: list[tuple[str, str]] = []
    for command in commands:
        key, (stem, _, last) = key_name(command.keys[0]), command.help.rpartition(" ")
        if rows and stem and rows[-1][1].rpartition(" ")[0] == stem:
            rows[-1] = f"{rows[-1][0]} {key}", f"{rows[-1][1]} or {last}"
        else:
            rows.append((key, command.help))
    return rows


def help_text() -> RenderableType:
    parts: list[RenderableType] = [Text(_OPENING)]
    for group, commands in groupby(COMMANDS.values(), lambda command: command.group):
        if group:
            table = Table.grid(padding=(0, 1))
            table.add_column(style="bold", width=7)
            for row in _rows(list(commands)):
                table.add_row(*map(Text, row))
            parts += [Text(f"\n{group}", "underline"), table]
    return Group(*parts)
