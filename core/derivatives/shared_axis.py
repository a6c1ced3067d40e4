"""The slopes of all outputs along one variable, from one set of calls.

Each output has its own section, and its own `partial_derivative`. But a section starts with every call that
the others have made, and asks for more only if those leave its slope well short of what its noise allows.
"""

import math
from collections.abc import Generator, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from core.derivatives.accuracy import PartialDerivative, covering
from core.derivatives.constants import CLEAR, COVERAGE, REACH
from core.derivatives.lockstep import at_moves, in_lockstep
from core.derivatives.noise import ROUNDING
from core.derivatives.noise_search import LocalNoise
from core.derivatives.output_noise import FINEST_LINE, PrintedNoise, output_noise
from core.derivatives.partial import if_jagged, partial_derivative
from core.derivatives.richardson import Tableau
from core.derivatives.section import BOTH, Breaks, Probing, Section
from core.evaluation.evaluator import Evaluator
from core.model.arrays import Array, Cost
from core.model.errors import FunctionError, OutOfBudget

T = TypeVar("T")
# A coroutine that yields values of its variable, is sent all the outputs at each, and returns a T.
SharedProbing = Generator[list[float], list[Array], T]

# With noise r, relative to the signal, a search ends at an error of about r to this power.
_FIRST_POWER, _LATER_POWER, _SLACK = 0.8, 0.66, 4
_WIDE = 0.1  # of the scale: an output that is still flat at this step does not depend on the variable


class SharedAxis:
    """The calls along one variable."""

    def __init__(self, x: float, at_x: Array, lower: float, upper: float) -> None:
        self.x, self.at_x, self.bounds = x, at_x, (lower, upper)
        self.offsets: dict[float, None] = {}  # those asked for, in order
        self.outputs: dict[float, Array] = {}  # by the variable's value
        self.breaks = Breaks()
        self.is_exhausted = False

    def answer(self, probing: Probing[T], output: int) -> SharedProbing[T]:
        """Run one output's search, and call f only where no other has."""
        try:
            request = next(probing)
            while True:
                try:
                    yield from self._call([value for value in request if value not in self.outputs])
                except OutOfBudget as error:
                    request = probing.throw(error)
                else:
                    request = probing.send([float(self.outputs[value][output]) for value in request])
        except StopIteration as finished:
            found: T = finished.value
            return found

    def _call(self, values: list[float]) -> SharedProbing[None]:
        if values and self.is_exhausted:
            raise OutOfBudget
        if values:
            self.is_exhausted = True  # unless the reply comes
            self.outputs.update(zip(values, (yield values), strict=True))
            self.is_exhausted = False


class OutputSection(Section):
    def __init__(self, axis: SharedAxis, output: int) -> None:
        super().__init__(axis.x, float(axis.at_x[output]), *axis.bounds)
        self.axis, self.breaks = axis, axis.breaks

    def probe(self, offsets: Iterable[float]) -> Probing[list[float]]:
        offsets = list(offsets)
        found = yield from super().probe(offsets)
        self.axis.offsets.update(dict.fromkeys(offsets))
        return found


class MeasuredSlope(NamedTuple):
    slope: PartialDerivative
    section: Section
    noise: LocalNoise


def measure_axes(evaluator: Evaluator, outputs: Cost, x: Array) -> tuple[Array, list[list[MeasuredSlope]]]:
    """The outputs at x, and for each variable an entry for each output."""
    at_x, variables = outputs(x[:, None])[:, 0], evaluator.variables
    if not np.isfinite(at_x).all():
        raise FunctionError("The function has no finite value at this point, so it has no derivative.")
    noise = output_noise(outputs, x, at_x, variables)
    limits = zip(x.tolist(), variables.lower.tolist(), variables.upper.tolist(), strict=True)
    axes = [SharedAxis(at, at_x, low, up) for at, low, up in limits]

    def along_axes(askers: list[int], values: list[float]) -> list[Array]:
        return at_moves(outputs, x, np.array(askers)[:, None], np.array(values)[:, None])

    steps = noise.first_steps.tolist()
    searches = [_entries(axis, noise.each, step) for axis, step in zip(axes, steps, strict=True)]
    columns = in_lockstep(searches, along_axes, evaluator)
    if is_jagged := any(axis.breaks.found for axis in axes):
        columns = in_lockstep(list(map(_with_trends, axes, columns)), along_axes, evaluator)
    louder = {}
    for k, given in enumerate(noise.each):
        loudest = max((column[k].slope for column in columns), key=lambda slope: slope.noise)
        if given and loudest.noise > CLEAR * given.at(at_x[k]):
            louder[k] = loudest
    searches = [_checked(axis, column, louder, is_jagged) for axis, column in zip(axes, columns, strict=True)]
    return at_x, in_lockstep(searches, along_axes, evaluator)


def _with_trends(axis: SharedAxis, entries: list[MeasuredSlope]) -> SharedProbing[list[MeasuredSlope]]:
    """Once one entry has proved jagged, all are in doubt. They share one grid of calls."""
    for k, (slope, section, noise) in enumerate(entries):
        slope = yield from axis.answer(if_jagged(section, slope), k)
        entries[k] = MeasuredSlope(slope, section, noise._replace(level=max(noise.level, slope.noise)))
    return entries


