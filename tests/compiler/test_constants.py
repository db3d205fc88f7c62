"""What follows from frozen inputs alone leaves the forward program."""

import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

from tests.compiler.harness import ALL_VECTORS, Case, check_native, check_sizes, normal, tensor
from tests.compiler.test_epilogues import constant, forward_labels


def frozen_case(layer, x):
    layer.eval()
    for name, weight in layer.named_parameters():
        weight.stop_gradient = True
        if weight.ndim == 1:
            weight.set_value(paddle.rand(weight.shape) + ("variance" in name) - 0.4)
    return Case(repr(layer), layer, x, tolerance=1e-4, floor=2e-5), layer.parameters()


def constant_labels(compiled):
    constants = (each for region in compiled.regions for each in region.constants)
    return [task.label for each in constants for task in each.program.tasks]


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_norms_are_folded_and_weights_are_packed(vectors):
    def unit(channels, filters, size, side, **options):
        convolution = nn.Conv2D(channels, filters, size, padding=size // 2, **options)
        layer = nn.Sequential(convolution, nn.BatchNorm2D(filters), nn.ReLU())
        return frozen_case(layer, normal(2, channels, side, side))

    cases, weights = zip(
        unit(7, 21, 1, 9),
        unit(3, 21, 5, 12, stride=2),
        unit(90, 70, 3, 7, stride=2),
        unit(45, 19, 3, 7),
        unit(45, 50, 3, 15),
        unit(45, 19, 4, 33, stride=2),
        unit(20, 20, 3, 9, groups=20),
        frozen_case(nn.Sequential(nn.Linear(500, 37), nn.BatchNorm1D(37)), normal(9, 500)),
        strict=True,
    )
    frozen = [x for each in weights for x in each]
    for case in cases:
        case.arguments[0].stop_gradient = True
    compiled = check_native(*cases, vectors=vectors, frozen=frozen)
    assert not [each for each in forward_labels(compiled) if "sqrt" in each or "multiply" in each]
    assert sum(" pack " in label for label in constant_labels(compiled)) == 7

    for case in cases:
        case.arguments[0].stop_gradient = False
    assert check_native(*cases, vectors=vectors, frozen=frozen).backwards


def test_a_convolution_that_has_another_use_keeps_its_weights():
    weights, scale = constant(8, 6, 3, 3), constant(8, 1, 1)

    def function(x):
        y = F.conv2d(x, weights)
        return y * scale, y

    compiled = check_native(
        Case("two uses", function, constant(1, 6, 9, 9)), frozen=[weights, scale]
    )
    assert sum("convolution" in label for label in forward_labels(compiled)) == 1


def test_any_work_on_weights_alone_is_hoisted():
    table, low, high = constant(40, 30), constant(30, 4), constant(4, 30)
    ids = tensor([3, 1, 39])

    def function(x):
        adapted = table[:30] + low @ high
        places = F.embedding(ids, table).softmax(-1)
        return (
            paddle.matmul(x @ adapted + places, table, transpose_y=True),
            table.exp(),
            table * x[0],
        )

    case = Case("adapter", function, normal(3, 30), tolerance=1e-4)
    compiled = check_native(case, frozen=[table, low, high, ids])
    assert not [each for each in forward_labels(compiled) if "exp" in each or "gather" in each]


def test_few_rows_stream_large_packed_weights():
    case, weights = frozen_case(nn.Sequential(nn.Linear(301, 333), nn.Tanh()), None)
    calls = [[constant(rows, 301)] for rows in (5, 1, 2, 4, 13)]
    compiled, served = check_sizes([case], calls, [("n", None)], frozen=weights)
    assert len(served) == len(calls)
    assert [" pack " in label for label in constant_labels(compiled)] == [True]


def test_packed_weights_serve_any_size():
    layer = nn.Sequential(nn.Conv2D(20, 24, 3, padding=1), nn.Conv2D(24, 300, 1), nn.Tanh())
    case, weights = frozen_case(layer, None)
    calls = [[constant(n, 20, h, w)] for n, h, w in [(2, 9, 7), (1, 1, 1), (1, 2, 3), (3, 30, 41)]]
    compiled, served = check_sizes([case], calls, [("n", None, "h", "w")], frozen=weights)
    assert len(served) == len(calls)
    assert len(compiled.regions[0].constants) >= 2
