"""Round numbers: how they are written, and the series of them that tuning steps through."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from itertools import islice

RAISED = str.maketrans("0123456789−-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
DELTA_RUNGS = (1, 2, 5)
DELTA_FROM_AUTO = 1e-8  # where a key takes over from auto: about √ε, which suits a forward difference
ALPHA_RUNGS = (1, 1.5, 2, 3, 5, 7)


def written_digits(value: float) -> tuple[int, float]:
    """How many significant digits a finite value is written with, and the unit of the last."""
    _, digits, exponent = Decimal(repr(value)).normalize().as_tuple()
    return len(digits), 10.0 ** int(exponent)


def number(value: float, digits: int = 3) -> str:
    """0.0425, 1503, 2.78e-8. No zero stands in for a digit that was rounded away."""
    if 1 <= abs(value) < 1e5:
        digits = max(digits, len(str(int(abs(value)))))
    rounded, plain_digits = float(f"{value:.{digits}g}"), max(digits, 5)
    if value and math.isfinite(value) and not 1e-3 <= abs(rounded) < 10**plain_digits:
        return re.sub(r"\.?0*e\+?(-?)0*", r"e\1", f"{value:#.{digits - 1}e}")
    return f"{rounded + 0.0:.{plain_digits}g}"


def exactly(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return re.sub(r"e\+?(-?)0*", r"e\1", repr(float(value))).removesuffix(".0")


def point(names: Sequence[str], values: Iterable[float], digits: int = 6, most: int = 8) -> str:
    shown = [f"{name} = {number(value, digits)}" for name, value in zip(names[:most], values, strict=False)]
    return ", ".join(shown) + ", …" * (len(names) > most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Collection[object], most: int) -> str:
    """a, b, c; or a, b and 7 more."""
    more = f" and {len(items) - most:,} more" * (len(items) > most)
    return ", ".join(map(str, islice(items, most))) + more


def rows_listed(rows: Collection[int], most: int = 6) -> str:
    """row 4; rows 4, 9, 12; or the first of many."""
    return f"row{'s' * (len(rows) != 1)} {listed(rows, most)}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{number(seconds / size, 2)} {unit}"
    return f"{number(max(seconds, 0.1), 2)} s"


def ladder(rungs: Sequence[float], low: int, high: int) -> tuple[float, ...]:
    """From 10^low to 10^high, with the mantissas `rungs` in each decade."""
    return (*(float(f"{rung}e{power}") for power in range(low, high) for rung in rungs), float(f"1e{high}"))


def nearest_delta(value: float) -> float:
    """The round δ that is about the nearest."""
    return round_down(1.5 * value, DELTA_RUNGS)


def round_down(value: float, rungs: Sequence[float]) -> float:
    power = math.floor(math.log10(value))
    return max(rung for rung in ladder(rungs, power - 1, power + 1) if rung <= value * (1 + 1e-6))
