"""Valleys, cusps and poles, where every straight probe rises and yet the point is no minimum."""

import json
import math

import numpy as np
import pytest

import gftui
from gftui.cli import main


def steep_valley(x, steepness):
    return steepness * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@pytest.mark.parametrize("seed", range(4))
def test_an_endless_valley_is_followed_through_its_rounding(seed):
    found = gftui.minimize(lambda x: round((x[0] - x[1]) ** 2 + 1e-4 * x[0], 3), [5, 4], seed=seed)
    assert not found.success
    assert found.fun < -1


def test_a_rounded_valley_with_a_bottom_converges():
    found = gftui.minimize(lambda x: round((x[0] - x[1]) ** 2 + 1e-6 * (x[0] + 200) ** 2, 3), [5, 4])
    assert (found.success, found.fun) == (True, 0)


@pytest.mark.parametrize(("steepness", "failures"), [(1e4, 0.2), (1e6, 0), (1e6, 0.2)])
def test_a_steep_noisy_valley_converges_only_at_its_bottom(steepness, failures):
    def run(seed):
        rng = np.random.default_rng(seed)

        def noisy(x):
            fails = x[0] != -1.2 and rng.random() < failures
            return math.nan if fails else steep_valley(x, steepness) + 1e-3 * rng.standard_normal()

        return gftui.minimize(noisy, [-1.2, 1], seed=seed, budget=2000)

    claimed = [steep_valley(found.x, steepness) for found in map(run, range(8)) if found.success]
    assert claimed
    assert max(claimed) < 0.02


@pytest.mark.parametrize("start", [[-8, 1], [-12, 2]])
def test_the_curved_cusp_of_bukin_6_is_followed(start):
    found = gftui.minimize(lambda x: 100 * abs(x[1] - 0.01 * x[0] ** 2) ** 0.5 + 0.01 * abs(x[0] + 10), start)
    assert found.fun < (1e-4 if found.success else 2e-3)


@pytest.mark.parametrize(("shape", "is_minimum"), [(math.log, False), (math.sqrt, True), (abs, True)])
def test_a_check_that_begins_on_a_pole_tells_it_from_a_cusp(shape, is_minimum):
    def f(x):
        u = -0.859 * (x[0] + 2.75) - 0.511 * (x[1] + 0.417)
        v = -0.511 * (x[0] + 2.75) + 0.859 * (x[1] + 0.417)
        return shape(abs(u)) + 3.14 * u**2 + 5.2 * v**2

    found = gftui.minimize(f, [-2.6705306896282486, -2.5466754160652334], method="nelder-mead", seed=720)
    assert (found.reason == "singular") != is_minimum


@pytest.mark.parametrize("seed", range(4))
def test_a_kink_that_leads_out_of_a_corner_is_seen_from_the_corner(seed, capsys):
    terms = ["abs(x)", "abs(y)", "abs(z)", "abs(u/50)", "abs(v)"]
    formula = f"f(x, y, z, u, v) = {' + '.join(terms)} - 15*min({', '.join(terms)})"
    options = ["--start=0,0,0,0,0", "--bounds=0:1,0:1,0:1,-50:0,-1:0", "--method=exact", f"--seed={seed}"]
    main(["run", formula, *options, "--runs=1", "--json"])
    assert json.loads(capsys.readouterr().out)["status"] != "converged"


def with_noise(f, deviation, seed):
    rng = np.random.default_rng(seed)
    return lambda x: f(x) + deviation * rng.standard_normal()


