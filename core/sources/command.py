"""A program as a problem: `./sim {a} {b}` is run for each point, and prints the cost."""

import os
import re
import shlex
from collections.abc import Sequence

import numpy as np

from core.evaluation import CallOptions
from core.evaluation.backends import system
from core.evaluation.backends.program import Program
from core.evaluation.backends.templates import PLACEHOLDER, Template
from core.evaluation.dispatch import Calls
from core.evaluation.journal import Identity
from core.evaluation.options import DEFAULT_OPTIONS
from core.evaluation.outputs import MAX_LISTED, OutputReader
from core.evaluation.seeds import SEED_NAME
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.problem import Problem, natural_order
from core.sources.cost_formula import CostFormula

_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?[<>]{1,2}(?:&\d|[\w./{}-]*)")
_FORMATTED = re.compile(r"\S*?(?<!\$)(\{[^\W\d]\w*[:!][^\s{}]*\})\S*")


def command_names(command: str, with_seed: bool = False) -> tuple[str, ...]:
    """The placeholders of a command, in natural order. {seed} is no variable, unless it is said to be."""
    return natural_order(name for name in placeholders(command) if with_seed or name != SEED_NAME)


def placeholders(command: str) -> tuple[str, ...]:
    """In the order in which the command first has them."""
    if not (names := _placeholders(command)):
        raise InputError(
            "The command has no placeholder. Mark where each value goes, as in './sim {a} {b}', or give a "
            "--template that has them."
        )
    return names


def _placeholders(command: str) -> tuple[str, ...]:
    found = (name for word in _words(command) for _, name in PLACEHOLDER.findall(word))
    return tuple(dict.fromkeys(filter(None, found)))


def command_problem(
    command: str,
    start: Array,
    options: CallOptions = DEFAULT_OPTIONS,
    templates: Sequence[Template] = (),
    names: tuple[str, ...] | None = None,
    cost: CostFormula | None = None,
) -> Problem:
    """`start` follows the order of `names`, which templates need. By default they are `command_names`."""
    words, names = _words(command), names or command_names(command)
    start = np.array(start, np.float64, ndmin=1)
    if start.shape != (len(names),):
        raise InputError(
            f"The command has placeholders {', '.join(names)}, but the start has {start.size} values."
        )
    _check_templates(templates, names, _placeholders(command))
    reading = shlex.join(words)
    words = [os.path.expanduser(word) for word in words]
    folders = [os.getcwd(), *(str(template.path.parent) for template in templates)]
    if not (options.elsewhere or any(system.find_program(words[0], folder) for folder in folders)):
        raise InputError(_why_not_runnable(words[0]))

    def identify() -> Identity:
        return Identity(_plainly(reading), names, None)

    reader = cost.reader(names) if cost else OutputReader("any")
    program = Program(words, names, os.getcwd(), options.timeout, templates, prints_cost=not cost)
    calls = Calls(program, names, identify, options, reader)
    title, shown = os.path.basename(words[0]), " ".join(command.split())
    title, shown = (cost.shown(text) if cost else text for text in (title, shown))
    return Problem(title, shown, names, start, calls, black_box=calls, **calls.problem_fields())


def _check_templates(templates: Sequence[Template], names: Sequence[str], in_command: Sequence[str]) -> None:
    if missing := [name for name in in_command if name not in (*names, SEED_NAME)]:
        raise InputError(f"start: give a value for {', '.join(missing)} too.")
    places = dict.fromkeys([*in_command, *(name for template in templates for name in template.placeholders)])
    for name in names:
        if name not in places:
            free = [place for place in places if place not in (*names, SEED_NAME)]
            hint = f" These have no value: {', '.join(free[:MAX_LISTED])}." if free else ""
            raise InputError(f"start: neither the command nor a template has {{{name}}}.{hint}")


def _plainly(command: str) -> str:
    return re.sub(r"(?<!\S)'(\{\w+\})'(?!\S)", r"\1", command)


def _words(command: str) -> list[str]:
    try:
        words = system.split_command(command)
    except ValueError as error:
        raise InputError(f"Cannot read the command: {str(error).lower()}.") from None
    if not words or "\0" in command:
        raise InputError("The command must name a program, as in './sim {a} {b}'.")
    unquoted = command.split()
    for word in words:
        if _SHELL_OPERATOR.fullmatch(word) and word in unquoted:
            raise InputError(
                f"The command runs without a shell, so '{word}' would only be passed to the program. "
                f"Put it in a script, or write {system.SHELL}."
            )
        if formatted := _FORMATTED.fullmatch(word):
            raise InputError(f"Values go out at full precision, so {formatted[1]} cannot have a format.")
    return words


def _why_not_runnable(program: str) -> str:
    if os.path.isfile(program) and system.WINDOWS:
        return f"{program} is not executable. Put its interpreter first."
    if os.path.isfile(program) and not os.access(program, os.X_OK):
        return f"{program} is not executable. Run chmod +x on it, or put its interpreter first."
    if os.path.isfile(program):
        return (
            f"Cannot find the program '{program}' on the PATH. For the one in this folder, write ./{program}."
        )
    if re.match(r"\w+=", program):
        return f"The command runs without a shell, so set {program} in a script, or put 'env' before it."
    return f"Cannot find the program '{program}'."
