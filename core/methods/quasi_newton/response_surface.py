"""Under heavy noise, a trust-region method on a quadratic that is fitted to many calls.

Single costs cannot be compared, and over a difference's length no slope shows. So calls are spread over an
ellipsoid, which grows or shrinks until the fitted cost rises by a few deviations of the noise in every
direction. This is the response-surface method of Box and Wilson (1951), J. R. Stat. Soc. B 13.
"""

import math
from dataclasses import replace

import numpy as np

from core.methods.quasi_newton.bfgs import ALL, FactoredBFGS
from core.methods.quasi_newton.differences import JUMP, SIGNAL_TO_NOISE
from core.methods.quasi_newton.regression import Quadratic, effects, fit_quadratic, term_count
from core.methods.quasi_newton.state import SIGNIFICANT, VISIBLE, SearchState
from core.model.arrays import Array, Mask
from core.model.errors import OutOfBudget
from core.model.verdict import Evidence

_MAX_VARIABLES = 20  # a quadratic in more has too many terms for the budget
_HEAVY = 3e-3  # noise, as a share of the cost or of its decrease
_SLIGHT, _SLIGHT_IF_DEFINITE = 1e-6, 1e-4  # of the decrease: less is left to the Hessian and to averaging
_LONG_PROBE = 0.1  # of the variables' sizes: differences this long are no longer local
_LEAST_BATCH, _BATCH_SHARE = 16, 0.25  # calls a round; and near a minimum, of those already in the region
_LEAST_REPEATS, _REPEAT_SHARE = 4, 0.15  # calls a round at the centre, which tell noise from lack of fit
_RISE, _FINAL_RISE = 8.0, 2.0  # deviations at the region's edge: times (n + 2)/√calls; and enough to stop
_LEAST_RISE = 0.5  # by which so many calls have supported no verdict that more will not
_MOST_ROUNDS = 100  # in which the calls so far are doubled, since every round goes through them all
_OVERLAP = 1.25  # radii within which earlier calls still count
_MAX_RESIZE = 2.0  # of an axis of the region in one round, since one fit may mislead
_WIDEST, _WIDEST_BOUNDED = 30, 300  # of a variable's size, where the cost is flat
_NARROWEST = 1e-13  # of that size: below it, the rounding of x blurs the region
_LARGEST = 1e303  # of a cost or a width: sums of larger ones overflow
_FLAT = 0.25  # of the rise aimed at: a direction with less has not shown its curvature
_MISFIT, _POOR_FIT = 1.5, 2.5  # residuals over noise: more than chance gives; too much for a verdict
_CEILING = 10  # times the rise aimed at: higher costs are cut to this, so that a steep side does not rule
_SUPPORTED = 0.5  # deviations: the most that a fit may leave to gain at a minimum, with its errors
_SETTLED, _MEMORY = 0.1, 3  # and the most that the steps of the last so many rounds may have gained
_ERRORS = 2  # standard errors that a slope or a curvature is allowed
_RESERVE = 3  # calls per variable that are left for the walk along a valley
_BLOCKED_ROUNDS = 8  # in a row whose step fails, before the search ends at that wall


def noise_is_heavy(state: SearchState, definite: bool) -> bool:
    """Whether it is random, and a fair share of the cost or of all that the search has gained."""
    noise, level = state.noise, abs(state.cost)
    slight = noise < (_SLIGHT_IF_DEFINITE if definite else _SLIGHT) * state.decrease
    if slight or not state.noise_estimator.random or state.n > _MAX_VARIABLES:
        return False
    probe = math.sqrt(SIGNAL_TO_NOISE * noise) * float(state.model.lengths(state.size).max())
    of_cost = _HEAVY * level < noise < level / VISIBLE  # a cost that is 0 within the noise is no yardstick
    return of_cost or (noise > _HEAVY * state.decrease and probe > _LONG_PROBE)


