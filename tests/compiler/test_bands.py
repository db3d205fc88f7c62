"""A depthwise convolution goes through the cache together with its neighbours."""

import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, check_sizes, normal
from tests.compiler.test_tiling import constant, scratch_bytes

WIDE = 200


def block_case(size, batch=1, first=1, window=3, stride=1, padding=1, end=lambda x, e, d, y: y):
    up, down = constant(WIDE, 6, first, first), constant(6, WIDE, 1, 1)
    taps, bias = constant(WIDE, 1, window, window), constant(WIDE)

    def block(x):
        expanded = F.relu6(F.conv2d(x, up, bias, padding=first // 2))
        filtered = F.conv2d(expanded, taps, bias, stride, padding, groups=WIDE).tanh()
        return end(x, expanded, filtered, F.conv2d(filtered, down))

    name = f"{size} {first} {window} {stride} {padding}"
    return Case(name, block, constant(batch, 6, *size), tolerance=1e-4, floor=5e-4)


def band_loops(program):
    nested = (band_loops(task.repeat.body) for task in program.tasks if task.HasField("repeat"))
    return sum(nested, [task.label for task in program.tasks if task.label.startswith("bands")])


def test_the_wide_images_never_exist_whole():
    case = block_case((60, 50), end=lambda x, e, d, y: y + x)
    (region,) = check_native(case).regions
    assert len(band_loops(region.forward)) == 1
    assert scratch_bytes(region.forward) < 60 * 50 * WIDE * 4 / 8


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_bands_take_any_window(vectors):
    cases = [
        block_case((31, 29), batch=3),
        block_case((61, 57), stride=2),
        block_case((40, 30), batch=2, first=3, window=5, padding=[4, 0, 1, 2]),
        block_case((100, 90), batch=2, window=2, stride=3, padding=0),
        block_case((30, 30), padding=[2, 2, 0, 0]),
        block_case((2, 700), window=7, padding=3),
    ]
    (region,) = check_native(*cases, vectors=vectors).regions
    assert len(band_loops(region.forward)) == len(cases)


def test_a_value_that_others_need_is_stored_whole():
    ends = [
        lambda x, e, d, y: (y, e),
        lambda x, e, d, y: (y, d),
        lambda x, e, d, y: (y.sin(), y),
        lambda x, e, d, y: e + d,
        lambda x, e, d, y: y * d.mean(1, keepdim=True),
    ]
    (region,) = check_native(*(block_case((30, 30), end=end) for end in ends)).regions
    assert len(band_loops(region.forward)) >= 4


def test_the_batch_may_vary():
    calls = [[normal(n, 6, 30, 30, needs_gradient=False)] for n in (2, 1, 5)]
    compiled, served = check_sizes([block_case((30, 30))], calls, [("n", None, None, None)])
    assert len(served) == len(calls)
    assert band_loops(compiled.regions[0].forward)
