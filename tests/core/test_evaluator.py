"""The evaluator's promises, whatever method asks."""

import math
from dataclasses import replace

import numpy as np
import pytest

from core.evaluation.evaluator import Evaluator
from core.model.errors import FunctionError, OutOfBudget
from core.model.variables import within_room
from core.solve import solve
from core.sources.python_function import function_problem
from tests.experiments import hidden, on


def test_a_batch_that_does_not_fit_is_not_begun():
    e = hidden(lambda x: x[0], [0.0])
    evaluator = Evaluator(e, budget=5)
    evaluator.costs(np.zeros((1, 3)))
    with pytest.raises(OutOfBudget):
        evaluator.costs(np.zeros((1, 3)))
    assert (e.problem.black_box.made, evaluator.calls, evaluator.left) == (3, 3, 2)


@pytest.mark.parametrize(("exhausted", "left"), [(False, 7), (True, 0)])
def test_a_limited_block_ends_early_and_gives_back_the_rest(exhausted, left):
    evaluator = Evaluator(on("quadratic"), budget=10)
    with evaluator.limited(3):
        while True:
            evaluator.cost(np.ones(1))
            if exhausted and evaluator.calls == 3:
                evaluator.exhaust()
    assert (evaluator.calls, evaluator.left) == (3, left)


def test_a_point_beyond_the_bounds_is_moved_onto_them_or_not_called():
    evaluator, points = Evaluator(on("quadratic", bounds=((0, 2),))), np.array([[-1.0, 1.0, 3.0]])
    assert evaluator.costs(points).tolist() == [0, 1, 4]
    np.testing.assert_array_equal(evaluator.costs_inside(points), [np.nan, 1, np.nan])
    assert evaluator.calls == 4


def test_the_best_point_passes_over_failed_calls():
    evaluator = Evaluator(on("sqrt(x)"))
    with np.errstate(invalid="ignore"):
        evaluator.costs(np.array([[-1.0, 9.0, 4.0, -2.0]]))
        assert evaluator.cost(-np.ones(1)) == math.inf
    assert (evaluator.best_x.tolist(), evaluator.best_cost) == ([4], 2)


def test_a_plain_cost_is_one_output_and_several_give_the_cost():
    plain, points = on("quadratic", 2), np.array([[1.0, 0.0], [2.0, 1.0]])
    assert Evaluator(plain).outputs(points).tolist() == [[5, 1]]
    problem = function_problem(lambda x: x - 1, np.zeros(2), returns="residuals")
    evaluator = Evaluator(replace(plain, problem=problem), budget=2)
    assert evaluator.outputs(points[:, ::-1] * 2).tolist() == [[-1, 1], [1, 3]]
    assert (evaluator.best_x.tolist(), evaluator.best_cost, evaluator.left) == ([0, 2], 2, 0)


def test_added_noise_has_its_deviation_and_each_run_its_own_draws():
    e, points = on("quadratic", noise=0.1), np.zeros((1, 4000))
    first, second = (Evaluator(e, run=run).costs(points) for run in (0, 1))
    assert first.std() == pytest.approx(0.1, rel=0.05) and abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert not Evaluator(e, noisy=False).costs(points).any()


@pytest.mark.parametrize("method", ["auto", "nelder-mead", "central", "spsa"])
def test_a_function_that_has_stopped_working_ends_any_method(method):
    calls = iter(range(10**6))
    e = hidden(lambda x: x @ x if next(calls) < 9 else math.nan, [1.0, 2.0], method=method)
    with pytest.raises(FunctionError, match="stopped working"):
        solve(e)
    assert e.problem.black_box.made < 50


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.9])
def test_a_function_that_fails_by_chance_has_not_stopped_working(rate):
    rng = np.random.default_rng(0)
    for _ in range(100):
        chances = iter([1, *rng.random(200)])
        e = hidden(lambda x, chances=chances: math.nan if x[0] < 0 or next(chances) < rate else 1.0, [1.0])
        evaluator = Evaluator(e)
        for x in [1.0] * 20 + [-1.0] * 12:
            evaluator.cost(np.array([x]))
        assert evaluator.retries > 0


def test_a_step_takes_the_side_where_more_of_it_fits():
    steps, ahead, behind = np.array([[1, 1, 1, -1, -1.0], [2, 0.5, 0.3, 0.2, 0], [0, 2, 0.1, 0.5, 0]])
    assert within_room(steps, ahead, behind).tolist() == [1, -1, 0.3, -0.5, 0]


def test_a_block_is_limited_also_under_a_black_boxs_own_budget():
    e = hidden(lambda x: x[0], [0.0])
    e.problem.black_box.budget = 100
    evaluator = Evaluator(e)
    with evaluator.limited(5):
        assert evaluator.left == 5
    assert evaluator.left == 100
