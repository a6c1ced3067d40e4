"""The manual's homework: written, done, handed in and marked."""

import csv
import io
import re
from pathlib import Path

import pytest
import tomli_w

from gftui.jobs.job import Immediate, Pending
from gftui.lessons.course import find
from gftui.lessons.marks import settings_of
from gftui.lessons.open_step import begun
from gftui.session.loading import APART
from gftui.session.settings import with_method
from tests.piloting import exploring

TESTS = Path(__file__).parents[2]
[HOMEWORK] = re.findall(
    r"```toml\n(.*?)```", (TESTS.parent / "docs/lessons.md").read_text("utf-8"), re.DOTALL
)


@pytest.fixture(autouse=True)
def lesson(cli, tmp_path):
    for folder in ("homework", "in"):
        (tmp_path / folder).mkdir()
    (path := tmp_path / "homework" / "1-cubic.toml").write_text(HOMEWORK, "utf-8")
    return path


def hand_in(name, step, settings, student="Bo"):
    goals = [{"lesson": "A cubic", "step": step, "settings": settings, "met": True}]
    Path("in", name).write_text(tomli_w.dumps({"version": 1, "student": student, "goals": goals}), "utf-8")


def marks(cli, *more):
    done = cli("mark", "in", "--lessons", "homework", "--csv", *more)
    assert done.code == 0, done.err
    return {row["file"]: row for row in csv.DictReader(io.StringIO(done.out))}


@pytest.mark.parametrize("size", [(80, 24), (140, 42)])
async def test_a_homework_is_done_over_two_sittings_and_marked(size, cli):
    async with exploring("bowl", size) as user:
        await user.enter("l", "homework")
        assert "of first order." in user.text
        assert "The error is 0.61," in user.text and "0.06." in user.text  # 6δ + δ²
        await user.press(*"d" * 9)
        await user.press("L")
        assert "fifth" not in user.text
        await user.press("H")
        assert "fifth" in user.text
        await user.press("d")
        assert "delta must stay at" in user.text
        await user.press("D")
        await user.enter("m", "five-point")
    assert "(2 of 3)" in cli("lesson", "homework").out
    async with exploring("bowl", size) as user:
        await user.enter("l", "homework")
        assert "✓✓○" in user.text
        await user.press("L", "L", "K", "L", "F", "escape")
        await user.enter("m", "auto")
        await user.enter("W", "Ada")
        await user.press(*"in/ada.toml", "enter")
        assert "3 of 3 goals" in user.status
    assert cli("lesson", "homework", "--hand-in", "in/b.toml", "--student", "Ada").code == 0
    assert Path("in/b.toml").read_bytes() == Path("in/ada.toml").read_bytes()
    assert re.search(r"ada.toml +Ada +3 +3 +yes +yes +yes", cli("mark", "in", "--lessons", "homework").out)


def test_a_value_that_is_still_on_its_way_meets_no_goal():
    class Unfinished(Immediate):
        def get(self, job, whole=False):
            if whole:
                raise Pending
            return super().get(job)

    step = find("sphere")[1].steps[0]
    start = step.spec.loaded(APART)
    experiment = with_method(start.experiment, "gaussian")
    assert step.goal.judged(start, experiment, Immediate()).met
    with pytest.raises(Pending):
        step.goal.judged(start, experiment, Unfinished())


async def test_a_long_step_leaves_the_plot_its_rows_and_can_be_read_whole(lesson):
    lesson.write_text(
        HOMEWORK.replace("**first order**.", "first order." + r"\n\n- a<b and c>d" * 20), "utf-8"
    )
    async with exploring("bowl", (80, 24)) as user:
        await user.enter("l", "homework")
        assert user.panels[-1].region.height >= 11
        assert "F shows the whole step" in user.text and "Goal: " in user.text
        await user.press("F")
        assert user.app.screen._content.content.count("• a<b and c>d") == 20


def test_a_stored_lesson_opens(cli):
    printed = cli("lesson", TESTS / "fixtures/lessons-v2/13-order.toml").out
    assert printed.count("Goal: ") == 3
    assert "no value" not in printed


def test_a_stored_hand_in_is_marked(cli):
    assert "yes" in cli("mark", TESTS / "fixtures/hand-in-v1.toml", "--lessons", "forward").out


