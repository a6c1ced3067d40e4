"""The Python API as a scipy user meets it, with f as a stranger's code."""

import math
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest
from scipy import optimize

import gftui

DESCENT = {"method": "central", "alpha": 0.1, "iters": 150}
METHODS = [{}, {"method": "nelder-mead"}, DESCENT]
each_method = pytest.mark.parametrize("settings", METHODS, ids=["auto", "nelder-mead", "central"])


def bowl(x, a=1.0, b=-2.0):
    return (x[0] - a) ** 2 + 3 * (x[1] - b) ** 2


class Counted:
    def __init__(self, f=bowl):
        self.f, self.points = f, []

    def __call__(self, x):
        self.points.append(x.copy())
        return self.f(x)


@each_method
def test_the_result_follows_scipy(settings):
    f = Counted()
    found = gftui.minimize(f, [0, 0], **settings)
    assert found.success and found.status == "converged"
    assert found.x == pytest.approx([1, -2], abs=1e-4)
    assert type(found.fun) is float and found.fun == bowl(found.x)
    assert found.nfev == len(f.points)
    assert len(found.history) == found.nit + 1 and found.history[0] == 13
    assert all(x.shape == (2,) and x.dtype == float for x in f.points)


def scribbles(x):
    value = bowl(x)
    x[:] = np.nan
    return value


def reuses_its_buffer(x, out=np.empty(1)):  # noqa: B008
    out[0] = bowl(x)
    return out


STRANGERS = [
    scribbles,
    reuses_its_buffer,
    lambda x: np.array(bowl(x)),
    lambda x: np.array([[bowl(x)]]),
    lambda x: [bowl(x)],
    lambda x: Decimal(bowl(x)),
]


@each_method
@pytest.mark.parametrize("f", STRANGERS)
def test_what_f_does_with_arrays_changes_nothing(f, settings):
    start = np.zeros(2)
    found, plain = gftui.minimize(f, start, **settings), gftui.minimize(bowl, start, **settings)
    assert np.array_equal(found.history, plain.history) and np.array_equal(found.x, plain.x)
    assert not start.any()


@pytest.mark.parametrize("f", STRANGERS)
def test_nor_does_it_change_a_gradient(f):
    assert np.array_equal(gftui.gradient(f, [0, 0]).value, gftui.gradient(bowl, [0, 0]).value)


@pytest.mark.parametrize("settings", [*METHODS, {"method": "nesterov", "iters": 20}, {"method": "random"}])
def test_arrays_that_f_keeps_stay_as_they_were(settings):
    kept = []
    gftui.minimize(lambda x: kept.append((x, x.copy())) or bowl(x), [0, 0], **settings)
    assert all(np.array_equal(x, copy) for x, copy in kept)


@each_method
def test_a_vectorized_f_may_reuse_its_output(settings):
    buffer = np.empty(1000)

    def f(rows):
        buffer[: len(rows)] = [bowl(x) for x in rows]
        rows[...] = 0
        return buffer[: len(rows)]

    found = gftui.minimize(f, [0, 0], vectorized=True, **settings)
    assert np.array_equal(found.history, gftui.minimize(bowl, [0, 0], **settings).history)


@each_method
def test_an_executor_gives_the_same_result(settings):
    with ThreadPoolExecutor(2) as pool:
        found = gftui.minimize(bowl, [0, 0], executor=pool, **settings)
    assert np.array_equal(found.history, gftui.minimize(bowl, [0, 0], **settings).history)


@pytest.mark.parametrize(
    "bounds",
    [
        [(None, 0.5), (-1, None)],
        np.array([[-np.inf, 0.5], [-1, np.inf]]),
        optimize.Bounds([-np.inf, -1], [0.5, np.inf]),
        optimize.Bounds(-1, 0.5),
    ],
)
def test_bounds_in_each_of_scipys_forms(bounds):
    f = Counted()
    found = gftui.minimize(f, (0, 0), bounds=bounds)
    assert found.success and found.x == pytest.approx([0.5, -1], abs=1e-6)
    assert all(x <= 0.5 and y >= -1 for x, y in f.points)


def test_args_and_a_lone_start():
    assert gftui.minimize(bowl, [0, 0], args=(3, 4)).x == pytest.approx([3, 4], abs=1e-4)
    assert gftui.minimize(lambda x, a: (x - a) ** 2, 0, args=3).x == pytest.approx([3], abs=1e-4)
    assert gftui.gradient(bowl, [0, 0], args=(3, 4)).value == pytest.approx([-6, -24])
    assert gftui.derivative(lambda x, a: a * x**3, 2, args=(2,)).value == pytest.approx(24)
    assert gftui.derivative(lambda x, a: a * x**3, 2, args=2).value == pytest.approx(24)


def test_derivative_gives_plain_numbers_and_keeps_inside_bounds():
    slope = gftui.derivative(lambda x: math.sqrt(1 - x) ** 3 if 0 <= x <= 1 else None, 1, bounds=(0, 1))
    assert type(slope.value) is float and abs(slope.value) < 1e-3


