"""Gives a result its verdict.

`minimum` says whether it has converged. If not, the end of its history says whether it was still improving,
and the estimator's error at its last iterates, set against the true slope there, says what held it back.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.analysis import causes
from core.analysis.advice import (
    USE_AUTO,
    larger_steps,
    longer_run,
    quicker_first,
    reviewed,
    smaller_bounce,
    stable_steps,
    staying_in_domain,
)
from core.analysis.constrained import constrained_verdict
from core.analysis.minimum import MinimumTest, lowest_nearby, objection
from core.analysis.trend import FEW, WORTH_WAITING, Trend
from core.model.arrays import MAX_BATCH
from core.model.result import Result, has_diverged
from core.model.verdict import Evidence, Reason, Verdict

_PATIENCE = 1000  # times the run so far: what takes longer at its present pace is out of reach
_ENDLESS_FALL = 1e4  # times the start's cost
_RANDOM_SHARE, _BIASED_SHARE = 0.3, 0.7  # of the true slope: an estimator's error that holds a run back
_NEGLIGIBLE_GAP = 1e-14  # of the start's cost: rounding, whatever δ is
_VANISHED = 1e-9  # a relative slope or move that counts as none
_RECENT = 0.75  # of the calls: what a solver gained after that shows whether it is still falling
_NO_GAIN = 1e-3  # of the tolerance: a solver that gained less in that time has stopped falling
_LEVEL = 1e-3  # the share of the gap that the true slope accounts for, below which it is a plateau


def diagnose(result: Result, own: Sequence[Evidence] = ()) -> Result:
    """`own` is what a solver saw at the end of each run."""
    if result.experiment.subject_to:
        result = replace(result, verdict=constrained_verdict(result, own))
    else:
        result = _diagnosed(result, own)
    # A fit that constraints hold back is meant to miss the data.
    if result.experiment.problem.fit and all(each.met and not each.binds for each in result.constraints):
        from core.analysis.poor_fit import judge_fit  # kept off the explorer's way to its first plot

        return replace(result, verdict=judge_fit(result, result.verdict))
    return result


def _diagnosed(result: Result, own: Sequence[Evidence]) -> Result:
    with np.errstate(all="ignore"):
        diagnosis = _Diagnosis(result, own)
        test = diagnosis.test
        verdict = diagnosis.divergence() or diagnosis.convergence()
        if verdict is None:
            verdict = diagnosis.of_solver() if own else diagnosis.of_descent()
            verdict = replace(verdict, evidence=test.evidence, gap=test.gap)
        verdict = replace(reviewed(verdict, test), started_at_minimum=test.started_at_minimum)
    extra = result.extra_evaluations + test.evaluator.calls * result.experiment.problem.costly
    return replace(result, verdict=verdict, floor=test.floor, extra_evaluations=extra)


class _Diagnosis:
    def __init__(self, result: Result, own: Sequence[Evidence]) -> None:
        self.result, self.experiment, self.problem = result, result.experiment, result.experiment.problem
        self.own, self.trend = own, Trend(result)
        self.test = MinimumTest(result, self.trend, own)
        self.start_cost, self.cost = self.test.start_cost, self.test.cost

    def divergence(self) -> Verdict | None:
        result = self.result
        if any(found.unbounded for found in self.own):
            return Verdict("diverged", Reason.UNBOUNDED)
        if not result.diverged.any():
            return None
        worst = result.end_costs[result.diverged][0]
        if worst < self.start_cost:
            return Verdict("diverged", Reason.UNBOUNDED)
        if self.own:  # a solver is above its start only by noise
            return None
        seen = result.costs[~np.isnan(result.costs)]
        if np.isnan(worst) and not has_diverged(seen, self.start_cost, self.experiment).any():
            return Verdict("diverged", Reason.NO_VALUE, staying_in_domain(result))
        return causes.overshoot(result)

    def convergence(self) -> Verdict | None:
        """The verdict if the run has converged, noting whether δ limits it."""
        experiment, verdict = self.experiment, self.test.verdict()
        if verdict is None or not experiment.uses("delta") or experiment.noise or experiment.batch_size:
            return verdict
        if (verdict.gap or 0) <= _NEGLIGIBLE_GAP * abs(self.start_cost) or self.test.improving:
            return verdict
        fault = causes.estimator_fault(self.result, self.trend.last_points(), _RANDOM_SHARE)
        return replace(verdict, delta_limited=fault is not None)

    def of_solver(self) -> Verdict:
        result, test, experiment = self.result, self.test, self.experiment
        passed = sum(objection(found, experiment) is None for found in test.own)
        converged_runs = passed if passed < len(self.own) else 0  # counted only where the runs disagree
        other = {} if test.own else USE_AUTO
        if test.objection:
            return Verdict("stalled", test.objection, converged_runs=converged_runs)
        checked = test.found_lower or (test.evidence is not None and test.evidence.finished)
        if checked and all(found.finished for found in self.own):
            return Verdict("stalled", Reason.LOWER_NEARBY if test.found_lower else Reason.UNCONFIRMED, other)
        reason = Reason.OUT_OF_ITERATIONS if result.iterations == experiment.iters else Reason.OUT_OF_BUDGET
        # A run that has long stopped falling lacks only its check, which would lower nothing.
        earlier = result.mean[result.calls.searchsorted(_RECENT * result.calls[-1], "right") - 1]
        level = earlier <= self.cost + _NO_GAIN * test.tolerance(self.cost)
        if level and self.cost < self.start_cost and result.iterations > FEW:
            return Verdict("unfinished", reason, converged_runs=converged_runs)
        longer = longer_run(result)
        first, second = (other, longer) if other else (longer, {})
        return Verdict("unfinished", reason, first, second, converged_runs=converged_runs)

    def of_descent(self) -> Verdict:
        result, experiment, trend, test = self.result, self.experiment, self.trend, self.test
        random = experiment.plan.random
        thrown = stable_steps(result) if self.cost > self.start_cost else {}
        if test.objection:
            return Verdict("stalled", test.objection, thrown)
        if not result.iterations:
            return Verdict("unfinished", Reason.NO_STEP, longer_run(result))
        lost, bouncing = causes.delta_is_lost(result, result.x), trend.bouncing()
        improving = test.improving and (random or not trend.still())
        doubtful = not improving or trend.rises(trend.quarter) > 0
        if (lost or (doubtful and not bouncing)) and not trend.still():
            improving = self._heading_down(improving)
        if improving:
            return self._unfinished()
        if test.endless and self.start_cost - self.cost > _ENDLESS_FALL * max(1.0, abs(self.start_cost)):
            return Verdict("diverged", Reason.UNBOUNDED)
        fault = causes.estimator_fault(
            result, trend.last_points(), _RANDOM_SHARE if random else _BIASED_SHARE
        )
        if self._level() and not (lost and fault):
            return Verdict("stalled", Reason.SADDLE, thrown)
        if result.iterations < FEW and random and not (lost or trend.climbing()):
            return self._unfinished()
        if fault:
            return Verdict("stalled", Reason.TRAPPED) if not lost and self._trapped() else fault
        if trend.climbing() and (bouncing or random or not experiment.uses("delta")):
            return causes.overshoot(result)
        if trend.climbing():  # steadily, so the estimate points uphill
            return Verdict("stalled", Reason.DELTA_BIAS, {"delta": "auto"})
        if bouncing or causes.is_unstable(experiment, result.x):
            recent = trend.window(0, max(2, trend.quarter))
            swing = float(recent.min()), float(recent.max())
            return Verdict("oscillating", Reason.OVERSHOOT, smaller_bounce(test, swing[1]), swing=swing)
        worth = WORTH_WAITING * max(test.gap or 0, test.tolerance(self.cost))
        resting = np.ptp(trend.history[-max(4, trend.quarter) :]) <= worth
        if trend.still() or (self.problem.costly and test.evidence and resting and not random):
            return self._standstill()
        return self._unfinished()

    def _heading_down(self, otherwise: bool) -> bool:
        """A history can level out long before the run does, so where possible the estimator is asked."""
        result, rest = self.result, causes.destination(self.result)
        if rest is None:
            return otherwise
        if abs(rest.x - result.x).max() > _PATIENCE * result.iterations * self.trend.pace():
            return False
        worth = max(WORTH_WAITING * (self.test.gap or 0), self.test.tolerance(rest.cost))
        return self.cost - rest.cost > worth * rest.finished

    def _level(self) -> bool:
        """Whether the true slope is far too slight to lead down to the minimum."""
        result, evidence, gap = self.result, self.test.evidence, self.test.gap
        if self.problem.gradient is None or not evidence:
            return False
        ends = np.array_split(result.ends, 1 + result.ends.size // MAX_BATCH, axis=1)
        slope = np.max(
            [causes.true_slopes(self.experiment, x).max() for x in (self.trend.last_points(), *ends)]
        )
        if gap is None:
            return bool(slope <= _VANISHED * abs(self.start_cost - self.cost))
        reach = max(1.0, len(result.x) ** 0.5, *np.linalg.norm([result.x, result.x - evidence.x], axis=1))
        return bool(slope * reach <= _LEVEL * gap)

    def _trapped(self) -> bool:
        """Beside a local minimum, the estimator's error is the smaller trouble."""
        result, known, cost = self.result, self.experiment.known_minimum, self.result.cost
        if known is None or self.problem.costly or np.ptp(result.end_costs) > cost - known:
            return False
        enough = cost - WORTH_WAITING * (cost - known)
        found = lowest_nearby(self.experiment, result.x, cost, enough)
        return found is not None and found.cost > max(enough, known + self.test.tolerance(known))

    def _standstill(self) -> Verdict:
        """Why x has stopped, when no error of the estimator has been shown."""
        result, experiment, test = self.result, self.experiment, self.test
        estimates, given = result.path.estimates, experiment.known_minimum or 0.0
        assert estimates is not None
        sizes = abs(estimates).max(axis=0)
        first, last = sizes[~np.isnan(sizes)][[0, -1]] if not np.isnan(sizes).all() else (0, 0)
        if experiment.uses("minimum") and self.cost <= given + test.tolerance(self.cost):
            return Verdict("stalled", Reason.MINIMUM_TOO_HIGH)
        if not (first or last) and self.problem.costly:
            return Verdict("stalled", Reason.ZERO_DIFFERENCE, {"delta": "auto"})
        moved = not np.allclose(result.x, experiment.x0, rtol=_VANISHED, atol=0)
        if self.problem.gradient or (last > first / 2 and not moved and not experiment.bounds):
            return Verdict("stalled", Reason.SMALL_STEPS, larger_steps(result) or USE_AUTO)
        if test.found_lower:
            return Verdict("stalled", Reason.LOWER_NEARBY, USE_AUTO, {"delta": "auto"})
        return Verdict("stalled", Reason.UNCONFIRMED, USE_AUTO)

    def _unfinished(self) -> Verdict:
        result, trend, test = self.result, self.trend, self.test
        if test.endless:
            return Verdict("unfinished", Reason.UNBOUNDED)
        if not (test.improving or (trend.gain > trend.rounding and not self.experiment.plan.random)):
            short = result.iterations < FEW
            return Verdict("unfinished", Reason.UNSETTLED, longer_run(result) if short else USE_AUTO)
        larger = {} if trend.rises(result.iterations) or trend.bouncing() else larger_steps(result)
        if 4 * _PATIENCE * trend.gain < (test.gap or 0):  # the gain is that of a quarter of the run
            return Verdict("unfinished", Reason.SLOW, USE_AUTO, larger)
        return Verdict("unfinished", Reason.IMPROVING, *quicker_first(result, longer_run(result), larger))
