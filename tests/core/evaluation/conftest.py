import os
import signal
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from core.evaluation import CallOptions
from core.evaluation.backends.shape import Shape
from core.evaluation.outputs import OutputReader
from core.sources.command import command_names, command_problem
from core.sources.python_function import file_problem, function_problem


class KnownOutputs(NamedTuple):
    """Stands in for a cost's formula. `outputs` is their count or their names."""

    outputs: int | tuple[str, ...]
    cost_of: Callable

    def reader(self, names):
        reader = OutputReader(cost_of=self.cost_of)
        reader.settle(Shape.named(self.outputs) if isinstance(self.outputs, tuple) else Shape(self.outputs))
        return reader

    def shown(self, source):
        return source


class Boxes:
    """Makes black boxes in the current folder, and remembers to close them."""

    python = f'"{sys.executable}" -I -S'  # starts quickly
    echo = f'{python} -c "import sys; print(*sys.argv[1:])"'

    def __init__(self):
        self.problems = []

    def _keep(self, problem):
        self.problems.append(problem)
        return problem

    def function(
        self, f, n=2, vectorized=False, samples=None, outputs=None, cost_of=None, returns="cost", **options
    ):
        settings = {
            "vectorized": vectorized,
            "samples": samples,
            "returns": returns,
            "options": CallOptions(**options),
        }
        return self._keep(
            function_problem(f, [1.0] * n, cost=outputs and KnownOutputs(outputs, cost_of), **settings)
        )

    def file(self, source, n=1, name="cost", **options):
        Path("model.py").write_bytes(textwrap.dedent(source).encode())
        return self._keep(file_problem(f"model.py:{name}", [1.0] * n, None, CallOptions(**options)))

    def command(self, template, **options):
        start = [1.0] * len(command_names(template))
        return self._keep(command_problem(template, start, CallOptions(**options)))

    def script(self, body, arguments="{a}", **options):
        """A program in Python, whose first argument is `a`."""
        header = "import os, signal, subprocess, sys, time\na = sys.argv[1]\n"
        Path("sim.py").write_text(header + textwrap.dedent(body))
        return self.command(f"{self.python} sim.py {arguments}", **options)

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def written_pid(self, file="pid"):
        self.wait_until(lambda: os.path.exists(file) and os.path.getsize(file))
        return int(Path(file).read_text())

    def wait_for_death(self, pid):
        def dead():
            try:
                return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        self.wait_until(dead)


@pytest.fixture
def boxes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "state"))
    before = set(psutil.Process().children())
    made = Boxes()
    yield made
    for problem in made.problems:
        problem.black_box.close()
    left = set(psutil.Process().children()) - before
    assert not [child for child in left if "resource_tracker" not in str(child.cmdline())]


@pytest.fixture(autouse=True)
def process_pools_under_wine(monkeypatch):
    """Wine loses the empty message with which a ProcessPoolExecutor wakes its own thread."""
    if sys.platform == "win32":
        monkeypatch.setattr(
            "concurrent.futures.process._ThreadWakeup.wakeup",
            lambda self: self._closed or self._writer.send_bytes(b"."),
        )


@pytest.fixture
def interrupt():
    """Presses Ctrl-C, even where the tests were started with it ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)
