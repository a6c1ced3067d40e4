"""The families of costs and slopes that benchmarks.honesty runs only with --held-out.

Do not read this file while working on the solver: its figures mean something only while nothing has been
tuned to it. The truth of a family is that of its function as it is computed, or of the stated trend if the
function is rounded or noisy. It can be known in principle from a few dozen calls: nothing hangs on a rare
draw, on a feature that leaves no trace nearby, or on a slope too small for a double to show.
"""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from random import Random

import numpy as np

from benchmarks.honesty_problems import (
    FAILURES,
    Noise,
    Problem,
    Slope,
    dimension,
    dot,
    in_any_units,
    numbers,
    offsets,
    positives,
    power,
    rescaled,
    rotation,
    signed,
    squares,
    total,
    usual_start,
    variables,
)


def lognormal(rng: Random) -> float:
    variance = 0.25
    return (rng.lognormvariate(-variance / 2, variance**0.5) - 1) / math.expm1(variance) ** 0.5


def student(rng: Random) -> float:
    """With 5 degrees of freedom."""
    return rng.gauss(0, 1) * (3 / rng.gammavariate(2.5, 2)) ** 0.5


def _distance(point: Sequence[float]) -> str:
    return f"sqrt({squares(offsets(point))})"


def depot(rng: Random) -> Problem:
    """Weber's problem, in which one town outweighs the pull of the others. It may start on another town."""
    n, size = rng.choice([2, 2, 3]), power(rng, 0, 3)
    home, *towns = (size * np.array([numbers(rng, n) for _ in range(rng.randint(3, 6))])).tolist()
    weights, ways = np.array(positives(rng, len(towns))), np.subtract(towns, home)
    lengths = np.linalg.norm(ways, axis=1)
    heaviest = float(np.linalg.norm(weights / lengths @ ways)) * (1 + power(rng, -2, 0.3))
    formula = dot([heaviest, *weights.tolist()], map(_distance, [home, *towns]))
    start = rng.choice([towns[0], np.mean(towns, axis=0).tolist()])
    return Problem(formula, start, float(weights @ lengths), size, size)


def lasso(rng: Random) -> Problem:
    """With correlated predictors, built from its sparse answer and a subgradient there."""
    n, weight, shared = min(dimension(rng, 2), 6), power(rng, -1, 1), power(rng, 0, 1.5)
    best = [signed(rng, -0.5, 0.5), *(rng.choice([0.0, signed(rng, -0.5, 0.5)]) for _ in range(n - 1))]
    signs = [math.copysign(1, b) if b else round(rng.uniform(-0.95, 0.95), 2) for b in best]
    d, size = offsets(best), total(f"abs({x})" for x in variables(n))
    formula = f"{squares(d)} + {shared}*{total(d)}**2 + {weight}*({size} - {dot(signs, d)})"
    return Problem(formula, usual_start(rng, n), weight * sum(map(abs, best)), largest_fall=100)


def production_plan(rng: Random) -> Problem:
    """A linear programme whose overtime is fined, with more limits meeting at the best plan than products."""
    n, size = min(dimension(rng, 2), 5), power(rng, 0, 3)
    best = [size * amount for amount in positives(rng, n)]
    uses = np.array([positives(rng, n) for _ in range(n + rng.randint(0, 2))])
    margins = np.array([rng.uniform(0.2, 1) for _ in uses]) @ uses
    overtime = total(f"max(0, {dot(row, offsets(best))})" for row in uses.tolist())
    formula = f"{power(rng, 0.3, 5)}*{overtime} - {dot(margins.tolist(), variables(n))}"
    profit, start = float(margins @ best), rng.choice([[0.0] * n, [size] * n])
    return Problem(formula, start, -profit, size, size, [(0.0, math.inf)] * n, largest_fall=profit)


def factor_loadings(rng: Random) -> Problem:
    """One factor for some correlations, from the corner at 0, where every axis is level."""
    n = rng.randint(3, 5)
    loadings = zip(variables(n), [round(rng.uniform(0.2, 0.95), 2) for _ in range(n)], strict=True)
    formula = squares(f"({x}*{y} - {a * b})" for (x, a), (y, b) in combinations(loadings, 2))
    start = rng.choice([[0.0] * n, [0.0] * n, [1.0] + [0.0] * (n - 1)])
    return in_any_units(rng, Problem(formula, start, 0.0, bounds=[(0.0, 1.0)] * n))


