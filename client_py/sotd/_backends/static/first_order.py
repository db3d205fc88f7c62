"""Refuses a second derivative through a program, whose gradients Paddle takes for constants."""

from __future__ import annotations

from typing import Any

import paddle


def guarded(result: Any) -> Any:
    """A view of a program's result, through which a backward with `create_graph=True` raises.

    A hook is not told of `create_graph`, but the view's backward then gives its gradient a history.
    """
    if result.stop_gradient:
        return result
    result.register_hook(_refuse_history)
    tracer = paddle.base.framework._dygraph_tracer()
    level, tracer._amp_level = tracer._amp_level, paddle.base.core.AmpLevel.O0
    try:  # Mixed precision would convert it.
        return paddle._C_ops.reshape(result, result.shape)
    finally:
        tracer._amp_level = level


def _refuse_history(gradient: Any) -> None:
    if gradient is not None and not gradient.is_leaf:
        raise RuntimeError(
            "sotd: the backward of a static program cannot be differentiated. For higher-order "
            'gradients, set SOTD_BACKEND=replay, or pass backend="replay" to sotd.to_static.'
        )
