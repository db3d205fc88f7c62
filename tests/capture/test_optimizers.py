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
from sotd._backends import inspection
from tests.capture import changes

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
    left_to_paddle = frozenset()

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
    left_to_paddle = frozenset({"ops.sgd_", "clear_gradient"})  # Those of the narrow weight.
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


def translations():
    return sotd.stats().translations + sotd.stats().remote_hits


def left_to_paddle(captured):
    """The names of the ops that the compiler refuses, in any of its graphs."""
    digests = {variant.graph_digest for variant in changes.variants_of(captured) if variant.graph}
    graphs = [inspection.inspect_graph(digest, "native") for digest in digests]
    return {op.name for graph in graphs for op in graph.ops if op.refusal} - {"set_grad_enabled"}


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
    update = sotd.to_static(update_all, allow_breaks=False)
    outcome = train(job_type, update)

    tolerance = job_type.tolerance if backend == "native" else 0
    for kind, got, want in zip(job_type.kinds, outcome, expected, strict=True):
        assert (got[0].keys(), got[1]) == (want[0].keys(), want[1]), kind
        for name, array in want[0].items():
            assert np.isfinite(array).all()
            floor = tolerance * abs(array).max()
            np.testing.assert_allclose(got[0][name], array, tolerance, floor, err_msg=name)
    stats = sotd.stats()
    assert translations() == job_type.translations
    assert (stats.breaks, stats.fallbacks) == (0, 0)
    assert stats.captured_ops > STEPS
    if backend == "native":
        assert stats.native_ops > STEPS
        assert left_to_paddle(update) == job_type.left_to_paddle


def warm_up():
    return lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 40), 5, 0.01, 0.1)


# Each with its number of phases: the paths that its Python takes.
SCHEDULES = {
    "Noam": (lambda: lr.NoamDecay(16, 5), 1),
    "NaturalExp": (lambda: lr.NaturalExpDecay(0.1, 0.2), 1),
    "InverseTime": (lambda: lr.InverseTimeDecay(0.1, 0.2), 1),
    "Polynomial": (lambda: lr.PolynomialDecay(0.1, 8, power=2.0), 1),
    "PolynomialInCycles": (lambda: lr.PolynomialDecay(0.1, 4, cycle=True), 1),
    "Exponential": (lambda: lr.ExponentialDecay(0.1, 0.9), 1),
    "Step": (lambda: lr.StepDecay(0.1, 4), 1),
    "Lambda": (lambda: lr.LambdaDecay(0.1, lambda step: max(0.1, 1 - step / 10)), 1),
    "Cosine": (lambda: lr.CosineAnnealingDecay(0.1, 40), 1),
    "Linear": (lambda: lr.LinearLR(0.1, 8), 2),
    "Warmup": (warm_up, 2),
    "WarmRestarts": (lambda: lr.CosineAnnealingWarmRestarts(0.1, 3, 2), 2),
    "OneCycle": (lambda: lr.OneCycleLR(0.1, 20), 2),
    "Cyclic": (lambda: lr.CyclicLR(0.01, 0.1, 3, mode="triangular2"), 2),
    "Piecewise": (lambda: lr.PiecewiseDecay([5, 10], [0.3, 0.2, 0.1]), 3),
    "MultiStep": (lambda: lr.MultiStepDecay(0.1, [5, 10]), 3),
}


def follow(make_schedule, capture, steps_inside=True):
    weight, schedule = parameter(3), make_schedule()
    descent = optimizer.SGD(schedule, [weight])
    weight.sin().sum().backward()
    descent.step()

    @capture
    def step():
        if steps_inside:
            schedule.step()
        descent.step()
        return descent.get_lr()

    seen = []
    for _ in range(16):
        if not steps_inside:
            schedule.step()
        seen.append((step(), schedule.state_dict(), weight.tolist()))
    return seen


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_takes_a_translation_for_each_phase_and_one_graph(name):
    make_schedule, phases = SCHEDULES[name]
    assert follow(make_schedule, sotd.to_static) == follow(make_schedule, lambda step: step)
    assert (translations(), sotd.stats().graphs, sotd.stats().breaks) == (phases, 1, 0)


def test_a_schedule_that_is_stepped_outside_takes_one_translation():
    assert follow(warm_up, sotd.to_static, False) == follow(warm_up, lambda step: step, False)
    assert translations() == 1


