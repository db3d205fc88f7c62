"""HTTP/2 for one call at a time, driven by the calling thread.

This is h2 and not grpcio, whose threads and poller do not survive a fork: children of a process
with a call under way abort now and then. Here there is nothing to inherit or to shut down.
"""

from collections.abc import Iterator

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes

from sotd._daemon.errors import Gone
from sotd._daemon.wire import Wire

_WINDOW = 1 << 30
_FRAME_BYTES = 1 << 20
_FRAME_HEADER = 9  # Three bytes of length, one of type, and five more.
_GOAWAY = 7


class Connection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.is_ending = False  # The daemon will take no further call on it.
        self._has_spoken = False
        self._frames = bytearray()  # The start of a frame that has not fully arrived.
        self.http = H2Connection(H2Configuration(header_encoding="latin-1"))
        self.http.initiate_connection()
        self.http.update_settings(
            {SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW, SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES}
        )
        self.http.max_inbound_frame_size = _FRAME_BYTES
        self.http.increment_flow_control_window(_WINDOW)

    def flush(self, timeout: float) -> None:
        if data := self.http.data_to_send():
            self.wire.send(data, timeout)

    def receive(self, timeout: float) -> list[events.Event]:
        self.flush(timeout)
        data = self.wire.receive(timeout)
        if not data:
            guess = "" if self._has_spoken else self.wire.guess_at_silence()
            raise Gone(
                f"the daemon hung up at once; unless it has just stopped, {guess}"
                if guess
                else "the daemon went away"
            )
        self._has_spoken = True
        return self.http.receive_data(b"".join(self._whole_frames(data)))

    def _whole_frames(self, data: bytes) -> Iterator[bytearray]:
        """Leaves out GOAWAY: a stopping daemon still ends this call, but h2 would hear no more."""
        self._frames += data
        while len(self._frames) >= (end := _FRAME_HEADER + int.from_bytes(self._frames[:3], "big")):
            if self._frames[3] == _GOAWAY:
                self.is_ending = True
            else:
                yield self._frames[:end]
            del self._frames[:end]
