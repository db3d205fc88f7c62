"""What users do with the autograd graph of a captured call, on each back end that compiles."""

import copy
import sys
import threading

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd


@pytest.fixture(autouse=True, params=["native", "paddle"])
def compiled_ops(request, clean_slate, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", request.param)
    monkeypatch.setenv("SOTD_MIN_GRAPH_SIZE", "0")
    monkeypatch.setenv("SOTD_WAIT", "1")
    yield
    assert getattr(sotd.stats(), f"{request.param}_ops") > 0


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.LayerList([nn.Linear(3, 8), nn.Linear(8, 8), nn.Linear(8, 1)])

    def forward(self, x):
        hidden = self.layers[1](self.layers[0](x).tanh()).sin()
        return self.layers[2](hidden * hidden)


def numbers(value):
    return [x if isinstance(x, str | None) else x.numpy() for x in paddle.utils.flatten(value)]


def assert_matches(use, make=Network):
    paddle.seed(0)
    eager, points = make(), np.random.RandomState(0).randn(5, 3).astype("float32")
    seen = []
    for network in sotd.to_static(copy.deepcopy(eager)), eager:
        paddle.seed(1)
        found = use(network, paddle.to_tensor(points, stop_gradient=False))
        seen.append(numbers([found, [p.grad for p in network.parameters()], paddle.rand([1])]))
    for got, want in zip(*seen, strict=True):
        if isinstance(want, np.ndarray):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
        else:
            assert got == want


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error).__name__


def slope(y, x):
    return paddle.grad(y, x, create_graph=True)[0]


def penalty_in_mid_run(network, x):
    optimizer = paddle.optimizer.SGD(0.1, parameters=network.parameters())
    for step in range(4):
        optimizer.clear_grad()
        y = network(x)
        loss = y.square().mean() + (slope(y, x).square().mean() if step == 2 else 0)
        loss.backward()
        optimizer.step()
        yield loss


def third_order(network, x):
    yield paddle.grad(slope(slope(network(x), x), x), x)


def hessian(network, x):
    point = x[0].detach().requires_grad_()
    yield paddle.autograd.hessian(network(point).sum(), point)[:]


def jvp(network, x):
    yield paddle.incubate.autograd.jvp(network, x, paddle.ones_like(x))


def retained(network, x):
    loss = network(x).square().sum()
    yield paddle.grad(loss, x, retain_graph=True)
    loss.backward(retain_graph=True)
    loss.backward()
    yield outcome(loss.backward)


def stopped_at_the_result(network, x):
    y = network(x)
    loss = y.square().sum()
    yield paddle.grad(loss, y, retain_graph=True)
    loss.backward()


def input_written_in_place(network, x):
    inner = x * 2
    y = network(inner)
    inner.scale_(3.0)
    yield outcome(y.sum().backward)
    network.clear_gradients(set_to_zero=False)  # How far a failed backward got may differ.


def stepped_before_backward(network, x):
    y = network(x)
    for parameter in network.parameters():
        parameter.set_value(parameter * 0.5 + 0.25)
    y.sum().backward()
    yield x.grad


def hooks_at_second_order(network, x):
    seen, y = [], network(x)
    for tensor in x, y, network.layers[0].weight:
        tensor.register_hook(lambda gradient: seen.append(gradient.detach()) or gradient * 2)
    slope(y.square(), x).square().sum().backward()
    yield sorted(seen, key=lambda gradient: gradient.shape)


class Cut(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, a, b):
        return a + b

    @staticmethod
    def backward(ctx, gradient):
        return None, gradient


def given_no_gradient(network, x):
    Cut.apply(network(x), x[:, :1]).sum().backward()
    yield x.grad


def differentiated_under_saved_tensor_hooks(network, x):
    y = network(x).sum()
    with paddle.autograd.saved_tensors_hooks(paddle.Tensor.numpy, paddle.to_tensor):
        yield slope(y, x)
    y, packed = network(x).sum(), []
    with paddle.autograd.saved_tensors_hooks(lambda t: packed.append(t) or t, lambda t: t):
        x.set_value(x * 2)
        y.backward()
        assert not packed
        x.tanh()
        assert packed