def test_a_schedule_that_loops_over_its_past_costs_one_break():
    make_schedule = functools.partial(lr.MultiplicativeDecay, 0.1, lambda _: 0.9)
    assert follow(make_schedule, sotd.to_static) == follow(make_schedule, lambda step: step)
    assert (translations(), sotd.stats().breaks) == (2, 1)


def fit(capture, steps=6, **options):
    """A marked step, for a model whose parameters have new names."""
    paddle.seed(0)
    model, x, labels = nn.Linear(4, 3), paddle.randn([6, 4]), paddle.randint(3, shape=[6, 1])
    adamw = optimizer.AdamW(0.1, parameters=model.parameters(), **options)
    return [[y.item() for y in capture(model, adamw, x, labels)] for _ in range(steps)]


def train_step(model, adamw, x, labels):
    logits = model(x)
    loss = nn.functional.cross_entropy(logits, labels)
    loss.backward()
    adamw.step()
    adamw.clear_grad()
    return loss, paddle.metric.accuracy(logits, labels.astype("int32"), k=2)


def test_a_whole_step_is_one_graph_whatever_the_parameters_are_called():
    expected, captured = fit(train_step), sotd.to_static(train_step, allow_breaks=False)
    assert fit(captured) == fit(captured) == expected
    assert (translations(), sotd.stats().graphs) == (TRANSLATIONS, 1)


def test_a_break_inside_the_optimizer_resumes_there():
    clip = nn.ClipGradByGlobalNorm(0.1, auto_skip_clip=True)
    programs = paddle.static.default_main_program(), paddle.static.default_startup_program()
    captured = sotd.to_static(train_step)
    assert fit(captured, grad_clip=clip) == fit(train_step, grad_clip=clip)
    assert {found.code for found in captured.interruptions} == {"branch-on-tensor"}
    assert programs == (
        paddle.static.default_main_program(),
        paddle.static.default_startup_program(),
    )


def test_a_loop_stays_captured_after_the_first_step_within_it():
    def loop(weight, adam, steps):
        losses = []
        for _ in range(steps):
            loss = weight.sin().sum()
            losses.append(loss.item())
            loss.backward()
            adam.step()
        return losses

    def run(function):
        weight = parameter(3)
        return function(weight, optimizer.Adam(0.1, parameters=[weight]), 20)

    assert run(sotd.to_static(loop)) == run(loop)
    assert sotd.stats().captured_ops >= 19 * 3


def test_only_the_gradients_are_read_anew_in_each_step():
    def unpinned_guards(count):
        weights = [parameter(2) for _ in range(count)]
        names = [weight.name for weight in weights[::2]]
        adamw = optimizer.AdamW(
            parameters=weights,
            grad_clip=nn.ClipGradByGlobalNorm(1.0),
            apply_decay_param_fun=lambda name: name in names and "bias" not in name,
        )
        paddle.add_n(weights).sum().backward()
        step = sotd.to_static(adamw.step)
        for _ in range(16):
            step()
        return changes.variants_of(step)[0].unpinned_guards

    # The gradient, its type and its meta, and that it is not None.
    assert unpinned_guards(12) - unpinned_guards(2) <= 4 * 10


def test_round_trips_and_budgets_allow_for_many_parameters():
    weights = [paddle.create_parameter([2], "float32") for _ in range(1200)]
    adamw = optimizer.AdamW(parameters=weights, grad_clip=nn.ClipGradByGlobalNorm(1.0))
    paddle.add_n(weights).sum().backward()
    adamw.step()
    sotd.to_static(adamw.step, allow_breaks=False)()
    assert sotd.stats().captured_ops > 3 * len(weights)
    assert sotd.stats().round_trips < 300


def test_a_new_process_breaks_nowhere_and_a_second_translates_nothing(fresh_home):
    source = """
        import paddle, sotd
        model = paddle.nn.Linear(2, 2)
        schedule = paddle.optimizer.lr.ExponentialDecay(0.1, 0.9)
        adamw = paddle.optimizer.AdamW(schedule, parameters=model.parameters())
        step = sotd.to_static(lambda: (adamw.step(), schedule.step()), allow_breaks=False)
        for _ in range(4):
            model(paddle.ones([1, 2])).sum().backward()
            step()
        print(sotd.stats().translations, sotd.stats().remote_hits, sotd.stats().graphs)
    """
    assert fresh_home.run_worker(source).stdout.split() == ["2", "0", "1"]
    assert fresh_home.run_worker(source).stdout.split() == ["0", "2", "1"]
