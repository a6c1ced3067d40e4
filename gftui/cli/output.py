"""Printing: words and sheets on standard output, in colour if that is a terminal."""

import sys
from collections.abc import Iterable
from functools import cache

from rich.console import Console
from rich.segment import Segment, Segments

from core.model.problem import Problem
from core.model.verdict import Reason
from gftui.cli import INTERRUPTED
from gftui.cli.opening import Arguments, path_of
from gftui.messages.phrases import interruption, printable
from gftui.plot.export import check_export, export
from gftui.plot.numbers import strict_json
from gftui.plot.palette import Look, look_for, style
from gftui.plot.picture import Words
from gftui.plot.sheet import Sheet

_WIDEST = 110


@cache
def _console() -> Console:
    return Console(highlight=False)


def _look(arguments: Arguments) -> Look:
    return look_for(_console().color_system, None, arguments.get("markers"))


def say(lines: Iterable[Words]) -> None:
    palette = _look({}).palette
    for line in lines:
        segments = [Segment(printable(text), style(palette, ink, 0)) for text, ink in line]
        _console().print(Segments([*segments, Segment.line()]), crop=False, end="")


def show(sheet: Sheet, arguments: Arguments) -> None:
    from gftui.plot.paint import paint

    console, look = _console(), _look(arguments)
    tall = any(plot.field or plot.square for plot in sheet.plots) or len(sheet.plots) > 1
    height = (24 if tall else 15 if sheet.plots else 4) + (len(sheet.table.rows) + 1 if sheet.table else 0)
    picture, _ = paint(sheet, min(console.width, _WIDEST), height, look)
    console.print(
        Segments(
            [s for row in range(height) for s in (*picture.segments(row, look.palette), Segment.line())]
        ),
        end="",
    )


def check_exports(arguments: Arguments) -> None:
    for word in arguments.get("export", ()):
        check_export(path_of(word), "force" in arguments)


def export_if_asked(sheet: Sheet, title: str, arguments: Arguments) -> None:
    for word in dict.fromkeys(arguments.get("export", ())):
        export(sheet, title, path_of(word), "force" in arguments)
        print(f"Wrote {printable(word)}", file=sys.stderr)


def interrupted(problem: Problem, arguments: Arguments) -> int:
    message = interruption(problem)
    print(
        strict_json({"status": "interrupted", "reason": Reason.STOPPED, "message": message})
        if "json" in arguments
        else printable(message)
    )
    return INTERRUPTED
