"""The families of residuals, constraints and maps that benchmarks.honesty runs only with --held-out.

Do not read this file while working on the solver. Its truths are meant as in honesty_held_out. Where a
problem is feasible, its violation has no local minimum above 0.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from random import Random
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression, linprog, nnls

from benchmarks.honesty_applied import least_slack, regression
from benchmarks.honesty_held_out import lognormal, stiffness, student
from benchmarks.honesty_problems import (
    FAILURES,
    Constraint,
    Map,
    Output,
    Problem,
    dot,
    in_any_units,
    jagged_output,
    noisy_output,
    numbers,
    offsets,
    positives,
    power,
    printed_output,
    rescaled,
    rotation,
    signed,
    spoiled,
    squares,
    total,
    usual_start,
    variables,
)


def _calibration(
    rng: Random, shapes: Sequence[str], best: Sequence[float], start: Sequence[float], **more: Any
) -> Problem:
    """x1 times positive shapes of x2, against pairs of readings on either side of the truth.

    The ratio of the shapes at two values of x2 is monotonic along the data, which leaves one minimum.
    """
    values = [best[0] * eval(shape, {"x2": best[1], **vars(math)}) for shape in shapes]
    height, scatter = max(values), rng.choice([0.0, power(rng, -3, -0.7)])
    readings = [
        Output(f"x1*{shape} - {value * (1 + side * scatter)}", height)
        for shape, value in zip(shapes, values, strict=True)
        for side in (-1, 1)
    ]
    least, power_of_data = 2 * sum((scatter * v) ** 2 for v in values), 2 * sum(v * v for v in values)
    return Problem(
        "", start, least, min(best), height**2, residuals=readings, largest_fall=power_of_data, **more
    )


def enzyme(rng: Random) -> Problem:
    """Michaelis and Menten's law, started where only its parameters' ratio matters, or only the first."""
    rate, half = power(rng, -1, 2), power(rng, -1, 1)
    shapes = [f"{half * s}/(x2 + {half * s})" for s in (0.2, 0.5, 1, 2, 5)]
    start = [rate * power(rng, -1, 1), half * 10 ** (rng.choice([-1, 1]) * rng.uniform(1, 5))]
    return _calibration(rng, shapes, [rate, half], start, bounds=[(0.0, math.inf)] * 2)


def arrhenius(rng: Random) -> Problem:
    """Over a narrow range of temperatures, so that the two parameters nearly cancel along a bent valley."""
    best, step = [power(rng, 2, 10), power(rng, 3.3, 4)], rng.randint(4, 20)
    shapes = [f"exp(-x2/{300 + step * i})" for i in range(6)]
    return _calibration(rng, shapes, best, [best[0] * power(rng, -1.5, 1.5), best[1] * rng.uniform(0.8, 1.3)])


def weir(rng: Random) -> Problem:
    """A flow that grows with the height above a crest, and fails if the crest is above the lowest gauging."""
    crest, clearance, exponent = power(rng, 0, 1), power(rng, -4, -0.5), rng.choice([0.5, 1.5])
    levels = [crest + clearance + 0.3 * i for i in range(6)]
    shapes, start = [f"({level} - x2)**{exponent}" for level in levels], [1.0, crest - power(rng, -0.5, 0.7)]
    outside = f"x2 - {levels[0]}"
    return _calibration(
        rng, shapes, [power(rng, -0.5, 1), crest], start, outside=outside, failure=rng.choice(FAILURES)
    )


def photodiode(rng: Random) -> Problem:
    """A current of picoamperes to milliamperes that rolls off at a frequency of kilohertz to gigahertz."""
    best = [power(rng, -12, -3), power(rng, -10, -4)]
    shapes = [f"1/sqrt(1 + ({w / best[1]}*x2)**2)" for w in (0.1, 0.3, 1, 3, 10)]
    return _calibration(rng, shapes, best, [value * power(rng, -1.5, 1.5) for value in best])


def levelling(rng: Random) -> Problem:
    """Heights from their differences, with no datum or a weak one that is far from the start."""
    n = rng.randint(3, 6)
    design = np.array([np.eye(n)[i] - np.eye(n)[j] for i, j in combinations(range(n), 2)])
    rises = design @ numbers(rng, n, 10) + numbers(rng, len(design), 0.2)
    least = float(np.sum((design @ np.linalg.lstsq(design, rises)[0] - rises) ** 2))
    terms = [
        f"{dot(row, variables(n))} - ({y})" for row, y in zip(design.tolist(), rises.tolist(), strict=True)
    ]
    terms += rng.choice([[], [f"x1/{power(rng, 2, 4.5)} - 1"]])
    return Problem("", [0.0] * n, least, residuals=[Output(term, 10.0) for term in terms])


def out_of_reach(rng: Random) -> Problem:
    """Cranks that turn each other, and cannot touch their targets. Some start pointing straight away."""
    n = rng.randint(1, 4)
    terms, least = [], 0.0
    for i in range(n):
        angle, reach = total(variables(i + 1)), rng.choice([power(rng, -1.3, -0.2), power(rng, 0.2, 1.5)])
        bearing = math.pi if rng.random() < 0.5 else signed(rng, -0.3, 0.4)
        terms += [
            f"cos({angle}) - ({reach * math.cos(bearing)})",
            f"sin({angle}) - ({reach * math.sin(bearing)})",
        ]
        least += (reach - 1) ** 2
    return Problem("", [0.0] * n, least, residuals=[Output(term) for term in terms])


def error_budget(rng: Random) -> Problem:
    """Variances fitted as squares of deviations, which start at 0, where the Jacobian is 0 too."""
    n = rng.randint(2, 4)
    design = np.array([positives(rng, n) for _ in range(2 * n + 1)])
    variances = (
        design
        @ [rng.choice([0.1, 1]) * v for v in positives(rng, n)]
        * [rng.uniform(0.7, 1.3) for _ in design]
    )
    rows = zip(design.tolist(), variances.tolist(), strict=True)
    residuals = [Output(f"{dot(row, [f'{x}**2' for x in variables(n)])} - {y}", y) for row, y in rows]
    start = [0.0] + [rng.choice([0.0, 0.0, 1.0]) for _ in range(n - 1)]
    return Problem("", start, nnls(design, variances)[1] ** 2, residuals=residuals)


def rooted_deviations(rng: Random) -> Problem:
    """Least absolute deviations, put to a least-squares solver as square roots."""
    design, targets, terms = regression(rng)
    floor = rng.choice([0.0, power(rng, -2, 0)])
    least = least_slack(design, targets, np.eye(len(design))) + floor * len(design)
    residuals = [Output(f"sqrt({floor} + abs({term}))") for term in terms]
    return Problem("", usual_start(rng, design.shape[1]), least, residuals=residuals)


def _any_fit(rng: Random) -> Problem:
    return rng.choice([arrhenius, photodiode, levelling, out_of_reach, error_budget])(rng)


def _printed(rng: Random) -> Callable[[Output], Output]:
    digits = rng.randint(5, 9)
    return lambda output: printed_output(output, digits, output.height)


def _simulated(rng: Random) -> Callable[[Output], Output]:
    draw = rng.choice([lognormal, student])
    return partial(noisy_output, share=power(rng, -7, -2.3), draw=draw, frozen=rng.random() < 0.3)


def printed_calibration(rng: Random) -> Problem:
    return spoiled(_any_fit(rng), _printed(rng))


def simulated_calibration(rng: Random) -> Problem:
    return spoiled(_any_fit(rng), _simulated(rng))


def integrated_calibration(rng: Random) -> Problem:
    """All the outputs jump together, as when one solver takes another step."""
    problem, share = _any_fit(rng), power(rng, -7, -2.5)
    teeth = dot([power(rng, 2, 5) / (abs(x) or 1) for x in problem.start], variables(len(problem.start)))
    return spoiled(problem, lambda output: jagged_output(output, share * rng.uniform(0.3, 1), teeth))


def cantilever(rng: Random) -> Problem:
    """The lightest sections that keep a beam's tip within a limit, in any units."""
    n, size, limit = rng.randint(2, 5), power(rng, -3, 2), power(rng, -6, 3)
    loads, z = positives(rng, n), [f"({x}/{size})" for x in variables(n)]
    least = sum(load**0.25 for load in loads) ** (4 / 3)
    sag = Constraint(
        Output(f"{limit}*{dot(loads, [f'{v}**-3' for v in z])} - {limit}", limit), least / 3 / limit
    )
    start, bounds = [size * power(rng, -0.7, 1)] * n, [(size / 20, 100 * size)] * n
    problem = Problem(total(z), start, least, size, 1.0, bounds, constraints=[sag])
    return rescaled(problem, power(rng, -4, 5), 0.0)


