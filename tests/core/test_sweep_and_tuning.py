"""The δ×α map, the error curves and tuning, which all try many settings at once."""

from dataclasses import replace

import numpy as np
import pytest

from core.analysis.curvature import safe_alpha
from core.analysis.estimator_error import error_curve_calls, error_curves
from core.analysis.minimum import lowest_point_of
from core.analysis.sweep import final_costs, grid_for, sweep
from core.analysis.tuning import tune, tuning_calls
from core.model.errors import InputError
from core.solve import solve
from core.sources.builtin import builtin_problem
from core.sources.python_function import function_problem
from tests.experiments import experiment, on


def black_box(f, start, **settings):
    points = []
    problem = function_problem(lambda x: points.append(x) or f(x), np.array(start))
    return experiment(problem, start, **settings), points


@pytest.mark.parametrize(
    "e",
    [
        on("rosenbrock", method="nesterov", runs=6),
        on("rosenbrock", 9, method="spsa", rule="heavy-ball", runs=3, noise=1e-6),
        on("bowl", method="central", rule="adam", bounds=((-2, 0), (0, 5))),
        on("linear-regression", batch=20, runs=2),
        on("x*log(x)"),
        black_box(lambda x: x @ x, (1.0, 2.0), alpha=0.1)[0],
    ],
)
def test_each_cell_of_the_map_is_a_single_run(e):
    e = replace(e, iters=25)
    found = sweep(e, grid_for(e, 5))
    for (row, column), cost in np.ndenumerate(found.costs):
        one = solve(replace(e, delta=found.grid.deltas[column], alpha=found.grid.alphas[row]))
        assert found.diverged[row, column] == one.diverged.mean()
        assert np.isnan(cost) if one.diverged.all() else cost == pytest.approx(one.mean[-1], rel=1e-12)
    assert found.best()[2] == found.costs[found.diverged == 0].min()


def test_the_map_is_whole_from_its_first_picture_and_then_sharpens():
    e, maps = on("rosenbrock", iters=20), []
    last = sweep(e, grid_for(e), lambda so_far: maps.append(so_far()))
    first = next(found for found in maps if found.done)
    assert first.done == 16 / 32**2 and not np.isnan(first.diverged).any() and last.done == 1
    assert np.array_equal(first.costs[::8, ::8], last.costs[::8, ::8], equal_nan=True)


def test_the_grid_holds_still_under_tuning_and_contains_alpha():
    e = on("rosenbrock")
    assert grid_for(e) == grid_for(replace(e, alpha=0.005, delta=0.1))
    far = grid_for(replace(e, alpha=1e-12))
    assert far.alphas[0] <= 1e-12 <= far.alphas[-1]


@pytest.mark.parametrize(
    ("method", "options"),
    [("exact", {}), ("auto", {}), ("forward", {"size": 1}), ("forward", {"deltas": (0, 1)})],
)
def test_a_map_that_makes_no_sense_is_refused(method, options):
    with pytest.raises(InputError):
        grid_for(on("bowl", method=method), **options)


def test_errors_follow_taylors_series_and_then_rounding():
    curves = error_curves(on("exp(x)", method="backward"), np.ones(1))
    large = curves.deltas >= 1e-3
    d = curves.deltas[large]
    closed = {"forward": np.expm1(d) / d - 1, "backward": 1 + np.expm1(-d) / d, "central": np.sinh(d) / d - 1}
    for name, error in closed.items():
        assert curves.errors[name][large] == pytest.approx(np.e * error, rel=1e-4)
    assert curves.errors["forward"][0] == pytest.approx(np.e)
    assert 1e-9 <= curves.best("forward") <= 1e-7 and 1e-6 <= curves.best("central") <= 3e-5


@pytest.mark.parametrize(("method", "per_delta"), [("forward", 100**0.5), ("nesterov", 1)])
def test_errors_in_many_variables(method, per_delta):
    curves = error_curves(on("quadratic", 100, method=method), np.ones(100))
    assert curves.errors[method][-9:] == pytest.approx(per_delta * curves.deltas[-9:], rel=1e-5)


def test_noise_moves_the_bottom_of_the_v():
    curves = error_curves(on("quadratic", noise=1e-6), np.ones(1))
    d = curves.deltas
    assert curves.errors["forward"] == pytest.approx(np.hypot(d, 2**0.5 * 1e-6 / d), rel=1e-3)
    assert curves.best("forward") == 1e-3
    assert 2e-7 < curves.noise < 5e-6 and 2e-4 < curves.recommended < 5e-3


