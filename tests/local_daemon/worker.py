"""For the scripts that the tests run as workers."""

import contextlib
import dataclasses
import io
import json
import os
import sys
import traceback
import warnings
from unittest import mock

import sotd
from sotd._daemon.call import Call
from sotd.v1 import service_pb2

warned = []


def keep_warnings():
    """Every warning of sotd's then goes into the report, even one that repeats."""

    def keep(message, category, *_):
        if issubclass(category, sotd.DaemonWarning):
            warned.append(str(message))

    warnings.simplefilter("always")
    warnings.showwarning = keep


def report(**more):
    """Prints one line of JSON, with this process's counters."""
    line = json.dumps(dataclasses.asdict(sotd.stats()) | {"warnings": warned} | more)
    os.write(1, f"{line}\n".encode())


def pause(**more):
    """Reports, and waits for a line from the test."""
    report(**more)
    sys.stdin.readline()


def import_paddle_quietly():
    """It complains of any OMP_NUM_THREADS but 1."""
    with contextlib.redirect_stderr(io.StringIO()):
        import paddle
    return paddle


def define(expression):
    """A function of `x` that no cache has seen, if the expression is new."""
    scope = {"paddle": sys.modules.get("paddle")}
    exec(f"def function(x): return {expression}", scope)
    return scope["function"]


def check(expression, x):
    """Calls the expression captured and plain, and returns the captured function."""
    function = define(expression)
    captured = sotd.to_static(function)
    assert_same(captured(x), function(x))
    return captured


def assert_same(actual, expected):
    if hasattr(expected, "allclose"):
        assert actual.allclose(expected, atol=1e-6), (actual, expected)
    else:
        assert actual == expected, (actual, expected)


def fork(work):
    """Runs `work` in a child, and returns its process id."""
    if pid := os.fork():
        return pid
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(*pids):
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0] * len(pids)


@contextlib.contextmanager
def _before_each_translate_request(hook):
    send = Call.send

    def hooked(call, message):
        if call._reply_type.__name__ == "TranslateReply":
            hook(service_pb2.TranslateRequest.FromString(message))
        send(call, message)

    with mock.patch.object(Call, "send", hooked):
        yield


@contextlib.contextmanager
def recorded_translations():
    """Gives a list that fills with each conversation's serialized requests."""
    conversations = []

    def record(request):
        if request.HasField("start"):
            conversations.append([])
        conversations[-1].append(request.SerializeToString())

    with _before_each_translate_request(record):
        yield conversations


def pausing_in_translation():
    """Pauses once, while the daemon waits for this worker's first answer."""
    pauses = [pause]

    def hook(request):
        if request.HasField("answers") and pauses:
            pauses.pop()()

    return _before_each_translate_request(hook)
