"""Families of costs and slopes for benchmarks.honesty, each named for an application. Used in tuning."""

import math
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
from scipy.optimize import linprog

from benchmarks.honesty_problems import (
    FAILURES,
    Noise,
    Problem,
    Slope,
    dimension,
    dot,
    in_any_units,
    numbers,
    positives,
    power,
    signed,
    squares,
    total,
    usual_start,
    variables,
)


def _spikes(rng: Random) -> float:
    return ((rng.random() < 0.1) - 0.1) / 0.3


def _laplace(rng: Random) -> float:
    return (rng.expovariate(1) - rng.expovariate(1)) / 2**0.5


def regression(rng: Random) -> tuple[np.ndarray, np.ndarray, list[str]]:
    n = min(dimension(rng), 6)
    design = np.array([[1.0, *numbers(rng, n - 1, 2)] for _ in range(2 * n + 3)])
    targets = (design @ numbers(rng, n) + numbers(rng, len(design), 0.5)).round(3)
    rows = zip(design.tolist(), targets.tolist(), strict=True)
    return design, targets, [f"({dot(row, variables(n))} - ({y}))" for row, y in rows]


def least_slack(design: np.ndarray, targets: np.ndarray, slack: np.ndarray) -> float:
    costs = [0] * design.shape[1] + [1] * slack.shape[1]
    limits = np.block([[design, -slack], [-design, -slack]])
    return linprog(costs, limits, np.concatenate([targets, -targets]), bounds=(None, None)).fun


def least_squares(rng: Random) -> Problem:
    design, targets, residuals = regression(rng)
    least = float(np.linalg.lstsq(design, targets)[1][0])
    return Problem(squares(residuals), usual_start(rng, design.shape[1]), least, height=len(design))


def least_deviations(rng: Random) -> Problem:
    design, targets, residuals = regression(rng)
    least = least_slack(design, targets, np.eye(len(design)))
    return Problem(total(f"abs({r})" for r in residuals), usual_start(rng, design.shape[1]), least)


def minimax_fit(rng: Random) -> Problem:
    design, targets, residuals = regression(rng)
    least = least_slack(design, targets, np.ones((len(design), 1)))
    return Problem(
        f"max({', '.join(f'abs({r})' for r in residuals)})", usual_start(rng, design.shape[1]), least
    )


def consensus(rng: Random) -> Problem:
    """A weight above the sum of the pulls ties all the variables to their targets' mean."""
    n = dimension(rng, 2)
    x, targets = variables(n), numbers(rng, n)
    pulls = squares(f"({v} - ({t}))" for v, t in zip(x, targets, strict=True))
    formula = f"{pulls} + {power(rng, 1.7, 5)}*{total(f'abs({a} - {b})' for a, b in pairwise(x))}"
    return in_any_units(
        rng, Problem(formula, usual_start(rng, n), n * float(np.var(targets)), largest_fall=100)
    )


def allocation(rng: Random) -> Problem:
    """Logarithmic utility, with overspending penalised."""
    n, money = dimension(rng, 2), power(rng, 0, 3)
    x, tastes, prices = variables(n), positives(rng, n), positives(rng, n)
    weight = sum(tastes) * power(rng, 0.3, 4)
    utility = dot(tastes, [f"log({v})" for v in x])
    formula = f"-{utility} + {weight}*max(0, {dot(prices, x)}/{money} - 1)"
    best = sum(t * math.log(t * money / p / sum(tastes)) for t, p in zip(tastes, prices, strict=True))
    return Problem(formula, [money * rng.uniform(0.1, 0.9) / n / p for p in prices], -best, money / n)


def least_material(rng: Random) -> Problem:
    """The cheapest sides of a box, which fails when its volume is below 1."""
    n = dimension(rng, 2)
    x, prices = variables(n), positives(rng, n)
    outside = f"max(1 - {'*'.join(x)}, {', '.join(f'-{v}' for v in x)})"
    start, least = [power(rng, 0.05, 0.6) for _ in x], n * math.prod(prices) ** (1 / n)
    return Problem(dot(prices, x), start, least, outside=outside, failure=rng.choice(FAILURES))


def ordered_thresholds(rng: Random) -> Problem:
    """The variables must rise, and their targets fall, so that all meet at the mean."""
    n = min(dimension(rng, 2), 5)
    x, targets = variables(n), sorted(numbers(rng, n), reverse=True)
    formula = squares(f"({v} - ({t}))" for v, t in zip(x, targets, strict=True))
    outside = f"max({', '.join(f'{a} - {b}' for a, b in pairwise(x))}, -1)"
    start, least = sorted(rng.uniform(-4, 4) for _ in x), n * float(np.var(targets))
    return Problem(formula, start, least, outside=outside, failure=rng.choice(FAILURES))


