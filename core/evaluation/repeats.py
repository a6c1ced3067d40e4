"""Whether recorded values hold when their calls are repeated alone.

This is asked of a journal that is resumed, and of calls that were made side by side. A value that does
not come back at once may still be noise, which further repeats then measure.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import cycle, islice
from math import comb
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.model.arrays import Array, Rows
from core.model.errors import OutOfBudget
from core.model.notation import written_digits

if TYPE_CHECKING:
    from core.evaluation.journal import Entry

ROUNDING_UNITS = 64  # in the last place: a sum taken in another order is the same value
ROUNDING = ROUNDING_UNITS * float(np.finfo(float).eps)
FINE_DIGITS = 5  # with this many, a flicker of the last one is no change
COARSE_UNITS = 100  # of the last printed digit: noise below this can give equal values by chance
MOST_REPEATS = 8
CHECK_CALLS = MOST_REPEATS + 1  # enough to settle a tie
EQUAL_REPEATS = 3  # show that there is no noise, unless the values are so coarse as to agree by chance
COARSE_DENOMINATOR = 10_000  # counts, shares of a few thousand trials, and numbers with four decimals
FAILED_REPEATS = 3  # so that a function that fails by chance gets through
# In standard deviations of the repeats: near enough to stop early, and too far after all of them.
# Gaussian noise goes beyond FAR once in 7,000 (Student's t with 7 degrees of freedom).
NEAR, FAR = 4.0, 8.0
WITNESSES = 6  # other calls that are repeated too, to tell noise from a change
LEAST_SOUND = 4  # stored calls that must hold, before an odd one is taken for noise that has not shown itself
LAST_CALLS = 16  # of a journal: a run may have been ended before these were checked
CHANCE = 1e-3  # failures or odd values this unlikely to have spared every repeat have another cause
MOST_RETRIES = 24  # to show that, against noise which strikes only now and then
SPIKE_SPREAD = 2  # one jump of such noise accounts for others of up to this many times its size


class Call(NamedTuple):
    x: Array
    batch: Rows | None
    outputs: Array  # NaN if it failed
    seed: int | None = None

    @property
    def failed(self) -> bool:
        return bool(np.isnan(self.outputs[0]))

    @property
    def key(self) -> Hashable:
        return self.x.tobytes(), None if self.batch is None else self.batch.tobytes(), self.seed


CallAlone = Callable[[Call], Array]  # gives the outputs of a fresh call


class Mismatch(NamedTuple):
    call: Call
    repeat: Array


class Repeats:
    """Remembers the noise that repeats have shown."""

    def __init__(self) -> None:
        self._size: Array | float = 0.0  # of the largest outputs: a cost near 0 still rounds as its terms do
        self._noise: Array | float = 0.0  # the largest standard deviation seen at any point
        self._made = 0
        self.doubted = False  # whether an odd value has been let pass

    @property
    def noisy(self) -> bool:
        return bool(np.any(self._noise))

    def note_noise(self, calls: Iterable[Call]) -> None:
        """From the points that these calls repeat."""
        by_point: dict[object, list[Array]] = {}
        for call in calls:
            if not call.failed:
                by_point.setdefault(call.key, []).append(call.outputs)
        for outputs in by_point.values():
            if len(outputs) > 1:
                self._noise = np.maximum(self._noise, _deviation(outputs))

    def mismatch(
        self, calls: Sequence[Call], witnesses: Sequence[Call], call_alone: CallAlone, least_sound: int = 0
    ) -> Mismatch | None:
        """Calls that differ may be rare draws of the noise. So some witnesses are then repeated too, and
        the doubted calls again, until chance is ruled out or the noise shows itself.

        Noise that strikes seldom may not show itself at all. What is left is then a mismatch only if it is
        true of most calls, if fewer than `least_sound` agree, or if a call has given another's value.
        """
        doubts, agreed, earlier = list[Mismatch](), list[Call](), self._made

        def beyond_chance() -> bool:
            return _unlikely(len(doubts), len(doubts) + len(agreed), self._made - earlier)

        def telling() -> bool:
            too_few = bool(doubts) and len(agreed) < max(len(doubts), least_sound)
            return too_few or _has_anothers_value(doubts, agreed)

        def in_turn() -> Iterator[Call]:
            yield from calls
            yield from _nearest(witnesses, doubts[-1].call) if doubts else ()

        try:
            for call in in_turn():
                if beyond_chance():
                    break
                if (repeat := self._differing(call, call_alone)) is None:
                    agreed.append(call)
                # Calls that tie count once, since they may have been chosen for the same rare draw.
                elif not any(np.array_equal(call.outputs, doubt.call.outputs) for doubt in doubts):
                    doubts.append(Mismatch(call, repeat))
            for owner in [call for call in agreed if _has_anothers_value(doubts, [call])][:1]:
                outputs = call_alone(owner)  # it may have agreed only by the same rare draw
                self._noise = np.fmax(self._noise, _deviation([owner.outputs, outputs]))
            for retry in range(MOST_RETRIES + 1):
                lone = len(doubts) == 1 and agreed
                if not doubts or (lone and (self.noisy or np.isnan(doubts[0].repeat[0]))):
                    return None
                if beyond_chance():
                    break
                if not telling():
                    self.doubted = True
                    return None
                if retry < MOST_RETRIES:
                    left = self._unexplained(doubts, doubts[retry % len(doubts)], call_alone)
                    agreed += [doubt.call for doubt in doubts if all(doubt is not kept for kept in left)]
                    doubts = left
        except OutOfBudget:
            if not telling() or (len(doubts) == 1 and self.noisy):
                raise
        return doubts[0]

    def _unexplained(self, doubts: list[Mismatch], tried: Mismatch, call_alone: CallAlone) -> list[Mismatch]:
        """The doubts that remain after one more repeat of one of them."""
        outputs = call_alone(tried.call)
        self._made += 1
        if np.isnan(outputs[0]):
            return doubts
        if np.isnan(tried.repeat[0]):  # it had failed by chance
            return [doubt for doubt in doubts if doubt is not tried]
        self._noise = np.maximum(self._noise, _deviation([tried.repeat, outputs]))
        reach = SPIKE_SPREAD * abs(outputs - tried.repeat).max()
        return [doubt for doubt in doubts if not abs(doubt.call.outputs - doubt.repeat).max() <= reach]

    def _differing(self, call: Call, call_alone: CallAlone) -> Array | None:
        """A repeat, if the recorded outputs are beyond the scatter of the repeats."""
        repeats, failures = list[Array](), 0
        self._size = np.maximum(self._size, abs(call.outputs))
        while len(repeats) < MOST_REPEATS:
            outputs = call_alone(call)
            self._made += 1
            if np.isnan(outputs[0]):
                if (failures := failures + 1) >= FAILED_REPEATS + len(repeats):
                    return outputs
                continue
            repeats.append(outputs)
            deviation = _deviation(repeats)
            self._noise = np.maximum(self._noise, deviation)
            gap = abs(call.outputs - np.mean(repeats, axis=0)) - ROUNDING * self._size
            worst = int(np.argmax(gap - NEAR * deviation))
            then, now = float(call.outputs[worst]), float(outputs[worst])
            if gap[worst] <= NEAR * deviation[worst] or _flickers(then, now):
                return None
            if len(repeats) >= EQUAL_REPEATS and not (self.noisy or _coarse(then, now)):
                return outputs
        return None if (gap <= FAR * np.where(deviation > 0, deviation, self._noise)).all() else outputs


def _unlikely(odd: int, recorded: int, repeats: int) -> bool:
    """Fisher's exact test: whether chance would put all the odd results among the recorded calls."""
    return comb(recorded, odd) / comb(recorded + repeats, odd) < CHANCE


