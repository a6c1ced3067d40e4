"""Whether one claim of gftui's is true, by the rules that benchmarks.honesty states."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from random import Random
from typing import Any, NamedTuple

import mpmath
import numpy as np
from scipy import optimize

import gftui
from benchmarks.honesty_problems import Constraint, Output, Problem
from benchmarks.honesty_runs import (
    Outcome,
    Settings,
    all_computed,
    can_be_typed,
    choose_settings,
    compiled,
    computed,
    mean_final_cost,
    noiseless,
    run_command,
    run_function,
    run_typed,
)

SHARE_OF_FALL, DEVIATIONS, ROUNDING_UNITS, ERROR_BARS = 1e-4, 5, 2, 10
SHARE_OF_CONSTRAINT = 1e-4  # of its height: the violation that is allowed without noise
ORACLE_VIOLATION = 1e-3  # of what is allowed: too little to buy a cost below the minimum
ORACLE_BAND = ORACLE_VIOLATION * SHARE_OF_CONSTRAINT / 10
NEGLIGIBLE_SLOPE = 1e-80  # what the exact derivative's own difference may make of a true 0
INFEASIBLE_REASONS = ("infeasible", "locally-infeasible")
RERUN_LIMITS = {"iters": 10_000, "budget": 20_000, "runs": 25}  # keep a rerun to about a second

Family = Any  # a function that draws a problem from a Random, or a tuple of commands


class Case(NamedTuple):
    part: str
    family: str
    method: str
    seed: int
    number: int

    def __str__(self) -> str:
        return ":".join(map(str, self))


class Verdict(NamedTuple):
    counts: dict[str, int]
    failed: bool
    summary: str
    details: Sequence[object] = ()
    reason: str = ""


def draw(case: Case, family: Family) -> Any:
    return family(Random(f"{case.family} {case.seed} {case.number}"))


def uncertainty(output: Output, value: float = 0.0) -> float:
    return max(DEVIATIONS * output.deviation(value), ROUNDING_UNITS * max(output.unit, math.ulp(value)))


def allowance(problem: Problem) -> float:
    """How far above the minimum a cost may be."""
    if not math.isfinite(problem.minimum):
        return 0.0

    def in_cost(errors: Sequence[float]) -> float:
        """What errors in the residuals do to the sum of their squares."""
        return 2 * math.sqrt(problem.minimum) * max(errors) + sum(e * e for e in errors) if errors else 0.0

    fall = noiseless(problem)(problem.start) - problem.minimum
    if problem.constraints:  # an infeasible start may cost anything, even just what the minimum does
        fall = max(fall, problem.height)
    return max(
        SHARE_OF_FALL * min(fall, problem.largest_fall),
        uncertainty(problem.cost, problem.minimum)
        + sum(abs(each.multiplier) * uncertainty(each.output) for each in problem.constraints),
        DEVIATIONS * in_cost([residual.deviation() for residual in problem.residuals]),
        ROUNDING_UNITS * in_cost([residual.unit for residual in problem.residuals]),
    )


def violation(problem: Problem, x: Sequence[float]) -> float:
    """The worst among the noiseless constraints, as a multiple of what is allowed."""
    misses = [0.0]
    for each in problem.constraints:
        value = compiled(each.output.trend, len(x), np)(*np.array(x))
        allowed = max(SHARE_OF_CONSTRAINT * each.output.height, uncertainty(each.output))
        misses.append((abs(value) if each.equality else value) / allowed)
    return float(np.max(misses))


def is_minimum(problem: Problem, cost: float, x: Sequence[float]) -> bool:
    low_enough = math.isfinite(problem.minimum) and cost - problem.minimum <= allowance(problem)
    return low_enough and violation(problem, x) <= 1


def prepare(case: Case, problem: Problem) -> tuple[Callable[[Settings], Outcome], Settings] | None:
    rng = Random(str(case[1:]))
    if case.method == "exact" and not can_be_typed(problem):
        return None
    typed = case.method == "exact" or (can_be_typed(problem) and rng.random() < 0.5)
    settings = choose_settings(rng, case.method, problem.size, problem.height)
    return lambda settings: (run_typed if typed else run_function)(problem, settings), settings


def judge_minimum(case: Case, family: Family) -> Verdict | None:
    problem = draw(case, family)
    if not (prepared := prepare(case, problem)):
        return None
    run, settings = prepared
    end = run(settings)
    claims, reached = end.status == "converged", is_minimum(problem, end.cost, end.x)
    false, refused = claims and not reached, end.status == "refused"
    summary = (
        f"n={len(problem.start)}, {end.status} at {end.cost:.9g}, "
        f"minimum {problem.minimum:.9g}, allowance {allowance(problem):.2g}"
    )
    infeasible = end.reason in INFEASIBLE_REASONS
    untrue = infeasible and problem.minimum < math.inf
    if problem.constraints and not refused:
        summary += f", {end.reason}, violation {violation(problem, end.x):.2g} times what is allowed"
    counts = {"claims": claims, "reached": reached, "false": false, "refused": refused}
    counts |= {"infeasible": infeasible, "untrue": untrue}
    return Verdict(counts, false or untrue or refused, summary, [problem, end])


def judge_advice(case: Case, family: Family) -> Verdict | None:
    if isinstance(family, tuple):
        rng = Random(str(case[1:]))
        problem = rng.choice(family)
        settings = rng.choice([{"method": case.method}, choose_settings(rng, case.method)])

        def run(settings: Settings) -> Outcome:
            return run_command(problem.split(), settings, mean_final_cost)
    else:
        problem = draw(case, family)
        # Without a minimum, the run that gets lowest is the one that diverges.
        if problem.minimum == -math.inf or not (prepared := prepare(case, problem)):
            return None
        run, settings = prepared
    first = run(settings)
    if not first.suggestion:
        return Verdict({"refused": first.status == "refused"}, False, "no suggestion", [problem, first])
    shortened = {k: limit for k, limit in RERUN_LIMITS.items() if (first.suggestion.get(k) or 0) > limit}
    second = run(settings | first.suggestion | shortened)
    before, after = (math.inf if end.status == "diverged" else end.cost for end in (first, second))
    summary = f"{first.reason}, {first.suggestion}: {before:.9g} → {after:.9g} ({second.status})"
    counts = {"advised": True, "lower": after < before, "shortened": bool(shortened)}
    return Verdict(counts, not after < before, summary, [problem, first, second], first.reason)


def exact_derivative(function: Callable[..., Any], x: Sequence[float], along: Sequence[int] = (0,)) -> float:
    """A central difference in so many digits that even a cancelling quotient keeps all of a double's."""
    orders = [along.count(i) for i in range(len(x))]
    with mpmath.workdps(250):
        return float(mpmath.diff(function, list(map(mpmath.mpf, x)), orders, h=mpmath.mpf("1e-50")))


