import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from core.evaluation import CallOptions
from core.model.errors import Cancelled, FunctionError, InputError

POINTS = np.random.default_rng(0).normal(size=(2, 3, 20))


@pytest.mark.parametrize("shape", [(2,), (2, 0), (2, 1), (2, 7), (2, 3, 4), (2, 1300)])
def test_costs_match_a_plain_formula_in_any_shape(boxes, shape):
    points = np.random.default_rng(1).normal(size=shape)
    calls = boxes.function(lambda x: x[0] - 2 * x[1]).black_box
    for _ in range(2):  # the first batch takes another route
        costs = calls(points)
        assert costs.shape == shape[1:]
        assert np.array_equal(costs, points[0] - 2 * points[1])
    assert calls.made == points.size


def test_every_way_of_calling_gives_the_same_account(boxes, way):
    import math

    calls = boxes.function(lambda x: math.floor(math.sqrt(x[0])), **way).black_box
    calls(np.array([9.0, 0]))
    costs = calls(POINTS)
    with np.errstate(invalid="ignore"):
        expected = np.floor(np.sqrt(POINTS[0]))
    np.testing.assert_array_equal(costs, expected)
    assert (calls.made, calls.failed) == (61, np.isnan(expected).sum())
    assert calls.best[0] == 0
    assert np.array_equal(calls.best[1], POINTS.reshape(2, -1)[:, np.nanargmin(expected)])
    assert "math.floor(math.sqrt(x[0]))" in calls.last_failure


@pytest.fixture(params=["serial", "isolated", "jobs", "threads", "processes"])
def way(request):
    """The options for each way of calling a function."""
    context = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, context) as processes:
        yield {
            "serial": {},
            "isolated": {"isolate": True},
            "jobs": {"jobs": 2},
            "threads": {"executor": threads},
            "processes": {"executor": processes},
        }[request.param]


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_cost_is_made_from_several_outputs(boxes, way, vectorized):
    def f(x):
        a, b = x.T
        return np.array([a + b, a * b, np.where(a > 1, np.inf, b)]).T

    problem = boxes.function(f, vectorized=vectorized, outputs=3, cost_of=lambda x, y: y[0] - y[1], **way)
    a, b = np.where(POINTS[0] > 1, np.nan, POINTS)
    np.testing.assert_array_equal(problem.outputs(POINTS), [a + b, a * b, b])
    np.testing.assert_array_equal(problem.cost(POINTS), a + b - a * b)
    calls = problem.black_box
    assert (calls.made, calls.failed) == (120, 2 * np.isnan(a).sum())
    assert calls.best[0] == np.nanmin(a + b - a * b)
    assert problem.outputs(np.array([1.0, 2.0])).tolist() == [3, 2, 2]


@pytest.mark.parametrize("m", [1, 3, 10_000])
def test_a_crash_costs_one_point_whatever_the_number_of_outputs(boxes, m):
    problem = boxes.function(
        lambda x: os._exit(1) if x[0] == 7 else np.full(m, x[0]),
        n=1,
        outputs=m,
        cost_of=lambda x, y: sum(y),
        isolate=True,
    )
    values = np.arange(12.0)
    expected = np.tile(np.where(values == 7, np.nan, values), (m, 1))
    np.testing.assert_array_equal(problem.outputs(values[None]), expected)


@pytest.mark.parametrize(
    ("vectorized", "said"), [(False, "2 numbers .* not 3 outputs"), (True, r"not \(1, 3\)")]
)
def test_the_wrong_number_of_outputs_is_an_error(boxes, vectorized, said):
    with pytest.raises(FunctionError, match=said):
        boxes.function(lambda x: x, vectorized=vectorized, outputs=3, cost_of=lambda x, y: sum(y)).cost(
            POINTS
        )


def test_the_function_runs_under_the_error_state_of_its_caller(boxes, way):
    with np.errstate(divide="raise", over="ignore"):
        calls = boxes.function(lambda x: min(7.0, 1e300 / x[0]), n=1, **way).black_box
    with np.errstate(divide="ignore", over="raise"):
        for _ in range(2):  # the first batch takes another route
            np.testing.assert_array_equal(calls(np.array([[1e-300, 0.0]])), [7, np.nan])
        assert (np.geterr()["divide"], np.geterr()["over"]) == ("ignore", "raise")
    assert "FloatingPointError: divide by zero" in calls.last_failure


def test_points_that_are_not_finite_are_not_called(boxes):
    calls = boxes.function(lambda x: 1.0).black_box
    for made in (1, 2):
        np.testing.assert_array_equal(calls(np.array([[np.nan, 1, 2], [0, 0, np.inf]])), [np.nan, 1, np.nan])
        assert (calls.made, calls.failed) == (made, 0)


def test_the_function_may_keep_and_change_its_arrays(boxes):
    kept, out = [], np.zeros(1)

    def f(x):
        kept.append(x)
        out[0] = x[0]
        x += 100
        return out

    calls = boxes.function(f, n=1).black_box
    for values in ([3.0, 2.0], [1.0, 5.0]):
        points = np.array([values])
        assert calls(points).tolist() == values == points[0].tolist()
    assert [x[0] for x in kept] == [103, 102, 101, 105]
    assert calls.best[1].tolist() == [1]


