"""The outer loop: BFGS, then the checks for a minimum.

A check returns None if it finds a lower point, from which BFGS goes on. Otherwise it adds to the evidence.
"""

import math
from dataclasses import replace

import numpy as np

from core.derivatives.noise import FEW_POINTS, MANY_POINTS
from core.methods.quasi_newton.averaging import average_slopes
from core.methods.quasi_newton.axis_scan import AxisScan, pattern_move, scan_axes
from core.methods.quasi_newton.bfgs import BFGS, FactoredBFGS
from core.methods.quasi_newton.differences import SMALL_SHARE
from core.methods.quasi_newton.hessian_check import HessianCheck, Shape, check_hessian
from core.methods.quasi_newton.iteration import run_bfgs
from core.methods.quasi_newton.response_surface import ResponseSurface, noise_is_heavy
from core.methods.quasi_newton.ridges import (
    SINGULAR_GROWTH,
    curvature_jumps,
    kink_passes_for_noise,
    search_nonsmooth,
    started_on_pole,
)
from core.methods.quasi_newton.staircase import measure_or_descend
from core.methods.quasi_newton.state import NEGLIGIBLE, VISIBLE, Iterate, SearchState
from core.methods.quasi_newton.valley import follow_valley
from core.model.variables import within_room
from core.model.verdict import Evidence

_WORTH_A_STEP = 4  # deviations in −gᵀs, so two in the decrease that Newton's step predicts
_FAR_ABOVE = 100  # times the noise or its margin: beyond any error in measuring it
_SINGULAR_SHARE = 1e-4  # "noise" at a pole, of the whole change
_RUNAWAY = 1e12  # growth of the point, after which such noise is rounding on an endless slope
_WALLS = 2  # runs of BFGS that end at an edge; one may only have brushed it, beside a smooth minimum
_RESTARTS = 3  # that may end higher, before the search gives up
_PERTURBATION, _MAX_PERTURBATION = 1e5, 0.1  # finest spacings, to clear a kink; of the sizes, to stay local
# Calls per variable, as a rule: of a valley's walk, a restart with that walk, a scan, and another round.
_VALLEY_CALLS, _RESTART_CALLS, _SCAN_CALLS, _ROUND_CALLS = 6, 16, 6, 15
_RETURNED = 1e-4  # of a perturbation's rise: a restart that ends this near has come back
_WELL_WITHIN = 10  # and so has one that ends this many times nearer than the tolerance asks
_RESTART_FTOL = 1e-7  # of the rise: a restart's least decrease a step, so that it does not stop short


