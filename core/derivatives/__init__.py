"""Gradients with nothing to tune: δ is chosen per variable from measured noise and curvature.

Each variable gives a `section` of f through x. `noise_search` measures the noise along it, `step_search`
chooses the steps that `richardson` extrapolates to zero, and `quantisation` looks for staircases.
`partial` compares the two sides, `accuracy` states the result, `cancellation` checks one from tiny steps
against larger ones, `cross_check` holds it to the values off its `local_curve`, and `gradient` runs all
variables together.

For many outputs, `output_noise` measures them all at once, and `shared_axis` lets their sections share calls.
`jacobian` gathers those. `automatic_hessian` goes on from them with `second_differences`.
"""

from core.model.problem import Problem

_CALLS, _CALLS_WITH_SEEDS = 25, 125


def gradient_calls(problem: Problem) -> int:
    """Per variable: about what the automatic gradient takes under noise."""
    return _CALLS_WITH_SEEDS if problem.black_box and problem.black_box.seeds else _CALLS
