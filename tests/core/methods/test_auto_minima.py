"""Problems that have a minimum: `auto` is to find it, say so, and leave budget unspent."""

import math

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen

import gftui

START = [-1.2, 1.0]
SEEDS = range(3)


def sphere(x):
    return float(np.sum((x - 1) ** 2))


def noisy(f, seed, absolute=0.0, relative=0.0):
    rng = np.random.default_rng([7, seed])
    return lambda x: (value := f(x)) + (absolute + relative * abs(value)) * rng.standard_normal()


def rotation(n, condition, rng):
    return np.linalg.qr(rng.standard_normal((n, n)))[0] * np.geomspace(1, math.sqrt(condition), n)


# The function, its start, its minimiser, and how near to come.
KNOWN = {
    "rosenbrock": (rosen, START, [1, 1], 1e-7),
    "already there": (sphere, [1, 1], [1, 1], 1e-9),
    "quartic": (lambda x: x[0] ** 4, [1], [0], 1e-6),
    "large offset": (lambda x: sphere(x) + 1e9, [0, 0, 0], [1, 1, 1], 2e-3),
    "huge values": (lambda x: 1e200 * rosen(x), START, [1, 1], 1e-7),
    "tiny values": (lambda x: 1e-200 * rosen(x), START, [1, 1], 1e-7),
    "tiny start": (sphere, [1e-12, 1e-20], [1, 1], 1e-7),
    "huge start": (sphere, [1e12, -1e9], [1, 1], 1e-7),
    "narrow, far from zero": (lambda x: np.cosh(x[0] - 1.7e9) + x[1] ** 2, [1.7e9 + 3, 1], [1.7e9, 0], 1e-2),
    "rounded": (lambda x: round((x[0] - 2) ** 2, 6), [0], [2], 1e-3),
    "rounded valley": (lambda x: round(rosen(x), 6), START, [1, 1], 1e-2),
    "four digits": (lambda x: float(f"{sphere(x) + 1:.4g}"), [4, -3], [1, 1], 0.03),
    "integers": (lambda x: int(100 * sphere(x)), [4, -3], [1, 1], 0.1),
    "float32": (lambda x: rosen(x.astype(np.float32)), START, [1, 1], 1e-4),
    "kink": (lambda x: abs(x[0] - 0.3), [1], [0.3], 1e-6),
    "ridge": (lambda x: 100 * abs(x[0] - x[1]) + abs(x[0] + x[1] - 2), [3, 3], [1, 1], 1e-5),
    "lasso": (lambda x: sphere(x) + np.abs(x) @ [3, 1], [1, 2], [0, 0.5], 1e-4),
    "ripple": (lambda x: rosen(x) + 1e-4 * np.sin(1e6 * x).sum(), START, [1, 1], 0.1),
    "plateau": (lambda x: 1 - np.exp(-x @ x), [5, 5], [0, 0], 1e-6),
    "region of NaN": (lambda x: x[0] - math.log(x[0]) + x[1] ** 2, [10, 1], [1, 0], 1e-6),
    "start beside NaN": (lambda x: sphere(x) if x[0] >= 0 else math.nan, [0, 0], [1, 1], 1e-7),
}


@pytest.mark.parametrize("name", KNOWN)
def test_reaches_the_minimiser_and_stops(name):
    f, start, minimiser, distance = KNOWN[name]
    for seed in SEEDS:
        with np.errstate(over="ignore"):
            found = gftui.minimize(f, start, budget=5000, seed=seed)
        assert found.success, found.message
        assert np.abs(found.x - minimiser).max() < distance
        assert found.nfev < 1500
        assert found.fun == f(found.x)


@pytest.mark.parametrize("scales", [(1e6, 1e-6), (1e9, 1e-9), (1e-10, 1)])
@pytest.mark.parametrize("start", [START, [0, 0]])
def test_badly_scaled_variables(scales, start):
    found = gftui.minimize(lambda x: rosen(x / scales), np.multiply(start, scales))
    assert found.success
    assert found.x / scales == pytest.approx([1, 1], abs=1e-5)


@pytest.mark.parametrize("n", [2, 30])
def test_leaves_a_saddle_that_no_axis_shows(n):
    # Along x₁ = x₂ = t this is 4t⁴ − t², whose least is −1/16.
    found = gftui.minimize(lambda x: x @ x - 3 * x[0] * x[1] + (x @ x) ** 2, np.zeros(n))
    assert found.fun == pytest.approx(-1 / 16)


def test_leaves_a_degenerate_saddle_and_one_in_a_corner():
    assert gftui.minimize(lambda x: x.prod() + (x**4).sum(), [0, 0, 0]).fun == pytest.approx(-1 / 256)
    corner = gftui.minimize(lambda x: x @ x - 3 * x[0] * x[1], [0, 0], bounds=[(0, 1)] * 2)
    assert corner.x.tolist() == [1, 1]


