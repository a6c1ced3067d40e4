"""Hard cases for numerical differentiation: drawn at random, or read from a file."""

import csv
import math
import random
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import mpmath
import numpy as np

Function = Callable[[float], float]

# Each is smooth, with a scale of about 1, over its range of x.
SHAPES = {
    "exp(x)": (-3, 3),
    "sin(x)": (-3, 3),
    "cos(x)": (-3, 3),
    "atan(x)": (-3, 3),
    "tanh(x)": (-2, 2),
    "log(x)": (0.2, 5),
    "sqrt(x)": (0.2, 5),
    "1/x": (0.2, 5),
    "x*x": (-3, 3),
    "x**3-2*x": (-3, 3),
    "x**2.5": (0.2, 5),
    "1/(1+25*x*x)": (-1, 1),
    "log(1+exp(x))": (-3, 3),
    "x*exp(-x*x)": (-2.5, 2.5),
    "exp(sin(2*x))": (-3, 3),
    "sqrt(1+x*x)": (-3, 3),
    "sin(x)/x": (0.3, 6),
    "100*(1.2-x*x)**2+(1-x)**2": (-2, 2),
}
EDGES = ("log(x)", "sqrt(x)", "x*log(x)", "1/x", "x**1.5", "asin(1-x)", "1/sqrt(x)", "1/tan(x)")
KINKS = ("abs(x)", "abs(x)+x*x", "max(x,0)*exp(x)", "max(-x,0)+sin(x+1)", "abs(sin(x))", "exp(-abs(x))")
FAMILIES = (
    "smooth",
    "smooth",
    "scaled",
    "scaled",
    "edge",
    "oscill",
    "float32",
    "rounded",
    "noise",
    "noise",
    "kink",
)
_NAMES = {**vars(math), "abs": abs, "max": max}
_NAMES_32 = {**_NAMES, **{n: getattr(np, n) for n in ("exp", "sin", "cos", "atan", "tanh", "log", "sqrt")}}


@dataclass(frozen=True)
class Case:
    family: str
    formula: str
    x: float
    spoil: str = ""
    level: float = 0.0
    derivative: float = math.nan
    hindsight_digits: float = math.nan  # of a central difference with the best step

    def function(self, seed: int = 0) -> Function:
        """The formula as a spoilt black box, which is NaN where it has no value."""
        clean = eval(f"lambda x: {self.formula}", dict(_NAMES_32 if self.spoil == "f32" else _NAMES))
        rng = random.Random(f"{seed} {self.x}")
        spoilt: Function = {
            "": clean,
            "f32": lambda x: clean(np.float32(x)),
            "f32out": lambda x: np.float32(clean(x)),
            "round": lambda x: round(clean(x), int(self.level)),
            "figures": lambda x: float(f"{clean(x):.{int(self.level)}g}"),
            "noise": lambda x: clean(x) + rng.gauss(0, self.level),
            "relative": lambda x: clean(x) * rng.gauss(1, self.level),
            "frozen": lambda x: (
                clean(x) + self.level * 3**0.5 * random.Random(struct.pack("d", x)).uniform(-1, 1)
            ),
        }[self.spoil]

        def function(x: float) -> float:
            try:
                return float(spoilt(float(x)))
            except (ArithmeticError, ValueError, TypeError):  # TypeError: a complex power
                return math.nan

        return function

    def digits(self, value: float) -> float:
        error = abs(value - self.derivative) / (abs(self.derivative) or 1)
        return -math.log10(min(max(error, 1e-16), 1)) if math.isfinite(error) else 0.0


def read_cases(path: Path) -> list[Case]:
    """Cases from a CSV file with Case's fields as its columns. Its formulas are run as Python."""
    with path.open(newline="", encoding="utf-8") as file:
        texts = ("family", "formula", "spoil")
        rows = [
            {k: v if k in texts else float(v or 0) for k, v in row.items()} for row in csv.DictReader(file)
        ]
    return [Case(**row) for row in rows]


def random_cases(count: int, seed: int) -> Iterator[Case]:
    """Cases of each family in turn, leaving out those where even hindsight gets less than 1.5 digits."""
    rng = random.Random(seed)
    for i in range(count):
        while True:
            case = _draw(FAMILIES[i % len(FAMILIES)], rng)
            case = replace(case, derivative=_exact_derivative(case))
            case = replace(case, hindsight_digits=_hindsight_digits(case))
            if case.hindsight_digits >= 1.5:
                yield case
                break


def _draw(family: str, rng: random.Random) -> Case:
    def power(low: float, high: float) -> float:
        return float(f"{10 ** rng.uniform(low, high):.4g}")

    def of(formula: str, argument: str) -> str:
        return formula.replace("exp", "EXP").replace("max", "MAX").replace("x", f"({argument})").lower()

    shape = rng.choice(list(SHAPES))
    x = rng.uniform(*SHAPES[shape])
    k = power(-3, 3)
    if family == "smooth":
        return Case(family, shape, x)
    if family == "scaled":
        k, shift = power(-9, 9), power(2, 8)
        return rng.choice(
            [
                Case(family, f"{power(-12, 12)}*({of(shape, f'{k}*x')})", x / k),
                Case(family, of(shape, f"x-{shift}"), x + shift),
                Case(family, f"{shift}+{shape}", x),
                Case(family, of(shape, f"x+{x}"), power(-14, -3)),
                Case(family, of(shape, f"x/{shift}+{x}"), power(-1, 1)),
            ]
        )
    if family in ("edge", "kink"):
        at = rng.choice([0.0, 1.0, round(rng.uniform(-5, 5), 2)])
        if family == "edge":
            return Case(family, of(rng.choice(EDGES), f"x-{at}"), at + power(-8, -2))
        return Case(family, of(rng.choice(KINKS), f"x-{at}"), at + rng.choice([-1, 1]) * power(-7, -1))
    if family == "oscill":
        k = power(1.5, 5.5)
        waves = [f"sin({k}*x)", f"x+sin({k}*x)/{k}", f"exp(-x)*cos({k}*x)", f"sin({k / 30}/x)"]
        return Case(family, rng.choice(waves), rng.uniform(0.1, 2))
    spoil, level = {
        "float32": [("f32", 0), ("f32out", 0)],
        "rounded": [("round", rng.randint(3, 10)), ("round", 6), ("figures", rng.randint(4, 10))],
        "noise": [(spoil, power(-10, -2)) for spoil in ("noise", "frozen", "relative")],
    }[family][rng.randrange(2 if family == "float32" else 3)]
    if rng.random() < 0.5:
        shape, x = of(shape, f"{k}*x"), x / k
    return Case(family, shape, x, spoil, level)


def _exact_derivative(case: Case) -> float:
    """A central difference in 120-digit arithmetic, whose error is far below double precision."""
    with mpmath.workdps(120):
        function = eval(f"lambda x: {case.formula}", {**vars(mpmath), "abs": abs, "max": max})
        return float(mpmath.diff(function, mpmath.mpf(case.x), h=mpmath.mpf("1e-50")))


def _hindsight_digits(case: Case) -> float:
    """The digits at the best step, taking the median of five nearby steps so that luck does not count."""
    f, x = case.function(seed=1), case.x
    steps = np.geomspace(1e-15 * (abs(x) or 1), 1e3 * max(abs(x), 1), 240).tolist()
    with np.errstate(all="ignore"):
        digits = [case.digits((f(x + h) - f(x - h)) / ((x + h) - (x - h))) for h in steps]
    return float(np.median(np.lib.stride_tricks.sliding_window_view(digits, 5), axis=1).max())
