"""The experiment: one frozen value that says what to run, validated here and nowhere else.

Each of its settings is defined once, on its field. Flags, saved files, the explorer's form and the help
are all made from these definitions.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from core.model.arrays import Array
from core.model.constraints import Constraint
from core.model.errors import InputError
from core.model.problem import Problem
from core.model.variables import Variables

MAX_ITERS = 10_000_000
MAX_CONSTRAINED = 1000  # variables; each step takes the eigenvalues of a dense Hessian
MAX_RUNS = 10_000
MAX_DIRECTIONS = 10_000
MAX_RECORDED = 50_000_000  # iterations × runs, and variables × runs
MAX_BUDGET = 10**12
DEFAULT_RUNS = 25
_MANY_SAMPLES = 20_000  # past this, recording the full cost of 25 runs is no longer quick


class Domain(NamedTuple):
    """The values that a setting may take."""

    kind: Literal["name", "number", "delta", "count", "point", "ranges", "names", "constraints"]
    words: str = ""
    holds: Callable[[Any], bool] = lambda value: True


_POSITIVE = Domain("number", "a finite number above 0", lambda value: 0 < value < math.inf)
_DELTA = Domain("delta", f"{_POSITIVE.words}, or 'auto'", lambda v: v == "auto" or _POSITIVE.holds(v))
_FRACTION = Domain("number", "at least 0 and below 1", lambda value: 0 <= value < 1)
_EXPONENT = Domain("number", "between 0 and 2", lambda value: 0 <= value <= 2)
_DEVIATION = Domain("number", "finite and at least 0", lambda value: 0 <= value < math.inf)
_FINITE = Domain("number", "a finite number", math.isfinite)


def _count(least: int, most: int) -> Domain:
    return Domain("count", f"between {least} and {most:,}", lambda value: least <= value <= most)


class Definition(NamedTuple):
    domain: Domain
    help: str
    symbol: str = ""
    needs: str = ""  # it has an effect only where the method or the rule uses this setting
    portable: bool = False  # it means the same on another problem


def setting(default: object, *definition: Any, **more: Any) -> Any:
    return field(default=default, metadata={"setting": Definition(*definition, **more)})


@dataclass(frozen=True, eq=False)
class Option:
    """A method or a step rule."""

    name: str
    summary: str
    uses: tuple[str, ...] = field(default=(), kw_only=True)  # see `Definition.needs`

    def __str__(self) -> str:
        return self.name


class Plan(NamedTuple):
    """What a method will do with an experiment. Counts are those of one run."""

    random: bool
    runs: int
    budget: int | None
    calls: int  # at most
    steps: int = 0  # 0, as are the next two, for a method that chooses its own steps
    evaluations_per_step: int = 0
    calls_per_step: int = 0  # with the one that records the cost, if that is not a probe anyway


class Method(Option, ABC):
    @property
    def takes_constraints(self) -> bool:
        return False

    @abstractmethod
    def plan(self, experiment: "Experiment") -> Plan:
        """Raises InputError if the method cannot run this experiment."""


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    start: tuple[float, ...] = setting(
        MISSING, Domain("point"), "As in -1.25,0.5 or a=1,b=2. 0,... repeats a value."
    )
    method: Method = setting(
        MISSING,
        Domain("name"),
        "Default: forward; for code and data, auto unless δ or α is given.",
        portable=True,
    )
    rule: Option = setting(MISSING, Domain("name"), "Default: constant.", needs="rule", portable=True)
    bounds: tuple[tuple[float, float], ...] | None = setting(
        None, Domain("ranges"), "As in 0:1,2: or a=0:1,b=2:. No call is made outside them."
    )
    subject_to: tuple[Constraint, ...] | None = setting(
        None, Domain("constraints"), "Constraints, as in 'x + y <= 2; y = x^2'. Repeatable."
    )
    log: tuple[str, ...] | None = setting(
        None, Domain("names"), "Positive variables to step and draw on a log scale, as in R1,R2; or all."
    )
    delta: float | Literal["auto"] = setting(
        1e-3, _DELTA, "The step of a difference, or auto. Default: {}.", "δ", "delta", portable=True
    )
    alpha: float = setting(
        0.01, _POSITIVE, "The step size of the descent. Default: one that suits the function.", "α", "alpha"
    )
    iters: int | None = setting(None, _count(0, MAX_ITERS), "Iterations.")
    budget: int | None = setting(
        None, _count(1, MAX_BUDGET), "A hard cap on calls of f: on code, in all; else per run."
    )
    runs: int | None = setting(
        None, _count(1, MAX_RUNS), f"Repeats of a random method. Default: {DEFAULT_RUNS}.", portable=True
    )
    seed: int = setting(0, _count(0, 2**63 - 1), "Of everything random. Default: {}.", portable=True)
    beta: float = setting(
        0.9, _FRACTION, "Momentum, or the memory of rmsprop. Default: {}.", "β", "beta", portable=True
    )
    beta2: float = setting(
        0.999, _FRACTION, "Adam's memory of g². Default: {}.", "β₂", "beta2", portable=True
    )
    delta_decay: float | None = setting(
        None, _EXPONENT, "Step k uses δ/k^X; 0 to 2.", "δ-decay", "delta", portable=True
    )
    alpha_decay: float | None = setting(
        None, _EXPONENT, "Step k uses α/k^X; 0 to 2.", "α-decay", "alpha", portable=True
    )
    directions: int = setting(
        1,
        _count(1, MAX_DIRECTIONS),
        "Random directions that each step averages over. Default: {}.",
        "Q",
        "directions",
        portable=True,
    )
    batch: int | None = setting(
        None, _count(1, MAX_BUDGET), "Samples per step, where the cost is a mean of losses.", needs="batch"
    )
    noise: float = setting(0.0, _DEVIATION, "The standard deviation of noise added to every call.", "σ")
    tolerance: float | None = setting(
        None, _POSITIVE, "How near a minimum's cost is near enough. Default: 1e-6, or less for small costs."
    )
    minimum: float | None = setting(None, _FINITE, "The lowest cost, if you know it. Rule polyak needs it.")
    target: float | None = setting(None, _FINITE, "Stop once the cost is as good as this.", "F")

    def __post_init__(self) -> None:
        for name, (domain, _, symbol, *_) in DEFINITIONS.items():
            if (value := getattr(self, name)) is not None and not domain.holds(value):
                label = f"{symbol} ({name})" if symbol else name
                shown = f"{value:g}" if isinstance(value, float) else f"{value:,}"
                raise InputError(f"{label} must be {domain.words}, not {shown}.")
        self._check_start()
        self._check_log()
        if self.subject_to and not self.method.takes_constraints:
            raise InputError(f"Method {self.method} cannot honour constraints. Use auto, or leave them out.")
        if self.subject_to and self.problem.n > MAX_CONSTRAINED:
            raise InputError(f"Under constraints a problem has at most {MAX_CONSTRAINED:,} variables.")
        if self.batch is not None and self.problem.samples is None:
            raise InputError("batch needs a cost that is a mean of losses, such as toy-net or a fit to data.")
        if self.uses("minimum") and self.known_minimum is None:
            raise InputError(f"Rule {self.rule} needs the lowest cost, which is not known: set minimum.")
        if self.plan.runs * max(self.plan.steps, self.problem.n) > MAX_RECORDED:
            raise InputError(f"runs × iters, and runs × variables, may each be at most {MAX_RECORDED:,}.")

    def uses(self, setting: str) -> bool:
        """Whether the method, or its rule, reads this setting."""
        needed, uses = DEFINITIONS[setting].needs or setting, self.method.uses
        if needed == "batch" and self.problem.samples is None:
            return False
        return needed in uses or (self.is_descent and needed in self.rule.uses)

    @property
    def is_descent(self) -> bool:
        """Whether the method is an estimator with a step rule, and not a solver."""
        return "rule" in self.method.uses

    @cached_property
    def plan(self) -> Plan:
        return self.method.plan(self)

    @cached_property
    def x0(self) -> Array:
        return np.array(self.start, dtype=float)

    @cached_property
    def variables(self) -> Variables:
        return Variables.of(self.problem.names, self.x0, self.bounds)

    @cached_property
    def known_minimum(self) -> float | None:
        if self.minimum is not None:
            return self.problem.signed(self.minimum)
        if self.subject_to:
            return None
        if self.bounds is None and not self.log:
            return self.problem.minimum
        at = self.problem.minimiser
        inside = at is not None and (self.variables.clip(at) == at).all() and not self._not_positive(at)
        return self.problem.minimum if inside else None

    @property
    def batch_size(self) -> int | None:
        """None when each step sees all the samples."""
        samples, batch = self.problem.samples, self.batch
        return batch if samples and batch and batch < samples.count and self.uses("batch") else None

    def runs_of(self, random: bool, usual: int = DEFAULT_RUNS) -> int:
        """How often a method is run: once if nothing in it is random, or if a run is dear."""
        problem = self.problem
        if not (random or problem.costly):
            return 1
        dear = problem.costly or (problem.samples is not None and problem.samples.count > _MANY_SAMPLES)
        return self.runs or (1 if dear else usual)

    @property
    def sharers(self) -> int:
        """How many runs share the budget. Where calls are free, each has its own."""
        return (self.runs or 1) if self.problem.costly else 1

    @property
    def budget_per_run(self) -> int | None:
        if self.budget is not None and self.budget < self.sharers:
            raise InputError(
                f"The runs share the budget, so {self.sharers} need one of at least {self.sharers}."
            )
        return self.budget and self.budget // self.sharers

    def start_cost(self) -> float:
        """Without noise. On a black box this is a call."""
        with np.errstate(all="ignore"):
            return float(self.problem.cost(self.x0[:, None])[0])

    def _not_positive(self, x: Array) -> list[str]:
        """Among the variables on a log scale."""
        logged = set(self.log or ())
        return [
            name for name, value in zip(self.problem.names, x, strict=True) if name in logged and value <= 0
        ]

    def _check_log(self) -> None:
        if self.log and self.problem.fit:
            raise InputError(
                "log does not apply to a fit, which finds each parameter's scale by itself. "
                f"To keep one positive, give bounds such as {self.log[0]}=0:."
            )
        if self.log and (names := self._not_positive(self.x0)):
            raise InputError(f"{names[0]} is on a log scale, so it must start above 0.")

    def _check_start(self) -> None:
        names, n = self.problem.names, self.problem.n
        has = f"The function has {n} variable{'s' * (n > 1)} ({', '.join(names[:6])}{', …' * (n > 6)})"
        if len(self.start) != n:
            raise InputError(f"{has}, but the point has {len(self.start)}.")
        if not np.isfinite(self.x0).all():
            raise InputError("The point must be made of finite numbers.")
        if self.bounds is not None and len(self.bounds) != n:
            raise InputError(f"{has}, but there are bounds for {len(self.bounds)}.")
        for name, value, (lower, upper) in zip(names, self.start, self.bounds or (), strict=False):
            if not lower <= upper:
                raise InputError(f"The bounds of {name} must run from low to high, not {lower:g}:{upper:g}.")
            if not lower <= value <= upper:
                raise InputError(f"{name} = {value:g} is outside its bounds, {lower:g}:{upper:g}.")


DEFINITIONS: dict[str, Definition] = {f.name: f.metadata["setting"] for f in fields(Experiment) if f.metadata}
