"""Functions whose first call shows that they give residuals or named outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

import gftui
from core.model.errors import FunctionError, InputError
from core.solve import solve
from gftui.session.settings import configured

POINTS = np.random.default_rng(0).normal(size=(2, 30))
WAYS = [{}, {"isolate": True}, {"jobs": 2}]
RESIDUALS = """
    def cost(x):
        print(x, file=open("calls", "a"))
        return [x[0] - 3, 2 * (x[1] + 1), 0.5]
"""


def lines(path):
    return Path(path).read_text().splitlines()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("vectorized", [False, True])
def test_residuals_are_there_before_any_call(boxes, way, vectorized):
    def f(x):
        return np.array([x.T[0] - 1, x.T[1], x.T[0] * x.T[1]]).T

    problem = boxes.function(f, vectorized=vectorized, returns="residuals", **way)
    assert problem.black_box.made == 0
    expected = f(POINTS.T).T
    np.testing.assert_array_equal(problem.residuals_of(POINTS, problem.outputs(POINTS)), expected)
    np.testing.assert_allclose(problem.cost(POINTS), (expected**2).sum(axis=0))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_dict_names_the_outputs(boxes, way, vectorized):
    def f(x):
        return {"sum": x.T[0] + x.T[1], "note": "text", "inner": {"both": x}}

    problem = boxes.function(f, vectorized=vectorized, returns="residuals", **way)
    np.testing.assert_array_equal(problem.outputs(POINTS), [POINTS.sum(axis=0), *POINTS])
    problem.learn_outputs(problem.start)
    assert problem.output_names == ("sum", "inner.both[0]", "inner.both[1]")
    assert problem.black_box.made == 30


def test_one_number_is_a_residual_only_if_residuals_were_asked_for(boxes):
    for returns, cost in (("residuals", 9), ("any", -3), ("cost", -3)):
        problem = boxes.function(lambda x: np.array([-3.0]), returns=returns)
        problem.learn_outputs(problem.start)
        assert problem.cost(problem.start) == cost
        assert (problem.residuals_of is not None) == (returns == "residuals")


@pytest.mark.parametrize("budget", [1, 7])
def test_the_call_that_shows_the_shape_counts_once_and_is_replayed(boxes, budget):
    results = []
    for options in ({"journal": Path("j")}, {"resume": Path("j")}):
        problem = boxes.file(RESIDUALS, n=2, **options)
        with problem.capped(budget):
            results.append(result := solve(configured(problem, {"budget": budget, "method": "nelder-mead"})))
        problem.close()
        assert problem.residuals_of and result.costs[0, 0] == 4 + 16 + 0.25
        assert len(lines("j")) - 1 == problem.black_box.made == result.evaluations <= budget
        if "journal" in options:
            assert len(lines("calls")) == result.evaluations and lines("calls").count("[1. 1.]") == 1
        if budget == 1:  # which leaves no room to check a journal
            return
    assert problem.black_box.replayed == result.evaluations and results[0].cost == results[1].cost
    assert json.loads(lines("j")[1])["outputs"] == [-2, 4, 0.5]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("first", "later", "said"),
    [
        ([1, 2], [1, 2, 3], r"3 numbers .* not 2 outputs"),
        ([1, 2], 1.0, "one number, not 2 outputs"),
        (1.0, [1, 2], "not one cost"),
        ({"cost": 1}, 1.0, "one number, not a dict"),
        (1.0, {"cost": 1}, "not a number"),
    ],
)
def test_a_shape_that_changes_ends_the_run(boxes, way, first, later, said):
    problem = boxes.function(lambda x: first if x[0] == 1 else later, returns="any", **way)
    problem.cost(problem.start)
    with pytest.raises(FunctionError, match=said):
        problem.cost(POINTS)


def test_a_lone_infinity_or_a_missing_output_fails_only_its_call(boxes):
    values = [{"cost": 1, "other": 2}, np.inf, {"other": 3}, {"cost": 4, "other": None}]
    problem = boxes.function(lambda x: values[int(x[0])], n=1)
    np.testing.assert_array_equal(problem.cost(np.arange(4.0)[None]), [1, np.nan, np.nan, 4])
    assert problem.black_box.failed == 2
    assert problem.black_box.last_failure == "The call gave no finite number for 'cost'. It gave other."


def test_an_output_that_is_not_used_does_not_spoil_a_resume(boxes):
    clock = iter(np.logspace(0, 30, 100))
    for options in ({"journal": Path("j")}, {"resume": Path("j")}):
        problem = boxes.function(lambda x: {"cost": x @ x, "time": next(clock)}, **options)
        problem.cost(POINTS)
        problem.close()
    assert (problem.black_box.replayed, problem.black_box.repeated) == (30, 2)


def test_a_journal_of_costs_is_not_one_of_residuals(boxes):
    problem = boxes.function(lambda x: 2.0, journal=Path("j"))
    problem.cost(POINTS)
    problem.close()
    with pytest.raises(InputError, match="costs, not residuals"):
        boxes.function(lambda x: 2.0, returns="residuals", resume=Path("j"))


def test_a_dict_with_no_cost_says_what_it_has(boxes):
    with pytest.raises(FunctionError, match=r"drag, lift \(a list of 2\)"):
        gftui.minimize(lambda x: {"drag": 1, "lift": x}, [1, 2])


def test_minimize_refuses_an_array():
    with pytest.raises(FunctionError, match=r"2 numbers, not one cost.*least_squares"):
        gftui.minimize(lambda x: x - 1, [1, 2])


def test_a_complex_step_is_refused_on_residuals(boxes):
    problem = boxes.function(lambda x: x - 1, returns="any")
    with pytest.raises(FunctionError, match="complex step"):
        problem.cost(POINTS + 1e-20j)
