"""What an executor is given to call, and what comes back. All of it can be pickled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from core.evaluation.backends.shape import COST, Shape
from core.model.arrays import Array, Rows
from core.model.problem import FunctionWarning, PrintedCost

# Quick calls share a request, which ends after about this long so that progress shows.
SLICE_SECONDS = 0.02
# The outputs of one request, at 8 bytes each, fit in the smallest pipe (4096 bytes).
MAX_REQUEST_OUTPUTS = 500


class Request(NamedTuple):
    points: Array  # as rows, all finite
    batch: Rows | None  # the samples to average over; None for all
    epoch: int  # see `Target.cancel`
    number: int  # keeps an executor that caches from merging repeated calls of a noisy function
    drawn_from: tuple[bytes, ...] | None = None  # the first reply's; None until there is one
    shape: Shape | None = COST  # None asks for it, with a single point
    needed: tuple[str, ...] = ()  # the named outputs without which a call has failed
    seeds: tuple[int, ...] = ()  # one for each point, if the target takes them
    leftovers: frozenset[str] = frozenset()  # the user's files to leave out of a call's folder


@dataclass(slots=True)  # quicker to make than a named tuple
class Reply:
    outputs: list[float]  # m for each of the leading points in turn; the rest were not called
    failures: dict[int, str]  # why, by the point's position; its outputs are NaN, unless they have names
    seconds: float
    fatal: str | None = None  # why no further call is of any use
    cause: BaseException | None = None  # what the function raised last; an interrupt is raised again
    warnings: tuple[FunctionWarning, ...] = ()  # from a worker
    drawn_from: tuple[bytes, ...] = ()  # the states of the random generators that the first call used
    discarded: int = 0  # calls whose values are not given, as when they repeat another worker's draws
    reading: PrintedCost | None = None  # a program's last number, if that is the cost
    shape: Shape | None = None  # where the request asked for it
    context: str = ""  # a program's command and what it printed, to end a message about its outputs
    seeds: tuple[int, ...] = ()  # the request's, for the journal
    overwritten: frozenset[str] | None = (
        None  # the user's files that a call wrote to, if it worked in a folder
    )
    appended: bool = False  # whether it kept the old contents of any of those
    omissions: str = ""  # what that folder lacked, in words


class Target:
    is_program = False
    vectorized = False
    seeded = False
    # Set where a call is an ordinary function call, which needs no request.
    direct: Callable[[Array, Rows | None, Shape | None], Reply] | None = None

    def __call__(self, request: Request) -> Reply:
        raise NotImplementedError

    def cancel(self, epoch: int) -> None:
        """End the requests of earlier epochs, where that can be done."""

    def close(self) -> None:
        """End every process that was started."""
