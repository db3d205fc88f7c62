"""sotd cache."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from google.protobuf.message import DecodeError

from sotd import _settings
from sotd._daemon import archive, control, dial, local
from sotd.cli.common import Commands, add_command, format_size
from sotd.v1.service_pb2 import CacheEntry, CacheReport, ListCacheRequest

_LONG_TIMEOUT = 600  # For work on the whole store.


def register(commands: Commands) -> None:
    cache = add_command(commands, "cache", None, "look after the store")
    actions = cache.add_subparsers(dest="action", required=True)
    add_command(
        actions, "list", _list, "show the shelf, key, size and last use of a tenant's entries"
    )
    add_command(actions, "verify", _verify, "check every entry, and remove the damaged ones")
    add_command(actions, "clear", _clear, "remove every entry, of every tenant that you may")
    add_command(actions, "export", _export, "write a tenant's entries to a file").add_argument(
        "file"
    )
    trust = "add the entries of an export; workers will run its code, so it must be trusted"
    add_command(actions, "import", _import, trust).add_argument("file")


@contextlib.contextmanager
def _store_keepers() -> Iterator[list[dial.Place]]:
    """The running daemons, or else a local one that lasts for this command alone."""
    if running := control.running():
        yield running
        return
    if _settings.addresses():
        raise control.absent()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "daemon.sock")
        # It does not know the cap of the store's own daemon, so it must evict nothing.
        launcher = local.launch(_settings.home(), path, f"--disk_mb={2**32 - 1}")
        local.await_launch(launcher, _LONG_TIMEOUT)
        try:
            yield [path]
        finally:
            control.stop(path)


def _entries(daemon: dial.Place, *, with_values: bool) -> Iterator[CacheEntry]:
    request = ListCacheRequest(with_values=with_values).SerializeToString()
    with dial.call(daemon, "ListCache", CacheEntry, _LONG_TIMEOUT) as call:
        yield from call.finish(request)
    stats = control.stats(daemon)
    if others := ", ".join(name for name in stats.tenants if name != stats.tenant):
        print(f"sotd: this is tenant {stats.tenant}; SOTD_TENANT chooses {others}", file=sys.stderr)


def _ask_all(method: str) -> CacheReport:
    with _store_keepers() as daemons:
        reports = [control.ask(daemon, method, CacheReport, _LONG_TIMEOUT) for daemon in daemons]
    return CacheReport(
        entries=sum(report.entries for report in reports),
        damaged=sum(report.damaged for report in reports),
    )


def _list(_: argparse.Namespace) -> int:
    with _store_keepers() as daemons:
        for entry in _entries(daemons[0], with_values=False):
            used = datetime.fromtimestamp(entry.used_micros // 1_000_000)
            print(f"{entry.shelf:<10}{entry.key[:8].hex()}{format_size(entry.size):>10}  {used}")
    return 0


def _verify(_: argparse.Namespace) -> int:
    report = _ask_all("VerifyCache")
    print(f"{report.entries} entries are sound")
    if report.damaged:
        print(f"{report.damaged} damaged entries or files were removed or set aside")
    return 1 if report.damaged else 0


def _clear(_: argparse.Namespace) -> int:
    print(f"removed {_ask_all('ClearCache').entries} entries")
    return 0


def _export(options: argparse.Namespace) -> int:
    with _store_keepers() as daemons:
        entries = (entry.SerializeToString() for entry in _entries(daemons[0], with_values=True))
        count = archive.write(options.file, entries)
    print(f"exported {count} entries")
    return 0


def _import(options: argparse.Namespace) -> int:
    with open(options.file, "rb") as file:
        try:
            for entry in archive.read(file):  # So that a broken file imports nothing.
                CacheEntry.FromString(entry)
        except DecodeError:
            raise ValueError(f"{options.file} is damaged") from None
        file.seek(0)
        with (
            _store_keepers() as daemons,
            dial.call(daemons[0], "ImportCache", CacheReport, _LONG_TIMEOUT) as call,
        ):
            for entry in archive.read(file):
                call.send(entry)
            (report,) = call.finish()
    print(f"imported {report.entries} entries")
    if report.damaged:
        print(f"refused {report.damaged} damaged entries")
    return 1 if report.damaged else 0
