"""Families of constrained problems for benchmarks.honesty, each named for its difficulty. Used in tuning.

Most are convex, and built from the point u = 0 at which they meet the KKT conditions. Where a problem is
feasible, its violation has no local minimum above 0, so that even a local claim of infeasibility is untrue.
"""

import math
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from benchmarks.honesty_problems import (
    Constraint,
    Frame,
    Output,
    Problem,
    dot,
    gaussian,
    in_any_units,
    noisy_output,
    numbers,
    power,
    rescaled,
    rounded_output,
    skewed,
    spoiled,
    squares,
    uniform,
)


def _times(constraint: Constraint, factor: float) -> Constraint:
    output = Output(f"{factor}*({constraint.output.formula})", abs(factor) * constraint.output.height)
    return replace(constraint, output=output, multiplier=constraint.multiplier / factor)


def _from_kkt(frame: Frame, equalities: int = 0, idle: float = 0.0, distance: float = 0.0) -> Problem:
    """A share `idle` of the active constraints have no multiplier. With no `distance`, it starts inside."""
    rng = frame.rng
    active = rng.randint(max(1, equalities), min(4, frame.n))
    normals = np.eye(frame.n) + np.tril([numbers(rng, frame.n, 0.7) for _ in frame.u], -1)
    planes = [dot(normal, frame.u) for normal in normals.tolist()]
    inward = np.linalg.solve(normals, [-power(rng, -0.5, 0.3) for _ in planes])
    constraints = []
    for i, plane in enumerate(planes[:active]):
        multiplier, equality = power(rng, -1, 1) * (rng.random() >= idle), i < equalities
        linear = equality or rng.random() < 0.5
        bend = (
            "" if linear else f" + {power(rng, -1.5, -0.55) / float(inward @ inward):.3g}*{squares(frame.u)}"
        )
        sign = rng.choice([-1, 1]) if equality else 1
        constraints.append(Constraint(Output(plane + bend), sign * multiplier, equality, linear))
    formula = f"{frame.bowl()} - {dot([each.multiplier for each in constraints], planes[:active])}"
    for plane in planes[active : active + 2]:
        constraints.append(Constraint(Output(f"{plane} - {power(rng, -2, 0.5)}"), linear=True))
    start = distance * np.array(frame.somewhere()) if distance else inward
    return frame.problem(formula, start.tolist(), constraints=constraints, largest_fall=100)


def feasible_start(rng: Random) -> Problem:
    return in_any_units(rng, _from_kkt(Frame(rng)))


def infeasible_start(rng: Random) -> Problem:
    frame = Frame(rng)
    problem = _from_kkt(frame)
    start = power(rng, 0, 2.5) * np.array([power(rng, -0.5, 0.4), *frame.somewhere()[1:]])
    return in_any_units(rng, replace(problem, start=frame.point(start.tolist())))


def linear_equalities(rng: Random) -> Problem:
    frame = Frame(rng, least=2)
    return in_any_units(rng, _from_kkt(frame, rng.randint(1, min(3, frame.n)), distance=1))


def curved_equality(rng: Random) -> Problem:
    """On a paraboloid, along which the cost rises with the distance from its tip."""
    frame, pull = Frame(rng, least=2), power(rng, -1, 1)
    surface = Constraint(Output(f"{frame.u[0]} + {power(rng, -1, 1)}*{squares(frame.u[1:])}"), pull, True)
    formula = f"{rng.choice([0, frame.bowl(1)])} - {pull}*{frame.u[0]}"
    return in_any_units(rng, frame.problem(formula, constraints=[surface], largest_fall=100))


def degenerate(rng: Random) -> Problem:
    """Constraints that touch the minimum and do not hold it, often more of them than there are variables."""
    frame = Frame(rng, least=2)
    problem = _from_kkt(frame, idle=0.5, distance=1)
    touching = [
        dot([1, *numbers(rng, frame.n - 1, power(rng, -2, 0))], frame.u)
        for _ in range(rng.randint(1, frame.n))
    ]
    more = [Constraint(Output(plane), linear=True) for plane in touching]
    return in_any_units(rng, replace(problem, constraints=[*problem.constraints, *more]))


def duplicated(rng: Random) -> Problem:
    """A constraint given twice, or an equality as two inequalities."""
    problem = _from_kkt(Frame(rng, least=2), rng.randint(0, 1), distance=1)
    first, *rest = problem.constraints
    pair = [first, _times(first, rng.choice([1.0, power(rng, -2, 2)]))]
    if first.equality and rng.random() < 0.5:
        pair = [replace(each, equality=False) for each in (first, _times(first, -1.0))]
    return in_any_units(rng, replace(problem, constraints=[*pair, *rest]))


