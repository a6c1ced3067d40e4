"""An input for each special case, whose answer is wrong, vaguer or dearer without it.

Each formula is read twice: as a black box, and in 600-digit arithmetic without its noise and rounding,
which gives the true slope.
"""

import itertools
import math
import random
from math import inf
from typing import NamedTuple

import mpmath
import numpy as np
import pytest

import gftui


def noisy(f, level, seed=0):
    rng = random.Random(seed)
    return lambda x: f(x) + rng.gauss(0, level)


def relatively_noisy(f, level, seed):
    rng = random.Random(seed)
    return lambda x: f(x) * rng.gauss(1, level)


def failing(f, share, seed):
    rng, calls = random.Random(seed), itertools.count()
    return lambda x: f(x) if next(calls) == 0 or rng.random() > share else math.nan


def with_outlier(f, call, size):
    calls = itertools.count()
    return lambda x: f(x) + size * (next(calls) == call)


SPOILERS = {
    "round": round,
    "single": lambda value: float(np.float32(value)),
    "figures": lambda value, count: float(f"{value:.{count}g}"),
    **{spoiler.__name__: spoiler for spoiler in (noisy, relatively_noisy, failing, with_outlier)},
}
BLACK_BOX = vars(math) | SPOILERS
EXACT = vars(mpmath) | dict.fromkeys(SPOILERS, lambda clean, *_: clean)


def read(formula, names):
    return eval(formula if "lambda" in formula else f"lambda x: {formula}", dict(names))


def true_slope(formula, x, side):
    with mpmath.workdps(600):
        f, x, step = read(formula, EXACT), mpmath.mpf(x), side * mpmath.mpf("1e-300")
        return float((f(x + step) - f(x)) / step)


class Case(NamedTuple):
    formula: str
    x: float
    status: str
    error: float  # the widest error bar allowed
    calls: int  # the most allowed
    bounds: tuple[float, float] = (-inf, inf)
    budget: int | None = None


