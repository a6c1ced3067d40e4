"""Says how a run ended and why, in one sentence that has been checked.

A run has converged only if a better-informed search from its end finds nothing much lower. Otherwise
the end of its history says whether it was still improving, and the estimator's error at its last
iterates, set against the true slope there, says what held it back.
"""

from dataclasses import replace

import numpy as np

from core.accuracy import best_delta, delta_range, directions_for, errors_at, sampling_error
from core.nearby import lowest_nearby
from core.notation import counted, number, round_down
from core.polish import EPS, Polished
from core.problem import Array
from core.result import Result
from core.solvers.protocol import Status
from core.tuning import safe_alpha

Verdict = tuple[Status, str]
TOLERANCE = 1e-6
_CHECK_CALLS = 40  # per variable, to check the end of a run on a black box


def diagnose(result: Result) -> Result:
    with np.errstate(all="ignore"):
        case = _Case(result)
        return case.closed(case.divergence() or case.convergence() or case.shortfall())


def diagnose_search(result: Result) -> Result:
    """For a solver that cannot tell a minimum: its own verdict stands unless it has converged."""
    with np.errstate(all="ignore"):
        case = _Case(result, window=1)
        if result.diverged.any():
            return case.closed(
                ("diverged", "Diverged: the cost falls without end. Set bounds, or check its sign.")
            )
        return case.closed(case.convergence() or (result.status, result.message))


