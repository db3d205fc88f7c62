"""One translation, installed, with what is known of it."""

from __future__ import annotations

from collections.abc import Sequence
from types import CodeType

from sotd import _native
from sotd._capture.interruptions import Interruption
from sotd._diagnostics.history import History
from sotd.v1 import facts_pb2, translation_pb2


class Variant(_native.Variant):
    digest = b""
    message = translation_pb2.Variant()
    guards: _native.Guards
    graph: _native.Runner | None = None
    script: CodeType | None = None
    history = History()
    sizes: frozenset[int] = frozenset()  # Of its symbolic axes, in the call that it came for.
    interruption: Interruption | None = None
    frames: Sequence[tuple[CodeType, int]] = ()  # Where it is interrupted, outermost first.

    def breaks_at(self, point: bytes) -> bool:
        return any(code.point == point for code in self.message.resume_code)


def catch_all() -> Variant:
    """Fits every call, and leaves it to the interpreter."""
    return Variant(_native.Guards(facts_pb2.Guards(), ()), None, (), None, ())
