"""A captured function: what happens when none of its variants fits a call."""

from __future__ import annotations

import copy
import functools
import sys
import warnings
import weakref
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from sotd import (
    _constants,
    _daemon,
    _interruptions,
    _native,
    _plans,
    _portable,
    _resume,
    _settings,
)
from sotd._counters import counters
from sotd._describe import Describer
from sotd._interruptions import FallbackError, FallbackWarning, GraphBreakError, Interruption
from sotd.v1 import translation_pb2

MAX_VARIANTS = 32  # Of one call form, or one resume point, of one captured function.

_SCRIPT_ORIGIN = compile("", "<sotd>", "exec")
_live: weakref.WeakSet[StaticFunction] = weakref.WeakSet()


class _Variant(_native.Variant):
    digest: bytes
    interruption: Interruption | None = None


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
    def interruptions(self) -> list[Interruption]:
        """The breaks and fallbacks that this process has met in the function so far."""
        found = (v.interruption for known in self.variants.values() for v in _ours(known))
        return list(dict.fromkeys(filter(None, found)))

    def _miss(self, entry: Hashable, roots: tuple[Any, ...]) -> _native.Variant | None:
        known = self.variants.setdefault(entry, [])
        if len(known) >= MAX_VARIANTS:
            self._give_up()
            return None
        if "paddle" in sys.modules:
            _plans.target()  # Loads the shim, which makes guards on tensors quick.
        lookup = _Lookup(roots)
        try:
            served = _daemon.translate(
                _entry_message(entry, roots),
                backend=self._backend,
                held=[variant.digest for variant in _ours(known)],
                fits=lookup.fits,
                answer=lookup.describer.answer,
            )
            if served is None or not lookup.fits(served.variant):
                if served is not None and _settings.strict():
                    raise FallbackError("a new variant fails its own guards")
                return None
            variant = self._install(served, lookup)
        finally:
            lookup.close()
        known.insert(0, variant)
        return variant

    def _install(self, served: _daemon.Served, lookup: _Lookup) -> _Variant:
        message = served.variant
        script = None
        if message.HasField("code"):
            script = FunctionType(_constants.build_code(message.code, _SCRIPT_ORIGIN), {})
        _resume.receive(message.resume_code)
        variant = _Variant(
            lookup.guards, served.graph, message.graph_inputs, script, message.code_inputs
        )
        variant.digest = served.digest
        if message.HasField("interruption"):
            frames = _interruptions.frames_of(message, lookup.values)
            found = variant.interruption = _interruptions.locate(message, frames)
            if not self._allow_breaks or _interruptions.is_forbidden(found, frames):
                is_break = not (found.falls_back and self._allow_breaks)
                raise (GraphBreakError if is_break else FallbackError)(str(found))
            if not found.falls_back:
                counters.breaks.add((found.code, found.file, found.line, *frames[-1]))
        return variant

    def _fall_back(self, entry: Hashable, variant: _Variant | None) -> None:
        reason = variant and variant.interruption
        if reason and _settings.strict():
            raise FallbackError(str(reason))
        counters.fallbacks += 1

    def _give_up(self) -> None:
        name = getattr(self, "__qualname__", "a function")
        message = f"sotd: {name} has {MAX_VARIANTS} variants; calls that fit none run eagerly"
        if _settings.strict():
            raise FallbackError(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, FallbackWarning, stacklevel=3)


class _Lookup:
    """One miss. Until `close` it holds the user's objects, which must not outlive their call."""

    def __init__(self, roots: tuple[Any, ...]) -> None:
        self._roots = roots
        self._fitting: translation_pb2.Variant | None = None
        self.describer = Describer(roots)

    def fits(self, variant: translation_pb2.Variant) -> bool:
        if variant is not self._fitting:
            try:
                constants = tuple(map(_constants.decode, variant.guards.constants))
            except LookupError:  # It needs a module that this process has not loaded.
                return False
            guards = _native.Guards(variant.guards, constants)
            values = guards.check(self._roots)
            if values is None:
                return False
            self._fitting, self.guards, self.values = variant, guards, values
        return True

    def close(self) -> None:
        self.describer.close()
        vars(self).clear()


def _ours(variants: list[_native.Variant]) -> list[_Variant]:
    return [variant for variant in variants if isinstance(variant, _Variant)]


def _is_published(captured: StaticFunction) -> bool:
    holder: Any = sys.modules.get(captured.function.__module__)
    for name in captured.function.__qualname__.split("."):
        holder = getattr(holder, name, None)
    return holder is captured


def _entry_message(entry: Any, roots: tuple[Any, ...]) -> translation_pb2.Entry:
    message = translation_pb2.Entry(structure_digest=_portable.structure_digest(roots))
    count, *keywords = entry if isinstance(entry, tuple) else (entry,)
    if isinstance(count, bytes):
        message.continuation.points.extend(entry)
        return message
    message.call.positional_count = count
    message.call.keywords.extend(keywords)
    message.call.code_digest = _portable.digest_of_callee(roots[0])
    return message


def reset() -> None:
    for function in list(_live):
        function.variants.clear()
