"""What guards and dispatch cost on a hit, and what a break costs."""

import functools
import statistics
import sys
import time
import timeit
from pathlib import Path

from tests.benchmarks import figures
from tests.zoo_extras.homes import empty_daemon

sys.path.insert(0, str(Path(__file__).parents[1] / "zoo"))

import paddle
from speed import MODELS

import sotd


def microseconds(functions, *arguments, calls):
    """Of each, the best of many short runs. They take turns."""
    timers = [timeit.Timer("f(*x)", globals={"f": each, "x": arguments}) for each in functions]
    runs = [[timer.timeit(calls) for timer in timers] for _ in range(200)]
    return [min(times) / calls * 1e6 for times in zip(*runs, strict=True)]


def once(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return (time.perf_counter() - start) * 1e6


def one_op():
    def add(x):
        return x + x

    added = []
    for lengths in [4], [5, 6]:
        captured = sotd.to_static(add, backend="replay")
        for length in lengths:
            captured(x := paddle.ones([length]))
        plain, hit = microseconds([add, captured], x, calls=200)
        added.append(hit - plain)
    return figures.paragraph(
        f"Capturing a function of one op adds {added[0]:.1f} µs to each call, or"
        f" {added[1]:.1f} µs if the tensor's size is symbolic."
    )


class Branching(paddle.nn.Layer):
    def __init__(self, breaks):
        super().__init__()
        self.breaks = breaks

    def forward(self, x):
        is_positive = x.sum() > 0
        if self.breaks:
            return x * 2 if is_positive else x
        return paddle.where(is_positive, x * 2, x)


def compiled(function, x):
    captured = sotd.to_static(function, backend="native")
    captured(x)
    sotd.wait()
    return captured


def one_break():
    x, count = paddle.ones([4]), 8
    alone = [Branching(breaks).forward for breaks in (True, False)]
    nested = [paddle.nn.Sequential(*map(Branching, [breaks] * count)) for breaks in (True, False)]
    a, b, c, d = microseconds([compiled(each, x) for each in alone + nested], x, calls=50)
    x.stop_gradient = False
    plain, region = microseconds([paddle.square, compiled(paddle.square, x)], x, calls=200)
    return figures.paragraph(
        f"A branch on a tensor, which is a break, costs {a - b:.1f} µs more than `paddle.where`, or"
        f" {(c - d) / count:.1f} µs in a layer of a `Sequential`, where three frames and a loop are"
        f" suspended. A compiled `square` that records its gradient takes {region:.1f} µs, and"
        f" eager's {plain:.1f} µs."
    )


@paddle.no_grad()
def model(name):
    case = MODELS[name]()
    case.layer.eval()
    captured = sotd.to_static(case.layer.forward, backend="native")
    captured(*case.args)
    sotd.wait()
    [[variant]] = captured.variants.values()
    outputs = (captured(*case.args),)
    without_graph = functools.partial(captured._dispatch, case.args, {}, lambda *_: outputs)
    steps, hits = [], []
    for _ in range(1000):
        steps.append(once(captured, *case.args))
        hits.append(once(without_graph))  # As in a job, the step has emptied the caches.
    step, cold = statistics.median(steps), statistics.median(hits)
    guards = f"{len(variant.message.guards.reads):,}", variant.unpinned_guards
    return f"`{name}`", *guards, f"{cold:.1f}", f"{cold / step:.1%}"


def main():
    options = figures.argument_parser(__doc__).parse_args()
    header = "Model", "Guards", "Read in every call", "Time, µs", "Share of a step"
    with empty_daemon():
        blocks = [
            one_op(),
            one_break(),
            figures.table(header, map(model, ["mobilenet_v3", "decoder_token"])),
        ]
    figures.publish(figures.Section("dispatch", "./dev bench dispatch", blocks), options.write)


if __name__ == "__main__":
    main()
