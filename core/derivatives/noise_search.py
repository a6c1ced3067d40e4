"""Find a step small enough to show only noise, and measure that noise.

The residual of a parabola is noise only if it stays when the step shrinks. If it shrinks too, it was the
shape of f. Where f does not move at all, its values are rounded or it is truly flat: the noise is then
measured off that plateau, where the two can be told apart.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.derivatives.constants import REACH, SMALL, SURE_DIGITS
from core.derivatives.noise import FEW_POINTS, LEAST_POINTS, ROUNDING, LineSample, least_jump, noise_level
from core.derivatives.section import BOTH, LEFT, RIGHT, Probing, Section
from core.model.arrays import EPSILON
from core.model.notation import written_digits

_FIRST_STEP = 1.13e-10  # of |x|: a cubic term is far below rounding, yet 5 digits of the step survive in x
_TINY_X = 1e-4  # a smaller |x| may be the scale of f, or just a number near 0
_SLIGHT = 1e-5  # a relative change in a step, a slope or a value over which f is a straight line
_SHRINKAGE, _MAX_SHRINKS = 1373, 3  # not round, so that no period of f divides two steps; 9 digits in all
# Fractions of a step, irregular so that rounding errors cannot line up.
_TWO_SIDED, _ONE_SIDED = (-1.0, -0.4142, 0.4142, 1.0), (0.1913, 0.4142, 0.7321, 1.0)
_EXTRA = (0.6180, 0.2361, 0.8660)
_STENCIL = LEAST_POINTS - 1  # offsets besides x itself
_CHANCE = 4  # the factor by which a residual from five points may exceed the noise
DROP = 13  # a residual that falls by more than this factor was not noise
_SAFETY, _LINE_SAFETY = 1.7, 1.15  # on a residual from five points, or seven, which is often too low
_CUBIC_SLACK = 30  # on a third derivative that is guessed from the first two
_RESOLVED = 1e3  # finest steps: a shorter stencil sees the rounding of x rather than a cubic term
LINE_LENGTH = 3.3166  # in stairs: a line that crosses so many shows their height
OFF_GRID = 1.03  # a power that moves a line's points off hundredths, where 100 stairs would look straight
_PLATEAU_SHARE = 1 / 300  # of the step that left a plateau: the narrowest stair looked for there
_TYPED_DIGITS, _TYPED_BITS = 3, 16  # a constant that is no longer than this was typed, not rounded


class LocalNoise(NamedTuple):
    """The standard deviation of a value of f: `level`, or `relative` times the value if that is more."""

    level: float
    relative: float = ROUNDING * EPSILON
    plateau: float = 0.0  # the largest step at which f was seen not to move
    singular: bool = False  # whether f looked smooth only on a far finer scale than that of x, if at all

    def at(self, value: float) -> float:
        return max(self.level, self.relative * abs(value))


def find_noise(section: Section) -> Probing[LocalNoise]:
    first = yield from _first_step(section)
    if noise := (yield from _below_curvature(section, first)):
        return noise
    for shrinks in range(_MAX_SHRINKS + 1):  # what looks like a jump may be smooth on a finer scale
        stencil = yield from _stencil(section, step := first / _SHRINKAGE**shrinks)
        if _varies(section, stencil):
            return (yield from _shrink(section, step, stencil))
        if not _height(section, stencil):
            break
    return (yield from _leave_plateau(section, first))


def rounding(section: Section) -> LocalNoise:
    """The noise of a function that has no other than that of double precision."""
    return LocalNoise(max(ROUNDING * math.ulp(section.cost), math.ulp(0.0)))


def residual(section: Section, offsets: Sequence[float]) -> float:
    """What a parabola leaves unexplained of f's values at these offsets."""
    return noise_level(np.array(offsets), section.values(offsets))


def noise_beside(section: Section, anchor: float, width: float) -> Probing[float]:
    """The noise just past the offset `anchor`, where any stairs are taken to be at least `width` wide."""
    side = RIGHT if anchor > 0 else LEFT
    longest = min(section.room[side], section.scale) - abs(anchor)
    if longest < abs(anchor) / 2:
        side, longest = -side, abs(anchor) / 2
    sample = LineSample(min(LINE_LENGTH * max(width, section.finest), longest))
    unit = 0.0
    for fractions in sample.plan(FEW_POINTS, longest, pilot=True, two_way=False):
        found = yield from section.probe((anchor + side * sample.length * fractions**OFF_GRID).tolist())
        sample.add(np.array(found), section.values(found))
        if 2 < sample.distinct < len(sample.values):  # a longer line may hide these stairs
            unit = float(least_jump(sample.values))
    if not sample.is_usable:
        return max(float(np.ptp(sample.values)), rounding(section).level)
    # Repeated values show a staircase, whose smallest jump is the unit of rounding.
    unit = float(least_jump(sample.values)) if 1 < sample.distinct < len(sample.values) else unit
    return max(_LINE_SAFETY * noise_level(sample.offsets, sample.values), ROUNDING * float(unit))


