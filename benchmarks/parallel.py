"""What parallel calls gain, and what a call costs over making it yourself.

Run as `python -m benchmarks.parallel`.
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

import gftui
from core.evaluation import CallOptions
from core.evaluation.dispatch import Calls
from core.model.arrays import Array, Cost
from core.model.problem import Problem
from core.sources.command import command_problem
from core.sources.python_function import function_problem

N, JOBS, SLEEP_SECONDS = 16, 8, 0.05
ECHO = ["cmd", "/c", "echo"] if sys.platform == "win32" else ["echo"]
START = np.linspace(0.5, 2, N)


def slow(x: Array) -> float:
    time.sleep(SLEEP_SECONDS)
    return float(np.sum(np.sin(x) + x**2))


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def opened(stack: ExitStack, problem: Problem) -> Calls:
    assert problem.black_box
    stack.callback(problem.black_box.close)
    return problem.black_box


def forward(cost: Cost) -> Array:
    costs = cost(START[:, None] + 1e-7 * np.eye(N, N + 1))
    return np.asarray((costs[:N] - costs[N]) / 1e-7)


def central(cost: Cost) -> Array:
    costs = cost(START[:, None] + 1e-5 * np.hstack([np.eye(N), -np.eye(N)]))
    return (costs[:N] - costs[N:]) / 2e-5


def automatic(cost: Cost) -> Array:
    return gftui.gradient(lambda rows: cost(rows.T), START, vectorized=True).value


def gradients() -> None:
    print(f"Gradients of a function that sleeps {SLEEP_SECONDS * 1e3:g} ms, n={N}, {JOBS} jobs\n")
    print("| Gradient | Calls | Serial | `--jobs` | Speed-up | `ProcessPoolExecutor.map` | Same result |")
    print("|---|---|---|---|---|---|---|")
    with ExitStack() as stack:
        journal = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "journal.jsonl"
        serial = opened(stack, function_problem(slow, START))
        parallel = opened(stack, function_problem(slow, START, options=CallOptions(JOBS, journal=journal)))
        pool = stack.enter_context(ProcessPoolExecutor(JOBS, multiprocessing.get_context("spawn")))

        def mapped(points: Array) -> Array:
            return np.reshape(list(pool.map(slow, points.reshape(N, -1).T)), points.shape[1:])

        firsts = [seconds(partial(central, cost)) for cost in (parallel, mapped)]
        for estimate in (forward, central, automatic):
            before, results, times = serial.made, [], []
            for cost in (serial, parallel, mapped):
                began = time.perf_counter()
                results.append(estimate(cost))
                times.append(time.perf_counter() - began)
            print(
                f"| {estimate.__name__} | {serial.made - before} | {times[0]:.2f} s | {times[1]:.2f} s "
                f"| {times[0] / times[1]:.1f}× | {times[0] / times[2]:.1f}× "
                f"| {'yes' if np.array_equal(results[0], results[1]) else 'NO'} |"
            )
    print(
        f"\nThe first central gradient starts the workers: {firsts[0]:.2f} s (the pool: {firsts[1]:.2f} s).\n"
    )


def overhead(
    title: str, ours: Callable[[], object], bare: Callable[[], object], calls: int, rounds: int
) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    ours()
    pairs = [(seconds(ours), seconds(bare)) for _ in range(rounds)]
    mine, theirs = (1e6 * statistics.median(times) / calls for times in zip(*pairs, strict=True))
    print(f"| {title} | {mine:.1f} | {theirs:.1f} | {mine - theirs:.1f} |")


def quick(x: Array) -> float:
    return float(x[0] * x[1])


def loop(rows: Array) -> list[float]:
    return [quick(x) for x in rows]


def overheads() -> None:
    print("| Median µs a call | gftui | Bare | Over |\n|---|---|---|---|")
    with ExitStack() as stack:
        journal = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "journal.jsonl"
        options = CallOptions(timeout=60, journal=journal)
        program = opened(stack, command_problem(" ".join([*ECHO, "{a}"]), np.ones(1), options))
        run = partial(subprocess.run, [*ECHO, "0.5"], capture_output=True)
        overhead("`echo`, with a journal and timeout", partial(program, np.array([0.5])), run, 1, 1000)
        for place, isolate in (("this", False), ("another", True)):
            calls = opened(stack, function_problem(quick, START, options=CallOptions(isolate=isolate)))
            for count in (1, 16, 10_000):
                points = np.random.default_rng(0).normal(size=(N, count))
                title = f"a function in {place} process, {count:,} at a time"
                overhead(title, partial(calls, points), partial(loop, points.T), count, 20 + 2000 // count)


if __name__ == "__main__":
    gradients()
    overheads()
