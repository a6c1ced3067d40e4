"""Jacobians and Hessians beside jacobi, numdifftools and scipy.differentiate.

Run as `python -m benchmarks.jacobians`. docs/benchmarks.md defines the scores.
"""

import argparse
import math
import warnings
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

import gftui
from benchmarks.derivatives import print_table
from benchmarks.jacobian_cases import Case, cases, sizes
from core.model.arrays import Array

Function = Callable[[Array], Any]
Tool = Callable[[Function, Array], tuple[Array, Array]]  # gives the matrix and its error bars
Spoiler = Callable[[Array, np.random.Generator], Array]

# How the outputs are spoilt, and the digits under which a case then fails.
CONDITIONS: dict[str, tuple[Spoiler, int]] = {
    "smooth": (lambda y, rng: y, 6),
    "rounded": (lambda y, rng: np.reshape([float(f"{value:.6g}") for value in y.flat], y.shape), 2),
    "noisy": (lambda y, rng: y * (1 + 1e-6 * rng.standard_normal(y.shape)), 2),
}
_TRUTH_ROUNDING = 1e-15  # of an exact entry, which is itself worked out in doubles


class Score(NamedTuple):
    name: str
    digits: float
    covered: float  # the share of the entries
    calls: float  # over n for a Jacobian, and over n² + n for a Hessian


def _with_gftui(kind: str) -> Tool:
    def tool(f: Function, x: Array) -> tuple[Array, Array]:
        found = getattr(gftui, kind)(f, x)
        return found.value, found.error

    return tool


def _with_jacobi(f: Function, x: Array) -> tuple[Array, Array]:
    from jacobi import jacobi

    return jacobi(f, x)


def _with_numdifftools(kind: str) -> Tool:
    def tool(f: Function, x: Array) -> tuple[Array, Array]:
        import numdifftools

        found = getattr(numdifftools, kind.title())(f, full_output=True)(x)
        return found.estimate, found.error_estimate

    return tool


def _with_scipy(kind: str) -> Tool:
    def tool(f: Function, x: Array) -> tuple[Array, Array]:
        from scipy import differentiate

        found = getattr(differentiate, kind)(lambda points: np.apply_along_axis(f, 0, points), x)
        return found.df if kind == "jacobian" else found.ddf, found.error

    return tool


def tools(kind: str) -> dict[str, Tool]:
    peers = {"numdifftools": _with_numdifftools(kind), "scipy": _with_scipy(kind)}
    return {"gftui": _with_gftui(kind)} | ({"jacobi": _with_jacobi} if kind == "jacobian" else {}) | peers


def score(tool: Tool, case: Case, kind: str, spoil: Spoiler) -> Score:
    calls, rng, n = 0, np.random.default_rng(0), len(case.x)

    def counted(x: Array) -> Any:
        nonlocal calls
        calls += 1
        return spoil(np.asarray(case.f(np.array(x, float)), float), rng)[()]

    value, error = (np.reshape(part, case.exact.shape) for part in tool(counted, case.x))
    scales = sizes(case.x) if kind == "jacobian" else np.outer(sizes(case.x), sizes(case.x))
    miss = np.nan_to_num(abs(value - case.exact), nan=math.inf)
    share = np.linalg.norm(miss * scales) / np.linalg.norm(case.exact * scales)
    covered = np.isfinite(miss) & (miss <= error + _TRUTH_ROUNDING * abs(case.exact))
    digits = -math.log10(np.clip(share, 1e-16, 1))
    return Score(case.name, digits, covered.mean(), calls / (n if kind == "jacobian" else n * n + n))


def summary(scores: Sequence[Score], least_digits: int) -> dict[str, str]:
    return {
        "Fails": f"{fmean(s.digits < least_digits for s in scores):.1%}",
        "Covered": f"{fmean(s.covered for s in scores):.1%}",
        "Digits": f"{median(s.digits for s in scores):.1f}",
        "Calls: median": f"{median(s.calls for s in scores):.1f}",
        "mean": f"{fmean(s.calls for s in scores):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("jacobian", "hessian"))
    parser.add_argument("--seed", type=int, default=0, help="0 for the usual starts; others move them")
    parser.add_argument("--every", type=int, default=1, help="take only every so many problems")
    parser.add_argument("--tools", nargs="+", help="by default, all")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--misses", action="store_true", help="list the cases that fail or are not covered")
    options = parser.parse_args()
    kind, rows = options.kind, {}
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        chosen = list(cases(kind, options.seed))[:: options.every]
        for condition in options.conditions:
            spoil, least_digits = CONDITIONS[condition]
            for name in options.tools or tools(kind):
                scores = [score(tools(kind)[name], case, kind, spoil) for case in chosen]
                rows[f"{condition}: {name}"] = summary(scores, least_digits)
                for s in scores * options.misses:
                    if s.digits < least_digits or s.covered < 1:
                        print(
                            f"{condition}, {name}, {s.name}: {s.digits:.1f} digits, {s.covered:.0%} covered"
                        )
    print(f"{len(chosen)} problems")
    print_table(rows)


if __name__ == "__main__":
    main()
