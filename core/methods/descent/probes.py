"""Laying probes out in memory, as arrays of shape (n, probes, lanes). No mathematics happens here."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy import add, subtract  # on a few numbers, a fifth quicker than their operators

from core.derivatives.stencils import Stencil
from core.model.arrays import Array, Rows, memory_order

_CHUNK = 1 << 17  # numbers in one batch of probes, so that memory does not grow as n²
_AHEAD = 1 << 14  # numbers of directions that are scaled at once: what stays in cache
_FEW = 400  # coordinates in a batch, up to which broadcasting costs numpy thrice the arithmetic

Place = Callable[[Array, Array], Array]  # x and a step → the probes


def axis_offsets(moves: Sequence[Array], with_x: bool) -> Iterator[Array]:
    """Offsets from x, in batches: x itself if wanted, and then each axis with each of its moves."""
    n, lanes = moves[0].shape
    size = max(1, _CHUNK // (n * lanes * len(moves)))
    for first in range(0, n, size):
        axes, lead = np.arange(min(size, n - first)), int(with_x and not first)
        chunk = np.zeros((n, lead + len(moves) * len(axes), lanes), moves[0].dtype, memory_order(n))
        for place, move in enumerate(moves):
            chunk[first + axes, len(moves) * axes + lead + place] = move[first : first + len(axes)]
        yield chunk


def fit_in_one_batch(stencil: Stencil, n: int, lanes: int) -> bool:
    return n * n * lanes * len(stencil.moves) <= _CHUNK


def count_lanes(directions: Array, run_of_lane: Rows | slice) -> int:
    return directions.shape[-1] if isinstance(run_of_lane, slice) else len(run_of_lane)


def are_few(n: int, lanes: int) -> bool:
    """Whether copies are quicker than broadcasting."""
    return memory_order(n) == "C" and n * lanes <= _FEW


def direction_offsets(
    stencil: Stencil, directions: Array, run_of_lane: Rows | slice, lengths: Array, factors: Array
) -> tuple[Iterator[tuple[Array, Array]], Place]:
    """For each step in turn, u·length and u·factor; and how to get the probes from the first of those.

    `directions` has shape (steps, n, runs), and the two others broadcast against (steps, n, lanes).
    """
    n, offsets, order = directions.shape[1], stencil.offsets, memory_order(directions.shape[1])
    runs, lanes = directions.shape[2], count_lanes(directions, run_of_lane)
    few, size = are_few(n, lanes), max(1, _AHEAD // (n * lanes))
    # Lanes are in order of run, and numpy repeats thrice as fast as it gathers.
    lanes_of_run = np.bincount(np.arange(runs)[run_of_lane], minlength=runs)

    def scaled(part: slice) -> Iterator[tuple[Array, Array]]:
        u = directions[part]
        if not isinstance(run_of_lane, slice):
            u = u.repeat(lanes_of_run, axis=2) if order == "C" else u[:, :, run_of_lane]
        length, factor = (by[part] if by.ndim == 3 else by for by in (lengths, factors))
        steps = length * u
        return zip(np.stack([o * steps for o in offsets], axis=2) if few else steps, factor * u, strict=True)

    repeated = np.arange(n).repeat(len(offsets)).reshape(n, -1)
    probes = np.empty((n, len(offsets), lanes), order=order)
    slots = [(offset, probes[:, place]) for place, offset in enumerate(offsets)]

    def place_few(x: Array, steps: Array) -> Array:
        copies = x.take(repeated, 0)
        return add(copies, steps, copies)

    def place_many(x: Array, step: Array) -> Array:
        for offset, slot in slots:
            if offset:
                (add if offset > 0 else subtract)(x, step if abs(offset) == 1 else abs(offset) * step, slot)
            else:
                np.copyto(slot, x)
        return probes

    parts = (scaled(slice(first, first + size)) for first in range(0, len(directions), size))
    return chain.from_iterable(parts), place_few if few else place_many


def several_direction_offsets(
    stencil: Stencil, directions: Array, run_of_lane: Rows | slice, length: Array
) -> Iterator[tuple[Array, Array]]:
    """One step's directions, of shape (Q, n, runs), in batches for the lanes, each with its offsets from x.

    Those are x itself if it is probed, in the first batch only, and then each move along each direction.
    """
    (count, n, _), lanes = directions.shape, count_lanes(directions, run_of_lane)
    size = max(1, _CHUNK // (n * lanes * len(stencil.moves)))
    for first in range(0, count, size):
        u = directions[first : first + size][:, :, run_of_lane]
        steps = (length * u).transpose(1, 0, 2)
        lead = [np.zeros((n, 1, lanes))] * (stencil.probes_x and not first)
        yield u, np.concatenate([*lead, *(move * steps for move in stencil.moves)], axis=1)
