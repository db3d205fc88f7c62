"""Portable names for native objects: functions, types, descriptors, dtypes and places.

A name is `module.qualname`, without the module for built-ins. Paddle's owners are short:
`ops.matmul`, `eager_ops.linear`, `core._has_grad`, `Tensor.__add__`, `dtype.float32`,
`VarType.FP32`, `CPUPlace.cpu`.
"""

from __future__ import annotations

import builtins
import sys
import types
from typing import Any

_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
_CORE = "paddle.base.libpaddle"
_SHORT_MODULES = {
    "builtins": "",
    _CORE: "core.",
    f"{_CORE}.pir.ops": "ops.",
    f"{_CORE}.eager.ops": "eager_ops.",
}
_DESCRIPTORS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.ClassMethodDescriptorType,
)

_objects: dict[str, Any] = {}
_names: dict[int, str] = {}  # By id; `_objects` keeps each of them alive.
_by_value: dict[type, str] = {}  # Types whose instances are named by what they print as.


def _register(name: str, value: Any) -> str | None:
    """A name belongs to the first object that asks for it."""
    if _objects.setdefault(name, value) is not value:
        return None
    return _names.setdefault(id(value), name)


def _register_python() -> None:
    _register("Ellipsis", ...)
    _register("NotImplemented", NotImplemented)
    views = ({}.keys(), {}.values(), {}.items())
    for kind in *vars(types).values(), *map(type, views):
        if isinstance(kind, type):
            name_of(kind)


def _register_paddle() -> None:
    core = sys.modules.get(_CORE)
    if core is None or "Tensor" in _objects:
        return
    _register("Tensor", core.eager.Tensor)
    for owner, kind in ("dtype", core.DataType), ("VarType", core.VarDesc.VarType):
        _register(owner, kind)
        _by_value[kind] = owner
        for member in kind.__members__.values():
            _name_by_value(owner, member)
    for owner in "Place", "CPUPlace", "CUDAPlace", "XPUPlace", "CustomPlace":
        _register(owner, getattr(core, owner))
        _by_value[getattr(core, owner)] = owner
    place = core.Place()
    place.set_place(core.CPUPlace())
    _name_by_value("Place", place)
    _name_by_value("CPUPlace", core.CPUPlace())


def _name_by_value(owner: str, value: Any) -> str:
    if owner == "dtype":
        member = value.name.lower()
    elif owner == "VarType":
        member = value.name
    else:
        member = str(value).removeprefix("Place(").removesuffix(")")
    name = f"{owner}.{member}"
    _register(name, value)
    return name


def _qualify(module: object, name: str) -> str:
    return _SHORT_MODULES.get(str(module), f"{module}.") + name


def _propose(value: Any) -> str | None:
    kind = type(value)
    if issubclass(kind, type):
        flags = type.__getattribute__(value, "__flags__")
        if flags & _HEAP_TYPE and not flags & _IMMUTABLE_TYPE and kind.__name__ != "pybind11_type":
            return None
        return _qualify(value.__module__, value.__qualname__)
    if kind in _DESCRIPTORS:
        owner = name_of(value.__objclass__)
        return owner and f"{owner}.{value.__name__}"
    if issubclass(kind, types.BuiltinFunctionType):
        bound = value.__self__
        if issubclass(type(bound), type):  # `object.__new__`
            owner = name_of(bound) if value.__name__ == "__new__" else None
            return owner and f"{owner}.__new__"
        if value.__module__ is not None and value.__name__:
            return _qualify(value.__module__, value.__name__)
    return None


def name_of(value: Any) -> str | None:
    """The value's name, or None if it has none. Runs none of the user's code."""
    _register_paddle()
    if name := _names.get(id(value)):
        return name
    if type(type(value)).__name__ == "pybind11_type" and (owner := _by_value.get(type(value))):
        return _name_by_value(owner, value)
    name = _propose(value)
    return name and _register(name, value)


def _candidates(name: str) -> list[Any]:
    owner, _, attribute = name.rpartition(".")
    long_names = {short[:-1]: module for module, short in _SHORT_MODULES.items()}
    if not owner:
        return [vars(builtins).get(name)]
    module = sys.modules.get(long_names.get(owner, owner))
    namespace = vars(resolve(owner) if module is None else module)
    # An alias may hold the original of an attribute that was patched.
    return [namespace[attribute]] if attribute in namespace else list(namespace.values())


def resolve(name: str) -> Any:
    """The object of that name. Raises LookupError if this process has none. Imports nothing."""
    _register_paddle()
    if name not in _objects:
        for candidate in _candidates(name):
            name_of(candidate)
    if name not in _objects:
        raise LookupError(f"no native object is named {name!r}")
    return _objects[name]


_register_python()
