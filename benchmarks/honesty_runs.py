"""A problem of benchmarks.honesty as gftui meets it: a function or a command, with a user's settings."""

import contextlib
import io
import json
import math
import shlex
from collections.abc import Callable, Sequence
from random import Random
from types import ModuleType
from typing import Any, NamedTuple

import mpmath
import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

import gftui
from benchmarks.honesty_problems import Constraint, Noise, Output, Problem, gaussian, power, variables
from gftui.cli import main as command_line

SOLVERS = ("auto", "nelder-mead", "random")
METHODS = (*SOLVERS, "forward", "central", "spsa", "nesterov", "exact")
MOMENTUM_RULES = ("heavy-ball", "nesterov-momentum")
ADAPTIVE_RULES = ("adam", "rmsprop", "adagrad")
EDGE_SLACK = 1e-9  # a point on an edge may round to either side of it
FUNCTIONS = ("exp", "log", "sqrt", "tanh", "floor", "sin", "cos", "atan")

Settings = dict[str, Any]


class Outcome(NamedTuple):
    status: str
    cost: float  # without noise
    reason: str
    suggestion: Settings | None
    message: str
    call: str
    x: Sequence[float] = ()


def compiled(formula: str, n: int, library: ModuleType) -> Callable[..., float]:
    names = {name: getattr(library, name) for name in FUNCTIONS}
    return eval(f"lambda {', '.join(variables(n))}: {formula}", names)


def noiseless(problem: Problem) -> Callable[[Sequence[float]], float]:
    """The cost that a run is judged by, which is infinite where the function has no value."""
    n = len(problem.start)
    cost, outside = compiled(problem.cost.trend, n, np), compiled(problem.outside or "0", n, np)

    def function(x: Sequence[float]) -> float:
        point = np.array(x, dtype=float)
        if not np.isfinite(point).all() or outside(*point) > EDGE_SLACK:
            return math.inf
        value = float(cost(*point))
        return math.inf if math.isnan(value) else value

    return function


def computed(output: Output, n: int, rng: Random, place: int = 0) -> Callable[[np.ndarray], float]:
    """With its rounding and noise. Frozen noise differs between outputs by their `place`."""
    clean = compiled(output.formula, n, math)

    def function(x: np.ndarray) -> float:
        point = x.tolist()
        value = clean(*point)
        return output.noise.added(value, (point, place) if place else point, rng) if output.noise else value

    return function


def all_computed(outputs: Sequence[Output], n: int, rng: Random) -> Callable[[np.ndarray], np.ndarray]:
    functions = [computed(output, n, rng, place) for place, output in enumerate(outputs, 1)]
    return lambda x: np.array([function(x) for function in functions])


def black_box(problem: Problem, seed: int) -> Callable[[np.ndarray], Any]:
    """It returns the residuals if the problem has any, and otherwise the cost."""
    n, rng, m = len(problem.start), Random(seed), len(problem.residuals)
    inside = all_computed(problem.residuals, n, rng) if m else computed(problem.cost, n, rng)
    outside = compiled(problem.outside or "0", n, math)

    def function(x: np.ndarray) -> Any:
        if outside(*x.tolist()) > 0:
            if problem.failure == "raise":
                raise ValueError("outside the model's range")
            return np.full(m, float(problem.failure)) if m else float(problem.failure)
        return inside(x)

    return function


def as_matrix(constraint: Constraint, n: int) -> LinearConstraint:
    function = compiled(constraint.output.formula, n, mpmath)
    with mpmath.workdps(60):  # so that a large constant does not cancel the coefficients' digits
        constant, *ends = (function(*map(mpmath.mpf, x)) for x in np.eye(n + 1, n, -1).tolist())
        row, limit = [float(end - constant) for end in ends], -float(constant)
    return LinearConstraint([row], limit if constraint.equality else -math.inf, limit)


