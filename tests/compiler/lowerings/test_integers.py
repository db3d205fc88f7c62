"""Ops on integers and bools against eager, on each kind of vectors."""

import numpy as np
import paddle
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_integers(vectors):
    functions = {
        "arithmetic": lambda a, b: (a * b - b + 3, -a, a.abs(), a * a * 7, a**3),
        "quotients": lambda a, b: (a // 3, a % 5),
        "comparisons": lambda a, b: (a < b, a <= b, a == b, a != 2, a > 0),
        "extremes": lambda a, b: (a.maximum(b), a.minimum(b), a.clip(-2, 5), a.max(0), a.min(1)),
        "sums": lambda a, b: (a.sum(), a.sum(0), (a > b).sum(1), a.cumsum(1), a.T.cumsum(1)),
        "truths": lambda a, b: (
            (a > b).any(1),
            (a != b).all(0),
            (a > 0) + (b > 0),
            a.astype("bool"),
        ),
        "casts": lambda a, b: (a.astype("int32"), a.astype("int64") * 4, a.astype("float32") / 7),
        "floats": lambda a, b: (b % 9 + 0.5, ((b % 9 - 4) * 0.7).astype(a.dtype)),
        "movement": lambda a, b: (
            paddle.concat([a, b[:, ::2]], 1).T + 1,
            paddle.where(a > 0, a, b),
        ),
        "positions": lambda a, b: (a.argmax(1), a.argmin(0), a.argmax()),
        "creation": lambda a, b: paddle.arange(3, 41, 2, a.dtype) + paddle.full_like(a, 2),
    }

    def integers(dtype):
        values = np.random.randint(-9, 9, [5, 19], dtype)
        values[np.random.randint(5), :2] = np.iinfo(dtype).min + 1, np.iinfo(dtype).max
        return tensor(values)

    check_native(
        *(
            Case(f"{name} of {dtype}", function, integers(dtype), integers(dtype))
            for name, function in functions.items()
            for dtype in ("int32", "int64")
        ),
        vectors=vectors,
    )
