"""Seeds for a function that takes one: common random numbers within a difference, and new ones elsewhere.

A call gets a seed of its own, so a method sees ordinary noise round the mean over all seeds, and no verdict
rests on one sample. Only within `common` do calls share a seed, whose luck then cancels in their difference.

A seed follows from the run's seed, the point, and how often that point has been given one. So it does not
depend on the order of calls, and a resumed run asks for the seeds that its journal has.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b

from core.model.arrays import Array

SEED_NAME = "seed"
_LARGEST = 2**31 - 2  # seeds run from 1 to this, which suits 32-bit integers and Lehmer's generators

# How many differences are being taken, and their seeds once these are drawn.
_common: ContextVar[tuple[int, list[int]]] = ContextVar("common")


class Seeds:
    def __init__(self) -> None:
        self.base = 0
        self._drawn = Counter[bytes]()

    def of(self, points: Array) -> list[int]:
        """For points as rows."""
        count, shared = _common.get((0, []))
        if not count or len(points) % count:
            return list(map(self._new, points))
        shared[:] = shared or map(self._new, points[:count])
        return shared * (len(points) // count)

    @contextmanager
    def common(self, differences: int) -> Iterator[None]:
        """In each batch of the block, points i, i + differences, … are the probes of difference i."""
        token = _common.set((differences, []))
        try:
            yield
        finally:
            _common.reset(token)

    def start_again(self) -> None:
        self._drawn.clear()

    def _new(self, point: Array) -> int:
        key = blake2b(b"%d:" % self.base + point.tobytes(), digest_size=16).digest()
        self._drawn[key] += 1
        return 1 + int.from_bytes(blake2b(key + b"%d" % self._drawn[key], digest_size=8).digest()) % _LARGEST
