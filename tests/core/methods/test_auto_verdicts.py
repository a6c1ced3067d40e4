"""Problems that show no minimum: `auto` is to claim none, and to name the cause."""

import math
import re

import numpy as np
import pytest

import gftui

FLAT, IDLE, WALL, POLE, ENDLESS = "flat", "idle-variable", "wall", "singular", "unbounded"


def sphere(x):
    return float(np.sum((x - 1) ** 2))


CAUSES = {
    "constant": (lambda x: 1.0, [0, 0], FLAT),
    "zero": (lambda x: 0.0, [1], FLAT),
    "far from a well": (lambda x: -math.exp(-x @ x), [300, 300], FLAT),
    "unused variable": (lambda x: (x[0] - 1) ** 2, [0, 0], IDLE),
    "asymptote": (lambda x: 1 + math.exp(-x[0]) + x[1] ** 2, [0, 1], IDLE),
    "edge of NaN": (lambda x: sphere(x) if x[0] < 0.5 else math.nan, [0, 0, 0], WALL),
    "penalty": (lambda x: sphere(x) if x[0] < 0.5 else 1e10, [0, 0, 0], WALL),
    "only the start": (lambda x: math.nan if x.any() else 1.0, [0, 0], WALL),
    "logarithm": (lambda x: math.log(abs(x[0] - 1)), [0.3], POLE),
    "pole": (lambda x: -1 / (x @ x), [1, 2], POLE),
    "line": (lambda x: x[0], [0], ENDLESS),
    "trough": (lambda x: x[0] + x[1] ** 2, [0, 1], ENDLESS),
    "slanted trough": (lambda x: (x[0] - x[1]) ** 2 + 1e-3 * x[0], [0, 1], ENDLESS),
    "inflection": (lambda x: x[0] ** 3, [1], ENDLESS),
    "dome": (lambda x: -x @ x, [0, 0], ENDLESS),
    "slow fall": (lambda x: -math.log(x[0]), [1], ENDLESS),
    "quick fall": (lambda x: -math.exp(x[0]), [0], ENDLESS),
}


@pytest.mark.parametrize("name", CAUSES)
def test_names_the_cause(name):
    f, start, cause = CAUSES[name]
    for seed in range(3):
        found = gftui.minimize(f, start, seed=seed)
        assert found.status == ("diverged" if cause == ENDLESS else "stalled")
        assert found.reason == cause
        assert re.fullmatch(r"(Stalled at|Diverged to) f = \S+: .+\. .+\.", found.message)
        assert len(re.split(r" \d+ of \d+ calls failed", found.message)[0]) < 130
        assert found.fun <= f(np.array(start, float))


def test_pure_noise_is_no_minimum():
    rng = np.random.default_rng(0)
    for seed in range(10):
        assert not gftui.minimize(lambda x: rng.standard_normal(), [0, 0], seed=seed).success


def test_the_other_variables_are_still_minimised_beside_a_wall():
    found = gftui.minimize(CAUSES["edge of NaN"][0], [0, 0, 0])
    assert found.x == pytest.approx([0.5, 1, 1], abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_success_on_random_kinked_functions_is_true(seed):
    rng = np.random.default_rng(seed)
    n = 2 + seed % 3
    matrix, norm = rng.standard_normal((n + 1, n)) * np.geomspace(1, 30, n), (1, np.inf)[seed % 2]
    for budget in (100, 300, 4000):
        found = gftui.minimize(lambda x: np.linalg.norm(matrix @ (x - 1), norm), np.zeros(n), budget=budget)
        assert found.fun < 1e-5 or not found.success
    assert found.success


def test_a_way_down_that_no_straight_line_follows_is_not_missed():
    # Peano's function rises along every line through the origin, and falls between two parabolas.
    for seed in range(5):
        found = gftui.minimize(lambda x: (x[1] - x[0] ** 2) * (x[1] - 2 * x[0] ** 2), [0, 0], seed=seed)
        assert not found.success


@pytest.mark.parametrize("seed", range(40))
def test_wild_functions_at_wild_scales_keep_to_bounds_and_budget(seed):
    rng = np.random.default_rng(seed)
    n, scale, height = rng.integers(1, 5), *10.0 ** rng.choice([0, 0, 9, -9, 300, -300], 2)
    inner, outer = rng.choice([np.abs, np.square, np.exp, np.floor, np.sign, np.tanh, np.sin, np.negative], 2)
    matrix, start = rng.standard_normal((n, n)), rng.standard_normal(n) * scale
    lower, upper = start + [[-scale], [scale]] * rng.choice([0, 1e-14, 1, 5, np.inf], (2, n))
    calls = []

    def f(x):
        calls.append(x)
        failed = len(calls) > 1 and rng.random() < 0.2 * (seed % 2)
        return math.nan if failed else height * np.tanh(outer(inner(matrix @ (x / scale)).sum()) / 100)

    found = gftui.minimize(f, start, bounds=list(zip(lower, upper, strict=True)), budget=400)
    points = np.array([*calls, found.x])
    assert len(calls) <= 400 and math.isfinite(found.fun)
    assert (lower <= points).all() and (points <= upper).all()


def test_the_walls_of_a_corner_are_not_taken_for_rounding():
    def f(x):
        return 1e10 if 2 * abs(x[0] - 81.23295968346252) + 8.213923371481892 > x[1] else 132 * np.log(x[1])

    found = gftui.minimize(f, [77.12599799772158, 38.523300612250075], seed=660)
    assert not found.success or found.fun == pytest.approx(132 * np.log(8.213923371481892), abs=1e-3)
