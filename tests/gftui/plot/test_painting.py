import random

import numpy as np
import pytest
from rich.cells import cell_len

from gftui.plot import canvas, geometry
from gftui.plot.paint import paint
from gftui.plot.palette import ANSI, DARK, LIGHT, PLAIN, Look
from gftui.plot.picture import BLANK, Picture, wrapped
from gftui.plot.scale import scales
from gftui.plot.sheet import Axis, Camera, Curve, Field, Guide, Ink, Mark, Plot, Sheet

AWKWARD = [
    0,
    -0.0,
    1,
    -1,
    5e-324,
    1e-310,
    1e-300,
    1e-17,
    1 + 2e-16,
    1e17,
    1e300,
    -1e308,
    1.7e308,
    np.nan,
    np.inf,
    -np.inf,
]


def random_sheet(rng):
    def values(count):
        usual = np.random.default_rng(rng.getrandbits(32)).normal(
            rng.choice([0, 1e9]), 10.0 ** rng.randint(-20, 20), count
        )
        share = rng.choice([0, 0.1, 1])
        chosen = np.array([rng.choice(AWKWARD) if rng.random() < share else value for value in usual], float)
        return np.sort(chosen) if rng.random() < 0.5 else chosen

    def axis():
        span = tuple(values(2)) if rng.random() < 0.4 else None
        return Axis(
            "a", rng.random() < 0.5, span, rng.random() < 0.3, rng.random() < 0.3, hold=rng.choice([None, 1])
        )

    def curve():
        count, stroke = rng.choice([0, 1, 2, 5, 400]), rng.choice(["solid", "dashed", "dotted", "points"])
        band = (values(count), values(count)) if rng.random() < 0.3 else None
        return Curve(
            rng.choice(["f", "界\x1b[31m", "x" * 300]), values(count), values(count), Ink.MAIN, stroke, band
        )

    def plot():
        grid, continuous = np.array([1.0, 2, 3]), rng.random() < 0.5
        field = Field("v", grid, grid, values(9).reshape(3, 3), continuous, values(9).reshape(3, 3) > 0)
        curves, marks = tuple(curve() for _ in range(rng.randint(0, 3))), (Mark("m", *values(2)),)
        guides = (Guide("g", rng.choice("xy"), values(1)[0]),)
        camera = Camera(rng.randrange(360), rng.choice([0, 50, 90])) if rng.random() < 0.1 else None
        field = field if camera else rng.choice([None, field])
        return Plot("t", axis(), axis(), curves, marks, guides, field, rng.random() < 0.2, camera)

    return Sheet(tuple(plot() for _ in range(rng.randint(1, 2))), "a note")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_numbers_plotext_gets_only_dots_inside_its_canvas(seed, monkeypatch):
    rng, memory, draw, seen = random.Random(seed), {}, canvas.draw, []

    def checked(curves, columns, rows, markers):
        across, down = canvas.DOTS_PER_CELL[markers]
        for _, dots in curves:
            assert (
                (dots.x >= 0) & (dots.x < columns * across) & (dots.y >= 0) & (dots.y < rows * down)
            ).all()
            seen.append(len(dots.x))
        return draw(curves, columns, rows, markers)

    monkeypatch.setattr(canvas, "draw", checked)
    for _ in range(80):
        width, height = rng.choice([(0, 0), (10, 3), (16, 7), (17, 9), (40, 12), (80, 24)])
        look = Look(
            rng.choice([DARK, LIGHT, ANSI, PLAIN]), rng.choice(["braille", "block", "ascii"]), seed % 2
        )
        picture, _ = paint(random_sheet(rng), width, height, look, memory)
        assert [cell_len(line) for line in picture.lines()] == [width] * height
        assert "\x1b" not in "".join(picture.lines())
    assert sum(seen) > 100


def line_plot(x, y, **axis):
    return Sheet(
        (
            Plot(
                "t",
                Axis("x", span=(0, 10)),
                Axis("y", **axis),
                (Curve("", np.array(x, float), np.array(y, float)),),
            ),
        )
    )


