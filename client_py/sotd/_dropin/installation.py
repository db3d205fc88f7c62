"""Puts sotd in the place of Paddle SOT."""

from __future__ import annotations

import functools
import sys
from types import CodeType
from typing import Any

from sotd import _settings
from sotd._capture import static_function
from sotd._capture.options import Options, parse_options
from sotd._capture.own_state import table_of
from sotd._capture.variant_table import VariantTable
from sotd._dropin import imports


def install() -> None:
    """Sends `paddle.jit.to_static` in SOT mode, and `symbolic_translate`, to sotd.

    It may come before or after `import paddle`. Under SOTD_DISABLE=1 it does nothing.
    """
    _settings.check()
    if not _settings.disabled():
        _install_once()


@functools.cache
def _install_once() -> None:
    if folder := _settings.file("SOTD_EXPLAIN_FOLDER"):  # `sotd explain` sets it.
        from sotd import _explain

        _explain.report_at_exit(folder)
    imports.when_imported("paddle", _replace_static_function)
    imports.when_imported("paddle.jit.sot", _replace_symbolic_translate)


def _replace_static_function() -> None:
    """`to_static` itself stays, so Paddle still chooses the mode, under any name it was given."""
    api: Any = sys.modules["paddle.jit.api"]
    paddles = api.SymbolicStaticFunction

    class StandIn(type):
        def __call__(cls, function: Any, input_spec: Any = None, **options: Any) -> Any:
            if options.get("property"):
                return paddles(function, input_spec, **options)
            parsed = parse_options(input_spec, options["build_strategy"], options["backend"])
            return static_function.capture(function, parsed)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, paddles)

    api.SymbolicStaticFunction = StandIn("SymbolicStaticFunction", (), {})


def _replace_symbolic_translate() -> None:
    for name in "paddle.jit.sot", "paddle.jit.sot.translate":
        vars(sys.modules[name])["symbolic_translate"] = _symbolic_translate


def _symbolic_translate(fn: Any, **options: Any) -> Any:
    parsed = parse_options(None, options.get("build_strategy"), options.get("backend", "auto"))
    captured = static_function.capture(fn, parsed)
    table = table_of(captured)
    if table.code is None:
        return captured
    # Paddle keeps its translations by code, so its callers may translate anew for every call.
    shared = _table_for(table.name, table.code, id(table.code), parsed)
    return static_function.capture(fn, parsed, shared)


@functools.lru_cache(maxsize=1024)
def _table_for(name: str, code: CodeType, _id: int, options: Options) -> VariantTable:
    return static_function.new_table(name, code, options)
