"""Read a formula, or say where and why it cannot be read."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile

from lark import Token

from core.model.errors import InputError, did_you_mean
from core.model.problem import natural_order
from core.sources.formula.grammar import parse
from core.sources.formula.names import Given, classify, identity
from core.sources.formula.tokens import MAX_LENGTH, Unreadable, end_of, start_of, tokenise
from core.sources.formula.tree import Node, Numeral, Variable, apply, fold

_WINDOW = 70  # characters of a long formula that an error shows

# A heading may stand before a formula: `y =`, `f(x, y) =`, `lambda x:`, `@(x)`, `x ->`, `def f(x): return`.
# It is matched on an outline of the tokens, one character each: n stands for a name.
_KEYWORDS = {"lambda": "L", "def": "D", "return": "R", "min": "M", ":=": "=", "->": ">", "=>": ">", "↦": ">"}
_HEADING = re.compile(
    r"""
      (?:n=)? (?: L (?P<python>n(?:,n)*) : | @ \( (?P<matlab>n(?:,n)*) \) )
    | (?:n[=:])? (?: (?P<mapped>n) | \( (?P<tuple>n(?:,n)*) \) ) >
    | [DM]? n \( (?P<function>[nL](?:,[nL])*) \) [=:] R?
    | (?P<result>n) =
    | R
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Formula:
    tree: Node  # with the constants' values in place
    names: tuple[str, ...]
    declared: bool = False  # whether a heading such as f(y, x) = gave the names


@contextmanager
def pointing_at(text: str) -> Iterator[None]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    try:
        yield
    except Unreadable as fault:
        first = max(0, min(fault.position - _WINDOW // 2, len(text) - _WINDOW))
        window = "…" * (first > 0) + text[first : first + _WINDOW] + "…" * (first + _WINDOW < len(text))
        window = "".join(c if c.isprintable() else " " for c in window)
        caret = " " * (fault.position - first + (first > 0)) + "^"
        summary = f"{fault.what} at character {fault.position + 1}. {fault.remedy}".strip()
        raise InputError(f"{summary}\n  {window}\n  {caret}") from None


def expression(
    tokens: list[Token], values: Mapping[str, float], given: Given, known: Collection[str] = ()
) -> Formula:
    tokens = classify(tokens, lambda name: identity(name) in values or given(name), known)
    spellings: dict[str, str] = {}  # a variable goes by the first of its spellings

    def resolve(leaf: Numeral | Variable) -> Node:
        if isinstance(leaf, Numeral):
            return leaf
        key = identity(leaf.name)
        return Numeral(values[key]) if key in values else Variable(spellings.setdefault(key, leaf.name))

    tree = fold(parse(tokens), resolve, lambda operation, parts: apply(operation, *parts))
    return Formula(tree, tuple(spellings[key] for key in natural_order(spellings)))


def _words(tokens: list[Token]) -> set[str]:
    return {item.value for item in tokens if item.type in ("NAME", "COMMAND", "QUOTED")}


def words_in(text: str) -> set[str]:
    """Every name in a formula, before it is known what each one is."""
    with pointing_at(text):
        return _words(tokenise(text))


def _is_middle(item: Token) -> bool:
    return item.type == "TILDE" or item.value == "="


def response_words(text: str) -> set[str]:
    """The names on the left of a model."""
    with pointing_at(text):
        return _words(list(takewhile(lambda item: not _is_middle(item), tokenise(text))))


def constant_values(constants: Mapping[str, float], tokens: list[Token]) -> dict[str, float]:
    used = set(map(identity, _words(tokens)))
    for name, value in constants.items():
        if identity(name) not in used:
            raise InputError(f"'{name}' is set, but the formula does not use it.{did_you_mean(name, used)}")
        if not math.isfinite(value):
            raise InputError(f"'{name}' must be set to a finite number, not {value}.")
    return {identity(name): float(value) for name, value in constants.items()}


def _outline(item: Token) -> str:
    if item.value in _KEYWORDS:
        return _KEYWORDS[item.value]
    if item.type in ("NAME", "COMMAND", "QUOTED"):
        return "n"
    return str(item.value) if item.type in ("OPEN", "CLOSE", "COMMA", "DEFINE") else "?"


def _split_heading(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """The arguments, if a heading declares them, and the body."""
    match = _HEADING.match("".join(map(_outline, tokens)))
    if match is None:
        return [], tokens
    body = tokens[match.end() :]
    if match.lastgroup == "result" and any(item.value == tokens[0].value for item in body):
        remedy = "Give the function to minimise, not an equation."
        raise Unreadable(f"'{tokens[0].value}' is on both sides of '='", start_of(tokens[1]), remedy)
    if match.lastgroup in (None, "result"):
        return [], body
    return tokens[slice(*match.span(match.lastgroup))][::2], body


def _declared_order(arguments: list[Token], formula: Formula, body: list[Token]) -> tuple[str, ...]:
    """The names in the heading's order. A declared x stands for x1, x2 … or x[0], x[1] … if they are used."""
    left = {identity(name): name for name in formula.names}
    declared = [identity(argument.value) for argument in arguments]
    vectors: dict[str, list[str]] = {}
    for key in left.keys() - declared:
        vectors.setdefault(key.rstrip("0123456789[]"), []).append(key)
    names: list[str] = []
    seen = set()
    for key, argument in zip(declared, arguments, strict=True):
        if key in seen:
            raise Unreadable(f"'{argument.value}' is declared twice", start_of(argument))
        seen.add(key)
        keys = [key] if key in left else natural_order(vectors.get(key, []))
        names += [left.pop(each) for each in keys] or [argument.value]
    for name in left.values():
        place = next((start_of(item) for item in body if item.value == name), start_of(body[0]))
        remedy = f"Add it to them, or give it a value with --set {name}=1."
        raise Unreadable(f"'{name}' is not among the function's arguments", place, remedy)
    return tuple(names)


def read(text: str, constants: Mapping[str, float] = {}, known: Collection[str] = ()) -> Formula:
    """Read a function. `known` names the built-in problems, so that a misspelt one is caught."""
    with pointing_at(text):
        arguments, body = _split_heading(tokenise(text))
        if not body:
            raise Unreadable("Expected a formula", len(text), "Try x^2 + 3y^2.")
        values = constant_values(constants, body)
        arguments = [argument for argument in arguments if identity(argument.value) not in values]
        declared = {identity(argument.value) for argument in arguments}
        formula = expression(body, values, lambda name: identity(name) in declared, known)
        if not arguments:
            return formula
        return Formula(formula.tree, _declared_order(arguments, formula, body), declared=True)


def read_model(text: str, constants: Mapping[str, float], is_column: Given) -> tuple[Formula, Formula]:
    """Read the two sides of `response ~ model`."""
    with pointing_at(text):
        tokens = tokenise(text)
        middles = [index for index, item in enumerate(tokens) if _is_middle(item)]
        example = "Write the model as in y ~ a*exp(-b*x)."
        if not middles:
            raise Unreadable("Expected a column's name and '~'", 0, example)
        left, middle, right = tokens[: middles[0]], tokens[middles[0]], tokens[middles[0] + 1 :]
        if not left or not right:
            side = "after" if left else "before"
            raise Unreadable(f"Nothing {side} '{middle.value}'", end_of(middle) - 1, example)
        if len(middles) > 1:
            raise Unreadable(f"A second '{tokens[middles[1]].value}'", start_of(tokens[middles[1]]), example)
        values = constant_values(constants, tokens)
        return expression(left, values, is_column), expression(right, values, is_column)
