"""Batches of forward differences, of which the first also finds the variables' sizes."""

import math

import numpy as np

from core.methods.least_squares.derivative_free.constants import SHORTEST_PROBE
from core.methods.least_squares.derivative_free.state import FitState, ResidualCall
from core.model.arrays import Array
from core.model.variables import within_room

# Lengths are in units of the variables' sizes.
PROBE_SHARE = 1.037e-3  # of a step; not round, so that the outputs show all their digits
_PROBE_NOISES = 2.0  # times √(noise/curvature), which balances the two errors of a forward difference
_LONGEST_PROBE = 0.9713
_VISIBLE = 3  # times the noise: a change that a probe has shown
_RETRY, _RETRIES = 30.0, 9  # the factor by which a first probe that fails or shows nothing changes; how often
_FAINT = 1e-8  # of the residuals: a first probe that changes them less started far below its natural size
_GROSS = 0.03  # of the residuals: a first probe that changes them more is checked by a shorter one
_BENT = 0.01  # of the slope: a difference between the two that shows a scale far below the size
_CLEAR = 30  # times the noise: a change whose size can be relied on


class ForwardDifferences:
    def __init__(self, state: FitState) -> None:
        self.state = state
        self.side = -1.0  # of the probes, which alternates so that two batches make central differences

    @property
    def noise_length(self) -> float:
        return min(_PROBE_NOISES * math.sqrt(self.state.total_noise / self.state.curvature), _LONGEST_PROBE)

    def take(self, length: float) -> None:
        """With probes of this length, or longer if the noise needs it."""
        probes = self._probe(steps := self._steps(length))
        if (failed := np.array([probe.cost == math.inf for probe in probes.values()])).any():
            probes |= self._probe(-steps * failed)
        self.state.remember(list(probes.values()))
        self.state.delta = abs(steps)

    def take_first(self, length: float) -> None:
        """A start may say little of a variable's size, so the probes are changed until they suit it."""
        state = self.state
        state.repeat(1)
        usual = self._steps(length)
        probes, steps = self._visible(usual)
        # Where a twin has shown no change and digits no rounding, unmeasured stairs would pass for a bend.
        if state.measured.total or state.is_noisy:
            self._shorten(probes, steps)
        slopes = np.array([self._slopes(axis, probe) for axis, probe in probes.items()])
        state.jacobian = np.nan_to_num(slopes.T, posinf=0, neginf=0)
        natural = math.sqrt(state.cost) / np.linalg.norm(state.jacobian, axis=0)
        extent = np.fmax(state.size * abs(steps / usual), natural * (abs(steps) > abs(usual)))
        extent = np.where(state.widest < state.size, state.widest, extent)
        state.extent = state.size = np.minimum(extent, np.minimum(np.maximum(state.size, 1.0), state.widest))
        state.remember([state.centre, *probes.values()])
        state.delta = abs(steps)
        state.rescale(evenly=False)  # slopes at a far start say little of which variables will matter
        state.classify_noise()

    def _visible(self, usual: Array) -> tuple[dict[int, ResidualCall], Array]:
        """Probes and their steps. One that fails is turned or shortened, and one that shows nothing grows."""
        state = self.state
        steps, longest = usual.copy(), _LONGEST_PROBE * np.maximum(abs(state.x), 1.0)
        probes, again = dict[int, ResidualCall](), np.ones(state.n, bool)
        for attempt in range(_RETRIES):
            probes |= self._probe(steps * again)
            changes = np.array([self._change(probe) for probe in probes.values()])
            failed = ~np.isfinite(changes)
            faint = max(_VISIBLE * state.total_noise, _FAINT * math.sqrt(state.cost))
            unseen = (changes <= faint) & (abs(steps) < longest) & (abs(steps) >= abs(usual))
            if not (again := failed | unseen).any():
                break
            steps = np.where(failed, -steps / (_RETRY if attempt % 2 else 1), steps)
            steps = np.where(unseen, np.clip(_RETRY * steps, -longest, longest), steps)
        return probes, steps

    def _shorten(self, probes: dict[int, ResidualCall], steps: Array) -> None:
        """Replace each probe that overshoots the scale of its variable, and its step.

        A variable far from its origin, such as a date, may have a scale far below its value.
        """
        state = self.state
        gross = max(_GROSS * math.sqrt(state.cost), _RETRY * _CLEAR * state.total_noise)
        doubted = np.array([self._change(probe) > gross for probe in probes.values()])
        if doubted.sum() > 1 and self._is_straight(probes, steps / _RETRY * doubted):
            return
        while (doubted := doubted & (abs(steps) / _RETRY > SHORTEST_PROBE * abs(state.x))).any():
            for axis, shorter in self._probe(steps / _RETRY * doubted).items():
                slopes, change = self._slopes(axis, shorter), self._change(shorter)
                gap = np.linalg.norm(slopes - self._slopes(axis, probes[axis]))
                bend = min(float(gap / np.linalg.norm(slopes)), 1.0)
                overshot = bend > _BENT and bend * change > _CLEAR * state.total_noise
                if overshot:
                    state.widest[axis] = min(abs(steps[axis]) / bend, state.widest[axis])
                    probes[axis], steps[axis] = shorter, steps[axis] / _RETRY
                doubted[axis] = overshot and change > gross

    def _is_straight(self, probes: dict[int, ResidualCall], steps: Array) -> bool:
        """Whether the probes predict one call that takes all these steps, which spares a call for each."""
        state = self.state
        together = state.call(state.x + within_room(steps, *state.variables.room(state.x)))
        moves = together.x - state.x
        terms = np.array(
            [self._slopes(axis, probes[axis]) * moves[axis] for axis in np.flatnonzero(steps).tolist()]
        )
        gap = np.linalg.norm(together.residual - state.residual - terms.sum(axis=0))
        return bool(gap < max(_BENT * np.linalg.norm(terms, axis=1).min(), _CLEAR * state.total_noise))

    def _steps(self, length: float) -> Array:
        state, self.side = self.state, -self.side
        length = max(min(length, _LONGEST_PROBE), self.noise_length)
        return self.side * np.maximum(length * state.size, SHORTEST_PROBE * abs(state.x))

    def _probe(self, steps: Array) -> dict[int, ResidualCall]:
        """One batch, along the axes whose step is not 0."""
        state, axes = self.state, np.flatnonzero(steps)
        steps = within_room(steps, *state.variables.room(state.x))
        calls = state.calls(state.x + np.diag(steps)[axes])
        state.read_digits(calls)
        return dict(zip(axes.tolist(), calls, strict=True))

    def _change(self, probe: ResidualCall) -> float:
        return float(np.linalg.norm(probe.residual - self.state.residual))

    def _slopes(self, axis: int, probe: ResidualCall) -> Array:
        return np.asarray((probe.residual - self.state.residual) / (probe.x[axis] - self.state.x[axis]))
