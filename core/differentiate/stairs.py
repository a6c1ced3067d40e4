"""Two ways in which a staircase misleads.

Narrow stairs are rounding, and the slope that matters is their trend. But a smooth term added to
them, as in `round(simulation(x), 6) + penalty(x)`, tilts each tread, and small steps then see only
that term. Wide stairs may be the true shape of f, as they are of floor, and then the slope is 0.
"""

from core.differentiate.ladder import VISIBLE, Estimate
from core.differentiate.line import Line, Search
from core.differentiate.survey import Noise, noise_beside
from core.noise import ROUNDING

_WIDE = 0.05  # a tread, in units of max(|x|, 1)


def hidden_stairs(line: Line, noise: Noise, estimate: Estimate) -> Search[Noise | None]:
    """The noise of stairs on one of whose treads `estimate` was made, if there are any."""
    width = estimate.top.step
    beyond = [
        offset
        for offset, rise in line.rises.items()
        if 8 * width < abs(offset) < _WIDE * line.scale
        and abs(rise / offset - estimate.value) > 100 * estimate.error
    ]
    if not beyond or not estimate.top.signal or estimate.error < 1e-12 * abs(estimate.value):
        return None
    # On another tread, the slope is much as it was at x, and does not account for the climb between.
    anchor = min(beyond, key=abs)
    secant = line.rises[anchor] / anchor
    nudge = min(width / 4, 100 * noise.level / abs(secant - estimate.value))
    found = yield from line.probe([anchor + max(nudge, line.finest)])
    if not found or found[0] == anchor:
        return None
    there = (line.rises[found[0]] - line.rises[anchor]) / (found[0] - anchor)
    if abs(there - estimate.value) > 0.2 * abs(secant - estimate.value):
        return None
    # Past a single jump f is smooth again. Past a stair there are more.
    level = yield from noise_beside(line, anchor, min(abs(anchor), 30 * width))
    unexplained = abs(secant - estimate.value) * width
    return Noise(level) if level > max(VISIBLE * noise.level, 0.02 * unexplained) else None


def has_wide_stairs(line: Line, noise: Noise, slope: float) -> bool:
    """Whether the treads that `slope` averages over are too wide to be taken for rounding."""
    if not noise.plateau:
        return False
    tread = noise.level / ROUNDING / abs(slope)
    counts = line.cost.is_integer() and all(rise.is_integer() for rise in line.rises.values())
    if counts and tread > max(0.2, 1e-5 * line.scale):
        return True
    return noise.plateau < tread and _WIDE * line.scale < tread < 10 * line.scale
