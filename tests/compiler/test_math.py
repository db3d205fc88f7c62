"""The error bounds that library/math.inc states."""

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
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "round": np.round,
}
EXPONENTS = [1.75, -0.25, 11.0, -30.5]


def sample_of_floats():
    """Evenly spread over all bit patterns, and more densely where the functions bend."""
    patterns = np.arange(0, 2**32, 20011, dtype="uint64").astype("uint32").view("float32")
    return np.concatenate(
        [patterns, np.linspace(-6, 6, 200001), [np.inf, -np.inf]], dtype="float32"
    )


@pytest.mark.parametrize("vectors", ALL_VECTORS)
@np.errstate(all="ignore")
def test_error_bounds(vectors):
    x = sample_of_floats()
    traced = graphs.trace(
        lambda t: [getattr(paddle, name)(t) for name in FUNCTIONS] + [t.pow(p) for p in EXPONENTS],
        paddle.to_tensor(x),
    )
    plan = compile_graph(traced.graph, target_for(vectors)).plan
    functions = FUNCTIONS | {f"power {p}": lambda x, p=p: x**p for p in EXPONENTS}
    assert plan.native_op_count == len(functions)
    results = plans.load_graph(plan).run(*traced.inputs)
    for (name, function), result in zip(functions.items(), results, strict=True):
        exact = function(x.astype("float64"))
        rounded, got = exact.astype("float32"), result.numpy()
        is_finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite], name)
        # Below the normal numbers, the error is absolute.
        unit = np.where(abs(rounded) < 2**-126, 2**-126, np.spacing(abs(rounded)))
        assert (abs(got - exact) / unit)[is_finite].max() <= MAX_ULPS, name
