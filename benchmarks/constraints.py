"""gftui.minimize under constraints, beside SLSQP, COBYQA and COBYLA: problems solved, and false claims.

Run as `python -m benchmarks.constraints`; `--help` lists the options. The problems are those of S2MPJ, which
optiprofiler installs. One call gives the cost and every constraint.
"""

import argparse
import statistics
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from optiprofiler.problem_libs.s2mpj import s2mpj_load, s2mpj_select
from scipy import optimize

import gftui
from core.model.arrays import Array
from core.model.errors import OutOfBudget

CALLS_PER_VARIABLE = 50
TOLERANCE = 1e-3  # of the violation; and of the cost, or its share where that is above 1
SPOILERS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "smooth": lambda values, rng: values,
    "rounded": lambda values, rng: np.array([float(f"{value:.6g}") for value in values]),
    "noisy": lambda values, rng: (
        values + 1e-5 * np.maximum(1, abs(values)) * rng.standard_normal(len(values))
    ),
}


class Case:
    """Its outputs are the cost, the equalities, and the inequalities, which are to be at least 0."""

    def __init__(self, name: str) -> None:
        self.name, self.problem = name, (problem := s2mpj_load(name))
        self.bounds = optimize.Bounds(problem.xl, problem.xu)
        self.start, self.budget = (
            problem.x0.clip(problem.xl, problem.xu),
            CALLS_PER_VARIABLE * (problem.n + 1),
        )
        split = 1 + problem.m_linear_eq + problem.m_nonlinear_eq
        rows = {"eq": slice(1, split), "ineq": slice(split, 1 + problem.mcon)}
        self.rows = {kind: part for kind, part in rows.items() if part.stop > part.start}

    def outputs(self, x: Array) -> Array:
        p = self.problem
        return np.concatenate([[p.fun(x)], p.aeq @ x - p.beq, p.ceq(x), p.bub - p.aub @ x, -p.cub(x)])

    def slopes(self, x: Array) -> Array:
        p = self.problem
        return np.vstack(
            [np.reshape(part, (-1, p.n)) for part in (p.grad(x), p.aeq, p.jceq(x), -p.aub, -p.jcub(x))]
        )

    def constraints(self, **functions: Callable[[Array], Array]) -> list[Any]:
        return [
            {"type": kind} | {key: lambda x, f=f, rows=rows: f(x)[rows] for key, f in functions.items()}
            for kind, rows in self.rows.items()
        ]

    def least_from(self, x: Array) -> float | None:
        """The minimum that SLSQP reaches with exact derivatives, if it does."""
        found = optimize.minimize(
            self.problem.fun,
            x,
            method="SLSQP",
            jac=self.problem.grad,
            bounds=self.bounds,
            constraints=self.constraints(fun=self.outputs, jac=self.slopes),
            options={"maxiter": 500, "ftol": 1e-9},
        )
        return float(found.fun) if found.success and self.problem.maxcv(found.x) < TOLERANCE**2 else None

    def is_within(self, x: Array, least: float) -> bool:
        low = self.problem.fun(x) <= least + TOLERANCE * max(1, abs(least))
        return bool(low and self.problem.maxcv(x) <= TOLERANCE)


class Observed:
    """The outputs as a solver sees them. The cost and the constraints at one point are one call."""

    def __init__(self, case: Case, kind: str, seed: int) -> None:
        self.case, self.spoil = case, SPOILERS[kind]
        self.rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
        self.seen: dict[bytes, Array] = {}
        self.latest = case.start  # iterate, which stands for the answer of a solver that is cut off

    def __call__(self, x: Array) -> Array:
        if (key := np.asarray(x, float).tobytes()) not in self.seen:
            if len(self.seen) == self.case.budget:
                raise OutOfBudget
            self.seen[key] = self.spoil(self.case.outputs(x), self.rng)
        return self.seen[key]


def by_scipy(method: Any, budget_option: str | None, observed: Observed) -> tuple[Array, bool]:
    case = observed.case
    options: Any = {budget_option: case.budget} if budget_option else {"maxiter": case.budget}

    def note(x: Array) -> None:
        observed.latest = np.array(x)

    try:
        found = optimize.minimize(
            lambda x: observed(x)[0],
            case.start,
            method=method,
            bounds=case.bounds,
            constraints=case.constraints(fun=observed),
            callback=note,
            options=options,
        )
    except OutOfBudget:
        return observed.latest, False
    except ValueError:  # COBYQA leaves fixed variables out of the point that it gives the constraints
        if method != "COBYQA":
            raise
        return case.start, False
    return found.x, bool(found.success)


SOLVERS = {
    "gftui": partial(by_scipy, gftui.scipy_method, "maxfev"),
    "SLSQP": partial(by_scipy, "SLSQP", None),
    "COBYQA": partial(by_scipy, "COBYQA", "maxfev"),
    "COBYLA": partial(by_scipy, "COBYLA", None),
}


class Run(NamedTuple):
    name: str
    solved: bool
    claimed: bool
    false: bool  # it claimed a point that is infeasible, or from which exact derivatives lead lower
    calls: int


def cases(others: bool) -> Iterator[tuple[Case, float]]:
    """Hock and Schittkowski's problems, or all the others of their size; each with its least cost."""
    for name in s2mpj_select({"ptype": "ln", "maxdim": 10, "maxcon": 12}):
        if name.startswith("HS") != others and "_" not in name:
            case = Case(name)
            if (least := case.least_from(case.start)) is not None:
                yield case, least


def run(case: Case, least: float, solver: str, kind: str, seed: int) -> Run:
    observed = Observed(case, kind, seed)
    x, claimed = SOLVERS[solver](observed)
    solved, false = case.is_within(x, least), False
    if claimed and not solved:
        nearby = case.least_from(x)
        false = not case.is_within(x, least if nearby is None else nearby)
    return Run(case.name, solved, claimed, false, len(observed.seen))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--others", action="store_true", help="S2MPJ's other problems of the same size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--list", action="store_true", help="name the problems that were not solved")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = list(cases(given.others))
    print(f"{len(chosen)} problems\n{'':18}solved  claimed  false claims  median calls")
    for solver in given.solvers:
        for kind in SPOILERS:
            runs = [run(*case, solver, kind, given.seed) for case in chosen]
            solved, claimed = (
                statistics.mean(getattr(r, key) for r in runs) for key in ("solved", "claimed")
            )
            false, calls = sum(r.false for r in runs), statistics.median(r.calls for r in runs)
            print(f"{solver:8}{kind:8}{solved:8.1%}{claimed:9.1%}{false:14}{calls:14.0f}", flush=True)
            if given.list:
                print("  " + " ".join(r.name + "(false)" * r.false for r in runs if not r.solved))


if __name__ == "__main__":
    main()
