"""Optimisation without exact derivatives: `derivative`, `gradient`, `minimize`, `fit` and `explore`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

try:
    from core.model.errors import FunctionError, InputError
except ImportError as error:
    raise ImportError(
        "Another module named core hides gftui's own package of that name. Rename it, "
        "or use the command line (gftui model.py:cost), which runs your code apart."
    ) from error

if TYPE_CHECKING:
    from gftui.api import Derivative, derivative, explore, gradient, minimize, scipy_method
    from gftui.fitting import FittedModel, FittedResiduals, fit, least_squares
    from gftui.matrices import DerivativeMatrix, GradientCheck, check_gradient, hessian, jacobian
    from gftui.minimum import Minimum

__all__ = [
    "Derivative",
    "DerivativeMatrix",
    "FittedModel",
    "FittedResiduals",
    "FunctionError",
    "GradientCheck",
    "InputError",
    "Minimum",
    "check_gradient",
    "derivative",
    "explore",
    "fit",
    "gradient",
    "hessian",
    "jacobian",
    "least_squares",
    "minimize",
    "scipy_method",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command line does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'gftui' has no attribute '{name}'")
    modules = (import_module(f"gftui.{module}") for module in ("api", "fitting", "matrices"))
    return next(getattr(module, name) for module in modules if name in vars(module))


def __dir__() -> list[str]:
    return __all__
