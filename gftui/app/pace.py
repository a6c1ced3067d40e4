"""Keeps paints within what a slow link carries.

ssh takes output far faster than it may be able to deliver it, so a backlog cannot be seen from here.
It can only be avoided.
"""

import time

BYTES_PER_SECOND = 90_000  # a link of 1 Mbit/s, with room for ssh's own
_BURST_BYTES = 16_000


class Pace:
    def __init__(self) -> None:
        self._clear_at = 0.0  # when such a link would have delivered everything

    def spend(self, sent: int) -> None:
        self._clear_at = max(self._clear_at, time.monotonic()) + sent / BYTES_PER_SECOND

    def wait(self) -> float:
        """Seconds until the next paint may go."""
        return max(0.0, self._clear_at - _BURST_BYTES / BYTES_PER_SECOND - time.monotonic())
