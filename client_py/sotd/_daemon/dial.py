"""Makes calls to the daemon that the environment names, and starts a local one if need be."""

from __future__ import annotations

import contextlib
import importlib
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sotd import _settings
from sotd._daemon import local
from sotd._daemon.errors import Gone, Unavailable

if TYPE_CHECKING:
    from sotd._daemon.call import Call

Reply = TypeVar("Reply")
Result = TypeVar("Result")

# A process that is being killed still accepts connections for a moment.
_RETRY_DELAYS = (0.002, 0.02, 0.2)

_sockets: dict[Path, Path] = {}  # Where the daemon of each home was last found.


def _connect() -> socket.socket:
    if (address := _settings.address()) is not None:
        try:
            return local.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            raise Unavailable(f"no daemon listens at unix:{address}") from None
    home = _settings.home()
    with contextlib.suppress(KeyError, FileNotFoundError, ConnectionRefusedError):
        return local.connect(_sockets[home])
    path = local.find_socket(home)
    if path is None:
        path = local.choose_socket(home)
        launcher = local.launch(home, path)
        importlib.import_module("sotd._daemon.call")  # That takes as long as the daemon's start.
        local.await_launch(launcher, _settings.timeout())
    _sockets[home] = path
    try:
        return local.connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        raise Gone("the daemon went away") from None


def converse(
    method: str,
    reply_type: type[Reply],
    conversation: Callable[[Call[Reply]], Result],
    can_repeat: Callable[[], bool] = lambda: True,
) -> Result:
    """Runs `conversation` on a call. If the daemon goes away, runs it again on the next one."""

    def attempt() -> Result:
        timeout = _settings.timeout()
        try:
            connection = _connect()
            from sotd._daemon.call import Call
        except (OSError, ImportError) as error:
            raise Unavailable(f"the daemon could not be reached: {error}") from None
        with Call(connection, method, reply_type, timeout) as call:
            return conversation(call)

    for delay in _RETRY_DELAYS:
        try:
            return attempt()
        except Gone:
            if not can_repeat():
                raise
        time.sleep(delay)
    return attempt()
