"""Keeps the block that is given to `recompute` captured, in its first run and in its second."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401

# Gives the captured function for a block. That takes the block, and then the block's arguments.
CaptureBlock = Callable[[Any], Callable[..., Any]]


class _Block:
    def __init__(self, block: Any, capture: CaptureBlock) -> None:
        self._block, self._dispatcher = block, capture(block)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._dispatcher(self._block, *args, **kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        is_layer = isinstance(self._block, sys.modules["paddle"].nn.Layer)
        return inspect.signature(self._block.forward if is_layer else self._block)


def capturing(callee: Any, capture: CaptureBlock) -> Any:
    """What a script calls instead of `recompute`. Any other callee stays as it is."""
    fleet = sys.modules["paddle.distributed.fleet"]
    if callee is not fleet.utils.recompute and callee is not fleet.recompute:
        return callee

    def recompute(*args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):
            args = (_Block(args[0], capture), *args[1:])
        return callee(*args, **kwargs)

    return recompute


def bind_capture(script: CodeType, capture: CaptureBlock) -> CodeType:
    """Scripts are shared, so they call `capturing` without saying how to capture."""
    bound = functools.partial(capturing, capture=capture)
    return script.replace(co_consts=tuple(bound if c is capturing else c for c in script.co_consts))
