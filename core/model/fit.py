"""A model with the data that it is fitted to.

The cost is half the mean squared residual, in units of the error bars if there are any, and under a robust
loss if there is one. Rows and points are taken in blocks, so that memory does not grow with either.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from core.model.arrays import Array, Mask, Rows, singular_directions
from core.model.loss import Loss
from core.model.structure import ModelValues, Structure, ValuesAndSlopes

_BLOCK = 16_384  # residuals at a time, which stay in the processor's cache
_RANK_TOLERANCE = 1e-11  # of the largest singular value, once the Jacobian's columns have length 1
_INVOLVED = 1e-4  # a parameter's share in a direction that the data do not see, if it is not rounding


@dataclass(frozen=True)
class Linearisation:
    """A fit near a point: after a small step s, the RSS is ‖jacobian·s + residual‖²."""

    jacobian: Array
    residual: Array

    @property
    def lengths(self) -> Array:
        """Of the Jacobian's columns: how much each parameter moves the model."""
        return np.asarray(np.hypot.reduce(self.jacobian, axis=0))

    def _singular(self) -> tuple[Array, Array, Array, Mask]:
        """The columns' lengths; then, with those made 1, the singular values, directions, and which count."""
        lengths = self.lengths
        lengths = np.where(lengths > 0, lengths, 1.0)
        singular, directions = singular_directions(self.jacobian / lengths)
        return lengths, singular, directions, singular > _RANK_TOLERANCE * singular.max(initial=0)

    def spread(self) -> tuple[Array, int]:
        """A matrix F with FFᵀ = (JᵀJ)⁻¹, whose row is NaN for an undetermined parameter; and J's rank."""
        lengths, singular, directions, seen = self._singular()
        factor = (
            np.divide(directions.T, singular, out=np.zeros_like(directions), where=seen) / lengths[:, None]
        )
        free = np.linalg.norm(directions[~seen], axis=0) > _INVOLVED
        factor[free | ~np.isfinite(factor).all(axis=1)] = np.nan
        return factor, int(seen.sum())

    def undetermined(self) -> Array:
        """The changes that leave the residuals as they are, as rows. Each has a 1 where the others have 0."""
        lengths, _, directions, seen = self._singular()
        null, leads = directions[~seen], list[int]()
        for row in range(len(null)):  # Gauss–Jordan elimination, on the first entry that is large enough
            leads.append(lead := int(np.argmax(abs(null[row]) > abs(null[row]).max() / 3)))
            pivot = null[row] / null[row, lead]
            null -= np.outer(null[:, lead], pivot)
            null[row] = pivot
        changes = np.where(abs(null) > _INVOLVED, null, 0.0) / lengths * lengths[leads, None]
        return np.asarray(changes[np.argsort(leads)])


