"""The random numbers of a batch of runs.

Each run has its own stream for each purpose, so that tuning δ, adding noise or adding runs changes
no other draw. How many steps are drawn at once has no effect on what is drawn.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from core.problem import Array, Rows

Generators = list[np.random.Generator]
Draw = Callable[[Generators, int, int], Array]  # streams, steps, n → directions of shape (steps, n, runs)


class Purpose(IntEnum):
    DIRECTIONS = 0
    NOISE = 1
    BATCHES = 2
    SOLVER = 3
    INSPECTION = 4


def stream(seed: int, purpose: Purpose, run: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, int(purpose), run]))


def streams(seed: int, purpose: Purpose, runs: int) -> Generators:
    return [stream(seed, purpose, run) for run in range(runs)]


def memory_order(n: int) -> Literal["C", "F"]:
    """numpy is quick along a long contiguous axis: the runs when n is small, else the coordinates."""
    return "C" if n <= 16 else "F"


def gaussian(generators: Generators, count: int) -> Array:
    """Standard normal numbers of shape (count, runs)."""
    return np.array([generator.standard_normal(count) for generator in generators]).T


def sphere(generators: Generators, steps: int, n: int) -> Array:
    """u = z/‖z‖ with z Gaussian.

    Drawing z is half of all the work at large n. The Box–Muller transform in single precision does it
    in a third of the time of `standard_normal`, and u is still a unit vector to double precision.
    """
    pairs = (n + 1) // 2
    uniform = _uniform(generators, steps, 2 * pairs)
    radius = np.sqrt(-2 * np.log(np.maximum(uniform[:, :pairs], 2.0**-25)))
    angle = 2 * np.pi * uniform[:, pairs:]
    z = np.empty_like(uniform, dtype=float)[:, :n]
    z[:, :pairs] = radius * np.cos(angle)
    z[:, pairs:] = (radius * np.sin(angle))[:, : n - pairs]
    squares = np.square(z).sum(axis=1) if memory_order(n) == "C" else np.einsum("knr,knr->kr", z, z)
    z /= np.sqrt(squares)[:, None]
    return z


def signs(generators: Generators, steps: int, n: int) -> Array:
    return np.copysign(1.0, _uniform(generators, steps, n) - 0.5, dtype=float)


def _uniform(generators: Generators, steps: int, n: int) -> NDArray[np.float32]:
    by_run = np.empty((len(generators), steps, n), np.float32)
    for generator, part in zip(generators, by_run, strict=True):
        generator.random(dtype=np.float32, out=part)
    by_step = by_run.transpose(1, 2, 0)
    return np.ascontiguousarray(by_step) if memory_order(n) == "C" else by_step


def mini_batches(generators: Generators, count: int, size: int) -> Iterator[Rows]:
    """Row numbers of shape (runs, size), reshuffled each epoch.

    Rows that do not fill a last batch sit that epoch out: a tiny batch would give a wild step.
    """
    while True:
        shuffled = np.array([generator.permutation(count) for generator in generators])
        for first in range(0, count - size + 1, size):
            yield shuffled[:, first : first + size]
