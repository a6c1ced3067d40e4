"""A program as a problem: `./sim {a} {b}` is run for each point, and prints the cost."""

import os
import re
import shlex

import numpy as np

from core.evaluation import CallOptions
from core.evaluation.backends import system
from core.evaluation.backends.program import PLACEHOLDER, Program
from core.evaluation.dispatch import Calls
from core.evaluation.journal import Identity
from core.evaluation.options import DEFAULT_OPTIONS
from core.evaluation.outputs import OutputReader
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.problem import Problem, natural_order

_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?[<>]{1,2}(?:&\d|[\w./{}-]*)")
_FORMATTED = re.compile(r"\S*?(?<!\$)(\{[^\W\d]\w*[:!][^\s{}]*\})\S*")


def command_names(template: str) -> tuple[str, ...]:
    """The placeholders of a command, in natural order."""
    return natural_order(placeholders(template))


def placeholders(template: str) -> tuple[str, ...]:
    """In the order in which the command first has them."""
    names = tuple(
        dict.fromkeys(name for word in _words(template) for _, name in PLACEHOLDER.findall(word) if name)
    )
    if not names:
        raise InputError("The command has no placeholder. Mark where each value goes, as in './sim {a} {b}'.")
    return names


def command_problem(template: str, start: Array, options: CallOptions = DEFAULT_OPTIONS) -> Problem:
    """`start` follows the order of `command_names`."""
    words, names = _words(template), command_names(template)
    start = np.array(start, np.float64, ndmin=1)
    if start.shape != (len(names),):
        raise InputError(
            f"The command has placeholders {', '.join(names)}, but the start has {start.size} values."
        )
    reading = shlex.join(words)
    words = [os.path.expanduser(word) for word in words]
    program = system.find_program(words[0], os.getcwd())
    if program is None and not options.elsewhere:
        raise InputError(_why_not_runnable(words[0]))

    def identify() -> Identity:
        return Identity(_plainly(reading), names, None)

    calls = Calls(
        Program(words, names, os.getcwd(), options.timeout), names, identify, options, OutputReader("any")
    )
    return Problem(
        os.path.basename(words[0]), " ".join(template.split()), names, start, calls, black_box=calls
    )


def _plainly(command: str) -> str:
    return re.sub(r"(?<!\S)'(\{\w+\})'(?!\S)", r"\1", command)


def _words(template: str) -> list[str]:
    try:
        words = system.split_command(template)
    except ValueError as error:
        raise InputError(f"Cannot read the command: {str(error).lower()}.") from None
    if not words or "\0" in template:
        raise InputError("The command must name a program, as in './sim {a} {b}'.")
    unquoted = template.split()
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
