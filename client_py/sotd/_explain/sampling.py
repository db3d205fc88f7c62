"""Finds the user's lines that take the time outside all captured calls."""

from __future__ import annotations

import collections
import sys
import threading
import time

from sotd import _native
from sotd._capture.records import places

_INTERVAL = 0.005


class Sampler(threading.Thread):
    """Looks at the main thread's stack now and then."""

    def __init__(self) -> None:
        super().__init__(name="sotd-sampler", daemon=True)
        self._seconds = collections.defaultdict[tuple[str, int], float](float)
        self._is_over = threading.Event()

    def run(self) -> None:
        main, looked_at = threading.main_thread().ident or 0, time.monotonic()
        while not self._is_over.wait(_INTERVAL):
            before, looked_at = looked_at, time.monotonic()
            if not _native.is_booking():
                place = places.innermost_of_user(sys._current_frames().get(main))
                self._seconds[place] += looked_at - before

    def finish(self) -> dict[tuple[str, int], float]:
        """The seconds of each file and line."""
        self._is_over.set()
        self.join()
        return {place: seconds for place, seconds in self._seconds.items() if place[0]}
