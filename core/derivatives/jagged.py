"""The slope of a function that is smooth only on short pieces, as the output of an adaptive solver is.

The piece at x has an exact slope, but it is not that of the model which the solver stands for. A wide grid
shows the trend, and what is left round it. That counts as noise if closing in on its roughest place finds a
jump or a kink, where a ripple or a narrow peak would turn smooth.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander

from core.derivatives.accuracy import PartialDerivative
from core.derivatives.constants import CLEAR, COVERAGE
from core.derivatives.richardson import Tableau
from core.derivatives.section import LEFT, RIGHT, Break, Probing, Section
from core.model.arrays import Array

_SHORT_PIECE = 0.03  # of the variable's size: a smooth f of that scale is followed further
_LEAST_PIECE = 1e-8  # of that size: no solver switches so often, and closing in would take 100 calls
_NEAR_BREAK = 0.1  # of that size: a value off the curve any further away is a feature of its own
_GRID_STEP, _GRID_STEPS = 0.0271, 12  # of that size, and not round, so as to miss a table's knots; how many
_DEGREE = 4  # of the trend
_ORDER = 4  # of the differences that measure roughness: halving the step divides a smooth f's by 16
_RESOLVED = 0.03  # of those differences: if those of twice the order are less, the grid shows a smooth f
_SLIGHT = 0.05  # of f's size: more scatter than this is f's own shape, with no trend to speak of
_FAINT = 0.03  # of the slope: a lone break that changes the trend by less may be a solver's
_LONE_PIECE = 4e-3  # of the size: a solver with one break on the grid seldom has it nearer to x
_SECOND_BREAK = 0.02  # of the worst roughness: what must be left elsewhere, if there are several breaks
_TRIES = 2  # places to close in on: the first may be steep, yet smooth
_MOST_SEARCHES = 4  # along one variable, for all outputs: after that, their verdict holds for the rest
_FINE_STEP = 0.05  # of the largest step at which f is smooth at x: a ripple is resolved by then
_SMOOTH_FALL = 40  # of roughness over two halvings: 1 at a jump, about 4 at a kink, and 256 where smooth
_POLE_GROWTH = 3.5  # the same, upwards: a jump's depends by a factor of 3 on its place in the run
_BIAS = 12  # on the trend's error: most of a solver's error is smooth, and only the rest shows as scatter


class _Trend(NamedTuple):
    slope: float
    error: float
    scatter: float  # the standard deviation of f round the trend
    delta: float
    forward_delta: float


def may_be_on_piece(section: Section, slope: PartialDerivative, reach: float, departure: float) -> bool:
    """Whether to look for a trend, if f was followed as far as `reach`, and left its curve at `departure`."""
    size = _size(section, reach)
    is_short = reach < _SHORT_PIECE * size or abs(departure) < _NEAR_BREAK * size
    return is_short and slope.error < abs(slope.value)


def with_trend(tableau: Tableau, slope: PartialDerivative, reach: float) -> Probing[PartialDerivative]:
    """The same slope, with the bar, the noise and the steps of a jagged f, if f is one."""
    section = tableau.section
    grid = _grid(section, size := _size(section, reach))
    if reach < _LEAST_PIECE * size or (rises := (yield from _rises(section, grid))) is None:
        return slope
    rough, trend = _roughness(rises), _trend(np.array(grid), rises)
    gap = abs(trend.slope - slope.value)
    error = gap + _BIAS * trend.error
    may_be_jagged = (
        error > slope.error
        and _roughness(rises, 2 * _ORDER).max() > _RESOLVED * rough.max()
        and trend.scatter < _SLIGHT * max(abs(section.cost), float(np.ptp(rises)))
    )
    firsts = _rough_elsewhere(rough)
    is_faint = gap + trend.error < _FAINT * abs(slope.value) and reach > _LONE_PIECE * size
    if is_faint or section.breaks.found:
        firsts = list(dict.fromkeys([int(rough.argmax()), *firsts]))
    runs = [grid[first : first + _ORDER + 1] for first in firsts[:_TRIES]]
    if not (may_be_jagged and runs and (yield from _has_break(tableau, runs, reach))):
        return slope
    noise = max(trend.scatter, slope.noise)
    return slope._replace(error=error, noise=noise, delta=trend.delta, forward_delta=trend.forward_delta)


def _size(section: Section, reach: float) -> float:
    """If f is smooth across 0, x is just a number near 0, and says nothing of the variable's size."""
    size = abs(section.x) if reach < abs(section.x) else section.scale
    return min(size, sum(section.room.values()) / (_GRID_STEP * (_GRID_STEPS + 2)))  # the grid must fit


