"""Where regions are cut, and what the caller can observe of them."""

from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd
from sotd._backends import plans
from tests.compiler.harness import (
    Case,
    check,
    check_native,
    compile_graph,
    normal,
    run_compiled,
    target_for,
)
from tests.support import graphs

pytestmark = pytest.mark.filterwarnings("ignore:When training")


def layer_case(layer, x, function=None):
    parameters = layer.parameters()
    state = [p for p in parameters if p.stop_gradient]
    return Case("layer", function or layer, x, leaves=parameters, state=state, tolerance=1e-4)


def test_encoder_is_one_region_after_its_draws():
    layer = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, dropout=0.2), 2)
    compiled = check(layer_case(layer, normal(2, 5, 16)))
    assert len(compiled.regions) == 1
    assert not compiled.callees


def test_draws_keep_their_order_among_other_random_ops():
    def noisy(x):
        y = F.dropout(x.exp(), 0.5) + paddle.rand([4, 9])
        return F.dropout(paddle.bernoulli(F.sigmoid(y).detach()) * y, 0.3)

    check(Case("noisy", noisy, normal(4, 9)))


def test_paddle_draws_where_the_shim_cannot():
    x = normal(4, 9, needs_gradient=False)
    compiled = check(Case("dropout", lambda: F.dropout(x.exp(), 0.4) + 1), has_autograd_shim=False)
    assert compiled.callees == ["ops.full", "ops.dropout", "ops.cast"]


def test_channels_stay_last_between_convolutions():
    def block(channels):
        return nn.Conv2D(channels, 8, 3, padding=1), nn.BatchNorm2D(8), nn.ReLU()

    layer = nn.Sequential(*block(3), nn.MaxPool2D(2), *block(8), nn.AdaptiveAvgPool2D(1))
    (region,) = check(layer_case(layer, normal(2, 3, 8, 8, needs_gradient=False))).regions
    copies = [
        t.label for t in region.forward.tasks if t.label.endswith("] copy") and "," in t.label
    ]
    assert copies == ["[2,3,8,8] copy"]


def test_running_statistics_are_read_and_written_in_order():
    norm = nn.BatchNorm1D(6)

    def twice_then_read(x):
        before = norm._mean * 1
        y = norm(norm(x + 1) * 3)
        return y + norm._mean[1] + before, norm._variance * 1

    check(layer_case(norm, normal(5, 6), twice_then_read))


@pytest.mark.parametrize("is_shared", [False, True])
def test_another_input_may_share_memory_with_a_statistic(monkeypatch, is_shared):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")

    def scaled(norm, x, factor):
        return norm(x) * factor

    def run(function):
        norm = nn.BatchNorm1D(6)
        return function(norm, x, (norm._mean if is_shared else norm.weight.detach())[5:]).numpy()

    x = normal(5, 6)
    sotd.reset()
    np.testing.assert_allclose(run(sotd.to_static(scaled)), run(scaled), atol=1e-5)
    assert sotd.stats().captured_ops > 0
    assert (sotd.stats().native_ops == 0) == is_shared


def test_each_result_that_leaves_has_its_own_backward():
    def two(x):
        hidden = (x * 2).tanh()
        return hidden, (hidden * 3).exp()

    x = normal(5)
    compiled = check(Case("two", two, x))
    assert (len(compiled.regions), len(compiled.backwards)) == (1, 2)
    hidden, y = run_compiled(two, x)
    hidden.register_hook(lambda gradient: gradient * 0)
    y.sum().backward()
    assert not x.grad.numpy().any()


def test_results_share_the_backward_of_what_they_share():
    def heads(x, a, b):
        trunk = F.conv2d(x, a).tanh()
        return F.conv2d(trunk, b), trunk.exp().sum(1), (b * 2).sum()

    x, a, b = normal(2, 3, 6, 6), normal(4, 3, 3, 3), normal(2, 4, 3, 3)
    compiled = check(Case("heads", heads, x, a, b))
    assert [bool(backward.stand_in_size) for backward in compiled.backwards] == [1, 0, 0, 0]
    _, second, apart = run_compiled(heads, x, a, b)
    second.backward()
    assert b.grad is None
    apart.backward()  # The first backward freed nothing that this one needs.
    assert (b.grad.numpy() == 2).all()