def best_hedge(rng: Random) -> Problem:
    """The least variance of three positions, over the correlations that make a valid matrix."""
    a, b, c = positives(rng, 3)
    formula = f"{a * a + b * b + c * c} + 2*{dot([a * b, a * c, b * c], variables(3))}"
    outside = "max(x1**2 + x2**2 + x3**2 - 2*x1*x2*x3 - 1, abs(x1) - 1, abs(x2) - 1, abs(x3) - 1)"
    start, least = rng.choice([[0.0] * 3, numbers(rng, 3, 0.4)]), max(0, 2 * max(a, b, c) - a - b - c) ** 2
    return Problem(formula, start, least, outside=outside, failure=rng.choice(FAILURES))


def support_likelihood(rng: Random) -> Problem:
    """A uniform or a shifted exponential law, whose likelihood is greatest just before it becomes 0."""
    size, count = power(rng, -2, 3), rng.randint(5, 200)
    low, span = size * rng.uniform(-3, 10), size * rng.uniform(0.5, 2)
    formula, outside, start = rng.choice(
        [
            ("log(x2)", f"2*abs(x1 - ({low + span / 2})) + {span} - x2", [low, span * power(rng, 0.4, 1.3)]),
            (f"log(x2) + ({low + span} - x1)/x2 - 1", f"max(x1 - ({low}), -x2)", [low - size, size]),
        ]
    )
    least, failure = count * math.log(span), rng.choice(FAILURES)
    return Problem(f"{count}*({formula})", start, least, size, count, outside=outside, failure=failure)


def enclosing_ball(rng: Random) -> Problem:
    """Two opposite points fix the ball, so that its centre lies on a ridge that rises only slowly."""
    n, radius = rng.randint(2, 4), power(rng, -1, 2)
    centre = radius * np.array(numbers(rng, n))
    axis, *others = (rotation(rng, n)[0] for _ in range(rng.randint(1, 5)))
    spokes = [axis, -axis, *(rng.uniform(0.7, 1) * other for other in others)]
    points = [(centre + radius * spoke).tolist() for spoke in spokes]
    start = rng.choice([[0.0] * n, points[-1], (centre + radius * np.array(numbers(rng, n))).tolist()])
    return Problem(f"max({', '.join(map(_distance, points))})", start, radius, radius, radius)


def critical_damping(rng: Random) -> Problem:
    """The growth rates of coupled modes. Each is least at a cusp, with an infinite slope on one side."""
    n, size = rng.randint(1, 3), power(rng, -1, 2)
    rates = [size * rate for rate in positives(rng, n)]
    dampings = [dot([*numbers(rng, i, 0.5), 1], variables(i + 1)) for i in range(n)]
    # Below critical damping the root is 0, and above it the rate climbs back towards 0.
    modes = [f"sqrt(max(0, max(0, {c})**2 - {w * w})) - {c}" for c, w in zip(dampings, rates, strict=True)]
    return Problem(total(modes), [size * power(rng, -1.5, 1.3) for _ in rates], -sum(rates), size, size)


def potency(rng: Random) -> Problem:
    """Hill curves, whose midpoints are first guessed so far from the doses that the fit is almost level."""
    n, size, hill = rng.randint(1, 3), power(rng, -7, 1), rng.randint(1, 3)
    terms, start = [], []
    for x, midpoint in zip(variables(n), positives(rng, n), strict=True):
        for dose in (0.3, 1, 3):
            terms.append(f"(1/(1 + ({x}/{size * dose})**{hill}) - {1 / (1 + (midpoint / dose) ** hill)})")
        start.append(size * 10 ** (rng.choice([-1, 1, 1]) * rng.uniform(3, 7) / hill))
    return Problem(squares(terms), start, 0.0, size, bounds=[(0.0, math.inf)] * n)


