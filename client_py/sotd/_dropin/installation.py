"""Puts sotd in the place of Paddle SOT. The rest of sotd is imported once there is a use for it."""

from __future__ import annotations

import functools
import sys
from typing import Any

from sotd import _settings, _versions
from sotd._dropin import imports


def install() -> None:
    """Sends `paddle.jit.to_static` in SOT mode, and `symbolic_translate`, to sotd.

    Unless SOTD_CAPTURE=marked, it also captures optimizers, and the outermost Layer calls that
    repeat. It may come before or after `import paddle`. Under SOTD_DISABLE=1 it does nothing.
    """
    _settings.check()
    if not _settings.disabled():
        _install_once()


@functools.cache
def _install_once() -> None:
    if folder := _settings.file("SOTD_EXPLAIN_FOLDER"):  # `sotd explain` sets it.
        from sotd import _explain

        _explain.report_at_exit(folder)
    imports.when_imported("paddle", _replace_sot)


def _replace_sot() -> None:
    if not _versions.is_tested():
        from sotd._backends import host

        if not host.serves_paddle():
            return
    _replace_static_function()
    imports.when_imported("paddle.jit.sot", _replace_symbolic_translate)
    if _settings.capture() == "all":
        from sotd._dropin import interception

        interception.intercept()


def _replace_static_function() -> None:
    """`to_static` itself stays, so Paddle still chooses the mode, under any name it was given."""
    api: Any = sys.modules["paddle.jit.api"]
    paddles = api.SymbolicStaticFunction

    class StandIn(type):
        def __call__(cls, function: Any, input_spec: Any = None, **options: Any) -> Any:
            if options.get("property"):
                return paddles(function, input_spec, **options)
            from sotd._dropin import replacements

            return replacements.static_function_of(function, input_spec, options)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, paddles)

    api.SymbolicStaticFunction = StandIn("SymbolicStaticFunction", (), {})


def _replace_symbolic_translate() -> None:
    for name in "paddle.jit.sot", "paddle.jit.sot.translate":
        vars(sys.modules[name])["symbolic_translate"] = _symbolic_translate


def _symbolic_translate(fn: Any, **options: Any) -> Any:
    from sotd._dropin import replacements

    return replacements.symbolic_translate(fn, options)
