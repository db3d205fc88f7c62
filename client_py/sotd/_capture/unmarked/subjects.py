"""What is read of a Layer or an optimizer before its calls are captured."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator, StaticFunction

from sotd import _native
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.frozen import is_frozen


def name_of(method: Callable[..., Any], subject: Any) -> str:
    return f"{type(subject).__qualname__}.{method.__name__}"


def is_layer(subject: Any) -> bool:
    return issubclass(type(subject), paddle.nn.Layer)


def is_eager() -> bool:
    """Not so in static mode, nor while Paddle's AST mode converts a function."""
    return paddle.in_dynamic_mode() and not paddle.base.dygraph.base.in_to_static_mode()


def obstacle(subject: Any, is_loop: bool) -> str:
    """Why its calls should be left as they are, or "". A loop is more than what it calls."""
    if paddle.io.get_worker_info() is not None:
        return "it runs in a DataLoader's worker"
    if not is_layer(subject) or not ProgramTranslator().enable_to_static:
        return ""
    if _is_marked(subject):
        is_ours = issubclass(type(forward_of(subject)), _native.Dispatcher)
        return "" if is_loop and is_ours else "it is marked"
    # Its graph would hold those that are marked, so they would be translated and compiled twice.
    marked, total = _count_parameters(subject)
    return "most of it is marked" if 2 * marked > total else ""


def _members(layer: Any) -> dict[str, Any]:
    return _native.instance_dict(layer) or {}


def forward_of(layer: Any) -> Any:
    return _members(layer).get("forward", getattr(type(layer), "forward", None))


def _is_marked(layer: Any) -> bool:
    kind = type(forward_of(layer))
    return is_frozen(layer) or issubclass(kind, StaticFunction | _native.Dispatcher)


def _count_parameters(root: Any) -> tuple[int, int]:
    """Of the tensors under marked sublayers, and of all."""
    marked = total = 0
    pending, seen = [(root, False)], set[int]()
    while pending:
        layer, is_inside = pending.pop()
        if is_layer(layer) and id(layer) not in seen:
            seen.add(id(layer))
            members, is_inside = _members(layer), is_inside or _is_marked(layer)
            count = len(members.get("_parameters", ()))
            marked, total = marked + count * is_inside, total + count
            pending += [(each, is_inside) for each in members.get("_sub_layers", {}).values()]
    return marked, total
