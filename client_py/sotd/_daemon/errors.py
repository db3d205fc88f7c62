"""What can go wrong with the daemon, and how the user hears of it."""

import warnings


class DaemonError(RuntimeError):
    """The daemon did not do what was asked. A job sees this under SOTD_STRICT=1 only."""


class Unavailable(DaemonError):
    """It cannot be started or reached."""


class Gone(Unavailable):
    """It was there a moment ago, and has stopped or died."""


class Busy(Unavailable):
    """It is there, but said nothing for SOTD_TIMEOUT, or has no room for the request."""


class Denied(Unavailable):
    """It does not trust the worker, or the worker does not trust it. New credentials may help."""


class Mismatched(Denied):
    """The two found no way of TLS that both have."""


class Incompatible(DaemonError):
    """It will refuse every such request from this process."""


class Refused(DaemonError):
    """It refused this request."""


class Missing(Refused):
    """It does not have what the request names."""


class DaemonWarning(RuntimeWarning):
    """The job goes on, but more slowly than it could."""


_warned: dict[str, object] = {}


def warn_once(topic: str, message: str) -> None:
    mine = object()
    if _warned.setdefault(topic, mine) is mine:
        warnings.warn(f"sotd: {message}", DaemonWarning, stacklevel=2)


def reset() -> None:
    _warned.clear()
