"""The worker's side of the daemon: it finds or starts one, and gets variants and plans from it."""

from sotd._daemon import errors, graphs, translation
from sotd._daemon.errors import DaemonError, DaemonWarning
from sotd._daemon.graphs import wait
from sotd._daemon.patience import Patience
from sotd._daemon.translation import Served, is_backing_off, translate

__all__ = [
    "DaemonError",
    "DaemonWarning",
    "Served",
    "errors",
    "is_backing_off",
    "reset",
    "translate",
    "wait",
]


def reset() -> None:
    """Forgets every graph, failure and warning of this process."""
    graphs.reset()
    translation.reset()
    errors.reset()
    Patience.debt = 0
