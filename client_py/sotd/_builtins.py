"""Python's built-ins, as they were when sotd was imported.

A program may replace one, even in the middle of a captured call. The modules that finish such a
call import `__builtins__` from here, which makes their functions go on using the originals.
"""

import builtins
from types import BuiltinFunctionType

__all__ = ["__builtins__", "replaced"]

__builtins__ = _ORIGINALS = dict(vars(builtins))  # type: ignore[assignment]

# Programs and tools replace these for good, and no translation rests on what they return.
_HARMLESS = {"print", "input", "breakpoint", "_", "__import__", "abs", "round", "pow", "divmod"}
_WATCHED = {
    name: value
    for name, value in _ORIGINALS.items()
    if isinstance(value, type | BuiltinFunctionType) and name not in _HARMLESS
}


def replaced() -> list[str]:
    """Those that are no longer the originals. Python's library and gRPC would call them."""
    current = vars(builtins).get
    return [name for name, value in _WATCHED.items() if current(name) is not value]
