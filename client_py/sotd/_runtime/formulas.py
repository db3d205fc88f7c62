"""Works out pure native functions, NumPy's above all, for the daemon and for guards.

A formula is a tuple of steps, each of which gives one value: `()` takes the next input,
`(constant,)` is that constant, and `(callee, arguments, keywords)` calls on earlier values.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401

Steps = tuple[tuple[Any, ...], ...]

_LARGEST_PACKED = 1 << 16  # Bytes.
_MOST_ELEMENTS = 1 << 14  # Of an array that the guards compute with.


def build(steps: Steps, *inputs: Any) -> Any:
    """The value, as the user's code would have made it."""
    return _run(steps, inputs, lambda value: value)[-1]


def evaluate(steps: Steps, *inputs: Any) -> tuple[Any, bool]:
    """The value, and whether it shares memory with an argument of the last call.

    Raises where the call would meet a floating-point error or write to an array, which only the
    interpreter may do, and where it would be too much work for the guards.
    """
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return build(steps, *inputs), False
    limit = _MOST_ELEMENTS if inputs and steps[-1][0] not in _CHEAP else math.inf
    read_only = []

    def protected(value: Any) -> Any:
        if type(value) is not numpy.ndarray:
            return value
        # Objects may run any code, and dates may come from the clock.
        if value.dtype.hasobject or value.dtype.kind in "Mm" or value.size > limit:
            raise TypeError("the guards do not compute with such an array")
        read_only.append(not value.flags.writeable)
        view = value.view()
        view.flags.writeable = False
        return view

    with numpy.errstate(all="raise"):
        *earlier, result = _run(steps, inputs, protected)
    if type(result) is numpy.ndarray and read_only[-1]:
        return result, True
    arrays = result if type(result) in (list, tuple) else [result]
    pairs = ((a, b) for a in arrays for b in earlier if type(a) is type(b) is numpy.ndarray)
    return result, any(numpy.may_share_memory(*pair) for pair in pairs)


def _run(steps: Steps, inputs: tuple[Any, ...], admit: Callable[[Any], Any]) -> list[Any]:
    values: list[Any] = []
    remaining = iter(inputs)
    for step in steps:
        if len(step) < 2:
            values.append(step[0] if step else admit(next(remaining)))
            continue
        callee, numbers, keywords = step
        arguments = [values[number] for number in numbers]
        named = {keyword: arguments.pop() for keyword in reversed(keywords)}
        values.append(admit(callee(*arguments, **named)))
    return values


def numpy_version() -> str | None:
    return getattr(sys.modules.get("numpy"), "__version__", None)


def numpy_bool() -> type:
    kind: type = sys.modules["numpy"].bool_
    return kind


# Formulas call these.


def list_of(*items: Any) -> list[Any]:
    return list(items)


def tuple_of(*items: Any) -> tuple[Any, ...]:
    return items


def written(method: Callable[..., Any], array: Any, *arguments: Any) -> Any:
    """A copy of the array, as the method leaves it."""
    copy = array.copy("K")
    method(copy, *arguments)
    return copy


def dtype_name(array: Any) -> str:
    return str(array.dtype.name)


def element_of(array: Any, *index: int) -> Any:
    return sys.modules["numpy"].array(array.item(*index), array.dtype)


def pack(array: Any) -> tuple[bytes, tuple[int, ...], str] | None:
    """As `tensor_of` takes it, unless it is too large to be part of a graph."""
    fits = 0 < array.nbytes <= _LARGEST_PACKED
    return (array.tobytes(), array.shape, array.dtype.name) if fits else None


def tensor_holding(contents: list[int], shape: list[int], dtype: str, place: Any) -> Any:
    array = sys.modules["numpy"].array(contents, dtype).reshape(shape)
    return sys.modules["paddle"].base.core.eager.Tensor(array, place)


_CHEAP = (getattr, dtype_name)  # On an array of any size.
