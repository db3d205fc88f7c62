"""Leaves of our own, for what Paddle does with no one native function that a graph could call."""

from __future__ import annotations

import sys
import warnings
from typing import Any

Amp = tuple[int, str, tuple[str, ...], tuple[str, ...], bool]
NO_AMP: Amp = (0, "float32", (), (), False)


def tensor_of(data: Any, dtype: Any, place: Any, stop_gradient: bool) -> Any:
    """`data` is a number, nested sequences of numbers, or (bytes, shape, NumPy dtype)."""
    numpy, core = sys.modules["numpy"], sys.modules["paddle"].base.core
    if type(data) is tuple and data and type(data[0]) is bytes:
        array = numpy.frombuffer(data[0], data[2]).reshape(data[1])
    else:
        array = numpy.array(data)
    name = dtype.name.lower()
    if name == "bfloat16":  # NumPy has none.
        tensor = core.pir.ops.cast(core.eager.Tensor(array, place, False, False, None, True), dtype)
        tensor.stop_gradient = stop_gradient
        return tensor
    return core.eager.Tensor(array.astype(name), place, False, False, None, stop_gradient)


def expect(callee: str, tensor: Any, dtype: Any, shape: list[int]) -> None:
    """Gives up on a graph if an op's result is not what inference said that it would be."""
    if tensor.dtype != dtype or tensor.shape != shape:
        message = f"sotd: {callee} gave {tensor.dtype}{list(tensor.shape)}, not {dtype}{shape}"
        warnings.warn(f"{message}, so its graph runs in the interpreter", RuntimeWarning, 1)
        raise ValueError(message)


def amp_state() -> Amp:
    tracer = _tracer()
    allowed, blocked = (tuple(sorted(names)) for names in tracer._get_amp_op_list())
    return tracer._amp_level.value, tracer._amp_dtype, allowed, blocked, tracer._use_promote


def set_amp(state: Amp) -> None:
    tracer = _tracer()
    level, tracer._amp_dtype, allowed, blocked, tracer._use_promote = state
    tracer._amp_level = type(tracer._amp_level)(level)
    tracer._set_amp_op_list(set(allowed), set(blocked))


def _tracer() -> Any:
    return sys.modules["paddle"].base.framework._dygraph_tracer()
