"""Optimizers are simulated as Paddle wrote them, into one graph that serves every later step."""

import functools
import math

import numpy as np
import paddle
import pytest
from paddle import nn, optimizer, regularizer
from paddle.base import unique_name
from paddle.optimizer import lr

import sotd

STEPS = 50
KINDS = (
    *("SGD", "Momentum", "Adam", "AdamW", "Adamax", "Adagrad", "Adadelta", "RMSProp", "Lamb"),
    *("NAdam", "RAdam"),
)
# The first leaves the step that creates the state to the interpreter. The second serves all others.
TRANSLATIONS = 2


def parameter(*shape, dtype="float32", **attributes):
    values = np.cos(np.arange(math.prod(shape)) * 1.7 + len(shape)).reshape(shape)
    attributes = paddle.ParamAttr(initializer=nn.initializer.Constant(), **attributes)
    made = paddle.create_parameter(shape, dtype, attr=attributes)
    made.set_value(paddle.to_tensor(values, dtype))
    return made


class Plain:
    """One optimizer and its parameters. Each subclass tries other options."""

    kinds = KINDS
    translations = TRANSLATIONS
    tolerance = 2e-4

    def __init__(self, kind):
        self.kind = kind
        self.parameters = self.make_parameters()
        self.optimizer = self.make_optimizer()

    def make_parameters(self):
        return [parameter(3, 7), parameter(5)]

    def make_optimizer(self):
        options = {"learning_rate": 0.01, "parameters": self.parameters} | self.options()
        return getattr(optimizer, self.kind)(**options)

    def options(self):
        return {}

    def prepare(self, step):
        """What the job does eagerly ahead of each update."""
        self.loss = sum((p.astype("float32") * (2 + step % 3)).sin().sum() for p in self.used(step))
        self.loss.backward()

    def used(self, step):
        return self.parameters

    def update(self):
        self.optimizer.step()
        self.optimizer.clear_grad()

    def observe(self):
        state = dict(self.optimizer.state_dict())
        state |= state.pop("master_weights", {})
        schedule = state.pop("LR_Scheduler", None)
        state |= {p.name: p for p in self.parameters}
        state |= {f"{p.name} gradient": p.grad for p in self.parameters if p.grad is not None}
        arrays = {name: tensor.astype("float32").numpy() for name, tensor in state.items()}
        names = self.optimizer.helper.name, unique_name.generate(type(self.optimizer).__name__)
        return arrays, (schedule, self.optimizer.get_lr(), names)


class ScheduleAndGlobalNorm(Plain):
    def options(self):
        self.schedule = lr.CosineAnnealingDecay(0.02, STEPS)
        return {"learning_rate": self.schedule, "grad_clip": nn.ClipGradByGlobalNorm(4.0)}

    def update(self):
        super().update()
        self.schedule.step()


class GroupsAndNorm(Plain):
    def options(self):
        first, second = self.parameters
        groups = [{"params": [first], "learning_rate": 0.5}, {"params": [second]}]
        groups[1]["lamb_weight_decay" if self.kind == "Lamb" else "weight_decay"] = 0.1
        return {"parameters": groups, "grad_clip": nn.ClipGradByNorm(4.0)}


class RegularizersAndValue(Plain):
    def make_parameters(self):
        own = parameter(5, regularizer=regularizer.L1Decay(0.1), learning_rate=0.3, need_clip=False)
        return [parameter(3, 7), own]

    def options(self):
        decayed = [self.parameters[0].name]
        decay = {
            "AdamW": {"apply_decay_param_fun": lambda name: name in decayed},
            "Lamb": {"exclude_from_weight_decay_fn": lambda p: p.name.endswith("1.w_0")},
        }.get(self.kind, {"weight_decay": regularizer.L2Decay(0.1)})
        return decay | {"grad_clip": nn.ClipGradByValue(1.5)}


class MinimizeWithAbsentGradients(Plain):
    def make_parameters(self):
        return [parameter(3, 7), parameter(5), parameter(2), parameter(4, trainable=False)]

    def used(self, step):
        return self.parameters[1::2]

    def update(self):
        self.optimizer.minimize(self.loss)
        self.optimizer.clear_grad(set_to_zero=False)
        self.optimizer.set_lr(self.optimizer.get_lr() * 0.98)


