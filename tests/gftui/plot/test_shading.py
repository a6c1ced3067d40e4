"""What is drawn, against plain geometry and a terminal emulator."""

import numpy as np
import pyte
import pytest

from gftui import views
from gftui.jobs.job import Immediate
from gftui.plot import geometry, surface
from gftui.plot.escapes import changes
from gftui.plot.paint import paint
from gftui.plot.palette import ANSI, DARK, PLAIN, Look, colour_of
from gftui.plot.picture import Picture
from gftui.plot.scale import scales
from gftui.plot.sheet import Axis, Camera, Curve, Field, Ink, Mark, Plot, Sheet
from gftui.session.loading import APART
from gftui.session.specification import Specification

COLOUR = Look(DARK, truecolor=True)


def sheet(view, problem, screen=None, **settings):
    state = Specification({"problem": problem} | settings, {"view": view} | (screen or {})).loaded(APART)
    return views.draw(view, state, Immediate())


def apart(points, others):
    """The farthest that any point is from all the others."""
    return max(abs(others - point).max(axis=1).min() for point in np.unique(points.round(1), axis=0))


@pytest.mark.parametrize("alpha", [0.02, 0.15, 0.19, 0.2])
def test_the_drawn_path_is_the_one_through_all_the_iterates(alpha):
    iterates = [np.array([-1.0, 4.0])]
    for _ in range(60):
        x, y = iterates[-1]
        iterates.append(iterates[-1] - alpha * np.array([2 * (x - 1) + np.cos(x), 10 * (y - 2)]))
    shown = sheet("landscape", "bowl", {"window": "x=-2:2,y=-0.5:4.5"}, method="exact", alpha=alpha, iters=60)
    [plot] = shown.plots
    bare = Plot("", plot.x, plot.y, [type(c)(**vars(c) | {"labelled": False}) for c in plot.curves])
    picture, [area] = paint(Sheet((bare,)), 100, 40, Look(DARK))
    cells = [area.values_at(column, row) for row, column in np.argwhere(picture.ink == Ink.MAIN)]
    steps = np.linspace(0, 60, 6001)
    path = np.column_stack([np.interp(steps, range(61), part) for part in np.transpose(iterates)])
    drawn, true = (np.array(points) * [area.width / 4, area.height / 5] for points in (cells, path))
    assert apart(drawn, true) < 0.9
    assert apart(true, drawn) < 0.9
    assert (plot.marks[-1].x, plot.marks[-1].y) == pytest.approx(iterates[-1])


def test_no_step_of_a_very_long_path_is_left_out():
    x, y = np.random.default_rng(0).random((2, 9000)) / 2
    x[4321], y[4321] = 0.999, 0.999
    dots = geometry.dots(x, y, "solid", 200, 100, is_path=True)
    assert set(dots.x) >= set(range(100, 200))


def test_iterates_that_were_thinned_are_not_joined():
    shown = sheet("landscape", "quadratic", dim=3000, iters=700, method="exact")
    assert shown.plots[0].curves[-1].stroke == "points"
    assert "One iterate in 3 is drawn" in shown.note


def test_a_run_that_ends_before_its_second_kept_iterate_is_marked_at_its_end():
    shown = sheet("landscape", "quadratic", dim=3000, iters=700, method="exact", alpha=1e30)
    assert shown.plots[0].marks[-1].x == pytest.approx(1 - 2e30)


@pytest.mark.parametrize("size", [(60, 12), (80, 18), (90, 36)])
def test_a_round_bowl_is_round_and_fills_its_panel(size):
    picture, [area] = paint(sheet("landscape", "x^2 + y^2", start="1,1", iters=1), *size, COLOUR)
    per_column, per_row = np.ptp(area.x.span) / area.width, np.ptp(area.y.span) / area.height
    assert per_row == pytest.approx(2 * per_column)
    radii, reds = [], []
    for row, column in np.ndindex(picture.chars.shape):
        if at := area.values_at(column, row):
            radii.append(np.hypot(*at))
            reds.append(colour_of(DARK, int(picture.paper[row, column])).triplet.red)
    assert np.corrcoef(radii, reds)[0, 1] > 0.95


def test_variables_of_different_scales_are_not_forced_into_proportion():
    assert not sheet("landscape", "(x/1000)^2 + y^2", start="1000,1").plots[0].square


@pytest.mark.parametrize("view", ["landscape", "surface"])
@pytest.mark.parametrize("look", [Look(PLAIN), Look(ANSI), Look(DARK, "ascii")])
def test_a_poor_terminal_gets_lines_in_place_of_shades(view, look):
    picture, _ = paint(sheet(view, "bowl"), 80, 24, look)
    assert not picture.paper.any()
    assert ((picture.ink == Ink.FAINT) & (picture.chars != ord(" ")))[2:-3, 8:-2].sum() > 100


def ridge(turn, tilt):
    """A wall along y = 0."""
    grid = np.linspace(-1, 1, 101)
    field = Field("f", grid, grid, np.tile(1 - abs(grid[:, None]), 101), continuous=True)
    axis = Axis("", span=(-1, 1))
    return surface.Scene(surface.terrain(field, *scales(Plot("", axis, axis))), Camera(turn, tilt), 60, 30)


@pytest.mark.parametrize(
    "turn, tilt, hidden", [(0, 20, [False, True]), (180, 20, [True, False]), (0, 80, [False, False])]
)
def test_a_ridge_hides_what_is_behind_it(turn, tilt, hidden):
    scene, u, v = ridge(turn, tilt), np.zeros(2), np.array([-0.6, 0.6])
    assert scene.project(u, v, scene.ground.height(u, v))[2].tolist() == hidden