def test_mini_batches_of_the_samples():
    sizes = set()

    def loss(x, batch):
        sizes.add(len(batch))
        return np.mean((x[0] - np.array(batch)) ** 2)

    found = gftui.minimize(loss, [0], samples=[1.0, 2, 3, 6], method="central", batch=2, alpha=0.02)
    assert sizes == {2, 4} and found.x == pytest.approx([3], abs=0.1)


@pytest.mark.parametrize("settings", [*METHODS, {"method": "spsa", "iters": 70, "runs": 3}])
def test_the_callback_gets_each_iterate_once_and_may_change_it(settings):
    seen = []

    def callback(x):
        seen.append(x.copy())
        x[:] = np.nan

    found = gftui.minimize(bowl, [0, 0], callback=callback, **settings)
    assert np.array_equal(found.x, gftui.minimize(bowl, [0, 0], **settings).x)
    assert len(seen) == found.nit and np.array_equal(seen[-1], found.x)


@each_method
def test_the_callback_can_ask_for_the_result_so_far(settings):
    seen = []
    found = gftui.minimize(
        bowl, [0, 0], callback=lambda intermediate_result: seen.append(intermediate_result), **settings
    )
    assert [step.nit for step in seen] == list(range(1, found.nit + 1))
    for step in seen:
        assert step.fun == pytest.approx(bowl(step.x)) and not step.success
        assert step.history == pytest.approx(found.history[: step.nit + 1])


@each_method
@pytest.mark.filterwarnings("ignore:alpha has no effect")
def test_stop_iteration_ends_the_run_where_it_is(settings):
    seen, f = [], Counted(optimize.rosen)

    def callback(x):
        seen.append((x, len(f.points)))
        if len(seen) == 3:
            raise StopIteration

    found = gftui.minimize(f, [0.5, 0.3], callback=callback, **settings | {"alpha": 1e-3})
    assert (found.status, found.success, found.nit) == ("interrupted", False, 3)
    assert np.array_equal(found.x, seen[-1][0]) and found.nfev == seen[-1][1] == len(f.points)


def test_a_journal_is_resumed_only_with_the_same_args(tmp_path):
    path, calls = tmp_path / "calls.jsonl", []

    def f(x, data):
        calls.append(x)
        return bowl(x) + data

    first = gftui.minimize(f, [0, 0], args=(1,), journal=path)
    again = gftui.minimize(f, [0, 0], args=(1,), resume=path)
    assert np.array_equal(again.x, first.x) and len(calls) == first.nfev + 2
    with pytest.raises(gftui.InputError, match="another problem"):
        gftui.minimize(f, [0, 0], args=(2,), resume=path)


@pytest.mark.parametrize(
    ("start", "settings", "cause"),
    [
        ([], {}, "list of numbers"),
        ([[1, 2], [3, 4]], {}, "shape"),
        ([0, math.nan], {}, "finite"),
        (["a", 1], {}, "real numbers"),
        (np.array([1j, 1]), {}, "real numbers"),
        ([0, 0], {"method": "BFGS"}, "no method"),
        ([0, 0], {"method": "exact"}, "no exact gradient"),
        ([0, 0], {"alpah": 1}, "alpha"),
        ([0, 0], {"bounds": [(0, 1)]}, "bounds for 1"),
        ([0, 0], {"bounds": optimize.Bounds([0] * 3, [1] * 3)}, "bounds for 3"),
        ([0, 0], {"bounds": [(1, 2), (0, 1)]}, "outside its bounds"),
        ([0, 0], {"budget": 0}, "budget"),
    ],
)
def test_bad_input_names_its_cause(start, settings, cause):
    with pytest.raises(gftui.InputError, match=cause):
        gftui.minimize(bowl, start, **settings)


@each_method
@pytest.mark.parametrize(
    ("f", "cause"),
    [(lambda x: None, "return"), (lambda x: x, "2 numbers"), (lambda x: 1 / 0, "ZeroDivisionError")],
)
def test_an_unusable_function_is_an_error(f, cause, settings):
    with pytest.raises(gftui.FunctionError, match=cause):
        gftui.minimize(f, [0, 0], **settings)


def test_as_a_method_of_scipy():
    seen = []
    found = optimize.minimize(
        bowl,
        [0, 0],
        (3, 4),
        method=gftui.scipy_method,
        bounds=optimize.Bounds(0, [2, 9]),
        callback=seen.append,
        tol=1e-8,
        options={"disp": False},
    )
    assert isinstance(found, optimize.OptimizeResult) and (found.success, found.status) == (True, 0)
    assert found.x == pytest.approx([2, 4], abs=1e-4) and len(seen) == found.nit


