"""Captures and compiles PaddlePaddle programs in a daemon that all workers share."""

from sotd import psdb
from sotd._api import reset, stats, symbolic_translate, to_static, wait
from sotd._capture.interruptions import (
    FallbackError,
    FallbackWarning,
    GraphBreakError,
    Interruption,
)
from sotd._daemon import DaemonError, DaemonWarning
from sotd._diagnostics.counting import Stats
from sotd._dropin.installation import install
from sotd._explain import Report, explain

__all__ = [
    "DaemonError",
    "DaemonWarning",
    "FallbackError",
    "FallbackWarning",
    "GraphBreakError",
    "Interruption",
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
