"""Against a real Dask scheduler and workers, on loopback."""

import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

from core.evaluation import CallOptions
from core.evaluation.backends import cluster
from core.evaluation.backends.templates import Template
from core.model.errors import Cancelled, FunctionError, InputError
from core.sources.command import command_problem
from core.sources.cost_formula import CostFormula

distributed = pytest.importorskip("distributed")

# On Windows, Dask waits until it sees the clock stand still, which Wine's never does.
PLAIN_CLOCK = """
import sys, time
if sys.platform == "win32":
    from distributed.metrics import _WindowsTime
    _WindowsTime.resync = lambda self: setattr(self, "delta", self.base_timer() - time.perf_counter())
"""
exec(PLAIN_CLOCK, {})
WORKER = PLAIN_CLOCK + "from distributed.cli.dask_worker import main; main()"

# The first call at -1 hangs, and says where.
HANGS_ONCE = """
    import os, time, core
    def cost(x):
        if x[0] == -1 and not os.path.exists("pid"):
            open("worker", "w").write(str(os.getppid()))
            open("pid", "w").write(str(os.getpid()))
            time.sleep(600)
        return core.factor * x[0]
"""


@contextmanager
def running_cluster(folder, workers):
    settings = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "scheduler_port": 0,
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **settings) as local:
        command = [sys.executable, "-c", WORKER, local.scheduler_address]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--no-nanny", "--nthreads", "1", "--local-directory", str(folder)]
        started = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(workers)]
        try:
            if workers:
                local.wait_for_workers(workers, timeout=60)
            yield local
        finally:
            for process in started:
                process.kill()
                process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("dask"), workers=2) as local:
        yield local.scheduler_address


def test_functions_and_programs_give_the_serial_result(address, boxes):
    points = np.random.default_rng(0).normal(size=(2, 12))
    problem = boxes.function(lambda x: x[0] * x[1], scheduler=address)
    assert np.array_equal(problem.cost(points), points[0] * points[1])
    assert np.array_equal(boxes.command(boxes.echo + " {a}", scheduler=address).cost(points[:1]), points[0])


def test_templates_outputs_and_seeds_reach_the_workers(address, boxes):
    Path("helper.py").write_text("factor = 3")
    Path("sim.py").write_text("from helper import factor\nprint('lift =', factor * {a}, 'luck =', {seed})")
    command, cost = f'"{sys.executable}" -S sim.py', CostFormula("lift + luck")
    points, costs = np.arange(4.0)[None], []
    for options in (CallOptions(), CallOptions(scheduler=address)):
        with closing(
            command_problem(command, [1], options, [Template.read("sim.py")], ("a",), cost)
        ) as problem:
            costs.append(problem.cost(points).tolist())
            assert problem.black_box.outputs_at([2.0])["lift"] == 6
    assert costs[0] == costs[1]


def test_repeated_noisy_calls_are_not_merged_even_by_a_caching_executor(address, boxes):
    with distributed.Client(address, set_as_default=False) as client:
        for options in ({"scheduler": address}, {"executor": client.get_executor(), "journal": Path("j")}):
            problem = boxes.function(lambda x: np.random.default_rng().random(), **options)
            assert len(set(problem.cost(np.ones((2, 9))))) == 9


def test_cancel_reaches_the_workers(address, boxes):
    Path("core.py").write_text("factor = 3")
    calls = boxes.file(HANGS_ONCE, scheduler=address).black_box
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(calls, np.array([-1.0]))
        pid = boxes.written_pid()
        calls.cancel()
        with pytest.raises(Cancelled):
            pending.result()
    boxes.wait_for_death(pid)
    assert calls(np.array([2.0])) == 6


def test_close_ends_the_processes_on_the_workers(address, boxes):
    calls = boxes.file("import os\ncost = lambda x: os.getpid()", scheduler=address).black_box
    pid = int(calls(np.ones(1)))
    calls.close()
    assert not psutil.pid_exists(pid)


def test_dask_logs_as_before_once_closed(address, boxes, caplog):
    caplog.set_level(logging.INFO, "distributed")
    for problem in [boxes.function(np.sum, scheduler=address) for _ in range(2)]:
        problem.black_box.close()
    assert logging.getLogger("distributed").level == logging.INFO


def test_the_loss_of_a_worker_changes_nothing(address, boxes):
    Path("core.py").write_text("factor = 3")
    calls = boxes.file(HANGS_ONCE, scheduler=address, journal=Path("j")).black_box
    points = np.arange(-4.0, 5.0)
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(calls, points[None])
        pid = boxes.written_pid()
        psutil.Process(boxes.written_pid("worker")).kill()
        assert np.array_equal(pending.result(timeout=60), 3 * points)
    boxes.wait_for_death(pid)
    assert sorted(json.loads(line)["x"][0] for line in Path("j").read_text().splitlines()[1:]) == list(points)


def test_the_loss_of_the_scheduler_gives_the_best_point(boxes, tmp_path_factory):
    Path("core.py").write_text("factor = 3")
    with ThreadPoolExecutor(1) as thread:
        with running_cluster(tmp_path_factory.mktemp("dask"), workers=1) as local:
            calls = boxes.file(HANGS_ONCE, scheduler=local.scheduler_address).black_box
            pending = thread.submit(calls, np.array([[2.0, -1.0]]))
            boxes.written_pid()
        with pytest.raises(FunctionError, match=r"(?s)cluster could not.*x=2.0, with cost 6.0"):
            pending.result(timeout=60)


def test_a_cluster_that_is_empty_or_gone(boxes, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with running_cluster(tmp_path, workers=0) as local:
        address = local.scheduler_address
        with pytest.raises(InputError, match="no workers"):
            boxes.command(boxes.echo + " {a}", scheduler=address)
    with pytest.raises(InputError, match="Cannot reach"):
        boxes.command(boxes.echo + " {a}", scheduler=address)
