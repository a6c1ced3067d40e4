"""The box round a canvas, with its ticks. plotext would take as long over it as over the curves."""

from collections.abc import Mapping

from gftui.plot.picture import Picture
from gftui.plot.sheet import Ink

Ticks = Mapping[int, str]  # labels by cell, counted from the lower left


def frame(columns: int, rows: int, margin: int, x_ticks: Ticks, y_ticks: Ticks) -> Picture:
    """The y labels are in the margin, and the x labels in a row below the box."""
    picture = Picture(margin + columns + 2, rows + 3)
    picture.ink[...] = Ink.MUTED
    box = picture.part(margin, 0, columns + 2, rows + 2)
    box.chars[[0, -1]], box.chars[:, [0, -1]] = ord("─"), ord("│")
    box.chars[[0, 0, -1, -1], [0, -1, 0, -1]] = [*map(ord, "┌┐└┘")]
    box.ink[[0, -1]] = box.ink[:, [0, -1]] = Ink.FAINT
    for up, label in y_ticks.items():
        picture.write(margin - len(label), rows - up, label, Ink.MUTED)
        box.chars[rows - up, 0] = ord("┤")
    free = 0  # the first column in which a label may begin
    for column, label in x_ticks.items():
        # As nearly centred as it can be. It is left out if it cannot lie under its tick.
        left = min(max(column - (len(label) - 1) // 2, free), columns - len(label))
        if free <= left <= column:
            picture.write(margin + 1 + left, rows + 2, label, Ink.MUTED)
            box.chars[-1, column + 1], free = ord("┬"), left + len(label) + 1
    return picture