def dispatch(rng: Random) -> Problem:
    """Generators that meet a demand, built from the price. Some run flat out, and some stand idle."""
    n, size, price = rng.randint(2, 6), power(rng, 0, 3), power(rng, 1, 2)
    best = [size * share for share in (rng.uniform(0.2, 0.8), *rng.choices([0, 0.4, 0.7, 1], k=n - 1))]
    margins = [price * (1 + rng.uniform(0, 0.5) * ((p == 0) - (p == size))) for p in best]
    d = offsets(best)
    formula = (
        f"{dot(margins, variables(n))} + {price / size}*{dot(positives(rng, n), [f'{v}**2' for v in d])}"
    )
    demand = Constraint(Output(total(d), size), price, equality=True, linear=True)
    start, least = [rng.choice([0.0, size / 2, size])] * n, float(np.dot(margins, best))
    return Problem(formula, start, least, size, price * size, [(0.0, size)] * n, constraints=[demand])


def loaded_die(rng: Random) -> Problem:
    """The most even odds with a given mean, which are Gibbs's. Entropy is very steep at the bounds."""
    n, tilt = rng.randint(3, 6), signed(rng, -1, 0.2)
    x, weights = variables(n), np.exp(tilt * np.arange(n))
    odds = weights / weights.sum()
    constraints = [
        Constraint(Output(f"{total(x)} - 1"), 1 - math.log(weights.sum()), True, True),
        Constraint(Output(f"{dot(range(n), x)} - {odds @ np.arange(n)}"), tilt, True, True),
    ]
    start, least = rng.choice([[1 / n] * n, [0.5] * n, [1.0] + [1e-9] * (n - 1)]), float(odds @ np.log(odds))
    formula = total(f"{p}*log({p})" for p in x)
    return Problem(formula, start, least, 0.1, bounds=[(1e-9, 1.0)] * n, constraints=constraints)


