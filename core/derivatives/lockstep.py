"""Advance many searches together, so that each round's probes reach the function as one batch."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.model.arrays import MAX_BATCH, Array, Cost, Rows
from core.model.errors import OutOfBudget

Probe = TypeVar("Probe")
Reply = TypeVar("Reply")
Found = TypeVar("Found")


def in_lockstep(
    searches: Sequence[Generator[list[Probe], list[Reply], Found]],
    evaluate: Callable[[list[int], list[Probe]], Sequence[Reply]],
    evaluator: Evaluator,
) -> list[Found]:
    """What each search returns. `evaluate` gets a round's probes, after the number of each one's search.

    A search whose probes do not fit the budget has `OutOfBudget` thrown into it.
    """
    found: dict[int, Found] = {}
    replies: dict[int, list[Reply] | None] = dict.fromkeys(range(len(searches)))
    while replies:
        requests: dict[int, list[Probe]] = {}
        probes: list[Probe] = []
        for i, reply in replies.items():
            try:
                request = next(searches[i]) if reply is None else searches[i].send(reply)
                while len(probes) + len(request) > evaluator.left:
                    request = searches[i].throw(OutOfBudget())
            except StopIteration as finished:
                found[i] = finished.value
            else:
                requests[i] = request
                probes += request
        askers = [i for i, request in requests.items() for _ in request]
        answers = iter(evaluate(askers, probes) if probes else ())
        replies = {i: [next(answers) for _ in request] for i, request in requests.items()}
    return [found[i] for i in range(len(searches))]


def at_moves(outputs: Cost, x: Array, axes: Rows, values: Array) -> list[Array]:
    """The outputs at x with a few coordinates set to new values, for each row of `axes` and `values`."""
    found: list[Array] = []
    size = max(1, MAX_BATCH // len(x))
    for first in range(0, len(axes), size):
        part = slice(first, first + size)
        rows = x[None].repeat(len(axes[part]), axis=0)
        np.put_along_axis(rows, axes[part], values[part], axis=1)
        found += list(outputs(rows.T).T)
    return found
