"""The outer loop: descend, then restore feasibility or check for a minimum, until there is an answer."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.methods import least_squares
from core.methods.constrained.functions import Point
from core.methods.constrained.intervals import first_linearisation, linearise, outgrows_scale
from core.methods.constrained.iteration import Sqp
from core.methods.constrained.merit_search import is_inconsistent, minimise_penalty, restore
from core.methods.constrained.optimality import Finding, OptimalityCheck
from core.methods.constrained.projection import CORRECTIONS, clear_of_rounding, made_feasible
from core.methods.constrained.state import LOOSE, TIGHT, SqpState
from core.methods.least_squares.derivative_free.rank import truncated, unseen
from core.methods.quasi_newton.iteration import Diverged
from core.methods.quasi_newton.noise_model import TINY
from core.methods.quasi_newton.state import SIGNIFICANT, VISIBLE
from core.methods.solver import Task
from core.model.arrays import EPSILON, Array, Mask
from core.model.constraints import Standing
from core.model.errors import OutOfBudget
from core.model.fit import Linearisation
from core.model.verdict import Evidence

_RESTORED = (1e-2, 1e-4, 0.0, 0.0)  # the share of the violation that each restoration in turn may leave
_CLEARLY_BETTER = 1 - 1e-6  # times the cost of another fit
_STRUGGLING, _FRESH_RADIUS = 1e-6, 0.1  # radii: after steps that noise may have spoilt, and for new slopes
_SAME_NOISE = 3  # the ratio of two measurements that needs no other δ
_ON_KINK = 1e-5  # of a constraint's terms: as near as a search without slopes comes to one that binds
_FAR = 1e9  # times the start: only further out can the rounding of x pass for a minimum
_PIT = 1e-6  # of the whole fall: the effect of that rounding on the cost, above which none is claimed
_STALLS = 2  # checks in a row that promise a gain which descent does not deliver

_SAMPLE_SEEDS, _FEWEST_SEEDS = 16, 4  # whose mean has a quarter of one call's noise, and a half
_SAMPLE_POINTS = 15  # per variable: the noise, and a few steps on central differences


def solve(task: Task) -> Evidence:
    state = SqpState(task)
    search, evaluator = _OuterLoop(state), task.evaluator
    if not state.n:
        feasible = state.is_feasible(state.point)
        return search.evidence(state.point, finished=True, stationary=feasible, inconsistent=not feasible)
    # A few calls are kept back, to make the last iterate feasible if the budget runs out.
    with evaluator.limited(evaluator.left - CORRECTIONS * (not state.functions.explicit.all())):
        try:
            found = search.run()
            if found.stationary and (search.is_lost_in_rounding(found) or search.lacks_normal()):
                return replace(found, stationary=False)
            return search.on_sample(found) if evaluator.seeds and found.random and found.stationary else found
        except Diverged:
            return search.evidence(state.point, unbounded=True)
    with suppress(OutOfBudget):
        made_feasible(state, state.point)
    return search.evidence(state.best)


class _OuterLoop:
    def __init__(self, state: SqpState) -> None:
        self.state, self.sqp = state, Sqp(state)
        self.measured_at = state.point.x

    def evidence(self, point: Point, **seen: object) -> Evidence:
        state, estimator = self.state, self.state.noise_estimator
        found = Evidence(
            state.functions.objective.whole(point.x),
            point.cost,
            noise=0.0 if estimator.exact else state.lagrangian_noise,
            random=estimator.random,
            constraints=state.standings(point),
            local=self.linearisation(point),
        )
        return replace(found, **seen)  # type: ignore[arg-type]

    def linearisation(self, point: Point, measured: bool = False) -> Linearisation | None:
        """Of any residuals. What the errors of their slopes could explain is taken out."""
        state, rows = self.state, self.state.functions.residuals
        if not len(residuals := point.values[rows]):
            return None
        slopes = state.jacobian[rows] * np.nan
        if measured:
            errors = VISIBLE * np.hypot.reduce(state.errors[rows]) + TINY
            slopes = truncated(state.jacobian[rows], unseen(state.jacobian[rows], errors, np.eye(state.n)))
        return Linearisation(state.functions.objective.whole(slopes, 0.0), residuals)

    def run(self) -> Evidence:
        """A fit is begun from its unconstrained best too, for which least squares searches widely."""
        state, task, start = self.state, self.state.task, self.state.point
        if not state.functions.problem.fit or task.evaluator.noise:
            return self.run_from(start)
        free = task.start
        with task.evaluator.limited(task.evaluator.left // 2):
            free = least_squares.solve(replace(task, report=lambda step: None)).x
        best_fit = state.call(free[None, state.functions.objective.free])[0]
        if best_fit.failed:
            return self.run_from(start)
        first = self.run_from(best_fit)
        if first.stationary and not any(standing.binds for standing in first.constraints):
            return first
        with suppress(OutOfBudget):
            second = self.run_from(start)
            feasible = [all(standing.met for standing in each.constraints) for each in (first, second)]
            if feasible[1] and (not feasible[0] or second.cost < first.cost * _CLEARLY_BETTER):
                return second
        return first

    def run_from(self, start: Point) -> Evidence:
        self.state.move(start)
        state, sqp = self.state, self.sqp
        state.measure_noise()
        self.measured_at, state.central = state.point.x, False
        first_linearisation(state)
        sqp.reset()
        shares, stalls, lowest, rough = iter(_RESTORED), 0, np.inf, False
        while True:
            self.descend()
            if not state.is_feasible(state.point):
                if (share := next(shares, None)) is None:
                    return self.evidence(state.best, finished=True)
                if ended := self.restore(share):
                    return ended
                continue
            if state.is_solved:
                if len(state.residuals) > state.n:  # for the standard errors
                    with suppress(OutOfBudget):
                        sqp.relinearise()
                return self.minimum(None)
            if outgrows_scale(state):
                self.restart(state.point)
                continue
            margin = max(state.ftol, state.lagrangian_noise)
            stalls = 0 if state.point.cost < lowest - margin else stalls + 1
            lowest, check = min(lowest, state.point.cost), OptimalityCheck(sqp)
            finding = check.run() if stalls < _STALLS else Finding.DOUBT
            if finding is Finding.MINIMUM:
                return self.minimum(check)
            if finding is Finding.DOUBT:
                if rough or not state.noise_estimator.finds_roughness(state.point, state.size):
                    return self.by_penalty()
                rough, stalls, lowest = True, 0, np.inf
                self.restart(state.point)

    def is_lost_in_rounding(self, found: Evidence) -> bool:
        """Far along a slanted constraint, the rounding of x leaves pits in a cost that falls without end."""
        state, task = self.state, self.state.task
        rounding = EPSILON * abs(state.jacobian[0]) @ abs(found.x[state.functions.objective.free])
        far = abs(found.x).max() > _FAR * max(1.0, abs(task.start).max())
        # A search without slopes may have come to rest in one, however slight.
        unpriced = any(np.isnan(standing.multiplier) for standing in found.constraints)
        return bool(far and (unpriced or rounding > _PIT * abs(task.start_cost - found.cost)))

    def lacks_normal(self) -> bool:
        """Whether a noisy constraint binds where its slope vanishes, as (x + y − 1)² = 0 does.

        It is then met within the noise over a wide band, in which no multiplier exists and no point is best.
        """
        state, rows = self.state, self.state.slacks
        noise = state.noise[rows]
        holds = abs(state.multipliers) * noise > SIGNIFICANT * max(state.noise[0], state.ftol)
        # Along each axis, the parabola turns before the slack has changed by more than the noise.
        turning = np.sqrt(2 * SIGNIFICANT * noise[:, None] * abs(state.curvatures[rows]))
        level = (abs(state.jacobian[rows]) <= turning + VISIBLE * state.errors[rows]).all(axis=1)
        return state.noise_estimator.varies and bool((holds & level & turning.any(axis=1)).any())

    def on_sample(self, rough: Evidence) -> Evidence:
        """Go on from a minimum with the mean of a few fixed seeds (sample average approximation).

        So far each call has had a new seed, so a constraint is met only within the scatter of single calls.
        """
        state, evaluator, noise = self.state, self.state.task.evaluator, self.state.noise_estimator
        seeds = min(_SAMPLE_SEEDS, evaluator.left // (_SAMPLE_POINTS * (state.n + 1)))
        if seeds < _FEWEST_SEEDS:
            return rough
        scatter, state.functions.repeats, finished = noise.deviations, seeds, False
        with evaluator.common_seeds(seeds):
            if (start := state.functions.call(state.best.x[None])[0]).failed:
                return rough
            # The mean jumps by this much where one seed's outcome changes.
            noise.assume(scatter / seeds)
            state.best = start
            state.move(start)
            with evaluator.limited(_SAMPLE_POINTS * (state.n + 1) * seeds):
                state.measure_noise()
                self.restart(state.point)
                self.sqp.descend()
                finished = True
            noise.assume(np.maximum(scatter / seeds**0.5, noise.deviations))
            state.move(state.point)
            if not state.is_feasible(state.point):
                return self.evidence(state.best, finished=finished)
            return replace(self.minimum(OptimalityCheck(self.sqp)), idle=rough.idle)

    def restart(self, point: Point) -> None:
        self.state.move(point)
        linearise(self.state, central=True, rounds=3)
        self.sqp.reset()

    def descend(self) -> None:
        """Until it stops on central differences, with the noise measured where it stops."""
        state, sqp = self.state, self.sqp
        while True:
            sqp.descend()
            if state.is_solved and not state.noise_estimator.varies and state.is_feasible(state.point):
                return
            assert state.found
            moved = (abs(state.point.x - self.measured_at) > state.found.steps).any()
            struggled = sqp.radius < _STRUGGLING
            before, was_central = state.lagrangian_noise, state.central
            if moved and (struggled or state.noise_estimator.varies):
                state.measure_noise()
                self.measured_at = state.point.x
            if was_central and before / _SAME_NOISE <= state.lagrangian_noise <= _SAME_NOISE * before:
                return
            state.central, sqp.radius = True, max(sqp.radius, _FRESH_RADIUS)
            sqp.relinearise(rounds=2)

    def restore(self, share: float) -> Evidence | None:
        """Evidence, if no feasible point is to be found."""
        state = self.state
        if state.is_feasible(state.best):
            self.restart(state.best)
            return self.by_penalty() if not share else None
        least = restore(state, share)
        if least is None or state.is_feasible(state.best):
            self.restart(state.point if least is None else state.best)
            return None
        return self.evidence(state.point, finished=True, inconsistent=is_inconsistent(state))

    def minimum(self, check: OptimalityCheck | None) -> Evidence:
        """Evidence of one, after a last step that gains next to nothing but makes x far more exact."""
        state, sqp, point = self.state, self.sqp, self.state.point
        solution = sqp.propose().solution
        with suppress(OutOfBudget):
            last = made_feasible(state, sqp.take(solution))
            # The Lagrangian would not see what a step into the interior loses.
            mended = abs(state.multipliers) @ (state.violations(point) - state.violations(last))
            change = last.cost - point.cost - mended
            if state.is_feasible(last, TIGHT) and change <= 2 * state.lagrangian_noise:
                point = last
            point = clear_of_rounding(state, point)
        state.best = point
        slacks = abs(point.values[state.slacks])
        binds = state.functions.equality | (slacks <= state.tolerances(LOOSE))
        multipliers, idle = np.zeros(len(binds)), np.zeros(state.n, bool)
        if check:
            binds, multipliers, idle = binds | check.pinned, state.multipliers, check.idle
        unused = tuple(state.functions.objective.free[idle].tolist())
        return replace(
            self.evidence(point, finished=True, stationary=True, idle=unused),
            constraints=self.priced(point, binds, multipliers * binds),
            normals=state.functions.objective.whole(state.jacobian[state.slacks][binds], 0.0),
            local=self.linearisation(point, state.measured),
        )

    def priced(self, point: Point, binds: Mask, multipliers: Array) -> tuple[Standing, ...]:
        rows = zip(self.state.standings(point), binds.tolist(), multipliers.tolist(), strict=True)
        return tuple(standing._replace(binds=binding, multiplier=price) for standing, binding, price in rows)

    def by_penalty(self) -> Evidence:
        """Evidence from a search without slopes, which therefore gives no multipliers."""
        state = self.state
        point, found = minimise_penalty(state)
        if not (found.stationary or found.unbounded):
            point = state.best
        binds = state.functions.equality | (abs(point.values[state.slacks]) <= state.tolerances(_ON_KINK))
        whole, free = state.functions.objective.whole, state.functions.objective.free
        idle = tuple(free[list(found.idle)].tolist())
        found = replace(found, x=whole(point.x), cost=point.cost, idle=idle, local=self.linearisation(point))
        standings = self.priced(point, binds, np.where(binds, np.nan, 0.0))
        return replace(found, constraints=standings, normals=np.full((binds.sum(), len(found.x)), np.nan))