CASES = {
    "wide stairs on a slope may be the shape of f": Case("floor(x) + 0.3*x", 13.713, "unreliable", inf, 59),
    "a triple root, where all terms of the error vanish": Case("(x - 4.1)**3", 4.1, "ok", 1e-35, 43),
    "bounds too narrow to show a rounded slope": Case(
        "figures(sin(x), 3)", 0.3, "unreliable", inf, 9, bounds=(0.29999999999985, 0.3)
    ),
    "flat to double precision up to a nearby rise": Case(
        "max(x - 1.81000016, 0)**2 + 1", 1.81, "ok", 1e-08, 39
    ),
    "repeated values give the unit of rounding": Case("figures(x*x, 6)", -1.757, "ok", 3e-05, 26),
    "the first step fits between narrow bounds": Case(
        "exp(x)", 1.3, "ok", 3, 9, bounds=(1.299999999999958, 1.3)
    ),
    "a small x that is the scale of f": Case("x**1.5", 5.831e-06, "ok", 1e-15, 17),
    "a flat pair of probes is not filled in on a short budget": Case(
        "figures(x**3-2*x, 5)", 2.62, "unreliable", 0.3, 21, budget=19
    ),
    "failed calls do not make float32 look smooth": Case(
        "failing(lambda x: single(sqrt(x)), 0.3, 4)", 2.095, "ok", 1e-05, 50
    ),
    "cancellation that leaves some rises at zero": Case("1 - cos(x)", 0.00124, "ok", 1e-13, 19),
    "a cubic term near a quadruple root is not noise": Case(
        "(x - 3.22)**4", 3.2200002000000003, "ok", 1e-27, 13
    ),
    "no cubic term is guessed at a minimum": Case("abs(x - 0.9)**4", 0.9, "ok", 1e-35, 48),
    "the rounding of cancelled terms shows in the last bits": Case(
        "(1 + x)**2 - 1", 0.000498, "ok", 1e-13, 17
    ),
    "a parabola at its root needs one stencil": Case("x*x", 0.0, "ok", 1e-23, 10, bounds=(-inf, 0.0)),
    "a stencil at the resolution of x is not shrunk": Case(
        "x**3-2*x + 0.1*abs(x + 1.898)", -1.898, "kink", 1, 39
    ),
    "a line on a large constant, whose five points understate the noise": Case(
        "1.6e-05*x + 6.1", 4.3, "ok", 3e-16, 19
    ),
    "a smaller stencil that goes flat is left out": Case("single((x - 0.99)**4)", 0.99, "ok", 1e-13, 38),
    "a kink whose residual falls at every scale": Case("exp(-abs(x - 1.0))", 1.0, "kink", 10, 37),
    "noise that vanishes with f": Case("figures((x - 1.4)**4, 6)", 1.4, "ok", 3e-36, 45),
    "an infinite slope where f does not vanish": Case("cos(x) + sqrt(x)", 0.0, "unreliable", inf, 43),
    "a jump at x is not noise": Case("x**2.5 + 0.03*(x > 1.5)", 1.5, "unreliable", inf, 44),
    "an infinite slope with values on one side only": Case(
        "atan(x) + sqrt(x - 2.408)", 2.408, "unreliable", inf, 38
    ),
    "a plateau is left only as far as the bounds allow": Case(
        "figures(cos(x), 4)", 2.0, "ok", 3, 18, bounds=(1.9976, 2.0)
    ),
    "a constant is crossed in a few long steps": Case("0.0056", -0.16, "ok", 3e-4, 17),
    "bounds with room for too few points": Case(
        "x*exp(-x*x)", -2.4, "unreliable", inf, 11, bounds=(-2.4, -2.3999999999999924)
    ),
    "a jump of 1 is not noise, though it may be rounding": Case("float(x > -0.65)", -0.9, "ok", 3, 23),
    "a lone jump of 0.01 is rounding": Case(
        "round(x*exp(-x*x), 2)", -2.4, "unreliable", inf, 40, bounds=(-inf, -2.4)
    ),
    "a lone jump that is small next to f is rounding": Case(
        "single(0.00011*x + 1200.0)", -0.102, "unreliable", inf, 43
    ),
    "a flat value with three decimals is rounded": Case(
        "round(1.88 + 0.00096*(tanh(x)), 3)", 1.86, "ok", 0.01, 15
    ),
    "a bound close on one side leaves the other side to use": Case(
        "1/x", 0.5, "ok", 1e-08, 28, bounds=(0.499984, 0.500000000068)
    ),
    "a tiny gap between the two sides is no kink": Case(
        "round(x*exp(-x*x), 11) + 5.0*exp(x)", 2.39, "ok", 3e-08, 35
    ),
    "two sides that barely differ are no clear kink": Case(
        "relatively_noisy(lambda x: 1/sqrt(x), 0.005, 9)", 1.7e-13, "unreliable", inf, 69
    ),
    "between close bounds the central slope is the better": Case(
        "noisy(lambda x: x*x, 0.0005, 5)", 1.244, "ok", 3, 19, bounds=(1.2374, 1.2521)
    ),
    "sides that agree do not narrow the central bar": Case(
        "single(log(x))", 2.23, "ok", 0.3, 20, bounds=(2.2299962, 2.2300016)
    ),
    "a side that differs widens the central bar": Case(
        "figures(1/(1+25*x*x), 5)", 0.006, "ok", 0.01, 29, bounds=(-0.019000000000000003, inf)
    ),
    "an accurate slope near a bound is not measured again": Case(
        "x*x", -0.5, "ok", 1e-10, 23, bounds=(-inf, -0.499986)
    ),
    "a power law does not overrule a polynomial from larger steps": Case(
        "round(cos(x) + 0.002*max(x + 1.76, 0), 6)", -1.76, "kink", 0.01, 32
    ),
    "a budget that ends within the noise search": Case(
        "single(sqrt(x))", 3.9, "unreliable", inf, 8, bounds=(-inf, 3.9), budget=6
    ),
    "a budget that ends within the step search": Case(
        "log(1+exp(x))", 1.72, "unreliable", 3e-05, 7, budget=6
    ),
    "bounds one float apart": Case(
        "noisy(lambda x: x**2.5, 5e-11, 1)", 4.0, "unreliable", inf, 3, bounds=(3.9999999999999996, 4.0)
    ),
    "stairs are not sought beyond the reach": Case("float(x > 0.59)", 0.58, "ok", 3, 23),
    "one jump is not yet a staircase": Case("round(exp(x), 7) * 4.0*x", -1.721, "ok", 0.0001, 41),
    "the short step stays within one stair": Case("exp(x) - 1 - x", 0.000548, "ok", 1e-12, 49),
    "a singular point is not searched for narrow stairs": Case("abs(x - 0.4)**2.5", 0.4, "ok", 3e-23, 47),
    "a quiet second sample leaves the noise as it was": Case(
        "with_outlier(noisy(lambda x: cos(x), 4e-06), 14, 0.0004)", -0.48, "ok", 0.003, 48
    ),
    "a stair's curvature within the error bar is ignored": Case(
        "round(tanh(x), 11) * 4.0*exp(x)", -0.95, "ok", 1e-08, 43
    ),
    "a break far from x is not a stair": Case("noisy(lambda x: x**2.5, 0.06, 1)", 0.8, "ok", 3, 33),
    "noise without a plateau is not wide stairs": Case(
        "noisy(lambda x: sin(x)/x, 0.002, 5)", 4.428, "ok", 0.1, 25
    ),
    "stairs are counts only if their heights are whole": Case("single(log(x))", 8.3e147, "ok", 3e-151, 27),
    "whole numbers at a huge x are rounding": Case("single(x/7)", 1.7e26, "ok", 1e-07, 29),
    "wide stairs of any height may be the shape of f": Case("0.37*floor(2*x)", 4.413, "unreliable", inf, 27),
    "at a singular point no step goes below the noise search's": Case("abs(sin(x))", 0.0, "kink", 10, 39),
    "float32 noise grows with the value": Case("single(x*x)", 0.83, "ok", 1e-06, 25),
    "a large step cannot overrule the small ones": Case(
        "relatively_noisy(lambda x: 100*(0.052441 - x*x)**2, 5e-11, 0)", 0.229, "ok", 3e-15, 24
    ),
    "a run is extended while its error falls": Case("abs(sin(x-1.0))", 0.99997819, "ok", 3e-14, 33),
    "the even part, too, must fit a polynomial": Case(
        "figures(7.06 + 9.7e-05*(atan(x)), 7)", -0.895, "ok", 3e-05, 29
    ),
    "a one-sided misfit counts double": Case("noisy(lambda x: sqrt(x), 0.01, 4)", 3.69, "ok", 0.1, 30),
    "steps are exact beside a kink": Case("max((x-1.0),0)*exp(x-1.0)", 0.999998024, "ok", 3e-14, 31),
    "a failed point is not called again": Case(
        "failing(lambda x: single(sqrt(1+x*x)), 0.1, 7)", 2.2, "ok", 1e-05, 35
    ),
    "failed calls among good ones are no edge": Case(
        "failing(lambda x: 1/x, 0.1, 7)", 3.044, "ok", 1e-13, 27
    ),
    "a blind step aims at a tiny x first": Case("figures(sqrt(x), 6)", 1.1e-158, "ok", 3e76, 42),
    "the number of steps is limited": Case("figures(x, 4)", 9.7e-119, "ok", 0.01, 110),
    "a failed step is tried again a little smaller": Case(
        "failing(noisy(lambda x: x*x, 7e-09, 9), 0.3, 5)", 0.0, "ok", 3e-08, 59
    ),
    "a ripple limits the step": Case("x*x + 8e-08*sin(1e10*x)", 0.0, "ok", 3e-12, 73),
    "an exact line needs no more steps": Case("9.9*x + 0", 170000.0, "ok", 3e-13, 13),
    "a precise parabola is not followed far": Case("200 + x**2", 0.0, "ok", 1e-12, 17),
    "a noisy line is followed far": Case("noisy(lambda x: x, 3e-05, 3)", 1.2e-15, "ok", 0.0001, 35),
    "the bar at a kink spans the left slope's error": Case(
        "noisy(lambda x: abs(sin(x - 2.69)), 5e-10, 3)", 2.69, "kink", 10, 60
    ),
    "the bar at a kink spans the right slope's error": Case("max(x, 0)*exp(x)", 0.0, "kink", 3, 33),
    "cancellation at a larger x": Case("1 - cos(x)", 0.0481, "ok", 1e-13, 19),
    "a misfit is not regressed out if x may be exact": Case(
        "100*(1.2 - x*x)**2 + (1 - x)**2 + 4e-6*sin(7e12*x)", 0.5, "ok", 3e5, 19
    ),
    "a line across exactly 100 stairs": Case(
        "single((0.001709*x)**3 - 2*(0.001709*x))", 311.65350799572786, "ok", 1e-7, 40
    ),
    "errors that line up still show a decimal unit": Case(
        "figures(sqrt(0.08435*x), 7)", 5.596364002747708, "ok", 1e-5, 30
    ),
    "stairs seen on a short line are not forgotten": Case(
        "single(cos(single(single(0.127)*single(x))))", -14.40682993694986, "ok", 1e-4, 35
    ),
    "whole numbers on narrow stairs are rounding": Case("round(50*sin(x))", 0.3, "ok", 30, 40),
}


