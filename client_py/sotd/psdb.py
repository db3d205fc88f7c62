"""Marks for finding out what a capture does. Outside a capture they change nothing."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

NO_BREAKGRAPH_CODES: set[CodeType] = set()
NO_FALLBACK_CODES: set[CodeType] = set()


def breakgraph() -> None:
    """Ends the graph here."""


def fallback(recursive: bool = False) -> None:
    """Leaves the call to the interpreter, from its start or its latest break, with its callees."""


def in_sot() -> bool:
    """True where the call is simulated, and False where the interpreter runs it."""
    return False


def print(*values: Any, **options: Any) -> None:
    """Prints after a tag that tells whether this line was captured."""
    builtins.print("[captured]" if in_sot() else "[interpreted]", *values, **options)


def breakpoint() -> None:
    """Enters `pdb` in the caller's frame."""
    import pdb

    pdb.Pdb().set_trace(sys._getframe(1))


def assert_true(condition: object) -> None:
    """Unlike `assert`, it also holds under `python -O`."""
    if not condition:
        raise AssertionError("psdb.assert_true was given a false value")


def check_no_breakgraph(function: _Function) -> _Function:
    """Makes a break in `function`, or in what it calls, raise GraphBreakError."""
    NO_BREAKGRAPH_CODES.add(function.__code__)
    return function


def check_no_fallback(function: _Function) -> _Function:
    """Makes a fallback in `function`, or in what it calls, raise FallbackError."""
    NO_FALLBACK_CODES.add(function.__code__)
    return function