def test_comes_back_from_a_plateau_where_a_rate_has_saturated():
    t = np.arange(1.0, 8)
    y = 200 * (1 - np.exp(-0.5 * t))
    found = gftui.minimize(lambda b: np.sum((b[0] * (1 - np.exp(-b[1] * t)) - y) ** 2), [1, 80])
    assert found.success
    assert found.x == pytest.approx([200, 0.5])


def test_a_line_of_minimisers_counts_as_a_minimum():
    found = gftui.minimize(lambda x: (x.sum() - 1) ** 2, [0, 0, 3])
    assert found.success
    assert found.x.sum() == pytest.approx(1)


def test_extrapolates_along_a_curved_valley_in_fewer_calls_than_bfgs():
    def f(x):
        return (1 - x[0]) ** 2 + 1e6 * (x[1] - x[0] ** 2) ** 2

    found = gftui.minimize(f, START, budget=600)
    peer = optimize.minimize(f, START, method="L-BFGS-B", options={"maxfun": 600, "ftol": 0})
    assert found.fun < 1e-3 < peer.fun


@pytest.mark.parametrize("n", [1, 3, 10])
def test_averaging_gets_below_the_noise(n):
    for seed in SEEDS:
        found = gftui.minimize(noisy(sphere, seed, absolute=1e-3), np.full(n, -2.0), seed=seed)
        assert found.success
        assert "noise" in found.message
        assert sphere(found.x) < 1e-4


@pytest.mark.parametrize(
    ("absolute", "relative", "reached"),
    [(1e-6, 0, 1e-6), (1e-3, 0, 2e-3), (0, 1e-6, 1e-12), (0, 1e-2, 1e-12)],
)
def test_noisy_valley(absolute, relative, reached):
    for seed in SEEDS:
        found = gftui.minimize(noisy(rosen, seed, absolute, relative), START, seed=seed)
        assert found.success
        assert rosen(found.x) < reached


def test_works_round_calls_that_fail_by_chance():
    rng = np.random.default_rng(0)

    def flaky(x):
        if x.tolist() != START and rng.random() < 0.1:
            raise RuntimeError("lost")
        return rosen(x)

    for seed in SEEDS:
        found = gftui.minimize(flaky, START, seed=seed)
        assert found.success
        assert found.x == pytest.approx([1, 1])


@pytest.mark.parametrize("seed", range(24))
def test_random_boxes_agree_with_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    n, deviation = [1, 2, 3, 5, 9, 22][seed % 6], 1e-4 * (seed >= 12)
    matrix, target = rotation(n, 1e3, rng).T, 2 * rng.standard_normal(n)
    lower, upper = -rng.uniform(0, 2, n), rng.uniform(0.01, 2, n)
    lower[rng.random(n) < 0.2] = -np.inf
    scales = 10 ** rng.uniform(-4, 4, n)
    least = 2 * optimize.lsq_linear(matrix, matrix @ target, (lower, upper), method="bvls", tol=1e-14).cost
    start = np.clip(2 * rng.standard_normal(n), lower, upper) * scales
    lower, upper = lower * scales, upper * scales

    def f(x):
        assert (lower <= x).all() and (x <= upper).all()
        return float(np.sum((matrix @ (x / scales - target)) ** 2))

    found = gftui.minimize(noisy(f, seed, deviation), start, bounds=list(zip(lower, upper, strict=True)))
    assert found.success
    assert f(found.x) - least < 1e-8 * (1 + least) + 3 * deviation


@pytest.mark.parametrize("seed", range(4))
def test_six_printed_digits_cost_few_calls_of_a_small_budget(seed):
    def f(x):
        return float(f"{(np.cumsum(x - [1, 2, 3]) ** 2).sum():.6g}")

    assert gftui.minimize(f, [4.3, -1.7, 5.1], budget=40, seed=seed).fun < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_the_last_calls_confirm_a_flat_minimum_in_place_of_adding_digits(seed):
    def powell(x):
        a, b, c, d = x
        return (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4

    found = gftui.minimize(powell, [3, -1, 0, 1], budget=500, seed=seed)
    assert found.success and found.fun < 1e-8


@pytest.mark.parametrize("seed", range(8))
def test_rounding_that_stays_as_the_cost_falls_is_measured_in_time(seed):
    found = gftui.minimize(
        lambda x: (((x - [0.25, -1.16]) ** 2).sum() + 79.48) - 79.48, [3.2, 1.7], seed=seed
    )
    assert found.success and found.nfev < 250