def _nearest(witnesses: Sequence[Call], doubted: Call) -> list[Call]:
    """A change shows in the calls nearby, and a value that was taken from another call is among its ties."""

    def distance(call: Call) -> tuple[bool, float]:
        return not np.array_equal(call.outputs, doubted.outputs), float(np.linalg.norm(call.x - doubted.x))

    return sorted(witnesses, key=distance)[:WITNESSES]


def _has_anothers_value(doubts: list[Mismatch], agreed: list[Call]) -> bool:
    """Whether a doubted call was recorded with what another call gives alone."""
    own = [call.outputs for call in agreed] + [doubt.repeat for doubt in doubts]
    return any(np.array_equal(doubt.call.outputs, outputs) for doubt in doubts for outputs in own)


def _deviation(outputs: list[Array]) -> Array:
    """Exactly 0 for equal values."""
    deviation: Array = np.std(np.subtract(outputs, outputs[0]), axis=0, ddof=len(outputs) > 1)
    return deviation


def _flickers(a: float, b: float) -> bool:
    """Whether they differ only in the last digit of many, or by the rounding of single precision."""
    counts, units = zip(written_digits(a), written_digits(b), strict=True)
    if min(counts) < FINE_DIGITS:
        return False
    with np.errstate(over="ignore"):
        single = all(float(np.float32(value)) == value for value in (a, b))
    allowed = ROUNDING_UNITS * float(np.finfo(np.float32).eps) * abs(a) if single else min(units)
    return abs(a - b) <= allowed + ROUNDING * abs(a)


