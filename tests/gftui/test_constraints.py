"""Constraints as they are typed, given in scipy's forms, reported, saved and drawn."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, sparse

import gftui
from core.model.errors import FunctionError
from core.sources.constraints import comparisons
from gftui import views
from gftui.jobs.job import Immediate
from gftui.session.loading import load
from gftui.session.specification import command_line
from gftui.session.view_state import ViewState

BOWL = "(x-2)^2 + (y-2)^2"


def bowl(x):
    return (x[0] - 2) ** 2 + (x[1] - 2) ** 2


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("x+y<2", "x+y <= 2"),
        ("x ≥ 1", "x >= 1"),
        ("x =< 1", "x <= 1"),
        ("x == y", "x = y"),
        (r"$x \leq 2$", "x <= 2"),
        ("'x <= 2'", "x <= 2"),
        ("(x) <= (2)", "(x) <= (2)"),
        ("s.t. 1 <= x+y <= 2", "1 <= x+y; x+y <= 2"),
        ("x>=0, y<=hypot(x, 1)", "x >= 0; y <= hypot(x, 1)"),
        ("(x > 0) && (y > 0) and x < 4;", "x >= 0; y >= 0; x <= 4"),
        ("x, y >= 0", "x >= 0; y >= 0"),
        ("x in [0, 1]", "x >= 0; x <= 1"),
        ("|x|+|y| <= 1", "|x|+|y| <= 1"),
        ("`a < b` <= 1", "`a < b` <= 1"),
    ],
)
def test_ways_of_typing(text, meaning):
    assert "; ".join(map(" ".join, comparisons(text))) == meaning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x + y", "needs <=, >= or ="),
        ("x <=", "each side"),
        ("x != 1", "only a boundary"),
        ("x < 0 or x > 1", "is a choice"),
        ("0 <= x, y <= 1", "two ways"),
        ("x <= 1,000", "stray comma"),
        ("1 <= 2", "has no variable"),
        ("x + z <= 1", "no variable 'z'"),
        ("x >= 1meg", "1e6 for 1meg"),
        ("x <= 4k7", "15e3 for 15k"),
        ("x + 2z <= 1", "To add one"),
        ("x + * 2 <= 1", "at character"),
        ("sqrt(x - 5) <= 1", "no value at the start"),
        (";", "needs <=, >= or ="),
    ],
)
def test_slips_are_named(cli, text, cause):
    done = cli("run", BOWL, "--subject-to", text)
    assert done.code and cause in done.err


FORMS = {
    "text": "x + y <= 2",
    "indexed": ["x[0] + x[1] <= 2"],
    "dict": {"type": "ineq", "fun": lambda x: 2 - x.sum()},
    "args": ({"type": "EQ", "fun": lambda x, b: b - x.sum(), "args": (2,), "jac": None},),
    "vector": [{"type": "ineq", "fun": lambda x: np.array([x[0] + 9, 2 - x.sum()])}],
    "linear": optimize.LinearConstraint([1, 1], ub=2),
    "sparse": optimize.LinearConstraint(sparse.csr_array([[1, 1], [1, -1]]), [-5, 0], [2, 0]),
    "nonlinear": optimize.NonlinearConstraint(lambda x: x @ x, 0.5, 2),
    "mixed": [optimize.NonlinearConstraint(lambda x: x**2, -np.inf, [1, 4]), "x = y"],
    "bounds": optimize.Bounds(-np.inf, 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_through_scipy(form):
    found = optimize.minimize(bowl, [3, -1], method=gftui.scipy_method, constraints=FORMS[form])
    assert found.success and found.x == pytest.approx([1, 1], abs=1e-6) and found.maxcv < 1e-9


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        (lambda x: x[0], "must be text"),
        ({"type": "less", "fun": sum}, "'eq' or 'ineq'"),
        (optimize.LinearConstraint([1, 1, 1], 0, 1), "2 columns"),
        (optimize.NonlinearConstraint(lambda x: x, [0, 0, 0], 1), "do not match"),
        (optimize.NonlinearConstraint(sum, 1, 0), "low to high"),
    ],
)
def test_faulty_forms_are_named(constraints, cause):
    with pytest.raises(gftui.InputError, match=cause):
        gftui.minimize(bowl, [0, 0], constraints=constraints)


@pytest.mark.parametrize("form", ["text", "dict", "linear"])
def test_other_methods_refuse_before_any_call(form):
    with pytest.raises(gftui.InputError, match="cannot honour constraints"):
        gftui.minimize(lambda x: pytest.fail("called"), [0, 0], constraints=FORMS[form], method="nelder-mead")


def test_batches_executors_and_journals_give_the_same_run(tmp_path):
    sizes, given = [], {"x0": [0, 0], "constraints": FORMS["nonlinear"]}

    def together(points):
        sizes.append(len(points))
        return bowl(points.T)

    plain = gftui.minimize(bowl, **given, journal=tmp_path / "calls.jsonl")
    with ThreadPoolExecutor(2) as pool:
        others = [gftui.minimize(bowl, **given, executor=pool)]
    others.append(gftui.minimize(together, **given, vectorized=True))
    others.append(gftui.minimize(bowl, **given, resume=tmp_path / "calls.jsonl"))
    assert all(other.x == pytest.approx(plain.x, abs=1e-9) for other in others)
    assert max(sizes) >= 4 and len(sizes) < plain.nfev / 2


def test_an_interrupt_names_a_feasible_point():
    seen = []

    def f(x):
        seen.append(x)
        if len(seen) == 12:
            raise KeyboardInterrupt
        return bowl(x)

    with pytest.raises(KeyboardInterrupt) as caught:
        gftui.minimize(f, [1, 1], constraints=FORMS["dict"])
    x = np.array(caught.value.__notes__[0].partition("[")[2].strip("]").split(","), float)
    assert x.sum() <= 2 + 1e-6 < max(map(sum, seen))


def test_a_suffix_is_named_in_a_constraint_on_outputs():
    with pytest.raises(FunctionError, match="1e6 for 1meg"):
        gftui.minimize(lambda x: {"cost": bowl(x), "gain": x[0]}, [0, 0], constraints="gain >= 1meg")


def test_the_result_says_what_binds_and_its_price(cli):
    words = "run", BOWL, "--subject-to", "x + y <= 2", "--subject-to", "-x <= 5"
    found, text = cli(*words, "--json").json, cli(*words).out
    assert found["violation"] < 1e-12
    assert [(c["binds"], c["multiplier"]) for c in found["constraints"]] == [
        (True, pytest.approx(2)),
        (False, 0),
    ]
    assert "Binding: x + y <= 2" in found["message"] and "Binding" not in text
    assert "loosening it improves f by 2 per unit" in text and "with 6 to spare" in text


@pytest.mark.parametrize(
    ("words", "least"),
    [
        (["k (x^2 + y^2)", "--set", "k=2,b=4"], 16),
        (["quadratic", "--dim", 2, "--set", "b=4"], 8),
        (["f(x, y) = x", "--set", "b=4", "--subject-to", "y <= 1"], 3),
    ],
)
def test_a_constant_or_a_variable_may_be_in_the_constraints_alone(cli, words, least):
    found = cli("run", *words, "--subject-to", "x + y >= b", "--json", "--save", "saved.toml").json
    assert found["cost"] == pytest.approx(least) == cli("run", "saved.toml", "--json").json["cost"]


def test_an_infeasible_problem_is_called_that(cli):
    found = cli("run", BOWL, "--subject-to", "3 <= x + y <= 2", "--json").json
    assert found["reason"] == "infeasible" and "is infeasible" in found["message"]
    assert found["violation"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("limit", ["load <= 1", "max(load) <= 1"])
def test_a_list_of_outputs_from_a_file_in_parallel(cli, limit):
    Path("model.py").write_text("def f(x):\n    return {'cost': -x[0] - 2 * x[1], 'load': list(x**3)}\n")
    found = cli("run", "model.py:f", "--start", "0.5,2", "--subject-to", limit, "--jobs", 2, "--json").json
    assert found["status"] == "converged" and found["x"] == pytest.approx([1, 1])
    assert [c["multiplier"] for c in found["constraints"]] == pytest.approx([1 / 3, 2 / 3], rel=1e-4)


def test_a_program_that_prints_six_digits(cli):
    script = (
        "import sys; r, h = map(float, sys.argv[1:]); print('area = %g\\nvolume = %g' % (r*r + r*h, r*r*h))"
    )
    Path("can.py").write_text(script)
    command = f"{shlex.quote(sys.executable)} -S can.py {{r}} {{h}}"
    found = cli(
        "run", "area", "--command", command, "--start", "r=3,h=1", "--subject-to", "volume >= 2", "--json"
    )
    assert found.json["status"] == "converged" and found.json["cost"] == pytest.approx(3, rel=1e-4)


def test_they_are_saved_copied_and_pinned(cli):
    words = "run", BOWL, "--subject-to", "1 <= x + y <= 2", "--pin", "subject_to=default", "--pin", "seed=1"
    found = cli(*words, "--save", "saved.toml", "--json").json
    assert cli("run", "saved.toml", "--json").json == found
    assert [pin["cost"] for pin in found["pins"]] == pytest.approx([0, 2], abs=1e-6)
    copied = command_line(ViewState(load({"problem": BOWL, "subject_to": "1 <= x + y <= 2"})))
    assert copied.count("--subject-to") == 2


@pytest.mark.parametrize("more", ["--method central", "--delta 0.1", "--view race", "--pin method=random"])
def test_nothing_runs_without_them(cli, more):
    done = cli("run", BOWL, "--subject-to", "x + y <= 2", *more.split())
    assert done.code and "constraints" in done.err


@pytest.mark.parametrize("on_outputs", [False, True])
def test_the_landscape_marks_what_is_forbidden(tmp_path, on_outputs):
    (file := tmp_path / "model.py").write_text(
        "def f(p):\n    return {'cost': (p - 2) @ (p - 2), 'r': p @ p}\n"
    )
    problem, limit = (f"{file}:f", "r <= 2") if on_outputs else (BOWL, "x^2 + y^2 <= 2")
    experiment = load({"problem": problem, "subject_to": limit, "start": "0,0"})
    try:
        [plot] = views.draw("landscape", ViewState(experiment, view="landscape"), Immediate()).plots
    finally:
        experiment.problem.close()
    x, y = np.meshgrid(plot.field.x, plot.field.y)
    clear = abs(x * x + y * y - 2) > 1e-9
    assert ((plot.field.slack < 0) == (x * x + y * y > 2))[clear].all()
    edge = plot.curves[0]
    assert edge.label == limit and np.nanmax(abs(np.hypot(edge.x, edge.y) - 2**0.5)) < 0.01
    assert (plot.marks[1].x, plot.marks[1].y) == pytest.approx((1, 1))


@pytest.mark.parametrize("view", ["landscape", "surface"])
def test_hatching_needs_no_colour(cli, view):
    words = "run", BOWL, "--subject-to", "x + y <= 2", "--view", view
    assert cli(*words, "--export", "figure.png").out.count("╱") > 20
    assert "forbidden" in cli("run", "x^2", "--subject-to", "x >= 0.5", "--view", view).out
