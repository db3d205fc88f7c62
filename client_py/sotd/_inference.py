"""Tells the daemon what a leaf without a shape rule would return, by Paddle's static inference.

A leaf builds an op, where it would run a kernel, if the calling thread has no tracer. So this
thread puts its tracer aside for one call. Paddle's default program, its Python-side mode, its
names and its random generator are left alone, and other threads see nothing.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from sotd import _constants, _names
from sotd.v1.call_pb2 import Argument
from sotd.v1.sir_pb2 import InferenceRequest, InferenceResult

# Paddle has one insertion point for the whole process.
_lock = threading.Lock()


class _RefusalError(Exception):
    def __init__(self, outcome: InferenceResult.Outcome, detail: str) -> None:
        self.result = InferenceResult(outcome=outcome, detail=detail)


def infer(request: bytes) -> bytes:
    """From an InferenceRequest to an InferenceResult. Never raises."""
    try:
        result = _infer(InferenceRequest.FromString(request))
    except _RefusalError as refusal:
        result = refusal.result
    except Exception as error:
        # Static mode also rejects some calls that eager takes, so this proves nothing about eager.
        result = InferenceResult(detail=f"static inference raised {type(error).__name__}")
    serialized: bytes = result.SerializeToString(deterministic=True)
    return serialized


def _infer(request: InferenceRequest) -> InferenceResult:
    core = sys.modules["paddle.base.libpaddle"]
    name = request.call.callee.removeprefix("ops.")
    function = vars(core.pir.ops).get(name)
    if function is None:
        raise _RefusalError(InferenceResult.NOT_SUPPORTED, "an op that only eager mode has")
    places = {meta.place for meta in request.tensors}
    if len(places) != 1:
        raise _RefusalError(InferenceResult.NOT_SUPPORTED, "no one device")

    with _scratch_block(core) as block:
        tensors = [
            core.pir.ops.data(
                f"x{i}", list(meta.shape), _names.resolve(f"dtype.{meta.dtype}"), core.Place()
            )
            for i, meta in enumerate(request.tensors)
        ]
        arguments = [_decode(argument, tensors) for argument in request.call.arguments]
        positional = len(arguments) - len(request.call.keywords)
        keywords = dict(zip(request.call.keywords, arguments[positional:], strict=True))
        if keywords.get("out") is not None:
            raise _RefusalError(InferenceResult.NOT_SUPPORTED, "a write to `out`")
        returned = function(*arguments[:positional], **keywords)

        result = InferenceResult(outcome=InferenceResult.INFERRED)
        _encode(returned, result.result, result)
        tracked = [
            tensor
            for tensor, meta in zip(tensors, request.tensors, strict=True)
            if request.grad_enabled and not meta.stop_gradient
        ]
        stop_gradient = not tracked or not _passes_gradient(core, block.ops[-1], tracked, result)
    for meta in result.tensors:
        meta.stop_gradient = stop_gradient
        (meta.place,) = places
    return result


@contextlib.contextmanager
def _scratch_block(core: Any) -> Iterator[Any]:
    tracer = sys.modules["paddle.base.framework"]._dygraph_tracer()
    with _lock, contextlib.ExitStack() as undo:
        program = core.pir.Program()
        undo.callback(core.pir.set_insertion_point, core.pir.get_current_insertion_point())
        core.pir.set_insertion_point_to_block_end(program.global_block())
        undo.callback(core._switch_tracer, tracer)
        core._switch_tracer(None)
        yield program.global_block()


def _passes_gradient(core: Any, op: Any, tracked: list[Any], result: InferenceResult) -> bool:
    """Eager marks all results of an op with a backward if a differentiable operand is tracked."""
    if not core.has_vjp(op):
        if any("float" in meta.dtype or "complex" in meta.dtype for meta in result.tensors):
            raise _RefusalError(InferenceResult.NOT_SUPPORTED, "an op with an unknown gradient")
        return False
    for operand, is_differentiable in zip(
        op.operands_source(), op.get_input_grad_semantics(), strict=True
    ):
        if not is_differentiable or not operand.initialized():
            continue
        source = operand.get_defining_op()
        members = source.operands_source() if source.name() == "builtin.combine" else [operand]
        if any(member.is_same(tensor) for member in members for tensor in tracked):
            return True
    return False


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
    raise _RefusalError(InferenceResult.NOT_SUPPORTED, "a slice as an argument")


def _encode(returned: Any, pattern: Argument, result: InferenceResult) -> None:
    if isinstance(returned, list | tuple):
        items = pattern.list if isinstance(returned, list) else pattern.tuple
        items.SetInParent()
        for item in returned:
            _encode(item, items.items.add(), result)
        return
    if not returned.initialized() or not returned.is_dense_tensor_type():
        raise _RefusalError(InferenceResult.NOT_SUPPORTED, "a result that is not a dense tensor")
    if any(size < 0 for size in returned.shape):
        raise _RefusalError(InferenceResult.DEPENDS_ON_DATA, "the shape of its result")
    pattern.value = len(result.tensors)
    result.tensors.add(dtype=returned.dtype.name.lower(), shape=returned.shape)
