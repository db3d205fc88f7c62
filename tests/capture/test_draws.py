"""Random numbers from Python and NumPy, and Paddle's seed, inside one graph."""

import inspect
import threading

import paddle
import pytest

import sotd
from tests.capture import draws


def test_draws_give_eagers_numbers_with_no_break(session_home):
    session_home.run_worker(inspect.getsource(draws))


def test_a_draw_breaks_while_another_thread_could_draw_too():
    done, function = threading.Event(), draws.DRAWS["random"]
    threading.Thread(target=done.wait).start()
    try:
        assert draws.results_of(sotd.to_static(function)) == draws.results_of(function)
    finally:
        done.set()
    assert sotd.stats().breaks == 1


@pytest.mark.parametrize("count", [1, 7, 312, 100_001])
def test_compiled_code_draws_the_bits_that_paddle_does(count, monkeypatch):
    def noise(x):
        uniform = paddle.uniform(x.shape, min=-0.3, max=2)
        return x + paddle.randn(x.shape), uniform, paddle.normal(1.5, 0.7, x.shape)

    def results(function):
        paddle.seed(5)
        return [each.tolist() for each in (*function(paddle.zeros([count])), paddle.rand([3]))]

    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    assert results(sotd.to_static(noise)) == results(noise)
    assert sotd.stats().native_ops == sotd.stats().captured_ops > 0
