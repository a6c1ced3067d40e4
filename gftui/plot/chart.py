"""Paints one plot on a picture."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from core.model.arrays import Array, Mask, Rows
from gftui.plot import canvas, forbidden, geometry, relief, surface
from gftui.plot.band import tint_band
from gftui.plot.frame import Ticks, frame
from gftui.plot.heat import diverged_cells, paint_cells
from gftui.plot.labels import Labeller, LegendEntry, Named
from gftui.plot.palette import DOTS_PER_CELL, Look, Markers, ascii_marker
from gftui.plot.picture import BLANK, Picture, Words, text_width, width_of
from gftui.plot.scale import HeldAxes, Scale, row_ticks, scales
from gftui.plot.sheet import Axis, Curve, Field, Ink, Mark, Plot

MIN_WIDTH, MIN_HEIGHT = 16, 5
_CONTOURS = {"braille": 6, "ascii": 3}  # the few dots of ASCII have room for fewer
_SAMPLES = {"solid": "━━", "dashed": "╍╍", "dotted": "··", "sparse": "··", "points": "·"}  # in a legend
_FRACTIONS = Scale(0, 1, Axis(""))  # for what is already in fractions of the canvas
_LEAST_LINE = 0.25  # of its cells, left between points: the eye follows a line with so many
_FEW_POINTS, _MANY_POINTS = 0.7, 2  # a column: fewer are drawn large, and more are a cloud
_FEW_ON_A_LINE = 0.4  # the same where they lie on a line, which more large ones would hide
_LABEL_SPOTS = 40  # places along a curve that its label tries
_LABEL_WIDTH, _NARROW_LABEL_WIDTH = 5, 3  # the least, so that the canvas does not jump as labels change
_NARROW, _SHORT = 42, 13  # columns and rows, below which a plot saves on its margins
_CLAUSE = re.compile(r", |: | by ")  # where a title may be cut short


@dataclass(frozen=True)
class Area:
    """Where a plot's canvas lies on its picture."""

    column: int
    row: int
    width: int
    height: int
    x: Scale
    y: Scale
    plot: Plot

    def values_at(self, column: int, row: int) -> tuple[float, float] | None:
        across, up = (column - self.column + 0.5) / self.width, 1 - (row - self.row + 0.5) / self.height
        return (self.x.value(across), self.y.value(up)) if 0 < across < 1 and 0 < up < 1 else None


