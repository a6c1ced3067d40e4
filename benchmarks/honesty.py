"""How often gftui's claims are untrue: a `converged`, an `infeasible`, an `ok`, or a `suggestion`.

Run as `python -m benchmarks.honesty`; `--help` lists the options.

A `converged` is false if the noiseless cost is above the minimum by more than the largest of: 1e-4 of the
fall from the start, 5 deviations of the noise, and 2 units of the rounding. A penalty paid at the start
does not swell that fall. Noise and rounding in residuals and constraints count for what they do to the cost.
It is false too if a noiseless constraint is missed by more than the largest of 1e-4 of its size, 5 deviations
and 2 units. Where there is no minimum, every `converged` is false. A derivative is wrong if it is over 10
error bars out. Advice works if a run with it ends at a lower noiseless cost, where a run that diverges ends
at infinity. `--part oracle` checks the minima that the families state against scipy.
"""

import argparse
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from types import ModuleType
from typing import NamedTuple

import numpy as np

from benchmarks import (
    honesty_applied,
    honesty_cases,
    honesty_constraints,
    honesty_held_out,
    honesty_held_out_outputs,
    honesty_maps,
    honesty_residuals,
)
from benchmarks.honesty_judges import (
    Case,
    Family,
    Verdict,
    judge_advice,
    judge_derivative,
    judge_matrix,
    judge_minimum,
    judge_oracle,
)
from benchmarks.honesty_runs import METHODS

TUNING = (honesty_cases, honesty_applied, honesty_residuals, honesty_constraints, honesty_maps)
HELD_OUT = (honesty_held_out, honesty_held_out_outputs)
TURNS_OF_COMMANDS = 4  # each list of commands holds many problems


class Part(NamedTuple):
    title: str
    judge: Callable[[Case, Family], Verdict | None]
    lists: Sequence[str]  # the names under which modules list its families
    shares: Sequence[tuple[str, str]]  # to print, as (count, out of)
    share_of_runs: float = 0.2  # the dearer parts get fewer of --runs
    methods: Sequence[str] = ("-",)


CLAIMS = [("false", "claims"), ("claims", "runs"), ("reached", "runs")]
ENTRIES = [("wrong", "ok"), ("ok", "entries")]
PARTS = {
    "minima": Part("False `converged`", judge_minimum, ["PROBLEMS"], CLAIMS, 1, METHODS),
    "derivatives": Part(
        "Derivatives `ok` but wrong", judge_derivative, ["SLOPES"], [("wrong", "ok"), ("ok", "runs")], 1
    ),
    "advice": Part(
        "Suggestions that lower the cost",
        judge_advice,
        ["COMMANDS", "PROBLEMS"],
        [("lower", "advised"), ("advised", "runs"), ("shortened", "advised")],
        methods=METHODS,
    ),
    "residuals": Part(
        "False `converged` in least squares", judge_minimum, ["RESIDUALS"], CLAIMS, methods=["auto"]
    ),
    "constraints": Part(
        "False `converged` and `infeasible` under constraints",
        judge_minimum,
        ["CONSTRAINED"],
        [*CLAIMS, ("untrue", "infeasible")],
        methods=["auto"],
    ),
    "jacobians": Part("Entries of Jacobians `ok` but wrong", judge_matrix, ["MAPS"], ENTRIES),
    "hessians": Part("Entries of Hessians `ok` but wrong", judge_matrix, ["MAPS"], ENTRIES),
    "oracle": Part(
        "Stated minima beside scipy's",
        judge_oracle,
        ["PROBLEMS", "RESIDUALS", "CONSTRAINED"],
        [("undercut", "runs"), ("reached", "runs")],
        0.06,
    ),
}


def families_of(part: str, modules: Sequence[ModuleType]) -> dict[str, Family]:
    families: dict[str, Family] = {}
    for name, module in product(PARTS[part].lists, modules):
        listed = getattr(module, name, ())
        families |= listed if isinstance(listed, dict) else {family.__name__: family for family in listed}
    return families


