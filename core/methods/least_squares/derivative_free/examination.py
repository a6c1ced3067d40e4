"""Where the descent has come to rest: a way on, or else the evidence of a minimum.

A minimum needs a cost that rises both ways along every direction of a survey's model, a Newton step that
promises nothing, and a model that has predicted calls that it was not made from.
"""

import math
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from core.methods.least_squares.derivative_free.constants import CHANCE
from core.methods.least_squares.derivative_free.quadratic import SurveyModel
from core.methods.least_squares.derivative_free.rank import truncated, unseen
from core.methods.least_squares.derivative_free.state import FitState
from core.methods.least_squares.derivative_free.survey import Survey, Unusable
from core.model.arrays import Array, Mask
from core.model.verdict import Evidence

_SETTLED = 1e-8  # the share of the cost that a Newton step may still promise at a minimum
_USUAL_PROBE, _LONGEST_PROBE = 1e-3, 0.3  # limits on a survey's probes, in units of the sizes
_PROBE_NOISES = 2.0  # times ∛(noise/curvature), which balances the two errors of a central difference
_LONGEST_STRAIGHT_PROBE = 2.7  # where the residuals show no bend
_LENGTHENING, _STRAIGHT_LENGTHENING, _SHORTENING = 20, 3, 4
_FAR = 0.1  # of the sizes: a probe that may have left the region where the cost is a quadratic
_WORTH = 0.03  # of the cost's noise: a gain that is worth one more call
_TWINS = 3  # calls from which random noise is measured for a verdict
_MORE_REPEATS, _MOST_REPEATS = 4, 16
_MOST_DOUBTS = 2  # surveys at one cost whose model fails, before the residuals are taken not to be smooth
_MOST_SURVEYS = 12  # at one cost
_PROGRESS = 1e-4  # the share of the cost by which it must fall for those counts to start again
_STRIDES = 4.0 ** np.arange(6)  # in probes: along a direction that curves down, or is level
_ACROSS = np.array([1.0, 10.0, 100.0])  # in extents: where to look for the end of a plateau
_BACK = np.array([0.5, 0.9, 0.99, 0.999])  # and shares of the way back to the start, and to 0


class NextMove(Enum):
    GO_ON = auto()  # descend again
    AGAIN = auto()  # with other probes
    NOT_SMOOTH = auto()


