"""One compilation for all sizes, and numbers that are inputs."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

from sotd import _native
from sotd._backends import plans
from tests.compiler.harness import (
    ALL_VECTORS,
    Case,
    check_native,
    check_sizes,
    compile_graph,
    normal,
    target_for,
)
from tests.support import graphs
from tests.support.graphs import Scalar

pytestmark = pytest.mark.filterwarnings("ignore:When training")


def check_all_sizes(cases, argument_lists, axes, vectors=None):
    compiled, served = check_sizes(cases, argument_lists, axes, vectors)
    assert len(served) == len(argument_lists)
    assert not compiled.callees, compiled.callees
    return compiled


def case_of(layer):
    parameters = layer.parameters()
    state = [p for p in parameters if p.stop_gradient]
    return Case("layer", layer, leaves=parameters, state=state, tolerance=1e-4)


def test_an_encoder_takes_any_batch_and_length():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.2)
    inputs = [[normal(*sizes, 16)] for sizes in [(2, 5), (3, 2), (2, 70), (9, 17)]]
    assert len(check_all_sizes([case_of(layer)], inputs, [("b", "t", None)]).regions) == 1


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_products_take_sizes_below_their_micro_tiles(vectors):
    sizes = [(9, 5, 70), (1, 1, 1), (2, 1100, 3), (5, 3, 17), (13, 40, 64), (1, 9, 130)]
    inputs = [[normal(m, k), normal(k, n)] for m, k, n in sizes]
    check_all_sizes([Case("product", paddle.matmul)], inputs, ["mk", "kn"], vectors)


def test_few_or_many_rows_meet_transposed_weights():
    weights = normal(21, 130)
    case = Case("dots", lambda x: paddle.matmul(x, weights, transpose_y=True), leaves=[weights])
    compiled = check_all_sizes([case], [[normal(n, 130)] for n in (3, 1, 4, 70)], [("n", None)])
    assert len(compiled.regions[0].forward.tasks) == 1


def test_onednn_makes_executables_for_each_size():
    layer = nn.Sequential(
        nn.Conv2D(3, 8, 3, stride=2, padding=1),
        nn.BatchNorm2D(8),
        nn.Conv2D(8, 8, 3, padding=1, groups=8),
        nn.AvgPool2D(3, 2, 1),
        nn.Conv2DTranspose(8, 600, 2, stride=2),
        nn.Conv2D(600, 450, 1),
        nn.AdaptiveAvgPool2D(1),
    )
    inputs = [[normal(n, 3, h, w)] for n, h, w in [(2, 9, 8), (1, 16, 11), (3, 6, 21), (2, 9, 8)]]
    compiled = check_all_sizes([case_of(layer)], inputs, [("n", None, "h", "w")])
    kinds = {task.WhichOneof("kind") for task in compiled.regions[0].forward.tasks}
    assert {"kernel", "convolution"} <= kinds


def test_a_cache_grows_by_a_token():
    def attend(cache, token):
        keys = paddle.concat([cache, token], 1)
        return F.softmax(paddle.matmul(token, keys, transpose_y=True) / keys.shape[1]) @ keys

    inputs = [[normal(2, length, 16), normal(2, 1, 16)] for length in (3, *range(1, 40, 2))]
    check_all_sizes([Case("attend", attend)], inputs, [(None, "t", None)])


def test_sizes_may_agree_without_being_one_expression():
    def rejoin(x):
        halved = x[::2].tanh()
        return paddle.stack([halved, -halved], 1).flatten(0, 1) * x

    check_all_sizes([Case("rejoin", rejoin)], [[normal(n, 3)] for n in (4, 6, 40)], [("n", None)])


def test_backwards_keep_the_sizes_of_their_own_calls():
    def function(x):
        return (x.exp() @ x.T).tanh()

    inputs = [normal(n, 3) for n in (4, 9, 2)]
    traced = graphs.trace(function, inputs[0], axes=[("n", None)])
    graph = plans.load_graph(compile_graph(traced.graph, target_for()).plan)
    outputs = [graph.run(*traced.inputs_for(x))[0] for x in inputs]
    for x, y in zip(inputs, outputs, strict=True):
        np.testing.assert_allclose(paddle.grad(y, x)[0], paddle.grad(function(x), x)[0], atol=1e-4)


def upgraded(traced):
    compiled = compile_graph(traced.graph, target_for())
    assert not compiled.callees
    graph = plans.load_graph(compiled.replay)
    plans.upgrade(graph, compiled.plan)
    _native.reset_op_counts()
    return graph


def test_an_empty_tensor_runs_on_replay():
    traced = graphs.trace(lambda x: (x + x) * x, normal(4, 3), axes=[("n", None)], least=0)
    graph = upgraded(traced)
    empty, single = normal(0, 3), normal(1, 3)
    assert graph.run(*traced.inputs_for(empty))[0].shape == [0, 3]
    assert _native.op_counts() == (2, 0)
    np.testing.assert_equal(
        graph.run(*traced.inputs_for(single))[0].numpy(), 2 * single.numpy() ** 2
    )
    assert _native.op_counts() == (4, 2)


def test_an_image_that_a_scale_leaves_as_it_is_runs_on_replay():
    def resize(x):
        return F.interpolate(x, scale_factor=1.25, mode="bilinear")

    traced = graphs.trace(resize, normal(1, 2, 8, 9), axes=[(None, None, "h", "w")])
    graph = upgraded(traced)
    for x in normal(1, 2, 3, 2), normal(1, 2, 3, 7):
        np.testing.assert_allclose(graph.run(*traced.inputs_for(x))[0], resize(x), atol=1e-5)
    assert _native.op_counts() == (2, 1)


def test_a_number_beyond_int32_runs_on_replay():
    x = paddle.to_tensor([1, 2, 3], "int32")
    graph = upgraded(graphs.trace(lambda n: x > n, Scalar(1)))
    for n in 2, 2**32 + 2:
        np.testing.assert_equal(graph.run(x, n)[0].numpy(), (x > n).numpy())
    assert _native.op_counts() == (2, 1)


def test_numbers_are_arguments_of_kernels():
    def update(x, rate, step):
        return (x - x.tanh() * rate) / step + rate

    x = normal(19)
    check_native(Case("update", update, x, Scalar(0.5), Scalar(3)))
    traced = graphs.trace(update, x, Scalar(0.5), Scalar(3))
    graph = upgraded(traced)
    for rate, step in (1e-3, 7), (-2.5, -(2**40)), (float("inf"), 1):
        inputs = [{float: rate, int: step}.get(type(each), each) for each in traced.inputs]
        np.testing.assert_allclose(graph.run(*inputs)[0], update(x, rate, step), rtol=1e-5)
    assert _native.op_counts() == (15, 15)
