"""How `auto` measures noise and carries it to other costs, against noise of a known size."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from core.derivatives.noise import MANY_POINTS
from core.methods.quasi_newton.noise_model import NoiseEstimator, NoiseModel
from core.model.arrays import EPSILON
from core.model.variables import Variables

ROUNDING = 12**-0.5


def model(*measurements):
    found = NoiseModel()
    for cost, noise in measurements:
        found.add(cost, noise, 4)
    return found


class Sampled:
    """An estimator on a function of one variable, and the points at which it has called it."""

    def __init__(self, f, lower=-math.inf, upper=math.inf):
        self.f, self.points = f, []
        variables = Variables.of(("x",), np.ones(1), [(lower, upper)])
        self.estimator = NoiseEstimator(SimpleNamespace(variables=variables, values=self.values))

    def values(self, points):
        self.points += points[:, 0].tolist()
        return np.array([self.f(x) for x in points[:, 0].tolist()], float)

    def noise(self, x, cost=None):
        cost = self.f(x) if cost is None else cost
        self.cost = self.estimator.measure(np.array([x]), cost, np.ones(1), MANY_POINTS)
        return self.estimator.model.at(self.cost)

    def ripple(self, x, least=1e-9):
        return self.estimator.ripple(np.array([x]), np.ones(1), least)


def noisy(f, level, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: f(x) + rng.normal(0, level)


def within(factor, value, expected):
    return expected / factor < value < expected * factor


@pytest.mark.parametrize(("power", "fitted"), [(0.1, 0), (0.9, 1), (0.3, 0.3), (-0.5, 0), (1.5, 1)])
def test_the_exponent_is_0_or_1_unless_it_is_clearly_in_between(power, fitted):
    found = model((1e3, 1e-6 * 1e3**power), (1, 1e-6))
    assert found.at(10) / found.at(1) == pytest.approx(10**fitted)


def test_costs_that_are_close_give_no_exponent():
    found = model((1, 1e-6), (1.5, 1e-4))
    assert found.at(6) / found.at(1.5) == pytest.approx(2)


@pytest.mark.parametrize(
    ("measurements", "factor"),
    [
        ([(1, 1e-6)], 10),
        ([(20, 1e-6), (1, 1e-6)], 200),
        ([(1e9, 1e3), (1, 1e-6)], 1e3),
        ([(1e9, 1e-6), (1, 1e-6)], 1e4),
        ([(1, 1e-15)], 1e10),
    ],
)
def test_a_model_is_trusted_as_far_as_its_measurements_warrant(measurements, factor):
    found = model(*measurements)
    assert [found.covers(cost) for cost in (0.5 / factor, 2 / factor, factor / 2, 2 * factor)] == [0, 1, 1, 0]


def test_a_model_is_not_extrapolated_beyond_its_range_or_below_rounding():
    found = model((1, 1e-6))
    assert (found.at(1e-9), found.at(1e3)) == pytest.approx((1e-6 / 10**0.5, 1e-6 * 10**0.5))
    assert found.at(1e20) == pytest.approx(1e20 * EPSILON)


def test_a_cost_within_the_noise_stands_for_all_lower_ones():
    found = model((1e-9, 1e-3))
    assert found.covers(0) and found.covers(5e-3) and found.at(0) == pytest.approx(1e-3)


def test_no_cost_or_noise_is_too_extreme():
    assert 0 < model((0, 0)).at(0) < 1e-280
    assert model((0, 0), (1e300, 1e295)).at(1e300) == pytest.approx(1e295)
    assert model((1, 0), (1, 2 * EPSILON)).at(1) == pytest.approx(2.5**0.5 * EPSILON, abs=0)


def test_measurements_are_pooled_if_they_agree_and_old_ones_fade():
    assert model((1, 1e-3), (1, 2e-3)).at(1) == pytest.approx(2.5**0.5 * 1e-3)
    assert model((1, 1e-3), (1, 1e-2)).at(1) == pytest.approx(1e-2)
    assert model(*[(1, 1e-3)] * 100, (1, 2e-3)).at(1) == pytest.approx(1.75**0.5 * 1e-3)


def test_a_lucky_cost_is_replaced_by_the_mean_of_the_sample():
    sampled = Sampled(noisy(lambda x: 1, 1e-3))
    assert within(2, sampled.noise(0.5, cost=0.99), 1e-3)
    assert sampled.estimator.random and len(sampled.points) == MANY_POINTS
    assert sampled.cost == pytest.approx(1 + np.random.default_rng(0).normal(0, 1e-3, MANY_POINTS).mean())


def test_on_a_slope_that_dwarfs_the_noise_a_lucky_cost_is_replaced_by_one_new_call():
    sampled = Sampled(noisy(lambda x: 1e6 * x, 1e-6))
    sampled.noise(0, cost=-1e-4)
    assert sampled.cost == pytest.approx(0, abs=4e-6)


def test_a_cost_that_differs_only_by_rounding_or_a_failed_call_is_not_random():
    for f in (math.exp, lambda x: math.exp(x) if x else math.nan):
        sampled = Sampled(f)
        sampled.noise(0, cost=1 + 4 * EPSILON)
        assert not sampled.estimator.random


def test_rounding_is_found_by_lengthening_the_line_and_its_length_is_remembered():
    sampled = Sampled(lambda x: round(math.exp(x), 3))
    assert within(2, sampled.noise(0.3), 1e-3 * ROUNDING) and sampled.estimator.rounded
    sampled.points.clear()
    sampled.noise(0.3)
    assert len(sampled.points) <= 2 * MANY_POINTS


def test_a_constant_is_not_rounded():
    sampled = Sampled(lambda x: 3)
    assert sampled.noise(0) < 1e-15 and not sampled.estimator.rounded


def test_the_line_never_shrinks_below_the_finest():
    sampled = Sampled(lambda x: x)
    sampled.noise(0)
    assert max(sampled.points) == sampled.estimator.finest


def test_where_every_call_fails_the_last_noise_stands_and_is_not_asked_for_again():
    sampled = Sampled(noisy(lambda x: 1 if x < 1 else math.nan, 1e-3))
    before = sampled.noise(0)
    assert sampled.noise(2, cost=2) == pytest.approx(before * 2**0.5, rel=0.01)
    assert not sampled.estimator.model.covers(15)
    sampled.noise(2, cost=1e6)
    assert sampled.estimator.model.covers(1e6)


def test_at_the_edge_of_the_domain_the_line_turns_back():
    sampled = Sampled(noisy(lambda x: 1 if x <= 0 else math.nan, 1e-3))
    assert within(2, sampled.noise(0), 1e-3)


def test_the_line_keeps_within_bounds_even_when_calls_fail():
    sampled = Sampled(noisy(lambda x: 1 if x > -2e-9 else math.nan, 1e-3), lower=-1, upper=0)
    assert within(4, sampled.noise(0), 1e-3) and max(sampled.points) <= 0


def test_a_kink_on_the_line_is_not_noise():
    sampled = Sampled(lambda x: 1 + abs(x))
    sampled.noise(1)
    assert sampled.noise(-5e-9) < 1e-15


def test_a_cliff_on_the_line_of_a_rounded_function_is_not_noise():
    sampled = Sampled(lambda x: round(1 + x + (x > 5e-5) + (x < -5e-5), 5))
    sampled.noise(0.1)
    assert within(3, sampled.noise(0), 1e-5 * ROUNDING)


def test_the_second_line_is_not_shortened_where_f_barely_moves_on_the_first():
    sampled = Sampled(lambda x: round(1 + x / 2, 9) + (0 < x < 1e-7))
    sampled.noise(0.1)
    assert within(3, sampled.noise(0), 1e-9 * ROUNDING)


def test_noise_that_has_grown_as_the_model_predicts_is_no_surprise():
    sampled = Sampled(lambda x: x * (1 + 1e-6 * math.sin(1e18 * x)))
    sampled.noise(1)
    first = sampled.estimator.first
    sampled.noise(100)
    sampled.points.clear()
    assert within(2, sampled.noise(500), 500e-6 * 0.5**0.5) and len(sampled.points) == MANY_POINTS
    assert sampled.estimator.first == first


def test_a_second_line_that_is_flat_or_noisier_does_not_replace_the_first():
    for behind in (lambda x: 1, lambda x: 1 + math.sin(1e12 * x)):
        sampled = Sampled(
            lambda x, behind=behind: 1 + x + 1e-6 * (x < 1) * math.sin(1e12 * x) if x >= 0 else behind(x)
        )
        sampled.noise(2)
        assert within(2, sampled.noise(0), 1e-6 * 0.5**0.5)


def test_a_start_on_a_far_finer_scale_shortens_the_line():
    sampled = Sampled(lambda x: math.exp(1e7 * x))
    assert sampled.noise(0) < 1e-14 and sampled.estimator.finest < 1e-10


def test_deterministic_noise_does_not_shorten_the_line_and_is_a_surprise_only_once():
    sampled = Sampled(lambda x: 1 + x + 1e-6 * math.sin(1e18 * x))
    assert within(2, sampled.noise(0), 1e-6 * 0.5**0.5) and sampled.estimator.finest == 1e-8
    sampled.points.clear()
    sampled.estimator.model = NoiseModel()
    sampled.noise(0)
    assert len(sampled.points) == MANY_POINTS


@pytest.mark.parametrize(
    "f", [lambda x: math.expm1(1e4 * x), lambda x: 1e-30 + x + 50 * x**3 + 1e-15 * x * math.sin(1e18 * x)]
)
def test_the_rounding_of_values_far_above_the_cost_is_no_surprise(f):
    sampled = Sampled(f)
    sampled.noise(0)
    assert len(sampled.points) == MANY_POINTS


def test_a_ripple_is_found_at_about_its_wavelength():
    assert Sampled(lambda x: x * x + 1e-4 * math.sin(1e4 * x)).ripple(0.3) == pytest.approx(1e-3)


@pytest.mark.parametrize(
    "f",
    [math.exp, lambda x: abs(x - 0.3) ** 0.9, lambda x: math.nan, lambda x: 1e-10 * math.sin(1e4 * x)],
    ids=["smooth", "a cusp", "no values", "too low"],
)
def test_what_is_no_ripple(f):
    assert Sampled(f).ripple(0.3) is None


def test_a_ripple_is_sought_only_beyond_the_line_already_in_use():
    sampled = Sampled(lambda x: 1e-4 * math.sin(1e4 * x))
    sampled.estimator.spacing = 5e-3
    assert sampled.ripple(0.3) == pytest.approx(1e-2)


def test_a_penalty_on_both_sides_of_a_rounded_minimum_is_not_noise():
    sampled = Sampled(lambda x: round(9 * abs(x) + 1e6 * max(0, abs(x) - 7e-4), 2))
    assert sampled.noise(0) < 0.05


def spiky(spikes):
    """1 + x, but for the calls of these numbers."""
    calls = iter(range(1000))
    return lambda x: 1 + x + 0.1 * (next(calls) in spikes)


def test_noise_in_rare_spikes_is_random_although_the_first_repeat_agrees():
    sampled = Sampled(spiky({5}))
    assert within(2, sampled.noise(0), 0.03) and sampled.estimator.random


def test_a_line_without_a_spike_does_not_show_that_the_noise_has_gone():
    sampled = Sampled(spiky({5, 40}))
    sampled.noise(0)
    assert within(2, sampled.noise(0), 0.03)


def test_the_first_line_on_a_rounded_function_takes_hardly_more_calls_than_on_a_smooth_one():
    sampled = Sampled(lambda x: float(f"{math.exp(x):.6g}"))
    assert within(2, sampled.noise(0.3), 1e-5 * ROUNDING) and len(sampled.points) <= MANY_POINTS + 1


def test_a_stationary_start_is_not_taken_for_rounding():
    sampled = Sampled(lambda x: math.cosh(x / 10))
    assert sampled.noise(0) < 1e-15 and not sampled.estimator.rounded
