"""Writes graphs to files, for SOTD_EXPORT and SOTD_DUMP. No tensor's data goes into them."""

from __future__ import annotations

import inspect
import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sotd import _leaves
from sotd._backends import spelling
from sotd._backends.inspection import inspect_graph
from sotd._telemetry.text import graph_id, printable
from sotd._values import metas, naming, places
from sotd.v1.inspection_pb2 import Inspection

_TEMPLATE = '''\
"""A graph that sotd captured under Paddle {version}.

As a script, it runs on made-up data. `graph(*inputs)` takes real data, in the order of INPUTS.
"""

import numpy as np
import paddle
from paddle.base import core

ops, eager_ops, legacy_ops = core.pir.ops, core.eager.ops, core.eager.ops.legacy
Tensor = core.eager.Tensor

FUNCTION = {function!r}
GRAD_ENABLED = {grad_enabled}
HAS_OWN_BACKWARD = {has_own_backward}
# Each is a name and a number, or a name, dtype, shape, strides, stop_gradient and place.
INPUTS = [
{inputs}]


def graph({parameters}):
    with paddle.set_grad_enabled(GRAD_ENABLED):
{body}


def place(name):
    return paddle.device._convert_to_place(name)


def make_up(_name, dtype, shape=None, strides=None, stop_gradient=True, device="cpu"):
    """Zero is a valid index, and a small positive number a valid weight or variance."""
    if shape is None:
        return dtype
    count = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides) if size)
    data = np.random.default_rng(count).uniform(0.01, 0.1, count)
    if "float" not in dtype and "complex" not in dtype:
        data = data * 0
    storage = paddle.to_tensor(data, place=place(device)).astype(dtype)
    tensor = paddle.as_strided(storage, shape, strides) if shape else storage.reshape([])
    tensor = tensor.detach()
    tensor.stop_gradient = stop_gradient
    return tensor

{leaves}
if __name__ == "__main__":
    outputs = graph(*(make_up(*spec) for spec in INPUTS))
    print(*outputs, sep="\\n")
    tracked = [output.sum() for output in outputs if not output.stop_gradient]
    if tracked and not HAS_OWN_BACKWARD:
        paddle.autograd.backward(tracked)
'''


def write(
    folder: Path, digest: bytes, function: str, names: Sequence[str], inputs: Sequence[Any]
) -> None:
    """Once, however many processes share the folder."""
    path = folder / f"graph_{graph_id(digest)}.py"
    if path.exists():
        return
    _publish(path, _script(inspect_graph(digest), function, names, inputs))


def dump(folder: Path, digest: bytes) -> None:
    """What the `native` back end makes of the graph: each pass's result, and the kernels."""
    path = folder / f"graph_{graph_id(digest)}.txt"
    if path.exists():
        return
    graph = inspect_graph(digest, "native", passes=True)
    _publish(path.with_suffix(".cc"), graph.kernels)
    _publish(path, graph.text + graph.passes)


def _publish(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(4).hex()}.tmp")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def _script(graph: Inspection, function: str, names: Sequence[str], inputs: Sequence[Any]) -> str:
    uses_leaves = graph.has_amp or any(op.call.callee.startswith("sotd.") for op in graph.ops)
    specs = (
        f"    ({name!r}, {_spec(value)}),\n" for name, value in zip(names, inputs, strict=True)
    )
    parameters = ", ".join(f"v{index}" for index in range(len(inputs)))
    return _TEMPLATE.format(
        version=sys.modules["paddle"].__version__,
        function=function,
        grad_enabled=graph.grad_enabled,
        has_own_backward=any(op.call.callee == "sotd._leaves.backward" for op in graph.ops),
        inputs="".join(specs),
        parameters="\n          ".join(textwrap.wrap(parameters, 88)),
        body="\n".join(" " * 8 + line for line in _body(graph)),
        leaves=_leaves_source() if uses_leaves else "",
    )


def _body(graph: Inspection) -> Iterator[str]:
    if graph.has_amp:
        yield f"set_amp({_leaves.amp_state()!r})"
    for op in graph.ops:
        types = printable(", ".join(result.type for result in op.results))
        yield spelling.statement(op.call) + (f"  # {types}" if types else "")
    yield f"return [{', '.join(f'v{output.value}' for output in graph.outputs)}]"


def _spec(value: Any) -> str:
    if not metas.is_tensor(value):
        return spelling.number(value) if type(value) is float else repr(value)
    dtype, shape, strides, stop_gradient, place, _ = metas.meta_of(value)
    if type(strides) is int:
        raise ValueError("it takes a sparse gradient, which a script cannot make up")
    dtype, place = (str(naming.name_of(each)).partition(".")[2] for each in (dtype, place))
    return ", ".join(
        map(repr, (dtype, list(shape), list(strides), stop_gradient, places.device_of(place)))
    )


def _leaves_source() -> str:
    """Its functions join those of the script."""
    source = inspect.getsource(_leaves)
    return "\n" + source[source.index("\nimport ") + 1 :] + "\n"
