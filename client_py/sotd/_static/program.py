"""One graph, for one set of sizes and numbers, as a program of Paddle's static executor."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import paddle

from sotd import _inference, _leaves, _spelling
from sotd._options import Options
from sotd._static import leaves
from sotd.v1.inspection_pb2 import Inspection

_TENSOR_OF = "sotd._leaves.tensor_of"  # Its result is made once, and fed to the program.
_WITHOUT_OP = (_TENSOR_OF, "core._set_has_grad", "setattr")  # Results' metas show what these did.


class Program:
    """Raises if static mode lacks an op, or types a result otherwise than eager mode does."""

    def __init__(self, graph: Inspection, inputs: Sequence[Any], options: Options) -> None:
        self._graph = graph
        self._tensors = [each.value for each in graph.inputs if each.HasField("meta")]
        self._is_random = any(op.is_random for op in graph.ops)
        # The program returns their new data, so that a run that raises leaves them as they were.
        self._written = sorted({v for op in graph.ops for v in op.writes if v < len(inputs)})
        scalars = {f"v{i}": value for i, value in enumerate(inputs) if i not in self._tensors}
        self._constants = {
            op.results[0].value: eval(_spelling.expression(op.call), _eager_names(), scalars)
            for op in graph.ops
            if op.call.callee == _TENSOR_OF
        }
        feeds = self._feeds(inputs)
        expected = paddle.framework._current_expected_place()
        if not all(feed.place._equals(expected) for feed in feeds):
            raise ValueError("a tensor is not on the current device")
        specs = [
            paddle.static.InputSpec(
                feed.shape, feed.dtype, f"x{i}", feed.stop_gradient or not graph.grad_enabled
            )
            for i, feed in enumerate(feeds)
        ]
        self._layer = self._convert(functools.partial(self._trace, scalars), specs, options)

    def run(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        random_state = paddle.get_rng_state() if self._is_random else None
        try:
            results = self._layer.sot_call(self._feeds(inputs))
        except Exception:
            if random_state is not None:
                paddle.set_rng_state(random_state)
            raise
        count = len(self._graph.outputs)
        for index, data in zip(self._written, results[count:], strict=True):
            inputs[index].detach().copy_(data, False)
        return tuple(results[:count])

    def _feeds(self, inputs: Sequence[Any]) -> list[Any]:
        return [*(inputs[index] for index in self._tensors), *self._constants.values()]

    def _convert(self, trace: Any, specs: list[Any], options: Options) -> Any:
        failures: list[Exception] = []  # As they were raised: Paddle rewrites their messages.

        @paddle.jit.not_to_static  # type: ignore[untyped-decorator]
        def graph(feeds: list[Any]) -> Any:
            try:
                return trace(feeds)
            except Exception as error:
                failures.append(error)
                return feeds

        converted = paddle.jit.to_static(
            graph, None, options.build_strategy(), options.compiler, full_graph=True
        )
        is_train = any(not output.meta.stop_gradient for output in self._graph.outputs)
        with _inference.static_mode_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Paddle warns of its own calls.
            _, layer = converted.get_concrete_program(specs, is_train=is_train)
            if failures:
                raise failures.pop()
            layer.training = is_train
            layer.program  # noqa: B018 (It compiles on first use.)
        return layer

    def _trace(self, scalars: dict[str, Any], feeds: list[Any]) -> list[Any]:
        names = [f"v{value}" for value in (*self._tensors, *self._constants)]
        values = scalars | dict(zip(names, feeds, strict=True))
        for value in (*self._written, *self._constants):
            values[f"v{value}"] = paddle.assign(values[f"v{value}"])
        for op in self._graph.ops:
            if op.call.callee not in _WITHOUT_OP:
                leaves.apply(op, values)
        returned = [*(output.value for output in self._graph.outputs), *self._written]
        return [values[f"v{value}"] for value in returned]


def _eager_names() -> dict[str, Any]:
    return {**leaves.CONSTANTS, "tensor_of": _leaves.tensor_of}
