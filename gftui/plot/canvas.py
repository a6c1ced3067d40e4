"""The only module that calls plotext, which draws the curves.

Its kernel aborts the process on a NaN or a point far outside the limits, so only whole numbers
inside the canvas are passed to it. There is one figure: draw from one thread.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import plotext

from gftui.plot.geometry import Dots
from gftui.plot.palette import DOTS_PER_CELL, Markers, ascii_marker
from gftui.plot.picture import Picture
from gftui.plot.sheet import Ink

_COLOUR = re.compile(r"\x1b\[([\d;]*)m")
_FIRST_CODE = 16  # inks travel through plotext as colour numbers from here on
# Not plotext's own figure and terminal, which the host may be using.
_FIGURE = type(plotext.figure)(type(plotext.terminal)().limit(False, False))
_FIGURE.axes(False).canvas("default").ruler("both").alignment(lim="edge").ticks([])


class Layer(NamedTuple):
    """Hashable, so that a plot whose dots did not move is not built again."""

    ink: Ink
    x: tuple[int, ...]
    y: tuple[int, ...]
    joined: tuple[bool, ...]


class _SharedMarker(plotext.marker):  # type: ignore[misc]
    """plotext copies a marker for each point, although its kernel then takes a copy of its own."""

    def __copy__(self) -> "_SharedMarker":
        return self


def draw(curves: Sequence[tuple[Ink, Dots]], columns: int, rows: int, markers: Markers) -> Picture:
    """The curves alone. The picture is shared: do not change it."""
    across, down = DOTS_PER_CELL[markers]
    layers = []
    for ink, (x, y, joined) in curves:
        if len(x):
            x, y = (
                np.minimum(np.maximum(x, 0), columns * across - 1),
                np.minimum(np.maximum(y, 0), rows * down - 1),
            )
            layers.append(Layer(ink, *(tuple(part.tolist()) for part in (x, y, joined))))
    return _drawn(tuple(layers), columns, rows, markers)


@lru_cache(maxsize=16)
def _drawn(layers: tuple[Layer, ...], columns: int, rows: int, markers: Markers) -> Picture:
    across, down = DOTS_PER_CELL[markers]
    figure = _FIGURE
    figure.clear.data()
    figure.plot_size(columns, rows)
    figure.ruler("x").lim(-0.5, columns * across - 0.5)
    figure.ruler("y").lim(-0.5, rows * down - 0.5)
    for ink, x, y, joined in layers:
        shape = {"braille": "braille", "block": "hd", "ascii": ascii_marker(ink)}[markers]
        marker = _SharedMarker(shape, plotext.pixel(_FIRST_CODE + ink))
        signal = figure.signal(list(x), list(y), marker=marker)
        # Half of plotext's time would go to listing each point's colour, for curves that have none.
        signal._get_unique_pixels = list
        if any(joined):
            signal.lines()
            for index in (index for index, join in enumerate(joined) if not join):
                signal.line(index, False)
        figure.draw(signal)
    return _read(figure.build().string(), columns, rows)


def _read(text: str, width: int, height: int) -> Picture:
    pieces = _COLOUR.split(text.replace("\n", ""))
    inks = [Ink.TEXT, *map(_ink, pieces[1::2])]
    picture = Picture(width, height)
    picture.chars[...] = np.frombuffer("".join(pieces[::2]).encode("utf-32-le"), "<u4").reshape(height, width)
    picture.ink[...] = np.repeat(inks, [len(piece) for piece in pieces[::2]]).reshape(height, width)
    return picture


@lru_cache(maxsize=256)
def _ink(codes: str) -> int:
    found = re.search(r"38;5;(\d+)", codes)
    return max(int(found[1]) - _FIRST_CODE, 0) if found else Ink.TEXT
