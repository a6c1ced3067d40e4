"""A problem: a batched cost, and whatever else is known about it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar, cast

from core.model.arrays import Array, Cost, OfOutputs, Rows
from core.model.errors import InputError, OutOfBudget

if TYPE_CHECKING:  # only a fit waits for its import
    from core.model.fit import Fit

MAX_VARIABLES = 10_000
Reals = TypeVar("Reals", float, Array)
Unsuitable = Literal["minimum", "kink", "no slope", "no value"]


@dataclass(frozen=True)
class Samples:
    """The samples of a cost that is a mean of losses.

    Both functions take points of shape (n, ..., lanes) and row numbers of shape (lanes, batch), and
    average each lane's points over that lane's rows.
    """

    count: int
    cost: Callable[[Array, Rows], Array]
    gradient: Callable[[Array, Rows], Array] | None = None


class FunctionWarning(NamedTuple):
    category: str
    text: str
    file: str
    line: int
    shown: bool = False  # by Python itself, as it was raised in this process

    def __str__(self) -> str:
        return f"{self.category}: {self.text} ({Path(self.file).name}, line {self.line})"


class PrintedCost(NamedTuple):
    """What was read from a program's output."""

    cost: float
    line: str
    column: int  # how many lines that are each a bare number end with this one


class SeedSource(Protocol):
    base: int  # the experiment's seed

    def common(self, differences: int) -> AbstractContextManager[None]: ...


class BlackBox(Protocol):
    """The account of all the calls of a function or program, over every run and view."""

    made: int
    replayed: int
    repeated: int  # calls made only as a check, and not among those `made`
    failed: int
    exceptions: dict[str, int]  # how many calls each kind has failed
    warnings: tuple[FunctionWarning, ...]  # the first from each line of code
    first_reading: PrintedCost | None  # of a program's first call
    omissions: str  # which of the user's files the calls' folders lack, in words
    budget: int | None  # no call is made beyond it
    last_failure: str | None
    seconds_per_call: float | None
    maximize: bool  # whether the best f is the highest
    best: tuple[float, Array] | None
    best_is_feasible: bool
    journal_path: Path | None
    jobs: int
    is_program: bool
    spare: int | None  # of the running method's own budget: what checks may take

    @property
    def seeds(self) -> SeedSource | None: ...  # if the function takes one

    @property
    def left(self) -> int: ...

    @property
    def overhead(self) -> int: ...

    @property
    def spent(self) -> int: ...

    def problem_fields(self, start: Array | None = None) -> dict[str, Any]: ...

    def outputs_at(self, x: Array) -> Mapping[str, float | list[float]]: ...

    def describe(self, settings: Mapping[str, object]) -> None: ...

    def prefer(self, cost: float, x: Array, feasible: bool) -> None: ...

    def cancel(self) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    reading: str  # the function as it was understood, on one line
    names: tuple[str, ...]
    start: Array
    cost: Cost
    gradient: Cost | None = None  # exact; the same shape as the points
    takes_complex: bool = False  # whether its costs, at complex points, are right for a complex step
    minimum: float | None = None
    minimiser: Array | None = None
    samples: Samples | None = None
    outputs: Cost | None = None  # shape (m, ...), where the cost is made from several
    output_names: tuple[str, ...] = ()
    cost_of: OfOutputs | None = None
    residuals_of: OfOutputs | None = None  # where the cost is the sum of their squares
    fit: "Fit | None" = None  # for a model fitted to data
    rows_left_out: tuple[int, ...] = ()  # of its data, for their gaps
    data_notes: tuple[str, ...] = ()  # what was assumed in reading them
    black_box: BlackBox | None = None
    values: Cost | None = None  # the variables as the black box gets them, from points in other coordinates
    maximize: bool = False  # `cost` is still f here, and becomes −f in the standard form
    alpha: float | None = None  # a step size that suits it
    iters: int = 500
    ones_unsuitable: Unsuitable | None = None  # why a formula does not start at 1, 1, …
    source: Mapping[str, object] = field(default_factory=dict)  # the settings that load it again

    @property
    def is_formula(self) -> bool:
        return not self.costly and self.fit is None and self.minimiser is None

    @property
    def n(self) -> int:
        return len(self.names)

    @property
    def costly(self) -> bool:
        """Whether each call counts, so that none is to be made on speculation."""
        return self.black_box is not None

    @property
    def constants(self) -> Mapping[str, float]:
        """Those that were set for its formulas."""
        return cast(Mapping[str, float], self.source.get("set", {}))

    def prefer(self, cost: float, x: Array, feasible: bool) -> None:
        """Make this the black box's best point."""
        if self.black_box:
            self.black_box.prefer(cost, self.values(x) if self.values else x, feasible)

    def signed(self, value: Reals) -> Reals:
        """A cost as a value of f, or the reverse."""
        return 0.0 - value if self.maximize else value

    def maximised(self) -> "Problem":
        if self.fit:
            raise InputError("maximize does not apply to a fit, whose cost is its distance from the data.")
        if self.black_box:
            self.black_box.maximize = True
        source = self.source and {**self.source, "maximize": True}
        return replace(self, maximize=True, source=source, minimum=None, minimiser=None, residuals_of=None)

    def learn_outputs(self, start: Array) -> None:
        """Fill in the fields about outputs, which a black box shows only when it is called.

        If there has been no call, one is made at `start`. It counts once: it also answers the next request,
        if that begins with `start`. A problem that wraps the black box in other costs is left as it is.
        """
        if self.black_box and self.cost is self.black_box:  # type: ignore[comparison-overlap]
            # In place, so that every run, pin and view of this problem knows.
            fields = self.black_box.problem_fields(start)
            vars(self).update(fields | {"residuals_of": None} if self.maximize else fields)

    @contextmanager
    def capped(self, budget: int | None) -> Iterator[None]:
        """Hold all the calls of a black box to this budget, whoever asks for them."""
        if (black_box := self.black_box) is None:
            yield
            return
        before, black_box.budget = black_box.budget, budget
        try:
            yield
        except OutOfBudget:
            raise InputError(f"A budget of {budget} is too small for this. Give a larger one.") from None
        finally:
            black_box.budget = before

    def close(self) -> None:
        if self.black_box:
            self.black_box.close()


def default_names(n: int) -> tuple[str, ...]:
    return ("x", "y")[:n] if n <= 2 else tuple(f"x{i + 1}" for i in range(n))


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Names as a person would sort them: x1, x2, x10."""

    def parts(name: str) -> tuple[list[int | str], str]:
        return [int(p) if p.isdecimal() else p.lower() for p in re.split(r"(\d+)", name)], name

    return tuple(sorted(set(names), key=parts))
