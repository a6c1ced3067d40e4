"""An experiment as the methods see it: always a minimisation, with logarithms for the variables in `log`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from core.model.arrays import Array
from core.model.experiment import Experiment
from core.model.problem import Problem, Samples
from core.model.result import Result

_LEAST, _MOST = 1e-300, 1e300  # a variable on a log scale stays positive and finite, however far a step goes


@dataclass(frozen=True)
class LogScale:
    """The coordinate of each chosen variable is u = ln(x/origin). Points are columns."""

    chosen: tuple[int, ...]
    origin: tuple[float, ...]
    bounds: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, experiment: Experiment, about_start: bool = True) -> "LogScale":
        """About the start, a coordinate's size does not depend on the variable's unit."""
        chosen = tuple(map(experiment.problem.names.index, experiment.log or ()))
        lower, upper = experiment.variables.lower.clip(0), experiment.variables.upper
        origin = tuple(experiment.start[i] if about_start else 1.0 for i in chosen)
        return cls(chosen, origin, tuple((float(lower[i]), float(upper[i])) for i in chosen))

    @cached_property
    @np.errstate(divide="ignore")
    def _ends(self) -> list[Array]:
        return [
            np.log(np.array(ends) / origin) for ends, origin in zip(self.bounds, self.origin, strict=True)
        ]

    @np.errstate(all="ignore")
    def coordinates(self, points: Array) -> Array:
        u = np.array(points, float)
        for i, origin in zip(self.chosen, self.origin, strict=True):
            u[i] = np.log(np.maximum(u[i], 0) / origin)
        return u

    @np.errstate(all="ignore")
    def values(self, u: Array) -> Array:
        """A coordinate on a bound gives the bound itself, which exp's rounding would miss."""
        points = u.copy()
        for i, origin, (lower, upper), (low, high) in zip(
            self.chosen, self.origin, self.bounds, self._ends, strict=True
        ):
            x = origin * np.exp(u[i])
            inside = np.where(u[i].real <= low, lower, np.where(u[i].real >= high, upper, x.real))
            inside = inside.clip(lower or _LEAST, min(upper, _MOST))
            points[i] = inside + 1j * x.imag if u.dtype.kind == "c" else inside
        return points

    def stretch(self, points: Array) -> Array:
        """dx/du, for each entry."""
        factors = np.ones_like(points)
        factors[list(self.chosen)] = points[list(self.chosen)]
        return factors


def log_name(name: str) -> str:
    return f"ln {name}"


def _learnt(problem: Problem) -> object:
    """What `learn_outputs` changes, for the key of a cache."""
    return problem.cost_of, problem.output_names


@lru_cache(maxsize=32)  # so that a problem stays the same one while its experiment is tuned
def _in_logs(problem: Problem, scale: LogScale, learnt: object) -> Problem:
    def composed(function: Callable[..., Array] | None) -> Any:
        return function and (lambda u, *more: function(scale.values(u), *more))

    def chain_rule(gradient: Callable[..., Array] | None) -> Any:
        return gradient and composed(lambda x, *more: gradient(x, *more) * scale.stretch(x))

    samples, at = problem.samples, problem.minimiser
    reachable = at is not None and (at[list(scale.chosen)] > 0).all()
    return replace(
        problem,
        names=tuple(log_name(name) if i in scale.chosen else name for i, name in enumerate(problem.names)),
        start=scale.coordinates(problem.start),
        values=scale.values,
        cost=composed(problem.cost),
        gradient=chain_rule(problem.gradient),
        minimum=problem.minimum if reachable else None,
        minimiser=scale.coordinates(at) if at is not None and reachable else None,
        samples=samples and Samples(samples.count, composed(samples.cost), chain_rule(samples.gradient)),
        outputs=composed(problem.outputs),
        cost_of=composed(problem.cost_of),
        residuals_of=composed(problem.residuals_of),
    )


def in_logs(experiment: Experiment, scale: LogScale | None = None) -> Experiment:
    if not experiment.log:
        return experiment
    scale = scale or LogScale.of(experiment)
    bounds = experiment.bounds and tuple(map(tuple, scale.coordinates(np.array(experiment.bounds)).tolist()))
    start = tuple(scale.coordinates(experiment.x0).tolist())
    problem = _in_logs(experiment.problem, scale, _learnt(experiment.problem))
    constraints = experiment.subject_to and tuple(each.of(scale.values) for each in experiment.subject_to)
    return replace(experiment, problem=problem, start=start, bounds=bounds, subject_to=constraints, log=None)


@lru_cache(maxsize=32)
def _negated(problem: Problem, learnt: object) -> Problem:
    def negative(function: Callable[..., Array] | None) -> Any:
        return function and (lambda *arguments: -function(*arguments))

    samples = problem.samples
    return replace(
        problem,
        maximize=False,
        cost=negative(problem.cost),
        gradient=negative(problem.gradient),
        samples=samples and Samples(samples.count, negative(samples.cost), negative(samples.gradient)),
        cost_of=negative(problem.cost_of),
    )


def standard_form(experiment: Experiment) -> Experiment:
    experiment = in_logs(experiment)
    if not experiment.problem.maximize:
        return experiment
    minimum, target = (None if f is None else -f for f in (experiment.minimum, experiment.target))
    problem = _negated(experiment.problem, _learnt(experiment.problem))
    return replace(experiment, problem=problem, minimum=minimum, target=target)


def transformed(result: Result, experiment: Experiment, points: Callable[[Array], Array]) -> Result:
    """As a result of this experiment, whose points are these functions of the result's own."""
    verdict, evidence = result.verdict, result.verdict.evidence
    return replace(
        result,
        experiment=experiment,
        path=result.path._replace(points=points(result.path.points)),
        ends=points(result.ends),
        best_x=points(result.best_x),
        verdict=replace(verdict, evidence=evidence and replace(evidence, x=points(evidence.x))),
    )


def as_given(result: Result, experiment: Experiment) -> Result:
    """From a result of its standard form. Costs stay costs, and so are −f where f is maximised."""
    if result.experiment is experiment:
        return result
    return transformed(result, experiment, LogScale.of(experiment).values)
