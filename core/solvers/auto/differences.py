"""Slopes and curvatures along the frame, from probes whose length follows the noise.

The curvature along every direction is about 1, so a probe of length h raises the cost by h²/2.
Asking that this stand a set factor above the noise fixes h, and with it each variable's δ.
"""

import math
from typing import NamedTuple

import numpy as np

from core.problem import Array
from core.solvers.auto.frames import ALL, Chosen
from core.solvers.auto.objective import OutOfBudget
from core.solvers.auto.site import Site

CLEARANCE = 30.0  # how far a second difference should stand above the noise
SHORTEST, LONGEST = 1e-11, 0.3  # of a probe, relative to the variables' sizes
MAX_BATCH = 2**22  # numbers in a batch of probes: 32 MB
_RETRIES = 3


class Slopes(NamedTuple):
    values: Array
    errors: Array  # standard deviations
    curvatures: Array | None = None
    blind: bool = False  # some direction gave no value


def probe(site: Site, lengths: Array, chosen: Chosen = ALL) -> Array:
    """How much the cost rises at these multiples of the chosen directions: one row of them or more."""
    if lengths.size * site.n <= MAX_BATCH:
        points = lengths[..., None] * site.frame.rows(chosen)
        points += site.x
        return site.objective.values(points.reshape(-1, site.n)).reshape(lengths.shape) - site.cost
    if lengths.size > site.objective.left:
        raise OutOfBudget
    directions = np.arange(site.n)[chosen]
    width = max(MAX_BATCH * len(directions) // (lengths.size * site.n), 1)
    parts = [slice(first, first + width) for first in range(0, len(directions), width)]
    return np.concatenate([probe(site, lengths[..., part], directions[part]) for part in parts], axis=-1)


def lengths_for(site: Site, rise: float) -> Array:
    """Probe lengths whose second differences should come to `rise`."""
    reach = site.frame.reach(site.size)
    return np.minimum(np.maximum(math.sqrt(rise), SHORTEST / reach), LONGEST / reach)


def clear_bounds(site: Site, lengths: Array) -> bool:
    """Give an axis to each variable on a bound, and to those that box a direction in. True if that is news."""
    bounds = site.objective.bounds
    if bounds is None:
        return False
    gaps = np.minimum(site.x - bounds.lower, bounds.upper - site.x)
    near = gaps <= 0
    if near.any() and site.frame.isolate(near):
        changed = True
    else:
        changed = False
    if (np.maximum(*site.frame.room(site.x, bounds)) < lengths / 2).any():
        changed |= site.frame.isolate(gaps < site.frame.spread(lengths))
    return changed


def pairs(site: Site, lengths: Array) -> Array:
    """Two offsets per direction: either side of the point or, beside a bound, both on the open side."""
    offsets = np.multiply.outer(_BOTH_WAYS, lengths)
    if site.objective.bounds is None:
        return offsets
    ahead, behind = site.frame.room(site.x, site.objective.bounds)
    both = np.minimum(lengths, np.minimum(ahead, behind))
    one = np.minimum(lengths, np.maximum(ahead, behind) / 2) * np.where(ahead >= behind, 1, -1)
    return np.where(both >= np.abs(one) / 2, [both, -both], [one, 2 * one])


_BOTH_WAYS = np.array([1.0, -1.0])


def forward(site: Site, lengths: Array) -> Slopes:
    """One probe a direction, less the bias that a curvature of 1 would give it."""
    offsets = lengths * site.signs()
    if site.objective.bounds is not None:
        ahead, behind = site.frame.room(site.x, site.objective.bounds)
        roomier = np.where(ahead >= behind, np.minimum(lengths, ahead), -np.minimum(lengths, behind))
        offsets = np.where(np.minimum(ahead, behind) >= lengths, offsets, roomier)
    rises = probe(site, offsets)
    if not math.isfinite(rises.dot(rises)):
        _retry(site, offsets[None], rises[None], ALL)
    site.lengths = offsets
    slopes = Slopes(rises / offsets - 0.5 * offsets, 1.4 * site.noise / offsets)
    return slopes if math.isfinite(rises.dot(rises)) else _patched(slopes)


def central(site: Site, offsets: Array, chosen: Chosen = ALL) -> Slopes:
    """The parabola through the point and two probes, along each chosen direction."""
    rises = probe(site, offsets, chosen)
    failed = not math.isfinite(np.add.reduce(rises, axis=None))
    if failed:
        offsets = offsets.copy()
        _retry(site, offsets, rises, chosen)
    chords = rises / offsets
    near = offsets[0]
    half = (chords[0] - chords[1]) / (near - offsets[1])
    errors = 0.7 * site.noise / near
    if failed or site.objective.bounds is not None:
        errors *= np.where(near * offsets[1] > 0, 3, 1)
    slopes = Slopes(chords[0] - half * near, errors, 2 * half)
    if chosen is ALL:
        site.lengths = near
    return _patched(slopes) if failed else slopes


def _retry(site: Site, offsets: Array, rises: Array, chosen: Chosen) -> None:
    """Replace failed probes, in place: on the other side, in case a whole region fails, and nearer."""
    directions = np.arange(site.n)[chosen]
    for attempt in range(_RETRIES + 2):
        rows, columns = np.nonzero(~np.isfinite(rises))
        if not len(rows):
            return
        again = offsets[rows, columns] * (0.9, -0.6, -0.7, -0.1, -0.1)[attempt]
        if site.objective.bounds is not None:
            ahead, behind = (room[directions[columns]] for room in site.frame.room(site.x, site.objective.bounds))
            again = np.where((-behind <= again) & (again <= ahead), again, -again)
        offsets[rows, columns] = again
        rises[rows, columns] = probe(site, again, directions[columns])


def _patched(slopes: Slopes) -> Slopes:
    """Directions that gave no value are taken to be level, so that no step follows them."""
    seen = np.isfinite(slopes.values)
    curvatures = None if slopes.curvatures is None else np.where(seen, slopes.curvatures, 1.0)
    return Slopes(np.where(seen, slopes.values, 0.0), slopes.errors, curvatures, not seen.all())


def unit_factors(site: Site, slopes: Slopes) -> Array:
    """What to multiply the directions by, for the measured curvatures to become 1."""
    assert slopes.curvatures is not None
    # Curvature too slight to see is taken as just visible, and as enough to keep a step in proportion.
    visible = 2 * site.noise / (site.lengths * site.lengths)
    modest = np.abs(slopes.values) * site.frame.reach(site.size)
    factors: Array = np.maximum(np.maximum(np.abs(slopes.curvatures), visible), modest) ** -0.5
    return factors


def calibrate(site: Site) -> Slopes:
    """Start afresh from the axes, searching for each variable's δ on its own."""
    site.frame = site.axes(site.size)
    relative = site.noise / (abs(site.cost) + site.noise)
    lengths = np.full(site.n, min(max(relative ** (1 / 3), 1e-4), 0.1))
    longest = LONGEST * np.maximum(site.size, 1) / site.size
    values, errors, curvatures = np.zeros((3, site.n))
    site.lengths = lengths.copy()
    pending = np.arange(site.n)
    blind = False
    for _ in range(8):
        offsets = pairs(site, lengths)[:, pending]
        found = central(site, offsets, pending)
        assert found.curvatures is not None
        values[pending], errors[pending], curvatures[pending], blind = found.values, found.errors, found.curvatures, found.blind
        used = site.lengths[pending] = np.abs(offsets[0])
        second = np.maximum(np.abs(found.curvatures) * used**2, site.noise / 3)
        wanted = used * np.sqrt(CLEARANCE * site.noise / second)
        unseen = np.abs(found.values) * used + second < 5 * site.noise
        wanted = np.clip(wanted * np.where(unseen, 3, 1), np.maximum(used / 30, 1e-4), longest[pending])
        again = (wanted < used / 5) | ((wanted > 3 * lengths[pending]) & (np.abs(found.values) * used < 1e3 * site.noise))
        lengths[pending] = wanted
        pending = pending[again]
        if not len(pending):
            break
    # A start very near zero says nothing of a variable's size: see how far it takes to matter.
    level = abs(site.cost) + site.noise
    natural = site.size * np.fmin(level / np.abs(values), np.sqrt(level / np.abs(curvatures)))
    site.typical = np.maximum(site.typical, np.fmin(0.1 * natural, 1))
    site.size = np.maximum(np.abs(site.x), site.typical)
    slopes = Slopes(values, errors, curvatures, blind)
    return rescaled(site, slopes, unit_factors(site, slopes))


def rescaled(site: Site, slopes: Slopes, factors: Array) -> Slopes:
    site.frame.rescale(factors)
    site.lengths = site.lengths / factors
    return Slopes(slopes.values * factors, slopes.errors * factors, None, slopes.blind)
