import math
import time

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 30.0
# A failure that took long is not tried again until the job has had this many times as long.
_WORK_PER_WASTE = 4


class Backoff:
    """Spaces out the attempts at something that keeps failing."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._delay = 0.0
        self._until = -math.inf

    def fail(self, wasted_seconds: float) -> None:
        delay = max(_FIRST_DELAY, 2 * self._delay, _WORK_PER_WASTE * wasted_seconds)
        self._delay = min(delay, _LONGEST_DELAY)
        self._until = time.monotonic() + self._delay

    def remaining(self) -> float:
        return max(0.0, self._until - time.monotonic())
