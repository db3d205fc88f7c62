"""Derivatives that are taken outside a network, by the coordinates of its points."""

import functools
import gc
import os
import random
import weakref

import paddle
import pytest
from paddle import nn

import sotd
from sotd._backends.derivatives import demand, jets
from tests.capture.test_derivatives import assert_alike, slope
from tests.capture.test_steps import outcome

STEPS = 5


@pytest.fixture(autouse=True)
def log(clean_slate, monkeypatch):
    """What jets have done. Even small networks get them."""
    events = []

    def logging(name):
        method = getattr(jets._Jet, name)

        def logged(self, *arguments):
            events.append(name)
            return method(self, *arguments)

        monkeypatch.setattr(jets._Jet, name, logged)

    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    monkeypatch.setattr(demand, "_OVERHEAD", 0)
    for name in "__init__", "_backward", "rerun":
        logging(name)
    return events


class Network(nn.Layer):
    def __init__(self, columns, outputs, activation):
        super().__init__()
        self.first, self.second = nn.Linear(columns, 8), nn.Linear(8, 8)
        self.last, self.activation = nn.Linear(8, outputs), activation

    def forward(self, *xs):
        hidden = self.activation(self.first(paddle.concat(xs, 1) if xs[1:] else xs[0]))
        return self.last(self.activation(self.second(hidden)))


class World:
    def __init__(self, widths=(2,), outputs=1, activation=paddle.tanh, kind=Network):
        paddle.seed(0)
        self.net = kind(sum(widths), outputs, activation)
        self.xs = [paddle.rand([9, width]) for width in widths]
        for x in self.xs:
            x.stop_gradient = False
        self.x = self.xs[0]

    def u(self):
        return self.net(*self.xs)

    def tensors(self):
        state = [*self.net.parameters(), *self.xs]
        return [state, [x.grad for x in state]]


def column(y, index):
    return y[:, index : index + 1]


def laplacian(u, x):
    slopes = slope(u, x)
    return sum(column(slope(column(slopes, i), x), i) for i in range(x.shape[1]))


def descend(loss):
    loss.square().mean().backward()
    return loss


def assert_matches(step, steps=STEPS, **options):
    """`step(world, index)` runs a backward. Steps of descent follow."""

    def train(world):
        optimizer, seen = paddle.optimizer.SGD(0.01, parameters=world.net.parameters()), []
        for index in range(steps):
            optimizer.clear_grad(False)
            seen.append(step(world, index))
            optimizer.step()
        return seen, world.tensors()

    plain, captured = World(**options), World(**options)
    sotd.to_static(captured.net)
    assert_alike(train(plain), train(captured))


def assert_served(log):
    """The first step shows that derivatives are taken, and the second which."""
    assert log == ["__init__", "_backward"] * (STEPS - 2)


def poisson(w, _index):
    return descend(laplacian(w.u(), w.x))


def flow(w, _index):
    u = w.u()
    velocity, pressure = u[:, :2], slope(column(u, 2), w.x)
    residuals = [
        (velocity * slope(column(u, i), w.x)).sum(1, keepdim=True)
        + column(pressure, i)
        - laplacian(column(u, i), w.x)
        for i in range(2)
    ]
    return descend(paddle.concat(residuals, 1))


def heat(w, _index):
    (x, y, t), u = w.xs, w.u()
    return descend(slope(u, t) - slope(slope(u, x), x) - slope(slope(u, y), x))


def beam(w, _index):
    return descend(slope(slope(slope(slope(w.u(), w.x), w.x), w.x), w.x))


def with_seeds_that_have_histories(w, _index):
    u = w.u()
    return descend(laplacian(u * u * column(w.x, 0).sin(), w.x))


def with_an_unused_order(w, _index):
    u = w.u()
    return laplacian(u, w.x).detach(), descend(slope(u, w.x))


def with_a_last_order_without_history(w, _index):
    u = w.u()
    residual = laplacian(u, w.x)
    return paddle.grad(slope(u, w.x), w.x, retain_graph=True), descend(residual)


def at_computed_points(w, _index):
    return descend(laplacian(w.net(w.x * w.x * w.net.last.bias.exp()), w.x))


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (poisson, {}),
        (poisson, {"widths": [3], "activation": paddle.sin}),
        (poisson, {"activation": lambda x: (-x * x).exp()}),
        (poisson, {"activation": paddle.exp}),
        (flow, {"outputs": 3}),
        (heat, {"widths": [1, 1, 1]}),
        (beam, {"widths": [1]}),
        (with_seeds_that_have_histories, {}),
        (with_an_unused_order, {}),
        (with_a_last_order_without_history, {}),
        (at_computed_points, {}),
    ],
)
def test_one_jet_answers_them_all(step, options, log):
    assert_matches(step, **options)
    assert_served(log)


