"""Two ways in which a staircase misleads.

Narrow stairs are rounding, and the slope that matters is their trend. But a smooth term added to them, as
in `round(simulation(x), 6) + penalty(x)` or `exp(x) - 1 - x`, tilts each stair, and small steps then see
only that term. Wide stairs may be the true shape of f, as they are of floor.
"""

import math
from decimal import Decimal
from typing import NamedTuple

from core.derivatives.constants import (
    CLEAR,
    DISTINCT,
    LEAST_RATIO,
    NEGLIGIBLE,
    REACH,
    SMALL,
    SPACING,
    SURE_DIGITS,
    VISIBLE,
    WIDE_STAIR,
)
from core.derivatives.local_curve import LocalCurve
from core.derivatives.noise import ROUNDING
from core.derivatives.noise_search import LINE_LENGTH, LocalNoise, noise_beside
from core.derivatives.richardson import Extrapolation, Tableau
from core.derivatives.section import Probing, Section

_UNSEEN = 10  # of the scale: a stair too wide to have been seen
_COUNTABLE = 0.2  # a stair this wide may come from rounding x to a whole number
_COUNTED = 1e-5  # of the scale: whole numbers on narrower stairs are rounding, like any other
_STRETCHES = (5.3, 61.7, 830.0)  # times the offset of the first jump: where to look for more of them
_CLIMB, _LOWEST = 317, 1e-12  # in search of a first jump: the ratio of probes, and the least, of the scale
_SAME_SLOPE = 0.03  # of the gap between the trend and a stair: how closely two stairs' slopes agree
_SHORT_STEP = 300  # times noise / gap: a step over which noise is a tenth of that
_COARSEST = 0.1  # of max(|f|, 1): the largest unit of rounding that is allowed for


class Staircase(NamedTuple):
    noise: LocalNoise  # if it is taken for rounding
    gap: float  # between its trend and the slope of one stair
    wide: bool


class _Stair(NamedTuple):
    """The parabola that f follows near x, on one side."""

    slope: float
    change: float  # in the slope of a secant, over `width`
    width: float  # signed

    def gap(self, section: Section, start: float, end: float) -> float:
        """How far the slope of f's secant between two offsets is from the parabola's."""
        secant = (section.rises[end] - section.rises[start]) / (end - start)
        return abs(secant - self.slope - self.change * ((start + end) / self.width))


def find_staircase(tableau: Tableau, estimate: Extrapolation) -> Probing[Staircase | None]:
    """The staircase on one of whose stairs `estimate` was made, if there is one.

    Past a kink the local slope changes, and past a single jump it accounts for all further rise. On a
    staircase it is the same further on, and still does not account for the rise.
    """
    section = tableau.section
    if not (found := (yield from _seek_break(tableau, estimate))):
        return None
    stair, start = found
    jump = stair.gap(section, 0.0, start) * abs(start)
    for stretch in _STRETCHES:
        end = section.snap(stretch * start)
        if abs(end) > REACH * section.scale or not (yield from section.probe([end])):
            continue
        gap = stair.gap(section, start, end)
        noise = VISIBLE * tableau.noise.at(abs(section.cost) + abs(section.rises[end]))
        uncertainty = estimate.error + 2 * noise / abs(stair.width)
        if DISTINCT * gap * abs(end) < jump or gap < DISTINCT * uncertainty:
            continue  # there has been no second jump yet
        short = min(abs(stair.width) / 2, _SHORT_STEP * noise / gap)
        short = max(short, 4 * math.ulp(abs(section.x) + abs(end)))
        if not (beside := (yield from section.probe([end - math.copysign(short, end)]))):
            continue
        local_gap = stair.gap(section, beside[0], end)
        same = _SAME_SLOPE + abs(end) / section.scale  # stairs times a smooth factor tilt as it grows
        if local_gap < same * gap + noise / short + estimate.error:
            if (yield from LocalCurve(tableau, estimate).ending()) == "kink":
                return None
            # A cache with a rounded key is exact on each new stair, so only their width shows the noise.
            least = ROUNDING * gap * abs(stair.width) * len(tableau.sides)
            level = max((yield from noise_beside(section, end, abs(end))), least)
            return Staircase(LocalNoise(level), gap, wide=level / ROUNDING / gap > _COUNTABLE)
        if local_gap < 2 * gap:  # any more, and the short step may have crossed a jump
            break
    # Stairs may also be so narrow that the noise search crossed many, whose errors lined up by chance.
    is_precise = estimate.error < NEGLIGIBLE * estimate.top.steepness
    if is_precise or tableau.noise.plateau or tableau.noise.singular:
        return None
    step = tableau.rows()[0].step
    level = yield from noise_beside(section, math.copysign(step, start), step)
    expected = tableau.noise.at(abs(section.cost) + abs(estimate.value) * LINE_LENGTH * step)
    return Staircase(LocalNoise(level), level / step, wide=False) if level > CLEAR * expected else None


