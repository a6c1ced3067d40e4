"""Constraints together with named outputs, seeds, a target and a journal."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import gftui
from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import load
from gftui.session.view_state import ViewState

BEAM = """
def f(x):
    return {"cost": round(x[0] * x[1], 5), "shear stress": round(900 / (x[0] * x[1] ** 2), 1)}
"""
RUN = "run", "beam.py:f", "--start", "b=1,h=1", "--bounds", "0.5:9,0.5:9", "--journal", "j.jsonl"


def stock(x, seed):
    demand = np.random.default_rng(seed).normal(10, 2, size=200)
    left, short = np.maximum(x[0] - demand, 0), np.maximum(demand - x[0], 0)
    return {"cost": left.mean() + (x[1] - 1) ** 2, "short": short.mean()}


def expected_shortage(level):
    z = (level - 10) / 2
    return 2 * (norm.pdf(z) - z * norm.sf(z))


@pytest.mark.parametrize(
    ("cost", "limit"),
    [
        ("-power", "power <= 4"),
        ("-power^2", "2 >= floor(2.5) power / 4"),
        ("-floor", "max(power, 0) - 4 <= 0"),
    ],
)
def test_an_output_may_have_the_name_of_a_function(cost, limit):
    found = gftui.minimize(lambda x: {"power": x[0] ** 2, "floor": x[0]}, [1], cost=cost, constraints=limit)
    assert found.success and found.x == pytest.approx([2], rel=1e-6)


def test_an_output_called_e_is_not_taken_for_eulers_number():
    def f(x):
        return {"e": x[0] - 3}

    with pytest.raises(gftui.FunctionError, match="both a constant and an output"):
        gftui.minimize(f, [1], cost="e^2 + x^2")
    assert gftui.minimize(f, [1], cost="(`e`)^2 + x^2").x == pytest.approx([1.5], rel=1e-5)
    assert gftui.minimize(f, [1], cost="x^2", constraints="(`e`) >= 1").x == pytest.approx([4])
    assert gftui.minimize(lambda x: {"y": x[0]}, [1], cost="(y - e)^2").x == pytest.approx([np.e], rel=1e-5)


def test_a_label_of_several_words_is_spelt_out_as_a_formula_needs_it():
    with pytest.raises(gftui.FunctionError, match="Did you mean 'shear_stress'"):
        gftui.minimize(lambda x: {"cost": x[0], "shear stress": 1.0}, [1], constraints="shear stress <= 2")


@pytest.mark.parametrize("seed", range(5))
def test_a_simulation_meets_its_constraint_on_average(seed):
    """One call's shortage scatters by 0.03 there, and by 0.13 at the start."""
    found = gftui.minimize(stock, [8, 0], constraints="short <= 0.1", seed=seed)
    z = (brentq(lambda level: expected_shortage(level) - 0.1, 5, 20) - 10) / 2
    assert found.success and expected_shortage(found.x[0]) == pytest.approx(0.1, abs=0.025)
    assert found.constraints[0].multiplier == pytest.approx(norm.cdf(z) / norm.sf(z), rel=0.35)


@pytest.mark.parametrize("seed", range(5))
def test_a_lucky_draw_of_a_constraint_does_not_reach_the_target(seed):
    found = gftui.minimize(stock, [8, 0], constraints="short <= 0.1", target=3.2, seed=seed)
    assert found.success and expected_shortage(found.x[0]) < 0.13


@pytest.mark.parametrize("seed", range(3))
def test_a_simulation_that_misses_by_less_than_one_calls_scatter_is_no_success(seed):
    assert expected_shortage(12) > 0.16
    assert not gftui.minimize(stock, [8, 0], constraints="short <= 0.1; x <= 12", seed=seed).success


@pytest.mark.parametrize("cost_takes_one", [True, False])
def test_a_constraints_function_gets_the_seed_of_its_call(cost_takes_one):
    of_cost, of_limit = [], []
    f = (lambda x, seed: of_cost.append(seed) or x @ x) if cost_takes_one else (lambda x: x @ x)
    limit = {"type": "ineq", "fun": lambda x, least, seed: of_limit.append(seed) or x[0] - least, "args": [1]}
    assert gftui.minimize(f, [3], constraints=limit).x == pytest.approx([1])
    assert len(set(of_limit)) == len(of_limit) and of_cost == of_limit * cost_takes_one


