"""A program that is run once for each point, with no shell, and prints its cost."""

import re
import subprocess
from contextlib import ExitStack
from math import inf, nan
from time import monotonic

import numpy as np

from core.evaluation.backends.printed import NoCost, printed_cost
from core.evaluation.backends.processes import (
    TICK_SECONDS,
    ProcessTarget,
    Tail,
    excerpt,
    exit_words,
    exits_within,
    pause_if_killed,
)
from core.evaluation.backends.shape import COST
from core.evaluation.backends.system import Process, join_command, readable
from core.evaluation.backends.target import Reply, Request
from core.model.errors import Cancelled

# {{name}} stands for the text {name}. Other braces, as in ${HOME} or awk's, are left alone.
PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|(?<!\$)\{([^\W\d]\w*)\}")
LINGER_SECONDS = 0.25  # for output from what the program leaves running, such as tee
MAX_PLAIN_LENGTH = 32  # a program may read its arguments into short buffers


def spell(value: float) -> str:
    """The shortest digits that read back as the same number.

    Exponents are avoided while that stays short, because many programs take -1e-05 for an option.
    """
    text = repr(value)
    plain = np.format_float_positional(value, trim="0") if "e" in text else text
    return plain if len(plain) <= MAX_PLAIN_LENGTH else text


class Program(ProcessTarget):
    is_program = True

    def __init__(self, words: list[str], names: tuple[str, ...], folder: str, timeout: float | None) -> None:
        super().__init__(words, names, folder, timeout)
        self._words, self._names, self._folder = words, names, folder
        self._timeout = timeout or inf

    def __call__(self, request: Request) -> Reply:
        values = dict(zip(self._names, map(spell, request.points[0].tolist()), strict=True))
        arguments = [PLACEHOLDER.sub(lambda m: m[1] or values[m[2]], word) for word in self._words]
        began = monotonic()
        try:
            cost, line, failure = self._run(arguments, request.epoch)
        except Cancelled:
            return Reply([], {}, 0)
        except OSError as error:
            cost, line, failure = nan, None, f"could not be started: {error.strerror}."
        failures = {0: f"The program {failure}\nCommand: {join_command(arguments)}"} if failure else {}
        return Reply([cost], failures, monotonic() - began, line=line, shape=COST)

    def _run(self, arguments: list[str], epoch: int) -> tuple[float, str | None, str | None]:
        """The cost and the line that held it, or else why there is none."""
        if self.unwanted(epoch):
            raise Cancelled
        with ExitStack() as cleanup:
            process = self.start(cleanup, arguments, self._folder, subprocess.PIPE)
            output, errors = Tail(process.stdout), Tail(process.stderr)
            in_time = self._follow(process, [output, errors], epoch)
        if in_time:
            pause_if_killed(process)
        if self._closed or (self.unwanted(epoch) and (process.returncode or not in_time)):
            raise Cancelled
        if not in_time:
            failure = f"timed out after {self._timeout:g} s."
        elif process.returncode:
            failure = f"{exit_words(process.returncode)}."
        else:
            try:
                return *printed_cost(output.text()), None
            except NoCost as error:
                failure = str(error)
        said = excerpt("Standard error", errors.text()) or excerpt("Standard output", output.text())
        return nan, None, failure + said

    def _follow(self, process: Process, tails: list[Tail], epoch: int) -> bool:
        """Read its output until it exits. False if it has to be stopped first."""
        deadline = monotonic() + self._timeout
        exited = False
        while (left := deadline - monotonic()) > 0:
            if pipes := {tail.descriptor: tail for tail in tails if tail.open}:
                for descriptor in readable(list(pipes), min(left, TICK_SECONDS)):
                    pipes[descriptor].read()
                if not exited and process.poll() is not None:
                    exited, deadline = True, monotonic() + LINGER_SECONDS
            elif exits_within(process, min(left, TICK_SECONDS)):
                return True
            if not exited and self.unwanted(epoch):
                return False
        return exited
