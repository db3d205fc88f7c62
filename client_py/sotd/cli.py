"""The `sotd` command."""

import argparse
import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from sotd import _settings
from sotd._daemon import archive, local
from sotd._daemon.call import Call, Reply
from sotd._daemon.errors import DaemonError, Unavailable
from sotd.v1 import service_pb2

_CACHES = ("frame", "resume", "sir")
_LONG_TIMEOUT = 600  # For work on the whole store.
_STOP_TIMEOUT = 60


def _find() -> Path | None:
    address = _settings.address()
    if address is None:
        return local.find_socket(_settings.home())
    return address if local.is_listening(address) else None


def _absent() -> Unavailable:
    address = _settings.address()
    place = f"at unix:{address}" if address else f"for {_settings.home()}"
    return Unavailable(f"no daemon is running {place}")


def _ask(path: Path, method: str, reply_type: type[Reply], timeout: float) -> Reply:
    """Makes a call whose request has no fields."""
    with Call(local.connect(path), method, reply_type, timeout) as call:
        (reply,) = call.finish(b"")
    return reply


def _fetch_stats(path: Path | None) -> service_pb2.StatsReply:
    if path is None:
        raise _absent()
    return _ask(path, "Stats", service_pb2.StatsReply, _settings.timeout())


def _has_exited(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX"
    except OSError:
        return True


def _stop_at(path: Path) -> int:
    pid = _ask(path, "Stop", service_pb2.StopReply, _settings.timeout()).pid
    deadline = time.monotonic() + _STOP_TIMEOUT
    while not _has_exited(pid):
        if time.monotonic() > deadline:
            raise Unavailable(f"the daemon (process {pid}) is still draining")
        time.sleep(0.005)
    return pid


@contextlib.contextmanager
def _store_keeper() -> Iterator[Path]:
    """The socket of the running daemon, or else of one that lasts for this command alone."""
    with contextlib.ExitStack() as cleanup:
        path = _find()
        if path is None:
            if _settings.address() is not None:
                raise _absent()
            path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "daemon.sock")
            local.await_launch(local.launch(_settings.home(), path), _LONG_TIMEOUT)
            cleanup.callback(_stop_at, path)
        yield path


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"


def _as_dict(message: Any) -> dict[str, Any]:
    """Protobuf's own JSON would leave out zeros and quote large numbers."""
    return {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}


def _stats_json(stats: service_pb2.StatsReply) -> str:
    caches = {name: _as_dict(stats.caches[name]) for name in _CACHES}
    return json.dumps(_as_dict(stats) | {"caches": caches})


def _stats_table(stats: service_pb2.StatsReply) -> str:
    lines = [
        f"process {stats.pid}, up {stats.uptime_seconds} s, {stats.streams} streams open",
        f"{stats.translations} translations, {stats.compilations} compilations "
        f"({stats.pending_compilations} pending, {stats.failed_compilations} failed)",
        f"{stats.refusals} refusals, {stats.evictions} evictions, "
        f"{stats.damaged_entries} damaged entries",
        "",
        f"{'cache':<8}{'hits':>10}{'misses':>10}{'entries':>10}{'size':>10}",
    ]
    for name in _CACHES:
        cache = stats.caches[name]
        counts = f"{cache.hits:>10}{cache.misses:>10}{cache.entries:>10}"
        lines.append(f"{name:<8}{counts}{_size(cache.bytes):>10}")
    return "\n".join(lines)


def _serve(options: argparse.Namespace) -> int:
    home = Path(os.path.abspath(options.home)) if options.home else _settings.home()
    if options.listen:
        path = _settings.socket_of(options.listen, "--listen")
    else:
        path = local.choose_socket(home)
    os.execv(local.SERVER, [*local.command(home, path), *options.flags])


def _status(_: argparse.Namespace) -> int:
    stats = _fetch_stats(path := _find())
    compiler = stats.compiler or f"none, so graphs run on replay: {stats.compiler_problem}"
    store = f"in memory only: {stats.store_problem}" if stats.store_problem else stats.store
    print(f"running   process {stats.pid}, up {stats.uptime_seconds} s")
    print(f"version   {stats.version}, build {stats.build[:16]}")
    print(f"address   unix:{path}")
    print(f"store     {store}")
    print(f"compiler  {compiler}")
    return 0


def _stop(_: argparse.Namespace) -> int:
    address = _settings.address()
    sockets = [address] if address else local.all_sockets(_settings.home())
    running = list(filter(local.is_listening, sockets))
    for path in running:
        print(f"stopped process {_stop_at(path)}")
    if not running:
        print(_absent())
    return 0


