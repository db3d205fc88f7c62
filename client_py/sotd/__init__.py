"""Captures and compiles PaddlePaddle programs in a daemon that all workers share."""

import os
from typing import TYPE_CHECKING

from sotd import _forks, psdb
from sotd._api import reset, stats, symbolic_translate, to_static, wait
from sotd._backends.plans import CheckWarning, PlanError, PlanWarning
from sotd._capture.interruptions import (
    FallbackError,
    FallbackWarning,
    GraphBreakError,
    Interruption,
)
from sotd._daemon import DaemonError, DaemonWarning
from sotd._dropin.installation import install
from sotd._telemetry.counting import Stats

if TYPE_CHECKING:
    from sotd._explain import Report, explain

__all__ = [
    "CheckWarning",
    "DaemonError",
    "DaemonWarning",
    "FallbackError",
    "FallbackWarning",
    "GraphBreakError",
    "Interruption",
    "PlanError",
    "PlanWarning",
    "Report",
    "Stats",
    "explain",
    "install",
    "psdb",
    "reset",
    "stats",
    "symbolic_translate",
    "to_static",
    "wait",
]

os.register_at_fork(after_in_child=_forks.abandon_imports)

if not TYPE_CHECKING:  # A type checker would take any name for one of these.

    def __getattr__(name: str) -> object:
        """A job that never explains does not pay for importing the report."""
        if name not in ("Report", "explain"):
            raise AttributeError(f"module 'sotd' has no attribute {name!r}")
        from sotd import _explain

        return getattr(_explain, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
