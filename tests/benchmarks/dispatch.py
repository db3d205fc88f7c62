"""What guards and dispatch cost on a hit. Each figure is the best of many short runs."""

import sys
import timeit
from pathlib import Path

from tests.libraries.homes import empty_daemon

sys.path.insert(0, str(Path(__file__).parents[1] / "zoo"))

import paddle
from speed import MODELS

import sotd


def microseconds(function, *arguments, calls):
    timer = timeit.Timer("function(*arguments)", globals=locals())
    return min(timer.repeat(50, calls)) / calls * 1e6


def one_op():
    def add(x):
        return x + x

    for kind, lengths in ("constant", [4]), ("symbolic", [5, 6]):
        captured = sotd.to_static(add, backend="replay")
        for length in lengths:
            captured(x := paddle.ones([length]))
        plain, hit = (microseconds(each, x, calls=200) for each in (add, captured))
        print(f"One op, {kind} size: {hit - plain:.2f} us more than the plain call's {plain:.2f}")


@paddle.no_grad()
def model(name):
    case = MODELS[name]()
    case.layer.eval()
    captured = sotd.to_static(case.layer.forward, backend="native")
    captured(*case.args)
    sotd.wait()
    [[variant]] = captured.variants.values()
    guards = microseconds(variant.guards.check, (captured.function, *case.args), calls=10)
    step = microseconds(captured, *case.args, calls=2)
    count = len(variant.message.guards.reads)
    print(f"{name}: {count} guards take {guards:.0f} us, {guards / step:.1%} of an inference step")


if __name__ == "__main__":
    with empty_daemon():
        one_op()
        for name in "mobilenet_v3", "decoder_token":
            model(name)
