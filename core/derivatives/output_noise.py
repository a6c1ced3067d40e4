"""The noise of every output at once, from short lines along which all the variables move.

Noise belongs to an output far more than to a variable, so one line serves a whole row of a Jacobian, or a
whole Hessian. Each output is measured on the shortest line along which it moves.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from core.derivatives.lockstep import at_moves
from core.derivatives.noise import (
    FRACTIONS,
    LEAST_POINTS,
    MANY_POINTS,
    ROUNDING,
    least_jump,
    noise_level,
    pooled,
)
from core.derivatives.noise_search import DROP, OFF_GRID, LocalNoise
from core.model.arrays import EPSILON, Array, Cost
from core.model.errors import OutOfBudget
from core.model.notation import written_digits
from core.model.variables import Variables

# Lengths are relative to each variable's size, and not round, so that no period of f divides two of them.
FINEST_LINE = 1.13e-10  # a cubic term is far below rounding, yet 5 digits of the length survive in x
_LINES = (FINEST_LINE, 1.7e-7, 2.3e-4, 2.9e-2)
_SHORTER = FINEST_LINE / 1373  # noise stays on this line, where the shape of f does not
_BELOW_RIPPLE = 17  # how much shorter the first step is than a line that shows more than its digits' rounding
_FAR = 0.11  # where an output has had room to grow, and its noise with it
_TINY_X, _STRAIGHT = 1e-4, 5e-6  # a size that is in doubt, and a bend, next to the rise, that settles it
_POINTS = 6  # on a line, besides one for each variable, as their cost is shared among those
_MOVING = 3  # distinct values that show more than one chance jump
_SAFETY = 1.3  # on a residual from so few points, which is often too low
_LOUD = 1e4  # times the rounding of doubles: a residual that needs explaining
_GROWN = 6  # the factor by which an output must grow to show whether its noise does
_CLEAR_OF_ZERO = 10  # times its noise: an output that is smaller says nothing of relative noise
_VANISHING = 1e-3  # of its change over the variables' sizes: an output so small hides its relative noise
_DOUBLE = ROUNDING * EPSILON
_PRINTED_DIGITS = 13  # values that all have no more than this were rounded to decimals
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples give each variable its own share, so that no terms cancel
# Of a line: its far end and its middle come first, and x itself, where f may jump, is left out.
_SHARES = 1 - 0.953 * FRACTIONS[[0, 4, 1, 2, 3, *range(5, MANY_POINTS)]] ** OFF_GRID


class PrintedNoise(LocalNoise):
    """Of values with so many decimals, or so many digits: `relative` is the noise of one from 1 to 10."""

    def at(self, value: float) -> float:
        size = abs(value)
        decade = 10.0 ** math.floor(math.log10(size)) if 0 < size < math.inf else size
        return max(self.level, self.relative * decade)


class NoiseOfOutputs(NamedTuple):
    each: list[LocalNoise | None]  # None for an output that the lines do not explain
    first_steps: Array  # for each variable: about its share of the shortest line along which an output moved


def sizes(x: Array) -> Array:
    return np.where(x == 0, 1.0, abs(x))


def _working_sizes(outputs: Cost, x: Array, at_x: Array, variables: Variables) -> Array:
    """A tiny x may be the scale of f. But if f is straight over a longer step, x is just a number near 0.

    A step relative to it would then be lost in a term such as 1 + x.
    """
    size, (ahead, behind) = sizes(x), variables.room(x)
    room = np.maximum(ahead, behind)
    if len(tiny := np.flatnonzero((size < _TINY_X) & (room >= FINEST_LINE))):
        steps = np.where(ahead >= behind, FINEST_LINE, -FINEST_LINE)[tiny]
        moved = np.concatenate([x[tiny] + steps / 2, x[tiny] + steps])
        found = at_moves(outputs, x, np.tile(tiny, 2)[:, None], moved[:, None])
        half, whole = np.reshape(found, (2, len(tiny), -1)) - at_x
        is_straight = abs(whole - 2 * half) <= _STRAIGHT * abs(whole) + 4 * EPSILON * abs(at_x)
        size[tiny[is_straight.all(axis=1)]] = 1.0
    return np.minimum(size, room)


class _Diagonal:
    """The ray from x into the bounds, on one side only, so that a kink at x is not taken for noise."""

    def __init__(self, outputs: Cost, x: Array, at_x: Array, variables: Variables, size: Array) -> None:
        ahead = variables.room(x)[0]
        shares = 0.5 + 0.5 * (_GOLDEN * np.arange(1, len(x) + 1) % 1)
        length = shares * size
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
        offsets = start + length * _SHARES
        for chosen in (offsets[: self.points], offsets, np.append(offsets, 2 * start - offsets)):
            if len((found := self.at(chosen))[0]) > LEAST_POINTS:
                return found
        return None

    def may_move(self, length: float, chosen: list[int]) -> bool:
        """Whether two calls leave it open that one of these outputs takes several values on the line."""
        for count in range(1, _MOVING):
            offsets, values = self.at(length * _SHARES[:count])
            if len(offsets) == count and all(len({self.at_x[k], *values[k]}) <= count for k in chosen):
                return False
        return True

    def printed(self, output: int) -> PrintedNoise | None:
        """The rounding that the digits of an output's values show."""
        values = {float(found[output]) for found in (self.at_x, *self.seen.values())}
        parts = [written_digits(value) for value in values if 0 < abs(value) < math.inf]
        if len(parts) < _MOVING or (digits := max(count for count, _ in parts)) > _PRINTED_DIGITS:
            return None
        unit = min(last for _, last in parts)
        return PrintedNoise(max(ROUNDING * unit, math.ulp(0.0)), ROUNDING * 10.0 ** (1 - digits))


