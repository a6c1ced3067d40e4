"""Lays out a sheet: its plots, and under them its table and its note."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gftui.plot.chart import MIN_HEIGHT, Area, paint_plot
from gftui.plot.heat import heat_key
from gftui.plot.labels import Named
from gftui.plot.palette import Look
from gftui.plot.picture import Picture, Words, width_of, wrapped
from gftui.plot.scale import HeldAxes
from gftui.plot.sheet import Ink, Sheet, Table
from gftui.plot.table import narrow_lines, narrow_width, table_lines

_MOST_NOTE_LINES = 3
_ROOMY_PLOT = 16  # rows: a table goes beside a plot that it would leave fewer
_MOST_TABLE_SHARE = 0.55  # of the width


class _Aside(NamedTuple):
    """A table at the right."""

    lines: list[Words]
    width: int


@np.errstate(all="ignore")  # a sheet may hold any number
def paint(
    sheet: Sheet, width: int, height: int, look: Look, memory: HeldAxes | None = None
) -> tuple[Picture, list[Area]]:
    """The picture, and where on it the plots are."""
    picture = Picture(width, height)
    if not sheet.plots:
        _notice(picture, sheet)
        return picture, []
    below = [heat_key(plot.field, look) for plot in sheet.plots if plot.field and not plot.field.continuous]
    note = wrapped([(look.glyphs(sheet.note), Ink.TEXT)], width - 1) if sheet.note else []
    room, most = max(0, height - MIN_HEIGHT - 1), _MOST_NOTE_LINES + height // 20
    keyed, table = sheet.table.inks if sheet.table else (), sheet.table
    aside = _table_aside(sheet, width, height - min(len(note), most))
    below += _text(None if aside else table, note, most, width - 1, room - len(below))
    below = below[:room]
    height -= len(below)
    _write(picture, 1, height, below)
    boxes = _boxes(len(sheet.plots), width, height)
    if aside and len(boxes) == 1:
        boxes = [(0, 0, width - aside.width - 1, height)]
        _write(picture.part(width - aside.width, 0, aside.width, height), 0, 0, aside.lines)
    elif aside:
        left, top, across, down = boxes[-1]
        boxes[-1] = left, top, across, down - len(aside.lines)
        _write(picture, width - aside.width, height - len(aside.lines), aside.lines)
    areas: list[Area] = []
    named: Named = set()
    for box, plot in zip(boxes, sheet.plots, strict=True):
        if area := paint_plot(picture.part(*box), plot, look, memory, keyed, named):
            areas.append(replace(area, column=area.column + box[0], row=area.row + box[1]))
    return picture, areas


def _write(picture: Picture, column: int, top: int, lines: list[Words]) -> None:
    for row, line in enumerate(lines, start=top):
        picture.write_words(column, row, line)


def _table_aside(sheet: Sheet, width: int, height: int) -> _Aside | None:
    """A table need not take rows from the first plot: it may go beside it, or under the second."""
    if not (table := sheet.table):
        return None
    spare = height - len(table.rows) - 1
    if len(sheet.plots) == 1 and table.essential and spare < _ROOMY_PLOT:
        across = narrow_width(table, int(_MOST_TABLE_SHARE * width))
        return _Aside(narrow_lines(table, across, height), across) if across else None
    left, _, across, _ = _boxes(len(sheet.plots), width, height)[-1]
    if len(sheet.plots) == 2 and left and spare > MIN_HEIGHT:
        lines = table_lines(table)
        needed = max(map(width_of, lines)) + 1
        return _Aside(lines, needed) if needed <= across else None
    return None


def _text(table: Table | None, note: list[Words], most: int, width: int, height: int) -> list[Words]:
    """The table, and at most so many lines of the note. Where both cannot fit, the note has a quarter."""
    spare = height - (len(table.rows) + 1 if table else 0)
    count = min(len(note), most, max(spare, height // 4, 1))
    if count < len(note):
        note = [*note[: count - 1], [*note[count - 1], ("…", Ink.TEXT)]]
    return (table_lines(table, width=width, height=height - count) if table else []) + note


def _boxes(count: int, width: int, height: int) -> list[tuple[int, int, int, int]]:
    """In a wide space the first plot has the left half. The others are stacked."""
    first = []
    left = width // 2 if count > 1 and width > 3 * height else 0
    if left:
        first, count = [(0, 0, left, height)], count - 1
    tops = [height * i // count for i in range(count + 1)]
    return first + [(left, tops[i], width - left, tops[i + 1] - tops[i]) for i in range(count)]


def _notice(picture: Picture, sheet: Sheet) -> None:
    """A sheet without plots, in the middle."""
    note = wrapped([(sheet.note, Ink.TEXT)], min(picture.width - 2, 100))
    lines = _text(sheet.table, note, len(note), picture.width - 2, picture.height)
    if sheet.table and note and len(lines) < picture.height:
        lines.insert(-len(note), [])
    left = max(0, picture.width - max(map(width_of, lines))) // 2
    _write(picture, max(left, 1), max(0, picture.height - len(lines)) // 2, lines)
