"""Pointwise ops against eager, on each kind of vectors."""

import itertools
import operator
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, EDGES, Case, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)

UNARY = {
    **{
        n: getattr(F, n)
        for n in ["relu", "relu6", "silu", "sigmoid", "hardswish", "hardsigmoid", "hardtanh"]
    },
    **{
        n: getattr(paddle, n)
        for n in ["abs", "sqrt", "rsqrt", "reciprocal", "square", "exp", "log", "tanh", "erf"]
    },
    **{f"power {p}": lambda x, p=p: x.pow(p) for p in (1, 2, 3, -1, -2, 0.5, 1.7)},
    **{
        n: getattr(paddle, n)
        for n in ["sin", "cos", "log2", "log10", "log1p", "expm1", "floor", "ceil", "round", "sign"]
    },
    **{n: getattr(paddle, n) for n in ["isnan", "isinf", "isfinite"]},
    **{n: getattr(F, n) for n in ["elu", "softplus", "mish", "log_sigmoid"]},
    **{
        n: getattr(F, n)
        for n in ["celu", "selu", "hardshrink", "softshrink", "tanhshrink", "softsign"]
    },
    "power of two": lambda x: 2**x,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "hardtanh by ints": lambda x: F.hardtanh(x, -3, 6),
    "gelu": F.gelu,
    "approximate gelu": lambda x: F.gelu(x, approximate=True),
    "clip": lambda x: x.clip(-1, 3),
    "clip from below": lambda x: x.clip(min=0.5),
    "negative": operator.neg,
    "scale": lambda x: paddle.scale(x, 3.0, 2.0, bias_after_scale=False),
    "numbers": lambda x: 2 / (1.5 - x * 3) + 1,
    "through bool": lambda x: x.detach().astype("bool").astype("float32"),
    "clone": lambda x: x.clone(),
}
BINARY = {
    **{
        n: getattr(operator, n)
        for n in ["add", "sub", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge"]
    },
    "masked_fill": lambda a, b: a.masked_fill(b > 0, -1e9),
    "power": paddle.pow,
    "maximum": paddle.maximum,
    "minimum": paddle.minimum,
    "fmax": paddle.fmax,
    "fmin": paddle.fmin,
    "huber": lambda a, b: paddle._C_ops.huber_loss(a, b, 2.0),
    "divergence": partial(F.kl_div, reduction="none"),
    "divergence of logs": partial(F.kl_div, reduction="none", log_target=True),
    "sigmoid cross entropy": partial(F.binary_cross_entropy_with_logits, reduction="none"),
    "where": lambda a, b: paddle.where(a > b, a, b),
    "logic": lambda a, b: paddle.logical_xor(
        paddle.logical_and(a > 0, paddle.logical_not(b > 0)), paddle.logical_or(a > 1, b > 1)
    ),
}


def test_unary(vectors):
    def case(name, function):
        return Case(name, function, tensor([*EDGES, *np.random.standard_normal(24) * 2]))

    check_native(*itertools.starmap(case, UNARY.items()), vectors=vectors)


def test_binary(vectors):
    pairs = np.array(list(itertools.product(EDGES[:-1], repeat=2))).T
    cases = (Case(name, f, tensor(pairs[0]), tensor(pairs[1])) for name, f in BINARY.items())
    check_native(*cases, vectors=vectors)


def test_broadcasts_and_strides(vectors):
    def mix(a, b):
        return paddle.maximum(a * b, b) - a / (b * b + 1)

    def masked(mask, x):
        return paddle.where(mask, x, paddle.zeros_like(x)), paddle.logical_not(mask)

    shapes = [((), ()), ((5,), ()), ((3, 1), (1, 19)), ((2, 1, 32), (3, 1)), ((1, 1), (7, 1, 1))]
    base = normal(6, 37)
    flags = tensor(np.random.rand(6, 37) < 0.5)
    check_native(
        *(Case(f"{a} and {b}", mix, normal(*a), normal(*b)) for a, b in shapes),
        Case("transposed", mix, base.T, normal(37, 6)),
        Case("overlapping", mix, base[1:, ::2], base[:-1, :19]),
        Case("reversed", mix, base.detach()[::-1, ::-1], normal(37)),
        Case("bools", masked, flags, base),
        Case("strided bools", masked, flags[::2, 1::3], normal(3, 12)),
        vectors=vectors,
    )


def test_dropout(vectors):
    check_native(
        *(
            Case(
                f"{mode} {training}",
                lambda x, m=mode, t=training: F.dropout(x, 0.3, training=t, mode=m) * 2,
                tensor([EDGES] * 3),
            )
            for mode in ("upscale_in_train", "downscale_in_infer")
            for training in (True, False)
        ),
        vectors=vectors,
    )
