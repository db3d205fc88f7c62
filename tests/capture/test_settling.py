"""What changes at each step of a loop, or in each thread, does not use up the variants."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from paddle import nn

import sotd
from sotd._capture import variant


@pytest.fixture(autouse=True)
def compiled_and_no_history(clean_slate, fresh_home, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")


def assert_close(got, want):
    np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-4, atol=1e-5)


def test_threads_that_miss_together_share_one_variant():
    captured = sotd.to_static(lambda x: x + 1)
    barrier = threading.Barrier(40)

    def call(_):
        barrier.wait()
        return captured(1)

    with ThreadPoolExecutor(40) as threads:
        assert set(threads.map(call, range(40))) == {2}
    assert [len(known) for known in captured.variants.values()] == [1]
    assert (sotd.stats().translations, sotd.stats().fallbacks) == (1, 0)


def test_threads_that_miss_together_with_other_sizes_share_a_general_variant():
    captured = sotd.to_static(lambda x: x + 1)
    barrier = threading.Barrier(40)

    def call(x):
        barrier.wait()
        assert_close(captured(x), x + 1)

    with ThreadPoolExecutor(40) as threads:
        list(threads.map(call, [paddle.randn([size, 3]) for size in range(2, 42)]))
    assert [len(known) for known in captured.variants.values()] == [2]
    assert (sotd.stats().translations, sotd.stats().fallbacks) == (2, 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_can_install_while_a_thread_of_its_parent_does():
    with ThreadPoolExecutor(1) as other:
        other.submit(variant._adding.acquire).result()
        if (child := os.fork()) == 0:
            os._exit(0 if variant._adding.acquire(blocking=False) else 1)
        other.submit(variant._adding.release).result()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("batch", [1, 3])
def test_the_last_column_of_growing_ids(batch, fresh_home):
    model = nn.Sequential(nn.Embedding(50, 16), nn.Linear(16, 50))
    captured = sotd.to_static(model.forward, allow_breaks=False)
    ids = paddle.randint(0, 50, [batch, 4])
    for _ in range(40):
        scores = captured(ids[:, -1:])
        assert_close(scores, model(ids[:, -1:]))
        ids = paddle.concat([ids, paddle.randint(0, 50, [batch, 1])], 1)
    assert (sotd.stats().translations, fresh_home.stats()["compilations"]) == (2, 2)
    assert sotd.stats().native_ops > 0


VIEWS = {
    "last row": lambda x: x[:, -1],
    "last rows": lambda x: x[:, -2:],
    "transposed": lambda x: x[:, -4:].transpose([0, 2, 1]),
    "reversed": lambda x: x[::-1, -2:],
    "reversed and growing": lambda x: x[::-1],
    "sampled": lambda x: x.flatten(1)[:, :: x.shape[1]],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_one_plan_is_right_for_all_strides(view):
    weight = paddle.randn([4, 4])

    def f(x):
        return (x @ weight).tanh() * x + x.reshape([-1, 4]).sum(0)

    captured = sotd.to_static(f, allow_breaks=False)
    for length in 5, 6, 7, 100, 9, 4:
        whole = paddle.randn([3, length, 4])
        whole.stop_gradient = False
        results = [function(view(whole)) for function in (captured, f)]
        assert_close(*results)
        assert_close(*(paddle.grad(y.square().sum(), whole)[0] for y in results))
    assert sotd.stats().translations == 2
    assert sotd.stats().native_ops > 0


@pytest.mark.parametrize(("count", "longest"), [(70, 3), (200, 20)])
def test_a_concat_of_many_varying_lengths(count, longest):
    def f(pieces):
        whole = paddle.concat(pieces)
        return whole.reshape([whole.shape[0] * 2, 2]) * 2 + whole.mean()

    captured = sotd.to_static(f, allow_breaks=False)
    lengths = random.Random(0)
    for _ in range(12):
        pieces = [paddle.randn([lengths.randint(1, longest), 4]) for _ in range(count)]
        assert_close(captured(pieces), f(pieces))
    assert sotd.stats().translations <= 3
    assert sotd.stats().native_ops > 0


def test_a_stack_of_many_pieces_that_grow_together():
    captured = sotd.to_static(lambda pieces: paddle.stack(pieces) + 1, allow_breaks=False)
    for length in range(2, 8):
        pieces = [paddle.randn([length]) for _ in range(70)]
        assert_close(captured(pieces), paddle.stack(pieces) + 1)
    assert sotd.stats().translations == 2