def test_a_journal_says_when_its_best_call_is_infeasible(cli, tmp_path):
    (tmp_path / "beam.py").write_text(BEAM)
    cli(*RUN, "--subject-to", "shear_stress <= 100", "--budget", 8)
    seen = cli("run", "j.jsonl").out
    assert "(infeasible)" in seen and "shear stress = " in seen
    assert cli("run", "j.jsonl", "--json").json["best_is_feasible"] is False
    ran = cli("run", "--resume", "j.jsonl", "--trust", "--budget", 300, "--json").json
    seen = cli("run", "j.jsonl", "--json").json
    assert seen["best_is_feasible"] and seen["best_x"] == ran["x"]


def test_an_interrupt_says_when_no_point_is_feasible_yet():
    calls = []

    def f(x):
        calls.append(x)
        if len(calls) > 5:
            raise KeyboardInterrupt
        return {"cost": x @ x, "reach": x[0]}

    with pytest.raises(KeyboardInterrupt) as raised:
        gftui.minimize(f, [0, 0], constraints="reach >= 50")
    assert "(infeasible)" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"problem": "x y", "maximize": True, "log": "all", "subject_to": "x + 4y <= 8", "start": "1,1"},
        {"problem": "(x-y)^2 + (x-1)^2", "subject_to": "x + y <= 0", "start": "1,0"},
        {"problem": "(x-y)^2 + x^2 + x^4", "start": "1,0"},
    ],
)
def test_a_variable_that_ends_where_it_began_keeps_a_wide_axis(settings):
    [plot] = views.draw("landscape", ViewState(load(settings), view="landscape"), Immediate()).plots
    assert np.ptp(plot.y.span) > 0.1


def welded_beam(x, digits):
    """Ragsdell and Phillips's, in the form whose least cost is 1.724852."""
    weld, length, height, width = x
    radius = np.hypot(length, weld + height) / 2
    polar_moment = 2 * 2**0.5 * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct, twist = 6000 / (2**0.5 * weld * length), 6000 * (14 + length / 2) * radius / polar_moment
    outputs = {
        "cost": 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length),
        "shear": np.sqrt(direct**2 + direct * twist * length / radius + twist**2),
        "bending": 504000 / (width * height**2),
        "buckling": 102372.4 * height * width**3 * (1 - 0.0282346 * height),
    }
    return {name: float(f"{value:.{digits}g}") for name, value in outputs.items()}


def design(start, digits, *more):
    limits = ["shear <= 13600; bending <= 30000; buckling >= 6000; x1 <= x4", *more]
    bounds = [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)]
    return gftui.minimize(welded_beam, start, args=(digits,), bounds=bounds, constraints=limits)


@pytest.mark.parametrize("start", [[0.7, 0.35, 0.12, 0.1], [1.2, 6.7, 1.6, 0.9], [1, 1, 1, 1]])
def test_coarse_outputs_near_a_bound_are_not_taken_for_a_kink(start):
    found = design(start, 4)
    assert found.success and found.fun == pytest.approx(1.724852, rel=2e-3) and found.nfev < 250


@pytest.mark.parametrize("digits", [6, 17])
def test_an_impossible_design_is_called_that_well_within_the_budget(digits):
    found = design([0.15, 2, 4, 0.15], digits, "cost <= 1.5")
    assert found.reason == "locally-infeasible" and found.nfev < 550


def test_the_rounding_far_along_an_endless_edge_is_no_minimum():
    def across(x):
        return 0.8 * x[0] + 0.6 * x[1]

    def f(x):
        return -np.log1p((0.6 * x[0] - 0.8 * x[1]) ** 2) + across(x)

    for start in np.random.default_rng(0).normal(size=(12, 2)):
        assert not gftui.minimize(f, start, constraints={"type": "ineq", "fun": across}).success


def test_a_true_minimum_may_be_far_from_the_start():
    found = gftui.minimize(lambda x: -np.log(x[0]), [1], constraints="x <= 1e14", bounds=[(0.5, None)])
    assert found.success and found.x == pytest.approx([1e14])
