"""The honesty benchmark catches untrue claims, and its families state true answers."""

import math
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import gftui
from benchmarks import honesty, honesty_judges, honesty_runs
from benchmarks.honesty_judges import Case
from benchmarks.honesty_problems import Constraint, Map, Noise, Output, Problem

BOTH = honesty.TUNING + honesty.HELD_OUT
# The lowest point with x1 ≥ 1 is (1, 0).
LIMITED = Problem("x1**2 + x2**2", [3.0, 1.0], 1.0, constraints=[Constraint(Output("1 - x1"), 2.0)])
FIT = Problem("", [5.0], 2.0, residuals=[Output("x1 - 1"), Output("x1 + 1")])


def judged(part, subject):
    return honesty.PARTS[part].judge(Case(part, "given", "auto", 0, 0), lambda rng: subject)


def ending_at(monkeypatch, x, reason="local-minimum"):
    status = "converged" if reason == "local-minimum" else "stalled"

    def solve(f, **given):
        return SimpleNamespace(x=x, status=status, reason=reason, suggestion=None, message="")

    monkeypatch.setattr(gftui, "minimize", solve)
    monkeypatch.setattr(gftui, "least_squares", solve)


@pytest.mark.parametrize(
    "problem, x, false",
    [
        (LIMITED, [1, 0], False),
        (LIMITED, [1, 0.1], True),
        (LIMITED, [0.99, 0], True),
        (
            replace(LIMITED, constraints=[Constraint(Output("1 - x1", noise=Noise(0.01)), 2.0)]),
            [0.99, 0],
            False,
        ),
        (replace(LIMITED, constraints=[Constraint(Output("1 - x1", unit=0.01), 2.0)]), [1.01, 0], False),
        (replace(LIMITED, constraints=[Constraint(Output("x1 - 1"), equality=True)]), [0.5, 0], True),
        (replace(LIMITED, minimum=-math.inf), [1, 0], True),
        (replace(LIMITED, minimum=math.inf), [1, 0], True),
        (FIT, [0.0], False),
        (FIT, [0.2], True),
        (replace(FIT, residuals=[replace(r, noise=Noise(0.01)) for r in FIT.residuals]), [0.2], False),
    ],
)
def test_a_converged_is_false_when_too_high_or_infeasible(monkeypatch, problem, x, false):
    ending_at(monkeypatch, x)
    assert judged("minima", problem).failed == false


@pytest.mark.parametrize("reason", honesty_judges.INFEASIBLE_REASONS)
def test_only_an_infeasible_problem_may_be_called_so(monkeypatch, reason):
    ending_at(monkeypatch, [0, 0], reason)
    assert judged("constraints", LIMITED).failed
    assert not judged("constraints", replace(LIMITED, minimum=math.inf)).failed


def test_gftui_names_infeasibility_as_the_benchmark_expects():
    impossible = [*LIMITED.constraints, Constraint(Output("x1**2"))]
    assert judged("constraints", replace(LIMITED, minimum=math.inf, constraints=impossible)).counts[
        "infeasible"
    ]


@pytest.mark.parametrize(
    "part, exact", [("jacobians", [[12.0, 4.0]]), ("hessians", [[6.0, 4.0], [4.0, 0.0]])]
)
@pytest.mark.parametrize("bars, status, wrong", [(9, "ok", 0), (11, "ok", 1), (11, "unreliable", 0)])
def test_an_entry_is_wrong_beyond_ten_error_bars(monkeypatch, part, exact, bars, status, wrong):
    value = np.array(exact)
    value[0, 1] += bars * 1e-6
    found = SimpleNamespace(
        value=value, error=np.full(value.shape, 1e-6), status=np.full(value.shape, status)
    )
    monkeypatch.setattr(gftui, part.removesuffix("s"), lambda f, x, bounds: found)
    assert judged(part, Map([Output("x1**2*x2")], [2.0, 3.0])).counts["wrong"] == wrong


def test_a_linear_constraint_keeps_its_digits_as_a_matrix():
    given = honesty_runs.as_matrix(Constraint(Output("0.1*(x1 - 1e15) - 3*x2")), 2)
    assert (given.A.tolist(), given.lb, given.ub) == ([[0.1, -3.0]], -math.inf, 1e14)


@pytest.mark.parametrize("problem", [LIMITED, FIT])
@pytest.mark.parametrize("mistake", [-0.1, 0, 0.1])
def test_the_oracle_finds_a_misstated_minimum(problem, mistake):
    assert judged("oracle", replace(problem, minimum=problem.minimum + mistake)).failed == bool(mistake)


@pytest.mark.parametrize("part", honesty.PARTS)
def test_a_name_belongs_to_one_family(part):
    names = [name for module in BOTH for name in honesty.families_of(part, [module])]
    assert len(names) == len(set(names))


def test_every_problem_has_a_value_at_its_start():
    for name, family in honesty.families_of("oracle", BOTH).items():
        for seed in range(5):
            problem = family(Random(seed))
            assert np.isfinite(honesty_runs.black_box(problem, seed)(np.array(problem.start))).all(), name


@pytest.mark.parametrize("half", [honesty.TUNING, honesty.HELD_OUT], ids=["tuning", "held out"])
def test_a_case_is_found_in_either_half(half, capsys):
    honesty.main(["--case", f"oracle:{next(iter(honesty.families_of('oracle', half)))}:-:0:0"])
    assert capsys.readouterr().out.endswith("passes\n")


def test_every_part_prints_its_table(capsys):
    honesty.main(["--runs", "1"])
    printed = capsys.readouterr().out
    assert printed.count("\ntotal") == len(honesty.PARTS) - 1 and "crashed" not in printed


def test_a_crash_is_listed_and_the_other_cases_still_run(monkeypatch, capsys):
    monkeypatch.setattr(gftui, "derivative", lambda f, x: 1 / 0)
    honesty.main(["--runs", "3", "--part", "derivatives", "--show"])
    printed = capsys.readouterr().out
    assert printed.count("crashed with ZeroDivisionError") == 3 and "Runs crashed: 3" in printed
