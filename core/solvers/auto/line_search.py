"""How far to go along a step. A better point on the line costs one call, where a gradient costs n."""

import math

import numpy as np

from core.problem import Array
from core.solvers.auto.site import Site

LONGEST_STEP = 10.0  # relative to the variables' sizes
_TRIALS = 10
_GROWTH = 4.0


def search(site: Site, shift: Array, slope: float) -> tuple[float, float]:
    """The multiple of `shift` to take, and the cost there. The multiple is 0 if nothing is acceptable."""
    value, x, cost, noise = site.objective.value, site.x, site.cost, site.noise
    longest = LONGEST_STEP / (float(np.maximum.reduce(np.abs(shift) / site.size)) or 1.0)
    if not longest > 0:
        return 0.0, cost
    t = min(1.0, longest)
    for trial in range(_TRIALS):
        found = value(x + shift if t == 1 else x + t * shift)
        if found <= cost + 1e-4 * t * slope + 2 * noise:
            break
        if -slope * t < 0.1 * noise and trial and found < math.inf:
            return 0.0, cost
        if found == math.inf:
            t *= 0.8 if trial == 0 else 0.3  # one failure may be chance
        else:
            t *= min(0.5, max(0.1, -slope * t / (2 * (found - cost - slope * t))))
    else:
        return 0.0, cost
    longest = min(longest, _room(site, shift))
    for _ in range(6):
        bend = found - cost - slope * t
        factor = min(-slope * t / (2 * bend) if bend > 0 else _GROWTH, _GROWTH, longest / t)
        if 0.7 < factor < 1.4 or cost - found < noise:
            break
        better = value(x + (factor * t) * shift)
        if better >= found:
            break
        t, found = factor * t, better
        if factor < _GROWTH:
            break
    return t, found


def _room(site: Site, shift: Array) -> float:
    bounds = site.objective.bounds
    if bounds is None:
        return math.inf
    limits = np.where(shift > 0, bounds.upper, bounds.lower)
    return max(float(np.min((limits - site.x) / shift, where=shift != 0, initial=math.inf)), 1.0)