@pytest.mark.parametrize("name", CASES)
def test_special_case(name):
    case = CASES[name]
    f = read(case.formula, BLACK_BOX)
    found = gftui.gradient(lambda p: f(float(p[0])), [case.x], bounds=[case.bounds], budget=case.budget)
    assert 0 < found.forward_delta[0] <= found.delta[0] < inf
    assert found.status == (case.status,) and found.evaluations <= case.calls
    if case.error < inf:
        for side in (-1, 1):
            assert (
                abs(found.value[0] - true_slope(case.formula, case.x, side)) <= found.error[0] <= case.error
            )


@pytest.mark.parametrize(
    ("formula", "x", "bounds", "central", "forward"),
    [
        ("round(log(x), 7)", 1.0, (0.9999938, inf), 4e-04, 8e-04),
        ("tanh(x)", 0.0, (-inf, 0.0), 6e-14, 6e-14),
        ("1/x", 0.5, (0.499984, 0.500000000068), 7e-09, 1e-07),
    ],
)
def test_the_steps_found_near_a_bound_give_accurate_plain_differences(formula, x, bounds, central, forward):
    f, slope = read(formula, BLACK_BOX), true_slope(formula, x, 1)
    found = gftui.derivative(f, x, bounds=bounds)
    for step, back, tolerance in ((found.delta, 1, central), (found.forward_delta, 0, forward)):
        ends = [(x - back * h, x + h) for h in step * np.linspace(0.8, 1.2, 5)]
        assert np.mean([abs((f(b) - f(a)) / (b - a) / slope - 1) for a, b in ends]) < tolerance


def test_without_a_slope_the_value_is_the_widest_secant():
    found = gftui.gradient(lambda p: math.exp(p[0]), [1.0], budget=3)
    assert found.status == ("unreliable",) and found.value == pytest.approx([math.e], rel=1e-4)


@pytest.mark.parametrize("x", [0.99999812, 0.9999999047, 0.9999999428, 0.9999999806])
def test_a_square_near_one_loses_a_term_without_showing_noise(x):
    found = gftui.derivative(lambda x: math.sqrt(1 - x * x), x)
    assert abs(found.value + x / math.sqrt((1 - x) * (1 + x))) <= found.error < 1e-5 * abs(found.value)
