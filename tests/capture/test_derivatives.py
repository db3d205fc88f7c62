"""`paddle.grad` inside a captured function, and around one."""

import re
import sys

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn
from paddle.incubate.autograd import jvp, vjp

import sotd
from tests.capture.test_steps import backend, outcome, plain  # noqa: F401
from tests.support.workers import ROOT


def slope(y, x, **options):
    return paddle.grad(y, x, create_graph=True, **options)[0]


class World:
    def __init__(self, activation=nn.Tanh):
        paddle.seed(0)
        layers = nn.Linear(2, 8), activation(), nn.Linear(8, 8), activation(), nn.Linear(8, 1)
        self.net = nn.Sequential(*layers)
        self.x, self.y = paddle.rand([9, 1]), paddle.rand([9, 1])
        self.x.stop_gradient = self.y.stop_gradient = False

    def u(self):
        return self.net(paddle.concat([self.x, self.y], 1))

    def tensors(self):
        state = [*self.net.parameters(), self.x, self.y]
        return [state, [x.grad for x in state]]


def train(function, world):
    """The results of some steps, each with a backward from all that has a gradient."""
    optimizer, seen = paddle.optimizer.Adam(0.01, parameters=world.net.parameters()), []
    for _ in range(4):
        optimizer.clear_grad(False)
        seen.append(results := outcome(function, world))
        tensors = [y for y in paddle.utils.flatten(results) if isinstance(y, paddle.Tensor)]
        if terms := [(y * y).mean() for y in tensors if not y.stop_gradient]:
            seen.append(outcome(sum(terms).backward))
            optimizer.step()
    return seen


def assert_alike(wanted, found):
    for want, got in zip(
        *(map(plain, paddle.utils.flatten(x)) for x in (wanted, found)), strict=True
    ):
        if isinstance(want, tuple):
            np.testing.assert_allclose(got[0], want[0], rtol=5e-4, atol=2e-5)
            assert got[1:] == want[1:]
        else:
            assert got == (pytest.approx(want, 5e-4) if type(want) is float else want)


def assert_matches(function, drive=train, make=World):
    """Gives the stats."""
    worlds = make(), make()
    functions = function, sotd.to_static(function)
    assert_alike(*([drive(f, w), w.tensors()] for f, w in zip(functions, worlds, strict=True)))
    return sotd.stats()


def assert_whole(stats, backend):  # noqa: F811
    assert (stats.breaks, stats.fallbacks) == (0, 0)
    assert (stats.native_ops > 0.8 * stats.captured_ops) == (backend == "native")


def laplacian(w):
    u = w.u()
    return slope(slope(u, w.x), w.x) + slope(slope(u, w.y), w.y)


def fourth(w):
    u = w.u()
    return slope(slope(slope(slope(u, w.x), w.y), w.x), w.x)


def with_seeds(w):
    u = w.u()
    return paddle.grad([u, u * w.x], [w.x, w.y], [w.y * 2, None], create_graph=True)


def without_a_graph(w):
    u = w.u()
    return paddle.grad(u, [w.x, w.y], retain_graph=True), paddle.grad(u * 2, w.net[0].weight)


def with_an_unused_input(w):
    return paddle.grad(w.x.sin() * 2, [w.x, w.y], create_graph=True, allow_unused=True)


def with_a_stop(w):
    square = w.x * w.x
    return slope((square * w.u()).tanh() * 2, w.x, no_grad_vars=[square])


def by_a_computed_tensor(w):
    points = paddle.concat([w.x, w.y], 1) * 2
    return slope(slope(w.net(points), points)[:, :1] * 1, points)


def by_a_new_leaf(w):
    points = paddle.concat([w.x, w.y], 1).detach() * 2
    points.stop_gradient = False
    return (slope(w.net(points), points).square().sum(1).sqrt() - 1).square().mean()


def learning_to_learn(w):
    """A step of descent inside the loss."""
    weights, points = w.net.parameters(), paddle.concat([w.x, w.y], 1).detach()
    slopes = paddle.grad((w.net(points) * w.net(points)).mean(), weights, create_graph=True)
    adapted = [weight - 0.1 * each for weight, each in zip(weights, slopes, strict=True)]
    return F.linear(F.linear(points, *adapted[:2]).tanh(), *adapted[4:])


