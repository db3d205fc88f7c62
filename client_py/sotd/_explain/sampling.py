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
_Site = tuple[Place, int]  # With the offset of an instruction, since a line may make several calls.
_Stack = tuple[_Site, ...]  # The user's part of it, from the innermost frame on.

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
        self._while_compiling: list[tuple[float, float]] = []
        # By the stack, and by whether it ended in Paddle's backward.
        self._seconds: defaultdict[tuple[_Stack, bool], float] = defaultdict(float)
        self._callers: set[_Site] = set()  # Of captured calls and compiled backwards.
        self._may_go_on, self._is_running = _thread.allocate_lock(), _thread.allocate_lock()
        self._may_go_on.acquire()
        self._is_running.acquire()
        # Not a `threading.Thread`, since some programs join all of those.
        _thread.start_new_thread(self._run, (_thread.get_ident(),))

    def finish(self) -> Samples:
        self._may_go_on.release()
        self._is_running.acquire()
        samples = Samples(while_compiling=self._while_compiling)
        for (stack, is_backward), seconds in self._seconds.items():
            (samples.backwards if is_backward else samples.lines)[stack[0][0]] += seconds
        return samples

    def _run(self, thread: int) -> None:
        looked_at = time.monotonic()
        try:
            while not self._may_go_on.acquire(timeout=_INTERVAL):
                before, looked_at = looked_at, time.monotonic()
                self._add(sys._current_frames().get(thread), looked_at, looked_at - before)
        finally:
            self._is_running.release()

    def _add(self, frame: FrameType | None, moment: float, seconds: float) -> None:
        is_captured = _native.is_booking()
        if frame is None:
            return
        sites = map(_site_of, places.frames_of_user(frame))
        if (innermost := next(sites, None)) is None:
            return
        is_backward = _is_paddles_backward(frame)
        if is_captured:
            self._note_caller(innermost)
        elif is_backward and graphs.is_any_compiling():
            self._while_compiling.append((moment, seconds))
        else:
            self._seconds[(innermost, *sites), is_backward] += seconds

    def _note_caller(self, site: _Site) -> None:
        """Its earlier calls came before capture had begun, and need no advice."""
        if site not in self._callers:
            self._callers.add(site)
            for key in [key for key in self._seconds if site in key[0]]:
                del self._seconds[key]


def _site_of(frame: FrameType) -> _Site:
    return (frame.f_code.co_filename, frame.f_lineno or 0), frame.f_lasti


def _is_paddles_backward(frame: FrameType) -> bool:
    is_paddles = str(frame.f_globals.get("__name__")).startswith("paddle.")
    return is_paddles and frame.f_code.co_name in ("backward", "grad")
