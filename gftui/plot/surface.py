"""A field as a lit surface, and a plot's curves and marks laid on it.

The window is the square from −1 to 1 each way. Each column of the picture is a cut through the surface
from near to far, and a pixel shows the first point of its cut that reaches it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from core.model.arrays import Array, Mask, Rows
from gftui.plot import geometry, relief
from gftui.plot.palette import Look, Palette
from gftui.plot.scale import Scale
from gftui.plot.sheet import Camera, Curve, Field, Ink, Mark, Plot

_TEXELS = 288  # each way: finer than a terminal's pixels
_CUT_POINTS = 260  # about one for each texel that a cut crosses
TALLNESS = 1.1  # of the surface, where the window is 2 wide
_FLAT, _MEDIAN_HEIGHT = 0.15, 0.42  # a median height below the first is raised to the second, by logarithms
_LEAST_WIDTH = 2.9  # of the canvas: the window's diagonal and a margin, so that it fits at any turn
_HEADROOM = 0.03  # above the highest point, which is sought on a coarse grid
_MOST_STRETCH = 1.7  # sideways, to use a wide panel
_LEAST_COLUMNS = 56  # that it spreads over in a short panel, or its labels would cover it
_LIGHT = np.array([-0.66, -0.25, 0.71])  # from the left, the front and above
_AMBIENT, _DIFFUSE, _UNDERSIDE = 0.62, 0.56, 0.6  # brightness: in shadow, added by the light, from below
_LOWEST_SHADE = 0.12  # of the ramp, whose end is too like the paper
_DEPTH_SLACK = 0.22  # a path this far behind a pixel's point still lies on it
_PATH_STEPS = 60  # across the window, so that a long step follows the ground
_MOST_PATH_POINTS = 200_000
_WINDOW = -1e-10, 1 + 1e-10  # in fractions, with its edges
_WIRES = 7  # each way, where there are no shades


def _index(fraction: Array, count: int) -> Rows:
    """Some index even for NaN, which is a gap in a curve."""
    return np.asarray(np.fmin(np.fmax(fraction * count, 0), count - 1).astype(np.intp))


@dataclass(frozen=True, eq=False)
class Terrain:
    values: Array
    heights: Array  # from 0 to 1, with a row for each y
    normals: Array
    log: bool
    maximised: bool

    def texel(self, u: Array, v: Array) -> Rows:
        column, row = (_index((w + 1) / 2, _TEXELS) for w in (u, v))
        return row * _TEXELS + column

    def height(self, u: Array, v: Array) -> Array:
        return np.where(np.maximum(abs(u), abs(v)) <= 1 + 1e-9, self.heights.take(self.texel(u, v)), np.nan)

    @cached_property
    def extended(self) -> "Terrain":
        """A little past where f has values. The grid stops short of a bound, and a path may run along it."""
        heights = self.heights
        for reach in (1, 2, 4, 8) if np.isnan(heights).any() else ():
            padded = np.pad(heights, reach, constant_values=np.nan)
            corners = [(i, j) for i in (0, reach, 2 * reach) for j in (0, reach, 2 * reach)]
            nearby = np.fmin.reduce([padded[i : i + _TEXELS, j : j + _TEXELS] for i, j in corners])
            heights = np.where(np.isnan(heights), nearby, heights)
        return replace(self, heights=heights)


@lru_cache(maxsize=2)
def terrain(field: Field, x: Scale, y: Scale) -> Terrain:
    values = geometry.resampled(field, x, y, _TEXELS, _TEXELS)
    values[~np.isfinite(values)] = np.nan
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    heights = (values / 2 - low / 2) / (high / 2 - low / 2 or 1)
    if field.maximised:  # the logarithm is then of the depth below the top
        heights = 1 - heights
    few = heights[::8, ::8]
    few = np.sort(few[few > 0])
    median = few[len(few) // 2] if len(few) else 1.0
    if log := bool(median < _FLAT):
        gains = np.geomspace(1, 1e300, 1000)
        gain = gains[np.argmax(np.log1p(gains * median) / np.log1p(gains) >= _MEDIAN_HEIGHT)]
        heights = np.log1p(gain * heights) / np.log1p(gain)
    if field.maximised:
        heights = 1 - heights
    along_v, along_u = np.nan_to_num(np.gradient(TALLNESS * heights.astype(np.float32), 2 / _TEXELS))
    normals = np.array([-along_u, -along_v, np.ones_like(along_u)]) / np.sqrt(1 + along_u**2 + along_v**2)
    return Terrain(values, heights, normals.reshape(3, -1), log, field.maximised)


class Scene:
    """A terrain as a camera sees it, on a canvas of so many cells."""

    def __init__(self, ground: Terrain, camera: Camera, columns: int, rows: int) -> None:
        self.ground, self.turn = ground, camera.turn
        turn, tilt = map(math.radians, camera)
        self.cos, self.sin, self.tilt = math.cos(turn), math.sin(turn), tilt
        edge = np.linspace(-1, 1, 25)
        u, v = np.meshgrid(edge, edge)
        rises = self._rise(self._turned(u, v)[1], np.nan_to_num(ground.extended.height(u, v)))
        reach = abs(self.cos) + abs(self.sin)
        self.bottom, top = float(self._rise(-reach, 0.0)), float(rises.max()) + _HEADROOM
        self.tall = top - self.bottom
        stretched = self.tall * columns / (2 * rows) / _MOST_STRETCH
        self.wide = max(_LEAST_WIDTH, min(stretched, _LEAST_WIDTH * columns / _LEAST_COLUMNS))
        if (spare := self.wide * 2 * rows / columns - self.tall) > 0:
            self.bottom, self.tall = self.bottom - spare / 2, self.tall + spare
        self._trace(relief.OVERSAMPLING * columns, 2 * relief.OVERSAMPLING * rows, reach)

    def _turned(self, u: Array, v: Array) -> tuple[Array, Array]:
        """To the right, and away."""
        return u * self.cos - v * self.sin, u * self.sin + v * self.cos

    def _rise(self, depth: Array | float, height: Array | float) -> Array:
        return np.asarray(depth * np.sin(self.tilt) + height * TALLNESS * np.cos(self.tilt))

    def _trace(self, width: int, height: int, reach: float) -> None:
        """For each pixel, from the lower left: the point that it shows, and whether from below."""
        side = ((np.arange(width) + 0.5) / width - 0.5)[:, None] * self.wide
        depths = np.linspace(-reach, reach, _CUT_POINTS)
        u, v = side * self.cos + depths * self.sin, depths * self.cos - side * self.sin
        rise = (self._rise(depths, self.ground.height(u, v)) - self.bottom) / self.tall
        row, known = np.clip(np.rint(rise * height), 0, height), ~np.isnan(rise)

        def tally(rows: Array) -> Rows:
            """For each pixel, how many points of its cut have a row that is not above it."""
            bins = rows.astype(np.intp) + (height + 1) * np.arange(width)[:, None]
            counts = np.bincount(bins.ravel(), minlength=width * (height + 1))
            return counts.reshape(width, -1).cumsum(axis=1)[:, :-1]

        short = tally(np.maximum.accumulate(np.where(known, row, 0), axis=1))
        over = _CUT_POINTS - tally(np.minimum.accumulate(np.where(known, row, height), axis=1))
        first = np.maximum(short, over)
        at = np.arange(width)[:, None], np.minimum(first, _CUT_POINTS - 1)
        self.covered = (first < _CUT_POINTS) & known[at[0], at[1] - 1]  # a hole is not bridged
        self.below, self.texels = over > short, self.ground.texel(u[at], v[at])
        self.depths = np.where(self.covered, depths[at[1]], np.inf)

    def project(
        self, u: Array, v: Array, height: Array, slack: float = _DEPTH_SLACK
    ) -> tuple[Array, Array, Mask]:
        """Fractions of the canvas, and whether the surface hides the point."""
        side, depth = self._turned(u, v)
        across, up = 0.5 + side / self.wide, (self._rise(depth, height) - self.bottom) / self.tall
        column, row = map(_index, (across, up), self.depths.shape)
        return across, up, depth > self.depths[column, row] + slack


@lru_cache(maxsize=2)
def scene_of(ground: Terrain, camera: Camera, columns: int, rows: int) -> Scene:
    return Scene(ground, camera, columns, rows)


def lit_colours(ground: Terrain, turn: float, texels: Rows, below: Mask | bool, palette: Palette) -> Array:
    """Red, green and blue along a new last axis. The light turns with the camera, by so many degrees."""
    cos, sin, (left, front, above) = math.cos(math.radians(turn)), math.sin(math.radians(turn)), _LIGHT
    light = np.array([left * cos + front * sin, front * cos - left * sin, above])
    facing = np.maximum(np.einsum("k,kij->ij", light, ground.normals.take(texels, axis=1)), 0)
    brightness = np.where(below, _UNDERSIDE, _AMBIENT + _DIFFUSE * facing)[..., None]
    bands = np.ceil(ground.heights.take(texels) * relief.BANDS) / relief.BANDS
    shades = relief.colours(palette.relief, _LOWEST_SHADE + (1 - _LOWEST_SHADE) * bands)
    return np.asarray(shades * brightness + np.maximum(1 - brightness, 0) * palette.shadow)


@lru_cache(maxsize=2)
def lit(scene: Scene, look: Look) -> relief.Backdrop:
    ground = scene.ground
    samples = lit_colours(ground, scene.turn, scene.texels.T[::-1], scene.below.T[::-1], look.palette)
    key = relief.shade_key(ground.values[::3, ::3], ground.maximised, look, ", log height" * ground.log)
    return relief.backdrop(samples, scene.covered.T[::-1], look, key)


def draped(x: Array, y: Array) -> tuple[Array, Array]:
    """The parts of a path that are in the window, in short steps. It is given in fractions of the window."""
    x0, y0, x1, y1 = geometry.clipped(x, y, _WINDOW, _WINDOW)
    if not len(x0):
        return x0, y0
    lengths = np.maximum(abs(x1 - x0), abs(y1 - y0))
    steps = np.ceil(lengths * min(_PATH_STEPS, _MOST_PATH_POINTS / (lengths.sum() or 1))).astype(np.intp)
    steps = np.maximum(steps, 1)
    breaks = np.append(abs(x0[1:] - x1[:-1]) + abs(y0[1:] - y1[:-1]) > 1e-9, True)
    counts = steps + 2 * breaks  # before a break come the segment's end, and a gap
    which = np.repeat(np.arange(len(x0)), counts)
    share = (np.arange(len(which)) - (counts.cumsum() - counts)[which]) / steps[which]
    share[share > 1] = np.nan
    return x0[which] + share * (x1 - x0)[which], y0[which] + share * (y1 - y0)[which]


def flattened(plot: Plot, x: Scale, y: Scale, scene: Scene, wires: bool) -> Plot:
    """With its curves and marks in fractions of the canvas. What is behind the surface is sparse."""

    def on_ground(across: Array, up: Array) -> tuple[Array, Array, Mask]:
        u, v = 2 * across - 1, 2 * up - 1
        return scene.project(u, v, scene.ground.extended.height(u, v))

    def faint(across: Array, up: Array, hidden: Mask) -> Curve:
        return Curve(
            "", across, np.where(hidden, np.nan, up), Ink.FAINT, "dotted", labelled=False, is_path=True
        )

    u, v = draped(np.array([0.0, 1, 1, 0, 0]), np.array([0.0, 0, 1, 1, 0]))
    across, up, hidden = scene.project(2 * u - 1, 2 * v - 1, np.zeros(len(u)), slack=-_DEPTH_SLACK)
    curves = [faint(across, up, hidden)]
    if wires:
        along, at = np.meshgrid(np.append(np.linspace(0, 1, _PATH_STEPS), np.nan), np.linspace(0, 1, _WIRES))
        curves += [faint(*on_ground(a.ravel(), b.ravel())) for a, b in ((along, at), (at, along))]
    for curve in plot.curves:
        path = x.fraction(curve.x), y.fraction(curve.y)
        across, up, hidden = on_ground(*(path if curve.stroke == "points" else draped(*path)))
        curve = replace(curve, band=None)
        behind = np.where(hidden, up, np.nan)
        stroke = curve.stroke if curve.stroke == "points" else "sparse"
        curves.append(replace(curve, x=across, y=behind, stroke=stroke, labelled=False))
        curves.append(replace(curve, x=across, y=np.where(hidden, np.nan, up)))
    marks = _edge_labels(x, y, scene)
    for mark in plot.marks:
        across, up, _ = on_ground(x.fraction(np.array([mark.x])), y.fraction(np.array([mark.y])))
        marks.append(replace(mark, x=across[0], y=up[0]))
    return replace(plot, curves=curves, marks=marks, guides=(), field=None)


def _edge_labels(x: Scale, y: Scale, scene: Scene) -> list[Mark]:
    """A value of each variable towards each end of its nearer edge of the floor."""
    marks = []
    for scale, order, nearer in ((x, 1, -np.copysign(1, scene.cos)), (y, -1, -np.copysign(1, scene.sin))):
        ticks = [(at, label) for at, label in scale.ticks(7) if 0.1 < at < 0.9]
        for at, label in ticks[:1] + ticks[1:][-1:]:
            u, v = np.array([[2 * at - 1], [1.1 * nearer]])[::order]
            across, up, _ = scene.project(u, v, np.zeros(1))
            marks.append(Mark(f"{scale.axis.label}={label}", across[0], max(up[0], 0), Ink.MUTED, ""))
    return marks
