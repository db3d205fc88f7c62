"""Code objects, by their digests."""

from __future__ import annotations

import contextlib
import hashlib
import weakref
from types import CodeType, FunctionType, MethodType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import constants

# By id, since code objects that compare equal may still differ in their lines.
_serialized: dict[int, tuple[weakref.ref[CodeType], bytes, bytes]] = {}


def serialized(code: CodeType) -> tuple[bytes, bytes]:
    """The code's digest and bytes."""
    key = id(code)
    entry = _serialized.get(key)
    if entry is None:
        data = constants.serialize_code(code)
        forget = _serialized.pop
        watch = weakref.ref(code, lambda _: forget(key, None))
        entry = _serialized[key] = (watch, hashlib.sha256(data).digest(), data)
    return entry[1:]


def digest_of(code: CodeType) -> bytes:
    if type(code) is not CodeType:
        raise TypeError("only code has a digest")
    return serialized(code)[0]


def code_of(callee: Any) -> CodeType | None:
    while type(callee) is MethodType:
        callee = callee.__func__
    return callee.__code__ if type(callee) is FunctionType else None


def digest_of_callee(callee: Any) -> bytes:
    """What has no portable code is filed under its type's name."""
    if code := code_of(callee):
        with contextlib.suppress(constants.NotConstantError):
            return digest_of(code)
    return hashlib.sha256(type(callee).__qualname__.encode()).digest()
