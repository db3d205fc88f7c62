"""One translation, installed, with what is known of it."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from types import CodeType

from sotd import _native
from sotd._capture.entries import Entry
from sotd._capture.interruptions import Interruption
from sotd.v1 import facts_pb2, translation_pb2

_adding = threading.RLock()  # A signal handler may call a captured function.
_numbers = itertools.count()


@dataclass(frozen=True)
class Mismatch:
    guard: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.guard} was {self.old}, and is {self.new}"


class History:
    """How a variant came to this process."""

    def __init__(
        self, entry: Entry | None = None, seconds: float = 0, was_cached: bool = False
    ) -> None:
        self.number = next(_numbers)  # Later ones have higher.
        self.entry = entry
        self.seconds = seconds  # That the call waited for it.
        self.was_cached = was_cached
        self.all_seconds = seconds  # With its loading, and any wait for its compilation.
        self.caller = ("", 0)  # The innermost file and line of the user's, when it came.
        self.input_names: Sequence[str] = ()  # Once somebody has looked on.
        self.mismatch: Mismatch | None = None  # Why no earlier variant would do.


class Variant(_native.Variant):
    digest = b""
    guards: _native.Guards
    graph: _native.Runner | None = None
    graph_digest = b""
    precision = "float32"  # As it was asked for.
    script: CodeType | None = None
    history = History()
    # The rest is for one that is interrupted.
    interruption: Interruption | None = None
    frames: Sequence[tuple[CodeType, int]] = ()  # Outermost first.
    resume_points: Sequence[bytes] = ()
    sizes: Sequence[int] = ()  # Of its symbolic axes, in the call that it came for.

    serialized = b""  # Parsed, its message takes six times the memory, and few readers need it.

    @property
    def message(self) -> translation_pb2.Variant:
        message: translation_pb2.Variant = translation_pb2.Variant.FromString(self.serialized)
        return message


def catch_all() -> Variant:
    """Fits every call, and leaves it to the interpreter."""
    guards = _native.Guards(facts_pb2.Guards(), ())
    variant = Variant(guards, None, (), None, (), False)
    variant.guards = guards
    return variant


def add_once(variant: Variant, known: list[Variant]) -> Variant:
    """Puts it first, or gives the copy that another thread has put there."""
    with _adding:
        for other in known:
            if other.digest == variant.digest:
                return other
        known.insert(0, variant)
    return variant


def _renew_lock() -> None:
    global _adding
    _adding = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)  # The thread that held it is not there.
