"""A program that is run once for each point, with no shell, and prints its cost or its outputs."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from math import inf, nan
from pathlib import Path
from time import monotonic

import numpy as np

from core.evaluation.backends.call_folders import CallFolders
from core.evaluation.backends.printed import NoCost, printed_cost
from core.evaluation.backends.printed_outputs import printed_outputs
from core.evaluation.backends.processes import (
    TAIL_BYTES,
    TICK_SECONDS,
    ProcessTarget,
    Tail,
    excerpt,
    exit_words,
    exits_within,
    pause_if_killed,
)
from core.evaluation.backends.shape import COST, COST_NAME, RESIDUALS_NAME, Shape, Values
from core.evaluation.backends.system import Process, join_command, readable
from core.evaluation.backends.target import Reply, Request
from core.evaluation.backends.templates import PLACEHOLDER, Template
from core.evaluation.seeds import SEED_NAME
from core.model.errors import Cancelled

LINGER_SECONDS = 0.25  # for output from what the program leaves running, such as tee
MAX_PLAIN_LENGTH = 32  # a program may read its arguments into short buffers
# The end of the output in which named outputs are looked for. Without a formula there may well be none.
SEARCHED_BYTES, SEARCHED_UNASKED_BYTES = 8 << 20, 1 << 20


def spell(value: float) -> str:
    """The shortest digits that read back as the same number.

    Exponents are avoided while that stays short, because many programs take -1e-05 for an option.
    """
    text = repr(value)
    plain = np.format_float_positional(value, trim="0") if "e" in text else text
    return plain if len(plain) <= MAX_PLAIN_LENGTH else text


class Program(ProcessTarget):
    """With `prints_cost` the last number is the cost, whatever other outputs there are."""

    is_program = True

    def __init__(
        self,
        words: list[str],
        names: tuple[str, ...],
        folder: str,
        timeout: float | None,
        templates: Sequence[Template] = (),
        prints_cost: bool = True,
    ) -> None:
        super().__init__(words, names, folder, timeout, templates, prints_cost)
        self._words, self._names, self._folder = words, names, folder
        places = [name for word in words for _, name in PLACEHOLDER.findall(word)]
        places += [name for template in templates for name in template.placeholders]
        self.seeded = SEED_NAME in places and SEED_NAME not in names
        self._timeout, self._prints_cost = timeout or inf, prints_cost
        self._searched = SEARCHED_UNASKED_BYTES if prints_cost else SEARCHED_BYTES
        self._folders = CallFolders(templates, folder, words) if templates else None
        self._kept: Path | None = None  # the folder of the first call that failed
        if self._folders:
            self._words = list(map(self._folders.redirected, words))

    def __call__(self, request: Request) -> Reply:
        values = dict(zip(self._names, map(spell, request.points[0].tolist()), strict=True))
        values |= {SEED_NAME: str(request.seeds[0])} if request.seeds else {}
        arguments = [PLACEHOLDER.sub(lambda m: m[1] or values[m[2]], word) for word in self._words]
        began = monotonic()
        try:
            if self._folders:
                reply = self._run_in(self._folders, values, arguments, request)
            else:
                reply = self._run(arguments, self._folder, request)
        except Cancelled:
            return Reply([], {}, 0)
        reply.failures = {i: f"The program {why}{reply.context}" for i, why in reply.failures.items()}
        reply.seconds = monotonic() - began
        return reply

    def close(self) -> None:
        super().close()
        if self._folders:
            self._folders.close()

    def _run_in(
        self, folders: CallFolders, values: dict[str, str], arguments: list[str], request: Request
    ) -> Reply:
        try:
            with folders.filled_in(values, request.leftovers) as folder:
                reply = self._run(arguments, str(folder.path), request)
                reply.omissions = folders.omissions(request.leftovers)
                if not (reply.failures or _lacks_output(reply, request)):
                    reply.overwritten = folder.overwritten()
                    reply.appended = any(map(folder.is_appended_to, reply.overwritten))
                    return reply
                with self._lock:
                    if is_first := self._kept is None:
                        self._kept = folder.path
                        folder.keep()
        except OSError as error:
            return Reply([], {}, 0, f"Cannot make a folder for the call: {error}")
        whose = "Its folder" if is_first else "The folder of the first call that failed"
        reply.context += f"\n{whose} is kept: {self._kept}\n{reply.omissions}".removesuffix("\n")
        return reply

    def _run(self, arguments: list[str], folder: str, request: Request) -> Reply:
        reply = self._outcome(arguments, folder, request)
        reply.context += f"\nCommand: {join_command(arguments)}"
        return reply

    def _outcome(self, arguments: list[str], folder: str, request: Request) -> Reply:
        """A failure is worded as the end of 'The program …'."""
        epoch, nothing = request.epoch, [nan] * (request.shape or COST).m
        if self.unwanted(epoch):
            raise Cancelled
        try:
            with ExitStack() as cleanup:
                process = self.start(cleanup, arguments, folder, subprocess.PIPE)
                output = Tail(process.stdout, TAIL_BYTES if request.shape == COST else self._searched)
                errors = Tail(process.stderr)
                in_time = self._follow(process, [output, errors], epoch)
        except OSError as error:
            return Reply(nothing, {0: f"could not be started: {error.strerror}."}, 0)
        if in_time:
            pause_if_killed(process)
        if self._closed or (self.unwanted(epoch) and (process.returncode or not in_time)):
            raise Cancelled
        text = output.text()
        said = excerpt("Standard error", errors.text()) or excerpt("Standard output", text)
        if not in_time:
            failure = f"timed out after {self._timeout:g} s."
        elif process.returncode:
            failure = f"{exit_words(process.returncode)}."
        else:
            try:
                return self._read(text, request.shape, said)
            except NoCost as error:
                failure = str(error)
        return Reply(nothing, {0: failure}, 0, context=said)

    def _read(self, text: str, known: Shape | None, said: str) -> Reply:
        values: Values = {}
        reading, in_json = None, False
        if known != COST:
            values, in_json = printed_outputs(text)
        if self._prints_cost and not (in_json and values.keys() & {COST_NAME, RESIDUALS_NAME}):
            try:
                reading = printed_cost(text[-2 * TAIL_BYTES :])
            except NoCost as error:
                if known or len(values) < 2:
                    raise
                raise NoCost(f"{error} Or give a formula of its named outputs.") from None
            values = {**values, COST_NAME: reading[0]}
        elif not values and not known:
            raise NoCost("printed no named output: no line such as 'drag = 0.3', and no JSON object.")
        shape = known or (COST if reading and len(values) == 1 else Shape.of(values))
        outputs = [reading[0]] if reading and shape == COST else shape.flatten(values)
        return Reply(outputs, {}, 0, reading=reading, shape=None if known else shape, context=said)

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


def _lacks_output(reply: Reply, request: Request) -> bool:
    shape = request.shape or reply.shape or COST
    values = shape.unflatten(reply.outputs) if shape.fields else {}
    found = map(shape.find, request.needed)
    return not all(each and np.isfinite(values[each[0][0]]).all() for each in found)
