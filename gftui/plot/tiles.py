"""A matrix as tiles, each tinted by its entry's size and sign, with the entry above its error."""

import numpy as np

from gftui.plot.palette import Look
from gftui.plot.picture import Picture, text_width
from gftui.plot.sheet import Ink, Table, Value
from gftui.plot.table import shown, sign_ink

_TINT = 0.1, 0.5  # of the sign's ink: for the least entry that is not 0, and the largest
_ZERO_TINT = 0.06  # of the text's ink, so that the grid shows
_ROOMY = 16, 4  # columns and rows of a tile, with margins round its two lines


def tiles(table: Table, width: int, height: int, look: Look) -> Picture | None:
    """Of a table that has `shares`. None if it does not fit whole."""
    names, titles = [shown(row[0]) for row in (table.columns, *table.rows)], table.columns[1::2]
    entries = [[_lines(*pair) for pair in zip(row[1::2], row[2::2], strict=True)] for row in table.rows]
    left = max(map(text_width, names)) + 1
    texts = [*titles, *(text for row in entries for lines in row for text in lines)]
    needed = max(map(text_width, texts)) + 1
    across = min((width - left) // len(titles), max(_ROOMY[0], needed + 1))
    down = min((height - 1) // len(entries), _ROOMY[1])
    if across < needed or down < 2:
        return None
    down -= down % 2  # so that the margins above and below are equal
    picture, margin = Picture(left + across * len(titles), 1 + down * len(entries)), down // 2 - 1
    picture.write(left - 1 - text_width(names[0]), 0, names[0], Ink.MUTED)
    for j, title in enumerate(titles):
        _centred(picture.part(left + j * across, 0, across, 1), 0, title, Ink.TEXT)
    for i, (row, shares) in enumerate(zip(entries, table.shares, strict=True)):
        picture.write(left - 1 - text_width(names[1 + i]), 1 + i * down + margin, names[1 + i], table.inks[i])
        for j, ((value, error), share) in enumerate(zip(row, shares, strict=True)):
            tile = picture.part(left + j * across, 1 + i * down, across, down)
            tinted = look.hues and share  # greys would lose the sign
            _centred(tile, margin, value, Ink.STRONG if tinted else sign_ink(share))
            quiet = Ink.TEXT if tinted else Ink.MUTED
            _centred(tile, margin + 1, error, quiet if error.startswith("±") else Ink.WARNING)
            if look.shades:
                # The root keeps small entries apart from one another.
                depth = np.interp(abs(share) ** 0.5, (0, 1), _TINT) if share else _ZERO_TINT
                tile.paper[...] = look.tinted(sign_ink(share), np.array([depth]))
    return picture


def _lines(value: Value, error: Value) -> tuple[str, str]:
    """In place of an error there may be a word, such as 'kink'."""
    return shown(value), error if isinstance(error, str) else f"±{shown(error)}"


def _centred(picture: Picture, row: int, text: str, ink: Ink) -> None:
    picture.write((picture.width - text_width(text)) // 2, row, text, ink)
