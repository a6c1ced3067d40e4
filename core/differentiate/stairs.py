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
    gaps = {
        offset: abs(rise / offset - estimate.value)
        for offset, rise in line.rises.items()
        if 1.3 * width < abs(offset) < _WIDE * line.scale
    }
    if not gaps or not estimate.top.signal or estimate.error < 1e-13 * abs(estimate.value):
        return None
    anchor = max(gaps, key=gaps.__getitem__)
    gap = gaps[anchor]
    bend = abs(estimate.top.even) / width * (abs(anchor) / width)
    if gap < 100 * estimate.error + 10 * bend:
        return None
    # On another tread the slope is much as it was at x, and does not account for the climb between.
    found = yield from line.probe([anchor + max(min(width / 4, 1000 * noise.level / gap), line.finest)])
    if not found or found[0] == anchor:
        return None
    there = (line.rises[found[0]] - line.rises[anchor]) / (found[0] - anchor)
    if abs(there - estimate.value) > 0.2 * gap:
        return None
    # Past a single jump f is smooth again. Past a stair there are more.
    for stretch in (1, 13, 170):
        span = stretch * min(abs(anchor), 30 * width)
        if span > _WIDE * line.scale:
            break
        level = yield from noise_beside(line, anchor, span)
        if level > max(VISIBLE * noise.level, 0.02 * gap * width):
            return Noise(level) if level < 3 * gap * abs(anchor) else None
    return None


def has_wide_stairs(line: Line, noise: Noise, slope: float) -> bool:
    """Whether the treads that `slope` averages over are too wide to be taken for rounding."""
    if not noise.plateau:
        return False
    tread = noise.level / ROUNDING / abs(slope)
    counts = line.cost.is_integer() and all(rise.is_integer() for rise in line.rises.values())
    if counts and tread > max(0.2, 1e-5 * line.scale):
        return True
    return noise.plateau < tread and _WIDE * line.scale < tread < 10 * line.scale