def test_scipys_limits_are_understood():
    def run(**options):
        return optimize.minimize(optimize.rosen, [-1.2, 1], method=gftui.scipy_method, options=options)

    capped, short = run(maxfev=30), run(maxiter=4, method="forward", alpha=1e-3)
    assert capped.nfev <= 30 and short.nit == 4
    assert (capped.success, capped.status) == (short.success, short.status) == (False, 1)


def test_scipys_basinhopping_can_drive_it():
    found = optimize.basinhopping(bowl, [0, 0], niter=2, minimizer_kwargs={"method": gftui.scipy_method})
    assert found.x == pytest.approx([1, -2], abs=1e-4)


def test_minimising_loads_nothing_of_the_terminal():
    code = "import gftui, sys; gftui.minimize(lambda x: x @ x, [1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"textual", "plotext", "scipy"} & set(loaded.split())


def test_a_journal_is_refused_for_other_bound_values_but_not_for_a_counter(tmp_path):
    def centred(centre, weights=(1,)):
        count, seen = 0, []

        def miss(x):
            return x[0] - centre

        def f(x):
            nonlocal count
            count += 1
            seen.append(x)
            return weights[0] * miss(x) ** 2

        return f

    f = centred(1)
    gftui.minimize(f, [0], journal=tmp_path / "j")
    assert gftui.minimize(f, [0], resume=tmp_path / "j").x == pytest.approx([1])
    for other in (centred(5), centred(1, (2,))):
        with pytest.raises(gftui.InputError, match="another problem"):
            gftui.minimize(other, [0], resume=tmp_path / "j")


def test_a_setting_that_the_method_would_ignore_gets_a_warning():
    with pytest.warns(UserWarning, match="delta has no effect with method auto"):
        gftui.minimize(lambda x: x @ x, [0], delta=0.1)


def test_ctrl_c_carries_the_best_point():
    def f(x):
        if x[0] > 0.5:
            raise KeyboardInterrupt
        return (x[0] - 3) ** 2

    with pytest.raises(KeyboardInterrupt) as caught:
        gftui.minimize(f, [0])
    assert "Best so far: f = " in caught.value.__notes__[0]


def test_scipys_unknown_options_are_accepted_and_a_slip_is_pointed_out():
    with warnings.catch_warnings(action="error"):
        assert optimize.minimize(
            bowl, [0, 0], method=gftui.scipy_method, tol=0, options={"gtol": 1, "f": 1, "maxiter": np.inf}
        ).success
    with pytest.warns(UserWarning, match="Did you mean 'budget'"):
        optimize.minimize(bowl, [0, 0], method=gftui.scipy_method, options={"budgt": 9})


def test_scipys_callback_gets_its_own_kind_of_result():
    seen = []
    optimize.minimize(
        bowl,
        [0, 0],
        method=gftui.scipy_method,
        callback=lambda intermediate_result: seen.append(intermediate_result),
    )
    assert seen and all(type(r) is optimize.OptimizeResult and r["fun"] == bowl(r.x) for r in seen)


def test_bounded_basinhopping_may_start_outside_the_bounds():
    f, local = Counted(), {"method": gftui.scipy_method, "bounds": [(0, 0.5), (-1, 0)]}
    found = optimize.basinhopping(f, [0, 0], niter=4, stepsize=3, minimizer_kwargs=local, seed=0)
    assert found.x == pytest.approx([0.5, -1]) and found.minimization_failures == 0
    assert all(0 <= x <= 0.5 and -1 <= y <= 0 for x, y in f.points)


def test_a_callback_runs_under_the_callers_error_state():
    states = []
    with np.errstate(divide="raise"):
        gftui.minimize(bowl, [0, 0], callback=lambda x: states.append(np.geterr()["divide"]))
    assert set(states) == {"raise"}


def test_scipys_tol_is_met_and_saves_calls():
    def f(x):
        return np.sum((x - 1) ** 4)

    loose, tight = (
        optimize.minimize(f, [-1.2, 3], method=gftui.scipy_method, tol=tol) for tol in (1e-2, 1e-14)
    )
    assert loose.success and tight.success
    assert loose.fun < 1e-2 and tight.fun < 1e-14 and loose.nfev < tight.nfev


def test_a_given_minimum_is_no_evidence_for_a_run_that_was_cut_short():
    assert gftui.minimize(lambda x: x[0], [0.0], minimum=0, budget=10).status == "unfinished"


@pytest.mark.parametrize("f", [optimize.rosen, lambda x: np.sum((x - 1) ** 4), lambda x: abs(x - 1).sum()])
def test_a_looser_tolerance_loses_no_success(f):
    for tolerance in 10.0 ** np.arange(-7, 4):
        found = gftui.minimize(f, [0, 0, 0], tolerance=tolerance, budget=3000)
        assert found.success and found.fun <= tolerance


def test_a_budget_that_ends_during_the_check_is_the_reason():
    found = gftui.minimize(optimize.rosen, [-1.2, 1], method="nelder-mead", budget=300)
    assert (found.nfev, found.reason) == (300, "out-of-budget")