def _rises(section: Section, offsets: list[float]) -> Probing[Array | None]:
    """None unless f has a value at every offset."""
    found = yield from section.probe_alone(offsets)
    return np.array([section.rises[t] for t in found]) if len(found) == len(offsets) else None


def _grid(section: Section, size: float) -> list[float]:
    """Even offsets, x's own among them, as nearly centred as the bounds allow."""
    left, right = section.room[LEFT], section.room[RIGHT]
    step = _GRID_STEP * size
    behind = max(int(min(left / step, _GRID_STEPS / 2)), _GRID_STEPS - int(min(right / step, _GRID_STEPS)))
    return [(i - behind) * step for i in range(_GRID_STEPS + 1)]


def _roughness(rises: Array, order: int = _ORDER) -> Array:
    """The differences of evenly spaced values, scaled so that noise gives its standard deviation."""
    return np.abs(np.diff(rises, order)) / math.sqrt(math.comb(2 * order, order))


def _trend(offsets: Array, rises: Array) -> _Trend:
    """The best polynomial, with the steps that its scatter implies: see `accuracy._optimal_steps`."""
    width = float(np.abs(offsets).max())
    powers = polyvander(offsets / width, _DEGREE)
    weights = np.linalg.pinv(powers)
    series = weights @ rises
    scatter = math.hypot(*(rises - powers @ series)) / math.sqrt(len(rises) - _DEGREE - 1)
    error = COVERAGE * scatter * math.hypot(*weights[1]) / width
    central = min(1.0, float(np.cbrt(scatter / abs(2 * series[3]))))
    forward = min(central, float(np.sqrt(math.sqrt(2) * scatter / abs(series[2]))))
    return _Trend(float(series[1]) / width, error, scatter, central * width, forward * width)


def _rough_elsewhere(rough: Array) -> list[int]:
    """Where the roughest run starts on each side of the roughest place, if there is one worth a look.

    That place is left out because a lone kink, jump, pole or peak is, as a rule, a feature of the model.
    """
    starts = np.arange(len(rough))
    splits = [(starts + _ORDER < point, starts > point) for point in range(_GRID_STEPS + 1)]
    sides = min(splits, key=lambda sides: rough[sides[0] | sides[1]].max())
    firsts = [
        int((rough * side).argmax()) for side in sides if (rough * side).max() > _SECOND_BREAK * rough.max()
    ]
    return sorted(firsts, key=lambda first: -rough[first])


def _has_break(tableau: Tableau, runs: list[list[float]], reach: float) -> Probing[bool]:
    breaks = tableau.section.breaks
    for known in breaks.found:  # the outputs of one solver tend to break at the same places
        if (yield from _is_break(tableau, known)):
            return True
    for run in runs:
        if breaks.searches == _MOST_SEARCHES:
            return bool(breaks.found)
        breaks.searches += 1
        found = yield from _close_in(tableau, run, reach)
        if found and (yield from _is_break(tableau, found)):
            breaks.found.append(found)
            return True
    return False


def _close_in(tableau: Tableau, grid: list[float], reach: float) -> Probing[Break | None]:
    """Halve the step round the roughest place, until a ripple would be as smooth there as it is at x."""
    runs: list[list[float]] = []
    while (rough := (yield from _above_noise(tableau, grid))).any():
        first = int(rough.argmax())
        runs.append(run := grid[first : first + _ORDER + 1])
        if len(runs) > 2 and run[1] - run[0] < _FINE_STEP * reach:
            return None if run[0] <= 0 <= run[-1] else (runs[-3], run)  # x may be a singular point
        grid = sorted(run + [low / 2 + high / 2 for low, high in pairwise(run)])
    return None


def _is_break(tableau: Tableau, runs: Break) -> Probing[bool]:
    """Whether the roughness outlasts two halvings of the step. At a pole it grows."""
    coarse = yield from _above_noise(tableau, runs[0])
    fine = yield from _above_noise(tableau, runs[1])
    return bool(coarse.max() / _SMOOTH_FALL < fine.max() < _POLE_GROWTH * coarse.max())


def _above_noise(tableau: Tableau, grid: list[float]) -> Probing[Array]:
    """The roughness of each run of these offsets; 0 where noise accounts for it, or if a call fails."""
    section = tableau.section
    if (rises := (yield from _rises(section, grid))) is None:
        return np.zeros(1)
    rough, noise = _roughness(rises), tableau.noise_of([section.snap(t) for t in grid])
    # The offsets are only as even as x's last digit allows.
    unevenness = math.ulp(abs(section.x) + abs(grid[0])) * np.ptp(rises) / (grid[1] - grid[0])
    return np.where(rough > CLEAR * noise + unevenness, rough, 0.0)
