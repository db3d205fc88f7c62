"""Graphs of leaf calls on real tensors, built by the real builder (build/tools/sir_builder).

    traced = graphs.trace(lambda: model(x))
    traced.graph    # a serialized v1.Graph
    traced.inputs   # the tensors and numbers to run it on
    traced.outputs  # what eager returned

The calls do run, so they draw random numbers and write in place as usual. Wrap a number in
`Scalar` to make it an input of the graph.

    traced = graphs.trace(model, x, axes=[("batch", "length", None)])
    traced.inputs_for(y)  # the inputs for another argument, sizes included
    traced.holds_for(y)   # whether the graph's guards pass
"""

import contextlib
import dataclasses
import functools
import json
import math
import struct
import subprocess
import sys
import types

import paddle
from paddle.base import core

from sotd import _leaves
from sotd._answers import inference
from sotd._backends import host
from sotd._values import constants, naming
from sotd.v1 import call_pb2, constant_pb2, sir_pb2, size_pb2
from tests.support import needs, sizes

OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
METHODS = (
    *(f"__{prefix}{name}__" for name in OPERATORS for prefix in ("", "r")),
    *(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")),
    *("_getitem_dygraph", "_setitem_dygraph", "_tensor_use_gpudnn"),
    *("clone", "contiguous", "detach", "copy_", "_copy_to", "_get_tensor_from_selected_rows"),
)


class RefusedError(Exception):
    """The builder does not take a call. The text starts with the status code."""


@dataclasses.dataclass(eq=False)
class Scalar:
    value: bool | int | float
    name: str | None = None  # Of a symbol.


@dataclasses.dataclass
class Traced:
    graph: bytes
    inputs: list
    outputs: list
    dump: str
    guards: list  # Python expressions over the symbols, as s0, s1...
    symbols: dict  # The number of each, by name.
    sources: list  # The tensor or Scalar of each input.
    arguments: tuple = ()
    axes: tuple = ()

    def holds_at(self, lengths):
        values = {f"s{number}": lengths[name] for name, number in self.symbols.items()}
        return all(eval(guard, {}, values) for guard in self.guards)

    def holds_for(self, *arguments):
        return self.holds_at(_lengths(arguments, self.axes))

    def inputs_for(self, *arguments):
        lengths = _lengths(arguments, self.axes)
        swapped = dict(zip(map(id, self.arguments), arguments, strict=True))
        return [
            lengths[source.name]
            if isinstance(source, Scalar) and source.name
            else plain(swapped.get(id(source), source))
            for source in self.sources
        ]


def _lengths(arguments, axes):
    return {
        name: size
        for argument, names in zip(arguments, axes, strict=False)
        for name, size in zip(names or (), getattr(argument, "shape", [argument]), strict=False)
        if name
    }


@functools.cache
def _tool():
    return subprocess.Popen(
        [needs.tool("sir_builder")], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def _ask(tag, body):
    tool = _tool()
    tool.stdin.write(struct.pack("=cI", tag, len(body)) + body)
    tool.stdin.flush()
    tag, size = struct.unpack("=cI", tool.stdout.read(5))
    body = tool.stdout.read(size)
    if tag == b"E":
        raise RefusedError(body.decode())
    return _ask(b"A", inference.infer(body)) if tag == b"I" else body


def leaves_with_rules():
    return set(_ask(b"L", b"").decode().split())


def check_inferable(declaration):
    _ask(b"D", declaration.SerializeToString())


def meta_of(tensor):
    is_sparse = tensor.is_selected_rows()
    return sir_pb2.TensorMeta(
        dtype=tensor.dtype.name.lower(),
        shape=tensor.shape,
        strides={"items": [tensor.shape[1], 1] if is_sparse else tensor.strides},
        height=tensor.get_selected_rows().height() if is_sparse else None,
        stop_gradient=tensor.stop_gradient,
        place=naming.name_of(tensor.place).partition(".")[2],
    )


def tensors_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, paddle.Tensor) else []


def plain(value):
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, sizes.Symbolic):
        return int(value)
    if type(value) is slice:
        return slice(*plain((value.start, value.stop, value.step)))
    if type(value) is dict:
        return {key: plain(item) for key, item in value.items()}
    return type(value)(map(plain, value)) if type(value) in (list, tuple) else value


