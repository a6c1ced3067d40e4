"""The derivative along one variable: central where that works, otherwise from each side."""

import math
from collections.abc import Sequence

from core.derivatives.accuracy import PartialDerivative, extrapolate, report
from core.derivatives.cancellation import from_larger_steps
from core.derivatives.constants import CLEAR, COVERAGE, DISTINCT, NEGLIGIBLE, WIDE_RATIO
from core.derivatives.cross_check import cross_checked
from core.derivatives.jagged import with_trend
from core.derivatives.noise_search import LocalNoise, find_noise, rounding
from core.derivatives.quantisation import has_wide_stairs, hidden_slope
from core.derivatives.richardson import Difference, Extrapolation, Tableau
from core.derivatives.section import BOTH, LEFT, RIGHT, Probing, Section
from core.model.errors import OutOfBudget

_KINK_GAP = 1.5  # times the sum of their error bars: one-sided slopes that differ by more are not one slope
_KINK_DELTA = 1e-8  # of the scale, about √ε: the least step to suggest where no curvature gives one
_CRAMPED, _ACCURATE = 20, 1e-10  # a bound within this many steps has limited a slope that is less accurate
_WIDE_PLATEAU = 0.1  # of the scale: on a stair this wide the slope is the stair's own, 0
_FEW_VALUES = 5  # an f that took no more is flat, or on stairs too wide to show their trend
_POWERS = [twentieths / 20 for twentieths in range(1, 19)]  # of the step, for an error that is not polynomial
_POWER_SPACING = 5  # the ratio of steps that tells those powers apart


def partial_derivative(section: Section, noise: LocalNoise | None = None) -> Probing[PartialDerivative]:
    """If the noise is given, the section must hold a first, small step."""
    try:
        noise = noise or (yield from find_noise(section))
        central, estimate = yield from extrapolate(section, BOTH, noise)
        noise = central.noise
        if estimate and not _looks_kinked(central.rows()) and not _is_cramped(section, estimate):
            slope = report(central, estimate)
        else:
            slope = yield from _from_each_side(section, noise, estimate and report(central, estimate))
        if not estimate:
            central, estimate = _best_so_far(section, noise)
        if sound := (yield from from_larger_steps(central, estimate, slope)):
            return sound
        if estimate and slope.status == "ok":
            slope = yield from cross_checked(central, estimate, slope)
    except OutOfBudget:
        return _cut_short(section, noise)
    if not slope.value and len(set(section.rises.values())) <= _FEW_VALUES:
        error = max(slope.error, hidden_slope(section))
        return slope._replace(error=error, status=slope.status if error < math.inf else "unreliable")
    if slope.value and has_wide_stairs(section, noise, slope.value):
        value = 0.0 if noise.plateau > _WIDE_PLATEAU * section.scale else slope.value
        error = abs(slope.value) + slope.error
        return slope._replace(value=value, left=value, right=value, error=error, status="unreliable")
    return slope


def if_jagged(section: Section, slope: PartialDerivative) -> Probing[PartialDerivative]:
    """A second look at a slope, once another variable or output has shown that f comes in pieces."""
    tableau, estimate = _best_so_far(section, LocalNoise(slope.noise))
    if slope.status != "ok" or not estimate:
        return slope
    try:
        return (yield from with_trend(tableau, slope, estimate.top.step))
    except OutOfBudget:
        return slope._replace(status="unreliable")


def _from_each_side(
    section: Section, noise: LocalNoise, central: PartialDerivative | None
) -> Probing[PartialDerivative]:
    # A kink that is within the rounding of x is at x.
    widened = noise._replace(level=max(noise.level, math.ulp(section.x) * _steepness(section)))
    slopes = []
    for side in BOTH:
        if len(section.steps((side,))) < 2:
            continue
        tableau, estimate = yield from extrapolate(section, (side,), widened)
        estimate = _power_law(tableau, estimate) or estimate
        if not estimate:
            return _no_slope(section, noise)
        slopes.append(report(tableau, estimate))
    return _reconcile(section, noise, slopes, central)


def _reconcile(
    section: Section, noise: LocalNoise, sided: Sequence[PartialDerivative], central: PartialDerivative | None
) -> PartialDerivative:
    """One verdict from the slope on each open side, and the central one if there is one."""
    if not sided:
        return _no_slope(section, noise)
    best = min(sided, key=lambda slope: slope.error)
    if len(sided) == 2:
        left, right = sided
        gap = abs(right.value - left.value)
        if gap > _KINK_GAP * (left.error + right.error):
            if gap < NEGLIGIBLE * abs(best.value):
                return best._replace(error=best.error + gap)
            clear = gap > DISTINCT * max(left.error, right.error)
            return _kink(section, left, right) if clear else _no_slope(section, noise)
    if not central:
        return best
    gap = abs(best.value - central.value)
    if gap > best.error + 2 * central.error:
        return central._replace(error=gap + best.error)
    if central.error < best.error:
        return central._replace(error=max(central.error, gap))
    if min(section.room.values()) < best.delta:
        return best
    # The steps that are handed back must be safe on either side of x.
    return best._replace(delta=central.delta, forward_delta=central.forward_delta)


