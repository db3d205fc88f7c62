"""A captured function, as the program sees it."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any, cast

from sotd import _native
from sotd._backends.derivatives import reruns
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.interruptions import Interruption
from sotd._capture.options import Options, parse_options
from sotd._capture.own_state import plain_of, table_of
from sotd._capture.records import observation
from sotd._capture.variant import Variant
from sotd._capture.variant_table import VariantTable
from sotd._values import digests

_SET_BY_PADDLE = frozenset({"_training", "_decorator_name"})

# Blocks are often closures that are made anew in each call, so they go by their code or class.
_blocks: weakref.WeakKeyDictionary[Any, dict[Options, StaticFunction]] = weakref.WeakKeyDictionary()


class StaticFunction(_native.Dispatcher):
    """Calls `function` through graphs that the daemon has made of it, and passes for it."""

    def __new__(cls, function: Callable[..., Any], table: Any) -> Any:
        if type(table) is not VariantTable:  # As `weakref.WeakMethod` calls the type of a method.
            return MethodType(function, table)
        return super().__new__(cls, function)

    def __init__(self, function: Callable[..., Any], table: VariantTable) -> None:
        functools.update_wrapper(self, function, updated=())
        object.__setattr__(self, "_table", table)
        object.__setattr__(self, "_variants", table.variants)
        object.__setattr__(self, "_is_marked", table.options.is_marked)
        if type(function) is FunctionType and _are_layers_intercepted():
            object.__setattr__(self, "_interceptor", _native.Interceptor(function))

    def __getattribute__(self, name: str) -> Any:
        function = plain_of(self)
        if name == "__class__":  # For `isinstance`, which also knows the real one.
            return function.__class__
        if name == "__wrapped__":
            return getattr(function, name, function)
        if name == "__func__" and type(function) is MethodType:
            # Given the plain one, Paddle's export would put the plain method back in a Layer.
            return _unbound(self, function.__func__)
        if name == "__signature__" and type(function) not in (FunctionType, MethodType):
            return inspect.signature(function)
        if name.startswith("__") and name.endswith("__"):
            try:
                return object.__getattribute__(self, name)
            except AttributeError:
                return getattr(function, name)
        try:
            return getattr(function, name)
        except AttributeError:
            return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "__wrapped__" and value is plain_of(self):
            return  # It says so already, and a Layer's method must name its own.
        if _keeps(self, name):
            object.__setattr__(self, name, value)
        else:
            setattr(plain_of(self), name, value)

    def __delattr__(self, name: str) -> None:
        if _keeps(self, name):
            object.__delattr__(self, name)
        else:
            delattr(plain_of(self), name)

    def __dir__(self) -> list[str]:
        return [name for name in {*dir(type(self)), *dir(plain_of(self))} if hasattr(self, name)]

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return plain_of(self).__dict__

    def __repr__(self) -> str:
        return f"<captured {table_of(self).name}>"

    # Like a bound method, that of a Layer is a new object at each lookup.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StaticFunction):
            return NotImplemented
        return table_of(self) is table_of(other) and plain_of(self) == plain_of(other)

    def __hash__(self) -> int:
        return id(table_of(self))

    def __reduce__(self) -> Any:
        # pickle finds a decorated function by its name, and a method through its Layer.
        function = plain_of(self)
        if type(function) is FunctionType and _published_as(function) is self:
            return function.__qualname__
        return capture, (function, table_of(self).options)

    def __copy__(self) -> StaticFunction:
        return _capture_copy(self, copy.copy(plain_of(self)))

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        return _capture_copy(self, copy.deepcopy(plain_of(self), memo))

    @property
    def function(self) -> Callable[..., Any]:
        return plain_of(self)

    @property
    def variants(self) -> dict[Hashable, list[Variant]]:
        return table_of(self).variants

    @property
    def interruptions(self) -> list[Interruption]:
        """The breaks and fallbacks that this process has met in the function so far."""
        return table_of(self).interruptions()

    def _miss(self, key: Hashable, roots: tuple[Any, ...]) -> Variant | None:
        if type(self) is StaticFunction and "paddle" in sys.modules:  # It came after the decorator.
            object.__setattr__(self, "__class__", _class_under_paddle())
        return table_of(self).miss(key, roots)

    def _fall_back(self, key: Hashable, variant: Variant | None) -> None:
        table_of(self).fall_back(key, variant)

    def _observe(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        observer = observation.ObservedCall(table_of(self)).run
        try:
            return _native.Dispatcher._dispatch(self, positional, keywords, observer)
        finally:
            observation.stop_watching()


def new_table(name: str, code: CodeType | None, options: Options) -> VariantTable:
    return VariantTable(name, code, options, _capture_block)


def capture(
    function: Callable[..., Any], options: Options, table: VariantTable | None = None
) -> StaticFunction:
    """It replaces any capture that `function` is. Captures of the same code may share a table."""
    if type(function) is MethodType and isinstance(function.__func__, _native.Dispatcher):
        function = MethodType(plain_of(function.__func__), function.__self__)
    if isinstance(function, _native.Dispatcher):
        function = plain_of(function)
    kind = StaticFunction
    if "paddle" in sys.modules:  # sotd also works on plain Python.
        from sotd._capture import jit

        kind, function = _class_under_paddle(), jit.plain_function(function)
    return kind(
        function, table or new_table(_name_of(function), digests.code_of(function), options)
    )


def _name_of(function: Any) -> str:
    name = str(getattr(function, "__qualname__", type(function).__qualname__))
    # A factory of methods, as for exported models, tends to rename only `__name__`.
    is_method = type(function) is MethodType and type(function.__func__) is FunctionType
    if is_method and not name.endswith(function.__name__):
        owner = function.__self__
        kind = owner if isinstance(owner, type) else type(owner)
        return f"{kind.__qualname__}.{function.__name__}"
    return name


@functools.cache
def _class_under_paddle() -> type[StaticFunction]:
    """Both imports need Paddle, which `import sotd` must not load."""
    from paddle.jit.dy2static.program_translator import StaticFunction as PaddlesStaticFunction

    from sotd._capture import jit

    class CapturedStaticFunction(jit.Exportable, StaticFunction, PaddlesStaticFunction):  # type: ignore[misc]
        """The class of a captured function changes to this one, so it has no state of its own."""

    return CapturedStaticFunction


def _are_layers_intercepted() -> bool:
    layers = sys.modules.get("paddle.nn.layer.layers")
    return layers is not None and type(layers.Layer.__call__) is _native.Interceptor


def _capture_block(options: Options, block: Any) -> StaticFunction:
    code = digests.code_of(block)
    known = _blocks.setdefault(code or type(block), {})
    if options not in known:
        name = f"recomputed {code.co_name if code else type(block).__name__}"
        known[options] = StaticFunction(_call, new_table(name, _call.__code__, options))
    return known[options]


def _capture_derivative(function: Callable[..., Any]) -> Callable[..., Any]:
    options = dataclasses.replace(parse_options(), compiler=None, is_marked=False)
    return StaticFunction(function, new_table("derivative", function.__code__, options))


reruns.capture = _capture_derivative


def _call(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return block(*args, **kwargs)


def _capture_copy(captured: StaticFunction, plain: Callable[..., Any]) -> StaticFunction:
    return captured if plain is plain_of(captured) else capture(plain, table_of(captured).options)


def _unbound(method: StaticFunction, function: Callable[..., Any]) -> StaticFunction:
    """It lives as long as the method's variants, since `weakref.WeakMethod` holds it weakly."""
    table = table_of(method)
    if table.unbound is None or plain_of(table.unbound) is not function:
        table.unbound = type(method)(function, table)
    return cast(StaticFunction, table.unbound)


def _keeps(captured: StaticFunction, name: str) -> bool:
    """Whether the attribute is set on the wrapper. A method takes none, but Paddle sets some."""
    function = plain_of(captured)
    return (
        name in functools.WRAPPER_ASSIGNMENTS
        or (name in _SET_BY_PADDLE and not hasattr(function, name))
        or type(function) in (MethodType, BuiltinFunctionType)
    )


def _published_as(function: FunctionType) -> Any:
    holder: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        holder = getattr(holder, name, None)
    return holder
