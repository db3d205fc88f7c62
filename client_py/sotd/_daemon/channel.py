"""gRPC calls that time out on silence, yield to Ctrl-C, and fail with a DaemonError."""

import contextlib
import importlib
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, Generic, TypeVar

from sotd import _settings
from sotd._daemon import local
from sotd._daemon.errors import Busy, DaemonError, Incompatible, Refused, Unavailable

Reply = TypeVar("Reply")
Result = TypeVar("Result")

_SERVICE = "/sotd.v1.Daemon/"
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # Or a new channel would inherit an old one's back-off.
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.default_authority", "localhost"),
)
# Silence is counted in slices, so that time in which this process stood still counts as one.
_SLICES = 10
_ERRORS: dict[str, type[DaemonError]] = {
    "UNAVAILABLE": Unavailable,
    "CANCELLED": Unavailable,
    "ABORTED": Busy,
    "FAILED_PRECONDITION": Incompatible,
    "UNIMPLEMENTED": Incompatible,
}


def _error_of(error: Any) -> DaemonError:
    code = error.code().name if hasattr(error, "code") else "UNAVAILABLE"
    details = error.details() if hasattr(error, "details") else str(error)
    kind = _ERRORS.get(code, Refused)
    if kind is Unavailable:
        return Unavailable(f"the daemon went away ({details})")
    return kind(f"{details} ({code})")


class Stream(Generic[Reply]):
    """One call. Leaving its `with` block ends the requests, or on an exception cancels it."""

    def __init__(
        self, channel: Any, method: str, reply_type: Any, requests: Iterable[bytes] | None
    ) -> None:
        self._reply_type = reply_type
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes | DaemonError | None] = queue.SimpleQueue()
        source = iter(self._requests.get, None) if requests is None else iter(requests)
        try:
            self._call = channel.stream_stream(_SERVICE + method)(source)
        except ValueError as error:  # Another thread has closed the channel.
            raise _error_of(error) from None
        self._reader = threading.Thread(target=self._read, name="sotd-stream", daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            for reply in self._call:
                self._replies.put(reply)
            self._replies.put(None)
        except Exception as error:
            self._replies.put(_error_of(error))
        self._requests.put(None)

    def __enter__(self) -> "Stream[Reply]":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            self._call.cancel()
        self._requests.put(None)

    def send(self, request: Any) -> None:
        self._requests.put(request.SerializeToString())

    def replies(self, timeout: float) -> Iterator[Reply]:
        """Each reply, heartbeats included, until the daemon ends the call."""
        while (reply := self._next(timeout)) is not None:
            if isinstance(reply, DaemonError):
                raise reply
            yield self._reply_type.FromString(reply)

    def _next(self, timeout: float) -> bytes | DaemonError | None:
        for _ in range(_SLICES):
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=timeout / _SLICES)
        return Busy(f"the daemon did not answer within {timeout:g} s")


class Channel:
    """A connection to the one daemon that listens at `path` now. It never reaches a successor."""

    def __init__(self, path: Path) -> None:
        grpc = importlib.import_module("grpc")
        self._resources = contextlib.ExitStack()
        name = self._resources.enter_context(local.short_path(path))
        self._channel = self._resources.enter_context(
            grpc.insecure_channel(f"unix:{name}", _OPTIONS)
        )

    def close(self) -> None:
        self._resources.close()

    def stream(
        self, method: str, reply_type: type[Reply], requests: Iterable[bytes] | None = None
    ) -> Stream[Reply]:
        """Without `requests`, they are those given to `send`."""
        return Stream(self._channel, method, reply_type, requests)

    def call(self, method: str, request: Any, reply_type: type[Reply], timeout: float) -> Reply:
        with self.stream(method, reply_type, [request.SerializeToString()]) as stream:
            (reply,) = stream.replies(timeout)
        return reply


class _Shared:
    """The channel of this process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.channel: Channel | None = None
        self.place: tuple[Path | None, Path] | None = None


_shared = _Shared()


def _open(address: Path | None, home: Path) -> Channel:
    if address is not None:
        if not local.is_listening(address):
            raise Unavailable(f"no daemon listens at unix:{address}")
        return Channel(address)
    path = local.find_socket(home)
    if path is None:
        path = local.choose_socket(home)
        launcher = local.launch(home, path)
        importlib.import_module("grpc")  # It takes longer than the daemon's start.
        local.await_launch(launcher, _settings.timeout())
    return Channel(path)


def _connect() -> Channel:
    """The channel to the daemon that the environment names. Starts a local one if need be."""
    place = (_settings.address(), _settings.home())
    with _shared.lock:
        if _shared.channel is not None and _shared.place != place:
            _shared.channel.close()
            _shared.channel = None
        if _shared.channel is None:
            try:
                _shared.channel, _shared.place = _open(*place), place
            except (OSError, ImportError) as error:
                raise Unavailable(f"the daemon could not be reached: {error}") from None
        return _shared.channel


def _disconnect(channel: Channel) -> None:
    with _shared.lock:
        if _shared.channel is channel:
            _shared.channel = None
            channel.close()


def with_daemon(
    work: Callable[[Channel], Result], can_repeat: Callable[[], bool] = lambda: True
) -> Result:
    """Does `work` on the daemon. If that turns out to be gone, does it once more on a new one."""
    repeated = False
    while True:
        channel = _connect()
        try:
            return work(channel)
        except Busy:
            raise
        except Unavailable:
            _disconnect(channel)
            if repeated or not can_repeat():
                raise
            repeated = True


def _forget_parent() -> None:
    global _shared
    _shared = _Shared()


os.register_at_fork(after_in_child=_forget_parent)
