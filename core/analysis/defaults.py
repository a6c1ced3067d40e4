"""A start and an α that suit a typed formula, and an α that suits a random estimator."""

from dataclasses import replace

import numpy as np

from core.analysis.curvature import AT_KINK, safe_alpha, size_of, slope_jump, stable_alpha
from core.analysis.minimum import lowest_nearby, lowest_point_of
from core.methods.descent.estimators import Differences
from core.methods.descent.rules import RULES
from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.notation import ALPHA_RUNGS, round_down
from core.model.problem import Problem, Unsuitable
from core.model.standard_form import standard_form

# The entries of each differ, to miss a kink along x = y too.
_OTHER_STARTS = ((2, 3, 4, 5, 6), (0.5, 0.3, 0.7), (-2, -3, -1.5), (10, 13, 17))
_BOUNCE = 0.05  # of x's size: how far a constant step may hop across a kink
_TOO_LONG = 1.25  # times the stable α: past this, a random descent hardly gains
_SAFE_SHARE = 0.7  # of the stable α, since f may curve more further on
_SHARPER = 1000  # times the start's curvature: a minimum that sharp is a kink, where no constant step is safe


def _why_unsuitable(problem: Problem, x: Array) -> Unsuitable | None:
    assert problem.gradient
    if not np.isfinite(problem.cost(x[:, None])[0]):
        return "no value"
    if slope_jump(problem, x, AT_KINK * size_of(x)):
        return "kink"
    return None if problem.gradient(x[:, None]).any() else "no slope"


def with_suitable_start(experiment: Experiment) -> Problem:
    """The problem, started elsewhere if a descent could learn nothing at its own start."""
    problem = experiment.problem
    with np.errstate(all="ignore"):
        why = _why_unsuitable(problem, problem.start)
        starts = (np.resize(np.array(start, float), problem.n) for start in _OTHER_STARTS)
        start = next((x for x in starts if not _why_unsuitable(problem, x)), None) if why else None
        if start is None:
            return problem
        cost = float(problem.cost(problem.start[:, None])[0])
    found = why != "no value" and lowest_nearby(experiment, problem.start, cost)
    return replace(problem, start=start, ones_unsuitable="minimum" if found and found.cost >= cost else why)


def default_alpha(experiment: Experiment) -> float:
    """Safe at the start and at the minimum. At a kink none is, so there it keeps the bounce small."""
    experiment = standard_form(experiment)
    problem = experiment.problem
    alpha = safe_alpha(problem, experiment.x0)
    lowest = None if problem.fit else lowest_point_of(replace(experiment, bounds=None))[0]
    if lowest is None:
        return alpha
    size = max(size_of(lowest), size_of(experiment.x0))
    with np.errstate(all="ignore"):
        jump = slope_jump(problem, lowest, AT_KINK * size)
    if 0 < jump < np.inf:
        return min(alpha, round_down(_BOUNCE * size / jump, ALPHA_RUNGS))
    there = safe_alpha(problem, lowest)
    return there if alpha / _SHARPER < there < alpha / 2 else alpha


def alpha_for_method(experiment: Experiment) -> float:
    """Its α, or less where that suits the gradient but is too long for a random direction, as at large n."""
    method, n, alpha = experiment.method, experiment.problem.n, experiment.alpha
    distribution = method.distribution if isinstance(method, Differences) else None
    if distribution is None or distribution.unit or RULES[experiment.rule.name].normalised:
        return alpha
    experiment = standard_form(experiment)
    with np.errstate(all="ignore"):
        stable = stable_alpha(replace(experiment, rule=RULES["constant"]), experiment.x0)
    # With no curvature to go by, α is taken to be half of what the gradient would allow.
    stable = stable or 2 * alpha / distribution.curvature(n, experiment.directions, 1, 1)
    return round_down(_SAFE_SHARE * stable, ALPHA_RUNGS) if alpha > _TOO_LONG * stable else alpha
