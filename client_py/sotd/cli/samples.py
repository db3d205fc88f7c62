"""Small jobs that are run with sotd and without it, on the user's own Paddle and device.

As a program, it is the self-test of the shim that it is given. Between them, the jobs reach each
field of Paddle's that the shim knows by its offset.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

import sotd
from sotd._backends import host, shims
from sotd._daemon.errors import Incompatible, Unavailable

Capture = Callable[[Any], Any]


def _train(capture: Capture, model: Any, x: Any) -> Iterator[Any]:
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())

    def step() -> Any:
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    captured = capture(step)
    yield from (captured() for _ in range(4))
    yield from model.parameters()


def transformer(capture: Capture) -> Iterator[Any]:
    return _train(capture, nn.TransformerEncoderLayer(16, 2, 32), paddle.randn([2, 5, 16]))


def convolutions(capture: Capture) -> Iterator[Any]:
    layers = nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(2)
    return _train(capture, nn.Sequential(*layers), paddle.randn([2, 3, 8, 8]))


def _blend(x: Any, y: Any, z: Any) -> Any:
    return (x * y).tanh() * z + paddle.rand(x.shape)


def _leaves() -> list[Any]:
    return [paddle.to_tensor([0.5, k], "float32", stop_gradient=False) for k in range(3)]


def flags(capture: Capture) -> Iterator[Any]:
    """Guards come to read `stop_gradient` where it lies."""
    leaves = [x.detach() for x in _leaves()]
    blend = capture(lambda: _blend(*leaves))
    for turn in range(24):
        if turn == 20:
            leaves[0].stop_gradient = False
        yield blend().stop_gradient


def derivatives(capture: Capture) -> Iterator[Any]:
    blend, leaves = capture(_blend), _leaves()
    for _ in range(3):
        slopes = paddle.grad(blend(*leaves), leaves, create_graph=True)
        yield from paddle.grad(sum(slope * slope for slope in slopes), leaves)


def hooks(capture: Capture) -> Iterator[Any]:
    leaves, calls = _leaves(), []
    result = capture(_blend)(*leaves)
    result.register_hook(lambda gradient: gradient * 3)
    result.backward()
    with contextlib.suppress(Exception):
        result.backward()
        yield "a second backward"

    step = capture(lambda: _blend(*leaves).sum().backward())
    changes = (
        lambda: None,
        leaves[0].clear_gradient,
        lambda: paddle.base.core.eager._add_backward_final_hook(lambda: calls.append(1)),
        lambda: leaves[1]._register_backward_hook(lambda: calls.append(2)),
    )
    for change in changes:
        change()
        step()
        yield from (x.grad for x in leaves)

    def pack(x: Any) -> Any:
        calls.append(3)
        return x

    with paddle.autograd.saved_tensors_hooks(pack, lambda x: x):
        capture(lambda x: F.silu(x) * x)(leaves[2])
    yield calls


JOBS = transformer, convolutions, flags, derivatives, hooks


def _observe(job: Callable[[Capture], Iterator[Any]], capture: Capture) -> list[Any]:
    paddle.seed(0)
    return [np.array(each) for each in job(capture)]


def difference(job: Callable[[Capture], Iterator[Any]]) -> str:
    """Empty if the job gives the same with sotd as without."""
    eager = _observe(job, lambda function: function)
    ours = _observe(job, sotd.to_static)
    if len(ours) != len(eager):
        return f"it has {len(ours)} results, not {len(eager)}"
    for got, want in zip(ours, eager, strict=True):
        if got.shape != want.shape or not np.allclose(got, want, rtol=1e-3, atol=1e-4):
            return f"a result is {got.ravel()[:4]}, not {want.ravel()[:4]}"
    return ""


def _test_shim(shim: Path) -> int:
    shims.on_trial = shim
    for name in "DISABLE", "CHECK", "PRECISION", "EXPORT", "DUMP", "EXPLAIN_FOLDER", "PROFILE":
        os.environ.pop(f"SOTD_{name}", None)
    os.environ.update(SOTD_STRICT="1", SOTD_WAIT="1", SOTD_BACKEND="native")
    paddle.set_device("cpu")
    if not host.target().has_autograd_shim:
        return 1
    try:
        found = [f"{job.__name__}: {why}" for job in JOBS if (why := difference(job))]
    except (Unavailable, Incompatible) as error:
        print(error)
        return shims.INCONCLUSIVE
    print(*found, sep="\n")
    return int(bool(found) or sotd.stats().native_ops == 0)


if __name__ == "__main__":
    sys.exit(_test_shim(Path(sys.argv[1])))
