import math
import time

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 5.0
# A failure that took long is not tried again until the job has had this many times as long.
_WORK_PER_WASTE = 4
_LONGEST_PAUSE = 30.0


class Backoff:
    """Spaces out the attempts at something that keeps failing."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._delay = 0.0
        self._until = -math.inf

    def fail(self, wasted_seconds: float) -> None:
        self._delay = min(max(_FIRST_DELAY, 2 * self._delay), _LONGEST_DELAY)
        pause = min(_WORK_PER_WASTE * wasted_seconds, _LONGEST_PAUSE)
        self._until = time.monotonic() + max(self._delay, pause)

    def remaining(self) -> float:
        return max(0.0, self._until - time.monotonic())
