"""What guards and simulations ask of the process. None runs any of the user's code."""

from __future__ import annotations

import functools
import gc
import importlib.util
import io
import itertools
import os
import sys
import warnings
import weakref
from types import BuiltinMethodType, CodeType, GenericAlias, MethodDescriptorType, ModuleType
from typing import Any

from sotd import _native, _signals
from sotd._builtins import __builtins__  # noqa: F401

_ORDINARY_MODULE_DICT = vars(ModuleType)["__dict__"].__get__
_LIBRARY_PACKAGES = ("paddle", "numpy", "sotd")

# By the id of each `lru_cache`: its table, and what comes before the keywords in its keys.
_lru_tables: dict[int, tuple[weakref.ref[Any], dict[Any, Any], object]] = {}
_programs: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # By their holders.


# Guards call these.


def paddle_modes() -> tuple[bool, bool | None, bool]:
    """Grad mode, whether views have strides (None in static mode), and mixed precision."""
    tracer = _paddle_thread_state()._dygraph_tracer_
    if tracer is not None and (modes := _native.eager_modes()):
        return modes  # Paddle's getters take a microsecond each.
    base = sys.modules["paddle"].base
    if tracer is None:
        return base.core._has_grad(), None, False
    has_strides = base.framework._global_flags_["FLAGS_use_stride_kernel"]
    return base.core._has_grad(), has_strides, tracer._amp_level.value != 0


def place_named(device: str) -> Any:
    """False unless it is the CPU, or spelled as `paddle.get_device` would."""
    paddle = sys.modules["paddle"]
    is_there = device == "cpu" or device in paddle.base.core.get_available_device()
    return is_there and paddle.device._convert_to_place(device)


@functools.cache
def _paddle_thread_state() -> Any:
    return sys.modules["paddle"].base.framework.global_var


def element_at(x: Any, position: int) -> int:
    """Of a tensor of ints, in row-major order."""
    tensor = sys.modules["paddle"].Tensor
    if position >= 0 and tensor.is_contiguous(x):
        return int(tensor._getitem_from_offset(x, position))
    return int(tensor.numpy(x).item(position))


def segment_count(ids: Any) -> int:
    """One more than the last element of a tensor."""
    return element_at(ids, sys.modules["paddle"].Tensor.size.__get__(ids) - 1) + 1


def exported_program(layer: Any, holder: Any) -> Any:
    """What to simulate for a loaded program, or a text that says why there is nothing."""
    if holder not in _programs:
        from sotd._runtime import exported, program_text  # They need Paddle.

        try:
            _programs[holder] = exported.Program(layer, holder)
        except program_text.UnspelledError as error:
            _programs[holder] = str(error)
        except Exception as error:  # Otherwise the guards of each call would try again.
            _signals.pass_on(error)
            _programs[holder] = f"cannot be read ({type(error).__name__})"
    return _programs[holder]


def loaded_module(name: str) -> ModuleType | None:
    module = sys.modules.get(name)
    if not issubclass(type(module), ModuleType):
        return None
    spec = _ORDINARY_MODULE_DICT(module).get("__spec__")
    return None if getattr(spec, "_initializing", False) else module


def is_missing_module(name: str) -> bool:
    """Whether importing it would fail before any module is loaded. It asks the finders."""
    while (parent := name.rpartition(".")[0]) and parent not in sys.modules:
        name = parent
    if name in sys.modules:
        return False
    is_in_plain_module = parent and "__path__" not in vars(sys.modules[parent])
    return bool(is_in_plain_module) or importlib.util.find_spec(name) is None


def warning_may_raise(category: type) -> bool:
    return not issubclass(category, Warning) or any(
        rule[0] == "error" and issubclass(category, rule[2]) for rule in warnings.filters
    )


def warning_log() -> list[Any] | None:
    """The list of a `catch_warnings(record=True)` that is in force."""
    log = getattr(vars(warnings).get("_showwarnmsg_impl"), "__self__", None)
    return log if type(log) is list else None


def writable_encoding(stream: Any) -> str | None:
    """None unless it is an open stream of text."""
    if not issubclass(type(stream), io.TextIOWrapper | io.StringIO) or stream.closed:
        return None
    return (stream.encoding or "utf-8") if stream.writable() else None


