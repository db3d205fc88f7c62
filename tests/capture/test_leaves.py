"""What plans do about inferred results, writes that autograd records, and mixed precision."""

import paddle
import paddle.nn.functional as F
import pytest

import sotd
from sotd import _leaves
from sotd._answers import inference


def test_an_op_without_a_rule_serves_many_sizes():
    def f(x):
        y = F.lp_pool2d(x, 2, 3, 2, 1)
        return y.reshape([y.shape[2] * y.shape[1], -1]) / y.shape[2]

    captured = sotd.to_static(f)
    for height in range(5, 15):
        x = paddle.rand([1, 2, height, 4])
        assert captured(x).tolist() == f(x).tolist()
    stats = sotd.stats()
    assert (stats.translations, stats.breaks, stats.fallbacks) == (2, 0, 0)


@pytest.mark.usefixtures("fresh_home")  # The daemon remembers the answer.
def test_a_wrong_inference_costs_only_speed(monkeypatch):
    def mistaken(*arguments, honest=inference._infer):
        result = honest(*arguments)
        for tensor in result.tensors:
            tensor.shape[0] += 1
        return result

    def f(x):
        y = paddle.polygamma(x, 1)
        return y * y.shape[0]

    monkeypatch.setattr(inference, "_infer", mistaken)
    x = paddle.rand([3])
    with pytest.warns(RuntimeWarning, match=r"ops.polygamma gave paddle.float32\[3\], not"):
        assert sotd.to_static(f)(x).tolist() == f(x).tolist()


def test_a_recorded_write_to_an_input_stays_in_the_graph():
    def f(x, w):
        return x.multiply_(w).exp()

    def observe(function, is_leaf):
        x, w = paddle.arange(3.0), paddle.arange(1.0, 4.0)
        x.stop_gradient = w.stop_gradient = False
        given = x if is_leaf else x + 1
        try:
            (function(given, w) + given).sum().backward()
        except ValueError:
            return given.tolist()
        return given.tolist(), x.grad.tolist(), w.grad.tolist()

    captured = sotd.to_static(f)
    assert len(observe(f, is_leaf=False)[0]) == 3
    assert observe(captured, is_leaf=False) == observe(f, is_leaf=False)
    assert (sotd.stats().breaks, sotd.stats().captured_ops) == (0, 2)
    assert observe(captured, is_leaf=True) == observe(f, is_leaf=True)


def test_mixed_precision_is_replayed_and_undone():
    tracer = paddle.base.framework._dygraph_tracer()
    levels = paddle.base.core.AmpLevel

    def f(x, ids):
        tracer._amp_level, tracer._amp_dtype = levels.O1, "bfloat16"
        try:
            y = F.embedding(ids, x.exp())
        finally:
            tracer._amp_level, tracer._amp_dtype = levels.O0, "float32"
        return y, y.dtype, x.exp().dtype

    captured = sotd.to_static(f)
    x, ids = paddle.ones([2, 2], "float16"), paddle.to_tensor([1])
    before = _leaves.amp_state()
    y, *dtypes = captured(x, ids)
    assert [y.dtype, *dtypes] == [paddle.float32, paddle.float32, paddle.float16]
    assert y.tolist() == f(x, ids)[0].tolist()
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0)
    with pytest.raises(ValueError, match="embedding"):
        captured(x, ids + 5)
    assert _leaves.amp_state() == before
