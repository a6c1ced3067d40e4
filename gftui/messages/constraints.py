"""What is said of constraints: which bind, what each costs, and which are not met."""

import math
from collections.abc import Sequence

from core.model.constraints import Standing
from core.model.notation import number
from core.model.result import Result

_MOST_NAMED = 4  # in a sentence; the table has them all


def _listed(phrases: Sequence[str]) -> str:
    more = len(phrases) - _MOST_NAMED
    return "; ".join(phrases[:_MOST_NAMED]) + f"; and {more:,} more" * (more > 0)


def price(standing: Standing) -> str:
    """Of a constraint that binds. 'Improves' suits a maximum too."""
    rate = number(abs(standing.multiplier), 4)
    if math.isnan(standing.multiplier):
        return "f has no slope here to give its price"
    if not standing.multiplier:
        return "it costs nothing"
    if not standing.equality:
        return f"loosening it improves f by {rate} per unit"
    return (
        f"{'lowering' if standing.multiplier > 0 else 'raising'} its right side improves f by {rate} per unit"
    )


def state_of(standing: Standing) -> str:
    if not standing.met:
        return f"missed by {number(standing.violation, 3)}"
    if standing.binds:
        return f"binds: {price(standing)}"
    return (
        "met"
        if standing.equality or standing.slack <= 0
        else f"met, with {number(standing.slack, 3)} to spare"
    )


def missed(result: Result) -> str:
    return _listed([f"{each.constraint} is {state_of(each)}" for each in result.constraints if not each.met])


def constraint_note(result: Result) -> str:
    """A sentence to follow the verdict, with a space before it; or nothing, without constraints."""
    if not result.constraints:
        return ""
    if faults := missed(result):
        return f" At this point {faults}."
    if result.status != "converged" or not result.verdict.evidence:
        return " The point meets the constraints."
    binding = [f"{each.constraint} ({price(each)})" for each in result.constraints if each.binds]
    return f" Binding: {_listed(binding)}." if binding else " No constraint binds."
