"""What is projected: short screens, bouncing races, matrices, maxima, and slides on log axes."""

import json
import re

import numpy as np
import pytest
from scipy.ndimage import grey_closing

from gftui.plot import relief, surface
from gftui.plot.figure import figure_of
from gftui.plot.numbers import as_json
from gftui.plot.paint import paint
from gftui.plot.palette import Look
from gftui.plot.reading import Reading, paint_reading
from gftui.plot.scale import scales
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.views.bounces import bridged
from tests.gftui.plot.test_legibility import COLOUR, SMALL, USUAL, X, sheet, text

KINK = "|x-1| + 0.3(y-x)^2"
TILTED = "(x-1)^2 + 12(y+0.5)^2 + x y"
IN_LOGS = {"problem": "ln(a/1e3)^2 + ln(b/1e-6)^2", "log": "all", "start": "10,1e-8"}


def test_a_maximum_is_drawn_as_its_minimum_would_be_upside_down():
    valley, seen = "(1-x)^2 + 100(y-x^2)^2", []
    for problem, maximize in ((valley, False), (f"-({valley})", True)):
        [plot] = sheet("surface", problem, {"window": "x=-2:2,y=-1:3"}, maximize=maximize).plots
        ground = surface.terrain(plot.field, *scales(plot))
        seen.append((ground, relief.levels_of(ground.values, 9, plot.field.maximised)))
    (low, low_levels), (high, high_levels) = seen
    assert low.log and high.log
    np.testing.assert_allclose(high.heights, 1 - low.heights, atol=1e-6)
    np.testing.assert_allclose(high_levels, -low_levels[::-1])


def test_a_slide_on_log_axes_has_its_contours_round_the_minimum():
    axes = figure_of(sheet("landscape", **IN_LOGS), "").axes[0]
    innermost = axes.collections[1].get_paths()[0].vertices
    np.testing.assert_allclose(np.log10(np.median(innermost, axis=0)), [3, -6], atol=0.1)


def test_a_slide_of_a_surface_on_log_axes_has_the_path_between_the_right_ticks():
    [axes] = figure_of(sheet("surface", **IN_LOGS), "").axes
    powers = [np.log10(float(label.get_text())) for label in axes.get_xticklabels()]
    end = axes.lines[-1].get_data_3d()[0][0]
    assert np.interp(end, axes.get_xticks(), powers) == pytest.approx(3, abs=0.01)


def test_a_slides_ranks_do_not_overlap():
    figure = figure_of(sheet("rules", TILTED, {"size": "8x4.5"}, start="-3,2"), "")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].texts]
    assert len(boxes) == 8 and all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("width", [1, 3, 7, 13])
def test_dips_are_bridged_as_scipy_closes_them(width):
    values = np.random.default_rng(0).random(100)
    np.testing.assert_array_equal(bridged(values, width)[13:-13], grey_closing(values, width)[13:-13])
    assert bridged(values, width)[[0, -1]].tolist() == values[[0, -1]].tolist()
    np.testing.assert_array_equal(bridged(np.sort(values)[::-1], width), np.sort(values)[::-1])


def test_bouncing_rules_are_outlined_and_say_so_but_keep_their_numbers():
    shown = sheet("rules", KINK, start="-1,2")
    own = shown.plots[0].curves[-1]
    assert np.ptp(own.outline[300:490]) < 0.1 * np.ptp(own.y[300:490])
    assert "worst values" in text(shown, SMALL)
    series = json.loads(as_json(shown))["plots"][0]["series"]
    assert [each["y"] for each in series if each["label"] == "as set"] == [own.y.tolist()]
    zoomed = sheet("rules", KINK, {"window": "iteration=300:340"}, start="-1,2")
    assert zoomed.plots[0].curves[-1].outline is None and not zoomed.note


def test_rules_that_stall_at_one_height_show_it_and_are_ranked_by_speed():
    shown = sheet("rules", TILTED, start="-3,2")
    rows = [dict(zip(shown.table.columns, row, strict=True)) for row in shown.table.rows]
    stalled = [row for row in rows if row["gap"] == pytest.approx(3.0638e-6, rel=0.02)]
    calls = [row[shown.table.columns[-2]] for row in stalled]
    assert len(calls) >= 5 and calls == sorted(calls)
    assert re.search(r"adam +\S+ +3\.1e-6", text(shown, SMALL))


def test_a_short_convergence_table_reaches_from_truncation_to_rounding():
    deltas = re.findall(r"^ *(\S+)  [\d.]+ ", text(sheet("convergence", "exp(x)"), SMALL), re.MULTILINE)
    assert len(deltas) >= 9 and (deltas[0], deltas[-1]) == ("0.1", "1e-15") and "0.001" in deltas


def test_a_short_slope_view_has_two_tall_plots_and_keeps_its_caveats():
    pins = [{"delta": 0.005}, {"problem": "t^2"}]
    shown = sheet("slope", KINK, pins=pins, start="-1,2", delta=0.02)
    assert [area.height >= 8 for area in paint(shown, *SMALL, COLOUR)[1]] == [True, True]
    assert "1 pin with other variables" in text(shown, SMALL)
    assert "estimate − exact" in text(sheet("slope", KINK, {"panel": 3}), SMALL)


def test_a_short_surface_spreads_over_the_width():
    picture, _ = paint(sheet("surface", "bowl"), *SMALL, COLOUR)
    assert (picture.chars == ord("▀")).any(axis=0).sum() > 45


def test_a_hessians_entries_are_tinted_by_sign_and_size():
    picture, _ = paint(sheet("hessian", "21x^2 - 30x y + 2y^2"), *USUAL, COLOUR)

    def warmth(entry):
        row, line = next((row, line) for row, line in enumerate(picture.lines()) if f" {entry} " in line)
        paper = int(picture.paper[row, line.index(f" {entry} ")])
        return (paper >> 16 & 255) - (paper & 255)

    assert warmth(42) > warmth(4) > 0 > warmth(-30)


def test_a_matrix_too_large_for_tiles_has_its_signs_in_ink():
    picture, _ = paint(sheet("hessian", "nesterov-chain", dim=12), *USUAL, COLOUR)
    entries = {
        ink: set("".join(map(chr, picture.chars[picture.ink == ink])).replace(" ", ""))
        for ink in (Ink.SECOND, Ink.MAIN)
    }
    assert entries == {Ink.SECOND: set("2"), Ink.MAIN: set("-1")}


def test_a_reading_keeps_its_value_whole_and_apart_from_labels():
    curves = [Curve("a name " * 9, X, X / 8), Curve("short", X, X / 2, Ink.SECOND, labelled=False)]
    plot = Plot("", Axis("x"), Axis("y", span=(0, 1)), curves, [Mark("9" * 22, 0, 1, symbol="")])
    picture, [area] = paint(Sheet((plot,)), 30, 15, Look())
    paint_reading(picture, area, Reading("x", 1, 0), Look())
    assert "… 0.125 " in picture.lines()[1] and "9" not in picture.lines()[1]


def test_a_slice_through_a_minimum_at_0_says_0():
    assert sheet("landscape", "a^2 + 4(b-1)^2 + 20(c+a)^2", start="2,3,1").note == "Slice at c = 0."


@pytest.mark.parametrize("pin, own", [({"rule": "constant"}, "heavy-ball"), ({"delta": 0.1}, "forward")])
def test_a_run_is_named_by_its_rule_beside_a_pin_of_another_rule(pin, own):
    assert sheet("cost", "bowl", pins=[pin], rule="heavy-ball").plots[0].curves[-1].label == own
