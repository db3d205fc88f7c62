"""Resume code from the daemon, bound to the frames of this process."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from types import CodeType

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import constants
from sotd.v1.resume_pb2 import ResumeCode

# Resume code, which values are its closure, and its shortcuts.
_Resumption = tuple[CodeType, tuple[int, ...], tuple[bytes, ...]]
_Built = tuple[weakref.ref[CodeType], dict[bytes, _Resumption]]  # The original code's, by point.

_received: dict[bytes, bytes] = {}
built: dict[int, _Built] = {}  # By the id of the original code. The native module reads it.


def receive(resume_code: Iterable[ResumeCode]) -> None:
    for message in resume_code:
        _received[message.point] = message.SerializeToString()


def resumption_at(point: bytes, code: CodeType) -> _Resumption:
    _, by_point = built.get(id(code)) or _watch(code)
    return by_point.setdefault(point, _build(point, code))


def _watch(code: CodeType) -> _Built:
    key, forget = id(code), built.pop
    return built.setdefault(key, (weakref.ref(code, lambda _: forget(key, None)), {}))


def _build(point: bytes, code: CodeType) -> _Resumption:
    message = ResumeCode.FromString(_received[point])
    resume_code = constants.build_code(message.code, code)
    return resume_code, tuple(message.closure), tuple(message.shortcuts)
