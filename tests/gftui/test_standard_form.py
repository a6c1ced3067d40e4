"""--maximize, --log and --target."""

import math
import shlex
import tomllib
from dataclasses import replace

import numpy as np
import pytest

import gftui
from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import load
from gftui.session.specification import command_line
from gftui.session.view_state import VIEWS, ViewState

HILL = "3 - (x-2)^2 - 4(y+1)^2"
DECADES = "ln(a/1e4)^2 + 3 ln(b/1e-9)^2"


@pytest.mark.parametrize("method", ["auto", "central", "nelder-mead", "exact"])
def test_the_highest_value_is_reported_with_its_own_sign(cli, method):
    found = cli("run", HILL, "--maximize", "--method", method, "--json").json
    assert found["status"] == "converged" and "highest" in found["message"]
    assert found["x"] == pytest.approx([2, -1], abs=1e-3)
    assert found["cost"] == pytest.approx(3) and found["best_cost"] == pytest.approx(3)
    assert found["history"]["cost_mean"][0] == -14


def test_a_function_with_no_maximum_is_not_converged(cli):
    found = cli("run", "bowl", "--maximize", "--method", "auto", "--json").json
    assert found["reason"] == "unbounded" and "rises without end" in found["message"]


def test_a_callback_and_an_interruption_show_the_highest_value():
    values, shown = [], []

    def f(x):
        if len(values) == 12:
            raise KeyboardInterrupt
        values.append(float(5 - np.cosh(x[0] - 3)))
        return values[-1]

    with pytest.raises(KeyboardInterrupt) as stopped:
        gftui.minimize(
            f, [0], maximize=True, callback=lambda intermediate_result: shown.append(intermediate_result)
        )
    assert f"f = {max(values)!r} " in stopped.value.__notes__[0]
    assert shown and all(each.fun in values for each in shown)


@pytest.mark.parametrize("words", [["--maximize"], ["--log", "a"]])
def test_a_fit_refuses_what_does_not_apply_to_it(cli, tmp_path, words):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,4.1\n3,5.9\n")
    refused = cli("run", "y ~ a*x", "--data", "d.csv", *words)
    assert refused.code == 2 and "does not apply to a fit" in refused.err