@functools.cache
def _leaf_attributes():
    """Every attribute through which Paddle's Python reaches a leaf."""
    found = [(paddle.Tensor, name, vars(paddle.Tensor)[name]) for name in METHODS]
    found.append((core, "_set_has_grad", core._set_has_grad))
    own = "backward", "gradients", "tensor_of", "set_amp", "pool_segments"
    found += [(_leaves, name, vars(_leaves)[name]) for name in own]
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == "paddle" and "libpaddle" not in module_name:
            found += [
                (module, name, value)
                for name, value in vars(module).items()
                if type(value) is types.BuiltinFunctionType
                and str(value.__module__).endswith((".pir.ops", ".eager.ops", ".ops.legacy"))
            ]
    return [(owner, name, value, naming.name_of(value)) for owner, name, value in found]


_recorders = [None]  # The last one is at work.


def unrecorded(function):
    """The function, but its leaf calls stay out of the graph."""

    def call(*args, **kwargs):
        _recorders.append(None)
        try:
            return function(*args, **kwargs)
        finally:
            _recorders.pop()

    return call


def _intercepted(callee, function):
    def leaf(*args, **kwargs):
        if _recorders[-1] is None:
            return function(*args, **kwargs)
        run = functools.partial(function, *plain(args), **plain(kwargs))
        return unrecorded(_recorders[-1].on_leaf)(callee, run, args, kwargs)

    return leaf


@contextlib.contextmanager
def intercepting():
    """Wraps Paddle's leaves. That takes a while, so hold it around many recordings."""
    flag = vars(paddle.Tensor)["stop_gradient"]
    if isinstance(flag, property):
        yield
        return
    host.target()  # It loads the shim, which refuses a Tensor class that has been changed.
    set_flag = _intercepted("setattr", lambda tensor, _, value: flag.__set__(tensor, value))
    paddle.Tensor.stop_gradient = property(
        flag.__get__, lambda tensor, value: set_flag(tensor, "stop_gradient", value)
    )
    shape = vars(paddle.Tensor)["shape"]
    paddle.Tensor.shape = property(
        lambda x: (_recorders[-1] and _recorders[-1].symbolic_shape(x)) or shape.__get__(x)
    )
    for owner, name, function, callee in _leaf_attributes():
        setattr(owner, name, _intercepted(callee, function))
    try:
        yield
    finally:
        paddle.Tensor.stop_gradient, paddle.Tensor.shape = flag, shape
        for owner, name, function, _ in _leaf_attributes():
            setattr(owner, name, function)


