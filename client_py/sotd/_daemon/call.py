"""A gRPC call."""

import struct
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from google.protobuf.message import DecodeError

from sotd._daemon.connection import Connection, Stream
from sotd._daemon.errors import (
    Busy,
    DaemonError,
    Denied,
    Gone,
    Incompatible,
    Missing,
    Refused,
    Unavailable,
)
from sotd._daemon.patience import Patience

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
    """Fails with a DaemonError, if need be when `patience` runs out."""

    def __init__(
        self,
        connection: Connection,
        headers: Mapping[str, str],
        reply_type: type[Reply],
        patience: Patience,
    ) -> None:
        self._connection = connection
        self._reply_type: Any = reply_type
        self._patience = patience
        grpc = {"content-type": "application/grpc", "te": "trailers"}
        self._sent_bytes = 0
        self._stream = connection.open({":method": "POST", **headers, **grpc})

    def send(self, message: bytes) -> None:
        rest = memoryview(_PREFIX.pack(False, len(message)) + message)
        while rest and not self._stream.has_ended:
            if taken := self._connection.write(rest):
                rest = rest[taken:]
                self._sent_bytes += taken
                self._connection.flush(self._patience)
            else:
                self._receive()

    def replies(self) -> Iterator[Reply]:
        """Each reply, heartbeats included, until the daemon ends the call."""
        while True:
            if (reply := self._take_reply()) is not None:
                yield reply
            elif self._stream.has_ended:
                return _check(self._stream, self._sent_bytes)
            else:
                self._receive()

    def finish(self, *last: bytes) -> Iterator[Reply]:
        """Sends the last requests, and gives the replies."""
        for message in last:
            self.send(message)
        if not self._stream.has_ended:
            self._connection.end_stream()
        return self.replies()

    def hang_up(self) -> bool:
        """Returns whether the connection can carry another call."""
        self._connection.cancel_stream()
        try:
            self._connection.flush(self._patience)
        except DaemonError:
            return False
        return not self._connection.is_ending

    def _receive(self) -> None:
        stream = self._stream
        before = len(stream.received), stream.credit
        self._connection.receive(self._patience)
        if stream.refusal is not None:
            kind = Denied if stream.refusal in ("401", "403") else Unavailable
            refusal = f"HTTP {stream.refusal!a}{_hint_at_limit(self._sent_bytes)}"
            raise kind(f"something in front of the daemon answered with {refusal}")
        # Other frames, a proxy might send for a daemon that is silent.
        if (len(stream.received), stream.credit) != before:
            self._patience.renew()

    def _take_reply(self) -> Reply | None:
        received = self._stream.received
        if len(received) < _PREFIX.size:
            return None
        if len(received) < (end := _PREFIX.size + _PREFIX.unpack_from(received)[1]):
            return None
        message = bytes(memoryview(received)[_PREFIX.size : end])
        del received[:end]
        try:
            reply: Reply = self._reply_type.FromString(message)
        except DecodeError as error:
            raise Incompatible(f"the daemon's reply cannot be read ({error})") from None
        return reply


def _hint_at_limit(sent_bytes: int) -> str:
    """A proxy takes all that a call sends for one request, and by default nginx allows 1 MB."""
    hint = f" after {sent_bytes:,} bytes; if it limits a request's size, lift that"
    return f"{hint} (in nginx, client_max_body_size 0)" if sent_bytes > 1_000_000 else ""


def _check(stream: Stream, sent_bytes: int) -> None:
    if (trailers := stream.trailers) is None and not stream.error:
        raise Gone("the daemon hung up")
    if trailers is None:
        hint = _hint_at_limit(sent_bytes)
        raise Gone(f"the daemon, or a proxy before it, ended the call ({stream.error}){hint}")
    if (status := trailers.get("grpc-status", "missing")) != "0":
        kind, name = _STATUSES.get(status, (Refused, f"status {status}"))
        raise kind(f"{urllib.parse.unquote(trailers.get('grpc-message', ''))} ({name})")
