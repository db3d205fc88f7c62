"""Measures the daemon: hits a second, latency, memory, start-up, and growth with a model's size.

Each call takes a thread with 64 MiB of stack, so the 256 clients fail under a usual `ulimit -v`.
"""

import hashlib
import multiprocessing
import os
import re
import selectors
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import sotd
from sotd._daemon import control, dial, local, wire
from sotd.v1 import service_pb2, translation_pb2
from tests.benchmarks import figures
from tests.local_daemon import worker

SECONDS = 5
MEMORY_MB = 256
STORED_ENTRIES = 100_000


def first_call(blocks):
    """Trains resnet18, or so many of its blocks, for one step. Runs in a process of its own."""
    import paddle
    from paddle.vision.models import resnet

    if blocks is None:
        model, x = resnet.resnet18(), paddle.rand([2, 3, 64, 64])
    else:
        model = paddle.nn.Sequential(*(resnet.BasicBlock(16, 16) for _ in range(blocks)))
        x = paddle.rand([2, 16, 8, 8])
    model(x)
    model = sotd.to_static(model)
    with worker.recorded_translations() as conversations:
        started = time.perf_counter()
        model(x)
        returned = time.perf_counter()
    sotd.wait()
    return {
        "start": conversations[0][0],
        "call": returned - started,
        "compile": time.perf_counter() - returned,
        "stats": sotd.stats(),
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def call(socket, method, reply_type):
    return dial.call(socket, method, reply_type, 600)


class Client:
    """A worker that takes the first offer. Like a real one it connects anew for each miss, but it
    sends recorded bytes and only counts those that come back, to leave the cores to the daemon."""

    buffer = memoryview(bytearray(1 << 20))

    def __init__(self, socket, request, reply_size):
        self.started = time.perf_counter()
        self.connection = local.connect(socket)
        self.connection.sendall(request)
        self.missing, self.header, self.payload = reply_size, b"", 0

    def has_reply(self):
        data = self.buffer[: self.connection.recv_into(self.buffer)]
        assert data, "the daemon hung up"
        while data:
            if self.payload == 0:
                taken = 9 - len(self.header)
                self.header, data = self.header + data[:taken], data[taken:]
                if len(self.header) < 9:
                    break
                self.payload = int.from_bytes(self.header[:3], "big")
                self.is_data, self.header = self.header[3] == 0, b""
            taken = min(self.payload, len(data))
            self.payload, data = self.payload - taken, data[taken:]
            self.missing -= taken if self.is_data else 0
        return self.missing <= 0


def record_request(socket, start):
    """The bytes that a worker sends for a hit, and the offer that it gets."""
    spy = mock.patch.object(wire.Wire, "send", autospec=True, side_effect=wire.Wire.send)
    with spy as send, call(socket, "Translate", service_pb2.TranslateReply) as stream:
        stream.send(start)
        request = b"".join(sent.args[1] for sent in send.call_args_list)
        return request, next(reply for reply in stream.replies() if reply.HasField("offer"))


def load(socket, request, reply, clients):
    """The latency of each hit, with so many clients that each asks again at once."""
    latencies, end = [], time.perf_counter() + SECONDS
    with selectors.DefaultSelector() as selector:

        def add():
            client = Client(socket, request, 5 + reply.ByteSize())
            selector.register(client.connection, selectors.EVENT_READ, client)

        for _ in range(clients):
            add()
        while selector.get_map():
            for key, _ in selector.select():
                if key.data.has_reply():
                    selector.unregister(key.fileobj)
                    key.fileobj.close()
                    if (now := time.perf_counter()) < end:
                        latencies.append(now - key.data.started)
                        add()
    return latencies


def keep_compiling(socket, start, reply, done):
    """Has the graph compiled again and again: each other target is another entry."""
    request = service_pb2.CompileRequest(
        client=service_pb2.TranslateRequest.FromString(start).start.client,
        graph_digest=translation_pb2.Variant.FromString(
            reply.offer.bundles[0].variant
        ).graph_digest,
    )
    unknown_field = b"\xf8\x07\x01"
    while not done.is_set():
        request.client.target.MergeFromString(unknown_field)
        with call(socket, "Compile", service_pb2.CompileReply) as stream:
            list(stream.finish(request.SerializeToString()))


def fill(socket):
    def digest(data):
        return hashlib.sha256(data).digest()

    with call(socket, "ImportCache", service_pb2.CacheReport) as stream:
        for number in range(STORED_ENTRIES):
            key, value = digest(struct.pack("I", number)), os.urandom(3000)
            checksum = digest(digest(b"code") + digest(key) + digest(value))
            entry = service_pb2.CacheEntry(shelf="code", key=key, value=value, checksum=checksum)
            stream.send(entry.SerializeToString())
        (report,) = stream.finish()
    assert report.entries == STORED_ENTRIES


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stored_bytes(socket):
    return sum(cache.bytes for cache in control.stats(socket).caches.values())


def measure_growth(socket):
    in_new_process(first_call, 1)  # So that both sizes find Paddle's own code uploaded.
    rows = []
    for blocks in (8, 80):
        before = stored_bytes(socket)
        cold, warm = (in_new_process(first_call, blocks) for _ in range(2))
        assert warm["stats"].translations == 0
        counts = cold["stats"].captured_ops, cold["stats"].round_trips
        times = (f"{seconds:.2f} s" for seconds in (cold["call"], cold["compile"], warm["call"]))
        rows.append([blocks, *counts, *times, f"{(stored_bytes(socket) - before) / 1e6:.1f} MB"])
    header = "Blocks", "Ops", "Round trips", "Cold call", "Compilation", "Warm call", "Stored"
    return figures.table(header, rows)


def measure_hits(socket, start):
    request, reply = record_request(socket, start)
    before = control.stats(socket)
    cpu_before = cpu_seconds(before.pid)
    hits = len(load(socket, request, reply, 256))
    cpu = (cpu_seconds(before.pid) - cpu_before) / hits
    yield (
        f"Hits a second on an entry of {reply.ByteSize() // 1000} kB, with 256 clients",
        f"{hits / SECONDS:,.0f}",
    )
    yield "The daemon's CPU time for each of them", f"{cpu * 1000:.2f} ms"

    done = threading.Event()
    compiling = threading.Thread(target=keep_compiling, args=(socket, start, reply, done))
    compiling.start()
    percentiles = statistics.quantiles(load(socket, request, reply, 16), n=100)
    done.set()
    compiling.join()
    after = control.stats(socket)
    assert after.compilations > before.compilations
    assert after.translations == before.translations
    yield (
        "Median latency of a hit, with 16 clients, during compilations",
        f"{percentiles[49] * 1000:.1f} ms",
    )
    yield "The 99th percentile of that latency", f"{percentiles[98] * 1000:.1f} ms"
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{after.pid}/status").read_text())[1]
    yield f"Peak resident memory, with `--memory_mb {MEMORY_MB}` filled", f"{int(peak) >> 10} MiB"


def measure_start(home, socket, start):
    control.stop(socket)
    started = time.perf_counter()
    local.await_launch(local.launch(home, socket), 60)
    record_request(socket, start)
    seconds = time.perf_counter() - started
    yield (
        f"From launch to the first hit, with {STORED_ENTRIES:,} entries",
        f"{seconds * 1000:.0f} ms",
    )


def main():
    options = figures.argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.environ.pop("SOTD_ADDRESS", None)
        os.environ.update(
            SOTD_HOME=folder, SOTD_STRICT="1", SOTD_TIMEOUT="60", SOTD_MEMORY_MB=str(MEMORY_MB)
        )
        socket = local.choose_socket(home)
        local.await_launch(local.launch(home, socket), 60)
        try:
            growth = measure_growth(socket)
            control.stop(socket)
            start = in_new_process(first_call, None)["start"]
            fill(socket)
            rows = [*measure_hits(socket, start), *measure_start(home, socket, start)]
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], stdout=subprocess.DEVNULL)
    blocks = [figures.table(["What", "Measured"], rows), growth]
    figures.publish(figures.Section("daemon", "./dev bench daemon", blocks), options.write)


if __name__ == "__main__":
    main()