def hessian(w):
    points = paddle.concat([w.x, w.y], 1) * 1
    return paddle.autograd.hessian(w.net(points), points, batch_axis=0)[:, :, :] * 1


def jacobian(w):
    points = paddle.concat([w.x, w.y], 1) * 1
    return paddle.autograd.jacobian(w.net(points) * points, points, batch_axis=0)[:] * 1


def directional(w):
    points = paddle.concat([w.x, w.y], 1)
    return jvp(w.net, points, points * 2)[1], vjp(w.net, points)[1]


def with_readings(w):
    losses, log = [laplacian(w).square().mean()], {"total": 0}
    log["total"] += losses[0].item()
    losses.append((w.u() * 1).mean())
    log["total"] = log["total"] * 0.5 - float(losses[1])
    losses[1].scale_(3)
    return losses, log


def with_an_early_reading(w):
    boundary = w.u().square().mean()
    return boundary.item() * 2, boundary + laplacian(w).mean()


def whole_step(w):
    loss = laplacian(w).square().mean()
    loss.backward()
    with paddle.no_grad():
        for weight in w.net.parameters():
            if weight.grad is not None:
                weight.subtract_(weight.grad * 0.1)
    return loss.detach()


WHOLE = [
    laplacian, fourth, with_seeds, without_a_graph, with_an_unused_input, with_a_stop,
    by_a_computed_tensor, by_a_new_leaf, learning_to_learn, hessian, jacobian, directional,
    with_readings, with_an_early_reading, whole_step,
]  # fmt: skip


@pytest.mark.parametrize("function", WHOLE)
def test_a_derivative_stays_in_the_graph(function, backend):  # noqa: F811
    assert_whole(assert_matches(function), backend)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.GELU, nn.Sigmoid, nn.Softmax, nn.Silu])
@pytest.mark.parametrize("function", [laplacian, fourth])
def test_it_raises_where_paddle_has_no_rule(function, activation):
    assert_matches(function, make=lambda: World(activation))


def test_a_reading_that_decides_something_ends_the_graph():
    def function(w):
        residual = laplacian(w)
        size = residual.square().mean().item() * 2
        return residual * (size if size > 0 else 1)

    assert assert_matches(function).breaks > 0


def test_so_does_one_that_no_derivative_follows():
    assert assert_matches(lambda w: (w.u().mean().item(), w.u())).breaks > 0


def test_a_root_may_be_a_target():
    def function(w):
        u = w.u()
        return paddle.grad([u * u, u], [u, w.x], create_graph=True)

    assert_matches(function)


def test_an_unused_input_raises():
    assert_matches(lambda w: paddle.grad(w.x * 2, [w.x, w.y]))


def test_hooks_see_their_gradients():
    def drive(function, world):
        seen = []
        world.x = world.x * 1
        world.x.register_hook(lambda gradient: seen.append(gradient.detach()) or gradient * 2)
        return function(world), seen

    assert_matches(lambda w: slope(slope(w.net(w.x * w.y.tile([1, 2])), w.x), w.x), drive)


def test_a_history_from_outside_counts():
    def drive(function, world):
        apart = function(world)
        world.y = world.x.sin()
        return apart, function(world)

    assert_matches(laplacian, drive)


@pytest.mark.parametrize("write", ["set_value", "copy_"])
def test_a_write_before_the_backward_counts_as_in_eager(write):
    def drive(function, world):
        for _ in range(2):
            loss = function(world).square().mean()
            with paddle.no_grad():
                weight = world.net[2].weight
                getattr(weight, write)(weight * 0.5, *[True] * (write == "copy_"))
            loss.backward()

    assert_matches(laplacian, drive)


def test_a_derivative_of_what_leaves():
    def drive(function, world):
        return train(lambda w: slope(function(w), w.x), world)

    assert_matches(laplacian, drive)


