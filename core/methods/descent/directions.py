"""Random directions. Each function draws an array of shape (steps, n, runs), with a stream for each run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.evaluation.draws import Generators, Purpose, streams
from core.model.arrays import Array, memory_order, sum_of_squares

_KEPT_NUMBERS = 1 << 18  # of all the directions of an experiment, up to which they are drawn only once


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of a random direction u."""

    draw: Callable[[Generators, int, int], Array]
    unit: bool  # ‖u‖ = 1, so that estimates average to ∇f/n; otherwise E[uuᵀ] = I, and they average to ∇f
    reach: float = 1  # no entry of u is larger, or too seldom to matter
    excess: float = 0  # E‖u‖⁴/E‖u‖² − E‖u‖²
    on_axes: bool = False

    def source(self, seed: int, runs: range, n: int, total: int) -> Callable[[int], Array]:
        """Each call gives the next so many of each run's `total` directions."""
        if total * n * len(runs) > _KEPT_NUMBERS:
            generators = streams(seed, Purpose.DIRECTIONS, len(runs), runs.start)
            return lambda count: self.draw(generators, count, n)
        left = _drawn_whole(self, seed, runs, n, total)

        def take(count: int) -> Array:
            nonlocal left
            taken, left = left[:count], left[count:]
            return taken

        return take

    def mean_square(self, n: int) -> int:
        """E‖u‖²."""
        return 1 if self.unit else n

    def curvature(self, n: int, count: int, sharpest: float, mean: float) -> float:
        """What limits α for steps along the mean of `count` estimates, from f's curvatures."""
        square = self.mean_square(n)
        along_one = (square + self.excess) * (sharpest if self.on_axes else mean)
        return along_one / count + (1 - 1 / count) * sharpest * square / n


@lru_cache(maxsize=4)
def _drawn_whole(distribution: Distribution, seed: int, runs: range, n: int, total: int) -> Array:
    """They are the same at every δ, α and rule."""
    drawn = distribution.draw(streams(seed, Purpose.DIRECTIONS, len(runs), runs.start), total, n)
    drawn.flags.writeable = False
    return drawn


def _sphere(generators: Generators, steps: int, n: int) -> Array:
    """u = z/‖z‖ with z Gaussian.

    Drawing z is half of all the work at large n. The Box–Muller transform in single precision does it
    in a fifth of the time of `standard_normal`, and u is still a unit vector to double precision.
    """
    pairs, whole = (n + 1) // 2, _whole_numbers(generators, steps, n)
    radius, angle = abs(whole[:, :pairs]), (whole[:, pairs:] + 0.5) * (np.pi / 2**31)
    radius += 0.5
    radius *= (1 - 2**-23) / 2**31  # strictly between 0 and 1
    np.log(radius, out=radius)
    np.sqrt(np.negative(radius, out=radius), out=radius)
    np.multiply(radius, np.cos(angle), out=whole[:, :pairs])
    np.multiply(radius, np.sin(angle), out=whole[:, pairs:])
    z = whole[:, :n].astype(float)
    z *= (1 / np.sqrt(sum_of_squares(z, axis=1)))[:, None]
    return z


def _signs(generators: Generators, steps: int, n: int) -> Array:
    chosen: Array = np.copysign(1.0, _whole_numbers(generators, steps, n)[:, :n], dtype=float)
    return chosen


def _gaussian(generators: Generators, steps: int, n: int) -> Array:
    z = np.array([generator.standard_normal((steps, n)) for generator in generators]).transpose(1, 2, 0)
    return _laid_out(z, n)


def _axes(generators: Generators, steps: int, n: int) -> Array:
    chosen = np.array([generator.random(steps) * n for generator in generators]).astype(int)
    u = (chosen[:, :, None] == np.arange(n)).transpose(1, 2, 0)
    return _laid_out(u, n)


def _laid_out(u: NDArray[Any], n: int, dtype: type = float) -> NDArray[Any]:
    """Drawn run by run, which is already the order that suits many variables."""
    return u.astype(dtype, order="C" if memory_order(n) == "C" else "K")


def _whole_numbers(generators: Generators, steps: int, n: int) -> NDArray[np.float32]:
    """Uniform between ±2³¹, of shape (steps, n or the next even number, runs)."""
    words = np.array([generator.bit_generator.random_raw((steps, (n + 1) // 2)) for generator in generators])
    by_step = words.view(np.int32).transpose(1, 2, 0)
    return _laid_out(by_step, n, np.float32)


SPHERE = Distribution(_sphere, unit=True)
SIGNS = Distribution(_signs, unit=False)
GAUSSIAN = Distribution(_gaussian, unit=False, reach=4, excess=2)
AXES = Distribution(_axes, unit=True, on_axes=True)
