"""The last check of a slope: its error bar must allow for the values of f that it was not read from.

A value off the slope's curve is one of three things. If it is alone, it is a spike of noise. If it is only
slightly off, f is made of pieces, as a table or an adaptive solver is. The slope of the piece at x is then
not quite that of the whole, and the bar covers both. Anything larger is a feature of f beside x,
unless a wider look shows that f is jagged.
"""

import math

from core.derivatives.accuracy import DIGIT, PartialDerivative, covering, extrapolate, report
from core.derivatives.constants import SMALL, WIDE_RATIO
from core.derivatives.jagged import may_be_on_piece, with_trend
from core.derivatives.local_curve import Departure, LocalCurve
from core.derivatives.noise import ROUNDING
from core.derivatives.richardson import Extrapolation, Tableau
from core.derivatives.section import Probing
from core.model.arrays import EPSILON

_LOOSE_FIT = 30  # standard deviations of misfit: if this is noise and not truncation, the bar is far too low
_FRESH_STEP = 0.61  # of the smallest step used: on no row, and where the curve has little truncation
_FINEST_PIECE = 1e-9  # of |x|: what is off the curve any nearer is noise that the first probes missed
_BESIDE = 1e-4  # of a value's offset: so near that a jump is unlikely to lie in between
_SPIKE_NOISE = 0.5  # of a spike's height: the largest standard deviation that such spikes can have


def cross_checked(
    tableau: Tableau, estimate: Extrapolation, slope: PartialDerivative
) -> Probing[PartialDerivative]:
    section, curve = tableau.section, LocalCurve(tableau, estimate)
    slope = _with_rounding_of_x(tableau, estimate, slope)
    if estimate.misfit > _LOOSE_FIT:
        yield from section.probe([tableau.sides[0] * _FRESH_STEP * estimate.bottom.step])
    unexplained = [off for off in curve.unexplained() if off.slope > slope.error]
    sag = max((off.size for off in unexplained if abs(off.offset) < curve.reach), default=0.0)
    departure = unexplained[0].offset if unexplained else math.inf
    if abs(departure) < _FINEST_PIECE * abs(section.x):
        return (yield from _with_noise(tableau, slope, max(sag, unexplained[0].size)))
    if unexplained and (yield from _is_spike(curve, unexplained)):
        return (yield from _with_noise(tableau, slope, unexplained[0].size))
    # Pieces may be narrower than any step. A chord is off the tangent by up to √(2·sag·f″), and the
    # largest sag may be twice that which was seen.
    chord = 2 * math.sqrt(sag) * math.sqrt(2 * abs(estimate.top.even)) / curve.reach
    gap = max([chord, *(off.slope for off in unexplained)])
    least = slope.error + gap if gap < SMALL * estimate.top.steepness else slope.error
    if may_be_on_piece(section, slope, curve.reach, departure):
        slope = yield from with_trend(tableau, slope, curve.reach)
    return slope._replace(error=max(slope.error, least))


def _with_rounding_of_x(
    tableau: Tableau, estimate: Extrapolation, slope: PartialDerivative
) -> PartialDerivative:
    """Tiny steps may show no rounding and yet lose a term, as x·x near 1 loses the square of 1 − x.

    Larger steps then fit only if f is taken to have rounded x, and give another slope.
    """
    level = ROUNDING * EPSILON * abs(tableau.section.x * slope.value)
    if level < DIGIT * tableau.noise.at(tableau.section.cost):
        return slope
    cautious = Tableau(tableau.section, tableau.sides, tableau.noise._replace(level=level))
    wider = cautious.best(cautious.rows())
    if (
        wider
        and wider.top.step > WIDE_RATIO * estimate.top.step
        and abs(wider.value - slope.value) > slope.error
    ):
        return report(cautious, wider)
    return slope


def _is_spike(curve: LocalCurve, unexplained: list[Departure]) -> Probing[bool]:
    """Whether f is back on the curve right beside the nearest of these values."""
    off = unexplained[0]
    further = [other.size for other in unexplained if other.offset / off.offset > 1]
    if further and further[0] > WIDE_RATIO * off.size:  # spikes do not grow with the offset
        return False
    shift = math.copysign(max(_BESIDE * abs(off.offset), curve.section.finest), off.offset)
    for shifts in (1, 2):  # the first may hit another spike
        beside = yield from curve.probe([off.offset - shifts * shift])
        if any(other.size < off.size / DIGIT for other in beside):
            return True
    return False


def _with_noise(tableau: Tableau, slope: PartialDerivative, height: float) -> Probing[PartialDerivative]:
    """The same slope, with the bar and the steps of a function whose noise has spikes of this height."""
    noise = tableau.noise._replace(level=_SPIKE_NOISE * height)
    louder, estimate = yield from extrapolate(tableau.section, tableau.sides, noise)
    if not estimate:
        return slope._replace(status="unreliable")
    return covering(report(louder, estimate), slope.value)