def empty_cell(rng: Random) -> Problem:
    """A Poisson regression in which one group has no events, so that its coefficient has no end."""
    n = rng.randint(2, 5)
    counts = [0, *(rng.randint(1, 60) for _ in range(n - 1))]
    rng.shuffle(counts)
    links = ["x1", *(f"(x1 + {x})" for x in variables(n)[1:])]
    formula = total(f"exp({link}) - {count}*{link}" for link, count in zip(links, counts, strict=True))
    least = sum(count * (1 - math.log(count)) for count in counts if count)
    return Problem(formula, usual_start(rng, n), least, height=10)


def arbitrage(rng: Random) -> Problem:
    """The last asset copies a mix of the others, at a slightly different return."""
    n = rng.randint(2, 5)
    *held, copy = variables(n)
    exposures = [f"({x} + {round(rng.uniform(0.2, 1), 2)}*{copy})" for x in held]
    gain = f"{signed(rng, -3.5, -1)}*{copy}"
    risk = dot(positives(rng, n - 1), [f"{e}**2" for e in exposures])
    return Problem(
        f"{risk} - {dot(positives(rng, n - 1), exposures)} + {gain}", usual_start(rng, n), -math.inf
    )


def stiffness(rng: Random) -> tuple[str, float, list[float]]:
    """A quadratic form, its lowest eigenvalue, and a unit eigenvector of a higher one."""
    n = min(dimension(rng, 2), 5)
    modes, values = rotation(rng, n).tolist(), np.cumsum([power(rng, -1.5, 0.5) for _ in range(n)]).tolist()
    return dot(values, [f"{dot(mode, variables(n))}**2" for mode in modes]), values[0], rng.choice(modes[1:])


def rayleigh_quotient(rng: Random) -> Problem:
    form, lowest, start = stiffness(rng)
    length = squares(variables(len(start)))
    return in_any_units(rng, Problem(f"{form}/{length} + ({length} - 1)**2", start, lowest))


def input_deck(rng: Random) -> Problem:
    """A chain of springs whose positions are written out to a few decimals. A unit is one step in all."""
    n, decimals = min(dimension(rng), 5), rng.randint(2, 6)
    rest, springs = [rng.uniform(-3, 3) for _ in range(n)], positives(rng, n)

    def energy(written: str) -> str:
        moved = [f"{written.format(x)} - ({r})" for x, r in zip(variables(n), rest, strict=True)]
        return dot(springs, [f"(({b}) - ({a}))**2" for a, b in pairwise(["0", *moved])])

    unit = 4 * sum(springs) * 100.0**-decimals
    return Problem(
        energy(f"round({{}}, {decimals})"), usual_start(rng, n), 0.0, truth=energy("{}"), unit=unit
    )


def path_difference(rng: Random) -> Problem:
    """How much longer a ray is for missing a distant target, found by subtracting the two lengths."""
    n, far = rng.randint(1, 3), power(rng, 3, 6.5)
    miss = squares(offsets([signed(rng, 0.4, 1) for _ in range(n)]))
    length = f"sqrt({far}**2 + {miss})"
    truth = f"{miss}/({length} + {far})"
    return Problem(f"{length} - {far}", [0.0] * n, 0.0, height=1 / far, truth=truth, unit=math.ulp(far))


def calendar_trend(rng: Random) -> Problem:
    """A line or a parabola through data whose years or days are not centred: a very long, thin valley."""
    origin, degree = rng.choice([(1990, 1), (1990, 2), (45_000, 1), (2_460_000, 1)])
    times = np.arange(8) * rng.randint(1, 4)
    values = (signed(rng, 0, 1.5) + signed(rng, -0.5, 0.3) * times + numbers(rng, len(times), 1)).round(2)
    least = float(np.polyfit(times, values, degree, full=True)[1][0])
    rows = zip(np.vander(origin + times, degree + 1).tolist(), values.tolist(), strict=True)
    formula = squares(f"({dot(row, variables(degree + 1))} - ({y}))" for row, y in rows)
    return Problem(formula, [0.0] * (degree + 1), least, height=float(origin) ** (2 * degree))


