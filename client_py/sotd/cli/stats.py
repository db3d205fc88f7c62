"""sotd stats."""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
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
    sections = (
        _summary(stats),
        _caches(stats),
        _latencies(stats),
        _ranking("top breaks, by variants served", stats.top_breaks),
        _ranking("most retranslated, by translations", stats.top_retranslated),
        _whole_daemon(stats),
    )
    return "\n\n".join(filter(None, ("\n".join(map(str.rstrip, section)) for section in sections)))


def _by_name(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()) if count)


def _summary(stats: service_pb2.StatsReply) -> Iterator[str]:
    yield f"process {stats.pid}, up {stats.uptime_seconds} s, tenant {stats.tenant}"
    yield f"workers  {stats.workers} in the last five minutes, {stats.streams} calls under way"
    yield (
        f"work     {stats.translations} translations, {stats.compilations} compilations "
        f"({stats.pending_compilations} pending, {stats.failed_compilations} failed)"
    )
    yield (
        f"saved    {stats.shared_translations} translations and {stats.shared_compilations} "
        f"compilations by single flight; {stats.saved_compile_seconds:.1f} s of compiling in all"
    )
    yield f"errors   {_by_name(stats.errors) or 'none'}"


def _caches(stats: service_pb2.StatsReply) -> Iterator[str]:
    row = "{:<12}{:>9}{:>9}{:>9}{:>10}{:>11}  {}".format
    yield row("cache", "hits", "misses", "entries", "size", "evictions", "causes of misses")
    for name in _CACHES:
        cache = stats.caches[name]
        size, causes = format_size(cache.bytes), _by_name(cache.miss_causes)
        yield row(name, cache.hits, cache.misses, cache.entries, size, cache.evictions, causes)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _quantile(times: service_pb2.Histogram, share: float) -> str:
    for bound, count in zip(times.bounds, itertools.accumulate(times.counts), strict=False):
        if count >= share * times.count:
            return f"< {_duration(bound)}"
    return f"> {_duration(times.bounds[-1])}"


def _latencies(stats: service_pb2.StatsReply) -> Iterator[str]:
    row = "{:<12}{:>9}{:>11}{:>10}{:>10}".format
    yield row("latency", "count", "mean", "p50", "p99")
    for name in ("translation", "compilation", "queue"):
        times = getattr(stats, f"{name}_seconds")
        if times.count:
            mean = _duration(times.sum / times.count)
            yield row(name, times.count, mean, _quantile(times, 0.5), _quantile(times, 0.99))
        else:
            yield row(name, 0, "-", "-", "-")


def _ranking(title: str, ranking: Sequence[service_pb2.Ranked]) -> Iterator[str]:
    if ranking:
        yield title
        yield from (f"{ranked.count:>7}  {ranked.name}" for ranked in ranking)


def _whole_daemon(stats: service_pb2.StatsReply) -> Iterator[str]:
    if not stats.tenants:
        return
    if len(stats.tenants) > 1:
        yield f"tenants  {', '.join(stats.tenants)} (choose with SOTD_TENANT)"
    yield f"denied   {_by_name(stats.denials) or 'none'}"
    yield f"damaged  {stats.damaged_entries} entries"
    if (remote := stats.remote).address:
        yield (
            f"remote   {remote.hits} hits, {remote.misses} misses, {remote.rejected} rejected, "
            f"{remote.errors} errors"
        )
