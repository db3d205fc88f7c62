"""Each op under `paddle.grad` inside a region, to every order that eager has."""

import itertools

import numpy as np
import paddle
import pytest

from sotd import _leaves
from tests.compiler import test_saved_tensors as catalog
from tests.compiler import writes
from tests.compiler.harness import Case, check, check_native, normal, tensor
from tests.support import graphs

pytestmark = pytest.mark.filterwarnings("ignore:When training")

HIGHEST_ORDER = 4
GRAD = "sotd._leaves.gradients"
weights_for = graphs.unrecorded(lambda y: writes.weights_for(y).detach())


def slopes(y, sources):
    """Those that exist."""
    found = _leaves.gradients([y], [weights_for(y)], sources, [], True, True)
    return [slope for slope in found if slope is not None]


def differentiated(function, order):
    """One more derivative is the case's own, so the highest is of that order."""

    def run(*arguments):
        sources = [x for x in arguments if not x.stop_gradient]
        y = graphs.tensors_in(function(*arguments))[-1]
        for _ in range(order - 1):
            # The factor makes each order depend on the one before, even for a linear op.
            terms = (slope.reshape([-1]) for slope in slopes(y * y, sources))
            y = paddle.concat(list(terms)) * 0.25
        return y

    return run


def enters_a_graph(case):
    """Not so if Paddle has no rule of that order."""
    try:
        with paddle.enable_grad():
            case.observe(graphs.trace(case.function, *case.arguments).outputs)
    except (graphs.RefusedError, RuntimeError, ValueError, OSError, SystemError):
        return False
    return True


class DerivativeCase(Case):
    def floor_for(self, expected):
        return self.tolerance * max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1)


@pytest.mark.parametrize("order", range(2, HIGHEST_ORDER + 1))
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_op(dtype, order, request):
    """Ops with windows are compiled only in float32. The others are held to float64's rounding."""
    if dtype == "float64":
        request.getfixturevalue("doubles")
    cases = [
        DerivativeCase(name, differentiated(f, order), *(make() for make in makers), tolerance=1e-3)
        for name, (f, *makers) in (catalog.POINTWISE | catalog.OTHERS).items()
        if ("conv" in name or "pool" in name or name == "matmul") == (dtype == "float32")
    ]
    with graphs.intercepting():
        cases = list(filter(enters_a_graph, cases))
    assert len(cases) > (20 if dtype == "float64" else 0)
    is_third_of_a_convolution = dtype == "float32" and order == 3
    assert (GRAD in check(*cases).callees) == is_third_of_a_convolution


@pytest.mark.parametrize("order", [2, 3])
def test_ties_and_kinks(order):
    functions = {
        **{f.__name__: f for f in (paddle.maximum, paddle.minimum)},
        **{f.__name__: lambda x, y, f=f: f(x - y) + x for f in (paddle.abs, paddle.sign)},
    }
    check_native(
        *(
            DerivativeCase(name, differentiated(f, order), tensor([0.0, 1, 2]), tensor([1.0, 1, 1]))
            for name, f in functions.items()
        )
    )


def test_each_function_at_its_kinks():
    """A second rule of Paddle's may take another side than the first."""

    def weighted(f):
        def run(x, weight):
            y = f(x) * weight
            return paddle.concat([slopes(y, [x])[0], y])

        return run

    points = [0, 0.5, -0.5, 1, -1, 3, -3, 6, 20]
    cases = [
        DerivativeCase(name, weighted(f), tensor(points), normal(len(points)), tolerance=1e-4)
        for name, (f, *makers) in catalog.POINTWISE.items()
        if len(makers) == 1 and makers[0]().min() < 0
    ]
    with graphs.intercepting():
        cases = list(filter(enters_a_graph, cases))
    assert "leaky_relu" in [case.name for case in cases]
    check(*cases)


