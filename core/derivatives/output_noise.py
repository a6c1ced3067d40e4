"""The noise of every output at once, from short lines along which all the variables move.

Noise belongs to an output far more than to a variable, so one line serves a whole row of a Jacobian, or a
whole Hessian. Each output is measured on the shortest line along which it moves.
"""

import math
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from core.derivatives.noise import FRACTIONS, LEAST_POINTS, MANY_POINTS, ROUNDING, noise_level
from core.derivatives.noise_search import DROP, LocalNoise
from core.model.arrays import EPSILON, Array, Cost
from core.model.errors import OutOfBudget
from core.model.variables import Variables

# Lengths are relative to each variable's size, and not round, so that no period of f divides two of them.
FINEST_LINE = 1.13e-10  # a cubic term is far below rounding, yet 5 digits of the length survive in x
_LINES = (FINEST_LINE, 1.7e-7, 2.3e-4, 2.9e-2)
_SHORTER = FINEST_LINE / 1373  # noise stays on this line, where the shape of f does not
_FAR = 0.11  # where an output has had room to grow, and its noise with it
_POINTS = 6  # on a line, besides one for each variable, as their cost is shared among those
_MOVING = 3  # distinct values that show more than one chance jump
_SAFETY = 1.3  # on a residual from so few points, which is often too low
_LOUD = 1e4  # times the rounding of doubles: a residual that needs explaining
_GROWN = 6  # the factor by which an output must grow to show whether its noise does
_CLEAR_OF_ZERO = 10  # times its noise: an output that is smaller says nothing of relative noise
_PRINTED_DIGITS = 13  # values that all have no more than this were rounded to decimals
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples give each variable its own share, so that no terms cancel


class PrintedNoise(LocalNoise):
    """Of values with so many decimals, or so many digits: `relative` is the noise of one from 1 to 10."""

    def at(self, value: float) -> float:
        size = abs(value)
        decade = 10.0 ** math.floor(math.log10(size)) if 0 < size < math.inf else size
        return max(self.level, self.relative * decade)


class OutputNoise(NamedTuple):
    each: list[LocalNoise | None]  # None for an output that the lines do not explain
    first_step: float  # relative to a variable's size: the shortest line along which an output moved


def sizes(x: Array) -> Array:
    return np.where(x == 0, 1.0, abs(x))


class _Diagonal:
    """The ray from x into the bounds, on one side only, so that a kink at x is not taken for noise."""

    def __init__(self, outputs: Cost, x: Array, at_x: Array, variables: Variables) -> None:
        ahead, behind = variables.room(x)
        shares = 0.5 + 0.5 * (_GOLDEN * np.arange(1, len(x) + 1) % 1)
        length = shares * np.minimum(sizes(x), np.maximum(ahead, behind) / (2 * _FAR))
        self.direction = np.where(ahead >= 2 * _FAR * length, length, -length)
        self.outputs, self.x, self.at_x = outputs, x, at_x
        self.points = min(_POINTS + len(x), MANY_POINTS)
        self.seen: dict[float, Array] = {}

    def at(self, offsets: Array) -> tuple[Array, Array]:
        """Those offsets at which f has a value, and its outputs there, of shape (m, count)."""
        if new := [t for t in offsets.tolist() if t not in self.seen]:
            found = self.outputs(self.x[:, None] + np.outer(self.direction, new))
            self.seen.update(zip(new, found.T, strict=True))
        values = np.array([self.seen[t] for t in offsets.tolist()]).T
        kept = np.isfinite(values).all(axis=0)
        return offsets[kept], values[:, kept]

    def line(self, length: float, start: float = 0.0) -> tuple[Array, Array] | None:
        """With more points in place of failed ones, and backwards if x is at the edge of a domain."""
        offsets = start + length * (1 - FRACTIONS * _GOLDEN**0.1)  # from the far end, and short of x itself
        for chosen in (offsets[: self.points], offsets, np.append(offsets, 2 * start - offsets)):
            if len((found := self.at(chosen))[0]) > LEAST_POINTS:
                return found
        return None

    def may_move(self, length: float, chosen: list[int]) -> bool:
        """Whether two calls leave it open that one of these outputs takes several values on the line."""
        for count in range(1, _MOVING):
            offsets, values = self.at(length * (1 - FRACTIONS[[0, 4][:count]] * _GOLDEN**0.1))
            if len(offsets) == count and all(len({self.at_x[k], *values[k]}) <= count for k in chosen):
                return False
        return True

    def printed(self, output: int) -> PrintedNoise | None:
        """The rounding that the digits of an output's values show."""
        values = {float(found[output]) for found in (self.at_x, *self.seen.values())}
        parts = [Decimal(repr(value)).normalize().as_tuple() for value in values if 0 < abs(value) < math.inf]
        if len(parts) < _MOVING or (digits := max(len(part.digits) for part in parts)) > _PRINTED_DIGITS:
            return None
        unit = 10.0 ** min(int(part.exponent) for part in parts)
        return PrintedNoise(max(ROUNDING * unit, math.ulp(0.0)), ROUNDING * 10.0 ** (1 - digits))