def test_a_descent_on_a_log_scale_is_the_plain_loop_on_logarithms(cli):
    words = "--start", "a=10,b=1", "--log", "a", "--delta", 0.1, "--alpha", 0.01, "--iters", 20, "--json"
    found = cli("run", "ln(a/100)^2 + a b^2/50", *words).json

    def f(v):
        return math.log(math.exp(v[0]) / 100) ** 2 + math.exp(v[0]) * v[1] ** 2 / 50

    v = np.array([math.log(10), 1])
    for _ in range(20):
        v = v - 0.01 * np.array([f(v + step) - f(v) for step in 0.1 * np.eye(2)]) / 0.1
    assert found["x"] == pytest.approx([math.exp(v[0]), v[1]], rel=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_calls_on_a_log_scale_are_positive_and_inside_the_bounds_and_begin_at_the_start(seed):
    rng, calls = np.random.default_rng(seed), []
    start = 10.0 ** rng.uniform(-12, 6, 2)
    best, upper = start * [1e5, 1e-4], start[0] * 37.3

    def f(x):
        calls.append(x.copy())
        return float((np.log(x / best) ** 2).sum())

    found = gftui.minimize(f, start, log="all", bounds=[(0, upper), (None, None)])
    assert calls[0].tolist() == start.tolist() and np.min(calls) > 0 and np.max(calls, axis=0)[0] == upper
    assert found.success and "x at a bound" in found.message
    assert found.x[0] == upper and found.x[1] == pytest.approx(best[1], rel=1e-3)


@pytest.mark.parametrize(
    ("words", "cause"), [(["--log", "c"], "no variable 'c'"), (["--log", "a", "--start", "-1,1"], "above 0")]
)
def test_a_log_scale_that_cannot_be_is_refused(cli, words, cause):
    refused = cli("run", "a^2 + b^2", *words)
    assert refused.code == 2 and cause in refused.err


def test_the_landscape_of_a_log_variable_has_its_values_on_a_log_axis_and_shares_the_run():
    state, runner = ViewState(load({"problem": DECADES, "log": "a,b"}), view="landscape"), Immediate()
    [plot] = views.draw("landscape", state, runner).plots
    assert (plot.x.label, plot.x.log, plot.y.log) == ("a", True, True)
    a, b = np.meshgrid(plot.field.x, plot.field.y)
    np.testing.assert_allclose(plot.field.values, np.log(a / 1e4) ** 2 + 3 * np.log(b / 1e-9) ** 2, atol=1e-9)
    result = runner.values[state.experiment]
    np.testing.assert_allclose([plot.curves[-1].x, plot.curves[-1].y], result.path.points)
    [zoomed] = views.draw("landscape", state.framed("landscape", {"a": (10, 1000)}), runner).plots
    assert zoomed.x.span == (10, 1000) and zoomed.field.x[0] <= 10.001 < 999.9 <= zoomed.field.x[-1]


@pytest.mark.parametrize("view", sorted(VIEWS.keys() - {"fit"}))
def test_every_view_draws_a_maximum_on_a_log_scale(view):
    experiment = load({"problem": f"7 - ({DECADES})", "log": "all", "maximize": True, "iters": 40})
    sheet = views.draw(view, ViewState(experiment, (replace(experiment, delta=0.1),), view), Immediate())
    words = [sheet.note, *(text for p in sheet.plots for text in (p.title, *(m.label for m in p.marks)))]
    assert sheet.plots or sheet.table
    assert not [text for text in words if "minim" in text or "lowest" in text]


def test_the_raw_cost_of_a_maximisation_is_f_itself():
    experiment = load({"problem": HILL, "maximize": True})
    [plot] = views.draw("cost", ViewState(experiment, view="cost", raw_cost=True), Immediate()).plots
    assert plot.y.label == "f" and plot.curves[-1].y[[0, -1]] == pytest.approx([-14, 3], abs=1e-4)
    assert plot.y.span[0] < -14 < 3 < plot.y.span[1]


def test_they_are_saved_and_copied_with_the_command(cli, tmp_path):
    words = f"7 - ({DECADES})", "--maximize", "--log", "a,b", "--target", 6.5
    first = cli("run", *words, "--save", "s.toml", "--json").json
    saved = tomllib.loads((tmp_path / "s.toml").read_text("utf-8"))["experiment"]
    copied = shlex.split(command_line(ViewState(load(saved))))[1:]
    assert first["reason"] == "target"
    assert cli("run", "s.toml", "--json").json == first == cli("run", *copied, "--json").json


@pytest.mark.parametrize("method", ["auto", "forward", "nesterov", "nelder-mead", "random"])
def test_a_run_stops_at_the_first_iterate_that_is_as_good_as_the_target(cli, method):
    words = "run", "bowl", "--method", method, "--runs", 1, "--json"
    whole = cli(*words).json["history"]["cost_mean"]
    target = whole[-1] + (whole[0] - whole[-1]) / 100
    found = cli(*words, "--target", target).json
    first = next(k for k, cost in enumerate(whole) if cost <= target)
    assert (found["status"], found["reason"], found["iterations"]) == ("converged", "target", first)
    assert found["cost"] == whole[first]


def test_a_minimum_short_of_the_target_says_so():
    found = gftui.minimize(lambda x: 1 + x[0] ** 2, [3], target=0.5)
    assert found.reason == "local-minimum" and "The target, 0.5, was not reached." in found.message


@pytest.mark.parametrize("method", ["auto", "central"])
def test_a_lucky_draw_does_not_pass_for_the_target(method):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        settings = {"delta": 0.3, "alpha": 0.1} if method == "central" else {}
        found = gftui.minimize(
            lambda x, rng=rng: 1 + x[0] ** 2 + 0.1 * rng.normal(),
            [2],
            method=method,
            target=0.85,
            budget=300,
            **settings,
        )
        assert found.reason != "target" and found.nfev <= 300
