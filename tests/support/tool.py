"""Drives build/tools/bytecode_tool from any Python, even one that sotd was not built for."""

import atexit
import functools
import importlib.util
import os
import struct
import subprocess
import sys
import types

from tests.support import needs
from tests.support.pythons import ROOT

if "SOTD_TEST_PROTOBUF" in os.environ:
    sys.path.append(os.environ["SOTD_TEST_PROTOBUF"])
    # A bare package, since the real __init__ loads the native module.
    sys.modules["sotd"] = types.ModuleType("sotd")
    sys.modules["sotd"].__path__ = [str(ROOT / "client_py/sotd")]

from sotd._values import constants, naming
from sotd.v1.code_pb2 import Code
from sotd.v1.resume_pb2 import ResumeCode, ResumePoint

__all__ = [
    "RefusedError",
    "ResumePoint",
    "dump",
    "fingerprint",
    "reassemble",
    "resume_code",
    "stand_in",
]

_MAGIC = b"%d" % int.from_bytes(importlib.util.MAGIC_NUMBER[:2], "little")
_NUMBER = struct.Struct("I")


class RefusedError(Exception):
    """The library returned an error."""


@functools.cache
def _process():
    pipe = subprocess.PIPE
    process = subprocess.Popen([needs.tool("bytecode_tool")], stdin=pipe, stdout=pipe)
    atexit.register(process.communicate)
    return process


def _ask(command, code, *more):
    process = _process()
    fields = [command, _MAGIC, constants.serialize_code(code), *more]
    process.stdin.write(_NUMBER.pack(len(fields)))
    process.stdin.writelines(_NUMBER.pack(len(field)) + field for field in fields)
    process.stdin.flush()

    def number():
        return _NUMBER.unpack(process.stdout.read(_NUMBER.size))[0]

    status, *results = (process.stdout.read(number()) for _ in range(number()))
    if status != b"ok":
        raise RefusedError(f"{code.co_filename}: {status.decode()}")
    return results


def reassemble(code):
    """Decodes and assembles `code` and all the code nested in it."""
    return constants.build_code(Code.FromString(_ask(b"reassemble", code)[0]), code)


def dump(code):
    """The decoded instructions, each as a list of words without its index."""
    return [line.split()[1:] for line in _ask(b"dump", code)[0].decode().splitlines()]


def fingerprint(code):
    return _ask(b"fingerprint", code)[0].decode()


def resume_code(code, point):
    """For a serialized point: its code, the indices of its closure, successors and shortcuts."""
    resume, *successors = _ask(b"resume", code, point)
    message = ResumeCode.FromString(resume)
    assert message.point == point
    built = constants.build_code(message.code, code)
    return built, list(message.closure), successors, list(message.shortcuts)


def stand_in(name, value):
    """Makes `value` the object that generated code means by `name`."""
    naming._register(name, value)