def test_a_hook_on_a_view_that_leaves_sees_what_came_after_it():
    def cached(x):
        keys = x.exp().reshape([3, 2]).T
        return keys, (keys @ x[:3]).tanh()

    def observe(run):
        x, seen = paddle.arange(6.0, dtype="float32") / 9, []
        x.stop_gradient = False
        keys, y = run(x)
        keys.register_hook(lambda gradient: seen.append(gradient.numpy()) or gradient * 3)
        y.sum().backward()
        return np.concatenate([seen[0].ravel(), x.grad.numpy()])

    np.testing.assert_allclose(observe(partial(run_compiled, cached)), observe(cached), atol=1e-5)


@pytest.mark.parametrize("cut", [lambda x: x.split(3), paddle.unbind])
def test_a_hook_on_an_unused_piece_fires_if_another_is_used(cut):
    def pieces(x):
        first, second, _ = cut(x.exp())
        return first, second.tanh()

    def observe(run):
        x = paddle.ones([3, 2])
        x.stop_gradient = False
        unused, y = run(x)
        unused.register_hook(lambda gradient: gradient + 5)
        y.sum().backward()
        return x.grad.numpy()

    assert observe(pieces)[0].all()
    np.testing.assert_allclose(observe(partial(run_compiled, pieces)), observe(pieces), atol=1e-5)


def test_positions_that_leave_are_tracked_as_in_eager():
    def best(x):
        return (x * 2).topk(2)

    def observe(run):
        x = paddle.to_tensor([1.0, 3.0, 2.0], stop_gradient=False)
        values, positions = run(x)
        (values * positions.astype("float32")).sum().backward()
        return positions.stop_gradient, positions.tolist(), x.grad.tolist()

    assert not compile_graph(graphs.trace(best, normal(3)).graph, target_for()).callees
    assert observe(partial(run_compiled, best)) == observe(best)


def test_a_row_that_a_computed_position_picks_is_a_view():
    def pick(x, scores):
        position = scores.argmax()
        row = x[position]
        position.scale_(0)
        return row, row.exp()

    x, scores = normal(3, 4, needs_gradient=False), paddle.to_tensor([0.0, 1.0, 0.5])
    check(Case("pick", pick, normal(3, 4), scores))
    run_compiled(pick, x, scores)[0].zero_()
    assert x.numpy().any(1).tolist() == [True, False, True]


def test_an_empty_tensor_is_made_only_if_something_needs_it():
    def start(x):
        unseen, seen = paddle.empty([0, 3]), paddle.empty([0, 3])
        return paddle.concat([unseen, seen, x]) * 2, seen

    compiled = compile_graph(graphs.trace(start, normal(2, 3)).graph, target_for())
    assert compiled.callees == ["ops.empty"]


@pytest.mark.parametrize("bad", [-0.1, 1.1, np.nan])
def test_a_prediction_that_is_no_probability_undoes_the_call(bad):
    def loss(x):
        return F.binary_cross_entropy(x, paddle.ones_like(x))

    compiled = compile_graph(graphs.trace(loss, paddle.rand([9])).graph, target_for())
    x = paddle.to_tensor([0.5] * 8 + [bad])
    assert not compiled.callees
    assert plans.load_graph(compiled.plan).run(x) is None
    with pytest.raises(ValueError, match="Illegal input"):
        loss(x)


