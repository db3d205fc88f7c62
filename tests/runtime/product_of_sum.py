"""One small function, `(x + w) * w`, as eager code and as both kinds of plan."""

import numpy as np
import paddle

from sotd._backends import plans
from sotd.v1.plan_pb2 import Backward, Recomputation, Region, Step
from sotd.v1.program_pb2 import Program
from tests.runtime.plans import Slot, call, compile_kernels, kernel, plan

SIZE = 6000  # Large enough to come from the pool of blocks.
KERNELS = f"""
#define KERNEL(name, value) extern "C" bool name(float* const* v) {{ \\
  for (int i = 0; i < {SIZE}; ++i) v[0][i] = value; return true; }}
KERNEL(add, v[1][i] + v[2][i])
KERNEL(multiply, v[1][i] * v[2][i])
"""


def eager(x, w):
    return (x + w) * w


def replay_plan():
    x, w, total, y = map(Slot, range(4))
    return plan(2, [call(total, "ops.add", x, w), call(y, "ops.multiply", total, w)], [3])


def recomputation(saved):
    """The product is given the sum that forward saved, and the live `w`."""
    x, w, live, has_changed, old, total, factor, y = map(Slot, range(8))
    steps = [
        call(total, "ops.add", x, w),
        call(total, "sotd._leaves.with_history", old, total, False),
        call(factor, "sotd._leaves.with_history", live, w, has_changed),
        call(y, "ops.multiply", total, factor),
        call(None, "sotd._leaves.overwrite", factor, None, has_changed),
    ]
    array = {"address": {"argument": saved}, "shape": [2, SIZE // 2], "strides": [SIZE // 2, 1]}
    checkpoint = {"saved": array, "dtype": "float32"}
    kinds = {"source": 0}, {"source": 1}, {"kept": 0}, {"has_changed": 0}, checkpoint
    inputs = [{"slot": slot} | kind for slot, kind in enumerate(kinds)]
    return Recomputation(plan=plan(len(inputs), steps, [y.index, x.index, w.index]), inputs=inputs)


def native_plan(*, gradients=True, symbol="add"):
    x, w, y, saved, dy, dx, dw = range(7)
    region = Region(
        inputs=[Region.Input(slot=0), Region.Input(slot=1)],
        outputs=[Region.Output(slot=2, dtype="float32", shape=[2, SIZE // 2])],
        saved_bytes=[4 * SIZE],
        forward=Program(tasks=[kernel(symbol, saved, x, w), kernel("multiply", y, saved, w)]),
    )
    steps = [Step(region=region)]
    if gradients:
        tasks = [
            kernel("multiply", dx, dy, w),
            kernel("add", None, saved, w),
            kernel("multiply", dw, dy, None),
        ]
        program = Program(tasks=tasks, scratch_bytes=4 * SIZE)
        backward = Backward(output=2, inputs=[0, 1], read=[1], saved=[0], program=program)
        backward.recomputation = recomputation(saved).SerializeToString()
        steps.append(Step(backward=backward))
    return plan(2, steps, [2], shared_object=compile_kernels(KERNELS))


def compiled(**options):
    graph = plans.load_graph(replay_plan())
    plans.upgrade(graph, native_plan(**options))
    return lambda x, w: graph.run(x, w)[0]


def operands(*, stop_gradient=False):
    values = np.random.default_rng(0).integers(-9, 9, (2, 2, SIZE // 2)).astype(np.float32)
    return [paddle.to_tensor(value, stop_gradient=stop_gradient) for value in values]