@pytest.mark.parametrize("markers", ["braille", "block", "ascii"])
def test_a_curve_lies_where_the_axes_say(markers):
    x = np.linspace(0, 10, 500)
    picture, [area] = paint(line_plot(x, 10**-x, log=True, span=(1e-10, 1)), 60, 23, Look(DARK, markers))
    rows, columns = np.nonzero((picture.ink == Ink.MAIN) & (picture.chars != BLANK))
    assert len(set(columns)) == area.width
    for row, column in zip(rows, columns, strict=True):
        at, value = area.values_at(column, row)
        assert np.log10(value) == pytest.approx(-at, abs=0.4)
    [row] = [row for row, line in enumerate(picture.lines()) if "1e-4┤" in line]
    assert np.log10(area.values_at(20, row)[1]) == pytest.approx(-4, abs=0.5)


def test_a_gap_stays_a_gap_and_a_far_point_keeps_the_direction():
    picture, [area] = paint(
        line_plot([0, 2, 5, 8, 10], [1, 1, np.nan, 1, 1], span=(0, 2)), 60, 13, Look(DARK)
    )
    drawn = [area.values_at(column, 3)[0] for column in np.nonzero(picture.ink == Ink.MAIN)[1]]
    assert drawn
    assert not [x for x in drawn if 2.3 < x < 7.7]
    dots = geometry.dots(np.array([0, 1000.0]), np.array([0, 500.0]), "solid", 101, 101)
    assert (dots.x.tolist(), dots.y.tolist()) == ([0, 100], [0, 50])


def test_a_million_points_become_a_few_dots_and_keep_their_spike():
    y = np.full(1_000_000, 0.5)
    y[123_456] = 1
    dots = geometry.dots(np.linspace(0, 1, len(y)), y, "solid", 200, 100)
    assert len(dots.x) < 20
    assert dots.x[dots.y.argmax()] == 24
    assert dots.y.max() == 99


def test_zero_on_a_log_axis_runs_along_the_bottom_which_says_so():
    picture, _ = paint(
        line_plot([0, 5, 10], [1, 0, 0], log=True, span=(1e-4, 1), floored=True), 60, 13, Look(DARK)
    )
    assert picture.lines()[-3].startswith(" ≤1e-4┤")
    assert picture.ink[-3, -2] == Ink.MAIN


def test_a_band_is_a_tint_or_else_two_edges():
    x, one = np.linspace(0, 10, 50), np.ones(50)
    sheet = Sheet(
        (Plot("t", Axis("x"), Axis("y", span=(0, 4)), (Curve("", x, 2 * one, band=(one, 3 * one)),)),)
    )
    tinted, edged = (paint(sheet, 60, 23, Look(palette, truecolor=True))[0] for palette in (DARK, ANSI))
    assert np.flatnonzero(tinted.paper[:, 30]).tolist() == list(range(6, 16))
    assert not edged.paper.any()
    assert np.flatnonzero((edged.chars[1:-2, 10:50] != BLANK).any(axis=1)).tolist() == [5, 9, 14]


@pytest.mark.parametrize(
    "axis, labels",
    [
        (Axis("", span=(0, 2000), whole=True), ["0", "500", "1000", "1500", "2000"]),
        (Axis("", span=(0, 1), whole=True), ["0", "1"]),
        (Axis("", log=True, span=(1e-12, 30)), ["1e-12", "1e-9", "1e-6", "1e-3", "1"]),
        (Axis("", span=(1.00001, 1.00004)), ["1.00001", "1.00002", "1.00003", "1.00004"]),
        (Axis("", span=(-0.3, 0.1)), ["-0.3", "-0.2", "-0.1", "0", "0.1"]),
    ],
)
def test_ticks_are_round(axis, labels):
    assert [label for _, label in scales(Plot("", axis, axis))[0].ticks(5)] == labels


def test_text_is_wrapped_and_cut_by_cells():
    assert wrapped([("one two ", 0), ("three", 1)], 9) == [[("one two", 0)], [("three", 1)]]
    picture = Picture(6, 1)
    picture.write(0, 0, "界界界界")
    assert picture.lines() == ["界界 …"]


def test_a_wide_bounce_is_a_zigzag_between_its_extremes_and_not_a_block():
    dots = geometry.dots(np.linspace(0, 1, 5000), np.resize([0.105, 0.905], 5000), "solid", 120, 100)
    assert (set(dots.y), len(dots.x)) == ({10, 90}, 41)


def test_a_dashed_bounce_is_drawn_along_its_two_edges():
    dots = geometry.dots(np.linspace(0, 1, 5000), np.resize([0.105, 0.905], 5000), "dashed", 120, 100)
    assert set(dots.y) == {10, 90}
    assert min(np.ptp(dots.x[dots.y == edge]) for edge in (10, 90)) > 110
