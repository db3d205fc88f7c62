"""The functions of package `sotd`."""

from __future__ import annotations

import functools
import sys
from typing import Any

from sotd import _capture, _counters, _daemon, _settings

# Paddle's own options. They tune its translator, and mean nothing to ours.
_IGNORED_OPTIONS = frozenset({"full_graph", "training", "property"})


def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "auto",
    **options: Any,
) -> Any:
    """Captures a function, a method or a Layer. A Layer is changed in place, and returned.

    With `allow_breaks=False`, a break raises GraphBreakError. `full_graph=True` and `property=True`
    are left to Paddle. Shapes are learnt from the calls, so `input_spec` is not needed.
    """
    if function is None:
        return functools.partial(
            to_static,
            input_spec=input_spec,
            build_strategy=build_strategy,
            backend=backend,
            **options,
        )
    allow_breaks = bool(options.pop("allow_breaks", True))
    if unknown := sorted(options.keys() - _IGNORED_OPTIONS):
        raise TypeError(f"to_static() has no option {unknown[0]!r}")
    if _settings.disabled():
        return function
    if options.get("full_graph") or options.get("property"):
        import paddle

        return paddle.jit.to_static(function, input_spec, build_strategy, **options)
    return _capture_any(function, _settings.backend(backend), allow_breaks)


def _capture_any(target: Any, backend: str, allow_breaks: bool) -> Any:
    paddle = sys.modules.get("paddle")
    if paddle is not None and isinstance(target, paddle.nn.Layer):
        target.forward = _capture_any(target.forward, backend, allow_breaks)
        return target
    if isinstance(target, classmethod | staticmethod):
        return type(target)(_capture_any(target.__func__, backend, allow_breaks))
    if isinstance(target, _capture.StaticFunction):
        target = target.function
    return _capture.StaticFunction(target, backend, allow_breaks)


def symbolic_translate(fn: Any, **options: Any) -> Any:
    """`to_static`, under the name that Paddle SOT uses."""
    return to_static(fn, **options)


def wait(timeout: float | None = None) -> bool:
    """Blocks until the compilations that this process asked for are installed. Tells if all are."""
    return _daemon.wait(timeout)


def reset() -> None:
    """Drops this process's variants and zeroes its counters. The daemon keeps its entries."""
    _capture.reset()
    _daemon.reset()
    _counters.reset()


def stats() -> _counters.Stats:
    """A snapshot of this process's counters."""
    return _counters.snapshot()