def _coarse(a: float, b: float) -> bool:
    """Whether they may be draws from a few possible values."""
    fraction = float(Fraction(b).limit_denominator(COARSE_DENOMINATOR))
    unit = min(written_digits(a)[1], written_digits(b)[1])
    return abs(fraction - b) <= ROUNDING * abs(b) or abs(a - b) <= COARSE_UNITS * unit


def tied(calls: Iterable[Call]) -> list[Call]:
    """Two different calls with the same outputs, if there are any."""
    seen: dict[bytes, Call] = {}
    for call in calls:
        if not call.failed and (other := seen.setdefault(call.outputs.tobytes(), call)).key != call.key:
            return [other, call]
    return []


def stored_mismatch(
    entries: Sequence["Entry"], parallel: bool, repeats: Repeats, call_alone: CallAlone
) -> Mismatch | None:
    """Of a journal's first call and its lowest, on which the answer rests."""
    entries = [entry for entry in entries if not np.isnan(entry.outputs[0])]
    calls = [Call(entry.x, entry.batch, np.array(entry.outputs), entry.seed) for entry in entries]
    if not calls:
        return None
    repeats.note_noise(calls)
    others = sorted(
        (i for i, call in enumerate(calls) if call.key != calls[0].key), key=lambda i: entries[i].cost
    )
    suspects = [calls[0], *(calls[i] for i in others[:1])]
    numbers = [entry.call for entry in entries[-LAST_CALLS:]]
    if parallel or numbers != sorted(numbers):  # they were made side by side
        suspects += tied(calls[-LAST_CALLS:])
    witnesses = [calls[i] for i in others if all(calls[i] is not suspect for suspect in suspects)]
    return repeats.mismatch(suspects, witnesses, call_alone, LEAST_SOUND)


class ParallelCheck:
    """Looks for calls that disturb each other.

    A call that reads another's scratch file gives that one's value, or fails. So ties and failures are
    repeated alone, as is one call of the first batch. Noise hides ties, so it gets more such samples.
    """

    def __init__(self) -> None:
        self._batches = self._ties = self._calls = self._failures = 0
        self._fails_alone = False

    @property
    def begun(self) -> bool:
        return self._batches > 0

    def mismatch(self, calls: Sequence[Call], repeats: Repeats, call_alone: CallAlone) -> Mismatch | None:
        """Of one batch, in the order of asking."""
        sound, pair = [call for call in calls if not call.failed], tied(calls)
        self._batches += 1
        self._ties += bool(pair)
        # Ever more rarely, since symmetry and rounding make honest ties.
        if pair and self._ties.bit_count() == 1:
            suspects = pair
        else:
            sampled = self._batches == 1 or (
                (repeats.noisy or repeats.doubted) and self._batches.bit_count() == 1
            )
            suspects = sound[:1] if sampled else []
        witnesses = [call for call in sound if all(call is not suspect for suspect in suspects)]
        return repeats.mismatch(suspects, witnesses, call_alone) or self._failing_only_together(
            calls, call_alone
        )

    def _failing_only_together(self, calls: Sequence[Call], call_alone: CallAlone) -> Mismatch | None:
        """As opposed to a function that fails by chance."""
        failed = [call for call in calls if call.failed]
        self._calls += len(calls)
        self._failures += len(failed)
        if self._fails_alone or not failed:
            return None
        enough = (more for more in range(MOST_RETRIES + 1) if _unlikely(self._failures, self._calls, more))
        found = None
        for call in islice(cycle(failed), next(enough, 0)):
            found = Mismatch(call, call_alone(call))
            if np.isnan(found.repeat[0]):
                self._fails_alone = True
                return None
        return found
