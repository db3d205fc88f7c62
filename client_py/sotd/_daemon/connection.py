"""The client's side of HTTP/2 (RFC 9113), for one call at a time, driven by the calling thread.

grpcio's threads and poller do not survive a fork: children of a process with a call under way abort
now and then. Here there is nothing to inherit or to shut down.

The `h2` package would do, but it nearly doubles a warm first call. With this class rewritten on h2
4.4.1, its header checks off, the first call of a three-layer perceptron took 19.6 ms of the
worker's CPU time in place of 10.4 ms. Importing h2 (hpack included) took 10.6 ms, and each later
miss 2.8 ms in place of 1.9 ms. Those are medians of 20 new processes for each, run in turn on
Python 3.11 with compiled bytecode, against a local daemon that had the model's plan.
"""

import struct
from collections.abc import Mapping

import hpack

from sotd._daemon.errors import Gone
from sotd._daemon.patience import Patience
from sotd._daemon.wire import Wire

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEAD = struct.Struct(">IBI")  # The length and then the type, the flags, and the stream.
_SETTING = struct.Struct(">HI")
_NUMBER = struct.Struct(">I")

_DATA, _HEADERS, _RST_STREAM, _SETTINGS = 0, 1, 3, 4
_PING, _GOAWAY, _WINDOW_UPDATE, _CONTINUATION = 6, 7, 8, 9
_END_STREAM, _ACK, _END_HEADERS, _PADDED, _PRIORITY = 0x1, 0x1, 0x4, 0x8, 0x20
_HEADER_TABLE_SIZE, _ENABLE_PUSH, _INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 1, 2, 4, 5
_CANCEL = 8
_ERRORS = (
    *("NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT"),
    *("STREAM_CLOSED", "FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR"),
    *("CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED"),
)
_LOW_31_BITS = (1 << 31) - 1
_DEFAULT_WINDOW, _DEFAULT_FRAME_BYTES = 65535, 1 << 14

# What this side takes. It reads only what it is waiting for, so it needs no flow control.
_WINDOW = 1 << 30
_FRAME_BYTES = 1 << 20


class Stream:
    def __init__(self, number: int) -> None:
        self.number = number
        self.received = bytearray()  # The reader removes what it has used.
        self.has_ended = False  # The daemon will say no more.
        self.refusal: str | None = None  # The status of a response that is not 200.
        self.trailers: dict[str, str] | None = None  # Unless it ended without any.
        self.is_sending = True
        self.is_reset = False
        self.error = ""  # What was given as the cause of that.
        self.credit = 0  # What has been granted beyond the initial window, less what was sent.
        self.debt = 0  # What has been received, and not granted again.


