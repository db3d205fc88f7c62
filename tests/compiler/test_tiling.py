"""Chains of steps that run a tile at a time."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import Case, check_native, check_sizes, constant, normal


def attention(q, k, v):
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))
    weights = F.softmax(paddle.matmul(q, k, transpose_y=True) * 0.25)
    return (weights @ v).transpose([0, 2, 1, 3]).flatten(2) * 2


def scratch_bytes(program):
    bodies = (task.repeat.body for task in program.tasks if task.HasField("repeat"))
    return program.scratch_bytes + max(map(scratch_bytes, bodies), default=0)


@pytest.mark.parametrize(
    ("batch", "length", "heads"), [(4, 130, 5), (1, 1000, 1), (5, 77, 7), (2, 400, 3)]
)
def test_attention_never_holds_all_its_scores(batch, length, heads):
    case = Case("attention", attention, *(constant(batch, length, heads, 9) for _ in range(3)))
    (region,) = check_native(case).regions
    assert scratch_bytes(region.forward) <= 4 * batch * heads * length**2 * 0.6


def test_a_wide_activation_is_never_whole():
    def block(x, up, bias, down):
        return x + F.gelu(x @ up + bias) @ down

    case = Case(
        "block", block, constant(2000, 19), constant(19, 300), constant(300), constant(300, 19)
    )
    (region,) = check_native(case).regions
    assert scratch_bytes(region.forward) < 4 * 2000 * 300 / 4


def test_chains_that_end_in_every_way():
    def chain(end):
        return lambda x, w: end((x @ w).tanh())

    ends = {
        "an output too": lambda y: (y, y.reshape([8, -1]).exp()),
        "rows": lambda y: y.sum(1),
        "columns": lambda y: y.mean(0),
        "a bool": lambda y: y > 0.3,
        "concat": lambda y: paddle.concat([y, y * 2], 1).sin(),
        "some rows": lambda y: y[5:].sin(),
        "some columns": lambda y: y[:, 3:90:2].sin() * y[:, 100:144],
        "rows backwards": lambda y: y.flip(0) + y,
        "columns backwards": lambda y: y.flip(1) + y,
        "transposed": lambda y: y.T.sin() @ y,
        "neighbours": lambda y: y[1:] * y[:-1],
        "images": lambda y: F.max_pool2d(y.reshape([8, 14, 14, -1]).transpose([0, 3, 1, 2]), 2),
    }
    cases = [
        Case(n, chain(f), normal(1568, 5), normal(5, 150), tolerance=1e-4) for n, f in ends.items()
    ]
    assert any(task.HasField("repeat") for task in check_native(*cases).tasks)


def test_attention_is_trained_in_tiles_at_any_size():
    np.random.seed(0)
    sizes = [(3, 20), (1, 70), (8, 2), (2, 33)]
    calls = [[normal(*size, 4, 8) for _ in range(3)] for size in sizes]
    axes = [("b", "n", None, None)] * 3
    compiled, served = check_sizes([Case("attention", attention)], calls, axes)
    assert len(served) >= 3
    programs = compiled.regions[0].forward, compiled.backwards[0].program
    assert all(any(task.HasField("repeat") for task in each.tasks) for each in programs)
