"""What a black box's outputs mean: their shape, which of them are used, and the cost that they make.

The first call shows the shape. All the outputs of a call are journalled, but a method sees only those in use:
the ones that the cost or a constraint names. The others may be missing, or as fickle as a run time.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from math import isfinite, nan
from typing import Any, Literal

import numpy as np

from core.evaluation.backends.shape import COST, COST_NAME, RESIDUALS_NAME, Field, Shape, names_in
from core.evaluation.backends.target import Reply
from core.model.arrays import Array, OfOutputs, sum_of_squares
from core.model.errors import FunctionError, suffix_hint

# What a function may return. With "cost" an array is refused, with "residuals" all that it returns are
# residuals, even one number, and with "any" the first call decides.
Returns = Literal["cost", "residuals", "any"]
MAX_LISTED = 30  # outputs named in an error: a few lines


class OutputReader:
    """`cost_of` and `residuals_of` take points, and the outputs in use."""

    def __init__(self, returns: Returns = "cost", cost_of: OfOutputs | None = None) -> None:
        self.returns, self.cost_of = returns, cost_of
        self.residuals_of: OfOutputs | None = None
        self.shape: Shape | None = None
        self.is_plain = False  # whether a call is known to give the cost itself
        self.rows: list[int] | slice = slice(None)  # of all the outputs, those in use
        self._used: list[Field] = []  # only ever added to, so that a place among them holds
        self._places: dict[str, int | slice] = {}
        self._wanted: list[str] = []  # before the first call
        self._reported: set[str] = set()  # a slip in a constraint that has since been mended stops no run
        self._variables: dict[str, int] = {}
        self._constants: set[str] = set()
        if returns == "residuals":
            self._make_residuals(lambda points, outputs: outputs)

    @property
    def m(self) -> int:
        """Of all the outputs."""
        return self.shape.m if self.shape else 1

    @property
    def names(self) -> tuple[str, ...]:
        """Of the outputs in use."""
        return tuple(name for field in self._used for name in names_in(field))

    @property
    def needed(self) -> tuple[str, ...]:
        """The names of the numbers and lists without which a call has failed."""
        return tuple(name for name, _ in self._used) if self.shape else tuple(self._wanted)

    def problem_fields(self) -> dict[str, Any]:
        """Those of a `Problem`, but for `outputs` itself. A plain cost has none."""
        alone = self.names == (COST_NAME,) and self.cost_of == self._named_cost
        if alone or (self.cost_of is None and self.shape in (None, COST)):
            return {}
        return {
            "output_names": self.names,
            "cost_of": self.cost_of or _no_cost,
            "residuals_of": self.residuals_of,
            "takes_complex": False,
        }

    def require(
        self, names: Iterable[str], variables: Mapping[str, int] = {}, constants: Iterable[str] = ()
    ) -> None:
        """Put these outputs in use. Raises FunctionError, now or at the first call, if there is no such.

        `variables` are the formula's other names, with their places in a point, and `constants` its e or pi.
        """
        self._variables |= variables
        self._constants |= set(constants)
        if self.shape:
            self._check_constants(self.shape)
        for name in names:
            if self.shape is None:
                self._wanted.append(name)
                self._reported.discard(name)
            else:
                self.place(name)

    def place(self, name: str) -> int | slice:
        """Of an output or a list among the outputs in use. The shape must be known."""
        assert self.shape
        if name not in self._places:
            if (found := self.shape.find(name)) is None:
                raise FunctionError(_missing(name, self.shape))
            field, index = found
            start = self._use(field)
            self._places[name] = (
                slice(start, start + field[1]) if index is None and field[1] else start + (index or 0)
            )
        return self._places[name]

    def settle(self, shape: Shape, context: str = "") -> None:
        """Take the shape of the first call. `context` ends the message if it will not do."""
        if shape == COST and self.returns == "residuals":
            shape = Shape(1)
        if shape == self.shape:
            return
        if self.shape is not None:
            then, now = (_listing(s.fields) or s.count or "a cost" for s in (shape, self.shape))
            raise FunctionError(f"It has outputs {then}, not {now}.")
        self._check_constants(shape)
        for name in self._wanted:
            if name not in self._reported and shape.find(name) is None:
                self._reported.add(name)
                raise FunctionError(_missing(name, shape) + context)
        if shape.count and not shape.fields and self.cost_of is None:
            if self.returns == "cost":
                raise FunctionError(
                    f"The function returned {shape.count} numbers, not one cost. "
                    "To minimise the sum of their squares, use gftui.least_squares."
                )
            self._make_residuals(lambda points, outputs: outputs)
        self.shape, self.is_plain = shape, shape == COST and self.cost_of is None
        if shape.fields:
            self._choose_fields(shape)

    def check_cost(self) -> None:
        if self.shape and self.shape.fields and self.cost_of is None:
            raise FunctionError(
                f"The function names its outputs ({_listing(self.shape.fields)}), but none of them is "
                f"'{COST_NAME}' or '{RESIDUALS_NAME}'. Say what to minimise with a formula of them: "
                "--cost FORMULA, or cost= from Python."
            )

    def check_names(self, x: Array, outputs: list[float]) -> None:
        """A formula's name means the variable, so an output of that name may only echo it."""
        variables, self._variables = self._variables, {}
        values = (
            self.shape.unflatten(outputs[: self.m]) if variables and self.shape and self.shape.fields else {}
        )
        for name, index in variables.items():
            if not np.allclose(values.get(name, x[index]), x[index], atol=0):
                self._variables = variables
                raise FunctionError(f"'{name}' is both a variable and an output. Rename the output.")

    @np.errstate(all="ignore")
    def costs(self, points: Array, outputs: list[float]) -> list[float]:
        """From points as rows, and all their outputs in turn. NaN where there is no finite cost."""
        used = np.array(outputs).reshape(-1, self.m).T[self.rows]
        made = (self.cost_of or _no_cost)(points.T, used)
        costs: list[float] = made.tolist()
        if not isfinite(sum(costs)) or 0 in np.isfinite(used).tobytes():
            costs = np.where(np.isfinite(made) & np.isfinite(used).all(axis=0), made, nan).tolist()
        return costs

    def used(self, outputs: Array) -> Array:
        """Of outputs as rows. All are NaN for a call that failed."""
        used = outputs[..., self.rows]
        return np.where(np.isnan(used).any(axis=-1, keepdims=True), nan, used)

    def fail_incomplete(self, reply: Reply) -> None:
        """A call has failed if an output in use has no value."""
        if not (self.shape and self.shape.fields):
            return
        outputs = np.reshape(reply.outputs, (-1, self.m))
        for i in np.flatnonzero(np.isnan(outputs[:, self.rows]).any(axis=1)).tolist():
            values = self.shape.unflatten(outputs[i].tolist())
            given = [field for field in self.shape.fields if not np.isnan(values[field[0]]).any()]
            name, length = next(field for field in self._used if field not in given)
            what = "finite number" if length is None else f"list of {length} finite numbers"
            seen = f"It gave {_listing(given)}." if given else "It gave none of its outputs."
            reply.failures.setdefault(i, f"The call gave no {what} for '{name}'. {seen}{reply.context}")

    def _check_constants(self, shape: Shape) -> None:
        constants, self._constants = self._constants, set()
        for name in sorted(constants & dict(shape.fields).keys()):
            raise FunctionError(
                f"'{name}' is both a constant and an output. Write (`{name}`) for the output, "
                f"or {'exp(1)' if name == 'e' else 'acos(-1)'} for the constant."
            )

    def _choose_fields(self, shape: Shape) -> None:
        lengths = dict(shape.fields)
        if self.cost_of is None and lengths.get(COST_NAME, 0) in (None, 1):
            self.cost_of = self._named_cost
            self.place(f"{COST_NAME}[0]" if lengths[COST_NAME] else COST_NAME)
        elif self.cost_of is None and RESIDUALS_NAME in lengths:
            self.place(RESIDUALS_NAME)
            self._make_residuals(lambda points, outputs: outputs[: lengths[RESIDUALS_NAME] or 1])
        elif self.cost_of is None or self.returns == "residuals" or not self._wanted:
            for field in shape.fields:
                self._use(field)
        for name in self._wanted:
            if shape.find(name):
                self.place(name)

    def _named_cost(self, points: Array, outputs: Array) -> Array:
        cost: Array = outputs[0].copy()
        return cost

    def _make_residuals(self, residuals_of: OfOutputs) -> None:
        self.residuals_of = residuals_of
        self.cost_of = lambda points, outputs: sum_of_squares(residuals_of(points, outputs))

    def _use(self, field: Field) -> int:
        """Where it begins among the outputs in use."""
        assert self.shape
        if field not in self._used:
            first = _offset(field, self.shape.fields)
            earlier = self.rows if isinstance(self.rows, list) else []
            self._used.append(field)
            self.rows = [*earlier, *range(first, first + (field[1] or 1))]
        return _offset(field, self._used)


