"""The problems and the peers of the minimisation benchmark."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

import gftui
from core.model.arrays import Array

Function = Callable[[Array], float]
Residuals = Callable[[Array], Array]


@dataclass(frozen=True)
class Case:
    name: str
    f: Function
    start: Array
    minimum: float
    residuals: Residuals | None = None  # where f is the sum of their squares
    calls: int = 100  # of the budget, times n + 1

    @property
    def budget(self) -> int:
        return self.calls * (len(self.start) + 1)


def _sum_of_squares(residuals: Callable[[Array], Array], x: Array) -> float:
    r = residuals(np.ascontiguousarray(x))  # some are compiled for that layout alone
    return float(r @ r)


def least_squares_cases(collection: str, largest: int) -> Iterator[Case]:
    from optimagic.benchmarking import cartis_roberts, more_wild

    problems = {"more-wild": more_wild.MORE_WILD_PROBLEMS, "cartis": cartis_roberts.CARTIS_ROBERTS_PROBLEMS}
    for name, problem in problems[collection].items():
        start, minimum = np.array(problem["start_x"], float), problem["solution_criterion"]
        if len(start) <= largest and minimum is not None:
            yield Case(name, partial(_sum_of_squares, problem["fun"]), start, float(minimum), problem["fun"])


def _above_optimum(problem: Any, optimum: float, x: Array) -> float:
    return float(problem(x)) - optimum


def _bbob() -> Iterator[Case]:
    import ioh

    for n in (2, 5, 10):
        for number in range(1, 25):
            problem = ioh.get_problem(number, instance=1, dimension=n)
            start = np.random.default_rng([n, number]).uniform(-4, 4, n)
            f = partial(_above_optimum, problem, problem.optimum.y)
            yield Case(f"f{number}_{problem.meta_data.name}_{n}", f, start, 0.0)


SUITES: dict[str, Callable[[], Iterator[Case]]] = {
    "more-wild": partial(least_squares_cases, "more-wild", 12),
    "cartis-roberts": partial(least_squares_cases, "cartis", 120),
    "bbob": _bbob,
}


class Answer(NamedTuple):
    x: Array
    success: bool = False  # the solver's own claim


class OutOfBudget(Exception):
    """Raised by the function, at a solver that does not keep to its budget."""


def _auto(f: Function, start: Array, budget: int, seed: int) -> Answer:
    found = gftui.minimize(f, start, budget=budget, seed=seed)
    return Answer(found.x, found.success)


def _scipy(method: str, options: Callable[[int], dict[str, Any]]) -> "Solver":
    def solve(f: Function, start: Array, budget: int, seed: int) -> Answer:
        found = optimize.minimize(f, start, method=method, options=options(budget))
        return Answer(found.x, bool(found.success))

    return solve


def _scale(start: Array) -> float:
    return max(float(np.abs(start).max()), 1.0)


def _newuoa(f: Function, start: Array, budget: int, seed: int) -> Answer:
    """Restarted from its last answer until the budget is spent."""
    import nlopt

    while budget > 0:
        solver = nlopt.opt(nlopt.LN_NEWUOA, len(start))
        solver.set_min_objective(lambda x, _: f(x))
        solver.set_initial_step(0.1 * _scale(start))
        solver.set_xtol_abs(1e-8)
        solver.set_maxeval(budget)
        solver.set_exceptions_enabled(False)  # so that a stop at rounding still gives its point
        start = solver.optimize(start)
        budget -= max(solver.get_numevals(), 1)
    return Answer(start)


def _cma(f: Function, start: Array, budget: int, seed: int) -> Answer:
    import cma

    options = {"seed": seed + 1, "verbose": -9, "verb_log": 0}
    search = cma.CMAEvolutionStrategy(start, 0.2 * _scale(start), options)
    while not search.stop():
        points = search.ask()
        search.tell(points, [f(point) for point in points])
    return Answer(search.result.xbest)


def _bobyqa(f: Function, start: Array, budget: int, seed: int) -> Answer:
    import pybobyqa

    np.random.seed(seed)  # noqa: NPY002 (its only source of randomness)
    found = pybobyqa.solve(f, start, maxfun=budget, objfun_has_noise=True, do_logging=False)
    return Answer(found.x, found.flag == found.EXIT_SUCCESS)


Solver = Callable[[Function, Array, int, int], Answer]

# Tolerances are tightened, so that no peer loses by stopping early.
SOLVERS: dict[str, Solver] = {
    "auto": _auto,
    "l-bfgs-b": _scipy("L-BFGS-B", lambda b: {"maxfun": b, "maxiter": b, "ftol": 1e-15, "gtol": 1e-12}),
    "nelder-mead": _scipy(
        "Nelder-Mead", lambda b: {"maxfev": b, "adaptive": True, "xatol": 1e-10, "fatol": 1e-14}
    ),
    "cobyqa": _scipy("COBYQA", lambda b: {"maxfev": b, "final_tr_radius": 1e-8}),
    "newuoa": _newuoa,
    "cma": _cma,
    "py-bobyqa": _bobyqa,
}


class Noise(NamedTuple):
    relative: float = 0.0
    absolute: float = 0.0
    digits: int = 0  # significant ones that are kept, as when a program prints the cost

    def deviation(self, value: float) -> float:
        """For rounding, its largest error."""
        rounding = 5 * 10.0**-self.digits if self.digits else 0.0
        return (self.relative + rounding) * math.fabs(value) + self.absolute

    def observed(self, value: float, draw: float) -> float:
        return float(f"{value:.{self.digits}g}") if self.digits else value + self.deviation(value) * draw


NOISES = {
    "smooth": Noise(),
    "relative-1e-6": Noise(relative=1e-6),
    "relative-1e-3": Noise(relative=1e-3),
    "absolute-1e-3": Noise(absolute=1e-3),
    "rounded": Noise(digits=6),
}
