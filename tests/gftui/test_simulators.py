"""Programs that read input files and print named outputs, as a user runs them."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gftui
from core.evaluation.backends import neighbours, templates
from gftui.session import saved
from gftui.session.loading import APART, load
from gftui.session.specification import command_line
from tests.piloting import exploring

EXAMPLES = Path(__file__).parents[2] / "examples"
PYTHON = f'"{sys.executable}" -E -S'
SIM = """
import json, os, sys, time
from helper import SHIFT
assert not os.path.exists("scratch"), "the folder is not fresh"
open("scratch", "w").close()
given = json.load(open(sys.argv[1]))
open("result.txt", "w").write("new")
a, b = given["a"], given["inner"]["b"]
time.sleep(60 * (a == 9))
print("lift =", a + SHIFT)
if b < 5:
    print("drag =", b - float(open(given["include"]).read()), "N")
"""
DECK = '{"a": {a}, "inner": {"b": {b}}, "include": "../shared/offset.txt"}'
RUN = ["--command", f"{PYTHON} sim.py deck.json", "--template", "deck.json"]
FORMULA = "(lift - 3)^2 + drag^2"


@pytest.fixture
def case(cli, tmp_path, monkeypatch):
    """The current folder holds a simulator. Gives the folder in which the calls' folders are made."""
    files = {"case/sim.py": SIM, "case/helper.py": "SHIFT = 1", "case/deck.json": DECK}
    for name, text in (files | {"case/result.txt": "old", "shared/offset.txt": "4"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "case")
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return scratch


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_call_has_a_fresh_folder_with_its_neighbours(cli, case, jobs):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    found = cli("run", FORMULA, *RUN, "--start", "b=1,a=0", "--jobs", jobs, "--budget", 60, "--json").json
    assert found["names"] == ["b", "a"] and found["x"] == pytest.approx([4, 2], abs=1e-4)
    assert found["outputs"] == {"lift": found["x"][1] + 1, "drag": found["x"][0] - 4}
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert list(case.iterdir()) == []


def test_neighbours_that_are_named_are_copied_beyond_the_limit(cli, case, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_COPIED", neighbours.Amount(0, 0))
    said = cli("run", FORMULA, *RUN, "--start", "a=0,b=1", "--budget", 1).out
    assert "outputs  lift = 1, drag = -3" in said.replace("−", "-")
    assert Path("helper.py").exists() and Path("../shared/offset.txt").exists() and not list(case.iterdir())


@pytest.mark.parametrize("where", ["decks", "../decks"])
@pytest.mark.parametrize("spelt", [os.path.basename, str, os.path.abspath])
def test_a_template_in_another_folder_is_found_by_any_path(cli, case, where, spelt):
    Path(where).mkdir()
    Path(where, "beside.txt").write_text("7")
    Path(deck := f"{where}/other.json").write_text(DECK.replace("../shared/offset.txt", "beside.txt"))
    command = f'{PYTHON} ./sim.py "{spelt(deck)}"'
    words = ["--command", command, "--template", deck, "--start", "a=0,b=1", "--budget", 1, "--json"]
    assert cli("run", "drag", *words).json["cost"] == 1 - 7


@pytest.mark.skipif(sys.platform == "win32", reason="it has no #! line")
def test_a_script_that_looks_beside_itself_finds_the_filled_copy(cli, case):
    Path("sim").write_text('#!/bin/sh\ncd "$(dirname "$0")"\ncat in.txt\n')
    Path("sim").chmod(0o755)
    Path("in.txt").write_text("cost = {a}")
    found = cli(
        "run", "--command", "./sim", "--template", "in.txt", "--start", "a=3", "--budget", 1, "--json"
    )
    assert found.json["cost"] == 3


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16", "utf-16-le"])
def test_only_our_braces_change(tmp_path, encoding):
    text = "µ {a}\r\n.param r = {2*a} {gain} ${a}\r{{a}} {{gain}} int v[] = {{1}};\n{a}"
    (tmp_path / "t").write_bytes(text.encode(encoding))
    expected = "µ 1.5\r\n.param r = {2*a} {gain} ${a}\r{a} {{gain}} int v[] = {{1}};\n1.5"
    assert templates.Template.read(str(tmp_path / "t")).filled({"a": "1.5"}) == expected.encode(encoding)


@pytest.mark.parametrize(
    ("formula", "more", "said"),
    [
        (
            FORMULA,
            ["--start", "a=0,b=6"],
            "'drag' is neither a variable nor an output. The outputs are lift.",
        ),
        ("lfit", ["--start", "a=0,b=1"], "Did you mean 'lift'?"),
        (FORMULA, ["--start", "a=9,b=1", "--timeout", 1], "timed out after 1 s"),
    ],
)
def test_a_failed_call_leaves_its_folder_to_look_into(cli, case, formula, more, said):
    done = cli("run", formula, *RUN, *more)
    assert done.code and said in done.err
    kept = Path(done.err.partition("Its folder is kept: ")[2].splitlines()[0])
    assert kept.is_relative_to(case) and "{b}" not in (kept / "deck.json").read_text()


def test_only_the_first_failure_is_kept(case):
    problem = load(
        {"problem": FORMULA, "command": RUN[1], "template": "deck.json", "start": "a=0,b=1"}
    ).problem
    costs = problem.cost(np.array([[0, 0, 0, 0], [1, 6, 7, 4]]))
    problem.close()
    np.testing.assert_array_equal(costs, [13, np.nan, np.nan, 4])
    assert "no finite number for 'drag'. It gave lift." in problem.black_box.last_failure
    assert len(list(case.iterdir())) == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([*RUN, "--start", "1,2"], "name the variables"),
        ([*RUN, "--start", "a=1,c=2"], "nor a template has {c}. These have no value: b."),
        ([*RUN, "--template", "gone", "--start", "a=1,b=2"], "Cannot read the template gone"),
        (["drag +", *RUN, "--start", "a=1,b=2"], "at character"),
        (["drag", *RUN, "--cost", "lift", "--start", "a=1,b=2"], "not both"),
        (["x^2", "--template", "deck.json"], "template does not apply"),
        (["x^2", "--cost", "x"], "cost does not apply"),
    ],
)
def test_bad_input_is_named_before_any_call(cli, case, words, said):
    done = cli("run", *words)
    assert done.code == 2 and said in done.err and not list(case.iterdir())


