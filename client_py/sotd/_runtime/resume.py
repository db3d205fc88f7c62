"""Resume code from the daemon, bound to the frames of this process."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import constants
from sotd.v1.resume_pb2 import ResumeCode

_received: dict[bytes, bytes] = {}
# By the id of the original code, and then by point: the code, and the values of its closure.
_built: dict[int, tuple[weakref.ref[CodeType], dict[bytes, tuple[CodeType, tuple[int, ...]]]]] = {}


def receive(resume_code: Iterable[ResumeCode]) -> None:
    for message in resume_code:
        _received[message.point] = message.SerializeToString()


def function_for(
    point: bytes, original: FunctionType, code: CodeType, values: list[Any]
) -> FunctionType:
    """The function that, given `values`, rebuilds a frame of `original` at `point`."""
    key = id(code)
    if key not in _built:
        forget = _built.pop
        _built[key] = weakref.ref(code, lambda _: forget(key, None)), {}
    built = _built[key][1]
    if point not in built:
        message = ResumeCode.FromString(_received[point])
        built[point] = constants.build_code(message.code, code), tuple(message.closure)
    resume_code, closure = built[point]
    cells = tuple([values[index] for index in closure])
    return FunctionType(resume_code, original.__globals__, None, None, cells)
