"""What `sotd.freeze` returns: a Layer that stands in front of a private copy of another."""

from __future__ import annotations

import bisect
import copy
import dataclasses
import functools
import operator
import weakref
from collections.abc import Callable, ItemsView, Iterator, ValuesView
from types import CellType, FunctionType, GeneratorType, MethodType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

import paddle
from paddle.jit.pir_translated_layer import PirTranslatedLayer as _Exported

from sotd import _native, _settings

if TYPE_CHECKING:
    from sotd._capture.options import Options

# These write to a tensor and leave its version as it is.
_SILENT_WRITERS = "set_value", "copy_"
# Methods of Layer that are answered by the private copy, and those that would change it.
_READERS = "parameters", "named_parameters", "buffers", "named_buffers"
_STATE_READERS = "state_dict", "to_static_state_dict"
_WRITERS = "train", "set_state_dict", "set_dict", "load_dict", "to", "astype"
_CASTS = "float", "float16", "bfloat16"


def freeze(layer: Any, options: Options) -> FrozenLayer:
    if isinstance(layer, FrozenLayer):
        layer = layer._hidden.layer
    private = _copy_for_inference(layer)
    weights = _Weights(private)
    private.forward = _captured(private.forward, options)
    return FrozenLayer(_Hidden(private, weights, options, call=private))


def is_frozen(value: Any) -> bool:
    return issubclass(type(value), FrozenLayer)


def _captured(function: Callable[..., Any], options: Options) -> Callable[..., Any]:
    from sotd._backends import host  # A job that captures nothing never loads these.
    from sotd._capture import static_function

    is_off = _settings.disabled() or not host.serves_paddle()
    return function if is_off else static_function.capture(function, options)


def _copy_for_inference(layer: Any) -> Any:
    memo: dict[int, Any] = {}
    for part in layer.sublayers(include_self=True):
        # `deepcopy` renames tensors, and refuses those with a history.
        for tensor in (*part._parameters.values(), *part._buffers.values(), *vars(part).values()):
            if isinstance(tensor, paddle.Tensor) and id(tensor) not in memo:
                memo[id(tensor)] = _copy_of(tensor)
        if isinstance(part, _Exported):  # Its programs hold no weights, but their executors do.
            memo |= {id(holder): holder for holder in part._program_holder_dict.values()}
            memo[id(part._partial_program_layers)] = {}
    private = copy.deepcopy(layer, memo)
    rebound = _Rebinder(memo)
    for part in private.sublayers(include_self=True):
        for table in vars(part), part._forward_pre_hooks, part._forward_post_hooks:
            table.update({name: rebound(value) for name, value in table.items()})
        if part is private or isinstance(part, _Exported):  # Those have a mode of their own.
            part.eval()
    return private


class _Rebinder:
    """`deepcopy` shares functions, so one that closes over the original would go on using it."""

    def __init__(self, memo: dict[int, Any]) -> None:
        self._memo = memo
        self._functions: dict[FunctionType, FunctionType] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, paddle.nn.Layer | paddle.Tensor):
            return self._memo.get(id(value), value)
        if type(value) is MethodType:
            function, owner = self(value.__func__), self(value.__self__)
            is_same = function is value.__func__ and owner is value.__self__
            return value if is_same else MethodType(function, owner)
        if type(value) is not FunctionType:
            return value
        if value not in self._functions:
            self._functions[value] = value  # It may close over itself.
            self._functions[value] = self._function(value)
        return self._functions[value]

    def _function(self, old: FunctionType) -> FunctionType:
        closure, defaults = old.__closure__ or (), old.__defaults__ or ()
        cells, values = tuple(map(self._cell, closure)), tuple(map(self, defaults))
        if all(map(operator.is_, (*cells, *values), (*closure, *defaults))):
            return old
        new = FunctionType(old.__code__, old.__globals__, old.__name__, values, cells)
        new.__kwdefaults__, new.__qualname__ = old.__kwdefaults__, old.__qualname__
        vars(new).update({name: self(value) for name, value in vars(old).items()})
        return new

    def _cell(self, cell: CellType) -> CellType:
        try:
            old = cell.cell_contents
        except ValueError:  # It is empty.
            return cell
        new = self(old)
        return cell if new is old else CellType(new)


def _copy_of(tensor: Any) -> Any:
    made = copy.deepcopy(tensor if tensor.is_leaf else tensor.detach())
    made.name, made.stop_gradient = tensor.name, True
    return made


def _write(tensor: weakref.ref[Any], name: str, /, *args: Any, **kwargs: Any) -> Any:
    target = tensor()
    _native.note_silent_write(target)
    return getattr(type(target), name)(target, *args, **kwargs)


class _Weights:
    """They are frozen while this lives. Only the model's own code can still write to one."""

    def __init__(self, layer: Any) -> None:
        tensors = layer.parameters()
        for part in layer.sublayers(include_self=True):
            if isinstance(part, _Exported):  # Other buffers may be state.
                tensors += part.buffers(include_sublayers=False)
        tensors = [x for x in tensors if x.is_dense() and x._is_initialized()]
        for tensor in tensors:
            for name in _SILENT_WRITERS:
                setattr(tensor, name, functools.partial(_write, weakref.ref(tensor), name))
        self._frozen = _native.FrozenWeights(*tensors)
        spans = sorted((x.data_ptr(), x.size * x.element_size()) for x in tensors)
        self._starts = [start for start, _ in spans]
        self._ends = [start + size for start, size in spans]

    def holds(self, tensor: Any) -> bool:
        """Whether it is one of them, or a view of one."""
        if not tensor.is_dense() or not tensor._is_initialized():
            return False
        address = tensor.data_ptr()
        index = bisect.bisect_right(self._starts, address) - 1
        return index >= 0 and address < self._ends[index]


