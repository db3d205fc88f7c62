"""A backward, and the gradients that it leaves, inside a captured function."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn
from paddle.base import core

import sotd


@pytest.fixture(autouse=True, params=["replay", "native"])
def backend(request, clean_slate, monkeypatch, recwarn):
    monkeypatch.setenv("SOTD_BACKEND", request.param)
    monkeypatch.setenv("SOTD_WAIT", "1")
    yield request.param
    assert not [each for each in recwarn if "sotd" in str(each.message)]


class World:
    """Two networks, and data. The last weights are large enough for pages of zeros."""

    def __init__(self):
        paddle.seed(0)
        self.maker = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1D(8), nn.Tanh(), nn.Linear(8, 6))
        self.judge = nn.Sequential(nn.Linear(6, 200), nn.Tanh(), nn.Linear(200, 200))
        self.table = nn.Embedding(50, 6, sparse=True)
        self.x, self.labels = paddle.randn([5, 6]), paddle.to_tensor([0, 3, 3, 7, 1])

    def loss(self, x=None):
        return F.cross_entropy(self.judge(self.x if x is None else x), self.labels)

    def tensors(self):
        state = [*self.maker.parameters(), *self.judge.parameters(), self.table.weight]
        return [state, [x.grad for x in state]]


@paddle.no_grad()
def descend(network, sets_to_zero=True):
    for weight in network.parameters():
        if weight.grad is not None:
            weight.subtract_(0.1 * weight.grad)
            weight.clear_gradient(sets_to_zero)


def plain(value):
    if not isinstance(value, paddle.Tensor):
        return value
    if not value._is_initialized():
        return "uninitialized"
    version = value.inplace_version if value.is_dense() else "sparse"
    return value.numpy(), value.stop_gradient, value.is_leaf, version


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error).__name__


def assert_matches(step, drive=lambda step, world: [step(world) for _ in range(3)], breaks=0):
    """Gives the stats."""
    seen = []
    for function in step, sotd.to_static(step):
        world = World()
        found = [drive(function, world), world.tensors()]
        seen.append([plain(x) for x in paddle.utils.flatten(found)])
    for want, got in zip(*seen, strict=True):
        if isinstance(want, tuple):
            np.testing.assert_allclose(got[0], want[0], rtol=1e-4, atol=1e-5)
            assert got[1:] == want[1:]
        else:
            assert got == want
    stats = sotd.stats()
    assert min(stats.breaks, 1) == breaks
    return stats


def one_step(world):
    loss = world.loss()
    loss.backward()
    descend(world.judge)
    return loss


def clearing_first(world):
    world.judge.clear_gradients()
    world.loss().backward()
    with paddle.no_grad():
        for weight in world.judge.parameters():
            weight.subtract_(weight.grad.scale_(0.1))


def accumulating(world):
    for scale in 1.0, 0.5:
        (world.loss(world.x * scale) / 2).backward()
    descend(world.judge, sets_to_zero=False)


def two_networks(world):
    made = world.maker(world.x)
    world.loss(made.detach()).backward()
    descend(world.judge)
    loss = -world.loss(made)
    loss.backward()
    descend(world.maker)
    world.judge.clear_gradients()
    return loss


def with_a_metric(world):
    scores = world.judge(world.x)
    F.cross_entropy(scores, world.labels).backward()
    descend(world.judge)
    return (scores.argmax(1) == world.labels).astype("float32").mean(), F.softmax(scores)


@pytest.mark.parametrize("step", [one_step, accumulating, two_networks, with_a_metric])
def test_a_step_is_one_graph_with_no_call_of_paddle(step, backend):
    stats = assert_matches(step)
    assert stats.graphs == 1
    if backend == "native":
        [graph] = sotd.explain(step)(World()).graphs
        assert {op.name for op in graph.ops if op.refusal} <= {"set_grad_enabled"}


@pytest.mark.parametrize("step", [one_step, clearing_first])
def test_checking_a_step_leaves_no_trace(step, monkeypatch):
    monkeypatch.setenv("SOTD_CHECK", "3")
    assert_matches(step)


def test_gradients_may_be_cleared_first():
    assert_matches(clearing_first)


def test_gradients_add_up_across_calls():
    def drive(step, world):
        for call in range(5):
            step(world)
            if call == 2:
                descend(world.judge)

    assert assert_matches(lambda world: world.loss().backward(), drive).graphs == 2


def test_a_weight_that_was_cast_expects_gradients_of_its_new_dtype():
    def drive(step, world):
        weight = world.judge[0].weight
        world.judge.to(dtype="float64")
        kept = weight.sum()  # Its node now expects gradients of that dtype.
        world.judge.to(dtype="float32")
        step(world)
        weight.backward(paddle.ones(weight.shape))
        return kept, weight.grad.dtype

    assert_matches(lambda world: world.loss().backward(), drive)


def test_a_freed_graph_refuses_a_second_backward():
    def drive(step, world):
        _, shares = step(world)
        return outcome(shares.sum().backward), outcome(sotd.to_static(one_step)(world).backward)

    assert_matches(with_a_metric, drive)


def test_a_retained_graph_serves_another_backward():
    def step(world):
        scores = world.judge(world.x)
        scores.square().mean().backward(retain_graph=True)
        return scores

    assert_matches(step, lambda step, world: step(world).sum().backward())


def test_a_gradient_that_the_caller_holds_is_zeroed_or_left_as_in_eager():
    def drive(step, world):
        held = []
        for _ in range(3):
            step(world)
            for gradient in (weight.grad for weight in world.judge.parameters()):
                held += gradient, gradient.reshape([-1])[1:]
                gradient.detach().add_(paddle.ones_like(gradient))
        return held

    assert_matches(one_step, drive)
    assert_matches(clearing_first, drive)


def test_zeros_that_were_written_to_are_zeroed_again():
    def drive(step, world):
        for _ in range(3):
            step(world)
            world.judge[2].weight.grad.detach().fill_(1)
        step(world)

    assert_matches(one_step, drive)


@pytest.mark.parametrize("step", [clearing_first, accumulating, two_networks])
def test_a_bad_label_leaves_all_as_eager_does(step):
    def drive(step, world):
        step(world), step(world)
        world.labels[2] = 1000
        failure = outcome(step, world)
        world.labels[2] = 0
        world.loss().backward()  # It shows whether each gradient is replaced or added to.
        return failure

    assert_matches(step, drive)


@pytest.mark.parametrize(
    "watch",
    [
        lambda weight, hook: weight.register_hook(lambda gradient: hook() or gradient * 2),
        lambda weight, hook: weight._register_backward_hook(hook),
        lambda weight, hook: core.eager._add_backward_final_hook(hook),
    ],
    ids=["tensor", "reduce", "final"],
)
def test_a_hook_that_comes_later_fires(watch):
    def drive(step, world):
        calls = []
        step(world), step(world)
        watch(world.judge[0].weight, lambda: calls.append(1))
        step(world)
        assert calls
        return len(calls)

    assert_matches(one_step, drive, breaks=1)


def test_a_history_from_outside_goes_through_the_engine():
    def drive(step, world):
        for _ in range(2):
            step(world, world.maker(world.x))

    assert_matches(lambda world, x: world.loss(x).backward(), drive, breaks=1)


def test_tensors_that_share_a_gradient():
    def drive(step, world):
        weight = world.judge[0].weight
        step(weight, world.maker[3].weight.astype("float32"))
        step(weight, paddle.cast(weight, "float32").astype("float32"))
        step(weight, weight._copy_to(weight.place, True))

    assert_matches(lambda a, b: (a.sum() + 2 * b.sum()).backward(), drive, breaks=1)


def test_a_sparse_embedding_keeps_its_sparse_gradient():
    def step(world):
        world.judge(world.table(world.labels)).mean().backward()
        return world.table.weight.grad.is_selected_rows()

    def drive(step, world):
        return step(world), world.table.weight.grad.rows()

    assert assert_matches(step, drive).graphs == 1


def test_gradients_that_are_passed_in_and_then_cleared(backend):
    @paddle.no_grad()
    def step(world, gradients):
        for weight, gradient in zip(world.judge.parameters(), gradients, strict=True):
            weight.subtract_(gradient.scale_(0.1))
        world.judge.clear_gradients()

    def drive(step, world):
        for _ in range(2):
            world.loss().backward()
            step(world, [weight.grad for weight in world.judge.parameters()])

    assert (assert_matches(step, drive).native_ops > 0) == (backend == "native")


def test_an_op_that_may_fail_ends_the_graph_after_a_large_update():
    @paddle.no_grad()
    def step(weight):
        return paddle.multinomial(weight.scale_(0.5)[0])

    for rows, breaks in (4, 0), (1024, 1):
        captured = sotd.to_static(step)
        captured(paddle.ones([rows, 512]))
        assert len(captured.interruptions) == breaks


def test_averages_are_compiled(backend):
    def follow(world):
        with paddle.no_grad():
            for old, new in zip(world.averages, world.judge.parameters(), strict=True):
                old.set_value(0.9 * old + 0.1 * new)
            for old, new in zip(world.copies, world.averages, strict=True):
                old.copy_(new, True)

    def drive(step, world):
        world.averages, world.copies = (
            [paddle.ones_like(x) for x in world.judge.parameters()] for _ in range(2)
        )
        step(world), step(world)
        return world.averages, world.copies

    stats = assert_matches(follow, drive)
    assert (stats.native_ops == stats.captured_ops - 4) == (backend == "native")


def test_a_compiled_write_makes_an_older_backward_raise():
    def drive(step, world):
        loss = world.loss()
        step(world)
        return outcome(loss.backward)

    @paddle.no_grad()
    def shrink(world):
        for weight in world.judge.parameters():
            weight.scale_(0.5)

    assert_matches(shrink, drive)
