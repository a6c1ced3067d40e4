import errno
import itertools
import json
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pytest

from core.model.errors import FunctionError, InputError

FIXTURES = Path(__file__).parents[2] / "fixtures"
JOURNAL = Path("run.jsonl")
POINTS = np.array([[1.0, -1.0, 0.1, 1.0, 0.25], [2.0, 0.0, 1 / 3, 2.0, -0.0]])
NOISE = np.random.default_rng(0)


def noisy(x):
    return np.nan if x[0] < 0 else x[0] + NOISE.random()


def written(boxes, f=noisy, **settings):
    calls = boxes.function(f, journal=JOURNAL, **settings).black_box
    costs = calls(POINTS)
    calls.close()
    return costs


def test_version_1_is_still_read(boxes):
    JOURNAL.write_bytes((FIXTURES / "journal-v1.jsonl").read_bytes())
    source = "samples = 4\ndef cost(x, batch): return x @ x"
    problem = boxes.file(source, n=2, resume=JOURNAL)
    costs = problem.cost(np.array([[1, 1, -1, 0.1], [2, 2, 0, 1e-300]]))
    np.testing.assert_array_equal(costs, [5.25, 4.75, np.nan, 0.010000000000000002])
    assert problem.samples.cost(np.array([[1.0], [2.0]]), np.array([[3, 0]])) == 6.5
    assert (problem.black_box.replayed, problem.black_box.last_failure) == (
        5,
        "ValueError: math domain error",
    )


def test_version_1_is_continued_as_version_1(boxes):
    before = (FIXTURES / "journal-v1.jsonl").read_text()
    JOURNAL.write_text(before)
    boxes.file("samples = 4\ncost = lambda x, batch: x @ x", n=2, resume=JOURNAL).cost(np.array([8.0, 9.0]))
    header, *old, new = map(json.loads, JOURNAL.read_text().splitlines())
    assert header["version"] == 1 and old == list(map(json.loads, before.splitlines()[1:]))
    assert new == {"call": 5, "x": [8, 9], "cost": 145, "seconds": new["seconds"]}


def pipe(x):
    a, b = x.tolist()
    return [a + b, a * b if a >= 0 else np.nan]


def test_version_2_is_still_read(boxes):
    settings = {"outputs": ("drag", "lift"), "cost_of": lambda x, y: y[0] / y[1]}
    JOURNAL.write_bytes((FIXTURES / "journal-v2.jsonl").read_bytes())

    @wraps(pipe)
    def by_name(x):
        return dict(zip(settings["outputs"], pipe(x), strict=True))

    problem = boxes.function(by_name, resume=JOURNAL, **settings)
    expected = [[3, np.nan, 0.1 + 1 / 3, 3, 0.25], [2, np.nan, 0.1 * (1 / 3), 2, 0]]
    np.testing.assert_array_equal(problem.outputs(POINTS), expected)
    assert (problem.black_box.replayed, problem.black_box.failed, problem.black_box.best[0]) == (5, 1, 1.5)


def test_version_3_is_read_with_its_lists_gaps_and_seeds(boxes):
    JOURNAL.write_bytes((FIXTURES / "journal-v3.jsonl").read_bytes())
    source = "def cost(x, seed): return {'cost': 3 * x[0], 'r': [x[0], seed % 7]}"
    calls = boxes.file(source, resume=JOURNAL).black_box
    assert (calls(np.array([[1.0, 2.0]])).tolist(), calls.replayed) == ([3, 6], 2)
    assert calls.outputs_at([2.0])["spare"] == 9 and len(calls.outputs_at([1.0])["r"]) == 2


def test_stored_outputs_serve_another_cost_but_not_other_outputs(boxes):
    written(boxes, pipe, outputs=2, cost_of=lambda x, y: y[0])
    for other in (
        {"outputs": 3, "cost_of": lambda x, y: sum(y)},
        {"outputs": ("a", "b"), "cost_of": lambda x, y: sum(y)},
    ):
        with pytest.raises(InputError, match="It has outputs 2, not"):
            boxes.function(pipe, resume=JOURNAL, **other)
    calls = boxes.function(pipe, resume=JOURNAL, outputs=2, cost_of=lambda x, y: y[1]).black_box
    assert (calls(POINTS[:, 0]), calls.replayed) == (2, 1)


