"""Each op's backward sees a later write just where eager's does, at the first two orders."""

from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import _C_ops, geometric

from tests.compiler import writes
from tests.compiler.harness import Case, check, check_native, tensor
from tests.compiler.lowerings import test_recurrent as recurrent
from tests.support import graphs

pytestmark = pytest.mark.filterwarnings("ignore:When training")

MATRIX, IMAGE, VOLUME = (3, 4), (2, 4, 4, 4), (1, 2, 4, 4, 4)


def unit(*shape):
    return lambda: tensor(np.random.uniform(0.1, 0.9, shape or MATRIX))


def wide(*shape):
    return lambda: tensor(np.random.uniform(-4, 4, shape or MATRIX))


def fixed(*shape):
    return lambda: unit(*shape)().detach()


def ints(*shape):
    return lambda: tensor(np.random.randint(0, 3, shape))


def bools():
    return lambda: tensor(np.random.rand(*MATRIX) < 0.5)


def assign_where(x, mask):
    y = x * 2
    y[mask] = 0.5
    return y


def each(functions, *makers, **keywords):
    return {f.__name__: (partial(f, **keywords), *makers) for f in functions}


def einsum(equation, left, right):
    return {equation: (partial(paddle.einsum, equation), wide(*left), wide(*right))}


def cross_entropy(is_soft):
    def both_results(x, y):
        softmax, loss = _C_ops.cross_entropy_with_softmax(x, y, is_soft, True, True, -100, -1)
        return softmax.detach(), loss

    return both_results


def best_two(x):
    values, positions = x.topk(2)
    return values, positions.detach()


