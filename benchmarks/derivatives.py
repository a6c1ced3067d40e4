"""Automatic δ beside scipy.differentiate, jacobi and numdifftools, on hard cases drawn at random.

Run as `python -m benchmarks.derivatives`. docs/benchmarks.md defines the scores.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

import gftui
from benchmarks.derivative_cases import Case, Function, random_cases, read_cases

# A tool returns the derivative, its error bar, and whether it flagged the result.
Tool = Callable[[Function, float], tuple[float, float, bool]]


class Score(NamedTuple):
    case: Case
    digits: float
    fails: bool
    covered: bool
    overestimate: float
    silently_wrong: bool
    calls: int
    seconds: float


def with_gftui(f: Function, x: float) -> tuple[float, float, bool]:
    found = gftui.derivative(f, x)
    return found.value, found.error, found.status != "ok"


def with_scipy(f: Function, x: float) -> tuple[float, float, bool]:
    from scipy.differentiate import derivative

    found = derivative(np.vectorize(f, otypes=[float]), x)
    return float(found.df), float(found.error), not found.success


def with_jacobi(f: Function, x: float) -> tuple[float, float, bool]:
    from jacobi import jacobi

    value, error = jacobi(f, x)
    return float(value), float(error), False


def with_numdifftools(steps: int | None) -> Tool:
    def tool(f: Function, x: float) -> tuple[float, float, bool]:
        import numdifftools

        step = numdifftools.MaxStepGenerator(num_steps=steps) if steps else None
        found = numdifftools.Derivative(f, step=step, full_output=True)(x)
        return float(found.estimate), float(found.error_estimate), False

    return tool


TOOLS: dict[str, Tool] = {
    "gftui": with_gftui,
    "scipy.differentiate": with_scipy,
    "jacobi": with_jacobi,
    "numdifftools": with_numdifftools(None),
    "numdifftools, 30 steps": with_numdifftools(30),
}


def score(tool: Tool, case: Case) -> Score:
    f, calls = case.function(), 0

    def counted(x: float) -> float:
        nonlocal calls
        calls += 1
        return f(x)

    start = time.process_time()
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        value, error, flagged = tool(counted, case.x)
    seconds = time.process_time() - start
    # An answer that is not a number misleads nobody.
    flagged = flagged or not math.isfinite(value + error)
    size, miss, digits = abs(case.derivative) or 1, abs(value - case.derivative), case.digits(value)
    fails = digits < max(min(case.hindsight_digits, 11) - 2, 1)
    silently_wrong = not flagged and miss > max(10 * error, 1e-6 * size)
    overestimate = error / max(miss, 1e-16 * size)
    return Score(case, digits, fails, error >= miss, overestimate, silently_wrong, calls, seconds)


def summary(scores: Sequence[Score]) -> dict[str, str]:
    def typical(values: Sequence[float]) -> float:
        return median([value for value in values if not math.isnan(value)] or [math.nan])

    smooth = [s for s in scores if s.case.family == "smooth"]
    return {
        "Fails": f"{fmean(s.fails for s in scores):.1%}",
        "Covered": f"{fmean(s.covered for s in scores):.1%}",
        "Overestimate": f"{typical([s.overestimate for s in scores]):.2g}×",
        "Silently wrong": f"{fmean(s.silently_wrong for s in scores):.1%}",
        "Digits": f"{typical([s.digits for s in scores]):.1f}",
        "Calls": f"{typical([s.calls for s in scores]):g}",
        "Smooth: digits": f"{typical([s.digits for s in smooth]):.1f}",
        "Smooth: calls": f"{typical([s.calls for s in smooth]):g}",
        "CPU ms": f"{typical([1000 * s.seconds for s in scores]):.2f}",
    }


def print_table(rows: dict[str, dict[str, str]]) -> None:
    columns = next(iter(rows.values()))
    print("|", *(f"| {column}" for column in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(row.values()).replace("nan", "–"), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1100, help="how many cases to draw")
    parser.add_argument("--cases", type=Path, help="a CSV file of cases instead; its formulas run as Python")
    parser.add_argument("--by-family", action="store_true", help="add gftui's scores in each family")
    options = parser.parse_args()
    if options.count < 1:
        parser.error("--count must be at least 1")
    cases = read_cases(options.cases) if options.cases else list(random_cases(options.count, options.seed))
    scores = {name: [score(tool, case) for case in cases] for name, tool in TOOLS.items()}
    if options.by_family:
        for found in scores["gftui"]:
            scores.setdefault(f"gftui: {found.case.family}", []).append(found)
    print_table({name: summary(found) for name, found in scores.items()})


if __name__ == "__main__":
    main()
