"""Slopes beside a point where the terms of f cancel, as those of `(1 - cos(x))/x` do at 0.

Rounding there is loudest at x and fades with distance. Close to x it may leave f flat, or on one smooth
stair, so that tiny steps give a precise, wrong slope. Even f(x) may be wrong. Larger steps are sound.

A narrow feature of f also sets tiny steps against larger ones, and then the tiny ones are right. But its
trace further out is smooth, where that of rounding is rough along even a short line.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.derivatives.accuracy import DIGIT, PartialDerivative, report
from core.derivatives.constants import CLEAR, NEGLIGIBLE, SMALL, SPACING, VISIBLE
from core.derivatives.local_curve import LocalCurve
from core.derivatives.noise import FRACTIONS
from core.derivatives.noise_search import DROP, OFF_GRID, LocalNoise
from core.derivatives.quantisation import first_break
from core.derivatives.richardson import Extrapolation, Tableau
from core.derivatives.section import BOTH, LEFT, RIGHT, Probing, Section
from core.derivatives.step_search import search_steps
from core.model.arrays import EPSILON, Array

_STRETCH, _LEAST_STRETCH = 1.7e4, 30  # from the largest of the tiny steps to the least of the larger ones
_NEAREST, _FURTHEST = 1.3e-6, 3e-3  # of the scale: the range of that least step
_SECOND_TRY = 970  # times that step, if it was still among the widest stairs
_CENTRAL_FIT, _ONE_SIDED_FIT = (4, 5), (6, 4)  # how many larger steps must fit a polynomial, and its degree
_FAIR_FIT = 3e-3  # of the range of their values: a kink or a pole leaves more, and needs no further calls
_SPAN = SPACING ** _ONE_SIDED_FIT[0]  # times the least step: the room that they need
_LINE = 0.031  # of its distance from x: a line that crosses many stairs, but shows little of f's shape
_DEGREE = 4  # of a polynomial that takes all of that shape out
_FREEDOM = 5  # points on a line, beyond those that its polynomial needs
_SAFETY = 3  # on the noise, which must also cover that of an extrapolated f(x)
_FADING = 7  # noise that falls by this factor across the larger steps is far louder at x
_LEAP = 1e3  # a step this far above the next fits any curve, so it confirms nothing
_RIPPLE_SHARE = 0.3  # of a ripple's height over its slope: a line on which it is nearly a parabola
_PAST_BREAK = 1000  # times the offset of a break: the probes that show what follows it
_POLE = 0.85, 1.02  # c₂c₄/c₃² in a Taylor series: 1 for 1/x and 0.9 for 1/x³, but 0.75 for exp, 1.125 for log


class _Roughness(NamedTuple):
    level: float  # what a polynomial leaves unexplained along a line; no less than `rounding`
    rounding: float  # the most that the rounding of x and of f's value accounts for


def from_larger_steps(
    tableau: Tableau, estimate: Extrapolation | None, slope: PartialDerivative
) -> Probing[PartialDerivative | None]:
    """The slope from larger steps alone, if rounding has spoilt `slope`, which came from tiny ones."""
    section = tableau.section
    trusted = estimate if slope.status == "ok" else None
    top = _confirmed_step(tableau, trusted) if trusted else 0.0
    furthest = min(_FURTHEST * section.scale, max(section.room.values()) / (2 * _SPAN))
    nearest = min(max(_STRETCH * top, _NEAREST * section.scale), furthest)
    if slope.status == "kink" or nearest <= max(_LEAST_STRETCH * top, section.finest / _LINE**2):
        return None
    if trusted and not _is_suspect(tableau, trusted, top):
        return None
    tries = [(least, False) for least in sorted({nearest, min(_SECOND_TRY * nearest, furthest)})]
    if trusted:  # on the same values, the quietest first
        tries += [(least, True) for least, _ in reversed(tries)]
    for least, may_be_flat in tries:
        if outer := (yield from _outer_tableau(section, least, slope, may_be_flat)):
            break
    else:
        return None
    larger, noise = outer
    if not (better := (yield from search_steps(larger))):
        return None
    gap, anchor = abs(better.value - slope.value), larger.sides[-1] * least
    if trusted:
        if gap <= slope.error + better.error:
            return None
        ending = yield from LocalCurve(tableau, trusted).ending()
        if ending == "kink" or (not ending and (yield from _is_ripple(section, anchor, noise, top, gap))):
            return None
        if not ending and gap < SMALL * abs(slope.value):  # a faint ripple or a fine table, for all we know
            return slope._replace(error=gap + better.error)
        if gap * top < CLEAR * noise:
            return report(larger, better)
    # That noise is too little to blame, unless it grows towards x.
    far = yield from _roughness(section, anchor * _SPAN, _LINE * anchor)
    return report(larger, better) if noise > _FADING * far.level else None


def _confirmed_step(tableau: Tableau, estimate: Extrapolation) -> float:
    """The largest step up to which f is known to follow one curve."""
    top = estimate.top.step
    below = max(row.step for row in tableau.rows() if row.step < top)
    return below if _LEAP * below < top < _FURTHEST / _LEAST_STRETCH * tableau.section.scale else top


def _is_suspect(tableau: Tableau, estimate: Extrapolation, top: float) -> bool:
    """Whether the calls so far leave room for cancellation. Most functions of a small scale need no more."""
    return (
        top < estimate.top.step or _is_rough_past_break(tableau, estimate) or _follows_pole(tableau, estimate)
    )


def _is_rough_past_break(tableau: Tableau, estimate: Extrapolation) -> bool:
    """Whether f leaves its curve abruptly, and does not then settle on a new slope as it does past a kink."""
    if not (found := first_break(tableau, estimate)):
        return False
    if estimate.error > NEGLIGIBLE * estimate.top.steepness:  # noise kept the probes too far apart to tell
        return True
    (stair, start), rises = found, tableau.section.rises
    beyond = sorted(offset for offset in rises if 1 <= offset / start < _PAST_BREAK)
    secants = [(rises[high] - rises[low]) / (high - low) for low, high in pairwise(beyond)]
    gap = stair.gap(tableau.section, 0.0, max(beyond, key=abs))
    if len(secants) < 2 or max(secants) - min(secants) > gap / DIGIT:
        return True
    return stair.gap(tableau.section, beyond[0], beyond[-1]) < gap / DIGIT  # it may be on the next stair


def _follows_pole(tableau: Tableau, estimate: Extrapolation) -> bool:
    """Whether f bends as a quotient does while rounding holds its numerator still."""
    steps = [row.step for row in tableau.rows() if estimate.bottom.step <= row.step <= estimate.top.step]
    offsets = [0.0, *(side * step for step in steps for side in tableau.sides)]
    if len(offsets) <= _DEGREE:
        return False
    rises = np.array([tableau.section.rises[t] for t in offsets])
    series = _fit(np.array(offsets), rises, len(offsets) - 1)[0]
    return bool(_POLE[0] < (series[2] / series[3]) * (series[4] / series[3]) < _POLE[1])


def _outer_tableau(
    section: Section, least: float, slope: PartialDerivative, may_be_flat: bool
) -> Probing[tuple[Tableau, float] | None]:
    """Steps from `least` upwards and their noise, if they are a noisy polynomial that belies `slope`.

    That polynomial's value at x stands in for f(x). If f `may_be_flat`, its values have no range to judge
    the fit by, and it is judged by how far it shows f(x) to be off.
    """
    ends = yield from section.probe(side * least for side in BOTH if section.room[side] > _SPAN * least)
    if not (sides := tuple(RIGHT if end > 0 else LEFT for end in ends)):
        return None
    rows, degree = _CENTRAL_FIT if sides == BOTH else _ONE_SIDED_FIT
    found = yield from section.probe(side * least * SPACING**row for row in range(rows) for side in sides)
    if len(found) <= degree + 1:
        return None
    values = np.array([section.costs[t] for t in found])
    series, misfit = _fit(np.array(found), values, degree)
    height, reach = float(np.ptp(values)), max(map(abs, found))
    doubt = slope.error + (_SAFETY * misfit + EPSILON * abs(values[0])) / least + NEGLIGIBLE * height / reach
    spread = abs(section.cost - series[0]) if may_be_flat else height
    if not misfit < _FAIR_FIT * spread or (
        slope.status == "ok" and abs(series[1] / reach - slope.value) < doubt
    ):
        return None
    noise = yield from _roughness(section, ends[-1], _LINE * ends[-1])
    if noise.level <= noise.rounding or misfit > VISIBLE * noise.level:
        return None
    outer = Section(section.x, float(series[0]), section.x, section.x)
    outer.room, outer.finest = section.room, least
    outer.rises |= {t: section.costs[t] - outer.cost for t in found}
    return Tableau(outer, sides, LocalNoise(_SAFETY * (noise.level + misfit))), noise.level


def _is_ripple(section: Section, anchor: float, noise: float, top: float, gap: float) -> Probing[bool]:
    """Whether the roughness at `anchor` dwindles on a shorter line. That of stairs stays, or is gone.

    A ripple would be resolved by steps of `top`, and by those over which a slope of `gap` stays below it.
    """
    for length in (top, min(_RIPPLE_SHARE * noise / gap, _LINE * abs(anchor))):
        short = yield from _roughness(section, anchor, math.copysign(length, anchor), degree=2)
        if CLEAR * short.rounding < short.level < noise / DROP:
            return True
    return False


def _roughness(section: Section, anchor: float, length: float, degree: int = _DEGREE) -> Probing[_Roughness]:
    """The roughness of f along a line from the offset `anchor`."""
    fractions = FRACTIONS[: degree + 1 + _FREEDOM] ** OFF_GRID
    found = yield from section.probe((anchor + length * fractions).tolist())
    if len(found) <= degree + 1:
        return _Roughness(math.inf, math.inf)
    values = np.array([section.costs[t] for t in found])
    size = np.abs(values).max() + abs((section.x + anchor) / length) * np.ptp(values)
    rounding = max(EPSILON * float(size), math.ulp(0.0))
    return _Roughness(max(_fit(np.array(found) - found[0], values, degree)[1], rounding), rounding)


def _fit(offsets: Array, values: Array, degree: int) -> tuple[Array, float]:
    """The best polynomial, in units of the largest offset, and the standard deviation of what it leaves."""
    powers = np.vander(offsets / np.abs(offsets).max(), degree + 1, increasing=True)
    series = np.linalg.lstsq(powers, values - values[0])[0]
    misfit = math.hypot(*(values - values[0] - powers @ series))
    series[0] += values[0]
    return series, misfit / math.sqrt(max(len(values) - degree - 1, 1))
