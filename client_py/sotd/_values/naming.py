"""Portable names for native objects: functions, types, descriptors, dtypes and places.

A name is `module.qualname`, without the module for built-ins. Paddle's owners are short:
`ops.matmul`, `eager_ops.linear`, `core._has_grad`, `Tensor.__add__`, `dtype.float32`,
`VarType.FP32`, `CPUPlace.cpu`, `Place.gpu:+0`.
"""

from __future__ import annotations

import _random
import collections
import contextlib
import functools
import gc
import importlib
import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import places

_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
_CORE = "paddle.base.libpaddle"
_SHORT_MODULES = {
    "builtins": "",
    _CORE: "core.",
    f"{_CORE}.pir": "core.pir.",
    f"{_CORE}.pir.ops": "ops.",
    f"{_CORE}.eager": "core.eager.",
    f"{_CORE}.eager.ops": "eager_ops.",
    f"{_CORE}.eager.ops.legacy": "legacy_ops.",
}
_DESCRIPTORS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.ClassMethodDescriptorType,
)

# Python functions that the simulator knows by name, by module. None stands for all of them.
_DEBUGGING = ("breakgraph", "breakpoint", "fallback", "in_sot")
_KNOWN_FUNCTIONS = {
    "re": ("compile", "escape", "findall", "fullmatch", "match", "search", "split", "sub"),
    "sotd._runtime.blocks": ("capturing",),
    "sotd._runtime.draws": None,
    "sotd._runtime.formulas": None,
    "sotd._leaves": None,
    "sotd._runtime.paused": ("finish", "pause"),
    "sotd._runtime.queries": None,
    "sotd._runtime.scripts": None,
    "sotd.psdb": _DEBUGGING,
    "paddle.jit.sot.psdb": _DEBUGGING,
}

_MODULES_WITH_NAMES = ("numpy", *_KNOWN_FUNCTIONS)
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)
_INSPECTORS_OF_NUMPY = ("isscalar", "iterable")  # They take any object, so they are simulated.

_objects: dict[str, Any] = {}
_names: dict[int, str] = {}  # By id; `_objects` keeps each of them alive.
_by_value: dict[type, str] = {}  # Types whose instances are named by what they print as.


def _register(name: str, value: Any) -> str | None:
    """A name belongs to the first object that asks for it."""
    if _objects.setdefault(name, value) is not value:
        return None
    if id(value) not in _names:
        _names[id(value)] = name
        if _is_pybind_class(value):
            _register_members(name, value)
    return _names[id(value)]


def _register_python() -> None:
    _register("Ellipsis", ...)
    _register("NotImplemented", NotImplemented)
    _register("_random.Random", _random.Random)  # It is native, though its flags do not say so.
    tables: tuple[dict[None, None], ...] = ({}, collections.OrderedDict())
    views = [view for table in tables for view in (table.keys(), table.values(), table.items())]
    iterators = map(iter, (*views, [], (), range(0), set()))
    # Scripts make these two, so a second copy of their module must not take their names.
    made = functools.partial, itertools.chain
    for kind in *vars(types).values(), *map(type, (*views, *iterators)), *made:
        if isinstance(kind, type):
            name_of(kind)


def _register_paddle() -> bool:
    """Tells whether there was anything to do."""
    core = sys.modules.get(_CORE)
    if core is None or "Tensor" in _objects:
        return False
    _register("Tensor", core.eager.Tensor)
    for kind in type(core.Place), core.Place.__base__:  # No module holds pybind's own classes.
        name_of(kind)
    _register("core.eager.PyLayer", core.eager.PyLayer)
    enums = {"dtype": core.DataType, "VarType": core.VarDesc.VarType, "AmpLevel": core.AmpLevel}
    for owner, kind in enums.items():
        _register(owner, kind)
        _by_value[kind] = owner
        for member in kind.__members__.values():
            _name_by_value(owner, member)
    for owner in places.OWNERS:
        _register(owner, getattr(core, owner))
        _by_value[getattr(core, owner)] = owner
    place = core.Place()
    place.set_place(core.CPUPlace())
    _name_by_value("Place", place)
    _name_by_value("CPUPlace", core.CPUPlace())
    return True


def _name_by_value(owner: str, value: Any) -> str:
    if owner == "dtype":
        member = value.name.lower()
    elif owner in ("VarType", "AmpLevel"):
        member = value.name
    else:
        member = places.name_of(value)
    name = f"{owner}.{member}"
    _register(name, value)
    return name


def _qualify(module: object, name: str) -> str:
    if str(module).startswith("_cython_"):  # Each release of Cython has such a module.
        return name
    return _SHORT_MODULES.get(str(module), f"{module}.") + name


def _is_pybind_class(value: Any) -> bool:
    return type(value).__name__ == "pybind11_type"


def _register_members(owner: str, kind: type) -> None:
    """The methods and properties of a pybind class do not know their own names."""
    for attribute, member in vars(kind).items():
        is_property = type(member) is property
        is_method = type(member.fget if is_property else member).__name__ == "instancemethod"
        if is_method or (is_property and _is_builtin(member.fget)):
            _register(f"{owner}.{attribute}", member)


def _is_builtin(value: Any) -> bool:
    return issubclass(type(value), types.BuiltinFunctionType)


def _propose_for_function(value: Any) -> str | None:
    """Only while its module holds it: pybind gives one name to many functions."""
    module, name = value.__module__, value.__name__
    holder = sys.modules.get(module) if type(module) is str else None
    return _qualify(module, name) if getattr(holder, "__dict__", {}).get(name) is value else None


