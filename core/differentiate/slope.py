"""The derivative along one variable: central where that works, otherwise from each side."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from core.differentiate.climb import climb
from core.differentiate.ladder import COVERAGE, VISIBLE, Estimate, Ladder, Rung
from core.differentiate.line import BOTH, Line, OutOfCalls, Search
from core.differentiate.survey import Noise, rounding, survey

Status = Literal["ok", "kink", "unreliable"]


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
        return _doubt_staircase(line, noise, (yield from _measure(line, noise)))
    except OutOfCalls:
        return _so_far(line, noise)


def _measure(line: Line, noise: Noise) -> Search[Slope]:
    central = Ladder(line, BOTH, noise)
    estimate = yield from climb(central)
    if estimate and not _looks_kinked(central.rungs()) and not _is_cramped(line, estimate):
        return _report(central, estimate)

    # A kink that is within the rounding of x is at x.
    blur = math.ulp(line.x) * _steepness(line)
    sided = []
    for side in BOTH:
        ladder = Ladder(line, (side,), noise._replace(level=max(noise.level, blur)))
        if len(ladder.rungs()) >= 2:
            sided.append((ladder, (yield from climb(ladder)) or _power_law(ladder)))
    known = [(ladder, found) for ladder, found in sided if found]
    if not known or len(known) < len(sided):
        return _so_far(line, None)._replace(noise=noise.level)
    if len(known) == 2:
        left, right = (found for _, found in known)
        if abs(right.value - left.value) > 1.5 * (left.error + right.error):
            return _kink(*(_report(*pair) for pair in known))
    if estimate:
        known = [
            pair
            for pair in known
            if abs(pair[1].value - estimate.value) <= pair[1].error + 2 * estimate.error
        ]
        known.append((central, estimate))
    return _report(*min(known, key=lambda pair: pair[1].error))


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


def _power_law(ladder: Ladder) -> Estimate | None:
    """The limit of differences that close in like a power of the step, as those of x^1.5 do at 0."""
    rungs = ladder.rungs()
    spread = [rungs[0]]
    for rung in rungs:
        if rung.step > 30 * spread[-1].step:
            spread.append(rung)
    if len(spread) < 3:
        return None
    low, middle, high = (rung.odd / rung.step for rung in spread[:3])
    if not abs(middle - low) < abs(high - middle) / 2:
        return None
    return Estimate(
        low, 2 * abs(middle - low) + COVERAGE * rungs[0].noise / rungs[0].step, rungs[0], spread[2]
    )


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
    drowned = top.signal and error * top.step > 0.5 * top.signal and noise > 10 * rounding(ladder.line).level
    return Slope(value, error, delta, forward_delta, noise, value, value, "unreliable" if drowned else "ok")


def _kink(left: Slope, right: Slope) -> Slope:
    """The middle of the two slopes, with an error bar that spans both."""
    return Slope(
        value=left.value / 2 + right.value / 2,
        error=abs(right.value / 2 - left.value / 2) + max(left.error, right.error),
        delta=min(left.delta, right.delta),
        forward_delta=min(left.delta, right.delta),
        noise=max(left.noise, right.noise),
        left=left.value,
        right=right.value,
        status="kink",
    )


def _doubt_staircase(line: Line, noise: Noise, slope: Slope) -> Slope:
    """Wide treads may be f's true shape, as floor's are. The slope is then 0, not that of the stairs."""
    if not noise.plateau or not slope.value:
        return slope
    tread = slope.noise * math.sqrt(12) / abs(slope.value)
    counts = line.cost.is_integer() and all(rise.is_integer() for rise in line.rises.values())
    if abs(slope.value) > slope.error and tread > (1e-5 if counts else 0.05) * line.scale:
        return slope._replace(error=abs(slope.value) + slope.error, status="unreliable")
    return slope


def _so_far(line: Line, noise: Noise | None) -> Slope:
    """What can be said of a search that was cut short, or that found no slope to converge on."""
    if noise:
        ladders = [Ladder(line, sides, noise) for sides in (BOTH, *((side,) for side in BOTH))]
        for ladder in ladders:
            if estimate := ladder.best(ladder.rungs()):
                return _report(ladder, estimate)._replace(status="unreliable")
    step = max(map(abs, line.rises))
    ends = [t for t in (-step, step) if t and t in line.rises]
    value = sum(line.rises[t] / t for t in ends) / len(ends) if ends else math.nan
    if not any(line.room.values()):
        value = 0.0
    delta = step or 1e-8 * line.scale
    return Slope(value, math.inf, delta, delta, rounding(line).level, value, value, "unreliable")
