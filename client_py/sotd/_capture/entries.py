"""Where a variant starts: at a call of some form, or at the frames that a break has left."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

from sotd._values import digests
from sotd.v1 import translation_pb2


class Call(NamedTuple):
    """Its roots are the callee and then the arguments."""

    positional_count: int
    keywords: tuple[str, ...]


class Continuation(NamedTuple):
    """Its roots are each frame's function, code and values."""

    points: tuple[bytes, ...]  # ResumePoints, outermost first.


Entry = Call | Continuation


def parse(key: Hashable) -> Entry:
    """From the key under which the native dispatcher keeps the entry's variants."""
    parts: tuple[Any, ...] = key if isinstance(key, tuple) else (key,)
    return Continuation(parts) if isinstance(parts[0], bytes) else Call(parts[0], parts[1:])


def message_of(entry: Entry, roots: tuple[Any, ...]) -> translation_pb2.Entry:
    """Only what tells one function from another, which is cheap."""
    message = translation_pb2.Entry()
    if isinstance(entry, Continuation):
        message.continuation.points.extend(entry.points)
    else:
        message.call.positional_count = entry.positional_count
        message.call.keywords.extend(entry.keywords)
        message.call.code_digest = digests.digest_of_callee(roots[0])
    return message


def interpreted_code() -> list[bytes]:
    """The digests of what `paddle.jit.marker.force_dynamic` has marked."""
    marks = sys.modules.get("paddle.jit.sot.utils.paddle_api_config")
    if marks is None:
        return []
    forwards = (layer.forward for layer in marks.break_graph_layer_classes)
    return sorted(map(digests.digest_of_callee, (*marks.break_graph_functions, *forwards)))