def paint_plot(
    picture: Picture, plot: Plot, look: Look, memory: HeldAxes | None, keyed: Container[int], named: Named
) -> Area | None:
    """`keyed` are the inks that a table names, which need no legend. `named` is shared by a sheet's plots."""
    if picture.width < MIN_WIDTH or picture.height < MIN_HEIGHT:
        picture.write(0, 0, "Too small to plot", Ink.MUTED)
        return None
    x, y = scales(plot, memory)
    if plot.camera:
        return _paint_surface(picture, plot, x, y, look)
    rows = picture.height - 2 - (picture.height >= _SHORT)
    least_margin = _LABEL_WIDTH if picture.width >= _NARROW else _NARROW_LABEL_WIDTH
    if plot.square:
        stretch = (picture.width - least_margin - 2) / (2 * rows) * (y.high - y.low) / (x.high - x.low)
        if plot.field:  # a panel of very few rows is filled, and not kept in proportion
            stretch = min(stretch, max(np.ptp(x.fraction(plot.field.x)), 1))
        x, y = (x.widened(stretch), y) if stretch > 1 else (x, y.widened(1 / max(stretch, 1e-6)))
    y_ticks = row_ticks(y, plot, rows)
    widest = max((len(label) for _, label in y_ticks), default=0)
    margin = min(max(least_margin + y.axis.floored, widest), picture.width // 3)
    area = Area(margin + 1, 1, picture.width - margin - 2, rows, x, y, plot)
    painter = _Painter(picture.part(area.column, area.row, area.width, area.height), area, look, keyed, named)
    y_ticks = [(at, label) for at, label in y_ticks if len(label) <= margin]
    _put_frame(picture, painter.frame(y_ticks))
    shades = None
    if plot.field and plot.field.continuous and look.shades:
        shades = relief.shaded(plot.field, x, y, area.width, area.height, look)
    elif plot.field and plot.field.continuous:
        painter.picture.overlay(_contours(plot.field, x, y, area.width, area.height, look))
    ruled_out = forbidden.cells_from_above(plot.field, x, y, area.width, area.height)
    painter.paint(plot, _titled(picture, area), shades, ruled_out)
    return area


def _put_frame(picture: Picture, frame: Picture) -> None:
    """If the x labels have no row of their own, they go in the bottom border."""
    picture.overlay(frame.part(0, 0, picture.width, picture.height))
    if frame.height > picture.height:
        spaced = np.convolve(frame.chars[-1] != BLANK, [1, 1, 1], "same") > 0
        picture.cells[:, -1, spaced] = frame.cells[:, -1, spaced]


def _titled(picture: Picture, area: Area) -> Picture:
    """Writes as many of the title's clauses as fit, and gives the rest of the top border."""
    border, title = picture.part(0, 0, picture.width - 1, 1), area.plot.title
    shorter = [title[: clause.start()] for clause in _CLAUSE.finditer(title)][::-1]
    room = border.width - area.column - 2
    title = next((text for text in (title, *shorter) if text_width(text) <= room), title)
    end = border.write(area.column, 0, f" {title} ", Ink.STRONG)
    return border.part(end, 0, border.width, 1)


def _paint_surface(picture: Picture, plot: Plot, x: Scale, y: Scale, look: Look) -> Area:
    assert plot.field
    assert plot.camera
    area = Area(0, 1, picture.width, picture.height - 1, x, y, plot)
    scene = surface.scene_of(surface.terrain(plot.field, x, y), plot.camera, area.width, area.height)
    flat = surface.flattened(plot, x, y, scene, wires=not look.shades)
    on_canvas = Area(0, 1, area.width, area.height, _FRACTIONS, _FRACTIONS, flat)
    painter = _Painter(picture.part(0, 1, area.width, area.height), on_canvas, look, (), set())
    shades = surface.lit(scene, look) if look.shades else None
    painter.paint(flat, _titled(picture, area), shades, forbidden.cells_of_surface(plot.field, x, y, scene))
    return area


class _Painter:
    def __init__(self, picture: Picture, area: Area, look: Look, keyed: Container[int], named: Named) -> None:
        self.keyed, self.named = keyed, named
        self.picture, self.x, self.y, self.look = picture, area.x, area.y, look
        self.margin, self.per_cell = area.column - 1, DOTS_PER_CELL[look.markers]
        self.size = picture.width * self.per_cell[0], picture.height * self.per_cell[1]

    def cell(self, axis: int, fraction: Array | float) -> Rows:
        """Counted from the lower left, of fractions between 0 and 1."""
        dots = np.rint(geometry.in_dots(np.asarray(fraction), self.size[axis])).astype(np.intp)
        return np.asarray(dots // self.per_cell[axis])

    def frame(self, y_ticks: list[tuple[float, str]]) -> Picture:
        width = self.picture.width
        for most in range(min(width // 5, 4 + width // 16), 2, -1):
            x_ticks = self.x.ticks(most)
            if len(x_ticks) * (2 + max((len(label) for _, label in x_ticks), default=0)) <= width:
                break
        else:
            x_ticks = self.x.ticks(2)
        along, up = self._by_cell(0, x_ticks), self._by_cell(1, y_ticks)
        return frame(width, self.picture.height, self.margin, along, up)

    def _by_cell(self, axis: int, ticks: list[tuple[float, str]]) -> Ticks:
        cells = self.cell(axis, np.array([at for at, _ in ticks])).tolist()
        return {cell: label for cell, (_, label) in zip(cells, ticks, strict=True)}

    def paint(
        self, plot: Plot, border: Picture, shades: relief.Backdrop | None, ruled_out: Mask | None
    ) -> None:
        picture, look = self.picture, self.look
        guides = [self._guide(g.axis, g.at, g.ink) for g in plot.guides]
        few = _FEW_POINTS if len(plot.curves) == 1 else _FEW_ON_A_LINE
        curves = [(curve.ink, self._dots(curve, few)) for curve in plot.curves]
        banded = [curve for curve in plot.curves if curve.band]
        edges = [] if look.hues else [edge for curve in banded for edge in self._band_edges(curve)]
        picture.overlay(canvas.draw(edges + curves, picture.width, picture.height, look.markers))
        if not plot.field and not shades:
            self._show_points_through(plot, curves)
        labeller = self._label(plot, [dots for _, dots in curves], guides)
        room = labeller.write_legend(border, self.keyed)
        vacant = picture.bare | (picture.ink == Ink.FAINT)
        if shades:
            shades.put_behind(picture, look)
            key: Words = [(" ", Ink.TEXT), *shades.key, (" ", Ink.TEXT)]
            border.write_words(room - width_of(key), 0, key if room >= width_of(key) else [])
        elif plot.field and not plot.field.continuous:
            paint_cells(picture, plot.field, self.x, self.y, look)
        if ruled_out is not None:
            forbidden.hatch(picture, ruled_out, vacant, shades, look)
        for curve in banded if look.hues else ():
            tint_band(picture, curve, self.x, self.y, look)

    def _show_points_through(self, plot: Plot, curves: list[tuple[Ink, geometry.Dots]]) -> None:
        """A cell has one ink, so a model would hide the data that it fits, or they it.

        The points go on top. If they leave too little of the line, the two take turns.
        """
        picture, look = self.picture, self.look
        below = [i for i, curve in enumerate(plot.curves[:-1]) if curve.stroke == "points"]
        if not below:
            return
        points = canvas.draw([curves[i] for i in below], picture.width, picture.height, look.markers)
        on_top, model = points.chars != BLANK, plot.curves[-1].ink
        on_line = (picture.ink == model) & (picture.chars != BLANK)
        is_cloud = sum(self.x.holds(plot.curves[i].x).sum() for i in below) > _MANY_POINTS * picture.width
        if (on_line & ~on_top).sum() < _LEAST_LINE * on_line.sum():
            on_top &= ~on_line | (np.arange(picture.width) % (2 + is_cloud) == 0)
        np.copyto(picture.cells[:2], points.cells[:2], where=on_top)

    def _label(self, plot: Plot, dots: list[geometry.Dots], guides: list[tuple[Rows, Rows]]) -> Labeller:
        picture, look = self.picture, self.look
        labeller = Labeller(picture, self.named, diverged_cells(picture, plot.field, self.x, self.y))
        curved = (picture.chars != BLANK) & (picture.ink != Ink.FAINT)
        for columns, rows in guides:
            curved[rows, columns] = False
        inks = picture.ink.copy()
        dots_of = {curve.label: drawn for curve, drawn in zip(plot.curves, dots, strict=True)}
        spots = [(mark, self._spots(mark)) for mark in plot.marks]
        spots = [(mark, cells) for mark, cells in spots if len(cells[0])]
        for mark, cells in spots:
            if mark.symbol:
                at = cells[0][0], cells[1][0]
                if mark.slides and labeller.is_crowded(*at):
                    along = zip(*self._cells_of(dots_of[mark.label]), strict=True)
                    at = next((cell for cell in along if not labeller.is_crowded(*cell)), at)
                labeller.put_symbol(look.glyphs(mark.symbol), mark.ink, *at)
        for mark, cells in spots:
            if mark.symbol and mark.label and not mark.slides:
                labeller.name(mark.label, look.glyphs(mark.symbol), mark.ink, *cells)
        for guide, cells in zip(plot.guides, guides, strict=True):
            if guide.label and len(cells[0]):
                labeller.name(guide.label, look.glyphs("┊" if guide.axis == "x" else "┄"), guide.ink, *cells)
        symbols = {mark.label: mark.symbol for mark in plot.marks if mark.slides}
        remarks = [(mark, cells) for mark, cells in spots if not mark.symbol]
        for mark, cells in remarks:
            if mark.ink != Ink.MUTED:
                labeller.beside_point(mark.label, mark.ink, *cells)
        for curve, drawn in zip(plot.curves[::-1], dots[::-1], strict=True):
            if curve.label and curve.labelled and len(drawn.x) and (len(curve.x) > 1 or not curve.is_path):
                self._label_curve(
                    labeller, curve, drawn, curved & (inks != curve.ink), symbols.get(curve.label)
                )
        for mark, cells in remarks:
            if mark.ink == Ink.MUTED:  # it has what room is left
                labeller.beside_point(mark.label, mark.ink, *cells, may_hide=False)
        return labeller

    def _label_curve(
        self, labeller: Labeller, curve: Curve, dots: geometry.Dots, others: Mask, symbol: str | None
    ) -> None:
        in_ascii = self.look.markers == "ascii"
        sample = ascii_marker(curve.ink) if in_ascii else symbol or _SAMPLES[curve.stroke]
        entry = LegendEntry(sample, curve.label, curve.ink)
        text = entry.text if in_ascii else curve.label
        if not labeller.beside_curve(text, curve.ink, *self._cells_of(dots), others):
            labeller.legend.append(entry)

    def _dots(self, curve: Curve, few: float = 0) -> geometry.Dots:
        x, y = self.x.fraction(curve.x), self.y.fraction(curve.drawn_y)
        dots = geometry.dots(x, y, curve.stroke, *self.size, curve.is_path)
        large = curve.stroke == "points" and not curve.is_path and len(dots.x) <= few * self.picture.width
        return geometry.enlarged(dots) if large and self.look.markers == "braille" else dots

    def _cells_of(self, dots: geometry.Dots) -> tuple[Rows, Rows]:
        x, y = geometry.spots_along(dots, _LABEL_SPOTS)
        return x // self.per_cell[0], self.picture.height - 1 - y // self.per_cell[1]

    def _spots(self, mark: Mark) -> tuple[Rows, Rows]:
        return self._spot(*np.transpose([(mark.x, mark.y), *mark.elsewhere]))

    def _spot(self, x: Array | float, y: Array | float) -> tuple[Rows, Rows]:
        """The columns and rows of those points that are on the canvas."""
        at = np.array([self.x.fraction(x), self.y.fraction(y)]).reshape(2, -1)
        at = at[:, (abs(at - 0.5) <= 0.5 + 1e-9).all(axis=0)]
        return self.cell(0, at[0]), self.picture.height - 1 - self.cell(1, at[1])

    def _guide(self, axis: str, at: float, ink: Ink) -> tuple[Rows, Rows]:
        columns, rows = self._spot(*((at, self.y.value(0.5)) if axis == "x" else (self.x.value(0.5), at)))
        if len(columns) and axis == "x":
            columns, rows = np.broadcast_arrays(columns, np.arange(self.picture.height))
        elif len(columns):
            columns, rows = np.broadcast_arrays(np.arange(self.picture.width)[::-1], rows)
        self.picture.chars[rows, columns] = ord(self.look.glyphs("┊" if axis == "x" else "┄"))
        self.picture.ink[rows, columns] = ink
        return columns, rows

    def _band_edges(self, curve: Curve) -> list[tuple[Ink, geometry.Dots]]:
        return [
            (curve.ink, self._dots(Curve("", curve.x, edge, stroke="sparse"))) for edge in curve.band or ()
        ]


@lru_cache(maxsize=4)
def _contours(field: Field, x: Scale, y: Scale, columns: int, rows: int, look: Look) -> Picture:
    markers: Markers = "braille" if look.markers == "braille" else "ascii"  # blocks would hide the paths
    across, down = DOTS_PER_CELL[markers]
    values = geometry.resampled(field, x, y, columns * across, rows * down)
    dots = geometry.contours(values, relief.levels_of(values, _CONTOURS[markers], field.maximised))
    if markers == "braille":  # dotted, so that a path stands out where there is no colour
        dots = geometry.Dots(*(part[(dots.x + dots.y) % 2 == 0] for part in dots))
    return canvas.draw([(Ink.FAINT, dots)], columns, rows, markers)
