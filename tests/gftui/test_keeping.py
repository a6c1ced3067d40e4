"""Saved experiments, exports and the command that reproduces a screen."""

import csv
import json
import random
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from core.model.errors import InputError
from gftui.cli.commands import gftui
from gftui.cli.opening import opened
from gftui.session import files, saved
from gftui.session.loading import APART
from gftui.session.settings import values_of
from gftui.session.specification import Specification, command_line, screen_values
from gftui.session.view_state import VIEWS
from tests.experiments import changed

FIXTURE = Path(__file__).parents[1] / "fixtures" / "experiment-v1.toml"


def described(state):
    return [
        values_of(saved.spelt_out(experiment)) for experiment in (state.experiment, *state.pins)
    ], screen_values(state)


def test_a_file_of_format_1_opens_whole():
    state = saved.read(FIXTURE).loaded(APART)
    e, [first, second] = state.experiment, state.pins
    assert (e.problem.reading, e.start, e.bounds) == (
        "(x − 1)² + 3y² + z²",
        (0.1, -2.5, 1e-7),
        ((0, 4), (-3, 3), (-1, 1)),
    )
    assert (e.method.name, e.rule.name, e.delta, e.alpha, e.beta, e.beta2) == (
        "spsa",
        "adam",
        1 / 3,
        0.05,
        0.8,
        0.99,
    )
    assert (e.iters, e.budget, e.runs, e.seed, e.noise, e.minimum) == (40, 500, 3, 7, 1e-6, 0)
    assert (first, second) == (
        replace(e, delta="auto", budget=None),
        changed(e, method="central", start=(1, 1, 1)),
    )
    assert (state.view, state.zoomed, state.cursor, state.by_evaluations, state.coordinates) == (
        "steps",
        True,
        5,
        True,
        (2, 0),
    )


def random_recipe(rng):
    def some(**choices):
        return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}

    def run():
        start = [rng.uniform(-1, 1), rng.uniform(-1, 1)]
        return some(
            method=["exact", "spsa", "auto"], rule=["adam", "heavy-ball"], delta=[rng.random(), "auto"],
            alpha=[rng.random(), 0.01], iters=[0, 7], budget=[100], runs=[2], seed=[3], noise=[1e-3],
            bounds=["-2:2,-1:", ":1,:"], start=[start],
        )  # fmt: skip

    problem = rng.choice([{"problem": "rosenbrock"}, {"problem": "-x + x^2 + k y^4", "set": "k=2.5"}])
    pins = tuple(run() | some(budget=["default"]) for _ in range(rng.randint(0, 2)))
    return Specification(
        problem | run(), some(view=list(VIEWS), zoomed=[True], cursor=[0, 3], coordinates=["y,x"]), pins
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_file_and_a_command_each_repeat_any_scene_exactly(seed, tmp_path):
    state = random_recipe(random.Random(seed)).loaded(APART)
    saved.save(state, tmp_path / "a.toml")
    assert described(saved.read(tmp_path / "a.toml").loaded(APART)) == described(state)
    words = [f" {w}" if w[0] == "-" and w[1] != "-" else w for w in shlex.split(command_line(state))[1:]]
    given = gftui.commands["explore"].make_context("explore", words).params
    with opened({name: value for name, value in given.items() if value not in (None, ())}) as again:
        assert described(again) == described(state)


def test_a_saved_run_repeats_and_flags_override_it(cli):
    first = cli(
        "run", "toy-net", "--method", "spsa", "--batch", 5, "--iters", 9, "--save", "a.toml", "--json"
    ).json
    assert cli("run", "a.toml", "--json").json == first
    assert (
        cli("run", "a.toml", "--iters", 3, "--json").json["history"]["cost_mean"]
        == first["history"]["cost_mean"][:4]
    )


def test_a_folder_with_its_code_and_data_can_be_moved_but_code_needs_trust(cli, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / "saved").mkdir(parents=True)
    monkeypatch.chdir(home)
    Path("d.csv").write_text("x,y\n1,2\n2,4\n")
    Path("m.py").write_text("open('ran', 'w')\ndef f(x):\n    return (x[0] - 3) ** 2\n")
    Path("sim.py").write_text("import sys; print((float(sys.argv[1]) - 4) ** 2)")
    cli("y ~ a*x", "--data", "d.csv", "--save", "saved/fit.toml")
    cli("m.py:f", "--start", "0", "--save", "saved/code.toml")
    cli("--command", f"{sys.executable} -S sim.py {{a}}", "--start", "0", "--save", "saved/sim.toml")
    Path("ran").unlink()
    monkeypatch.chdir(tmp_path)
    shutil.move(home, "moved")
    assert cli("run", "moved/saved/fit.toml", "--json").json["x"] == pytest.approx([2])
    for command in ("run", "grad", "sweep"):
        refused = cli(command, "moved/saved/code.toml")
        assert (refused.code, "moved/m.py:f" in refused.err, "--trust" in refused.err) == (2, True, True)
    assert not Path("moved/ran").exists()
    assert cli("run", "moved/saved/code.toml", "--trust", "--json").json["x"] == pytest.approx([3])
    assert cli("run", "moved/saved/sim.toml", "--trust", "--json").json["x"] == pytest.approx([4])


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("version = 1", "version = 2", "Upgrade gftui"),
        ("version = 1", "", "version:"),
        ("[screen]", "[scren]", "Did you mean 'screen'?"),
        ("beta2", "gamma", "no setting 'gamma'"),
        ("zoomed = true", "zoomed = 1", "true or false"),
        ("seed = 7", "seed = ", "line"),
        ("seed = 7", "seed = " + "[" * 5000, "nested"),
        ('delta = "auto"', 'command = "rm {a}"', "add --trust"),
    ],
)
def test_a_faulty_file_gets_a_clear_message(cli, old, new, complaint):
    Path("a.toml").write_text(FIXTURE.read_text("utf-8").replace(old, new), "utf-8")
    done = cli("run", "a.toml")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert complaint in done.err


