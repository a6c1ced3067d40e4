"""What the command line and the fit view say of residuals from code."""

import json
import sys
from contextlib import closing

import numpy as np
import pytest

import gftui
from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import load
from gftui.session.view_state import ViewState

CODE = """
import numpy as np
x, y = np.array([1, 2, 3, 4]), np.array([2.1, 3.9, 6.2, 7.8])
def line(p): return p[0] + p[1] * x - y
def spare(p): return p[0] + (p[1] + 2 * p[2]) * x - y
def equations(p): return np.array([p[0] * p[1] - 2, p[0] - p[1] - 1])
"""
RSS, ERRORS = 0.082, np.sqrt(0.082 / 2 * np.array([1.5, 0.2]))  # of the line, by hand


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.py").write_text(CODE, "utf-8")
    return path


def test_json_has_the_errors(cli, model):
    found = json.loads(cli("run", f"{model}:line", "--start", "a=1,b=1", "--json").out)
    assert found["standard_errors"] == pytest.approx(ERRORS) and found["rss"] == pytest.approx(RSS)
    assert (found["rows"], found["degrees_of_freedom"], found["undetermined"]) == (4, 2, [])


def test_text_names_the_combination_that_is_not_determined(cli, model):
    assert "Δb = 1 with Δc = -0.5" in cli("run", f"{model}:spare", "--start", "a=1,b=1,c=1").out


def test_text_says_why_equations_have_no_errors(cli, model):
    printed = cli("run", f"{model}:equations", "--start", "a=3,b=3").out
    assert "Converged" in printed and "more residuals than variables: here 2 for 2 variables" in printed


@pytest.mark.parametrize(
    "cursor, expected", [(None, [-0.01, 0.13, -0.23, 0.11]), (0, [-0.1, -0.9, -2.2, -2.8])]
)
def test_the_fit_view_draws_the_residuals(model, cursor, expected):
    experiment = load({"problem": f"{model}:line", "start": "a=1,b=1"})
    with closing(experiment.problem):
        sheet = views.draw("fit", ViewState(experiment, view="fit", cursor=cursor), Immediate())
    assert sheet.plots[0].curves[0].y == pytest.approx(expected, abs=1e-5)
    assert [row[0] for row in sheet.table.rows] == ["a", "b"]


@pytest.mark.parametrize(
    "returned, phrase",
    [
        (np.r_[np.ones(1500), np.nan, np.ones(1500)], r"nan at \[1500\] of its 3,001 outputs\."),
        ([[1, np.inf], [np.nan, 2]], r"inf at \[1\] of its 4 outputs, and 1 more"),
        ([1, 2j], r"2j at \[1\]"),
        ((np.ones(2), np.ones(3)), "np.hstack"),
        ([], "holds no number"),
    ],
)
def test_residuals_that_cannot_be_used_are_pointed_out(returned, phrase):
    with pytest.raises(gftui.FunctionError, match=phrase):
        gftui.least_squares(lambda p: returned, [1, 1])


def test_a_sum_in_place_of_residuals_is_told_why_it_has_no_errors():
    found = gftui.least_squares(lambda p: 1 + p @ p, [1, 1])
    assert "more residuals than variables: here 1 for 2 variables" in found.message


@pytest.mark.parametrize("n, bounds", [(2, ([0, 0], [5, 5])), (3, (0, np.inf)), (3, ([0, 0, 0], 5))])
def test_scipys_lows_and_highs_are_refused_with_the_way_to_give_them(n, bounds):
    with pytest.raises(gftui.InputError, match=r"Bounds\(lows, highs\)"):
        gftui.least_squares(lambda p: p - 9, np.ones(n), bounds=bounds)


def test_two_pairs_that_could_be_lows_and_highs_are_pairs():
    assert gftui.least_squares(lambda p: p - 20, [0.5, 6], bounds=([0, 1], [5, 9])).x.tolist() == [1, 9]


@pytest.mark.parametrize("between, phrase", [("\n", "the last of 3 numbers"), (" ", "holds several numbers")])
def test_a_program_that_prints_bare_residuals_is_told_how_to_print_them(cli, tmp_path, between, phrase):
    (script := tmp_path / "sim.py").write_text(f"print(0.5, 0.25, 1.5, sep={between!r})", "utf-8")
    done = cli("run", "--command", f"'{sys.executable}' '{script}' {{a}}", "--start", "1", "--budget", "5")
    assert phrase in done.err and "JSON array" in done.err