class OuterLoop:
    def __init__(self, state: SearchState) -> None:
        self.state = state
        self.misses = 0  # perturbed restarts that ended higher
        self.singular = False  # as the latest round began
        self.scan = AxisScan(False, False, np.zeros(state.n, dtype=bool))
        self.scanned_from: Iterate | None = None
        self.ripple_sought = False
        self.walls = 0  # runs of BFGS that have ended at an edge where f fails or jumps

    def run(self) -> Evidence:
        self._restart()
        while (evidence := self._round()) is None:
            pass
        return evidence

    def _restart(self) -> None:
        measure_or_descend(self.state)
        self.walls += run_bfgs(self.state)

    def _round(self) -> Evidence | None:
        state = self.state
        pooled = state.noise_estimator.random and not self._scan_is_stale()  # with the last round's, nearby
        state.measure_noise(FEW_POINTS if pooled else MANY_POINTS)
        before, self.singular = state.iterate, self._is_singular()
        if self.scanned_from is None and self._scan_finds_lower():  # first, as it costs less than a Hessian
            return None
        walled = self.walls >= _WALLS and not state.noise_estimator.random  # averaging comes first
        if walled or kink_passes_for_noise(state):
            return self._complete(search_nonsmooth(state, walled))
        hessian = check_hessian(state)
        if hessian.shape == "kinked":
            return self._complete(search_nonsmooth(state))
        # A copy, since steps that gain nothing still update the model, with noise.
        measured = state.model.copy() if isinstance(state.model, FactoredBFGS) else None
        definite = hessian.shape == "definite"
        s, _ = state.model.newton_step(hessian.slopes, state.x, state.variables)
        if state.cost < before.cost or -hessian.slopes.dot(s) > max(_WORTH_A_STEP * state.noise, state.ftol):
            self.walls += run_bfgs(state, hessian.slopes)
        if not definite and self._curvature_jumps():
            return self._complete(search_nonsmooth(state))
        if state.improves_on(before):
            return None
        if noise_is_heavy(state, definite):
            surface = ResponseSurface(state)
            fitted = surface.run(self.scan.idle)
            return fitted and self._along_valley(fitted, surface.model, "definite")
        if self._noise_matters(hessian) and self._averaging_calls_for_more(definite):
            return None
        if self.scan.ripple_suspected and self._smooth_over_ripple():
            return None
        nearby = replace(state.evidence(), stationary=True) if definite else None
        return self._complete(nearby, measured, hessian.shape)

    def _curvature_jumps(self) -> bool:
        """That matters under noise that hides a slope, but is too light for a fit."""
        state = self.state
        light = state.noise > state.negligible and not noise_is_heavy(state, False)
        return light and curvature_jumps(state)

    def _scan_finds_lower(self) -> bool:
        """Scan the axes, and start afresh from any lower point."""
        self.scan = scan_axes(self.state)
        self.scanned_from = None if self.scan.moved else self.state.iterate
        if self.scan.moved and not self._smooth_over_ripple():
            self._restart()
        return self.scan.moved

    def _noise_matters(self, hessian: HessianCheck) -> bool:
        state, estimator = self.state, self.state.noise_estimator
        if state.noise < NEGLIGIBLE * max(state.decrease, SMALL_SHARE * abs(state.cost)):
            return False
        return estimator.random or (state.decrease > 0 and (estimator.rounded or hessian.shape == "definite"))

    def _averaging_calls_for_more(self, definite: bool) -> bool:
        """Average, with calls left for the checks. A slight gain is followed up only if calls remain."""
        state = self.state
        each = (_VALLEY_CALLS if definite else _RESTART_CALLS) + _SCAN_CALLS * self._scan_is_stale()
        reserve = each * (state.n + 1)
        gain = average_slopes(state, reserve)
        affordable = state.evaluator.left - reserve > state.n**2 + _ROUND_CALLS * (state.n + 1)
        return gain > (state.noise if affordable else state.margin)

    def _scan_is_stale(self) -> bool:
        return self.scanned_from is None or self.state.improves_on(self.scanned_from)

    def _complete(
        self, nearby: Evidence | None, measured: BFGS | None = None, shape: Shape = "kinked"
    ) -> Evidence | None:
        """Add the long-range checks to what is known `nearby`, or else to what a perturbed restart shows."""
        state = self.state
        if nearby and nearby.singular:
            return nearby
        if self._scan_is_stale() and self._scan_finds_lower():
            return None
        if pattern_move(state):
            self._restart()
            return None
        idle = tuple(state.objective.free[self.scan.idle].tolist())
        if self.singular or self._is_singular() or started_on_pole(state):
            nearby = replace(state.evidence(), singular=True, unbounded=state.growth > _RUNAWAY)
        elif self.scan.idle.all():
            nearby = state.evidence()
        elif (nearby := nearby or self._perturbed_restart()) is None:
            return None
        elif not (nearby.stationary or nearby.walled or nearby.singular):
            self.misses += 1
            if self.misses < _RESTARTS:
                return None
        return self._along_valley(replace(nearby, finished=True, idle=idle), measured or state.model, shape)

    def _along_valley(self, nearby: Evidence, guide: BFGS, shape: Shape) -> Evidence | None:
        if not nearby.stationary or nearby.idle or nearby.walled or not isinstance(guide, FactoredBFGS):
            return nearby
        floor = follow_valley(self.state, guide, shape)
        if floor == "falls":
            self._restart()
            return None
        return replace(nearby, level=floor == "level")

    def _is_singular(self) -> bool:
        """Whether a function that was smooth at the start changes wildly over the shortest line here."""
        state, estimator = self.state, self.state.noise_estimator
        change = abs(state.start_cost - state.cost)
        wild = state.noise > max(_SINGULAR_SHARE * change, SINGULAR_GROWTH * estimator.first)
        return wild and change > 0 and not estimator.inexact

    def _perturbed_restart(self) -> Evidence | None:
        """Run BFGS from a random point nearby. At a minimum it comes back to the same cost.

        From a saddle, or a kink that only held up the iteration, it goes lower.
        """
        state = self.state
        origin, model, margin, decrease = state.iterate, state.model, state.margin, state.decrease
        visible = VISIBLE * state.noise
        radius = np.maximum(_PERTURBATION * state.noise_estimator.finest * state.size, state.delta)
        shift = np.minimum(radius, _MAX_PERTURBATION * state.size) * state.rng.uniform(-1, 1, state.n)
        if state.variables.bounded:
            shift = within_room(shift, *state.variables.room(state.x))
        # A shift that fails, or crosses a jump, is reversed and then shortened.
        jump = state.start_cost if decrease > _FAR_ABOVE * margin else math.inf
        for factor, ceiling in ((1, jump), (-1, jump), (0.1, jump), (-0.1, math.inf)):
            if (cost := state.objective.value(origin.x + factor * shift)) < ceiling:
                break
        else:
            return search_nonsmooth(state, walled=True)
        rise = min(abs(cost - origin.cost), SMALL_SHARE * decrease or math.inf)
        state.incumbents.append(origin)
        state.move(origin.x + factor * shift, cost)
        state.measure_noise()
        walled = run_bfgs(state, ftol=_RESTART_FTOL * min(rise, decrease))
        state.incumbents.pop()
        change = state.cost - origin.cost
        if change > -visible:
            state.move(*origin)
            state.model = model
        tolerance = max(margin, (1 if walled else _RETURNED) * rise, state.tolerance / _WELL_WITHIN)
        if change < -tolerance:
            return None
        if walled:
            return search_nonsmooth(state, walled=True)
        return replace(state.evidence(), stationary=change <= tolerance)

    def _smooth_over_ripple(self) -> bool:
        """If the function has a fine ripple, minimise once taking it for noise. True if it has."""
        state, estimator = self.state, self.state.noise_estimator
        if self.ripple_sought or estimator.random:
            return False
        self.ripple_sought = True
        if (spacing := estimator.ripple(state.x, state.random_line(), _FAR_ABOVE * state.noise)) is None:
            return False
        state.incumbents.append(state.iterate)
        finest, estimator.finest = estimator.finest, spacing
        self._restart()
        run_bfgs(state, check_hessian(state).slopes)
        average_slopes(state)
        estimator.finest = estimator.spacing = finest
        self._restart()
        state.move(*state.best())
        state.incumbents.pop()
        return True
