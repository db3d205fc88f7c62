"""What eager gets exactly right, kernels must too. And a long sum must not drift."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd._backends import plans
from tests.compiler.harness import (
    ALL_VECTORS,
    Case,
    check,
    check_native,
    check_sizes,
    compile_graph,
    normal,
    target_for,
    tensor,
)
from tests.support import graphs

ROUNDING = 2**-23


def exactly(name, function, *arguments):
    return Case(name, function, *(tensor(x, False) for x in arguments), tolerance=0, floor=0)


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_powers_and_logarithms_that_a_float_holds(vectors):
    check_native(
        exactly("powers of two", lambda n: 2**n, np.arange(-126.0, 128)),
        exactly("powers of ten", lambda n: 10**n, np.arange(11.0)),
        exactly("cubes", paddle.pow, np.arange(-200.0, 200), np.full(400, 3.0)),
        exactly("log2", paddle.log2, 2 ** np.arange(-126.0, 128)),
        exactly("log10", paddle.log10, 10 ** np.arange(11.0)),
        vectors=vectors,
    )


def test_the_last_bit_of_a_function_does_not_tip_a_decision():
    counts = np.arange(1.0, 4097)
    compiled = check(
        exactly("roots", lambda x: (x * x).sqrt().floor() * 2, counts),
        exactly("squares", lambda x: (x**2).astype("int64") + 1, counts),
        exactly("there and back", lambda x: x.log().exp() >= x, counts),
        exactly("buckets", lambda x: ((x / 16).log() / np.log(2).item()).ceil(), counts),
    )
    assert compiled.plan.native_op_count >= 8


@pytest.mark.parametrize("sides", [2, 3])
@pytest.mark.parametrize("scale", [1, 0.5, 0.3])
def test_nor_which_pixel_is_nearest(sides, scale):
    """Halving an image puts every point midway between two."""

    def halved(x, weight, matrix):
        grid = F.affine_grid(matrix * scale, [1, 1, *[10] * sides], align_corners=False)
        return F.grid_sample(x @ weight, grid, "nearest", align_corners=False) + 1

    x = np.random.default_rng(0).integers(0, 99, (1, 1, *[20] * sides)) * 1.0
    compiled = check(exactly("halved", halved, x, np.eye(20), np.eye(sides, sides + 1)[None]))
    assert ("ops.grid_sample" in compiled.callees) == (sides == 3)


@pytest.mark.parametrize("align_corners", [False, True])
def test_an_identity_samples_with_eagers_slopes(align_corners):
    """A spatial transformer starts with one."""

    def transformed(x, matrix):
        return F.grid_sample(
            x, F.affine_grid(matrix, x.shape, align_corners), "bilinear", "zeros", align_corners
        )

    identity = tensor(np.eye(2, 3)[None])
    check_native(
        *(Case(f"{n}", transformed, normal(1, 1, n, 28), identity, tolerance=1e-4) for n in (7, 32))
    )


def test_nor_what_an_op_without_a_rule_decides():
    def counted(x):
        return paddle.histogram((x.log() * 2).exp().sqrt(), 4096, 0, 4096) + 1

    check(exactly("bins", counted, np.arange(1.0, 4097)))


def test_a_resized_image_meets_a_threshold_with_eagers_bits():
    def case(mode, *shape, **options):
        def resize(x):
            return F.interpolate(x, mode=mode, **options)

        x = normal(*shape).detach()
        return Case(f"{mode} {options}", lambda x, y: resize(x) == y, x, resize(x))

    sizes = [{"size": [67, 131]}, {"size": [1, 9]}, {"size": [23, 5]}, {"scale_factor": 1.7}]
    layouts = [{"align_mode": 1}, {"align_corners": True}, {"data_format": "NHWC"}, {}]
    check_native(
        *(case("bilinear", 2, 13, 23, 37, **size, **each) for size in sizes for each in layouts),
        *(case("nearest", 2, 3, 23, 37, **size) for size in sizes),
    )
    assert check(case("bicubic", 1, 2, 23, 37, size=[67, 131])).callees


def test_a_resizing_that_only_copies_is_left_to_paddle():
    """Weights of zero would turn an infinite pixel's neighbours into NaN."""

    def mask(x):
        return F.interpolate(x, size=[3, 4], mode="bilinear") > 0

    traced = graphs.trace(mask, paddle.ones([1, 1, 5, 6]), axes=[(None, None, "h", "w")])
    graph = plans.load_graph(compile_graph(traced.graph, target_for()).plan)
    assert graph.run(*traced.inputs) is not None
    assert graph.run(*traced.inputs_for(paddle.ones([1, 1, 3, 4]))) is None


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_symbolic_sides_that_stay_spread_no_infinity(mode):
    def resized(x):
        return F.interpolate(x, size=[6, 6], mode=mode)

    images = [np.ones((1, 1, *sides)) for sides in [(5, 7), (6, 6)]]
    images[1][0, 0, 1, 1] = np.inf
    arguments = [(tensor(image),) for image in images]
    _, served = check_sizes([Case(mode, resized)], arguments, [(None, None, "h", "w")])
    assert len(served) == len(arguments)


def test_a_decision_after_a_product_leaves_the_region_whole():
    check_native(Case("gate", lambda x, w: F.sigmoid(x @ w) > 0.5, normal(4, 8), normal(8, 8)))


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_long_sums_are_as_accurate_as_eagers(vectors):
    sums = {
        "whole": ([3_000_001], None),
        "short": ([4000], None),
        "rows": ([2, 500_003], 1),
        "short rows in a long sum": ([200_000, 5], None),
        "columns": ([300_001, 3], 0),
        "columns under two axes": ([700, 300, 2, 9], (0, 1)),
        "channels": ([20_000, 2, 49], (0, 2)),
    }
    inputs = [tensor(np.full(shape, 0.3), False) for shape, _ in sums.values()]
    inputs[3] = tensor(np.full([200_000, 6], 0.3), False)[:, :5]
    axes = [axis for _, axis in sums.values()]
    traced = graphs.trace(lambda: list(map(paddle.sum, inputs, axes)))
    compiled = compile_graph(traced.graph, target_for(vectors))
    assert not compiled.callees
    results = plans.load_graph(compiled.plan).run(*traced.inputs)
    for name, x, axis, eager, result in zip(
        sums, inputs, axes, traced.outputs, results, strict=True
    ):
        exact = x.numpy().sum(axis, "float64")
        error, eagers = (abs(y.numpy() / exact - 1).max() for y in (result, eager))
        assert error <= max(eagers, 2 * ROUNDING), name


def test_long_sums_of_symbolic_sizes_keep_infinities():
    def with_infinity(rows):
        values = np.random.uniform(size=(rows, 3))
        values[rows // 2, 1] = np.inf
        return (tensor(values),)

    cases = [Case(f"{axis}", lambda x, axis=axis: x.sum(axis)) for axis in (None, 0)]
    arguments = [with_infinity(rows) for rows in (5, 2048, 2049, 9000)]
    compiled, served = check_sizes(cases, arguments, [("rows", None)])
    assert not compiled.callees
    assert len(served) == len(arguments)
