"""Tells the daemon what a leaf would return, where no shape rule can.

Paddle's static inference shows whether the result's shape depends on data, whether a gradient
flows, and what the shape is at other sizes. It is wrong about some dtypes and knows nothing of
kernels or writes, so the leaf also has a trial (trial.py), and the two must agree on the shapes.
The daemon says which of them are safe (translator/sir/inference/safety.h).

A leaf builds a static op if the calling thread has no tracer, so this thread puts its own aside for
one call. Paddle's default program and its Python-side mode are left alone.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

from sotd import _leaves, _signals
from sotd._answers import derivative_trial, trial
from sotd._answers.trial import NotSupportedError
from sotd._backends import static_mode
from sotd._values import constants, naming
from sotd.v1.sir_pb2 import Declaration, InferenceRequest, InferenceResult


def infer(request: bytes) -> bytes:
    """From an InferenceRequest to an InferenceResult. Never raises."""
    try:
        with static_mode.building:
            result = _infer(sys.modules["paddle"], InferenceRequest.FromString(request))
    except NotSupportedError as error:
        result = InferenceResult(detail=str(error))
    except Exception as error:
        _signals.pass_on(error)
        # The real call may well succeed: it runs in eager mode, on other data.
        result = InferenceResult(detail=f"inference raised {type(error).__name__}")
    serialized: bytes = result.SerializeToString(deterministic=True)
    return serialized


@functools.cache
def _declarations(core: Any) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    return core.eager.ops.get_core_ops_args_info(), core.eager.ops.get_core_ops_returns_info()


def declaration_of(core: Any, name: str) -> Declaration:
    parameters, results = (
        table.get(name) or table.get(name.removesuffix("_")) for table in _declarations(core)
    )
    return Declaration(
        name=name,
        is_declared=parameters is not None,
        parameters=parameters,
        results=results,
        has_static_form=name in vars(core.pir.ops),
    )


def _infer(paddle: Any, request: InferenceRequest) -> InferenceResult:
    name = request.call.callee.partition(".")[2]
    if request.method == InferenceRequest.DECLARATION:
        return InferenceResult(declaration=declaration_of(paddle.base.core, name))

    if request.method == InferenceRequest.DERIVATIVE:
        with _amp(_leaves.NO_AMP):
            return derivative_trial.run(paddle, request)

    # The trial comes first, since static mode is less careful about bad arguments.
    tried = None
    if request.method != InferenceRequest.STATIC:
        with _amp_as_in(request):
            tried = trial.run(paddle, request, declaration_of(paddle.base.core, name))
        if request.method == InferenceRequest.TRIAL:
            return tried

    with _amp(_leaves.NO_AMP):
        static, has_backward = _infer_statically(paddle, name, request)
        if static.outcome != InferenceResult.INFERRED:
            return static
        variations = [_variation(paddle, name, each) for each in request.variations]
    needs_gradient = any(not meta.stop_gradient for meta in static.tensors)
    result = static if tried is None else tried
    kept = _align(result, static)
    for variation in variations:
        tensors = [variation.tensors[i] for i in kept if i < len(variation.tensors)]
        result.variations.add(outcome=variation.outcome, tensors=tensors)

    # A few ops have a backward in eager mode only.
    is_tracked = request.grad_enabled and not all(x.stop_gradient for x in request.tensors)
    if is_tracked and not has_backward and any(map(trial.is_inexact, result.tensors)):
        raise NotSupportedError("an op with an unknown gradient")
    for meta in result.tensors:
        meta.stop_gradient = not needs_gradient
    return result


def _align(result: InferenceResult, static: InferenceResult) -> list[int]:
    """For each of the result's tensors, the index of the static one, which must have its shape."""
    kept: list[int] = []

    def match(ours: Any, theirs: Any) -> None:
        if ours.HasField("value") and theirs.HasField("value"):
            kept.append(theirs.value)
            return
        theirs_items = [*theirs.list.items, *theirs.tuple.items]
        if ours.HasField("value") and theirs_items:  # Static mode also returns intermediates.
            match(ours, theirs_items[0])
        for pair in zip([*ours.list.items, *ours.tuple.items], theirs_items, strict=False):
            match(*pair)

    match(result.result, static.result)
    if len(kept) != len(result.tensors):
        raise NotSupportedError("static and eager mode disagree on its results")
    unknown = [list(static.unknown_axes[i].values) for i in kept]
    del result.unknown_axes[:]
    for meta, axes, i in zip(result.tensors, unknown, kept, strict=True):
        if [1 if a in axes else n for a, n in enumerate(meta.shape)] != static.tensors[i].shape:
            raise NotSupportedError("static and eager mode disagree on its shape")
        meta.shape[:] = list(static.tensors[i].shape)
        result.unknown_axes.add(values=axes)
    return kept


