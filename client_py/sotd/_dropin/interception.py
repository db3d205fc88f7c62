"""Puts interceptors in the classes of Layers and optimizers. This module imports Paddle."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import paddle

from sotd import _native
from sotd._capture import attachment, optimizers
from sotd._capture.unmarked import trial  # noqa: F401  Or a Layer's second call would import it.


def intercept() -> None:
    attachment.attach()
    _intercept_method(paddle.nn.Layer, "__call__")
    root = paddle.optimizer.Optimizer

    def intercept_subclass(kind: type, /, **options: Any) -> None:
        super(root, kind).__init_subclass__(**options)
        _intercept_optimizer(kind)

    _intercept_optimizer(root)
    root.__init_subclass__ = classmethod(intercept_subclass)


def _intercept_optimizer(kind: type) -> None:
    for name in optimizers.METHODS:
        _intercept_method(kind, name)
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        _intercept_optimizer(subclass)


def _intercept_method(kind: type, name: str) -> None:
    if type(method := vars(kind).get(name)) is FunctionType:
        type.__setattr__(kind, name, _native.Interceptor(method))
