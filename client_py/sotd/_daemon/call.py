"""A gRPC call."""

import collections
import contextlib
import struct
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from google.protobuf.message import DecodeError
from h2 import events
from h2.errors import ErrorCodes
from h2.exceptions import H2Error

from sotd._daemon.connection import Connection
from sotd._daemon.errors import Busy, DaemonError, Denied, Gone, Incompatible, Missing, Refused

Reply = TypeVar("Reply")

_PREFIX = struct.Struct(">?I")  # Of each message: whether it is compressed, and its length.
_STATUSES: dict[str, tuple[type[DaemonError], str]] = {
    "1": (Gone, "CANCELLED"),
    "3": (Refused, "INVALID_ARGUMENT"),
    "4": (Refused, "DEADLINE_EXCEEDED"),
    "5": (Missing, "NOT_FOUND"),
    "7": (Denied, "PERMISSION_DENIED"),
    "8": (Refused, "RESOURCE_EXHAUSTED"),
    "9": (Incompatible, "FAILED_PRECONDITION"),
    "10": (Busy, "ABORTED"),
    "12": (Incompatible, "UNIMPLEMENTED"),
    "13": (Refused, "INTERNAL"),
    "14": (Gone, "UNAVAILABLE"),
    "15": (Refused, "DATA_LOSS"),
    "16": (Denied, "UNAUTHENTICATED"),
}


class Call(Generic[Reply]):
    """Fails with a DaemonError, if need be after `timeout` of silence, or `first_timeout`."""

    def __init__(
        self,
        connection: Connection,
        headers: Mapping[str, str],
        reply_type: type[Reply],
        timeout: float,
        first_timeout: float,
    ) -> None:
        self._connection = connection
        self._http = connection.http
        self._reply_type: Any = reply_type
        self._timeout, self._later_timeout = first_timeout, timeout
        self._received = bytearray()  # The start of a message that has not fully arrived.
        self._messages: collections.deque[bytes] = collections.deque()
        self.last_heard = 0.0  # On the monotonic clock, once the daemon has spoken.
        self._has_ended = False
        self._error: DaemonError | None = None
        with _failures():
            self._stream = self._http.get_next_available_stream_id()
            grpc = {"content-type": "application/grpc", "te": "trailers"}
            self._http.send_headers(self._stream, [*{":method": "POST", **headers, **grpc}.items()])

    def send(self, message: bytes) -> None:
        rest = memoryview(_PREFIX.pack(False, len(message)) + message)
        with _failures():
            while rest and not self._has_ended:
                window = self._http.local_flow_control_window(self._stream)
                if (room := min(window, self._http.max_outbound_frame_size)) > 0:
                    self._http.send_data(self._stream, bytes(rest[:room]))
                    rest = rest[room:]
                    self._connection.flush(self._timeout)
                else:
                    self._receive()

    def replies(self) -> Iterator[Reply]:
        """Each reply, heartbeats included, until the daemon ends the call."""
        while True:
            with _failures():
                while not self._messages and not self._has_ended:
                    self._receive()
                if not self._messages:
                    break
                reply = self._reply_type.FromString(self._messages.popleft())
            yield reply
        if self._error is not None:
            raise self._error

    def finish(self, *last: bytes) -> Iterator[Reply]:
        """Sends the last requests, and gives the replies."""
        for message in last:
            self.send(message)
        if not self._has_ended:
            self._http.end_stream(self._stream)
        return self.replies()

    def hang_up(self) -> bool:
        """Returns whether the connection can carry another call."""
        try:
            with contextlib.suppress(H2Error):  # Both sides have ended it already.
                self._http.reset_stream(self._stream, ErrorCodes.CANCEL)
            self._connection.flush(self._timeout)
        except DaemonError:
            return False
        return not self._connection.is_ending

    def _receive(self) -> None:
        for event in self._connection.receive(self._timeout):
            if getattr(event, "stream_id", None) != self._stream:
                continue
            if isinstance(event, events.DataReceived):
                self._http.acknowledge_received_data(event.flow_controlled_length, self._stream)
                self._take(event.data)
            elif isinstance(event, events.ResponseReceived | events.TrailersReceived):
                if event.stream_ended is not None:
                    self._end(_error_in(dict(event.headers)))
            elif isinstance(event, events.StreamReset):
                self._end(Gone("the daemon hung up"))
        self._timeout, self.last_heard = self._later_timeout, time.monotonic()

    def _take(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= _PREFIX.size:
            end = _PREFIX.size + _PREFIX.unpack_from(self._received)[1]
            if len(self._received) < end:
                break
            self._messages.append(bytes(self._received[_PREFIX.size : end]))
            del self._received[:end]

    def _end(self, error: DaemonError | None) -> None:
        if not self._has_ended:
            self._has_ended, self._error = True, error


@contextlib.contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise Incompatible(f"the daemon's reply cannot be read ({error})") from None
    except H2Error as error:
        raise Gone(f"the daemon went away ({error})") from None


def _error_in(trailers: dict[Any, Any]) -> DaemonError | None:
    status = trailers.get("grpc-status", "missing")
    if status == "0":
        return None
    kind, name = _STATUSES.get(status, (Refused, f"status {status}"))
    return kind(f"{urllib.parse.unquote(trailers.get('grpc-message', ''))} ({name})")
