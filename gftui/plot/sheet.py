"""What a view says to draw, in the data's own units. Any value may be NaN or infinite."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from core.model.arrays import Array, Mask


class Ink(IntEnum):
    """What a colour is for. A palette says what it looks like."""

    TEXT = 0
    STRONG = 1
    MUTED = 2
    FAINT = 3
    GOOD = 4
    WARNING = 5
    BAD = 6
    REFERENCE = 7
    MAIN = 8
    SECOND = 9
    THIRD = 10
    FOURTH = 11
    FIFTH = 12
    SIXTH = 13
    SEVENTH = 14


STATUS_INKS = {"converged": Ink.GOOD, "diverged": Ink.BAD, "failed": Ink.BAD}  # the others are warnings
SERIES = tuple(ink for ink in Ink if ink >= Ink.MAIN)
Stroke = Literal["solid", "dashed", "dotted", "sparse", "points"]
Value = str | int | float | None


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    span: tuple[float, float] | None = None  # by default, that of the data
    whole: bool = False  # ticks at whole numbers only
    floored: bool = False  # what is below the span, such as 0 on a log axis, is drawn at its edge
    least: float = 0.0  # of a linear axis's length, so that it does not magnify rounding
    hold: Hashable = None  # while this stays the same, the axis may grow but does not shrink
    chosen: bool = False  # the span is the user's window


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    x: Array
    y: Array
    ink: Ink = Ink.MAIN
    stroke: Stroke = "solid"
    band: tuple[Array, Array] | None = None
    labelled: bool = True
    is_path: bool = False  # it goes where it will, so no point may be left out or moved
    outline: Array | None = None  # drawn in place of y, whose bounces would hide the other curves

    @property
    def drawn_y(self) -> Array:
        return self.y if self.outline is None else self.outline


@dataclass(frozen=True)
class Mark:
    """A symbol at a point, a label beside it, or both."""

    label: str
    x: float
    y: float
    ink: Ink = Ink.STRONG
    symbol: str = "●"
    elsewhere: Sequence[tuple[float, float]] = ()  # other points that a label without a symbol may go beside
    slides: bool = False  # back along the curve of the same label, from under another symbol


@dataclass(frozen=True)
class Guide:
    """A line across the plot, at a value of one axis."""

    label: str
    axis: Literal["x", "y"]
    at: float
    ink: Ink = Ink.MUTED


@dataclass(frozen=True, eq=False)
class Field:
    """Values on an even grid, with a row for each y. It is shaded if continuous, else drawn as cells."""

    label: str
    x: Array
    y: Array
    values: Array
    continuous: bool = False
    diverged: Mask | None = None
    slack: Array | None = None  # below 0 where constraints forbid the point
    maximised: bool = False  # its top is what matters, so that gets the finest bands


class Camera(NamedTuple):
    """In degrees: round the vertical, and above the horizon."""

    turn: float
    tilt: float


@dataclass(frozen=True, eq=False)
class Plot:
    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve] = ()  # later ones are on top
    marks: Sequence[Mark] = ()
    guides: Sequence[Guide] = ()
    field: Field | None = None
    square: bool = False  # a unit is as long on one axis as on the other
    camera: Camera | None = None  # from which the field is seen as a surface
    optional: bool = False  # a short panel leaves it out


@dataclass(frozen=True)
class Table:
    """Its first column names the rows."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Value, ...], ...]
    inks: tuple[Ink, ...] = ()
    symbols: tuple[str, ...] = ()  # by which a plot on the screen shows the rows
    essential: tuple[int, ...] = ()  # the columns that it keeps beside a plot, where there is no room below
    ladder: bool = False  # if rows must be left out, those that are kept are spread from first to last
    # Of a matrix, whose other columns are pairs of an entry and its error: the entries, scaled into −1 to 1.
    shares: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True, eq=False)
class Sheet:
    """All that one view shows."""

    plots: tuple[Plot, ...]
    note: str = ""
    table: Table | None = None
    hint: str = ""  # on keys and the mouse, so only for the explorer
    title: str | None = None  # of a figure, in place of the experiment's headline
    inches: tuple[float, float] | None = None  # a figure's width and height
    # For a short panel: titles, headings, names and parts of the note, each with what stands for it.
    shorter: Mapping[str, str] = field(default_factory=dict)
