"""Files that an earlier run of a program has left beside its template, and that could pass for a result.

Only a call can tell them from its inputs: they are the ones that it writes. That call is made again without
them, and no later one gets them. If a value has been used by then, it may have been stale, so the run stops.
"""

import threading
from collections.abc import Iterable

from core.evaluation.backends.target import Reply
from core.model.errors import FunctionError
from core.model.notation import listed

MAX_FILES_LISTED = 5


def listed_files(places: Iterable[object]) -> str:
    return listed(sorted(map(str, places)), MAX_FILES_LISTED)


class Leftovers:
    def __init__(self) -> None:
        self.files = frozenset[str]()
        self._value_used = False
        self._lock = threading.Lock()

    def checked(self, reply: Reply, can_repeat: bool) -> Reply:
        """The reply, or one with no value if the call is to be made again."""
        if reply.overwritten is None:
            return reply
        with self._lock:
            if self._value_used and (late := reply.overwritten - self.files):
                raise FunctionError(
                    f"A call wrote files such as your {listed_files(late)}, which earlier calls did not. "
                    "So they may have taken what an earlier run left there for their own result. "
                    "Move it away, and start again."
                )
            if reply.appended and not can_repeat:
                raise FunctionError(
                    f"A call added to what an earlier run left in {listed_files(reply.overwritten)}, and the "
                    "budget has no room to repeat it. Move that away, or give a larger budget."
                )
            self.files |= reply.overwritten
            if reply.overwritten and can_repeat:
                return Reply([], {}, reply.seconds, discarded=1)
            self._value_used = True
            return reply
