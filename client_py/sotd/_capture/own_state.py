"""How sotd reads its own state of a captured function, whose attributes are the plain one's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.variant_table import VariantTable


def plain_of(captured: Any) -> Callable[..., Any]:
    function: Callable[..., Any] = object.__getattribute__(captured, "_function")
    return function


def table_of(captured: Any) -> VariantTable:
    table: VariantTable = object.__getattribute__(captured, "_table")
    return table