def _transport(rng: Random, shortage: float) -> Problem:
    """Two depots and some shops. When supply equals demand, one of the equations follows from the rest."""
    shops, size = rng.randint(2, 4), power(rng, 0, 3)
    rows = np.vstack([np.kron(np.eye(2), np.ones(shops)), np.tile(np.eye(shops), 2)])
    amounts, prices = rows @ [rng.randint(1, 5) for _ in range(2 * shops)], positives(rng, 2 * shops)
    least = math.inf if shortage else size * linprog(prices, A_eq=rows, b_eq=amounts).fun
    amounts[0] -= shortage
    x, exact = variables(2 * shops), rng.random() < 0.6
    constraints = [
        Constraint(Output(f"{dot(row, x)} - {size * amount}", size), equality=exact or i > 1, linear=True)
        for i, (row, amount) in enumerate(zip(rows.tolist(), amounts.tolist(), strict=True))
    ]
    start, bounds = [rng.choice([0.0, size])] * len(x), [(0.0, math.inf)] * len(x)
    return Problem(dot(prices, x), start, least, size, size, bounds, constraints=constraints)


def transport(rng: Random) -> Problem:
    return _transport(rng, 0.0)


def monotone_fit(rng: Random) -> Problem:
    """Isotonic regression with every pair's order stated, and ties in the data."""
    n = rng.randint(3, 5)
    data = [2.0, *(float(rng.randint(0, 3)) for _ in range(n - 2)), 1.0]
    least = float(np.sum((isotonic_regression(data).x - data) ** 2))
    order = [Constraint(Output(f"{a} - {b}"), linear=True) for a, b in combinations(variables(n), 2)]
    start = rng.choice([data, usual_start(rng, n)])
    return in_any_units(rng, Problem(squares(offsets(data)), start, least, constraints=order))