def _steepness(section: Section) -> float:
    """The smallest slope of a secant from x on the steeper side."""
    sides = ([abs(rise / t) for t, rise in section.rises.items() if t * side > 0] for side in BOTH)
    return max(min(slopes, default=0.0) for slopes in sides)


def _looks_kinked(rows: Sequence[Difference]) -> bool:
    """Whether the second difference, where it first shows, grows more like the step than its square."""
    seen = [row for row in rows if abs(row.even) > CLEAR * row.noise]
    for upper in seen[1:]:
        if (ratio := upper.step / seen[0].step) > WIDE_RATIO:
            return abs(upper.even / seen[0].even) < ratio * math.sqrt(ratio)
    return False


def _is_cramped(section: Section, estimate: Extrapolation) -> bool:
    """Whether a bound or the edge of the domain, rather than f's shape, kept the steps small."""
    limit = min(section.edge(BOTH), *section.room.values())
    return limit < _CRAMPED * estimate.top.step and estimate.error > _ACCURATE * abs(estimate.value)


def _power_law(tableau: Tableau, polynomial: Extrapolation | None) -> Extrapolation | None:
    """The limit of differences that converge like a fractional power of the step, as those of x^1.5 do at 0.

    A polynomial through them stops well short of that limit, and does not know it.
    """
    spread: list[Difference] = []  # well apart, from the first that is clear of the noise
    for row in tableau.rows():
        if not spread or row.step > _POWER_SPACING * spread[-1].step:
            if len(spread) == 1 and abs(row.slope - spread[0].slope) <= CLEAR * spread[0].slope_noise:
                spread.clear()
            spread.append(row)
    if len(spread) < 3 or (polynomial and polynomial.bottom.step >= spread[1].step):
        return None
    low, middle, high = spread[:3]
    growth = (high.slope - middle.slope) / (middle.slope - low.slope)
    down, up = low.step / middle.step, high.step / middle.step
    # Of the powers that grow more slowly than the differences do, the last fits them best.
    slower = [p for p in _POWERS if (up**p - 1) / (1 - down**p) < growth]
    if not 0 < len(slower) < len(_POWERS):
        return None
    shrinkage = down ** slower[-1]
    rest = (middle.slope - low.slope) * shrinkage / (1 - shrinkage)
    return Extrapolation(low.slope - rest, abs(rest) + COVERAGE * low.slope_noise, low, high)


def _kink(section: Section, left: PartialDerivative, right: PartialDerivative) -> PartialDerivative:
    """The middle of the two slopes, with an error bar that spans both."""
    middle, half_gap = left.value / 2 + right.value / 2, abs(right.value / 2 - left.value / 2)
    noise = max(left.noise, right.noise)
    # Any step smooths a kink over, so take one that is only just clear of the noise.
    clear = max(math.sqrt(noise / half_gap) * math.sqrt(section.scale), _KINK_DELTA * section.scale)
    delta = min(left.delta, right.delta, clear)
    error = half_gap + max(left.error, right.error)
    return PartialDerivative(middle, error, delta, delta, noise, left.value, right.value, "kink")


def _cut_short(section: Section, noise: LocalNoise | None) -> PartialDerivative:
    """The best that the probes so far support."""
    if noise is None:
        return _no_slope(section, rounding(section))
    tableau, estimate = _best_so_far(section, noise)
    return report(tableau, estimate)._replace(status="unreliable") if estimate else _no_slope(section, noise)


def _best_so_far(section: Section, noise: LocalNoise) -> tuple[Tableau, Extrapolation | None]:
    for sides in (BOTH, (LEFT,), (RIGHT,)):
        tableau = Tableau(section, sides, noise)
        if estimate := tableau.best(tableau.rows()):
            break
    return tableau, estimate


def _no_slope(section: Section, noise: LocalNoise) -> PartialDerivative:
    """The widest secant, with no claim to accuracy. A variable that its bounds fix gets 0."""
    step = max(map(abs, section.rises))
    secants = [section.rises[t] / t for t in (-step, step) if t and t in section.rises]
    unknown = math.nan if any(section.room.values()) else 0.0
    value = sum(secants) / len(secants) if secants else unknown
    delta = step or _KINK_DELTA * section.scale
    return PartialDerivative(value, math.inf, delta, delta, noise.level, value, value, "unreliable")
