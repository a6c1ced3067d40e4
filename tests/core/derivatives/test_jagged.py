"""Solvers stopped at a tolerance, against the closed forms of their models."""

import math
from math import cos, exp, floor, sin

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

import gftui

TIMES = np.array([2.0, 4.0, 6.0])


def zigzag(x):
    """exp(x), give or take 5e-5, on pieces whose slopes are 0.2 off."""
    return exp(x) + 2e-4 * (abs(x / 1e-3 % 1 - 0.5) - 0.25)


@pytest.mark.parametrize("method", ["RK45", "LSODA", "BDF", "Radau"])
def test_a_jacobian_covers_the_slopes_of_an_ode_at_the_default_tolerance(method):
    def logistic(p):
        return solve_ivp(lambda t, y: p[0] * y * (1 - y / p[1]), (0, 6), [0.1], method, TIMES).y[0]

    rate, limit = 1.3, 4.0
    decay = np.exp(-rate * TIMES)
    y = limit / (1 + (limit / 0.1 - 1) * decay)
    truth = np.column_stack([y * (1 - y / limit) * TIMES, (y / limit) ** 2 * (1 - decay)])
    found = gftui.jacobian(logistic, [rate, limit], bounds=[(0.1, 10)] * 2)
    bars = abs(found.value - truth) / found.error
    assert bars.max() < (1.5 if method == "RK45" else 1)  # much of RK45's error is smooth, and does not show
    assert (found.status == "ok").all() and np.median(found.error / truth) < 0.2


@pytest.mark.parametrize("x", [0.7, 1.3, 2.1])
def test_the_bar_covers_the_slope_of_an_adaptive_integral(x):
    def integral(x):
        return quad(lambda t: math.sqrt(abs(t - x / 3)), 0, 1, epsabs=1e-4, epsrel=1e-4)[0]

    found = gftui.derivative(integral, x)
    truth = (math.sqrt(x / 3) - math.sqrt(1 - x / 3)) / 3
    assert found.status == "ok" and abs(found.value - truth) <= found.error < 0.05


@pytest.mark.parametrize("bounds", [None, (1.2003, 2), (1.15, 1.25)])
def test_the_bar_and_the_steps_suit_the_trend(bounds):
    x = 1.2004
    found = gftui.derivative(zigzag, x, bounds=bounds)
    assert found.status == "ok" and abs(found.value - exp(x)) <= found.error < 0.5
    assert 5e-6 < found.noise < 1e-4
    central = (zigzag(x + found.delta) - zigzag(x - found.delta)) / (2 * found.delta)
    forward = (zigzag(x + found.forward_delta) - zigzag(x)) / found.forward_delta
    assert abs(central - exp(x)) < 0.01 and abs(forward - exp(x)) < 0.05


def test_one_jagged_variable_casts_doubt_on_the_others():
    def model(p):  # the pieces along y are too wide to raise a doubt themselves
        return zigzag(p[0]) + exp(p[1]) + 1e-4 * (p[1] / 0.3 - floor(p[1] / 0.3))

    found = gftui.gradient(model, [1.2004, 1.05])
    assert (abs(found.value - np.exp([1.2004, 1.05])) <= found.error).all()


def test_a_smooth_output_beside_a_jagged_one_keeps_its_accuracy():
    found = gftui.jacobian(lambda p: [zigzag(p[0]), sin(p[0])], [1.2004])
    assert (abs(found.value[:, 0] - [exp(1.2004), cos(1.2004)]) <= found.error[:, 0]).all()
    assert found.error[1, 0] < 1e-8


def test_many_rippled_outputs_share_their_searches_for_a_break():
    phases = np.linspace(0, 3, 40)
    found = gftui.jacobian(lambda p: p[0] + 1e-4 * np.sin(900 * p[0] + phases), [1.1])
    assert found.value[:, 0] == pytest.approx(1 + 0.09 * np.cos(990 + phases), abs=1e-7)
    assert found.error.max() < 1e-6 and found.evaluations < 250


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x: x**3 + 2.5e-5 * sin(1210 * x), 3 + 2.5e-5 * 1210 * cos(1210)),
        (lambda x: exp(x) + abs(x - 1.003), math.e - 1),
        (lambda x: exp(x) + 1e-3 * (x > 1.00001), math.e),
        (lambda x: x + 1e-6 / (x - 0.999), 0),
        (lambda x: x + 1e-9 / (1e-6 + (x - 0.999) ** 2), 0.5),
    ],
    ids=["ripple", "kink", "jump", "pole", "peak"],
)
def test_a_feature_of_the_model_keeps_its_local_slope(f, slope):
    found = gftui.derivative(f, 1)
    assert found.status == "ok" and abs(found.value - slope) <= found.error < 1e-6


def test_a_budget_that_cuts_the_wider_look_short_is_not_ok():
    def model(p):
        return zigzag(p[0])

    budget = gftui.gradient(model, [1.2004]).evaluations - 5
    assert gftui.gradient(model, [1.2004], budget=budget).status == ("unreliable",)
