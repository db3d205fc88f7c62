"""A captured function: what happens when none of its variants fits a call."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import sys
import warnings
import weakref
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from sotd import _builtins, _daemon, _native, _settings, _signals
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
from sotd._telemetry import activity
from sotd._telemetry.counting import counters
from sotd._values import digests

MAX_VARIANTS = 32  # Of one call form, or one resume point, of one captured function.
# A mock is soon gone again, and a warning would call it. So one comes only after this many misses.
_QUIET_MISSES = 100
# What a program can ask for: by SOTD_STRICT=1, an option of `to_static`, or a filter of warnings.
_REQUESTED_ERRORS = GraphBreakError, FallbackError, _daemon.DaemonError, Warning
# The wrapper keeps these. Any other attribute that is set on it goes to the function.
_OWN_ATTRIBUTES = frozenset(
    {"__class__", "_variants", "_options", "_has_warned", "_skipped_misses"}
    | {*functools.WRAPPER_ASSIGNMENTS}
    | {"_training", "_decorator_name"}  # Paddle's.
)
# The wrapper answers for these, unless the function has an attribute of that name.
_SHOWN_ATTRIBUTES = frozenset({"function", "variants", "interruptions"})

_live: weakref.WeakValueDictionary[int, StaticFunction] = weakref.WeakValueDictionary()
# Blocks are often closures that are made anew in each call, so they go by their code or class.
_blocks: weakref.WeakKeyDictionary[Any, dict[Options, StaticFunction]] = weakref.WeakKeyDictionary()


class StaticFunction(_native.Dispatcher):
    """Calls `function` through graphs that the daemon has made of it, and has its attributes."""

    __qualname__: str
    _variants: dict[Hashable, list[Variant]]
    _options: Options
    _has_warned = False
    _skipped_misses = 0

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        functools.update_wrapper(self, function, updated=())
        self._options = options
        _live[id(self)] = self

    def __getattr__(self, name: str) -> Any:
        """With the attributes of a function or method, `inspect` takes it for one."""
        function = self._function
        if name == "__wrapped__":
            return function
        if name == "__signature__" and type(function) is MethodType:
            raise AttributeError(name)  # That of its function would count `self`.
        if name == "__signature__" and type(function) is not FunctionType:
            return inspect.signature(function)
        if name in _SHOWN_ATTRIBUTES and not hasattr(function, name):
            return getattr(self, f"_{name}")
        return getattr(function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "__wrapped__" and value is self._function:
            return  # It says so already, and a Layer's method must name its own.
        if self._keeps(name):
            object.__setattr__(self, name, value)
        else:
            setattr(self._function, name, value)

    def __delattr__(self, name: str) -> None:
        if self._keeps(name):
            object.__delattr__(self, name)
        else:
            delattr(self._function, name)

    def __dir__(self) -> list[str]:
        return list({*dir(type(self)), *_SHOWN_ATTRIBUTES, *dir(self._function)})

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return self._function.__dict__

    def _keeps(self, name: str) -> bool:
        """A method takes no attributes, but Paddle sets some on whatever it has captured."""
        return name in _OWN_ATTRIBUTES or type(self._function) in (MethodType, BuiltinFunctionType)

    def __repr__(self) -> str:
        return f"<captured {self._name}>"

    # Like a bound method, that of a Layer is a new object at each lookup.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StaticFunction):
            return NotImplemented
        return self._variants is other._variants and self._function == other._function

    def __hash__(self) -> int:
        return id(self._options)

    def __reduce__(self) -> Any:
        # pickle finds a decorated function by its name, and a method through its Layer.
        if type(self._function) is FunctionType and _is_published(self):
            return self._function.__qualname__
        return capture, (self._function, self._options)

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        return capture(copy.deepcopy(self._function, memo), self._options)

    @property
    def _name(self) -> str:
        return str(getattr(self, "__qualname__", type(self._function).__qualname__))

    @property
    def _interruptions(self) -> list[Interruption]:
        """The breaks and fallbacks that this process has met in the function so far."""
        found = (v.interruption for known in self._variants.values() for v in known)
        return list(dict.fromkeys(filter(None, found)))

    def _miss(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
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
        self._warn(f"cannot be translated ({cause})")
        self._variants.setdefault(key, []).append(catch_all())
        return None

    def _translate(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
        if type(self) is StaticFunction and "paddle" in sys.modules:
            self.__class__ = _class_under_paddle()  # It was decorated before Paddle came.
        observation.stop_watching()
        known = self._variants.setdefault(key, [])
        if len(known) >= MAX_VARIANTS:
            if not self._has_warned:
                self._warn(f"has {MAX_VARIANTS} variants, {_why_so_many(known)}")
            return None
        without_spec = dataclasses.replace(self._options, input_spec=None)
        blocks = functools.partial(_capture_block, without_spec)
        with (
            activity.profiled(f"translate {self._name}"),
            activity.waiting_for(f"the translation of {self._name}"),
        ):
            variant = lookup.find(key, roots, self._options, self._variants, self._name, blocks)
        if variant is not None:
            self._admit(variant)
            variant = add_once(variant, known)
            if observation.recordings:
                graphs.wait()  # So that the report times the plan that a long job would run.
        return variant

    def _admit(self, variant: Variant) -> None:
        found = variant.interruption
        if found is None:
            return
        if not self._options.allow_breaks or interruptions.is_forbidden(found, variant.frames):
            is_break = not (found.falls_back and self._options.allow_breaks)
            raise (GraphBreakError if is_break else FallbackError)(str(found))
        if not found.falls_back:
            counters.breaks.add((found.code, found.file, found.line, *variant.frames[-1]))
        elif found.code == "budget" and not _settings.strict():
            self._warn(f"is too large to translate ({found})")

    def _fall_back(self, key: Hashable, variant: Variant | None) -> None:
        reason = variant and variant.interruption
        # A call that does not fit its parameters raises the same error under any setting.
        if reason and reason.code != "raises" and not _builtins.replaced() and _settings.strict():
            raise FallbackError(str(reason))
        counters.fallbacks += 1
        observation.note_fallback(self, variant)

    def _observe(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            return self._dispatch(positional, keywords, observation.ObservedCall(self).run)
        finally:
            observation.stop_watching()

    def _warn(self, trouble: str) -> None:
        message = f"sotd: {self._name} {trouble}; calls that fit no variant run eagerly"
        if _settings.strict():
            raise FallbackError(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, FallbackWarning, stacklevel=3)


def capture(function: Callable[..., Any], options: Options) -> StaticFunction:
    """It replaces any capture that `function` is."""
    if isinstance(function, StaticFunction):
        function = function._function
    if "paddle" in sys.modules:  # sotd also works on plain Python.
        from sotd._capture import jit

        return _class_under_paddle()(jit.plain_function(function), options)
    return StaticFunction(function, options)


@functools.cache
def _class_under_paddle() -> type[StaticFunction]:
    """Both imports need Paddle, which `import sotd` must not load."""
    from paddle.jit.dy2static.program_translator import StaticFunction as PaddlesStaticFunction

    from sotd._capture import jit

    class CapturedStaticFunction(jit.Exportable, StaticFunction, PaddlesStaticFunction):  # type: ignore[misc]
        """The class of a captured function changes to this one, so it has no state of its own."""

    return CapturedStaticFunction


def _capture_block(options: Options, block: Any) -> StaticFunction:
    """For a block that is given to `recompute`."""
    code = digests.code_of(block)
    known = _blocks.setdefault(code or type(block), {})
    if options not in known:
        known[options] = captured = StaticFunction(_call, options)
        captured.__qualname__ = f"recomputed {code.co_name if code else type(block).__name__}"
    return known[options]


def _call(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return block(*args, **kwargs)


def _why_so_many(variants: list[Variant]) -> str:
    """Names the guard that failed most often, with the latest values that it saw."""
    mismatches = [found for variant in variants if (found := variant.history.mismatch)]
    guards = [mismatch.guard for mismatch in mismatches]
    worst = max(mismatches, key=lambda mismatch: guards.count(mismatch.guard), default=None)
    return f"since a guard keeps failing: {worst}" if worst else "which is the limit"


def _is_published(captured: StaticFunction) -> bool:
    holder: Any = sys.modules.get(captured._function.__module__)
    for name in captured._function.__qualname__.split("."):
        holder = getattr(holder, name, None)
    return holder is captured


def reset() -> None:
    for function in list(_live.values()):
        function._variants.clear()
