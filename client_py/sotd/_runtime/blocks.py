"""Keeps the block that is given to `recompute` captured, in its first run and in its second."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.options import Options
from sotd._values import digests

# Blocks are often closures that are made anew in each call, so they go by their code or class.
_captured: weakref.WeakKeyDictionary[Any, dict[Options, Callable[..., Any]]]
_captured = weakref.WeakKeyDictionary()


def _call(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return block(*args, **kwargs)


class _Block:
    def __init__(self, block: Any, options: Options) -> None:
        from sotd._capture.static_function import StaticFunction

        known = _captured.setdefault(digests.code_of(block) or type(block), {})
        if options not in known:
            known[options] = captured = StaticFunction(_call, options)
            code = digests.code_of(block)
            captured.__qualname__ = f"recomputed {code.co_name if code else type(block).__name__}"
        self._block, self._dispatcher = block, known[options]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._dispatcher(self._block, *args, **kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        is_layer = isinstance(self._block, sys.modules["paddle"].nn.Layer)
        return inspect.signature(self._block.forward if is_layer else self._block)


def capturing(callee: Any, options: Options) -> Any:
    """What a script calls instead of `recompute`. Any other callee stays as it is."""
    fleet = sys.modules["paddle.distributed.fleet"]
    if callee is not fleet.utils.recompute and callee is not fleet.recompute:
        return callee

    def recompute(*args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):
            args = (_Block(args[0], options), *args[1:])
        return callee(*args, **kwargs)

    return recompute


def bind_options(script: CodeType, options: Options) -> CodeType:
    """Scripts are shared, so they call `capturing` without the options of the function."""
    bound = functools.partial(capturing, options=dataclasses.replace(options, input_spec=None))
    return script.replace(co_consts=tuple(bound if c is capturing else c for c in script.co_consts))
