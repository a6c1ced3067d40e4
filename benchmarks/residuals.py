"""gftui.least_squares beside its peers: problems solved within a budget, false claims, and own time.

Run as `python -m benchmarks.residuals`; `--help` lists the options.

A problem is solved at τ if the noiseless cost, at the point that the solver hands back, is within τ of the
way from the minimum to the start. One that overruns its budget is judged at the lowest cost that it saw.
"""

import argparse
import math
import time
import warnings
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

import gftui
from benchmarks.minimisation import HUGE, TOLERANCES, can_descend, misses
from benchmarks.minimisation_cases import Answer, Case, Noise, OutOfBudget, Residuals, least_squares_cases
from core.model.arrays import Array

DIGITS, DEVIATION = 6, 1e-3
SUITES = {"more-wild": ("more-wild", 12), "cartis-roberts": ("cartis", 120)}
HEADINGS = "         solved, %  success      false at calls/(n+1)  µs a call"


def _rounded(residuals: Array, rng: np.random.Generator) -> Array:
    return np.array([float(f"{value:.{DIGITS}g}") for value in residuals])


# What each does to the residuals, and at most to the cost.
NOISES: dict[str, tuple[Callable[[Array, np.random.Generator], Array], Noise]] = {
    "smooth": (lambda residuals, rng: residuals, Noise()),
    "rounded": (_rounded, Noise(relative=10.0**-DIGITS)),
    "noisy": (lambda r, rng: r * (1 + DEVIATION * rng.standard_normal(len(r))), Noise(relative=DEVIATION)),
}


def _gftui(residuals: Residuals, start: Array, budget: int, seed: int, noise: str) -> Answer:
    found = gftui.least_squares(residuals, start, budget=budget, seed=seed)
    return Answer(found.x, found.success)


def _scipy(residuals: Residuals, start: Array, budget: int, seed: int, noise: str) -> Answer:
    found = optimize.least_squares(residuals, start)
    return Answer(found.x, found.success)


def _dfols(residuals: Residuals, start: Array, budget: int, seed: int, noise: str) -> Answer:
    """It is told when there is noise, which the others are not."""
    import dfols

    np.random.seed(seed)  # noqa: NPY002 (its only source of randomness)
    found = dfols.solve(residuals, start, maxfun=budget, objfun_has_noise=noise == "noisy", do_logging=False)
    return Answer(found.x, found.flag == found.EXIT_SUCCESS)


SOLVERS = {"gftui": _gftui, "dfo-ls": _dfols, "scipy": _scipy}


class Observed:
    """The residuals as a solver sees them: spoilt, counted, timed, and cut off at the budget."""

    def __init__(self, case: Case, noise: str, budget: int, seed: int) -> None:
        self.case, self.spoil, self.budget = case, NOISES[noise][0], budget
        self.rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
        self.calls, self.seconds, self.lowest, self.best = 0, 0.0, math.inf, case.start

    def __call__(self, x: Array) -> Array:
        if self.calls == self.budget:
            raise OutOfBudget
        assert self.case.residuals
        began = time.process_time()
        residuals = self.spoil(self.case.residuals(np.ascontiguousarray(x)), self.rng)
        residuals = np.where(abs(residuals) < HUGE**0.4, residuals, HUGE**0.4)
        if (cost := residuals @ residuals) < self.lowest:
            self.lowest, self.best = cost, np.array(x)
        self.calls += 1
        self.seconds += time.process_time() - began
        return residuals


class Run(NamedTuple):
    name: str
    left: float  # the share of the start's distance from the minimum that remains
    success: bool
    false_success: bool
    calls: int
    gradients: float  # the calls, in units of n + 1
    seconds: float  # the solver's own


def run(solver: str, case: Case, noise: str, gradients: int, seed: int) -> Run:
    unit = len(case.start) + 1
    observed, began = Observed(case, noise, gradients * unit, seed), time.process_time()
    try:
        x, success = SOLVERS[solver](observed, case.start.copy(), observed.budget, seed, noise)
    except OutOfBudget:
        x, success = observed.best, False
    seconds = time.process_time() - began - observed.seconds
    left = (case.f(x) - case.minimum) / (case.f(case.start) - case.minimum)
    false_success = success and can_descend(case, NOISES[noise][1], x)
    return Run(case.name, left, success, false_success, observed.calls, observed.calls / unit, seconds)


def row(name: str, runs: list[Run], show_misses: bool) -> str:
    solved = "/".join(f"{100 * np.mean([r.left <= tau for r in runs]):.0f}" for tau in TOLERANCES)
    claims, false = [r.gradients for r in runs if r.success], sum(r.false_success for r in runs)
    own = 1e6 * sum(r.seconds for r in runs) / sum(r.calls for r in runs)
    text = (
        f"{name:<8} {solved:>9} {100 * len(claims) / len(runs):>7.0f}% {f'{false} of {len(claims)}':>10}"
        f" {np.median(claims) if claims else math.nan:>14.1f} {own:>10.0f}"
    )
    return text + misses(runs) * show_misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="more-wild")
    parser.add_argument("--noise", nargs="+", choices=NOISES, default=list(NOISES))
    parser.add_argument("--budgets", nargs="+", type=int, default=[10, 25], help="in units of n + 1 calls")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103], help="of the random noise")
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--every", type=int, default=1, metavar="K", help="take only every Kth problem")
    parser.add_argument("--misses", action="store_true", help="name what is unsolved or falsely claimed")
    options = parser.parse_args()
    cases = list(least_squares_cases(*SUITES[options.suite]))[:: options.every]
    warnings.simplefilter("ignore")
    for solver in options.solvers:  # so that imports are not timed
        run(solver, cases[0], "smooth", 2, 0)
    for noise in options.noise:
        for gradients in options.budgets:
            print(f"\n{options.suite}, {len(cases)} problems, {noise}, {gradients}(n+1) calls")
            print(HEADINGS)
            runs: dict[str, list[Run]] = {solver: [] for solver in options.solvers}
            for seed in options.seeds if noise == "noisy" else options.seeds[:1]:
                for case in cases:
                    for solver, own in runs.items():  # in turn, so that a busy machine slows them alike
                        own.append(run(solver, case, noise, gradients, seed))
            for solver, own in runs.items():
                print(row(solver, own, options.misses), flush=True)


if __name__ == "__main__":
    main()
