"""Functions that guards and generated code call by name. None runs any of the user's code."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, ModuleType
from typing import Any

from sotd import _names

_ORDINARY_MODULE_DICT = vars(ModuleType)["__dict__"].__get__
_LIBRARY_PACKAGES = ("paddle", "numpy", "sotd")


# Guards call these.


def paddle_modes() -> tuple[bool, bool]:
    """Grad mode, and whether ops run as the shape rules assume."""
    base = sys.modules["paddle"].base
    tracer = base.framework.global_var._dygraph_tracer_
    is_plain = (
        tracer is not None
        and tracer._amp_level.value == 0
        and base.framework._global_flags_["FLAGS_use_stride_kernel"]
    )
    return base.core._has_grad(), is_plain


def loaded_module(name: str) -> ModuleType | None:
    module = sys.modules.get(name)
    if not issubclass(type(module), ModuleType):
        return None
    spec = _ORDINARY_MODULE_DICT(module).get("__spec__")
    return None if getattr(spec, "_initializing", False) else module


def warning_may_raise(category: type) -> bool:
    return not issubclass(category, Warning) or any(
        rule[0] == "error" and issubclass(category, rule[2]) for rule in warnings.filters
    )


def warning_log() -> list[Any] | None:
    """The list of a `catch_warnings(record=True)` that is in force."""
    log = getattr(vars(warnings).get("_showwarnmsg_impl"), "__self__", None)
    return log if type(log) is list else None


def is_handling_exception() -> bool:
    return sys.exc_info()[0] is not None


def has_flag(kind: type, flag: int) -> bool:
    return bool(type.__getattribute__(kind, "__flags__") & flag)


def union(left: Any, right: Any) -> Any:
    return type.__or__(left, right) if isinstance(left, type) else left | right


def tuple_field_index(getter: Any) -> int:
    index: int = getter.__reduce__()[1][0]
    return index


def getter_keys(getter: Any) -> tuple[Any, ...]:
    keys: tuple[Any, ...] = getter.__reduce__()[1]
    return keys


def add_up(start: float, *numbers: float) -> float:
    return sum(numbers, start)


# Simulations ask these.


def picks(kind: Any, size: Any, *pool_sizes: int) -> tuple[tuple[int, ...], ...]:
    """The indices that a combinatoric iterator of `itertools` takes from pools of these sizes."""
    pools = map(range, pool_sizes)
    rows = kind(*pools, repeat=size) if kind is itertools.product else kind(*pools, size)
    result = tuple(itertools.islice(rows, 1000))
    if len(result) == 1000:
        raise OverflowError("too many rows to simulate")
    return result


def is_library_code(code: CodeType) -> bool:
    """Whether it is part of Python, Paddle, NumPy or sotd."""
    path = code.co_filename
    if path.startswith("<frozen "):
        return True
    for package in _LIBRARY_PACKAGES:
        folders = getattr(sys.modules.get(package), "__path__", ())
        if any(path.startswith(folder + os.sep) for folder in folders):
            return True
    return path.startswith(sysconfig.get_path("stdlib") + os.sep) and "-packages" not in path


# Generated code calls these.


def warn(
    message: str, category: type[Warning], code: CodeType, line: int, namespace: dict[str, Any]
) -> None:
    """`line` is relative to the first line of `code`."""
    module = namespace.get("__name__", "<string>")
    registry = namespace.setdefault("__warningregistry__", {})
    line += code.co_firstlineno
    warnings.warn_explicit(message, category, code.co_filename, line, module, registry)


def set_field(descriptor: Any, owner: Any, *value: Any) -> None:
    """Deletes the field if there is no value."""
    if value:
        descriptor.__set__(owner, *value)
    else:
        descriptor.__delete__(owner)


def bind(descriptor: Any, owner: Any) -> Any:
    if _names.name_of(type(descriptor)) == "classmethod_descriptor":
        return descriptor.__get__(None, owner)
    return descriptor.__get__(owner, type(owner))


def partial(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return functools.partial(function, *arguments, **keywords)


def iterate_from(start: Callable[[Any], Any], sequence: Any, index: int) -> Iterator[Any]:
    """An index of -1 gives an exhausted iterator."""
    if index < 0:
        return iter([] if type(sequence) is list else ())
    iterator = start(sequence)
    iterator.__setstate__(index)
    return iterator  # type: ignore[no-any-return]


def iterate_after(view: Callable[[Any], Iterable[Any]], table: Any, taken: int) -> Iterator[Any]:
    """A count of -1 gives an exhausted iterator."""
    iterator = iter(view(table) if taken >= 0 else ())
    for _ in range(taken):
        next(iterator)
    return iterator


def chain_after(current: Iterator[Any], rest: Iterator[Iterable[Any]]) -> Iterator[Any]:
    return itertools.chain.from_iterable(itertools.chain([current], rest))