NORM = wide(*IMAGE), unit(4), wide(4)
STATISTICS = fixed(4), fixed(4)
POINTWISE = {
    **each([paddle.sqrt, paddle.rsqrt, paddle.reciprocal, paddle.log, paddle.log1p], unit()),
    **each([paddle.log2, paddle.log10, paddle.exp, paddle.expm1, F.sigmoid, paddle.tanh], unit()),
    **each([paddle.abs, paddle.sign, paddle.square, paddle.sin, paddle.cos, paddle.erf], wide()),
    **each(
        [paddle.floor, F.relu, F.relu6, F.leaky_relu, F.elu, F.celu, F.selu, F.silu, F.swish],
        wide(),
    ),
    **each([F.log_sigmoid, F.gelu, F.mish, F.softplus, F.hardswish, F.hardsigmoid], wide()),
    **each([F.hardtanh, F.hardshrink, F.softshrink, F.tanhshrink, F.softsign, F.dropout], wide()),
    **each([paddle.add, paddle.multiply, paddle.divide, paddle.pow], unit(), unit()),
    **each([paddle.maximum, paddle.minimum, paddle.fmax, paddle.fmin], unit(), unit()),
    **each([paddle.tan, paddle.asin, paddle.acos, paddle.cosh, paddle.asinh, paddle.atanh], unit()),
    **each([paddle.logit], unit()),
    **each([paddle.atan2, paddle.heaviside, paddle.copysign], wide(), wide()),
    "swiglu": (_C_ops.swiglu, wide(), wide()),
    "prelu": (F.prelu, wide(), unit(4)),
    "cube": (lambda x: x**3, unit()),
    "root": (lambda x: x**0.5, unit()),
    "power of two": (lambda x: 2**x, unit()),
    "clip": (lambda x: x.clip(-1, 1), wide()),
    "clip to a tensor": (lambda x, high: _C_ops.clip(x, -1, high) ** 3, unit(), fixed(1)),
    "where": (paddle.where, bools(), wide(), wide()),
    "masked_fill": (lambda x, mask: x.masked_fill(mask, 1.0), wide(), bools()),
    "assign_where": (assign_where, wide(), bools()),
    "mask of a sign": (lambda x, y: paddle.where(y > 0, x, x * x), wide(), wide()),
    "product with ones": (lambda x, y: x.sin() * (y * paddle.ones_like(y)), wide(), fixed()),
    "view": (lambda x, y: x[:, 1:].sin() * y.T[:, :3], wide(), wide(4, 3)),
    "copy": (lambda x, y: x.T.reshape([12]).sin() * y.clone(), wide(), wide(12)),
    "result twice": (lambda x: (x.exp(), x.exp() * x), unit()),
    "result as operand": (lambda x: (y := x * 2, y.sin()), unit()),
}
EDGES = ints(5), ints(5)
OTHERS = {
    **each([F.softmax, F.log_softmax, paddle.sum, paddle.mean, paddle.cumsum], wide(), axis=1),
    **each([paddle.max, paddle.min, paddle.amax, paddle.amin, paddle.sort], wide(), axis=1),
    **each([paddle.logsumexp, paddle.prod], unit(), axis=1),
    **{
        f"{f.__name__} of one": (partial(f, axis=1), unit(3, 1))
        for f in (paddle.max, paddle.amin, paddle.prod, paddle.logsumexp, paddle.sort, F.softmax)
    },
    "layer_norm of one": (lambda x: F.layer_norm(x, [1], epsilon=0.0009) * 1e-4, wide(3, 1)),
    "norm of one": (lambda x: paddle.norm(x, 2, 1), wide(3, 1)),
    "pool of one": (partial(F.max_pool2d, kernel_size=1), wide(*IMAGE)),
    "first power": (lambda x: x**1, unit()),
    "division by ones": (lambda x, y: x / (y * 0 + 1), wide(), wide()),
    "1-norm": (lambda x: paddle.norm(x, 1, 1), wide()),
    "2-norm": (lambda x: paddle.norm(x, 2, 1), wide()),
    "topk": (best_two, wide()),
    "matmul": (paddle.matmul, wide(), wide(4, 2)),
    "transposed": (lambda x, y: x @ y.T, wide(), wide()),
    "linear": (F.linear, wide(2, 3, 4), wide(4, 2), wide(2)),
    "addmm": (paddle.addmm, wide(3, 2), wide(), wide(4, 2)),
    **einsum("ij,jk->ki", MATRIX, (4, 2)),
    **einsum("ji,kj->ik", MATRIX, (2, 3)),
    **einsum("bij,bkj->bik", (2, 3, 4), (2, 5, 4)),
    "conv2d": (F.conv2d, unit(*IMAGE), wide(2, 4, 3, 3)),
    "depthwise": (partial(F.conv2d, groups=4), unit(*IMAGE), wide(4, 1, 3, 3)),
    "conv2d_transpose": (F.conv2d_transpose, unit(*IMAGE), wide(4, 2, 3, 3)),
    "conv3d": (F.conv3d, unit(*VOLUME), wide(2, 2, 3, 3, 3)),
    **each([F.max_pool2d, F.avg_pool2d], wide(*IMAGE), kernel_size=2),
    **each([F.max_pool3d], wide(*VOLUME), kernel_size=2),
    **each([F.adaptive_max_pool2d], wide(*IMAGE), output_size=2),
    **each([paddle.dot, paddle.kron], wide(), wide()),
    **each([paddle.cumprod], unit(), dim=1),
    "grid_sample": (F.grid_sample, wide(*IMAGE), unit(IMAGE[0], 2, 3, 2)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, [4], w, b), *NORM),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, weight=w, bias=b), *NORM),
    "instance_norm": (lambda x, w, b: F.instance_norm(x, weight=w, bias=b), *NORM),
    "batch_norm": (
        lambda x, w, b, m, v: F.batch_norm(x, m, v, w, b, True, 1.0),
        *NORM,
        *STATISTICS,
    ),
    "fixed batch_norm": (lambda x, w, b, m, v: F.batch_norm(x, m, v, w, b), *NORM, *STATISTICS),
    "embedding": (F.embedding, ints(5), wide()),
    **each([paddle.gather, paddle.index_select], wide(), ints(5)),
    **each([paddle.gather_nd, paddle.index_sample], wide(), ints(3, 2)),
    "take_along_axis": (lambda x, i: _C_ops.take_along_axis(x, i, 1), wide(), ints(3, 2)),
    "pairs": (lambda x, i, j: x[i, j], wide(), ints(5), ints(5)),
    "grid": (lambda x, i, j: x[i, j], wide(), ints(2, 1), ints(5)),
    "counted": (lambda x: x.index_select(paddle.arange(1, 4, 2), 1).sin(), wide()),
    "shaped": (lambda x, y: x.reshape(paddle.shape(y)).sin() * y, wide(), wide(2, 6)),
    "position": (lambda x, i: (x * 2)[i].sin(), wide(), ints()),
    **{
        f"send_u_recv {how}": (partial(geometric.send_u_recv, reduce_op=how), wide(), *EDGES)
        for how in ("mean", "max")
    },
    "send_ue_recv": (partial(geometric.send_ue_recv, message_op="mul"), wide(), wide(5, 1), *EDGES),
    "send_uv": (geometric.send_uv, wide(), wide(), *EDGES),
    "scatter": (paddle.scatter, wide(), ints(2), wide(2, 4)),
    "scatter_nd_add": (paddle.scatter_nd_add, wide(), ints(2, 1), wide(2, 4)),
    "index_add": (lambda x, i, y: paddle.index_add(x, i, 0, y), wide(), ints(2), wide(2, 4)),
    "put_along_axis": (
        lambda x, i, y: _C_ops.put_along_axis(x, i, y, 1, "assign", True),
        *(wide(), ints(3, 2), wide(3, 2)),
    ),
    **each([F.binary_cross_entropy, F.binary_cross_entropy_with_logits], unit(), fixed()),
    **each([F.kl_div, F.smooth_l1_loss], wide(), fixed()),
    "nll_loss": (F.nll_loss, wide(), ints(3), fixed(4)),
    "cross_entropy": (cross_entropy(False), wide(), ints(3, 1)),
    "soft cross_entropy": (cross_entropy(True), wide(), fixed()),
}