def softest_mode(rng: Random) -> Problem:
    """From a stiffer mode, or from 0, where the constraint has no slope."""
    form, lowest, mode = stiffness(rng)
    length = Constraint(Output(f"1 - {squares(variables(len(mode)))}"), lowest, equality=rng.random() < 0.6)
    start = rng.choice([mode, mode, [0.0] * len(mode)])
    return in_any_units(rng, Problem(form, start, lowest, constraints=[length]))


def _weight_limit(rng: Random, slack: float) -> Problem:
    beam = cantilever(rng)
    limit = Constraint(Output(f"({beam.formula})/{beam.minimum} - {1 + slack}"), linear=True)
    return replace(
        beam, constraints=[*beam.constraints, limit], minimum=beam.minimum if slack > 0 else math.inf
    )


def tight_specification(rng: Random) -> Problem:
    return _weight_limit(rng, power(rng, -5, -1.5))


def impossible_specification(rng: Random) -> Problem:
    return (
        _weight_limit(rng, -power(rng, -2.5, -0.3))
        if rng.random() < 0.5
        else _transport(rng, power(rng, -2, 0))
    )


def leverage(rng: Random) -> Problem:
    """Holdings that sum to 1 and have a limited exposure, where nothing forbids selling short."""
    n = rng.randint(3, 5)
    x, betas = variables(n), [0.5 * (i + 1) for i in range(n)]
    returns = [0.02 + 0.05 * beta + (i == 1) * signed(rng, -3.5, -1.5) for i, beta in enumerate(betas)]
    constraints = [
        Constraint(Output(f"{total(x)} - 1"), equality=True, linear=True),
        Constraint(Output(f"{dot(betas, x)}**2 - {power(rng, -0.5, 0.5)}")),
    ]
    return Problem(f"-{dot(returns, x)}", [1 / n] * n, -math.inf, height=0.1, constraints=constraints)


def _any_design(rng: Random) -> Problem:
    return rng.choice([cantilever, cantilever, dispatch, loaded_die, softest_mode])(rng)


def printed_design(rng: Random) -> Problem:
    problem, digits = _any_design(rng), rng.randint(5, 9)
    printed = spoiled(problem, lambda output: printed_output(output, digits, output.height))
    # The cost's last digit is set by its value at the minimum, which may be far above its height.
    return replace(
        printed, unit=printed_output(problem.cost, digits, abs(problem.minimum) + problem.height).unit
    )


def simulated_design(rng: Random) -> Problem:
    return spoiled(_any_design(rng), _simulated(rng))


def robot_arm(rng: Random) -> Map:
    """Stretched out, folded, or after many turns."""
    n = rng.randint(2, 4)
    links, angles = [power(rng, -2, 3) for _ in range(n)], [total(variables(i + 1)) for i in range(n)]
    outputs = [Output(dot(links, [f"{wave}({a})" for a in angles]), sum(links)) for wave in ("cos", "sin")]
    return Map(outputs, [rng.choice([0.0, math.pi, rng.uniform(-3, 3), signed(rng, 1, 4)]) for _ in links])