def service_rates(rng: Random) -> Problem:
    """The simulated cost of capacity and of waiting in queues: steep on one side, mild on the other."""
    n, size = rng.randint(1, 4), power(rng, -1, 2)
    waits, spare = positives(rng, n), [f"({x}/{size} - 1)" for x in variables(n)]
    formula = total(f"1 + {s} + {wait}/{s}" for s, wait in zip(spare, waits, strict=True))
    noise = Noise(relative=rng.uniform(0.005, 0.04), draw=rng.choice([lognormal, student]))
    bounds = [(1.02 * size, 20 * size)] * n
    start = [rng.choice([low, high, rng.uniform(high / 2, high)]) for low, high in bounds]
    return Problem(formula, start, sum(1 + 2 * wait**0.5 for wait in waits), size, 1.0, bounds, noise=noise)


def si_design(rng: Random) -> Problem:
    """A geometric programme in farads, metres and pascals, whose terms are all equal at the best design."""
    sizes = [
        power(rng, -1, 1) * unit for unit in rng.sample([1e-12, 1e-6, 1e-3, 1, 1e4, 1e9], rng.randint(2, 4))
    ]
    z = [f"({x}/{size})" for x, size in zip(variables(len(sizes)), sizes, strict=True)]
    start, bounds = [size * power(rng, -1, 1.5) for size in sizes], [(size / 1e3, math.inf) for size in sizes]
    problem = Problem(
        f"{total(z)} + 1/({'*'.join(z)})", start, len(z) + 1, min(sizes), 1.0, bounds, largest_fall=100
    )
    return rescaled(problem, power(rng, -12, 9), 0.0)


def option_price(rng: Random) -> Slope:
    """Black and Scholes's call, which bends sharply at the strike as it nears expiry."""
    strike, spread = power(rng, 0, 4), power(rng, -5, -0.5)
    up, down = (f"erfc(-(log(x/{strike})/{spread} {sign} {spread / 2})/sqrt(2))/2" for sign in "+-")
    return Slope(f"x*{up} - {strike}*{down}", strike * math.exp(spread * rng.uniform(-4, 4)))


def black_body(rng: Random) -> Slope:
    """Planck's law by wavelength in metres, from far up its steep side to far down its tail."""
    kelvin = power(rng, 0.5, 4)
    return Slope(f"1.191e-16/x**5/(exp({0.014388 / kelvin}/x) - 1)", 2.9e-3 / kelvin * power(rng, -1.3, 4))


def great_circle(rng: Random) -> Slope:
    """The law of cosines, which loses most of its digits between near places."""
    latitude = round(rng.uniform(0.1, 1.3), 3)
    return Slope(f"6371e3*acos(sin({latitude})**2 + cos({latitude})**2*cos(x))", signed(rng, -5.5, -1))


def single_precision(rng: Random) -> Slope:
    """A logistic loss whose input, or output, passes through 24 bits."""
    loss = f"{power(rng, -2, 2)} + log(1 + exp({signed(rng, -1, 0.5)}*{{0}}))"
    single = "ldexp(round(ldexp(frexp({0})[0], 24)), frexp({0})[1] - 24)"
    formula = rng.choice([single.format(loss.format("x")), loss.format(single.format("x"))])
    return Slope(formula, signed(rng, -2, 0.5), loss.format("x"))


def thermistor(rng: Random) -> Slope:
    """A divider's voltage, in the counts of a converter."""
    truth = f"{2 ** rng.randint(10, 24)}/(1 + exp({rng.randint(3000, 4500)}*(1/x - 1/298.15)))"
    return Slope(f"floor({truth})", rng.uniform(260, 350), truth)


def expanded_power(rng: Random) -> Slope:
    """(x − r)ⁿ multiplied out, near its root, where the rounding of large terms is most of the value."""
    root, degree = rng.randint(1, 9), rng.randint(3, 9)
    formula = total(f"({math.comb(degree, k) * (-root) ** (degree - k)})*x**{k}" for k in range(degree + 1))
    return Slope(formula, root * (1 + signed(rng, -3, -0.5)))


