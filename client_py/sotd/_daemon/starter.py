"""What a local daemon cannot help inheriting from the job that starts it.

The daemon keeps this description in its lock file, so that a later job can tell whether a daemon of
its own would serve it better.
"""

from __future__ import annotations

import hashlib
import os
import re
import resource
import sys
from pathlib import Path
from typing import NamedTuple

_LIMITS = ("AS", "CPU", "DATA", "FSIZE", "NOFILE", "NPROC", "STACK")
# The variables that decide which compiler runs, and whether it works.
_TOOLCHAIN = re.compile(r"(.*_|C)?PATH|TMPDIR|LD_.*|GCC_.*|SOTD_COMPILE.*")


class Starter(NamedTuple):
    toolchain: str  # A digest.
    hard_limits: tuple[int, ...]

    def __str__(self) -> str:
        return ",".join(map(str, (self.toolchain, *self.hard_limits)))

    def is_more_limited_than(self, other: Starter) -> bool:
        pairs = zip(self.hard_limits, other.hard_limits, strict=True)
        return self.hard_limits != other.hard_limits and all(own <= its for own, its in pairs)


def this_process() -> Starter:
    variables = sorted(item for item in os.environ.items() if _TOOLCHAIN.fullmatch(item[0]))
    limits = (resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[1] for name in _LIMITS)
    return Starter(
        hashlib.sha256(ascii(variables).encode()).hexdigest()[:16],
        tuple(sys.maxsize if limit == resource.RLIM_INFINITY else limit for limit in limits),
    )


def of_daemon(socket: Path) -> Starter | None:
    """None for a daemon that somebody started on purpose."""
    try:
        toolchain, *limits = Path(f"{socket}.lock").read_text().split(",")
    except OSError:
        return None
    return Starter(toolchain, tuple(map(int, limits))) if len(limits) == len(_LIMITS) else None