def _first_step(section: Section) -> Probing[float]:
    widest = max(section.room.values()) / 8  # leaves room for the steps of the differences
    absolute = min(_FIRST_STEP * section.scale, widest)
    relative = min(max(_FIRST_STEP * abs(section.x), section.finest / _SLIGHT), widest)
    if not section.x or abs(section.x) > _TINY_X:
        return relative if section.x else absolute
    # A step relative to a tiny x would be lost in a term such as 1 + x, and that term's slope with it.
    ends = yield from section.probe((-absolute, absolute))
    may_be_straight = len(ends) < 2 or _is_straight(section, ends)
    if may_be_straight and _is_straight(section, (yield from _stencil(section, absolute))):
        return absolute
    section.rises = {0.0: 0.0}  # these probes were beyond f's scale, and would only mislead
    return relative


def _is_straight(section: Section, offsets: Sequence[float]) -> bool:
    slopes = [section.rises[t] / t for t in offsets if t]
    return bool(slopes) and max(slopes) - min(slopes) <= _SLIGHT * abs(slopes[0])


def _stencil(section: Section, step: float) -> Probing[list[float]]:
    """Four or more offsets within `step` of x, if f allows: on both sides, or else on one."""
    found = yield from section.probe((-step, step))
    if len(found) == 2:
        if not _height(section, found):
            return found
        found = yield from section.probe(step * t for t in _TWO_SIDED)
    if len(found) < _STENCIL:
        for side in sorted(BOTH, key=lambda side: -sum(t * side > 0 for t in found)):
            found = sorted({*found, *(yield from section.probe(side * step * t for t in _ONE_SIDED))})
            if len(found) >= _STENCIL:
                break
    return found


def _varies(section: Section, stencil: Sequence[float]) -> bool:
    """Whether the stencil is whole and, on some side of x, f has a different value at each offset."""
    sides = ([0.0, *(section.rises[t] for t in stencil if t * side > 0)] for side in BOTH)
    return len(stencil) >= _STENCIL and any(len(set(rises)) == len(rises) > 2 for rises in sides)


def _height(section: Section, offsets: Sequence[float]) -> float:
    return max((abs(section.rises[t]) for t in offsets), default=0.0)


def _quantum(section: Section, offsets: Sequence[float]) -> float:
    """The largest power of two that divides every rise: the rounding of terms that have cancelled."""
    ratios = (section.rises[t].as_integer_ratio() for t in offsets)
    return min(((top & -top) / bottom for top, bottom in ratios if top), default=0.0)


def _cubic_term(section: Section, step: float) -> float:
    """What a parabola would miss, if f's third derivative is in proportion to its first two."""
    left, right = section.rises.get(-step, 0.0), section.rises.get(step, 0.0)
    return abs(right - left) * ((right + left) / (right - left)) ** 2 if left * right < 0 else 0.0


def _as_rounding(section: Section, stencil: list[float], scatter: float, quantum: float) -> LocalNoise | None:
    """The noise, if double precision explains the residual `scatter`. Five points are then enough."""
    step, height = max(map(abs, stencil)), _height(section, stencil)
    of_output = ROUNDING * max(EPSILON * abs(section.cost), quantum)
    of_input = ROUNDING * EPSILON * abs(section.x) * (height / step)
    if scatter > _CHANCE * max(of_output, of_input, EPSILON * height):
        return None
    may_be_cubic = _CHANCE * of_output < scatter < _CUBIC_SLACK * _cubic_term(section, step)
    if may_be_cubic and step > _RESOLVED * section.finest:
        return None
    # Some functions use x exactly, so its rounding counts only as far as the residual bears it out.
    return LocalNoise(max(_SAFETY * scatter, of_output, min(of_input, 2 * _CHANCE * scatter)))


def _below_curvature(section: Section, step: float) -> Probing[LocalNoise | None]:
    """The rounding on a smaller stencil, if two calls show that this one would only measure f's shape."""
    height = _height(section, (yield from section.probe((-step, step))))
    cubic = _cubic_term(section, section.snap(step))
    is_curved = _CUBIC_SLACK * EPSILON * abs(section.cost) < cubic < SMALL * height  # more may be noise
    if not is_curved or height > abs(section.cost):
        return None
    inner = yield from _stencil(section, step / _SHRINKAGE)
    if not _varies(section, inner):
        return None
    return _as_rounding(section, inner, residual(section, [0.0, *inner]), _quantum(section, inner))


