"""Puts each label where it touches what it names, or else in a legend."""

from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.cells import set_cell_size

from core.model.arrays import Array, Mask, Rows
from gftui.plot.picture import BLANK, Picture, text_width, width_of
from gftui.plot.sheet import Ink

# Where a label may go from a cell: the share of its width to the left, more columns, rows, and a price.
_PLACES = np.array(
    [(0, 2, 0, 0), (0, 0, -1, 1), (1, 1, -1, 1), (1, -1, 0, 2), (0, 0, 1, 3), (1, 1, 1, 3), (0, 1, 0, 5),
     (1, 0, 0, 5)]
).T  # fmt: skip
_HIDING, _FARTHEST = 40, 40  # prices: of a curve's cell under a label, and of the last spot offered
_LEAST_SHOWING = 3  # spots: a curve that shows in fewer is under another, which its label would seem to name
_ABUTTING = 12  # the price of a curve's cell right against a label's first or last letter
_SPARED_CELLS = 2  # of curves, which are worth less than a legend's whole words
_LEAST_LEGEND, _LEGEND_CUT = 18, 4  # columns: to which a legend is cut so that it hides less, and at a time

Named = set[tuple[str, int]]  # the labels that have been written, and their inks


class LegendEntry(NamedTuple):
    sample: str
    name: str
    ink: Ink

    @property
    def text(self) -> str:
        return f"{self.sample} {self.name}"

    def within(self, width: int) -> str:
        """A last setting is kept, since two pins of one long formula differ there."""
        if text_width(self.text) <= width:
            return self.text
        last = self.text.rpartition(" ")[2]
        ending = f"… {last}" if "=" in last and text_width(last) < width // 2 else "…"
        return set_cell_size(self.text, width - text_width(ending)).rstrip(" …") + ending


class _Place(NamedTuple):
    """For a legend, with the price of what it would hide."""

    left: int
    top: int
    width: int
    hidden: int


def _running(cells: Mask) -> Rows:
    """The counts along each row so far, inside a margin of zeros."""
    running = np.zeros((cells.shape[0] + 2, cells.shape[1] + 1), np.intp)
    np.cumsum(cells, axis=1, out=running[1:-1, 1:])
    return running


def _sums(running: Rows, rows: Rows, left: Rows, right: Rows) -> Rows:
    """How many cells are set in each stretch of a row. What is off the canvas counts for none."""
    columns, starts = np.arange(running.shape[1]), (rows + 1) * running.shape[1]
    before, through = (
        running.take(starts + columns.take(end, mode="clip"), mode="clip") for end in (left, right)
    )
    return np.asarray(through - before)


@lru_cache(maxsize=64)
def _prices(spots: int) -> Array:
    """Of each place beside each of so many spots."""
    return np.asarray(np.linspace(0, _FARTHEST, spots)[:, None] + _PLACES[-1])


