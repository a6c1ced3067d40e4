"""Quasi-Newton descent, until the slopes promise no more than the noise would hide."""

import math

import numpy as np

from core.solvers.auto import differences as d
from core.solvers.auto.differences import Slopes
from core.solvers.auto.line_search import search
from core.solvers.auto.site import Site


class Diverged(Exception):
    """The cost fell, or the point ran off, beyond any reasonable scale."""


def negligible(site: Site, shift) -> float:
    if np.maximum.reduce(np.abs(shift) / site.size) < 1e-8:
        return max(site.noise, 1e-22 * (site.start_cost - site.cost))
    return site.noise


def descend(site: Site, slopes: Slopes) -> Slopes:
    bounds = site.objective.bounds
    far = 1e30 * max(float(np.abs(site.objective.start).max()), 1.0)
    stuck = 0
    age = 0  # iterations since curvatures were measured
    while True:
        along, shift = site.frame.newton(slopes.values, site.x, bounds)
        slope = float(slopes.values.dot(along))
        doubt = float(slopes.errors.dot(slopes.errors))
        t, cost = search(site, shift, slope) if slope < 0 else (0.0, site.cost)
        gain = site.cost - cost
        if t:
            site.move(site.x + t * shift, cost)
        site.report()
        if cost < -1e100 * max(abs(site.start_cost), 1.0) or (age == 0 and site.size.max() > far):
            raise Diverged
        small = negligible(site, shift) if gain < 1e-20 * (site.start_cost - cost) else site.noise
        if gain > small:
            stuck = 0
        else:
            stuck += 1
            if stuck >= 3 or (age == 0 and stuck >= 2 and -slope < small):
                return slopes
        before = site.noise
        if site.noise_is_stale() or (stuck == 1 and not t):
            site.measure_noise()
        age += 1
        careful = stuck or age >= 8 or (-slope < 8 * doubt) or site.noise < before / 10
        rise = max(d.CLEARANCE * site.noise, -1e-8 * slope * min(t, 1)) if careful else 4 * site.noise
        lengths = d.lengths_for(site, rise)
        if d.clear_bounds(site, lengths):
            t, careful = 0.0, True
            lengths = d.lengths_for(site, d.CLEARANCE * site.noise)
        old = slopes
        if careful:
            age = 0
            slopes = d.central(site, d.pairs(site, lengths))
        else:
            slopes = d.forward(site, lengths)
        step, change = t * along, slopes.values - old.values
        errors = np.hypot(slopes.errors, old.errors)
        if careful:
            factors = np.clip(d.unit_factors(site, slopes), 0.01, 10)
            slopes = d.rescaled(site, slopes, factors)
            step, change, errors = step / factors, change * factors, errors * factors
        errors *= step
        if t and step.dot(change) > math.sqrt(errors.dot(errors)):
            slopes = Slopes(site.frame.learn(step, change, slopes.values), slopes.errors)
