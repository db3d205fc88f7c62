"""Everyday Paddle code is captured whole."""

import copy

import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd

ACTIVATIONS = [name for name, kind in vars(nn.layer.activation).items() if isinstance(kind, type)]
NEED_ARGUMENTS = ("Layer", "Constant", "Maxout")


class Remembering(nn.Layer):
    def forward(self, x):
        self.last = x * 2
        return self.last + 1


class Penalised(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)

    def forward(self, x):
        return self.inner(x) + sum((p * p).sum() for p in self.parameters())


def check(function, *arguments):
    paddle.seed(1)
    want = copy.deepcopy(function)(*arguments)
    paddle.seed(1)
    got = sotd.to_static(function, allow_breaks=False)(*arguments)
    assert (got.tolist(), got.stop_gradient) == (want.tolist(), want.stop_gradient)
    assert sotd.stats().captured_ops > 0


@pytest.mark.parametrize("name", sorted(set(ACTIVATIONS) - set(NEED_ARGUMENTS)))
def test_an_activation(name):
    check(getattr(nn, name)(), paddle.randn([2, 2, 4, 4]))


@pytest.mark.parametrize(
    "make",
    [
        Remembering,
        Penalised,
        lambda: nn.Conv1D(4, 2, 3),
        lambda: lambda x: paddle.where(x > 0, x, -x),
        lambda: lambda x: (x + 1).add_(x),
        lambda: lambda x: F.cosine_similarity(x, x * 2),
        lambda: lambda x: x.reshape([x.shape.numel()]),
    ],
)
def test_an_idiom(make):
    check(make(), paddle.randn([2, 4, 4]))


def test_the_first_attention_of_a_process(monkeypatch):
    monkeypatch.setattr(F.sdpa, "_config", {})
    x = paddle.randn([2, 5, 3, 4])
    got = sotd.to_static(F.scaled_dot_product_attention, allow_breaks=False)(x, x, x)
    assert got.tolist() == F.scaled_dot_product_attention(x, x, x).tolist()


def reshaped_in_place(x, other):
    x.unsqueeze_(0).reshape_([2, 3])
    return x * 2, other.shape


@pytest.mark.parametrize(
    ("relative", "breaks"),
    [(paddle.clone, 0), (lambda x: x[1:], 0), (lambda x: x, 0), (paddle.Tensor.detach, 1)],
)
def test_an_input_is_reshaped_in_place(relative, breaks):
    def outcome(function):
        other = relative(x := paddle.arange(6.0))
        y, shape = function(x, other)
        return y.tolist(), shape, x.tolist(), other.tolist()

    captured = sotd.to_static(reshaped_in_place)
    captured(paddle.arange(6.0), paddle.arange(6.0))
    assert outcome(captured) == outcome(captured) == outcome(reshaped_in_place)
    assert min(sotd.stats().breaks, 1) == breaks


def test_a_branch_asks_a_replaced_bool(monkeypatch):
    captured, x = sotd.to_static(lambda x: 1 if x.sum() > 0 else 2), paddle.ones([2])
    assert (captured(x), captured(-x)) == (1, 2)
    monkeypatch.setattr(paddle.Tensor, "__bool__", lambda _: False)
    assert captured(x) == 2
