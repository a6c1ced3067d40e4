"""Looking at a journal, and going on from it alone."""

import asyncio
import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gftui
from core.evaluation.journal_reader import JournalReader
from gftui.app.journal_viewer import JournalViewer
from gftui.app.widgets import PictureWidget
from gftui.session.call_history import CallHistory
from gftui.views import journal
from gftui.views.journal import JOURNAL_VIEWS, JournalState

MODEL = """
import math
def f(x):
    open("calls.txt", "a").write("call\\n")
    if x[0] > 2.5:
        raise ValueError("too [b]wide")
    return {"cost": (x[0] - 2) ** 2 + math.log(x[1] / 50) ** 2, "mass": x[0] + x[1] / 100}
"""
RUN = "run", "model.py:f", "--start", "a=1,b=10", "--journal", "j.jsonl", "--json"
HEADER = {"format": "gftui-journal", "version": 1, "problem": "f", "names": ["a", "b"], "samples": None}


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    return lambda: len((tmp_path / "calls.txt").read_text().split())


def line(call, x, cost, **more):
    return json.dumps({"call": call, "x": x, "cost": cost, "seconds": 0.5, **more}) + "\n"


def written(path, *lines, **header):
    path.write_text(json.dumps(HEADER | header) + "\n" + "".join(lines), "utf-8")
    return path


@pytest.mark.parametrize(
    "words", [[], ["--maximize", "--bounds", "0:2,1:20"], ["--log", "b", "--subject-to", "mass <= 2"]]
)
def test_it_shows_the_best_point_of_the_run_without_a_call_or_a_change(cli, model, tmp_path, words):
    ran = cli(*RUN, *words).json
    calls, stored = model(), (tmp_path / "j.jsonl").read_bytes()
    seen = cli("run", "j.jsonl", "--json").json
    assert (seen["best_x"], seen["best_cost"], seen["best_outputs"]) == (
        ran["x"],
        ran["cost"],
        ran["outputs"],
    )
    assert seen["evaluations"] == len(seen["calls"]["x"]) == ran["evaluations"] == calls
    for view in JOURNAL_VIEWS:
        assert ": f = " in cli("run", "j.jsonl", "--view", view).out
    assert model() == calls and (tmp_path / "j.jsonl").read_bytes() == stored


def test_the_journal_alone_is_enough_to_go_on_from_any_folder(cli, model, tmp_path, monkeypatch):
    words = "--log", "b", "--subject-to", "mass <= 2", "--timeout", 60
    whole = cli(*RUN[:-3], "--json", *words, "--budget", 500).json
    cli(*RUN, *words, "--budget", 12)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    calls = model()
    refused = cli("run", "--resume", "../j.jsonl")
    assert refused.code == 2 and "model.py:f" in refused.err and "--trust" in refused.err and model() == calls
    resumed = cli("run", "--resume", "../j.jsonl", "--trust", "--budget", 500, "--json").json
    assert resumed["x"] == whole["x"] and resumed["replayed_calls"] > 0
    assert JournalReader(tmp_path / "j.jsonl").description["options"]["timeout"] == 60


def test_costs_follow_the_formula_that_the_run_was_last_given(cli, model):
    cli(*RUN, "--budget", 6)
    cli("run", "--resume", "j.jsonl", "--trust", "--cost", "(mass - 3)^2", "--budget", 12)
    calls = cli("run", "j.jsonl", "--json").json["calls"]
    expected = [None if a > 2.5 else pytest.approx((a + b / 100 - 3) ** 2) for a, b in calls["x"]]
    assert len(expected) > 6 and calls["cost"] == expected


def test_a_journal_from_python_can_be_seen_but_needs_its_function_to_go_on(cli):
    found = gftui.minimize(lambda x: (x[0] - 1) ** 2, [3], journal="p.jsonl")
    assert cli("run", "p.jsonl", "--json").json["best_x"] == found.x.tolist()
    refused = cli("run", "--resume", "p.jsonl", "--trust")
    assert refused.code == 2 and "does not say how to call" in refused.err


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("fixtures/**/*.jsonl")), ids=lambda p: p.name
)
def test_released_journals_are_shown_whole(cli, path):
    stored = [json.loads(text) for text in path.read_text("utf-8").splitlines()[1:]]
    seen = cli("run", shutil.copy(path, "old.jsonl"), "--json").json
    assert (
        seen["calls"]["x"] == [each["x"] for each in stored if "call" in each] and not seen["damaged_lines"]
    )


