"""Times the three passes of each convolution of a model, as the worker runs them, in microseconds.

The layers run in turn, so that their weights come from memory as they do in a model. Each figure is
the best of its runs. SOTD_PROFILE=1 also names the method that each one took.
"""

import argparse
import time

import numpy as np
import paddle
from paddle.vision import models

from sotd.v1.program_pb2 import Convolution, Task
from tests.runtime.plans import stored, task_graph, view

PASSES = {
    "forward": Convolution.FORWARD,
    "input": Convolution.INPUT_GRADIENT,
    "weight": Convolution.WEIGHT_GRADIENT,
}
ORDERS = (0, 2, 3, 1), (0, 1, 2, 3), (0, 2, 3, 1)


def convolutions_of(model, images):
    """Each Conv2D, with its input, weights and output."""
    found = []
    for layer in model.sublayers():
        if isinstance(layer, paddle.nn.Conv2D):
            layer.register_forward_post_hook(
                lambda layer, inputs, output: found.append(
                    (layer, (inputs[0], layer.weight, output))
                )
            )
    model.eval()
    model(images)
    return found


def prepare(layer, tensors, kind):
    operands = [stored(x.numpy(), order) for x, order in zip(tensors, ORDERS, strict=True)]
    arrays = [view(index, *operand) for index, operand in enumerate(operands)]
    convolution = Convolution(
        input=arrays[0],
        weights=arrays[1],
        output=arrays[2],
        strides=layer._stride,
        dilations=layer._dilation,
        padding_before=layer._updated_padding,
        padding_after=layer._updated_padding,
        groups=layer._groups,
        **{"pass": kind},
    )
    graph = task_graph(Task(convolution=convolution, label=str(layer.weight.shape)), 3)
    return graph, [paddle.to_tensor(memory) for memory, _ in operands]


def microseconds(graph, operands):
    start = time.perf_counter()
    graph.run(*operands)
    return (time.perf_counter() - start) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18", help="one of paddle.vision.models")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--size", type=int, default=64)
    options = parser.parse_args()
    images = paddle.randn([options.batch, 3, options.size, options.size])
    layers = convolutions_of(getattr(models, options.model)(), images)

    columns = []
    for kind in PASSES.values():
        tasks = [prepare(layer, tensors, kind) for layer, tensors in layers]
        columns.append(np.min([[microseconds(*task) for task in tasks] for _ in range(15)], axis=0))
    print(f"{'input':20}{'weights':20}" + "".join(f"{name:>9}" for name in PASSES))
    for (_, (x, weights, _)), *times in zip(layers, *columns, strict=True):
        print(
            f"{list(x.shape)!s:20}{list(weights.shape)!s:20}" + "".join(f"{t:9.0f}" for t in times)
        )
    print(f"{'sum':40}" + "".join(f"{column.sum():9.0f}" for column in columns))


if __name__ == "__main__":
    main()
