"""Gives a backward with `create_graph` a compiled form. Start reading at `nodes.py`."""

from sotd._backends.derivatives.nodes import derive, reset

__all__ = ["derive", "reset"]
