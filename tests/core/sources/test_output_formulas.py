"""Formulas of variables and named outputs, against plain numpy."""

import numpy as np
import pytest

from core.model.errors import FunctionError, InputError
from core.sources.cost_formula import CostFormula
from core.sources.formula.outputs import of_outputs
from core.sources.formula.problem import formula_problem
from core.sources.python_function import function_problem

POINTS = np.random.default_rng(0).uniform(1, 2, size=(2, 3, 3))
A, B = POINTS
DRAG, R = A * B, np.array([A - 1, B + 2, A + B])


def simulate(x):
    a, b = x
    return {"unused": None, "drag": a * b, "r": [a - 1, b + 2, a + b], "v(out)": a / b, "two": x, "e": b}


def costed(text, f=simulate, **constants):
    return function_problem(f, np.ones(2), ("a", "b"), cost=CostFormula(text, constants))


@pytest.mark.parametrize(
    ("text", "expected", "residuals"),
    [
        ("ln(drag/1e4)^2 + (a + 0.263)^2", np.log(DRAG / 1e4) ** 2 + (A + 0.263) ** 2, 2),
        ("0.5(drag² + 3|a - b|²) + v(out)^2/0.1^2", (DRAG**2 + 3 * (A - B) ** 2) / 2 + 100 * (A / B) ** 2, 3),
        ("sum(r^2) + 2 mean((r - drag)^2)", (R**2).sum(0) + 2 * ((R - DRAG) ** 2).mean(0), 6),
        ("sum(r^2 + a^2)", (R**2 + A**2).sum(0), 6),
        ("sum((r - mean(r))^2)", 3 * R.var(0), 3),
        ("r[2]^2 + `e`^2", (A + B) ** 2 + B**2, 2),
        ("drag^2 - a^2", DRAG**2 - A**2, None),
        ("-2 drag^2", -2 * DRAG**2, None),
        ("a*drag^2", A * DRAG**2, None),
        ("max(r^2) + min(drag, 2) + sum(r)", (R**2).max(0) + np.minimum(DRAG, 2) + R.sum(0), None),
        ("drag", DRAG, None),
        ("a + e", A + np.e, None),
    ],
)
def test_the_cost_and_its_residuals(text, expected, residuals):
    problem = costed(text, simulate if text != "a + e" else lambda x: {"any": 1})
    np.testing.assert_allclose(problem.cost(POINTS), expected)
    outputs = problem.outputs(POINTS)
    np.testing.assert_allclose(problem.cost_of(POINTS, outputs), expected)
    if residuals is None:
        assert problem.residuals_of is None
    else:
        found = problem.residuals_of(POINTS, outputs)
        assert found.shape == (residuals, 3, 3)
        np.testing.assert_allclose((found**2).sum(axis=0), expected)


@pytest.mark.parametrize("called_before", [False, True])
def test_an_output_that_only_another_formula_names_is_read(called_before):
    problem = costed("k drag", k=2)
    if called_before:
        problem.cost(POINTS)
    limit = of_outputs("max(r) - b", problem)
    problem.learn_outputs(problem.start)
    assert problem.output_names == ("drag", "r[0]", "r[1]", "r[2]")
    outputs = problem.outputs(POINTS)
    np.testing.assert_allclose(limit(POINTS, outputs), R.max(0) - B)
    np.testing.assert_allclose(problem.cost_of(POINTS, outputs), 2 * DRAG)


def test_a_formula_of_variables_suits_any_problem():
    problem = formula_problem("a + b")
    np.testing.assert_array_equal(of_outputs("a - 2b", problem)(POINTS, POINTS[:0]), A - 2 * B)
    with pytest.raises(InputError, match="'c' is neither a variable nor an output"):
        of_outputs("a + c", problem)


def test_a_slip_in_another_formula_does_not_spoil_the_problem():
    problem = costed("drag")
    of_outputs("lift", problem)
    with pytest.raises(FunctionError, match="'lift' is neither"):
        problem.cost(POINTS)
    np.testing.assert_array_equal(problem.cost(POINTS), DRAG)


@pytest.mark.parametrize(
    ("text", "f", "said"),
    [
        ("darg", simulate, r"Did you mean 'drag'\? The outputs are unused, drag, r \(a list of 3\), v"),
        ("r^2", simulate, "is a list of 3, not one number"),
        ("sum(r * two)", simulate, "lists of different lengths"),
        ("unused + drag", simulate, "first call failed.*no finite number for 'unused'. It gave drag"),
        ("drag", lambda x: 1.0, "No output has a name"),
        ("a + c", lambda x: {"a": 7, "c": 1}, "'a' is both a variable and an output"),
    ],
)
def test_faults_are_named(text, f, said):
    with pytest.raises(FunctionError, match=said):
        costed(text, f).cost(POINTS)
