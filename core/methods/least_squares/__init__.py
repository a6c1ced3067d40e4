"""Fit a model to data, with its exact Jacobian.

`search` runs the whole. It takes `starts` from the data and the formula's structure, moves many of them
downhill at once (`scouting`), finishes the best by `levenberg_marquardt`, and picks among equally good fits
by their `symmetries`. Every descent takes its steps in `coordinates` that suit data far from the origin.

One call is one evaluation of the residuals, on all rows or on a sample, with or without slopes.

`derivative_free` fits residuals that come from code, and takes the same `step`.
"""

from core.methods.least_squares.search import solve

__all__ = ["solve"]
