"""SOTD_CHECK notices compiled code that is wrong, and changes nothing else."""

import paddle
import pytest
from paddle import nn

import sotd
from sotd._backends import checking, plans


@pytest.fixture(autouse=True)
def native(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    sotd.reset()
    checking._by_digest.clear()


def test_a_checked_run_equals_an_unchecked_one(monkeypatch):
    def train():
        sotd.reset()
        paddle.seed(0)
        model = sotd.to_static(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.5)))
        for _ in range(3):
            y = model(paddle.randn([4, 12])[:, ::-2].T)
            y.square().sum().backward()
        weights = [(x.tolist(), x.grad is None or x.grad.tolist()) for x in model.parameters()]
        return (y.tolist(), weights), [graph.calls_left for graph in checking._by_digest.values()]

    plain, unwatched = train()
    monkeypatch.setenv("SOTD_CHECK", "2")
    assert (*train(), unwatched) == (plain, [0], [])


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (lambda x: x * x.detach(), "the gradient of input 0 is off by"),
        (lambda x: x + x, "output 0 is off by"),
        (lambda x: (-x).sqrt(), "output 0 has other NaNs"),
    ],
)
def test_a_difference_is_reported(other, difference, monkeypatch):
    monkeypatch.setenv("SOTD_CHECK", "3")
    x = paddle.rand([8]) + 1
    x.stop_gradient = False
    square, other = sotd.to_static(lambda x: x * x), sotd.to_static(other)
    square(x), other(x)
    first, second = checking._by_digest.values()
    first.reference = second.reference
    with pytest.raises(plans.PlanError, match=difference):
        square(x)
    monkeypatch.setenv("SOTD_STRICT", "0")
    with pytest.warns(sotd.CheckWarning, match=difference):
        assert square(x).tolist() == (x * x).tolist()
    monkeypatch.setenv("SOTD_STRICT", "1")
    square(x)  # The three calls are used up.


def test_the_count_must_be_a_number(monkeypatch):
    monkeypatch.setenv("SOTD_CHECK", "all")
    with pytest.raises(ValueError, match="SOTD_CHECK must be a number of calls"):
        sotd.to_static(lambda x: x * x)(paddle.ones([2]))
