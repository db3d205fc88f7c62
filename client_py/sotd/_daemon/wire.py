"""Bytes to and from a daemon, with or without TLS."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sotd import _settings, _signals
from sotd._daemon.errors import Busy, Denied, Gone, Mismatched
from sotd._daemon.patience import Patience

if TYPE_CHECKING:
    import ssl

_READ_BYTES = 1 << 18


@contextlib.contextmanager
def _failures(patience: Patience) -> Iterator[None]:
    """Turns the errors of a socket into DaemonErrors."""
    try:
        yield
    except OSError as error:
        _signals.pass_on(error)
        if error.args == ("timed out",) or isinstance(error, BlockingIOError):
            raise Busy(f"the daemon did not answer within {patience.limit:.3g} s") from None
        raise Gone(f"the daemon went away ({error.strerror})") from None


class Wire:
    """Owns a connected socket. Fails with a DaemonError."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, data: bytes, patience: Patience) -> None:
        # Only waiting for room is charged. If the worker itself stalls, the reply keeps its time.
        rest = memoryview(data)
        with _failures(patience), contextlib.suppress(BlockingIOError, ConnectionError):
            self.socket.setblocking(False)
            rest = rest[self.socket.send(rest, socket.MSG_NOSIGNAL) :]
        if rest:
            with self._waiting(patience):
                self.socket.sendall(rest, socket.MSG_NOSIGNAL)

    def receive(self, patience: Patience) -> bytes:
        """Empty once the daemon has hung up."""
        with self._waiting(patience):
            return self.socket.recv(_READ_BYTES)
        return b""

    def close(self) -> None:
        # Closing alone would not do, since a forked child may hold the socket too.
        with self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def guess_at_silence(self) -> str:
        """Why a daemon that is running would hang up before its first word."""
        return "" if self.socket.family == socket.AF_UNIX else "it wants TLS (unset SOTD_PLAINTEXT)"

    @contextlib.contextmanager
    def _waiting(self, patience: Patience) -> Iterator[None]:
        # If the daemon has hung up, what it said last is still there to be read.
        with _failures(patience), contextlib.suppress(ConnectionError), patience.wait() as seconds:
            self.socket.settimeout(seconds)
            yield


class TlsWire(Wire):
    """Over buffers, since an SSLSocket would raise SIGPIPE in a job that has not ignored it."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, host: str) -> None:
        import ssl

        super().__init__(connection)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = host.removesuffix(".").partition("%")[0]  # As a certificate spells it.
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)

    def shake_hands(self, patience: Patience) -> None:
        """Its last message leaves with the first request."""
        import ssl

        while True:
            try:
                return self._tls.do_handshake()
            except ssl.SSLWantReadError:
                if not self._exchange(patience):
                    raise Gone("the daemon hung up in the TLS handshake") from None
            except ssl.SSLCertVerificationError as error:
                raise Denied(
                    f"the daemon's certificate is not trusted: {error.verify_message} "
                    "(see SOTD_CA_FILE)"
                ) from None
            except ssl.SSLError as error:
                raise Mismatched(
                    f"the TLS handshake failed ({error.reason}); a daemon on plain TCP needs "
                    "SOTD_PLAINTEXT=1"
                ) from None

    def send(self, data: bytes, patience: Patience) -> None:
        with _failures(patience):
            self._tls.write(data)
        super().send(self._outgoing.read(), patience)

    def receive(self, patience: Patience) -> bytes:
        import ssl

        while True:
            try:
                return self._tls.read(_READ_BYTES)
            except ssl.SSLWantReadError:
                if not self._exchange(patience):
                    return b""
            except ssl.SSLError:
                return b""

    def guess_at_silence(self) -> str:
        # gRPC does not send the alert that would say so.
        is_mutual = _settings.file("SOTD_CERT_FILE") is not None
        return "it does not trust the certificate in SOTD_CERT_FILE" if is_mutual else ""

    def _exchange(self, patience: Patience) -> bool:
        if self._outgoing.pending:
            super().send(self._outgoing.read(), patience)
        return self._incoming.write(super().receive(patience)) > 0
