"""Convolutions and pooling with three sides against eager."""

import numpy as np
import paddle.nn.functional as F

from tests.compiler.harness import EDGES, Case, check, check_native, check_sizes, normal, tensor


def test_convolutions():
    def case(channels, weights, **options):
        shape = (2, 7, 6, 5, channels) if "data_format" in options else (2, channels, 7, 6, 5)
        return Case(
            f"{weights} {options}",
            lambda *arguments: F.conv3d(*arguments, **options),
            normal(*shape), normal(*weights), normal(weights[0]), tolerance=1e-4,
        )  # fmt: skip

    check_native(
        case(3, (5, 3, 3, 3, 3), padding=1),
        case(18, (20, 18, 2, 3, 2), stride=[2, 1, 2], padding=[1, 0, 0, 1, 1, 0]),
        case(4, (6, 2, 3, 2, 3), groups=2, dilation=2, padding=[2, 0, 1]),
        case(4, (6, 4, 4, 3, 3), stride=3, padding="SAME"),
        case(19, (21, 19, 1, 1, 1), stride=2),
        case(5, (5, 5, 7, 1, 1)),
        case(1, (1, 1, 3, 3, 3)),
        case(19, (19, 1, 1, 3, 3), groups=19),
        case(6, (6, 1, 3, 3, 3), groups=6, padding=1),
        case(5, (6, 5, 3, 3, 3), data_format="NDHWC"),
    )


def test_transposed_convolutions():
    def case(weights, **options):
        def function(x, filters):
            return F.conv3d_transpose(x, filters, **options)

        return Case(f"{weights} {options}", function, normal(2, 6, 3, 4, 6), normal(*weights))

    check_native(
        case((6, 5, 3, 3, 3), stride=2, padding=1, output_padding=1),
        case((6, 2, 2, 2, 3), groups=2, dilation=2),
        case((6, 3, 2, 2, 2), stride=[2, 2, 1], data_format="NDHWC"),
        case((6, 1, 4, 4, 4), groups=6, stride=2, padding=[2, 1, 0, 1, 1, 1]),
        case((6, 9, 1, 1, 1), stride=[3, 1, 1]),
    )


def test_pooling():
    functions = {
        "max": lambda x: F.max_pool3d(x, 3, 2, 1),
        "uneven max": lambda x: F.max_pool3d(x, [2, 3, 1], [1, 2, 2]),
        "max of ties": lambda x: F.max_pool3d(F.relu(x), 2, 1, data_format="NDHWC"),
        "ceil max": lambda x: F.max_pool3d(x, 3, 2, ceil_mode=True),
        "average": lambda x: F.avg_pool3d(x, 2),
        "exclusive average": lambda x: F.avg_pool3d(x, 3, 2, 1),
        "inclusive average": lambda x: F.avg_pool3d(x, 3, 2, 1, exclusive=False),
        "unevenly padded average": lambda x: F.avg_pool3d(x, 2, 1, "SAME"),
        "ceil average": lambda x: F.avg_pool3d(x, 2, ceil_mode=True, exclusive=False),
        "padded ceil average": lambda x: F.avg_pool3d(x, 3, 2, 1, ceil_mode=True),
        "global": lambda x: F.adaptive_avg_pool3d(x, 1),
        "adaptive": lambda x: F.adaptive_avg_pool3d(x, [2, 1, 4]),
        "uneven adaptive": lambda x: F.adaptive_avg_pool3d(x, [4, 2, 3]),
    }
    edges = np.random.choice(EDGES, [2, 19, 6, 5, 8])
    check_native(
        *(Case(name, f, normal(2, 19, 6, 5, 8)) for name, f in functions.items()),
        Case("max at edges", functions["max"], tensor(edges)),
    )


def test_a_max_pool_that_would_hold_many_copies_is_left_to_paddle():
    check(Case("wide", lambda x: F.max_pool3d(x, 5, 1), normal(1, 2, 8, 8, 8)), compiles=False)


def test_one_plan_serves_all_batches_and_sides():
    down, up = normal(4, 3, 3, 3, 3), normal(4, 2, 2, 2, 2)

    def function(x):
        y = F.max_pool3d(F.conv3d(x, down, padding=1), 2)
        return F.avg_pool3d(F.conv3d_transpose(y, up, stride=2), 3, 2, 1)

    calls = [(normal(n, 3, d, h, 6),) for n, d, h in [(2, 7, 5), (3, 4, 8), (5, 9, 4)]]
    case = Case("volumes", function, leaves=[down, up], tolerance=1e-4)
    compiled, served = check_sizes([case], calls, [("n", None, "d", "h", None)])
    assert len(served) == len(calls)
    assert not compiled.callees
