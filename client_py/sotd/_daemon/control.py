"""Finds, asks and stops running daemons, for the commands. It never starts one."""

import time
from pathlib import Path

from sotd import _settings
from sotd._daemon import dial, local, tcp
from sotd._daemon.call import Reply
from sotd._daemon.errors import Unavailable
from sotd.v1.service_pb2 import StatsReply, StopReply

_STOP_TIMEOUT = 60


def running() -> list[dial.Place]:
    """Those of SOTD_ADDRESS that accept connections, or else the home's daemon of this build."""
    if not _settings.addresses():
        path = local.find_socket(_settings.home())
        return [] if path is None else [path]
    return [place for place in dial.places() if _is_listening(place)]


def _is_listening(place: dial.Place) -> bool:
    if isinstance(place, Path):
        return local.is_listening(place)
    return tcp.is_listening(place, _settings.timeout())


def absent() -> Unavailable:
    addresses = ", ".join(map(dial.name_of, _settings.addresses()))
    place = f"at {addresses}" if addresses else f"for {_settings.home()}"
    return Unavailable(f"no daemon is running {place}")


def ask(place: dial.Place, method: str, reply_type: type[Reply], timeout: float) -> Reply:
    """Makes a call whose request has no fields."""
    with dial.call(place, method, reply_type, timeout) as call:
        (reply,) = call.finish(b"")
    return reply


def stats(place: dial.Place) -> StatsReply:
    return ask(place, "Stats", StatsReply, _settings.timeout())


def first_answer() -> tuple[dial.Place, StatsReply]:
    """The first running daemon that answers, and its stats. Raises DaemonError if none does."""
    failure = absent()
    for place in running():
        try:
            return place, stats(place)
        except Unavailable as error:
            failure = error
    raise failure


def has_exited(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX"
    except OSError:
        return True


def stop(place: dial.Place) -> int:
    """Returns the daemon's process id, once it has drained."""
    pid = ask(place, "Stop", StopReply, _settings.timeout()).pid
    deadline = time.monotonic() + _STOP_TIMEOUT
    while not has_exited(pid) if isinstance(place, Path) else _is_listening(place):
        if time.monotonic() > deadline:
            raise Unavailable(f"the daemon (process {pid}) is still draining")
        time.sleep(0.005 if isinstance(place, Path) else 0.1)
    return pid