def verdicts(
    part: str, half: Sequence[ModuleType], options: argparse.Namespace
) -> Iterator[tuple[Case, Verdict]]:
    families = families_of(part, half)
    names = [name for name in families if name in (options.families or families)]
    commands = [name for name in names if isinstance(families[name], tuple)]
    methods = [method for method in options.methods if method in PARTS[part].methods] or PARTS[part].methods
    drawn: Counter[str] = Counter()
    for turn, (place, name) in product(
        range(options.runs), enumerate(commands * (TURNS_OF_COMMANDS - 1) + names)
    ):
        case = Case(part, name, methods[(turn + place) % len(methods)], options.seed, drawn[name])
        drawn[name] += 1
        try:
            verdict = PARTS[part].judge(case, families[name])
        except Exception as error:  # --case gives the traceback
            verdict = Verdict({"crashed": True}, True, f"crashed with {error!r}")
        if verdict:
            yield case, verdict


def print_table(heading: str, rows: dict[str, Counter[str]], shares: Sequence[tuple[str, str]]) -> None:
    print(f"\n{heading:24}" + "".join(f"{f'{count} / {among}':>24}" for count, among in shares))
    for name, row in rows.items():
        cells = (f"{row[a]}/{row[b]} {row[a] / row[b]:7.2%}" if row[b] else "-" for a, b in shares)
        print(f"{name:24}" + "".join(f"{cell:>24}" for cell in cells))


def report(part: str, half: Sequence[ModuleType], options: argparse.Namespace) -> None:
    print(f"\n== {PARTS[part].title}")
    runs = math.ceil(options.runs * PARTS[part].share_of_runs)
    groups: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    everything: Counter[str] = Counter()
    for case, verdict in islice(verdicts(part, half, options), runs):
        counts = {"runs": 1} | {name: int(count) for name, count in verdict.counts.items()}
        everything.update(counts)
        for heading, name in (("family", case.family), ("method", case.method), ("reason", verdict.reason)):
            if name not in ("", "-"):
                groups[heading][name].update(counts)
        if options.show and verdict.failed:
            print(f"python -m benchmarks.honesty --case {case}  # {verdict.summary}")
    for heading, rows in groups.items():
        if heading == "family" or len(rows) > 1:
            print_table(heading, rows | {"total": everything}, PARTS[part].shares)
    for mishap in ("refused", "crashed"):
        if everything[mishap]:
            print(f"\nRuns {mishap}: {everything[mishap]}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--runs", type=int, default=5000, help="of minima and derivatives; the other parts get a fifth"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--families", nargs="+", metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument(
        "--part", nargs="+", choices=PARTS, default=[part for part in PARTS if part != "oracle"]
    )
    parser.add_argument("--held-out", action="store_true", help="run the families that are kept aside")
    parser.add_argument("--show", action="store_true", help="print a command for each case that fails")
    parser.add_argument("--case", metavar="ID", help="run one case, of either half, and print all about it")
    options = parser.parse_args(arguments)
    half = HELD_OUT if options.held_out else TUNING
    known = {name for part in PARTS for name in families_of(part, half)}
    if unknown := set(options.families or ()) - known:
        parser.error(f"no family {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}")
    warnings.simplefilter("ignore")
    if not options.case:
        for part in options.part:
            report(part, half, options)
        return
    try:
        part, family, method, seed, number = options.case.split(":")
        case = Case(part, family, method, int(seed), int(number))
    except ValueError:
        parser.error("an ID is part:family:method:seed:number, as --show prints it")
    families = families_of(part, TUNING + HELD_OUT) if part in PARTS else {}
    if family not in families:
        parser.error(f"no family {family} in part {part}")
    verdict = PARTS[part].judge(case, families[family])
    if verdict is None:
        parser.error("the benchmark skips this case")
    print(*verdict.details, verdict.summary, "FAILS" if verdict.failed else "passes", sep="\n\n")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