def test_a_replay_step_in_a_residual_block_costs_one_more_region():
    def block(x, w):
        y = (x @ w).tanh()
        gate = F.sigmoid(y @ w)
        return (y * paddle.polygamma(gate + 1, 1) + gate).exp() + x

    compiled = check(Case("block", block, normal(3, 8), normal(8, 8)))
    assert len(compiled.regions) == 2
    # `polygamma` has no shape rule, so its result is checked.
    assert compiled.callees == ["ops.polygamma", "sotd._leaves.expect", "ops.assign"]


@pytest.mark.parametrize("index", [-1, 5])
def test_a_bad_index_undoes_the_call_even_if_its_result_is_unused(index):
    norm = nn.BatchNorm1D(3)

    def function(x, ids):
        y = F.dropout(norm(x), 0.5)
        F.embedding(ids, y)
        return y * 2

    traced = graphs.trace(function, normal(5, 3), paddle.to_tensor([1, 4]))
    compiled = compile_graph(traced.graph, target_for())
    assert not compiled.callees
    mean = norm._mean.numpy()
    inputs = [paddle.to_tensor([1, index]) if x.dtype == paddle.int64 else x for x in traced.inputs]
    paddle.seed(1)
    draw = paddle.rand([1]).item()
    paddle.seed(1)
    assert plans.load_graph(compiled.plan).run(*inputs) is None
    assert paddle.rand([1]).item() == draw
    np.testing.assert_equal(norm._mean.numpy(), mean)


def test_a_write_that_something_could_notice_ends_a_region():
    def through_a_view(x):
        y = x.detach() * 2
        row = y[0]
        y.scale_(3)
        return row + 1

    def to_a_view(x):
        y = x.detach() * 2
        y[0].scale_(3)
        return y + 1

    def after_a_use(x):
        y = x * 2
        before = y + 1
        return before, y.scale_(3)

    def apart_from_its_views(x):
        y = (x * 2).T
        row = y[0]
        return row, y.contiguous()

    functions = through_a_view, to_a_view, after_a_use, apart_from_its_views
    compiled = check(*(Case(f.__name__, f, normal(3, 4)) for f in functions))
    assert len(compiled.regions) > len(functions)
    assert compiled.callees.count("ops.scale_") == 1  # Autograd records that of `after_a_use`.
    assert "Tensor.contiguous" in compiled.callees


def test_inputs_that_eager_gives_no_gradient_get_none():
    def partly(used, detached, blocked, compared, dead):
        with paddle.no_grad():
            constant = blocked.exp()
        _ = dead * used
        return paddle.where(compared > 0, used * detached.detach(), constant)

    assert len(check(Case("partly", partly, *(normal(7) for _ in range(5)))).regions) == 1


def test_replay_steps_keep_their_grad_mode():
    def modes(x, w):
        y = x.exp()
        with paddle.no_grad():
            frozen = w[1:].tan()
            view = y[1:]
        return y * w.tan(), frozen, view

    check(Case("modes", modes, normal(7), normal(7)))
    assert paddle.is_grad_enabled()


def test_ops_on_views_of_inputs_do_not_cut_a_region():
    def rotary(x, angles):
        return (x.exp() * angles[:5].tan()).tanh() * angles[:5].asinh()

    assert len(check(Case("rotary", rotary, normal(5), normal(9))).regions) == 1


def test_stop_gradient_may_change_midway():
    def flags(x):
        frozen = x.exp()
        frozen.stop_gradient = True
        return frozen * x + frozen.tanh()

    check(Case("flags", flags, normal(7)))


def test_escaping_views_share_storage():
    def views(x):
        y = (x[1:] * 2).exp()
        return y, y.T[1], x[1:]

    x = normal(3, 4, needs_gradient=False)
    y, column, rows = run_compiled(views, x)
    column.zero_()
    rows.zero_()
    assert not y.numpy()[:, 1].any()
    assert not x.numpy()[1:].any()


def test_equal_outputs_do_not_share_storage():
    a, b = run_compiled(lambda x: (x.exp(), x.exp()), normal(4, needs_gradient=False))
    assert a.data_ptr() != b.data_ptr()


