"""Finds what takes the time outside all captured calls."""

from __future__ import annotations

import _thread
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from types import FrameType

from sotd import _native
from sotd._backends import graphs
from sotd._capture.records import places

Place = tuple[str, int]  # A file and a line.

_INTERVAL = 0.005


@dataclass
class Samples:
    # The seconds of the user's lines: in Paddle's own backward, and in all else.
    backwards: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    lines: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    # The moments and seconds of that backward while it stood in for compiled code.
    while_compiling: list[tuple[float, float]] = field(default_factory=list)


class Sampler:
    """Looks at the stack of the thread that has made it, now and then."""

    def __init__(self) -> None:
        self._samples = Samples()
        self._may_go_on, self._is_running = _thread.allocate_lock(), _thread.allocate_lock()
        self._may_go_on.acquire()
        self._is_running.acquire()
        # Not a `threading.Thread`, since some programs join all of those.
        _thread.start_new_thread(self._run, (_thread.get_ident(),))

    def finish(self) -> Samples:
        self._may_go_on.release()
        self._is_running.acquire()
        return self._samples

    def _run(self, thread: int) -> None:
        looked_at = time.monotonic()
        try:
            while not self._may_go_on.acquire(timeout=_INTERVAL):
                before, looked_at = looked_at, time.monotonic()
                if not _native.is_booking():
                    self._add(sys._current_frames().get(thread), looked_at, looked_at - before)
        finally:
            self._is_running.release()

    def _add(self, frame: FrameType | None, moment: float, seconds: float) -> None:
        place = places.innermost_of_user(frame)
        if frame is None or not place[0]:
            return
        if not _is_paddles_backward(frame):
            self._samples.lines[place] += seconds
        elif graphs.is_any_compiling():
            self._samples.while_compiling.append((moment, seconds))
        else:
            self._samples.backwards[place] += seconds


def _is_paddles_backward(frame: FrameType) -> bool:
    is_paddles = str(frame.f_globals.get("__name__")).startswith("paddle.")
    return is_paddles and frame.f_code.co_name in ("backward", "grad")