@pytest.mark.parametrize(
    "step, settings, note",
    [
        (1, {"delta": 0.01}, "error is 0.0601"),
        (1, {"method": "five-point"}, "method must stay"),
        (1, {"problem": "x"}, "no setting 'problem'"),
        (1, {"problem": "own.py:f"}, "no setting 'problem'"),
        (1, {"command": "python own.py {x}"}, "no setting 'command'"),
        (1, {"delta": [1, {}]}, "delta: "),
        (3, {"iters": 1, "minimum": 1e9}, "minimum must stay"),
        (3, {"iters": 1, "tolerance": 1e9}, "tolerance must stay"),
        (3, {"start": "0.58,2", "method": "auto"}, "start must stay"),
        (3, {"method": "exact"}, "exact gradient does not count"),
        (3, {"method": "central"}, "calls is 480"),
        (4, {}, "not among these goals"),
    ],
)
def test_only_what_is_recomputed_counts(step, settings, note, cli):
    Path("own.py").write_text("open('ran', 'w')\ndef f(x): return 0\n")
    hand_in("a.toml", step, settings)
    row = marks(cli)["a.toml"]
    assert row["met"] == "0"
    assert note in row["notes"]
    assert not Path("ran").exists()


def test_bad_files_do_not_stop_the_rest_and_text_stays_text(cli):
    Path("in/binary.pdf").write_bytes(b"\xff\xfe\x00")
    Path("in/huge.toml").write_bytes(b"#" * (5 << 20))
    Path("in/odd.toml").write_text("version = 1\ngoals = [3]")
    Path("in/deep.toml").write_text("""a.'b'. "c" .""" * 1000 + "d = 1")
    Path("in/.git").mkdir()
    Path("in/.git/HEAD").touch()
    hand_in("spaces.toml", 1, {"start": "1" + " " * 10**6 + "1"})
    hand_in("slow.toml", 3, {"iters": 10**7, "method": "spsa", "runs": "default", "budget": 3 * 10**6})
    hand_in("z.toml", 1, {"delta": "1e-5"}, student="=1+1\x1b[2J")
    rows = marks(cli, "--timeout", "0.5")
    assert all("not read" in rows[name]["notes"] for name in ("binary.pdf", "huge.toml", "odd.toml"))
    assert "nested too deeply" in rows["deep.toml"]["notes"]
    assert "the point has 2" in rows["spaces.toml"]["notes"]
    assert ".git/HEAD" not in rows
    assert "stopped after" in rows["slow.toml"]["notes"]
    assert (rows["z.toml"]["student"], rows["z.toml"]["met"]) == ("'=1+1\\x1b[2J", "1")


def with_own_function(lesson, body, settings):
    (lesson.parent / "own.py").write_text(f"import time\ndef f(x):\n    {body}\n", "utf-8")
    step = {"text": "Descend.", "goal": "cost < 1e-3", "experiment": {"problem": "own.py:f", **settings}}
    lesson.write_text(tomli_w.dumps({"version": 2, "title": "A cubic", "steps": [step]}), "utf-8")


def test_students_do_not_share_the_budget_of_a_lessons_function(cli, lesson):
    with_own_function(lesson, "return x[0] ** 2", {"start": 1, "method": "forward", "budget": 40})
    for alpha in (0.3, 0.4, 0.45):
        hand_in(f"{alpha}.toml", 1, {"alpha": alpha})
    assert [row["met"] for row in marks(cli, "--trust").values()] == ["1"] * 3


def test_settings_that_hang_a_lessons_function_are_stopped(cli, lesson):
    body = "return x[0] ** 2 if abs(x[0]) < 10 else time.sleep(1000)"
    with_own_function(lesson, body, {"start": 1, "method": "forward", "iters": 10})
    hand_in("a.toml", 1, {"alpha": 100})
    assert "stopped after" in marks(cli, "--trust", "--timeout", "1")["a.toml"]["notes"]


def test_a_hand_in_is_never_taken_for_a_lesson(cli, lesson):
    with_own_function(lesson, "open('ran', 'w')", {"start": 1})
    for place in ("homework", lesson):
        assert "separate folders" in cli("mark", place, "--lessons", "homework", "--trust").err
    assert not Path("homework/ran").exists()


@pytest.mark.parametrize("bound, met", [("1/16", "1"), ("1/17", "0"), ("sqrt(2)", "1"), ("0/0", "0")])
def test_a_goal_may_compare_with_a_formula_that_has_no_measure(bound, met, cli, lesson):
    lesson.write_text(HOMEWORK.replace("error < 1e-3", f"error < {bound}"), "utf-8")
    hand_in("a.toml", 1, {"delta": 0.01})  # the error is 0.0601
    assert marks(cli)["a.toml"]["met"] == met


def test_a_step_is_run_and_exported(cli, lesson):
    assert cli("run", lesson, "--step", "3", "--method", "auto", "--json").json["status"] == "converged"
    assert cli("lesson", lesson, "--step", "3", "--export", "cost.csv").code == 0
    assert "forward" in Path("cost.csv").read_text("utf-8")
    assert "steps are 1 to 3" in cli("run", lesson, "--step", "4").err


