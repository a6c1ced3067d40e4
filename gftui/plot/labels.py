"""Puts each label beside what it names, where it hides the least."""

import numpy as np

from core.problem import Rows
from gftui.plot.palette import HEAT
from gftui.plot.picture import BLANK, Picture, width_of
from gftui.plot.spec import Ink

_TRIED = 24  # places along a curve
_FORBIDDEN = 1000.0


class Labeller:
    def __init__(self, canvas: Picture) -> None:
        self.canvas = canvas
        self.drawn = (canvas.chars != BLANK) & (canvas.ink != Ink.FAINT)
        self.price = np.where(self.drawn, 4.0, 0.0)  # of hiding each cell

    def reserve(self, column: int, row: int, width: int = 1) -> None:
        """Nothing may hide these cells, and no map's colour lies behind them."""
        cells = row, slice(column, column + width)
        self.price[cells] = _FORBIDDEN
        self.canvas.paper[cells][self.canvas.paper[cells] >= HEAT] = 0

    def place(self, text: str, ink: Ink, columns: Rows, rows: Rows, optional: bool = False) -> None:
        """Beside one of these cells, the later the better. An optional label hides nothing."""
        canvas, width = self.canvas, width_of([(text, ink)])
        if not (text and len(columns)) or width > canvas.width:
            return
        tried = np.linspace(len(columns) - 1, 0, min(len(columns), _TRIED)).astype(np.intp)
        offsets = np.array(
            [
                (2, 0),
                (0, -1),
                (1 - width, -1),
                (-1 - width, 0),
                (0, 1),
                (1 - width, 1),
                (0, -2),
                (1 - width, 2),
            ]
        )
        left, row = columns[tried, None] + offsets[:, 0], rows[tried, None] + offsets[:, 1]
        inside_left, inside_row = np.clip(left, 0, canvas.width - width), np.clip(row, 0, canvas.height - 1)
        # Lying next to another curve would make the label seem to be that one's.
        foreign = np.pad(self.drawn & (canvas.ink != ink), ((1, 1), (0, 0)))
        total = np.pad(self.price + 1.5 / width * (foreign[2:] | foreign[:-2]), ((0, 0), (2, 1))).cumsum(
            axis=1
        )
        hidden = total[inside_row, inside_left + width + 2] - total[inside_row, inside_left]
        price = hidden + 0.3 * abs(left - inside_left) + abs(row - inside_row)
        price += np.linspace(0, 1, len(tried))[:, None] + [0, 0.1, 0.1, 0.2, 0.3, 0.3, 2, 2]
        best = np.unravel_index(price.argmin(), price.shape)
        if hidden[best] < (4 if optional else _FORBIDDEN):
            canvas.write(int(inside_left[best]), int(inside_row[best]), text, ink)
            self.reserve(int(inside_left[best]), int(inside_row[best]), width)
