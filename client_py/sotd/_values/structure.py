"""The outline of a call's arguments, which is part of the key of the frame cache."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from sotd import _native
from sotd._values import digests, metas, naming, partials

_MOST_LAYERS = 100_000


def digest_of(roots: tuple[Any, ...]) -> bytes:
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
            yield digests.digest_of_callee(value)
        elif metas.is_tensor(value):
            dtype = naming.resolve("Tensor.dtype").__get__(value)
            yield naming.name_of(dtype), len(metas.shape_of(value))
        elif (layer := _layer_members(value)) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(dict.values(layer["_sub_layers"]))
            yield [
                metas.shape_of(p) for p in dict.values(layer["_parameters"]) if metas.is_tensor(p)
            ]


def _layer_members(value: Any) -> dict[str, Any] | None:
    if "paddle" not in sys.modules or partials.is_partial(value):
        return None
    members = _native.instance_dict(value)
    if type(members) is not dict:
        return None
    layers, parameters = members.get("_sub_layers"), members.get("_parameters")
    is_layer = issubclass(type(layers), dict) and issubclass(type(parameters), dict)
    return members if is_layer else None
