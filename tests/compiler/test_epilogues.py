"""Pointwise work runs inside the kernel of the product or convolution that it follows."""

import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, check_sizes, constant, normal


def forward_labels(compiled):
    return [task.label for region in compiled.regions for task in region.forward.tasks]


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_every_kind_of_convolution_takes_its_bias_shortcut_and_activation(vectors):
    def case(channels, size, groups=1):
        def block(x, w, b):
            x = F.max_pool2d(x, 2, 1)
            return F.max_pool2d(
                F.relu(F.conv2d(x, w, b, padding=size // 2, groups=groups) + x), 2, 1
            )

        weights = constant(channels, channels // groups, size, size)
        batch = 2 if channels > 4 else 1  # Pools would take the few channels of two images as one.
        arguments = constant(batch, channels, 11, 14), weights, constant(channels)
        return Case(f"{channels} {size} {groups}", block, *arguments, tolerance=2e-4)

    cases = case(19, 1), case(19, 3), case(5, 3), case(70, 5), case(19, 3, 19), case(3, 9, 3)
    labels = forward_labels(check_native(*cases, vectors=vectors))
    with_activation = [label for label in labels if "if_less" in label]
    assert len(with_activation) == len(cases)
    assert all(" then " in label for label in with_activation), with_activation


def test_a_nest_may_use_the_result_in_any_way():
    uses = {
        "its own operand": lambda y, x: (y + x).tanh() @ x.T,
        "the result too": lambda y, x: (y, y.tanh()),
        "two results": lambda y, x: (y.sin(), y.sin() * x),
        "by rows": lambda y, x: y * x[:, :1],
        "a bool": lambda y, x: y > 0.5,
        "integers": lambda y, x: (y > x).astype("int64") + 1,
        "doubles": lambda y, x: y.astype("float64").sin(),
        "in a concat": lambda y, x: paddle.concat([y.sin(), x], 1).cos(),
        "heads": lambda y, x: (y.reshape([50, 4, 9]) + x[0, :9]).sin(),
        "batches": lambda y, x: (y.reshape([5, 10, 36]) + x[:5, None]).sin(),
        "transposed": lambda y, x: (y.T + x[:, 0]).sin(),
        "a part": lambda y, x: y[1:].sin(),
        "backwards": lambda y, x: y.flip(0) + y,
        "a second product": lambda y, x: (y + x[:, :7] @ x[:7]).sin(),
    }

    def case(name, use):
        def function(x, w):
            x = x.sin()  # A temporary, whose memory the nest would like to have.
            return use(x @ w, x)

        return Case(name, function, normal(50, 36), normal(36, 36), tolerance=2e-4, floor=2e-4)

    labels = forward_labels(check_native(*map(case, uses, uses.values())))
    assert sum(" then " in label for label in labels) >= 7


def test_any_number_of_rows_gets_the_epilogue():
    wide, tied, bias = constant(300, 260), constant(260, 300), constant(260)

    def function(x):
        return (x @ wide + bias).tanh(), (paddle.matmul(x, tied, transpose_y=True) + bias).sin()

    calls = [[constant(rows, 300)] for rows in (5, 1, 2, 9, 13, 49, 200)]
    compiled, served = check_sizes([Case("rows", function, floor=2e-4)], calls, [("n", None)])
    assert len(served) == len(calls)
    assert [" then " in label for label in forward_labels(compiled)] == [True, True]
