"""Shorthand for writing plans by hand."""

import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import paddle

from sotd._backends import plans
from sotd._values import constants
from sotd.v1.call_pb2 import Argument, LeafCall
from sotd.v1.plan_pb2 import Plan, Region, Step
from sotd.v1.program_pb2 import Address, Array, Kernel, Program, Task


@dataclass
class Slot:
    index: int


def argument(value):
    if isinstance(value, Slot):
        return Argument(value=value.index)
    if isinstance(value, slice):
        return Argument(slice={"items": map(argument, (value.start, value.stop, value.step))})
    if isinstance(value, list | tuple):
        return Argument(**{type(value).__name__: {"items": map(argument, value)}})
    message = Argument()
    constants.encode(value, message.constant)
    return message


def call(result, callee, *positional, released=(), commits=False, **keywords):
    leaf = LeafCall(
        callee=callee,
        arguments=map(argument, (*positional, *keywords.values())),
        keywords=keywords,
        result=argument(result),
    )
    return Step(call=leaf, released=released, commits=commits)


def plan(input_count, steps, outputs, **fields):
    return Plan(
        input_count=input_count,
        slot_count=input_count + 16,
        steps=steps,
        outputs=outputs,
        op_count=sum(not step.HasField("backward") for step in steps),
        native_op_count=sum(step.HasField("region") for step in steps),
        **fields,
    )


@functools.cache
def compile_kernels(source):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernels.so")
        command = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        return library.read_bytes()


def kernel(symbol, *operands):
    """An operand is the index of an argument, or None for the scratch memory."""
    addresses = [Address(argument=operand) for operand in operands]
    return Task(kernel=Kernel(symbol=symbol, operands=addresses), label=symbol)


def view(argument_index, memory, array):
    """The place of `array`, a NumPy view, within `memory`, which is that argument."""
    offset = array.ctypes.data - memory.ctypes.data if array.size else 0
    return Array(
        address=Address(argument=argument_index, offset=offset),
        shape=array.shape,
        strides=[stride // array.itemsize for stride in array.strides],
    )


def stored(array, order):
    """Memory that holds `array` with its axes in that order, and a view of it like `array`."""
    memory = np.ascontiguousarray(array.transpose(order))
    return memory, memory.transpose(np.argsort(order))


def task_graph(task, input_count):
    """A graph of one task, which reads and writes its inputs."""
    inputs = [Region.Input(slot=slot) for slot in range(input_count)]
    region = Region(inputs=inputs, forward=Program(tasks=[task]))
    return plans.load_graph(plan(input_count, [Step(region=region)], []))


def run_task(task, memories):
    """Runs `task` on NumPy arrays, in place."""
    tensors = [paddle.to_tensor(memory) for memory in memories]
    assert task_graph(task, len(tensors)).run(*tensors) == ()
    for memory, tensor in zip(memories, tensors, strict=True):
        memory[...] = tensor.numpy()


def random_floats(*shape):
    return np.random.standard_normal(shape).astype(np.float32)
