"""Second differences at a ladder of steps, extrapolated to a step of zero as slopes are."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from operator import mul
from typing import NamedTuple

from core.derivatives.constants import LEAST_RATIO, SPACING, VISIBLE
from core.derivatives.noise_search import LocalNoise
from core.derivatives.richardson import Difference, Extrapolation, Tableau
from core.derivatives.section import BOTH, RIGHT, Section
from core.model.arrays import EPSILON
from core.model.errors import OutOfBudget

Move = tuple[float, float]  # the offsets of two variables from x
# A coroutine that yields moves, is sent the rise of f at each, and returns an estimate if it finds one.
Climbing = Generator[list[Move], list[float], Extrapolation | None]

_MAX_ROWS = 12  # tried for one entry; a smooth f takes 3 or 4
_RETRIES, _RETRY_FACTOR = 4, 1.09  # a failed call may be an accident, so a slightly smaller step is tried
_SLIGHT, _ASYMPTOTIC = 0.1, 0.5  # shares of truncation: room for a larger step, and the most of use
_WIDEST_RUN = 1.01 * SPACING**4  # the ratio of the top step of a run to its bottom one


class Weighted(NamedTuple):
    """A second derivative is about the sum of f's rises at these moves, times these weights."""

    moves: Sequence[Move]
    weights: Sequence[float]


class Ladder(Tableau):
    """A tableau whose rows' `slope` is a second difference. If `central`, its error is even in the step."""

    def __init__(
        self,
        section: Section,
        noise: LocalNoise,
        stencil: Callable[[float], Weighted],
        central: bool,
        rises: dict[Move, float],
        x: Move,
    ) -> None:
        super().__init__(section, BOTH if central else (RIGHT,), noise)
        self._noise_at_x = 0.0  # each row's own noise includes it
        self.stencil, self.rises, self.x = stencil, rises, x
        self.tried: set[float] = set()

    def rows(self) -> list[Difference]:
        rows: list[Difference] = []
        for step in sorted(self._rows, reverse=True):
            if not rows or step < rows[-1].step / LEAST_RATIO:
                rows.append(self._rows[step])
        return rows[::-1]

    def estimate(self) -> Extrapolation | None:
        return self.best(self.rows())

    def add(self, step: float) -> bool:
        """Make a row of the calls that there are. False if one is missing, or has failed."""
        moves, weights = self.stencil(step)
        rises = [self.rises.get(move, math.nan) for move in moves]
        value = sum(map(mul, weights, rises))
        if not math.isfinite(value):
            return False
        cost, height = self.section.cost, max(map(abs, rises))
        # A term such as y - x*x is rounded as if x had moved by an ulp.
        shift = max((abs(at / t) for at, t in zip(self.x, moves[-1], strict=True) if t), default=0.0)
        noise = max(self.noise.at(abs(cost) + height), EPSILON * shift * height / 2)
        noise = math.hypot(noise * math.hypot(*weights), self.noise.at(cost) * sum(weights))
        self._rows[step] = Difference(step, value * step, 0.0, noise * step)
        return True

    def call(self, steps: Sequence[float]) -> Generator[list[Move], list[float], bool]:
        """Add rows at these steps. False if a call failed."""
        self.tried.update(steps)
        moves = dict.fromkeys(move for step in steps for move in self.stencil(step).moves)
        if new := [move for move in moves if move not in self.rises]:
            self.rises.update(zip(new, (yield new), strict=True))
        return all([self.add(step) for step in steps])  # noqa: C419


def widest_step(estimate: Extrapolation) -> float:
    """The largest that an estimate vouches for. A row far above the others has no weight."""
    return min(estimate.top.step, _WIDEST_RUN * estimate.bottom.step)


def search_ladder(
    ladder: Ladder, first: Sequence[float], highest: float, enough: Callable[[float], float]
) -> Climbing:
    """From the steps `first`, up to `highest`, until the error is within `enough` for the value found."""
    retries = _RETRIES
    with suppress(OutOfBudget):
        yield from ladder.call(first)
        while len(ladder.tried) < _MAX_ROWS:
            rows, best = ladder.rows(), ladder.estimate()
            if best and best.error <= enough(best.value):
                break
            step = _higher(best, rows[-1], highest) if best else 0.0
            if not step or step in ladder.tried:
                step = _lower(ladder, rows, best)
            if not step:
                break
            if not (yield from ladder.call([step])) and retries:
                retries -= 1
                yield from ladder.call([step / _RETRY_FACTOR])
    return ladder.estimate()


def _is_close(row: Difference, estimate: Extrapolation, share: float) -> bool:
    allowed = share * abs(estimate.value) + estimate.error + VISIBLE * row.slope_noise
    return abs(row.slope - estimate.value) <= allowed


def asymptotic_step(ladder: Ladder, estimate: Extrapolation) -> float:
    """The largest step at which a plain difference is still of the estimate's size."""
    rows = [row for row in ladder.rows() if estimate.bottom.step < row.step <= widest_step(estimate)]
    close = takewhile(lambda row: _is_close(row, estimate, _ASYMPTOTIC), rows)
    return max((row.step for row in close), default=min(SPACING * estimate.bottom.step, estimate.top.step))


def _higher(best: Extrapolation, top: Difference, highest: float) -> float:
    """The next step up, while truncation is slight; or one further off, while noise hides the curvature."""
    step = top.step * (SPACING if abs(best.value) > best.error else SPACING**2)
    return step if step <= highest and _is_close(top, best, _SLIGHT) else 0.0


def _lower(ladder: Ladder, rows: Sequence[Difference], best: Extrapolation | None) -> float:
    """A step in the highest gap, unless its noise alone would exceed the error of `best`."""
    steps = sorted({*ladder.tried, *(row.step for row in rows)})
    for floor, upper in reversed(list(pairwise([0.0, *steps]))):
        step = upper / SPACING
        above = next((row for row in rows if row.step >= upper), None)
        if best and above and VISIBLE * above.slope_noise * (above.step / step) ** 2 > best.error:
            return 0.0
        if step > LEAST_RATIO * floor:
            return step
    return 0.0
