"""Each view keeps what matters in sight, down to a screen of 60x18."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gftui import views
from gftui.jobs.job import Immediate
from gftui.plot.figure import figure_of
from gftui.plot.paint import paint
from gftui.plot.palette import BLACK, DARK, Look
from gftui.plot.picture import Picture
from gftui.plot.scale import scales
from gftui.plot.sheet import Axis, Curve, Ink, Plot, Sheet
from gftui.session.loading import APART
from gftui.session.specification import Specification

COLOUR = Look(DARK, truecolor=True)
SMALL, USUAL, LARGE = (60, 12), (80, 18), (140, 36)  # what screens of 60x18, 80x24 and 140x42 leave a view
X = np.linspace(0, 1, 50)


def sheet(view, problem, screen=None, pins=(), **settings):
    spec = Specification({"problem": problem} | settings, {"view": view} | (screen or {}), pins)
    return views.draw(view, spec.loaded(APART), Immediate())


def text(shown, size):
    return "\n".join(paint(shown, *size, COLOUR)[0].lines())


@pytest.mark.parametrize("view", ["race", "rules"])
def test_a_race_has_a_tall_plot_with_every_rank_on_it_and_every_row_in_its_table(view):
    shown = sheet(view, "bowl")
    for size in (SMALL, USUAL, LARGE):
        picture, [area] = paint(shown, *size, COLOUR)
        assert area.height >= 0.6 * size[1]
        canvas = "".join(picture.part(area.column, area.row, area.width, area.height).lines())
        assert sorted(re.findall(r"\d", canvas)) == list(shown.table.symbols)
        for symbol, row in zip(shown.table.symbols, shown.table.rows, strict=True):
            assert f"{symbol} {row[0][:12]}" in text(shown, size)
    assert "converged" in text(shown, USUAL)


def test_a_narrow_table_keeps_the_tuned_alphas_and_marks_what_it_leaves_out():
    shown = sheet("rules", "3(x-5)^4+2(y-1)^2")
    [alpha] = [row[1] for row in shown.table.rows if row[0] == "adam"]
    assert float(re.search(r"\d adam +(\S+)", text(shown, SMALL))[1]) == alpha
    assert "rule …" in text(shown, SMALL)


@pytest.mark.parametrize("view", ["landscape", "surface"])
@pytest.mark.parametrize(
    "problem, settings",
    [
        ("bowl", {"method": "exact", "alpha": 0.2}),
        ("bowl", {"method": "spsa", "noise": 0.01}),
        ("x^2 + y^2", {"start": "1,1", "delta": 5}),
        ("x^2", {"start": 1, "delta": 5}),
    ],
)
def test_the_window_takes_in_a_path_that_does_not_diverge(view, problem, settings):
    [plot] = sheet(view, problem, **settings).plots
    x, y = scales(plot)
    assert x.holds(plot.curves[-1].x).all() and y.holds(plot.curves[-1].y).all()


def test_a_bowls_window_holds_still_from_short_steps_to_divergence():
    plots = [sheet("landscape", "bowl", alpha=alpha).plots[0] for alpha in (0.01, 0.15, 0.2, 0.3)]
    assert len({(plot.x.span, plot.y.span) for plot in plots}) == 1


def test_a_surfaces_edges_are_marked_with_round_values():
    labels = re.findall(r"[xy]=([-\d.e]+)", text(sheet("surface", "rosenbrock"), USUAL))
    assert labels and max(map(len, labels)) <= 4


@pytest.mark.parametrize("settings", [{"noise": 0.1, "delta": 0.5}, {"noise": 1e-6, "delta": 0.1}])
def test_exact_descent_does_not_squeeze_a_noisy_run(settings):
    [plot] = sheet("cost", "quadratic", method="central", iters=500, **settings).plots
    assert 0.02 < scales(plot)[1].fraction(plot.curves[-1].y.min()) < 0.65


def test_a_wide_pin_does_not_flatten_the_secant_onto_the_tangent():
    plot = sheet("slope", "quadratic", pins=[{"delta": 0.3}], delta=0.01).plots[0]
    ends = {curve.label: scales(plot)[1].fraction(curve.y[-1]) for curve in plot.curves}
    assert ends["f"] - 0.2 > ends["secant"] > ends["tangent"] + 0.2


@pytest.mark.parametrize("size", [(32, 11), (35, 18), (52, 18), SMALL, LARGE])
@pytest.mark.parametrize("method, slope", [("forward", "∝δ"), ("central", "∝δ²")])
def test_both_arms_of_the_error_have_their_slopes(size, method, slope):
    assert set(re.findall("∝δ[⁻¹²]*", text(sheet("error", "bowl", method=method), size))) == {"∝δ⁻¹", slope}


def test_a_pinned_error_curve_is_computed_afresh_for_the_window():
    [plot] = sheet("error", "x^2", {"window": "delta=2:3"}, [{"problem": "10x^2"}]).plots
    pinned = plot.curves[0]
    assert (pinned.x[0], pinned.x[-1]) == pytest.approx((2, 3))
    np.testing.assert_allclose(pinned.y, 10 * pinned.x)


def test_the_maps_labels_lie_on_its_colours():
    shown = sheet("map", "bowl")
    picture, _ = paint(shown, *USUAL, COLOUR)
    [(row, line)] = [(row, line) for row, line in enumerate(picture.lines()) if "best" in line]
    word = row, slice(line.index("best"), line.index("best") + 4)
    assert set(picture.paper[word]) <= set(COLOUR.heat[:4])  # the lowest costs, which are bright
    assert set(picture.ink[word]) == {BLACK}


def test_a_fit_has_the_whole_width_or_else_the_whole_height():
    data = str(Path(__file__).parents[3] / "examples/decay.csv")
    shown = sheet("fit", "voltage ~ a*exp(-b*time) + c", data=data)
    for size in (USUAL, LARGE):
        assert paint(shown, *size, COLOUR)[1][0].width > size[0] - 8
        assert re.search("residuals.*standard error", text(shown, size))
    model, residuals = paint(shown, *SMALL, COLOUR)[1]
    assert model.height >= 9 and residuals.height >= 5
    assert re.search(r"c +0\.435\d* +0\.0118", text(shown, SMALL))


def test_the_right_digits_of_an_estimate_stand_out():
    picture, _ = paint(sheet("convergence", "exp(x)", start=1), *USUAL, COLOUR)
    bright = ["".join(map(chr, chars[ink == Ink.STRONG])) for chars, ink, _ in picture.cells.swapaxes(0, 1)]
    assert bright[1:5] == ["2.", "2.7", "2.71", "2.718"]  # the errors are 0.14, 0.014, …


def test_a_title_loses_whole_clauses():
    shown = Sheet((Plot("the cost, in full by iteration", Axis("x"), Axis("y"), [Curve("", X, X)]),))
    titles = [re.search("┌ (.*) ─*┐", text(shown, (width, 9)))[1] for width in (45, 30, 20)]
    assert titles == ["the cost, in full by iteration", "the cost, in full", "the cost"]


def test_a_short_plot_has_its_x_labels_in_the_border_where_they_belong():
    plot = Plot("", Axis("x", span=(0, 10)), Axis("y"), [Curve("", X, X)])
    picture, [area] = paint(Sheet((plot,)), 60, 8, COLOUR)
    assert area.height == 6
    assert area.values_at(picture.lines()[-1].index(" 4 ") + 1, 3)[0] == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("height", range(7, 20))
def test_no_two_ticks_are_on_neighbouring_rows(height):
    plot = Plot("", Axis("x"), Axis("y", log=True, span=(1e-13, 30)), [Curve("", X, X)])
    rows = [row for row, line in enumerate(text(Sheet((plot,)), (60, height)).splitlines()) if "┤" in line]
    assert np.diff(rows).min() >= 2


def test_a_legend_is_not_repeated_over_a_later_plots_curves():
    hidden = Curve("a name too long for the border", X, X, Ink.SECOND)
    plot = Plot("a title", Axis("x"), Axis("y"), [hidden, replace(hidden, label="", ink=Ink.MAIN)])
    assert text(Sheet((plot, plot)), (40, 30)).count(hidden.label) == 1


def test_a_cut_between_two_pieces_of_text_is_marked():
    picture = Picture(4, 1)
    picture.write_words(0, 0, [("full", Ink.TEXT), ("more", Ink.TEXT)])
    assert picture.lines() == ["ful…"]


def test_a_figure_of_a_race_numbers_its_curves_and_its_legend_alike():
    shown = sheet("race", "bowl")
    axes = figure_of(shown, "").axes[0]
    ranked = [f"{place} {row[0]}" for place, row in enumerate(shown.table.rows, 1)]
    assert [entry.get_text() for entry in axes.get_legend().get_texts()] == ranked
    assert [label.get_text() for label in axes.texts] == list(shown.table.symbols)


def test_a_long_legend_is_cut_rather_than_hide_curves():
    def legend(*names):
        wall = Curve("", 0.8 + X / 5, np.arange(len(X)) % 2.0, labelled=False, is_path=True)
        curves = [
            Curve(name, X, 0 * X, ink) for name, ink in zip(names, (Ink.SECOND, Ink.THIRD), strict=False)
        ]
        plot = Plot("a title that fills its row", Axis("x"), Axis("y"), [*curves, wall])
        return text(Sheet((plot,)), (40, 18))

    formula = "3(x − 5)⁴ + 2(y − 1)² + sin(xy)"
    assert re.search(r"━━ 3\(x − 5\).*… δ=0\.1 ", legend(f"{formula} δ=0.1"))
    alike = legend("central adam δ=0.1 β=0.5 α=0.25", "central adam δ=0.1 β=0.7 α=0.25")
    assert "β=0.5" in alike and "β=0.7" in alike
