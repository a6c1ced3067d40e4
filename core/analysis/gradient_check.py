"""Compare a hand-written gradient with the measured one, component by component."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.derivatives.constants import DISTINCT
from core.derivatives.gradient import Gradient
from core.derivatives.output_noise import sizes
from core.model.arrays import Array

Finding = Literal["right", "wrong", "kink", "unreliable", "imprecise"]  # the last three could not tell
Slip = Literal["no-number", "missing", "sign", "factor", "swapped"]

_OWN_ROUNDING = 1e-6  # relative: what the hand-written gradient may lose, in single precision for one
_RESOLUTION = 0.01  # of a slope: a check that would pass a larger mistake has not confirmed it
_ZERO_RESOLUTION = 1e-3  # the same for a slope of 0, of the largest change that a variable makes to f
_ZERO = 1e-13  # of that change: a slope that is 0 but for rounding, as cos(π/2) is
_LARGEST_FACTOR = 1000


@dataclass(frozen=True)
class Component:
    finding: Finding
    slip: Slip | None = None  # the likely mistake
    factor: float = math.nan  # given over measured
    partner: int = 0  # the component whose slope this one has


@np.errstate(all="ignore")
def compare(given: Array, measured: Gradient, x: Array) -> tuple[Component, ...]:
    # A forward difference's best step is 8^¼·(noise / curvature)^½, so it tells the curvature.
    curvatures = math.sqrt(8) * (measured.noise / measured.forward_delta) / measured.forward_delta
    changes = (abs(measured.value) + curvatures * sizes(x)) * sizes(x)
    largest = changes[np.array(measured.status) == "ok"].max(initial=0.0) / sizes(x)  # as a slope of each
    allowed = DISTINCT * measured.error + _OWN_ROUNDING * abs(measured.value)
    # At a kink the error bar spans both sides, and only what it has beyond them is doubt.
    allowed -= (DISTINCT - 1) * abs(measured.right - measured.left) / 2
    components = []
    for i, status in enumerate(measured.status):
        is_zero, gap = abs(given[i]) <= _ZERO * largest[i], abs(given[i] - measured.value[i])
        resolution = _ZERO_RESOLUTION * largest[i] if is_zero else _RESOLUTION * abs(given[i])
        agrees = gap <= allowed[i] or (is_zero and abs(measured.value[i]) <= allowed[i])
        if not math.isfinite(given[i]):
            components.append(Component("wrong", "no-number"))
        elif status != "unreliable" and not agrees:
            components.append(_mistake(i, given, measured.value, allowed))
        elif status != "ok":
            components.append(Component(status))
        else:
            components.append(Component("right" if allowed[i] <= resolution else "imprecise"))
    return tuple(components)


def _mistake(i: int, given: Array, slopes: Array, allowed: Array) -> Component:
    if not given[i]:
        return Component("wrong", "missing")
    is_clear, factor = allowed <= _RESOLUTION * abs(slopes), float(given[i] / slopes[i])
    if is_clear[i] and 1 / _LARGEST_FACTOR <= abs(factor) <= _LARGEST_FACTOR:
        whole = round(factor) if abs(factor) > 1 else 1 / round(1 / factor)
        # Any large factor is near a whole number, so the doubt must be well under their spacing.
        doubt = allowed[i] / abs(slopes[i])
        if abs(factor / whole - 1) <= doubt < _RESOLUTION / max(abs(whole), 1 / abs(whole)):
            return Component("wrong", "sign" if whole == -1 else "factor", whole)
    partners = np.flatnonzero(
        is_clear & (abs(given[i] - slopes) <= allowed) & (abs(given - slopes) > allowed)
    )
    return Component("wrong", "swapped", factor, int(partners[0])) if len(partners) else Component("wrong")
