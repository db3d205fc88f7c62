"""Dropout masks drawn by the shim, against Paddle's own."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd._backends import host, plans
from sotd.v1.plan_pb2 import DropoutMask, Step
from tests.runtime.plans import plan


def mask_graph(**fields):
    host.target()
    return plans.load_graph(plan(0, [Step(dropout_mask=DropoutMask(slot=0, **fields))], [0]))


@pytest.mark.parametrize("probability", [1e-3, 0.1, 0.5, 0.999])
def test_masks_and_the_draws_between_them_are_those_of_eager(probability):
    def ours(shape):
        return mask_graph(shape=shape, probability=probability).run()[0]

    def eager(shape):
        return F.dropout(paddle.ones(shape), probability) != 0

    def observe(draw):
        paddle.seed(5)
        shapes = [312], [], [3, 103], [1], [311], [64, 1000]
        return [
            (draw(shape).numpy(), paddle.rand([index + 1]).numpy())
            for index, shape in enumerate(shapes)
        ]

    np.testing.assert_equal(observe(ours), observe(eager))


def test_a_certain_drop_is_refused():
    with pytest.raises(RuntimeError, match="probability"):
        mask_graph(shape=[2], probability=1)