class Examination:
    def __init__(self, state: FitState) -> None:
        self.state, self.level = state, math.inf
        self._begin()

    def _begin(self) -> None:
        self.longest: float | None = None  # of the probes, once their usual length has not served
        self.repeats, self.surveys, self.doubts = 1, 0, 0
        self.shorter: float | None = None  # their length before they were last lengthened
        self.limit = _LONGEST_STRAIGHT_PROBE
        self.was_flat = self.has_scanned = self.has_centred = self.has_misfit = self.has_sought_jitter = False

    def _probe_length(self) -> float:
        balanced = _PROBE_NOISES * (self.state.total_noise / self.state.curvature) ** (1 / 3)
        return self.longest or min(max(balanced, _USUAL_PROBE), _LONGEST_PROBE)

    @property
    def tolerance(self) -> float:
        return max(_SETTLED * self.state.cost, self.state.cost_noise, self.state.tolerance)

    def run(self) -> Evidence | NextMove:
        state = self.state
        if state.cost < (1 - _PROGRESS) * self.level - CHANCE * state.cost_noise:
            self.level = state.cost
            self._begin()
        state.rescale()
        if not state.random:
            state.update_noise(strictly=True)
        while self.surveys < _MOST_SURVEYS:
            self.surveys += 1
            found = self._survey()
            if found is not NextMove.AGAIN:
                return found
        return NextMove.NOT_SMOOTH

    def _survey(self) -> Evidence | NextMove:
        state, twins = self.state, _TWINS + self.repeats
        if state.random and not state.is_exact and state.centre.repeats < twins:
            state.repeat(twins)
        state.settle()
        with suppress(Unusable):
            survey = Survey(state, self._probe_length(), self.repeats)
            # Where the residuals and their slopes all vanish, any bend is large beside them.
            if not survey.is_wild or (state.has_vanished and self.shorter is None):
                return self._judge(survey)
        return self._retreat() or self._doubt(may_be_rough=False)

    def _judge(self, survey: Survey) -> Evidence | NextMove:
        state = self.state
        state.jacobian = survey.jacobian
        state.settle()
        state.remember(survey.calls)
        free = ~self._held(survey)
        if state.has_vanished:
            return self._conclude(survey, free, SurveyModel(survey, free, level=True))
        # The mixed terms cost many calls, so a clear way down is taken without them.
        model = SurveyModel(survey, free)
        if model.promised > CHANCE * self.tolerance and self._moves(model.step[None]):
            return NextMove.GO_ON
        if not (self.has_sought_jitter or state.is_noisy) and (faint := survey.faint_probe) is not None:
            self.has_sought_jitter = True
            if state.find_jitter(faint):
                return NextMove.AGAIN
        if model.flat.involved.any() and not (model.curves_down or self.doubts):
            self.was_flat = True
            is_sure = not state.is_noisy or (self._probe_length() >= _LONGEST_PROBE and not survey.is_coarse)
            if is_sure and self._leaves_plateau(model.flat.idle):
                return NextMove.GO_ON
            if self._looks_harder(survey, model):
                return NextMove.AGAIN
        predicts = survey.complete(free)
        model = SurveyModel(survey, free)
        # Probes that were lengthened on level ground need not fit a quadratic, and will support no claim.
        level = model.flat.involved.any() and self.was_flat and (predicts or survey.lengths.max() > _FAR)
        if not (predicts or level):
            return self._doubt()
        if len(ways := model.ways_down) and self._moves(np.vstack([_STRIDES[:, None] * way for way in ways])):
            return NextMove.GO_ON
        if model.promised > self.tolerance and self._moves(model.step * [[1], [1 / 4]]):
            return NextMove.GO_ON
        promising = model.promised > CHANCE * self.tolerance  # a smaller gain may not show in one call
        if not level and (promising or model.curves_down or survey.has_kink(free)):
            return self._doubt()
        if state.random and model.promised > _WORTH * state.cost_noise and not self.has_centred:
            self._centre(model.step)
            self.has_centred = True
            if level:
                return NextMove.AGAIN
        return self._conclude(survey, free, model)

    def _retreat(self) -> NextMove | None:
        """To the length that probes had before they were lengthened, if they were."""
        if self.shorter is None:
            return None
        self.longest = self.limit = self.shorter
        self.shorter = None
        return NextMove.AGAIN

    def _held(self, survey: Survey) -> Mask:
        """The directions that lead clearly uphill, from a bound that is too near to gain by reaching."""
        room = np.minimum(*self.state.variables.room(self.state.x)) / abs(survey.basis.diagonal())
        uphill = survey.gradient > survey.slope_errors
        return np.asarray(survey.one_sided & uphill & (2 * survey.gradient * room <= self.tolerance))

    def _moves(self, steps: Array) -> bool:
        """To the lowest end of these steps, if that is lower."""
        state = self.state
        best = min(
            state.calls(state.x + steps, self.repeats if len(steps) <= 2 else 1), key=lambda call: call.cost
        )
        needed = max(self.tolerance / CHANCE, CHANCE * state.cost_noise * (len(steps) > 2))
        if lower := state.fall_to(best) > needed:
            state.remember([best])
            state.move(best)
        return lower

    def _centre(self, step: Array) -> None:
        """Take a step whose gain the survey has seen, although no one call could."""
        state = self.state
        trial = state.call(state.x + step)
        if state.fall_to(trial) > -CHANCE * state.cost_noise:
            state.move(trial)

    def _doubt(self, may_be_rough: bool = True) -> NextMove:
        """The model has failed: for noise that was not known, for probes that were too long, or at a kink."""
        self.has_misfit |= may_be_rough
        if may_be_rough and not (self.doubts or self.state.random) and self.state.find_roughness():
            return NextMove.GO_ON
        self.doubts += 1
        self.longest = self._probe_length() / _SHORTENING
        self.repeats = min(self.repeats * _MORE_REPEATS, _MOST_REPEATS) if self.state.random else 1
        return NextMove.AGAIN if self.doubts <= _MOST_DOUBTS else NextMove.NOT_SMOOTH

    def _conclude(self, survey: Survey, free: Mask, model: SurveyModel) -> Evidence | NextMove:
        state, flat = self.state, model.flat
        # Fewer equations than variables have many solutions, and any one of them will do.
        solved = state.has_vanished and state.m <= state.n
        if solved and state.m < state.n:
            flat = unseen(
                np.vstack([survey.differences, survey.bends])[:, free],
                survey.noises[free],
                survey.basis[:, free],
            )
        if (flat.idle if solved else flat.involved).any():
            # Shortened probes may show nothing, and nor do central differences at a cusp.
            is_steep = not state.has_vanished and min(call.cost for call in survey.calls) > 2 * state.cost
            if (self.has_misfit and not self.was_flat) or (is_steep and flat.idle.any()):
                return NextMove.NOT_SMOOTH
            if not self.doubts and self._looks_harder(survey, model):
                return NextMove.AGAIN
            if survey.is_coarse and state.random:  # for want of calls to average, or of room to probe
                return NextMove.NOT_SMOOTH if self.doubts else state.evidence()
            if not state.has_vanished and self._leaves_plateau(flat.idle):
                return NextMove.GO_ON
        null = unseen(survey.differences[:, free], survey.errors[free], survey.basis[:, free])
        indices, involved = np.flatnonzero(state.free), flat.involved
        if null.directions.shape[1] >= flat.directions.shape[1] and (involved & null.involved).any():
            involved = involved & null.involved  # the slopes name them more sharply than the curvatures
        return replace(
            state.evidence(truncated(survey.jacobian, null)),
            finished=True,
            stationary=True,
            idle=tuple(indices[flat.idle].tolist()),
            undetermined=() if solved else tuple(indices[involved].tolist()),
        )

    def _looks_harder(self, survey: Survey, model: SurveyModel) -> bool:
        """At a direction that seems level: with longer probes, or else with repeats. False if it cannot."""
        length = self._probe_length()
        limit = min(self.limit, _LONGEST_STRAIGHT_PROBE if survey.is_straight else _LONGEST_PROBE)
        if survey.is_cut and length < limit:
            longer = min(_LENGTHENING * length, max(_LONGEST_PROBE, _STRAIGHT_LENGTHENING * length))
            self.shorter, self.longest = length, min(longer, limit)
            return True
        affordable = self.state.evaluator.left > _MORE_REPEATS * self.repeats * (len(survey.calls) + 1)
        if not (self.state.random and affordable and (self.repeats == 1 or survey.is_coarse)):
            return False
        self._centre(model.cautious_step)
        self.repeats *= _MORE_REPEATS
        # With less noise, shorter probes balance it against their truncation, which goes as their cube.
        excess = float((survey.truncations / survey.noises).max()) * math.sqrt(_MORE_REPEATS)
        self.longest = self.limit = length / max(excess, 1.0) ** (1 / 3)
        return True

    def _leaves_plateau(self, idle: Mask) -> bool:
        if self.has_scanned or not idle.any():
            return False
        state, self.has_scanned = self.state, True
        start, across = state.task.start[state.free], np.outer(_ACROSS, state.extent)
        moves = np.vstack([np.outer(_BACK, start - state.x), np.outer(_BACK, -state.x), across, -across])
        steps = np.vstack([moves * axis for axis in np.eye(state.n)[idle]])
        return self._moves(np.unique(steps[steps.any(axis=1)], axis=0))
