"""sotd stats."""

import argparse
import json
import sys
import time
from typing import Any

from sotd._daemon import control
from sotd._daemon.errors import Unavailable
from sotd.cli.common import Commands, add_command, format_size
from sotd.v1 import service_pb2

_CACHES = ("frame", "resume", "sir")


def register(commands: Commands) -> None:
    stats = add_command(commands, "stats", _stats, "show the daemon's counters")
    stats.add_argument("--json", action="store_true", help="as one line of JSON")
    stats.add_argument("--watch", action="store_true", help="every second")


def _stats(options: argparse.Namespace) -> int:
    describe = _json if options.json else _table
    if not options.watch:
        print(describe(control.first_answer()[1]))
        return 0
    clear = "\033[H\033[J" if sys.stdout.isatty() and not options.json else ""
    while True:
        try:
            print(clear + describe(control.first_answer()[1]), flush=True)
        except Unavailable as error:
            print(f"{clear}sotd: {error}", file=sys.stderr)
        time.sleep(1)


def _plain(value: Any) -> Any:
    """Protobuf's own JSON would leave out zeros and quote large numbers."""
    if hasattr(value, "DESCRIPTOR"):
        return {field.name: getattr(value, field.name) for field in value.DESCRIPTOR.fields}
    return dict(sorted(value.items())) if hasattr(value, "items") else list(value)


def _json(stats: service_pb2.StatsReply) -> str:
    return json.dumps(stats, default=_plain)


def _table(stats: service_pb2.StatsReply) -> str:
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
        lines.append(f"{name:<8}{counts}{format_size(cache.bytes):>10}")
    return "\n".join(lines)
