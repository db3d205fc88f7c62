"""The variants of a captured function, and what happens when none of them fits a call."""

from __future__ import annotations

import dataclasses
import functools
import time
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from types import CodeType
from typing import Any

from sotd import _builtins, _daemon, _leaves, _settings, _signals
from sotd._backends import graphs
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture import interruptions, lookup
from sotd._capture.interruptions import (
    FallbackError,
    FallbackWarning,
    GraphBreakError,
    Interruption,
)
from sotd._capture.options import Options
from sotd._capture.records import observation
from sotd._capture.variant import Variant, add_once, catch_all
from sotd._telemetry import activity, log
from sotd._telemetry.counting import counters

MAX_VARIANTS = 32  # Of one call form, or one resume point, of one captured function.
# A mock is soon gone again, and a warning would call it. So one comes only after this many misses.
_QUIET_MISSES = 100
# What a program can ask for: by SOTD_STRICT=1, an option of `to_static`, or a filter of warnings.
_REQUESTED_ERRORS = GraphBreakError, FallbackError, _daemon.DaemonError, Warning

_live: weakref.WeakSet[VariantTable] = weakref.WeakSet()


class VariantTable:
    """`capture_block(options, block)` captures a block that the function gives to `recompute`."""

    def __init__(
        self,
        name: str,
        code: CodeType | None,
        options: Options,
        capture_block: Callable[[Options, Any], Any],
    ) -> None:
        self.name = name
        self.code = code
        self.options = options
        self.variants: dict[Hashable, list[Variant]] = {}
        self.fallbacks = 0
        self.unbound: Any = None  # The `__func__` of a captured method, once somebody has read it.
        self._capture_block = capture_block
        self._misjudgements: Counter[Hashable] = Counter()  # See v1.Entry.
        self._has_warned = False
        self._skipped_misses = 0
        _live.add(self)

    def interruptions(self) -> list[Interruption]:
        found = (v.interruption for known in self.variants.values() for v in known)
        return list(dict.fromkeys(each for each in found if each and not each.is_warm_up))

    def miss(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
        if replaced := _builtins.replaced():
            self._skipped_misses += 1
            if self._skipped_misses == _QUIET_MISSES:
                self._warn(f"cannot be translated while the built-in {replaced[0]} is replaced")
            return None
        try:
            return self._translate(key, roots)
        except _REQUESTED_ERRORS:
            raise
        except Exception as error:
            _signals.pass_on(error)
            cause = (
                str(error)
                if type(error) is lookup.ClientError
                else f"{type(error).__name__}: {error}"
            )
        self._warn(f"cannot be translated ({cause})", is_own_fault=True)
        self.variants.setdefault(key, []).append(catch_all())
        return None

    def _translate(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
        observation.stop_watching()
        known = self.variants.setdefault(key, [])
        if len(known) >= MAX_VARIANTS:
            if not self._has_warned:
                self._warn(f"has {MAX_VARIANTS} variants, {_why_so_many(known)}")
            return None
        without_spec = dataclasses.replace(self.options, input_spec=None)
        blocks = functools.partial(self._capture_block, without_spec)
        started = time.perf_counter()
        with (
            activity.profiled(f"translate {self.name}"),
            activity.waiting_for(f"the translation of {self.name}"),
        ):
            variant = lookup.find(
                key, roots, self.options, self.variants, self.name, blocks, self._misjudgements[key]
            )
        if variant is not None:
            self._admit(variant)
            variant = add_once(variant, known)
            if any(each.is_of_calls for each in observation.recordings):
                graphs.wait()  # So that the report times the plan that a long job would run.
            variant.history.all_seconds = time.perf_counter() - started
        return variant

    def _admit(self, variant: Variant) -> None:
        found = variant.interruption
        if found is None or found.is_warm_up:
            return
        is_forbidden = self.options.is_marked and interruptions.is_forbidden(found, variant.frames)
        if (is_forbidden or not self.options.allow_breaks) and not found.is_chosen:
            is_break = not (found.falls_back and self.options.allow_breaks)
            raise (GraphBreakError if is_break else FallbackError)(str(found))
        if not found.falls_back:
            counters.breaks.add((found.code, found.file, found.line, *variant.frames[-1]))
        elif found.code == "budget" and not _settings.strict():
            self._warn(f"is too large to translate ({found})")

    def fall_back(self, key: Hashable, variant: Variant | None) -> None:
        if _leaves._take_surprise():  # It could happen in every call, and breaks cost less.
            self._misjudgements[key] += 1
            self.variants.pop(key, None)
        reason = variant and variant.interruption
        if reason and reason.is_warm_up:
            observation.stop_watching()
            return
        # A call that does not fit its parameters raises the same error under any setting.
        is_fault = reason and reason.code != "raises" and self.options.is_marked
        if is_fault and not _builtins.replaced() and _settings.strict():
            raise FallbackError(str(reason))
        counters.fallbacks += 1
        self.fallbacks += 1
        observation.note_fallback(self, variant)

    def _warn(self, trouble: str, *, is_own_fault: bool = False) -> None:
        message = f"sotd: {self.name} {trouble}; calls that fit no variant run eagerly"
        if _settings.strict() and (self.options.is_marked or is_own_fault):
            raise FallbackError(message)
        if not self.options.is_marked:
            log.info(f"{self.name} {trouble}")
        elif not self._has_warned:
            self._has_warned = True
            warnings.warn(message, FallbackWarning, stacklevel=4)


def _why_so_many(variants: list[Variant]) -> str:
    """Names the guard that failed most often, with the latest values that it saw."""
    mismatches = [found for variant in variants if (found := variant.history.mismatch)]
    guards = [mismatch.guard for mismatch in mismatches]
    worst = max(mismatches, key=lambda mismatch: guards.count(mismatch.guard), default=None)
    return f"since a guard keeps failing: {worst}" if worst else "which is the limit"


def tables() -> list[VariantTable]:
    return list(_live)


def reset() -> None:
    for table in list(_live):
        table.variants.clear()
        table.fallbacks = 0
        table._misjudgements.clear()
