"""Measures a daemon on TLS: what a slow network costs a warm worker, and what a hit costs it."""

import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import paddle
from paddle.vision.models import resnet18

import sotd
from sotd._daemon import dial
from sotd.v1 import service_pb2
from tests.benchmarks import figures
from tests.benchmarks.daemon import cpu_seconds, in_new_process
from tests.conftest import Home
from tests.local_daemon import worker
from tests.remote_daemon.proxy import Proxy
from tests.remote_daemon.servers import Cluster

DELAY = 0.002
FIRST_CALLS = 15
HITS = 1000

model, images = resnet18(), paddle.rand([2, 3, 64, 64])


def first_call(address):
    """Runs in a child, which has the model but has captured nothing."""
    os.environ["SOTD_ADDRESS"] = address
    captured = sotd.to_static(model)
    with worker.recorded_translations() as conversations:
        started = time.perf_counter()
        captured(images)
        seconds = time.perf_counter() - started
    sotd.wait()
    return seconds, sotd.stats().translations, conversations[0][0]


def measure_delay(daemon):
    with Proxy(daemon.port, delay=0) as near, Proxy(daemon.port, DELAY) as far:
        times = {near: [], far: []}
        for _ in range(FIRST_CALLS):
            for proxy in times:
                seconds, translations, _ = in_new_process(first_call, proxy.address)
                assert translations == 0
                times[proxy].append(seconds * 1000)
    without, slowed = statistics.median(times[near]), statistics.median(times[far])
    yield "A warm first call", f"{without:.1f} ms"
    yield "Its round trips, at most", f"{far.round_trips / FIRST_CALLS:.1f}"
    yield (
        f"What it loses if each round trip takes {DELAY * 1000:g} ms more",
        f"{slowed - without:.1f} ms",
    )


def measure_hits(daemon, start):
    def take_offer(call):
        call.send(start)
        return next(reply for reply in call.replies() if reply.HasField("offer")).ByteSize()

    os.environ["SOTD_ADDRESS"] = daemon.address
    for name, prepare in (("a new", dial._close_kept), ("an open", lambda: None)):
        before = cpu_seconds(daemon.process.pid)
        for _ in range(HITS):
            prepare()
            size = dial.converse("Translate", service_pb2.TranslateReply, take_offer)
        cpu = (cpu_seconds(daemon.process.pid) - before) / HITS
        what = f"The daemon's CPU time for a hit of {size // 1000} kB, on {name} connection"
        yield what, f"{cpu * 1000:.1f} ms"


def main():
    options = figures.argument_parser(__doc__).parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Batch norm has one for every process.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Home(Path(folder, "home"), folder))
        try:
            daemon = cluster.daemon()
            os.environ.update(cluster.environment(SOTD_STRICT=1, SOTD_TIMEOUT=60))
            _, _, start = in_new_process(first_call, daemon.address)
            rows = [*measure_delay(daemon), *measure_hits(daemon, start)]
        finally:
            cluster.close()
    blocks = [figures.table(["What", "Measured"], rows)]
    figures.publish(figures.Section("cluster", "./dev bench cluster", blocks), options.write)


if __name__ == "__main__":
    main()
