"""Lays out a sheet: its plots, its table, and under them its note."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gftui.plot.abridging import SHORT_PANEL, abridged
from gftui.plot.chart import MIN_HEIGHT, Area, paint_plot
from gftui.plot.heat import heat_key
from gftui.plot.labels import Named
from gftui.plot.palette import Look
from gftui.plot.picture import Picture, Words, width_of, wrapped
from gftui.plot.scale import HeldAxes
from gftui.plot.sheet import Ink, Sheet, Table
from gftui.plot.table import narrow_lines, narrow_width, table_lines
from gftui.plot.tiles import tiles

_MOST_NOTE_LINES = 3
_ROOMY_PLOT = 13  # rows: a table goes beside a plot that it would leave fewer
_MOST_TABLE_SHARE = 0.55  # of the width
_LOWER_SHARE = 0.42  # of the height, for a second plot and the table beside it
_MOST_STACKED = 3  # plots
_SMALL_PLOT = 40, 9  # columns and rows, in which one of a grid can still be read
_LEAST_PLOT_WIDTH = 22  # beside a table


class _Aside(NamedTuple):
    """A table at the lower right, and the room that it has."""

    lines: list[Words]
    width: int
    height: int


@np.errstate(all="ignore")  # a sheet may hold any number
def paint(
    sheet: Sheet, width: int, height: int, look: Look, memory: HeldAxes | None = None
) -> tuple[Picture, list[Area]]:
    """The picture, and where on it the plots are."""
    picture = Picture(width, height)
    if height < SHORT_PANEL:
        sheet = abridged(sheet)
    if not sheet.plots:
        _notice(picture, sheet, look)
        return picture, []
    below = [heat_key(plot.field, look) for plot in sheet.plots if plot.field and not plot.field.continuous]
    note = wrapped([(look.glyphs(sheet.note), Ink.TEXT)], width - 2) if sheet.note else []
    room, most = max(0, height - MIN_HEIGHT - 1), _MOST_NOTE_LINES + height // 20
    keyed, table = sheet.table.inks if sheet.table else (), sheet.table
    words = (below + _text(None, note, most, width - 1, room - len(below)))[:room]
    aside = _table_aside(sheet, width, height - len(words))
    below = words if aside else (below + _text(table, note, most, width - 1, room - len(below)))[:room]
    height -= len(below)
    _write(picture, 1, height, below)
    boxes = _boxes(len(sheet.plots), width, height)
    if aside and len(sheet.plots) == 2 and height < SHORT_PANEL:  # the first plot needs all the rows
        left, rows = width - aside.width, len(aside.lines)
        boxes = [(0, 0, left - 1, height), (left - 1, rows, aside.width + 1, height - rows)]
        _write(picture, left, 0, aside.lines)
    elif aside:
        top = height - aside.height
        boxes = [(0, 0, width, top)] * bool(top) + [(0, top, width - aside.width - 1, aside.height)]
        _write(picture, width - aside.width, top, aside.lines)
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
    """Beside the last plot, where it would be a waste of rows below."""
    if not (table := sheet.table):
        return None
    if len(sheet.plots) == 1 and table.essential and height - len(table.rows) - 1 < _ROOMY_PLOT:
        across = narrow_width(table, int(_MOST_TABLE_SHARE * width))
        return _Aside(narrow_lines(table, across, height), across + 1, height) if across else None
    most = height - MIN_HEIGHT if height < SHORT_PANEL else height // 2
    if len(sheet.plots) == 2 and max(len(table.rows) + 1, MIN_HEIGHT) <= most:
        lines = table_lines(table)
        across, down = max(map(width_of, lines)) + 1, max(len(lines), MIN_HEIGHT, int(_LOWER_SHARE * height))
        across = max(across, _LEAST_PLOT_WIDTH) if height < SHORT_PANEL else across  # a plot goes under it
        return _Aside(lines, across, down) if width - across > _LEAST_PLOT_WIDTH else None
    return None


def _text(table: Table | None, note: list[Words], most: int, width: int, height: int) -> list[Words]:
    """The table, and at most so many lines of the note. Where both cannot fit, the note has a quarter."""
    spare = height - (len(table.rows) + 1 if table else 0)
    count = min(len(note), most, max(spare, height // 4, 1))
    if count < len(note):
        note = [*note[: count - 1], [*note[count - 1], ("…", Ink.TEXT)]]
    return (table_lines(table, width=width, height=height - count) if table else []) + note


def plots_that_fit(width: int, height: int) -> int:
    return max(1, width // _SMALL_PLOT[0]) * max(1, height // _SMALL_PLOT[1])


def _boxes(count: int, width: int, height: int) -> list[tuple[int, int, int, int]]:
    """Where stacked plots would be too flat, the first plot has the left half. Many make a grid."""
    if count > _MOST_STACKED:
        columns = max(2, min(width // _SMALL_PLOT[0], math.ceil(count**0.5)))
        rows = math.ceil(count / columns)
        across, down = width // columns, height // rows
        return [(across * (i % columns), down * (i // columns), across, down) for i in range(count)]
    first = []
    left = width // 2 if count > 1 and width * count > 6 * height else 0
    if left:
        first, count = [(0, 0, left, height)], count - 1
    tops = [height * i // count for i in range(count + 1)]
    return first + [(left, tops[i], width - left, tops[i + 1] - tops[i]) for i in range(count)]


def _notice(picture: Picture, sheet: Sheet, look: Look) -> None:
    """A sheet without plots, in the middle."""
    note = wrapped([(sheet.note, Ink.TEXT)], min(picture.width - 2, 100))
    room = picture.width - 2, picture.height - len(note)
    if sheet.table and sheet.table.shares and (grid := tiles(sheet.table, *room, look)):
        gap = grid.height < room[1]
        top = (room[1] - grid.height - gap) // 2
        picture.part((picture.width - grid.width) // 2, top, grid.width, grid.height).cells[...] = grid.cells
        _write(picture, (picture.width - max(map(width_of, note))) // 2, top + grid.height + gap, note)
        return
    lines = _text(sheet.table, note, len(note), picture.width - 2, picture.height)
    if sheet.table and note and len(lines) < picture.height:
        lines.insert(-len(note), [])
    left = max(0, picture.width - max(map(width_of, lines))) // 2
    _write(picture, max(left, 1), max(0, picture.height - len(lines)) // 2, lines)
