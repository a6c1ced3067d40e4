"""Constraints on the landscape: the region that they rule out, and its edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from core.model.arrays import Array
from core.model.constraints import Constraint, one_by_one, slacks
from core.model.experiment import Experiment
from gftui.plot.sheet import Curve, Field, Guide, Ink, Plot

_MOST_EDGES, _MOST_LABELS = 12, 4  # more would hide the landscape


@dataclass(frozen=True, eq=False)
class FieldWithOutputs(Field):
    outputs: Array | None = None  # of shape (m, points), where constraints are on a black box's outputs


class OutputKeeper:
    """Keeps the outputs of the calls that are made for a field's costs, so that the shading takes no more."""

    def __init__(self, experiment: Experiment, coordinates: Sequence[int]) -> None:
        self.problem, self.coordinates = experiment.problem, list(coordinates)
        wanted = any(constraint.uses_outputs for constraint in experiment.subject_to or ())
        self.names = self.problem.output_names if wanted else ()
        self.experiment = (
            replace(experiment, problem=replace(self.problem, cost=self._cost)) if self.names else experiment
        )
        self._kept: dict[bytes, Array] = {}

    def _cost(self, points: Array) -> Array:
        assert self.problem.outputs
        assert self.problem.cost_of
        outputs = self.problem.outputs(points)
        self._kept |= {
            at.tobytes(): each for at, each in zip(points[self.coordinates].T, outputs.T, strict=True)
        }
        return self.problem.cost_of(points, outputs)

    def added_to(self, field: Field, points: Array) -> Field:
        if not self._kept:
            return field
        unknown = np.nan * next(iter(self._kept.values()))
        outputs = np.array([self._kept.get(at.tobytes(), unknown) for at in points.T]).T
        return FieldWithOutputs(**vars(field), outputs=outputs)


def _slacks(
    constraints: Sequence[Constraint], points: Array, outputs: Array | None
) -> tuple[Sequence[Constraint], Array]:
    """Of those that can be worked out."""
    if outputs is None:
        constraints = [constraint for constraint in constraints if not constraint.uses_outputs]
    else:
        constraints = one_by_one(constraints, points, outputs)
    return constraints, slacks(constraints, points, outputs)


def _least_slack(constraints: Sequence[Constraint], values: Array) -> Array:
    """Each in units of its own usual size. A formula of variables is not met where it has no value."""
    least = np.ones(values.shape[1])
    for constraint, slack in zip(constraints, values, strict=True):
        if not constraint.equality and len(sizes := abs(slack[np.isfinite(slack)])):
            scaled = np.clip(slack / (np.sort(sizes)[len(sizes) // 2] or 1.0), -1, 1)
            least = np.fmin(least, scaled if constraint.uses_outputs else np.nan_to_num(scaled, nan=-1))
    return least


def zero_contour(x: Array, y: Array, values: Array) -> tuple[Array, Array]:
    """Marching squares: a segment for each cell of the grid that it crosses, with gaps between."""
    grid = np.array([*np.meshgrid(x, y), values])
    corners = np.stack([grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, 1:], grid[:, 1:, :-1]], axis=-1)
    corners = corners[:, np.isfinite(corners[2]).all(axis=-1)]
    following = np.roll(corners, -1, axis=-1)
    crossed = (corners[2] < 0) != (following[2] < 0)
    first, second = corners[:, crossed], following[:, crossed]
    ends = (first + (second - first) * first[2] / (first[2] - second[2]))[:2].reshape(2, -1, 2)
    across, up = np.pad(ends, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan).reshape(2, -1)
    return across, up


@lru_cache(maxsize=4)  # so that the field stays the same one, whose shades are kept
def _marked(
    field: Field, given: tuple[Constraint, ...], through: tuple[float, ...], coordinates: tuple[int, ...]
) -> tuple[Field, list[Curve]]:
    points = np.repeat(np.array(through)[:, None], field.values.size, axis=1)
    points[list(coordinates)] = np.reshape(np.meshgrid(field.x, field.y), (2, -1))
    constraints, values = _slacks(
        given, points, field.outputs if isinstance(field, FieldWithOutputs) else None
    )
    contours = [
        zero_contour(field.x, field.y, slack.reshape(field.values.shape)) for slack in values[:_MOST_EDGES]
    ]
    crossing = [(each, edge) for each, edge in zip(constraints, contours, strict=False) if len(edge[0])]
    labelled = len(crossing) <= _MOST_LABELS
    edges = [Curve(each.text, *edge, Ink.WARNING, labelled=labelled, is_path=True) for each, edge in crossing]
    return replace(field, slack=_least_slack(constraints, values).reshape(field.values.shape)), edges


def with_constraints(
    plot: Plot, experiment: Experiment, through: Array, coordinates: tuple[int, ...]
) -> tuple[Plot, str]:
    """The plot, and sentences on what it shows of them."""
    if not (given := experiment.subject_to):
        return plot, ""
    if plot.field is None:
        return _on_curve(plot, given)
    field, edges = _marked(plot.field, given, tuple(through.tolist()), coordinates)
    assert field.slack is not None
    note = " The constraints forbid what is hatched." * bool((field.slack < 0).any())
    note += " An equality allows only its line." * any(constraint.equality for constraint in given)
    return replace(plot, field=field, curves=[*edges, *plot.curves]), note


def _on_curve(plot: Plot, given: tuple[Constraint, ...]) -> tuple[Plot, str]:
    """With one variable, f is dotted where it is forbidden."""
    f, *others = plot.curves
    constraints, values = _slacks(given, f.x[None], None)
    allowed, guides = _least_slack(constraints, values) >= 0, []
    for constraint, slack in zip(constraints[:_MOST_LABELS], values, strict=False):
        across, _ = zero_contour(f.x, np.arange(2.0), np.array([slack, slack]))
        guides += [Guide(constraint.text, "x", at, Ink.WARNING) for at in across[::3][:_MOST_LABELS].tolist()]
    curves = [replace(f, y=np.where(allowed, f.y, np.nan)), *others]
    if not allowed.all():
        curves.insert(0, Curve("forbidden", f.x, np.where(allowed, np.nan, f.y), Ink.WARNING, "sparse"))
    note = " Constraints on outputs are not drawn." * (len(constraints) < len(given))
    return replace(plot, curves=curves, guides=guides), note
