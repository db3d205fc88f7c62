"""The captured twin of an intercepted method, with a record of what it has cost."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from sotd import _native
from sotd._backends import graphs
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture import entries, static_function
from sotd._capture.options import Options, parse_options
from sotd._capture.records import observation
from sotd._capture.unmarked import subjects
from sotd._capture.variant import Variant
from sotd._values import digests

_FREE_VARIANTS = 6  # Of one entry: for training and evaluation, as more sizes become symbols.
_FREE_ENTRIES = 48  # Each break adds one.


class Judge(Protocol):
    """Decides whether the candidate stays."""

    is_loop: bool
    is_measuring: bool

    def can_afford(self, variant_count: int, seconds: float) -> bool: ...
    def hear_of_fallback(self, cause: str) -> None: ...


class Candidate(_native.Dispatcher):
    def __init__(
        self, method: Callable[..., Any], name: str, body: Any, marked: Options | None, judge: Judge
    ) -> None:
        """`body` is the function that reports show. `marked` are the options of a mark in it."""
        options = dataclasses.replace(
            marked or parse_options(), is_marked=False, allow_breaks=True, input_spec=None
        )
        self._table = static_function.new_table(name, digests.code_of(body), options)
        self._variants = self._table.variants
        self._is_marked = False
        self._judge = judge
        self._refusal = ""  # Why the latest miss got no variant, unless the daemon was the cause.
        self._is_unreported = True
        self.seconds = 0.0  # That calls have waited for translations.
        self.requests = 0  # To the daemon,
        self.is_unserved = False  # and whether the latest was in vain.

    def _held(self) -> list[Variant]:
        return [variant for known in list(self._variants.values()) for variant in known]

    def is_compiling(self) -> bool:
        return any(graphs.is_compiling(variant.graph) for variant in self._held())

    def is_compiled(self) -> bool:
        """Whether it may round otherwise than the plain call."""
        ready = [variant.graph for variant in self._held() if variant.graph is not None]
        return any(observation.backend_of(graph) != "replay" for graph in ready)

    def _miss(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
        self._refusal = self._obstacle(key, roots)
        if self._refusal or not subjects.is_eager():
            return None
        started = time.perf_counter()
        variant = self._table.miss(key, roots)
        self.seconds += time.perf_counter() - started
        self.requests += 1
        self.is_unserved = variant is None
        self._is_unreported = True
        return variant

    def _obstacle(self, key: Hashable, roots: tuple[Any, ...]) -> str:
        if churn := self._churn(key):
            return churn
        is_call = isinstance(entries.parse(key), entries.Call)
        return subjects.obstacle(roots[1], self._judge.is_loop) if is_call else ""

    def _churn(self, key: Hashable) -> str:
        known = self._variants.get(key, [])
        is_free = len(known) < _FREE_VARIANTS and len(self._variants) < _FREE_ENTRIES
        if is_free or self._judge.can_afford(len(self._held()), self.seconds):
            return ""
        if known and (mismatch := known[0].history.mismatch):
            return f"a guard keeps failing: {mismatch}"
        return "it needs too many variants"

    def _fall_back(self, key: Hashable, variant: Variant | None) -> None:
        if not subjects.is_eager():
            return
        self._table.fall_back(key, variant)
        if variant is None:
            if self._refusal:
                self._judge.hear_of_fallback(self._refusal)
        elif isinstance(entries.parse(key), entries.Call):  # What follows a break may be little.
            stop = variant.interruption
            if stop is None or not stop.is_warm_up:
                cause = f"it falls back at {stop}" if stop else "it cannot be translated"
                self._judge.hear_of_fallback(cause)

    def _observe(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        observer = observation.ObservedCall(self._table).run
        # Observing slows a call down, and must not tip the verdict.
        if self._judge.is_measuring and not self._is_unreported:
            return self._dispatch(positional, keywords, None)
        self._is_unreported = False
        try:
            return self._dispatch(positional, keywords, observer)
        finally:
            observation.stop_watching()
