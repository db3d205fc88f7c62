"""What a signal handler raises reaches the job, wherever in sotd the signal lands."""

import contextlib
import functools
import gc
import signal
import sys
import weakref
from pathlib import Path

import paddle
import pytest

import sotd
from sotd import _signals

PACKAGE = str(Path(sotd.__file__).parent)


def preempt(*_):
    raise TimeoutError("timed out")  # Just what a socket would say.


@contextlib.contextmanager
def installed(handler):
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous)


@contextlib.contextmanager
def signalled_in(function_name):
    """Sends the signal as that function of sotd's first starts."""

    def trace(frame, *_):
        if frame.f_code.co_name == function_name and frame.f_code.co_filename.startswith(PACKAGE):
            sys.settrace(None)
            signal.raise_signal(signal.SIGUSR1)

    with installed(preempt):
        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(None)


def trigamma(x):
    return paddle.polygamma(x, 1).sum()  # Has no shape rule of sotd's.


@pytest.mark.usefixtures("fresh_home")
@pytest.mark.parametrize("name", ["message_of", "connect", "wait", "answer", "_infer", "_test"])
def test_in_a_miss(name, monkeypatch):
    monkeypatch.delenv("SOTD_STRICT")
    captured, x = sotd.to_static(trigamma), paddle.ones([2])
    with signalled_in(name), pytest.raises(TimeoutError):
        captured(x)
    assert captured(x) == trigamma(x)
    assert (sotd.stats().captured_ops, sotd.stats().fallbacks) == (2, 0)


def test_in_the_guards_of_a_hit():
    captured, x = sotd.to_static(trigamma), paddle.ones([2])
    captured(x)
    with signalled_in("paddle_modes"), pytest.raises(TimeoutError):
        captured(x)
    assert [len(each) for each in captured.variants.values()] == [1]


class Watchdog:
    def bark(self, reason, number, frame):
        signal.signal(number, signal.SIG_IGN)
        preempt(reason)


@pytest.mark.parametrize("handler", [preempt, functools.partial(Watchdog().bark, "late")])
def test_a_handler_is_known_by_its_frame(handler):
    with installed(handler), pytest.raises(TimeoutError) as signalled:
        signal.raise_signal(signal.SIGUSR1)
    with pytest.raises(TimeoutError) as called:
        preempt(signal.SIGUSR1.value, None)
    assert _signals.includes_handler(signalled.tb)
    assert not _signals.includes_handler(called.tb)


def test_looking_for_a_handler_keeps_no_local_alive():
    absorbs = """
def absorb(value):
    try:
        raise ValueError
    except ValueError as error:
        pass_on(error)
"""
    names = {"__name__": "sotd.absorbing", "pass_on": _signals.pass_on}
    exec(absorbs, names)
    tensor = paddle.ones([1])
    watch = weakref.ref(tensor)
    gc.disable()
    try:
        names["absorb"](tensor)
        del tensor
        assert watch() is None
    finally:
        gc.enable()