def test_a_resumed_run_replays_each_call_once_and_continues_the_file(boxes):
    costs = written(boxes)
    more = []
    for replayed in (5, 10):
        calls = boxes.function(noisy, resume=JOURNAL).black_box
        np.testing.assert_array_equal(calls(POINTS), costs)
        more.append(calls(POINTS))
        assert (calls.made, calls.replayed, calls.failed) == (10, replayed, 2)
        calls.close()
    np.testing.assert_array_equal(*more)
    assert more[0][0] not in costs


def test_repeats_of_a_point_replay_in_the_order_asked_not_finished(boxes):
    order, lock = itertools.count(), threading.Lock()

    def f(x):
        with lock:
            turn = next(order)
        if turn == 1:
            boxes.wait_until(lambda: calls.made == 2)
        return turn

    with ThreadPoolExecutor(2) as executor:
        calls = boxes.function(f, executor=executor, journal=JOURNAL).black_box
        costs = calls(np.ones((2, 3)))
    calls.close()
    order = itertools.cycle([0, 2])
    assert np.array_equal(boxes.function(f, resume=JOURNAL).cost(np.ones((2, 3))), costs)


def test_a_journal_cut_at_any_byte_resumes(boxes):
    written(boxes)
    whole = JOURNAL.read_bytes()
    for size in range(whole.index(b"\n"), len(whole) + 1):
        JOURNAL.write_bytes(whole[:size])
        calls = boxes.function(noisy, resume=JOURNAL).black_box
        calls(POINTS)
        calls.close()
        assert calls.replayed == whole[: size + 1].count(b"\n") - 1
        assert len([json.loads(line) for line in JOURNAL.read_bytes().splitlines()]) == 6


def test_a_journal_that_an_editor_saved(boxes):
    costs = written(boxes)
    JOURNAL.write_bytes(b"\xef\xbb\xbf" + JOURNAL.read_bytes().replace(b"\n", b"\r\n\r\n"))
    np.testing.assert_array_equal(boxes.function(noisy, resume=JOURNAL).cost(POINTS), costs)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"version": 3', '"version": 4', "version 4"),
        ('{"format"', "", "not a gftui journal"),
        ('"y"', '"z"', "another problem"),
        ('{"call": 1', "", "Line 3 .* damaged"),
        ("[-1.0, 0.0]", "[-1.0]", "Line 3 .* damaged"),
    ],
)
def test_a_refused_journal_is_left_as_it_was(boxes, old, new, said):
    written(boxes)
    text = JOURNAL.read_text().replace(old, new) + '{"torn'
    JOURNAL.write_text(text)
    with pytest.raises(InputError, match=said):
        boxes.function(noisy, resume=JOURNAL)
    assert JOURNAL.read_text() == text


def scaled(factor):
    return lambda x: factor * x[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: x[0], lambda x: x[1]),
        (scaled(1.0), scaled(2.0)),
        (partial(np.dot, np.ones(2)), partial(np.dot, np.zeros(2))),
        (partial(np.linalg.norm, ord=1), partial(np.linalg.norm, ord=2)),
    ],
)
def test_another_function_of_the_same_name_is_refused(boxes, first, second):
    written(boxes, first)
    with pytest.raises(InputError, match="another problem"):
        boxes.function(second, resume=JOURNAL).cost(POINTS)


@pytest.mark.parametrize("changed", ["1.0000000001", "22"])
def test_changed_data_are_refused_and_a_harmless_edit_is_not(boxes, changed):
    source = "cost = lambda x: x[0] * float(open('data').read())"
    Path("data").write_text("1")
    calls = boxes.file(source, journal=JOURNAL).black_box
    calls(POINTS[:1])
    calls.close()
    calls = boxes.file(source + "  # a remark", resume=JOURNAL).black_box
    calls(POINTS[:1])
    calls.close()
    assert (calls.replayed, calls.repeated) == (5, 2)
    Path("data").write_text(changed)
    JOURNAL.write_text(before := JOURNAL.read_text() + '{"torn')
    with pytest.raises(InputError, match=f"at x=1.0 the call gave 1.0 then, but gave {changed}"):
        boxes.file(source, resume=JOURNAL).cost(POINTS[:1])
    assert JOURNAL.read_text() == before


