"""Convolutions and pooling against eager, on each kind of vectors."""

import numpy as np
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, EDGES, Case, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_convolutions(vectors):
    def case(channels, weights, **options):
        shape = (2, 9, 8, channels) if "data_format" in options else (2, channels, 9, 8)
        return Case(
            f"{weights} {options}",
            lambda *arguments: F.conv2d(*arguments, **options),
            normal(*shape), normal(*weights), normal(weights[0]),
        )  # fmt: skip

    check_native(
        case(3, (5, 3, 3, 3), padding=1),
        case(18, (20, 18, 3, 2), stride=[2, 1], padding=[0, 1, 1, 0]),
        case(4, (6, 2, 3, 3), groups=2, dilation=2, padding="SAME"),
        case(19, (21, 19, 1, 1)),
        case(19, (21, 19, 1, 1), stride=2),
        case(1, (1, 1, 3, 3)),
        case(19, (19, 1, 3, 3), groups=19, padding=1),
        case(19, (19, 1, 5, 3), groups=19, padding=[2, 1], stride=2),
        case(3, (3, 1, 2, 1), groups=3, stride=[3, 2]),
        case(4, (8, 1, 3, 3), groups=4),
        case(5, (6, 5, 3, 3), data_format="NHWC"),
        vectors=vectors,
    )


def test_transposed_convolutions(vectors):
    def case(weights, **options):
        def function(x, filters):
            return F.conv2d_transpose(x, filters, **options)

        return Case(f"{weights} {options}", function, normal(2, weights[0], 5, 4), normal(*weights))

    check_native(
        case((6, 5, 3, 3), stride=2, padding=1, output_padding=1),
        case((6, 2, 2, 3), groups=2, dilation=2),
        case((19, 1, 4, 4), groups=19, stride=2, padding=1),
        case((7, 9, 1, 1)),
        vectors=vectors,
    )


def test_pooling(vectors):
    functions = {
        "max": lambda x: F.max_pool2d(x, 3, 2, 1),
        "uneven max": lambda x: F.max_pool2d(x, [2, 3], [1, 2]),
        "max of ties": lambda x: F.max_pool2d(F.relu(x), 2, 1, data_format="NHWC"),
        "average": lambda x: F.avg_pool2d(x, 2),
        "exclusive average": lambda x: F.avg_pool2d(x, 3, 2, 1),
        "inclusive average": lambda x: F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        "unevenly padded average": lambda x: F.avg_pool2d(x, 2, 1, "SAME"),
        "unevenly padded max": lambda x: F.max_pool2d(x, 2, 1, [1, 0, 0, 1]),
        "ceil max": lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True),
        "ceil average": lambda x: F.avg_pool2d(x, 2, ceil_mode=True, exclusive=False),
        "padded ceil average": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        "uneven adaptive": lambda x: F.adaptive_avg_pool2d(x, [2, 6]),
        "adaptive max": lambda x: F.adaptive_max_pool2d(F.relu(x), [3, 2]),
        "global": lambda x: F.adaptive_avg_pool2d(x, 1),
        "adaptive": lambda x: F.adaptive_avg_pool2d(x, [3, 2]),
    }
    edges = np.random.choice(EDGES, [2, 19, 9, 8])
    check_native(
        *(Case(name, f, normal(2, 19, 9, 8)) for name, f in functions.items()),
        Case("max at edges", functions["max"], tensor(edges)),
        vectors=vectors,
    )


def test_pools_with_stride_one_join_their_windows(vectors):
    functions = {
        "max": lambda x: F.max_pool2d(x, [2, 5], [2, 1], [1, 2]),
        "mean": lambda x: F.avg_pool2d(x, 3, 1, 1),
        "wide mean": lambda x: F.avg_pool2d(x, [5, 7], 1, [2, 3]),
        "wide mean of padding too": lambda x: F.avg_pool2d(x, 7, 1, 3, exclusive=False),
    }
    shapes = (1, 1, 6, 37), (1, 3, 5, 12), (2, 9, 5, 3)
    cases = [Case(f"{n} {s}", f, normal(*s)) for n, f in functions.items() for s in shapes]
    ties = tensor(np.random.choice([-1.0, 2, 2, np.nan], (1, 1, 6, 37)))
    check_native(*cases, Case("ties", functions["max"], ties), vectors=vectors)