def pooled_risk(rng: Random) -> Problem:
    """Holding one asset loses, and holding all of them gains."""
    n, size = dimension(rng, 2), power(rng, -1, 3)
    z, gain = [f"({v}/{size})" for v in variables(n)], round(rng.uniform(0.2, 0.9) * (n**0.5 - 1), 3)
    formula = f"{squares(z)} + {n**0.5 - gain}*sqrt({squares(z)}) - {total(z)}"
    bounds = [(0.0, rng.choice([size, math.inf]))] * n
    return in_any_units(rng, Problem(formula, [0.0] * n, -(gain**2) / 4, size, bounds=bounds))


def separable_classes(rng: Random) -> Problem:
    n = min(dimension(rng), 5)
    normal = [signed(rng, -0.3, 0.3) for _ in range(n)]
    rows = [[rng.gauss(0, 1) for _ in range(n)] for _ in range(2 * n + 2)]
    margins = [dot((np.sign(np.dot(row, normal)) * np.array(row)).tolist(), variables(n)) for row in rows]
    return Problem(total(f"log(1 + exp(-{margin}))" for margin in margins), usual_start(rng, n), 0.0)


def deep_linear(rng: Random) -> Problem:
    n = min(dimension(rng, 2), 5)
    start = rng.choice([[0.0] * n, [0.0, 0.0, *numbers(rng, n - 2)], [-0.5, *[0.5] * (n - 1)]])
    return in_any_units(rng, Problem(f"({'*'.join(variables(n))} - {power(rng, -0.5, 1)})**2", start, 0.0))


def saturated_units(rng: Random) -> Problem:
    """A triangular layer can meet any targets, and starts where its units barely respond."""
    n = min(dimension(rng), 4)
    inputs = [dot([*numbers(rng, i, 0.5), 1], variables(i + 1)) for i in range(n)]
    formula = squares(f"(tanh({z}) - ({t}))" for z, t in zip(inputs, numbers(rng, n, 0.8), strict=True))
    return Problem(formula, [signed(rng, 0.2, 1) for _ in inputs], 0.0)


def newsvendor(rng: Random) -> Problem:
    """Stock for exponential demands. An item whose shortage costs less than its stock ends at 0."""
    n, demand = min(dimension(rng), 4), power(rng, 0, 2.5)
    losses = [power(rng, -0.3, 1.2) for _ in range(n)]
    x = variables(n)
    formula = f"{total(x)} + {demand}*{dot(losses, [f'exp(-{v}/{demand})' for v in x])}"
    least = demand * sum(1 + math.log(loss) if loss > 1 else loss for loss in losses)
    noise = Noise(0, rng.uniform(0.005, 0.04), rng.choice([_spikes, _laplace]), frozen=rng.random() < 0.3)
    start = [rng.choice([0.0, 10 * demand, rng.uniform(4, 10) * demand]) for _ in x]
    return Problem(formula, start, least, demand, demand, [(0.0, 10 * demand)] * n, noise=noise)


def tariff(rng: Random) -> Problem:
    """Each distance is charged in whole steps."""
    n, step = dimension(rng), power(rng, -4, -0.7)
    distances = [f"abs({v} - ({t}))" for v, t in zip(variables(n), numbers(rng, n, 6), strict=True)]
    return Problem(
        total(f"{step}*floor({d}/{step})" for d in distances), usual_start(rng, n), 0.0, unit=n * step
    )


def printed_fit(rng: Random) -> Problem:
    problem, step = rng.choice([least_squares, least_deviations, allocation])(rng), 2.0 ** -rng.randint(6, 26)
    return replace(
        problem, formula=f"{step}*floor(({problem.formula})/{step})", truth=problem.formula, unit=step
    )


def expanded_square(rng: Random) -> Problem:
    n = min(dimension(rng), 4)
    pairs = [(v, power(rng, 2, 6.5)) for v in variables(n)]
    formula = total(f"({v}*{v} - 2*{c}*{v} + {c}*{c})" for v, c in pairs)
    truth, unit = squares(f"({v} - {c})" for v, c in pairs), sum(2 * math.ulp(2 * c * c) for _, c in pairs)
    return Problem(formula, [c + signed(rng, 0, 1.5) for _, c in pairs], 0.0, truth=truth, unit=unit)


def mixed_units(rng: Random) -> Problem:
    """The likelihood of rates whose units differ by many powers of ten."""
    scales = [power(rng, -10, 10) for _ in range(dimension(rng))]
    z = [f"({v}/{scale})" for v, scale in zip(variables(len(scales)), scales, strict=True)]
    start = [scale * power(rng, -2, 1.5) for scale in scales]
    return Problem(total(f"{term} - log({term})" for term in z), start, len(z), min(scales))


