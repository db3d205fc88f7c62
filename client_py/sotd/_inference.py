"""Tells the daemon what a leaf without a shape rule would return.

Paddle's static inference shows whether the result's shape depends on data, and whether a gradient
flows. It is wrong about some dtypes and knows nothing of kernels, so the leaf then runs once on
made-up data, and the two must agree on the shapes.

A leaf builds a static op if the calling thread has no tracer, so this thread puts its own aside for
one call. Paddle's default program and its Python-side mode are left alone.
"""

from __future__ import annotations

import contextlib
import pickle
import sys
import threading
from collections.abc import Iterator
from typing import Any

from sotd import _constants, _names
from sotd.v1.call_pb2 import Argument, LeafCall
from sotd.v1.sir_pb2 import InferenceRequest, InferenceResult, TensorMeta

# Paddle has one insertion point for the whole process.
static_mode_lock = threading.Lock()


class _NotSupportedError(Exception):
    pass


def infer(request: bytes) -> bytes:
    """From an InferenceRequest to an InferenceResult. Never raises."""
    try:
        with static_mode_lock:
            result = _infer(sys.modules["paddle"], InferenceRequest.FromString(request))
    except _NotSupportedError as error:
        result = InferenceResult(detail=str(error))
    except Exception as error:
        # The real call may well succeed: it runs in eager mode, on other data.
        result = InferenceResult(detail=f"inference raised {type(error).__name__}")
    serialized: bytes = result.SerializeToString(deterministic=True)
    return serialized


def _infer(paddle: Any, request: InferenceRequest) -> InferenceResult:
    core = paddle.base.core
    places = {meta.place for meta in request.tensors}
    if len(places) != 1:
        raise _NotSupportedError("tensors on no one device")
    (place,) = places

    with _scratch_block(paddle) as block:
        values = [
            core.pir.ops.data(f"x{i}", list(meta.shape), _dtype(meta), core.Place())
            for i, meta in enumerate(request.tensors)
        ]
        shapes = [list(value.shape) for value in _flatten(_call(core, request.call, values))]
        op = next(op for op in reversed(block.ops) if not op.name().startswith("builtin."))
        tracked = [
            value
            for value, meta in zip(values, request.tensors, strict=True)
            if request.grad_enabled and not meta.stop_gradient
        ]
        has_backward = core.has_vjp(op)
        needs_gradient = has_backward and _differentiates(op, tracked)
    if any(size < 0 for shape in shapes for size in shape):
        return InferenceResult(
            outcome=InferenceResult.DEPENDS_ON_DATA, detail="the shape of its result"
        )

    result = InferenceResult(outcome=InferenceResult.INFERRED)
    with _unobserved(paddle, place):
        tensors = [_made_up(core, meta) for meta in request.tensors]
        _encode(_call(core, request.call, tensors), result.result, result)
    # The later results of einsum are workspaces, which its kernel reshapes.
    compared = slice(1 if request.call.callee == "ops.einsum" else None)
    if shapes[compared] != [list(meta.shape) for meta in result.tensors][compared]:
        raise _NotSupportedError("static and eager mode disagree on its shape")
    # A few ops have a backward in eager mode only.
    if tracked and not has_backward and any(map(_is_inexact, result.tensors)):
        raise _NotSupportedError("an op with an unknown gradient")
    for meta in result.tensors:
        meta.stop_gradient, meta.place = not needs_gradient, place
    return result


@contextlib.contextmanager
def _scratch_block(paddle: Any) -> Iterator[Any]:
    core = paddle.base.core
    program = core.pir.Program()
    with contextlib.ExitStack() as undo:
        undo.callback(core.pir.set_insertion_point, core.pir.get_current_insertion_point())
        core.pir.set_insertion_point_to_block_end(program.global_block())
        undo.callback(core._switch_tracer, paddle.base.framework._dygraph_tracer())
        core._switch_tracer(None)
        yield program.global_block()


@contextlib.contextmanager
def _unobserved(paddle: Any, place: str) -> Iterator[None]:
    """Leaves no gradient node, so fires no hook, and takes back any random numbers drawn."""
    state = paddle.get_rng_state(place)
    try:
        with paddle.no_grad():
            yield
    finally:
        # Not always, which could take back those of another thread. States have no `==`.
        if pickle.dumps(paddle.get_rng_state(place)) != pickle.dumps(state):
            paddle.set_rng_state(state, place)


def _differentiates(op: Any, tracked: list[Any]) -> bool:
    operands = zip(op.operands_source(), op.get_input_grad_semantics(), strict=True)
    for operand, is_differentiable in operands:
        if is_differentiable and operand.initialized():
            source = operand.get_defining_op()
            members = source.operands_source() if source.name() == "builtin.combine" else [operand]
            if any(member.is_same(value) for member in members for value in tracked):
                return True
    return False


def _dtype(meta: TensorMeta) -> Any:
    return _names.resolve(f"dtype.{meta.dtype}")


def _is_inexact(meta: TensorMeta) -> bool:
    return "float" in meta.dtype or "complex" in meta.dtype


def _made_up(core: Any, meta: TensorMeta) -> Any:
    """Zero is a valid index, and a half a valid probability."""
    value = 0.5 if _is_inexact(meta) else 0
    place = _names.resolve(f"Place.{meta.place}")
    return core.pir.ops.full(list(meta.shape), value, _dtype(meta), place)


def _call(core: Any, call: LeafCall, tensors: list[Any]) -> Any:
    function = vars(core.pir.ops).get(call.callee.removeprefix("ops."))
    if function is None:
        raise _NotSupportedError("an op that only eager mode has")
    arguments = [_decode(argument, tensors) for argument in call.arguments]
    positional = len(arguments) - len(call.keywords)
    keywords = dict(zip(call.keywords, arguments[positional:], strict=True))
    if keywords.get("out") is not None:
        raise _NotSupportedError("a write to `out`")
    return function(*arguments[:positional], **keywords)


def _decode(argument: Argument, tensors: list[Any]) -> Any:
    match argument.WhichOneof("kind"):
        case "value":
            return tensors[argument.value]
        case "list":
            return [_decode(item, tensors) for item in argument.list.items]
        case "tuple":
            return tuple(_decode(item, tensors) for item in argument.tuple.items)
        case "constant":
            return _constants.decode(argument.constant)
    raise _NotSupportedError("a slice as an argument")


def _flatten(returned: Any) -> Iterator[Any]:
    if isinstance(returned, list | tuple):
        for item in returned:
            yield from _flatten(item)
    elif returned is not None and returned.initialized() and returned.is_dense_tensor_type():
        yield returned
    else:
        raise _NotSupportedError("a result that is not a dense tensor")


def _encode(returned: Any, pattern: Argument, result: InferenceResult) -> None:
    if isinstance(returned, list | tuple):
        items = pattern.list if isinstance(returned, list) else pattern.tuple
        items.SetInParent()
        for item in returned:
            _encode(item, items.items.add(), result)
    else:
        pattern.value = len(result.tensors)
        result.tensors.add(dtype=returned.dtype.name.lower(), shape=returned.shape)
