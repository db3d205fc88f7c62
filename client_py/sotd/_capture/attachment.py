"""Tells the native module of Paddle. Importing this module imports Paddle."""

import functools

import paddle
from paddle.jit.dy2static import program_translator

from sotd import _native


@functools.cache
def attach() -> None:
    _native.attach_paddle(
        paddle.nn.Layer,
        paddle.base.core.eager.Tensor,
        (vars(program_translator.ProgramTranslator()), "enable_to_static"),
        (vars(paddle.profiler.utils), "_is_profiler_used"),
    )
