"""Requests that no worker would send."""

import importlib.util

import pytest

from sotd._daemon import dial, local
from sotd._daemon.errors import Busy, DaemonError, Refused, Unavailable
from sotd.v1.service_pb2 import PROTOCOL_CURRENT, CompileRequest, TranslateReply, TranslateRequest
from tests.local_daemon.harness import ONE_CALL, eventually

MAGIC = int.from_bytes(importlib.util.MAGIC_NUMBER[:2], "little")
CLIENT = {"protocol": PROTOCOL_CURRENT, "environment": {"python_magic": MAGIC}}


def start(entry=None, **more):
    entry = {"call": {"code_digest": bytes(32)}} if entry is None else entry
    request = TranslateRequest(start={"client": CLIENT, "entry": entry} | more)
    return request.SerializeToString()


def answers(**fields):
    return TranslateRequest(answers=fields).SerializeToString()


def compilation(**more):
    request = CompileRequest(client=CLIENT | {"backend": 2}, graph_digest=b"?", **more)
    return request.SerializeToString()


def nested_answers(depth):
    request = TranslateRequest()
    constant = request.answers.constants.add()
    for _ in range(depth):
        constant = constant.tuple.items.add()
    return request.SerializeToString()


def call(home, method="Translate"):
    return dial.call(home.socket(), method, TranslateReply, 120)


def test_malformed_requests_are_refused_and_the_daemon_stays_up(home):
    daemon = home.serve()
    for method, requests, complaint in [
        ("Translate", [], "INVALID_ARGUMENT"),
        ("Translate", [b""], "INVALID_ARGUMENT"),
        ("Translate", [b"\xff" * 50], "INVALID_ARGUMENT"),
        ("Translate", [answers()], "INVALID_ARGUMENT"),
        ("Translate", [start({})], "INVALID_ARGUMENT"),
        ("Translate", [start(client={})], "INVALID_ARGUMENT"),
        ("Translate", [start(client=CLIENT | {"backend": 77})], "INVALID_ARGUMENT"),
        ("Translate", [start({"continuation": {"points": [b"\xff"]}})], "INVALID_ARGUMENT"),
        ("Translate", [start(), start()], "INVALID_ARGUMENT"),
        ("Translate", [start(), answers(edges=[1, 2, 3])], "INVALID_ARGUMENT"),
        ("Translate", [start(), nested_answers(200)], "nested too deeply"),
        ("Translate", [start(held=[bytes(2 << 20)])], "the limit is 1048576"),
        ("Translate", [start(), answers(code=[bytes(5 << 20)])], "in one code object"),
        ("Translate", [bytes(65 << 20)], "larger than max"),
        ("Compile", [b"\xff" * 50], "INVALID_ARGUMENT"),
        ("Compile", [b""], "INVALID_ARGUMENT"),
        ("Compile", [compilation()], "NOT_FOUND"),
        ("Compile", [compilation(graph=b"\xff")], "a damaged graph"),
        ("Compile", [compilation(graph=b"\x08\x01")], "does not have its digest"),
    ]:
        with pytest.raises(Refused, match=complaint), call(home, method) as stream:
            list(stream.finish(*requests))
    with local.connect(home.socket()) as connection:
        connection.send(b"GET / HTTP/1.1\r\n\r\n")
    assert home.run(ONE_CALL)["translations"] == 1
    assert daemon.poll() is None


def test_what_stays_in_the_worker(home):
    script = """
        import struct
        import paddle

        x, short, long = paddle.full([4], 1234.5), "a short text", "a long text " * 20
        with recorded_translations() as conversations:
            sotd.to_static(lambda x, *texts: x * 2)(x, short, long)
        sent = b"".join(conversations[0])
        data = [struct.pack(kind, 1234.5) for kind in "fd"]
        report(sent=[each in sent for each in (*data, *map(str.encode, (__file__, long, short)))])
    """
    assert home.run(script, SOTD_BACKEND="replay")["sent"] == [False] * 5


def test_streams_are_limited(home):
    home.serve("--max_streams=1")
    with call(home) as first:
        first.send(start())
        eventually(lambda: home.stats().streams == 1)
        with pytest.raises(Busy, match="max_streams"), call(home) as second:
            list(second.finish(start()))
    eventually(lambda: home.stats().streams == 0)


def test_a_silent_worker_is_hung_up_on(home):
    home.serve("--answer_limit=100ms")
    with pytest.raises(Unavailable), call(home) as stream:
        stream.send(start())
        list(stream.replies())


def test_an_unknown_method_is_refused(home):
    home.serve()
    with pytest.raises(DaemonError, match="UNIMPLEMENTED"), call(home, "Nothing") as stream:
        list(stream.finish(b""))


def test_a_stock_grpc_client_is_understood(home):
    daemon = home.serve()
    script = """
        import os, sys
        import grpc
        from sotd.v1.service_pb2 import StatsReply

        os.chdir(os.environ["SOTD_HOME"])
        with grpc.insecure_channel(f"unix:{sys.argv[1]}") as channel:
            print(StatsReply.FromString(channel.unary_unary("/sotd.v1.Daemon/Stats")(b"")).pid)
            replies = channel.stream_stream("/sotd.v1.Daemon/Translate")(iter([b"\\xff"]))
            print(replies.code().name)
    """
    output = home.run_worker(script, home.socket().name).stdout
    assert output.split() == [str(daemon.pid), "INVALID_ARGUMENT"]