class ResponseSurface:
    """The region is x + u·axes for ‖u‖ ≤ 1, within the bounds."""

    def __init__(self, state: SearchState) -> None:
        self.state, self.noise = state, state.noise
        self.size = np.maximum(state.size, np.abs(state.objective.start))
        self.sized_at = state.cost
        self.batch = max(2 * term_count(state.n), _LEAST_BATCH)
        self.count = self.batch  # of the calls that the latest fit used
        lengths = np.minimum(math.sqrt(2 * self.rise), 1 / state.model.lengths(self.size))
        self.axes = lengths[:, None] * state.model.rows(ALL)
        # A variable that has come to 0, as at a bound, has lost its size, and that has kept its probes short.
        cramped = self.widths > _LONG_PROBE * state.size
        self.axes *= np.maximum(cramped * _LONG_PROBE * self.size / self.widths, 1)
        self.points, self.costs = np.empty((0, state.n)), np.empty(0)
        self.centres: list[Array] = []
        self.scatter, self.freedom = state.noise, float(_LEAST_REPEATS)  # the deviation among repeats
        self.blocked = 0
        self.borne_out = False  # whether the latest repeats agreed with the fit

    @property
    def deviations(self) -> float:
        """The rise aimed at. More calls can measure a smaller one, on which a quadratic errs less."""
        return _RISE * (self.state.n + 2) / math.sqrt(self.count)

    @property
    def rise(self) -> float:
        return self.deviations * self.noise

    @property
    def widest(self) -> Array:
        ranges = self.state.variables.upper - self.state.variables.lower
        sizes = np.where(np.isfinite(ranges), _WIDEST_BOUNDED, _WIDEST)
        widest: Array = np.minimum(ranges, sizes * self.size)
        return widest

    @property
    def widths(self) -> Array:
        """How far the region reaches in each variable."""
        widths: Array = np.hypot.reduce(self.axes, axis=0, initial=0.0)
        return widths

    @property
    def inverse(self) -> Array:
        """From offsets to u. Along a direction that rounding has lost, u is 0."""
        widths = self.widths
        inverse: Array = np.linalg.pinv(self.axes / widths) / widths[:, None]
        return inverse

    @property
    def model(self) -> FactoredBFGS:
        """The region's axes, each at a curvature of 1. A variable on a bound has an axis of its own."""
        model = FactoredBFGS(self.axes / math.sqrt(2 * self.rise))
        if (held := self.state.variables.on_bound(self.state.x)).any():
            model.isolate(held)
        return model

    def run(self, suspects: Mask) -> Evidence | None:
        """`suspects` are the variables in which single probes have shown no effect.

        None if the noise has faded on the way down, so that differences serve again.
        """
        state, supported = self.state, False
        while not (supported and self.deviations <= _FINAL_RISE):
            if self.noise < _SLIGHT * state.decrease:
                return None
            lost = not ((widths := self.widths) > _NARROWEST * state.size).all() or widths.max() > _LARGEST
            if self.blocked >= _BLOCKED_ROUNDS or self.deviations < _LEAST_RISE or lost:
                return replace(state.evidence(), finished=True, walled=self.blocked > 0)
            calls = max(
                self.batch, int(_BATCH_SHARE * self.count) * supported, len(self.costs) // _MOST_ROUNDS
            )
            repeats = max(_LEAST_REPEATS, int(_REPEAT_SHARE * calls))
            calls = min(calls, state.evaluator.left - repeats - _RESERVE * (state.n + 1))
            if calls < (self.batch // 2 if len(self.costs) else term_count(state.n) + state.n + 2):
                if supported:
                    break
                raise OutOfBudget
            self._sample(calls)
            supported = self._improve(repeats)
            state.report()
        idle = tuple(state.objective.free[self._idle(suspects)].tolist())
        return replace(state.evidence(), finished=True, stationary=True, idle=idle)

    def _sample(self, calls: int) -> None:
        """Opposite pairs, uniform in the region. Those beyond a bound go onto it, where a minimum may be."""
        state, pairs = self.state, calls // 2
        u = state.rng.standard_normal((pairs, state.n))
        u *= (state.rng.random(pairs) ** (1 / state.n) / np.linalg.norm(u, axis=1))[:, None]
        offsets = np.vstack([u, -u]) @ self.axes
        if state.variables.bounded:
            offsets = state.variables.clip((state.x + offsets).T).T - state.x
            offsets /= np.maximum(np.linalg.norm(offsets @ self.inverse, axis=1), 1)[:, None]
        self._call(state.x + offsets)

    def _call(self, points: Array) -> Array:
        """Keeps and returns the costs, less those of calls that fail or meet a penalty."""
        costs = self.state.objective.values(points)
        sound = (np.abs(costs) < _LARGEST) & (costs < self.state.cost + JUMP * self.noise)
        self.points, self.costs = np.vstack([self.points, points[sound]]), np.append(self.costs, costs[sound])
        return costs[sound]

    def _within(self, inverse: Array) -> tuple[Array, Array]:
        """The points that count, as u, and their costs."""
        u = (self.points - self.state.x) @ inverse
        inside = np.einsum("ij,ij->i", u, u) < _OVERLAP**2
        return u[inside], np.minimum(self.costs[inside], self.state.cost + _CEILING * self.rise)

    def _improve(self, repeats: int) -> bool:
        """Fit, step and reshape the region. True if the fit shows that the point is a minimum."""
        state, inverse = self.state, self.inverse
        u, costs = self._within(inverse)
        if len(costs) <= term_count(state.n) + 1:
            self.axes /= _MAX_RESIZE
            self.blocked += 1
            return False
        fit, self.count = fit_quadratic(u, costs), len(costs)
        self.noise = max(min(fit.residual, _MISFIT * self.scatter), self.noise / _MAX_RESIZE**2)
        misfit = fit.residual / max(self.scatter, self.noise / _MISFIT)
        curvatures, directions = np.linalg.eigh(fit.B)
        point, held = self._minimiser(fit, curvatures, directions, inverse)
        step = (point - state.x) @ inverse

        # The metric M of the next region: uᵀMu = 1 where the cost has risen as aimed, or the room runs out.
        limits = self._limits(fit.g + 2 * fit.B @ step, held)
        convex = directions * np.maximum(curvatures, 0) @ directions.T
        rises, principal = np.linalg.eigh(convex / self.rise + limits @ limits.T)
        self.centres = [*self.centres[1 - _MEMORY :], state.x]
        journey = (point - self.centres[0]) @ inverse
        settled = len(self.centres) == _MEMORY and journey @ convex @ journey < _SETTLED * self.noise
        supported = (
            settled
            and misfit < _POOR_FIT
            and self._is_enclosed(fit, rises, principal.T, limits)
            and self._is_lowest(fit, u, step)
        )

        factors = (np.maximum(rises, _MAX_RESIZE**-2) * max(misfit / _MISFIT, 1)) ** -0.5
        if not self._move(point, u, fit, inverse, repeats):
            factors = np.minimum(factors, 1) / _MAX_RESIZE
            supported = False
        self.axes = (principal * np.maximum(factors, 1 / _MAX_RESIZE)).T @ self.axes
        state.noise, state.delta = self.noise, self.widths
        return bool(supported and self.borne_out and not self.blocked)

    def _minimiser(
        self, fit: Quadratic, curvatures: Array, directions: Array, inverse: Array
    ) -> tuple[Array, Mask]:
        """The lowest point of the fit, made convex, in the region; and the variables that a bound holds."""
        state, variables = self.state, self.state.variables
        slopes, least = fit.g @ directions, _FLAT * self.rise
        # Chance is not to carry the point along a direction in which nothing changes.
        slopes[(np.abs(curvatures) < least) & (np.abs(slopes) < _ERRORS * fit.slope_errors(directions.T))] = 0
        roots = np.sqrt(np.maximum(curvatures, least) / least)
        target = -slopes / (2 * least * roots)
        point = state.x + (target / roots) @ directions.T @ self.axes
        held = np.zeros(state.n, dtype=bool)
        if (variables.clip(point) != point).any():
            from scipy.optimize import lsq_linear  # takes longer to import than most runs do

            widths = self.widths
            above, below = variables.room(state.x)
            matrix = (widths[:, None] * inverse @ directions * roots).T
            found = lsq_linear(matrix, target, (-below / widths, above / widths), method="bvls")
            held, point = found.active_mask != 0, state.x + widths * found.x
            point[held] = np.where(found.active_mask < 0, variables.lower, variables.upper)[held]
        length = float(np.linalg.norm((point - state.x) @ inverse))
        if length > 1:
            return state.x + (point - state.x) / length, held & (point == state.x)
        return point, held

    def _limits(self, g: Array, held: Mask) -> Array:
        """Column i, times u, is 1 where variable i has used its room, or climbed enough from its bound."""
        state = self.state
        if state.cost < self.sized_at - SIGNIFICANT * self.noise:  # only descent may widen the region's reach
            self.size, self.sized_at = np.maximum(self.size, state.size), state.cost
        slopes = held * (self.inverse @ (g / self.rise)) if held.any() else 0.0
        limits: Array = self.axes * np.hypot(slopes, 1 / self.widest)
        return limits

    def _is_enclosed(self, fit: Quadratic, rises: Array, directions: Array, limits: Array) -> bool:
        """Whether each direction rises by more than the fit's error, or else has run out of room."""
        doubt = _ERRORS * fit.curvature_errors(directions) / self.rise
        return bool(np.maximum(rises - doubt, ((directions @ limits) ** 2).sum(axis=1)).min() > _FLAT)

    def _is_lowest(self, fit: Quadratic, u: Array, step: Array) -> bool:
        """Whether none of the points u can be much lower than the step's end, for all the fit's errors."""
        least = fit.at(u) - _ERRORS * fit.rise_errors(u, step)
        return bool(least.min() > fit.at(step) - _SUPPORTED * self.noise)

    def _move(self, point: Array, u: Array, fit: Quadratic, inverse: Array, repeats: int) -> bool:
        """Call the point several times, and go there unless it is significantly higher.

        If those calls fail, go to the point among `u` that the fit puts lowest, and so along the wall.
        """
        state = self.state
        costs = self._call(np.tile(point, (repeats, 1)))
        self.blocked = 0 if len(costs) else self.blocked + 1
        if self.blocked:
            fitted = fit.at(u)
            state.move(state.x + u[fitted.argmin()] @ self.axes, float(fitted.min()))
            return True
        mean, margin = float(costs.mean()), SIGNIFICANT * self.noise / math.sqrt(len(costs))
        if mean > state.cost + self.noise + margin:
            return False
        step = (point - state.x) @ inverse
        earlier = self.freedom / (1 + float(step @ step))  # the noise may differ from place to place
        self.freedom = earlier + len(costs) - 1
        self.scatter = math.hypot(math.sqrt(earlier) * self.scatter, *costs - mean) / math.sqrt(self.freedom)
        expected = float(fit.at(step))
        self.borne_out = abs(mean - expected) < margin / 2
        state.move(point, expected if self.borne_out else mean)
        return True

    def _idle(self, suspects: Mask) -> Mask:
        suspects = suspects | (self.state.delta > self.widest / _MAX_RESIZE)
        idle = suspects.copy()
        if idle.any():
            u, costs = self._within(self.inverse)
            idle[suspects] = effects(u @ self.axes / self.state.delta, costs, suspects) < VISIBLE
        return idle
