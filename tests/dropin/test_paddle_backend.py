"""Graphs on Paddle's static executor, and those that must stay on replay."""

import copy

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

import sotd
from sotd import _leaves


@pytest.fixture(autouse=True)
def on_paddle(clean_slate, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "paddle")
    monkeypatch.setenv("SOTD_MIN_GRAPH_SIZE", "0")


def observe(function):
    """Outputs, gradients, what became of the inputs, and the next random number."""
    paddle.seed(1)
    x, y = paddle.randn([4, 6]), paddle.randn([4, 6])
    x.stop_gradient = False
    outputs = paddle.utils.flatten(function(x, y))
    outputs[0].sum().backward()
    flags = [(each.stop_gradient, each.strides, each.dtype) for each in outputs]
    return flags, [each.numpy() for each in (*outputs, x.grad, y, paddle.rand([1]))]


def graphs_of(function):
    """Checks it against eager on the way."""
    explained, reports = sotd.explain(function), []
    flags, values = observe(lambda *xs: reports.append(explained(*xs)) or reports[0].result)
    expected_flags, expected = observe(function)
    assert flags == expected_flags
    for got, want in zip(values, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
    return reports[0].graphs


def operators(x, y):
    return (2 - x) * y / 3 + (x @ y.T).sum() ** 2, x > y


def indexing(x, y):
    return x[1:, ::2].clone() + y[0, None, :3]


def writes_to_its_own(x, y):
    z, mask = x * y, y + 1
    z[0] = x[1] * 3
    mask[:, 2] = 0.5
    return F.relu_(z + mask)


def random(x, y):
    return F.dropout(x, 0.5) + F.dropout(y, 0.5) * F.dropout(x, 0.3)


def gradient_stops(x, y):
    with paddle.no_grad():
        scale = x.exp()
    return x * scale * x.detach(), scale


def breaks_in_other_modes(x, y):
    with paddle.no_grad(), paddle.amp.auto_cast(False, dtype="bfloat16"):
        scale = x * y
        sotd.psdb.breakgraph()
        scale = scale + x
    return x * scale


def constants(x, y):
    table = paddle.to_tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    table[0] = 7.0
    return x * table, paddle.to_tensor([3])


def strided_inputs(x, y):
    x, y = x.T, y.T
    sotd.psdb.breakgraph()
    return paddle.flip(x * y, [0]).cumprod(0) + 1  # The worker infers one of these.


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "function",
    [
        operators,
        indexing,
        writes_to_its_own,
        random,
        gradient_stops,
        breaks_in_other_modes,
        constants,
        strided_inputs,
    ],
)
def test_it_runs(function):
    amp = _leaves.amp_state()
    graphs = graphs_of(function)[function is strided_inputs :]
    assert {(graph.backend, graph.note) for graph in graphs} == {("paddle", "")}
    assert sotd.stats().paddle_ops == sum(graph.size for graph in graphs)
    assert _leaves.amp_state() == amp


def writes_to_an_input(x, y):
    return x * y.add_(y)


def writes_under_a_view(x, y):
    z = y + 1
    row = z[0]
    z.add_(y)
    return x * row


def writes_a_number(x, y):
    z = x * y
    z[0] = 1.0
    return z


def drops_a_random_op(x, y):
    F.dropout(y, 0.5)
    return x + 1


def makes_a_leaf(x, y):
    z = y + 1
    z.stop_gradient = False
    return x * z


def shares_an_output(x, y):
    z = y + 1
    return x * z, z, z[0]


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (writes_to_an_input, "it writes to an input"),
        (writes_under_a_view, "also used through a view"),
        (lambda x, y: (x + 1, y[0]), "view of an input"),
        (shares_an_output, "two outputs"),
        (lambda x, y: (x + y).T, "strided view"),
        (lambda x, y: [x * n for n in range(33)], "too many"),
        (writes_a_number, "writes a number"),
        (lambda x, y: x.astype("float64") / 3, "float64"),
        (lambda x, y: (x + 1, (y > 0).sum() * 16777217), "round 16777217"),
        (drops_a_random_op, "unused"),
        (makes_a_leaf, "stop_gradient"),
    ],
)
def test_it_declines_what_it_would_change(function, why):
    (graph,) = graphs_of(function)
    assert (graph.backend, sotd.stats().paddle_ops) == ("replay", 0)
    assert why in graph.note


def two_heads(x, main, side, probe):
    looked_at = x * probe
    logits = F.dropout(x * main, 0.5)
    aside = logits * side
    aside[0] = logits[1]
    return logits.square().sum(), logits, F.dropout(aside, 0.5), looked_at > 0


@pytest.mark.parametrize("used", [[0], [1], [2], [0, 2]])
def test_each_output_has_the_backward_that_it_has_in_eager_mode(used):
    def gradients(function):
        paddle.seed(0)
        inputs, seen = [paddle.randn([2, 3]).requires_grad_() for _ in range(4)], []
        outputs = function(*inputs)
        outputs[1].register_hook(seen.append)
        sum(outputs[index].sum() for index in used).backward()
        found = (*seen, *(each.grad for each in inputs))
        return [None if each is None else each.flatten().tolist() for each in found]

    for got, want in zip(gradients(sotd.to_static(two_heads)), gradients(two_heads), strict=True):
        assert got == (want and pytest.approx(want, rel=1e-5))
    assert sotd.stats().paddle_ops == sotd.stats().captured_ops > 0