class Recorder:
    """Runs leaf calls, and adds each to a graph. Only one recorder works at a time."""

    def __init__(self):
        self.objects = {}  # By the number of their value.
        self._numbers = {}  # By id.
        self.symbols = {}  # The number of each, by name.
        modes = sir_pb2.Graph(grad_enabled=paddle.is_grad_enabled())
        _ask(b"B", modes.SerializeToString())
        constants.encode(_leaves.amp_state(), modes.amp)
        _ask(b"P", modes.amp.SerializeToString())

    def symbol(self, name, hint, least):
        if name not in self.symbols:
            declared = sir_pb2.Graph.Symbol(hint=hint, least=least)
            self.symbols[name] = int(_ask(b"A", declared.SerializeToString()))
            self._remember(self.symbols[name], Scalar(hint, name))
        terms = [{"coefficient": 1, "symbols": [self.symbols[name]]}]
        return self._number(size_pb2.Size(terms=terms))

    def add_symbolic(self, tensor, shape):
        """Makes a tensor without gaps an input, with sizes that may be symbolic."""
        meta = meta_of(tensor)
        order = sorted(range(len(shape)), key=lambda axis: (-tensor.strides[axis], axis))
        for axis, size in enumerate(shape):
            stride = math.prod(shape[inner] for inner in order[order.index(axis) + 1 :])
            assert int(stride) == tensor.strides[axis] or 0 in tensor.shape
            meta.sizes.append(sizes.size_of(size))
            meta.strides.sizes.append(sizes.size_of(stride))
        del meta.shape[:], meta.strides.items[:]
        self._remember(int(_ask(b"T", meta.SerializeToString())), tensor)

    def symbolic_shape(self, tensor):
        """Empty if it has only constants."""
        if not self.symbols or id(tensor) not in self._numbers:
            return []
        return [self._number(size) for size in self.predicted_meta(self.number_of(tensor)).sizes]

    def contents(self, number):
        """The sizes that a tensor is known to hold, or None."""
        with contextlib.suppress(RefusedError):
            reply = _ask(b"K", call_pb2.Argument(value=number).SerializeToString())
            return [item.size for item in call_pb2.Argument.Items.FromString(reply).items]

    def hints(self):
        return {number: self.objects[number].value for number in self.symbols.values()}

    def _number(self, size):
        value = sizes.evaluate(size, self.hints())
        is_constant = not any(term.symbols or term.quotients for term in size.terms)
        return value if is_constant else sizes.Symbolic(value, size, self._solve)

    def _solve(self, sign, *numbers):
        arguments = [{"size": sizes.size_of(number)} for number in numbers]
        reply = _ask(b"Z", call_pb2.LeafCall(callee=sign, arguments=arguments).SerializeToString())
        return bool(reply) if sign in ("<", "==") else self._number(size_pb2.Size.FromString(reply))

    def number_of(self, value):
        """A tensor or Scalar that was not seen before becomes an input."""
        if id(value) not in self._numbers:
            if isinstance(value, Scalar):
                hint = constant_pb2.Constant()
                constants.encode(value.value, hint)
                number = _ask(b"S", hint.SerializeToString())
            else:
                number = _ask(b"T", meta_of(value).SerializeToString())
            self._remember(int(number), value)
        return self._numbers[id(value)]

    def predicted_meta(self, number):
        reply = _ask(b"M", call_pb2.Argument(value=number).SerializeToString())
        return sir_pb2.TensorMeta.FromString(reply)

    def predict(self, callee, args, kwargs):
        """Adds a call to the graph without running it, and returns what is known of the op."""
        call = call_pb2.LeafCall(callee=callee, keywords=list(kwargs))
        for value in *args, *kwargs.values():
            self._encode(value, call.arguments.add())
        op = types.SimpleNamespace(**json.loads(_ask(b"C", call.SerializeToString())))
        op.result = call_pb2.Argument.FromString(bytes.fromhex(op.result))
        return op

    def bind(self, pattern, result):
        """Matches what eager returned with what the builder said that it would."""
        kind = pattern.WhichOneof("kind")
        if kind == "value":
            assert isinstance(result, paddle.Tensor)
            assert self._numbers.get(id(result), pattern.value) == pattern.value
            assert self.objects.get(pattern.value, result) is result
            self._remember(pattern.value, result)
        elif kind in ("list", "tuple"):  # The builder says nothing of workspaces.
            assert type(result).__name__ == kind
            for item, part in zip(getattr(pattern, kind).items, result, strict=True):
                self.bind(item, part)

    def on_leaf(self, callee, run, args, kwargs):
        op = self.predict(callee, args, kwargs)
        result = run()
        self.bind(op.result, result)
        return result

    @contextlib.contextmanager
    def recording(self):
        """Sends each leaf call that Paddle's Python makes through `on_leaf`."""
        with intercepting():
            _recorders.append(self)
            try:
                yield self
            finally:
                _recorders.pop()

    def finish(self, result):
        outputs = tensors_in(result)
        wanted = sir_pb2.Graph(outputs=[self.number_of(tensor) for tensor in outputs])
        reply = json.loads(_ask(b"F", wanted.SerializeToString()))
        sources = [self.objects[number] for number in reply["inputs"]]
        graph, dump = bytes.fromhex(reply["graph"]), bytes.fromhex(reply["dump"]).decode()
        return Traced(graph, plain(sources), outputs, dump, reply["guards"], self.symbols, sources)

    def _remember(self, number, value):
        self.objects[number] = value
        self._numbers[id(value)] = number

    def _encode(self, value, out):
        if isinstance(value, paddle.Tensor | Scalar):
            out.value = self.number_of(value)
        elif isinstance(value, sizes.Symbolic):
            out.size.CopyFrom(value.size)
        elif isinstance(value, list | tuple | slice):
            is_slice = isinstance(value, slice)
            items = out.slice if is_slice else out.list if isinstance(value, list) else out.tuple
            items.SetInParent()
            for item in (value.start, value.stop, value.step) if is_slice else value:
                self._encode(item, items.items.add())
        else:
            constants.encode(value, out.constant)


def trace(function, *args, axes=(), least=1):
    """The graph of `function(*args)`. Its outputs are the tensors in what that returns.

    For each argument, `axes` may name the axes whose sizes are symbols. An int counts as one axis.
    """
    recorder, passed = Recorder(), list(args)
    for index, (argument, names) in enumerate(zip(args, axes, strict=False)):
        if not names:
            continue
        lengths = zip(names, getattr(argument, "shape", [argument]), strict=True)
        shape = [recorder.symbol(name, size, least) if name else size for name, size in lengths]
        if isinstance(argument, int):
            (passed[index],) = shape
        else:
            recorder.add_symbolic(argument, shape)
    with recorder.recording():
        result = function(*passed)
    return dataclasses.replace(recorder.finish(result), arguments=args, axes=axes)
