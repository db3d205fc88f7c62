"""Tensors that only carry a constant or a size to an op, as in programs that Paddle exports."""

import itertools

import numpy as np
import paddle
import pytest
from paddle import _C_ops as C

import sotd

CPU = paddle.CPUPlace()


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")


def real(value, dtype=paddle.float32):
    return C.full([1], float(value), dtype, CPU)


def whole(value):
    return real(value, paddle.int32)


def doubles(*values):
    return [real(value, paddle.float64) for value in values]


def rewritten(x):
    factor = real(2)
    factor[0] = x[0, 0].detach()
    return C.scale(x, factor, 0.0, True)


CALLS = {
    "concat": lambda x: C.concat([x, x * 2], whole(-1)),
    "split": lambda x: C.add_n(C.split_with_num(x, 2, whole(1))),
    "cumsum": lambda x: C.cumsum(x, whole(1), False, False, False),
    "gather": lambda x: C.gather(x, paddle.arange(3), whole(1)),
    "scale": lambda x: C.scale(x, real(0.1), 1.0, True),
    "scale by an int": lambda x: C.scale(x, paddle.full([], 3, "float32"), 1.0, True),
    "scale by a size": lambda x: C.scale(x, paddle.shape(x)[:1], 1.0, True),
    "negative zero": lambda x: 1 / C.scale(x.abs(), real(-0.0), -0.0, True).detach() + x,
    "clip": lambda x: C.clip(x, real(-0.3), real(3.40282e38)),
    "full_like": lambda x: x * C.full_like(x, real(0.7), x.dtype, CPU),
    "dropout": lambda x: C.dropout(x, None, real(0.3), False, "upscale_in_train", 0, False),
    "arange of doubles": lambda x: x * paddle.arange(*doubles(0, 12, 2), "float32"),
    "arange of fractions": lambda x: x * paddle.arange(*doubles(0.5, 1.05, 0.1), "float32"),
    "arange as positions": lambda x: x.index_select(paddle.arange(*doubles(0, 3, 1), "int64")),
    "half of the rows": lambda x: x[: paddle.shape(x)[0] // 2],
}


def assert_close(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-5, atol=1e-5)


def outcome(function, dtype):
    paddle.seed(0)
    x = paddle.randn([4, 6], dtype)
    x.stop_gradient = False
    y = function(x)
    return y, *paddle.grad(y, x, paddle.randn(y.shape, dtype))


@pytest.mark.parametrize("name", CALLS)
def test_the_op_is_compiled_as_with_the_number(name):
    def function(x):
        return CALLS[name]((x * 3 + 1) * x) * 2 - 1

    captured = sotd.to_static(function)
    assert_close(outcome(captured, "float32"), outcome(function, "float32"))
    stats = sotd.stats()
    assert (stats.graphs, stats.breaks, stats.native_ops) == (1, 0, stats.captured_ops)


def test_the_number_is_rounded_as_its_tensor_holds_it(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "replay")
    function = CALLS["scale"]
    captured = sotd.to_static(function)
    assert outcome(captured, "float64")[0].equal_all(outcome(function, "float64")[0])


@pytest.mark.parametrize("value", [0.1, -0.0, 3, 2**24 + 1, 1e300, float("nan")])
@pytest.mark.parametrize(
    "dtypes", list(itertools.permutations(["float16", "float32", "float64"], 2))
)
def test_a_cast_rounds_the_number(monkeypatch, value, dtypes):
    def function(x):
        number = paddle.full([1], value, dtypes[0]).cast(dtypes[1]).cast("float64")
        whole = int(number.cast("int64")[0]) if 1 < value < 1e9 else None
        return C.scale(x, number, -0.0, True).numpy().tobytes(), bool(number.isfinite()), whole

    monkeypatch.setenv("SOTD_BACKEND", "replay")
    x = paddle.ones([2], "float64")
    assert sotd.to_static(function)(x) == function(x)


def test_a_tensor_that_was_written_since_is_no_constant():
    assert_close(outcome(sotd.to_static(rewritten), "float32"), outcome(rewritten, "float32"))


@pytest.mark.parametrize("is_test", [False, True])
def test_the_other_results_of_a_norm_may_leave_its_graph(is_test):
    def normalized(x, mean, variance):
        y, *others = C.batch_norm(
            x * 2, mean, variance, None, None, is_test, 0.9, 1e-5, "NCHW", is_test, False
        )
        return y.tanh(), *others

    def results(function):
        paddle.seed(0)
        statistics = paddle.rand([3]), paddle.rand([3])
        y, mean, variance, *saved, workspace = function(paddle.randn([4, 3, 5]), *statistics)
        assert mean._is_shared_buffer_with(statistics[0]) and workspace.shape == [0]
        return y, mean, variance, *statistics, *saved[: 0 if is_test else 2]  # Or they are unset.

    assert_close(results(sotd.to_static(normalized)), results(normalized))
    assert sotd.stats().native_ops >= 3