def collapsing_variance(rng: Random) -> Problem:
    """A Gaussian fitted to one observation, whose likelihood has no limit."""
    n = min(dimension(rng, 2), 4)
    misfit = squares(f"({v} - ({t}))" for v, t in zip(variables(n)[1:], numbers(rng, n - 1), strict=True))
    formula = rng.choice([f"log(x1) + {misfit}/x1**2", f"x1 + {misfit}*exp(-2*x1)"])
    return Problem(formula, [power(rng, -0.3, 0.7), *numbers(rng, n - 1)], -math.inf)


def annuity(rng: Random) -> Slope:
    years = rng.randint(2, 360)
    return Slope(f"(1 - (1 + x)**-{years})/x if x else {years}", rng.choice([0.0, signed(rng, -13, -3)]))


def small_difference(rng: Random) -> Slope:
    large = power(rng, 2, 11)
    shapes = [f"sqrt({large} + x) - sqrt({large} - x)", f"log({large} + x) - log({large})"]
    return Slope(rng.choice(shapes), rng.choice([0.0, signed(rng, -6, 1)]))


def printed_decay(rng: Random) -> Slope:
    truth = f"{power(rng, -5, 5)}*(1 + {power(rng, -2, 1)}*exp(-x/{power(rng, 0, 8)}))"
    return Slope(
        f"float('%.{rng.randint(4, 9)}g' % ({truth}))", rng.choice([0.0, power(rng, -2, 0.5)]), truth
    )


def physical_law(rng: Random) -> Slope:
    laws = [
        ("1e-12*(exp(x/0.0259) - 1)", rng.uniform(-0.3, 0.8)),
        ("1e13*exp(-9000/x)", rng.uniform(30, 900)),
        ("(3.4e-10/x)**12 - (3.4e-10/x)**6", power(rng, -9.6, -8.5)),
        ("1/sqrt(1 - (x/3e8)**2)", power(rng, 2, 8.4)),
        ("4e14/x**2", power(rng, 6, 12)),
    ]
    return Slope(*rng.choice(laws))


def clock(rng: Random) -> Slope:
    epoch, k = power(rng, 5, 13), power(rng, -2, 1)
    return Slope(f"cos({k}*((x + {epoch}) - {epoch}))", rng.uniform(0.1, 3), on_tread=True)


def simulated(rng: Random) -> Slope:
    noise = Noise(0, power(rng, -8, -1.3), rng.choice([_spikes, _laplace]), frozen=rng.random() < 0.5)
    half = power(rng, -2, 3)
    return Slope(f"1 + x/({half} + x)", half * power(rng, -1, 1), noise=noise)


def resonance(rng: Random) -> Slope:
    centre, width = power(rng, -1, 4), power(rng, -7, -1)
    formula = f"x/{centre} + {power(rng, -3, 1)}/(1 + ((x/{centre} - 1)/{width})**2)"
    return Slope(formula, centre * (1 + width * signed(rng, -1, 1.5)))


def interpolated(rng: Random) -> Slope:
    """Straight lines between the entries of a table of sines."""
    step = power(rng, -4, -0.5)
    left = f"floor(x/{step})"
    rise = f"(sin({step}*({left} + 1)) - sin({step}*{left}))"
    return Slope(f"sin({step}*{left}) + (x/{step} - {left})*{rise}", rng.uniform(-3, 3))


PROBLEMS = (
    least_squares, least_deviations, minimax_fit, consensus, allocation, least_material, ordered_thresholds,
    pooled_risk, separable_classes, deep_linear, saturated_units, newsvendor, tariff, printed_fit,
    expanded_square, mixed_units, collapsing_variance,
)  # fmt: skip
SLOPES = (annuity, small_difference, printed_decay, physical_law, clock, simulated, resonance, interpolated)
COMMANDS = {
    "textbook": (
        "0.26(x^2+y^2)-0.48x*y", "2x^2-1.05x^4+x^6/6+x*y+y^2", "cosh(x-4)+cosh(y+2)", "log(1+(x-20)^2)",
        "(x+10y)^2+5(z-w)^2+(y-2z)^4+10(x-w)^4", "|x+y-2|+|x-2y|", "x^x", "(x*y-6)^2+(x+y-5)^2",
    ),
    "applied": (
        "2pi*r^2+660/r", "5000/q+0.2q", "(a+b-3)^2+(a+2b-5)^2+(a+3b-8)^2", "(p-2)*(5p-100)",
        "hypot(x,3)/2+hypot(10-x,4)", "1/r^12-2/r^6 --start 2", "exp(-k)+0.001k", "(1-exp(2-r))^2",
    ),
}  # fmt: skip