def test_other_samples_are_refused(boxes):
    def f(x, batch):
        return np.mean((x[0] - batch) ** 2)

    written(boxes, f, samples=np.array([0.1, 0.7]))
    with pytest.raises(InputError, match="another problem"):
        boxes.function(f, samples=np.array([0.1, 0.8]), resume=JOURNAL).cost(POINTS)


@pytest.mark.parametrize("points", [POINTS, POINTS[:, 1:]], ids=["with repeats", "without"])
@pytest.mark.parametrize("noise", ["normal", "lognormal", "poisson", "standard_exponential"])
def test_a_noisy_function_resumes_unless_it_moves_beyond_its_noise(boxes, points, noise):
    draw, shift = getattr(np.random.default_rng(0), noise), 0

    def f(x):
        return x[0] + draw() + shift

    for attempt in range(20):
        shift, path = 0, Path(f"{attempt}.jsonl")
        for option in ("journal", "resume"):
            calls = boxes.function(f, **{option: path}).black_box
            calls(points)
            calls.close()
        assert calls.replayed == points.shape[1]
        shift = 200
        with pytest.raises(InputError, match="another problem"):
            boxes.function(f, resume=path).cost(points)


@pytest.mark.parametrize("rounded", [lambda value: round(value, 6), np.float32], ids=["printed", "single"])
@pytest.mark.parametrize("noise", [1e-7, 3e-7, 1e-6])
def test_noise_that_only_moves_the_last_digits_resumes(boxes, rounded, noise):
    rng = np.random.default_rng(0)
    for attempt in range(30):
        for option in ("journal", "resume"):
            path = {option: Path(f"{attempt}.jsonl")}
            calls = boxes.function(lambda x: rounded(np.pi + x[0] + noise * rng.normal()), **path).black_box
            calls(POINTS[:, 1:])
            calls.close()
        assert calls.replayed == 4


def test_noise_that_strikes_only_now_and_then_resumes(boxes):
    spikes = itertools.cycle([1, *[0] * 19])

    def f(x):
        return np.pi + x[0] + next(spikes)

    costs = written(boxes, f)[1:]
    lines = JOURNAL.read_text().splitlines(keepends=True)
    JOURNAL.write_text("".join(line for line in lines if '"call": 3' not in line))  # its one repeat
    assert np.array_equal(boxes.function(f, resume=JOURNAL).cost(POINTS[:, 1:3]), costs[:2])


def test_a_value_spoiled_just_before_an_interruption_is_not_resumed(boxes):
    header = {"format": "gftui-journal", "version": 2, "problem": "<lambda>", "names": ["x"]}
    stored = [(1, 1), (0, 0), (2, 3), (3, 3)]
    lines = [{"call": i, "x": [x], "cost": cost, "seconds": 1} for i, (x, cost) in enumerate(stored)]
    JOURNAL.write_text("".join(json.dumps(line) + "\n" for line in (header, *lines)))
    with ThreadPoolExecutor(2) as pool, pytest.raises(InputError, match=r"x=2\.0 the call gave 3\.0"):
        boxes.function(lambda x: x[0], n=1, resume=JOURNAL, executor=pool).cost(np.ones(1))


def test_a_vectorized_function_may_round_otherwise_for_one_row(boxes):
    def f(rows):
        return (rows[:, 0] + 1 + 1e-15 * (len(rows) > 1)) ** 2

    written(boxes, f, vectorized=True)
    calls = boxes.function(f, vectorized=True, resume=JOURNAL).black_box
    calls(POINTS)
    assert calls.replayed == 5


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("words", ["Timed out", "The program timed out"])
@pytest.mark.parametrize(("timeout", "retried"), [(30, False), (60, True), (None, True)])
def test_a_call_that_timed_out_is_tried_again_if_it_has_longer(boxes, version, words, timeout, retried):
    header = {"format": "gftui-journal", "version": version, "problem": "<lambda>", "names": ["x"]}
    late = {"call": 1, "x": [3], "cost": None, "seconds": 30, "failure": f"{words} after 30 s."}
    lines = header, {"call": 0, "x": [1], "cost": 1, "seconds": 1}, late
    JOURNAL.write_text("".join(json.dumps(line) + "\n" for line in lines))
    costs = boxes.function(lambda x: x[0], n=1, resume=JOURNAL, timeout=timeout).cost(np.array([[1.0, 3.0]]))
    np.testing.assert_array_equal(costs, [1, 3 if retried else np.nan])