def test_code_in_any_step_is_asked_about(cli, lesson):
    lesson.write_text(HOMEWORK.replace('"bowl"', '"own.py:f"'), "utf-8")
    hand_in("a.toml", 1, {})
    for words in (("lesson", lesson), ("run", lesson, "--step", "3"), ("mark", "in", "--lessons", lesson)):
        assert "add --trust" in cli(*words).err


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("error < 1e-3", "eror < 1e-3", "step 1: goal: no measure 'eror'"),
        ("error < 1e-3", "0 < error < 1", "one comparison"),
        ("= converged", "= convergd", "Did you mean 'converged'?"),
        ('["delta"]', '["tolerance"]', "counts as success"),
        ('"δ/10"', '"dleta/10"', "measures.finer: delta: no measure"),
        ("answer =", "claim =", "step 2: give a question and its answer"),
        ("version = 2", "version = 1", "must begin with version = 2"),
        ("version = 2", "version = 3", "Upgrade gftui"),
    ],
)
def test_a_faulty_lesson_names_its_step_and_field(old, new, complaint, cli, lesson):
    lesson.write_text(HOMEWORK.replace(old, new), "utf-8")
    assert complaint in cli("lesson", lesson).err


async def test_a_goal_is_marked_even_if_its_step_is_left_before_a_paint(cli):
    async with exploring("bowl") as user:
        await user.enter("l", "homework")
        for name in (*["delta down"] * 9, "next step", "delta down", "next step"):
            user.app.action_command(name)
        await user.settle()
        assert "✓○○" in user.text
    assert cli("lesson", "homework", "--hand-in", "in/a.toml", "--student", "Ada").code == 0
    assert marks(cli)["a.toml"]["met"] == "1"


def test_a_lessons_file_opens_as_a_lesson_unless_settings_are_given(cli, lesson):
    assert "step 3 of 3" in cli(lesson).out
    assert "needs a terminal" in cli(lesson, "--delta", "0.5").err


def test_a_folder_of_one_lesson_has_steps_to_choose(cli):
    assert "step 2 of 3" in cli("lesson", "homework", "--step", "2").out


@pytest.mark.parametrize("name", ["floor", "e", "max", "finer"])
def test_a_measure_may_share_its_name_with_a_function_or_constant(name, cli, lesson):
    goal = f"max(error, 1e-3) < {name} / 2 and alpha_decay = 0"
    lesson.write_text(HOMEWORK.replace("{finer", "{" + name).replace(".finer", f".{name}"), "utf-8")
    lesson.write_text(lesson.read_text("utf-8").replace("error < 1e-3", goal), "utf-8")
    hand_in("a.toml", 1, {})
    row = marks(cli)["a.toml"]
    assert row["met"] == "0"
    assert f"is 0.61, {name} / 2 is 0.03" in row["notes"]  # 6δ + δ², at 0.1 and 0.01


def test_the_lesson_handed_in_by_mistake_is_called_one(cli):
    Path("in/a.toml").write_text(HOMEWORK, "utf-8")
    assert "it is a lesson" in marks(cli)["a.toml"]["notes"]


@pytest.mark.parametrize("last", ["q", "L"])
@pytest.mark.parametrize("problem", ["x^2", "own.py:f"])
async def test_a_step_that_is_left_before_its_run_is_drawn_has_its_mark(problem, last, lesson):
    (lesson.parent / "own.py").write_text("def f(x):\n    return x[0] ** 2\n", "utf-8")
    settings = {"problem": problem, "start": 1, "method": "forward", "alpha": 0.1, "iters": 10}
    steps = [
        {"text": "Descend.", "goal": "cost < 1e-3", "experiment": settings},
        {"text": "Rest.", "experiment": {"problem": "bowl"}},
    ]
    lesson.write_text(tomli_w.dumps({"version": 2, "title": "A square", "steps": steps}), "utf-8")
    course, taken = find(str(lesson))
    step = taken.steps[0]
    start = step.spec.loaded(APART)
    async with exploring("bowl") as user:
        user.app.problems += start.problems
        user.app.show(begun(course, taken, step, start))
        await user.settle()
        for name in ("alpha up", "alpha up", {"q": "quit", "L": "next step"}[last]):  # with no paint between
            user.app.action_command(name)
        assert settings_of(step) is None
        await user.until(lambda: not user.app.unjudged)
        assert settings_of(step) == {"alpha": "0.2"}
        assert (user.app.return_code == 0) == (last == "q")


async def test_a_slow_function_is_not_called_unseen_for_a_mark(lesson):
    with_own_function(
        lesson, "time.sleep(0.01); return x[0] ** 2", {"start": 1, "method": "forward", "iters": 99}
    )
    course, taken = find(str(lesson))
    start = taken.steps[0].spec.loaded(APART)
    async with exploring("bowl") as user:
        before = user.app.state
        user.app.problems += start.problems
        user.app.show(begun(course, taken, taken.steps[0], start))
        await user.settle()
        spent = start.experiment.problem.black_box.spent
        user.app.action_command("alpha up")
        user.app.show(before)
        await user.settle()
        assert "has no mark" in user.status and "Enter" not in user.status
        assert start.experiment.problem.black_box.spent == spent