class Labeller:
    def __init__(self, canvas: Picture, named: Named, avoided: Mask | bool) -> None:
        """The canvas has the curves and guides on it, and nothing behind them yet.

        A label keeps off the `avoided` cells as it does off a curve.
        """
        self.canvas, self.named = canvas, named
        self.drawn = _running(avoided | (canvas.chars != BLANK) & (canvas.ink != Ink.FAINT))
        self.taken = np.zeros(canvas.chars.shape, bool)  # by symbols and labels, which nothing may hide
        self._taken_so_far = np.zeros_like(self.drawn)  # its running counts
        self.legend: list[LegendEntry] = []

    def is_crowded(self, column: int, row: int) -> bool:
        """Whether a symbol is on or beside this cell."""
        return bool(self.taken[row, max(column - 1, 0) : column + 2].any())

    def put_symbol(self, symbol: str, ink: Ink, column: int, row: int) -> None:
        self.canvas.write(column, row, symbol, ink)
        self._take(row, column, column + 1)

    def _take(self, row: int, left: int, right: int) -> None:
        self.taken[row, left:right] = True
        self._taken_so_far[row + 1, 1:] = self.taken[row].cumsum()

    def name(self, text: str, sample: str, ink: Ink, columns: Rows, rows: Rows) -> None:
        """Beside one of these cells, or else in the legend."""
        if not self.beside_point(text, ink, columns, rows):
            self.legend.append(LegendEntry(sample, text, ink))

    def beside_curve(self, text: str, ink: Ink, columns: Rows, rows: Rows, others: Mask) -> bool:
        """At one of its cells, the earlier the better, and touching none of the `others`.

        A label that touches one curve alone cannot be out of order with another's.
        """
        left, row, width, price = self._places(text, columns, rows)
        taller = others.copy()
        taller[1:] |= others[:-1]
        taller[:-1] |= others[1:]
        taller |= self.taken  # or the label would run into a rank
        near = _sums(_running(taller), row, left - 1, left + width + 1)
        hides = _sums(self.drawn, row, left, left + width)
        shows = (self.canvas.ink[rows, columns] == ink)[:, None]
        shows &= shows.sum() >= _LEAST_SHOWING
        return self._write(text, ink, left, row, np.where(shows & (near + hides == 0), price, np.inf))

    def beside_point(self, text: str, ink: Ink, columns: Rows, rows: Rows, may_hide: bool = True) -> bool:
        """Where it hides the least."""
        left, row, width, price = self._places(text, columns, rows)
        hides = _sums(self.drawn, row, left, left + width)
        price = price + _ABUTTING * (_sums(self.drawn, row, left - 1, left + width + 1) - hides)
        price = np.where(may_hide | (hides == 0), price + _HIDING * hides, np.inf)
        return self._write(text, ink, left, row, price)

    def _places(self, text: str, columns: Rows, rows: Rows) -> tuple[Rows, Rows, int, Array]:
        (share, across, down, _), width = _PLACES, text_width(text)
        left, row = columns[:, None] + across - share * width, rows[:, None] + down
        shifted = np.minimum(np.maximum(left, 0), self.canvas.width - width)  # np.clip is slow on integers
        left = np.where(down == 0, left, shifted)  # it still touches
        inside = (left >= 0) & (left + width <= self.canvas.width) & (row >= 0) & (row < self.canvas.height)
        free = inside & (_sums(self._taken_so_far, row, left, left + width) == 0)
        return left, row, width, np.where(free, _prices(len(rows)), np.inf)

    def _write(self, text: str, ink: Ink, left: Rows, row: Rows, price: Array) -> bool:
        if not np.isfinite(price).any():
            return False
        best = np.unravel_index(price.argmin(), price.shape)
        end = self.canvas.write(int(left[best]), int(row[best]), text, ink)
        self._take(int(row[best]), max(int(left[best]) - 1, 0), end + 1)
        self.named.add((text, ink))
        return True

    def write_legend(self, border: Picture, keyed: Container[int]) -> int:
        """At the right of the free part of the top border. Gives the columns of it that are left.

        What does not fit there goes on the canvas, unless an earlier plot has named it.
        """
        left = border.width
        rest: list[LegendEntry] = []
        entries = [((entry.name, entry.ink), entry) for entry in self.legend if entry.ink not in keyed]
        for name, entry in sorted(entries, key=lambda pair: pair[0] in self.named):
            words = [(" ", Ink.TEXT), (entry.text, entry.ink), (" ", Ink.TEXT)]
            if width_of(words) <= left:
                left -= width_of(words)
                border.write_words(left, 0, words)
            elif name not in self.named:
                rest.append(entry)
            self.named.add(name)
        if rest:
            self._write_on_canvas(rest)
        return left

    def _write_on_canvas(self, entries: list[LegendEntry]) -> None:
        """Cut short if it then hides less, but not so far that two entries read the same."""
        canvas, height = self.canvas, min(len(entries), self.canvas.height)
        whole = min(max(text_width(entry.text) for entry in entries), canvas.width)
        least, places = max(_LEAST_LEGEND, canvas.width // 2), [self._emptiest(whole, height)]
        for width in range(least, whole, _LEGEND_CUT)[::-1]:
            alike = len({entry.within(width) for entry in entries}) < len(entries)
            if alike or places[-1].hidden <= _SPARED_CELLS:
                break
            places.append(self._emptiest(width, height))
        place = min(places, key=lambda each: each.hidden)
        for row, entry in enumerate(entries, place.top):
            canvas.write(place.left, row, entry.within(place.width), entry.ink)

    def _emptiest(self, width: int, height: int) -> _Place:
        spare = self.canvas.width - width
        lefts, rows = np.meshgrid([spare, 0, spare // 2], np.arange(self.canvas.height))
        hidden = _sums(self.drawn, rows, lefts, lefts + width)
        hidden += _HIDING * _sums(self._taken_so_far, rows, lefts, lefts + width)
        blocks = np.lib.stride_tricks.sliding_window_view(hidden, height, axis=0).sum(axis=-1)
        tops = np.arange(len(blocks))[:, None]
        inwards = np.minimum(tops, tops[::-1]) / len(blocks)  # of equally empty places, a corner is the best
        top, side = np.unravel_index((blocks + inwards).argmin(), blocks.shape)
        return _Place(int(lefts[0, side]), int(top), width, int(blocks[top, side]))