def output_noise(outputs: Cost, x: Array, at_x: Array, variables: Variables) -> OutputNoise:
    """`outputs` gives shape (m, count) for points of shape (n, count)."""
    diagonal = _Diagonal(outputs, x, at_x, variables)
    each: list[LocalNoise | None] = [None] * len(at_x)
    waiting, first_step = list(range(len(at_x))), math.inf
    with suppress(OutOfBudget):
        for length in _LINES:
            if not (waiting and diagonal.may_move(length, waiting) and (line := diagonal.line(length))):
                continue
            for k in list(waiting):
                if noise := _on_line(diagonal, k, line[0], line[1][k]):
                    waiting.remove(k)
                    first_step = min(first_step, length)
                    each[k] = noise if length > FINEST_LINE else _checked(diagonal, k, noise, line[1][k])
            # One that moves by less than its last digit needs no line of its own, only a few more values.
            if waiting and first_step < math.inf and any(map(diagonal.printed, range(len(at_x)))):
                diagonal.at(np.array([_LINES[-1], _FAR]))
                for k in filter(diagonal.printed, list(waiting)):
                    waiting.remove(k)
                    each[k] = diagonal.printed(k)
    return OutputNoise(each, first_step if first_step < math.inf else FINEST_LINE)


def _on_line(diagonal: _Diagonal, output: int, offsets: Array, values: Array) -> LocalNoise | None:
    levels = np.unique(values)
    if len(levels) < _MOVING:
        return None
    scatter, printed = noise_level(offsets, values), diagonal.printed(output)
    if printed and scatter < 2 * printed.at(abs(levels).max()):
        return printed
    # Repeated values show a staircase, whose smallest jump is the unit of rounding.
    unit = float(np.diff(levels).min()) if len(levels) < len(values) else 0.0
    return LocalNoise(max(_SAFETY * scatter, ROUNDING * unit))


def _checked(diagonal: _Diagonal, output: int, noise: LocalNoise, values: Array) -> LocalNoise | None:
    """What is loud on the finest line may be the shape of f, or noise that grows with the output."""
    size = abs(float(diagonal.at_x[output]))
    rounding = EPSILON * (size + np.ptp(values) / FINEST_LINE)
    if isinstance(noise, PrintedNoise) or noise.level < _LOUD * rounding:
        return noise
    if not (shorter := diagonal.line(_SHORTER)):
        return None
    level = noise.level
    if len(set(shorter[1][output])) == len(shorter[0]):  # and otherwise it is on stairs
        if (inner := noise_level(shorter[0], shorter[1][output])) < level / DROP:
            return None
        level = math.hypot(level, _SAFETY * inner) / math.sqrt(2)
    return LocalNoise(level, max(_relative_noise(diagonal, output, level, size), noise.relative))


def _relative_noise(diagonal: _Diagonal, output: int, level: float, size: float) -> float:
    """Noise is taken to be in proportion to the output, unless that is seen to grow without it."""
    far = abs(diagonal.at(np.array([_FAR]))[1][output]).max(initial=0.0)
    if far > _GROWN * max(size, level) and (line := diagonal.line(FINEST_LINE, _FAR)):
        far_level = noise_level(line[0], line[1][output])
        return float(_SAFETY * far_level / far) if far_level > math.sqrt(_GROWN) * level else 0.0
    return level / size if size > _CLEAR_OF_ZERO * level else 0.0
