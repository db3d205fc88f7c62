"""What each leaf of a graph is in Paddle's static mode, where nothing is written in place."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import paddle
from paddle.base import core

from sotd._backends import spelling
from sotd.v1.call_pb2 import LeafCall
from sotd.v1.inspection_pb2 import Inspection

TENSOR_OF = "sotd._leaves.tensor_of"  # Its result is made once, and fed to the program.
CONSTANTS = {"core": core, "place": paddle.device._convert_to_place}

_EXACT_IN_FLOAT32 = 1 << 24

_ops: Any = core.pir.ops


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = _ops.matmul(x, weight, False, False)
    return product if bias is None else _ops.add(product, bias)


# Each gives its first result, or else the new value of the tensor that it writes to.
_STAND_INS: dict[str, Callable[..., Any]] = {
    "Tensor._getitem_dygraph": operator.getitem,
    "Tensor._setitem_dygraph": paddle.static.setitem,
    "Tensor._tensor_use_gpudnn": lambda x, _: _ops.assign(x),
    "Tensor.clone": _ops.assign,
    "Tensor.contiguous": _ops.assign,
    "Tensor.detach": _ops.assign,
    "assign_out_": lambda source, _: _ops.assign(source),
    "fill_": paddle.full_like,
    "linear": _linear,
    "sotd._leaves.pool_segments": lambda x, ids, aggregate, _: _ops.segment_pool(x, ids, aggregate),
}


def apply(op: Inspection.Op, values: dict[str, Any]) -> None:
    """Adds the op to the program being built. `values` are named as `spelling` names them."""
    if op.call.callee == TENSOR_OF:  # It is copied, since it may be written to, or returned.
        made = op.results[0]
        values[f"v{made.value}"] = _ops.assign(values[f"constant{made.value}"])
        _settle(op, values[f"v{made.value}"], made)
        return
    call = LeafCall(callee="leaf", arguments=op.call.arguments, keywords=op.call.keywords)
    if op.call.result.WhichOneof("kind") in (None, "constant"):
        call.result.value = op.results[0].value
    else:
        call.result.CopyFrom(op.call.result)

    def leaf(*args: Any, **kwargs: Any) -> Any:
        numbers = [abs(each) for each in (*args, *kwargs.values()) if type(each) in (int, float)]
        if "int" in op.results[0].meta.dtype and max(numbers, default=0) > _EXACT_IN_FLOAT32:
            raise ValueError(f"its {op.name} may round {max(numbers)} to float32")
        return _stand_in(op.call.callee)(*args, **kwargs)

    exec(spelling.statement(call), {**CONSTANTS, "leaf": leaf}, values)

    for result in op.results:
        if result.is_used:
            _settle(op, values[f"v{result.value}"], result)
    if op.name == "batch_norm" and op.writes:
        for written, new in zip(op.writes, op.call.result.tuple.items[1:3], strict=True):
            values[f"v{written}"] = values[f"v{new.value}"]


def _stand_in(callee: str) -> Callable[..., Any]:
    owner, _, name = callee.partition(".")
    found = _STAND_INS.get(name if owner in ("ops", "eager_ops") else callee)
    if found is None and owner in ("ops", "eager_ops"):
        found = getattr(_ops, name.removesuffix("_"), None)
    elif found is None and owner == "Tensor" and name.startswith("__"):
        found = getattr(paddle.pir.Value, name, None)
    if found is None:
        raise NotImplementedError(f"it has no {callee}")
    return found


def _settle(op: Inspection.Op, value: Any, expected: Inspection.Value) -> None:
    """Raises unless static mode types the result as eager mode does."""
    meta = expected.meta
    shape = [None] * len(meta.sizes) or list(meta.shape)
    fits = len(value.shape) == len(shape) and all(
        size in (found, None) or found == -1 for found, size in zip(value.shape, shape, strict=True)
    )
    if not fits or value.dtype.name.lower() != meta.dtype:
        found = f"{value.dtype.name.lower()}{list(value.shape)}"
        raise TypeError(f"its {op.name} gives {found}, and not {expected.type}")
    value.stop_gradient = meta.stop_gradient or not op.has_backward
