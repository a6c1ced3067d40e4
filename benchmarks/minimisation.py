"""gftui.minimize beside its peers: problems solved, false claims of success, and own time.

Run as `python -m benchmarks.minimisation`; `--help` lists the options.
"""

import argparse
import math
import time
import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from benchmarks.minimisation_cases import NOISES, SOLVERS, SUITES, Case, Noise, OutOfBudget, Solver
from core.model.arrays import Array

TOLERANCES = (1e-3, 1e-5)
QUICK_SOLVERS = ["auto", "l-bfgs-b", "nelder-mead", "newuoa", "cma"]
HUGE = 1e300  # in place of an overflow, which some peers cannot take


class Observed:
    """The case's function as a solver sees it: noisy, counted, and cut off at the budget."""

    def __init__(self, case: Case, noise: Noise, seed: int) -> None:
        self.case, self.noise = case, noise
        rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
        self.draws = rng.standard_normal(case.budget).tolist()
        self.values: list[float] = []
        self.lowest, self.best = math.inf, case.start

    def __call__(self, x: Array) -> float:
        if len(self.values) == self.case.budget:
            raise OutOfBudget
        value = self.noise.observed(self.case.f(x), self.draws[len(self.values)])
        if not value < HUGE:
            value = HUGE
        self.values.append(value)
        if value < self.lowest:
            self.lowest, self.best = value, np.array(x)
        return value


class Run(NamedTuple):
    name: str
    left: float  # the share of the start's distance from the minimum that remains
    spent: float  # the share of the budget
    success: bool
    false_success: bool
    values: list[float]  # that the solver saw


class FoundLower(Exception):
    pass


def can_descend(case: Case, noise: Noise, x: Array) -> bool:
    """Whether a local search on the noiseless function, from x, gets clearly lower."""
    value = case.f(x)
    clearly = max(20 * noise.deviation(value), 1e-6 * (case.f(case.start) - case.minimum))
    if value - case.minimum <= clearly:
        return False
    size = np.maximum(np.abs(x), 0.1)

    def near(offset: Array) -> float:  # scaled, so that the first steps stay in x's own basin
        if (found := case.f(x + 1e-3 * size * offset)) < value - clearly:
            raise FoundLower
        return found

    origin, most = np.zeros(len(x)), 200 * (len(x) + 1)
    try:
        end = optimize.minimize(near, origin, method="L-BFGS-B", options={"maxfun": most, "eps": 1e-5}).x
        simplex = {"maxfev": most, "initial_simplex": end + 0.1 * np.eye(len(x) + 1, len(x))}
        optimize.minimize(near, end, method="Nelder-Mead", options=simplex)
    except FoundLower:
        return True
    return False


def run(solver: Solver, case: Case, noise: Noise, seed: int) -> Run:
    observed = Observed(case, noise, seed)
    try:
        x, success = solver(observed, case.start.copy(), case.budget, seed)
    except OutOfBudget:
        x, success = observed.best, False
    left = (case.f(x) - case.minimum) / (case.f(case.start) - case.minimum)
    false_success = success and can_descend(case, noise, x)
    return Run(case.name, left, len(observed.values) / case.budget, success, false_success, observed.values)


def replay_seconds(solver: Solver, case: Case, seed: int, values: list[float]) -> float:
    """The CPU time of the same run on its recorded values, so that the function costs next to nothing."""
    recorded = values[::-1]

    def replay(x: Array) -> float:
        if not recorded:
            raise OutOfBudget
        return recorded.pop()

    began = time.process_time()
    with suppress(OutOfBudget):
        solver(replay, case.start.copy(), case.budget, seed)
    return time.process_time() - began


def own_times(runs: dict[str, list[Run]], cases: Sequence[Case], seed: int) -> dict[str, float]:
    """Seconds a call. The solvers take turns on each problem, so that a busy machine slows them alike."""
    seconds, calls = dict.fromkeys(runs, 0.0), dict.fromkeys(runs, 0)
    for index, case in enumerate(cases):
        for name in runs:
            values = runs[name][index].values
            if name in ("auto", "l-bfgs-b") or index % 10 == 0:  # for the rest, a rough figure will do
                repeats = 3 if name in ("auto", "l-bfgs-b") else 1
                seconds[name] += min(
                    replay_seconds(SOLVERS[name], case, seed, values) for _ in range(repeats)
                )
                calls[name] += len(values)
    return {name: seconds[name] / calls[name] for name in runs}


def misses(runs: Sequence[Any]) -> str:
    """Lines that name the problems left unsolved, and those with a false success."""
    missed = Counter(r.name for r in runs if not r.left <= TOLERANCES[-1])
    return f"\n  missed: {dict(missed)}\n  false:  {dict(Counter(r.name for r in runs if r.false_success))}"


def row(name: str, runs: list[Run], own_seconds: float, show_misses: bool) -> str:
    solved = "/".join(f"{100 * np.mean([r.left <= tau for r in runs]):.1f}" for tau in TOLERANCES)
    claims, false = sum(r.success for r in runs), sum(r.false_success for r in runs)
    text = (
        f"{name:<12} {solved:>11} {100 * claims / len(runs):>8.0f}% {f'{false} of {claims}':>12}"
        f" {100 * np.mean([r.spent for r in runs]):>6.0f}% {1e6 * own_seconds:>9.1f}"
    )
    return text + misses(runs) * show_misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="more-wild")
    parser.add_argument("--noise", nargs="+", choices=NOISES, default=list(NOISES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=QUICK_SOLVERS)
    parser.add_argument("--every", type=int, default=1, metavar="K", help="take only every Kth problem")
    parser.add_argument("--calls", type=int, default=100, metavar="K", help="a budget of K(n+1) calls")
    parser.add_argument("--misses", action="store_true", help="name what is unsolved or falsely claimed")
    options = parser.parse_args()
    cases = [replace(case, calls=options.calls) for case in SUITES[options.suite]()][:: options.every]
    warnings.simplefilter("ignore")
    for noise in options.noise:
        problems = f"{len(cases)} problems in {options.calls}(n+1) calls"
        print(f"\n{options.suite}, {problems}, {noise}, seeds {options.seeds}")
        print(f"{'':<12} {'solved, %':>11} {'success':>9} {'false':>12} {'budget':>7} {'µs a call':>9}")
        runs = {
            name: [run(SOLVERS[name], case, NOISES[noise], seed) for seed in options.seeds for case in cases]
            for name in options.solvers
        }
        for name, seconds in own_times(runs, cases, options.seeds[0]).items():
            print(row(name, runs[name], seconds, options.misses), flush=True)


if __name__ == "__main__":
    main()