def counted_from_backward_on(network, x):
    y = network(x)
    before = paddle.base.core.get_low_precision_op_list()
    paddle.set_flags({"FLAGS_low_precision_op_list": 1})
    try:
        y.backward()
        yield str(paddle.get_flags("FLAGS_low_precision_op_list"))
    finally:
        paddle.set_flags({"FLAGS_low_precision_op_list": 0})
    yield str(paddle.base.core.get_low_precision_op_list().get("tanh") == before.get("tanh"))


def result_cleared(network, x):
    y = network(x)
    loss = y.sum()
    y._clear_data()
    loss.backward()
    yield x.grad


def cast_before_a_backward_that_does_not_read_it(network, x):
    y = network(x)
    network.layers[0].to(dtype="float16")
    yield from paddle.grad(y, [network.layers[1].weight, network.layers[0].bias])


def cast_before_the_forward(network, x):
    network.to(dtype="float64")
    yield network.layers[0].weight.sum()  # Its node now expects gradients of that dtype.
    network.to(dtype="float32")
    network(x).sum().backward()
    assert network.layers[0].weight.grad.dtype == paddle.float32


@pytest.mark.parametrize(
    "use",
    [
        cast_before_the_forward,
        penalty_in_mid_run,
        third_order,
        hessian,
        jvp,
        retained,
        stopped_at_the_result,
        input_written_in_place,
        stepped_before_backward,
        hooks_at_second_order,
        given_no_gradient,
        differentiated_under_saved_tensor_hooks,
        counted_from_backward_on,
        result_cleared,
        cast_before_a_backward_that_does_not_read_it,
    ],
)
def test_it_matches_eager(use):
    assert_matches(lambda network, x: list(use(network, x)))


class Noisy(Network):
    def forward(self, x):
        return super().forward(x * F.dropout(paddle.ones_like(x), 0.5))


def test_a_second_derivative_meets_the_draws_of_forward():
    assert_matches(lambda network, x: slope(slope(network(x), x), x), Noisy)


@pytest.mark.parametrize("kind", [Network, Noisy])
def test_a_second_derivative_does_not_repeat_the_draws_of_another_thread(kind):
    network, x = sotd.to_static(kind()), paddle.ones([5, 3]).requires_grad_()
    results, drawn, done = [network(x) for _ in range(40)], [], threading.Event()

    def draw():
        while not done.is_set():
            drawn.append(tuple(paddle.rand([4]).tolist()))

    thread, interval = threading.Thread(target=draw), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        for y in results:
            slope(y, x)
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert len(set(drawn)) == len(drawn) > 0


class Normalized(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm, self.weight = nn.BatchNorm1D(3), self.create_parameter([4, 3])

    def forward(self, x):
        return (self.norm(x) @ self.weight.T).tanh()


@pytest.mark.filterwarnings("ignore:When training")
def test_a_write_between_two_orders_reaches_the_second():
    def use(network, x):
        y = network(x)
        penalty = slope(y, x).square().sum()
        for tensor in x, y, network.weight:
            tensor.set_value(tensor.cos())
        penalty.backward()
        return x.grad

    assert_matches(use, Normalized)


class Masked(Network):
    def forward(self, x):
        return (super().forward(x) + float("-inf")).exp() + x


def test_a_check_that_starts_after_forward_does_not_see_its_infinities():
    def use(network, x):
        y = network(x)
        paddle.set_flags({"FLAGS_check_nan_inf": True})
        try:
            y.backward()
        finally:
            paddle.set_flags({"FLAGS_check_nan_inf": False})
        return x.grad

    assert_matches(use, Masked)


class FirstOrderOnly(Network):
    def forward(self, x):
        return F.gelu(super().forward(x)) * 2


def test_where_eager_has_no_second_derivative_the_error_is_its_own():
    def use(network, x):
        error = outcome(lambda: slope(slope(network(x), x), x))
        assert isinstance(error, str)
        return error

    assert_matches(use, FirstOrderOnly)