class _Case:
    def __init__(self, result: Result, window: int | None = None) -> None:
        self.result, self.experiment, self.problem = result, result.experiment, result.experiment.problem
        mean = result.mean
        self.history = mean[np.isfinite(mean)] if self.problem.calls else mean
        self.quarter = window or max(1, (len(self.history) - 1) // 4)
        self.start_cost, self.cost = float(mean[0]), float(result.end_costs.mean())
        self.floor = self.experiment.known_minimum
        self.nearby: Polished | None = None
        self.check_calls = 0

    @property
    def at(self) -> str:
        runs = len(self.result.end_costs)
        return f"at f = {number(self.cost)}" + f" (mean of {runs} runs)" * (runs > 1)

    @property
    def short(self) -> str:
        """Where a run that fell short ended. Unless the minimum is 0, f alone does not show how far."""
        hidden = self.floor is not None and 0 < self.cost - self.floor < 10 * abs(self.floor)
        return (
            f"{self.at}, {number(self.cost - (self.floor or 0), 2)} above the minimum" if hidden else self.at
        )

    def closed(self, verdict: Verdict) -> Result:
        extra = self.result.extra_evaluations + self.check_calls
        return replace(
            self.result, status=verdict[0], message=verdict[1], floor=self.floor, extra_evaluations=extra
        )

    def divergence(self) -> Verdict | None:
        result = self.result
        count, runs = int(result.diverged.sum()), len(result.diverged)
        if not count:
            return None
        worst = result.end_costs[result.diverged][0]
        if count < runs:
            others = number(result.end_costs[~result.diverged].mean())
            lead = f"{count} of {runs} runs diverged, and the others reach f = {others}"
        else:
            lead = f"All {runs} runs diverged" if runs > 1 else f"Diverged to f = {number(worst)}"
        if worst < self.start_cost:
            return "diverged", f"{lead}: the cost falls without end. Set bounds, or check its sign."
        if np.isnan(worst) and np.nanmax(result.costs) <= self.start_cost + 1e4 * max(
            1, abs(self.start_cost)
        ):
            lead = lead if runs > 1 else f"Diverged after {counted(result.iterations, 'iteration')}"
            return "diverged", f"{lead}: a step or a probe left the region where f has a value. Set bounds."
        return "diverged", f"{lead}: {self._overshoot()}"

    def convergence(self) -> Verdict | None:
        result = self.result
        # The worst of the last few costs, since a bounce may pass through the minimum.
        recent = max(float(self.history[-min(self.quarter, 4) :].max()), result.cost)
        if self.floor is not None and abs(recent - self.floor) <= self._tolerance(self.floor):
            return "converged", f"Converged {self.at}{self._margin(recent - self.floor, 'the minimum')}."
        budget = 500
        if self.problem.calls:
            spent = result.evaluations + result.extra_evaluations
            limit = self.experiment.budget if self.experiment.descends else self.experiment.solver_budget
            budget = min(
                _CHECK_CALLS * (self.problem.n + 1), np.iinfo(int).max if limit is None else limit - spent
            )
            gain = self._window(1).mean() - self._window(0).mean()
            if (
                budget < 1
                or not result.iterations
                or gain > 100 * self._tolerance(self.cost)
                and self._improving()
            ):
                return None
        enough = -np.inf if self.floor is None else result.cost - 2 * self._tolerance(self.floor)
        self.nearby, self.check_calls = lowest_nearby(self.experiment, result.x, result.cost, enough, budget)
        _, lowest, settled, flat = self.nearby
        if not settled or flat:
            return None
        gap, known = recent - lowest, self.floor
        if known is None or lowest < known:
            self.floor = lowest
        if not (gap <= self._tolerance(lowest) and self.cost - lowest <= self._tolerance(lowest)):
            return None
        if known is not None and lowest > known + self._tolerance(known):
            return (
                "converged",
                f"Converged {self.at}, a local minimum: the lowest is {number(known)}. Start elsewhere.",
            )
        where = "the lowest cost nearby" + " within the bounds" * (self.experiment.bounds is not None)
        return "converged", f"Converged {self.at}{self._margin(gap, where)}."

    def shortfall(self) -> Verdict:
        if self.nearby and self.nearby.flat:
            return "stalled", f"Stalled {self.short}: f is flat all round this point. Start elsewhere."
        if not self.result.iterations:
            return (
                "unfinished",
                f"Unfinished {self.short}: no step was taken. Allow more {self._allowance()}.",
            )
        if self._improving():
            return self._unfinished()
        if cause := self._estimator_fault(self._last_points(), 0.3 if self.experiment.is_random else 0.7):
            return "stalled", f"Stalled {self.short}: {cause}"
        last, before = self._window(0), self._window(1)
        if self.cost > self.start_cost and last.min() > before.min() and last.max() > 1.01 * before.max():
            return "diverged", f"Diverging {self.at}, above its start: {self._overshoot()}"
        if self._bouncing():
            return (
                "oscillating",
                f"Oscillating {self.short}: the steps jump back and forth. {self._smaller_steps()}",
            )
        points = self.result.path.points
        still = points.shape[1] > 1 and np.array_equal(points[:, -1], points[:, -2])
        if still or self._level() or (self.nearby and self.problem.calls):
            return "stalled", f"Stalled {self.short}: {self._standstill()}"
        return self._unfinished()

    def _tolerance(self, floor: float) -> float:
        fall = self.start_cost - floor
        return max(TOLERANCE * min(1.0, fall), 1e-18 * fall, 64 * EPS * abs(floor), 1e-300)

    def _margin(self, gap: float, what: str) -> str:
        return f", within {number(gap, 2)} of {what}" if gap > 0 else f", {what}"

    def _window(self, back: int, size: int | None = None) -> Array:
        """A stretch of the history, by default a quarter, counted from the end."""
        size = size or self.quarter
        end = max(1, len(self.history) - back * size)
        return self.history[max(0, end - size) : end]

    def _improving(self) -> bool:
        # A slow descent can hide behind the end of a fast one. Short stretches show it, if nothing is random.
        hidden = not self.experiment.is_random and self._falling(max(1, self.quarter // 4))
        return hidden or self._falling(self.quarter)

    def _falling(self, size: int) -> bool:
        """By more than its scatter, and not levelling out above the minimum."""
        last, before, earlier = (self._window(back, size) for back in range(3))
        gain = before.mean() - last.mean()
        if not gain > max(2 * last.std(), 4 * EPS * abs(self.cost)):
            return False
        shrinking = gain / (earlier.mean() - before.mean())
        if not 0 < shrinking < 1:
            return True
        to_come = gain * shrinking / (1 - shrinking)  # if each stretch gains that share of the last
        if self.floor is None:
            return bool(to_come > max(0.1 * gain, self._tolerance(self.cost)))
        return bool(to_come > 0.03 * (self.cost - self.floor))

    def _bouncing(self) -> bool:
        points = self.result.path.points
        tail = points[:, -max(3, min(200, points.shape[1] // 4)) :]
        travelled = np.linalg.norm(np.diff(tail), axis=0).sum()
        real = travelled > 1e3 * EPS * tail.shape[1] * abs(tail).max()
        return bool(real and np.linalg.norm(tail[:, -1] - tail[:, 0]) < 0.5 * travelled)

    def _level(self) -> bool:
        """Whether the true slope is far too slight to lead down to the minimum."""
        x, gradient = self.result.x, self.problem.gradient
        if gradient is None:
            return False
        drop = np.linalg.norm(gradient(x[:, None])) * max(1.0, abs(x).max())
        return bool(drop <= 1e-3 * (0 if self.floor is None else self.cost - self.floor))

    def _last_points(self) -> Array:
        return np.column_stack([self.result.path.points[:, -min(self.quarter, 4) :], self.result.x])

    def _allowance(self) -> str:
        experiment = self.experiment
        capped = experiment.budget is not None and experiment.steps < (experiment.iters or self.problem.iters)
        return "budget" if capped else "iterations"

    def _unfinished(self) -> Verdict:
        spent = counted(self.result.iterations, "iteration")
        larger = ", or a larger α" * (self.experiment.uses("alpha") and not self._bouncing())
        return (
            "unfinished",
            f"Unfinished {self.short}: still improving after {spent}. Try more {self._allowance()}{larger}.",
        )

    def _smaller_steps(self) -> str:
        experiment = self.experiment
        return "Try a smaller α." if experiment.uses("alpha") else "Try another step rule."

    def _overshoot(self) -> str:
        experiment = self.experiment
        if cause := self._estimator_fault(experiment.x0[:, None], share=3):
            return cause
        if experiment.rule != "constant" or self.problem.gradient is None:
            return f"the steps overshoot. {self._smaller_steps()}"
        safe = safe_alpha(self.problem, experiment.x0)
        advice = f"Try α ≈ {number(safe)}." if safe < experiment.alpha else self._smaller_steps()
        return f"α is too large, so the steps overshoot. {advice}"

    def _standstill(self) -> str:
        """Why x has stopped, when no error of the estimator has been shown."""
        estimates = self.result.path.estimates
        if self.problem.gradient is None:
            if estimates is not None and not np.nan_to_num(estimates).any():
                return "f does not change over a step of δ, so every slope reads as 0. Try a larger δ, or δ auto."
            if self.nearby and self.nearby.cost < self.cost - self._tolerance(self.nearby.cost):
                return (
                    f"δ's error hides a way down to {number(self.nearby.cost)}. Try δ auto, or method auto."
                )
            return "x has stopped, but no minimum could be confirmed there. Try method auto, or more budget."
        if self._level():
            return "the slope vanishes on a saddle, a peak or a plateau. Start a little to one side."
        if not self.experiment.uses("alpha"):
            return "the steps have shrunk to nothing. Check the minimum that the rule was given."
        return "the steps are too small to change x. Try a larger α."

    def _estimator_fault(self, points: Array, share: float) -> str | None:
        """The cause and remedy, if at all the points the estimate is off by `share` of the true slope."""
        experiment, gradient, x = self.experiment, self.problem.gradient, points[:, -1]
        estimator, chosen = experiment.estimator, self.result.delta
        delta = float(np.median(chosen)) if chosen is not None else experiment.delta
        differences = not estimator.exact and delta != "auto"
        lost = differences and bool((x + (delta if chosen is None else chosen) == x).any())
        if gradient is None:
            return "δ is lost in rounding (x + δ = x), so a slope reads as 0. Try δ auto." if lost else None
        slopes = gradient(points)
        if experiment.limits:
            lower, upper = (bound[:, None] for bound in experiment.limits)
            pressed = (points <= lower) & (slopes > 0) | (points >= upper) & (slopes < 0)
        sizes = np.linalg.norm(np.where(pressed, 0, slopes) if experiment.limits else slopes, axis=0)
        errors = {"sampling": np.full(len(sizes), sampling_error(experiment, x) or 0.0)}
        if differences:
            free = replace(experiment, bounds=None)  # only functions with an exact gradient get here
            directions, _ = directions_for(experiment, estimator)
            factor = self.problem.n**0.5 / np.linalg.norm(directions[:, 0]) if estimator.draw else 1.0
            deltas = np.array([delta])
            found = [
                errors_at(free, [estimator], p, g, deltas)[0] for p, g in zip(points.T, slopes.T, strict=True)
            ]
            errors["bias"], errors["noise"] = factor * np.nan_to_num(np.array(found)[:, :, 0].T)
        if not (sum(errors.values()) > share * sizes).all():
            return None
        worst = max(errors, key=lambda kind: errors[kind].mean())
        if worst == "sampling":
            return "each mini-batch points a different way. Try a larger batch, or a smaller α."
        deltas = delta_range(experiment, x)
        best = best_delta(deltas, errors_at(free, [estimator], x, slopes[:, -1], deltas)[0].total)
        return self._delta_fault(float(delta), best, worst == "noise", lost)

    def _delta_fault(self, delta: float, best: float | None, noisy: bool, lost: bool) -> str:
        estimator = self.experiment.estimator
        better = "central" if not estimator.draw else "spsa"
        also = f", or {better}" * estimator.one_sided
        ample = 1e-8 * max(1.0, abs(self.result.x).max())  # less may suit this point, but not the way to it
        if best and best < ample < delta / 10:
            best = round_down(ample, (1,))
        advice = f"Try δ ≈ {number(best)}" if best and not 0.3 < best / delta < 3 else None
        if lost:
            return f"δ is lost in rounding (x + δ = x), so a slope reads as 0. {advice or 'Try a larger δ'}."
        if best and not advice and self.experiment.noise:
            return f"δ is near its best, and the noise sets this floor. Try a smaller α{also}."
        if noisy:
            return f"the noise, divided by δ, drowns the slope. {advice or 'Try a smaller α'}{also}."
        if best and best > delta and self._rounding(delta):
            return f"δ is so small that rounding drowns the slope. {advice or 'Try a larger δ'}."
        if best and best > delta:
            advice = None
        return f"δ's bias cancels the slope here. {advice or 'Try a smaller δ'}{also}."

    def _rounding(self, delta: float) -> bool:
        """Whether δ is small enough for rounding, and not a far-off coincidence, to favour a larger one."""
        return delta < 1e-5 * max(1.0, abs(self.result.x).max(), abs(self.cost) ** 0.5)
