"""What Paddle SOT's entry points give, once sotd is installed."""

from __future__ import annotations

import functools
from types import CodeType
from typing import Any

from sotd._capture import static_function
from sotd._capture.options import Options, parse_options
from sotd._capture.own_state import table_of
from sotd._capture.variant_table import VariantTable


def static_function_of(function: Any, input_spec: Any, options: dict[str, Any]) -> Any:
    parsed = parse_options(input_spec, options["build_strategy"], options["backend"])
    return static_function.capture(function, parsed)


def symbolic_translate(fn: Any, options: dict[str, Any]) -> Any:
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
