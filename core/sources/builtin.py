"""The built-in functions. Each is one decorated definition that teaches one thing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy import add, multiply, subtract

from core.model.arrays import Array, Cost, Rows, continued_abs, sum_of_squares
from core.model.errors import InputError
from core.model.problem import MAX_VARIABLES, Problem, Samples, default_names

Builder = Callable[[int], dict[str, Any]]  # n → the problem's other fields
_ONE, _HUNDRED = np.array(1.0), np.array(100.0)  # numpy converts a Python number anew on every use
_BOWL_X = 0.5824379427697453  # the root of 2(x − 1) + cos x
_SAMPLES = 1000
_GAUSS_NEWTON_STEPS = 6  # each gains about three digits, since the residuals are small
_POINTS_AT_ONCE = 32  # × samples stays in cache


@dataclass(frozen=True)
class Builtin:
    reading: str
    teaches: str
    dim: int
    scalable: bool
    define: Builder


BUILTINS: dict[str, Builtin] = {}


def _builtin(name: str, reading: str, teaches: str, dim: int, scalable: bool = False) -> Callable[..., None]:
    def register(define: Builder) -> None:
        BUILTINS[name] = Builtin(reading, teaches, dim, scalable, define)

    return register


@cache
def builtin_problem(name: str, dim: int | None = None) -> Problem:
    builtin = BUILTINS[name]
    n = builtin.dim if dim is None else dim
    if not builtin.scalable and n != builtin.dim:
        scalable = ", ".join(name for name, other in BUILTINS.items() if other.scalable)
        raise InputError(f"{name} has dim {builtin.dim} only. These take any dim: {scalable}.")
    if not 1 <= n <= MAX_VARIABLES:
        raise InputError(f"dim must be between 1 and {MAX_VARIABLES:,}, not {n:,}.")
    fields: dict[str, Any] = {"reading": builtin.reading, "names": default_names(n)} | builtin.define(n)
    fields["start"] = np.resize(np.array(fields["start"], dtype=float), n)
    minimiser = np.resize(np.array(fields.pop("at"), dtype=float), n)
    fields.setdefault("minimum", float(fields["cost"](minimiser[:, None])[0]))
    source: dict[str, object] = {"problem": name} if n == builtin.dim else {"problem": name, "dim": n}
    return Problem(name=name, minimiser=minimiser, source=source, takes_complex=True, **fields)


def _total(terms: Array) -> Array:
    total: Array = terms[0] if len(terms) == 1 else terms.sum(axis=0)
    return total


def _separable(term: Cost, slope: Cost, **fields: Any) -> dict[str, Any]:
    """A sum of one term per variable, whose minimum is 0 at the origin."""
    usual = {"start": 1, "at": 0, "minimum": 0.0}
    return {"cost": lambda x: _total(term(x)), "gradient": slope} | usual | fields


def _plane(cost: Callable[..., Array], gradient: Callable[..., Any], **fields: Any) -> dict[str, Any]:
    """A function written in x and y."""
    return {"cost": lambda p: cost(p[0], p[1]), "gradient": lambda p: np.array(gradient(p[0], p[1]))} | fields


def _least_squares(
    model: Callable[..., Array], slopes: Callable[..., Any], u: Array, y: Array, at: Array
) -> dict[str, Any]:
    """Half the mean squared error of model(a, b, u) against y, whose minimum is near `at`."""

    def cost(p: Array, rows: Rows | slice) -> Array:
        residual = model(p[0, ..., None], p[1, ..., None], u[rows]) - y[rows]
        squares: Array = np.einsum("...i,...i->...", residual, residual)
        return squares / float(2 * residual.shape[-1])

    def gradient(p: Array, rows: Rows | slice) -> Array:
        arguments = p[0, ..., None], p[1, ..., None], u[rows]
        residual = model(*arguments) - y[rows]
        return np.array([(residual * slope).mean(axis=-1) for slope in slopes(*arguments)])

    def on_all_rows(function: Callable[[Array, slice], Array], p: Array) -> Array:
        flat = p.reshape(2, -1)
        starts = range(0, max(1, flat.shape[1]), _POINTS_AT_ONCE)
        blocks = [function(flat[:, i : i + _POINTS_AT_ONCE], slice(None)) for i in starts]
        values = np.concatenate(blocks, axis=-1)
        return values.reshape(values.shape[:-1] + p.shape[1:])

    for _ in range(_GAUSS_NEWTON_STEPS):
        jacobian = np.column_stack(np.broadcast_arrays(*slopes(*at, u)))
        at = at + np.linalg.lstsq(jacobian, y - model(*at, u))[0]
    whole = {"cost": partial(on_all_rows, cost), "gradient": partial(on_all_rows, gradient)}
    return {"at": at, "samples": Samples(len(u), cost, gradient), **whole}


@_builtin("bowl", "(x−1)² + 5(y−2)² + sin x", "δ sets the floor that a descent stalls on", 2)
def _bowl(n: int) -> dict[str, Any]:
    return _plane(
        lambda x, y: (x - 1) ** 2 + 5 * (y - 2) ** 2 + np.sin(x),
        lambda x, y: (2 * (x - 1) + np.cos(x), 10 * (y - 2)),
        start=(-1, 4), at=(_BOWL_X, 2), alpha=0.08, iters=120,
    )  # fmt: skip


@_builtin("quadratic", "Σxᵢ²", "the simplest case, with closed forms for everything", 1, scalable=True)
def _quadratic(n: int) -> dict[str, Any]:
    return _separable(np.square, lambda x: 2 * x, alpha=0.1, iters=100, reading="x²" if n == 1 else "Σxᵢ²")


@_builtin("steep-quadratic", "10x²", "a difference's error grows with curvature", 1)
def _steep_quadratic(n: int) -> dict[str, Any]:
    return _separable(lambda x: 10 * x**2, lambda x: 20 * x, alpha=0.01, iters=100)


@_builtin("abs", "|x|", "a difference rounds off a kink", 1)
def _abs(n: int) -> dict[str, Any]:
    return _separable(continued_abs, np.sign, alpha=0.01, iters=300)


@_builtin("quartic", "x⁴", "a flat bottom slows a constant step", 1)
def _quartic(n: int) -> dict[str, Any]:
    return _separable(lambda x: np.square(x * x), lambda x: 4 * x * x * x, alpha=0.05)


@_builtin(
    "rosenbrock", "(1−x)² + 100(y−x²)²", "in a curved valley, a small bias goes a long way", 2, scalable=True
)
def _rosenbrock(n: int) -> dict[str, Any]:
    if n < 2:
        raise InputError(f"rosenbrock needs a dim of at least 2, not {n}.")
    head, tail = (0, 1) if n == 2 else (slice(-1), slice(1, None))

    def cost(p: Array) -> Array:
        x = p[head]
        across, along = multiply(x, x), subtract(_ONE, x)
        subtract(across, p[tail], across)
        if n == 2:
            multiply(across, across, across)
            multiply(along, along, along)
        else:
            across, along = sum_of_squares(across), sum_of_squares(along)
        total: Array = add(multiply(across, _HUNDRED, across), along, across)
        return total

    def gradient(p: Array) -> Array:
        x, g = p[head], np.zeros_like(p)
        g[tail] = wall = 200 * (p[tail] - x * x)
        g[head] -= 2 * (x * wall + (_ONE - x))
        return g

    chained = {"reading": "Σ (1−xᵢ)² + 100(xᵢ₊₁−xᵢ²)²"} if n > 2 else {}
    fields = {"cost": cost, "gradient": gradient, **chained}
    return dict(fields, start=(-1.25, 0.5), at=1, minimum=0.0, alpha=0.001, iters=2000)


@_builtin("toy-net", "½ mean (x₂·tanh(x₁u) − y)²", "a two-weight network on 1,000 samples", 2)
def _toy_net(n: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    u = rng.uniform(-2, 2, _SAMPLES)
    y = 3 * np.tanh(u) + 0.05 * rng.standard_normal(_SAMPLES)

    def slopes(a: Array, b: Array, u: Array) -> tuple[Array, Array]:
        hidden = np.tanh(a * u)
        return b * u * (1 - hidden * hidden), hidden

    fields = _least_squares(lambda a, b, u: b * np.tanh(a * u), slopes, u, y, np.array([1.0, 3.0]))
    return dict(fields, names=("x1", "x2"), start=1, alpha=0.75)


@_builtin("linear-regression", "½ mean (x₁ + x₂u − y)²", "mini-batches on the plainest model", 2)
def _linear_regression(n: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    u = rng.uniform(-2, 2, _SAMPLES)
    y = 3 + 4 * u + 0.1 * rng.standard_normal(_SAMPLES)
    fields = _least_squares(lambda a, b, u: a + b * u, lambda a, b, u: (1, u), u, y, np.array([3.0, 4.0]))
    return dict(fields, names=("x1", "x2"), start=0, alpha=0.5, iters=100)


@_builtin(
    "nesterov-chain", "½x₁² + ½Σ(xᵢ₊₁−xᵢ)² + ½xₙ² − x₁", "news travels one variable a step", 16, scalable=True
)
def _nesterov_chain(n: int) -> dict[str, Any]:
    def cost(x: Array) -> Array:
        total: Array = 0.5 * (x[0] ** 2 + np.square(x[1:] - x[:-1]).sum(axis=0) + x[-1] ** 2) - x[0]
        return total

    def gradient(x: Array) -> Array:
        g = 2 * x
        g[1:] -= x[:-1]
        g[:-1] -= x[1:]
        g[0] -= 1
        return g

    at = 1 - np.arange(1, n + 1) / (n + 1)
    bottom = {"at": at, "minimum": -n / (2 * (n + 1))}
    return dict(bottom, cost=cost, gradient=gradient, start=0, alpha=0.25, iters=1000)


@_builtin("ravine", "x² + 100y²", "bad scaling: what momentum and Adam are for", 2)
def _ravine(n: int) -> dict[str, Any]:
    return _plane(
        lambda x, y: x**2 + 100 * y**2, lambda x, y: (2 * x, 200 * y), start=2, at=0, minimum=0.0, alpha=0.005
    )


@_builtin("beale", "Σₖ (cₖ − x + xyᵏ)², c = 1.5, 2.25, 2.625", "a narrow valley that flattens out", 2)
def _beale(n: int) -> dict[str, Any]:
    def misfits(x: Array, y: Array) -> tuple[Array, Array, Array]:
        xy = x * y
        xyy = xy * y
        return 1.5 - x + xy, 2.25 - x + xyy, 2.625 - x + xyy * y

    def cost(x: Array, y: Array) -> Array:
        a, b, c = misfits(x, y)
        return a * a + b * b + c * c

    def gradient(x: Array, y: Array) -> tuple[Array, Array]:
        a, b, c = misfits(x, y)
        return 2 * (y * (a + y * (b + y * c)) - (a + b + c)), 2 * x * (a + y * (2 * b + 3 * y * c))

    return _plane(cost, gradient, start=(1, 1.2), at=(3, 0.5), minimum=0.0, alpha=0.02, iters=1500)


@_builtin(
    "rastrigin", "Σ xᵢ² + 20 sin²(πxᵢ)", "many minima: central with δ = 1 sees past them", 2, scalable=True
)
def _rastrigin(n: int) -> dict[str, Any]:
    return _separable(
        lambda x: x**2 + 20 * np.sin(np.pi * x) ** 2,
        lambda x: 2 * x + 20 * np.pi * np.sin(2 * np.pi * x),
        start=(3.3, -2.2), alpha=0.003,
    )  # fmt: skip


@_builtin("plateau", "1 − exp(−x² − y²)", "almost no slope until the well is near", 2)
def _plateau(n: int) -> dict[str, Any]:
    return _plane(
        lambda x, y: 1 - np.exp(-(x**2) - y**2),
        lambda x, y: (2 * x * np.exp(-(x**2) - y**2), 2 * y * np.exp(-(x**2) - y**2)),
        start=(2.2, 1.6), at=0, minimum=0.0, alpha=0.4,
    )  # fmt: skip


@_builtin("crease", "3|y − x| + (x+y)²/4", "a kink in 2-D, which differences jam against", 2)
def _crease(n: int) -> dict[str, Any]:
    return _plane(
        lambda x, y: 3 * continued_abs(y - x) + (x + y) ** 2 / 4,
        lambda x, y: ((x + y) / 2 - 3 * np.sign(y - x), (x + y) / 2 + 3 * np.sign(y - x)),
        start=(0.5, 2.5), at=0, minimum=0.0, alpha=0.01,
    )  # fmt: skip


@_builtin("saddle", "(x²−1)² + y²", "exact descent stops on the saddle; a bias falls off it", 2)
def _saddle(n: int) -> dict[str, Any]:
    return _plane(
        lambda x, y: (x**2 - 1) ** 2 + y**2,
        lambda x, y: (4 * x * (x**2 - 1), 2 * y),
        start=(0, 1), at=(1, 0), minimum=0.0, alpha=0.05, iters=200,
    )  # fmt: skip