def _checked(
    axis: SharedAxis, entries: list[MeasuredSlope], louder: dict[int, PartialDerivative], is_jagged: bool
) -> SharedProbing[list[MeasuredSlope]]:
    """Stairs that one variable found in an output may have misled another, which stayed on one of them."""
    for k, loudest in louder.items():
        if (first := entries[k].slope).noise < loudest.noise / CLEAR:
            again = yield from _entry(axis, k, LocalNoise(loudest.noise), _LATER_POWER)
            if is_jagged and first.status == again.slope.status == "ok":
                again = again._replace(slope=covering(again.slope, first.value))
            entries[k] = again
            if loudest.status == "unreliable":  # that noise may be a ripple, which would now be smoothed away
                entries[k] = again._replace(slope=again.slope._replace(status="unreliable"))
    return entries


def _entries(
    axis: SharedAxis, noises: list[LocalNoise | None], first_step: float
) -> SharedProbing[list[MeasuredSlope]]:
    entries: dict[int, MeasuredSlope] = {}
    known = {k: each for k, each in enumerate(noises) if each}
    if known:
        # At 0 nothing hints at the scale of f, so the finest step guards against a small one.
        yield from _call_at(axis, [max(first_step, 4 * math.ulp(axis.x))] + [FINEST_LINE] * (axis.x == 0))
    # The clearest output goes first, as it finds the variable's scale in the fewest calls.
    for k in sorted(known, key=lambda k: -_clearest_rise(axis, k, known[k])):
        if not entries or _clearest_rise(axis, k, known[k]) > CLEAR:
            entries[k] = yield from _entry(axis, k, known[k], _LATER_POWER if entries else _FIRST_POWER)
    for k in range(len(noises)):
        if k not in entries:
            entries[k] = yield from _entry(axis, k, noises[k], _LATER_POWER)
    return [entries[k] for k in range(len(entries))]


def _call_at(axis: SharedAxis, steps: list[float]) -> SharedProbing[None]:
    try:
        yield from axis.answer(OutputSection(axis, 0).probe(side * h for h in steps for side in BOTH), 0)
    except OutOfBudget:
        return


def _section(axis: SharedAxis, output: int) -> SharedProbing[Section]:
    """With all the calls so far."""
    section = OutputSection(axis, output)
    yield from axis.answer(section.probe(axis.offsets), output)
    return section


def _clearest_rise(axis: SharedAxis, output: int, noise: LocalNoise) -> float:
    """The largest change of an output so far, in units of its noise."""
    at_x = float(axis.at_x[output])
    rises = (abs(float(found[output]) - at_x) for found in axis.outputs.values())
    return max(filter(math.isfinite, rises), default=0.0) / noise.at(at_x)


def _entry(
    axis: SharedAxis, output: int, noise: LocalNoise | None, power: float
) -> SharedProbing[MeasuredSlope]:
    if noise:
        if power == _LATER_POWER and (flat := (yield from _if_flat(axis, output, noise))):
            return flat
        section = yield from _section(axis, output)
        section.tolerance = _SLACK * _relative_noise(section, noise) ** power
        slope = yield from axis.answer(partial_derivative(section, noise), output)
        if flat := (yield from _if_flat(axis, output, noise)):
            return flat
        is_louder = slope.status == "ok" and slope.noise > CLEAR * noise.at(section.cost)
        # Digits show all the rounding there is, so further stairs are a misreading of other outputs' steps.
        is_sound = slope.error < math.inf and not (is_louder and isinstance(noise, PrintedNoise))
        if is_sound or axis.is_exhausted:
            return MeasuredSlope(slope, section, noise._replace(level=max(noise.level, slope.noise)))
    # Along this variable the output has a noise or a scale of its own, so it is measured as if alone.
    section = OutputSection(axis, output)
    slope = yield from axis.answer(partial_derivative(section), output)
    # If it never moved, its last digit is all that bounds its rounding, and the error bar allows for that.
    unit = 0.0 if any(section.rises.values()) else slope.error * (max(section.rises) - min(section.rises))
    return MeasuredSlope(slope, section, LocalNoise(max(slope.noise, ROUNDING * unit)))


def _relative_noise(section: Section, noise: LocalNoise) -> float:
    """Next to the change in the output over the variable's size, going by the least step that shows one."""
    level, size = noise.at(section.cost), abs(section.x) or 1.0
    clear = [t for t, rise in section.rises.items() if abs(rise) > CLEAR * noise.at(section.cost + rise)]
    if not clear:
        return 0.0
    step = min(clear, key=abs)
    return level / abs(section.rises[step]) * min(abs(step) / size, 1.0)


def _if_flat(axis: SharedAxis, output: int, noise: LocalNoise) -> SharedProbing[MeasuredSlope | None]:
    """The slope of an output that does not clearly move, even over a wide step."""
    if _clearest_rise(axis, output, noise) > CLEAR:
        return None
    section = yield from _section(axis, output)
    wide = min(_WIDE * section.scale, REACH * max(section.room.values()))
    if max(map(abs, section.rises)) < wide:
        yield from _call_at(axis, [wide * REACH / _WIDE if wide == _WIDE * section.scale else wide])
        section = yield from _section(axis, output)
    rows = [row for sides in (BOTH, BOTH[:1], BOTH[1:]) for row in Tableau(section, sides, noise).rows()]
    rows = [row for row in rows if row.step >= wide / 2 and row.step <= section.scale]
    if not rows or _clearest_rise(axis, output, noise) > CLEAR:
        return None
    row = min(rows, key=lambda row: row.slope_noise)
    # So small a change has no shape to extrapolate, and may all be bias.
    error = (row.signal + COVERAGE * math.sqrt(2) * row.noise) / row.step
    level = noise.at(section.cost)
    slope = PartialDerivative(row.slope, error, row.step, row.step, level, row.slope, row.slope, "ok")
    return MeasuredSlope(slope, section, noise)
