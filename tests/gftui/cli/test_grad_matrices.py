"""Jacobians and Hessians on the command line and in the views, against closed forms."""

import math
from pathlib import Path

import numpy as np
import pytest

from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import APART
from gftui.session.specification import Specification

MODEL = """
def residuals(p):
    return [p[0] * p[1] - 1, p[1] ** 2]

def named(p):
    return {"lift": p[0] * p[1], "drag": abs(p[0] - 2) + p[1]}
"""


@pytest.fixture
def model(cli):
    Path("model.py").write_text(MODEL)


def test_residuals_have_a_jacobian_beside_their_cost_s_gradient_and_hessian(cli, model):
    found = cli("grad", "model.py:residuals", "--at", "2,3", "--hessian", "--json", "--jobs", "2").json
    np.testing.assert_allclose(found["jacobian"]["value"], [[3, 2], [0, 6]], atol=1e-9)
    np.testing.assert_allclose(found["gradient"], [30, 128])
    np.testing.assert_allclose(found["hessian"]["value"], [[18, 22], [22, 116]])
    assert (found["jacobian"]["names"], found["jacobian"]["outputs"]) == (["[0]", "[1]"], [5, 9])


def test_outputs_that_make_no_cost_have_a_jacobian_alone(cli, model):
    done = cli("grad", "model.py:named", "--at", "2,3")
    assert done.code == 0 and "gradient" not in done.out and "differ: (drag, x)." in done.out
    assert next(line.split() for line in done.out.splitlines() if line.startswith("lift"))[1::2] == ["3", "2"]


def test_both_matrices_share_one_budget(cli, model):
    found = cli("grad", "model.py:residuals", "--at", "2,3", "--hessian", "--budget", "55", "--json").json
    assert found["evaluations"] <= 55 and "budget ran out" in found["message"]


def test_a_hessian_takes_no_delta(cli):
    done = cli("grad", "x*y", "--hessian", "--delta", "0.1")
    assert done.code == 2 and "chooses its own steps" in done.err


@pytest.mark.parametrize(
    ("view", "exact"),
    [("jacobian", [[6 * math.log(2), 4.5]]), ("hessian", [[2 * math.log(2), 3], [3, -2.25]])],
)
def test_the_views_tabulate_each_entry_beside_its_error(view, exact):
    state, runner = Specification({"problem": "x^2 ln y", "start": "3,2"}, {}).loaded(APART), Immediate()
    cells = np.array([row[1:] for row in views.draw(view, state, runner).table.rows])
    assert (abs(cells[:, ::2] - exact) <= cells[:, 1::2]).all() and cells[:, 1::2].max() < 1e-6
    assert views.derivative_verdict(view, state, runner)[0] == "converged"
