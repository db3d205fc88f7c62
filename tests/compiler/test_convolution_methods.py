"""Each method of convolution, and the sizes at which the compiler chooses it."""

import functools
import itertools
import random

import numpy as np
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, check_sizes, normal, tensor

BY_COLUMNS = ["unfold", "multiply", "transpose"]
BY_ROWS = ["unfold", "multiply"]
FOLDED = ["multiply", "fold"]
BY_TAPS = ["transpose", "multiply", "fold"]


def convolution(image, weights, **options):
    def function(x, w):
        return F.conv2d(x, w, groups=image[1] // weights[1], **options)

    return Case(
        f"{image} {weights} {options}", function, normal(*image), normal(*weights), tolerance=1e-4
    )


def parts_of(compiled, primitive):
    """What each task of that pass does for its method."""
    tasks = [task for task in compiled.tasks if f"] {primitive} [" in task.label]
    return [task.label.rpartition(": ")[2] for task in tasks]


@pytest.mark.parametrize(
    ("image", "weights", "forward", "image_gradient", "weight_gradient"),
    [
        ((2, 80, 6, 6), (60, 80, 3, 3), BY_COLUMNS, FOLDED, BY_ROWS),
        ((2, 80, 6, 10), (60, 80, 3, 3), ["winograd"], ["winograd"], ["winograd"]),
        ((2, 90, 7, 7), (60, 90, 4, 4), BY_COLUMNS, FOLDED, BY_ROWS),
        ((2, 8, 7, 7), (20, 8, 3, 3), ["implicit"], ["implicit"], ["direct"]),
        ((2, 3, 7, 7), (20, 3, 3, 3), ["implicit"], BY_TAPS, ["direct"]),
        ((1, 32, 3, 90), (32, 32, 3, 3), ["implicit"], ["winograd"], ["direct"]),
        ((1, 9, 1, 500), (6, 9, 1, 200), ["direct"], ["direct"], ["direct"]),
        ((2, 8, 4, 4), (20, 4, 3, 3), ["direct"], ["direct"], ["direct"]),
        ((2, 8, 4, 4), (8, 1, 3, 3), ["depthwise"], ["depthwise"], ["depthwise"]),
        ((2, 8, 1, 50), (8, 1, 1, 37), ["direct"], ["direct"], ["depthwise"]),
    ],
)
def test_the_sizes_decide_the_method(image, weights, forward, image_gradient, weight_gradient):
    compiled = check_native(convolution(image, weights))
    assert parts_of(compiled, "convolution") == forward
    assert parts_of(compiled, "convolution_image_gradient") == image_gradient
    assert parts_of(compiled, "convolution_weight_gradient") == weight_gradient
    assert not any(task.HasField("predicate") for task in compiled.tasks)


def random_convolution(rng, channels, filters, depth):
    window = [rng.choice([1, 2, 3, 3, 5, 11]) for _ in "hw"]
    dilation = [rng.choice([1, 1, 2]) for _ in "hw"]
    spans = [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]
    return convolution(
        (rng.randint(1, 3), channels, *(span + rng.randint(0, 3) for span in spans)),
        (filters, depth, *window),
        stride=[rng.choice([1, 1, 2, 3]) for _ in "hw"],
        dilation=dilation,
        padding=[rng.randrange(min(span, 3)) for span in spans for _ in range(2)],
    )


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_the_kernels_take_any_window(vectors):
    rng = random.Random(vectors)
    unfolded = itertools.product([1, 3, 16, 37], [1, 5, 130])
    compiled = check_native(
        *(random_convolution(rng, channels, filters, channels) for channels, filters in unfolded),
        *(random_convolution(rng, channels, channels, 1) for channels in (3, 16, 40, 88)),
        convolution((2, 19, 9, 30), (19, 1, 3, 11), dilation=2, padding=2),
        convolution((1, 5, 1, 1), (1, 5, 3, 3), padding=1),
        convolution((2, 19, 9, 30), (19, 1, 5, 5), padding=[2, 1, 4, 0]),
        convolution((1, 24, 3, 37), (24, 1, 3, 7), padding=[0, 3], stride=[1, 2]),
        convolution((2, 3, 30, 41), (20, 3, 5, 3), padding=[3, 2], stride=2, dilation=[2, 1]),
        convolution((1, 70, 12, 11), (150, 70, 3, 3), padding=2, stride=2),
        convolution((2, 6, 9, 9), (7, 6, 2, 2), padding=1),
        convolution((1, 70, 5, 5), (150, 70, 2, 2), stride=[1, 2]),
        vectors=vectors,
    )
    assert {*BY_COLUMNS, "implicit", "depthwise"} <= {*parts_of(compiled, "convolution")}
    assert "fold" in parts_of(compiled, "convolution_image_gradient")


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_winograds_method_takes_any_sides_padding_and_channels(vectors):
    compiled = check_native(
        convolution((1, 16, 8, 8), (16, 16, 3, 3), padding=1),
        convolution((3, 45, 23, 18), (19, 45, 3, 3), padding=[0, 2, 1, 0]),
        convolution((2, 17, 11, 12), (70, 17, 3, 3), padding=2),
        convolution((1, 100, 7, 330), (33, 100, 3, 3), padding=1),
        vectors=vectors,
    )
    for primitive in "", "_image_gradient", "_weight_gradient":
        assert parts_of(compiled, f"convolution{primitive}") == ["winograd"] * 4


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_winograds_method_takes_two_taps_of_each_phase(vectors):
    compiled = check_native(
        convolution((2, 16, 19, 19), (16, 16, 2, 2), padding=[0, 1, 1, 1]),
        convolution((1, 101, 8, 90), (19, 101, 2, 2)),
        convolution((10, 16, 16, 16), (32, 16, 4, 4), padding=1, stride=2),
        convolution((4, 45, 31, 23), (19, 45, 4, 4), padding=1, stride=2),
        convolution((1, 23, 14, 330), (70, 23, 4, 4), padding=[1, 3, 1, 0], stride=2),
        convolution((3, 100, 30, 29), (33, 100, 4, 4), padding=[0, 2, 3, 1], stride=2),
        vectors=vectors,
    )
    for primitive in "", "_weight_gradient":
        assert parts_of(compiled, f"convolution{primitive}") == ["winograd"] * 6
    assert parts_of(compiled, "convolution_image_gradient").count("winograd") == 2 + 3 * 4


def test_a_line_that_no_window_reads_adds_no_error():
    image = np.random.rand(4, 16, 33, 33)
    image[:, :, -1] = image[:, :, :, -1] = 1e20
    function = functools.partial(F.conv2d, stride=2)
    case = Case("odd sides", function, tensor(image), normal(16, 16, 4, 4), tolerance=1e-4)
    assert parts_of(check_native(case), "convolution") == ["winograd"]


def test_a_transposed_convolution_makes_its_subimages_at_any_sides():
    weights = normal(20, 17, 4, 4)

    def function(x):
        return F.conv2d_transpose(x, weights, stride=2, padding=1, output_padding=[0, 1])

    inputs = [[normal(2, 20, height, width)] for height, width in [(20, 31), (5, 2), (2, 9)]]
    case = Case("transposed", function, leaves=[weights], tolerance=1e-4)
    compiled, served = check_sizes([case], inputs, [(None, None, "h", "w")])
    assert len(served) == len(inputs)
    assert parts_of(compiled, "convolution_image_gradient") == ["winograd"] * 4


@pytest.mark.parametrize("odd", [np.inf, np.nan, 3e38])
@pytest.mark.parametrize("stride", [1, 2])
def test_winograds_method_spreads_no_infinity_beyond_its_windows(odd, stride):
    image = np.random.rand(5, 16, 12 * stride, 12 * stride) / 9
    weights = np.random.rand(16, 16, 2 + stride, 2 + stride) / 99
    image[1, 3, 0, 5] = odd

    def function(x, w):
        return (F.conv2d(x, w, stride=stride, padding=1) + 1).clip(max=1e30)

    case = Case("odd pixel", function, tensor(image), tensor(weights), tolerance=1e-4)
    compiled = check_native(case)
    assert parts_of(compiled, "convolution_weight_gradient") == ["winograd"]


def test_a_window_over_the_whole_image_is_a_product():
    shapes = [((5, 7, 3, 4), (filters, 7, 3, 4)) for filters in (1, 20)]
    compiled = check_native(*itertools.starmap(convolution, shapes))
    assert not [task for task in compiled.tasks if "convolution" in task.label]


def test_taps_that_meet_only_padding_are_dropped():
    compiled = check_native(convolution((2, 8, 1, 40), (20, 8, 5, 3), padding=[2, 1]))
    labels = [task.label for task in compiled.tasks if "convolution" in task.label]
    assert len(labels) >= 3
    assert all("[20,8,1,3]" in label for label in labels)


def test_any_window_may_overhang_a_small_image():
    rng, cases = random.Random(0), []
    while len(cases) < 24:
        window, dilation = ([rng.choice(sizes) for _ in "hw"] for sizes in ([2, 3, 7], [1, 1, 3]))
        spans = [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]
        paddings = [[rng.randrange(span // 3, span) for _ in range(2)] for span in spans]
        sides = [rng.randint(1, 3) for _ in "hw"]
        if all(n + sum(p) >= span for n, p, span in zip(sides, paddings, spans, strict=True)):
            weights = rng.choice([(2, 12), (12, 1), (7, 12)])
            options = {"dilation": dilation, "stride": rng.choice([1, 1, 2])}
            options["padding"] = paddings[0] + paddings[1]
            cases.append(convolution((2, 12, *sides), (*weights, *window), **options))
    check_native(*cases)


def test_a_few_filters_are_spread_over_the_taps():
    compiled = check_native(
        convolution((2, 20, 9, 11), (1, 20, 5, 3), padding=[2, 0, 1, 2]),
        convolution((1, 9, 12, 7), (4, 9, 2, 3)),
    )
    assert [t.label.rpartition(": ")[2] for t in compiled.regions[0].forward.tasks].count(
        "fold"
    ) == 2


def test_a_dilated_convolution_is_a_plain_one_over_subimages():
    compiled = check_native(
        convolution((2, 16, 16, 16), (20, 16, 3, 3), padding=2, dilation=2),
        convolution((1, 17, 23, 29), (16, 17, 3, 3), padding=[3, 0, 2, 4], dilation=[3, 2]),
    )
    for primitive in "", "_image_gradient", "_weight_gradient":
        assert parts_of(compiled, f"convolution{primitive}") == ["winograd"] * 2


def test_any_dilated_weights_get_their_gradient_over_subimages():
    compiled = check_native(convolution((2, 5, 9, 30), (6, 5, 2, 5), padding=[0, 8], dilation=4))
    (task,) = (task for task in compiled.tasks if "weight_gradient" in task.label)
    assert "[32,5,3,8]" in task.label


def test_subimages_serve_any_sides():
    weights = normal(16, 16, 3, 3)
    function = functools.partial(F.conv2d, weight=weights, padding=3, dilation=3)
    inputs = [[normal(2, 16, height, width)] for height, width in [(20, 31), (9, 12), (2, 4)]]
    case = Case("dilated", function, leaves=[weights], tolerance=1e-4)
    compiled, served = check_sizes([case], inputs, [(None, None, "h", "w")])
    assert len(served) == len(inputs)
    assert "winograd" in parts_of(compiled, "convolution_weight_gradient")


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_a_few_depthwise_channels_with_long_lines_are_planes(vectors):
    compiled = check_native(
        convolution((2, 3, 7, 53), (3, 1, 5, 11), padding=[2, 0, 5, 9]),
        convolution((1, 1, 9, 67), (1, 1, 3, 2), stride=[2, 1]),
        vectors=vectors,
    )
    assert parts_of(compiled, "convolution_weight_gradient") == ["depthwise"] * 4


def test_several_filters_for_each_channel_are_depthwise():
    compiled = check_native(
        convolution((2, 9, 7, 8), (18, 1, 3, 3), padding=1),
        convolution((1, 5, 9, 6), (15, 1, 3, 2), stride=2),
    )
    for primitive in "", "_image_gradient", "_weight_gradient":
        assert parts_of(compiled, f"convolution{primitive}") == ["depthwise"] * 2


def test_a_batch_fills_the_lanes_of_a_few_depthwise_channels():
    compiled = check_native(
        convolution((5, 3, 12, 9), (3, 1, 5, 3), padding=1),
        convolution((15, 1, 8, 8), (1, 1, 3, 3), stride=2),
    )
    labels = [task.label for task in compiled.tasks if "convolution" in task.label]
    assert len(labels) == 6
    assert all("[1,15," in label for label in labels)


def test_weights_may_lie_in_any_order():
    def function(x, w):
        return F.conv2d(x, w.transpose([3, 2, 0, 1]), padding=1)

    sides = 2, 5, 9
    check_native(*(Case(str(n), function, normal(2, 6, n, n), normal(3, 3, 6, 40)) for n in sides))


def test_a_symbolic_batch_takes_the_method_of_its_size():
    first, second = normal(100, 42, 3, 3) / 20, normal(48, 100, 3, 3)
    first = tensor(first.numpy())

    def function(x):
        return F.conv2d(F.conv2d(x, first, padding=1).tanh(), second, padding=1)

    case = Case("two layers", function, leaves=[first, second], tolerance=1e-4)
    inputs = [[normal(n, 42, 4, 4)] for n in (3, 1, 2, 4, 5, 6, 30)]
    compiled, served = check_sizes([case], inputs, [("n", None, None, None)])
    assert len(served) == len(inputs)
    assert parts_of(compiled, "convolution") == [
        *BY_COLUMNS,
        "epilogue",
        "winograd",
        *BY_COLUMNS,
        "winograd",
    ]

    def value(number, batch):
        if number < 1 << 62:
            return number
        expression = compiled.plan.size_expressions[number - (1 << 62)]
        if expression.operation == expression.INTEGER_INPUT:
            return batch
        a, b = value(expression.left, batch), value(expression.right, batch)
        return {
            expression.ADD: a + b,
            expression.MULTIPLY: a * b,
            expression.FLOOR_DIVIDE: a // (b or 1),
            expression.MAXIMUM: max(a, b),
            expression.IS_AT_MOST: int(a <= b),
        }[expression.operation]

    forward = compiled.regions[0].forward
    tasks = [task for task in forward.tasks if task.HasField("predicate")][-4:]
    for batch, parts in {1: BY_COLUMNS, 2: BY_COLUMNS, 3: ["winograd"]}.items():
        assert [t.label.rpartition(": ")[2] for t in tasks if value(t.predicate, batch)] == parts
    # The windows of the second layer would take this much, but a large batch needs none.
    assert value(forward.scratch_bytes, 1000) < 1000 * 16 * 100 * 9 * 4


def test_a_method_that_no_batch_can_take_is_left_out():
    weights = normal(80, 60, 3, 3)
    case = Case("large images", lambda x: F.conv2d(x, weights), leaves=[weights], tolerance=1e-4)
    compiled, _ = check_sizes([case], [[normal(2, 60, 9, 9)]], [("n", None, None, None)])
    assert parts_of(compiled, "convolution") == ["winograd"]
