"""Ops that move, look up or resample elements against eager, on each kind of vectors."""

import operator
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_data_movement(vectors):
    def assigned(x):
        y = x * 2
        y[1, :, 3:9] = x[0, :, :1]
        y[:, 2] = 0.5
        y[x[:, :, 0] > 0] = -1
        return y

    functions = {
        "slices": lambda x: x[1, ::3, None, 2:-1] * x[0, :2, None, 3:],
        "overlapping slices": lambda x: x[..., 1:] * x[..., :-1],
        "reshape that copies": lambda x: x.transpose([2, 0, 1]).reshape([-1, 6]),
        "flatten": lambda x: x.flatten(1).unsqueeze(0).squeeze() * 2,
        "transpose": lambda x: x.transpose([0, 2, 1]) + 1,
        "concat": lambda x: paddle.concat([x.exp(), x[..., :1], -x], -1),
        "stack": lambda x: paddle.stack([x, x * x], 2),
        "split": lambda x: operator.mul(*paddle.split(x, [1, 2, 1], 1)[:2]),
        "unbind": lambda x: operator.sub(*paddle.unbind(x, 0)[1:]),
        "expand": lambda x: x[:, :1].expand([2, 3, 5, 21]),
        "tile": lambda x: x.tile([2, 1, 3, 1]),
        "reversed": lambda x: x[::-1, :, 19:2:-3] * 2,
        "flip": lambda x: x.flip([0, 2]),
        "roll": lambda x: x.roll([1, -5], [0, 2]) + x.roll(7),
        "repeat": lambda x: x.repeat_interleave(3, 1),
        "triangles": lambda x: x.tril(2) + x.triu(-1),
        "contiguous": lambda x: (x * 2).transpose([2, 0, 1]).contiguous(),
        "in place": lambda x: F.relu_((x * 2).add_(x).scale_(0.5)),
        "assignment": assigned,
        "crop": lambda x: paddle.crop(x, [2, -1, 5], [1, 2, 3]),
        "add_n": lambda x: paddle.add_n([x, x.exp(), x]),
        "swiglu": lambda x: F.swiglu(x[..., 1:]) + F.swiglu(x[..., :10], x[..., 11:]),
        "prelu": lambda x: F.prelu(x, x[0, :, 0]),
        "full": lambda x: paddle.full([21], 2.5) * x + paddle.ones_like(x),
    }
    check_native(*(Case(n, f, normal(3, 4, 21)) for n, f in functions.items()), vectors=vectors)


def test_lookups(vectors):
    ids = tensor(np.random.randint(0, 5, [5, 3]))
    # Paddle's own backward writes out of bounds for these.
    signed = tensor(np.array([-1, 2, 2, -5], "int32"))
    labels = tensor([[0], [18], [-100], [7], [7]])
    functions = {
        "embedding": lambda x: F.embedding(ids, x, padding_idx=2),
        "gather": lambda x: (paddle.gather(x, signed.abs() - 1), paddle.gather(ids, signed)),
        "index_select": lambda x: paddle.index_select(x, ids[0], 1),
        "index by a tensor": lambda x: (x[ids], x.detach()[signed]),
        "take_along_axis": lambda x: paddle.take_along_axis(x, ids, 1, broadcast=False),
        "index_sample": lambda x: paddle.index_sample(x, ids),
        "gather_nd": lambda x: paddle.gather_nd(x, ids[:, :2]),
        "index_add": lambda x: paddle.index_add(x, ids[0], 0, x[:3].exp()),
        "put_along_axis": lambda x: paddle.put_along_axis(x, ids, x[:, :3].exp(), 1),
        "add along an axis": lambda x: paddle.put_along_axis(x, ids, x[:, :3].exp(), 1, "add"),
        "scatter": lambda x: paddle.scatter(x, signed, x[:4].exp()),
        "scatter sums": lambda x: paddle.scatter(x, signed, x[:4].exp(), overwrite=False),
        "scatter_nd_add": lambda x: paddle.scatter_nd_add(x, ids[:, :2], x[:, 0].exp()),
        "index by tensors": lambda x: (x[ids, ids[0]], x[1:, ids] * 1, x[ids[0], ids[1], None]),
        "index apart": lambda x: x[:, 1:].reshape([5, 2, 9])[ids[0], :, ids[1]] * 1,
        "index by a position": lambda x: (
            x[ids[0, 0]] * 2,
            x[signed[0], ids] + x[1:, signed[3]][0],
        ),
        "index by topk": lambda x: x.exp().take_along_axis(x[:1].topk(4)[1], 1),
        "one_hot": lambda x: F.one_hot(ids, 19) * x[0],
        "cross entropy": lambda x: F.cross_entropy(x * 30, labels),
        "cross entropy of columns": lambda x: F.cross_entropy(x, ids.tile([1, 7])[:1, :19], axis=0),
        "soft labels": lambda x: F.cross_entropy(x, F.softmax(x.detach() * 2), soft_label=True),
        "grid": lambda x: paddle.meshgrid(ids[0], ids[:, 0]),
    }
    check_native(*(Case(n, f, normal(5, 19)) for n, f in functions.items()), vectors=vectors)


def test_resampling(vectors):
    def resize(**options):
        return Case(str(options), lambda x: F.interpolate(x, **options), normal(2, 3, 7, 10))

    def pad(mode):
        return Case(mode, lambda x: F.pad(x, [2, 0, 1, 3], mode, 1.5) * 2, normal(2, 3, 4, 5))

    sizes = [{"size": size} for size in ([1, 23], [14, 1], [21, 6], [7, 10])]
    sizes += [{"scale_factor": factor} for factor in (2, 0.75, 1.5)]
    linear = [{"align_corners": True}, {"align_mode": 0}, {"align_mode": 1}]
    check_native(
        *(resize(**size) for size in sizes),
        *(resize(mode="bilinear", **size, **kind) for size in sizes for kind in linear),
        resize(mode="bilinear", size=[5, 9], data_format="NHWC"),
        *map(pad, ["constant", "reflect", "replicate", "circular"]),
        *(
            Case(
                f"{shuffle.__name__} {layout}",
                partial(shuffle, data_format=layout),
                normal(2, 4, 4, 8),
                2,
            )
            for shuffle in (F.pixel_shuffle, F.pixel_unshuffle, F.channel_shuffle)
            for layout in ("NCHW", "NHWC")
        ),
        vectors=vectors,
    )


def test_bools_are_transposed(vectors):
    mask = paddle.rand([40, 30]) > 0.5
    check_native(Case("transposed", lambda x: x.T.clone(), mask), vectors=vectors)


@pytest.mark.parametrize("is_tracked", [False, True])
def test_backward_favours_the_first_of_two_writes_to_a_place(is_tracked, vectors):
    def assigned(x, values):
        x = x * 1
        x[paddle.to_tensor([1, 1, 0])] = values * 2
        return x * x

    x, values = normal(4, 2, needs_gradient=is_tracked), normal(3, 2)
    compiled = check(Case("assigned", assigned, x, values), vectors=vectors)
    gradients = []
    for result in assigned(x, values), paddle.utils.flatten(compiled.run())[0]:
        values.clear_gradient()
        result.sum().backward()
        gradients.append(values.grad.numpy())
    np.testing.assert_allclose(*gradients, rtol=1e-6)
    assert not gradients[0][1].any()
