"""The escape sequences that turn one picture on the terminal into another, touching only what differs."""

from functools import lru_cache

import numpy as np

from gftui.plot.palette import RGB, Palette, channels, colour_of, style
from gftui.plot.picture import BLANK, Picture
from gftui.plot.sheet import Ink


def changes(before: Picture, after: Picture, column: int, row: int, palette: Palette) -> str:
    """The pictures have one size, and their top left corner is at this cell of the screen."""
    chars, inks, papers = before.cells != after.cells
    # The second half of a wide character comes with the first.
    rows, columns = np.nonzero((chars | papers | (inks & (after.chars != BLANK))) & (after.chars != 0))
    cells = zip(rows.tolist(), columns.tolist(), *after.cells[:, rows, columns].tolist(), strict=True)
    parts, at_row, at_column, weight_now, ink_now, paper_now = [], -1, -1, "", -1, -1
    for y, x, char, ink, paper in cells:
        if y != at_row or x != at_column:
            parts.append(
                f"\x1b[{row + y + 1};{column + x + 1}H" if y != at_row else f"\x1b[{column + x + 1}G"
            )
        codes = []
        if ink != ink_now and char != BLANK:
            weight, colour = _ink_codes(palette, ink)
            codes += [f"22{weight}", colour] if weight != weight_now else [colour]
            weight_now, ink_now = weight, ink
        if paper != paper_now:
            codes.append(_paper_code(palette, paper_now := paper))
        parts.append(f"\x1b[{';'.join(codes)}m{chr(char)}" if codes else chr(char))
        at_row, at_column = y, x + 1
    return "".join(parts) + "\x1b[0m" * bool(parts)


@lru_cache(maxsize=1 << 14)
def _ink_codes(palette: Palette, ink: int) -> tuple[str, str]:
    if ink >= RGB:
        return "", f"38;{_in_rgb(ink)}"
    colour, named = colour_of(palette, ink), style(palette, ink if ink < len(Ink) else Ink.TEXT, 0)
    weight = ";1" if named.bold else ";2" if named.dim else ""
    return weight, ";".join(colour.get_ansi_codes()) if colour else "39"


@lru_cache(maxsize=1 << 14)
def _paper_code(palette: Palette, paper: int) -> str:
    if paper >= RGB:
        return f"48;{_in_rgb(paper)}"
    colour = colour_of(palette, paper) if paper else style(palette, Ink.TEXT, 0).bgcolor
    return ";".join(colour.get_ansi_codes(foreground=False)) if colour else "49"


def _in_rgb(code: int) -> str:
    """A shaded view has a thousand colours, and rich would take ten times as long over each."""
    red, green, blue = channels(code)
    return f"2;{red};{green};{blue}"
