"""One engine on one workload, for processes.py: contestant.py ENGINE MODEL MODE

It prints a line of JSON about its first call, then answers each line of input: `step` with the
milliseconds of one step, `work` (PyTorch only) with FLOP counts, and `memory`, which comes last.
"""

import ctypes
import gc
import json
import math
import os
import re
import sys
import time
from pathlib import Path

WARM_UP_STEPS = 2
LONG_STEP_MS = 2000  # After one of these, more warming up changes little.


def milliseconds(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1e3


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def megabytes_in_use():
    """Without mapped files, which processes share, and without what `malloc` has free."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return resident_megabytes("RssAnon")


class Contestant:
    """A step is a forward pass, and for training a backward pass from a weighted mean."""

    def __init__(self, framework, model, inputs, train):
        self.framework, self.model, self.inputs, self.train = framework, model, inputs, train
        self.call, self.weights = model, None
        model.train() if train else model.eval()

    def describe(self):
        """What a port must share with its original. This first step is no engine's."""
        with self.framework.no_grad():
            output = self.model(*self.inputs)
        shape = list((output[0] if isinstance(output, tuple) else output).shape)
        self.weights = self.framework.arange(float(math.prod(shape))).cos().reshape(shape)
        self.step()
        self.clear_gradients()
        trained = (weight for weight in self.model.parameters() if weight.requires_grad)
        return {"output": shape, "weights": sum(math.prod(weight.shape) for weight in trained)}

    def step(self):
        self.clear_gradients()
        return milliseconds(self.compute)

    def compute(self):
        with self.framework.set_grad_enabled(self.train):
            output = self.call(*self.inputs)
            if self.train:
                (output * self.weights).mean().backward()

    def wait(self):
        """Until the engine has finished compiling."""

    def release(self):
        """Has the engine give back the memory that it keeps for the next step."""

    def memory(self, built):
        """The peak above the process at rest, and what the engine holds even then."""
        peak = resident_megabytes("VmHWM") - resident_megabytes("RssFile")
        peak -= resident_megabytes("RssShmem")
        self.clear_gradients()
        self.release()
        at_rest = megabytes_in_use()
        return {"step_mb": peak - at_rest, "engine_mb": at_rest - built}


class OnPaddle(Contestant):
    def __init__(self, name, train):
        import paddle
        from workloads import MODELS

        case = MODELS[name]()
        super().__init__(paddle, case.layer, case.args, train)

    def clear_gradients(self):
        self.model.clear_gradients(set_to_zero=False)

    def adopt(self, engine):
        from engines import PaddleSot

        import sotd
        from sotd import _native

        if engine == "SOT":
            self.call = PaddleSot().wrap(self.model)
        elif engine != "eager":
            self.call = sotd.to_static(self.model, backend=engine)
            self.wait, self.release = sotd.wait, _native.release_memory


def convolution_backward_flops(gradient, _image, weights, *settings, **_):
    """Takes shapes. PyTorch's own rule forgets the groups of a weight gradient."""
    passes = sum(settings[-1][:2])
    return 2 * passes * math.prod(gradient) * math.prod(weights[1:])


class OnTorch(Contestant):
    def __init__(self, name, train):
        import torch
        from torch_ports import MODELS

        super().__init__(torch, *MODELS[name](), train)

    def clear_gradients(self):
        self.model.zero_grad()

    def adopt(self, engine):
        if engine == "compile":
            self.call = self.framework.compile(self.model)

    def work(self):
        """The FLOPs of a step's products and convolutions, and the best rate of a large product."""
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils.flop_counter import FlopCounterMode

        torch = self.framework
        torch.backends.mha.set_fastpath_enabled(False)  # The counter cannot see into fused kernels.
        rules = {torch.ops.aten.convolution_backward: convolution_backward_flops}
        counter = FlopCounterMode(display=False, custom_mapping=rules)
        with sdpa_kernel(SDPBackend.MATH), counter:
            self.step()
        side = 1536
        x = torch.randn(side, side)
        blocked = x.to_mkldnn()  # On some CPUs oneDNN is much faster than MKL.
        products = [lambda: x @ x, lambda: torch.nn.functional.linear(blocked, blocked)] * 5
        best = min(map(milliseconds, products))
        return {
            "flops": counter.get_total_flops(),
            "peak_gflops": 2 * side**3 / best / 1e6,
            "torch_version": torch.__version__,
        }


def main(engine, name, mode):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever the engines print stays out of the replies.
    contestant = (OnTorch if engine in ("torch", "compile") else OnPaddle)(name, mode == "train")
    built = megabytes_in_use()
    report = contestant.describe()
    contestant.adopt(engine)
    report["first_ms"] = contestant.step()
    report["ready_ms"] = report["first_ms"] + milliseconds(contestant.wait)
    for _ in range(WARM_UP_STEPS):
        if contestant.step() > LONG_STEP_MS:
            break
    contestant.clear_gradients()
    megabytes_in_use()  # What earlier steps left free is no part of the next ones.
    Path("/proc/self/clear_refs").write_text("5")  # Starts a new peak.
    print(json.dumps(report), file=replies)
    answers = {
        "step": contestant.step,
        "memory": lambda: contestant.memory(built),
        "work": lambda: contestant.work(),
    }
    for line in sys.stdin:
        print(json.dumps(answers[line.strip()]()), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
