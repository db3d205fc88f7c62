"""Tells the job's own exceptions from sotd's failures.

A signal handler may raise anything, in any of sotd's frames: that is how jobs time out and hear of
preemption. Whatever absorbs errors must let those go on, as it does a KeyboardInterrupt.
"""

import inspect
import itertools
import traceback
from types import FrameType, TracebackType

from sotd._builtins import __builtins__  # noqa: F401


def includes_handler(frames: TracebackType | None) -> bool:
    return any(_is_handler(frame) for frame, _ in traceback.walk_tb(frames))


def pass_on(error: BaseException) -> None:
    """Raises the error again, if a signal handler raised it."""
    if includes_handler(error.__traceback__):
        raise error


def _is_handler(frame: FrameType) -> bool:
    """A handler is given a number and its caller's frame. It may no longer be installed."""
    # A snapshot of sotd's locals would hold the error, in a cycle that keeps their tensors alive.
    if str(frame.f_globals.get("__name__")).startswith("sotd."):
        return False
    code, variables = frame.f_code, frame.f_locals
    arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & inspect.CO_VARARGS:
        rest = variables.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        arguments += rest if type(rest) is tuple else ()
    return any(
        type(number) is int and given is not None and given is frame.f_back
        for number, given in itertools.pairwise(arguments)
    )
