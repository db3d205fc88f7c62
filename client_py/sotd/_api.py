"""The functions of package `sotd`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from sotd import _daemon, _native, _settings
from sotd._backends import derivatives, graphs, host
from sotd._capture import optimizers, static_function, translation, variant_table
from sotd._capture.options import Options, parse_options
from sotd._telemetry import counting

_Target = TypeVar("_Target")

_PADDLES_OPTIONS = frozenset({"full_graph", "property"})
# `training` picks one of Paddle's two programs. Here the grad mode of each call does that.
_OPTIONS = _PADDLES_OPTIONS | {"allow_breaks", "precision", "training"}


@overload
def to_static(
    function: None = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "auto",
    **options: Any,
) -> Callable[[_Target], _Target]: ...
@overload
def to_static(
    function: _Target,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "auto",
    **options: Any,
) -> _Target: ...
def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "auto",
    **options: Any,
) -> Any:
    """Captures a function, a method, a Layer or an optimizer.

    The last two are changed in place, and returned.

    With `allow_breaks=False`, a break raises GraphBreakError. `full_graph=True` and `property=True`
    are left to Paddle. `input_spec` is never enforced on a call; `paddle.jit.save` exports with it.
    `precision="bfloat16"` lets compiled products round their operands, on a CPU that gains from it.
    """
    if unknown := sorted(options.keys() - _OPTIONS):
        raise TypeError(f"to_static() has no option {unknown[0]!r}")
    _settings.check()
    ours = {name: options[name] for name in options.keys() & {"allow_breaks", "precision"}}
    parsed = parse_options(input_spec, build_strategy, backend, **ours)

    def decorate(target: Any) -> Any:
        if _settings.disabled() or not host.serves_paddle():
            return target
        is_paddles = options.get("property") or _is_ast_mode(options.get("full_graph"))
        if is_paddles and not optimizers.is_optimizer(target):
            import paddle

            paddles = {name: options[name] for name in options.keys() & _PADDLES_OPTIONS}
            return paddle.jit.to_static(
                target, input_spec, build_strategy, parsed.compiler, **paddles
            )
        return _capture_any(target, parsed)

    return decorate if function is None else decorate(function)


def freeze(
    layer: _Target, *, backend: str = "auto", allow_breaks: bool = True, precision: str = "float32"
) -> _Target:
    """A captured copy of a Layer for inference, with the same call and methods.

    Its weights are its own, so whatever follows from them alone is computed only once. The options
    are those of `to_static`.
    """
    paddle = sys.modules.get("paddle")
    if paddle is None or not isinstance(layer, paddle.nn.Layer):
        raise TypeError(f"freeze() takes a paddle.nn.Layer, not {type(layer).__name__}")
    _settings.check()
    options = parse_options(None, None, backend, allow_breaks, precision)
    from sotd._capture import frozen

    return cast(_Target, frozen.freeze(layer, options))


def _is_ast_mode(full_graph: bool | None) -> bool:
    if "paddle" not in sys.modules:
        return bool(full_graph)
    from sotd._capture import jit

    return bool(jit.is_ast_mode(full_graph))


def _capture_any(target: Any, options: Options) -> Any:
    paddle = sys.modules.get("paddle")
    if paddle is not None and isinstance(target, paddle.nn.Layer):
        from sotd._capture import frozen  # It needs Paddle.

        if not frozen.is_frozen(target):  # That has options of its own.
            target.forward = static_function.capture(target.forward, options)
        return target
    if optimizers.is_optimizer(target):
        for name in optimizers.METHODS:
            if method := getattr(target, name, None):
                setattr(target, name, static_function.capture(method, options))
        return target
    if isinstance(target, classmethod | staticmethod):
        return type(target)(_capture_any(target.__func__, options))
    return static_function.capture(target, options)


def symbolic_translate(fn: _Target, **options: Any) -> _Target:
    """`to_static`, under the name that Paddle SOT uses."""
    return to_static(fn, **options)


def wait(timeout: float | None = None) -> bool:
    """Blocks until the compilations that this process asked for are installed. Tells if all are."""
    return graphs.wait(timeout)


def reset() -> None:
    """Drops this process's variants and zeroes its counters. The daemon keeps its entries."""
    variant_table.reset()
    _native.forget_sites()
    if static := sys.modules.get("sotd._backends.static"):
        static.reset()
    derivatives.reset()
    graphs.reset()
    translation.reset()
    _daemon.reset()
    counting.reset()
    _native.release_memory()


def stats() -> counting.Stats:
    """A snapshot of this process's counters."""
    return counting.snapshot()
