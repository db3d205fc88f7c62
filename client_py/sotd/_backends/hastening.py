"""Tells the daemon what waiting for each native plan costs, so that it compiles the worst first."""

from __future__ import annotations

import contextlib
import time
import weakref
from collections.abc import Iterable

from sotd import _native
from sotd._daemon import dial
from sotd._daemon.errors import DaemonError
from sotd._telemetry import activity
from sotd._telemetry.times import Parts
from sotd.v1.service_pb2 import CompileRequest, HastenReply, HastenRequest

_INTERVAL = 0.15  # A little under that of the daemon's heartbeats, each of which is a chance.

_told = weakref.WeakKeyDictionary[_native.Graph, float]()  # Seconds on replay.
_told_at = 0.0


def tell(waiting: Iterable[tuple[_native.Graph, CompileRequest]]) -> None:
    global _told_at
    if time.monotonic() < _told_at + _INTERVAL:
        return
    _told_at = time.monotonic()
    news = HastenRequest()
    for graph, request in waiting:
        seconds = Parts(*graph.seconds).compiling
        # A worker that waits for its plans loses all of its time.
        if (more := seconds - _told.get(graph, 0) + _INTERVAL * activity.is_waiting()) > 0:
            news.graphs.add(client=request.client, digest=request.graph_digest, replay_seconds=more)
            _told[graph] = seconds
    if not news.graphs:
        return
    message = news.SerializeToString()
    with contextlib.suppress(DaemonError):  # The compilation itself will tell of any trouble.
        dial.converse(
            "Hasten", HastenReply, lambda call: list(call.finish(message)), in_background=True
        )
