"""Asks the daemon what is in a graph."""

from __future__ import annotations

from sotd._backends import identity
from sotd._daemon import dial
from sotd._daemon.errors import Refused
from sotd.v1.inspection_pb2 import Inspection
from sotd.v1.service_pb2 import CompileRequest


def inspect_graph(
    digest: bytes, backend: str = "replay", precision: str = "float32", passes: bool = False
) -> Inspection:
    """With the source of the kernels, if `backend` compiles any. Raises DaemonError."""
    request = CompileRequest(
        client=identity.describe_client(backend, precision),
        graph_digest=digest,
        wants_passes=passes,
    )
    replies = dial.converse(
        "Inspect", Inspection, lambda call: list(call.finish(request.SerializeToString()))
    )
    if not replies:
        raise Refused("the daemon did not describe the graph")
    return replies[-1]