class Connection:
    """Fails with a DaemonError. Frames leave with the next `flush` or `receive`."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.is_ending = False  # The daemon will take no further call on it.
        self._has_spoken = False
        self._incoming = bytearray()  # The start of a frame that has not fully arrived.
        self._outgoing = bytearray(_PREFACE)
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder()
        self._header_block = b""
        self._are_trailers = False
        self._stream = Stream(-1)
        self._window = self._initial_window = _DEFAULT_WINDOW
        self._largest_frame = _DEFAULT_FRAME_BYTES
        self._debt = 0
        ours = {_ENABLE_PUSH: 0, _INITIAL_WINDOW_SIZE: _WINDOW, _MAX_FRAME_SIZE: _FRAME_BYTES}
        self._put(_SETTINGS, 0, 0, b"".join(_SETTING.pack(*each) for each in ours.items()))
        self._grant(0, _WINDOW)

    def open(self, headers: Mapping[str, str]) -> Stream:
        """From now on, what arrives for an earlier stream is dropped."""
        self._stream = stream = Stream(self._stream.number + 2)
        block = self._encoder.encode(headers.items(), huffman=False)
        self._put(_HEADERS, _END_HEADERS, stream.number, block)
        return stream

    def write(self, data: memoryview) -> int:
        """Takes as many bytes as the daemon has room for in one frame, and tells how many."""
        room = min(self._window, self._initial_window + self._stream.credit, self._largest_frame)
        if room <= 0:
            return 0
        taken = data[:room]
        self._put(_DATA, 0, self._stream.number, taken)
        self._window -= len(taken)
        self._stream.credit -= len(taken)
        return len(taken)

    def end_stream(self) -> None:
        self._stream.is_sending = False
        self._put(_DATA, _END_STREAM, self._stream.number, b"")

    def cancel_stream(self) -> None:
        stream = self._stream
        if not stream.is_reset and (stream.is_sending or not stream.has_ended):
            self._put(_RST_STREAM, 0, stream.number, _NUMBER.pack(_CANCEL))

    def flush(self, patience: Patience) -> None:
        if data := bytes(self._outgoing):
            self._outgoing.clear()
            self.wire.send(data, patience)

    def receive(self, patience: Patience) -> None:
        """Waits for the daemon's next bytes, and updates the stream."""
        self.flush(patience)
        data = self.wire.receive(patience)
        if not data:
            guess = "" if self._has_spoken else self.wire.guess_at_silence()
            raise Gone(
                f"the daemon hung up at once; unless it has just stopped, {guess}"
                if guess
                else "the daemon went away"
            )
        self._has_spoken = True
        self._incoming += data
        try:
            self._take_frames()
        except (hpack.HPACKError, struct.error) as error:
            raise Gone(f"the daemon went away (what it sent is not HTTP/2: {error})") from None

    def _put(self, kind: int, flags: int, number: int, payload: bytes | memoryview) -> None:
        self._outgoing += _FRAME_HEAD.pack(len(payload) << 8 | kind, flags, number)
        self._outgoing += payload

    def _grant(self, number: int, size: int) -> None:
        self._put(_WINDOW_UPDATE, 0, number, _NUMBER.pack(size))

    def _take_frames(self) -> None:
        while len(self._incoming) >= _FRAME_HEAD.size:
            length_and_kind, flags, number = _FRAME_HEAD.unpack_from(self._incoming)
            length, kind = divmod(length_and_kind, 1 << 8)
            if length > _FRAME_BYTES:
                raise struct.error(f"a frame of {length} bytes")
            if len(self._incoming) < (end := _FRAME_HEAD.size + length):
                return
            payload = self._incoming[_FRAME_HEAD.size : end]
            del self._incoming[:end]
            if (number := number & _LOW_31_BITS) == 0:
                self._take_for_connection(kind, flags, payload)
            else:
                stream = self._stream if number == self._stream.number else Stream(number)
                self._take_for_stream(stream, kind, flags, payload)

    def _take_for_connection(self, kind: int, flags: int, payload: bytearray) -> None:
        if kind == _SETTINGS and not flags & _ACK:
            theirs = dict(_SETTING.iter_unpack(payload))
            self._initial_window = theirs.get(_INITIAL_WINDOW_SIZE, self._initial_window)
            self._largest_frame = theirs.get(_MAX_FRAME_SIZE, self._largest_frame)
            if theirs.get(_HEADER_TABLE_SIZE, _LOW_31_BITS) < self._encoder.header_table_size:
                self._encoder.header_table_size = theirs[_HEADER_TABLE_SIZE]
            self._put(_SETTINGS, _ACK, 0, b"")
        elif kind == _PING and not flags & _ACK:
            self._put(_PING, _ACK, 0, bytes(payload))
        elif kind == _WINDOW_UPDATE:
            self._window += _NUMBER.unpack(payload)[0] & _LOW_31_BITS
        elif kind == _GOAWAY:
            self.is_ending = True
            last_served = _NUMBER.unpack_from(payload)[0] & _LOW_31_BITS
            if last_served < self._stream.number or any(payload[4:8]):
                self._stream.has_ended = self._stream.is_reset = True
                self._stream.error = f"GOAWAY, {_cause_in(payload[4:])}"

    def _take_for_stream(self, stream: Stream, kind: int, flags: int, payload: bytearray) -> None:
        if kind == _DATA:
            stream.received += _unpadded(payload, flags)
            stream.has_ended |= bool(flags & _END_STREAM)
            self._pay_for(stream, len(payload))
        elif kind == _HEADERS:
            self._header_block = bytes(_unpadded(payload, flags)[5 if flags & _PRIORITY else 0 :])
            self._are_trailers = bool(flags & _END_STREAM)
        elif kind == _CONTINUATION:
            self._header_block += payload
        elif kind == _WINDOW_UPDATE:
            stream.credit += _NUMBER.unpack(payload)[0] & _LOW_31_BITS
        elif kind == _RST_STREAM:
            stream.has_ended = stream.is_reset = True
            stream.error = f"RST_STREAM, {_cause_in(payload)}"

        if kind in (_HEADERS, _CONTINUATION) and flags & _END_HEADERS:
            # Even a block that nobody reads adds to the decoder's table.
            pairs = self._decoder.decode(self._header_block, raw=True)
            fields = {_text(name): _text(value) for name, value in pairs}
            if fields.get(":status", "200") != "200" and "grpc-status" not in fields:
                stream.refusal = fields[":status"]
            if self._are_trailers:
                stream.has_ended, stream.trailers = True, fields

    def _pay_for(self, stream: Stream, size: int) -> None:
        self._debt += size
        stream.debt += size
        if self._debt > _WINDOW // 2:
            self._grant(0, self._debt)
            self._debt = 0
        if stream.debt > _WINDOW // 2 and not stream.has_ended:
            self._grant(stream.number, stream.debt)
            stream.debt = 0


def _cause_in(payload: bytearray) -> str:
    """An error code, and perhaps a remark."""
    (code,) = _NUMBER.unpack_from(payload)
    name = _ERRORS[code] if code < len(_ERRORS) else f"error {code}"
    return f"{name}: {_text(bytes(payload[4:200]))!a}" if payload[4:] else name


def _unpadded(payload: bytearray, flags: int) -> bytearray:
    return payload[1 : len(payload) - payload[0]] if flags & _PADDED and payload else payload


def _text(field: bytes | str) -> str:
    return field if isinstance(field, str) else str(field, "latin-1")
