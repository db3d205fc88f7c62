"""A gRPC call over a socket of its own, driven by the calling thread.

This is h2 and not grpcio, whose threads and poller do not survive a fork: children of a process
with a call under way abort now and then. Here there is nothing to inherit or to shut down.
"""

import collections
import contextlib
import socket
import struct
import urllib.parse
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from google.protobuf.message import DecodeError
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from sotd._daemon.errors import Busy, DaemonError, Gone, Incompatible, Refused

Reply = TypeVar("Reply")

_STREAM = 1
_WINDOW = 1 << 30
_FRAME_BYTES = 1 << 20
_FRAME_HEADER = 9  # Three bytes of length, one of type, and five more.
_GOAWAY = 7
_PREFIX = struct.Struct(">?I")  # Of each message: whether it is compressed, and its length.
_STATUSES: dict[str, tuple[type[DaemonError], str]] = {
    "1": (Gone, "CANCELLED"),
    "3": (Refused, "INVALID_ARGUMENT"),
    "4": (Refused, "DEADLINE_EXCEEDED"),
    "5": (Refused, "NOT_FOUND"),
    "8": (Refused, "RESOURCE_EXHAUSTED"),
    "9": (Incompatible, "FAILED_PRECONDITION"),
    "10": (Busy, "ABORTED"),
    "12": (Incompatible, "UNIMPLEMENTED"),
    "13": (Refused, "INTERNAL"),
    "14": (Gone, "UNAVAILABLE"),
    "15": (Refused, "DATA_LOSS"),
}


class Call(Generic[Reply]):
    """Owns `connection`, and hangs up when its `with` block ends. Fails with a DaemonError."""

    def __init__(
        self, connection: socket.socket, method: str, reply_type: type[Reply], timeout: float
    ) -> None:
        connection.settimeout(timeout)
        self._connection = connection
        self._reply_type: Any = reply_type
        self._frames = bytearray()  # The start of a frame that has not fully arrived.
        self._received = bytearray()  # And that of a message.
        self._messages: collections.deque[bytes] = collections.deque()
        self._has_ended = False
        self._error: DaemonError | None = None

        self._http = H2Connection(H2Configuration(header_encoding="latin-1"))
        self._http.initiate_connection()
        self._http.update_settings(
            {SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW, SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES}
        )
        self._http.max_inbound_frame_size = _FRAME_BYTES
        self._http.increment_flow_control_window(_WINDOW)
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": f"/sotd.v1.Daemon/{method}",
            ":authority": "localhost",
            "content-type": "application/grpc",
            "te": "trailers",
        }
        self._http.send_headers(_STREAM, list(headers.items()))

    def __enter__(self) -> "Call[Reply]":
        return self

    def __exit__(self, *_: object) -> None:
        # Closing alone would not do, since a forked child may hold the socket too.
        with self._connection, contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def send(self, message: bytes) -> None:
        rest = memoryview(_PREFIX.pack(False, len(message)) + message)
        with self._failures():
            while rest and not self._has_ended:
                window = self._http.local_flow_control_window(_STREAM)
                if (room := min(window, self._http.max_outbound_frame_size)) > 0:
                    self._http.send_data(_STREAM, bytes(rest[:room]))
                    rest = rest[room:]
                    self._flush()
                else:
                    self._receive()

    def replies(self) -> Iterator[Reply]:
        """Each reply, heartbeats included, until the daemon ends the call."""
        while True:
            with self._failures():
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
            self._http.end_stream(_STREAM)
        return self.replies()

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            if error.args != ("timed out",):  # A signal handler of the user's raised it.
                raise
            seconds = self._connection.gettimeout()
            raise Busy(f"the daemon did not answer within {seconds:g} s") from None
        except DecodeError as error:
            raise Incompatible(f"the daemon's reply cannot be read ({error})") from None
        except (ConnectionError, H2Error) as error:
            raise Gone(f"the daemon went away ({error})") from None

    def _flush(self) -> None:
        if data := self._http.data_to_send():
            # If the daemon has hung up, what it said last is still there to be read.
            with contextlib.suppress(ConnectionError):
                self._connection.sendall(data, socket.MSG_NOSIGNAL)

    def _receive(self) -> None:
        self._flush()
        data = self._connection.recv(_FRAME_BYTES // 4)
        if not data:
            raise Gone("the daemon went away")
        for event in self._http.receive_data(b"".join(self._whole_frames(data))):
            if isinstance(event, events.DataReceived):
                self._http.acknowledge_received_data(event.flow_controlled_length, _STREAM)
                self._take(event.data)
            elif isinstance(event, events.ResponseReceived | events.TrailersReceived):
                if event.stream_ended is not None:
                    self._end(_error_in(dict(event.headers)))
            elif isinstance(event, events.StreamReset):
                self._end(Gone("the daemon hung up"))

    def _whole_frames(self, data: bytes) -> Iterator[bytearray]:
        """Leaves out GOAWAY: a stopping daemon still ends this call, but h2 would hear no more."""
        self._frames += data
        while len(self._frames) >= (end := _FRAME_HEADER + int.from_bytes(self._frames[:3], "big")):
            if self._frames[3] != _GOAWAY:
                yield self._frames[:end]
            del self._frames[:end]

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


def _error_in(trailers: dict[Any, Any]) -> DaemonError | None:
    status = trailers.get("grpc-status", "missing")
    if status == "0":
        return None
    kind, name = _STATUSES.get(status, (Refused, f"status {status}"))
    return kind(f"{urllib.parse.unquote(trailers.get('grpc-message', ''))} ({name})")
