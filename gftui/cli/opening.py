"""From a command's arguments to a state whose problem is open, and closed again afterwards."""

import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from core.evaluation import CallOptions
from core.model.errors import InputError
from gftui.messages.phrases import printable
from gftui.session import saved
from gftui.session.loading import tell_black_box
from gftui.session.parsing import as_count, as_number
from gftui.session.pins import pin_from_text
from gftui.session.settings import PROBLEM_SETTINGS, RUN_SETTINGS, Values, naming, revised
from gftui.session.specification import SCREEN_SETTINGS, Specification, with_pins
from gftui.session.view_state import ViewState

if TYPE_CHECKING:
    from gftui.lessons.lesson import Lesson, LessonStep

Arguments = Mapping[str, Any]  # those that were given


def path_of(word: str) -> Path:
    return Path(word.strip()).expanduser()


def call_options(arguments: Arguments) -> CallOptions:
    with naming("jobs"):
        jobs = as_count(arguments.get("jobs", 1))
    with naming("timeout"):
        timeout = as_number(arguments["timeout"]) if "timeout" in arguments else None
    journal, resume = (
        path_of(arguments[key]).absolute() if key in arguments else None for key in ("journal", "resume")
    )
    return CallOptions(
        jobs, arguments.get("scheduler"), None, timeout, journal, resume, keep_journal=True, isolate=True
    )


def ask_before_running(code: list[str], origin: object, arguments: Arguments) -> None:
    if not code or arguments.get("trust"):
        return
    notice = f"{origin} runs this on your machine: {'; and this: '.join(code)}".replace("\n", "\\n")
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError(f"{notice}. If you trust it, add --trust.")
    click.echo(printable(notice), err=True)
    if not click.confirm("Run it?", err=True):
        raise InputError("Nothing was run.")


def step_asked_for(lesson: "Lesson", arguments: Arguments) -> "LessonStep":
    with naming("step"):
        number = as_count(arguments.get("step", 1))
    return lesson.step(number)


def _in_file(path: Path, arguments: Arguments) -> Specification:
    """A saved experiment, or a step of a lesson."""
    from gftui.lessons.lesson import is_lesson, read

    if is_lesson(path):
        return step_asked_for(read(path), arguments).spec
    if "step" in arguments:
        raise InputError(f"--step applies only to a lesson, which {path} is not.")
    return saved.read(path)


def _among(arguments: Arguments, names: Mapping[str, object]) -> dict[str, object]:
    return {
        name: ",".join(value) if name == "set" else value
        for name, value in arguments.items()
        if name in names
    }


@contextmanager
def opened(
    arguments: Arguments, spec: Specification | None = None, move_start: bool = True
) -> Iterator[ViewState]:
    """Flags override what a saved file says. `move_start` is as for `load`, and holds for any file."""
    source, run, screen = (
        _among(arguments, names) for names in (PROBLEM_SETTINGS, RUN_SETTINGS, SCREEN_SETTINGS)
    )
    later: Values = {}
    if spec is None and saved.is_saved(arguments.get("problem", "")):
        path = path_of(str(source.pop("problem")))
        spec, move_start = _in_file(path, arguments), True
        ask_before_running(spec.code, path, arguments)
        run, later = {}, run  # its pins differ from the experiment as it was saved
    elif spec is None and "resume" in arguments and not source.keys() & {"problem", "command"}:
        from gftui.session.call_history import resumed

        spec, stored = resumed(path := path_of(arguments["resume"]))
        ask_before_running(spec.code, path, arguments)
        arguments, run, later = {**stored, **arguments}, {}, run
    elif spec is None and saved.is_journal(arguments.get("problem", "")):
        raise InputError(
            "A journal is shown by gftui FILE or gftui run FILE. To use its calls, give --resume FILE."
        )
    elif spec is None and "step" in arguments:
        raise InputError("--step applies only to a lesson's file.")
    spec = spec or Specification({})
    spec = Specification({**spec.experiment, **source, **run}, {**spec.screen, **screen}, spec.pins)
    pins = [pin_from_text(text) for text in arguments.get("pin", ())]
    _check_outputs_differ(arguments, pins)
    with _interruptible(), ExitStack() as closing:
        options = call_options(arguments)
        state = spec.loaded(options, move_start)
        for problem in state.problems:
            closing.callback(problem.close)
        experiment = revised(state.experiment, later) if later else state.experiment
        tell_black_box(experiment)
        state = with_pins(replace(state, experiment=experiment), pins, options, closing)
        for problem in state.problems:
            closing.enter_context(problem.capped(experiment.budget))
        yield state


def _check_outputs_differ(arguments: Arguments, pins: list[Values]) -> None:
    written = [*arguments.get("export", ()), *(arguments[key] for key in arguments.keys() & {"save"})]
    for given in (arguments, *pins):
        for key in given.keys() & {"journal", "resume", "data"}:
            if path_of(str(given[key])).resolve() in [path_of(word).resolve() for word in written]:
                raise InputError(f"--{key} {given[key]} would be written over. Choose another name.")


def save_if_asked(state: ViewState, arguments: Arguments) -> None:
    if "save" in arguments:
        saved.save(state, path_of(arguments["save"]), "force" in arguments)


@contextmanager
def _interruptible() -> Iterator[None]:
    """A dropped connection or a kill ends the work as Ctrl-C does, unless nohup says to go on."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
