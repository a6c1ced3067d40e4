"""A table as lines of text."""

import textwrap
from itertools import dropwhile, groupby, zip_longest

from core.model.notation import number
from gftui.plot.picture import Words, text_width, wrapped
from gftui.plot.sheet import Ink, Table, Value

_MORE = " …"
_READABLE = 5  # cells of a word that is cut short
_NARROW_COLUMN = 8  # cells, which hold a gap, two digits and an exponent


class Precise(float):
    """A number that is shown to the digits that it needs, whatever the rest of its table gets."""

    digits: int
    truth: float | None = None  # the digits that it shares with this stand out, in a column aligned left

    @classmethod
    def of(cls, value: float, digits: int, truth: float | None = None) -> "Precise":
        precise = cls(value)
        precise.digits, precise.truth = digits, truth
        return precise


def shown(value: Value, digits: int = 5) -> str:
    if isinstance(value, Precise):
        return number(value, value.digits)
    if isinstance(value, str):
        return value
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else number(value, digits)


def sign_ink(share: float) -> Ink:
    return Ink.SECOND if share > 0 else Ink.MAIN if share < 0 else Ink.MUTED


def table_lines(
    table: Table, digits: int = 5, width: int | None = None, height: int | None = None
) -> list[Words]:
    """Text is aligned left, and numbers right. What the width or the height leaves out is marked by '…'."""
    texts = [[shown(value, digits) for value in row] for row in (table.columns, *table.rows)]
    if table.symbols:
        for row, name in zip(texts, _names(table), strict=True):
            row[0] = name
    widths = [max(text_width(text) for text in column) for column in zip(*texts, strict=True)]
    is_text = [all(isinstance(row[i], str) for row in table.rows) for i in range(len(widths))]
    compared = [
        any(getattr(row[i], "truth", None) is not None for row in table.rows) for i in range(len(widths))
    ]
    inks = (Ink.MUTED, *(table.inks or [Ink.TEXT] * len(table.rows)))
    count = len(widths) if width is None else _columns_within(widths, is_text, width)
    lines: list[Words] = []
    for values, row, ink in zip((table.columns, *table.rows), texts, inks, strict=True):
        words: list[tuple[str, int]] = []
        for i, (value, text) in enumerate(zip(values[:count], row, strict=False)):
            gap, own = " " * (widths[i] - text_width(text)), Ink.TEXT if lines and i else ink
            if table.shares and lines and i:
                doubt = Ink.WARNING if isinstance(value, str) else Ink.MUTED
                own = sign_ink(table.shares[len(lines) - 1][i // 2]) if i % 2 else doubt
            left = is_text[i] or compared[i]
            words += [("  " * bool(i) + gap * (not left), own), *_inked(value, text, own), (gap * left, own)]
        while len(words) > 1 and not words[-1][0].strip():
            words.pop()
        lines.append([*words, (_MORE * (count < len(widths) and not lines), ink)])
    return lines if height is None or len(lines) <= height else _shortened(table, lines, height)


def _inked(value: Value, text: str, ink: Ink) -> Words:
    """A number that has a truth to meet is bright as far as its digits are right."""
    if not isinstance(value, Precise) or value.truth is None:
        return [(text, ink)]
    unit = 10.0 ** int(f"{value:.20e}".partition("e")[2] or 0)  # of its first digit
    digits = [i for i, char in enumerate(text.partition("e")[0]) if char.isdigit()]
    digits = list(dropwhile(lambda i: text[i] == "0", digits))
    wrong = next((i for k, i in enumerate(digits) if not abs(value - value.truth) < unit / 10**k), len(text))
    return [(text[:wrong], Ink.STRONG), (text[wrong:], Ink.MUTED)]


def _columns_within(widths: list[int], is_text: list[bool], width: int) -> int:
    """A word can be read from its start, but a number that has lost its exponent cannot."""
    for count in range(len(widths), 1, -1):
        last = min(widths[count - 1], _READABLE) if is_text[count - 1] else widths[count - 1]
        if sum(widths[: count - 1]) + 2 * (count - 1) + last + len(_MORE) * (count < len(widths)) <= width:
            return count
    return 1


def _shortened(table: Table, lines: list[Words], height: int) -> list[Words]:
    """The user's own row and the first, or some from all along a ladder. Then the names of the others."""
    own = [i for i, ink in enumerate(table.inks) if ink == Ink.MAIN]
    others = [i for i in range(len(table.rows)) if i not in own]
    count = max(height - 2 - len(own), 0)
    if table.ladder and count > 1:
        others = [others[round(k * (len(others) - 1) / (count - 1))] for k in range(count)]
    kept = sorted([*own, *others][: max(height - 2, 0)])
    names = [shown(row[0]) for i, row in enumerate(table.rows) if i not in kept]
    rest = [(f"… {len(names)} more: {', '.join(names)}", Ink.MUTED)]
    return [lines[0], *(lines[i + 1] for i in kept), rest][: max(height, 0)]


def narrow_width(table: Table, most: int) -> int:
    """For the names and as many essential columns as fit, or 0. It stays the same as the values change."""
    names = _names_width(table)
    count = min((most - names) // _NARROW_COLUMN, len(table.essential))
    return names + count * _NARROW_COLUMN if count > 0 else 0


def narrow_lines(table: Table, width: int, height: int) -> list[Words]:
    """With fewer digits, and headings of several lines. The other columns follow in words, if they fit."""
    heading, *names = _names(table)
    kept = table.essential[: (width - _names_width(table)) // _NARROW_COLUMN]

    def line(name: str, ink: Ink, cells: list[str], cells_ink: Ink) -> Words:
        rest = "".join(f" {cell}".rjust(_NARROW_COLUMN) for cell in cells)
        return [(name, ink), (rest.rjust(width - text_width(name)), cells_ink)]

    titles = [textwrap.wrap(table.columns[i], _NARROW_COLUMN, break_long_words=False) for i in kept]
    last, *above = zip_longest(*(title[::-1] for title in titles), fillvalue="")
    rows = [
        line(name, ink, [_brief(row[i]) for i in kept], Ink.TEXT)
        for name, row, ink in zip(names, table.rows, table.inks, strict=True)
    ]
    after: list[Words] = []
    for i in sorted(set(range(1, len(table.columns))) - set(kept), reverse=True):
        words = [[], *wrapped(_in_words(table, i), width)]
        if len(above) + 1 + len(rows) + len(after) + len(words) <= height:
            after += words
        else:
            heading = heading.removesuffix(_MORE) + _MORE
    lines = [line(heading, Ink.MUTED, list(last), Ink.MUTED), *rows, *after]
    if len(above) + len(lines) > height:
        lines = _shortened(table, lines, height - len(above))
    return [line("", Ink.MUTED, list(cells), Ink.MUTED) for cells in above[::-1]] + lines


def _names(table: Table) -> list[str]:
    """The first column, heading first, with the rows' symbols."""
    names = [shown(row[0]) for row in (table.columns, *table.rows)]
    return [f"{symbol} {name}" for symbol, name in zip((" ", *table.symbols), names, strict=True)]


def _names_width(table: Table) -> int:
    return max(text_width(name) for name in _names(table))


def _brief(value: Value) -> str:
    texts = (shown(value, digits) for digits in (5, 4, 3))
    text = next((text for text in texts if len(text) <= _NARROW_COLUMN - 2), shown(value, 2))
    return text if len(text) < _NARROW_COLUMN else shown(value, 1)


def _in_words(table: Table, column: int) -> Words:
    """Such as 'status  1–6: converged, 7: stalled'. A line does not break after a colon."""
    parts = []
    texts = [row[column] is not None and _brief(row[column]) for row in table.rows]
    for text, rows in groupby(zip(table.symbols, texts, strict=True), lambda pair: pair[1]):
        first, *others = (symbol for symbol, _ in rows)
        if text:
            parts.append(f"{'–'.join([first, *others[-1:]])}:\N{NO-BREAK SPACE}{text}")
    return [(f"{table.columns[column]}  ", Ink.MUTED), (", ".join(parts) or shown(None), Ink.TEXT)]
