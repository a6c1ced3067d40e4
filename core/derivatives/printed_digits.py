"""The rounding of printed outputs, read off their digits at no call."""

import math

import numpy as np

from core.derivatives.noise import ROUNDING
from core.model.arrays import Array, Mask

_MOST_DIGITS = 12  # outputs with more are taken to be whole doubles
_WHOLE = 1e-15  # relative: how nearly a decimal number is a multiple of its last digit, as a double


class PrintedDigits:
    """The most digits and decimals that any output has shown. Either may be what its format fixes."""

    def __init__(self) -> None:
        self.digits, self.decimals = 0, -math.inf

    def read(self, outputs: Array) -> None:
        """Of points that are not round, as columns. An output that stays the same shows nothing."""
        if self.digits > _MOST_DIGITS:
            return
        values = abs(outputs[(outputs != outputs[:, :1]).any(axis=1)])
        values = values[values > 0]
        exponents = np.floor(np.log10(values))
        if _is_longer(values, exponents, _MOST_DIGITS).any():
            self.digits = _MOST_DIGITS + 1
            return
        for digits in range(1, _MOST_DIGITS + 1):
            if not len(values):
                return
            self.digits = max(self.digits, digits)
            self.decimals = max(self.decimals, digits - 1 - exponents.min())
            longer = _is_longer(values, exponents, digits)
            values, exponents = values[longer], exponents[longer]

    def rounding(self, outputs: Array) -> Array | None:
        """The standard deviation that it gives each of these outputs, if they are rounded."""
        if not 0 < self.digits <= _MOST_DIGITS:
            return None
        last = np.maximum(np.floor(np.log10(abs(outputs))) + 1 - self.digits, -self.decimals)
        return np.asarray(ROUNDING * 10.0**last)


def _is_longer(values: Array, exponents: Array, digits: int) -> Mask:
    units = values * 10.0 ** (digits - 1 - exponents)
    return ~(abs(units - np.rint(units)) <= _WHOLE * units)
