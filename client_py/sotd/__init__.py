"""Captures and compiles PaddlePaddle programs in a daemon that all workers share.

Each name is imported when it is first used, so a job under `sotd run` that captures nothing pays
for next to nothing.
"""

import os

from sotd import _builtins, _forks  # noqa: F401  The first notes the built-ins as they are now.

TYPE_CHECKING = False  # `typing` takes as long to import as Python takes to start.
if TYPE_CHECKING:
    from sotd import psdb
    from sotd._api import freeze, reset, stats, symbolic_translate, to_static, wait
    from sotd._backends.plans import CheckWarning, PlanError, PlanWarning
    from sotd._capture.interruptions import (
        FallbackError,
        FallbackWarning,
        GraphBreakError,
        Interruption,
    )
    from sotd._daemon import DaemonError, DaemonWarning
    from sotd._dropin.installation import install
    from sotd._explain import Report, explain, report
    from sotd._telemetry.counting import Stats, Verdict

    __version__: str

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
    "Verdict",
    "explain",
    "freeze",
    "install",
    "psdb",
    "report",
    "reset",
    "stats",
    "symbolic_translate",
    "to_static",
    "wait",
]

_NAMES_BY_MODULE = {
    "_api": ("freeze", "reset", "stats", "symbolic_translate", "to_static", "wait"),
    "_backends.plans": ("CheckWarning", "PlanError", "PlanWarning"),
    "_capture.interruptions": (
        "FallbackError",
        "FallbackWarning",
        "GraphBreakError",
        "Interruption",
    ),
    "_daemon": ("DaemonError", "DaemonWarning"),
    "_dropin.installation": ("install",),
    "_explain": ("Report", "explain", "report"),
    "_telemetry.counting": ("Stats", "Verdict"),
}

os.register_at_fork(after_in_child=_forks.abandon_imports)

if not TYPE_CHECKING:  # A type checker would take any name for one of these.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "psdb":
            return import_module("sotd.psdb")
        if name == "__version__":
            return import_module("sotd._native").VERSION
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"sotd.{module}"), name)
                return value
        raise AttributeError(f"module 'sotd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
