"""Choose the steps of a tableau.

First extend it upwards, each time as far as the nonlinearity seen so far allows. Then refine it from the
top down, each new row raising the order of the extrapolation, until a smaller step would add only noise.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from core.derivatives.constants import (
    CLEAR,
    LEAST_RATIO,
    REACH,
    SMALL,
    SPACING,
    VISIBLE,
    WIDE_RATIO,
    WIDE_STAIR,
)
from core.derivatives.richardson import Difference, Extrapolation, Tableau
from core.derivatives.section import Probing

_TOLERANCE = 1e-12  # an error bar, relative to the slope, that is not worth more calls
_MAX_STEPS = 20  # a smooth f takes about 5
_RETRIES, _RETRY_FACTOR = 2, 1.09  # a failed call may be an accident, so a slightly smaller step is tried
_DENSE_ROWS = 5  # from the top; lower rows carry little weight, and are spaced twice as far
_CENTRAL_ORDER, _ONE_SIDED_ORDER = 11, 8  # truncation error over noise grows as this power of the top step
_NONLINEAR = 0.3  # a relative departure from a parabola at which Taylor's series no longer serves
_OVERSHOOT = 4  # times the best top step: a larger one is beyond the asymptotic range
_MAX_GROWTH = 3e4  # of the step at once: a feature of f may lie in between
_WIDEST_GAP = 30  # the ratio of two steps between which stairs would still show
_LEAST_GROWTH, _LEAST_NOISY_GROWTH = 3.1, 7.3  # while f looks straight; and while noise could hide any shape
_FAR = 10.0  # how far, in units of the scale, a straight f is followed to get clear of its noise
_EXACT = 1e-15  # noise over signal at which a larger step has nothing to add
_NOISY, _OBSCURE = 1e-11, 0.05  # noise over signal that warrants going far; with more, f only seems straight


def search_steps(tableau: Tableau) -> Probing[Extrapolation | None]:
    section, sides = tableau.section, tableau.sides
    tried: set[float] = set()
    retries = _RETRIES
    while len(tried) < _MAX_STEPS and not _is_enough(tableau) and (step := _next_step(tableau, tried)):
        tried.add(step)
        found = yield from section.probe(side * step for side in sides)
        if len(found) < len(sides) and retries:
            found = yield from section.probe(side * step / _RETRY_FACTOR for side in sides)
            retries -= len(found) < len(sides)
    return tableau.best(tableau.rows())


def asymptotic_rows(rows: list[Difference], central: bool) -> list[Difference]:
    """Those from the bottom whose steps are small next to the length over which f changes its shape."""
    for count, (lower, upper) in enumerate(pairwise(rows), start=1):
        seen = _nonlinearity(lower, upper)[0]
        best = _best_top(upper, _length(upper, seen, central), central) if seen else math.inf
        if seen > _NONLINEAR or upper.step > _OVERSHOOT * best:
            return rows[:count]
    return rows


def _is_enough(tableau: Tableau) -> bool:
    tolerance = tableau.section.tolerance
    best = tableau.best(tableau.rows()) if tolerance else None
    return best is not None and best.error <= tolerance * best.top.steepness


def _next_step(tableau: Tableau, tried: set[float]) -> float | None:
    if not (rows := tableau.rows()):
        return None
    usable = asymptotic_rows(rows, tableau.central)
    limit = rows[len(usable)].step if len(usable) < len(rows) else tableau.section.edge(tableau.sides)
    if (step := _untried(_larger_step(tableau, usable, limit), tried)) > SPACING * usable[-1].step:
        return step
    best = tableau.best(rows)
    if best and (skipped := _skipped_step(tableau, rows, best)) and skipped not in tried:
        return skipped
    if best and best.error <= _TOLERANCE * best.top.steepness:
        return None
    return _refining_step(tableau, usable, best, tried)


def _skipped_step(tableau: Tableau, rows: Sequence[Difference], best: Extrapolation) -> float | None:
    """A step in a wide gap between `best` and the large steps that it leaves out, where stairs could hide."""
    for lower, upper in pairwise(row.step for row in rows if row.step >= best.top.step):
        if upper > max(_WIDEST_GAP * lower, WIDE_STAIR * tableau.section.scale):
            return math.sqrt(lower) * math.sqrt(upper)
    return None


def _untried(step: float, tried: set[float]) -> float:
    """This step, or a smaller one if its calls have already failed."""
    return _untried(step / LEAST_RATIO, tried) if step in tried else step


def _nonlinearity(lower: Difference, upper: Difference) -> tuple[float, float]:
    """How far `upper` is from the parabola through `lower`, and how much of that noise could hide.

    Both are relative to the change in f, and each of the odd and even parts is judged by its own noise.
    """
    ratio = upper.step / lower.step
    signal = max(upper.signal, abs(lower.odd) * ratio - VISIBLE * lower.noise * ratio, upper.noise)
    odd_noise = VISIBLE * math.hypot(upper.noise, lower.noise * ratio)
    odd = abs(upper.odd - lower.odd * ratio) - odd_noise
    even = abs(upper.even - lower.even * ratio * ratio) - 2 * odd_noise * ratio
    return max(0.0, odd, even) / signal, odd_noise / signal


def _length(row: Difference, nonlinearity: float, central: bool) -> float:
    """The step at which the nonlinearity that is seen in this row would reach 1."""
    return row.step / (math.sqrt(nonlinearity) if central else nonlinearity)


def _best_top(row: Difference, length: float, central: bool) -> float:
    """The top step at which truncation error equals noise, if f changes its shape over `length`."""
    relative_noise = row.noise / (row.signal + row.noise) * (row.step / length)
    return length * math.pow(relative_noise, 1 / (_CENTRAL_ORDER if central else _ONE_SIDED_ORDER))


def _larger_step(tableau: Tableau, rows: Sequence[Difference], limit: float) -> float:
    """The next step upwards: no more than halfway, in its logarithm, to `limit`. 0 if none is needed."""
    section, top = tableau.section, rows[-1]
    # A precise slope from tiny steps is not enough: it may be that of a single stair.
    if top.noise < _EXACT * top.signal and top.step > SMALL * section.scale:
        return 0.0
    reach = REACH * section.scale
    if top.signal < CLEAR * top.noise:
        step = section.blind_step(top.step)
    else:
        below = [row for row in rows if row.step < top.step / WIDE_RATIO]
        seen, hidden = _nonlinearity(below[-1], top) if below else (0.0, 1.0)
        length = _length(top, seen + hidden, tableau.central)
        if not seen:  # f′/f″ is then the best guess
            length = max(length, top.step * (abs(top.odd) / (abs(top.even) + 2 * top.noise)))
        step = min(_best_top(top, length, tableau.central), _MAX_GROWTH * top.step)
        if not seen:
            step = max(step, (_LEAST_GROWTH if hidden < _NONLINEAR else _LEAST_NOISY_GROWTH) * top.step)
            if _LEAST_GROWTH * top.step > reach and _NOISY < top.noise / top.signal < _OBSCURE:
                reach = _FAR * section.scale
                if SPACING * step > reach:  # no further step would fit, and the largest sets the accuracy
                    step = reach
    room = min(section.room[side] for side in tableau.sides) - section.finest
    return min(step, reach, room, math.sqrt(top.step) * math.sqrt(limit))


def _refining_step(
    tableau: Tableau, rows: Sequence[Difference], best: Extrapolation | None, tried: set[float]
) -> float | None:
    """A step in the highest gap of the tableau, unless its noise alone would exceed the error of `best`."""
    floors = [max(tableau.lowest, tableau.section.finest), *(row.step for row in rows[:-1])]
    for depth, (floor, upper) in enumerate(zip(reversed(floors), reversed(rows), strict=True)):
        step = upper.step / (SPACING if depth < _DENSE_ROWS else SPACING**2)
        noise = max(tableau.noise.at(tableau.section.cost), upper.noise / SPACING)
        if best and VISIBLE * noise / upper.step * SPACING > best.error:
            return None
        if (step := _untried(step, tried)) > LEAST_RATIO * floor:
            return step
    return None
