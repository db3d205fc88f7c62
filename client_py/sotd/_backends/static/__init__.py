"""The `paddle` back end: graphs compiled by `paddle.jit.to_static`. Importing it imports Paddle."""

from sotd._backends.static.graph import StaticGraph, graph_for, reset

__all__ = ["StaticGraph", "graph_for", "reset"]
