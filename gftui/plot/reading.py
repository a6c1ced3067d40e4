"""A line across a plot, with the values that it crosses in place of the title."""

from typing import NamedTuple

import numpy as np
from rich.text import Text

from core.model.notation import number
from gftui.plot.chart import Area
from gftui.plot.palette import Look
from gftui.plot.picture import BLANK, Picture, Words, text_width
from gftui.plot.sheet import Ink


class Reading(NamedTuple):
    axis: str  # the label of the x axis: every plot that has it is read
    x: float
    y: float


@np.errstate(all="ignore")  # a sheet may hold any number
def values_read(area: Area, reading: Reading) -> Words:
    """Computed points, and not interpolated ones: those nearest to the line."""
    plot, words = area.plot, []
    if field := plot.field:
        column = abs(area.x.fraction(field.x) - area.x.fraction(reading.x)).argmin()
        row = abs(area.y.fraction(field.y) - area.y.fraction(reading.y)).argmin()
        where = f"{plot.x.label} {number(field.x[column], 4)}  {plot.y.label} {number(field.y[row], 4)}"
        diverged = field.diverged is not None and field.diverged[row, column]
        value = "diverged" if diverged else f"{field.label} {number(field.values[row, column], 4)}"
        return [(f" {where}  {value} ", Ink.STRONG)]
    x = None
    for curve in plot.curves[::-1]:
        along = area.x.fraction(curve.x)
        at = area.x.fraction(reading.x if x is None else x)
        if (
            curve.ink == Ink.FAINT
            or curve.is_path
            or not np.fmin.reduce(along, initial=np.inf) <= at <= np.fmax.reduce(along, initial=-np.inf)
        ):
            continue
        nearest = np.nanargmin(abs(along - at))
        x = curve.x[nearest] if x is None else x
        elsewhere = f" at {number(curve.x[nearest], 4)}" * bool(curve.x[nearest] != x)
        value = f" {number(curve.y[nearest], 4)}{elsewhere} "
        label = Text(f" {curve.label}")
        label.truncate(max(area.width - len(value), 2), overflow="ellipsis")  # the value matters more
        words.append((label.plain + value, curve.ink))
    return [(f" {plot.x.label} {number(reading.x if x is None else x, 6)} ", Ink.STRONG), *words]


def paint_reading(picture: Picture, area: Area, reading: Reading, look: Look) -> None:
    if area.plot.camera or area.x.axis.label != reading.axis or not area.x.holds(reading.x):
        return
    column = area.column + min(int(area.x.fraction(reading.x) * area.width), area.width - 1)
    line = picture.part(column, area.row, 1, area.height)
    if area.plot.field and area.y.holds(reading.y):
        row = min(int((1 - area.y.fraction(reading.y)) * area.height), area.height - 1)
        line.write(0, row, "+", Ink.STRONG)
    else:
        blank = line.chars == BLANK
        line.chars[blank], line.ink[blank] = ord("│"), Ink.MUTED
    picture.write(area.column, area.row - 1, "─" * area.width, Ink.FAINT)
    column = row = 0
    top = picture.part(area.column, area.row - 1, area.width, area.height)
    for text, ink in values_read(area, reading):
        if column and column + text_width(text) > area.width:
            column, row = 0, row + 1
            labels = top.chars[row : row + 1]  # what was left of one would run on from a value
            labels[labels < ord("─")] = BLANK
        column = top.write(column, row, text, ink)
