"""seeds.py TARGET FOLDER: writes the inputs that a fuzzer starts from."""

import argparse
import contextlib
import hashlib
import importlib
import inspect
import itertools
import json
import os
import sys
import tempfile
import types
import warnings
from pathlib import Path
from unittest import mock

from tests.support import pythons, tool


def code_objects():
    """Of this Python."""
    modules = (argparse, contextlib, json.encoder, importlib.import_module("asyncio.tasks"))
    pending = [compile(inspect.getsource(module), "", "exec") for module in modules]
    while pending:
        code = pending.pop()
        pending += [item for item in code.co_consts if isinstance(item, types.CodeType)]
        if len(serialized := tool.constants.serialize_code(code)) < 3000:
            yield serialized


def decoder():
    for version in filter(pythons.find, pythons.VERSIONS):
        lines = pythons.run_module(version, "tests.fuzz.seeds", "code_objects").split()
        yield from map(bytes.fromhex, lines)


def store():
    yield (pythons.ROOT / "tests/cache/fixtures/format-1.db").read_bytes()


def field(number, payload):
    """See Input in handlers_fuzzer.cc."""
    from google.protobuf.wrappers_pb2 import BytesValue

    return bytes([number << 3 | 2]) + BytesValue(value=payload).SerializeToString()[1:]


def handlers():
    """Real conversations, each with an empty cache, so that it holds all that it needs."""
    import paddle
    import paddle.nn.functional as F

    import sotd
    from sotd import cli
    from sotd._answers import describer
    from sotd._daemon import archive
    from sotd.v1.service_pb2 import CacheEntry, CompileRequest, TranslateRequest
    from tests.local_daemon import worker

    def containers(items, scale=2, **named):
        table = {key: value * scale for key, value in named.items()}
        items.append(f"{len(table):3}")
        return [item for item in items if item], table

    def broken(x):
        try:
            return x[1:] * 2 if x.sum() > 0 else -x
        finally:
            x.add_(x)

    def attention(x):
        return F.softmax(x @ x.T / x.shape[-1], -1).reshape([-1]).mean()

    def recurrent(x):
        for row in x.unbind():
            x = paddle.where(x > 0, x * row, x.sum(0, keepdim=True)).flatten().reshape(x.shape)
        return x

    images = paddle.nn.Sequential(paddle.nn.Conv2D(2, 2, 3), paddle.nn.MaxPool2D(2))
    calls = [
        (containers, [[1, 2.5, None]], {"a": 3}),
        (broken, [paddle.ones([3])], {}),
        (attention, [paddle.ones([3, 4])], {}),
        (lambda x: paddle.concat([x, x.exp()], 1).transpose([1, 0]), [paddle.ones([2, 2])], {}),
        (paddle.nn.Linear(4, 2).forward, [paddle.ones([3, 4])], {}),
        (recurrent, [paddle.ones([2, 3])], {}),
        (paddle.nn.LayerNorm(4).forward, [paddle.ones([3, 4])], {}),
        (images.forward, [paddle.ones([3, 2, 6, 6])], {}),
    ]
    # Without the worker's guesses, a seed is smaller, and most of its bytes are read.
    no_guesses = mock.patch.object(describer.Describer, "_describe_attributes")
    with tempfile.TemporaryDirectory() as home, no_guesses:
        os.environ.update(SOTD_HOME=home, SOTD_BACKEND="native", SOTD_TIMEOUT="60")
        os.environ.update(SOTD_COMPILER="true", SOTD_STRICT="0")  # No kernel is wanted.
        warnings.simplefilter("ignore", sotd.DaemonWarning)
        for (function, arguments, keywords), varies in itertools.product(calls, (False, True)):
            if varies and not isinstance(arguments[0], paddle.Tensor):
                continue
            spec = [paddle.static.InputSpec([None, *arguments[0].shape[1:]])] if varies else None
            with worker.recorded_translations() as conversations:
                sotd.to_static(function, spec)(*arguments, **keywords)
            recordings = [b"".join(field(1, part) for part in parts) for parts in conversations]
            yield from recordings
            cli.main(["cache", "export", f"{home}/export"])
            with open(f"{home}/export", "rb") as file:
                entries = [CacheEntry.FromString(entry) for entry in archive.read(file)]
            client = TranslateRequest.FromString(conversations[0][0]).start.client
            for entry in entries:
                if entry.shelf == "graph":
                    request = CompileRequest(client=client, graph=entry.value)
                    yield field(2, request.SerializeToString())
                elif entry.shelf in ("frame", "variant"):
                    yield field(3, entry.SerializeToString()) + field(4, b"word") + recordings[0]
            cli.main(["cache", "clear"])
        cli.main(["stop"])


if __name__ == "__main__":
    if sys.argv[1] == "code_objects":
        print(*(code.hex() for code in code_objects()))
    else:
        for seed in {"decoder": decoder, "store": store, "handlers": handlers}[sys.argv[1]]():
            Path(sys.argv[2], hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
