"""The inner loop: BFGS iterations, until the predicted decrease is one that noise would hide."""

import math

import numpy as np

from core.methods.quasi_newton import differences
from core.methods.quasi_newton.differences import LONGEST_PROBE, SIGNAL_TO_NOISE
from core.methods.quasi_newton.extrapolation import PathExtrapolation
from core.methods.quasi_newton.line_search import line_search
from core.methods.quasi_newton.ridges import CRAWL, advance_along_ridge
from core.methods.quasi_newton.scaling import USUAL_INTERVAL, initial_scaling
from core.methods.quasi_newton.state import VISIBLE, SearchState
from core.model.arrays import Array, Mask

_PATIENCE = 3  # iterations in a row without a decrease, since one or two may be the model's fault
_MAX_AGE = 8  # iterations between central differences, which cost double but correct the curvatures
_UNBOUNDED_COST, _UNBOUNDED_GROWTH = 1e100, 1e30  # times the start's: past any real scale, short of overflow
_SHORTEST_STEP = 0.01  # of the finest spacing; a shorter step is no progress
_FORWARD_SIGNAL = 4  # h² in deviations: h = 2√noise balances a forward difference's two errors
_FORWARD_SHARE, _CENTRAL_SHARE = 1e-12, 1e-8  # least h², of the last decrease, in case noise is underrated
_GRADIENT_SIGNAL = 8  # least ‖g‖², in units of its error's, that forward differences are trusted with
_WORTH_MEASURING = 1e-2  # noise, of a step's predicted decrease
_NOISE_DROP = 10  # a noise that proves this many times smaller calls for new curvatures
_KINK_EXCESS, _KINK_MEMORY = 3, 3  # sᵀy over what curvatures explain; central differences that remember it
_CUT_SHORT, _FIRST_LOOK = 0.5, 3  # of Newton's step; so many such, beyond n, may be a crawl along a ridge
_LOOK_SPACING = 3  # each look for a ridge costs calls, so the next waits this many times as long
_MANY_WALLS, _WALL_DECAY = 5, 0.25  # steps cut short, less this for each that is not: it crawls along an edge
_MIN_RESCALE, _MAX_RESCALE = 0.01, 10  # of a direction at one time, since one curvature may mislead


class Diverged(Exception):
    """The cost fell, or the point ran off, beyond any reasonable scale."""


def run_bfgs(state: SearchState, g: Array | None = None, ftol: float = 0) -> bool:
    """Iterate from the gradient g in the present model, or else from a fresh one. True if it ends at a wall.

    A decrease under `ftol` counts as none.
    """
    loop = _InnerLoop(state, g)
    loop.run(ftol)
    return loop.held is not None or loop.walls >= _MANY_WALLS


