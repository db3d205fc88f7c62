"""Runs a leaf on made-up data, to see what it returns and what it writes to."""

from __future__ import annotations

import contextlib
import pickle
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from sotd import _signals
from sotd._values import constants, naming, places
from sotd.v1.call_pb2 import Argument, LeafCall
from sotd.v1.sir_pb2 import Declaration, InferenceRequest, InferenceResult, TensorMeta

# Found in the name, or in that of a parameter, of each op of Paddle's that draws random numbers.
_SIGN_OF_DRAWING = re.compile(
    r"(\b|_)rand|seed|dropout|gauss|uniform|bernoulli|nomial|poisson|standard_gamma|dirichlet"
    r"|exponential|gumbel|rrelu|sampler|sample_neighbors"
)


class NotSupportedError(Exception):
    pass


def run(paddle: Any, request: InferenceRequest, op: Declaration) -> InferenceResult:
    function = naming.resolve(request.call.callee)
    if len({meta.place for meta in request.tensors} - {"cpu"}) > 1:
        raise NotSupportedError("tensors on several accelerators")
    with paddle.no_grad(), keeping_random_state(op):  # So no hook fires.
        for is_regular in False, True:
            tensors = [made_up(paddle, meta, is_regular) for meta in request.tensors]
            arguments, keywords = arguments_of(request.call, tensors)
            before = [_state(tensor) for tensor in tensors]
            try:
                returned = function(*arguments, **keywords)
            except Exception as error:
                _signals.pass_on(error)
                continue
            return _outcome(request, returned, tensors, before)
    raise NotSupportedError("a call that fails on made-up data")


def _outcome(
    request: InferenceRequest, returned: Any, tensors: list[Any], before: list[Any]
) -> InferenceResult:
    result = InferenceResult(outcome=InferenceResult.INFERRED)
    for tensor in flatten(returned, result.result, _has_meta):
        place = naming.name_of(tensor.place) if tensor._is_initialized() else None
        result.tensors.add(
            dtype=tensor.dtype.name.lower(),
            shape=tensor.shape,
            place=place.partition(".")[2] if place else _place_of(request),
        )
        result.returned.append(next((i for i, x in enumerate(tensors) if x is tensor), -1))
    for i, (tensor, (layout, data)) in enumerate(zip(tensors, before, strict=True)):
        new_layout, new_data = _state(tensor)
        if new_layout != layout and request.method != InferenceRequest.TRIAL:
            raise NotSupportedError("an op that gives a tensor another shape, dtype or storage")
        if new_data != data:
            result.writes.append(i)
    return result


def _place_of(request: InferenceRequest) -> str:
    return request.tensors[0].place if request.tensors else "cpu"


def _has_meta(tensor: Any) -> bool:
    return bool(tensor._is_initialized() or 0 in tensor.shape)


def _state(tensor: Any) -> tuple[Any, bytes]:
    """Its layout, and its first elements."""
    if not tensor._is_initialized():
        return (tensor.shape, tensor.dtype), b""
    head = tensor.reshape([-1])._slice(0, min(tensor.size, 64))
    return (tensor.shape, tensor.dtype, tensor.data_ptr()), head.numpy().tobytes()


@contextlib.contextmanager
def keeping_random_state(op: Declaration) -> Iterator[None]:
    state = places.random_states()
    try:
        yield
    finally:
        has_moved = pickle.dumps(places.random_states()) != pickle.dumps(state)  # No `==`.
        if has_moved and _is_to_blame_for_draws(op):
            places.restore_random_states(state)


def _is_to_blame_for_draws(op: Declaration) -> bool:
    """To take back the numbers that another thread has drawn would make it repeat them."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    is_alone = all(thread.name.startswith("sotd-") for thread in others)
    return is_alone or _SIGN_OF_DRAWING.search(" ".join([op.name, *op.parameters])) is not None


def is_inexact(meta: TensorMeta) -> bool:
    return "float" in meta.dtype or "complex" in meta.dtype


def made_up(paddle: Any, meta: TensorMeta, is_regular: bool) -> Any:
    """Zero is a valid position, and a half a valid probability. Regular data can be inverted."""
    ops, shape = paddle.base.core.pir.ops, list(meta.shape)
    dtype, place = naming.resolve(f"dtype.{meta.dtype}"), naming.resolve(f"Place.{meta.place}")
    if not is_inexact(meta):
        return ops.full(shape, int(is_regular), dtype, place)
    if is_regular and len(shape) > 1 and 0 not in shape:
        unit = ops.eye(shape[-2], shape[-1], paddle.float32, place)
        return ops.cast(ops.expand(unit, shape), dtype)
    return ops.full(shape, 0.5, dtype, place)


def arguments_of(call: LeafCall, tensors: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    arguments = [_decode(argument, tensors) for argument in call.arguments]
    positional = len(arguments) - len(call.keywords)
    keywords = dict(zip(call.keywords, arguments[positional:], strict=True))
    if keywords.get("out") is not None:
        raise NotSupportedError("a write to `out`")
    return arguments[:positional], keywords


def _decode(argument: Argument, tensors: list[Any]) -> Any:
    match argument.WhichOneof("kind"):
        case "value":
            return tensors[argument.value]
        case "list":
            return [_decode(item, tensors) for item in argument.list.items]
        case "tuple":
            return tuple(_decode(item, tensors) for item in argument.tuple.items)
        case "slice":
            return slice(*(_decode(item, tensors) for item in argument.slice.items))
    return constants.decode(argument.constant)


def flatten(returned: Any, pattern: Argument, is_present: Callable[[Any], bool]) -> list[Any]:
    """The tensors in what a leaf returned. Fills in the pattern, with None for an absent one."""
    found: list[Any] = []

    def visit(item: Any, out: Argument) -> None:
        if isinstance(item, list | tuple):
            items = out.list if isinstance(item, list) else out.tuple
            items.SetInParent()
            for part in item:
                visit(part, items.items.add())
        elif item is not None and is_present(item):
            out.value = len(found)
            found.append(item)

    visit(returned, pattern)
    return found
