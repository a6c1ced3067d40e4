"""Families of residuals for benchmarks.honesty, each named for its difficulty. Used in tuning."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from random import Random
from typing import Any

from scipy.optimize import nnls

from benchmarks.honesty_applied import regression
from benchmarks.honesty_problems import (
    FAILURES,
    Frame,
    Output,
    Problem,
    dot,
    gaussian,
    jagged_output,
    noisy_output,
    positives,
    power,
    printed_output,
    rescaled,
    rotation,
    rounded_output,
    signed,
    skewed,
    spoiled,
    squares,
    uniform,
    variables,
)


def _mixed(
    frame: Frame, terms: Sequence[str], u: Sequence[float] = (), minimum: float = 0.0, **more: Any
) -> Problem:
    """The terms, turned into as many residuals or more, which keeps the sum of their squares.

    Half of the time, one more term is a misfit that no variable changes.
    """
    rng = frame.rng
    misfit = rng.choice([0.0, power(rng, -2, 1)])
    terms = [f"({term})" for term in terms] + [str(misfit)] * bool(misfit)
    m = len(terms) + rng.choice([0, 1, 4, 12])
    residuals = [Output(dot(row, terms)) for row in rotation(rng, m)[:, : len(terms)].tolist()]
    return frame.problem("", u, minimum + misfit**2, residuals=residuals, largest_fall=100, **more)


def _bent(frame: Frame, first: int = 0) -> list[str]:
    """Terms whose Jacobian is triangular and never singular, so that their only minimum is 0, at u = 0."""
    rng, u = frame.rng, frame.u[first:]
    shapes = ["{0}", "(exp({0}) - 1)", "({0} + {0}**3)", "atan({0})"]
    inner = u[:1] + [rng.choice([b, f"({b} - {power(rng, -1, 0)}*{a}**2)"]) for a, b in pairwise(u)]
    return [f"{power(rng, 0, 1.3)}*{rng.choice(shapes).format(term)}" for term in inner]


def zero_residual(rng: Random) -> Problem:
    """Equations, whose Jacobian may be singular at the root."""
    frame = Frame(rng)
    terms = [rng.choice([frame.u[0], f"{frame.u[0]}**2", f"{frame.u[0]}**3"]), *_bent(frame, 1)]
    return frame.problem("", residuals=[Output(term) for term in terms], largest_fall=100)


def bent_valley(rng: Random, frame: Frame | None = None) -> Problem:
    frame = frame or Frame(rng)
    return _mixed(frame, _bent(frame))


def large_residual(rng: Random) -> Problem:
    """The residuals' own curvature rules, so that Gauss–Newton steps overshoot or crawl."""
    frame, floor = Frame(rng), power(rng, -0.5, 2)
    bends = [rng.choice([-power(rng, -0.5, 1.3), round(rng.uniform(0.1, 0.4), 2)]) for _ in frame.u]
    # Each pair has one stationary point while its bend is under 7/16.
    pairs = [
        term
        for u, bend in zip(frame.u, bends, strict=True)
        for term in (f"{u} + 1", f"{bend}*{u}**2 + {u} - 1")
    ]
    terms, minimum = rng.choice(
        [(pairs, 2.0 * frame.n), ([f"{floor} + {u}**2" for u in frame.u], frame.n * floor**2)]
    )
    return _mixed(frame, terms, (), minimum)


def rank_deficient(rng: Random) -> Problem:
    """One direction changes nothing; or so little that its minimum is far away, but still well below."""
    frame, weight = Frame(rng, least=2), power(rng, -6, -2)
    weak = rng.choice([[], [f"{weight}*{frame.u[0]} - {signed(rng, -0.5, 0.5)}"]])
    return _mixed(frame, [*weak, *_bent(frame, 1)])


def saturating(rng: Random) -> Problem:
    """It starts where one term barely responds. That term's target may lie beyond its reach."""
    frame, target = Frame(rng), round(rng.uniform(0.1, 1.3), 2)
    u, start = frame.u[0], frame.somewhere()
    shape, start[0] = rng.choice(
        [
            (f"tanh({u})", signed(rng, 0.3, 1)),
            (f"1 - exp(-{u})", power(rng, 0.5, 1.3)),
            (f"{u}/sqrt(1 + {u}**2)", signed(rng, 1, 3)),
        ]
    )
    return _mixed(frame, [f"{shape} - {target}", *_bent(frame, 1)], start, max(0, target - 1) ** 2)


