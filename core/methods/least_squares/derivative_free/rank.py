"""Which variables a measured matrix does not determine, given the errors of its columns."""

from typing import NamedTuple

import numpy as np

from core.model.arrays import Array, Mask, singular_directions


class Unseen(NamedTuple):
    directions: Array  # as columns, in the variables themselves
    involved: Mask  # the variables that move along them, by more than the errors explain
    idle: Mask  # those among them that have no effect even alone


def unseen(matrix: Array, errors: Array, basis: Array) -> Unseen:
    """`matrix` has a column for each direction in `basis`, and `errors` a bound on each one's norm."""
    count = len(errors)
    singular, right = singular_directions(matrix / errors)
    seen, directions = singular > 1, basis / errors @ right.T
    leakage = np.linalg.norm(directions[:, seen] / singular[seen], axis=1)
    shares = np.nan_to_num(np.linalg.norm(directions[:, ~seen], axis=1) / leakage)
    involved = shares > 1
    involved[np.argsort(-shares)[: (~seen).sum()]] = True  # however vague a direction is, something moves
    moving = basis.any(axis=1)
    axes = np.zeros((count, len(basis)))  # each variable's own axis, in the singular directions
    axes[:, moving] = right * errors @ np.linalg.inv(basis[moving])
    idle = np.linalg.norm(singular[:, None] * axes, axis=0) <= np.linalg.norm(axes, axis=0)
    idle |= involved.sum() == (~seen).sum()
    return Unseen(directions[:, ~seen] * involved[:, None], involved, idle & involved)


def truncated(jacobian: Array, found: Unseen) -> Array:
    """With its measured effect along the unseen directions made exactly 0, as an exact Jacobian's is."""
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths = np.where(found.idle | (lengths == 0), 1.0, lengths)
    scaled = np.where(found.idle, 0.0, jacobian / lengths)
    left = np.linalg.svd(found.directions * (lengths * ~found.idle)[:, None], full_matrices=False)[0]
    null = (
        left[:, : max(found.directions.shape[1] - found.idle.sum(), 0)]
        * (found.involved & ~found.idle)[:, None]
    )
    return np.asarray((scaled - scaled @ null @ null.T) * lengths)
