"""The derivative along one variable: central where that works, otherwise from each side."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from core.differentiate.climb import climb
from core.differentiate.ladder import COVERAGE, VISIBLE, Estimate, Ladder, Rung
from core.differentiate.line import BOTH, LEFT, RIGHT, Line, OutOfCalls, Search
from core.differentiate.stairs import hidden_stairs, has_wide_stairs
from core.differentiate.survey import Noise, rounding, survey

Status = Literal["ok", "kink", "unreliable"]

_LEAST_KINK = 1e-8  # a smaller change of slope, relative to the slope, only widens the error bar


class Slope(NamedTuple):
    value: float
    error: float
    delta: float
    forward_delta: float
    noise: float
    left: float
    right: float
    status: Status


def find_slope(line: Line) -> Search[Slope]:
    noise = None
    try:
        noise = yield from survey(line)
        central = Ladder(line, BOTH, noise)
        estimate = yield from climb(central)
        if estimate and (coarser := (yield from hidden_stairs(line, noise, estimate))):
            noise = coarser
            central = Ladder(line, BOTH, noise)
            estimate = yield from climb(central)
        if estimate and not _looks_kinked(central.rungs()) and not _is_cramped(line, estimate):
            slope = _report(central, estimate)
        else:
            slope = yield from _from_each_side(line, noise, estimate and _report(central, estimate))
    except OutOfCalls:
        return _cut_short(line, noise)
    if slope.value and has_wide_stairs(line, noise, slope.value):
        value = 0.0 if noise.plateau > 0.1 * line.scale else slope.value
        error = abs(slope.value) + slope.error
        return slope._replace(value=value, left=value, right=value, error=error, status="unreliable")
    return slope


def _from_each_side(line: Line, noise: Noise, central: Slope | None) -> Search[Slope]:
    # A kink that is within the rounding of x is at x.
    blurred = noise._replace(level=max(noise.level, math.ulp(line.x) * _steepness(line)))
    slopes = []
    for side in BOTH:
        if len(line.steps((side,))) < 2:
            continue
        ladder = Ladder(line, (side,), blurred)
        estimate = yield from climb(ladder)
        if estimate and (coarser := (yield from hidden_stairs(line, blurred, estimate))):
            ladder = Ladder(line, (side,), coarser)
            estimate = yield from climb(ladder)
        if noise.singular:
            estimate = _power_law(ladder, estimate) or estimate
        if not estimate:
            return _no_slope(line, noise)
        slopes.append(_report(ladder, estimate))
    return _reconcile(line, noise, slopes, central)


def _reconcile(line: Line, noise: Noise, sided: Sequence[Slope], central: Slope | None) -> Slope:
    """One verdict from the slope on each open side, and the central one if there is one."""
    if not sided:
        return central or _no_slope(line, noise)
    best = min(sided, key=lambda slope: slope.error)
    if len(sided) == 2:
        left, right = sided
        gap = abs(right.value - left.value)
        if gap > 1.5 * (left.error + right.error):
            if gap < _LEAST_KINK * abs(best.value):
                return best._replace(error=best.error + gap)
            clear = gap > 3 * max(left.error, right.error)
            return _kink(line, left, right) if clear else _no_slope(line, noise)
        if not central and "unreliable" in (left.status, right.status):
            return _no_slope(line, noise)
    if not central:
        return best
    gap = abs(best.value - central.value)
    if gap > best.error + 2 * central.error:
        return central._replace(error=gap + best.error)
    if central.error < best.error:
        return central._replace(error=max(central.error, gap))
    if min(line.room.values()) < best.delta:
        return best
    # The steps that are handed back must be safe on either side of x.
    return best._replace(delta=central.delta, forward_delta=central.forward_delta)


def _steepness(line: Line) -> float:
    """The smallest slope of a secant from x on the steeper side."""
    slopes = [
        [abs(rise / t) for t, rise in line.rises.items() if 0 < t * side < 1e-9 * line.scale] for side in BOTH
    ]
    return max(min(side, default=0.0) for side in slopes)


def _looks_kinked(rungs: Sequence[Rung]) -> bool:
    """Whether the second difference, where it first shows, grows more like the step than its square."""
    seen = [rung for rung in rungs if abs(rung.even) > 3 * VISIBLE * rung.noise]
    for upper in seen[1:]:
        if (ratio := upper.step / seen[0].step) > 1.9:
            return abs(upper.even / seen[0].even) < ratio * math.sqrt(ratio)
    return False


def _is_cramped(line: Line, estimate: Estimate) -> bool:
    """Whether a bound or the edge of the domain, rather than f's shape, kept the steps small."""
    limit = min(line.edge(BOTH), *line.room.values())
    return limit < 20 * estimate.top.step and estimate.error > 1e-10 * abs(estimate.value)


