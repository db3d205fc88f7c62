"""Stands in for Paddle's executor when the simulator meets a model from `paddle.jit.load`.

The daemon simulates a `Program`'s call. The worker never starts one, but after a break it goes on
with it, and so runs the branches and the ops that no graph can hold on Paddle's eager kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle.jit import pir_translated_layer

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
        self._name = next(k for k, v in layer._program_holder_dict.items() if v is holder)
        self._body: Callable[..., list[Any]] = names["body"]
        self._inputs = [(x.dtype, tuple(x.shape)) for x in holder.input_vars]
        self._stops = [x.stop_gradient for x in holder.output_vars]
        # The executor has one autograd node, which gives zeros to what unused outputs reach.
        self._can_train = holder.support_train and self._stops.count(False) == 1
        self._can_train &= program_text.is_plain_to_train(holder)

    def obstacle(self, layer: Any, inputs: Sequence[Any]) -> str:
        """Why only the executor can take the call, or ""."""
        if type(inputs) is not tuple:
            return "has failed on its inputs"
        if len(inputs) != len(self._inputs) or not all(map(_fits, inputs, self._inputs)):
            return "gets other inputs than CPU tensors like those that it declares"
        if not layer._is_test and not self._can_train:
            return (
                "is trained through several outputs, control flow or a write in place, or cannot be"
            )
        return ""

    def __call__(self, layer: Any, inputs: tuple[Any, ...]) -> Any:
        try:
            with paddle.set_grad_enabled(not layer._is_test and paddle.is_grad_enabled()):
                results = self._body(layer, *inputs)
                outputs = [y.contiguous().clone() for y in results]  # The executor has no views.
        except Exception:
            outputs = []
        if not outputs:  # The executor may raise something else, or nothing.
            holder = layer._program_holder_dict[self._name]
            return pir_translated_layer._run_dygraph(layer, list(inputs), holder, self._name)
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