def one_at_a_time(tensors):
    return [[(writes.set_value, x)] for x in tensors]


def cases_of(table, wrap):
    for name, (function, *makers) in table.items():
        arguments = [make() for make in makers]
        yield writes.WrittenCase(name, wrap(function), *arguments, choose=one_at_a_time, floor=5e-5)


def inside_a_region(function):
    """Then the caller can reach none of the op's own tensors."""

    def wrapped(*arguments):
        result = function(*(x if x.stop_gradient else x * 0.9 for x in arguments))
        return [y * 2 for y in graphs.tensors_in(result) if y.is_floating_point()]

    return wrapped


def is_statistic(x):
    """Paddle writes those as if they were contiguous."""
    return x.ndim == 1 and x.stop_gradient and x.is_floating_point()


def spread(x):
    """Twice its values, which `through_views` takes apart again."""
    return x if is_statistic(x) else tensor(np.stack([x.numpy()] * 2, -1), not x.stop_gradient)


def through_views(function):
    return lambda *arguments: function(*(x if is_statistic(x) else x[..., 0] for x in arguments))


@pytest.mark.parametrize("table", [POINTWISE, OTHERS], ids=["pointwise", "others"])
def test_writes_reach_the_gradients_through_strided_views_as_in_eager(table):
    cases = list(cases_of(table, through_views))
    for case in cases:
        case.arguments = list(map(spread, case.arguments))
    compiled = check(*cases)
    assert compiled.plan.native_op_count > compiled.plan.op_count / 2


@pytest.mark.parametrize(
    "wrap", [lambda function: function, inside_a_region], ids=["bare", "inner"]
)
@pytest.mark.parametrize("table", [POINTWISE, OTHERS], ids=["pointwise", "others"])
def test_writes_reach_the_gradients_that_they_reach_in_eager(table, wrap):
    cases = list(cases_of(table, wrap))
    assert set(check(*cases).callees) <= {"Tensor.detach"}  # A view that leaves is a replay step.
    assert sum(case.second_derivative_count > 0 for case in cases) > len(cases) / 4


def test_writes_reach_the_gradients_of_recurrent_layers_as_in_eager():
    def case(mode, directions, dropout):
        function, weights = recurrent.layer(mode, directions, dropout=dropout)
        given = recurrent.arguments(3, 2, tensor(np.array([3, 2], "int32")), directions)
        options = {"choose": lambda tensors: one_at_a_time(x for x in tensors if x is not given[1])}
        return writes.WrittenCase(mode, function, *given, leaves=weights, floor=1e-4, **options)

    check_native(case("LSTM", 2, 0.5), case("GRU", 2, 0.0), case("RNN_TANH", 1, 0.5))


def test_a_copy_of_an_input_that_only_paddle_sees_is_read_in_its_place():
    def function(x):
        copy = x * paddle.ones_like(x)
        return copy.sin(), paddle.asinh(copy)

    compiled = check(writes.WrittenCase("copy", function, unit()(), choose=one_at_a_time))
    assert compiled.backwards


class PartlyWantedCase(Case):
    """Leaves each source out of `paddle.grad` in turn, and asks for it alone."""

    def observe(self, outputs):
        sources = [
            x for x in (*graphs.tensors_in(self.arguments), *self.leaves) if not x.stop_gradient
        ]
        seen = {}
        for i, source in enumerate(sources[:5]):
            for wanted in [source], [x for x in sources if x is not source]:
                found = writes.attempt(writes.first_order, outputs[0], wanted)
                seen |= {f"{len(wanted)} by {i}: {key}": value for key, value in found.items()}
        return seen


def test_gradients_depend_on_which_are_asked_for_as_in_eager():
    norms = {name: row for name, row in OTHERS.items() if name.endswith("_norm")}
    norms["computed scale"] = (lambda x, w, b: F.layer_norm(x * 2, [4], w + 1, b), *NORM)
    cases = [
        PartlyWantedCase(name, function, *(make() for make in makers), floor=5e-5)
        for name, (function, *makers) in norms.items()
    ]
    function, weights = recurrent.layer("LSTM", dropout=0.5)
    lstm = PartlyWantedCase(
        "lstm", function, *recurrent.arguments(3, 2), leaves=weights, floor=1e-4
    )
    check_native(*cases, lstm)


class TwiceByOneCase(Case):
    def observe(self, outputs):
        found = writes.attempt(writes.second_order, outputs[0], self.arguments[:1])
        assert "error" not in found
        return found


def test_a_second_derivative_may_be_by_one_item_of_a_list():
    def case(name, join):
        return TwiceByOneCase(name, lambda x, y: join([x.sin(), y]).tanh(), wide()(), wide()())

    check_native(case("concat", paddle.concat), case("stack", paddle.stack))
