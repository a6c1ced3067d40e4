"""A rectangle of terminal cells, each with a character, an ink and a paper."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from core.model.arrays import Mask
from gftui.plot.palette import Palette, style
from gftui.plot.sheet import STATUS_INKS, Ink

BLANK = ord(" ")
Words = Sequence[tuple[str, int]]  # pieces of text, each in its ink


class Picture:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 0), max(height, 0)
        self.cells = np.zeros((3, self.height, self.width), "<u4")
        self.chars, self.ink, self.paper = self.cells
        self.chars[...] = BLANK

    def part(self, column: int, row: int, width: int, height: int) -> Picture:
        """A window: what is drawn on it is drawn here."""
        part = Picture(0, 0)
        part.cells = self.cells[:, row : row + height, column : column + width]
        part.chars, part.ink, part.paper = part.cells
        part.height, part.width = part.chars.shape
        return part

    @property
    def bare(self) -> Mask:
        """The cells with nothing on them, not even a space in a label."""
        return np.asarray((self.chars == BLANK) & (self.ink == Ink.TEXT))

    def overlay(self, other: Picture) -> None:
        drawn = other.chars != BLANK
        np.copyto(self.cells[:2], other.cells[:2], where=drawn)

    def write(self, column: int, row: int, text: str, ink: int = Ink.TEXT) -> int:
        """What does not fit ends in '…'. Gives the column after the text."""
        room = self.width - column
        if not (0 <= row < self.height and column >= 0 and room > 0):
            return column
        codes = _cells(text[: 2 * room + 1])
        if len(codes) > room:
            kept = codes[: room - 1]
            if kept and codes[room - 1] == 0:
                kept = (*kept[:-1], BLANK)
            codes = (*kept, ord("…"))
        self.chars[row, column : column + len(codes)] = codes
        self.ink[row, column : column + len(codes)] = ink
        return column + len(codes)

    def write_words(self, column: int, row: int, words: Words) -> int:
        for text, ink in words:
            if text and column == self.width > 0:  # the cut falls between two pieces
                self.write(column - 1, row, "…", ink)
            column = self.write(column, row, text, ink)
        return column

    def segments(self, row: int, palette: Palette) -> list[Segment]:
        if not self.width:
            return []
        chars, ink, paper = self.cells[:, row]
        # A blank takes the ink before it, since each change of style costs bytes.
        drawn = chars != BLANK
        ink = ink[np.maximum.accumulate(np.where(drawn, np.arange(self.width), drawn.argmax()))]
        starts = [0, *(np.flatnonzero((ink[1:] != ink[:-1]) | (paper[1:] != paper[:-1])) + 1).tolist()]
        text, inks, papers = chars.tobytes().decode("utf-32-le"), ink.tolist(), paper.tolist()
        return [
            Segment(text[start:end].replace("\0", ""), style(palette, inks[start], papers[start]))
            for start, end in zip(starts, [*starts[1:], self.width], strict=True)
        ]

    def lines(self) -> list[str]:
        return [row.tobytes().decode("utf-32-le").replace("\0", "") for row in self.chars]


@lru_cache(maxsize=512)
def _cells(text: str) -> tuple[int, ...]:
    """One code a cell, with 0 in the second half of a wide character. Control characters do not pass."""
    codes: list[int] = []
    for char in unicodedata.normalize("NFC", text):
        codes += (ord(char), 0)[: cell_len(char)] if char.isprintable() else [BLANK]
    return tuple(codes)


def text_width(text: str) -> int:
    return len(_cells(text))


def width_of(words: Words) -> int:
    return sum(text_width(text) for text, _ in words)


def wrapped(words: Words, width: int) -> list[Words]:
    lines: list[list[tuple[str, int]]] = [[]]
    used = 0
    for word, ink in _split(words, max(width, 2)):
        if word == "\n" or (used and used + cell_len(word.rstrip(" ")) > width):
            lines.append([])
            used = 0
        if word != "\n":
            line = lines[-1]
            line.append((line.pop()[0] + word, ink) if line and line[-1][1] == ink else (word, ink))
            used += cell_len(word)
    return [[*line[:-1], (line[-1][0].rstrip(" "), line[-1][1])] if line else [] for line in lines]


def _split(words: Iterable[tuple[str, int]], width: int) -> Iterator[tuple[str, int]]:
    for text, ink in words:
        for word in re.findall(r"\n|[^ \n]+ *| +", text):
            for piece in chop_cells(word, width) if len(word) > width // 2 else [word]:
                yield piece, ink


def verdict_words(status: str, message: tuple[str, str]) -> Words:
    """With its lead in the status's colour."""
    return [(message[0], STATUS_INKS.get(status, Ink.WARNING)), (message[1], Ink.TEXT)]
