"""What inks look like in each kind of terminal. The series follow Okabe and Ito's colour-blind-safe set."""

import os
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from rich.color import Color
from rich.style import Style

from core.model.arrays import Array, Rows
from gftui.plot.sheet import Ink

Markers = Literal["braille", "block", "ascii"]
DOTS_PER_CELL: dict[Markers, tuple[int, int]] = {"braille": (2, 4), "block": (2, 2), "ascii": (1, 1)}

# Colours past the inks, for a picture's paper. Paper 0 is the background.
HEAT = len(Ink)
HEAT_COLOURS = (226, 190, 149, 113, 78, 36, 30, 31, 25, 61, 55, 53)  # from low to high, bright to dark
_VIRIDIS = (  # which those come near to
    0xF1E51D, 0xBADE28, 0x81D34D, 0x50C46A, 0x2DB27D, 0x1F9E89,
    0x238A8D, 0x2B758E, 0x34608D, 0x3E4989, 0x472F7D, 0x471365,
)  # fmt: skip
SHADES = "█▓▒░·"  # the same without colour
_NUMBERED, RGB = 1 << 8, 1 << 24  # added to a terminal's colour number, or to 0xRRGGBB, they give a code too
BLACK, WHITE = _NUMBERED + 16, _NUMBERED + 231
_LUMA = 0.3, 0.59, 0.11  # the brightness of red, green and blue (ITU-R BT.601)
_ASCII = str.maketrans("●◆○✚▸┊┄━█▓▒░·×", "O#o+>:-=@#+-.x")


@dataclass(frozen=True, eq=False)
class Palette:
    inks: tuple[int | None, ...]  # colour numbers by `Ink`; None is the terminal's own
    paper: int | None = None
    dialog: int | None = None  # a shade off the paper, behind dialogs
    relief: tuple[tuple[int, int, int], ...] = ()  # from low ground to high: warm, since the main ink is blue
    shadow: tuple[int, int, int] = (0, 0, 0)  # on a surface

    @property
    def tints(self) -> bool:
        """Whether a background colour can carry a band or a map."""
        return self.dialog is not None


_DUSK = (16, 14, 44), (46, 24, 92), (92, 36, 122), (142, 52, 120), (190, 78, 106), (226, 126, 100)
_DAWN = (255, 250, 226), (253, 226, 178), (249, 192, 150), (234, 158, 148), (200, 134, 164), (156, 122, 176)
_PLUM = 120, 60, 130  # black would turn the pale shades brown
DARK = Palette((252, 231, 246, 240, 42, 214, 203, 250, 75, 214, 42, 175, 227, 202, 141), 234, 237, _DUSK)
LIGHT = Palette(
    (235, 16, 241, 248, 29, 130, 160, 240, 26, 166, 29, 126, 100, 124, 55), 231, 254, _DAWN, _PLUM
)
ANSI = Palette((None, None, None, None, 2, 3, 1, None, 6, 3, 2, 5, 12, 1, None))
PLAIN = Palette((None,) * len(Ink))


@dataclass(frozen=True)
class Look:
    palette: Palette = PLAIN
    markers: Markers = "braille"
    truecolor: bool = False

    @property
    def shades(self) -> bool:
        """Whether a field can be drawn in half blocks."""
        return self.palette.tints and self.markers != "ascii"

    @property
    def hues(self) -> bool:
        """Whether shades are in colour, and not in greys."""
        return self.shades and self.truecolor

    def codes(self, rgb: Array) -> Rows:
        """For inks or papers. Of 256 colours, only the 24 greys are close enough together to shade with."""
        if not self.truecolor:
            grey = np.rint((rgb @ _LUMA - 8) / 10).astype(np.intp)
            codes = _NUMBERED + np.where(grey > 23, 231, 232 + np.maximum(grey, 0))
            return np.asarray(codes)
        return np.asarray(RGB + np.rint(np.minimum(rgb, 255)).astype(np.intp) @ [1 << 16, 1 << 8, 1])

    def tinted(self, ink: Ink, shares: Array) -> Rows:
        """The codes of the paper, with these shares of an ink mixed in."""
        paper, pure = (np.array(rgb_of(number)) for number in (self.palette.paper, self.palette.inks[ink]))
        return self.codes(paper + shares[:, None] * (pure - paper))

    @property
    def heat(self) -> Rows:
        """The codes of a map's colours, from low to high."""
        return RGB + np.array(_VIRIDIS) if self.truecolor else HEAT + np.arange(len(HEAT_COLOURS))

    def glyphs(self, text: str) -> str:
        """Symbols that a font without braille is unlikely to have, replaced."""
        return text.translate(_ASCII) if self.markers == "ascii" else text


def look_for(colour_system: str | None, theme: str | None, markers: Markers | None) -> Look:
    """`colour_system` is rich's. Without a theme, the terminal's own background shows."""
    markers = markers or ("ascii" if os.environ.get("TERM") == "linux" else "braille")
    if colour_system is None or os.environ.get("NO_COLOR"):
        return Look(PLAIN, markers)
    if theme is None or colour_system not in ("256", "truecolor"):
        return Look(ANSI, markers)
    return Look(LIGHT if theme == "light" else DARK, markers, colour_system == "truecolor")


def ascii_marker(ink: Ink) -> str:
    return "*+x#%=&"[ink - Ink.MAIN] if ink >= Ink.MAIN else "." if ink == Ink.FAINT else "-"


@cache
def rgb_of(number: int | None) -> tuple[int, int, int]:
    return Color.from_ansi(number or 0).get_truecolor()


def channels(code: int) -> tuple[int, int, int]:
    """Red, green and blue, of a code from `RGB` on."""
    return code >> 16 & 255, code >> 8 & 255, code & 255


@lru_cache(maxsize=1 << 13)
def colour_of(palette: Palette, code: int) -> Color | None:
    if code >= RGB:
        return Color.from_rgb(*channels(code))
    number = code - _NUMBERED if code >= _NUMBERED else (*palette.inks, *HEAT_COLOURS)[code]
    return None if number is None else Color.from_ansi(number)


@lru_cache(maxsize=1 << 13)
def style(palette: Palette, ink: int, paper: int) -> Style:
    front = colour_of(palette, ink)
    back = colour_of(palette, paper or _NUMBERED + palette.paper) if palette.paper else None
    dim = ink == Ink.FAINT and front is None
    return Style(color=front, bgcolor=back, bold=ink == Ink.STRONG or None, dim=dim or None)
