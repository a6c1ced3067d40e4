"""gftui lesson, and gftui mark."""

import csv
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from core.model.errors import InputError
from gftui import views
from gftui.app.launch import has_terminal
from gftui.cli import output
from gftui.cli.listing import print_sections
from gftui.cli.opening import Arguments, ask_before_running, opened, path_of, step_asked_for
from gftui.cli.screen import open_explorer
from gftui.jobs.job import Immediate
from gftui.lessons import hand_in
from gftui.lessons.course import Course, find, summary, unmet
from gftui.lessons.lesson import Lesson
from gftui.lessons.open_step import OpenStep, begun, step_of
from gftui.lessons.text import step_lines
from gftui.messages.phrases import headline, printable
from gftui.plot.numbers import inert
from gftui.plot.sheet import Table, Value
from gftui.plot.table import table_lines
from gftui.session.loading import names_code
from gftui.session.parsing import as_number
from gftui.session.settings import naming

_PRINTED_COLUMNS = 88
_GOAL_SECONDS = 60  # so that one hand-in's ten million iterations do not hold up the rest
_LONGEST_NAME, _LONGEST_NOTE = 60, 200


def lesson_command(arguments: Arguments) -> int:
    course, lesson = find(arguments.get("name"))
    if "hand_in" in arguments:
        return _hand_in(course, arguments)
    output.check_exports(arguments)
    printed = "print" in arguments or not has_terminal()
    if lesson is None and arguments.keys() & {"export", "step"}:
        if len(course.lessons) > 1:
            raise InputError("--export and --step need one lesson: give its name or its file.")
        [lesson] = course.lessons
    if lesson is None and printed:
        print_sections(
            {"lessons": {printable(each.name): printable(summary(each)) for each in course.lessons}}
        )
        return 0
    chosen = lesson or course.first_unfinished()
    ask_before_running(chosen.code, chosen.name, arguments)
    steps = [step_asked_for(chosen, arguments)]
    if not arguments.keys() & {"export", "step"}:
        left = unmet(chosen)
        resumed = left[:1] if 0 < len(left) < len(chosen.with_goals) else steps
        steps = list(chosen.steps) if printed else resumed
    for step in steps:
        with naming(f"{chosen.name}: step {step.number}"), opened(arguments, step.spec) as start:
            state = begun(course, chosen, step, start)
            if "export" in arguments:
                output.export_if_asked(
                    views.draw(start.view, start, Immediate()), headline(start.experiment), arguments
                )
            if "export" not in arguments and not printed:
                open_explorer(state, arguments, choose_lesson="name" not in arguments)
            elif ("export" not in arguments or "print" in arguments) and (taken := step_of(state)):
                _print(replace(taken, answer_shown="answers" in arguments), first=step is steps[0])
    return 0


def _print(taken: OpenStep, first: bool) -> None:
    lines = step_lines(taken, taken.findings(taken.start, Immediate()), _PRINTED_COLUMNS)
    print("\n\n" * (not first) + printable(lines.plain()))


def _hand_in(course: Course, arguments: Arguments) -> int:
    if not (student := arguments.get("student", "").strip()):
        raise InputError('Give your name too, as in --student "Ada Lovelace".')
    print(printable(hand_in.write(course, student, path_of(arguments["hand_in"]), "force" in arguments)))
    return 0


def _lessons_to_mark_by(arguments: Arguments, hand_ins: list[Path]) -> list[Lesson]:
    course, only = find(arguments.get("lessons"))
    if only:
        return [only]
    # A hand-in that looks like a lesson would be taken for one, and its code run.
    if {path.resolve() for path in hand_ins} & {path.resolve() for path in course.paths.values()}:
        raise InputError("The lessons are among the hand-ins. Keep the two in separate folders.")
    return course.lessons


def _tasks(lessons: list[Lesson], seconds: float, closing: ExitStack) -> list[hand_in.Exercise]:
    tasks = []
    for lesson in lessons:
        for step in lesson.steps:
            if step.goal:
                with naming(f"{lesson.name}: step {step.number}"):
                    # A goal's time is checked between calls, so a call that hangs needs its own limit.
                    limit = {"timeout": seconds} if names_code(step.spec.experiment) else {}
                    start = closing.enter_context(opened(limit, step.spec))
                    # Each run keeps to the budget, but the students must not share it.
                    closing.enter_context(start.experiment.problem.capped(None))
                    step.check_measures(start)  # a fault of the lesson's is not the students'
                label = f"{Path(lesson.name).stem}.{step.number}"
                tasks.append(hand_in.Exercise(label, (lesson.title, step.number), step.goal, start))
    if not tasks:
        raise InputError("These lessons have no goals to mark.")
    return tasks


def _handed_in(place: Path) -> list[Path]:
    """With those in folders beneath, since that is how course sites deliver them."""
    below = (
        path
        for path in place.rglob("*")
        if not path.is_dir() and not any(part.startswith(".") for part in path.relative_to(place).parts)
    )
    if not (paths := [place] if place.is_file() else sorted(below)):
        raise InputError(f"There are no hand-ins in {place}.")
    return paths


def _short(text: str, most: int) -> str:
    line = printable(" ".join(text[: 2 * most].split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def mark_command(arguments: Arguments) -> int:
    with naming("timeout"):
        if not (seconds := as_number(arguments.get("timeout", _GOAL_SECONDS))) > 0:
            raise InputError("give a number of seconds above 0")
    place = path_of(arguments["hand_ins"])
    paths = _handed_in(place)
    lessons = _lessons_to_mark_by(arguments, paths)
    for lesson in lessons:
        ask_before_running(lesson.code, lesson.name, arguments)
    with ExitStack() as closing:
        tasks = _tasks(lessons, seconds, closing)
        results = [hand_in.marked(path, tasks, seconds) for path in paths]
    columns = ("file", "student", "met", "of", *(printable(task.label) for task in tasks))
    cells: dict[bool | None, Value] = (
        {True: 1, False: 0, None: ""} if "csv" in arguments else {True: "yes", False: "no", None: "–"}
    )
    rows: list[tuple[Value, ...]] = []
    for path, (student, met, _) in zip(paths, results, strict=True):
        name = _short(path.name if path == place else path.relative_to(place).as_posix(), _LONGEST_NOTE)
        rows.append((name, _short(student, _LONGEST_NAME), met.count(True), len(met), *map(cells.get, met)))
    notes = [[_short(note, _LONGEST_NOTE) for note in result.notes] for result in results]
    if "csv" in arguments:
        noted = [(*row, "; ".join(own)) for row, own in zip(rows, notes, strict=True)]
        writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(inert, row) for row in [(*columns, "notes"), *noted])
        return 0
    output.say(table_lines(Table(columns, tuple(rows))))
    if lines := [f"{row[0]}: {note}" for row, own in zip(rows, notes, strict=True) for note in own]:
        print("", *lines, sep="\n")
    return 0
