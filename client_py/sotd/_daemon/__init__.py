"""The transport: finds or starts a daemon, and makes calls to it."""

from sotd._daemon import errors
from sotd._daemon.errors import DaemonError, DaemonWarning
from sotd._daemon.patience import Patience

__all__ = ["DaemonError", "DaemonWarning", "errors", "reset"]


def reset() -> None:
    """Forgets the warnings that were given, and the time spent on a silent daemon."""
    errors.reset()
    Patience.debt = 0