def test_so_it_does_in_float64(log):
    paddle.set_default_dtype("float64")
    try:
        assert_matches(poisson)
    finally:
        paddle.set_default_dtype("float32")
    assert_served(log)


def test_the_number_of_points_may_vary(log):
    def step(w, index):
        w.xs = [paddle.linspace(0, 1, 2 * (5 + index)).reshape([-1, 2])]
        w.xs[0].stop_gradient = False
        return descend(laplacian(w.u(), w.xs[0]))

    assert_matches(step)
    assert "_backward" in log


@pytest.mark.parametrize("is_twin", [False, True])
def test_coordinates_may_share_their_memory(is_twin, log):
    def step(w, index):
        x, y = w.xs
        if index == STEPS - 1:
            y = x if is_twin else x.detach()
            y.stop_gradient = False
        u = w.net(x, y)
        return descend(slope(slope(u, x), x) + 2 * slope(slope(u, y), y))

    assert_matches(step, widths=[1, 1])
    assert log.count("__init__") == STEPS - 2
    assert ("rerun" in log) == is_twin  # It needs the mixed derivatives too.


def test_a_call_with_far_more_points_gets_no_jet(log):
    def step(w, index):
        grid = paddle.linspace(0, 1, 200).reshape([-1, 2])
        grid.stop_gradient = False
        return slope(w.net(grid), grid), poisson(w, index)

    assert_matches(step)
    assert log.count("__init__") == log.count("_backward") > 0


def test_an_order_that_recurs_is_learned(log):
    def step(w, index):
        residual = laplacian(w.u(), w.x)
        return descend(slope(residual, w.x) if index % 4 == 3 else residual)

    assert_matches(step, steps=60)
    assert log.count("rerun") == 2  # Once for the order, and once for its seeds.
    assert log[-20:] == ["__init__", "_backward"] * 10


def test_hooks_fire_as_in_eager(log):
    def step(w, _index):
        seen, x = [], w.x * 1
        x.register_hook(lambda gradient: seen.append(gradient.detach()) or gradient * 2)
        hook = w.net.first.weight.register_hook(lambda gradient: seen.append(gradient.detach()))
        loss = descend(laplacian(w.net(x), x))
        hook.remove()
        return loss, sorted(seen, key=lambda gradient: gradient.shape)

    assert_matches(step)
    assert_served(log)


def test_a_backward_may_be_retained(log):
    def step(w, _index):
        residual = laplacian(w.u(), w.x)
        alone = paddle.grad(residual.sum(), w.net.second.weight, retain_graph=True)
        return alone, descend(residual), outcome(descend, residual)

    assert_matches(step)
    assert log.count("_backward") == 2 * (STEPS - 2)


def higher_order(w, residual):
    return slope(residual, w.x)


def by_a_weight(w, residual):
    return slope(residual, w.net.first.weight)


def after_a_silent_write(w, residual):
    w.net.second.weight.set_value(w.net.second.weight * 0.5)
    return residual


def after_a_write_in_place(w, residual):
    with paddle.no_grad():
        w.net.second.weight.scale_(0.5)
    return residual


@pytest.mark.parametrize(
    "surprise", [higher_order, by_a_weight, after_a_silent_write, after_a_write_in_place]
)
def test_what_a_jet_cannot_answer_goes_to_paddle(surprise, log):
    def step(w, index):
        residual = laplacian(w.u(), w.x)
        return outcome(descend, surprise(w, residual) if index == STEPS - 2 else residual)

    assert_matches(step)
    assert "rerun" in log


def test_so_does_a_first_seed_for_a_mixed_derivative(log):
    def step(w, index):
        u = w.u()
        mixed = column(slope(column(slope(u, w.x), 0), w.x), 1)
        return descend(laplacian(u, w.x) + mixed * float(index >= STEPS - 2))

    assert_matches(step)
    assert log.count("rerun") == 1


def test_so_do_terms_of_a_sum_whose_seeds_part(log, monkeypatch):
    counts, record = [], jets._native.record_jet
    monkeypatch.setattr(
        jets._native,
        "record_jet",
        lambda *x: counts.append(x[-1].evaluation.sums.shape[1]) or record(*x),
    )

    def step(w, index):
        slopes = slope(w.u(), w.x)
        xx, yy = (column(slope(column(slopes, i), w.x), i) for i in range(2))
        return descend(xx + (yy if index < 4 else 2 * yy))

    assert_matches(step, steps=24)
    assert log.count("rerun") == 1
    assert counts[:4] == [6, 1, 1, 2]


def test_so_does_a_backward_under_saved_tensor_hooks(log):
    def step(w, index):
        residual = laplacian(w.u(), w.x)
        if index < STEPS - 1:
            return descend(residual)
        with paddle.autograd.saved_tensors_hooks(lambda x: x.detach(), lambda x: x):
            return descend(residual)

    assert_matches(step)
    assert log[-2:] == ["__init__", "rerun"]