@dataclass(frozen=True, eq=False)
class Fit:
    """Points are columns of parameters. The functions take the parameters and then the predictors."""

    model: ModelValues
    derivatives: ValuesAndSlopes
    continued: ModelValues  # the model at complex parameters
    parameters: tuple[str, ...]
    linear: tuple[str, ...]  # the parameters in which, all together, the model is linear
    columns: Mapping[str, Array]  # the predictors
    response: str
    observed: Array
    structure: Structure = field(default_factory=Structure)
    sigma: Array | None = None  # each row's error bar
    loss: Loss | None = None

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def subset(self, rows: Rows) -> "Fit":
        columns = {name: values[rows] for name, values in self.columns.items()}
        sigma = None if self.sigma is None else self.sigma[rows]
        return replace(self, columns=columns, observed=self.observed[rows], sigma=sigma)

    def predict(self, parameters: Array, columns: Mapping[str, Array] | None = None) -> Array:
        """The model at one point, for the data or for other values of the predictors."""
        data = [
            np.asarray((self.columns if columns is None else columns)[name], float)
            for name in self.predictors
        ]
        shape = np.broadcast_shapes(*(values.shape for values in data)) if data else self.observed.shape
        with np.errstate(all="ignore"):
            return np.full(shape, self.model([*np.asarray(parameters, float), *data]))

    def standardised(self, values: Array) -> Array:
        """In units of the error bars."""
        return _over(values, self.sigma)

    def residuals(self, parameters: Array) -> Array:
        """Data − model, in units of the error bars."""
        return self.standardised(self.observed - self.predict(parameters))

    def _data(self, rows: Rows | None = None) -> Iterator[tuple[list[Array], Array, Array | None]]:
        """The predictors, observations and error bars, a block at a time along the last axis of `rows`."""
        for first in range(0, len(self.observed) if rows is None else rows.shape[-1], _BLOCK):
            block = slice(first, first + _BLOCK)
            index = block if rows is None else rows[..., block]
            sigma = None if self.sigma is None else self.sigma[index]
            yield [values[index] for values in self.columns.values()], self.observed[index], sigma

    def _mean(self, total: Callable[..., Array], out: Array, points: Array, rows: Rows | None) -> None:
        """Put the mean of a quantity in `out`, whose last axes are those of the points after the first."""
        lanes, count = (1, len(self.observed)) if rows is None else rows.shape
        points = np.asarray(points, out.dtype).reshape(len(points), -1, lanes, 1)
        means = out.reshape(-1, points.shape[1], lanes)
        room = _BLOCK // min(count, _BLOCK)
        across, down = min(room, lanes), max(room // lanes, 1)
        for lane in range(0, lanes, across):
            some = slice(lane, lane + across)
            for data, observed, sigma in self._data(None if rows is None else rows[some]):
                for first in range(0, points.shape[1], down):
                    block = slice(first, first + down)
                    means[:, block, some] += total([*points[:, block, some], *data], observed, sigma)
        means /= count

    def _half_squares(self, inputs: list[Array], observed: Array, sigma: Array | None) -> Array:
        model = self.continued if inputs[0].dtype.kind == "c" else self.model
        residual = _over(model(inputs) - observed, sigma)
        squares = self.loss.squares(residual) if self.loss else np.square(residual, out=residual)
        return np.asarray(0.5 * squares.sum(axis=-1))

    def _slopes(self, inputs: list[Array], observed: Array, sigma: Array | None) -> Array:
        stack = self.derivatives(inputs, (*inputs[0].shape[:-1], observed.shape[-1]))
        stack = self._weighted(stack, observed, sigma)
        return np.asarray((stack[1:] * stack[0]).sum(axis=-1))

    def _weighted(self, stack: Array, observed: Array, sigma: Array | None) -> Array:
        """From the model and its slopes to the residual and its, as a least-squares step weighs them."""
        stack[0] -= observed
        stack = _over(stack, sigma)
        return stack * np.sqrt(self.loss.weights(stack[0])) if self.loss else stack

    def weighted_slopes(self, points: Array) -> Array:
        """Model − data and then its slopes, of shape (n + 1, points, rows). For few rows only."""
        shape = points.shape[1], len(self.observed)
        stack = self.derivatives([*points[..., None], *self.columns.values()], shape)
        return self._weighted(stack, self.observed, self.sigma)

    def cost(self, points: Array, rows: Rows | None = None) -> Array:
        """Half the mean squared residual, over all rows or as `Samples` describes."""
        out = np.zeros(np.shape(points)[1:], np.result_type(points, float))
        if out.size:
            self._mean(self._half_squares, out, points, rows)
        return out

    def gradient(self, points: Array, rows: Rows | None = None) -> Array:
        out = np.zeros(np.shape(points))
        if out.size:
            self._mean(self._slopes, out, points, rows)
        return out

    def linearise(self, parameters: Array) -> Linearisation | None:
        """By a QR factorisation that takes the rows a block at a time. None if a slope is not finite."""
        n = len(parameters)
        triangle = np.zeros((n + 1, n + 1))
        for data, observed, sigma in self._data():
            stack = self._weighted(self.derivatives([*parameters, *data], observed.shape), observed, sigma)
            block = np.concatenate([triangle.T, np.roll(stack, -1, axis=0)], axis=1)
            triangle = np.asarray(np.linalg.qr(block.T, mode="r"))
            if not np.isfinite(triangle).all():
                return None
        return Linearisation(triangle[:, :n], triangle[:, n])


def _over(values: Array, sigma: Array | None) -> Array:
    return values if sigma is None else values / sigma