def test_a_real_timeout_is_known_on_resuming(boxes):
    body = "time.sleep(600 * (a == '3.0' and not os.path.exists('quick'))); print(a)"
    calls = boxes.script(body, journal=JOURNAL, timeout=2).black_box
    np.testing.assert_array_equal(calls(np.array([[1.0, 3.0]])), [1, np.nan])
    calls.close()
    Path("quick").touch()
    assert boxes.script(body, resume=JOURNAL, timeout=60).cost(np.array([[1.0, 3.0]])).tolist() == [1, 3]


def test_an_edited_script_is_refused_but_its_output_files_may_change(boxes):
    body = "print(a); print(a, file=open(sys.argv[2], 'a'))"
    for option in ("journal", "resume", "resume"):
        calls = boxes.script(body, "{a} log.txt", **{option: JOURNAL}).black_box
        calls(np.array([len(boxes.problems) + np.pi]))
        calls.close()
    with pytest.raises(InputError, match=r"gave 2\.71"):
        boxes.script("print(2.718281828)", "{a} log.txt", resume=JOURNAL).cost(np.ones(1))


def test_no_journal_is_overwritten_or_shared(boxes):
    written(boxes)
    before = JOURNAL.read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        boxes.function(noisy, journal=JOURNAL)
    boxes.function(noisy, resume=JOURNAL)
    with pytest.raises(InputError, match="in use"):
        boxes.function(noisy, resume=JOURNAL)
    assert JOURNAL.read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods()[:2])
def test_a_pool_does_not_keep_a_closed_journal_locked(boxes, start_method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start_method)) as pool:
        costs = written(boxes, lambda x: x[0], executor=pool)
        assert np.array_equal(costs, POINTS[0])
        assert boxes.function(lambda x: x[0], resume=JOURNAL).black_box.journal_path == JOURNAL


def test_a_failed_start_leaves_no_journal_in_the_way(boxes):
    calls = boxes.script("sys.exit(1)", journal=JOURNAL).black_box
    with pytest.raises(FunctionError):
        calls(np.ones(1))
    calls.close()
    assert calls.journal_path is None
    assert not JOURNAL.exists()


def test_programs_get_a_new_journal_only_where_journals_are_kept(boxes):
    assert boxes.command(boxes.echo + " {a}").black_box.journal_path is None
    paths = {boxes.command(boxes.echo + " {a}", keep_journal=True).black_box.journal_path for _ in range(2)}
    assert len(paths) == 2
    assert all(path.exists() for path in paths)


def test_a_function_that_proves_slow_gets_a_journal_of_all_its_calls(boxes):
    calls = boxes.function(lambda x: time.sleep(x[0]) or x[1], keep_journal=True).black_box
    calls(np.array([[0.0, 0.0], [1.0, 2.0]]))
    assert calls.journal_path is None
    calls(np.array([[0.15, 0.0], [3.0, 4.0]]))
    assert [json.loads(line)["cost"] for line in calls.journal_path.read_text().splitlines()[1:]] == [
        1,
        2,
        3,
        4,
    ]


def test_a_full_disk_gives_the_best_point_and_loses_nothing_once_there_is_room(boxes, monkeypatch):
    calls = boxes.function(lambda x: x[0], journal=JOURNAL).black_box
    room, write = JOURNAL.stat().st_size + 90, os.write

    def write_what_fits(descriptor, data):
        if JOURNAL.stat().st_size >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[: room - JOURNAL.stat().st_size])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_what_fits)
        with pytest.raises(FunctionError, match=r"No space left.*\n.*x=-1.0,y=0.0, with cost -1.0"):
            calls(POINTS)
    calls(np.array([7.0, 0.0]))
    assert [json.loads(line)["cost"] for line in JOURNAL.read_text().splitlines()[1:]] == [1, -1, 7]
