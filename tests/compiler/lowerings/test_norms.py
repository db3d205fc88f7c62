"""Norms against eager, on each kind of vectors."""

import numpy as np
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


@pytest.mark.filterwarnings("ignore:When training")
def test_norms(vectors):
    def batch_norm(shape, training, data_format):
        channels = shape[data_format.index("C")]
        mean = normal(channels, needs_gradient=False)
        variance = tensor(np.random.rand(channels) + 0.5, needs_gradient=False)
        return Case(
            f"batch norm {shape} {training} {data_format}",
            lambda x, *a: F.batch_norm(x, mean, variance, *a, training, data_format=data_format),
            normal(*shape), normal(channels), normal(channels),
            state=(mean, variance),
        )  # fmt: skip

    formats = [((3, 5, 4, 7), "NCHW"), ((3, 4, 7, 19), "NHWC"), ((40, 6), "NC"), ((2, 3, 9), "NCL")]
    check_native(
        *(batch_norm(shape, mode, name) for shape, name in formats for mode in (True, False)),
        Case(
            "layer norm",
            lambda x, *a: F.layer_norm(x, 37, *a),
            normal(2, 3, 37),
            normal(37),
            normal(37),
        ),
        Case(
            "group norm",
            lambda x, *a: F.group_norm(x, 2, 1e-5, *a),
            normal(2, 6, 5, 4),
            normal(6),
            normal(6),
        ),
        Case(
            "group norm, channels last",
            lambda x, w: F.group_norm(x, 3, 1e-5, w, data_format="NHWC"),
            normal(2, 5, 4, 6),
            normal(6),
        ),
        Case(
            "instance norm",
            lambda x, *a: F.instance_norm(x, None, None, *a),
            normal(2, 3, 19),
            normal(3),
            normal(3),
        ),
        Case("bare layer norm", lambda x: F.layer_norm(x + 10, [3, 16]), normal(2, 3, 16)),
        vectors=vectors,
    )
