"""jacobian, hessian and check_gradient, against sympy and closed forms."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp

import gftui

a, b, c = SYMBOLS = sp.symbols("a b c")
FORMULAS = [
    sp.exp(a) * sp.sin(b) + c**2 * a,
    sp.log(1 + a * a + b * b),
    a * b * c,
    sp.sqrt(c + 3) / (2 + b * b),
    100 * (b - a * a) ** 2 + (1 - a) ** 2 + sp.exp(-c * b),
]
_outputs = sp.lambdify([SYMBOLS], FORMULAS)
exact_jacobian = sp.lambdify([SYMBOLS], sp.Matrix(FORMULAS).jacobian(SYMBOLS))
EXACT_HESSIANS = [sp.lambdify([SYMBOLS], sp.hessian(formula, SYMBOLS)) for formula in FORMULAS]
X = np.array([0.4, -0.7, 1.3])


def outputs(p):
    with np.errstate(all="ignore"):
        return np.array(_outputs(p))


def printed(values):
    return np.array([float(f"{value:.6g}") for value in values])


# How the outputs are spoilt, and the relative error that a Jacobian and a Hessian may then have.
CONDITIONS = {
    "smooth": (lambda y, rng: y, 1e-9, 1e-7),
    "printed": (lambda y, rng: printed(y), 1e-3, 1e-2),
    "printed less data": (lambda y, rng: printed(y) - math.pi / 7, 1e-3, 1e-2),
    "float32": (lambda y, rng: y.astype("f4").astype(float), 1e-4, 3e-3),
    "noisy": (lambda y, rng: y + 1e-6 * rng.standard_normal(len(y)), 1e-3, 1e-2),
    "relative noise": (lambda y, rng: y * (1 + 1e-6 * rng.standard_normal(len(y))), 1e-3, 1e-2),
}


def assert_honest(results, truths, tolerance):
    pairs = list(zip(results, truths, strict=True))
    misses = np.array([abs(found.value - truth) for found, truth in pairs])
    bars = np.array([found.error + 1e-15 * abs(truth) for found, truth in pairs])
    assert (misses <= bars).mean() >= 0.95
    assert (misses <= 10 * bars).all()
    assert np.mean([found.status == "ok" for found in results]) >= 0.95
    return all(
        np.linalg.norm(found.value - truth) <= tolerance * np.linalg.norm(truth) for found, truth in pairs
    )


@pytest.mark.parametrize("condition", CONDITIONS)
def test_error_bars_hold_and_values_are_accurate(condition):
    (spoil, first, second), rng = CONDITIONS[condition], np.random.default_rng(1)
    points = rng.uniform(-1.5, 1.5, (len(FORMULAS), 3))
    found = [gftui.jacobian(lambda p: spoil(outputs(p), rng), x) for x in points]
    assert assert_honest(found, map(exact_jacobian, points), first)
    found = [
        gftui.hessian(lambda p, k: spoil(outputs(p), rng)[k], x, args=(k,)) for k, x in enumerate(points)
    ]
    assert assert_honest(found, [exact(x) for exact, x in zip(EXACT_HESSIANS, points, strict=True)], second)


@pytest.mark.parametrize("spoil", [np.array, printed])
def test_calls_are_shared_between_outputs_and_entries(spoil):
    times = np.linspace(0, 3, 40)
    found = gftui.jacobian(
        lambda p: spoil(p[0] * np.exp(-p[1] * times) + np.sin(p[2] * times)), [2, 0.7, 1.1]
    )
    assert found.value.shape == (40, 3) and found.evaluations <= 20 * 3
    assert gftui.hessian(lambda p: spoil(outputs(p))[0], X).evaluations <= 10 * (9 + 3)


@pytest.mark.parametrize("spoil", [np.array, printed])
def test_scales_that_differ_hugely(spoil):
    units, sizes = np.array([1e-9, 1, 1e7]), np.array([1e-20, 1, 1e15, 1e3, 1e-4])
    found = gftui.jacobian(lambda p: spoil(sizes * outputs(p / units)), X * units)
    np.testing.assert_allclose(found.value * units / sizes[:, None], exact_jacobian(X), rtol=1e-3, atol=1e-4)
    curved = gftui.hessian(lambda p: spoil(outputs(p / units))[0], X * units)
    np.testing.assert_allclose(curved.value * np.outer(units, units), EXACT_HESSIANS[0](X), atol=1e-2)


@pytest.mark.parametrize("lower", [None, 1e-9])
def test_a_number_near_zero_is_not_taken_for_a_small_scale(lower):
    found = gftui.jacobian(
        lambda p: [math.exp(p[0]) - 1 + p[0], p[1]], [1e-9, 1], bounds=[(lower, None), (0, 2)]
    )
    np.testing.assert_allclose(found.value, [[2, 0], [0, 1]], atol=1e-8)


@pytest.mark.parametrize("noise", [0, 1e-5])
def test_an_output_that_ignores_a_variable_has_slope_zero(noise):
    rng = np.random.default_rng(0)
    found = gftui.jacobian(
        lambda p: np.array([math.sin(p[0]), p[1] ** 2, 1]) + rng.normal(0, noise, 3), [1, 2, 3]
    )
    ignored = ~np.diag([True, True, False])
    assert (found.status == "ok").all() and (abs(found.value) <= found.error)[ignored].all()
    assert found.error[:2].max() < max(100 * noise, 1e-9)


@pytest.mark.parametrize(
    "spoil", [printed, lambda y: y * np.random.default_rng(y.view("u8")).normal(1, 1e-6, 2)]
)
def test_an_output_that_vanishes_keeps_its_relative_noise(spoil):
    found = gftui.jacobian(lambda p: spoil(np.array([p[0] * p[1] - 6, p[0] ** 2 - 4])), [2, 3])
    assert (abs(found.value - [[3, 2], [4, 0]]) <= found.error).all() and found.error.max() < 1e-2


def test_stairs_under_a_smooth_term_are_rounding_for_every_variable():
    found = [gftui.jacobian(lambda p: printed(outputs(p)) + 0.01 * p @ p, x) for x in (X, -X)]
    assert assert_honest(found, [exact_jacobian(x) + 0.02 * x for x in (X, -X)], 1e-3)


def test_only_the_kinked_entries_of_a_jacobian_say_so():
    found = gftui.jacobian(lambda p: [abs(p[0] - 1) + p[1], p[0] * p[1], float(p[1] > 2)], [1, 2])
    assert found.status.tolist() == [["kink", "ok"], ["ok", "ok"], ["ok", "unreliable"]]
    assert found.error[0, 0] == pytest.approx(1) and found.value[1] == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("f", "kinks"),
    [
        (lambda p: abs(p[0]) + p[1] ** 2, [[True, True], [True, False]]),
        (lambda p: max(p[0], 0) ** 2 + p[0] + p[1] ** 2, [[True, True], [True, False]]),
        (lambda p: max(p[0], 0) ** 2 + p[1] ** 2, [[True, True], [True, False]]),
        (lambda p: abs(p[0] * p[1]) + p[0] ** 2 + p[1] ** 2, [[False, True], [True, False]]),
    ],
)
def test_a_hessian_that_does_not_exist_is_not_ok(f, kinks):
    found = gftui.hessian(f, [0, 0])
    assert (found.status != "ok").tolist() == kinks and found.value[1, 1] == pytest.approx(2)


def test_no_call_leaves_the_bounds():
    bounds = [(X[0], None), (None, X[1] + 1e-7), (1.2, 1.4)]

    def inside(p):
        assert p[0] >= X[0] and p[1] <= X[1] + 1e-7 and 1.2 <= p[2] <= 1.4
        return outputs(p)

    assert assert_honest([gftui.jacobian(inside, X, bounds=bounds)], [exact_jacobian(X)], 1e-8)
    curved = gftui.hessian(lambda p: inside(p)[0], X, bounds=bounds)
    assert assert_honest([curved], [EXACT_HESSIANS[0](X)], 1e-6)


def test_a_huge_point_overflows_nothing():
    found = gftui.hessian(lambda p: p[0] + p[1] ** 2 * 1e300, [1e300, 1])
    assert found.value[1, 1] == pytest.approx(2e300)


def test_a_rounded_cost_that_never_moves_has_an_error_bar_that_says_so():
    found = gftui.hessian(lambda p: printed([1e12 - 2e6 + p[0] ** 2])[0], [1])
    assert abs(found.value - 2) <= found.error


def test_a_fixed_variable_is_unreliable_and_spoils_no_other():
    bounds = [(2, 2), (None, None)]
    found = gftui.hessian(lambda p: p[0] * p[1] ** 3, [2, 1], bounds=bounds)
    assert (found.status == "ok").tolist() == [[False, False], [False, True]]
    assert found.value[1, 1] == pytest.approx(12)
    assert gftui.jacobian(lambda p: p**2, [2, 1], bounds=bounds).status[1].tolist() == ["unreliable", "ok"]


@pytest.mark.parametrize("fails", [lambda p, rng: rng.random() < 0.15, lambda p, rng: p[0] > X[0]])
def test_failing_calls_are_worked_around(fails):
    rng = np.random.default_rng(2)

    def f(p):
        if (p != X).any() and fails(p, rng):
            raise ValueError
        return outputs(p)

    found, curved = gftui.jacobian(f, X), gftui.hessian(lambda p: f(p)[0], X)
    assert found.exceptions["ValueError"] == found.failed_calls > 0
    assert assert_honest([found], [exact_jacobian(X)], 1e-8)
    assert assert_honest([curved], [EXACT_HESSIANS[0](X)], 1e-6)


@pytest.mark.parametrize("budget", [1, 2, 9, 15, 25, 40, 55, 70])
def test_a_budget_is_kept_and_what_it_cuts_short_is_not_ok(budget):
    pairs = [
        (gftui.jacobian(outputs, X, budget=budget), exact_jacobian(X)),
        (gftui.hessian(lambda p: outputs(p)[0], X, budget=budget), EXACT_HESSIANS[0](X)),
    ]
    for found, truth in pairs:
        assert found.evaluations <= budget
        assert (abs(found.value - truth) <= found.error + 1e-14)[found.status == "ok"].all()


def test_probes_come_in_batches():
    batches = []

    def f(rows):
        batches.append(len(rows))
        return np.sin(rows) * rows[:, :1]

    x = np.linspace(0.5, 1.5, 10)
    found = gftui.jacobian(f, x, vectorized=True)
    assert len(batches) < found.evaluations / 8
    with ThreadPoolExecutor(2) as executor:
        threaded = gftui.jacobian(lambda p: np.sin(p) * p[0], x, executor=executor)
    np.testing.assert_allclose(threaded.value, found.value, atol=1e-10)
    batches.clear()
    assert gftui.hessian(lambda rows: f(rows).sum(axis=1), x, vectorized=True).evaluations > 20 * len(batches)


def test_outputs_may_be_named_or_one_number():
    found = gftui.jacobian(lambda p: {"lift": p[0] * p[1], "r": [p[0], 3 * p[1]]}, [2, 5])
    assert found.output_names == ("lift", "r[0]", "r[1]")
    np.testing.assert_allclose(found.value, [[5, 2], [1, 0], [0, 3]], atol=1e-10)
    assert gftui.jacobian(lambda p: p[0] ** 2, 3).value.round(9).tolist() == [[6]]


def test_a_hessian_needs_one_number():
    with pytest.raises(gftui.FunctionError, match="2 numbers"):
        gftui.hessian(lambda p: p, [1, 2])


def cost(p):
    return outputs(p)[0]


@pytest.mark.parametrize("f", [cost, lambda p: printed(outputs(p))[0]])
@pytest.mark.parametrize(
    ("slip", "wrong", "hint"),
    [
        (lambda g: g, (), "agrees"),
        (lambda g: g * [1, -1, 1], (1,), "The sign is wrong"),
        (lambda g: g * [1, 1, 2], (2,), "2 times too large"),
        (lambda g: g * [-1 / 3, 1, 1], (0,), "3 times too small, with the wrong sign"),
        (lambda g: g * [0, 1, 1], (0,), "Is a term missing"),
        (lambda g: g[[1, 0, 2]], (0, 1), "the slope of [1]"),
        (lambda g: g * [1, 1.002, 1], (1,), "error bars."),
        (lambda g: g * [1, math.nan, 1], (1,), "not a finite number"),
    ],
)
def test_a_check_names_the_mistake(f, slip, wrong, hint):
    check = gftui.check_gradient(f, lambda p: slip(exact_jacobian(p)[0]), X)
    assert (check.wrong, check.ok, bool(check)) == (wrong, not wrong, not wrong) and hint in str(check)


@pytest.mark.parametrize(
    ("f", "gradient", "more"),
    [
        (lambda p: abs(p[0] - 1) + p[1], [0, 1], {}),
        (lambda p: float(p[0] > 1) + p[1], [0, 1], {}),
        (lambda p: round(1e-6 * p[0] + p[1], 4), [-1e-6, 1], {}),
        (lambda p: p[0] + p[1], [1, 1], {"budget": 3}),
    ],
)
def test_a_check_that_cannot_tell_is_not_ok(f, gradient, more):
    check = gftui.check_gradient(f, lambda p: gradient, [1, 2], **more)
    assert not check.ok and not check.wrong and 0 in check.undecided and "cannot tell" in str(check)


def test_a_slope_outside_both_sides_of_a_kink_is_wrong():
    assert gftui.check_gradient(lambda p: abs(p[0]), lambda p: 2, [0]).wrong == (0,)


def test_a_right_gradient_passes_at_a_minimum_and_with_an_idle_variable():
    check = gftui.check_gradient(lambda p, k: k * (p[0] - 1) ** 2, lambda p, k: [0, 0], [1, 5], args=(3,))
    assert check.ok and "check another point" in str(check)


@pytest.mark.parametrize(("returned", "error"), [([1], "1 numbers, but x has 2"), (None, "not real numbers")])
def test_a_gradient_of_the_wrong_shape_is_an_error(returned, error):
    with pytest.raises(gftui.FunctionError, match=error):
        gftui.check_gradient(sum, lambda p: returned, [1, 2])


def test_the_bottom_of_a_printed_bowl_has_a_slope_that_can_be_checked():
    check = gftui.check_gradient(lambda p: float(f"{1 + p @ p:.6g}"), lambda p: 2 * p, [0, 1])
    assert check.ok and check.error[0] < 1e-3


def test_a_ripple_that_one_variable_takes_for_noise_gives_the_other_no_sure_trend():
    def humps(p):
        return float(f"{(math.sin(20 * p[0]) * math.sin(20 * p[1])) ** 2 + 0.05 * (p @ p):.6g}")

    x, y = -551.4687, -535.2652
    found = gftui.hessian(humps, [x, y])
    exact = 800 * math.sin(20 * x) ** 2 * math.cos(40 * y) + 0.1
    assert found.status[1, 1] != "ok" or abs(found.value[1, 1] - exact) <= found.error[1, 1]
