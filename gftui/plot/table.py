"""A table as lines of text."""

import textwrap
from itertools import groupby

from core.model.notation import number
from gftui.plot.picture import Words, width_of, wrapped
from gftui.plot.sheet import Ink, Table, Value

_MORE = " …"
_READABLE = 5  # cells of a word that is cut short
_NARROW_COLUMN = 7  # cells, which hold three digits and an exponent


class Precise(float):
    """A number that is shown to the digits that it needs, whatever the rest of its table gets."""

    digits: int

    @classmethod
    def of(cls, value: float, digits: int) -> "Precise":
        precise = cls(value)
        precise.digits = digits
        return precise


def shown(value: Value, digits: int = 5) -> str:
    if isinstance(value, Precise):
        return number(value, value.digits)
    if isinstance(value, str):
        return value
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else number(value, digits)


def table_lines(
    table: Table, digits: int = 5, width: int | None = None, height: int | None = None
) -> list[Words]:
    """Text is aligned left, and numbers right. What the width or the height leaves out is marked by '…'."""
    texts = [[shown(value, digits) for value in row] for row in (table.columns, *table.rows)]
    if table.symbols:
        for row, name in zip(texts, _names(table), strict=True):
            row[0] = name
    widths = [max(width_of([(text, 0)]) for text in column) for column in zip(*texts, strict=True)]
    is_text = [all(isinstance(row[i], str) for row in table.rows) for i in range(len(widths))]
    inks = (Ink.MUTED, *(table.inks or [Ink.TEXT] * len(table.rows)))
    count = len(widths) if width is None else _columns_within(widths, is_text, width)
    lines: list[Words] = []
    for row, ink in zip(texts, inks, strict=True):
        gaps = [" " * (size - width_of([(text, 0)])) for text, size in zip(row, widths, strict=True)]
        first, *rest = (t + gap if left else gap + t for t, gap, left in zip(row, gaps, is_text, strict=True))
        others = "".join(f"  {t}" for t in rest[: count - 1]).rstrip()
        more = _MORE * (count < len(widths) and not lines)
        lines.append([(first, ink), (others + more, Ink.TEXT if lines else ink)])
    return lines if height is None or len(lines) <= height else _shortened(table, lines, height)


def _columns_within(widths: list[int], is_text: list[bool], width: int) -> int:
    """A word can be read from its start, but a number that has lost its exponent cannot."""
    for count in range(len(widths), 1, -1):
        last = min(widths[count - 1], _READABLE) if is_text[count - 1] else widths[count - 1]
        if sum(widths[: count - 1]) + 2 * (count - 1) + last + len(_MORE) * (count < len(widths)) <= width:
            return count
    return 1


def _shortened(table: Table, lines: list[Words], height: int) -> list[Words]:
    """The first rows and the user's own, and then the names of the others."""
    own = [i for i, ink in enumerate(table.inks) if ink == Ink.MAIN]
    kept = sorted(list(dict.fromkeys([*own, *range(len(table.rows))]))[: max(height - 2, 0)])
    names = [shown(row[0]) for i, row in enumerate(table.rows) if i not in kept]
    rest = [(f"… {len(names)} more: {', '.join(names)}", Ink.MUTED)]
    return [lines[0], *(lines[i + 1] for i in kept), rest][: max(height, 0)]


def narrow_width(table: Table, most: int) -> int:
    """For the names and as many essential columns as fit, or 0. It stays the same as the values change."""
    names = max(width_of([(name, 0)]) for name in _names(table))
    count = min((most - names) // (_NARROW_COLUMN + 1), len(table.essential))
    return names + count * (_NARROW_COLUMN + 1) if count > 0 else 0


def narrow_lines(table: Table, width: int, height: int) -> list[Words]:
    """With fewer digits, and headings of several lines. The other columns follow in words."""
    names = _names(table)
    kept = table.essential[: (width - max(width_of([(name, 0)]) for name in names)) // (_NARROW_COLUMN + 1)]

    def line(name: str, ink: Ink, cells: list[str], cells_ink: Ink) -> Words:
        rest = "".join(f" {cell:>{_NARROW_COLUMN}}" for cell in cells)
        return [(name, ink), (rest.rjust(width - width_of([(name, 0)])), cells_ink)]

    headings = [textwrap.wrap(table.columns[i], _NARROW_COLUMN, break_long_words=False) for i in kept]
    depth = max(map(len, headings))
    *above, heading = (
        line(names[0] * (up == 1), Ink.MUTED, [h[-up] if up <= len(h) else "" for h in headings], Ink.MUTED)
        for up in range(depth, 0, -1)
    )
    lines = [heading]
    for name, row, ink in zip(names[1:], table.rows, table.inks, strict=True):
        lines.append(line(name, ink, [_within(row[i], _NARROW_COLUMN) for i in kept], Ink.TEXT))
    if len(above) + len(lines) > height:
        return above + _shortened(table, lines, height - len(above))
    lines = above + lines
    for i in sorted(set(range(1, len(table.columns))) - set(kept), reverse=True):
        words = wrapped(_in_words(table, i), width)
        lines += [[], *words] if len(lines) + len(words) < height else []
    return lines


def _names(table: Table) -> list[str]:
    """The first column, heading first, with the rows' symbols."""
    names = [shown(row[0]) for row in (table.columns, *table.rows)]
    return [f"{symbol} {name}" for symbol, name in zip((" ", *table.symbols), names, strict=True)]


def _within(value: Value, cells: int) -> str:
    return next(
        (text for digits in range(5, 1, -1) if len(text := shown(value, digits)) <= cells), shown(value, 1)
    )


def _in_words(table: Table, column: int) -> Words:
    """Such as 'status  1–6: converged, 7: stalled'."""
    parts = []
    for value, rows in groupby(zip(table.symbols, table.rows, strict=True), lambda pair: pair[1][column]):
        first, *others = (symbol for symbol, _ in rows)
        if value is not None:
            parts.append(f"{'–'.join([first, *others[-1:]])}: {shown(value, 3)}")
    return [(f"{table.columns[column]}  ", Ink.MUTED), (", ".join(parts) or shown(None), Ink.TEXT)]
