"""Constraints, and how a point stands to them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, OfOutputs


@dataclass(frozen=True)
class Constraint:
    """slack ≥ 0, or slack = 0. The slack is the side that should be greater minus the other.

    For an equality it is the left side minus the right.
    """

    text: str
    slack: OfOutputs = field(compare=False)
    equality: bool = False
    uses_outputs: bool = False  # otherwise it takes no call, and its outputs may be empty
    linear: bool = False  # in the variables, as far as is known

    def __str__(self) -> str:
        return self.text

    def of(self, values: Callable[[Array], Array]) -> "Constraint":
        """In other coordinates, from which `values` gives the variables."""
        return replace(self, slack=lambda points, outputs: self.slack(values(points), outputs), linear=False)


class Standing(NamedTuple):
    """A constraint at one point."""

    constraint: str
    equality: bool
    slack: float
    violation: float
    met: bool  # within the noise, or a rounding error
    binds: bool = False
    # At a minimum, the rate at which the cost falls as an inequality is loosened, or as the right side of an
    # equality is lowered.
    multiplier: float = math.nan


def one_by_one(constraints: Sequence[Constraint], points: Array, outputs: Array) -> tuple[Constraint, ...]:
    """A constraint on a list of outputs is one for each entry. These points show how many there are."""

    def entry(whole: Constraint, i: int) -> Constraint:
        return replace(whole, text=f"{whole} (entry {i})", slack=lambda *given: whole.slack(*given)[i])

    single = list[Constraint]()
    for constraint in constraints:
        values = constraint.slack(points, outputs)
        is_list = values.ndim == points.ndim
        single += [entry(constraint, i) for i in range(len(values))] if is_list else [constraint]
    return tuple(single)


def slacks(constraints: Sequence[Constraint], points: Array, outputs: Array | None = None) -> Array:
    """Of shape (constraints, ...). Without the outputs, those that use them are NaN."""
    values = np.full((len(constraints), *points.shape[1:]), np.nan)
    for row, constraint in enumerate(constraints):
        if outputs is not None or not constraint.uses_outputs:
            values[row] = constraint.slack(points, points[:0] if outputs is None else outputs)
    return values


def violations(constraints: Sequence[Constraint], values: Array) -> Array:
    """By how much these slacks miss, in each constraint's own unit."""
    equality = np.array([constraint.equality for constraint in constraints], bool)
    return np.where(equality, abs(values.T), np.maximum(-values.T, 0)).T + 0.0


def standings(
    constraints: Sequence[Constraint], values: Array, tolerances: Array | float = 0.0
) -> tuple[Standing, ...]:
    missed = violations(constraints, values)
    columns = values.tolist(), missed.tolist(), (missed <= tolerances).tolist()
    return tuple(map(Standing, map(str, constraints), [each.equality for each in constraints], *columns))


def worst_violation(standings: Sequence[Standing]) -> float:
    return float(np.max([standing.violation for standing in standings], initial=0.0))
