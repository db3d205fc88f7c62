"""Reading a `functools.partial`'s dict gives it one, and Python then no longer flattens it."""

from __future__ import annotations

import types
from typing import Any

from sotd import _native
from sotd.v1 import facts_pb2


def is_partial(value: Any) -> bool:
    """Also of a subclass, or of the class that a second import made. Runs no user code."""
    call = _native.read(facts_pb2.READ_LOOKUP, "__call__", None, type(value))
    return type(call) is types.WrapperDescriptorType and call.__qualname__ == "partial.__call__"