def test_a_path_lies_on_the_pixels_of_the_ground_that_it_crosses():
    scene, (u, v) = ridge(25, 70), np.random.default_rng(0).uniform(-0.9, 0.9, (2, 200))
    across, up, _ = scene.project(u, v, scene.ground.height(u, v))
    width, height = scene.texels.shape
    shown = scene.texels[(across * width).astype(int), (up * height).astype(int)]
    side = len(scene.ground.heights)
    np.testing.assert_allclose(np.divmod(shown, side), (np.array([v, u]) + 1) * side / 2, atol=0.04 * side)


@pytest.mark.parametrize("gap", [0, 0.02, 0.05, 0.1, 0.3])
def test_a_label_touches_its_own_curve_alone_or_is_in_the_legend(gap):
    x, named = np.linspace(0, 1, 50), {"upper": Ink.SECOND, "middle": Ink.THIRD, "lower": Ink.MAIN}
    curves = [Curve(name, x, 0.9 - x / 5 - k * gap, ink) for k, (name, ink) in enumerate(named.items())]
    picture, _ = paint(Sheet((Plot("t", Axis("x"), Axis("y", span=(0, 1)), curves),)), 70, 20, Look(DARK))
    for name, ink in named.items():
        [(row, line)] = [(row, line) for row, line in enumerate(picture.lines()) if name in line]
        if f"━━ {name}" in line:
            assert gap < 0.3
        else:
            near = slice(row - 1, row + 2), slice(line.index(name) - 1, line.index(name) + len(name) + 1)
            assert set(picture.ink[near][picture.chars[near] >= 0x2800]) == {ink}


def test_a_mark_at_the_edge_of_divergence_has_its_label_beside_it_on_sound_cells():
    grid, diverged = np.arange(20.0), np.tile(np.arange(20)[:, None] > 10, 20)
    field = Field("f", grid, grid, np.where(diverged, np.nan, 1.0), diverged=diverged)
    axis = Axis("", span=(-0.5, 19.5))
    plot = Plot("", axis, axis, marks=[Mark("best", 8, 10, symbol="✚")], field=field)
    for height in range(12, 24):
        lines = paint(Sheet((plot,)), 60, height, COLOUR)[0].lines()
        [row] = [row for row, line in enumerate(lines) if "✚" in line]
        half_diverged = "▄" in lines[row]
        assert "best" in lines[row + half_diverged]
        assert "×" not in lines[row]


def test_sending_the_changes_gives_the_screen_that_sending_everything_does():
    def screen_after(*pictures):
        screen, before = pyte.Screen(70, 24), Picture(60, 20)
        before.chars[...] = ord("?")
        for picture in pictures:
            pyte.Stream(screen).feed(changes(before, picture, 3, 2, DARK))
            before = picture
        cells = [screen.buffer[row][column] for row in range(2, 22) for column in range(3, 63)]
        return [(c.data, c.bg, c.data != " " and (c.fg, c.bold)) for c in cells]

    first, second = (paint(sheet("landscape", "bowl", alpha=a), 60, 20, COLOUR)[0] for a in (0.05, 0.1))
    first.write(10, 5, "界界")
    second.write(11, 5, "界")
    assert screen_after(first, second) == screen_after(second)
    assert "".join(cell[0] for cell in screen_after(second)) == "".join(second.lines())
    assert len(changes(first, second, 0, 0, DARK)) < len(changes(Picture(60, 20), second, 0, 0, DARK)) / 8
    assert changes(first, first, 0, 0, DARK) == ""


@pytest.mark.parametrize("view", ["landscape", "surface", "map"])
def test_a_field_has_two_pixels_in_a_cell(view):
    picture, _ = paint(sheet(view, "bowl", iters=20), 80, 24, COLOUR)
    halved = picture.chars == ord("▀")
    assert (picture.ink != picture.paper)[halved].sum() > 50


def fit_picture(rows, look):
    x = np.linspace(0, 1, rows)
    curves = Curve("", x, x**2, Ink.SECOND, "points"), Curve("", x, x**2)
    return paint(Sheet((Plot("", Axis("x"), Axis("y"), curves),)), 47, 15, look)[0], curves[0]


def cells_in(picture, ink):
    return (picture.ink == ink) & (picture.chars > 0x2800)


@pytest.mark.parametrize("rows", [10, 18, 25])
def test_a_perfect_fit_hides_no_point_and_the_points_do_not_hide_it(rows):
    picture, data = fit_picture(rows, COLOUR)
    alone = paint(Sheet((Plot("", Axis("x"), Axis("y"), [data]),)), 47, 15, COLOUR)[0]
    np.testing.assert_array_equal(cells_in(picture, Ink.SECOND), cells_in(alone, Ink.SECOND))
    assert cells_in(picture, Ink.MAIN).sum() > 10


@pytest.mark.parametrize("rows, look", [(4000, COLOUR), (70, COLOUR), (60, Look(ANSI))])
def test_dense_data_and_their_model_take_turns(rows, look):
    picture, _ = fit_picture(rows, look)
    assert min(cells_in(picture, ink).sum() for ink in (Ink.SECOND, Ink.MAIN)) > 10
    assert not picture.paper.any()


def test_a_run_that_ends_on_a_bound_is_still_on_the_surface():
    picture, _ = paint(sheet("surface", "bowl", bounds="-1:0,2:4"), 80, 24, COLOUR)
    assert {"○", "●"} <= set("".join(picture.lines()))
