"""A batch of points on its way through a black box."""

from collections import deque
from dataclasses import dataclass, field
from math import inf, nan
from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, Rows


class Piece(NamedTuple):
    """Points of a batch, by position, that are averaged over the same samples."""

    where: Rows
    batch: Rows | None


@dataclass
class Work:
    points: Array  # as rows
    costs: Array
    outputs: Array  # all of them, as rows
    first_call: int
    epoch: int
    seeds: list[int]  # none, or one for each point
    todo: deque[Piece] = field(default_factory=deque)
    overlapped: list[Piece] = field(default_factory=list)  # requests that were under way beside others
    max_repeated: float = inf  # the count of `repeated` at which the budget has no room for more

    def seed(self, i: int) -> int | None:
        return self.seeds[i] if self.seeds else None

    def seeds_of(self, where: Rows) -> tuple[int, ...]:
        return tuple(self.seeds[i] for i in where) if self.seeds else ()

    def store(self, where: Rows, costs: list[float], outputs: list[float]) -> None:
        rows = np.reshape(outputs, (len(where), -1))
        if rows.shape[1] != self.outputs.shape[1]:  # the first call has shown how many there are
            self.outputs = np.full((len(self.points), rows.shape[1]), nan)
        self.costs[where], self.outputs[where] = costs, rows
