"""The one test of a minimum, for every method.

A run has converged if it ends next to the known minimum, or next to a point round which a search found
evidence of one. That search uses the exact gradient where there is one, and is otherwise method `auto`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from core.analysis.trend import Trend
from core.derivatives.hessian import gradient_and_hessian
from core.evaluation import draws
from core.evaluation.evaluator import Evaluator
from core.methods.descent.rules import RULES
from core.methods.local_refinement import follow_ridges, idle_variables, refine
from core.methods.solver import AUTO, CALLS_PER_VARIABLE, Solver, Task
from core.model.arrays import COST_ROUNDING, Array
from core.model.experiment import Experiment
from core.model.problem import Problem
from core.model.result import Result, Step, has_diverged
from core.model.standard_form import LogScale, standard_form
from core.model.verdict import TOLERANCE, Evidence, Reason, Verdict, default_tolerance

_LEAST_TOLERANCE = 1e-300  # above 0, even where the start is a minimum of 0
_SIGNIFICANT = 6  # deviations of the noise, within which a method that has measured it cannot tell
_JUST_BESIDE = 1e-9  # relative; a search that is stopped by an edge ends nearer to it than this
_ASIDE = 1e-3  # relative; a smooth minimum has a slope this far off
_SINGULAR = 1e-6  # least eigenvalue of a Hessian with a unit diagonal; less is within its error
_CLEARLY = 20  # tolerances; a point that much lower settles that the run has not converged
_BRISK = 100  # tolerances gained in a run's last quarter, at which a check would waste a black box's calls
_CALLS_ONCE_LOWER = 30  # per variable; a little more search shows how far down it goes
_LEEWAY = 10  # tolerances, for the runs after the first: of those it is the mean that counts
_SAME_POINT = 1e-13  # relative; where costs are huge, x runs out of digits before the tolerance is met
_SAME_COST = 10 * _SAME_POINT  # of the fall from the start: the tolerance once x has done so
_FAR_OFF, _LAST_DIGITS = 1e6, 4  # times the start, from which x may lack digits; a move by so many ulps
_HURDLE = 1e-9  # relative; a rise this small may be rounding in a sum, and so is no edge of a basin
_LAST_FEW = 4  # iterations whose worst cost counts, since a bounce may pass through the minimum


def objection(evidence: Evidence, experiment: Experiment) -> Reason | None:
    """The policy: why this is not evidence of a minimum, or None if it is."""
    variables = experiment.variables
    objections = {
        Reason.UNBOUNDED: evidence.unbounded,
        Reason.OUT_OF_BUDGET: not evidence.finished,
        Reason.SINGULAR: evidence.singular,
        Reason.FLAT: 0 < len(evidence.idle) == np.count_nonzero(variables.lower < variables.upper),
        Reason.WALL: evidence.walled,
        Reason.IDLE_VARIABLE: evidence.idle,
        Reason.LEVEL_VALLEY: evidence.level,
        Reason.UNDETERMINED: evidence.undetermined,
        Reason.UNCONFIRMED: not evidence.stationary,
    }
    return next((reason for reason, holds in objections.items() if holds), None)


def _is_lowest_nearby(evidence: Evidence, experiment: Experiment) -> bool:
    """Whether its cost will do as a floor to draw and to measure from, even if the minimum is not sharp."""
    passable = (None, Reason.WALL, Reason.IDLE_VARIABLE, Reason.LEVEL_VALLEY, Reason.UNDETERMINED)
    return evidence.stationary and objection(evidence, experiment) in passable


def examine(evaluator: Evaluator, x: Array, cost: float, enough: float, hurdle: float, seed: int) -> Evidence:
    """Search downhill from x. It may stop below `enough`, and a rise under `hurdle` does not matter."""
    problem, rng = evaluator.problem, draws.stream(seed, draws.Purpose.INSPECTION)
    if problem.gradient and not problem.fit:
        found = refine(problem.cost, problem.gradient, x, evaluator.variables, enough, hurdle=hurdle)
        found = follow_ridges(problem.cost, problem.gradient, found, evaluator.variables, rng, enough, hurdle)
        if found.finished and _ends_downhill(evaluator, found.x):
            return replace(found, stationary=False, walled=True)
        if not found.finished:
            return found
        found = replace(found, idle=idle_variables(evaluator, found.x, found.cost))
        if found.idle or not _has_level_floor(evaluator, found.x):
            return found
        # There the exact slope is 0 far and wide, and only a walk along the floor can find where it falls.
        further = _search_with_auto(evaluator, found.x, found.cost, hurdle, rng)
        return further if further.level or further.cost < found.cost - hurdle else found
    return _search_with_auto(evaluator, x, cost, hurdle, rng)


def _search_with_auto(
    evaluator: Evaluator, x: Array, cost: float, hurdle: float, rng: "np.random.Generator"
) -> Evidence:
    problem = evaluator.problem

    def report(step: Step) -> None:
        lower = problem.costly and step.cost < cost - _CLEARLY * hurdle
        if lower and evaluator.calls - before > _CALLS_ONCE_LOWER * (problem.n + 1):
            evaluator.exhaust()

    before = evaluator.calls
    with evaluator.limited(CALLS_PER_VARIABLE * (problem.n + 1)):
        return AUTO.solve(Task(evaluator, x.copy(), cost, rng, report))
    return Evidence(x, cost)


def _has_level_floor(evaluator: Evaluator, x: Array) -> bool:
    """Whether x lies on a step of a rounded formula, or in a slanted valley that has no curvature."""
    problem, variables = evaluator.problem, evaluator.variables
    assert problem.gradient
    beside = x[:, None] + np.outer(np.maximum(abs(x), variables.scale), [0, _ASIDE, -_ASIDE])
    if not problem.gradient(variables.clip(beside)).any():
        return True
    _, hessian = gradient_and_hessian(problem.gradient, x)
    if hessian is None or not (hessian.diagonal() > 0).all():
        return False
    scale = np.sqrt(hessian.diagonal())
    return bool(np.linalg.eigvalsh(hessian / scale / scale[:, None])[0] < _SINGULAR)


def _ends_downhill(evaluator: Evaluator, x: Array) -> bool:
    """Whether f has no value just down its exact slope, as where a term overflows."""
    problem, variables = evaluator.problem, evaluator.variables
    assert problem.gradient
    way = np.sign(np.nan_to_num(problem.gradient(x[:, None])))
    beside = variables.clip(x[:, None] - _JUST_BESIDE * abs(x[:, None]) * way)
    return bool(np.isnan(problem.cost(beside)[0]))


class MinimumTest:
    """Applies the policy to the ends of a result's runs. `own` is what a solver saw, for each run."""

    def __init__(self, result: Result, trend: Trend, own: Sequence[Evidence] = ()) -> None:
        self.result, self.trend, self.experiment = result, trend, result.experiment
        experiment, method = self.experiment, self.experiment.method
        self.own = own if isinstance(method, Solver) and method.examines else ()
        self.start_cost, self.cost = float(result.costs[0, 0]), float(result.end_costs.mean())
        self.floor = experiment.known_minimum  # or else the lowest minimum that was found
        self.evidence: Evidence | None = None  # of the first run, or of the one that failed the test
        self.objection: Reason | None = None  # why a run that is as low as the search got is still no minimum
        self.noise = max((found.noise for found in self.own if found.finished), default=0.0)
        budget, spent = experiment.plan.budget, result.evaluations + result.extra_evaluations
        self.evaluator = Evaluator(
            experiment, budget - spent if budget and experiment.problem.costly else None, noisy=False
        )

    def tolerance(self, floor: float) -> float:
        usual = self.experiment.tolerance or default_tolerance(self.start_cost - floor)
        return max(usual, COST_ROUNDING * abs(floor), _SIGNIFICANT * self.noise, _LEAST_TOLERANCE)

    @property
    def endless(self) -> bool:
        return self.floor is None and self.evidence is not None and self.evidence.unbounded

    @property
    def gap(self) -> float | None:
        """How much lower the cost is known to go."""
        if self.floor is not None:
            return self.cost - self.floor
        return self.result.cost - self.evidence.cost if self.evidence and not self.endless else None

    @property
    def found_lower(self) -> bool:
        lowest = self.evidence.cost if self.evidence else self.result.cost
        return lowest < self.result.cost - self.tolerance(lowest)

    @property
    def started_at_minimum(self) -> bool:
        """As far as the known minimum, or the search from the end, shows."""
        floor = self.floor
        return floor is not None and abs(self.start_cost - floor) <= max(
            COST_ROUNDING * abs(floor), self.noise
        )

    @property
    def improving(self) -> bool:
        return self.trend.improving(self.gap or None, self.tolerance(self.cost))

    def verdict(self) -> Verdict | None:
        """None unless the runs have converged."""
        result, known, experiment = self.result, self.floor, self.experiment
        recent = result.end_costs
        if experiment.is_descent:
            recent = np.fmax(np.fmax.reduce(result.costs[-min(self.trend.quarter, _LAST_FEW) :]), recent)
        worst = max(float(recent.mean()), result.cost)
        above = (
            self.cost - known if known is not None and abs(worst - known) <= self.tolerance(known) else None
        )
        if above is not None and known == experiment.problem.minimum:
            return Verdict("converged", Reason.KNOWN_MINIMUM, evidence=next(iter(self.own), None), gap=above)
        gaps = self._gaps(recent)
        if gaps is None:
            doubted = self.found_lower or not all(found.finished for found in self.own)
            return None if above is None or doubted else Verdict("converged", Reason.GIVEN_MINIMUM, gap=above)
        gap = max(float((gaps - (recent - result.end_costs)).mean()), 0.0)
        higher = known is not None and self.cost - gap > known + self.tolerance(known)
        reason = Reason.HIGHER_MINIMUM if higher else Reason.LOCAL_MINIMUM
        return Verdict("converged", reason, evidence=self.evidence, gap=gap)

    def _gaps(self, recent: Array) -> Array | None:
        """How far each run is above a confirmed minimum, or None unless all are close to one."""
        result, experiment, minima = self.result, self.experiment, list[float]()
        gaps = np.empty(len(recent))
        for run, (x, high) in enumerate(zip(result.ends.T, recent, strict=True)):
            leeway = _LEEWAY if run else 1
            shared = [low for low in minima if abs(high - low) <= leeway * self.tolerance(low)]
            if shared and not self.own:
                gaps[run] = high - shared[0]
                continue
            if (found := self._evidence(run)) is None:
                return None
            self.evidence = self.evidence or found
            if _is_lowest_nearby(found, experiment) and (self.floor is None or found.cost < self.floor):
                self.floor = found.cost
            same = (abs(found.x - x) <= _SAME_POINT * np.maximum(abs(x), abs(x - experiment.x0))).all()
            allowed = self.tolerance(found.cost)
            if same:
                allowed = max(allowed, _SAME_COST * (self.start_cost - found.cost))
            gaps[run] = high - found.cost
            if not abs(gaps[run]) <= leeway * allowed:
                return None
            if reason := objection(found, experiment):
                self.evidence, self.objection = found, reason if found.finished else None
                return None
            minima.append(found.cost)
        return gaps if gaps.mean() <= allowed else None

    def _evidence(self, run: int) -> Evidence | None:
        """The best that can be had round a run's end, or None if that would waste a black box's calls."""
        result, experiment, problem = self.result, self.experiment, self.experiment.problem
        cost, own = float(result.end_costs[run]), self.own[run] if self.own else None
        refutes = own and (own.unbounded or own.singular or own.walled or own.level)
        if own and (refutes or not problem.gradient or (problem.fit and not experiment.noise)):
            return replace(own, cost=cost)
        tolerance = self.tolerance(cost)
        if problem.costly:
            brisk = experiment.is_descent and self.trend.gain > _BRISK * tolerance and self.improving
            if brisk or not result.iterations or self.evaluator.left < 1:
                return None
        # If the minimum is known, all that is asked is whether this is a local one.
        known = self.floor is not None and self.floor == problem.minimum
        enough = cost - _CLEARLY * self.tolerance(self.floor or 0.0) if known else -np.inf
        hurdle = max(tolerance, _HURDLE * abs(cost))
        found = examine(self.evaluator, result.ends[:, run], cost, enough, hurdle, experiment.seed)
        found = replace(found, noise=own.noise, random=own.random) if own else found
        endless = bool(has_diverged(np.array(found.cost), self.start_cost, experiment))
        return replace(found, unbounded=True) if endless or self._has_run_off(found) else found

    def _has_run_off(self, found: Evidence) -> bool:
        """Whether the point has grown until its last digits move the cost, which is all that holds it."""
        x, start = found.x, self.experiment.x0
        if found.random or not abs(x).max() > _FAR_OFF * max(abs(start).max(), 1.0):
            return False
        with self.evaluator.limited(len(x)):
            beside = self.evaluator.costs_along_axes(x, np.arange(len(x)), x + _LAST_DIGITS * np.spacing(x))
            allowed = max(TOLERANCE * (self.start_cost - found.cost), _SIGNIFICANT * found.noise)
            return bool((beside > found.cost + allowed).any())
        return False


def lowest_nearby(experiment: Experiment, x: Array, cost: float, enough: float = -np.inf) -> Evidence | None:
    """The minimum downhill from x, if there is one. Not for a black box."""
    with np.errstate(all="ignore"):
        found = examine(Evaluator(experiment, noisy=False), x, cost, enough, 0.0, experiment.seed)
    return found if _is_lowest_nearby(found, experiment) else None


def lowest_point_of(experiment: Experiment) -> tuple[Array | None, float | None]:
    """Where the minimum is and its cost, as far as they are known or free to find from the start."""
    problem, known = experiment.problem, experiment.known_minimum
    if problem.costly or (known is not None and known == problem.minimum):
        return problem.minimiser, known
    standard = standard_form(experiment)
    if (found := _bottom_from(standard.problem, standard.start, standard.bounds)) is None:
        return None, known
    return LogScale.of(experiment).values(found.x), found.cost if known is None else known


@lru_cache(maxsize=16)
def _bottom_from(
    problem: Problem, start: tuple[float, ...], bounds: tuple[tuple[float, float], ...] | None
) -> Evidence | None:
    experiment = Experiment(problem, start, AUTO, RULES["constant"], bounds=bounds)
    return lowest_nearby(experiment, experiment.x0, experiment.start_cost())
