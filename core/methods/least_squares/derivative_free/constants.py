"""The thresholds that the modules of a fit of code share. Each keeps its own at its top."""

from core.model.arrays import EPSILON

CHANCE = 3  # standard deviations within which something may be noise
SHORTEST_PROBE = 1e3 * EPSILON  # of a variable's value: the rounding of x leaves three digits of it
TINY = 1e-150  # keeps a quotient finite, and can still be squared
