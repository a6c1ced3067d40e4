"""A formula as a tree. A long sum makes a deep one, so trees are walked without recursion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, eq=False, slots=True)
class Number:
    value: float
    symbol: str = ""  # for π and e


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    name: str


@dataclass(frozen=True, eq=False, slots=True)
class Apply:
    operation: str  # a key of OPERATIONS
    arguments: tuple["Node", ...]


Node = Number | Variable | Apply


def apply(operation: str, *arguments: Node) -> Apply:
    return Apply(operation, arguments)


def fold(tree: Node, leaf: Callable[[Number | Variable], T], branch: Callable[[str, list[T]], T]) -> T:
    """Combine a tree from its leaves upwards, left to right."""
    order, pending = [], [tree]
    while pending:
        order.append(node := pending.pop())
        if isinstance(node, Apply):
            pending.extend(node.arguments)
    results: list[T] = []
    for node in reversed(order):
        if isinstance(node, Apply):
            count = len(node.arguments)
            results[-count:] = [branch(node.operation, results[-count:])]
        else:
            results.append(leaf(node))
    return results[0]
