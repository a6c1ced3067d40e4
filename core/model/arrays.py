"""The arrays of `core`.

Points are columns. An array of points has shape (n, ...), so that `x[0]` is the first coordinate of all
of them, and their costs have shape (...). A cost is NaN where the function has no value, and never shares
memory with its points. Callers silence numpy's floating-point warnings, once, around their own loop.
"""

import sys
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Cost = Callable[[Array], Array]
OfOutputs = Callable[[Array, Array], Array]  # of points, and of their outputs, of shape (m, ...)

EPSILON = sys.float_info.epsilon
COST_ROUNDING = 64 * EPSILON  # relative: a cost that is lower by less is the same cost
MAX_BATCH = 1 << 22  # coordinates in one batch of probes: 32 MB
_UNROLLED = 8  # from this many terms on, numpy adds up a contiguous axis in another order than a strided one


def memory_order(n: int) -> Literal["C", "F"]:
    """numpy is quick along a long contiguous axis: the runs when n is small, else the coordinates.

    A lone run's coordinates are always contiguous, so a batch's must be too wherever that changes rounding.
    """
    return "C" if n < _UNROLLED else "F"


def sum_of_squares(terms: Array, axis: int = 0) -> Array:
    """Over coordinates. A dot product is quicker, but rounds alike in every batch only on contiguous ones."""
    if terms.shape[axis] <= _UNROLLED:
        return np.asarray(np.square(terms).sum(axis=axis))
    rows = terms.T if terms.ndim == 2 and axis == 0 else np.moveaxis(terms, axis, -1)  # which is slow
    return np.asarray(np.vecdot(rows.conj(), rows))  # vecdot would conjugate a complex step


def singular_directions(matrix: Array) -> tuple[Array, Array]:
    """A singular value and a direction, as a row, for each column, however few rows there are."""
    rows, columns = matrix.shape
    padded = np.vstack([matrix, np.zeros((max(columns - rows, 0), columns))])
    _, singular, directions = np.linalg.svd(padded, full_matrices=False)
    return singular, directions


def continued_abs(x: Array) -> Array:
    """|x|, in a form that keeps the slope that a complex step carries."""
    return x * np.sign(x.real)