def can_encode(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeError:
        return False
    return True


def is_handling_exception() -> bool:
    return sys.exc_info()[0] is not None


def has_flag(kind: type, flag: int) -> bool:
    return bool(type.__getattribute__(kind, "__flags__") & flag)


def union(left: Any, right: Any) -> Any:
    return type.__or__(left, right) if isinstance(left, type) else left | right


def alias(kind: type, *parameters: Any) -> Any:
    return GenericAlias(kind, parameters)


def behind_proxy(proxy: Any) -> Any:
    return gc.get_referents(proxy)[0]


def full_name(function: Any) -> str:
    """Of a function that Cython compiled."""
    return f"{function.__module__}.{function.__qualname__}"


def unbound(method: Any) -> Any:
    """The descriptor that a native method was bound from, or None."""
    owner = method.__self__
    for kind in type(owner).__mro__:
        member = vars(kind).get(method.__name__)
        if type(member) is MethodDescriptorType and member.__get__(owner) == method:
            return member
    return None


def tuple_field_index(getter: Any) -> int:
    index: int = getter.__reduce__()[1][0]
    return index


def getter_keys(getter: Any) -> tuple[Any, ...]:
    keys: tuple[Any, ...] = getter.__reduce__()[1]
    return keys


def merges_into_partial(partial: Any) -> bool:
    return functools.partial(partial).func is not partial


def add_up(start: float, *numbers: float) -> float:
    return sum(numbers, start)


def error_of(function: Any, /, *arguments: Any, **keywords: Any) -> type | None:
    """What a pure function raises, if that is one of the plain built-in errors."""
    try:
        function(*arguments, **keywords)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        is_plain = type(error).__module__ == "builtins" and not isinstance(error, UnicodeError)
        return type(error) if is_plain else None
    return None


def stored_value(table: dict[Any, Any], key: Any) -> Any:
    """Unlike a subscript, it never calls `__missing__`."""
    value = dict.get(table, key, stored_value)
    if value is stored_value:
        raise KeyError(key)
    return value


def strings_in(items: list[Any]) -> frozenset[str] | None:
    """None if it holds anything else."""
    strings = list.copy(items)
    return frozenset(strings) if all(type(item) is str for item in strings) else None


def cached_result(keywords: tuple[str, ...], function: Any, *arguments: Any) -> tuple[Any] | None:
    """What an `lru_cache` holds for a call, or None. The keywords name the last arguments."""
    if (address := id(function)) not in _lru_tables:
        # Only the collector can see them. They come after the results that the cache holds.
        parts = [part for part in gc.get_referents(function) if part is not vars(function)]
        by_type = {type(part): part for part in parts}
        forget = _lru_tables.pop
        watch = weakref.ref(function, lambda _: forget(address, None))
        _lru_tables[address] = watch, by_type[dict], by_type[object]
    _, table, mark = _lru_tables[address]
    parameters = function.cache_parameters()
    count = len(arguments) - len(keywords)
    positional, named = arguments[:count], dict(zip(keywords, arguments[count:], strict=True))
    key: Any = (*positional, mark, *itertools.chain(*named.items())) if named else positional
    if parameters["typed"]:
        key += tuple(map(type, arguments))
    elif len(key) == 1 and type(key[0]) in (int, str):
        key = key[0]
    if key not in table:
        return None
    return (table[key] if parameters["maxsize"] is None else _native.result_in_link(table[key]),)


def is_logged(logger: Any, level: int) -> bool:
    return bool(sys.modules["logging"].Logger.isEnabledFor(logger, level))


def log_settings(logger: Any) -> tuple[Any, ...] | None:
    """The dicts and lists that decide where a record goes. None if the user's code takes part."""
    logging = sys.modules["logging"]
    parts = [logger]
    while parts[-1].propagate and parts[-1].parent:
        parts.append(parts[-1].parent)
    lists = [part.handlers for part in parts]
    for handler in itertools.chain(*lists):
        write = getattr(getattr(handler, "stream", sys.stderr), "write", None)
        if type(handler).__module__ != logging.__name__ or type(write) is not BuiltinMethodType:
            return None
        parts += filter(None, (handler, handler.formatter))
    filters = [part.filters for part in parts if isinstance(part, logging.Filterer)]
    return None if any(filters) else (*map(vars, parts), *lists, *filters)


def would_be_subclass(
    abstract: type, base: type, members: tuple[str, ...], nones: tuple[str, ...]
) -> bool:
    """Whether a new subclass of `base` would be one of `abstract`. Its `nones` are set to None."""
    return issubclass(_stand_in(base, members, nones), abstract)


@functools.lru_cache
def _stand_in(base: type, members: tuple[str, ...], nones: tuple[str, ...]) -> type:
    """Abstract base classes look only at which members are there."""
    return type("StandIn", (base,), dict.fromkeys(members, "") | dict.fromkeys(nones))


# Simulations ask these.


def type_of_shapes() -> type:
    return getattr(sys.modules["paddle"].base.libpaddle, "Size", list)


def picks(kind: Any, size: Any, *pool_sizes: int) -> tuple[tuple[int, ...], ...]:
    """The indices that a combinatoric iterator of `itertools` takes from pools of these sizes."""
    pools = map(range, pool_sizes)
    rows = kind(*pools, repeat=size) if kind is itertools.product else kind(*pools, size)
    result = tuple(itertools.islice(rows, 1000))
    if len(result) == 1000:
        raise OverflowError("too many rows to simulate")
    return result


def library_file(code: CodeType) -> str:
    """Its path within Python, Paddle, NumPy or sotd. Empty for the user's code."""
    path = code.co_filename
    if path.startswith("<frozen "):
        return path
    for package in _LIBRARY_PACKAGES:
        for folder in getattr(sys.modules.get(package), "__path__", ()):
            if path.startswith(folder + os.sep):
                return package + path.removeprefix(folder)
    python = _standard_library()
    return path.removeprefix(python) if path.startswith(python) and "-packages" not in path else ""


@functools.cache
def _standard_library() -> str:
    return os.path.dirname(os.__file__) + os.sep
