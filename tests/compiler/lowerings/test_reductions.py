"""Reductions, softmaxes and sorting against eager, on each kind of vectors."""

import itertools

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, EDGES, Case, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_reductions(vectors):
    cases = [
        Case(
            f"{name} of {shape} over {axes}",
            lambda x, n=name, a=axes: getattr(x, n)(a) * 2,
            normal(*shape),
        )
        for name in ("sum", "max")
        for shape, axes in [((3, 35, 19), a) for a in (None, 0, 1, 2, [0, 1], [0, 2])]
        + [((), None)]
    ]
    edges = [
        [1, np.nan, 3, 3],
        [1, 3, 3, -200],
        [-np.inf] * 4,
        [1, -np.inf, 2, 2],
        [np.inf, 1, 2, 3],
    ]
    for name, function in {
        "min": paddle.min,
        "amax": paddle.amax,
        "amin": paddle.amin,
        "prod": lambda x, axis: paddle.prod(x * 0.1 + 1, axis),
        "1-norm": lambda x, axis: paddle.norm(x, 1, axis),
        "2-norm": lambda x, axis: paddle.norm(x, 2, axis),
        "mean": paddle.mean,
        "argmax": paddle.argmax,
        "argmin": paddle.argmin,
        "cumsum": paddle.cumsum,
        "logsumexp": paddle.logsumexp,
        "softmax": F.softmax,
        "log_softmax": F.log_softmax,
    }.items():
        cases += [
            Case(f"{name} at edges", lambda x, f=function: f(x, -1), tensor(edges)),
            Case(f"{name} of columns", lambda x, f=function: f(x, 1), normal(2, 21, 18)),
            Case(f"{name} of long rows", lambda x, f=function: f(x, 0), normal(3, 200).T),
        ]
    zeros = [[0.0, 0, 0], [2, 0, -3], [1, 2, 3]]
    for name, function in {
        "prod": lambda x: (x.prod(1), x.prod(), (x.detach().astype("int32") + 1).prod(0)),
        "norms": lambda x: (F.normalize(x), *(F.normalize(x, p, epsilon=0.5) for p in (1, 2))),
        "flat cumsum": paddle.cumsum,
    }.items():
        cases.append(Case(f"{name} of zeros", function, tensor(zeros)))
    cancelling = tensor([[1e3, 1e-3], [1e-3, 1e3]] * 16)
    cases.append(Case("prod of factors that cancel", lambda x: x.prod(0), cancelling))
    check_native(*cases, vectors=vectors)


def test_softmax_of_masked_rows(vectors):
    def rows(length):
        values = np.random.standard_normal([6, length])
        values[0] = -np.inf
        values[1, 1], values[2, 0], values[3, -1], values[4, 2] = np.nan, np.nan, np.nan, np.inf
        return tensor(values)

    labels = tensor([[1]] * 6)
    functions = {
        "softmax": F.softmax,
        "of columns": lambda x: F.softmax(x.T, 0),
        "log_softmax": F.log_softmax,
        "cross entropy": lambda x: F.cross_entropy(x, labels, reduction="none") * 2,
    }
    cases = (
        Case(f"{name} of {n}", f, rows(n)) for name, f in functions.items() for n in (7, 16, 19)
    )
    check_native(*cases, vectors=vectors)


def slow_to_split(size):
    """Values that defeat the median of three, so that sorting falls back on a heap."""
    half = size // 2
    front = [i + 1 if i % 2 == 0 else half + i + half % 2 for i in range(half)]
    return [value // 2 for value in [*front, *range(2, size + 1, 2)]]


def test_equal_elements_keep_paddles_order(vectors):
    def orders(x, axis):
        size = x.shape[axis]
        calls = [
            paddle._C_ops.topk(x, k, axis, largest, is_sorted)
            for k in sorted({1, min(3, size), size // 2 + 1, size})
            for largest, is_sorted in [(True, True), (False, True), (True, False)]
        ]
        calls += [
            paddle._C_ops.argsort(x, axis, *flags)
            for flags in itertools.product((False, True), repeat=2)
        ]
        positions = [positions.detach() + 0 for _, positions in calls]
        return calls[0][0], calls[-1][0], paddle.concat(positions, axis)

    def tied(*shape):
        return tensor(np.random.choice([*EDGES, *range(20)], shape))

    slow = np.array([slow_to_split(300)], "float32")
    check_native(
        Case("rows", orders, tied(40, 300), 1),
        Case("columns", orders, tied(19, 2, 30), 0),
        Case("long columns", orders, tied(300, 2), 0),
        *(
            Case(f"long rows of {dtype}", orders, paddle.randint(-99, 99, [3, 999]).cast(dtype), 1)
            for dtype in ("float32", "float64", "int32", "int64")
        ),
        Case("short", orders, tied(30, 3), 1),
        Case("heaps", orders, tensor(np.concatenate([slow, -slow] * 20)), 1),
        Case("integers", orders, tensor(np.random.randint(-3, 3, [5, 19], "int32")), 1),
        vectors=vectors,
    )