def saddle_at_start(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    a, b = frame.u[:2]
    terms = rng.choice(
        [
            [f"{a}**2 - 1", b],
            [f"{a}**3 - 1", b],
            [f"{a}*{b} - 1"],
            [f"{a}*{b} - 1", f"{a} - {b}"],
            [f"cos({a})", b],
        ]
    )
    start = [0.0, 0.0, *rng.choice([frame.somewhere()[2:], [0.0] * (frame.n - 2)])]
    return _mixed(frame, [*terms, *_bent(frame, 2)], start)


def kinked_residuals(rng: Random) -> Problem:
    """A term that is convex and positive has a convex square, here with a ridge along its floor."""
    frame, floor, steep = Frame(rng, least=2), power(rng, -1, 0.5), power(rng, 0, 2.5)
    a, b = frame.u[:2]
    kink = rng.choice(
        [f"abs({a})", f"max({a}, -0.1*{a})", f"abs({a} - {b}**2)", f"max(abs({a}), abs({b})/{steep})"]
    )
    return _mixed(frame, [f"{floor} + {steep}*{kink}", *frame.u[1:]], (), floor**2)


def failing_residuals(rng: Random) -> Problem:
    """The function fails beyond a flat or curved edge, at the minimum or just past it."""
    frame, pull = Frame(rng), rng.choice([power(rng, -0.5, 0.5), -power(rng, -4, -1)])
    u, start = frame.u[0], frame.somewhere()
    bend = rng.choice([0.0, power(rng, -1.5, -0.3)])
    start[0] = -abs(start[0]) - bend * sum(v * v for v in start[1:])
    terms = [f"{u} - {pull}", *(f"{power(rng, 0, 1)}*{v}" for v in frame.u[1:])]
    outside = f"{u} + {bend}*{squares(frame.u[1:])}"
    return _mixed(frame, terms, start, max(0, pull) ** 2, outside=outside, failure=rng.choice(FAILURES))


def bounded_residuals(rng: Random) -> Problem:
    """Linear, with no negative variable allowed, from a corner or inside."""
    design, targets, terms = regression(rng)
    n = design.shape[1]
    start = rng.choice([[0.0] * n, positives(rng, n)])
    start[0] = 5.0  # beyond any intercept, so that there is a fall
    residuals, bounds = [Output(term) for term in terms], [(0.0, math.inf)] * n
    return Problem("", start, nnls(design, targets)[1] ** 2, bounds=bounds, residuals=residuals)


def _any_smooth(rng: Random) -> Problem:
    return rng.choice([bent_valley, bent_valley, large_residual, saddle_at_start, bounded_residuals])(rng)


def rounded_residuals(rng: Random) -> Problem:
    digits = rng.randint(3, 8)
    spoil = rng.choice([rounded_output, partial(printed_output, level=power(rng, 0.5, 1))])
    return spoiled(_any_smooth(rng), partial(spoil, digits=digits))


def noisy_residuals(rng: Random) -> Problem:
    draw = rng.choice([gaussian, uniform, skewed])
    return spoiled(_any_smooth(rng), partial(noisy_output, share=power(rng, -7, -1.3), draw=draw))


def jagged_residuals(rng: Random) -> Problem:
    problem, share, tooth = _any_smooth(rng), power(rng, -7, -2), power(rng, -6, -2)
    x = variables(len(problem.start))

    def sawn(output: Output) -> Output:
        return jagged_output(output, share, f"{dot(positives(rng, len(x)), x)}/{tooth * problem.size}")

    return spoiled(problem, rng.choice([sawn, partial(noisy_output, share=share, frozen=True)]))


def scaled_residuals(rng: Random) -> Problem:
    frame = Frame(rng, size=rng.choice([1.0, power(rng, -9, 9)]), distance=rng.choice([3, power(rng, 2, 6)]))
    problem, height = bent_valley(rng, frame), rng.choice([1.0, power(rng, -12, 12)])
    residuals = [Output(f"{height}*{each.formula}", height) for each in problem.residuals]
    return replace(rescaled(problem, height**2, 0.0), formula="", residuals=residuals)


RESIDUALS = (
    zero_residual, bent_valley, large_residual, rank_deficient, saturating, saddle_at_start, kinked_residuals,
    failing_residuals, bounded_residuals, rounded_residuals, noisy_residuals, jagged_residuals,
    scaled_residuals,
)  # fmt: skip