def _no_cost(points: Array, outputs: Array) -> Array:
    return np.full(points.shape[1:], nan)


def _offset(field: Field, fields: list[Field] | tuple[Field, ...]) -> int:
    return sum(length or 1 for _, length in fields[: fields.index(field)])


def _listing(fields: list[Field] | tuple[Field, ...]) -> str:
    fields = sorted(fields, key=lambda field: " " in field[0])  # a log's labels last
    names = [name if length is None else f"{name} (a list of {length})" for name, length in fields]
    return ", ".join(names[:MAX_LISTED]) + ", …" * (len(names) > MAX_LISTED)


def _missing(name: str, shape: Shape) -> str:
    fault = f"'{name}' is neither a variable nor an output.{suffix_hint(name)}"
    if not shape.fields:
        return (
            f"{fault} No output has a name: a function names them by returning a dict, and a program by "
            "printing lines such as 'drag = 0.3', or one JSON object."
        )
    labels = [label for label, _ in shape.fields]
    near = [label for label in labels if name.lower() in label.lower().split()]
    near = near or get_close_matches(name, labels, n=1, cutoff=0.7)
    hint = f" Did you mean '{near[0].replace(' ', '_')}'?" if near else ""
    return f"{fault}{hint} The outputs are {_listing(shape.fields)}."