def test_it_is_saved_copied_and_journalled_whole(cli, case, monkeypatch):
    words = [FORMULA, *RUN, "--start", "b=1,a=0", "--bounds", "a=-1:1,b=0:3", "--budget", 3]
    first = cli("run", *words, "--save", "../it.toml", "--journal", "j.jsonl", "--timeout", 30, "--json").json
    header = json.loads(Path("j.jsonl").read_text().splitlines()[0])
    monkeypatch.chdir(case)
    assert cli("run", "../it.toml", "--trust", "--json").json["x"] == first["x"]
    state = saved.read(Path("../it.toml")).loaded(APART)
    state.experiment.problem.close()
    assert "--template ../case/deck.json" in command_line(state).replace('"', "") and FORMULA in command_line(
        state
    )
    again = load(header["settings"])
    assert (again.start, again.bounds, again.budget) == ((1, 0), ((0, 3), (-1, 1)), 3)
    assert again.start_cost() == 13 and header["options"]["timeout"] == 30
    again.problem.close()


def test_a_journal_serves_another_formula_of_its_outputs(cli, case):
    words = [*RUN, "--start", "a=0,b=1", "--json"]
    cli("run", "lift^2", *words, "--budget", 1, "--journal", "j.jsonl")
    found = cli("run", "drag^2", *words, "--budget", 20, "--resume", "j.jsonl").json
    assert (found["replayed_calls"], found["history"]["cost_mean"][0]) == (1, 9)
    header, old, new, newer, *_ = map(json.loads, Path("j.jsonl").read_text().splitlines())
    assert (header["settings"]["cost"], new["settings"]["cost"]) == ("lift^2", "drag^2")
    assert (old["outputs"], old["cost"], "settings" in newer) == ([1, -3], 1, False)
    assert "The outputs are lift, drag" in cli("run", "mass", *words, "--resume", "j.jsonl").err


@pytest.mark.parametrize("printed", ["[a - 1, 2 * a - 2]", "{'residuals': [a - 1, 2 * a - 2], 'mass': 3}"])
def test_a_program_gives_residuals_as_json(cli, printed):
    Path("sim.py").write_text(
        f"import json, sys\na = float(sys.argv[1])\nprint(json.dumps({printed}, indent=1))"
    )
    experiment = load({"command": f"{PYTHON} sim.py {{a}}", "start": "3"})
    (problem := experiment.problem).learn_outputs(experiment.x0)
    x = experiment.x0[:, None]
    assert problem.residuals_of(x, problem.outputs(x)).tolist() == [[2], [4]]
    assert (problem.cost(x), problem.black_box.made) == (20, 2)
    problem.close()


def test_a_python_function_takes_the_same_formula(cli):
    source = "lambda p: {'lift': p[0] + 1, 'drag': p[1] - 4}"
    Path("model.py").write_text(f"simulate = {source}")
    found = cli(
        "run",
        "model.py:simulate",
        "--cost",
        "(lift - k)^2 + drag^2",
        "--set",
        "k=3",
        "--start",
        "0,1",
        "--json",
    )
    assert found.json["outputs"] == pytest.approx({"lift": 3, "drag": 0}, abs=1e-6)
    in_python = gftui.minimize(eval(source), [0, 1], cost=FORMULA)
    assert in_python.success and in_python.outputs == pytest.approx({"lift": 3, "drag": 0}, abs=1e-6)


async def test_the_explorer_runs_a_template_and_takes_another_formula(case):
    async with exploring("lift", command=RUN[1], template="deck.json", start="a=0,b=1", budget=9) as user:
        await user.until(lambda: "where lift = 1, drag = " in user.text)
        await user.press("e")
        user.app.screen.query_one("#cost").value = "drag"
        await user.press("enter")
        assert user.experiment.budget == 9
        assert user.experiment.problem.source["template"] == ["deck.json"]
        assert user.experiment.start_cost() == -3


def test_ngspice_tunes_the_example(cli):
    if not shutil.which("ngspice"):
        (pytest.fail if os.environ.get("GFTUI_TEST_EVERYTHING") else pytest.skip)("ngspice is not installed")
    words = ["--command", "ngspice -b bandpass.cir", "--template", EXAMPLES / "bandpass.cir", "--log", "L,C"]
    formula = "ln(low/9e5)^2 + ln(high/1.1e6)^2"
    found = cli("run", formula, *words, "--start", "L=5e-5,C=1e-9", "--target", 1e-9, "--json").json
    assert found["status"] == "converged"
    # The gain of the circuit, worked out by hand, is -12 dB at both edges.
    (coil, tuning), s = found["x"], 2j * np.pi * np.array([9e5, 1.1e6])
    load_impedance = 1 / (1 / 50 + s * 100e-12)
    gain = load_impedance / (load_impedance + 50 + (s + 2e4) * coil + 1 / (s * tuning))
    assert 20 * np.log10(abs(gain)) == pytest.approx([-12, -12], abs=0.01)
