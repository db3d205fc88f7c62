"""Daemons on other machines: where they are, and the credentials for them."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import socket
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sotd import _settings
from sotd._daemon.errors import Denied, Unavailable

if TYPE_CHECKING:
    import ssl

_FRESH_SECONDS = 5.0  # For so long, a name is not looked up again.
_REFRESH_WAIT = 0.2  # If a lookup takes longer, what the last one found will do.


class Endpoint(NamedTuple):
    host: _settings.Host
    ip: str

    def __str__(self) -> str:
        return str(self.host) if self.ip == self.host.name else f"{self.host} ({self.ip})"


class _Lookup(NamedTuple):
    """It has a thread, since the resolver knows no time limit."""

    thread: threading.Thread
    started: float


_lookups: dict[_settings.Host, _Lookup] = {}
_found: dict[_settings.Host, list[Endpoint]] = {}
_trouble: dict[_settings.Host, str] = {}


def resolve(host: _settings.Host, timeout: float) -> list[Endpoint]:
    """In an order of this process's own, so that workers spread over the replicas."""
    if host in _lookups or not _look_up(host, socket.AI_NUMERICHOST):
        wait = min(timeout, _REFRESH_WAIT) if host in _found else timeout
        with contextlib.suppress(RuntimeError):  # No thread can be started.
            lookup = _current_lookup(host)
            lookup.thread.join(lookup.started + wait - time.monotonic())
    if host not in _found:
        raise Unavailable(f"{host.name} could not be resolved: {_trouble.get(host)}")
    return sorted(_found[host], key=lambda endpoint: hash((endpoint.ip, os.getpid())))


def _current_lookup(host: _settings.Host) -> _Lookup:
    if last := _lookups.get(host):
        is_fresh = host in _found and time.monotonic() - last.started < _FRESH_SECONDS
        if is_fresh or last.thread.is_alive():
            return last
    _trouble[host] = "the name server does not answer"
    thread = threading.Thread(target=_look_up, args=(host, 0), name="sotd-dns", daemon=True)
    thread.start()
    _lookups[host] = lookup = _Lookup(thread, time.monotonic())
    return lookup


def _look_up(host: _settings.Host, flags: int) -> bool:
    try:
        records = socket.getaddrinfo(*host, type=socket.SOCK_STREAM, flags=flags)
    except (OSError, UnicodeError) as error:
        if not flags:
            _trouble[host] = str(error)
        return False
    _found[host] = list({Endpoint(host, _with_zone(record[4])) for record in records})
    return True


def _with_zone(address: tuple[Any, ...]) -> str:
    """A link-local IPv6 address means nothing without its interface."""
    return socket.getnameinfo(address, socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0]


def connect(endpoint: Endpoint, timeout: float) -> socket.socket:
    connection = socket.create_connection((endpoint.ip, endpoint.host.port), timeout)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def is_listening(endpoint: Endpoint, timeout: float) -> bool:
    try:
        connect(endpoint, timeout).close()
    except OSError:
        return False
    return True


def token() -> str | None:
    """Read for each call, so that it can be replaced under a running job."""
    if (path := _settings.file("SOTD_TOKEN_FILE")) is None:
        return None
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise Denied(f"SOTD_TOKEN_FILE cannot be read: {error}") from None
    if not re.fullmatch(r"[!-~]{1,4096}", text):
        raise Denied(f"SOTD_TOKEN_FILE ({path}) must hold one word of ASCII, the token")
    return text


def tls_context(offers_all_curves: bool = False) -> ssl.SSLContext | None:
    """None for plain TCP. The same one as before, unless a file has changed."""
    if _settings.plaintext():
        return None
    paths = [_settings.file(f"SOTD_{name}_FILE") for name in ("CA", "CERT", "KEY")]
    return _load_context(*paths, offers_all_curves, tuple(map(_version_of, paths)))


def _version_of(path: Path | None) -> tuple[int, ...]:
    if path is None or not os.path.exists(path):
        return ()
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=2)
def _load_context(
    authority: Path | None,
    certificate: Path | None,
    key: Path | None,
    offers_all_curves: bool,
    _versions: object,
) -> ssl.SSLContext:
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    if not offers_all_curves:  # gRPC takes only this one, and would ask for a second hello.
        context.set_ecdh_curve("prime256v1")
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The authority need not be a root.
    source = f"SOTD_CA_FILE ({authority})"
    try:
        if authority is None:
            context.load_default_certs()
        else:
            context.load_verify_locations(authority)
        if certificate is not None:
            source = f"SOTD_CERT_FILE ({certificate}) with SOTD_KEY_FILE ({key or certificate})"
            context.load_cert_chain(certificate, key, password="")  # Never ask the terminal.
    except OSError as error:
        raise Denied(f"{source} cannot be used: {error}") from None
    return context