@pytest.mark.parametrize("function", [laplacian, fourth, with_seeds, by_a_new_leaf, hessian])
def test_derivatives_outside_are_compiled(function, backend):  # noqa: F811
    plain_world, world = World(), World()
    world.net = sotd.to_static(world.net)
    assert_alike(*([train(function, w), w.tensors()] for w in (plain_world, world)))
    assert (sotd.stats().graphs > 1) == (backend == "native")


# Paddle has a concat's higher rule for such a part, but only until `stop_gradient` is read or set.
BARE = {
    "argument": lambda x, t: t,
    "zeros": lambda x, t: paddle.zeros_like(x),
    "uniform": lambda x, t: paddle.rand(x.shape),
    "normal": lambda x, t: paddle.randn(x.shape),
    "one-hot": lambda x, t: F.one_hot((x[:, 0] > 9).astype("int64"), 1),
}


@pytest.mark.parametrize("captured", ["part", "network", "all"])
@pytest.mark.parametrize("part", BARE.values(), ids=BARE)
def test_a_constant_may_be_joined_to_the_coordinates(part, captured):
    def run(marked):
        def mark(name):
            return sotd.to_static if name == marked else lambda function: function

        world = World()
        parts = mark("part")(lambda x, t: [(x * 2 + 1).tanh(), part(x, t)])
        network = mark("network")(lambda x, t: world.net(paddle.concat(parts(x, t), 1)))
        second = mark("all")(lambda x, t: slope(slope(network(x, t), x), x))
        for _ in range(3):
            second(world.x, paddle.rand([9, 1])).square().mean().backward()
        return world.tensors()

    assert_alike(run(None), run(captured))
    assert sotd.stats().captured_ops


def test_a_third_derivative_outside_a_network_that_ends_in_tanh():
    plain_world, world = World(), World()
    for each in plain_world, world:
        each.net.append(nn.Tanh())
    world.net = sotd.to_static(world.net)
    assert_alike(*([train(fourth, w), w.tensors()] for w in (plain_world, world)))


def test_a_higher_derivative_passes_through_the_result_of_tanh():
    def function(w):
        u = w.u().tanh()
        return slope(slope(slope(u, w.x), w.x), u)

    assert_matches(function)


@pytest.mark.parametrize("ending", [paddle.tanh, paddle.exp, F.sigmoid, F.silu])
@pytest.mark.parametrize("is_hooked", [False, True])
def test_so_it_does_outside(ending, is_hooked, backend):  # noqa: F811
    def drive(function, world):
        seen = []
        for _ in range(3):
            u = function(world)
            curvature = slope(slope(u, world.x), world.x) * 1000
            if is_hooked:
                u.register_hook(lambda gradient: gradient * 3)
                curvature.sum().backward()
            else:
                seen.append(paddle.grad(curvature, u))
        return seen

    assert_matches(lambda w: ending(w.u()), drive)


@pytest.mark.parametrize("inside", [0, 1])
def test_a_third_derivative_of_silu_has_all_its_terms(inside):
    def start(w):
        u = w.u()
        return (u, slope(u, w.x)) if inside else (u,)

    def drive(function, world):
        seen = []
        for _ in range(4):
            held = list(function(world))  # Eager loses a term without them.
            while len(held) < 4:
                held.append(slope(held[-1], world.x))
            seen.append(held[-1] * 1000)
        return seen

    assert_matches(start, drive, make=lambda: World(nn.Silu))


def test_the_number_of_points_may_vary(backend):  # noqa: F811
    def drive(function, world):
        seen = []
        for count in 9, 5, 12, 30, 7:
            world.x, world.y = (paddle.linspace(0, end, count)[:, None] * 1 for end in (1, 2))
            world.x.stop_gradient = world.y.stop_gradient = False
            seen.append(train(function, world))
        return seen

    stats = assert_matches(laplacian, drive)
    assert_whole(stats, backend)
    assert stats.graphs <= 2


def test_the_example_finds_its_solution(session_home):
    output = session_home.finish(session_home.start(sys.executable, ROOT / "examples/physics.py"))
    assert float(re.search(r"largest error (\S+),", output.stdout)[1]) < 0.05
