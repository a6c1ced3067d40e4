"""Slopes that tiny steps get wrong, because terms cancel or rounding hides them. Truths are Taylor series."""

import math
from math import cos, cosh, exp, log, sin, sqrt, tan, tanh

import numpy as np
import pytest

import gftui


def quotient(f, limit=0.0):
    return lambda x: f(x) if x else limit


versine_ratio = quotient(lambda x: (1 - cos(x)) / x)
RIGHT = (0, None)

# The function, x, its bounds and the slope.
CANCELLING = {
    "flat at tiny steps": (versine_ratio, 0, None, 0.5),
    "flat at tiny steps, at a bound": (versine_ratio, 0, RIGHT, 0.5),
    "stairs that line up with hundredths": (lambda x: versine_ratio(1.26 * x), 0, None, 0.63),
    "x at the edge of its stair": (lambda x: (x - sin(x)) / x**2, -1.89e-7, None, 1 / 6),
    "a stair that follows a pole": (versine_ratio, 1.5e-8, None, 0.5),
    "a stair with room on one side": (quotient(lambda x: (sqrt(1 + x * x) - 1) / x), 1.12e-7, RIGHT, 0.5),
    "a stair beside the edge of the domain": (lambda x: (1 - cos(x)) / sqrt(x) ** 2, 1.5e-8, None, 0.5),
    "a smooth term shows alone": (lambda x: versine_ratio(x) + 3 * x, 0, None, 3.5),
    "away from 0": (lambda x: versine_ratio(x - 2.5) + 62.7 * (x - 2.5), 2.5, None, 63.2),
    "a noisy first stair": (
        lambda x: quotient(lambda u: (cosh(u) - 1) / u)(x - 2.5) + exp(x - 2.5),
        2.5,
        None,
        1.5,
    ),
    "a leap past the stairs": (
        lambda x: quotient(lambda u: (exp(u) - 1 - u) / u)(x - 1) + 57.9 * (x - 1),
        1,
        None,
        58.4,
    ),
    "stairs a few floats wide": (lambda x: (exp(x) - 1) / x, 1.32e-14, None, 0.5),
    "stairs too wide for the first try": (lambda x: versine_ratio(0.00435 * x), 3.4252873e-6, None, 0.002175),
    "a small scale": (quotient(lambda x: log(1 + (907 * x) ** 2) / (907 * x)), 4e-13, None, 907),
    "second order, which jumps at x": (quotient(lambda x: (1 - cos(x)) / x**2, 0.5), 0, None, 0),
    "second order, with loud noise": (quotient(lambda x: (exp(x) - 1 - x) / x**2, 0.5), 0, None, 1 / 6),
    "second order, with a huge f(x)": (lambda x: (x - log(1 + x)) / x**2, 8.7e-15, None, -1 / 3),
    "second order, flat but for its noise": (
        lambda x: versine_ratio(23.44 * x) / (23.44 * x),
        -1.2948e-9,
        None,
        0,
    ),
    "third order, flat but for its noise": (
        lambda x: (0.02776 * x - sin(0.02776 * x)) / (0.02776 * x) ** 3,
        7.17939e-6,
        None,
        0,
    ),
    "stairs that pass for a ripple further out": (
        lambda x: (0.00484 * x - sin(0.00484 * x)) / (0.00484 * x) ** 2,
        -4.462809917355373e-6,
        None,
        0.00484 / 6,
    ),
    "a wide stair past the first jump": (
        lambda x: (sqrt(1 + (1.54 * x) ** 2) - 1) / (1.54 * x),
        -8.181818181818181e-8,
        None,
        0.77,
    ),
    "a difference of poles": (quotient(lambda x: 1 / x - 1 / tan(x)), 0, None, 1 / 3),
    "rounded plus a parabola, at a bound": (lambda x: round(tanh(x), 7) + 2 * x * x, 0, (0, 1), 1),
    "rounded plus a cubic": (lambda x: round(sin(x), 6) + x**3, 0, None, 1),
    "stairs between two far-apart steps": (lambda x: round(tanh(x), 4) + 38.9 * sin(x), 0, (0, 1), 39.9),
}


@pytest.mark.parametrize("name", CANCELLING)
def test_larger_steps_find_the_slope_that_tiny_ones_lose(name):
    f, x, bounds, slope = CANCELLING[name]
    found = gftui.derivative(f, x, bounds=bounds)
    assert found.status == "ok"
    assert abs(found.value - slope) <= found.error < 0.02 * (abs(slope) or 1)


NARROW = {
    "a bump": (lambda x: 2.39 * x * exp(-((x / 4e-7) ** 2)) + sin(x), 0, None, 3.39),
    "a resonance": (lambda x: x / (1 + (x / 1e-8) ** 2) + x, 0, None, 2),
    "a dead zone": (lambda x: x if abs(x) > 1e-6 else 0.0, 0, None, 0),
    "a rounded corner at a bound": (lambda x: math.hypot(x, 2e-7) + x, 0, RIGHT, 1),
    "a pole": (lambda x: 1 / x, 1e-7, None, -1e14),
    "a ripple": (lambda x: x * x + 8e-8 * sin(1e10 * x), 0, None, 800),
    "a kink with rounding beyond it": (lambda x: round(max(x - 1e-7, 0), 12), 0, RIGHT, 0),
}


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_feature_keeps_its_own_slope(name):
    f, x, bounds, slope = NARROW[name]
    found = gftui.derivative(f, x, bounds=bounds)
    assert found.status == "ok"
    assert abs(found.value - slope) <= found.error < (1e-3 * abs(slope) or 0.1)


FLAT = {
    "1.0": (lambda x: round(exp(x / 1e7), 6), 1e-7),
    "0.5": (lambda x: round(0.5 + x / 60, 1), 1 / 60),
    "0": (lambda x: round(x / 1e5, 4), 1e-5),
    "three decimals": (lambda x: round(0.731 + x / 5e3, 3), 2e-4),
    "significant digits": (lambda x: float(f"{1200 + 20 * x:.2g}"), 20),
    "float32": (lambda x: np.float32(1 + 1e-9 * x), 1e-9),
    "float16": (lambda x: np.float16(0.7002 + 1e-5 * x), 1e-5),
    "rounded, then scaled": (lambda x: 3 * round(0.1 + x / 1e4, 3), 3e-4),
    "one jump in sight": (lambda x: 3 * round(x / 1.64e6, 6), 3 / 1.64e6),
}


@pytest.mark.parametrize("name", FLAT)
def test_the_bar_of_a_flat_function_covers_what_rounding_hides(name):
    f, slope = FLAT[name]
    found = gftui.derivative(f, 1.2)
    assert found.status == "ok" and abs(found.value - slope) <= found.error


def test_a_flat_value_with_all_its_digits_has_a_narrow_bar():
    assert gftui.derivative(lambda x: math.pi, 1).error < 1e-13


def test_each_variable_of_a_gradient_is_checked():
    found = gftui.gradient(lambda p: versine_ratio(p[0]) + round(exp(p[1] / 1e7), 6) + 2 * p[2], [0, 1, 0])
    assert found.status == ("ok",) * 3
    assert (abs(found.value - [0.5, 1e-7, 2]) <= found.error).all() and found.error[0] < 1e-6


def test_a_curved_function_needs_no_second_stencil():
    assert gftui.derivative(lambda x: log(x - 1), 1.000001).evaluations <= 17 + 12  # and a wide grid


def test_two_calls_show_that_a_tiny_x_is_the_scale_of_f():
    assert gftui.derivative(lambda x: exp(1e6 * x), 1e-6).evaluations <= 17
