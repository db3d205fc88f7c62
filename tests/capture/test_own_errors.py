"""Nothing that befalls sotd's own code fails a call, or skips the call's `finally` and `with`."""

import builtins
import contextlib
import inspect
import signal
import sys
import threading

import paddle
import pytest

import sotd
from sotd import psdb
from sotd._capture import lookup
from sotd._runtime import resume
from tests.capture.test_signals import preempt, signalled_in


@contextlib.contextmanager
def room_for(frames):
    limit = sys.getrecursionlimit()
    low = len(inspect.stack(0))
    while True:  # Python may count calls of native code too.
        with contextlib.suppress(RecursionError):
            sys.setrecursionlimit(low)
            break
        low += 1
    sys.setrecursionlimit(low + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def test_a_miss_and_a_break_near_the_recursion_limit():
    @sotd.to_static
    def shallow(x):
        y = x + 1
        psdb.breakgraph()
        return y * 2

    x = paddle.ones([1])
    with room_for(4):
        result = shallow(x)
    assert (result.item(), sotd.stats().captured_ops, sotd.stats().fallbacks) == (4, 2, 0)


def test_recursion_goes_as_deep_as_it_does_plainly(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")

    @sotd.to_static
    def descend(n):
        psdb.fallback()
        return n and descend(n - 1) + 1

    with room_for(910):
        depth = descend(900)
    assert depth == 900


def unusable(*_, **__):
    raise SystemError("a replaced built-in was called")


@pytest.mark.parametrize("name", ["len", "id", "tuple", "type", "iter", "isinstance", "getattr"])
def test_a_builtin_that_is_replaced_across_a_break(name):
    def swap(x, original):
        setattr(builtins, name, unusable)
        try:
            for factor in [2, 3]:
                x = x * factor
                psdb.breakgraph()
            return x
        finally:
            vars(builtins)[name] = original

    captured, original = sotd.to_static(swap), vars(builtins)[name]
    x = paddle.ones([1])
    try:
        results = [captured(x, original) for _ in range(2)]
        is_restored = vars(builtins)[name] is original
    finally:
        vars(builtins)[name] = original
    assert ([each.item() for each in results], is_restored) == ([6, 6], True)
    assert sotd.stats().captured_ops >= 2


def test_a_builtin_that_stays_replaced_costs_one_warning(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    captured, original = sotd.to_static(lambda n: n + 1), sorted
    monkeypatch.setattr(builtins, "sorted", lambda *args, **kwargs: original(*args, **kwargs))
    with pytest.warns(sotd.FallbackWarning, match="built-in sorted is replaced") as warned:
        assert [captured(n) for n in range(200)] == list(range(1, 201))
    assert len(warned) == 1


def guarded(x, trail):
    def inner():
        try:
            for factor in [2, 3]:
                trail.append(x * factor)
                psdb.breakgraph()
        finally:
            trail.append("inner")

    try:
        with paddle.no_grad():
            inner()
    finally:
        trail.append("outer")


def test_a_signal_at_a_break_is_raised_in_the_users_frames():
    captured, x, trail = sotd.to_static(guarded), paddle.ones([1]), []
    captured(x, [])
    resume.built.clear()
    with signalled_in("resumption_at"), pytest.raises(TimeoutError):
        captured(x, trail)
    assert trail[-2:] == ["inner", "outer"] and paddle.is_grad_enabled()


def nested(state, depth):
    try:
        state[depth] = "open"
        for _ in [1, 2]:
            psdb.breakgraph()
            if depth:
                nested(state, depth - 1)
    finally:
        state[depth] = "closed"


def test_no_moment_of_a_signal_skips_a_finally():
    captured, state = sotd.to_static(nested), ["closed", "closed"]
    for _ in range(3):
        captured(state, 1)
    previous = signal.signal(signal.SIGALRM, preempt)
    try:
        for microseconds in range(1, 1000):
            with contextlib.suppress(TimeoutError):
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                while True:
                    captured(state, 1)
            assert state == ["closed", "closed"]
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert sotd.stats().breaks > 0


def test_a_signal_does_not_skip_the_cleanup_that_is_the_break():
    def locked(x, lock):
        with lock:
            y = x * 2
        return y

    captured, x, lock = sotd.to_static(locked), paddle.ones([1]), threading.Lock()
    captured(x, lock)
    with signalled_in("paddle_modes"), pytest.raises(TimeoutError):
        captured(x, lock)
    assert not lock.locked()


def test_a_fault_at_a_break_costs_one_warning(monkeypatch):
    find = lookup.find

    def find_only_calls(key, *rest):
        return find(key, *rest) if type(key) is int else 1 / 0

    monkeypatch.setenv("SOTD_STRICT", "0")
    monkeypatch.setattr(lookup, "find", find_only_calls)
    trail = []
    with pytest.warns(sotd.FallbackWarning, match="ZeroDivisionError"):
        sotd.to_static(guarded)(1, trail)
    assert trail == [2, 3, "inner", "outer"]
