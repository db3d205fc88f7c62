"""How many more requests two Python threads serve than one, with one captured model.

Two processes show what the machine allows, since a host may put two virtual cores on one real core.
All take turns for long, and each figure comes from the best turn.
"""

from __future__ import annotations

import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from multiprocessing.sharedctypes import RawArray
from typing import Any

import paddle

import sotd
from tests.benchmarks import figures
from tests.benchmarks.processes import cold_caches
from tests.support.decoders import Decoder, Sizes

TURNS = 30
TURN_S = 0.3

Request = Callable[[], object]


def classifier(model: paddle.nn.Layer) -> Request:
    model.eval()
    model, image = sotd.to_static(model), paddle.randn([1, 3, 224, 224])
    return lambda: model(image)


def encoder() -> Request:
    model = paddle.nn.TransformerEncoder(paddle.nn.TransformerEncoderLayer(256, 8, 1024), 4)
    model.eval()
    model, tokens = sotd.to_static(model), paddle.randn([1, 32, 256])
    return lambda: model(tokens)


def decoder() -> Request:
    generate = sotd.to_static(Decoder(Sizes(4000, width=256, heads=8, layers=3)).generate)
    ids = paddle.randint(0, 4000, [1, 8])
    return lambda: generate(ids, 48)


WORKLOADS: dict[str, Callable[[], Request]] = {
    "ResNet-18, one image": lambda: classifier(paddle.vision.models.resnet18()),
    "MobileNetV3-small, one image": lambda: classifier(paddle.vision.models.mobilenet_v3_small()),
    "An encoder of 3M weights, 32 tokens": encoder,
    "A decoder of 3M weights, 48 new tokens": decoder,
}


def rate(request: Request, worker: Any, count: int) -> float:
    """Requests a second. `worker` is a class of threads or processes."""
    rates = RawArray("d", count)

    @paddle.no_grad()
    def serve(index: int) -> None:
        request()
        served, start = 0, time.perf_counter()
        while (passed := time.perf_counter() - start) < TURN_S:
            request()
            served += 1
        rates[index] = served / passed

    workers = [worker(target=serve, args=[index]) for index in range(count)]
    for each in workers:
        each.start()
    for each in workers:
        each.join()
    return sum(rates)


def measure(requests: dict[str, Request]) -> list[list[str]]:
    with paddle.no_grad():
        for request in [*requests.values()] * 8:
            request()
    forked = multiprocessing.get_context("fork").Process
    teams = (threading.Thread, 1), (threading.Thread, 2), (forked, 2)
    turns: dict[str, list[list[float]]] = {name: [] for name in requests}
    for name in [*requests] * TURNS:
        turns[name].append([rate(requests[name], *team) for team in teams])
    rows = []
    for name, rates in turns.items():
        one, threads, processes = map(max, zip(*rates, strict=True))
        rows.append([name, *map(figures.number, (1e3 / one, threads / one, processes / one))])
    return rows


def main() -> None:
    parser = figures.argument_parser(__doc__)
    options = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs two cores")
    with cold_caches():
        os.environ["SOTD_WAIT"] = "1"
        rows = measure({name: build() for name, build in WORKLOADS.items()})
    header = ["Request", "Alone, ms", "Gain of two threads", "Gain of two processes"]
    section = figures.Section("serving", "./dev bench serving", [figures.table(header, rows)])
    figures.publish(section, options.write)


if __name__ == "__main__":
    main()