def _shrink(section: Section, step: float, stencil: list[float]) -> Probing[LocalNoise]:
    """Shrink the stencil until its residual stops falling."""
    anchor = max(stencil, key=lambda t: abs(section.rises[t]))
    scatter = residual(section, [0.0, *stencil])
    for shrinks in range(_MAX_SHRINKS + 1):
        noise = _as_rounding(section, stencil, scatter, _quantum(section, stencil))
        smaller = max(step / _SHRINKAGE, 3 * section.finest)  # so that the stencil's points stay distinct
        if noise or shrinks == _MAX_SHRINKS or smaller > step / _CHANCE:
            break
        inner = yield from _stencil(section, smaller)
        if not _varies(section, inner):
            return (yield from _pooled(section, step, stencil, extra=len(_EXTRA)))
        if (inner_scatter := residual(section, [0.0, *inner])) > scatter / DROP:
            return (yield from _pooled(section, step, stencil + inner, extra=1))
        step, stencil, scatter = smaller, inner, inner_scatter
    singular, vanishes = shrinks > 1, abs(section.cost) < abs(section.rises[anchor])
    if noise and not (shrinks and vanishes):
        return noise._replace(singular=singular)
    # Either x is a kink or a singularity, or the noise shrinks with f. Beside x, only noise is left.
    level = yield from noise_beside(section, anchor, _SLIGHT * abs(anchor))
    if not vanishes:
        return LocalNoise(level, singular=singular)
    return LocalNoise((noise or rounding(section)).level, level / abs(section.rises[anchor]), 0.0, singular)


def _pooled(section: Section, step: float, offsets: list[float], extra: int) -> Probing[LocalNoise]:
    """The residual at these offsets and `extra` more a side; or that of each side alone, if f jumps at x."""
    more = yield from section.probe(side * step * t for t in _EXTRA[:extra] for side in BOTH)
    offsets = sorted({*offsets, *more})
    level = residual(section, [0.0, *offsets])
    halves = ([t for t in offsets if t * side > 0] for side in BOTH)
    apart = max((residual(section, half) for half in halves if len(half) >= LEAST_POINTS), default=level)
    return LocalNoise(_SAFETY * apart if apart < level / DROP else level)


def _leave_plateau(section: Section, step: float) -> Probing[LocalNoise]:
    """Lengthen the step until f moves, and measure the noise there."""
    reach = min(REACH * section.scale, max(section.room.values()))
    plateau, found = 0.0, list(section.rises)
    while not (height := _height(section, found)):
        if step >= reach:
            level = max(rounding(section).level, ROUNDING * _last_place(section.cost))
            return LocalNoise(level, plateau=step)
        plateau, step = step, min(section.blind_step(step), reach)
        found = yield from section.probe((-step, step))
    if height < _SLIGHT * abs(section.cost):  # a large constant term may have hidden a smooth f
        stencil = yield from _stencil(section, step)
        scatter = residual(section, [0.0, *stencil]) if len(stencil) >= _STENCIL else None
        if scatter and (noise := _as_rounding(section, stencil, scatter, 0.0)):
            return noise
    anchor = max(found, key=lambda t: abs(section.rises[t]))
    level = yield from noise_beside(section, anchor, _PLATEAU_SHARE * abs(anchor))
    if 2 * level < (shared := ROUNDING * _common_unit(section)):  # too low for chance
        level = shared
    return LocalNoise(max(level, ROUNDING * _lone_jump(section)), plateau=plateau)


def _common_unit(section: Section) -> float:
    """The last place that many values share. Their errors may line up and hide it."""
    if len(values := set(section.costs.values())) <= LEAST_POINTS:
        return 0.0
    return min(filter(None, map(_last_place, values)), default=0.0)


def _lone_jump(section: Section) -> float:
    """The height of the only jump in sight, if it looks like rounding: 0.1, 0.01…, or small next to f."""
    heights = {abs(rise) for rise in section.rises.values()} - {0.0}
    if len(heights) > 2:  # one on each side
        return 0.0
    jump = min(heights)
    is_decimal = (exponent := round(math.log10(jump))) < 0 and math.isclose(jump, 10.0**exponent)
    return jump if is_decimal or jump < SMALL * abs(section.cost) else 0.0


def is_single(value: float, bits: int = 24) -> bool:
    """Whether a float32, which has 24 bits, could hold this value. It is then likely to have been one."""
    return math.ldexp(math.frexp(value)[0], bits).is_integer()


def last_figure(section: Section, offsets: Sequence[float]) -> float:
    """The unit of rounding at these offsets, if f is printed to a few figures and is a digit longer there."""
    largest = Decimal(max(abs(section.costs[t]) for t in offsets))
    if not largest or (section.cost and largest.adjusted() <= Decimal(section.cost).adjusted()):
        return 0.0
    figures = max(map(_figures, section.costs.values()))
    return 10.0 ** (largest.adjusted() + 1 - figures) if _TYPED_DIGITS <= figures < SURE_DIGITS else 0.0


@lru_cache(maxsize=256)
def _figures(value: float) -> int:
    return written_digits(value)[0] if math.isfinite(value) else 0


def _last_place(value: float) -> float:
    """The unit of rounding of a value that looks rounded, as 0.731059 does and 2.5 does not."""
    if is_single(value) and not is_single(value, _TYPED_BITS):
        return math.ldexp(1.0, math.frexp(value)[1] - 24)
    _, digits, exponent = Decimal(repr(value)).as_tuple()
    return 10.0 ** int(exponent) if len(digits) > _TYPED_DIGITS and -int(exponent) >= _TYPED_DIGITS else 0.0