class MasterWeights(Plain):
    kinds = ("SGD",)  # The others have kernels for narrow floats only on GPUs.
    tolerance = 1e-2  # A weight may round to the neighbouring bfloat16.

    def make_parameters(self):
        return [parameter(3, 7, dtype="bfloat16"), parameter(5)]

    def make_optimizer(self):
        made = super().make_optimizer()
        made._multi_precision = True  # As `amp.decorate` does: some have no such option.
        return made


class Resumed(ScheduleAndGlobalNorm):
    translations = TRANSLATIONS + 1

    def prepare(self, step):
        if step == STEPS // 2:
            state = self.optimizer.state_dict()
            self.optimizer = self.make_optimizer()
            self.optimizer.set_state_dict(state)
            for name in list(unique_name.generator.ids):  # As a new process would find them.
                if name.startswith(tuple(f"{p.name}_" for p in self.parameters)):
                    del unique_name.generator.ids[name]
        super().prepare(step)


class LateGradient(Plain):
    kinds = KINDS[1:]  # SGD has no state.
    translations = 2 * TRANSLATIONS

    def used(self, step):
        return self.parameters[: 1 if step < STEPS // 2 else 2]


class MergedOps(Plain):
    kinds = ("Momentum", "Adam")

    def options(self):
        return {"use_multi_tensor": True}


class ClippingFunctions(Plain):
    kinds = ("SGD",)

    def update(self):
        nn.utils.clip_grad_norm_(self.parameters, 4.0)
        nn.utils.clip_grad_value_(self.parameters, 0.8)
        super().update()


class SignDescent(optimizer.Optimizer):
    def _create_accumulators(self, block, parameters):
        for p in parameters:
            self._add_accumulator("average", p)

    def _append_optimize_op(self, block, param_and_grad):
        p, gradient = param_and_grad
        average = self._get_accumulator("average", p)
        average.set_value(0.9 * average + 0.1 * gradient)
        p.subtract_(self._create_param_lr(param_and_grad) * average.tanh())


class Subclass(Plain):
    kinds = (SignDescent,)

    def make_optimizer(self):
        return self.kind(0.01, self.parameters)


def update_all(jobs):
    for job in jobs:
        job.update()


def train(job_type, update):
    """All its kinds of optimizer go in one graph, so that the C++ compiler starts once."""
    with unique_name.guard():
        jobs = [job_type(kind) for kind in job_type.kinds]
        for step in range(STEPS):
            for job in jobs:
                job.prepare(step)
            update(jobs)
            sotd.wait()
        return [job.observe() for job in jobs]


@functools.cache
def eager_outcome(job_type):
    return train(job_type, update_all)


@pytest.mark.parametrize("backend", ["replay", "native"])
@pytest.mark.parametrize(
    "job_type",
    [
        *(Plain, ScheduleAndGlobalNorm, GroupsAndNorm, RegularizersAndValue, MasterWeights),
        *(MinimizeWithAbsentGradients, Resumed, LateGradient, MergedOps, ClippingFunctions),
        Subclass,
    ],
)
def test_steps_leave_what_eager_does(job_type, backend, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", backend)
    expected = eager_outcome(job_type)
    outcome = train(job_type, sotd.to_static(update_all, allow_breaks=False))

    tolerance = job_type.tolerance if backend == "native" else 0
    for kind, got, want in zip(job_type.kinds, outcome, expected, strict=True):
        assert (got[0].keys(), got[1]) == (want[0].keys(), want[1]), kind
        for name, array in want[0].items():
            assert np.isfinite(array).all()
            floor = tolerance * abs(array).max()
            np.testing.assert_allclose(got[0][name], array, tolerance, floor, err_msg=name)
    stats = sotd.stats()
    assert stats.translations + stats.remote_hits == job_type.translations
    assert (stats.breaks, stats.fallbacks) == (0, 0)
    assert stats.captured_ops > STEPS
    if backend == "native":
        assert stats.native_ops > 0.8 * stats.captured_ops
