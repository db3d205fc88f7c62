"""The forms of code objects, tensors and arguments that mean the same in every process."""

from __future__ import annotations

import contextlib
import hashlib
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

from sotd import _constants, _names, _native

_META_FIELDS = ("dtype", "shape", "strides", "stop_gradient", "place")
_MOST_LAYERS = 100_000

# By id, since code objects that compare equal may still differ in their lines.
_serialized: dict[int, tuple[weakref.ref[CodeType], bytes, bytes]] = {}


def serialized(code: CodeType) -> tuple[bytes, bytes]:
    """The code's digest and bytes."""
    key = id(code)
    entry = _serialized.get(key)
    if entry is None:
        data = _constants.serialize_code(code)
        forget = _serialized.pop
        watch = weakref.ref(code, lambda _: forget(key, None))
        entry = _serialized[key] = (watch, hashlib.sha256(data).digest(), data)
    return entry[1:]


def digest_of(code: CodeType) -> bytes:
    if type(code) is not CodeType:
        raise TypeError("only code has a digest")
    return serialized(code)[0]


def meta_of(tensor: Any) -> tuple[Any, ...]:
    """Goes through the native getters, which a subclass cannot replace."""
    if not (_names.resolve("Tensor.is_dense")(tensor) and _holds_data(tensor)):
        raise TypeError("only a dense tensor that holds data has a meta")
    dtype, shape, strides, stop_gradient, place = (
        _names.resolve(f"Tensor.{field}").__get__(tensor) for field in _META_FIELDS
    )
    place = _names.resolve(_names.name_of(place) or "")
    return dtype, tuple(shape), tuple(strides), stop_gradient, place


def _holds_data(tensor: Any) -> bool:
    is_empty = 0 in _names.resolve("Tensor.shape").__get__(tensor)
    return is_empty or bool(_names.resolve("Tensor._is_initialized")(tensor))


def is_tensor(value: Any) -> bool:
    return "paddle" in sys.modules and issubclass(type(value), _names.resolve("Tensor"))


def code_of(callee: Any) -> CodeType | None:
    while type(callee) is MethodType:
        callee = callee.__func__
    return callee.__code__ if type(callee) is FunctionType else None


def digest_of_callee(callee: Any) -> bytes:
    """What has no portable code is filed under its type's name."""
    if code := code_of(callee):
        with contextlib.suppress(_constants.NotConstantError):
            return digest_of(code)
    return hashlib.sha256(type(callee).__qualname__.encode()).digest()


def interpreted_code() -> list[bytes]:
    """The digests of what `paddle.jit.marker.force_dynamic` has marked."""
    marks = sys.modules.get("paddle.jit.sot.utils.paddle_api_config")
    if marks is None:
        return []
    forwards = (layer.forward for layer in marks.break_graph_layer_classes)
    return sorted(map(digest_of_callee, (*marks.break_graph_functions, *forwards)))


def structure_digest(roots: tuple[Any, ...]) -> bytes:
    """Sorts calls into groups that can share variants. Guards, not this, decide what is right."""
    return hashlib.sha256(repr(list(_structure(roots))).encode()).digest()


def _structure(roots: tuple[Any, ...]) -> Iterator[Any]:
    pending = list(roots)
    seen: set[int] = set()
    while pending and len(seen) < _MOST_LAYERS:
        value = pending.pop()
        if type(value) is MethodType:
            value = value.__self__
        yield type.__getattribute__(type(value), "__qualname__")
        if type(value) is FunctionType:
            yield digest_of_callee(value)
        elif is_tensor(value):
            dtype, shape = (_names.resolve(f"Tensor.{f}").__get__(value) for f in _META_FIELDS[:2])
            yield _names.name_of(dtype), len(shape)
        elif (layer := _layer_members(value)) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(dict.values(layer["_sub_layers"]))
            shape_of = _names.resolve("Tensor.shape").__get__
            yield [list(shape_of(p)) for p in dict.values(layer["_parameters"]) if is_tensor(p)]


def _layer_members(value: Any) -> dict[str, Any] | None:
    members = _native.instance_dict(value) if "paddle" in sys.modules else None
    if type(members) is not dict:
        return None
    tables = (members.get(name) for name in ("_sub_layers", "_parameters"))
    return members if all(issubclass(type(table), dict) for table in tables) else None
