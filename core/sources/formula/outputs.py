"""Formulas of a problem's variables and named outputs, such as `ln(cutoff/1e4)^2 + sum(r^2)`.

A name that is no variable is an output, so a slip shows at the first call. An output may be a list:
arithmetic acts on each entry, until sum, mean, max or min makes one number of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from lark import Token

from core.evaluation.backends.shape import Shape
from core.evaluation.dispatch import Calls
from core.evaluation.outputs import OutputReader
from core.model.arrays import Array, OfOutputs
from core.model.errors import FunctionError, InputError
from core.model.problem import Problem
from core.sources.formula.names import has_meaning, identity, is_function
from core.sources.formula.reader import constant_values, expression, pointing_at
from core.sources.formula.tape import compiled
from core.sources.formula.tokens import Unreadable, end_of, start_of, token, tokenise
from core.sources.formula.tree import Apply, Node, Numeral, Variable, fold, linear_names

_REDUCTIONS: dict[str, Callable[..., Array]] = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def of_outputs(text: str, problem: Problem, aliases: Mapping[str, int] = {}) -> OutputFormula:
    """The formula as a function of points (n, ...) and their outputs (m, ...), with values of shape (...).

    The problem may be of any kind, and its constants hold. A black box puts the named outputs in use, and
    `Problem.learn_outputs` then shows them. If none is named, the function ignores its second argument.
    """
    if isinstance(calls := problem.black_box, Calls):
        reader = calls.reader
    else:
        reader = OutputReader(cost_of=problem.cost_of)
        reader.settle(Shape.named(problem.output_names) if problem.output_names else Shape())
    return OutputFormula(text, problem.names, reader, problem.constants, aliases)


def costed_reader(text: str, names: Sequence[str], constants: Mapping[str, float]) -> OutputReader:
    """For a black box whose cost is this formula."""
    with pointing_at(text):
        constant_values(constants, tokenise(text))
    reader = OutputReader()
    reader.cost_of = formula = OutputFormula(text, names, reader, constants)
    reader.residuals_of = formula.residuals()
    return reader


class OutputFormula:
    def __init__(
        self,
        text: str,
        names: Sequence[str],
        reader: OutputReader,
        constants: Mapping[str, float],
        aliases: Mapping[str, int] = {},
    ) -> None:
        """`aliases` are further names for the variables, with their places."""
        self._text, self._reader = text, reader
        self._variables = {**aliases, **{identity(name): index for index, name in enumerate(names)}}
        self._constants = {identity(name): value for name, value in constants.items()}
        self._reduced: dict[str, tuple[str, Node]] = {}  # by the name that stands for it in a tree
        self._named: dict[str, None] = {}
        self._built_in: set[str] = set()  # e and pi, where they are the constants
        with pointing_at(text):
            self._tree = self._read(tokenise(text), len(text))
        self._value = self._compile(self._tree)
        variables = {
            name: self._variables[key] for name in self._named if (key := identity(name)) in self._variables
        }
        self.variables = tuple(variables)
        self.outputs = tuple(name for name in self._named if name not in variables)
        try:
            reader.require(self.outputs, variables, self._built_in - self._named.keys())
        except FunctionError as error:
            raise InputError(str(error)) from None

    def __call__(self, points: Array, outputs: Array) -> Array:
        value = self.entries(points, outputs)
        if value.ndim >= points.ndim:
            raise FunctionError(
                f"{self._text} is a list of {len(value)}, not one number. Use sum, mean, max or min, as in "
                "sum(r^2), or one entry, as in r[0]."
            )
        return value

    def entries(self, points: Array, outputs: Array) -> Array:
        """Its values, with one more axis, the first, if they are a list."""
        return self._value(points, outputs)

    @property
    def is_linear(self) -> bool:
        """In its variables, with no output in it."""
        plain = not (self.outputs or self._reduced)
        return plain and tuple(linear_names(self._tree, self.variables)) == self.variables

    def residuals(self) -> OfOutputs | None:
        """If the formula is a sum of squares with positive weights."""
        return self._residuals(self._tree)

    def _read(self, tokens: list[Token], end: int) -> Node:
        if not tokens:
            raise Unreadable("Expected a formula", end, "Try (drag - 0.3)^2.")
        tokens = self._with_calls_named(tokens)
        quoted = {item.value for item in tokens if item.type == "QUOTED"}
        meant = quoted | _functions_without_argument(tokens)

        def given(name: str) -> bool:
            return name in meant or identity(name) in self._variables or not has_meaning(name)

        words = {item.value for item in tokens if item.type == "NAME"} - self._constants.keys()
        self._built_in |= {name for name in words if not (given(name) or is_function(name))}
        formula = expression(tokens, self._constants, given)
        self._named |= dict.fromkeys(name for name in formula.names if name not in self._reduced)
        return formula.tree

    def _with_calls_named(self, tokens: list[Token]) -> list[Token]:
        """A reduction becomes one name, and so does an output that is spelt as a call, such as v(out)."""
        joined, at = [], 0
        while at < len(tokens):
            item, inside = tokens[at], _only_argument(tokens, at + 1)
            if item.type not in ("NAME", "LIBRARY") or inside is None:
                name = None
            elif item.value in _REDUCTIONS and identity(item.value) not in self._variables:
                tree = self._read(inside, end_of(tokens[at + 1]))
                self._reduced[name := f"{item.value} #{len(self._reduced)}"] = item.value, tree
            else:
                known = self._variables | self._constants
                lone = len(inside) == 1 and identity(inside[0].value) not in known
                unknown = identity(item.value) not in known and not has_meaning(item.value)
                name = f"{item.value}({inside[0].value})" if lone and unknown else None
            at += len(inside or ()) + 3 if name else 1
            joined.append(token("QUOTED", name, start_of(item), end_of(tokens[at - 1])) if name else item)
        return joined

    def _compile(self, tree: Node) -> OfOutputs:
        """Its values have one more axis, the first, where they are a list."""
        names = _names_in(tree)
        tape, inputs = compiled(tree, names), [self._input(name) for name in names]

        def value(points: Array, outputs: Array) -> Array:
            given = [each(points, outputs) for each in inputs]
            if len(lengths := {len(entry) for entry in given if entry.ndim == points.ndim}) > 1:
                raise FunctionError(f"{self._text} combines lists of different lengths, {sorted(lengths)}.")
            return np.full((*lengths, *points.shape[1:]), tape.first(given))

        return value

    def _input(self, name: str) -> OfOutputs:
        if name in self._reduced:
            reduction, tree = self._reduced[name]
            return partial(_reduce, _REDUCTIONS[reduction], self._compile(tree))
        if (index := self._variables.get(identity(name))) is not None:
            return lambda points, outputs: points[index]
        return lambda points, outputs: outputs[self._reader.place(name)]

    def _residuals(self, tree: Node, entries: OfOutputs | None = None) -> OfOutputs | None:
        """`entries` gives the list that is being summed: each term is there once for each entry."""
        terms = list[tuple[float, OfOutputs]]()
        pending = [(1.0, tree)]
        while pending:
            weight, node = pending.pop()
            match node:
                case Apply("+", (left, right)):
                    pending += [(weight, right), (weight, left)]
                case Apply("*", (factor, rest)) if scale := _positive(factor):
                    pending.append((weight * scale, rest))
                case Apply("*" | "/" as operation, (rest, factor)) if scale := _positive(factor):
                    pending.append((weight * scale if operation == "*" else weight / scale, rest))
                case Apply("^", (base, Numeral(2.0))):
                    while isinstance(base, Apply) and base.operation == "abs":  # which would only add a kink
                        base = base.arguments[0]
                    terms.append((weight, self._compile(base)))
                case Variable(name) if not entries and self._reduced.get(name, "?")[0] in ("sum", "mean"):
                    reduction, summed = self._reduced[name]
                    if (inner := self._residuals(summed, listed := self._compile(summed))) is None:
                        return None
                    terms.append(
                        (weight, partial(_per_entry, inner, listed) if reduction == "mean" else inner)
                    )
                case _:
                    return None

        def residuals(points: Array, outputs: Array) -> Array:
            parts = [math.sqrt(weight) * term(points, outputs) for weight, term in terms]
            if entries:
                parts = np.broadcast_arrays(entries(points, outputs), *parts)[1:]  # type: ignore[assignment]
            return np.concatenate([part if part.ndim == points.ndim else part[None] for part in parts])

        return residuals


def _functions_without_argument(tokens: list[Token]) -> set[str]:
    """These can only be outputs, as are `power` in `power / 2` and `floor` in `floor^2`."""
    kinds, names = [item.type for item in tokens] + ["CLOSE"], set()
    for at, item in enumerate(tokens):
        following = at + (3 if kinds[at + 1 : at + 3] == ["POWER", "NUMBER"] else 1)
        ends = kinds[following] in ("ADD", "MULTIPLY", "CLOSE", "COMMA")
        if item.type == "NAME" and is_function(item.value) and ends:
            names.add(item.value)
    return names


def _only_argument(tokens: list[Token], opening: int) -> list[Token] | None:
    """What is in the round brackets that open here, unless there are none or they hold several arguments."""
    if opening == len(tokens) or tokens[opening].value != "(":
        return None
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at].type == "OPEN") - (tokens[at].type == "CLOSE")
        if depth == 0:
            return tokens[opening + 1 : at]
        if depth == 1 and tokens[at].type == "COMMA":
            break
    return None


def _names_in(tree: Node) -> list[str]:
    names: dict[str, None] = {}
    fold(
        tree,
        lambda leaf: names.setdefault(leaf.name) if isinstance(leaf, Variable) else None,
        lambda *_: None,
    )
    return list(names)


def _positive(tree: Node) -> float | None:
    """Its value, if it is a positive constant."""
    value = math.nan if _names_in(tree) else float(compiled(tree, []).first([]))
    return value if 0 < value < math.inf else None


def _reduce(reduction: Callable[..., Array], inner: OfOutputs, points: Array, outputs: Array) -> Array:
    values = inner(points, outputs)
    return np.asarray(reduction(values, axis=0)) if values.ndim == points.ndim else values


def _per_entry(residuals: OfOutputs, entries: OfOutputs, points: Array, outputs: Array) -> Array:
    """The residuals of a mean, from those of the sum."""
    listed = entries(points, outputs)
    return residuals(points, outputs) / math.sqrt(len(listed) if listed.ndim == points.ndim else 1)
