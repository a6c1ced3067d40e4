"""What the families of benchmarks.honesty are made of: kinds of problem, and ways to draw them.

A problem is a formula whose answer is known by construction. Every local minimum of a problem has the same
cost, most often because the problem is convex, so that a point whose cost is higher is not a minimum. The
formula of a plain cost is valid both in Python and in gftui.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

Draw = Callable[[Random], float]  # with mean 0 and deviation 1
FAILURES = ("nan", "raise", "1e10")


def gaussian(rng: Random) -> float:
    return rng.gauss(0, 1)


def uniform(rng: Random) -> float:
    return rng.uniform(-(3**0.5), 3**0.5)


def skewed(rng: Random) -> float:
    return rng.expovariate(1) - 1


@dataclass(frozen=True)
class Noise:
    absolute: float = 0.0
    relative: float = 0.0
    draw: Draw = gaussian
    frozen: bool = False  # the same point always gets the same draw

    def deviation(self, value: float) -> float:
        return self.absolute + self.relative * abs(value)

    def added(self, value: float, point: object, rng: Random) -> float:
        return value + self.deviation(value) * self.draw(Random(repr(point)) if self.frozen else rng)


@dataclass(frozen=True)
class Output:
    """One of the numbers that a function returns."""

    formula: str  # of x1, x2, …
    height: float = 1.0  # its rough size
    truth: str = ""  # the formula without its rounding, if it has any
    unit: float = 0.0  # of that rounding
    noise: Noise | None = None

    @property
    def trend(self) -> str:
        return self.truth or self.formula

    def deviation(self, value: float = 0.0) -> float:
        return self.noise.deviation(value) if self.noise else 0.0


@dataclass(frozen=True)
class Constraint:
    """Its output is at most 0, or equal to 0."""

    output: Output
    multiplier: float = 0.0  # at the minimum: what noise in the output is worth in cost
    equality: bool = False
    linear: bool = False  # so that it may be given as a matrix


@dataclass(frozen=True)
class Problem:
    formula: str  # of x1, x2, …; empty for the sum of the residuals' squares
    start: Sequence[float]
    minimum: float  # the infimum on an asymptote, −∞ where there is none, and +∞ where no point is feasible
    size: float = 1.0  # of the variables, and of the cost: what a user knows in choosing δ and α
    height: float = 1.0
    bounds: Sequence[tuple[float, float]] | None = None
    truth: str = ""  # the formula without its rounding, if it has any
    unit: float = 0.0  # of that rounding
    noise: Noise | None = None
    outside: str = ""  # a formula that is positive where the function fails
    failure: str = "nan"
    largest_fall: float = math.inf  # so that a penalty paid at the start does not excuse any end
    residuals: Sequence[Output] = ()
    constraints: Sequence[Constraint] = ()

    @property
    def cost(self) -> Output:
        formula = self.formula or squares(f"({residual.trend})" for residual in self.residuals)
        return Output(formula, self.height, self.truth, self.unit, self.noise)


@dataclass(frozen=True)
class Map:
    """A function to take the Jacobian of, or the Hessian of one of its outputs."""

    outputs: Sequence[Output]
    x: Sequence[float]
    bounds: Sequence[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Slope:
    formula: str  # of x, in Python
    x: float
    truth: str = ""
    noise: Noise | None = None
    on_tread: bool = False  # of a staircase, where 0 is as right as the slope of the trend


def power(rng: Random, low: float, high: float) -> float:
    return float(f"{10 ** rng.uniform(low, high):.3g}")


def signed(rng: Random, low: float, high: float) -> float:
    return rng.choice([-1, 1]) * power(rng, low, high)


def dimension(rng: Random, least: int = 1) -> int:
    return rng.choice([n for n in (1, 2, 2, 2, 3, 3, 4, 5, 6, 8) if n >= least])


def numbers(rng: Random, n: int, reach: float = 3.0) -> list[float]:
    return [round(rng.uniform(-reach, reach), 2) for _ in range(n)]


def positives(rng: Random, n: int) -> list[float]:
    return [power(rng, -0.5, 0.7) for _ in range(n)]


def usual_start(rng: Random, n: int) -> list[float]:
    return rng.choice([[0.0] * n, [1.0] * n, numbers(rng, n)])


def total(terms: Iterable[str]) -> str:
    return f"({' + '.join(terms) or 0})"


def dot(weights: Iterable[float], terms: Iterable[str]) -> str:
    return total(f"({weight})*{term}" for weight, term in zip(weights, terms, strict=True) if weight)


def squares(terms: Iterable[str]) -> str:
    return total(f"{term}**2" for term in terms)


def variables(n: int) -> list[str]:
    return [f"x{i + 1}" for i in range(n)]


def offsets(point: Sequence[float]) -> list[str]:
    return [f"({x} - ({c}))" for x, c in zip(variables(len(point)), point, strict=True)]


def rotation(rng: Random, n: int) -> np.ndarray:
    return np.linalg.qr([[rng.gauss(0, 1) for _ in range(n)] for _ in range(n)]).Q


class Frame:
    """Coordinates u of order 1, which are the variables shifted, scaled and most often rotated."""

    def __init__(self, rng: Random, least: int = 1, size: float = 0.0, distance: float = 3.0) -> None:
        self.rng, self.n = rng, dimension(rng, least)
        self.size = size or rng.choice([1.0, power(rng, -1.5, 2)])
        self.centre = [float(f"{rng.uniform(-distance, distance) * self.size:.3g}") for _ in range(self.n)]
        turned = rotation(rng, self.n)
        self.matrix = (turned.round(3) if rng.random() < 0.85 else np.eye(self.n)) / self.size
        self.shifted = offsets(self.centre)
        self.u = [dot(row, self.shifted) for row in self.matrix.tolist()]

    def bowl(self, first: int = 0, spread: float = 1.0) -> str:
        return total(f"{power(self.rng, 0, spread)}*{u}**2" for u in self.u[first:])

    def somewhere(self) -> list[float]:
        return [signed(self.rng, -0.5, 0.4) for _ in self.u]

    def point(self, u: Sequence[float]) -> list[float]:
        return (self.centre + np.linalg.solve(self.matrix, u)).tolist()

    def problem(self, formula: str, u: Sequence[float] = (), minimum: float = 0.0, **more: Any) -> Problem:
        return Problem(formula, self.point(u or self.somewhere()), minimum, self.size, **more)


def rescaled(problem: Problem, height: float, offset: float) -> Problem:
    return replace(
        problem,
        formula=f"{height}*({problem.formula}) + ({offset})",
        minimum=height * problem.minimum + offset,
        height=height * problem.height,
        largest_fall=height * problem.largest_fall,
        constraints=[replace(each, multiplier=height * each.multiplier) for each in problem.constraints],
    )


def in_any_units(rng: Random, problem: Problem) -> Problem:
    height = rng.choice([1.0, power(rng, -2, 3)])
    return rescaled(problem, height, rng.choice([0.0, height * signed(rng, -1, 2)]))


def curve(rng: Random, x: str = "x") -> str:
    """Smooth everywhere, with a scale of about 1."""
    shapes = ["exp({})", "sin({})", "atan({})", "({0})**3 - ({0})", "sqrt(1 + ({})**2)", "log(1 + exp({}))"]
    return f"({rng.choice(shapes).format(x)})"


def rounded_output(output: Output, digits: int) -> Output:
    decimals = digits - round(math.log10(output.height))
    return replace(
        output, formula=f"round({output.formula}, {decimals})", truth=output.trend, unit=10.0**-decimals
    )


def printed_output(output: Output, digits: int, level: float = 0.0) -> Output:
    """Printed to some significant digits, before the datum or the limit `level` is taken off it."""
    formula = f"float('%.{digits}g' % ({output.formula} + ({level}))) - ({level})"
    unit = 10.0 ** (math.floor(math.log10(abs(level) + output.height)) + 1 - digits)
    return replace(output, formula=formula, truth=output.trend, unit=unit)


def noisy_output(output: Output, share: float, draw: Draw = gaussian, frozen: bool = False) -> Output:
    return replace(output, noise=Noise(share * output.height, draw=draw, frozen=frozen))


def jagged_output(output: Output, share: float, teeth: str) -> Output:
    """With a tooth for each unit of the formula `teeth`, as a solver leaves when its steps change."""
    unit = share * output.height
    return replace(
        output, formula=f"{output.formula} + {unit}*(({teeth}) % 1 - 0.5)", truth=output.trend, unit=unit
    )


def spoiled(subject: Any, spoil: Callable[[Output], Output]) -> Any:
    """The Problem or Map, with `spoil` applied to all that its function returns."""
    if isinstance(subject, Map):
        return replace(subject, outputs=[spoil(output) for output in subject.outputs])
    if subject.residuals:
        return replace(subject, residuals=[spoil(residual) for residual in subject.residuals])
    cost = spoil(subject.cost)
    constraints = [replace(each, output=spoil(each.output), linear=False) for each in subject.constraints]
    return replace(
        subject,
        formula=cost.formula,
        truth=cost.truth,
        unit=cost.unit,
        noise=cost.noise,
        constraints=constraints,
    )
