"""How this process describes itself to the daemon, which picks variants and plans by that."""

import importlib.util
import sys
from pathlib import Path

from sotd import _native, _versions
from sotd._backends import host
from sotd._daemon import fingerprints
from sotd._daemon.errors import Incompatible
from sotd.v1 import service_pb2

_BACKENDS = {
    "auto": service_pb2.BACKEND_AUTO,
    "native": service_pb2.BACKEND_NATIVE,
    "replay": service_pb2.BACKEND_REPLAY,
}
# Now, since an upgrade may replace the files under a running job.
_BUILD = fingerprints.digest_of_client(Path(_native.__file__))


def describe_client(backend: str, precision: str = "float32") -> service_pb2.Client:
    client = service_pb2.Client(protocol=service_pb2.PROTOCOL_CURRENT, backend=_BACKENDS[backend])
    client.build = _BUILD
    client.environment.python_magic = int.from_bytes(importlib.util.MAGIC_NUMBER[:2], "little")
    client.environment.python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if (paddle := sys.modules.get("paddle")) is not None:
        if not _versions.is_tested() and not host.target(may_warn=False).has_autograd_shim:
            raise Incompatible(host.describe_unserved())  # It was imported after the marking.
        client.environment.paddle_version = f"{paddle.__version__} {paddle.version.commit}"
        if backend != "replay":
            client.target.CopyFrom(host.target())
            if precision == "bfloat16":
                client.target.bfloat16 = host.bfloat16()
    return client
