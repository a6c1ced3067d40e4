"""Constrained minima against closed forms, and the traps that must not pass for one."""

import math

import numpy as np
import pytest

import gftui
from core.solve import solve
from gftui.session.loading import load

ROOT2 = math.sqrt(2)


def run(formula, constraints, start, **settings):
    return solve(load({"problem": formula, "subject_to": constraints, "start": start, **settings}))


def called(formula, constraints, start, spoil=lambda values: values, **settings):
    """The same problem as a black box, whose constraints are outputs of its calls."""
    experiment = load({"problem": formula, "subject_to": constraints, "start": start})

    def value(function):
        return lambda x: spoil(float(function(x[:, None])[0]))

    forms = [
        {"type": "eq" if each.equality else "ineq", "fun": value(lambda p, each=each: each.slack(p, p))}
        for each in experiment.subject_to
    ]
    found = gftui.minimize(value(experiment.problem.cost), experiment.start, constraints=forms, **settings)
    return found, float(experiment.problem.cost(found.x[:, None])[0])


def six_digits(value):
    return float(f"{value:.6g}")


def with_noise(seed=0):
    rng = np.random.default_rng(seed)
    return lambda value: value + 1e-5 * rng.standard_normal()


# The cost, the constraints, the start and the least cost.
MINIMA = {
    "half plane": ("(x-2)^2 + (y-2)^2", "x + y <= 2", "0,0", 2),
    "from outside": ("(x-2)^2 + (y-2)^2", "x + y <= 2", "30,-5", 2),
    "slack": ("(x-2)^2 + (y-2)^2", "x + y <= 20", "0,0", 0),
    "circle": ("x + y", "x^2 + y^2 = 1", "2,0.5", -ROOT2),
    "vertex": ("-x - 2y", "x + y <= 4; y <= 3; x, y >= 0", "0,0", -7),
    "whole edge": ("x + y", "x + y >= 1; x, y >= 0", "2,3", 1),
    "rosenbrock": ("(1-x)^2 + 100(y-x^2)^2", "x^2 + y^2 <= 1", "0,0", 0.045674808719),
    "maximum": ("x + y", "x^2 + y^2 = 2", "1,1", -2),
    "saddle": ("x^2 - y^2 + z^2", "x^2 + y^2 + z^2 = 1", "0,0,1", -1),
    "saddle on a plane": ("x y + (x^4 + y^4)/4 + z", "z = 0", "0,0,0", -0.5),
    "third order": ("x y z", "x^2 + y^2 + z^2 <= 3", "0,0,0", -1),
    "inflection": ("x^3 + y", "y >= 0; x >= -1", "0,0", -1),
    "no multiplier": ("-x^2 + y^2", "0 <= x <= 1", "0,0", -1),
    "no normal": ("x^2 + 2y^2", "x^2 + y^2 >= 1", "0,0", 1),
    "twice": ("x^2 + 2y^2", "x + y = 3; 2x + 2y = 6", "3,0", 6),
    "twice, curved": ("x + y", "x^2 + y^2 = 2; exp(x^2 + y^2) = exp(2)", "1,-1", -2),
    "both ways": ("x^2 + 2y^2", "x + y <= 3; 3x + 3y >= 9", "3,0", 6),
    "three at a corner": ("-x - y", "x <= 1; y <= 1; x + y <= 2", "0,0", -2),
    "large constraint": ("x^2 + y^2", "1e9 (x + y) >= 2e9", "3,0", 2),
    "tiny start": ("(x-2)^2 + (y-2)^2", "x + y <= 2", "1e-9,1e-9", 2),
    "far away": ("x^2 + y^2", "x + y >= 2000", "1,0", 2e6),
}
HARD_MINIMA = {
    "small constraint": ("x^2 + y^2", "1e-12 (x + y) >= 2e-12", "0,0", 2),
    "small variables": ("(1e9 x - 2)^2 + (1e9 y - 2)^2", "x + y <= 2e-9", "1e-8,1e-9", 2),
    "small variables from 0": ("(1e9 x - 2)^2 + (1e9 y - 2)^2", "x + y <= 2e-9", "0,0", 2),
    "large offset": ("(x - 1e6)^2 + (y - 1e6)^2", "x - y >= 2", "1000003,1000000", 2),
    "kinked cost": ("abs(x - y) + 0.1 (x + y)", "x + 2y >= 3", "4,4", 0.2),
    "kinked constraint": ("(x-3)^2 + (y-0.5)^2", "abs(x) + abs(y) <= 1", "0,0", 4.25),
    "concave kink": ("x + y^2/8", "x + abs(y) >= 1", "1,0", -1),
    "largest of two": ("-x - y", "0 + max(x, y) <= 1", "0,0", -2),
    "squared equality": ("x^2 + y^2", "(x + y - 2)^2 = 0", "3,0", 2),
    "peano": ("(y - x^2)(y - 2x^2) + z", "z >= 0; -1 <= x <= 1", "0,0,0", -0.25),
}


