"""Paddle's switches that watch kernels take effect at once, also after a graph was compiled."""

import contextlib

import paddle
import paddle.nn.functional as F
import pytest
from paddle.amp import debugging

import sotd


def root_of_relu(x):
    """At -1 its value is finite and its gradient is not. At -3 its logarithm is NaN."""
    return (F.relu(x * 2 + 1).sqrt() * 3 + F.relu((x + 2).log())).sum()


def at(value):
    return paddle.to_tensor([1.0, value] * 8, stop_gradient=False)


@pytest.fixture(params=["native", "paddle"])
def captured(request, clean_slate, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", request.param)
    monkeypatch.setenv("SOTD_MIN_GRAPH_SIZE", "0")
    monkeypatch.setenv("SOTD_WAIT", "1")
    function = sotd.to_static(root_of_relu)
    function(at(1.0)).backward()
    assert compiled_ops() == sotd.stats().captured_ops > 0
    yield function
    before = compiled_ops()
    function(at(1.0))
    assert compiled_ops() > before


def compiled_ops():
    return sotd.stats().native_ops + sotd.stats().paddle_ops


@contextlib.contextmanager
def flag(name, value=True):
    before = paddle.get_flags(name)
    paddle.set_flags({name: value})
    try:
        yield
    finally:
        paddle.set_flags(before)
        paddle.set_grad_enabled(True)  # An error in backward leaves it off.


@contextlib.contextmanager
def tensor_checker():
    mode = debugging.DebugMode.CHECK_NAN_INF_AND_ABORT
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True, mode))
    try:
        yield
    finally:
        debugging.disable_tensor_checker()


def error_of(function):
    with pytest.raises(Exception, match=r"(?i)nan") as caught:
        function()
    return caught.type


@pytest.mark.parametrize("checker", [lambda: flag("FLAGS_check_nan_inf"), tensor_checker])
def test_a_nan_that_forward_swallows_is_reported(captured, checker):
    assert captured(at(-3.0)).isfinite()
    with checker():
        assert error_of(lambda: captured(at(-3.0))) is error_of(lambda: root_of_relu(at(-3.0)))


def test_a_check_that_starts_after_forward_sees_backward(captured):
    errors = []
    for function in captured, root_of_relu:
        loss = function(at(-1.0))
        with flag("FLAGS_check_nan_inf"):
            errors.append(error_of(loss.backward))
    assert errors[0] is errors[1]


def test_operator_statistics_count_every_op(captured, capfd):
    def table(function, x):
        with debugging.collect_operator_stats():
            function(x).backward()
        return capfd.readouterr().out

    wanted = table(root_of_relu, at(1.0))
    assert "sqrt" in wanted
    assert table(captured, at(1.0)) == wanted


@pytest.mark.parametrize("name", ["benchmark", "use_accuracy_compatible_kernel"])
def test_other_flags_get_paddles_kernels(captured, name):
    before = compiled_ops()
    with flag(f"FLAGS_{name}"):
        assert captured(at(0.5)).item() == root_of_relu(at(0.5)).item()
    assert compiled_ops() == before
    assert sotd.stats().fallbacks == 0