@pytest.mark.parametrize("option, name", [("--save", "a.toml"), ("--export", "a.csv")])
def test_no_file_is_replaced_unasked(cli, option, name):
    Path(name).write_text("mine")
    assert cli("run", "abs", option, name).code == 2
    assert Path(name).read_text() == "mine"
    assert cli("run", "abs", option, name, "--force").code == 0
    assert Path(name).read_text("utf-8") != "mine"


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        files.write(tmp_path / "a", b"new", replace=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_exports_the_same_numbers_as_csv_and_json_and_a_figure(cli, view):
    Path("d.csv").write_text("x,y\n1,2\n2,4.1\n3,5.8\n")
    problem = (
        ["y ~ a + b*x", "--data", "d.csv"]
        if view == "fit"
        else ["bowl", "--method", "spsa", "--runs", 2, "--iters", 9]
    )
    assert (
        cli(
            "run", *problem, "--view", view, "--export", "a.csv", "--export", "a.json", "--export", "a.svg"
        ).code
        == 0
    )
    exported = json.loads(Path("a.json").read_text("utf-8"))
    with open("a.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    if view == "convergence":  # a table alone
        assert [float(row["estimate"]) for row in rows] == [row["estimate"] for row in exported["table"]]
        assert "limited by" in Path("a.svg").read_text("utf-8")
        return
    if view in ("jacobian", "hessian"):
        for title in ("x", "± x", "y", "± y"):
            assert [float(row[title]) for row in rows] == [row[title] for row in exported["table"]]
        assert "±" in Path("a.svg").read_text("utf-8")
        return
    plot = exported["plots"][0]
    rows = [
        row for row in rows if (row["plot"], row["series"]) == (plot["title"], plot["series"][0]["label"])
    ]
    assert [float(row["y"]) if row["y"] else None for row in rows] == plot["series"][0]["y"]
    assert plot["title"] in Path("a.svg").read_text("utf-8")


def test_figures_are_what_their_names_say_and_users_text_stays_text(cli):
    Path("d.csv").write_text("$\\frac{$,=cmd\n1,2\n2,4.1\n3,5.8\n")
    exports = [word for kind in ("png", "pdf", "csv") for word in ("--export", f"a.{kind}")]
    assert cli("run", "-`=cmd` ~ a*`$\\frac{$`", "--data", "d.csv", "--view", "fit", *exports).code == 0
    assert (Path("a.png").read_bytes()[1:4], Path("a.pdf").read_bytes()[:4]) == (b"PNG", b"%PDF")
    with open("a.csv", encoding="utf-8-sig") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row[:2] if cell.startswith(("=", "-", "+", "@"))
        ]