@pytest.mark.parametrize("case", [*MINIMA, *HARD_MINIMA])
def test_the_minimum_is_found_and_confirmed(case):
    *problem, least = (MINIMA | HARD_MINIMA)[case]
    result = run(*problem, budget=3000)
    assert result.status == "converged"
    assert result.cost == pytest.approx(least, rel=2e-6, abs=2e-6)
    assert all(standing.met for standing in result.constraints)


@pytest.mark.parametrize("case", MINIMA)
@pytest.mark.parametrize("spoil", ["exact", "rounded", "noisy"])
def test_constraints_that_are_called(case, spoil):
    *problem, least = MINIMA[case]
    found, cost = called(*problem, {"exact": float, "rounded": six_digits, "noisy": with_noise()}[spoil])
    assert found.success
    assert cost == pytest.approx(least, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("case", HARD_MINIMA)
@pytest.mark.parametrize("spoil", [float, six_digits])
def test_no_false_claim_on_hard_constraints_that_are_called(case, spoil):
    *problem, least = HARD_MINIMA[case]
    found, cost = called(*problem, spoil)
    assert not found.success or cost == pytest.approx(least, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", ["twice", "twice, curved", "third order"])
def test_noise_makes_no_vertex_of_a_repeated_constraint_and_no_slope_of_none(case, seed):
    *problem, least = MINIMA[case]
    found, cost = called(*problem, with_noise(seed), seed=seed)
    assert found.success and cost == pytest.approx(least, rel=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_constraint_with_no_normal_gives_no_false_claim(seed):
    found, cost = called(*HARD_MINIMA["squared equality"][:3], six_digits, seed=seed)
    assert not found.success or cost == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_constraint_with_no_normal_confirms_no_minimum(seed):
    found, _ = called(*HARD_MINIMA["squared equality"][:3], with_noise(seed), seed=seed)
    assert found.reason == "unconfirmed" and found.x == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("u", "v"), [("x", "y"), ("(0.8x + 0.6y)", "(0.8y - 0.6x)")])
def test_noise_hides_no_curved_valley(u, v, seed):
    """Peano's surface rises along every line through 0, and is −u⁴/4 on v = 3u²/2."""
    formula = f"({v} - {u}^2)({v} - 2{u}^2) + z"
    found, cost = called(formula, f"z >= 0; -1 <= {u} <= 1", "0,0,0", with_noise(seed), seed=seed)
    assert found.success and cost == pytest.approx(-0.25, abs=1e-3)


@pytest.mark.parametrize("seed", [0, 4, 6])
def test_a_quartic_rise_between_the_probes_is_no_curvature(seed):
    formula = "(0.8y - 0.6x - (0.8x + 0.6y)^2)(0.8y - 0.6x - 2(0.8x + 0.6y)^2)"
    _, cost = called(formula, "x^2 + y^2 <= 4", "0,0", with_noise(seed), seed=seed)
    assert cost < -0.34  # on the circle, where the valley meets it


@pytest.mark.parametrize("seed", range(4))
def test_noise_hides_no_maximum_on_a_circle_much_larger_than_a_variable(seed):
    rng = np.random.default_rng(seed)
    problem = "f(x, y) = y/40", "(x/40)^2 + (y/40)^2 = 1", "0.5,40"
    found, cost = called(*problem, lambda value: value + 4e-3 * rng.standard_normal(), seed=seed)
    assert found.success and cost == pytest.approx(-1, abs=0.04)


@pytest.mark.parametrize("start", range(1, 9))
def test_a_rounded_output_ends_on_the_right_side_of_its_limit(start):
    def amplifier(x):
        return {"cost": six_digits(x @ x), "gain": six_digits(4e5 * x[0] * x[1])}

    found = gftui.minimize(amplifier, [start, 1.3], constraints="gain >= 987654.4")
    assert found.success and found.violation == 0 and found.fun == pytest.approx(987654.4 / 2e5, rel=2e-5)


def test_a_constraint_far_out_of_reach_takes_few_calls():
    found, cost = called("x^2 + y^2", "x + y >= 2e4", "1,1", six_digits, budget=150)
    assert found.success and cost == pytest.approx(2e8, rel=1e-4)


def test_multipliers_are_the_slopes_of_the_least_cost():
    """x² + 2y² on x + y = b has the least cost 2b²/3, and z ≤ c adds (c − 5)²."""
    result = run("x^2 + 2y^2 + (z-5)^2", "x + y = 3; z <= 2; x <= 10", "0,0,0")
    assert result.x == pytest.approx([2, 1, 2], abs=1e-7)
    assert [each.binds for each in result.constraints] == [True, True, False]
    assert [each.multiplier for each in result.constraints] == pytest.approx([4, 6, 0], rel=1e-5)
    assert result.violation < 1e-12


@pytest.mark.parametrize(
    ("formula", "constraints", "start"),
    [
        ("-x - y", "x - y <= 1", "0,0"),
        ("x + y", "x = 2y", "1,1"),
        ("-x^2 + y^2", "y >= 1", "0,1"),
        ("-y + 0x", "y = x^2", "1,1"),
        ("1/x + y", "x >= 1; y >= 0", "1,1"),
        ("exp(-x) + y^2", "y >= 1", "1,1"),
        ("-ln(x) + y", "y >= 0; x >= 1", "1,1"),
        ("ln(x) + y", "y >= 0; x >= 0", "1,1"),
        ("-exp(-(x-90)^2 - y^2)", "x + y >= 0", "0,1"),
    ],
)
def test_no_minimum_is_claimed_where_there_is_none(formula, constraints, start):
    assert run(formula, constraints, start).status != "converged"
    assert not called(formula, constraints, start)[0].success


def test_an_unbounded_problem_diverges():
    assert run("-x - y", "x - y <= 1", "0,0").verdict.reason == "unbounded"


@pytest.mark.parametrize(
    ("constraints", "settings", "reason"),
    [
        ("x + y <= 1; x + y >= 2", {}, "infeasible"),
        ("x + y = 1; 2x + 2y = 3", {}, "infeasible"),
        ("x + y >= 5", {"bounds": "0:2,0:2"}, "infeasible"),
        ("x + y >= 5", {"bounds": "1:1,1:1"}, "infeasible"),
        ("x + y <= 1e-9; x + y >= 2e-9", {}, "infeasible"),
        ("x^2 + y^2 <= -1", {}, "locally-infeasible"),
        ("x^2 + y^2 <= 1; x + y >= 3", {}, "locally-infeasible"),
    ],
)
def test_only_linear_constraints_prove_infeasibility(constraints, settings, reason):
    result = run("x^2 + y^2", constraints, "1,1", **settings)
    assert (result.status, result.verdict.reason) == ("stalled", reason)
    assert result.violation > 0


@pytest.mark.parametrize("spoil", [float, six_digits, with_noise()])
def test_called_constraints_that_cannot_be_met(spoil):
    found, _ = called("x^2 + y^2", "x^2 + y^2 <= 1; x + y >= 3", "1,1", spoil)
    assert found.reason == "locally-infeasible"


def test_a_local_least_violation_is_left_where_that_takes_no_call():
    """x³ − 3x + 3 has a dip of 1 at x = 1, and its only root at −2.1038."""
    result = run("x^2", "x^3 - 3x + 3 <= 0", "1.5")
    assert (result.status, result.x[0]) == ("converged", pytest.approx(-2.1038034))


@pytest.mark.parametrize("budget", range(1, 50, 3))
def test_the_best_point_is_feasible_if_any_was(budget):
    seen = []

    def f(x):
        seen.append(x)
        return -x[0] - 2 * x[1]

    inside = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    found = gftui.minimize(f, [0.1, 0.1], constraints=inside, budget=budget, bounds=[(0, 2)] * 2)
    assert len(seen) == found.nfev <= budget and np.min(seen) >= 0
    assert found.x @ found.x <= 1 + 1e-6
    assert found.fun <= min(-x[0] - 2 * x[1] for x in seen if x @ x <= 1) + 1e-6


def test_a_target_counts_only_where_it_is_feasible():
    result = run("x^2 + y^2", "x + y >= 2", "0,0", target=3)
    assert result.verdict.reason == "target" and result.x.sum() >= 2 - 1e-6 and result.cost <= 3


def test_on_a_log_scale_and_maximised():
    result = run("x y", "x + 4y <= 8", "1e-3,50", log="all", maximize=True)
    assert result.status == "converged" and result.x == pytest.approx([4, 1], rel=1e-5)
    assert result.constraints[0].multiplier == pytest.approx(1, rel=1e-4)


def test_f_may_fail_beyond_a_constraint():
    found = gftui.minimize(
        lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2 + math.sqrt(2.5 - x[0] - x[1]) * 0,
        [0, 0],
        constraints="x + y <= 2",
    )
    assert found.success and found.x == pytest.approx([1.5, 0.5])


@pytest.mark.parametrize("as_code", [False, True])
def test_a_fit_under_an_equality_is_the_fit_with_one_parameter_less(as_code):
    """With a = 2 − b, the model is y − 2 = b(x − 1). Its x is far enough from 0 to be centred."""
    x = np.linspace(100, 101, 9)
    y = 2 * x + 0.1 * np.sin(9 * x)
    if as_code:
        total = {"type": "eq", "fun": lambda p: p.sum() - 2}
        found = gftui.least_squares(lambda p: p[0] + p[1] * x - y, [0, 0], constraints=total)
    else:
        found = gftui.fit("y ~ a + b x", {"x": x, "y": y}, constraints="a + b = 2")
    b = (x - 1) @ (y - 2) / ((x - 1) @ (x - 1))
    error = np.linalg.norm(y - 2 - b * (x - 1)) / 8**0.5 / np.linalg.norm(x - 1)
    assert found.success and found.x == pytest.approx([2 - b, b], abs=1e-7) and found.degrees_of_freedom == 8
    assert found.standard_errors == pytest.approx([error, error], rel=1e-4)
    assert found.correlations[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(("constraints", "errors"), [("b <= 1", 1), ("b <= 0.5; a = 1", 0), ("b <= 9", 2)])
def test_a_parameter_that_a_constraint_fixes_has_no_error(constraints, errors):
    x = np.linspace(0, 1, 9)
    found = gftui.fit("y ~ a + b x", {"x": x, "y": 2 * x + 0.1 * np.sin(9 * x)}, constraints=constraints)
    assert found.success and np.isfinite(found.standard_errors).sum() == errors


def test_a_constraint_chooses_among_equally_good_fits():
    t = np.linspace(0, 4, 30)
    data = {"t": t, "y": 2 * np.exp(-t) + np.exp(-4 * t)}
    for order, rates in ("b >= d", (4, 1)), ("d >= b", (1, 4)):
        found = gftui.fit("y ~ a*exp(-b*t) + c*exp(-d*t)", data, constraints=order).parameters
        assert (found["b"], found["d"]) == pytest.approx(rates, rel=1e-4)


def test_residuals_take_fewer_calls_than_their_sum():
    def residuals(x):
        return np.round([10 * (x[1] - x[0] ** 2), 1 - x[0]], 7)

    given = {"x0": [-1.2, 1], "constraints": "x^2 + y^2 <= 1"}
    found, plain = (
        gftui.least_squares(residuals, **given),
        gftui.minimize(lambda x: sum(residuals(x) ** 2), **given),
    )
    assert (
        found.success
        and found.fun == pytest.approx(0.045674808719, abs=1e-6)
        and found.nfev < 0.7 * plain.nfev
    )


@pytest.mark.parametrize("seed", range(12))
def test_one_odd_draw_does_not_leave_a_variable_that_started_tiny_at_that_scale(seed):
    rng = np.random.default_rng(seed)
    found, cost = called(
        "a ln(a) + b ln(b) + c ln(c) + d ln(d)",
        "a + b + c + d = 1",
        "1,1e-9,1e-9,1e-9",
        lambda value: value + 1e-6 * rng.standard_t(2),
        bounds=[(1e-9, 1)] * 4,
    )
    assert not found.success or cost == pytest.approx(-math.log(4), abs=1e-3)


@pytest.mark.parametrize("start", [(3, 1), (2, 1)])
def test_the_first_step_does_not_follow_the_cost_to_where_a_violated_constraint_is_level(start):
    """The cost is least at 0, and on either axis the constraint has no slope across it."""
    points = []

    def cost(x):
        points.append(x.copy())
        return x @ x

    constraint = {"type": "ineq", "fun": lambda x: 0.2 - np.exp(-(x**2)).sum()}
    found = gftui.minimize(cost, start, constraints=constraint)
    assert found.success and found.fun == pytest.approx(2 * math.log(10), abs=1e-6)
    assert np.min(points) > 0.4


def test_an_endless_fall_along_a_narrow_slab_is_no_minimum():
    def cost(x):
        return -(0.045 * x[0] + 0.069093 * x[1] + 0.09500000000000001 * x[2])

    constraints = [
        {"type": "eq", "fun": lambda x: x[0] + x[1] + x[2] - 1},
        {"type": "ineq", "fun": lambda x: -((0.5 * x[0] + x[1] + 1.5 * x[2]) ** 2 - 0.582)},
    ]
    assert not gftui.minimize(cost, [1 / 3] * 3, constraints=constraints, seed=164).success
