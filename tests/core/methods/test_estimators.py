"""Stencils, directions and schedules combine freely: a new estimator is one definition."""

from dataclasses import replace

import numpy as np
import pytest

import gftui
from core.analysis.estimator_error import error_curves
from core.derivatives.stencils import FIVE_POINT, Stencil
from core.methods.descent.directions import SIGNS
from core.methods.descent.estimators import Differences
from core.solve import solve, solve_together
from core.sources.builtin import BUILTINS
from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import load
from gftui.session.view_state import VIEWS, ViewState
from tests.experiments import hidden, on

THREE_POINT = Stencil("three-point", (0, 1, 2), (-3, 4, -1), 2, order=2)


def with_stencil(e, stencil, distribution=None):
    return replace(e, method=Differences(stencil.name, "", stencil, distribution))


@pytest.mark.parametrize("distribution", [None, SIGNS])
@pytest.mark.parametrize(("stencil", "slope", "calls"), [(FIVE_POINT, 4.9996, 4), (THREE_POINT, 4.7686, 3)])
def test_a_new_stencil_on_x_to_the_fifth(stencil, slope, calls, distribution):
    result = solve(with_stencil(on("x^5", delta=0.1, iters=1, runs=1), stencil, distribution))
    mirrored = 4.8286 if distribution and stencil.probes_x and result.path.directions[0, 0] < 0 else slope
    assert (result.path.estimates[0, 0], result.evaluations) == (pytest.approx(mirrored), calls)


@pytest.mark.parametrize("distribution", [None, SIGNS])
@pytest.mark.parametrize("stencil", [FIVE_POINT, THREE_POINT])
@pytest.mark.parametrize("n", [1, 12])
def test_it_keeps_inside_bounds_and_is_still_exact_on_a_line(stencil, distribution, n):
    points = []
    for start in (0, 0.05, 0.5, 1):
        e = hidden(
            lambda x: points.append(x) or 3 * x[0], [start] * n, delta=0.2, iters=1, bounds=((0, 1),) * n
        )
        assert solve(with_stencil(e, stencil, distribution)).path.estimates[0, 0] == pytest.approx(3)
    assert 0 <= np.min(points) <= np.max(points) <= 1


def test_its_error_has_its_order_and_every_view_draws_it():
    e = with_stencil(on("exp(x) - 2x", delta=0.1, iters=5), FIVE_POINT)
    curves = error_curves(e, e.x0)
    at = (curves.deltas >= 0.01) & (curves.deltas <= 0.1)
    assert curves.errors["five-point"][at] == pytest.approx(np.e * curves.deltas[at] ** 4 / 30, rel=0.01)
    for view in VIEWS.keys() - {"fit", "convergence", "jacobian", "hessian"}:  # the last three are tables
        assert views.draw(view, ViewState(e), Immediate()).plots


@pytest.mark.parametrize("method", ["forward", "nesterov"])
@pytest.mark.parametrize("bounds", [None, ((-9, 9),)])
def test_schedules_follow_a_plain_loop(method, bounds):
    e = on("quadratic", method=method, delta=0.5, alpha=0.2, iters=40, runs=2, bounds=bounds)
    e = replace(e, alpha_decay=0.602, delta_decay=0.101)
    result, _ = solve_together([e, replace(e, delta=0.1, alpha=0.3)])
    x, path = 1.0, [1.0]
    for k in range(1, 41):
        step = 0.5 / k**0.101 * (result.path.directions[0, k - 1] if method == "nesterov" else 1)
        x -= 0.2 / k**0.602 * ((x + step) ** 2 - x**2) / step
        path.append(x)
    assert result.path.points[0] == pytest.approx(path)


@pytest.mark.parametrize("method", ["five-point", "complex-step", "gaussian", "coordinate"])
def test_every_view_draws_each_estimator(method):
    e = on("bowl", method=method, iters=5, directions=3)
    for view in VIEWS.keys() - {"fit"}:
        sheet = views.draw(view, ViewState(e), Immediate())
        assert sheet.plots or sheet.table


def test_five_point_has_no_slope_where_delta_is_lost():
    assert solve(on("exp(x)", method="five-point", delta=1e-17, iters=1)).path.estimates[0, 0] == 0


def test_delta_auto_suits_five_point_better_than_centrals_would():
    errors = {
        method: abs(solve(on("exp(x)", method=method, delta="auto", iters=1)).path.estimates[0, 0] - np.e)
        for method in ("central", "five-point", "complex-step")
    }
    assert errors["complex-step"] < 1e-15 and errors["five-point"] < 2e-12 < errors["central"]


@pytest.mark.parametrize("method", ["gaussian", "spsa"])
def test_directions_at_a_bound_stay_inside_and_unbiased(method):
    points = []
    f = hidden(
        lambda x: points.append(x) or x @ [3, -1], [0, 1], method=method, bounds=((0, 1),) * 2, iters=1
    )
    estimate = solve(replace(f, directions=4000)).path.estimates[:, 0]
    assert estimate == pytest.approx([3, -1], abs=0.2) and 0 <= np.min(points) <= np.max(points) <= 1


@pytest.mark.parametrize("method", ["spsa", "gaussian"])
@pytest.mark.parametrize("n", [2, 10, 100, 1000])
@pytest.mark.parametrize("name", [name for name, builtin in BUILTINS.items() if builtin.scalable])
def test_the_default_alpha_descends_at_any_size(name, n, method):
    result = solve(load({"problem": name, "dim": n, "method": method, "iters": 60, "runs": 5, "delta": 1e-6}))
    assert not result.diverged.any() and result.mean[-1] < result.mean[0]


def test_so_it_does_on_a_black_box():
    assert gftui.minimize(lambda x: x @ x, np.ones(300), method="spsa", iters=300).fun < 300 * 0.98


@pytest.mark.parametrize("level", [1, 1e6, 1e9])
def test_the_rounding_of_a_large_cost_is_not_called_noise(level):
    rng = np.random.default_rng(0)
    smooth = hidden(lambda x: level + np.sin(x[0]), [1.0])
    rough = hidden(lambda x: level * (1 + 1e-9 * rng.normal()) + np.sin(x[0]), [1.0])
    assert not error_curves(smooth, smooth.x0).noisy
    assert error_curves(rough, rough.x0).noisy
