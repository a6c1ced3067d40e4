"""Central differences along the Jacobian's principal directions, and the quadratic model of the cost.

Each direction is probed far enough for the cost to rise clear of its noise, so that a weakly determined
combination of the variables is measured as well as a strong one. In the coordinates u of the probes, the
cost is f + 2gᵀu + uᵀHu, with g = Aᵀr and H = AᵀA + Σ rᵢ∇²rᵢ for the first differences A.
"""

import math
from itertools import combinations

import numpy as np

from core.methods.least_squares.derivative_free.constants import CHANCE, SHORTEST_PROBE, TINY
from core.methods.least_squares.derivative_free.state import FitState, ResidualCall
from core.model.arrays import Array, Mask, singular_directions

_RISE = 1e-6  # of the cost, at a probe
_RISE_IN_NOISES = 200  # or of the cost's noise
_CHANGE_IN_NOISES = 100  # and the change in the residuals, over their noise
_SHORTEST = 1e-8  # of the sizes, where the residuals vanish and so set no length
_ONE_SIDED = 3.5  # the noise of a one-sided difference of second order, over that of a central one
_CHECKS, _CHECK_LENGTH = 3, 0.5  # calls that move along all directions at once, and how far along each
_MISFIT = 0.05  # of the rise: what a smooth cost may leave unexplained there; a kink leaves about 0.3
_UNSURE = 0.01  # of a curvature: its error, from terms of higher order
_SLIGHTLY_MIXED = 0.1  # of the least curvature: mixed terms that need no measuring
_SMOOTH_GROWTH = 3  # of a second difference whose step is doubled: between a kink's 2 and a parabola's 4
_LEAST_ERROR = 1e-4  # of a first difference, which has a third-order term even where it shows no bend
_WILD = 10  # a bend, over the size of the residuals and of their slopes
_RESOLUTION = 3e-3  # of the residuals and their slopes: an effect that may be called none
_FAINT = 1e-5  # of the largest slope: what an ODE solver with a tight tolerance may make of none
_RETRIES, _NUDGE = 3, 1e-9  # of a probe that fails; the share by which it is shortened, to be a new point


class Unusable(Exception):
    """A probe keeps failing, so that x is at the edge of where the function has a value."""


