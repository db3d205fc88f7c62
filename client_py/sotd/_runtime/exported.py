"""Stands in for Paddle's executor when the simulator meets a model from `paddle.jit.load`.

The daemon simulates a `Program`'s call. The worker never runs one: where the simulation fails, the
executor does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle

from sotd._runtime import program_text


class Program:
    def __init__(self, layer: Any, holder: Any) -> None:
        """Raises UnspelledError."""
        source = program_text.source_of(layer, holder)
        names = {
            "ops": paddle._C_ops,
            "to_tensor": paddle.to_tensor,
            "stopped": _stopped,
            "thawed": _thawed,
            "DataType": paddle.base.core.DataType,
            "CPU": paddle.CPUPlace(),
        }
        exec(compile(source, "<exported program>", "exec"), names)
        self._body: Callable[..., list[Any]] = names["body"]
        self._inputs = [(x.dtype, tuple(x.shape)) for x in holder.input_vars]
        self._stops = [x.stop_gradient for x in holder.output_vars]
        # The executor has one autograd node, which gives zeros to what unused outputs reach.
        self._can_train = holder.support_train and self._stops.count(False) == 1
        self._can_train &= not program_text.overwrites_values(holder)

    def __call__(self, layer: Any, inputs: tuple[Any, ...]) -> Any:
        """A text in place of the result says why only the executor can take the call."""
        if len(inputs) != len(self._inputs) or not all(map(_fits, inputs, self._inputs)):
            return "gets other inputs than CPU tensors like those that it declares"
        if not layer._is_test and not self._can_train:
            return "is trained through several outputs or a write in place, or cannot be trained"
        with paddle.set_grad_enabled(not layer._is_test and paddle.is_grad_enabled()):
            # The executor has no views.
            outputs = [y.contiguous().clone() for y in self._body(layer, *inputs)]
        for output, stops in zip(outputs, self._stops, strict=True):
            if output.stop_gradient != stops:
                output.stop_gradient = stops
        return outputs[0] if len(outputs) == 1 else outputs


def _fits(x: Any, declared: tuple[Any, tuple[int, ...]]) -> bool:
    dtype, shape = declared
    if not isinstance(x, paddle.Tensor) or x.dtype != dtype or x.ndim != len(shape):
        return False
    fixed = [x.shape[axis] == size for axis, size in enumerate(shape) if size >= 0]
    return x.place.is_cpu_place() and all(fixed)


def _stopped(x: Any) -> Any:
    return x if x.stop_gradient else x.detach()


def _thawed(tensors: list[Any]) -> list[Any]:
    """If one needs a gradient, the others become leaves whose gradients nobody sees."""
    if not paddle.is_grad_enabled() or all(x.stop_gradient for x in tensors):
        return tensors
    return [_leaf_like(x) if x.stop_gradient else x for x in tensors]


def _leaf_like(x: Any) -> Any:
    leaf = x.detach()
    leaf.stop_gradient = False
    return leaf