def network(x, widths):
    weights = [normal(a, b) for a, b in itertools.pairwise(widths)]

    def run():
        y = x()
        for weight in weights[:-1]:
            y = (y @ weight * weight.shape[0] ** -0.5).tanh()
        return y @ weights[-1]

    return run, weights


def slope(y, x):
    return _leaves.gradients([y], [None], [x], [], True, True)[0]


def products_of(compiled):
    return sum("matmul [96,32] [32,32]" in task.label for task in compiled.tasks)


def test_a_laplacian_takes_four_passes_forward_and_four_back():
    x, y = normal(96, 1), normal(96, 1)
    net, weights = network(lambda: paddle.concat([x, y], 1), [2, 32, 32, 32, 1])

    def laplacian():
        u = net()
        return slope(slope(u, x), x) + slope(slope(u, y), y)

    case = DerivativeCase("laplacian", laplacian, leaves=[x, y, *weights], tolerance=1e-4)
    assert products_of(check_native(case)) == 2 * (4 + 4)


@pytest.mark.parametrize("count", [1024, 2601, 1031])
def test_a_tile_of_points_goes_through_all_layers(count):
    x, y = normal(count, 1), normal(count, 1)
    net, weights = network(lambda: paddle.concat([x, y], 1), [2, 50, 50, 50, 2])

    def loss():
        u = net()
        return (slope(slope(u[:, :1], x), x) * u[:, 1:] + slope(u, y)).square().mean()

    compiled = check_native(DerivativeCase("loss", loss, leaves=[x, y, *weights], tolerance=1e-4))
    loops = [task for task in compiled.tasks if task.HasField("repeat")]
    whole = [task for task in compiled.tasks if f"matmul [{count},50] [50,50]" in task.label]
    is_prime = count == 1031
    assert (len(loops), bool(whole)) == ((0, True) if is_prime else (2, False))


def test_each_order_adds_one_pass():
    x = normal(96, 1)
    net, weights = network(lambda: x, [1, 32, 32, 1])

    def fourth():
        return slope(slope(slope(slope(net(), x), x), x), x)

    case = DerivativeCase("fourth", fourth, leaves=[x, *weights], tolerance=1e-4)
    assert products_of(check_native(case)) == 5 + 5


def check_slopes_of_each_output(net, x, weights):
    def slopes():
        u = net()
        return sum(slope(u[:, i : i + 1], x) for i in range(3)).detach() * 1

    check_native(DerivativeCase("slopes", slopes, leaves=[x, *weights]))


def test_an_infinite_slope_beside_a_coordinate_stays_out_of_its_derivative():
    x, y = normal(96, 1), paddle.rand([96, 1]).floor()
    net, weights = network(lambda: paddle.concat([x * x, y], 1).sqrt(), [2, 32, 32, 3])
    check_slopes_of_each_output(net, x, weights)


@pytest.mark.parametrize("scaled", [paddle.divide, lambda x, y: x * (1 / y)], ids=["/", "*"])
def test_so_does_an_infinite_factor(scaled):
    x, y = normal(96, 1), paddle.rand([96, 1]).floor()

    def features():
        return scaled(paddle.concat([x, y + 1], 1), paddle.concat([y + 1, y], 1)).tanh()

    net, weights = network(features, [2, 32, 32, 3])
    check_slopes_of_each_output(net, x, weights)


GATES = {
    "clip": lambda x: x.clip(0, 9),
    "abs": lambda x: (x - x.detach()).abs(),
    "power": lambda x: x**0 - 1,
    "where": lambda x: paddle.where(x > 0, x, paddle.zeros_like(x)),
}


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
@pytest.mark.parametrize(
    "after", [paddle.sqrt, lambda y: y * (1 / y.detach())], ids=["root", "inf"]
)
def test_a_closed_gate_keeps_an_infinite_slope_out_of_a_derivative(gate, after):
    x = normal(96, 1)
    net, weights = network(lambda: x, [1, 32, 32, 3])
    check_slopes_of_each_output(lambda: net() + after(gate(x)), x, weights)