def faint_slope(x):
    return (x[0] - x[1]) ** 2 + 1e-7 * x[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("blur", ["rounding", "light noise", "heavy noise"])
def test_a_valley_that_stays_level_is_no_minimum_where_noise_can_hide_a_fall(blur, seed):
    f = {
        "rounding": lambda x: round(faint_slope(x), 3),
        "light noise": with_noise(faint_slope, 1e-3, seed),
        "heavy noise": with_noise(lambda x: 10 + faint_slope(x), 0.3, seed),
    }[blur]
    assert gftui.minimize(f, [5, 2], seed=seed, budget=3000).reason == "level-valley"


@pytest.mark.parametrize("method", ["auto", "nelder-mead"])
def test_the_zero_slope_of_a_rounded_formula_does_not_vouch_for_a_level_valley(method, capsys):
    main(["run", "round((x - y)^2 + 1e-7*x, 3)", "--start=5,2", f"--method={method}", "--json"])
    assert json.loads(capsys.readouterr().out)["reason"] == "level-valley"


def test_a_valley_that_is_level_to_the_last_digit_is_a_minimum():
    found = gftui.minimize(lambda x: 1 + (x[0] - 2 * x[1]) ** 2, [5, 1])
    assert found.success and found.fun == pytest.approx(1)


@pytest.mark.parametrize("seed", range(149, 153))
def test_a_slanted_plateau_of_saturated_units_is_no_minimum(seed):
    weights = np.array([[1, 0, 0, 0], [-0.37, 1, 0, 0], [0.11, -0.09, 1, 0], [0.08, 0.03, 0.11, 1]])

    def f(x):
        return ((np.tanh(weights @ x) - [0.15, 0.32, 0.05, -0.75]) ** 2).sum()

    found = gftui.minimize(f, [-9.11, 2.85, 7.86, 3.59], seed=seed, budget=3000)
    assert found.fun < 1e-9 or not found.success


@pytest.mark.parametrize("typed", [False, True])
def test_a_simplex_that_only_the_digits_of_x_have_stopped_has_not_converged(typed, capsys):
    u, v = "(-1.3544*(x - 0.596) - 0.2294*(y + 2.04))", "(-0.2294*(x - 0.596) + 1.3544*(y + 2.04))"
    formula = f"1.22*{v}**2 - log(1 + {u}**2)"
    for start in np.random.default_rng(0).uniform(-3, 3, (6, 2)).tolist():
        if typed:
            main(["run", formula, f"--start={start[0]},{start[1]}", "--method=nelder-mead", "--json"])
            assert json.loads(capsys.readouterr().out)["status"] != "converged"
        else:
            f = eval(f"lambda x, y: {formula}", {"log": math.log})
            assert not gftui.minimize(lambda x, f=f: f(*x), start, method="nelder-mead").success


def test_steep_sides_of_uneven_curvature_do_not_make_a_valley_look_like_a_bowl():
    def discus(x):
        """As in BBOB: across the valley, the curvature wavers with the logarithm of the distance."""
        z = np.array([[0.6, 0.8], [-0.8, 0.6]]) @ (x - [1, -2])
        logs = np.log(abs(z) + 1e-300)
        waves = np.where(
            z > 0, np.sin(10 * logs) + np.sin(7.9 * logs), np.sin(5.5 * logs) + np.sin(3.1 * logs)
        )
        return np.exp(2 * logs + 0.098 * waves) @ [1e6, 1]

    ends = [gftui.minimize(with_noise(discus, 1e-3, seed), [3, 3], seed=seed) for seed in range(40)]
    claimed = [discus(found.x) for found in ends if found.success]
    assert len(claimed) >= 30 and max(claimed) < 0.01


def test_a_one_sided_penalty_does_not_hide_the_floor_under_noise():
    rotation = np.linalg.qr(np.random.default_rng(1).standard_normal((5, 5))).Q

    def f(x):
        u = rotation @ x
        return ((u - 1) ** 2).sum() + 1e7 * (u[0] ** 2 + max(u[1], 0) ** 2 + max(u[2], 0) ** 2)

    ends = [gftui.minimize(with_noise(f, 1e-4, seed), [2, -1, 1, 3, -2], seed=seed) for seed in range(12)]
    assert all(f(found.x) < 3.01 for found in ends if found.success)


def test_an_inflection_in_a_round_bowl_is_no_minimum_under_noise():
    def f(x):
        u, v = 0.6 * x[0] + 0.8 * x[1], 0.6 * x[1] - 0.8 * x[0]
        return 3 * u**4 - 4 * u**3 + 1 + 2 * v**2

    ends = [gftui.minimize(with_noise(f, 4e-4, seed), [-1, 0.3], seed=seed) for seed in range(20)]
    assert max(f(found.x) for found in ends if found.success) < 0.01