def test_no_read_moves_across_a_write():
    def write(x, alias):
        before = alias * 2
        x.add_(paddle.ones_like(x))
        return before + alias.exp()

    x = normal(3, 4, needs_gradient=False)
    check_native(Case("write", write, x, x[1].clone(), state=[x]))
    assert run_compiled(write, x, x[1]) is None  # The call is left to the replay plan.


def test_the_writes_of_an_update_share_one_loop():
    def update(weight, mean, squares, gradient):
        weight.subtract_(mean.scale_(0.9).add_(gradient) * squares.add_(gradient * gradient))

    tensors = [normal(7, 9, needs_gradient=False) for _ in range(4)]
    compiled = check_native(Case("update", update, *tensors, state=tensors))
    assert len(compiled.tasks) == 1
    assert compiled.regions[0].forward.scratch_bytes == 0
    assert not compiled.plan.undo.inputs


def test_inputs_are_read_before_they_are_overwritten():
    def swap(a, b):
        old = a.clone()
        a.copy_(b, True)
        b.copy_(old, True)

    def transpose(a, b):
        a.copy_(a.T + b, True)
        b.add_(a.sum(0))

    cases = []
    for function in swap, transpose:
        tensors = [normal(19, 19, needs_gradient=False) for _ in range(2)]
        cases.append(Case(function.__name__, function, *tensors, state=tensors))
    check_native(*cases)


@pytest.mark.parametrize(
    "function",
    [lambda x, w: (x + 1) * w, lambda x, w: x.clone() * w, lambda x, w: (x + w).exp().clone()],
)
def test_backward_reads_nothing_that_eager_would_not(function):
    x, w = normal(40, needs_gradient=False), normal(40)
    (expected,) = paddle.grad(function(x, w), w)
    (y,) = run_compiled(function, x, w)
    x.zero_()
    y.add_(x)
    np.testing.assert_allclose(paddle.grad(y, w)[0].numpy(), expected.numpy(), rtol=1e-6)


def test_strides_that_no_rule_tells():
    check(Case("diagonal", lambda x: paddle.diagonal(x.exp(), 1, 0, 2) * 2, normal(4, 3, 5)))


def test_small_graphs_stay_on_replay():
    check(Case("add", paddle.add, normal(3), normal(3)), even_if_small=False, compiles=False)
    assert check(Case("add", paddle.add, normal(9999), normal(9999)), even_if_small=False).regions


def test_without_the_shim_no_region_needs_gradients():
    case = Case(
        "mixed", lambda x, w: x.exp().tanh() * w, normal(5, needs_gradient=False), normal(5)
    )
    compiled = check(case, has_autograd_shim=False)
    assert (len(compiled.regions), compiled.backwards) == (1, [])


def test_without_onednn_all_tasks_are_kernels():
    def both(x, filters, w):
        return F.conv2d(x, filters).reshape([72, 600]) @ w

    case = Case("both", both, normal(3, 2, 26, 27), normal(24, 2, 3, 3), normal(600, 450))
    assert all(task.HasField("kernel") for task in check(case, has_onednn=False).tasks)


def test_repeated_blocks_share_their_kernels_and_plans_repeat():
    def compiled(depth):
        layer = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, dropout=0), depth)
        return compile_graph(graphs.trace(layer, normal(2, 5, 16)).graph, target_for())

    shallow, deep = compiled(3), compiled(6)
    assert shallow.source.count("static bool") == deep.source.count("static bool")
    assert compiled(3).plan == shallow.plan


def test_long_sums_over_rows_of_different_lengths_share_their_kernels():
    def count(*widths):
        arrays = [normal(3000, width, needs_gradient=False) for width in widths]
        graph = graphs.trace(lambda *xs: [x.exp().sum(0) for x in xs], *arrays).graph
        return compile_graph(graph, target_for()).source.count("static bool")

    assert count(64, 128, 256) == count(64)