def _propose_for_numpy(value: Any) -> str | None:
    """Its dtypes, and its public functions, even those that are written in Python."""
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    kind = type(value)
    if issubclass(kind, numpy.dtype):
        return f"numpy.dtype.{value.name}" if value.isbuiltin else None
    is_limits = value is numpy.finfo or value is numpy.iinfo
    if is_limits or issubclass(kind, (numpy.ufunc, type(numpy.prod), *_FUNCTIONS)):
        name = value.__name__
        if kind is types.FunctionType and not value.__code__.co_filename.startswith(
            numpy.__path__[0]
        ):
            return None  # The user's replacement.
        if vars(numpy).get(name) is value and name not in _INSPECTORS_OF_NUMPY:
            return f"numpy.{name}"
    return None


def _draw_below() -> Any:
    """The Python method behind `randint`, `choice` and their like, unless it is replaced."""
    method = getattr(getattr(sys.modules.get("random"), "Random", None), "_randbelow", None)
    is_own = type(method) is types.FunctionType and method.__globals__.get("__name__") == "random"
    return method if is_own else None


def _propose(value: Any) -> str | None:
    kind = type(value)
    if kind is types.FunctionType and value is _draw_below():
        return "random.Random._randbelow"
    if kind is types.FunctionType and (
        type(value.__module__) is not str or value.__module__ not in _MODULES_WITH_NAMES
    ):
        return None
    if name := _propose_for_numpy(value):
        return name
    if issubclass(kind, type):
        flags = type.__getattribute__(value, "__flags__")
        if not flags & _HEAP_TYPE or flags & _IMMUTABLE_TYPE or _is_pybind_type(value):
            return _qualify(value.__module__, value.__qualname__)
    elif issubclass(kind, _DESCRIPTORS):
        owner = name_of(value.__objclass__)
        return owner and f"{owner}.{value.__name__}"
    elif _is_builtin(value):
        if value.__name__ == "__new__" and issubclass(type(value.__self__), type):
            owner = name_of(value.__self__)
            return owner and f"{owner}.__new__"
        return _propose_for_function(value)
    elif kind is types.FunctionType:
        known = _KNOWN_FUNCTIONS.get(value.__module__, ())
        if (known is None or value.__name__ in known) and _is_from_its_module(value):
            return _propose_for_function(value)
    return None


def _is_from_its_module(function: types.FunctionType) -> bool:
    """Not so of a replacement that `functools.wraps` has given the original's names."""
    file = getattr(sys.modules.get(function.__module__), "__dict__", {}).get("__file__")
    return bool(function.__globals__.get("__file__", "") == file)


def _is_pybind_type(value: Any) -> bool:
    """True of pybind's classes and their metaclass, but not of their subclasses in Python."""
    if type(value) is type:
        return bool(value.__name__ == "pybind11_type")
    return _is_pybind_class(value) and str(value.__module__).startswith((_CORE, "pybind11_"))


def name_of(value: Any) -> str | None:
    """The value's name, or None if it has none. Runs none of the user's code."""
    if name := _names.get(id(value)):
        return name
    if _register_paddle():
        return name_of(value)

    if _is_pybind_class(type(value)) and (owner := _by_value.get(type(value))):
        return _name_by_value(owner, value)
    name = _propose(value)
    return name and _register(name, value)


def _classes_called(name: str) -> Iterator[type]:
    """Finds the many native classes that no module holds, such as `list_iterator`."""
    pending: list[type] = [object]
    while pending:
        kind = pending.pop()
        if type.__getattribute__(kind, "__name__") == name:
            yield kind
        subclasses: list[type] = type.__subclasses__(kind)
        pending.extend(each for each in subclasses if each.__base__ is kind)


def _candidates(name: str) -> Iterator[Any]:
    owner, _, attribute = name.rpartition(".")
    if owner in places.OWNERS and attribute.partition(":")[2].startswith(("+", "-")):
        yield places.make(attribute, is_generic=owner == "Place")
    long_names = {short[:-1]: module for module, short in _SHORT_MODULES.items()}
    if owner == "sotd._native" or (owner.startswith("sotd.") and owner in _KNOWN_FUNCTIONS):
        importlib.import_module(owner)
    holders = [sys.modules.get(long_names.get(owner, owner))]
    if owner and (owner in _objects or holders[0] is None):  # `code` is a class, and a module.
        with contextlib.suppress(LookupError):
            holders.insert(0, resolve(owner))
    for holder in holders:
        namespace = getattr(holder, "__dict__", {})
        yield namespace.get(attribute)
        yield from list(namespace.values())  # An alias may hold the original of what was patched.
    if owner == "random.Random":
        yield _draw_below()
    if owner == "numpy.dtype" and "numpy" in sys.modules:
        with contextlib.suppress(TypeError):
            yield sys.modules["numpy"].dtype(attribute)
    yield from _classes_called(attribute)
    if owner == "Tensor":  # Libraries replace its methods, and keep the originals to themselves.
        yield from gc.get_referrers(_objects.get(owner))


def resolve(name: str) -> Any:
    """The object of that name. Raises LookupError if this process has none. Imports only sotd."""
    if name in _objects or (_register_paddle() and name in _objects):
        return _objects[name]

    for candidate in _candidates(name):
        name_of(candidate)
        if name in _objects:
            return _objects[name]
    raise LookupError(f"no native object is named {name!r}")


_register_python()