class _InnerLoop:
    def __init__(self, state: SearchState, g: Array | None) -> None:
        self.state = state
        self.held: Mask | None = None  # axes that lead into a wall, and so are left alone
        self.g = self._restart() if g is None else g
        self.variance = state.noise / (2 * SIGNAL_TO_NOISE)  # of each entry of g
        self.side = 1.0  # of the forward differences
        self.age = 0  # iterations since the last central differences
        self.walls = 0.0  # how many steps a wall has cut short, of late
        self.kinked = 0  # for how many more of those a kink counts as near

    def _restart(self) -> Array:
        found = initial_scaling(self.state)
        self.held = found.blocked if found.blocked.any() else None
        return found.slopes

    def run(self, ftol: float) -> None:
        state, estimator = self.state, self.state.noise_estimator
        path = PathExtrapolation(state)
        lowest = -_UNBOUNDED_COST * max(abs(state.start_cost), 1.0)
        stalls, restart_cost, short_steps, next_look = 0, math.inf, 0, _FIRST_LOOK + state.n
        while True:
            correcting, before = path.corrections, state.cost
            g = path.across(self.g) if correcting else self.g
            s, step = state.model.newton_step(g, state.x, state.variables)
            predicted = -float(self.g.dot(s))  # the decrease, to first order
            t, length, walled = line_search(state, step, -predicted)
            state.report()
            noise = state.noise
            # Noise can be overrated at no loss while it is far below a step's gain.
            harmless = noise < _WORTH_MEASURING * predicted * t and abs(state.cost) < abs(before)
            if not (estimator.model.covers(state.cost) or (harmless and not estimator.model.is_rounding)):
                state.measure_noise()
            cost = state.cost
            if cost < lowest or (not self.age and state.growth > _UNBOUNDED_GROWTH):
                raise Diverged
            self.walls = self.walls + 1 if walled else max(self.walls - _WALL_DECAY, 0)
            if self.walls >= _MANY_WALLS and self.held is None:
                path.end_trial()
                return
            short_steps += length < CRAWL and t < _CUT_SHORT
            if short_steps >= next_look and not correcting:
                next_look *= _LOOK_SPACING
                if advance_along_ridge(state):
                    path.end_trial()
                    return
            if walled and length < USUAL_INTERVAL * estimator.finest and cost < restart_cost - state.margin:
                path.end_trial()
                path, self.g = PathExtrapolation(state), self._restart()
                self.age, restart_cost = 0, state.cost
                continue
            state.settle_if_short()
            xtol, least = _SHORTEST_STEP * estimator.finest, max(VISIBLE * state.noise, ftol, state.ftol)
            progressed = before - cost > least and predicted * t > least and length > xtol
            stalls = 0 if progressed or correcting else stalls + 1
            stationary = not self.age and predicted < least
            if stalls >= (1 if stationary else _PATIENCE):
                path.end_trial()
                return
            jumped = path.advance()
            if stalls == 1 and not t:
                state.measure_noise()
            self.age += 1
            faint = predicted < _GRADIENT_SIGNAL * state.n * self.variance
            central = stalls > 0 or faint or state.noise < noise / _NOISE_DROP or self.age >= _MAX_AGE
            decrease, t = predicted * min(t, 1), 0.0 if jumped else t  # s = 0 skips the update
            self._update(s if t == 1 else s * t, decrease, central)

    def _update(self, s: Array, decrease: float, central: bool) -> None:
        """Measure the gradient after the step s, and update the model."""
        state, old_g, old_variance = self.state, self.g, self.variance
        signal, share = (SIGNAL_TO_NOISE, _CENTRAL_SHARE) if central else (_FORWARD_SIGNAL, _FORWARD_SHARE)
        h = math.sqrt(max(signal * state.noise, share * decrease))
        if self.held is None and (basis := differences.isolate_near_bounds(state, h)) is not None:
            old_g, s = basis @ old_g, np.linalg.lstsq(basis.T, s)[0].astype(float)
        if central:
            g, factors = self._rescale(s, old_g, h)
            old_g, s = old_g * factors, s / factors
        else:
            self.side = -self.side  # so that an error in f(x) does not bias every gradient the same way
            g = differences.forward_differences(state, self.side * h)
        if self.held is not None:
            g[self.held] = 0
        self.variance = (0.5 if central else 2) * (state.noise / h) ** 2
        y = g - old_g
        sy, s_norm = float(s.dot(y)), math.sqrt(s.dot(s))
        if s_norm * math.sqrt(self.variance + old_variance) < sy < math.inf:  # sᵀy > 0, beyond its error
            g = state.model.update(s, y, sy, s_norm, g)
        self.g = g

    def _rescale(self, s: Array, old_g: Array, h: float) -> tuple[Array, Array]:
        """Central differences, which also bring each curvature back to 1. Returns g and the factors."""
        state, self.age = self.state, 0
        lengths = state.model.lengths(state.size)
        found = differences.central_differences(state, np.minimum(LONGEST_PROBE / lengths, h))
        state.delta = state.model.deltas(found.offsets[0])
        # An sᵀy that the curvatures cannot explain comes from a kink, which the probes have missed.
        explained = (s * s).dot(np.abs(found.curvatures) + 2 * state.noise / (h * h))
        at_kink = s.dot(found.slopes - old_g) > _KINK_EXCESS * state.n * explained
        self.kinked = _KINK_MEMORY if at_kink else max(self.kinked - 1, 0)
        factors = differences.unit_curvature_factors(state, found, lengths)
        factors = np.minimum(np.maximum(factors, _MIN_RESCALE), 1 if self.kinked else _MAX_RESCALE)
        state.model.rescale(factors)
        return found.slopes * factors, factors
