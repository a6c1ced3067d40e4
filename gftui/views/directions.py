"""Random directions at one point, and the running mean of their estimates."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from core.analysis.tuning import measure
from core.derivatives import gradient_calls
from core.derivatives.stencils import FORWARD
from core.evaluation import draws
from core.evaluation.evaluator import Evaluator
from core.methods.descent.directions import SPHERE
from core.methods.descent.estimators import Differences, along_directions
from core.model.arrays import Array
from core.model.notation import number
from core.model.progress import Progress
from gftui.jobs.job import Job, JobRunner, Pending
from gftui.jobs.shared import function_key
from gftui.plot.sheet import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.session.view_state import ViewState
from gftui.views.common import difference, focus, pins_with_delta
from gftui.views.steps import arrow

_SAMPLES = (1000, 100)  # as a rule, and on a black box
_AT_ONCE = 50
_SHOWN = 150


class Sampled(NamedTuple):
    """Arrays have the two chosen coordinates as rows. Lengths are in units of the gradient's."""

    directions: Array
    means: Array
    gradient: Array
    share: float  # of the gradient, that the mean tends to
    variance: float  # of one estimate, relative to that limit
    misses: Array  # from the running mean to its limit, over all the coordinates

    def along(self) -> float:
        """The length of the last mean along the gradient."""
        return float(self.means[:, -1] @ self.gradient / (self.gradient @ self.gradient))


def sample(state: ViewState, runner: JobRunner) -> Sampled:
    experiment, (x, _), (estimator, delta) = state.experiment, focus(state, runner), difference(state, runner)
    distribution = estimator.distribution or SPHERE
    if estimator.distribution is None:
        estimator = Differences("", "", FORWARD, distribution)
    problem, count = experiment.problem, _SAMPLES[experiment.problem.costly]
    share = distribution.mean_square(problem.n) / problem.n
    pair = [min(coordinate, problem.n - 1) for coordinate in state.coordinates]

    def compute(progress: Progress[Sampled]) -> Sampled:
        generator, evaluator = draws.stream(experiment.seed, draws.Purpose.INSPECTION), Evaluator(experiment)
        total = np.zeros((problem.n, 1))
        parts: list[tuple[Array, Array, Array]] = []
        gradient = problem.gradient(x[:, None]) if problem.gradient else measure(experiment, x).value[:, None]
        size, points = np.hypot.reduce(abs(gradient[:, 0])), np.repeat(x[:, None], _AT_ONCE, axis=1)

        def so_far() -> Sampled:
            directions, means, misses = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
            return Sampled(
                directions,
                means,
                gradient[pair, 0] / size,
                share,
                problem.n - 1 + distribution.excess,
                misses,
            )

        for done in range(0, count, _AT_ONCE):
            u = distribution.draw([generator], _AT_ONCE, problem.n)[:, :, 0].T
            slopes = along_directions(
                estimator, evaluator.costs, evaluator.variables, np.array(delta), u[None, None]
            )
            sums = total + slopes(points)[0].cumsum(axis=1)
            total, means = sums[:, -1:], sums / (done + 1 + np.arange(_AT_ONCE)) / size
            misses = np.linalg.norm(means - share * gradient / size, axis=0) / share
            parts.append((u[pair], means[pair], misses))
            progress(so_far)
        return so_far()

    key = (
        "directions",
        function_key(experiment),
        estimator.stencil,
        distribution,
        delta,
        x.tobytes(),
        state.coordinates,
    )
    return runner.get(
        Job(
            key,
            compute,
            problem,
            estimator.stencil.evaluations(1) * count + gradient_calls(problem) * problem.n,
        )
    )


def _pinned(state: ViewState, runner: JobRunner) -> list[Curve]:
    curves = []
    for pin in pins_with_delta(state):
        with suppress(Pending):
            misses = sample(pin.state, runner).misses
            curves.append(Curve(pin.label, np.arange(1.0, len(misses) + 1), misses, pin.ink, "dotted"))
    return curves


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    found, problem = sample(state, runner), state.experiment.problem
    flatten = np.array([[1.0], [problem.n > 1]])  # one variable has no second coordinate
    directions, means = flatten * found.directions[:, :_SHOWN], flatten * found.means
    gradient = flatten[:, 0] * found.gradient
    limit = "∇f" if found.share == 1 else f"∇f/{problem.n}"
    line, tip = arrow("∇f" * (found.share < 1), gradient, Ink.REFERENCE, "dashed")
    reach = 1.15 * min(max(abs(directions).max(), 1), 3)
    across, up = (Axis(problem.names[min(i, problem.n - 1)], span=(-reach, reach)) for i in state.coordinates)
    curves = Curve("u", directions[0], directions[1], Ink.SECOND, "points"), line, Curve("mean", *means)
    target = Mark(limit, found.share * gradient[0], found.share * gradient[1], Ink.GOOD, "✚")
    cloud = Plot("directions u, and the mean estimate", across, up, curves, (tip, target), square=True)
    count = np.arange(1.0, len(found.misses) + 1)
    expected = Curve("sampling alone", count, (found.variance / count) ** 0.5, Ink.REFERENCE, "dashed")
    across, up = Axis("samples", log=True, span=(1, len(count))), Axis("relative error", log=True)
    misses = expected, *_pinned(state, runner), Curve("mean", count, found.misses)
    errors = Plot("the mean's error by sample count", across, up, misses)
    if not np.isfinite(found.misses[-1]):
        return Sheet((cloud, errors), "There is no slope here to estimate.")
    note = f"At {focus(state, runner)[1]}, the mean of {len(count):,} estimates is within "
    note += f"{number(100 * found.misses[-1], 2)}% of {limit}. Lengths are in units of ‖∇f‖."
    return Sheet((cloud, errors), note)