def in_scipys_forms(problem: Problem, seed: int) -> list[Any]:
    n, rng = len(problem.start), Random(f"constraints {seed}")

    def together(constraints: Sequence[Constraint]) -> NonlinearConstraint:
        lower = [0.0 if each.equality else -math.inf for each in constraints]
        return NonlinearConstraint(all_computed([each.output for each in constraints], n, rng), lower, 0.0)

    def alone(constraint: Constraint, place: int) -> Any:
        if constraint.linear and rng.random() < 0.5:
            return as_matrix(constraint, n)
        function = computed(constraint.output, n, rng, place)
        return {"type": "eq" if constraint.equality else "ineq", "fun": lambda x: -function(x)}

    if rng.random() < 0.3:
        return [together(problem.constraints)]
    return [alone(constraint, place) for place, constraint in enumerate(problem.constraints, 1)]


def can_be_typed(problem: Problem) -> bool:
    noise = problem.noise or Noise()
    plain = not (problem.residuals or problem.constraints)
    return plain and problem.failure == "nan" and noise == Noise(noise.absolute, draw=gaussian)


def choose_settings(rng: Random, method: str, size: float = 1.0, height: float = 1.0) -> Settings:
    """What a user might try who knows the rough size of the variables and of the cost."""
    settings: Settings = {"method": method, "seed": rng.randrange(1000)}
    if method in SOLVERS:
        return settings | rng.choice([{}, {}, {}, {"budget": rng.choice([100, 300, 3000])}])
    rule = rng.choice(["constant", "constant", rng.choice(MOMENTUM_RULES), rng.choice(ADAPTIVE_RULES)])
    alpha = (
        size * power(rng, -2.5, -0.3) if rule in ADAPTIVE_RULES else size**2 / height * power(rng, -3, -0.3)
    )
    settings |= {"rule": rule} | rng.choice([{}, {"alpha": alpha}, {"alpha": alpha}])
    if method != "exact":
        settings |= rng.choice([{}, {"delta": "auto"}, {"delta": size * power(rng, -9, -1)}])
    return settings | rng.choice([{}, {"iters": rng.choice([50, 200, 1000])}])


def option_text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def run_command(words: Sequence[str], settings: Settings, cost: Callable[[dict[str, Any]], float]) -> Outcome:
    options = [f"--{k.replace('_', '-')}={option_text(v)}" for k, v in settings.items() if v is not None]
    command = ["run", *words, *options]
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        command_line([*command, "--json"])
    call = shlex.join(["gftui", *command])
    if not out.getvalue():
        return Outcome("refused", math.inf, "", None, errors.getvalue(), call)
    found = json.loads(out.getvalue())
    return Outcome(found["status"], cost(found), found["reason"], found["suggestion"], found["message"], call)


def run_typed(problem: Problem, settings: Settings) -> Outcome:
    edge = f" + 0*sqrt(-({problem.outside}))" if problem.outside else ""
    formula = f"f({', '.join(variables(len(problem.start)))}) = {problem.formula}{edge}"
    given: Settings = {"start": problem.start, "runs": 1, "noise": problem.noise and problem.noise.absolute}
    if problem.bounds:
        given["bounds"] = [f"{low}:{high if high < math.inf else ''}" for low, high in problem.bounds]
    return run_command([formula], given | settings, lambda found: noiseless(problem)(found["x"]))


def run_function(problem: Problem, settings: Settings) -> Outcome:
    given = {"x0": problem.start, "bounds": problem.bounds} | settings
    if problem.constraints:
        given["constraints"] = in_scipys_forms(problem, settings["seed"])
    solve = gftui.least_squares if problem.residuals else gftui.minimize
    call = f"gftui.{solve.__name__}(f, **{given})"
    try:
        found = solve(black_box(problem, settings["seed"]), **given)
    except (gftui.InputError, gftui.FunctionError) as error:
        return Outcome("refused", math.inf, "", None, str(error), call)
    cost = noiseless(problem)(found.x)
    return Outcome(found.status, cost, found.reason, found.suggestion, found.message, call, found.x)


def mean_final_cost(found: dict[str, Any]) -> float:
    cost = found["history"]["cost_mean"][-1] if found["runs"] > 1 else found["cost"]
    return math.inf if cost is None else cost
