"""Message passing and the segment ops, whose number of rows the guards read from the ids."""

import numpy as np
import paddle
import pytest
from paddle import geometric

import sotd


@pytest.fixture(autouse=True)
def no_history(fresh_home):
    """The daemon remembers which sizes varied."""


@pytest.fixture(params=["replay", "native"])
def backend(request, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", request.param)
    monkeypatch.setenv("SOTD_WAIT", "1")
    return request.param


def rows(*shape):
    return paddle.to_tensor(np.random.randn(*shape).astype("float32"), stop_gradient=False)


def assert_agree(captured, plain, x, *others):
    seen = []
    for function in captured, plain:
        y = function(x, *others)
        seen.append((y, *paddle.grad(y.sin().sum(), x)))
    for got, want in zip(*seen, strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-4, atol=1e-5, strict=True)


def attend(x, edges):
    sources, targets = edges[0], edges[1]
    scores = geometric.send_uv(x[:, :1], x[:, 1:2], sources, targets)
    scores = (scores - geometric.segment_max(scores, targets).gather(targets)).exp()
    shares = scores / geometric.segment_sum(scores, targets).gather(targets)
    near = geometric.send_u_recv(x, sources, targets, "mean", out_size=x.shape[0])
    return near + geometric.send_ue_recv(x, shares, sources, targets, "mul")


def test_graphs_of_any_size_take_few_translations_and_no_break(backend):
    captured = sotd.to_static(attend, allow_breaks=False)
    for nodes, last, count in (5, 4, 12), (9, 6, 20), (7, 0, 3), (30, 28, 90), (4, 3, 1):
        targets = [*np.sort(np.random.randint(0, last + 1, count - 1)), last]
        edges = paddle.to_tensor(np.array([np.random.randint(0, nodes, count), targets]))
        assert_agree(captured, attend, rows(nodes, 20), edges)
    stats = sotd.stats()
    assert stats.translations <= 3
    assert stats.fallbacks == 0
    assert (stats.native_ops > stats.captured_ops / 2) == (backend == "native")


def test_bad_ids_raise_as_in_eager(backend):
    def pool(x, ids):
        return geometric.segment_mean(x.tanh(), ids) * 2

    captured = sotd.to_static(pool)
    assert_agree(captured, pool, rows(4, 3), paddle.to_tensor([0, 0, 2, 2]))
    assert (sotd.stats().native_ops > 0) == (backend == "native")
    for ids, error, text in [
        ([0, 2, 1, 2], ValueError, "should be sorted"),
        ([0, 9, 2, 2], ValueError, "should be sorted"),
        ([-1, 0, 2, 2], IndexError, "start row index"),
        ([-3, -3, -2, -1], ValueError, "must be >= 0"),
    ]:
        with pytest.raises(error, match=text):
            captured(rows(4, 3), paddle.to_tensor(ids))


def test_ids_that_change_under_the_graph_give_eagers_rows(backend):
    def pool(x, ids, same_memory):
        same_memory.add_(paddle.ones_like(ids))
        return geometric.segment_sum(x.tanh(), ids) * 2

    results = []
    for function in sotd.to_static(pool), pool:
        ids = paddle.to_tensor([0, 0, 1, 1])
        ids[-1] = 2
        pooled = function(paddle.ones([4, 3]), ids, ids.detach())
        results.append((pooled.numpy().round(4).tolist(), ids.tolist()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("ids_of", "breaks"),
    [
        (lambda x, ids: ids[::-1], 0),
        (lambda x, ids: (5 - ids).astype("int32"), 0),
        (lambda x, ids: paddle.arange(x.shape[0]) // 3, 0),
        (lambda x, ids: (x.detach()[:, 0] > 0).astype("int64").sort(), 1),
    ],
    ids=["a view", "arithmetic", "constants", "floats"],
)
def test_only_ids_that_come_from_floats_break(ids_of, breaks):
    def pool(x, ids):
        return geometric.segment_min(x * 2, ids_of(x, ids)) + 1

    captured = sotd.to_static(pool)
    for ids in [3, 1, 1, 0], [4, 4, 2, 2]:
        assert_agree(captured, pool, rows(4, 3), paddle.to_tensor(ids))
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (breaks, 0)