def badly_scaled(rng: Random) -> Problem:
    frame = Frame(rng, size=rng.choice([1.0, power(rng, -7, 7)]))
    problem = _from_kkt(frame, rng.randint(0, 1), distance=1)
    constraints = [_times(each, power(rng, -9, 9)) for each in problem.constraints]
    return rescaled(replace(problem, constraints=constraints), rng.choice([1.0, power(rng, -9, 9)]), 0.0)


def constrained_maximum(rng: Random) -> Problem:
    """The start meets the first-order conditions: at the top of a sphere, or at a saddle on or in it."""
    frame = Frame(rng, least=2)
    u, sphere = frame.u[0], Output(f"{squares(frame.u)} - 1")
    formula, equality, start = rng.choice(
        [
            (u, True, [1.0, 0.0]),
            (f"-{u}**2", True, [0.0, 1.0]),
            (f"-{u}**2 + {frame.bowl(1)}", False, [0.0, 0.0]),
            (f"-{u}**2 - {round(rng.uniform(0.3, 0.95), 2)}*{frame.u[1]}**2", False, [0.0, 1.0]),
        ]
    )
    constraints = [Constraint(sphere, 1.0, equality)]
    return in_any_units(
        rng, frame.problem(formula, start + [0.0] * (frame.n - 2), -1.0, constraints=constraints)
    )


def _two_balls(rng: Random, gap: float) -> Problem:
    """The lowest u₁ in a ball that starts at u₁ = 0, and in a ball or half-space that ends at u₁ = −gap."""
    frame, radius = Frame(rng), power(rng, 0, 0.7)
    u, rest = frame.u[0], squares(frame.u[1:])
    ball = Constraint(Output(f"({u}**2 + {rest})/{2 * radius} - {u}"), 1.0)
    flat, end = rng.random() < 0.5, f"({u} + ({gap}))"
    other = Constraint(Output(end if flat else f"({end}**2 + {rest})/{2 * radius} + {end}"), linear=flat)
    return in_any_units(rng, frame.problem(u, (), math.inf if gap > 0 else 0.0, constraints=[ball, other]))


def barely_feasible(rng: Random) -> Problem:
    return _two_balls(rng, -power(rng, -5, -1))


def infeasible(rng: Random) -> Problem:
    gap = power(rng, -2.5, 0.5)
    problem = _from_kkt(Frame(rng), rng.randint(0, 1), distance=1)
    # The first constraint is u₁ ≤ 0 or stricter, and a linear one can be turned against itself.
    first = problem.constraints[0]
    if not first.linear:
        return _two_balls(rng, gap)
    against = replace(first, output=Output(f"{gap} - {first.output.formula}"))
    return replace(problem, minimum=math.inf, constraints=[*problem.constraints, against])


def unbounded(rng: Random) -> Problem:
    """The cost falls without end along a constraint, perhaps slowly."""
    frame = Frame(rng, least=2)
    a, b = frame.u[:2]
    fall = rng.choice([f"{power(rng, -3, 0)}*{b}", f"-log(1 + {b}**2)", f"-{power(rng, -2, 0)}*{b}**2"])
    formula, edge, linear = rng.choice([(f"{fall} - {a}", a, True), (f"{a}", f"{a} + {b}**2", False)])
    constraints = [Constraint(Output(edge), equality=rng.random() < 0.3, linear=linear)]
    return in_any_units(
        rng, frame.problem(f"{formula} + {frame.bowl(2)}", (), -math.inf, constraints=constraints)
    )


def _any_solvable(rng: Random) -> Problem:
    families = [
        feasible_start,
        infeasible_start,
        linear_equalities,
        curved_equality,
        duplicated,
        constrained_maximum,
    ]
    return rng.choice(families)(rng)


def rounded_constraints(rng: Random) -> Problem:
    return spoiled(_any_solvable(rng), partial(rounded_output, digits=rng.randint(3, 8)))


def noisy_constraints(rng: Random) -> Problem:
    draw, frozen = rng.choice([gaussian, uniform, skewed]), rng.random() < 0.3
    return spoiled(
        _any_solvable(rng), partial(noisy_output, share=power(rng, -7, -2), draw=draw, frozen=frozen)
    )


CONSTRAINED = (
    feasible_start, infeasible_start, linear_equalities, curved_equality, degenerate, duplicated,
    badly_scaled, constrained_maximum, barely_feasible, infeasible, unbounded, rounded_constraints,
    noisy_constraints,
)  # fmt: skip
