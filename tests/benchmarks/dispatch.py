"""What guards and dispatch cost on a hit."""

import functools
import statistics
import sys
import time
import timeit
from pathlib import Path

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

    for kind, lengths in ("constant", [4]), ("symbolic", [5, 6]):
        captured = sotd.to_static(add, backend="replay")
        for length in lengths:
            captured(x := paddle.ones([length]))
        plain, hit = microseconds([add, captured], x, calls=200)
        print(f"One op, {kind} size: {hit - plain:.2f} us more than the plain call's {plain:.2f}")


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
    [warm] = microseconds([without_graph], calls=10)
    print(
        f"{name}: {len(variant.message.guards.reads)} guards, {variant.unpinned_guards} unpinned,"
        f" and dispatch take {cold:.1f} us after a step, {cold / step:.1%} of its {step:.0f} us"
        f" (medians); {warm:.1f} us in a loop of their own"
    )


if __name__ == "__main__":
    with empty_daemon():
        one_op()
        for name in "mobilenet_v3", "decoder_token":
            model(name)