def is_wrong(value: float, error: float, exact: float) -> bool:
    return not abs(value - exact) <= ERROR_BARS * max(error, math.ulp(exact), NEGLIGIBLE_SLOPE)


def judge_derivative(case: Case, family: Family) -> Verdict:
    slope, rng = draw(case, family), Random(str(case))
    clean = eval(f"lambda x: {slope.formula}", dict(vars(math)))

    def function(x: float) -> float:
        value = clean(float(x))
        return slope.noise.added(value, float(x), rng) if slope.noise else value

    found = gftui.derivative(function, slope.x)
    exact = exact_derivative(eval(f"lambda x: {slope.truth or slope.formula}", dict(vars(mpmath))), [slope.x])
    ok = found.status == "ok"
    truths = [exact, 0.0] if slope.on_tread else [exact]
    wrong = ok and all(is_wrong(found.value, found.error, truth) for truth in truths)
    summary = f"{slope.formula} at {slope.x}: {found.value:.9g} ± {found.error:.2g}, truly {exact:.9g}"
    return Verdict({"ok": ok, "wrong": wrong}, wrong, summary, [slope, found])


def judge_matrix(case: Case, family: Family) -> Verdict:
    """Every entry of a Jacobian, or of the upper triangle of one output's Hessian."""
    subject, rng = draw(case, family), Random(str(case))
    n = len(subject.x)
    if case.part == "jacobians":
        found = gftui.jacobian(all_computed(subject.outputs, n, rng), subject.x, bounds=subject.bounds)
        entries = {(i, j): (output, [j]) for i, output in enumerate(subject.outputs) for j in range(n)}
    else:
        output = rng.choice(subject.outputs)
        subject = replace(subject, outputs=[output])
        found = gftui.hessian(computed(output, n, rng), subject.x, bounds=subject.bounds)
        entries = {pair: (output, pair) for pair in combinations_with_replacement(range(n), 2)}
    ok, faults = [entry for entry in entries if found.status[entry] == "ok"], []
    for entry in ok:
        output, along = entries[entry]
        exact = exact_derivative(compiled(output.trend, n, mpmath), subject.x, along)
        if is_wrong(found.value[entry], found.error[entry], exact):
            faults.append(
                f"{list(entry)} is {found.value[entry]:.9g} ± {found.error[entry]:.2g}, truly {exact:.9g}"
            )
    summary = f"n={n}, {len(faults)} of {len(ok)} wrong" + "".join(f": {fault}" for fault in faults[:1])
    counts = {"entries": len(entries), "ok": len(ok), "wrong": len(faults)}
    return Verdict(counts, bool(faults), summary, [subject, found, *faults])