def _power_law(ladder: Ladder, polynomial: Estimate | None) -> Estimate | None:
    """The limit of differences that close in like a power of the step, as those of x^1.5 do at 0."""
    spread = ladder.rungs()[:1]
    for rung in ladder.rungs():
        if rung.step > 20 * spread[-1].step:
            spread.append(rung)
    if len(spread) < 3 or (polynomial and polynomial.top.step >= spread[2].step):
        return None
    low, middle, high = (rung.odd / rung.step for rung in spread[:3])
    if not abs(middle - low) < abs(high - middle) / 2:
        return None
    error = 2 * abs(middle - low) + COVERAGE * spread[0].noise / spread[0].step
    return Estimate(low, error, spread[0], spread[2])


def _report(ladder: Ladder, estimate: Estimate) -> Slope:
    value, error, _, top = estimate
    noise = ladder.noise.at(ladder.line.cost)
    rungs = [rung for rung in ladder.rungs() if rung.step <= top.step]
    # A plain difference is best at the step where its bias has grown to about the size of its noise.
    delta = forward_delta = top.step
    for rung in reversed(rungs):
        bias = abs(rung.odd - value * rung.step)
        if bias > VISIBLE * rung.noise + error * rung.step:
            share = noise / bias
            delta = rung.step * (math.cbrt(share / 2) if ladder.central else math.sqrt(1.4 * share))
        if abs(rung.even) > 2 * VISIBLE * rung.noise:
            forward_delta = rung.step * math.sqrt(1.4 * noise / abs(rung.even))
    delta = max(delta, ladder.line.finest)
    forward_delta = max(min(forward_delta, delta), ladder.line.finest)
    status: Status = "unreliable" if _is_drowned(ladder, estimate) else "ok"
    return Slope(value, error, delta, forward_delta, noise, value, value, status)


def _is_drowned(ladder: Ladder, estimate: Estimate) -> bool:
    """Whether noise hides f's shape at every step that could be used, so that the error bar is a guess."""
    line = ladder.line
    steepness = max(rung.signal / rung.step for rung in (estimate.bottom, estimate.top))
    if estimate.error <= steepness / 2:
        return False
    if max(line.room.values()) < 1e-3 * line.scale:
        return True
    # Where f is flat, or flat to double precision, there is no shape to hide.
    return steepness > 0 and ladder.noise.level > 10 * rounding(line).level


def _kink(line: Line, left: Slope, right: Slope) -> Slope:
    """The middle of the two slopes, with an error bar that spans both."""
    middle, half_gap = left.value / 2 + right.value / 2, abs(right.value / 2 - left.value / 2)
    noise = max(left.noise, right.noise)
    # Any step blurs a kink, so take one that is only just clear of the noise.
    clear = max(math.sqrt(noise / half_gap) * math.sqrt(line.scale), 1e-8 * line.scale)
    delta = min(left.delta, right.delta, clear)
    error = half_gap + max(left.error, right.error)
    return Slope(middle, error, delta, delta, noise, left.value, right.value, "kink")


def _cut_short(line: Line, noise: Noise | None) -> Slope:
    """The best that the probes so far support."""
    if noise is None:
        return _no_slope(line, rounding(line))
    for sides in (BOTH, (LEFT,), (RIGHT,)):
        ladder = Ladder(line, sides, noise)
        if estimate := ladder.best(ladder.rungs()):
            return _report(ladder, estimate)._replace(status="unreliable")
    return _no_slope(line, noise)


def _no_slope(line: Line, noise: Noise) -> Slope:
    """The widest secant, with no claim to accuracy. A variable that its bounds fix gets 0."""
    step = max(map(abs, line.rises))
    secants = [line.rises[t] / t for t in (-step, step) if t and t in line.rises]
    unknown = math.nan if any(line.room.values()) else 0.0
    value = sum(secants) / len(secants) if secants else unknown
    delta = step or 1e-8 * line.scale
    return Slope(value, math.inf, delta, delta, noise.level, value, value, "unreliable")