def _variation(paddle: Any, name: str, request: InferenceRequest) -> InferenceResult:
    try:
        return _infer_statically(paddle, name, request)[0]
    except Exception as error:
        _signals.pass_on(error)
        return InferenceResult()


def _infer_statically(
    paddle: Any, name: str, request: InferenceRequest
) -> tuple[InferenceResult, bool]:
    """Also tells whether the op has a backward."""
    core = paddle.base.core
    result = InferenceResult(outcome=InferenceResult.INFERRED)
    with _scratch_block(paddle) as block:
        values = [
            core.pir.ops.data(f"x{i}", list(meta.shape), _static_dtype(request, meta), core.Place())
            for i, meta in enumerate(request.tensors)
        ]
        arguments, keywords = trial.arguments_of(request.call, values)
        keywords.pop("out", None)  # It is None, and Paddle would still warn of it.
        # Static ops that write in place crash where they would have to convert a dtype.
        ops = vars(core.pir.ops)
        function = ops.get(name.removesuffix("_")) or ops[name]
        returned = _call_padded(function, arguments, keywords)
        op = next(op for op in reversed(block.ops) if not op.name().startswith("builtin."))
        tracked = [
            value
            for value, meta in zip(values, request.tensors, strict=True)
            if request.grad_enabled and not meta.stop_gradient
        ]
        has_backward = core.has_vjp(op)
        stop_gradient = not (has_backward and _differentiates(op, tracked))
        for value in trial.flatten(returned, result.result, _is_value):
            if not value.is_dense_tensor_type():
                raise NotSupportedError("a result that is not a dense tensor")
            result.tensors.add(
                dtype=value.dtype.name.lower(),
                shape=[1 if size < 0 else size for size in value.shape],
                stop_gradient=stop_gradient,
                place=request.tensors[0].place if request.tensors else "",
            )
            result.unknown_axes.add(values=[i for i, size in enumerate(value.shape) if size < 0])
    return result, has_backward


def _is_value(item: Any) -> bool:
    return not isinstance(item, bool) and item.initialized()


def _call_padded(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Some ops take more arguments in static mode, and read them without counting."""
    if not keywords:
        try:
            return function(*arguments, *[None] * 8)
        except (TypeError, ValueError) as error:
            if "too many arguments" not in str(error):
                raise
    return function(*arguments, **keywords)


def _static_dtype(request: InferenceRequest, meta: Any) -> Any:
    """Mixed precision would convert floats to one dtype first."""
    is_converted = request.HasField("amp") and meta.dtype.endswith("float16")
    return naming.resolve("dtype.float32" if is_converted else f"dtype.{meta.dtype}")


def _amp_as_in(request: InferenceRequest) -> contextlib.AbstractContextManager[None]:
    return _amp(constants.decode(request.amp) or _leaves.NO_AMP)


@contextlib.contextmanager
def _amp(state: _leaves.Amp) -> Iterator[None]:
    before = _leaves.amp_state()
    _leaves.set_amp(state)
    try:
        yield
    finally:
        _leaves.set_amp(before)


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


def _differentiates(op: Any, tracked: list[Any]) -> bool:
    def is_tracked(value: Any) -> bool:
        """Also through a list or a conversion."""
        sources = value.get_defining_op().operands_source()
        return any(map(value.is_same, tracked)) or any(map(is_tracked, sources))

    operands = zip(op.operands_source(), op.get_input_grad_semantics(), strict=True)
    return any(flows and value.initialized() and is_tracked(value) for value, flows in operands)
