"""What a program with a template can do to the user's files, and they to its results."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from core.evaluation.backends import neighbours
from gftui.session.loading import load

COMMAND = f'"{sys.executable}" -E -S sim.py'
RUN = ["run", "--command", COMMAND, "--template", "in.txt"]
STALE = "-7\n"  # lower than any true cost
WRITE = "os.makedirs('out', exist_ok=True); print((a - 2) ** 2, file=open(result, {mode!r}))"
READ = "print(open(result).readline())"


@pytest.fixture(autouse=True)
def scratch(cli, tmp_path, monkeypatch):
    for name in ("case", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "case")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    Path("in.txt").write_text("{a}")
    Path("out").mkdir()
    return tmp_path / "tmp"


def simulator(*lines):
    start = ["import os", "a = float(open('in.txt').read())", "result = 'out/result'"]
    Path("sim.py").write_text("\n".join([*start, *lines]))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def costs_at(*values):
    problem = load({"command": COMMAND, "template": "in.txt", "start": "a=1"}).problem
    try:
        return problem.cost(np.array([values], float)).tolist()
    finally:
        problem.close()


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("limit", [neighbours.MAX_COPIED, neighbours.Amount(0, 0)])
def test_a_large_output_among_many_is_never_written_through(cli, scratch, monkeypatch, jobs, limit):
    monkeypatch.setattr(neighbours, "MAX_COPIED", limit)
    Path("out/result").write_text(STALE * (3 << 20))
    for i in range(250):
        Path(f"out/{i}").touch()
    simulator(WRITE.format(mode="w"), READ)
    before = files()
    done = cli(*RUN, "--start", "a=0", "--jobs", jobs, "--budget", 25, "--json")
    assert done.json["x"] == pytest.approx([2], abs=1e-4) and files() == before
    assert "Calls do not get your out" in done.err and not list(scratch.iterdir())


@pytest.mark.parametrize("ending", ["", "os.remove(result)"])
def test_a_call_that_writes_no_output_fails(ending):
    Path("out/result").write_text(STALE)
    simulator(f"if a < 5: {WRITE.format(mode='w')}", READ, ending)
    np.testing.assert_array_equal(costs_at(1, 6, 4, 7), [1, np.nan, 4, np.nan])


@pytest.mark.parametrize("name", ["out/step_{}.dat", "out/{}/forces"])
def test_the_latest_of_a_numbered_series_is_never_an_earlier_runs(name):
    for number, text in ((0, "10"), (3, "100"), (42, STALE)):
        (file := Path(name.format(number))).parent.mkdir(exist_ok=True)
        file.write_text(text)
    simulator(
        f"name = {name!r}.format",
        "start, written = float(open(name(0)).read()) + float(open(name(1 + 2)).read()), name(7)",
        f"# The input {name.format(3)} is named.",
        "os.makedirs(os.path.dirname(written), exist_ok=True); open(written, 'w').write(str(start + a))",
        "print(open([file for file in map(name, range(99)) if os.path.exists(file)][-1]).read())",
    )
    assert costs_at(1, 2) == [111, 112]


def test_a_stale_first_value_stops_the_run_and_its_journal_is_refused(cli):
    Path("out/result").write_text(STALE)
    simulator(f"if a != 1: {WRITE.format(mode='w')}", READ)
    done = cli(*RUN, "--start", "a=1", "--journal", "../j.jsonl")
    assert done.code and f"your {Path('out/result')}, which earlier calls did not" in done.err
    Path("out/result").unlink()
    assert "gave -7.0 then, but failed now" in cli(*RUN, "--start", "a=1", "--resume", "../j.jsonl").err


def test_a_simulator_that_never_writes_is_no_success(cli):
    Path("out/result").write_text(STALE)
    simulator(READ)
    assert cli(*RUN, "--start", "a=1", "--json").json["status"] != "converged"


@pytest.mark.parametrize("method", ["auto", "central"])
def test_an_output_that_is_added_to_starts_empty_within_the_budget(cli, method):
    Path("out/result").write_text(STALE)
    tally = os.path.abspath("../tally")
    simulator(WRITE.format(mode="a"), READ, f"open({tally!r}, 'a').write('.')")
    found = cli(*RUN, "--start", "a=0", "--method", method, "--budget", 10, "--json").json
    assert found["history"]["cost_mean"][0] == 4 and found["repeated_calls"] == 1
    assert len(Path(tally).read_text()) <= 10
    assert "no room to repeat it" in cli(*RUN, "--start", "a=0", "--budget", 1).err


def test_an_input_that_is_rewritten_is_named(cli):
    Path("state").write_text("3")
    simulator("print(a + float(open('state').read()))", "open('state', 'w').write('4')")
    done = cli(*RUN, "--start", "a=1")
    assert done.code and "The first call failed" in done.err and "Calls do not get your state" in done.err


def test_large_inputs_are_copied_once_and_nothing_else_outlives_a_call():
    Path("out/mesh").write_bytes(bytes(9 << 20))
    simulator(
        "assert sorted(os.listdir()) == ['in.txt', 'out', 'sim.py'] and os.listdir('out') == ['mesh']",
        "os.makedirs('new/inner'); open('new/inner/file', 'w'); open(result, 'w')",
        "assert os.path.getsize('out/mesh') == 9 << 20",
        "print(sum(os.getcwd().encode()) + os.stat('out/mesh').st_ctime_ns % 10**9)",
    )
    first, *others = costs_at(1, 2, 3)
    assert others == [first, first]


@pytest.mark.skipif(sys.platform == "win32", reason="a symbolic link needs a privilege")
def test_links_of_the_user_or_the_call_lead_to_no_loss(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "result").write_text(STALE)
    Path("out").rmdir()
    Path("out").symlink_to(elsewhere)
    simulator(WRITE.format(mode="w"), READ, f"os.symlink({str(elsewhere)!r}, 'link')")
    assert costs_at(1, 4) == [1, 4] and (elsewhere / "result").read_text() == STALE


def test_what_is_too_large_to_copy_is_named(cli, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_COPIED", neighbours.Amount(0, 0))
    Path("mesh1").write_text("3")
    simulator("print(open(f'mesh{a:.0f}').read())")
    assert "your mesh1, as there is too much to copy" in cli(*RUN, "--start", "a=1").err


@pytest.mark.skipif(sys.platform == "win32", reason="not every drive can have a junction")
def test_an_environment_is_the_users_own():
    Path(".venv").mkdir()
    Path(".venv/pyvenv.cfg").touch()
    simulator(f"print(int(os.path.samefile('.venv', {os.path.abspath('.venv')!r})))")
    assert costs_at(1, 2) == [1, 1] and Path(".venv/pyvenv.cfg").exists()
