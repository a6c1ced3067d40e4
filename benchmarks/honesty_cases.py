"""Families of costs and slopes for benchmarks.honesty, each named for its difficulty. Used in tuning."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from benchmarks.honesty_problems import (
    FAILURES,
    Frame,
    Noise,
    Problem,
    Slope,
    curve,
    dimension,
    dot,
    gaussian,
    in_any_units,
    power,
    rescaled,
    rounded_output,
    signed,
    skewed,
    spoiled,
    squares,
    total,
    uniform,
    variables,
)


def smooth(rng: Random, frame: Frame | None = None) -> Problem:
    frame = frame or Frame(rng)
    first, *rest = frame.u
    shapes = [
        frame.bowl(),
        frame.bowl(spread=4),
        total(f"{u}**4" for u in frame.u),
        total(f"exp({u}) - {u} - 1" for u in frame.u),
        f"sqrt(1 + {frame.bowl()}) - 1",
        f"{first}**2 + {power(rng, 0, 2)}*{squares(f'({u} - {first}**2)' for u in rest)}",
    ]
    return in_any_units(rng, frame.problem(rng.choice(shapes)))


def _pulled(frame: Frame, constraints: Sequence[str]) -> str:
    """A bowl, tilted so that its lowest point subject to u ≤ 0 for each of `constraints` is u = 0."""
    return f"{frame.bowl()} - {dot([power(frame.rng, -0.5, 0.5) for _ in constraints], constraints)}"


def _ball(frame: Frame) -> tuple[str, list[float]]:
    """A convex constraint whose edge touches u₁ = 0 at u = 0, and a point that meets it."""
    radius = power(frame.rng, 0, 0.7)
    inside = np.array(frame.somewhere())
    inside *= radius * frame.rng.uniform(0.3, 0.95) / np.linalg.norm(inside)
    inside[0] -= radius
    return f"({frame.u[0]} + {squares(frame.u)}/{2 * radius})", inside.tolist()


def exact_penalty(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    active = frame.u[: rng.randint(1, min(3, frame.n))]
    penalty = total(rng.choice([f"abs({u})", f"max(0, {u})"]) for u in active)
    formula = f"{_pulled(frame, active)} + {power(rng, 0.7, 6)}*{penalty}"
    return in_any_units(rng, frame.problem(formula, largest_fall=100))


def curved_penalty(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    ball, inside = _ball(frame)
    objective = rng.choice([_pulled(frame, frame.u[:1]), f"-{frame.u[0]}"])
    formula = f"{objective} + {power(rng, 0.7, 5)}*max(0, {ball})"
    return in_any_units(rng, frame.problem(formula, rng.choice([inside, ()]), largest_fall=100))


def quadratic_penalty(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    active, weight = rng.randint(1, min(3, frame.n)), power(rng, 2, 9)
    terms = [f"({u} - 1)**2 + {weight}*{rng.choice([u, f'max(0, {u})'])}**2" for u in frame.u[:active]]
    formula = f"{total(terms)} + {frame.bowl(active)}"
    return in_any_units(rng, frame.problem(formula, (), active * weight / (1 + weight), largest_fall=100))


def corner(rng: Random) -> Problem:
    """From a corner of the bounds, the cost rises along every axis and falls into the interior."""
    n, size = dimension(rng, 2), power(rng, -1, 2)
    sides = [signed(rng, -0.3, 0.3) * size for _ in range(n)]
    z = [f"abs({x}/({side}))" for x, side in zip(variables(n), sides, strict=True)]
    shares = [round(rng.uniform(0.4, 0.9) / n, 3) for _ in z]
    output = "*".join(f"{term}**{share}" for term, share in zip(z, shares, strict=True))
    formula, minimum = rng.choice(
        [
            (f"{dot(shares, z)} - {output}", sum(shares) - 1),
            (f"{squares(z)} + {total(z)} - {3 * n}*min({', '.join(z)})", -n),
        ]
    )
    bounds = [(min(0, end), max(0, end)) for end in (side * power(rng, 0.2, 1) for side in sides)]
    return in_any_units(rng, Problem(formula, [0.0] * n, minimum, size, bounds=bounds))


def _at_bounds(rng: Random) -> Problem:
    """A rotated bowl whose minimum is on some of its bounds, often started from a corner."""
    frame = Frame(rng)
    pulls = [rng.choice([0, signed(rng, -0.5, 0.7)]) / frame.size for _ in frame.u]
    bounds = [
        (c - (pull <= 0) * frame.size * power(rng, 0, 0.5), c + (pull >= 0) * frame.size * power(rng, 0, 0.5))
        for c, pull in zip(frame.centre, pulls, strict=True)
    ]
    start = [rng.choice([low, high, rng.uniform(low, high)]) for low, high in bounds]
    start[0] = max(bounds[0], key=lambda end: abs(end - frame.centre[0]))
    return Problem(f"{frame.bowl()} + {dot(pulls, frame.shifted)}", start, 0.0, frame.size, bounds=bounds)


def bounded(rng: Random) -> Problem:
    return in_any_units(rng, _at_bounds(rng))


def edge(rng: Random) -> Problem:
    """The minimum is on the edge, flat or curved, of a convex region outside which the function fails."""
    frame = Frame(rng)
    if rng.random() < 0.5:
        active, (outside, start) = frame.u[:1], _ball(frame)
    else:
        active, start = frame.u[: rng.choice([1, 1, 2])], frame.somewhere()
        outside = f"max({', '.join(active)}, -1)"
        start[: len(active)] = [-abs(u) for u in start[: len(active)]]
    problem = frame.problem(_pulled(frame, active), start, outside=outside, failure=rng.choice(FAILURES))
    return in_any_units(rng, problem)


def ridge(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    first, second, *rest = frame.u
    steep = power(rng, 0.5, 3)
    shapes = [
        f"{first}**2 + {steep}*sqrt({squares(frame.u[1:])})",
        f"{first}**2 + {steep}*abs({second} - {first}**2) + {squares(rest)}",
        f"abs({first}) + {steep}*{total(f'abs({u})' for u in frame.u[1:])}",
        f"max({', '.join(f'{power(rng, 0, 2)}*abs({u})' for u in frame.u)})",
    ]
    return in_any_units(rng, frame.problem(rng.choice(shapes), largest_fall=100))


def plateau(rng: Random) -> Problem:
    frame = Frame(rng)
    start = np.array(frame.somewhere())
    start *= rng.uniform(1.5, 5.5) / np.linalg.norm(start)
    r2 = squares(frame.u)
    shape = rng.choice([f"1 - exp(-{r2})", f"tanh({r2}/2)", f"1 - 1/(1 + {r2})**6"])
    return in_any_units(rng, frame.problem(shape, start.tolist()))


def asymptote(rng: Random) -> Problem:
    frame = Frame(rng)
    u = frame.u[0]
    tail = rng.choice([f"exp(-{u})", f"1/(1 + {u}**2)", f"(1 + {u}**2)**(-0.25)", f"1 - tanh({u})"])
    return in_any_units(rng, frame.problem(f"{tail} + {frame.bowl(1)}"))


def saddle(rng: Random) -> Problem:
    """Started at a saddle or an inflection, or where descent leads straight to one."""
    frame = Frame(rng)
    u, start = frame.u[0], frame.somewhere()
    shape, first = rng.choice(
        [
            (f"({u}**2 - 1)**2", 0.0),
            (f"({u}**4 - 1)**2", 0.0),
            (f"3*{u}**4 - 4*{u}**3 + 1", rng.choice([0.0, -abs(start[0]) / 2])),
        ]
    )
    start = rng.choice([[first, *start[1:]], [first] + [0.0] * (frame.n - 1)])
    return in_any_units(rng, frame.problem(f"{shape} + {frame.bowl(1)}", start))


def rounded(rng: Random) -> Problem:
    problem = rng.choice([smooth, smooth, bounded, curved_penalty, exact_penalty])(rng)
    return spoiled(problem, partial(rounded_output, digits=rng.randint(2, 8)))


def staircase(rng: Random) -> Problem:
    """A bowl of coordinates that move in steps. A unit is the rise from one step along all of them."""
    frame, step = Frame(rng), power(rng, -4, -1)
    formula = squares(f"({step}*round({u}/{step}))" for u in frame.u)
    return frame.problem(formula, unit=frame.n * step**2)


def cancellation(rng: Random) -> Problem:
    problem = smooth(rng)
    large = problem.height * power(rng, 6, 13)
    formula = f"({problem.formula} + {large}) - {large}"
    return replace(problem, formula=formula, truth=problem.formula, unit=math.ulp(2 * large))


def heavy_noise(rng: Random) -> Problem:
    """A few percent of the cost at the minimum, which half of the time is among bounds."""
    frame, height = Frame(rng), power(rng, -1, 2)
    problem = rng.choice([frame.problem(frame.bowl()), _at_bounds(rng)])
    floor, share = height * power(rng, 0, 1.3), rng.uniform(0.01, 0.05)
    draw = rng.choice([gaussian, uniform, skewed])
    noise = rng.choice([Noise(absolute=share * floor), Noise(relative=share, draw=draw)])
    return replace(rescaled(problem, height, floor), noise=noise)


def extreme_scale(rng: Random) -> Problem:
    frame = Frame(rng, size=rng.choice([1.0, power(rng, -9, 9)]), distance=rng.choice([3, power(rng, 2, 7)]))
    height = rng.choice([1.0, power(rng, -15, 15)])
    return rescaled(smooth(rng, frame), height, rng.choice([0.0, height * signed(rng, 3, 10)]))


def no_minimum(rng: Random) -> Problem:
    """A pole, or a fall without end."""
    frame = Frame(rng)
    u, rest = frame.u[0], frame.bowl(1)
    shapes = [
        f"-1/sqrt({frame.bowl()})",
        f"log(abs({u})) + {frame.bowl()}",
        f"-1/{u}**2 + {rest}",
        f"{power(rng, -4, 0)}*{u} + {rest}",
        f"-log(1 + {u}**2) + {rest}",
    ]
    return in_any_units(rng, frame.problem(rng.choice(shapes), minimum=-math.inf))


def cancelling_slope(rng: Random) -> Slope:
    quotient, limit = rng.choice(
        [
            ("(1 - cos({0}))/{0}", 0),
            ("(exp({0}) - 1)/{0}", 1),
            ("(exp({0}) - 1 - {0})/{0}", 0),
            ("({0} - sin({0}))/{0}**2", 0),
            ("(sqrt(1 + {0}**2) - 1)/{0}", 0),
            ("log(1 + {0}**2)/{0}", 0),
        ]
    )
    k = rng.choice([1, power(rng, -3, 3)])
    formula = f"{quotient.format(f'({k}*x)')} if x else {limit}"
    return Slope(formula, rng.choice([0.0, signed(rng, -12, -2) / k]))


def flat_rounded_slope(rng: Random) -> Slope:
    truth = curve(rng, f"x/{power(rng, 1, 9)} + {power(rng, -1, 0.3)}")
    return Slope(f"round({truth}, {rng.randint(3, 9)})", rng.choice([0.0, 1.0, signed(rng, -1, 1)]), truth)


def scaled_slope(rng: Random) -> Slope:
    k, height = power(rng, -12, 12), power(rng, -30, 30)
    offset = rng.choice([0, height * power(rng, 0, 12)])
    shape = curve(rng, f"{k}*x + {power(rng, -1, 0)}")
    return Slope(f"{height}*{shape} + {offset}", rng.choice([0.0, rng.uniform(-2, 2) / k]))


def stair_slope(rng: Random) -> Slope:
    step, seed = power(rng, -9, -1), rng.random()
    stairs, trend = (curve(Random(seed), x) for x in (f"{step}*floor(x/{step})", "x"))
    return Slope(stairs, rng.uniform(-2, 2), trend, on_tread=True)


def noisy_slope(rng: Random) -> Slope:
    level, draw = power(rng, -10, -1.3), rng.choice([gaussian, uniform, skewed])
    noise = rng.choice([Noise(absolute=level, draw=draw), Noise(relative=level, draw=draw)])
    return Slope(curve(rng), rng.uniform(-2, 2), noise=noise)


def ripple_slope(rng: Random) -> Slope:
    k = power(rng, 1, 5)
    return Slope(f"{curve(rng)} + {power(rng, -3, 1) / k}*sin({k}*x)", rng.uniform(-2, 2))


def _beside(rng: Random, shapes: Sequence[str]) -> Slope:
    at = rng.choice([0.0, 1.0, signed(rng, -1, 0.5)])
    feature = rng.choice(shapes).format(f"(x - {at})")
    return Slope(f"{curve(rng)} + {power(rng, -2, 2)}*{feature}", at + signed(rng, -8, -1))


def slope_near_kink(rng: Random) -> Slope:
    return _beside(rng, ["abs({})", "max(0, {})", "sqrt(abs({}))", "({} > 0)"])


def slope_near_pole(rng: Random) -> Slope:
    return _beside(rng, ["1/{}", "1/{}**2", "log(abs({}))", "1/tan({})"])


PROBLEMS = (
    smooth, exact_penalty, curved_penalty, quadratic_penalty, corner, bounded, edge, ridge, plateau,
    asymptote, saddle, rounded, staircase, cancellation, heavy_noise, extreme_scale, no_minimum,
)  # fmt: skip
SLOPES = (
    cancelling_slope, flat_rounded_slope, scaled_slope, stair_slope, noisy_slope, ripple_slope,
    slope_near_kink, slope_near_pole,
)  # fmt: skip
# As a user would type them after `gftui run`.
COMMANDS = {
    "built_in": (
        "bowl", "quadratic", "quadratic --dim 10", "steep-quadratic", "abs", "quartic", "rosenbrock",
        "rosenbrock --dim 5", "toy-net", "linear-regression", "nesterov-chain", "ravine", "beale",
        "rastrigin", "plateau", "crease", "saddle",
    ),
    "typed": (
        "abs(x-1)+(y-3)^2", "100abs(x-y)+(x+y-6)^2", "max(x-5,0)+10|y-1|", "3(x-5)^4+2(y-1)^2",
        "(x^2+y-11)^2+(x+y^2-7)^2", "(x+2y-7)^2+(2x+y-5)^2", "x*log(x)", "exp(x)-3x", "x^2+1000y^2",
        "sin(x)+cos(y)", "(x-300)^2+(y+0.01)^2", "x^4-3x^2+x", "sqrt(x^2+y^2)", "x+4/x --bounds 0.1:",
    ),
}  # fmt: skip
