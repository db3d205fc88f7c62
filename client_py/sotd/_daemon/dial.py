"""Makes calls to the daemons that the environment names, and starts a local one if need be."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from sotd import _settings, _signals
from sotd._daemon import local, starter, tcp, wire
from sotd._daemon.errors import (
    Busy,
    DaemonError,
    Gone,
    Incompatible,
    Mismatched,
    Refused,
    Unavailable,
)
from sotd._daemon.patience import Patience
from sotd.v1.service_pb2 import StatsReply, StopReply

if TYPE_CHECKING:
    from sotd._daemon.call import Call
    from sotd._daemon.connection import Connection

Reply = TypeVar("Reply")
Result = TypeVar("Result")
Place = Path | tcp.Endpoint

# A process that is being killed still accepts connections for a moment.
_RETRY_DELAYS = (0.002, 0.02, 0.2)
_MOST_SHARES = 3  # So many silent replicas use up the timeout between them.
_KEEP_SECONDS = 10  # Misses come in bursts. Later, a firewall may have forgotten the connection.


class _Kept(NamedTuple):
    connection: Connection
    context: object  # Of TLS.
    until: float


_sockets: dict[Path, Path] = {}  # Where the daemon of each home was last found.
_failed_at: dict[Place, float] = {}
_kept: dict[Place, _Kept] = {}  # Saves the next call two handshakes.
_with_other_curves: set[Place] = set()
_replaced: set[Path] = set()  # Once each, lest two jobs take turns at it.
_probe = threading.Thread()
_worker = os.urandom(8).hex()  # Lets a daemon count its workers, and says nothing about them.


def name_of(place: Place | _settings.Address) -> str:
    return f"unix:{place}" if isinstance(place, Path) else str(place)


def places(patience: Patience | None = None) -> list[Place]:
    """Those of SOTD_ADDRESS in order, except that each goes to the back when it fails."""
    addresses = _settings.addresses()
    patience = patience or Patience(_settings.timeout())
    share = _settings.timeout() / (len(addresses) + 1)
    found: list[Place] = []
    for address in addresses:
        try:
            with patience.wait(share) as seconds:
                found += [address] if isinstance(address, Path) else tcp.resolve(address, seconds)
        except Unavailable:
            if not found and address is addresses[-1]:
                raise
    return sorted(found, key=lambda place: _failed_at.get(place, 0))


def _local_place(patience: Patience) -> Path:
    home = _settings.home()
    path = _sockets.get(home) or _find_roomy_daemon(home, patience)
    if path is None:
        path = local.choose_socket(home)
        launcher = local.launch(home, path)
        importlib.import_module("sotd._daemon.call")  # While the daemon starts.
        with patience.wait() as seconds:
            local.await_launch(launcher, seconds)
    _sockets[home] = path
    return path


def _find_roomy_daemon(home: Path, patience: Patience) -> Path | None:
    """One that has the hard limits of a more limited job is stopped."""
    path = local.find_socket(home)
    theirs = starter.of_daemon(path) if path else None
    if path and theirs and theirs.is_more_limited_than(starter.this_process()):
        _stop_local(path, theirs, patience)
        return local.find_socket(home)
    return path


def replace_local_daemon() -> bool:
    """Stops a daemon that another job has started with other tools, so that this job starts one.

    Returns whether a request that has failed may now do better: another worker may have done this.
    """
    path = None if _settings.addresses() else _sockets.get(_settings.home())
    theirs = starter.of_daemon(path) if path else None
    if path and theirs and theirs.toolchain != starter.this_process().toolchain:
        _stop_local(path, theirs, Patience(_settings.timeout()))
    return theirs is not None


def _stop_local(path: Path, theirs: starter.Starter, patience: Patience) -> None:
    """It drains in its own time, but gives up its socket at once."""
    if path in _replaced:
        return
    with contextlib.suppress(DaemonError):
        with _call(path, "Stop", StopReply, patience) as stop:
            list(stop.finish(b""))
        while local.is_listening(path) and starter.of_daemon(path) == theirs:
            with patience.wait(_RETRY_DELAYS[0]) as seconds:
                if seconds == 0:
                    break
                time.sleep(seconds)
    _replaced.add(path)


def _connect(place: Place, patience: Patience) -> wire.Wire:
    try:
        return _connect_once(place, patience, place in _with_other_curves)
    except Mismatched:
        if place in _with_other_curves:
            raise
    connected = _connect_once(place, patience, offers_all_curves=True)  # A proxy may want another.
    _with_other_curves.add(place)
    return connected


def _connect_once(place: Place, patience: Patience, offers_all_curves: bool) -> wire.Wire:
    try:
        if isinstance(place, Path):
            return wire.Wire(local.connect(place))
        context = tcp.tls_context(offers_all_curves)
        with patience.wait() as seconds:
            connection = tcp.connect(place, seconds)
    except (FileNotFoundError, ConnectionRefusedError):
        if _settings.addresses():
            raise Unavailable(f"no daemon listens at {name_of(place)}") from None
        _sockets.clear()  # So that the next attempt starts one.
        raise Gone("the daemon went away") from None
    except OSError as error:
        _signals.pass_on(error)
        raise Unavailable(f"{name_of(place)} could not be reached: {error}") from None
    if context is None:
        return wire.Wire(connection)
    with contextlib.ExitStack() as on_failure:
        secured = wire.TlsWire(on_failure.enter_context(connection), context, place.host.name)
        secured.shake_hands(patience)
        on_failure.pop_all()
    return secured


def _headers(place: Place, method: str) -> dict[str, str]:
    is_local = isinstance(place, Path)
    token = None if is_local else tcp.token()
    headers = {
        ":scheme": "http" if is_local or _settings.plaintext() else "https",
        ":path": f"/sotd.v1.Daemon/{method}",
        ":authority": "localhost" if isinstance(place, Path) else str(place.host),
        "authorization": token and f"Bearer {token}",
        "sotd-tenant": _settings.tenant(),
        "sotd-worker": _worker,
    }
    return {name: value for name, value in headers.items() if value}


def call(
    place: Place, method: str, reply_type: type[Reply], timeout: float
) -> contextlib.AbstractContextManager[Call[Reply]]:
    """A call that is hung up when the block ends."""
    return _call(place, method, reply_type, Patience(timeout))


@contextlib.contextmanager
def _call(
    place: Place, method: str, reply_type: type[Reply], patience: Patience
) -> Iterator[Call[Reply]]:
    try:
        from sotd._daemon.call import Call
        from sotd._daemon.connection import Connection
    except ImportError as error:
        raise Unavailable(f"the daemon could not be reached: {error}") from None
    headers = _headers(place, method)
    context = None if isinstance(place, Path) else tcp.tls_context()
    kept = _kept.pop(place, None)
    if kept is not None and (kept.context is not context or kept.until < time.monotonic()):
        kept.connection.wire.close()
        kept = None
    connection = kept.connection if kept else Connection(_connect(place, patience))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(connection.wire.close)
        opened = Call(connection, headers, reply_type, patience)
        yield opened
        if not isinstance(place, Path) and opened.hang_up():
            kept = _Kept(connection, context, time.monotonic() + _KEEP_SECONDS)
            if _kept.setdefault(place, kept) is kept:
                cleanup.pop_all()


def converse(
    method: str,
    reply_type: type[Reply],
    conversation: Callable[[Call[Reply]], Result],
    can_repeat: Callable[[], bool] = lambda: True,
    *,
    in_background: bool = False,
) -> Result:
    """Runs `conversation` on a call. If its daemon cannot serve it, runs it again on the next.

    The silences of all attempts, and of the conversations that have failed since a daemon last
    spoke, together stay within SOTD_TIMEOUT. After that, only the background waits for a daemon.
    """
    timeout = _settings.timeout()
    is_used_up = Patience.is_used_up(timeout)
    if is_used_up and not in_background and not _settings.strict():
        _start_probe()
        raise Busy(f"the daemon did not answer within {timeout:.3g} s")
    patience = Patience(timeout, spent=0 if is_used_up or _settings.strict() else Patience.debt)
    try:
        return _try_each_place(
            lambda place: _call(place, method, reply_type, patience),
            conversation,
            can_repeat,
            patience,
        )
    except Unavailable:
        patience.give_up()
        raise


def _try_each_place(
    open_call: Callable[[Place], contextlib.AbstractContextManager[Call[Reply]]],
    conversation: Callable[[Call[Reply]], Result],
    can_repeat: Callable[[], bool],
    patience: Patience,
) -> Result:
    delays = iter(_RETRY_DELAYS)
    while True:
        try:
            candidates = places(patience) or [_local_place(patience)]
        except OSError as error:
            _signals.pass_on(error)
            raise Unavailable(f"the daemon could not be reached: {error}") from None
        share = _settings.timeout() / min(len(candidates), _MOST_SHARES)
        failures: list[DaemonError] = []
        for place in candidates:
            patience.begin_attempt(share)
            try:
                with open_call(place) as opened:
                    return conversation(opened)
            except (Unavailable, Incompatible) as error:
                failures.append(error)
            _failed_at[place] = time.monotonic()
            if not patience.fail_attempt(share) or not can_repeat():
                raise _summary_of(failures)
        delay = next(delays, None)
        if delay is None or not any(isinstance(failure, Gone) for failure in failures):
            raise _summary_of(failures)
        with patience.wait(delay) as seconds:
            time.sleep(seconds)


def _start_probe() -> None:
    """A thread that clears the debt if a daemon answers."""
    global _probe

    def ask() -> None:
        with contextlib.suppress(Unavailable):
            with contextlib.suppress(Incompatible, Refused):  # Those are answers too.
                converse(
                    "Stats", StatsReply, lambda call: list(call.finish(b"")), in_background=True
                )
            Patience.debt = 0

    if not _probe.is_alive():
        _probe = threading.Thread(target=ask, name="sotd-probe", daemon=True)
        try:
            _probe.start()
        except RuntimeError:  # The next miss will have to see for itself.
            Patience.debt = 0


def _summary_of(failures: list[DaemonError]) -> DaemonError:
    """Incompatible only if all are, since another may serve later."""
    kind = next((type(each) for each in failures if isinstance(each, Unavailable)), Incompatible)
    return kind("; ".join(dict.fromkeys(map(str, failures))))


def _close_kept() -> None:
    """Without a shutdown, since a parent goes on with its connections."""
    with contextlib.suppress(KeyError):
        while True:
            _kept.popitem()[1].connection.wire.socket.close()


def _after_fork_in_child() -> None:
    global _worker
    _worker = os.urandom(8).hex()
    _close_kept()


os.register_at_fork(after_in_child=_after_fork_in_child)
atexit.register(_close_kept)
