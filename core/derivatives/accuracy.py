"""One extrapolation, from both sides or from one: its error bar, its status and the steps that it implies."""

import math
from typing import Literal, NamedTuple

from core.derivatives.constants import CLEAR, VISIBLE
from core.derivatives.noise import LEAST_POINTS
from core.derivatives.noise_search import LocalNoise, residual, rounding
from core.derivatives.quantisation import find_staircase
from core.derivatives.richardson import Extrapolation, Tableau
from core.derivatives.section import Probing, Section, Sides
from core.derivatives.step_search import asymptotic_rows, search_steps

DerivativeStatus = Literal["ok", "kink", "unreliable"]

DIGIT = 10  # a slope is worth having, or worth replacing, for a factor of this much in its error
_MISSED_NOISE = 1.5, 150  # a residual over the measured noise: less is chance, and more is the shape of f
_NO_ROOM = 1e-3  # of the scale: bounds this narrow may hide any slope


class PartialDerivative(NamedTuple):
    value: float
    error: float
    delta: float
    forward_delta: float
    noise: float
    left: float
    right: float
    status: DerivativeStatus


def extrapolate(
    section: Section, sides: Sides, noise: LocalNoise
) -> Probing[tuple[Tableau, Extrapolation | None]]:
    """Search for steps, and search again if their values show more noise than was measured."""
    tableau = Tableau(section, sides, noise)
    estimate = yield from search_steps(tableau)
    if louder := _missed_noise(tableau, estimate):
        better = yield from search_steps(second := Tableau(section, sides, louder))
        if better and (not estimate or better.error < estimate.error / DIGIT):
            # What was taken for noise could also be a ripple, with a slope of its own.
            return second, better._replace(ambiguous=True)
    if not estimate or not (stairs := (yield from find_staircase(tableau, estimate))):
        return tableau, estimate
    if stairs.wide:
        return tableau, estimate._replace(error=estimate.error + 2 * stairs.gap, ambiguous=True)
    tableau = Tableau(section, sides, stairs.noise)
    return tableau, (yield from search_steps(tableau))


def _missed_noise(tableau: Tableau, estimate: Extrapolation | None) -> LocalNoise | None:
    """The residual of all probes of a search that ended without one digit, if that may be noise."""
    offsets = list(tableau.section.rises)
    if len(offsets) < LEAST_POINTS or (estimate and estimate.error < estimate.top.steepness / DIGIT):
        return None
    level = residual(tableau.section, offsets)
    is_noise = _MISSED_NOISE[0] < level / tableau.noise.level < _MISSED_NOISE[1]
    return tableau.noise._replace(level=2 * level) if is_noise else None  # doubled, not to fall short again


def report(tableau: Tableau, estimate: Extrapolation) -> PartialDerivative:
    section, top = tableau.section, estimate.top
    # A term such as y - x*x is rounded as if x had moved by an ulp, which moves the slope by f″·ulp.
    shift = max(abs(top.even) - VISIBLE * top.noise, 0.0) / top.step * (math.ulp(section.x) / top.step)
    value, error, noise = estimate.value, estimate.error + shift, tableau.noise.at(section.cost)
    is_sound = error < math.inf and not estimate.ambiguous and not _noise_hides_shape(tableau, estimate)
    status: DerivativeStatus = "ok" if is_sound else "unreliable"
    return PartialDerivative(value, error, *_optimal_steps(tableau, estimate), noise, value, value, status)


def covering(slope: PartialDerivative, value: float) -> PartialDerivative:
    """Another value, with an error bar that covers all that this slope's does."""
    return slope._replace(value=value, left=value, right=value, error=slope.error + abs(slope.value - value))


def _optimal_steps(tableau: Tableau, estimate: Extrapolation) -> tuple[float, float]:
    """The steps of least mean squared error for a plain central and a plain one-sided difference.

    For noise σ they are (3σ/|f‴|)^⅓ and 8^¼·(σ/|f″|)^½ (Moré and Wild, "Estimating derivatives of noisy
    simulations", ACM Trans. Math. Softw. 38, 2012). A row's bias stands for f‴h³/6 or f″h²/2.
    """
    section, top, rows = tableau.section, estimate.top, tableau.rows()
    noise = tableau.noise.at(section.cost)
    if not section.cost:
        # Where f is exactly 0 so is its rounding, but the steps must still serve once x has moved.
        top = max([top, *asymptotic_rows(rows, tableau.central)])
        noise = max(noise, math.ulp(top.signal))
    rows = [row for row in reversed(rows) if row.step <= top.step]
    delta = forward_delta = min(rows, key=lambda row: (row.noise + noise) / row.step).step
    for row in rows:  # the lowest that shows a bias predicts it best
        bias = abs(row.odd - estimate.value * row.step)
        if bias > max(VISIBLE * row.noise + estimate.error * row.step, 2 * noise):
            share = noise / bias
            delta = row.step * (math.cbrt(share / 2) if tableau.central else math.sqrt(math.sqrt(2) * share))
        if abs(row.even) > CLEAR * row.noise:
            forward_delta = row.step * math.sqrt(math.sqrt(2) * noise / abs(row.even))
    return max(delta, section.finest), max(min(forward_delta, delta), section.finest)


def _noise_hides_shape(tableau: Tableau, estimate: Extrapolation) -> bool:
    """Whether it does so at every step that could be used, so that the error bar is a guess."""
    section, ends = tableau.section, (estimate.bottom, estimate.top)
    if estimate.error <= max(row.steepness / 2 - row.slope_noise for row in ends):
        return False
    if max(section.room.values()) < _NO_ROOM * section.scale:
        return True
    # Where f is flat, or flat to double precision, there is no shape to hide.
    return any(row.signal for row in ends) and tableau.noise.level > CLEAR * rounding(section).level
