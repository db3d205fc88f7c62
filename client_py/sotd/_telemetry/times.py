"""Where this process's wall time has gone, from the native module's ledger."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sotd import _native


@dataclass
class Parts:
    """In seconds. All but the last are in the order of the ledger."""

    forward: float = 0  # These four are compiled code.
    backward: float = 0
    update: float = 0
    step: float = 0  # Forward and backward as one program, with any update that follows.
    paddle: float = 0  # Ops of graphs that run on Paddle's kernels.
    breaks: float = 0  # The interpreter, at a break or for a call that falls back.
    daemon: float = 0  # Waiting for it.
    compiling: float = 0  # Graphs on replay, while their native plans are on the way.
    rest: float = 0

    def values(self) -> tuple[float, ...]:
        return tuple(vars(self).values())

    def total(self) -> float:
        return sum(self.values())

    def __add__(self, other: Parts) -> Parts:
        return Parts(*(a + b for a, b in zip(self.values(), other.values(), strict=True)))

    def __sub__(self, other: Parts) -> Parts:
        return Parts(*(a - b for a, b in zip(self.values(), other.values(), strict=True)))


def added(periods: Iterable[Parts]) -> Parts:
    return sum(periods, Parts())


def _filling(seconds: float, booked: Parts) -> Parts:
    return dataclasses.replace(booked, rest=max(seconds - booked.total(), 0))


def _age_of_process() -> float:
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")


def timeline(while_compiling: Iterable[tuple[float, float]] = ()) -> list[Parts]:
    """Periods that follow each other, from the start of the process until now.

    `while_compiling` has the moments and seconds of that part which the ledger has not seen.
    """
    origin, length, booked_parts = _native.timeline()
    periods = [Parts(*booked) for booked in booked_parts]
    for moment, seconds in while_compiling:
        periods[min(int((moment - origin) / length), len(periods) - 1)].compiling += seconds
    covered = time.monotonic() - origin
    before = _age_of_process() - covered  # A fork is younger than its ledger.
    skipped = int(max(-before, 0) / length)
    found = [Parts(rest=before)] if before > 0 else []
    for index, booked in list(enumerate(periods))[skipped:]:
        left = covered - index * length
        if left > 0:
            is_last = index + 1 == len(periods)  # Nothing has been booked since.
            found.append(_filling(left if is_last else min(left, length), booked))
    return found


def so_far() -> Parts:
    """Only the differences of its `rest` have a meaning."""
    periods = _native.timeline()[2]
    return _filling(time.monotonic(), Parts(*map(sum, zip(*periods, strict=True))))
