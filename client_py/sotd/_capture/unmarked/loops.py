"""Finds the methods of Layers that call a Layer in a loop, on ever larger tensors.

Decoding is such a loop. It spends much of its time between the calls, so the method gets an
interceptor too.
"""

from __future__ import annotations

import collections
import dis
import gc
import inspect
import itertools
import math
import weakref
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import paddle

from sotd import _native
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.unmarked import subjects

_MOST_FRAMES = 4  # From the call up to its loop: helpers, and their decorators.
_MOST_PARTS = 200
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_intercepted: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


def is_loop(method: Callable[..., Any]) -> bool:
    return method in _intercepted


class Lookout:
    """Is shown a few calls in a row of one Layer, now and then."""

    def __init__(self) -> None:
        self._counts: collections.deque[int] = collections.deque(maxlen=_native.CALLS_SHOWN)

    def see(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if paddle.is_grad_enabled() or not subjects.is_eager():
            return
        self._counts.append(_count_elements(arguments))
        if len(self._counts) < _native.CALLS_SHOWN:
            return
        grows = all(a < b for a, b in itertools.pairwise(self._counts))
        self._counts.clear()
        if grows and (loop := _loop_around(caller)):
            _intercept(loop)


def _count_elements(arguments: tuple[Any, ...]) -> int:
    """Of the tensors that they hold, the nearest first. It runs none of the user's code."""
    count, parts = 0, list(arguments)
    for part in itertools.islice(parts, _MOST_PARTS):
        if type(part) is paddle.Tensor:
            count += math.prod(part.shape)
        elif not callable(part) and type(part) is not ModuleType:
            parts += gc.get_referents(part)[:_MOST_PARTS]
    return count


def _loop_around(frame: FrameType | None) -> CodeType | None:
    for _ in range(_MOST_FRAMES):
        if frame is None:
            break
        jumps = (each for each in dis.get_instructions(frame.f_code) if each.opcode in _JUMPS)
        if any(jump.argval <= frame.f_lasti < jump.offset for jump in jumps):
            return frame.f_code
        frame = frame.f_back
    return None


def _intercept(code: CodeType) -> None:
    """The class is found by the code, since reading a frame's variables would keep them alive."""
    if code.co_flags & _SUSPENDS or code.co_name == "forward" or code.co_name.startswith("__"):
        return
    for kind in _classes_of_layers():
        method = vars(kind).get(code.co_name)
        if type(method) is FunctionType and getattr(inspect.unwrap(method), "__code__", 0) is code:
            _intercepted.add(method)
            type.__setattr__(kind, code.co_name, _native.Interceptor(method))


def _classes_of_layers() -> list[type]:
    """With their mixins."""
    found, pending = dict[int, type](), [paddle.nn.Layer]
    while pending:
        kind = pending.pop()
        found.update((id(base), base) for base in kind.__mro__)
        pending += type.__subclasses__(kind)
    return list(found.values())