@pytest.mark.parametrize(
    ("value", "cost"),
    [(v, 2) for v in (2, np.float32(2), np.int8(2), np.array([[2.0]]), [2], Decimal(2), Fraction(2), 2 + 0j)]
    + [(v, np.nan) for v in (1j, np.complex128(1 + 1j), np.nan, np.inf, -np.inf, 10**400, np.ma.masked)],
)
def test_kinds_of_value(boxes, value, cost):
    calls = boxes.function(lambda x: value if x[0] else 7.0, n=1).black_box
    np.testing.assert_array_equal(calls(np.array([[0.0, 1.0]])), [7, cost])
    assert calls.failed == np.isnan(cost)


@pytest.mark.parametrize(("value", "said"), [(None, "None"), ("1.5", "not a number"), ((1, 2), "2 numbers")])
def test_what_is_never_a_cost_is_an_error(boxes, value, said):
    with pytest.raises(FunctionError, match=said):
        boxes.function(lambda x: value).cost(POINTS)


def test_the_first_failure_is_the_cause_and_later_ones_are_recorded(boxes):
    def f(x):
        return 1 / float(x[0])

    calls = boxes.function(f, n=1).black_box
    with pytest.raises(FunctionError, match=r"(?s)first call failed, at x=0.0.*return 1 / float") as caught:
        calls(np.array([[0.0, 1.0]]))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    np.testing.assert_array_equal(calls(np.array([[2.0, 0.0]])), [0.5, np.nan])


@pytest.mark.parametrize(("error", "raised"), [(NameError, FunctionError), (KeyboardInterrupt,) * 2])
def test_a_bug_or_interrupt_stops_the_batch_and_keeps_what_finished(boxes, error, raised):
    def f(x):
        if x[0] < 0:
            raise error
        return x[0]

    calls = boxes.function(f, n=1).black_box
    calls(np.array([9.0]))
    with pytest.raises(raised):
        calls(np.array([[5.0, 4.0, -1.0, 3.0]]))
    assert (calls.made, calls.best[0]) == (3, 4)


@pytest.mark.parametrize("options", [{}, {"jobs": 2}])
def test_a_vectorized_function_takes_rows(boxes, options):
    calls = boxes.function(
        lambda x: np.where(x[:, 0] > 2, np.inf, x[:, 1]), vectorized=True, **options
    ).black_box
    np.testing.assert_array_equal(calls(POINTS), np.where(POINTS[0] > 2, np.nan, POINTS[1]))


def test_a_vectorized_function_of_the_wrong_shape(boxes):
    with pytest.raises(FunctionError, match=r"shape \(59, 2\) it returned shape \(\)"):
        boxes.function(np.sum, vectorized=True).cost(POINTS)


@pytest.mark.parametrize("samples", [5, [0, 1, 2, 3, 4], np.arange(5.0)])
def test_each_lane_is_averaged_over_its_own_samples(boxes, samples):
    problem = boxes.function(lambda x, batch: x[0] + np.mean(batch), samples=samples)
    points = POINTS[:, :, :2]
    assert problem.samples.count == 5
    assert np.array_equal(problem.samples.cost(points, np.array([[0, 1], [3, 4]])), points[0] + [0.5, 3.5])
    assert problem.black_box.best is None
    assert problem.cost(np.array([1.0, 0])) == 3


def test_jobs_run_at_the_same_time(boxes, tmp_path):
    def f(x):
        (tmp_path / f"arrived-{x[0]}").touch()
        while x[0] and len(list(tmp_path.glob("arrived-*"))) < 4:
            time.sleep(0.005)
        return x[0]

    assert boxes.function(f, n=1, jobs=3, timeout=20).cost(np.array([[0.0, 1, 2, 3]])).tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_cancel_in_this_process_stops_between_calls(boxes):
    def f(x):
        if x[0] == 1:
            calls.cancel()
            time.sleep(0.03)
        return x[0]

    calls = boxes.function(f, n=1).black_box
    calls(np.zeros(1))
    with pytest.raises(Cancelled):
        calls(np.array([[1.0, 2, 3]]))
    assert calls.made == 2
    assert calls(np.array([2.0])) == 2


def test_a_function_that_cannot_be_sent(boxes):
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent"):
        boxes.function(lambda x: lock.locked(), jobs=2)
    assert boxes.function(lambda x: lock.locked(), isolate=True).cost(np.zeros(2)) == 0


def test_a_broken_executor_gives_the_best_point(boxes):
    with ThreadPoolExecutor(1) as executor:
        calls = boxes.function(lambda x: 4.0, executor=executor).black_box
        calls(np.ones(2))
    with pytest.raises(FunctionError, match=r"x=1.0,y=1.0, with cost 4.0"):
        calls(POINTS)


@pytest.mark.parametrize(
    "options",
    [
        {"jobs": 0},
        {"jobs": 1.5},
        {"timeout": 0},
        {"timeout": np.nan},
        {"executor": 4},
        {"jobs": 2, "scheduler": "a"},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        CallOptions(**options)