class Survey:
    def __init__(self, state: FitState, longest: float, repeats: int) -> None:
        """`longest` limits the probes, in units of the sizes. Each is the mean of `repeats` calls."""
        self.state, self.repeats, self.residual = state, repeats, state.centre.residual
        self.basis, self.one_sided, self.is_cut = self._directions(longest)  # a column for each direction
        self.calls: list[ResidualCall] = []
        second = np.where(self.one_sided, 2.0, -1.0)  # the first probe of each direction is at 1
        changes = self._changes(np.vstack([np.eye(state.n), np.diag(second)]))
        near, far = changes[: state.n].T, changes[state.n :].T / second
        self.bends = 2 * (far - near) / (second - 1)  # second differences
        self.differences = near - self.bends / 2
        self.lengths = np.linalg.norm(self.basis / state.size[:, None], axis=0)
        self.amplified = np.where(self.one_sided, _ONE_SIDED, 1.0) / math.sqrt(repeats)
        # A bound on the error of each first difference: noise, and a third-order term to suit the others.
        # Over many residuals the norm of the noise varies little, by about that of one of them.
        typical = np.linalg.norm(state.noise**2) / (state.total_noise + TINY)
        self.noises = self.amplified * (state.total_noise + (1 + math.sqrt(state.n)) * typical) + TINY
        self.bent = np.maximum(np.linalg.norm(self.bends, axis=0) - 2 * self.noises, 0.0)
        self.truncations = self.lengths * self.bent / 2
        self.errors = self.noises + self.truncations + _LEAST_ERROR * np.linalg.norm(self.differences, axis=0)
        self._moves_both_ways = np.minimum(*np.linalg.norm([near, far], axis=1)) > 2 * self.noises
        self.gradient = self.residual @ self.differences
        left, singular, _ = np.linalg.svd(self.differences / self.errors, full_matrices=False)
        self._range = left[:, singular > 1]
        # Just off a curved valley's floor, the cost seems to curve along it. So it is judged on the floor.
        along = self.residual @ self._range
        small = abs(along) < np.linalg.norm((self._range.T @ self.differences), axis=1)
        self._left_over = self.residual - self._range @ (along * small)
        self.second_order = np.diag(self._left_over @ self.bends)

    def _directions(self, longest: float) -> tuple[Array, Mask, bool]:
        """A variable beside a bound is probed alone, and inwards."""
        state, noise = self.state, self.state.total_noise / math.sqrt(self.repeats)
        cost_noise = state.cost_noise / math.sqrt(self.repeats)
        change = max(
            math.sqrt(max(_RISE * state.cost, _RISE_IN_NOISES * cost_noise)), _CHANGE_IN_NOISES * noise
        )
        jacobian = state.jacobian * state.size
        shortest = max(_SHORTEST, SHORTEST_PROBE * abs(state.x / state.size).max())
        ahead, behind = (room / state.size for room in state.variables.room(state.x))
        strengths, directions = np.linalg.norm(jacobian, axis=0), np.diag(np.where(ahead < behind, -1.0, 1.0))
        room = np.minimum(ahead, behind)
        inside = room > 2 * np.fmin(np.maximum(change / strengths, shortest), longest)
        if inside.any():
            strengths[inside], principal = singular_directions(jacobian[:, inside])
            directions[np.ix_(inside, inside)] = principal.T
        wanted = np.fmax(change / strengths, shortest)
        # Half the room, as two steps may be added.
        usable = np.where(inside, room, np.maximum(ahead, behind)) / 2
        fitting = (usable[:, None] / abs(directions)).min(axis=0)
        lengths = np.minimum(np.minimum(wanted, longest), fitting)
        return state.size[:, None] * directions * lengths, ~inside, bool((wanted > longest).any())

    def _changes(self, coordinates: Array) -> Array:
        """In the residuals, from one batch of calls."""
        points = self.state.x + coordinates @ self.basis.T
        calls = self.state.calls(points, self.repeats)
        for attempt in range(1, _RETRIES + 2):
            if not (failed := [i for i, call in enumerate(calls) if call.cost == math.inf]):
                break
            if attempt > _RETRIES:
                raise Unusable
            nudged = points[failed] + _NUDGE * attempt * (self.state.x - points[failed])
            for i, call in zip(failed, self.state.calls(nudged, self.repeats), strict=True):
                calls[i] = call
        self.calls += calls
        return np.asarray(np.array([call.residual for call in calls]) - self.residual)

    @property
    def is_wild(self) -> bool:
        """Whether a probe has gone so far that its residuals swamp those of the others."""
        return bool(self.bent.max() > _WILD * (self.state.slope + math.sqrt(self.state.cost)))

    @property
    def is_coarse(self) -> bool:
        """Whether the noise could hide a slope that matters, even from the longest probe."""
        hidden = (self.noises / self.lengths).min()
        return bool(hidden > _RESOLUTION * (self.state.slope + math.sqrt(self.state.cost)))

    @property
    def faint_probe(self) -> Array | None:
        """The step whose effect is the least, if noise too slight to have been noticed could explain it."""
        slopes = np.linalg.norm(self.differences, axis=0) / self.lengths
        return self.basis[:, slopes.argmin()] if slopes.min() < _FAINT * slopes.max() else None

    @property
    def is_straight(self) -> bool:
        """Whether even the longest probe shows no bend."""
        return not self.bent[self.lengths.argmax()]

    @property
    def jacobian(self) -> Array:
        return np.asarray(np.linalg.solve(self.basis.T, self.differences.T).T)

    @property
    def hessian(self) -> Array:
        """Where the residuals vanish, the cost also rises by any bend that other directions cannot undo."""
        if not self.state.has_vanished:
            return np.asarray(self.differences.T @ self.differences + self.second_order)
        lasting = self.bends - self._range @ (self._range.T @ self.bends)
        rises = self.differences.T @ self.differences + np.diag((lasting**2).sum(axis=0) / 4)
        return np.asarray(rises * np.outer(self._moves_both_ways, self._moves_both_ways))

    @property
    def slope_errors(self) -> Array:
        return np.asarray(CHANCE / 2 * self.amplified * self.state.cost_noise)

    @property
    def curvature_errors(self) -> Array:
        """For each direction, a curvature that cannot be told from none."""
        errors: Array = self.errors**2 + _UNSURE * abs(self.hessian.diagonal())
        if self.state.has_vanished:
            return errors
        noise = (CHANCE + math.sqrt(self.state.n)) * self.amplified * self.state.cost_noise
        # Along a curved valley the other directions undo the bend, but only as well as they are known.
        undone = _LEAST_ERROR * np.linalg.norm(self._left_over) * self.bent
        return np.asarray(errors + noise + undone + self.lengths**2 * abs(self.second_order.diagonal()))

    def complete(self, free: Mask) -> bool:
        """Measure the mixed terms among these directions, unless a few calls show them to be small.

        Returns whether the model then predicts those calls, as it does not across a kink or a jump.
        """
        state, count = self.state, int(free.sum())
        if not count:
            return True
        checks: Array = np.zeros((_CHECKS, state.n))
        checks[:, free] = _CHECK_LENGTH * state.task.rng.uniform(0.6, 1.4, (_CHECKS, count))
        checks *= np.where(self.one_sided, 1, state.task.rng.choice([-1, 1], checks.shape))
        steps = state.variables.clip((state.x + checks @ self.basis.T).T) - state.x[:, None]
        checks = np.linalg.solve(self.basis, steps).T.astype(float)
        beyond_linear = 2 * (self._changes(checks) - checks @ self.differences.T) @ self._left_over

        def misfit() -> float:
            return float(
                abs(beyond_linear - np.einsum("ki,ij,kj->k", checks, self.second_order, checks)).max()
            )

        # The misfit is about √2·length² times the norm of the mixed terms, so a saddle would give far more.
        weakest = np.linalg.eigvalsh(self.hessian[np.ix_(free, free)])[0]
        if misfit() < _SLIGHTLY_MIXED * _CHECK_LENGTH**2 * weakest:
            return True
        if pairs := list(combinations(np.flatnonzero(free), 2)):
            first, second = np.array(pairs).T
            alone = (self.differences + self.bends / 2).T
            mixed = (
                self._changes(np.eye(state.n)[first] + np.eye(state.n)[second]) - alone[first] - alone[second]
            )
            self.second_order[first, second] = self.second_order[second, first] = mixed @ self._left_over
        rise = float((checks**2 @ abs(self.hessian.diagonal())).max())
        noise = CHANCE * (1 + count / 2) * self.amplified[free].max() * state.cost_noise
        return bool(misfit() < _MISFIT * rise + noise)

    def has_kink(self, free: Mask) -> bool:
        """Whether a rise that is due to the bends, more than to the slopes, fails to grow as a square."""
        bent = self.second_order.diagonal()
        ruling = (
            free & ~self.one_sided & (bent > np.maximum(self.hessian.diagonal(), self.curvature_errors) / 2)
        )
        if not ruling.any():
            return False
        doubled = 2 * np.eye(self.state.n)[ruling]
        ahead, behind = np.split(self._changes(np.vstack([doubled, -doubled])) @ self._left_over, 2)
        return bool((ahead + behind < _SMOOTH_GROWTH * bent[ruling]).any())