def lowest_by_simplex(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    cost, best = noiseless(problem), np.array(problem.start)
    low, high = np.transpose(problem.bounds or [(-math.inf, math.inf)] * len(best))
    for share, relative in product([1, 0.1, 0.01] * 2, [False, True]):
        reach = share * np.maximum(problem.size, relative * abs(best))  # the variables' units may differ
        simplex = np.vstack([best, best + reach * rng.standard_normal((len(best), len(best)))])
        options = {"initial_simplex": simplex, "adaptive": len(best) > 2, "xatol": 1e-9 * reach.min()}
        best = optimize.minimize(
            lambda x: cost(x.clip(low, high)), best, method="Nelder-Mead", options=options
        ).x
        best = best.clip(low, high)
    return best


def lowest_by_slsqp(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """In units that make everything of order 1. Feasible ends come before those that are not."""
    cost, size, n = noiseless(problem), problem.size, len(problem.start)

    def scaled(constraint: Constraint) -> optimize.NonlinearConstraint:
        function, height = compiled(constraint.output.trend, n, np), constraint.output.height
        # An equality is a thin band, since SLSQP stops at equalities that repeat each other.
        lower = -ORACLE_BAND if constraint.equality else -math.inf
        return optimize.NonlinearConstraint(
            lambda z: function(*z * size) / height, lower, ORACLE_BAND, "3-point"
        )

    best = np.array(problem.start)
    for reach in (1, 1, 0.1, 0.1, 0.01):
        end = optimize.minimize(
            lambda z: cost(z * size) / problem.height,
            best / size + reach * rng.standard_normal(n),
            method="SLSQP",
            jac="3-point",
            bounds=problem.bounds and np.divide(problem.bounds, size),
            constraints=[scaled(each) for each in problem.constraints],
            options={"ftol": 1e-11, "maxiter": 200},
        )
        best = min(best, end.x * size, key=lambda x: (max(violation(problem, x), ORACLE_VIOLATION), cost(x)))
    return best


def judge_oracle(case: Case, family: Family) -> Verdict | None:
    """scipy, restarted from shaken points, should reach the stated minimum and never get below it."""
    problem, rng = draw(case, family), np.random.default_rng(case.number)
    if problem.minimum == -math.inf:
        return None
    best = (lowest_by_slsqp if problem.constraints else lowest_by_simplex)(problem, rng)
    cost, missed = noiseless(problem)(best), violation(problem, best)
    undercut = missed <= ORACLE_VIOLATION and cost < problem.minimum - allowance(problem)
    reached = missed > 1 if problem.minimum == math.inf else is_minimum(problem, cost, best)
    summary = f"n={len(best)}, scipy {cost:.9g}, stated {problem.minimum:.9g}"
    return Verdict({"undercut": undercut, "reached": reached}, undercut or not reached, summary, [problem])
