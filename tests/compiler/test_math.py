"""The error bounds that library/math.inc and double_math.inc state."""

import math

import numpy as np
import paddle
import pytest

from sotd._backends import plans
from tests.compiler.harness import ALL_VECTORS, compile_graph, target_for
from tests.support import graphs

MAX_ULPS = 3
FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sinh": np.sinh,
    "tanh": np.tanh,
    "erf": lambda x: np.vectorize(math.erf)(x.astype("float64")),  # Within one unit itself.
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "tan": np.tan,
    "cosh": np.cosh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "round": np.round,
}
COMPOSED = "tan", "asin", "acos", "asinh", "acosh", "atanh"  # Of the others, by their lowerings.
EXPONENTS = [1.75, -0.25, 11.0, -30.5]


def sample(dtype):
    """Evenly spread over all bit patterns, and more densely where the functions bend."""
    bits = 8 * np.dtype(dtype).itemsize
    step = (20011 << (bits - 32)) | 1
    patterns = (np.arange(2**bits // step, dtype="uint64") * step).astype(f"uint{bits}").view(dtype)
    bends = np.linspace(-6, 6, 200001), np.linspace(-750, 750, 50001)
    return np.concatenate([patterns, *bends, [np.inf, -np.inf]], dtype=dtype)


@pytest.mark.parametrize("vectors", ALL_VECTORS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_error_bounds(vectors, dtype):
    x, tiny = sample(dtype), np.finfo(dtype).tiny
    traced = graphs.trace(
        lambda t: [getattr(paddle, name)(t) for name in FUNCTIONS] + [t.pow(p) for p in EXPONENTS],
        paddle.to_tensor(x),
    )
    plan = compile_graph(traced.graph, target_for(vectors)).plan
    functions = FUNCTIONS | {f"power {p}": lambda x, p=p: x**p for p in EXPONENTS}
    assert plan.native_op_count == len(functions)
    results = plans.load_graph(plan).run(*traced.inputs)
    for (name, function), result in zip(functions.items(), results, strict=True):
        exact = function(x.astype(np.longdouble))
        rounded, got = exact.astype(dtype), result.numpy()
        is_finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite], name)
        # Below the normal numbers, the error is absolute.
        unit = np.where(abs(rounded) < tiny, tiny, np.spacing(abs(rounded)))
        bound = MAX_ULPS * (2 if name in COMPOSED else 1)
        assert (abs(got - exact) / unit)[is_finite].max() <= bound, name
