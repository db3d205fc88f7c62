"""Keeps the block that is given to `recompute` captured, in its first run and in its second."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from sotd import _portable

# Gives the captured form of a function for a key. The function that broke provides it.
Capturer = Callable[[Any, Callable[..., Any]], Callable[..., Any]]


def _call(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return block(*args, **kwargs)


class _Block:
    """Blocks are often closures that are made anew in each call, so variants go by their code."""

    def __init__(self, block: Any, capturer: Capturer) -> None:
        self._block = block
        self._captured = capturer(_portable.code_of(block) or type(block), _call)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._captured(self._block, *args, **kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        is_layer = isinstance(self._block, sys.modules["paddle"].nn.Layer)
        return inspect.signature(self._block.forward if is_layer else self._block)


def capturing(recompute: Any, capturer: Capturer | None = None) -> Any:
    """What a script calls instead of `recompute`. Any other callee stays as it is."""
    if capturer is None or not _is_recompute(recompute):
        return recompute

    def with_captured_block(*args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):
            args = (_Block(args[0], capturer), *args[1:])
        return recompute(*args, **kwargs)

    return with_captured_block


def _is_recompute(callee: Any) -> bool:
    fleet = sys.modules["paddle.distributed.fleet"]
    return callee is fleet.utils.recompute or callee is fleet.recompute