def test_the_reader_follows_a_file_that_grows_is_torn_and_is_cut(tmp_path):
    first, second, third = line(0, [1, 2], 5), line(1, [3, 4], 2), line(2, [5, 6], 1)
    reader = JournalReader(path := written(tmp_path / "j.jsonl", first, second[:20]))
    assert reader.read() and not reader.read() and len(reader.entries) == 1 and not reader.damaged
    history = CallHistory.of(reader)
    written(path, first, second, "{broken\n", third.rstrip())
    assert reader.read() and reader.damaged == [4]
    history = CallHistory.of(reader, history)
    assert history.values.tolist() == [5, 2, 1] and history.points.tolist() == [[1, 3, 5], [2, 4, 6]]
    written(path, first, line(1, [7, 8], 9), third, third, third)
    assert reader.read() and CallHistory.of(reader, history).values.tolist() == [5, 9, 1, 1, 1]


def test_a_part_of_f_is_never_the_best(tmp_path):
    lines = line(0, [1, 1], 5), line(1, [2, 2], -1, batch=[0]), line(2, [3, 3], -2, imaginary=[1e-9, 0])
    reader = JournalReader(written(tmp_path / "j.jsonl", *lines))
    reader.read()
    assert CallHistory.of(reader).best == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "missing.jsonl"], "no journal missing.jsonl"),
        (["run", "other.jsonl"], "not a gftui journal"),
        (["run", "j.jsonl", "--budget", 5], "give --resume j.jsonl"),
        (["run", "j.jsonl", "--view", "map"], "cost, calls, traces, scatter"),
        (["grad", "j.jsonl"], "gftui run FILE"),
        (["run", "odd.jsonl"], "settings in the journal"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, words, cause):
    written(tmp_path / "j.jsonl", line(0, [1, 2], 5))
    written(tmp_path / "odd.jsonl", settings=[1])
    (tmp_path / "other.jsonl").write_text('{"a": 1}\n')
    refused = cli(*words)
    assert refused.code == 2 and cause in refused.err


def test_the_table_is_exported_whole_and_its_text_stays_text(cli, tmp_path):
    written(tmp_path / "j.jsonl", line(0, [1 / 3, 2], 5), line(1, [3, 4], None, failure="=SUM(A1)\nmore"))
    cli("run", "j.jsonl", "--view", "calls", "--export", "calls.csv")
    rows = list(csv.DictReader((tmp_path / "calls.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["f"], float(row["a"]), row["failure"]) for row in rows] == [
        ("5.0", 1 / 3, ""),
        ("", 3, "'=SUM(A1)"),
    ]


def test_each_variable_has_its_trace_and_its_scatter(tmp_path):
    points = np.random.default_rng(0).normal(size=(20, 7))
    lines = (line(i, x.tolist(), float(x @ x)) for i, x in enumerate(points))
    reader = JournalReader(written(tmp_path / "j.jsonl", *lines, names=list("abcdefg")))
    reader.read()
    traces, scatter = (
        journal.draw(CallHistory.of(reader), JournalState(view)).plots for view in ("traces", "scatter")
    )
    np.testing.assert_array_equal([plot.curves[0].y for plot in traces], points.T)
    np.testing.assert_array_equal([plot.curves[0].x for plot in scatter], points.T)
    np.testing.assert_allclose(scatter[3].curves[0].y, (points**2).sum(axis=1))


@pytest.mark.parametrize("size", [(80, 24), (140, 42)])
async def test_the_viewer_follows_a_running_journal_and_answers_its_keys(tmp_path, size):
    names = [f"v{i}" for i in range(1, 15)]
    path = written(tmp_path / "j.jsonl", names=names)
    app = JournalViewer(JournalReader(path), JournalState())

    async def until(words):
        while words not in "\n".join(
            row for each in app.query(PictureWidget) for row in each.picture.lines()
        ):
            await asyncio.sleep(0.01)

    async with app.run_test(size=size) as pilot:
        await until("No call has finished yet.")
        with path.open("a") as file:
            file.writelines(line(i, [i] * 14, (i - 60) ** 2) for i in range(99))
            file.write(line(99, [0] * 14, None, failure="[b]no licence"))
        await until("Best, call 61: f = 0 at v1 = 60")
        await until("100 calls (1 failed)")
        await pilot.press("2", "end")
        await until("Call 100: failed at")
        await until("▸ 100")
        await pilot.press("b", "s", "down")
        await until("Call 60: f = 1 ")
        await pilot.press("4")
        await until("f against v1 ")
        await pilot.press(*["right"] * 4)
        await until("f against v14")
        path.unlink()
        await until("There is no journal")
        await pilot.resize_terminal(20, 5)
        await pilot.press("q")
    assert app.return_code == 0