def _seek_break(tableau: Tableau, estimate: Extrapolation) -> Probing[tuple[_Stair, float] | None]:
    """Where f starts like a power of the step, it bends at every scale, and no larger step has been tried."""
    step, last = estimate.top.step, SMALL * tableau.section.scale
    while not (found := first_break(tableau, estimate)) and abs(estimate.value) <= estimate.error:
        if step > last / SPACING:
            break
        step = min(max(_CLIMB * step, _LOWEST * tableau.section.scale), last)
        yield from tableau.section.probe([tableau.sides[-1] * step])
    return found


def first_break(tableau: Tableau, estimate: Extrapolation) -> tuple[_Stair, float] | None:
    """The curve that f follows near x, and the nearest offset at which f has abruptly left it."""
    section, top, tolerance = tableau.section, estimate.top, DISTINCT * estimate.error
    breaks = []
    for side in tableau.sides:
        width = side * top.step
        change = top.even / width if tableau.central else top.slope - estimate.value
        stair = _Stair(estimate.value, change if abs(change) > tolerance else 0.0, width)
        beyond = (t for t in section.rises if t / width > LEAST_RATIO and abs(t) < WIDE_STAIR * section.scale)
        for offset in sorted(beyond, key=abs):
            if (gap := stair.gap(section, 0.0, offset)) > tolerance + abs(stair.change) * (offset / width):
                breaks.append((gap, stair, offset))
                break
    return max(breaks)[1:] if breaks else None


def has_wide_stairs(section: Section, noise: LocalNoise, slope: float) -> bool:
    """Whether the flat stairs that `slope` averages over are too wide to be taken for rounding."""
    if not noise.plateau:
        return False
    width = noise.level / ROUNDING / abs(slope)
    counts = all(rise.is_integer() for rise in section.rises.values())
    widest = max(_COUNTABLE, _COUNTED * section.scale) if counts else math.inf
    return width > widest or WIDE_STAIR < width / section.scale < _UNSEEN


def hidden_slope(section: Section) -> float:
    """The steepest line that rounding could hide, where f was flat but for a jump or two.

    The least jump bounds the unit of rounding. Without one, the last decimal or binary digit of f does:
    0.5 may be 0.500000, or 0.54 cut short.
    """
    value, rises = section.cost, section.rises.values()
    span = max(section.rises) - min(section.rises)
    decimal = 10.0 ** int(Decimal(f"{value:.{SURE_DIGITS}g}").normalize().as_tuple().exponent)
    numerator, denominator = value.as_integer_ratio()
    binary = (numerator & -numerator) / denominator  # the value of its lowest bit that is set
    unit = min(max(decimal, binary), _COARSEST * max(abs(value), 1.0))
    unit = min((abs(rise) for rise in rises if rise), default=unit)
    # A rise that both ends share is a bowl's, and no line's.
    tilt = abs(section.rises[max(section.rises)] - section.rises[min(section.rises)])
    return (min(max(rises) - min(rises), tilt + unit) + unit) / span if span else 0.0
