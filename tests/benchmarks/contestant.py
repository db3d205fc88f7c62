"""One engine on one workload, for processes.py: contestant.py ENGINE MODEL MODE

It prints a line of JSON about its first call, then answers each line of input: `turn` with the
milliseconds of some steps, `work` (PyTorch only) with FLOP counts, and `memory`, which comes last.
"""

import json
import math
import os
import sys
import time

import footprint

LONG_STEP_MS = 2000  # After one of these, more warming up changes little.
TRAINING_TURN_MS = 100

# The recipe of tests/jobs/training.py. The peers spell out what are Paddle's defaults there.
RATE, SCHEDULE_STEPS, LARGEST_NORM, TARGET = 1e-4, 10_000, 1.0, 0.5
MOMENTUM, MOMENTUM_DECAY, ADAMW_DECAY = 0.9, 1e-4, 0.01
WITH_MOMENTUM = ("resnet18", "mobilenet_v3", "resnet50")


def milliseconds(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1e3


def count(weights):
    return sum(math.prod(weight.shape) for weight in weights)


class Contestant:
    """A subclass builds a model, and has `describe`, `adopt` and `step`.

    `describe` returns what a port must share with its original. `adopt` hands the model to an
    engine. `step` is a forward pass, or all that a training job repeats.
    """

    warm_up_steps = 4

    def __init__(self, train):
        self.train, self.versions = train, {}

    def warm_up(self):
        """The time of the first step, and the time until the last graph was compiled."""
        report, elapsed = {}, 0
        for index in range(1 + self.warm_up_steps):
            graphs = self.graphs()
            step = milliseconds(self.step)
            elapsed += step + milliseconds(self.wait)
            if index == 0:
                report = {"first_ms": step, "ready_ms": elapsed}
            elif self.graphs() > graphs:
                report["ready_ms"] = elapsed
            elif step > LONG_STEP_MS and not graphs:
                break
        return report

    def turn(self):
        """A training job steps in a loop of its own. A call for inference follows other work."""
        steps = [milliseconds(self.step)]
        while self.train and sum(steps) < TRAINING_TURN_MS:
            steps.append(milliseconds(self.step))
        return steps

    def graphs(self):
        """How many the engine has begun to compile in the background."""
        return 0

    def wait(self):
        """Until it has finished them."""

    def release(self):
        """Gives back the gradients, and the memory that the engine keeps for the next step."""

    def memory(self, built):
        """The peak above the process at rest, and what the engine holds even then."""
        peak = footprint.resident("VmHWM") - footprint.resident("RssFile")
        peak -= footprint.resident("RssShmem")
        self.release()
        at_rest = footprint.in_use()
        return {"step_mb": peak - at_rest, "engine_mb": at_rest - built}


class OnEagerFramework(Contestant):
    """What Paddle and PyTorch spell alike. A subclass adds `update` and `schedule`."""

    def __init__(self, framework, model, inputs, train):
        super().__init__(train)
        self.framework, self.model, self.inputs = framework, model, inputs
        model.train() if train else model.eval()

    def describe(self):
        with self.framework.no_grad():
            output = self.model(*self.inputs)
        self.step()  # This one is no engine's. It makes the optimizer's state.
        return {
            "output": list((output[0] if isinstance(output, tuple) else output).shape),
            "weights": count(each for each in self.model.parameters() if each.requires_grad),
        }

    def step(self):
        if self.train:
            self.descend()
            self.schedule.step()
        else:
            with self.framework.no_grad():
                self.model(*self.inputs)

    def descend(self):
        loss = (self.model(*self.inputs) - TARGET).square().mean()
        loss.backward()
        self.update()
        return loss


class OnPaddle(OnEagerFramework):
    def __init__(self, name, train):
        import paddle
        from paddle import optimizer
        from workloads import MODELS

        case = MODELS[name]()
        super().__init__(paddle, case.layer, case.args, train)
        self.schedule = optimizer.lr.CosineAnnealingDecay(RATE, SCHEDULE_STEPS)
        shared = {
            "learning_rate": self.schedule,
            "parameters": self.model.parameters(),
            "grad_clip": paddle.nn.ClipGradByGlobalNorm(LARGEST_NORM),
        }
        if name in WITH_MOMENTUM:
            self.optimizer = optimizer.Momentum(weight_decay=MOMENTUM_DECAY, **shared)
        else:
            self.optimizer = optimizer.AdamW(**shared)

    def update(self):
        self.optimizer.step()
        self.optimizer.clear_grad()

    def adopt(self, engine):
        from engines import PaddleSot

        import sotd

        if engine == "SOT":
            self.model = PaddleSot().wrap(self.model)
        elif engine != "eager" and self.train:
            self.descend = sotd.to_static(self.descend, backend=engine)
        elif engine != "eager":
            self.model = sotd.to_static(self.model, backend=engine)
        if engine == "native":
            self.wait, self.graphs = sotd.wait, lambda: sotd.stats().graphs

    def release(self):
        from sotd import _native

        self.optimizer.clear_grad(set_to_zero=False)
        _native.release_memory()


def convolution_backward_flops(gradient, _image, weights, *settings, **_):
    """Takes shapes. PyTorch's own rule forgets the groups of a weight gradient."""
    passes = sum(settings[-1][:2])
    return 2 * passes * math.prod(gradient) * math.prod(weights[1:])


class OnTorch(OnEagerFramework):
    def __init__(self, name, train):
        import torch
        from torch_ports import MODELS

        super().__init__(torch, *MODELS[name](), train)
        self.versions = {"PyTorch": torch.__version__}
        self.name, self.weights = name, list(self.model.parameters())
        self.make_optimizer(RATE, fused=True)

    def make_optimizer(self, rate, **kernels):
        optim = self.framework.optim
        if self.name in WITH_MOMENTUM:
            self.optimizer = optim.SGD(
                self.weights, rate, MOMENTUM, weight_decay=MOMENTUM_DECAY, **kernels
            )
        else:
            self.optimizer = optim.AdamW(self.weights, rate, weight_decay=ADAMW_DECAY, **kernels)
        self.schedule = optim.lr_scheduler.CosineAnnealingLR(self.optimizer, SCHEDULE_STEPS)

    def update(self):
        self.clip_and_step()
        self.optimizer.zero_grad()

    def clip_and_step(self):
        self.framework.nn.utils.clip_grad_norm_(self.weights, LARGEST_NORM, foreach=True)
        self.optimizer.step()

    def adopt(self, engine):
        torch = self.framework
        if os.environ.get("SOTD_PRECISION") == "bfloat16":
            self.model.forward = torch.autocast("cpu", torch.bfloat16)(self.model.forward)
        if engine != "compile":
            return
        if self.train:
            # The compiler leaves a fused optimizer alone, and starts anew for each float rate.
            self.make_optimizer(torch.tensor(RATE))
            self.step()
            self.clip_and_step = torch.compile(self.clip_and_step)
        self.model = torch.compile(self.model)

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
        return {"flops": counter.get_total_flops(), "peak_gflops": 2 * side**3 / best / 1e6}


def start_jax():
    """Gives its versions."""
    # XLA has no setting for its threads. It starts one for each core that it may use.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-int(os.environ["OMP_NUM_THREADS"]) :])

    import jax
    import optax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return {"JAX": jax.__version__, "optax": optax.__version__}


class OnJax(Contestant):
    """It only trains."""

    def __init__(self, name, train):
        super().__init__(train)
        self.versions = start_jax()

        import jax
        import optax
        from jax_ports import MODELS, Forward

        self.model, x = MODELS[name]()
        rate = optax.cosine_decay_schedule(RATE, SCHEDULE_STEPS)
        if name in WITH_MOMENTUM:
            rules = optax.add_decayed_weights(MOMENTUM_DECAY), optax.sgd(rate, MOMENTUM)
        else:
            rules = (optax.adamw(rate, weight_decay=ADAMW_DECAY),)
        self.optimizer = optax.chain(optax.clip_by_global_norm(LARGEST_NORM), *rules)

        key = jax.random.key(0)
        first = Forward(key)
        self.output = jax.eval_shape(lambda x: self.model(first, x), x)
        self.x, weights, buffers = jax.device_put((x, first.weights, first.buffers))
        self.state = weights, buffers, jax.jit(self.optimizer.init)(weights), key

    def describe(self):
        return {"output": list(self.output.shape), "weights": count(self.state[0])}

    def descend(self, state, x):
        import jax
        import optax
        from jax_ports import Forward

        weights, buffers, moments, key = state

        def loss_of(weights):
            net = Forward(key, weights, buffers)
            return ((self.model(net, x) - TARGET) ** 2).mean(), (net.buffers, net.key)

        (loss, (buffers, key)), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights)
        updates, moments = self.optimizer.update(gradients, moments, weights)
        return (optax.apply_updates(weights, updates), buffers, moments, key), loss

    def adopt(self, _engine):
        import jax

        self.descend = jax.jit(self.descend, donate_argnums=0)

    def step(self):
        self.state, loss = self.descend(self.state, self.x)
        loss.block_until_ready()


def serve(build, engine):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever the engines print stays out of the replies.
    contestant = build()
    built = footprint.in_use()
    report = contestant.describe() | {"versions": contestant.versions}
    contestant.adopt(engine)
    report |= contestant.warm_up()
    footprint.start_new_peak()
    print(json.dumps(report), file=replies)
    answers = {
        "turn": contestant.turn,
        "memory": lambda: contestant.memory(built),
        "work": lambda: contestant.work(),
    }
    for line in sys.stdin:
        print(json.dumps(answers[line.strip()]()), file=replies)


def main(engine, name, mode):
    kind = {"torch": OnTorch, "compile": OnTorch, "JAX": OnJax}.get(engine, OnPaddle)
    serve(lambda: kind(name, mode == "train"), engine)


if __name__ == "__main__":
    main(*sys.argv[1:])
