"""`auto` on residuals from code: where it ends, what it claims there, and its standard errors."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize
from scipy.integrate import solve_ivp

import gftui
from core.derivatives.printed_digits import PrintedDigits
from core.methods.least_squares.derivative_free.interpolation import Interpolation

TIME = np.linspace(0.2, 5, 25)
SCATTER = np.random.default_rng(1).normal(0, 0.02, len(TIME))
START = [1, 1, 0]


def decay(time, height, tau, base):
    return height * np.exp(-time / tau) + base


MEASURED = decay(TIME, 3, 1.5, 0.5) + SCATTER
BEST, COVARIANCE = optimize.curve_fit(decay, TIME, MEASURED, START, xtol=1e-14, ftol=1e-14)
ERRORS = np.sqrt(COVARIANCE.diagonal())


def misfit(p):
    return decay(TIME, *p) - MEASURED


SPOILERS = {
    "smooth": lambda r, rng: r,
    "printed": lambda r, rng: np.array([float(f"{value:.6g}") for value in r]),
    "rounded, less data": lambda r, rng: np.round(r + np.pi, 5) - np.pi,
    "single precision": lambda r, rng: r.astype(np.float32),
    "relative noise": lambda r, rng: r * (1 + 1e-3 * rng.standard_normal(len(r))),
    "absolute noise": lambda r, rng: r + 1e-4 * rng.standard_normal(len(r)),
}


@pytest.fixture(params=SPOILERS)
def spoilt(request):
    rng = np.random.default_rng(0)
    return lambda f: lambda p: SPOILERS[request.param](np.asarray(f(p), float), rng)


def test_it_matches_scipys_fit_and_covariance_in_few_calls(spoilt):
    found = gftui.least_squares(spoilt(misfit), START)
    assert found.success and found.nfev < 70
    assert (abs(found.x - BEST) < 0.1 * ERRORS).all()
    units = np.outer(ERRORS, ERRORS)
    assert found.covariance / units == pytest.approx(COVARIANCE / units, abs=0.02)
    assert found.degrees_of_freedom == 22 and not len(found.undetermined)
    assert found.residuals == pytest.approx(misfit(found.x), abs=1e-3)


def test_a_linear_fit_has_the_closed_form():
    design = np.vander(TIME, 6)
    _, (rss,), *_ = np.linalg.lstsq(design, MEASURED)
    found = gftui.least_squares(lambda p: design @ p - MEASURED, np.zeros(6))
    assert found.success and found.fun == pytest.approx(rss, rel=1e-8)
    assert found.covariance == pytest.approx(rss / 19 * np.linalg.inv(design.T @ design), rel=1e-5)


def test_errors_on_a_log_scale_are_those_of_the_variables_themselves():
    found = gftui.least_squares(misfit, [1, 1, 1], log="all")
    assert found.covariance == pytest.approx(COVARIANCE, rel=1e-3)


@pytest.mark.parametrize("units", [(1e7, 1e-8, 1), (1e-12, 1, 1)])
def test_units_do_not_matter(units):
    found = gftui.least_squares(lambda p: 1e-9 * misfit(p / units), np.multiply(START, units))
    assert found.success and found.standard_errors / units == pytest.approx(ERRORS, rel=1e-3)


@pytest.mark.parametrize("size", [1e-140, 1e140])
def test_nor_does_the_size_of_the_residuals(size):
    found = gftui.least_squares(lambda p: size * misfit(p), START)
    assert found.success and found.standard_errors == pytest.approx(ERRORS, rel=1e-3)


def test_a_start_far_below_the_natural_size_is_left_quickly():
    found = gftui.least_squares(misfit, [1e-12, 1, 1e-9])
    assert found.success and found.nfev < 100 and found.x == pytest.approx(BEST, rel=1e-4)


@pytest.mark.filterwarnings("ignore:divide")
def test_a_peak_is_placed_in_unix_time():
    def peak(p):
        return p[0] * np.exp(-(((1.7e9 + 120 * TIME - p[1]) / p[2]) ** 2))

    found = gftui.least_squares(lambda p: peak(p) - peak([2, 1.7e9 + 300, 100]), [1, 1.7e9 + 350, 80])
    assert found.success and found.x - [0, 1.7e9, 0] == pytest.approx([2, 300, 100], rel=1e-5)


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
@pytest.mark.parametrize("distance", [1e3, 1e4, 1e5, 1e6, 1e7, 1e8])
def test_variables_may_vary_on_a_scale_far_below_their_values(distance):
    centre, scale = 0.016 * distance * np.array([1.0, -0.3, 0.7]), 0.016

    def residuals(p):
        x, y, z = (p - centre) / scale
        return [5 * np.arctan(x + y - z * z), 2 * np.expm1(y - z), 20 * (x - y + z)]

    found = gftui.least_squares(residuals, centre + scale * np.array([0.4, 0.6, -0.9]))
    assert found.success and found.fun < 1e-8 and found.nfev < 150


def test_a_good_start_pays_one_call_and_not_one_for_each_variable_to_check_its_scale():
    answer, calls = np.arange(1.0, 21), []
    gftui.least_squares(lambda p: calls.append(p) or p - answer, 1.0001 * answer)
    assert min(np.linalg.norm(p - answer) for p in calls[: len(answer) + 5]) < 1e-9


def test_any_search_keeps_its_point_if_a_matrix_fails(monkeypatch):
    def failing(matrix):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")

    monkeypatch.setattr(np.linalg, "eigh", failing)
    found = gftui.minimize(lambda p: (p[0] - 1) ** 2 + 10 * (p[1] - p[0] ** 2) ** 2, [-1, 2])
    assert found.status == "stalled" and found.x == pytest.approx([1, 1], abs=1e-3)


def test_a_callbacks_own_singular_matrix_reaches_the_caller():
    with pytest.raises(np.linalg.LinAlgError):
        gftui.least_squares(misfit, START, callback=lambda p: np.linalg.inv(np.zeros((2, 2))))


def test_a_start_at_the_answer_does_not_take_hidden_stairs_for_a_fine_scale():
    for seed in range(10):
        measured = decay(TIME, *BEST) + 1e-4 * np.random.default_rng(seed).standard_normal(len(TIME))
        found = gftui.least_squares(lambda p, y=measured: np.round(decay(TIME, *p), 5) - y, 1.0001 * BEST)
        assert found.success and found.nfev < 60


@pytest.mark.parametrize("routine", ["inv", "solve"])
def test_a_singular_matrix_leaves_the_fit_to_the_plain_search(monkeypatch, routine):
    own = getattr(np.linalg, routine)

    def singular(*matrices):
        if "derivative_free" in inspect.currentframe().f_back.f_code.co_filename:
            raise np.linalg.LinAlgError("Singular matrix")
        return own(*matrices)

    monkeypatch.setattr(np.linalg, routine, singular)
    assert gftui.least_squares(misfit, START).x == pytest.approx(BEST, rel=1e-3)


def test_the_interpolation_finds_the_curvature_of_many_residuals_from_a_few_mixtures():
    rng = np.random.default_rng(0)
    offsets = np.vstack([np.zeros(2), 0.01 * rng.standard_normal((11, 2))])
    few = np.column_stack([offsets[:, 0] * offsets[:, 1], offsets[:, 0] ** 2 + offsets[:, 1]])
    rotation = np.linalg.qr(rng.standard_normal((1000, 2)))[0]
    alone, many = (Interpolation(offsets, residuals, 0.0, 0.1) for residuals in (few, few @ rotation.T))
    assert many.curvature == pytest.approx(alone.curvature, rel=0.3)
    assert many.jacobian == pytest.approx(rotation @ alone.jacobian, abs=1e-6)


@pytest.mark.parametrize("method, tolerance", [("RK45", 1e-3), ("LSODA", 1e-3), ("BDF", 1e-4)])
def test_an_ode_is_calibrated_through_its_solvers_tolerance(method, tolerance):
    def residuals(p):
        path = solve_ivp(lambda t, y: (p[2] - y) / p[1], (0, 5), [p[0] + p[2]], method, TIME, rtol=tolerance)
        return path.y[0] - MEASURED

    found = gftui.least_squares(residuals, START)
    assert found.success and found.nfev < 150
    assert (abs(found.x - BEST) < ERRORS).all() and found.standard_errors == pytest.approx(ERRORS, rel=0.1)


@pytest.mark.parametrize(
    "residuals, start, lowest",
    [
        (lambda p: [p[0], p[1], 1 - 5 * p[0] * p[1]], [0, 0], 0.36),  # a saddle that no axis shows
        (lambda p: [p[0] ** 2 - 1, p[1] - 1, p[1] + 1], [0, 0], 2),  # one that an axis does
        (lambda p: [p[0] ** 3 + 1, p[1] - 1, p[1] + 1], [0, 0], 2),  # an inflection
        (lambda p: [p[0] ** 2 + 1, p[1] - 1, p[1] + 1], [1, 1], 3),  # a minimum at which J loses rank
        (lambda p: [p[0] + 1, -4 * p[0] ** 2 + p[0] - 1], [1], 2),  # Gauss–Newton is repelled from this one
        (lambda p: [10 * (p[1] - p[0] ** 2), 1 - p[0]], [-1.2, 1], 0),
    ],
)
def test_it_converges_at_the_minimum_and_not_before(spoilt, residuals, start, lowest):
    found = gftui.least_squares(spoilt(residuals), start)
    assert found.success and found.nfev < 150
    assert np.sum(np.square(residuals(found.x))) == pytest.approx(lowest, rel=3e-3, abs=1e-6)


@pytest.mark.parametrize("fading", [lambda x: np.exp(-x), lambda x: 1 / x])
def test_a_parameter_that_runs_off_has_not_converged(spoilt, fading):
    found = gftui.least_squares(
        spoilt(lambda p: [1 + fading(p[0]), p[1] - 1, p[1] + 1]), [1, 1], bounds=[(0.1, None), (None, None)]
    )
    assert found.reason == "idle-variable" and np.isnan(found.standard_errors[0])


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_saturated_start_is_left():
    rising = 2 * (1 - np.exp(-TIME))
    found = gftui.least_squares(lambda p: p[0] * (1 - np.exp(-p[1] * TIME)) - rising, [1, 300])
    assert found.success and found.x == pytest.approx([2, 1])


def test_a_sharp_ridge_is_not_taken_for_a_minimum(spoilt):
    def residuals(p):
        return np.array([1 + 5 * abs(p[0] - p[1]), 0.3 * (p[0] + p[1] - 4), 1])

    found = gftui.least_squares(spoilt(residuals), [1, -1])
    assert not found.success or np.sum(residuals(found.x) ** 2) < 2.001
    assert np.sum(residuals(found.x) ** 2) < 2.1 and np.isnan(found.standard_errors).all()


def test_a_product_is_undetermined_and_the_rest_keep_their_errors(spoilt):
    found = gftui.least_squares(spoilt(lambda p: misfit([p[0] * p[1], *p[2:]])), [1, 2, 1, 0])
    assert found.reason == "undetermined" and "x1, x2 separately" in found.message
    assert found.undetermined[0] == pytest.approx([1, -found.x[1] / found.x[0], 0, 0], rel=0.1)
    assert np.isnan(found.standard_errors[:2]).all() and found.degrees_of_freedom == 22
    assert found.standard_errors[2:] == pytest.approx(ERRORS[1:], rel=0.05)


def test_an_unused_variable_is_named(spoilt):
    found = gftui.least_squares(spoilt(lambda p: misfit(p[:3])), [*START, 1])
    assert found.reason == "idle-variable" and found.undetermined.tolist() == [[0, 0, 0, 1]]
    assert found.standard_errors[:3] == pytest.approx(ERRORS, rel=0.05)


def test_equations_are_solved_and_have_no_errors(spoilt):
    found = gftui.least_squares(spoilt(lambda p: [p[0] * p[1] - 2, p[2] + p[3] ** 2 - p[0]]), np.ones(4))
    assert found.success and found.fun < 1e-6 and np.isnan(found.standard_errors).all()


@pytest.mark.parametrize("tau", [(0.1, 1.2), (1.2, 1.2)])
def test_a_variable_at_a_bound_is_taken_as_fixed(spoilt, tau):
    def residuals(p):
        assert tau[0] <= p[1] <= tau[1]
        return misfit(p)

    found = gftui.least_squares(spoilt(residuals), [1, tau[0], 0], bounds=[(0, 9), tau, (-1, 1)])
    best, covariance = optimize.curve_fit(lambda t, height, base: decay(t, height, 1.2, base), TIME, MEASURED)
    assert found.success and not found.failed_calls and found.x[1] == 1.2
    assert found.x[::2] == pytest.approx(best, rel=1e-2) and np.isnan(found.standard_errors[1])
    assert found.covariance[::2, ::2] == pytest.approx(covariance, rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_noise_that_hides_a_slope_is_averaged(seed):
    rng = np.random.default_rng(seed)
    found = gftui.least_squares(lambda p: misfit(p) + 0.05 * rng.standard_normal(len(TIME)), START)
    assert found.success and (abs(found.x - BEST) < 5 * ERRORS).all()


def test_a_jacobian_that_stays_lost_in_noise_supports_no_verdict():
    rng = np.random.default_rng(0)
    found = gftui.least_squares(lambda p: misfit(p) + 3 * rng.standard_normal(len(TIME)), START, budget=300)
    assert found.status == "unfinished" and np.isnan(found.standard_errors).all()


def test_calls_that_fail_at_random_are_worked_around():
    rng = np.random.default_rng(2)

    def residuals(p):
        if p.tolist() != START and rng.random() < 0.2:
            raise RuntimeError("no licence")
        return misfit(p)

    found = gftui.least_squares(residuals, START)
    assert found.success and found.failed_calls and found.standard_errors == pytest.approx(ERRORS, rel=1e-3)


def test_the_edge_of_a_failing_region_is_no_minimum():
    found = gftui.least_squares(lambda p: misfit(p) * (1 if p[1] < 1.2 else np.nan), START, budget=2000)
    assert found.reason == "wall" and np.isnan(found.standard_errors).all()


@pytest.mark.parametrize("budget", [1, 2, 4, 9, 17])
def test_a_budget_that_runs_out_leaves_no_errors(budget):
    found = gftui.least_squares(misfit, START, budget=budget)
    assert found.nfev <= budget and found.status == "unfinished" and np.isnan(found.standard_errors).all()
    assert found.rss == pytest.approx(np.sum(misfit(found.x) ** 2))


def test_a_jacobians_probes_are_one_batch():
    batches = []

    def residuals(points):
        batches.append(len(points))
        return np.array([misfit(p) for p in points])

    together = gftui.least_squares(residuals, START, vectorized=True)
    assert batches[:3] == [1, 1, 3] and 6 in batches
    with ThreadPoolExecutor(3) as pool:
        assert gftui.least_squares(misfit, START, executor=pool).x == pytest.approx(together.x)


@pytest.mark.parametrize("spec, unit", [("{:.6g}", [1e-3, 1e-7]), ("{:.3f}", [1e-3, 1e-3]), ("{!r}", None)])
def test_rounding_is_read_off_the_digits(spec, unit):
    values = np.outer([123.0, 0.0456], 1 + np.random.default_rng(0).random(4))
    outputs, digits = np.vectorize(lambda v: float(spec.format(float(v))))(values), PrintedDigits()
    digits.read(outputs)
    found = digits.rounding(outputs[:, 0])
    assert found is None if unit is None else found * 12**0.5 == pytest.approx(unit)


def test_the_interpolation_learns_a_quadratics_slopes_and_curvature():
    offsets = np.vstack([np.zeros(2), 0.01 * np.random.default_rng(0).standard_normal((7, 2))])
    x, y = offsets.T
    model = Interpolation(offsets, np.column_stack([2 + 3 * x + x * y, 1 - y + x * x]), np.zeros(8), 1.0)
    assert model.jacobian == pytest.approx(np.array([[3, 0], [0, -1]]), abs=1e-6)
    assert model.second_order(model.residual) == pytest.approx(np.array([[2, 2], [2, 0]]), abs=1e-3)


HOURS = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24])


def absorbed(p, **solver):
    """Of the clearance, the volume and the share that is absorbed, only the ratios matter."""
    rate, clearance, volume, share = p

    def change(t, y):
        return [-rate * y[0], (share * rate * y[0] - clearance * y[1]) / volume]

    return solve_ivp(change, (0, 24), [100, 0], t_eval=HOURS, **solver).y[1]


def drained(p, **solver):
    """Only the product of the last two matters, so that their valley is curved."""
    return solve_ivp(lambda t, y: p[0] - p[1] * p[2] * y, (0, 24), [0.1], t_eval=HOURS, **solver).y[0]


@pytest.mark.parametrize("solver", [{}, {"method": "LSODA", "rtol": 1e-9, "atol": 1e-12}])
@pytest.mark.parametrize(
    "model, truth, start",
    [(absorbed, [1.2, 3, 20, 0.7], [1, 1, 10, 0.5]), (drained, [1, 0.5, 0.6], [0.7, 1, 0.5])],
)
def test_a_solvers_jitter_and_a_valleys_bend_determine_nothing(model, truth, start, solver):
    measured = model(truth, rtol=1e-8) + np.random.default_rng(0).normal(0, 0.05, len(HOURS))
    found = gftui.least_squares(lambda p: model(p, **solver) - measured, start, budget=400)
    assert found.reason == "undetermined" and "determine x2, x3" in found.message

    def with_last_fixed(_, *free):
        return model([*free, truth[-1]], method="DOP853", rtol=1e-10, atol=1e-12)

    covariance = optimize.curve_fit(with_last_fixed, HOURS, measured, truth[:-1])[1]
    assert found.standard_errors[0] == pytest.approx(covariance[0, 0] ** 0.5, rel=0.02)
    assert np.isnan(found.standard_errors[1:]).all()


@pytest.mark.parametrize("seed", range(30))
def test_the_cusps_of_rooted_deviations_do_not_pass_for_noise(seed):
    data = np.random.default_rng(seed).normal(3, 1, 9)
    found = gftui.least_squares(lambda x: np.sqrt(abs(data - x[0])), [-1.5], seed=seed)
    assert not found.success or found.fun == pytest.approx(abs(data - np.median(data)).sum(), abs=1e-3)
