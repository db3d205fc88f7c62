"""A captured function: what happens when none of its variants fits a call."""

from __future__ import annotations

import copy
import functools
import inspect
import sys
import warnings
import weakref
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from sotd import _interruptions, _lookup, _native, _settings
from sotd._counters import counters
from sotd._interruptions import FallbackError, FallbackWarning, GraphBreakError, Interruption

MAX_VARIANTS = 32  # Of one call form, or one resume point, of one captured function.

_live: weakref.WeakSet[StaticFunction] = weakref.WeakSet()


class StaticFunction(_native.Dispatcher):
    """Calls `function` through graphs that the daemon has made of it."""

    def __init__(self, function: Callable[..., Any], backend: str, allow_breaks: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._backend = backend
        self._allow_breaks = allow_breaks
        self._has_warned = False
        _live.add(self)

    def __reduce__(self) -> Any:
        # pickle finds a decorated function by its name, and a method through its Layer.
        if type(self.function) is FunctionType and _is_published(self):
            return self.function.__qualname__
        return StaticFunction, (self.function, self._backend, self._allow_breaks)

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        function = copy.deepcopy(self.function, memo)
        return StaticFunction(function, self._backend, self._allow_breaks)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def interruptions(self) -> list[Interruption]:
        """The breaks and fallbacks that this process has met in the function so far."""
        found = (v.interruption for known in self.variants.values() for v in _ours(known))
        return list(dict.fromkeys(filter(None, found)))

    def _miss(self, entry: Hashable, roots: tuple[Any, ...]) -> _native.Variant | None:
        known = self.variants.setdefault(entry, [])
        if len(known) >= MAX_VARIANTS:
            self._warn(f"has {MAX_VARIANTS} variants")
            return None
        try:
            variant = _lookup.find(entry, roots, self._backend, _ours(known))
        except _lookup.ClientError as error:
            self._warn(f"cannot be translated ({error})")
            known.append(_lookup.catch_all())
            return None
        if variant is not None:
            self._admit(variant)
            known.insert(0, variant)
        return variant

    def _admit(self, variant: _lookup.Variant) -> None:
        found = variant.interruption
        if found is None:
            return
        if not self._allow_breaks or _interruptions.is_forbidden(found, variant.frames):
            is_break = not (found.falls_back and self._allow_breaks)
            raise (GraphBreakError if is_break else FallbackError)(str(found))
        if not found.falls_back:
            counters.breaks.add((found.code, found.file, found.line, *variant.frames[-1]))

    def _fall_back(self, entry: Hashable, variant: _lookup.Variant | None) -> None:
        reason = variant and variant.interruption
        # A call that does not fit its parameters raises the same error under any setting.
        if reason and reason.code != "raises" and _settings.strict():
            raise FallbackError(str(reason))
        counters.fallbacks += 1

    def _warn(self, trouble: str) -> None:
        name = getattr(self, "__qualname__", "a function")
        message = f"sotd: {name} {trouble}; calls that fit no variant run eagerly"
        if _settings.strict():
            raise FallbackError(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, FallbackWarning, stacklevel=3)


def _ours(variants: list[_native.Variant]) -> list[_lookup.Variant]:
    return [variant for variant in variants if isinstance(variant, _lookup.Variant)]


def _is_published(captured: StaticFunction) -> bool:
    holder: Any = sys.modules.get(captured.function.__module__)
    for name in captured.function.__qualname__.split("."):
        holder = getattr(holder, name, None)
    return holder is captured


def reset() -> None:
    for function in list(_live):
        function.variants.clear()
