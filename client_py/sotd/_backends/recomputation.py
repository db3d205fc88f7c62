"""Runs a v1.Recomputation, for a backward that only Paddle's own nodes can do."""

from __future__ import annotations

import contextlib
import ctypes
import math
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sotd import _leaves, _native
from sotd.v1.plan_pb2 import Recomputation
from sotd.v1.program_pb2 import Array

_FIRST_EXPRESSION = 1 << 62  # See v1.SizeExpression.
_NO_CHECKS = {"FLAGS_check_nan_inf": False, "FLAGS_low_precision_op_list": 0}


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """Records ops whatever the caller's modes are, and hides them from its checks and counts."""
    paddle = sys.modules["paddle"]
    amp = _leaves.amp_state()
    checks = paddle.get_flags(list(_NO_CHECKS)) if _native.are_kernels_watched() else {}
    try:
        if checks:
            paddle.set_flags(_NO_CHECKS)
        _leaves.set_amp(_leaves.NO_AMP)
        with paddle.enable_grad():
            yield
    finally:
        _leaves.set_amp(amp)
        if checks:
            paddle.set_flags(checks)


class Kept(NamedTuple):
    tensor: Any  # As it is now, without history.
    is_written: bool  # In place, so that autograd can tell.
    is_changed: bool  # In any way.
    original: Any  # For a rerun.


def show_changes(kept: list[Kept]) -> None:
    """Follows a rerun, since eager's nodes would have seen what has changed after forward."""
    for each in kept:
        if each.is_changed and each.original is not None:
            _leaves.overwrite(each.original, each.tensor, each.is_written)


def number(name: int, expressions: list[int]) -> int:
    return name if name < _FIRST_EXPRESSION else expressions[name - _FIRST_EXPRESSION]


def scalar_of(given: Recomputation.Input, expressions: list[int]) -> int | float:
    if given.HasField("integer"):
        return number(given.integer, expressions)
    real: float = struct.unpack("d", struct.pack("q", number(given.real, expressions)))[0]
    return real


def recompute(
    serialized: bytes,
    sources: list[Any],
    tensors: list[tuple[Any, bool, bool, Any]],
    addresses: list[int],
    expressions: list[int],
) -> tuple[Sequence[Any], Sequence[Any]]:
    """Returns the output and the inputs."""
    numpy, paddle = sys.modules["numpy"], sys.modules["paddle"]
    kept = [Kept(*fields) for fields in tensors]

    def copy_of(array: Array, dtype: str) -> Any:
        shape, width = [number(n, expressions) for n in array.shape], numpy.dtype(dtype).itemsize
        address = addresses[array.address.argument] + number(array.address.offset, expressions)
        memory = (ctypes.c_char * (math.prod(shape) * width)).from_address(address)
        strides = [number(stride, expressions) * width for stride in array.strides]
        values = numpy.ndarray(shape, dtype, memory, 0, strides).copy()
        return paddle.to_tensor(values, place=paddle.CPUPlace())

    def value_of(given: Recomputation.Input) -> Any:
        match given.WhichOneof("kind"):
            case "source":
                return sources[given.source]
            case "kept":
                return kept[given.kept].tensor
            case "has_changed":
                return kept[given.has_changed].is_written
            case "original":
                return kept[given.original].original
            case "saved":
                return copy_of(given.saved, given.dtype)
        return scalar_of(given, expressions)

    message = Recomputation.FromString(serialized)
    slots = [None] * message.plan.input_count
    with unnoticed():
        for given in message.inputs:
            slots[given.slot] = value_of(given)
        outputs = _native.Graph(message.plan).run(*slots)
        if outputs is None:
            raise RuntimeError("Paddle's kernels failed to compute a compiled region again")
        show_changes(kept)
    return outputs[:1], outputs[1:]