def test_small_graphs_stay_on_replay(monkeypatch):
    monkeypatch.delenv("SOTD_MIN_GRAPH_SIZE")
    (graph,) = graphs_of(indexing)
    assert (graph.backend, graph.note) == (
        "replay",
        "it has fewer than 10 ops (SOTD_MIN_GRAPH_SIZE)",
    )


def test_a_sparse_gradient_stays_sparse():
    table = nn.Embedding(5, 3, sparse=True)
    sotd.to_static(lambda ids: table(ids).tanh())(paddle.arange(2)).sum().backward()
    assert table.weight.grad.is_selected_rows()
    assert sotd.stats().captured_ops > sotd.stats().paddle_ops == 0


def test_an_empty_batch_gives_gradients_of_zero():
    layer = nn.Linear(3, 2)
    sotd.to_static(lambda x: layer(x).tanh())(paddle.ones([0, 3]).requires_grad_()).sum().backward()
    assert layer.weight.grad.tolist() == [[0, 0]] * 3
    assert sotd.stats().paddle_ops > 0


class Classifier(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1D(3)
        self.head = nn.Linear(3, 2)

    def forward(self, x, labels):
        return F.cross_entropy(self.head(self.norm(self.norm(x) * 2)), labels)


@pytest.mark.filterwarnings("ignore:When training")
def test_batch_norm_keeps_its_statistics_even_when_a_call_raises():
    def train(model):
        paddle.seed(0)
        for labels in [0, 1], [0, 7], [1, 1]:
            try:
                model(paddle.randn([2, 3]), paddle.to_tensor(labels)).backward()
            except IndexError:
                yield -1
            yield from (model.norm._mean.tolist(), model.norm._variance.tolist())
        model.eval()
        with paddle.no_grad():
            yield model(paddle.randn([2, 3]), paddle.to_tensor([0, 1])).item()
        yield model.head.weight.grad.flatten().tolist()

    eager = Classifier()
    captured = sotd.to_static(copy.deepcopy(eager))
    for got, want in zip([*train(captured)], [*train(eager)], strict=True):
        assert got == pytest.approx(want, rel=1e-4, abs=1e-6)
    stats = sotd.stats()
    assert (stats.graphs, stats.fallbacks) == (2, 1)
    assert stats.paddle_ops == stats.captured_ops


def test_an_operand_without_a_gradient_gets_none():
    def loss(x, label, weight):
        return paddle._C_ops.bce_loss(paddle.lerp(x, x * x, weight), label * 0.5) * 2

    inputs = [paddle.rand([2, 3]).requires_grad_() for _ in range(3)]
    sotd.to_static(loss)(*inputs).sum().backward()
    assert sotd.stats().paddle_ops == sotd.stats().captured_ops > 0
    (want,) = paddle.grad(loss(*inputs), inputs[0])
    np.testing.assert_allclose(inputs[0].grad, want, rtol=1e-5)
    assert (inputs[1].grad, inputs[2].grad) == (None, None)


def test_the_gradient_of_only_some_inputs_is_eagers():
    def loss(x, scale, value):
        return F.layer_norm(x.masked_fill(x > 0.5, value), [3], scale).tanh().sum() * 2

    x, scale, value = (paddle.rand(shape).requires_grad_() for shape in ([4, 3], [3], []))
    for wanted in x, value:
        got, want = (paddle.grad(f(x, scale, value), wanted) for f in (sotd.to_static(loss), loss))
        np.testing.assert_allclose(got[0], want[0], rtol=1e-4, atol=1e-5)
    assert sotd.stats().paddle_ops == sotd.stats().captured_ops > 0


def test_programs_are_shared_unless_their_options_differ(monkeypatch):
    calls, to_static = [], paddle.jit.to_static

    def spy(function, spec, strategy, backend, **options):
        calls.append((strategy.fuse_elewise_add_act_ops, backend))
        return to_static(function, spec, strategy, backend, **options)

    monkeypatch.setattr(paddle.jit, "to_static", spy)
    fused = paddle.static.BuildStrategy()
    fused.fuse_elewise_add_act_ops = True
    options = {}, {}, {"backend": None}, {"build_strategy": fused}
    models = [sotd.to_static(nn.Linear(2, 2), **each) for each in options]
    assert not calls
    for model in models * 2:
        model(paddle.ones([1, 2]))
    assert calls == [(False, "CINN"), (False, None), (True, "CINN")]
    assert sotd.stats().paddle_ops == 8


def test_sizes_and_numbers_that_recur_get_a_program_each():
    captured = sotd.to_static(lambda x, scale: x.reshape([x.shape[0], 2, -1]).sum(-1) * scale)

    def call(rows, scale):
        before = sotd.stats().paddle_ops
        assert captured(paddle.ones([rows, 4]), scale).tolist() == [[2 * scale] * 2] * rows
        return sotd.stats().paddle_ops > before

    for _ in range(3):
        compiled = [call(2, 2.0), call(3, 3.0), call(5, 4.0)]
    assert compiled == [True] * 3
    assert not any(call(5, scale + 0.5) for scale in range(20))


def test_auto_chooses_it_where_paddle_has_cinn(monkeypatch):
    monkeypatch.delenv("SOTD_BACKEND")
    assert sotd._capture.options.parse_options().backend_now() == "auto"
    monkeypatch.setattr(paddle.jit.dy2static.utils, "cinn_is_available", lambda: True)
    chosen = [
        sotd._capture.options.parse_options(backend=b).backend_now()
        for b in ("auto", "CINN", None, "replay")
    ]
    assert chosen == ["paddle", "paddle", "auto", "replay"]
