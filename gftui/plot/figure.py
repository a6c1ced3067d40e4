"""A sheet as a PNG, SVG or PDF figure, through matplotlib."""

import io
import textwrap
import warnings
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import AbstractPathEffect, withStroke

from core.model.arrays import Array
from core.model.notation import number
from gftui.plot import relief, surface
from gftui.plot.forbidden import forbidden
from gftui.plot.geometry import resampled
from gftui.plot.heat import heat_range
from gftui.plot.palette import LIGHT
from gftui.plot.scale import Scale, scales, with_floor
from gftui.plot.sheet import SERIES, Curve, Field, Ink, Mark, Plot, Sheet, Table
from gftui.plot.table import shown

_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#8c7a00", "#d55e00", "#56b4e9")
_COLOURS = dict.fromkeys(Ink, "#555555") | {Ink.STRONG: "black", Ink.GOOD: "#009e73", Ink.FAINT: "#bbbbbb"}
_COLOURS |= zip(SERIES, _OKABE_ITO, strict=True)
_LINES = {"solid": "-", "dashed": "--", "dotted": ":", "sparse": ":", "points": "none"}
_SYMBOLS = {"◆": "D", "✚": "P"}
_RELIEF = LinearSegmentedColormap.from_list("relief", np.array(LIGHT.relief) / 255)
_WIDE = 1.3  # width over height, from which a figure is a slide
_BESIDE_LEGEND = 0.85  # about the share of a panel's width that its legend leaves
_MARGIN = 0.03  # of the height, so that the frame does not hide a level curve
_FLOOR_GAP = 0.1  # of the height, that keeps a label clear of the floor's
_ROW = 1.35, 2.2  # the least and the most height of a table's row, in sizes of its letters
_RANK_ROOM = 0.03, 0.08  # of the width and the height, between the numbers on curves
_TICK_INCHES = 0.7  # the room that a label needs along the x axis
# An outline keeps a path clear of shades like its own ink.
_HALO: list[AbstractPathEffect] = [withStroke(linewidth=2.1, foreground="#000000a0")]
_TITLE_LETTERS_PER_INCH = 11
_STRIPE = 12  # texels, on the forbidden part of a surface
_GRID = 300  # points each way, for contours
_FACETS = 96  # each way, on a surface
_MANY_POINTS = 5000  # drawn as an image, even in a vector figure


@np.errstate(all="ignore")  # a sheet may hold any number
def as_figure(sheet: Sheet, title: str, kind: str) -> bytes:
    # A user's $ or _ is text, not mathematics. Tick labels are then written without it as well.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = io.BytesIO()
        figure_of(sheet, title).savefig(data, format=kind, dpi=200)
    return data.getvalue()