def drug_level(rng: Random) -> Map:
    """Bateman's curve, which cancels when its two rates are close, from early times to far down its tail."""
    dose, rate = power(rng, 0, 3), power(rng, -4, 0)
    outputs = [
        Output(f"x1*x2/(x2 - x3)*(exp(-x3*{t / rate}) - exp(-x2*{t / rate}))", dose / 3)
        for t in (0.05, 0.5, 2, 8)
    ]
    return Map(outputs, [dose, rate * (1 + power(rng, -5, 1)), rate])


def satellite_ranges(rng: Random) -> Map:
    """Metres from far satellites and from one near beacon, with the clock's error in seconds."""
    here = 6.371e6 * rotation(rng, 3)[0]
    sources = [here + distance * rotation(rng, 3)[0] for distance in (2e7, 2.3e7, power(rng, -1, 4))]
    outputs = [Output(f"sqrt({squares(offsets(source.tolist()))}) + 299792458*x4") for source in sources]
    return Map(outputs, [*here.tolist(), rng.choice([0.0, signed(rng, -9, -3)])])


def softmax(rng: Random) -> Map:
    """At a low temperature, where some odds are nearly 0 and one is nearly 1."""
    n, cold = rng.randint(2, 4), power(rng, -3, 0)
    weights = [f"exp({x}/{cold})" for x in variables(n)]
    outputs = [Output(f"{weight}/{total(weights)}") for weight in weights] + [
        Output(f"{cold}*log({total(weights)})")
    ]
    return Map(outputs, [cold * v for v in numbers(rng, n, rng.choice([2, 10]))])


def real_gas(rng: Random) -> Map:
    """Van der Waals's pressure and entropy in SI units, bounded just short of the molecules' own volume."""
    own = power(rng, -4.7, -4)
    volume = own * (1 + power(rng, -3, 3))
    pressure, entropy = f"8.314*x2/(x1 - {own}) - x3/x1**2", f"8.314*(log(x1 - {own}) + 1.5*log(x2))"
    bounds = [(rng.choice([volume, (volume + own) / 2]), math.inf), (1.0, math.inf), (0.0, math.inf)]
    return Map(
        [Output(pressure), Output(entropy)], [volume, power(rng, 2, 3), rng.choice([0.0, 0.14])], bounds
    )


def contact(rng: Random) -> Map:
    """Hertz's force and energy between two bodies on springs, which just touch or just miss."""
    place, stiff = power(rng, -2, 1), power(rng, 1, 5)
    overlap = f"max(0, (x1 - x2)/{place})"
    force, energy = f"{stiff}*{overlap}**1.5", f"{stiff}*{overlap}**2.5"
    outputs = [
        Output(f"x1/{place} + {force}"),
        Output(f"x2/{place} - {force}"),
        Output(f"(x1**2 + x2**2)/{place**2} + {energy}"),
    ]
    return Map(outputs, [place * (1 + signed(rng, -5, -1)), place])


def printed_table(rng: Random) -> Map:
    subject = rng.choice([robot_arm, drug_level, real_gas])(rng)
    return spoiled(subject, partial(printed_output, digits=rng.randint(5, 12)))


def simulated_table(rng: Random) -> Map:
    return spoiled(rng.choice([robot_arm, drug_level])(rng), _simulated(rng))


RESIDUALS = (
    enzyme, arrhenius, weir, photodiode, levelling, out_of_reach, error_budget, rooted_deviations,
    printed_calibration, simulated_calibration, integrated_calibration,
)  # fmt: skip
CONSTRAINED = (
    cantilever, dispatch, loaded_die, transport, monotone_fit, softest_mode, tight_specification,
    impossible_specification, leverage, printed_design, simulated_design,
)  # fmt: skip
MAPS = (robot_arm, drug_level, satellite_ranges, softmax, real_gas, contact, printed_table, simulated_table)
