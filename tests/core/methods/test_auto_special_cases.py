"""An input for each of `auto`'s special cases, on which it does clearly worse without that case.

Paths are chaotic, so each input is run from several seeds and slightly different starts.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import gftui
from core.methods.quasi_newton.bfgs import FactoredBFGS, LimitedMemoryBFGS
from core.model.variables import Variables

pytestmark = pytest.mark.filterwarnings("ignore:overflow")
SEEDS = range(1, 9)


@cache
def mixing(n):
    rotation = np.linalg.qr(np.random.default_rng(n).standard_normal((n, n)))[0]
    return np.geomspace(1, 30, n)[:, None] * rotation


# Each of these is 0 at (1, …, 1), and positive elsewhere.
def sphere(x):
    return (x - 1) @ (x - 1)


def ellipsoid(x):
    return sphere(1 + mixing(len(x)) @ (x - 1))


def quartic(x):
    return ((x - 1) ** 4).sum()


def rosenbrock(x, steepness=100):
    return steepness * sphere(1 + x[1:] - x[:-1] ** 2) + sphere(x[:-1])


def l1(x):
    return abs(mixing(len(x)) @ (x - 1)).sum()


def maximum(x):
    return abs(mixing(len(x)) @ (x - 1)).max()


def ripple(x, height, frequency):
    return height * (np.sin(frequency * (x - 1)) ** 2).sum()


class Runs(NamedTuple):
    cost: float  # the median, without noise
    calls: float  # the median
    successes: int
    claimed: list[float]  # the costs of those successes


def runs(f, start, noise=0.0, relative=0.0, failures=0.0, bounds=None, budget=None, jitter=0.01):
    def run(seed):
        rng, calls = np.random.default_rng([7, seed]), []
        x0 = np.array(start) * (1 + jitter * rng.uniform(-1, 1, len(start)))

        def observed(x):
            calls.append(x)
            if failures and len(calls) > 1 and rng.random() < failures:
                return math.nan
            value = f(x)
            return (
                value + (noise + relative * abs(value)) * rng.standard_normal()
                if noise or relative
                else value
            )

        x0, box = (np.clip(x0, *bounds), [bounds] * len(x0)) if bounds else (x0, None)
        return gftui.minimize(observed, x0, bounds=box, budget=budget or 300 * (len(x0) + 1), seed=seed)

    found = [run(seed) for seed in SEEDS]
    claimed = [f(one.x) for one in found if one.success]
    costs, calls = [f(one.x) for one in found], [one.nfev for one in found]
    return Runs(np.median(costs), np.median(calls), len(claimed), claimed)


def test_a_failed_forward_difference_is_retried():
    assert runs(lambda x: maximum(x / 1e6), [3e6] * 3, failures=0.2).cost < 3e-7


def test_a_failed_probe_is_not_retried_beyond_a_bound():
    assert runs(sphere, [0, 0, 0], bounds=(0, 4), failures=0.4).calls < 255


def test_a_bound_is_not_taken_for_a_wall_when_calls_fail():
    found = runs(sphere, [0] * 5, bounds=(1.5, 4), noise=1e-3, failures=0.2)
    assert found.successes >= 7 and found.cost == pytest.approx(1.25, abs=1e-3)


def test_a_tiny_start_is_not_taken_for_a_tiny_scale():
    assert runs(ellipsoid, [1e-9] * 3, bounds=(-2, 0.5), noise=1e-3).calls < 200


def test_an_interval_far_above_a_variables_scale_is_shortened():
    assert runs(lambda x: maximum(x / 1e-8), [1e-17, 0]).cost < 1e-4


def test_an_interval_that_changes_the_cost_by_its_own_size_is_shortened():
    assert runs(lambda x: sphere(x / 1e-8), [0] * 7 + [2e-8], relative=0.1).cost < 3e-3


def test_an_interval_that_shows_a_clear_slope_is_not_lengthened():
    assert runs(l1, [3, 3, 3], noise=1e-3).calls < 650


def test_bisection_steps_across_a_kink():
    assert runs(lambda x: maximum(x / 1e-4), [1e-13, 1e-13, 1e-4]).cost < 1e-4


def test_steps_below_the_finest_spacing_end_the_iteration():
    assert runs(maximum, [0.9], bounds=(-2, 1.001)).calls < 240


def test_a_restart_ends_once_its_steps_gain_next_to_nothing():
    assert runs(quartic, [-1.2] * 3).calls < 580


def test_averaging_lengthens_its_probes_on_a_quadratic():
    assert runs(ellipsoid, [3, 3, 1], noise=1e-3).calls < 235


def test_averaging_stops_once_the_gain_is_negligible():
    assert runs(quartic, [-1.2, -1.2], noise=1e-6).calls < 220


def test_averaging_rejects_a_step_that_is_clearly_uphill():
    found = runs(lambda x: rosenbrock(x) + ripple(x, 0.01, 1000), [0.9, 0.9], noise=1e-3)
    assert found.successes >= 6 and found.calls < 650


def test_averaging_also_goes_below_rounding():
    assert runs(lambda x: round(maximum(x), 4), [-1.2, 1]).cost <= 1e-4


def test_rounding_of_a_double_is_not_averaged():
    assert runs(sphere, [0, 0], failures=0.2).calls < 92


def test_a_trough_of_a_ripple_is_left_although_no_long_probe_is_lower():
    assert runs(lambda x: rosenbrock(x) + ripple(x, 1e-4, 1e5), [3, 3, 3]).cost < 0.1


def test_the_axes_are_scanned_before_a_ripples_trough_is_taken_for_a_kink():
    assert runs(lambda x: l1(x) + ripple(x, 1e-6, 1e7), [3, 3, 3], failures=0.05).cost < 0.1


def test_a_ripple_is_smoothed_with_a_hessian_and_averaging():
    assert runs(lambda x: sphere(x) + ripple(x, 1e-6, 1e7), [1e-9] * 4 + [1]).cost < 7e-9


def test_no_ripple_is_sought_under_random_noise():
    assert runs(lambda x: l1(x / 1e-4), [1e-4, 1e-4], noise=1e-3, jitter=0).calls < 215


def test_a_plateau_that_ends_at_a_bound_is_no_minimum():
    found = runs(lambda x: round(1 - math.exp(-sphere(x)), 6), [-1.2] * 7 + [0], bounds=(-2, 1))
    assert not any(found.claimed)


def test_a_kink_beside_a_wall_is_not_passed_by_its_hessian():
    found = runs(lambda x: l1(x) if x[0] < 1.01 else math.nan, [1e-9, 1e-9])
    assert found.successes >= 5 and max(found.claimed) < 1e-5


def test_variables_at_bounds_get_axes_of_their_own_for_the_hessian():
    assert runs(ellipsoid, [-1.2] * 8, bounds=(-2, 0.5), noise=0.1, failures=0.2).calls < 480


def test_a_jump_under_a_hessians_probe_does_not_reshape_the_model():
    found = runs(lambda x: ellipsoid(x) + 1e3 * (x[0] > 1 + 1e-9 and x[1] < 1 - 1e-9), [0] * 4)
    assert found.successes >= 4 and found.calls < 600  # the others end at the jump, as `wall`


def test_a_hessians_probe_that_cannot_grow_is_not_repeated():
    assert runs(lambda x: (x[0] - 1) ** 2, [0, 1, 1]).calls < 340


def test_central_differences_take_over_when_the_gradient_nears_its_error():
    def bdqrtic(x):  # from Moré and Wild's benchmark
        sums = np.correlate(x[:-1] ** 2, [1, 2, 3, 4]) + 5 * x[-1] ** 2
        return sums @ sums + ((3 - 4 * x[:-4]) ** 2).sum()

    assert runs(bdqrtic, [1] * 12, relative=1e-3, budget=1300).successes >= 5


def test_the_directions_turn_with_a_curved_valley():
    def cube(x):
        return (x[0] - 1) ** 2 + 100 * sphere(1 + x[1:] - x[:-1] ** 3)

    assert runs(cube, [0.5] * 6, budget=700).cost < 3e-5


def test_corrector_steps_do_not_count_as_stalls():
    assert runs(lambda x: rosenbrock(x / 1e-8, 1e5), [3e-7, 0], failures=0.05).cost < 1e-6


def test_no_extrapolation_interrupts_quick_convergence():
    assert runs(quartic, [-1.2] * 8, failures=0.05).calls < 1700


def test_probes_stay_long_while_the_decreases_are_large():
    assert runs(lambda x: maximum(x / 1e-8), [9e-9] * 3).calls < 850


def test_an_axis_that_leads_into_a_wall_is_held_while_newtons_step_polishes_the_rest():
    found = runs(lambda x: quartic(x) if x[0] < 0.5 else math.nan, [-1.2, -1.2])
    assert found.cost == pytest.approx(0.5**4, abs=3e-8) and found.calls < 520


def test_noise_is_not_bisected_for_a_kink():
    assert runs(lambda x: math.sqrt(sphere(x)) + 1, [0, 0, 2], relative=1e-3).calls < 390


def test_averaging_keeps_its_steps_within_the_stencil():
    assert runs(lambda x: sphere(x) if x[0] < 1.0001 else 1e10, [-1.2] * 7 + [0], noise=1e-3).calls < 2000


def test_averaging_shortens_probes_that_show_higher_terms():
    assert runs(lambda x: math.sqrt(sphere(x)) if x[0] < 0.5 else 1e10, [-1.2] * 3, noise=1e-3).calls < 780


def test_a_hessians_probes_are_not_lost_in_the_rounding_of_x():
    assert runs(lambda x: l1(x / 1e6), [0]).calls < 260


def test_a_perturbation_that_crosses_a_jump_is_reversed():
    assert runs(lambda x: maximum(x) if x[0] < 1.0001 else 1e10, [1e-9] * 3, noise=1e-6).cost < 3e-3


def test_a_restart_that_ends_higher_is_tried_again():
    assert runs(lambda x: round(maximum(x), 6), [3, 3]).successes >= 5


def test_a_failed_call_at_the_lowest_probe_leaves_a_finite_cost():
    seen = set()

    def step_that_answers_once(x):
        if x[0] > 0.5:
            return 1.0
        repeated = x[0] in seen
        seen.add(x[0])
        return math.nan if repeated else 0.0

    assert gftui.minimize(step_that_answers_once, [1]).fun == 0


def test_the_cost_at_a_far_lower_probe_keeps_its_digits():
    def f(x):
        return 1.0 if x[0] > 0.5 else 1e-20 * (2 + x[0] ** 2)

    for budget in range(20, 200, 3):
        found = gftui.minimize(f, [1], budget=budget)
        assert found.fun == f(found.x) or found.nfev == budget  # unless no call was left for it


def test_a_point_on_trial_is_not_reported_above_the_best():
    history = gftui.minimize(l1, [3, 3]).history
    assert (np.diff(history) < 1e-6).all()


def test_a_gradient_in_several_batches_is_not_begun_without_the_budget_for_it():
    assert gftui.minimize(lambda x: x @ x, np.ones(2100), budget=3000).nfev < 100


# The rest are exact properties of the two models, which a path would show only by chance.
def test_limited_memory_is_bfgs_from_a_scaled_identity_whatever_the_axes_scales():
    rng = np.random.default_rng(0)
    s, g = rng.standard_normal((2, 3))
    y, factors = s * [1, 5, 20], np.array([0.5, 2, 3])
    model = LimitedMemoryBFGS(np.ones(3))
    model.update(s, y, s @ y, np.linalg.norm(s), g)
    model.rescale(factors)
    s, y = s / factors, y * factors
    v = np.eye(3) - np.outer(s, y) / (s @ y)
    inverse = (s @ y) / (y @ y) * v @ v.T + np.outer(s, s) / (s @ y)
    step, _ = model.newton_step(g, np.zeros(3), Variables.of(tuple("xyz"), np.zeros(3)))
    assert step == pytest.approx(-inverse @ g)


def test_a_limited_memory_step_that_clipping_turns_uphill_gives_way_to_steepest_descent():
    model, x, g, s = LimitedMemoryBFGS(np.ones(2)), np.zeros(2), np.array([1, 0.5]), np.array([-10.0, 15])
    model.update(s, -g, -s @ g, np.linalg.norm(s), g)  # so that the model's step is s
    step, _ = model.newton_step(g, x, Variables.of(("x", "y"), x, [(-2, 2), (-20, 20)]))
    assert step == pytest.approx(-g)


def test_a_pair_with_negative_curvature_in_the_free_variables_is_ignored():
    model, x, g = LimitedMemoryBFGS(np.ones(3)), np.zeros(3), np.array([1.0, 2, 1])
    for s, y in np.array([[[1.0, 0, 0], [2, 0, 0]], [[1, 1, 2], [1, -2, 2]]]):
        model.update(s, y, s @ y, np.linalg.norm(s), g)
    step, _ = model.newton_step(g, x, Variables.of(tuple("xyz"), x, [(-9, 9), (-9, 9), (0, 9)]))
    assert step == pytest.approx([-0.5, -1, 0])  # the first pair alone shows a curvature of 2


def test_isolating_a_variable_keeps_unit_curvatures_at_any_scales():
    scales = np.array([1e-12, 1, 1e12])
    model = FactoredBFGS(mixing(3) * scales)
    basis = model.isolate(np.array([True, False, False]))
    assert basis @ mixing(3) == pytest.approx(model.directions / scales, abs=1e-9)
    assert np.linalg.norm(basis, axis=1) == pytest.approx(1)
    assert model.isolate(np.array([True, False, False])) is None  # it has its axis now


@pytest.mark.parametrize("directions", [[[1.0, 0], [1, 0]], [[1, math.inf], [1, 1]]])
def test_a_degenerate_model_is_left_as_it_is(directions):
    with np.errstate(all="ignore"):
        assert FactoredBFGS(np.array(directions)).isolate(np.array([True, False])) is None


def test_an_update_leaves_alone_a_direction_that_the_step_did_not_use():
    model, s, y = FactoredBFGS(np.eye(2)), np.array([1.0, 0]), np.array([2.0, 1])
    model.update(s, y, 2, 1, y)
    assert model.directions[1].tolist() == [0, 1]


def test_averaging_drops_a_cubic_term_that_is_only_noise():
    assert runs(lambda x: 36 + sphere(x), [-1.2] * 9, relative=1e-3, budget=1000).cost < 36 + 2e-4


def test_a_smooth_trough_that_levels_off_is_not_taken_for_a_kink():
    found = runs(lambda x: sphere(x) + ripple(x, 20, 16), [1.02] * 5, noise=1e-2, budget=600)
    assert found.successes >= 6 and found.calls < 270
