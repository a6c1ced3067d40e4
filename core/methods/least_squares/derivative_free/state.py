"""What a fit of code knows: its point, the recent calls, their model, and the noise."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from core.derivatives.noise import pooled
from core.derivatives.printed_digits import PrintedDigits
from core.methods.least_squares.derivative_free.constants import CHANCE, TINY
from core.methods.least_squares.derivative_free.interpolation import Interpolation
from core.methods.least_squares.derivative_free.noise import (
    LINE,
    MeasuredNoise,
    noise_on_line,
)
from core.methods.solver import Task
from core.model.arrays import EPSILON, Array
from core.model.fit import Linearisation
from core.model.result import Step
from core.model.variables import within_room
from core.model.verdict import Evidence

_CALLS_PER_VARIABLE, _MORE_CALLS = 5, 6  # that the model rests on: a few Jacobians and the steps between
_MOST_SPARE_CALLS = 200  # beyond one Jacobian's, since the model's time grows as their cube
_TWIN = 256 * EPSILON  # relative: a call this near differs only by noise, even by noise that is a hash of x
_ARITHMETIC = 2 * EPSILON  # the rounding of a residual, relative to its terms
_LOUD = 2e3  # times that: noise which is more than arithmetic
_VANISHED = 32  # times that: residuals which are as good as 0
# Times the first residuals: a variable that does more, such as a date, is far from its origin.
_MOST_EFFECT = 100
# Times the slope: a model that has more is following the noise, and would shorten its probes.
_MOST_CURVATURE = 30
_LEAST_EFFECT = 0.1  # times the residuals: variables that have saturated do not hold the others to less
_LINES = (1.3e-3, 1.1e-2, 0.07)  # of the sizes: an adaptive solver's jumps may be this far apart
_ROUGHEST = 0.01  # of the slope: more than this, on a long line only, is shape too fine for that line
_SMOOTH_SHARE = 0.01  # of the roughest residual: what a cubic leaves of one that is smooth, at most
_NEWS = 3  # times the known noise: a measurement that changes the picture
_HIGHEST = 1e100  # of costs near 1 at the start: a call that is higher has as good as overflowed


class ResidualCall(NamedTuple):
    x: Array
    outputs: Array
    residual: Array
    cost: float  # infinite if it failed
    repeats: int = 1  # of which it is the mean


class FitState:
    """Points hold only the variables that the bounds leave free, and are rows. Residuals are in `unit`s."""

    def __init__(self, task: Task) -> None:
        self.task, self.evaluator, problem = task, task.evaluator, task.evaluator.problem
        assert problem.residuals_of and task.start_outputs is not None
        self._as_given, self._start_outputs = problem.residuals_of, task.start_outputs
        # Their fourth powers are taken, so residuals are kept near 1, by a power of 2 that rounds nothing.
        first = problem.residuals_of(task.start[:, None], task.start_outputs[:, None])
        self.unit = math.ldexp(0.5, math.frexp(abs(first).max() or 1.0)[1])
        self._first_norm = float(np.linalg.norm(first / self.unit))
        self.tolerance = task.tolerance / self.unit / self.unit
        self.free = self.evaluator.variables.lower < self.evaluator.variables.upper
        self.variables, self.n = self.evaluator.variables.subset(self.free), int(self.free.sum())
        spare = min((_CALLS_PER_VARIABLE - 1) * self.n + _MORE_CALLS, _MOST_SPARE_CALLS)
        self.recent = deque[ResidualCall](maxlen=self.n + spare)
        start = task.start[self.free]
        self.centre = self._made(start[None], task.start_outputs[:, None])[0]
        self._estimate(self.centre.residual)
        self.m = len(self.residual)
        # Each variable's rough size at the start, and the unit in which it is now stepped.
        self.widest = self.variables.upper - self.variables.lower  # less, if a probe shows a finer scale
        self.extent = self.size = np.minimum(np.where(start != 0, abs(start), 1.0), self.widest)
        self.jacobian = np.zeros((self.m, self.n))  # by the variables themselves, and not in those units
        self.curvature = math.sqrt(self.cost) or 1.0  # of the residuals, in those units
        self.digits, self.measured = PrintedDigits(), MeasuredNoise(self.m)
        self._signs = np.ones((2, len(task.start_outputs)))
        self._signs[1, ::2] = -1
        self.random = False  # whether calls at one point differ
        self.stepped = False  # whether the residuals stay exactly the same over a tiny move
        self.delta: Array | None = None
        self._refresh_noise()

    @property
    def x(self) -> Array:
        return self.centre.x

    def _estimate(self, residual: Array, variance: float = math.inf) -> None:
        """The residuals at x: those of its call, or the model's, which have less noise, of this variance."""
        self.residual, self.cost, self._model_variance = residual, float(residual.dot(residual)), variance

    @property
    def slope(self) -> float:
        """The norm of the Jacobian, in units of the sizes."""
        scaled = (self.jacobian * self.size).ravel("K")
        return math.sqrt(scaled.dot(scaled))

    def whole(self, points: Array) -> Array:
        """With the fixed variables put back."""
        if self.n == len(self.free):
            return points.copy()
        whole = np.tile(self.task.start, (*points.shape[:-1], 1))
        whole[..., self.free] = points
        return whole

    def _residuals_of(self, points: Array, outputs: Array) -> Array:
        return self._as_given(points, outputs) / self.unit

    def given(self, cost: float) -> float:
        """In the function's own units."""
        return cost * self.unit * self.unit

    def calls(self, points: Array, repeats: int = 1) -> list[ResidualCall]:
        """One batch. Points beyond the bounds are moved onto them."""
        points = self.variables.clip(points.T).T
        if repeats == 1:
            return self._made(points, self.evaluator.outputs(self.whole(points).T))
        outputs = self.evaluator.outputs(self.whole(points).repeat(repeats, axis=0).T)
        outputs = outputs.reshape(-1, len(points), repeats)
        return self._made(points, np.nansum(outputs, axis=2) / np.isfinite(outputs).sum(axis=2), repeats)

    def call(self, x: Array, repeats: int = 1) -> ResidualCall:
        return self.calls(x[None], repeats)[0]

    def _made(self, points: Array, outputs: Array, repeats: int = 1) -> list[ResidualCall]:
        residuals = self._residuals_of(self.whole(points).T, outputs).T
        costs = np.vecdot(residuals, residuals).tolist()
        return [
            ResidualCall(x, output, residual, cost if cost < _HIGHEST else math.inf, repeats)
            for x, output, residual, cost in zip(points, outputs.T, residuals, costs, strict=True)
        ]

    def remember(self, calls: list[ResidualCall]) -> None:
        self.recent.extend(call for call in calls if call.cost < math.inf)

    def fall_to(self, call: ResidualCall) -> float:
        """In cost. Noise adds its variance to a sum of squares, and less so where it has been averaged."""
        variance = self.total_noise * self.total_noise * self.random
        own = min(variance / self.centre.repeats, self._model_variance)
        return self.cost - own - (call.cost - variance / call.repeats)

    def move(self, call: ResidualCall) -> None:
        self._centre_on(call)
        delta = None
        if self.delta is not None:
            delta = np.full(len(self.free), np.nan)
            delta[self.free] = self.delta
        self.task.report(Step(self.whole(call.x), self.given(call.cost), delta))

    def _centre_on(self, call: ResidualCall) -> None:
        if self.recent and not any(other is self.centre for other in reversed(self.recent)):
            self.recent.append(self.centre)
        self.centre = call
        self._estimate(call.residual)
        self._refresh_noise()

    def settle(self) -> None:
        """Go by the calls at x itself, and not by the model."""
        self._centre_on(self.centre)

    def rescale(self, evenly: bool = True) -> None:
        """A variable is stepped in units of its extent, or less if it moves the residuals more than most."""
        extent = np.maximum(self.extent, np.minimum(abs(self.x), self.widest))
        effects = Linearisation(self.jacobian, self.residual).lengths * extent
        if len(seen := np.sort(effects[effects > 0])):
            usual = (seen[len(seen) // 2] + seen[(len(seen) - 1) // 2]) / 2
            usual = max(usual, _LEAST_EFFECT * math.sqrt(self.cost))
            most = _MOST_EFFECT * self._first_norm or usual
            self.size = extent * np.minimum((min(usual, most) if evenly else most) / effects, 1.0)

    def interpolate(self) -> Interpolation:
        calls = [centre := self.centre] + [call for call in self.recent if call is not centre]
        points, _, residuals, costs, repeats = zip(*calls, strict=True)
        noises: Array | float = self._rounding
        if self.measured.total:
            growth = self.measured.growth(np.sqrt(costs))
            noises = np.maximum(self.measured.total * growth / np.sqrt(repeats), noises)
        offsets = (np.array(points) - self.x) / self.size
        model = Interpolation(offsets, np.array(residuals), noises, self.curvature)
        if math.isfinite(model.curvature):
            self._estimate(model.residual, model.variance)
            self.jacobian = model.jacobian / self.size
            most = _MOST_CURVATURE * self.slope if self.is_noisy else math.inf
            self.curvature = max(min(model.curvature, most), self._rounding, TINY)
        return model

    def _refresh_noise(self) -> None:
        """`noise` has a standard deviation for each residual at x."""
        terms = abs(self.residual) + abs(self.jacobian).dot(np.maximum(abs(self.x), self.size))
        rounding = _ARITHMETIC * terms
        self._arithmetic = self._rounding = math.sqrt(rounding.dot(rounding))
        if (printed := self.digits.rounding(self.centre.outputs)) is not None:
            rounding = np.fmax(rounding, self._passed_on(printed))
            self._rounding = math.sqrt(rounding.dot(rounding))
        self.noise = rounding
        if self.measured.total:
            growth = self.measured.growth(math.sqrt(self.centre.cost))
            self.noise = np.maximum(rounding, self.measured.deviations * growth)
        squares, cross = self.noise * self.noise, self.noise * self.residual
        self.total_noise = math.sqrt(self.noise.dot(self.noise))
        self._noise_at_zero = math.sqrt(2 * squares.dot(squares))  # of the cost, where the residuals vanish
        self.cost_noise = math.hypot(2 * math.sqrt(cross.dot(cross)), self._noise_at_zero)

    def _passed_on(self, errors: Array) -> Array:
        """From the outputs to the residuals, at no call. With two sets of signs, errors seldom cancel."""
        outputs = (self.centre.outputs + self._signs * errors).T
        moved = self._residuals_of(self.whole(self.x)[:, None].repeat(2, axis=1), outputs)
        return np.asarray(np.maximum(*abs(moved.T - self.centre.residual)))

    def read_digits(self, calls: list[ResidualCall]) -> None:
        if worked := [call.outputs for call in calls if call.cost < math.inf]:
            self.digits.read(np.array([self.centre.outputs, *worked]).T)
        self._refresh_noise()

    @property
    def is_noisy(self) -> bool:
        return self.total_noise > _LOUD * self._arithmetic

    @property
    def is_lopsided(self) -> bool:
        """Whether the roughness is in a few residuals alone, as it is at their cusps."""
        deviations = self.measured.deviations
        lopsided = np.median(deviations) < _SMOOTH_SHARE * deviations.max()
        return bool(self.is_rough and not self.random and lopsided)

    @property
    def is_rough(self) -> bool:
        """Whether there is noise other than rounding."""
        return self.measured.total > 0 and not self.stepped

    @property
    def is_exact(self) -> bool:
        return math.sqrt(self.cost) <= _VANISHED * self._arithmetic or self.cost <= self.tolerance

    @property
    def has_vanished(self) -> bool:
        """Whether the residuals cannot be told from 0, below which no sum of squares goes."""
        chance = (self.total_noise * self.total_noise + CHANCE * self._noise_at_zero) / self.centre.repeats
        return self.is_exact or self.cost <= max(chance, self.cost_noise)

    def repeat(self, count: int) -> None:
        """Measure the noise from more calls at x, and average them."""
        offset = _TWIN * np.maximum(abs(self.x), self.size) * (not self.random)
        twins = self.calls(np.tile(self.x + within_room(offset, *self.variables.room(self.x)), (count, 1)))
        worked = [twin for twin in twins if twin.cost < math.inf]
        if len(worked) < 2 or self.centre.repeats == 1:
            worked.append(self.centre)
        if len(worked) < 2:
            return
        residuals = np.array([call.residual for call in worked])
        deviations = (residuals - residuals[0]).std(axis=0, ddof=1)
        self.measured.record(deviations, math.sqrt(self.centre.cost), len(worked) - 1)
        mean = self._made(
            self.x[None], np.mean([call.outputs for call in worked], axis=0)[:, None], len(worked)
        )
        self.recent = deque((call for call in self.recent if call is not self.centre), self.recent.maxlen)
        self.centre = mean[0]
        self._estimate(self.centre.residual)
        self._refresh_noise()

    def classify_noise(self) -> None:
        """Once the Jacobian shows how large the rounding of doubles is, which needs no measuring."""
        self._refresh_noise()
        is_loud = self.measured.total > _LOUD * self._arithmetic
        self.stepped = self.measured.level > 0 and not self.measured.total
        if is_loud:  # the twin may have seen only a hash of x, or a feature too narrow for the probes
            again = self.call(self.x)
            self.random = again.outputs.tolist() != self._start_outputs.tolist()
            self.remember([again] * self.random)
        if not self.random:
            self.measured = MeasuredNoise(self.m)
            self._refresh_noise()
            # Outputs that are rounded, and then have data taken off, no longer show their digits.
            if (is_loud or self.stepped) and not self.is_noisy:
                self.find_roughness()

    def update_noise(self, strictly: bool = False) -> None:
        """Measure it again, if the residuals have since changed much."""
        if not self.measured.total or self.measured.covers(math.sqrt(self.centre.cost), strictly):
            return
        if self.random:
            self.repeat(1)
        elif not self.find_roughness(known=self._rounding):
            self.measured = MeasuredNoise(self.m)
            self._refresh_noise()

    def find_roughness(self, lines: int = len(_LINES), known: float | None = None) -> bool:
        """Look for noise that repeated calls do not show, as from an ODE solver. True if there is news."""
        least = _NEWS * (self.total_noise if known is None else known)
        direction = self.size * self.task.rng.uniform(0.5, 1, self.n) * self.task.rng.choice([-1, 1], self.n)
        on_stairs, roughness = self.stepped and least <= _NEWS * self._rounding, None
        for index, length in enumerate(_LINES):
            if index >= lines and roughness is None:
                break
            found = self._noise_along(length * direction, least)
            if (
                found is not None
                and index
                and not on_stairs
                and np.linalg.norm(found) > _ROUGHEST * self.slope
            ):
                break
            # A lone kink or jump crosses only one of two opposite lines. Stairs are everywhere.
            if found is not None and not on_stairs:
                other = self._noise_along(-length * direction, least)
                found = other if other is None or other @ other < found @ found else found
            if found is not None:  # a longer line may meet larger jumps
                roughness, least = found, _NEWS * float(np.linalg.norm(found))
            if roughness is not None and (on_stairs or found is None):
                break
        if roughness is None:
            return False
        unmoved = roughness.max() * self.stepped  # a residual may have stayed on one stair
        self.measured.record(np.where(roughness > 0, roughness, unmoved), math.sqrt(self.centre.cost))
        self.curvature = self.slope or 1.0
        self._refresh_noise()
        return True

    def find_jitter(self, step: Array) -> bool:
        """Look for noise along a step that hardly moves the residuals, where no shape hides it."""
        least = _NEWS * self.total_noise
        if (ahead := self._noise_along(step, least)) is None:
            return False
        if (behind := self._noise_along(-step, least)) is None:  # a lone kink or jump
            return False
        self.measured.record(pooled(ahead, behind), math.sqrt(self.centre.cost))
        self._refresh_noise()
        return True

    def _noise_along(self, step: Array, least: float) -> Array | None:
        calls = self.calls(self.x + LINE[:, None] * within_room(step, *self.variables.room(self.x)))
        worked = np.array([call.cost < math.inf for call in calls])
        found = noise_on_line(LINE[worked], np.array([call.residual for call in calls])[worked])
        return found if found is not None and np.linalg.norm(found) > least else None

    def evidence(self, jacobian: Array | None = None) -> Evidence:
        """`jacobian` is given where it has been measured well enough for standard errors."""
        whole = np.full((self.m, len(self.free)), np.nan)
        if jacobian is not None:
            whole[:, self.free], whole[:, ~self.free] = jacobian, 0.0
        noise = self.given(self.cost_noise) if self.is_noisy else 0.0
        local = Linearisation(whole * self.unit, self.centre.residual * self.unit)
        cost = self.given(self.centre.cost)
        return Evidence(self.whole(self.x), cost, noise=noise, random=self.random, local=local)
