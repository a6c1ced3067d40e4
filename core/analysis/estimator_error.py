"""How wrong an experiment's estimator is, against δ.

Every estimator is a difference along directions, so its error is that of its directional derivatives.
Along the axes these add up to the error of the gradient. Along random directions they leave out the
error of sampling a direction, which would drown what δ does.
"""

from dataclasses import dataclass

import numpy as np

from core.analysis.tuning import measure, shared_delta
from core.derivatives import gradient_calls
from core.derivatives.error_curve import Errors, best_delta, delta_range, directional_errors
from core.evaluation import draws
from core.evaluation.evaluator import Evaluator
from core.methods.descent.estimators import ESTIMATORS, Differences, differences_of
from core.model.arrays import EPSILON, Array, Mask
from core.model.experiment import Experiment, Method
from core.model.notation import DELTA_RUNGS

_DIRECTIONS, _COSTLY_DIRECTIONS = 16, 4
_MOST_MEASURED = 100  # variables, up to which added noise is measured although the gradient is known
_ROUNDED = 1e4 * EPSILON  # of the size of f; more is noise
_BATCHES, _MOST_SAMPLES = (4, 64), 1 << 20  # the least and most mini-batches drawn, and their rows in all


@dataclass(frozen=True)
class ErrorCurves:
    deltas: Array
    errors: dict[str, Array]  # by estimator
    sampling: float | None  # of a mini-batch's gradient
    noise: float | None  # as measured; None where the reference is the exact gradient and no noise is added
    recommended: float | None  # the δ that follows from that noise
    automatic_reference: bool
    gradient: Array  # the reference
    noisy: bool  # whether the measured noise is more than rounding

    def best(self, name: str) -> float | None:
        return best_delta(self.deltas, self.errors[name])


@dataclass(frozen=True)
class Accuracy:
    """Of one estimator at one δ."""

    estimator: str
    delta: float
    error: float
    slope: float  # the true one, measured as the error is
    best: float | None  # δ
    least_error: float  # at that δ
    noisy: bool


def rounding_of(cost: float, x: Array, slopes: Array) -> Array:
    """Along each variable: the error in f from rounding its value and that variable."""
    return EPSILON * (abs(cost) + abs(x * slopes))


def exceeds_rounding(noise: Array, rounding: Array) -> Mask:
    """A small f may be what is left of terms of about 1, and then rounds as they do."""
    return noise > _ROUNDED * np.fmax(rounding / EPSILON, 1)


def tried_deltas(experiment: Experiment, x: Array) -> Array:
    """A black box gets one δ a decade."""
    return delta_range(x, (1,) if experiment.problem.costly else DELTA_RUNGS)


def directions_for(experiment: Experiment, method: Method) -> tuple[Array, float]:
    """Directions as columns, and the factor from their root-mean-square error to the gradient's."""
    n, most = experiment.problem.n, _COSTLY_DIRECTIONS if experiment.problem.costly else _DIRECTIONS
    if isinstance(method, Differences) and method.distribution:
        generator = draws.stream(experiment.seed, draws.Purpose.INSPECTION)
        return method.distribution.draw([generator], most, n)[:, :, 0].T, 1.0
    count = min(n, most)
    axes = np.zeros((n, count))
    axes[np.linspace(0, n - 1, count).round().astype(int), np.arange(count)] = 1
    return axes, n**0.5


def errors_at(
    experiment: Experiment, estimators: list[Differences], x: Array, gradient: Array, deltas: Array
) -> list[Errors]:
    """The errors of estimators that share their directions."""
    directions, factor = directions_for(experiment, estimators[0])
    evaluator, stencils = Evaluator(experiment, noisy=False), [e.stencil for e in estimators]
    with evaluator.common_seeds():
        found = directional_errors(
            evaluator.costs_inside, stencils, x, gradient, directions, deltas, experiment.noise
        )
    return [Errors(factor * bias, factor * noise) for bias, noise in found]


def sampling_error(experiment: Experiment, x: Array) -> float | None:
    """The root-mean-square distance of a mini-batch's gradient from the full one."""
    samples, gradient, size = experiment.problem.samples, experiment.problem.gradient, experiment.batch_size
    if not (size and samples and samples.gradient and gradient):
        return None
    generator = draws.stream(experiment.seed, draws.Purpose.INSPECTION)
    count = int(np.clip(_MOST_SAMPLES // size, *_BATCHES))
    rows = np.array([generator.choice(samples.count, size, replace=False) for _ in range(count)])
    misses = samples.gradient(np.repeat(x[:, None], count, axis=1), rows) - gradient(x[:, None])
    return float(np.sqrt(np.square(misses).sum(axis=0).mean()))


def _groups(experiment: Experiment) -> list[list[Differences]]:
    """The chosen estimator beside forward and central, by the directions that they share."""
    shown = [ESTIMATORS["forward"], ESTIMATORS["central"], experiment.method]
    estimators = [method for method in dict.fromkeys(shown) if isinstance(method, Differences)]
    kinds = dict.fromkeys(e.distribution for e in estimators)
    return [[e for e in estimators if e.distribution is kind] for kind in kinds]


def error_curves(experiment: Experiment, x: Array, deltas: Array | None = None) -> ErrorCurves:
    problem, deltas = experiment.problem, tried_deltas(experiment, x) if deltas is None else deltas
    noise = recommended = None
    noisy = False
    with np.errstate(all="ignore"):
        if problem.gradient is None or (experiment.noise and problem.n <= _MOST_MEASURED):
            measured = measure(experiment, x)
            gradient, noise = measured.value, float(np.median(measured.noise))
            rounding = rounding_of(measured.cost, x, gradient)
            noisy = bool(exceeds_rounding(measured.noise, rounding).mean() >= 0.5)  # as for the median
            recommended = shared_delta(measured, differences_of(experiment, "central"))
        if problem.gradient:
            gradient = problem.gradient(x[:, None])[:, 0]
        errors = {
            estimator.name: found.total
            for group in _groups(experiment)
            for estimator, found in zip(group, errors_at(experiment, group, x, gradient, deltas), strict=True)
        }
        sampling = sampling_error(experiment, x)
    return ErrorCurves(
        deltas, errors, sampling, noise, recommended, problem.gradient is None, gradient, noisy
    )


def accuracy(
    experiment: Experiment, estimator: Differences, delta: float, x: Array, curves: ErrorCurves
) -> Accuracy:
    directions, factor = directions_for(experiment, estimator)
    slope = factor * np.hypot.reduce(abs(curves.gradient @ directions)) / directions.shape[1] ** 0.5
    error = errors_at(experiment, [estimator], x, curves.gradient, np.array([delta]))[0].total[0]
    best = curves.best(estimator.name)
    least = np.nan if best is None else curves.errors[estimator.name][np.searchsorted(curves.deltas, best)]
    return Accuracy(
        estimator.name,
        delta,
        float(error),
        float(slope),
        best,
        float(least),
        curves.noisy or experiment.noise > 0,
    )


def error_curve_calls(experiment: Experiment) -> int:
    """About what `error_curves` costs on a black box."""
    per_delta = sum(
        len({move for e in group for move in e.stencil.moves})
        * directions_for(experiment, group[0])[0].shape[1]
        for group in _groups(experiment)
    )
    return gradient_calls(experiment.problem) * experiment.problem.n + per_delta * len(
        tried_deltas(experiment, experiment.x0)
    )
