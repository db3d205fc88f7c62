"""Bytes to and from a daemon, with or without TLS."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sotd import _settings
from sotd._daemon.errors import Busy, Denied, Gone

if TYPE_CHECKING:
    import ssl

_READ_BYTES = 1 << 18


@contextlib.contextmanager
def failures(seconds: float) -> Iterator[None]:
    """Turns the errors of a socket that waits for `seconds` into DaemonErrors."""
    try:
        yield
    except OSError as error:
        if error.args == ("timed out",):
            raise Busy(f"the daemon did not answer within {seconds:.3g} s") from None
        if error.errno is None:  # A signal handler of the user's raised it.
            raise
        raise Gone(f"the daemon went away ({error.strerror})") from None


class Wire:
    """Owns a connected socket. Fails with a DaemonError."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, data: bytes, timeout: float) -> None:
        self.socket.settimeout(timeout)
        # If the daemon has hung up, what it said last is still there to be read.
        with failures(timeout), contextlib.suppress(ConnectionError):
            self.socket.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self, timeout: float) -> bytes:
        """Empty once the daemon has hung up."""
        self.socket.settimeout(timeout)
        with failures(timeout), contextlib.suppress(ConnectionError):
            return self.socket.recv(_READ_BYTES)
        return b""

    def close(self) -> None:
        # Closing alone would not do, since a forked child may hold the socket too.
        with self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def guess_at_silence(self) -> str:
        """Why a daemon that is running would hang up before its first word."""
        return "" if self.socket.family == socket.AF_UNIX else "it wants TLS (unset SOTD_PLAINTEXT)"


class TlsWire(Wire):
    """Over buffers, since an SSLSocket would raise SIGPIPE in a job that has not ignored it."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, host: str) -> None:
        import ssl

        super().__init__(connection)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)

    def shake_hands(self, timeout: float) -> None:
        """Its last message leaves with the first request."""
        import ssl

        while True:
            try:
                return self._tls.do_handshake()
            except ssl.SSLWantReadError:
                if not self._exchange(timeout):
                    raise Gone("the daemon hung up in the TLS handshake") from None
            except ssl.SSLCertVerificationError as error:
                raise Denied(
                    f"the daemon's certificate is not trusted: {error.verify_message} "
                    "(see SOTD_CA_FILE)"
                ) from None
            except ssl.SSLError as error:
                raise Denied(
                    f"the TLS handshake failed ({error.reason}); a daemon on plain TCP needs "
                    "SOTD_PLAINTEXT=1"
                ) from None

    def send(self, data: bytes, timeout: float) -> None:
        with failures(timeout):
            self._tls.write(data)
        super().send(self._outgoing.read(), timeout)

    def receive(self, timeout: float) -> bytes:
        import ssl

        while True:
            try:
                return self._tls.read(_READ_BYTES)
            except ssl.SSLWantReadError:
                if not self._exchange(timeout):
                    return b""
            except ssl.SSLError:
                return b""

    def guess_at_silence(self) -> str:
        # gRPC does not send the alert that would say so.
        is_mutual = _settings.file("SOTD_CERT_FILE") is not None
        return "it does not trust the certificate in SOTD_CERT_FILE" if is_mutual else ""

    def _exchange(self, timeout: float) -> bool:
        if self._outgoing.pending:
            super().send(self._outgoing.read(), timeout)
        return self._incoming.write(super().receive(timeout)) > 0