def test_so_does_a_derivative_after_a_write(log):
    def step(w, index):
        u = w.u()
        slopes = slope(u, w.x)
        if index == STEPS - 1:
            after_a_silent_write(w, None)
        return descend(slope(column(slopes, 0), w.x) + slope(column(slopes, 1), w.x))

    assert_matches(step)
    assert "rerun" in log


@pytest.mark.parametrize(
    ("power", "has_two_slopes"), [(lambda x: x**1.5, False), (lambda x: x**2.5, True)]
)
def test_an_infinite_slope_that_eager_never_meets_does_no_harm(power, has_two_slopes, log):
    class Singular(Network):
        def forward(self, x):
            return super().forward(x) * power(column(x, 0))

    def step(w, index):
        if index < STEPS - 1:
            return poisson(w, index)
        w.x.set_value(w.x * (w.x > w.x[:, 0].min()).astype("float32"))
        w.x.clear_gradient()
        return descend(slope(w.u(), w.x)) if has_two_slopes else slope(w.u(), w.x)

    assert_matches(step, kind=Singular)
    assert "_backward" in log


class Centered(Network):
    def forward(self, x):
        return super().forward(x - (x * x).mean(0))


class WithShortcut(Network):
    """Its first derivatives depend on a weight that the second do not."""

    def __init__(self, columns, outputs, activation):
        super().__init__(columns, outputs, activation)
        self.shortcut = nn.Linear(columns, outputs)

    def forward(self, x):
        return super().forward(x) + self.shortcut(x)


@pytest.mark.parametrize("kind", [Centered, WithShortcut])
def test_some_networks_have_no_jet(kind, log):
    assert_matches(poisson, kind=kind)
    assert log == []


def test_a_function_that_brings_its_own_gradient_may_take_the_points():
    class Mixed(Network):
        def forward(self, x, y):
            return super().forward(x, y) + y.atan() + (y + 1).log2()

    assert_matches(lambda w, _index: slope(w.u(), w.x), widths=[1, 1], kind=Mixed)


GATES = {
    "where": lambda u, x: paddle.where(column(x, 0) > 0.5, u * u + 1, paddle.zeros_like(u)),
    "a column of its own": lambda u, x: paddle.concat([u * u + 1, paddle.zeros_like(u)], 1),
}


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
def test_nor_does_one_whose_gradient_drops_an_infinite_seed(gate, log):
    class Gated(Network):
        def forward(self, x):
            return gate(super().forward(x), x)

    assert_matches(lambda w, _index: descend(laplacian(w.u() ** 1.5, w.x)), kind=Gated)
    assert log == []


def test_each_derivative_of_a_piecewise_linear_network_has_its_own_backward(log):
    def step(w, _index):
        u = w.u()
        return [descend(each) for each in (slope(u, w.x), slope(u * 2, w.x))]

    assert_matches(step, widths=[1], activation=nn.functional.relu)
    assert log == []


def test_a_jet_must_cost_less(log, monkeypatch):
    assert_matches(lambda w, _: descend(slope(w.u(), w.x)), widths=[3])
    monkeypatch.setattr(demand, "_OVERHEAD", 1 << 19)
    assert_matches(poisson)
    assert log == []


def test_results_that_are_kept_hold_few_jets(monkeypatch):
    made, kept, world = weakref.WeakSet(), [], World()
    record = jets._native.record_jet
    monkeypatch.setattr(jets._native, "record_jet", lambda *x: made.add(x[-1]) or record(*x))
    sotd.to_static(world.net)
    gc.disable()
    try:
        for _ in range(30):
            kept.append(world.u())
            laplacian(kept[-1], world.x)
        assert 0 < len(made) <= 8
        kept.clear()
        assert not made
    finally:
        gc.enable()


def random_step(seed, w, _index):
    draws, pool = random.Random(seed), [w.u()]
    for _ in range(7):
        y, x = draws.choice(pool[:4]), draws.choice(w.xs)
        y = column(y, draws.randrange(y.shape[1])) if draws.random() < 0.7 else y * y
        pool.append(slope(y, x))
    return descend(paddle.concat(draws.sample(pool, 4), 1))


def test_random_derivatives_match_eager(log):
    count = int(os.environ.get("SOTD_TEST_DERIVATIVES", "200")) // 40
    for seed in range(count):
        sotd.reset()
        draws = random.Random(seed)
        widths, outputs = draws.choice([[1], [2], [1, 1], [2, 1]]), draws.randint(1, 2)
        assert_matches(functools.partial(random_step, seed), widths=widths, outputs=outputs)
    assert log.count("_backward") > count