def figure_of(sheet: Sheet, title: str) -> Figure:
    heights = [3.8 if len(sheet.plots) == 1 and not sheet.table else 2.8] * len(sheet.plots)
    heights += [0.22 * (len(sheet.table.rows) + 1)] if sheet.table else []
    figure = Figure(figsize=sheet.inches or (7.2, sum(heights) + 0.6), layout="constrained")
    panels = _panels(figure, heights, len(sheet.plots))
    for axes, plot in zip(panels, sheet.plots, strict=False):
        if sheet.title and len(sheet.plots) == 1:  # one title is enough
            plot = replace(plot, title="")
        (_draw_surface if plot.camera else _draw)(axes, plot)
    letters = max(round(_TITLE_LETTERS_PER_INCH * figure.get_figwidth()), 20)
    figure.suptitle(_filled(title, letters, max_lines=2))
    if sheet.note:
        figure.supxlabel(_filled(sheet.note, letters * 5 // 4), fontsize=8)
    if sheet.table:
        _tabulate(figure, panels[-1], sheet.table)
    return figure


def _panels(figure: Figure, heights: list[float], plots: int) -> list[Axes]:
    """They are stacked, but on a slide the first of several plots has the left half, as on the screen."""
    if plots > 1 and figure.get_figwidth() > _WIDE * figure.get_figheight():
        grid = figure.add_gridspec(len(heights) - 1, 2, height_ratios=heights[1:])
        return [figure.add_subplot(cell) for cell in (grid[:, 0], *(grid[i, 1] for i in range(grid.nrows)))]
    return list(figure.subplots(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0])


def _filled(text: str, letters: int, max_lines: int | None = None) -> str:
    """A setting stays on one line with its value."""
    return textwrap.fill(text.replace(" = ", "\0=\0"), letters, max_lines=max_lines).replace("\0", " ")


def _placed(values: Array, scale: Scale) -> Array:
    return np.maximum(values, scale.value(0)) if scale.axis.floored else values


def _draw(axes: Axes, plot: Plot) -> None:
    x, y = scales(plot)
    if plot.square and plot.field and not plot.x.chosen:  # it fills a wide panel, as on the screen
        shape = _BESIDE_LEGEND * axes.bbox.width / axes.bbox.height
        stretch = min(shape * (y.high - y.low) / (x.high - x.low), np.ptp(x.fraction(plot.field.x)))
        x = x.widened(max(stretch, 1))
    axes.set(title=plot.title, xlabel=plot.x.label, ylabel=plot.y.label, aspect=1 if plot.square else "auto")
    axes.set(xscale="log" if plot.x.log else "linear", yscale="log" if plot.y.log else "linear")
    margin = 0 if plot.field or plot.square or plot.y.chosen else _MARGIN
    axes.set(xlim=x.span, ylim=(y.value(-margin), y.value(1 + margin)))
    most = min(8, int(axes.bbox.width / axes.figure.dpi / _TICK_INCHES))
    for axis, scale, ticks in (
        (axes.xaxis, x, x.ticks(most)),
        (axes.yaxis, y, with_floor(y.ticks(8), y, plot, _FLOOR_GAP)),
    ):
        axis.set_ticks([scale.value(at) for at, _ in ticks], [label for _, label in ticks])
        axis.set_ticks([], minor=True)
    if plot.field and plot.field.continuous:
        _shade(axes, plot.field, x, y)
    elif plot.field:
        _cells(axes, plot.field)
    legend: dict[str, Artist] = {}  # by hand, since matplotlib leaves out a label that begins with _
    for curve in plot.curves:
        colour, dots = _COLOURS[curve.ink], curve.stroke == "points"
        [line] = axes.plot(curve.x, _placed(curve.drawn_y, y), color=colour, marker="." * dots, markersize=3)
        # A broken line goes on top, where it shows even if it follows a solid one.
        line.set(linestyle=_LINES[curve.stroke], linewidth=1.3, zorder=2 if curve.stroke == "solid" else 2.5)
        line.set_path_effects(_HALO if plot.field and curve.ink in SERIES else [])
        line.set_rasterized(len(curve.x) > _MANY_POINTS)
        if curve.band:
            low, high = (_placed(edge, y) for edge in curve.band)
            axes.fill_between(curve.x, low, high, color=colour, alpha=0.2, linewidth=0, rasterized=True)
        if curve.labelled or curve.label in (mark.label for mark in plot.marks):
            legend[curve.label] = line
    for guide in plot.guides:
        across = axes.axvline if guide.axis == "x" else axes.axhline
        legend[guide.label] = across(guide.at, color=_COLOURS[guide.ink], linestyle="-.", linewidth=0.8)
    _draw_marks(axes, plot, x, y, legend)
    if (field := plot.field) and field.diverged is not None and field.diverged.any():
        rows, columns = np.nonzero(field.diverged)
        [legend["diverged"]] = axes.plot(field.x[columns], field.y[rows], "x", color="#d55e00", ms=3)
    legend.pop("", None)
    if legend:
        axes.legend(
            legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
        )


def _draw_marks(axes: Axes, plot: Plot, x: Scale, y: Scale, legend: dict[str, Artist]) -> None:
    ranks: list[Array] = []
    for mark in plot.marks:
        colour, height = _COLOURS[mark.ink], float(_placed(np.array(mark.y), y))
        if not (x.holds(mark.x) and y.holds(mark.y)):
            continue  # nor is it in the legend
        if mark.slides:  # its symbol tells its curve from the others without colour
            [curve] = [curve for curve in plot.curves if curve.label == mark.label][-1:]
            ranks.append(_clear_of(ranks, mark, curve, x, y))
            disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": colour}
            at = x.value(ranks[-1][0]), y.value(ranks[-1][1])
            axes.text(*at, mark.symbol, fontsize=7, ha="center", va="center", bbox=disc, zorder=4)
            legend[f"{mark.symbol} {mark.label}"] = legend.pop(mark.label)
        elif mark.symbol:
            [spot] = axes.plot(mark.x, height, _SYMBOLS.get(mark.symbol, "o"), color=colour, ms=5, zorder=3)
            spot.set_clip_on(False)
            spot.set_markerfacecolor("none" if mark.symbol == "○" else colour)
            legend.setdefault(mark.label, spot)
        else:
            axes.annotate(
                mark.label, (mark.x, height), (8, 0), textcoords="offset points", color=colour, fontsize=8
            )


def _clear_of(others: list[Array], mark: Mark, curve: Curve, x: Scale, y: Scale) -> Array:
    """In fractions of the axes: the last point of the curve, up to the mark, that is near none of them."""
    usable = (curve.x <= mark.x) & x.holds(curve.x) & y.holds(curve.drawn_y)
    spots = np.array([x.fraction(curve.x[usable]), y.fraction(curve.drawn_y[usable])]).T[::-1]
    for other in others:
        spots = spots[(abs(spots - other) > _RANK_ROOM).any(axis=1)]
    return np.asarray(spots[0] if len(spots) else [x.fraction(mark.x), y.fraction(mark.y)])


def _middles(scale: Scale, count: int) -> Array:
    return np.array([scale.value((k + 0.5) / count) for k in range(count)])


def _shade(axes: Axes, field: Field, x: Scale, y: Scale) -> None:
    values = np.ma.masked_invalid(resampled(field, x, y, _GRID, _GRID))
    levels = relief.levels_of(values.data, relief.BANDS - 1, field.maximised)
    grid = _middles(x, _GRID), _middles(y, _GRID)
    if len(levels) > 1:
        fills = _RELIEF(np.linspace(0, 1, len(levels) + 1))
        axes.contourf(*grid, values, levels, colors=fills, extend="both")
        lines = axes.contour(*grid, values, levels, colors="#00000055", linewidths=0.3, linestyles="-")
        axes.clabel(lines, levels[1::3], fmt="%.3g", fontsize=6, colors="#444444")
    if (ruled_out := forbidden(field, x, y, _GRID, _GRID)) is not None and ruled_out.any():
        axes.contourf(*grid, ruled_out * 1.0, [0.5, 1.5], colors=["#ffffff99"], hatches=["//"])


def _draw_surface(flat: Axes, plot: Plot) -> None:
    """In fractions of the window, since matplotlib has no log axes in three dimensions."""
    assert plot.field
    assert plot.camera
    (x, y), (turn, tilt) = scales(plot), plot.camera
    axes: Any = flat.figure.add_subplot(flat.get_subplotspec(), projection="3d", computed_zorder=False)
    flat.remove()
    ground = surface.terrain(plot.field, x, y)
    middles = (np.arange(len(ground.heights)) + 0.5) / len(ground.heights)
    grid = np.meshgrid(middles, middles)
    texels = np.arange(ground.heights.size).reshape(ground.heights.shape)
    fills = np.minimum(surface.lit_colours(ground, turn, texels, False, LIGHT) / 255, 1)
    if (ruled_out := forbidden(plot.field, x, y, *ground.heights.shape)) is not None:
        stripes = np.indices(ruled_out.shape).sum(axis=0) // _STRIPE % 2 == 0
        fills[ruled_out] = np.where(stripes[ruled_out, None], 0.45, 0.85)
    axes.plot_surface(
        *grid,
        ground.heights,
        facecolors=fills,
        shade=False,
        rcount=_FACETS,
        ccount=_FACETS,
        antialiased=False,
        linewidth=0,
        rasterized=True,
    )
    axes.view_init(elev=tilt, azim=-90 - turn)
    axes.set_box_aspect((1, 1, surface.TALLNESS / 2))
    axes.set(title=plot.title, xlabel=plot.x.label, ylabel=plot.y.label)
    for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
        ticks = scale.ticks(5)
        axis.set_ticks([at for at, _ in ticks], [label for _, label in ticks])
    axes.set(xlim=(0, 1), ylim=(0, 1), zlim=(0, 1))
    axes.set_zlabel("f" + ", log height" * ground.log)
    ends = np.fmin.reduce(ground.values, axis=None), np.fmax.reduce(ground.values, axis=None)
    axes.set_zticks([0, 1], [number(end, 2) for end in ends])

    def on_ground(across: Array, up: Array) -> tuple[Array, Array, Array]:
        return across, up, ground.extended.height(2 * across - 1, 2 * up - 1)

    legend: dict[str, Artist] = {}
    for curve in plot.curves:
        path, dots = (x.fraction(curve.x), y.fraction(curve.y)), curve.stroke == "points"
        style: dict[str, Any] = {
            "color": _COLOURS[curve.ink],
            "linestyle": _LINES[curve.stroke],
            "marker": "." * dots,
        }
        style["path_effects"] = _HALO if curve.ink in SERIES else []
        [legend[curve.label]] = axes.plot(*on_ground(*(path if dots else surface.draped(*path))), **style)
    for mark in plot.marks:
        at = on_ground(x.fraction(np.array([mark.x])), y.fraction(np.array([mark.y])))
        [legend[mark.label]] = axes.plot(*at, _SYMBOLS.get(mark.symbol, "o"), color=_COLOURS[mark.ink], ms=5)
    legend.pop("", None)
    axes.figure.legend(legend.values(), legend, loc="outside right center", frameon=False, fontsize=8)


def _cells(axes: Axes, field: Field) -> None:
    values = np.ma.masked_invalid(field.values)
    low, high, log = heat_range(field.values)
    edges = [
        np.geomspace(v[0] / (v[1] / v[0]) ** 0.5, v[-1] * (v[1] / v[0]) ** 0.5, len(v) + 1)
        for v in (field.x, field.y)
    ]
    norm = (LogNorm if log else Normalize)(low, high)
    mesh = axes.pcolormesh(*edges, np.maximum(values, low), norm=norm, cmap="viridis_r", rasterized=True)
    bar = axes.figure.colorbar(mesh, ax=axes, label=field.label, format="%.3g", location="bottom", aspect=50)
    bar.minorticks_off()


def _tabulate(figure: Figure, axes: Axes, table: Table) -> None:
    axes.set_axis_off()
    cells = [[shown(value) for value in row] for row in table.rows]
    figure.draw_without_rendering()  # lays it out, which gives the table its height
    room = 72 * axes.bbox.height / figure.dpi  # in points
    size = min(8, room / (len(cells) + 1) / _ROW[0])
    drawn = axes.table(cells, colLabels=table.columns, loc="center", edges="horizontal")
    drawn.set_in_layout(False)
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(size)
    for cell in drawn.get_celld().values():
        cell.set(height=min(1 / (len(cells) + 1), _ROW[1] * size / room), linewidth=0.4)
    drawn.auto_set_column_width(list(range(len(table.columns))))
