"""What each pass makes of small graphs. SOTD_TEST_REFRESH=1 writes the files; read the diff."""

import os
from pathlib import Path

import paddle
import paddle.nn.functional as F
import pytest

from sotd.v1.plan_pb2 import Target
from tests.compiler.harness import compile_graph, normal
from tests.support import graphs

GOLDEN = Path(__file__).with_name("golden")
TARGET = Target(machine="x86_64", vectors=Target.AVX512, has_onednn=True, has_autograd_shim=True)


def fixed(*shape):
    return normal(*shape, needs_gradient=False)


def layer():
    return lambda x, w, b: F.linear(x, w, b).tanh() * 2, fixed(32, 16), normal(16, 16), normal(16)


def attention():
    heads = (fixed(8, 128, 16) for _ in range(3))
    return lambda q, k, v: F.softmax(paddle.matmul(q, k, transpose_y=True)) @ v, *heads


def decision():
    return lambda x: (x.sqrt().floor() + 1) * x, fixed(8)


def routing():
    """The positions are tracked integers, and only indices."""
    return lambda x, y: y.take_along_axis(x.topk(2)[1], 1, False), normal(4, 8), normal(4, 8)


def convolutions():
    """One that becomes a product, and one that unfolds."""
    weights = normal(8, 4, 1, 1), normal(8, 8, 3, 3)
    return lambda x, a, b: F.conv2d(F.conv2d(x, a).tanh(), b), fixed(1, 4, 5, 5), *weights


def stages():
    """Its activations are large enough to cut the backward."""
    weights = normal(256, 256), normal(256, 256)
    return lambda x, a, b: ((x @ a).tanh() @ b).tanh(), fixed(4096, 256), *weights


@pytest.mark.parametrize("example", [layer, attention, decision, routing, convolutions, stages])
def test_the_passes_make_what_they_did(example):
    graph = graphs.trace(*example()).graph
    dump = compile_graph(graph, TARGET).dump
    path = GOLDEN / f"{example.__name__}.txt"
    if os.environ.get("SOTD_TEST_REFRESH"):
        path.write_text(dump)
    assert dump == path.read_text()