def _stats(options: argparse.Namespace) -> int:
    describe = _stats_json if options.json else _stats_table
    if not options.watch:
        print(describe(_fetch_stats(_find())))
        return 0
    clear = "\033[H\033[J" if sys.stdout.isatty() and not options.json else ""
    while True:
        try:
            print(clear + describe(_fetch_stats(_find())), flush=True)
        except Unavailable as error:
            print(f"{clear}sotd: {error}", file=sys.stderr)
        time.sleep(1)


def _entries(daemon: Path, *, with_values: bool) -> Iterator[service_pb2.CacheEntry]:
    request = service_pb2.ListCacheRequest(with_values=with_values).SerializeToString()
    with Call(local.connect(daemon), "ListCache", service_pb2.CacheEntry, _LONG_TIMEOUT) as call:
        yield from call.finish(request)


def _list(_: argparse.Namespace) -> int:
    with _store_keeper() as daemon:
        for entry in _entries(daemon, with_values=False):
            used = datetime.fromtimestamp(entry.used_micros // 1_000_000)
            print(f"{entry.shelf:<10}{entry.key[:8].hex()}{_size(entry.size):>10}  {used}")
    return 0


def _verify(_: argparse.Namespace) -> int:
    with _store_keeper() as daemon:
        report = _ask(daemon, "VerifyCache", service_pb2.CacheReport, _LONG_TIMEOUT)
    print(f"{report.entries} entries are sound")
    if report.damaged:
        print(f"{report.damaged} damaged entries or files were removed or set aside")
    return 1 if report.damaged else 0


def _clear(_: argparse.Namespace) -> int:
    with _store_keeper() as daemon:
        report = _ask(daemon, "ClearCache", service_pb2.CacheReport, _LONG_TIMEOUT)
    print(f"removed {report.entries} entries")
    return 0


def _export(options: argparse.Namespace) -> int:
    with _store_keeper() as daemon, open(options.file, "wb") as file:
        entries = _entries(daemon, with_values=True)
        count = archive.write(file, (entry.SerializeToString() for entry in entries))
    print(f"exported {count} entries")
    return 0


def _import(options: argparse.Namespace) -> int:
    with open(options.file, "rb") as file:
        try:
            for entry in archive.read(file):  # So that a broken file imports nothing.
                service_pb2.CacheEntry.FromString(entry)
        except DecodeError:
            raise ValueError(f"{options.file} is damaged") from None
        file.seek(0)
        with _store_keeper() as daemon:
            connection = local.connect(daemon)
            with Call(connection, "ImportCache", service_pb2.CacheReport, _LONG_TIMEOUT) as call:
                for entry in archive.read(file):
                    call.send(entry)
                (report,) = call.finish()
    print(f"imported {report.entries} entries")
    if report.damaged:
        print(f"refused {report.damaged} damaged entries")
    return 1 if report.damaged else 0


def _parser() -> argparse.ArgumentParser:
    def add(commands: Any, name: str, run: Any, summary: str) -> Any:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(run=run)
        return command

    parser = argparse.ArgumentParser(prog="sotd", description="Looks after the sotd daemon.")
    commands = parser.add_subparsers(dest="command", required=True)
    serve = add(commands, "serve", _serve, "become the daemon, in the foreground")
    serve.add_argument("--listen", metavar="ADDRESS", help="unix:PATH")
    serve.add_argument("--home", help="instead of SOTD_HOME")
    serve.epilog = "Other flags go to sotd-server; --helpshort lists them."
    add(commands, "status", _status, "say whether the daemon is up, and with what")
    add(commands, "stop", _stop, "drain and stop the daemon")
    stats = add(commands, "stats", _stats, "show the daemon's counters")
    stats.add_argument("--json", action="store_true", help="as one line of JSON")
    stats.add_argument("--watch", action="store_true", help="every second")

    cache = add(commands, "cache", None, "look after the store")
    actions = cache.add_subparsers(dest="action", required=True)
    add(actions, "list", _list, "show each entry's shelf, key, size and last use")
    add(actions, "verify", _verify, "check every entry, and remove the damaged ones")
    add(actions, "clear", _clear, "remove every entry")
    add(actions, "export", _export, "write every entry to a file").add_argument("file")
    trust = "add the entries of an export; workers will run its code, so it must be trusted"
    add(actions, "import", _import, trust).add_argument("file")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, flags = parser.parse_known_args(arguments)
    if flags and options.command != "serve":
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options.flags = flags
    try:
        return int(options.run(options))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DaemonError, OSError, ValueError) as error:
        print(f"sotd: {error}", file=sys.stderr)
        return 1
