"""Functions with exact Jacobians or Hessians, from S2MPJ, the CUTEst collection in Python."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from core.model.arrays import Array

_MOST_VARIABLES, _MOST_OUTPUTS = 8, 40
# These sum hundreds of terms one by one in Python, and would take most of the time.
_SLOW = ("BENNETT", "CHWIRUT1", "FBRAIN", "GAUSS1", "GAUSS2", "GAUSS3", "HAHN", "KIRBY", "MUON", "VESUVI")
_CHECKING_STEPS, _AGREEMENT = (1e-5, 1e-6, 1e-4, 1e-7, 1e-8, 1e-3), 1e-6


class Case(NamedTuple):
    name: str
    f: Callable[[Array], Any]
    x: Array
    exact: Array


def _constraints(problem: Any, x: Array) -> Array:
    return np.concatenate([problem.ceq(x), problem.cub(x)])


def _jacobian(problem: Any, x: Array) -> Array:
    return np.vstack([np.reshape(part, (-1, len(x))) for part in (problem.jceq(x), problem.jcub(x))])


def cases(kind: str, seed: int) -> Iterator[Case]:
    """Hessians of the unconstrained problems, or Jacobians of the others' nonlinear constraints.

    Seed 0 takes the usual start, with its zeros and symmetries. Others take a point at random near it.
    """
    from optiprofiler.problem_libs.s2mpj import s2mpj_load, s2mpj_select

    wanted = {"ptype": "u" if kind == "hessian" else "n", "maxdim": _MOST_VARIABLES, "maxcon": _MOST_OUTPUTS}
    rng = np.random.default_rng(seed)
    for name in s2mpj_select(wanted):
        if name.startswith(_SLOW):
            continue
        problem = s2mpj_load(name)
        x = problem.x0 + 0.1 * bool(seed) * sizes(problem.x0) * rng.uniform(-1, 1, problem.n)
        if kind == "hessian":
            case, differenced = Case(name, problem.fun, x, problem.hess(x)), problem.grad
        else:
            case = Case(name, partial(_constraints, problem), x, _jacobian(problem, x))
            differenced = case.f
        if np.isfinite(case.f(x)).all() and case.exact.any() and _is_borne_out(case.exact, differenced, x):
            yield case


def _is_borne_out(exact: Array, f: Callable[[Array], Array], x: Array) -> bool:
    """A few of the collection's derivatives have slips, or are at a jump: no difference is near them."""
    for share in _CHECKING_STEPS:
        steps = np.diag(share * sizes(x))
        plain = np.transpose([(f(x + step) - f(x - step)) / (2 * share) for step in steps])
        if np.linalg.norm(plain - exact * sizes(x)) < _AGREEMENT * np.linalg.norm(plain):
            return True
    return False


def sizes(x: Array) -> Array:
    return np.where(x == 0, 1.0, abs(x))