def output_noise(outputs: Cost, x: Array, at_x: Array, variables: Variables) -> NoiseOfOutputs:
    """`outputs` gives shape (m, count) for points of shape (n, count)."""
    size = sizes(x)
    each: list[LocalNoise | None] = [None] * len(at_x)
    waiting, first_step = list(range(len(at_x))), math.inf
    with suppress(OutOfBudget):
        size = _working_sizes(outputs, x, at_x, variables)
        diagonal = _Diagonal(outputs, x, at_x, variables, size)
        for length in _LINES:
            if not (waiting and diagonal.may_move(length, waiting) and (line := diagonal.line(length))):
                continue
            offsets, values = line
            for k in [k for k in waiting if len(set(values[k])) >= _MOVING]:
                each[k] = noise = _on_line(diagonal, k, length, offsets, values[k])
                is_rippled = noise and noise_level(offsets, values[k]) > 2 * noise.at(abs(values[k]).max())
                first_step = min(first_step, length / _BELOW_RIPPLE if is_rippled else length)
                waiting.remove(k)
            # One that moves by less than its last digit needs no line of its own, only a few more values.
            if waiting and any(isinstance(noise, PrintedNoise) for noise in each):
                diagonal.at(np.array([_LINES[-1], _FAR]))
                for k in waiting:
                    each[k] = diagonal.printed(k)
                waiting = [k for k in waiting if not each[k]]
    return NoiseOfOutputs(each, size * (first_step if first_step < math.inf else FINEST_LINE))


def _on_line(
    diagonal: _Diagonal, output: int, length: float, offsets: Array, values: Array
) -> LocalNoise | None:
    """None if what a parabola leaves of the output may be its shape."""
    levels, printed = np.unique(values), diagonal.printed(output)
    scatter, size = noise_level(offsets, values), abs(float(diagonal.at_x[output]))
    if printed and scatter < 2 * printed.at(abs(levels).max()):
        return printed
    # Repeated values show a staircase, whose smallest jump is the unit of rounding.
    unit = float(least_jump(levels)) if len(levels) < len(values) else 0.0
    level = max(_SAFETY * scatter, ROUNDING * unit)
    steepness = float(np.ptp(values)) / length
    if length > FINEST_LINE:  # random noise would have shown on the shorter lines
        # Stairs may widen with the term that is rounded, whose size may only show in its slope.
        return printed or LocalNoise(level, max(level / max(size, steepness / 2), _DOUBLE))
    is_loud = level > _LOUD * EPSILON * (size + steepness)
    if printed and not is_loud:
        return printed._replace(level=max(level, printed.level))
    if is_loud and not (level := _if_it_stays(diagonal, output, level)):
        return None
    relative = max(level / size, _DOUBLE) if is_loud and size > _CLEAR_OF_ZERO * level else _DOUBLE
    noise = LocalNoise(level, relative)
    if is_loud or size < _VANISHING * steepness:
        return _with_growth(diagonal, output, noise, printed)
    return noise


def _if_it_stays(diagonal: _Diagonal, output: int, level: float) -> float:
    """The noise, pooled with that on a far shorter line; or 0 if it has gone there, as a shape does."""
    if not (shorter := diagonal.line(_SHORTER)):
        return 0.0
    offsets, values = shorter[0], shorter[1][output]
    if len(set(values)) < len(values):  # it is on stairs
        return level
    inner = _SAFETY * noise_level(offsets, values)
    return float(pooled(level, inner)) if inner > level / DROP else 0.0


def _with_growth(
    diagonal: _Diagonal, output: int, noise: LocalNoise, printed: PrintedNoise | None
) -> LocalNoise | None:
    """Where an output is far larger than at x, its noise may be too, or may stay the same."""
    far = float(abs(diagonal.at(np.array([_FAR]))[1][output]).max(initial=0.0))
    is_larger = far > _GROWN * max(abs(diagonal.at_x[output]), noise.level)
    if is_larger and (line := diagonal.line(FINEST_LINE, _FAR)):
        offsets, values = line[0], line[1][output]
        if not printed and len(set(values)) < _MOVING:  # its stairs have widened, by who knows how much
            return None
        level = _SAFETY * noise_level(offsets, values)
        noise = noise._replace(relative=level / far if level > math.sqrt(_GROWN) * noise.level else _DOUBLE)
    return noise._replace(relative=max(noise.relative, printed.relative if printed else _DOUBLE))
