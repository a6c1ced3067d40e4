"""What the command line and the fit view say of residuals from code."""

import json
from contextlib import closing

import numpy as np
import pytest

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
