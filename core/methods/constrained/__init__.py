"""Minimise under constraints: sequential quadratic programming on differences whose δ follows the noise.

`search` has the outer loop and `iteration` the inner one; docs/constraints.md explains both.
"""

from core.methods.constrained.search import solve

__all__ = ["solve"]