def test_sampling_error_is_that_of_drawing_without_replacement():
    e, x = on("linear-regression", batch=50), np.zeros(2)
    each = e.problem.samples.gradient(np.zeros((2, 1000)), np.arange(1000)[:, None])
    expected = np.sqrt(each.var(axis=1).sum() / 50 * 950 / 999)
    assert error_curves(e, x).sampling == pytest.approx(expected, rel=0.25)


def test_a_black_box_is_measured_against_the_automatic_gradient_inside_its_bounds():
    e, points = black_box(lambda x: np.exp(x[0]), (1.0,), bounds=((0.99, 1.5),))
    curves = error_curves(e, e.x0)
    assert curves.automatic_reference and len(points) <= 2 * error_curve_calls(e)
    assert curves.errors["forward"][curves.deltas == 1e-3] == pytest.approx(np.e / 2e3, rel=1e-3)
    assert np.isnan(curves.errors["central"][-2:]).all() and 0.99 <= min(points) <= max(points) <= 1.5


@pytest.mark.parametrize(
    "e",
    [
        on("bowl", delta=0.5, alpha=1e-4),
        on("bowl", alpha=5, noise=1e-6),
        on("ravine", method="nesterov", rule="heavy-ball", delta=1, runs=5),
        on("quadratic", 5, method="central", rule="adam", delta=1e-17),
    ],
)
def test_tuning_mends_bad_settings(e):
    tuned = tune(e)
    assert solve(tuned.experiment).mean[-1] - e.problem.minimum < 1e-4
    assert tuned.noise is not None and tuned.experiment.alpha in tuned.alphas


def test_tuning_a_black_box_costs_about_what_it_says_and_keeps_inside_bounds():
    e, points = black_box(lambda x: round(x @ x, 6), (1.0, 2.0), delta=1e-9, bounds=((0, 1), (-1, 2)))
    tuned = tune(e).experiment
    assert len(points) <= 1.5 * tuning_calls(e) and solve(tuned).cost < 1e-4
    assert all(0 <= x <= 1 and -1 <= y <= 2 for x, y in points)


def test_an_automatic_delta_follows_each_variables_scale():
    result = solve(on("x^2 + 1e6*y^2", start=(1, 1e-3), delta="auto", noise=1e-8, iters=3, alpha=1e-8))
    assert 100 < result.delta[0] / result.delta[1] < 1e4
    assert result.path.estimates[:, 0] == pytest.approx([2, 2000], rel=1e-2)


@pytest.mark.parametrize("dim", [2, 300])
def test_a_safe_alpha_is_half_the_inverse_curvature(dim):
    assert safe_alpha(builtin_problem("quadratic", dim), np.ones(dim)) == 0.2  # 0.25, rounded down


def test_the_bottom_is_found_where_there_is_one():
    x, cost = lowest_point_of(on("(x-5)^2 + 2(y+1)^2 + 3"))
    assert (*x, cost) == pytest.approx((5, -1, 3))
    assert lowest_point_of(on("ravine", bounds=((1, 3), (-1, 3))))[1] == pytest.approx(1)
    assert (
        lowest_point_of(on("x^3")) == lowest_point_of(on("5")) == lowest_point_of(on("1/x")) == (None, None)
    )


@pytest.mark.parametrize("method", ["exact", "spsa"])
def test_a_trial_ends_as_the_runs_at_its_settings_do(method):
    e, alphas, tail = on("beale", method=method, iters=200), np.geomspace(1e-4, 10, 11), 9
    costs, diverged = final_costs(e, np.full(len(alphas), e.delta), alphas, lambda: None, tail)
    runs = [solve(replace(e, alpha=float(alpha))) for alpha in alphas]
    assert diverged.tolist() == [run.diverged.mean() for run in runs] and diverged[-1] == 1
    worst = [run.costs[-tail:].max(axis=0).mean() for run in runs if not run.diverged.any()]
    assert costs[diverged == 0] == pytest.approx(worst, rel=1e-12)


@pytest.mark.parametrize("rule", ["constant", "heavy-ball"])
def test_giving_up_on_a_setting_saves_calls_and_changes_no_sound_cell(rule):
    e, points = on("beale", method="spsa", rule=rule, iters=200), []

    def counting(x):
        points[-1] += x[0].size
        return e.problem.cost(x)

    counted, maps = replace(e, problem=replace(e.problem, cost=counting)), []
    for give_up in (False, True):
        points.append(0)
        maps.append(sweep(counted, grid_for(e, 12), give_up=give_up))
    whole, quick = maps
    sound = whole.diverged == 0
    assert ((whole.diverged > 0) & (whole.diverged < 1)).any() and points[1] < points[0]
    assert np.array_equal(quick.diverged == 0, sound)
    assert np.array_equal(quick.costs[sound], whole.costs[sound])
