"""Standard errors from a scalar cost, against closed forms."""

import json
import math

import numpy as np
import pytest

import gftui

T = np.linspace(1, 5, 30)
DESIGN = np.vander(T, 3, increasing=True) / 0.1
Y = DESIGN @ [1, -2, 0.5] + np.random.default_rng(0).standard_normal(30)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN)
ERRORS = np.sqrt(np.diag(COVARIANCE))
SAMPLE = np.random.default_rng(1).normal(2, 0.5, 200)


def chi_squared(p):
    return float(np.sum((DESIGN @ p - Y) ** 2))


@np.errstate(all="ignore")
def normal_nll(p):
    return float(np.sum((SAMPLE - p[0]) ** 2) / (2 * p[1] ** 2) + len(SAMPLE) * math.log(p[1]))


@pytest.mark.parametrize(
    ("factor", "settings"),
    [(1, {"errors": "chi2"}), (0.5, {"errors": "nll"}), (-0.5, {"errors": "nll", "maximize": True})],
)
def test_each_convention_gives_the_covariance_of_a_linear_fit(factor, settings):
    found = gftui.minimize(lambda p: factor * chi_squared(p), [1, 1, 1], **settings)
    np.testing.assert_allclose(found.covariance, COVARIANCE, rtol=1e-3)
    np.testing.assert_allclose(found.correlations, COVARIANCE / np.outer(ERRORS, ERRORS), rtol=1e-4)
    assert found.undetermined.shape == (0, 3)


@pytest.mark.parametrize("settings", [{}, {"log": "y"}, {"method": "central", "alpha": 5e-4}])
def test_a_normal_sample_has_the_textbook_errors_in_few_calls(settings):
    plain, found = (gftui.minimize(normal_nll, [1.5, 1], errors=kind, **settings) for kind in (None, "nll"))
    np.testing.assert_allclose(found.standard_errors, SAMPLE.std() / np.sqrt([200, 400]), rtol=1e-3)
    assert plain.standard_errors is None and 0 < found.nfev - plain.nfev <= 20


@pytest.mark.parametrize("spoil", [lambda f, rng: float(f"{f:.6g}"), lambda f, rng: f + rng.normal(0, 1e-4)])
def test_rounding_and_noise_do_not_spoil_the_errors(spoil):
    rng = np.random.default_rng(0)
    found = gftui.minimize(lambda p: spoil(chi_squared(p), rng), [1, 1, 1], errors="chi2")
    np.testing.assert_allclose(found.standard_errors, ERRORS, rtol=0.02)


def test_a_strong_correlation_is_resolved_under_rounding():
    design = np.vander(10 + T / 4, 3) / 0.1
    best, truth = np.linalg.lstsq(design, Y)[0], np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    found = gftui.minimize(lambda p: float(f"{np.sum((design @ p - Y) ** 2):.6g}"), best, errors="chi2")
    np.testing.assert_allclose(found.standard_errors, truth, rtol=0.01)


def test_a_product_and_an_idle_variable_are_not_determined():
    found = gftui.minimize(lambda p: normal_nll([p[0] * p[1], p[2]]), [1, 3, 1, 7], errors="nll")
    assert np.isnan(found.standard_errors).tolist() == [True, True, False, True]
    assert found.standard_errors[2] == pytest.approx(SAMPLE.std() / 20, rel=1e-3)
    np.testing.assert_allclose(
        found.undetermined, [[1, -found.x[1] / found.x[0], 0, 0], [0, 0, 0, 1]], rtol=1e-3
    )
    assert "Undetermined" in found.message


def test_a_fit_with_every_variable_at_a_bound_has_no_errors():
    assert np.isnan(gftui.minimize(lambda p: p[0], [1], bounds=[(0, 2)], errors="nll").standard_errors).all()


def test_a_variable_at_a_bound_is_held():
    found = gftui.minimize(normal_nll, [1, 1], bounds=[(None, None), (0.8, None)], errors="nll")
    np.testing.assert_allclose(found.standard_errors, [0.8 / math.sqrt(200), math.nan], rtol=1e-3)


@pytest.mark.parametrize(
    ("f", "settings", "why"),
    [
        (lambda p: abs(p[0] - 2) + p[1] ** 2, {}, "kink"),
        (normal_nll, {"method": "central", "alpha": 1e-4, "iters": 3}, "short of an optimum"),
        (normal_nll, {"target": 50}, "short of an optimum"),
        (
            lambda p: (p[0] - 1) ** 2 - (p[1] - 1) ** 2,
            {"method": "central", "iters": 2},
            "short of an optimum",
        ),
        (normal_nll, {"budget": 30}, "too little of the budget"),
    ],
)
def test_there_are_no_errors_but_at_a_smooth_minimum(f, settings, why):
    found = gftui.minimize(f, [1, 1], errors="nll", **settings)
    assert np.isnan(found.standard_errors).all() and why in found.message
    assert found.nfev <= settings.get("budget", math.inf)


@pytest.mark.parametrize("settings", [{"errors": True}, {"errors": "nll", "constraints": "x + y <= 2"}])
def test_a_request_that_cannot_be_met_is_refused_before_any_call(settings):
    with pytest.raises(gftui.InputError, match="errors: "):
        gftui.minimize(lambda p: pytest.fail("called"), [1, 1], **settings)


def test_the_command_line_reports_the_same(cli):
    words = "run", "(x-1)^2/0.04 + (x+y)^2", "--method", "auto", "--errors", "chi2"
    assert cli(*words, "--json").json["standard_errors"] == pytest.approx([0.2, math.sqrt(1.04)], rel=1e-4)
    assert "standard error" in (out := cli(*words).out) and "(x, y) -0.2" in out


def test_the_fit_view_has_the_errors_at_no_more_calls_and_a_saved_file_keeps_them(cli, tmp_path):
    (model := tmp_path / "m.py").write_text("def f(p): return ((p[0] - 1) / 0.2) ** 2 + (p[1] / 3) ** 2")
    words = "run", f"{model}:f", "--start", "a=0,b=1", "--errors", "chi2", "--json", "--journal"
    saved, table = tmp_path / "saved.toml", tmp_path / "table.json"
    cli(*words, plain := tmp_path / "plain.jsonl", "--save", saved)
    cli(*words, viewed := tmp_path / "viewed.jsonl", "--view", "fit", "--export", table)
    errors = [row["standard error"] for row in json.loads(table.read_text("utf-8"))["table"]]
    assert errors == pytest.approx([0.2, 3], rel=1e-4)
    assert viewed.read_text("utf-8").count("\n") == plain.read_text("utf-8").count("\n")
    assert cli("run", saved, "--trust", "--json").json["standard_errors"] == pytest.approx(errors)