class _Hidden:
    """A layer of the private copy. Paddle would list it if it were an attribute itself."""

    def __init__(
        self, layer: Any, weights: _Weights, options: Options, call: Callable[..., Any]
    ) -> None:
        self.layer, self.weights, self.options, self.call = layer, weights, options, call
        self._methods: dict[str, Callable[..., Any]] = {}
        self._parts: dict[int, FrozenLayer] = {}

    def member(self, name: str) -> Any:
        if name in self._methods:
            return self._methods[name]
        value = getattr(self.layer, name)
        if getattr(value, "__self__", None) is not self.layer or not callable(value):
            return self.shown(value)
        method = value if hasattr(paddle.nn.Layer, name) else _captured(value, self.options)
        self._methods[name] = functools.wraps(value)(
            lambda *args, **kwargs: self.shown(method(*args, **kwargs))
        )
        return self._methods[name]

    def shown(self, value: Any) -> Any:
        """The value, with a copy in the place of each weight, and a front for each layer."""
        if isinstance(value, paddle.Tensor):
            return paddle.assign(value) if self.weights.holds(value) else value
        if isinstance(value, paddle.nn.Layer) and not isinstance(value, FrozenLayer):
            return self._front_of(value)
        if isinstance(value, dict):
            changes = {k: new for k, old in value.items() if (new := self.shown(old)) is not old}
            if changes:
                value = copy.copy(value)
                for key, new in changes.items():  # A dict of outputs may refuse `update`.
                    value[key] = new
        elif isinstance(value, list | tuple | ValuesView | ItemsView):
            olds = list(value)
            items = [self.shown(item) for item in olds]
            if any(map(operator.is_not, items, olds)):
                kind = type(value) if isinstance(value, list | tuple) else list
                return getattr(kind, "_make", kind)(items)
        elif isinstance(value, GeneratorType):
            return (self.shown(item) for item in value)
        elif isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(type(value)):
            return self._shown_record(value)
        return value

    def _shown_record(self, record: Any) -> Any:
        is_plain = isinstance(record, SimpleNamespace)
        names = vars(record) if is_plain else [field.name for field in dataclasses.fields(record)]
        shown = record
        for name in names:
            old = getattr(record, name, None)
            if (new := self.shown(old)) is not old:
                shown = copy.copy(record) if shown is record else shown
                object.__setattr__(shown, name, new)  # A dataclass may be frozen.
        return shown

    def _front_of(self, layer: Any) -> FrozenLayer:
        if id(layer) not in self._parts:
            call = _captured(MethodType(_call, layer), self.options)
            self._parts[id(layer)] = FrozenLayer(_Hidden(layer, self.weights, self.options, call))
        return self._parts[id(layer)]


def _call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    return layer(*args, **kwargs)


class FrozenLayer(paddle.nn.Layer):  # type: ignore[misc]
    """To Paddle it has no parameters and no sublayers, so no model that holds it can change it."""

    def __init__(self, hidden: _Hidden) -> None:
        super().__init__()
        self._hidden = hidden
        self.training = False

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._hidden.shown(self._hidden.call(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_hidden" not in vars(self):
            raise AttributeError(f"a frozen layer has no attribute {name!r}")
        return self._hidden.member(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_hidden" in vars(self) and not hasattr(type(self), name) and name not in vars(self):
            _refuse(f"its attribute {name!r} cannot be set")
        # A model that holds it sets the mode of all its sublayers.
        super().__setattr__(name, False if name == "training" else value)

    def __getitem__(self, key: Any) -> Any:
        return self._hidden.shown(self._hidden.layer[key])

    def __len__(self) -> int:
        return len(self._hidden.layer)

    def __bool__(self) -> bool:
        return bool(self._hidden.layer)

    def __iter__(self) -> Iterator[Any]:
        return map(self._hidden.shown, self._hidden.layer)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Its weights get none."""

    def __repr__(self) -> str:
        return f"frozen {self._hidden.layer!r}"

    def __deepcopy__(self, _: dict[int, Any]) -> FrozenLayer:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a frozen layer cannot be pickled; pickle the original, and freeze it again"
        )


def _refuse(consequence: str) -> NoReturn:
    raise RuntimeError(
        f"this layer is frozen, so {consequence}; change the original, and freeze it again"
    )


def _reader(name: str) -> Callable[..., Any]:
    def read(self: FrozenLayer, *args: Any, **kwargs: Any) -> Any:
        found = getattr(self._hidden.layer, name)(*args, **kwargs)
        return self._hidden.shown(found if isinstance(found, dict) else list(found))

    return read


def _writer(name: str) -> Callable[..., Any]:
    return lambda *_, **__: _refuse(f"it has no use for {name}()")


for _name in (*_READERS, *_STATE_READERS):
    setattr(FrozenLayer, _name, _reader(_name))
for _name in (*_WRITERS, *_CASTS):
    setattr(FrozenLayer, _name, _writer(_name))