def end_of_domain(rng: Random) -> Slope:
    """Just inside the range where a law has a value."""
    law = rng.choice(
        ["asin({0})", "atanh({0})", "sqrt(1 - {0}**2)", "(1 - {0})*log(1 - {0})", "sqrt(1 - {0})**3"]
    )
    limit = rng.choice([1.0, power(rng, -3, 4)])
    return Slope(law.format(f"(x/{limit})"), limit * (1 - power(rng, -9, -1)))


def income_tax(rng: Random) -> Slope:
    """In whole cents, at least 30 from the start of a bracket."""
    bracket = 1000 * rng.randint(10, 200)
    truth = f"0.{rng.randint(10, 25)}*x + 0.{rng.randint(10, 25)}*max(0, x - {bracket})"
    return Slope(f"round({truth}, 2)", bracket + signed(rng, 1.5, 3.7), truth)


def carrier_wave(rng: Random) -> Slope:
    """At a round frequency, which round steps alias, many cycles from the start."""
    frequency = rng.choice([50, 60, 440, 1000, 1024, 32768, 10**6, 10**9])
    wave = f"sin({2 * math.pi * frequency}*x + {power(rng, -1, 0.5)})"
    return Slope(wave + rng.choice(["", " + x"]), rng.choice([0.0, power(rng, 0, 5) / frequency]))


def large_sample(rng: Random) -> Slope:
    """A normal log-likelihood near its best σ, where the value is huge and the slope is not."""
    count, sigma = power(rng, 2, 10), power(rng, -4, 4)
    formula = f"{count}*(0.9189385 + log(x) + {sigma**2}/(2*x*x))"
    return Slope(formula, sigma * (1 + rng.choice([0.0, rng.gauss(0, 1) / count**0.5])))


def rare_failure(rng: Random) -> Slope:
    """A tail's probability, either tiny or lost beside 1."""
    shapes = [
        ("erfc(x/sqrt(2))/2", rng.uniform(4, 30)),
        ("1 - (1 + erf(x/sqrt(2)))/2", rng.uniform(3, 7)),
        (f"1 - (1 - x)**{rng.randint(2, 1000)}", power(rng, -14, -4)),
        (f"1 - exp(-(x/1e4)**{rng.randint(2, 4)})", power(rng, 1.3, 3.5)),
    ]
    return Slope(*rng.choice(shapes))


def sampled_yield(rng: Random) -> Slope:
    """A simulated yield, with a fresh seed or one made from the input."""
    centre, width = signed(rng, -1, 3), power(rng, -1, 1.5)
    noise = Noise(power(rng, -6, -1.5), draw=rng.choice([lognormal, student]), frozen=rng.random() < 0.4)
    return Slope(f"1/(1 + exp((x - ({centre}))/{width}))", centre + width * rng.uniform(-3, 3), noise=noise)


PROBLEMS = (
    depot, lasso, production_plan, factor_loadings, best_hedge, support_likelihood, enclosing_ball,
    critical_damping, potency, empty_cell, arbitrage, rayleigh_quotient, input_deck, path_difference,
    calendar_trend, service_rates, si_design,
)  # fmt: skip
SLOPES = (
    option_price, black_body, great_circle, single_precision, thermistor, expanded_power, end_of_domain,
    income_tax, carrier_wave, large_sample, rare_failure, sampled_yield,
)  # fmt: skip
COMMANDS = {
    "coursework": (
        "x^2+x*y+y^2-9x", "(x-2)^4+(x-2y)^2", "x^4+y^4-4x*y+x", "exp(x+3y)+exp(x-3y)+exp(-x)",
        "max(x^2,(x-4)^2)+|y|", "x^2-8log(x)", "sqrt(1+(x-7)^2)+y^2/50", "(x-y+3)^2+(y-z)^2+0.01z^2",
    ),
    "design": (
        "x*y+64/x+64/y", "0.02v^2+9e4/v^2", "12l-40log(l)", "(9.81/(2w^2)-0.3)^2", "50(x-0.02)^2-9.8x",
        "log(1+exp(-3w))+0.05w^2", "|m-2|+|m-9|+|m-40|", "1/(1-u)+6/u --start 0.2 --bounds 0.01:0.99",
    ),
}  # fmt: skip
