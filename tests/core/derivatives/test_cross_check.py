"""Functions made of pieces, or with rare spikes, against the closed forms of what they stand for."""

import itertools
import math
import random
from math import cos, exp, floor, sin

import numpy as np
import pytest

import gftui


def is_covered(found, slope, widest):
    return found.status == "ok" and abs(found.value - slope) <= found.error < widest


@pytest.mark.parametrize("spacing", [3e-6, 2e-5, 1.23e-4, 2.1e-4, 1e-3, 0.03])
def test_a_table_has_the_slope_of_its_segment(spacing):
    def table(x):
        cell = floor(x / spacing)
        return np.interp(x / spacing, [cell, cell + 1], [sin(cell * spacing), sin((cell + 1) * spacing)])

    rng = random.Random(0)
    for x in (rng.uniform(-3, 3) for _ in range(30)):
        left = floor(x / spacing) * spacing
        segment = 2 * cos(left + spacing / 2) * sin(spacing / 2) / spacing
        assert is_covered(gftui.derivative(table, x), segment, max(0.011, spacing))


def test_segments_of_equal_slope_are_not_stairs():
    knots = np.arange(-2000, 0) * 1.232e-3
    entries = np.sin(knots).round(4)
    found = gftui.derivative(lambda x: np.interp(x, knots, entries), -1.9198157596166117)
    assert found.value == pytest.approx(-4e-4 / 1.232e-3, abs=1e-9)
    assert is_covered(found, cos(-1.9198157596166117), 0.05)


@pytest.mark.parametrize("height", [1e-7, 1e-3])
@pytest.mark.parametrize("calls", [*((call,) for call in range(15)), (9, 15), (9, 17)])
def test_a_spike_in_an_exact_function_counts_as_noise(calls, height):
    count = itertools.count()
    found = gftui.derivative(lambda x: exp(x) * (1 + height * (next(count) in calls)), 1)
    # If one call in ten has a spike, the mean is steeper than the other nine.
    mean_slope = math.e * (1 + height / 10)
    assert found.status == "unreliable" or is_covered(found, mean_slope, 1e3 * height)


def test_the_step_allows_for_a_spike():
    count = itertools.count()
    found = gftui.derivative(lambda x: exp(x) + 1e-6 * (next(count) == 9), 1)
    assert found.value == pytest.approx(math.e, rel=1e-9) and 1e-7 < found.noise < 1e-6 < found.forward_delta


def test_a_mesh_that_changes_within_reach_widens_the_bar():
    def integral(x):
        cells = math.ceil(x / 0.02289)
        return x / cells * np.exp(-(np.arange(cells) + 0.5) * x / cells).sum()

    assert is_covered(gftui.derivative(integral, 1.87604), exp(-1.87604), 1e-3)


def test_an_iteration_count_that_changes_within_reach_widens_the_bar():
    def kepler(mean, tolerance=1e-8):
        angle = mean
        while abs(step := mean + 0.8 * sin(angle) - angle) > tolerance:
            angle += step
        return angle

    assert is_covered(gftui.derivative(kepler, 0.4), 1 / (1 - 0.8 * cos(kepler(0.4, 1e-14))), 1e-3)


def test_a_misfit_that_is_noise_is_not_taken_for_truncation():
    found = gftui.derivative(lambda x: exp(float(np.float32(x))) + 335.8 * math.atan(x), 0)
    assert is_covered(found, 336.8, 1e-4)


def test_a_jump_in_the_last_digits_of_x_is_noise():
    def quotient(x):
        return (math.sinh(29.65 * x) - 29.65 * x) / (29.65 * x) ** 3

    found = gftui.derivative(quotient, 1.2114671163575043e-06)
    assert found.status == "unreliable" or is_covered(found, 1.775e-5, math.inf)


def test_a_faint_ripple_keeps_its_slope():
    x, height = 1.9344302935667979, 5.406451612903225e-07
    found = gftui.derivative(lambda x: x**3 - x + height * sin(77500 * x), x)
    assert is_covered(found, 3 * x * x - 1 + height * 77500 * cos(77500 * x), 0.01)


def test_stairs_times_a_smooth_factor_have_their_trend():
    found = gftui.derivative(lambda x: 0.009816 * math.ceil(x / 4.905 / 0.009816) * x, 4.782933508129986)
    assert is_covered(found, 2 * 4.782933508129986 / 4.905 + 0.009816 / 2, 0.1)


@pytest.mark.parametrize("decimals", [6, 7, 8])
def test_a_cache_with_a_rounded_key_is_not_flat(decimals):
    cache, x = {}, -0.24729661356979626
    found = gftui.derivative(lambda x: cache.setdefault(round(x, decimals), sin(x)), x)
    assert is_covered(found, cos(x), 1e-3)


def test_rounding_to_figures_grows_with_the_value():
    found = gftui.derivative(lambda b: float(f"{0.79 + 3 * (b - 1.15) ** 2:.6e}"), 0)
    assert is_covered(found, -6.9, 1e-5)
