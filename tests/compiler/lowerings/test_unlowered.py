"""Ops that are left to Paddle, between compiled ones, against eager, on each kind of vectors."""

import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check, normal

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_what_is_left_to_paddle(vectors):
    def around(function):
        return lambda x: function(x * 2) + 1

    functions = {
        "empty": lambda x: paddle.concat([x[:0], x]),
        "float64": lambda x: x.astype("float64").exp().astype("float32"),
        "no form": lambda x: paddle.logcumsumexp(x, 2),
        "uneven padding": lambda x: F.avg_pool2d(x, 2, 1, "SAME", exclusive=False),
        "group norm without a scale": lambda x: F.group_norm(x, 1),
    }
    check(*(Case(n, around(f), normal(2, 3, 5, 5)) for n, f in functions.items()), vectors=vectors)
