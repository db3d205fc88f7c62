"""Sizes that depend on data, which a plan learns as it runs."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle.vision import ops

import sotd

ROWS = 9
COUNTS = 5, 2, 1, 0, ROWS, 5  # Of the rows that a mask keeps, call by call.
EXPERTS = [paddle.randn([8, 8]) for _ in range(3)]


@pytest.fixture(autouse=True, params=["replay", "native"])
def backend(request, clean_slate, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", request.param)
    monkeypatch.setenv("SOTD_WAIT", "1")
    return request.param


def box_loss(x, kept):
    mask = kept.astype("int32").unsqueeze(-1).tile([1, 4]).astype("bool")
    boxes = paddle.masked_select((x * 2).tanh()[:, :4], mask).reshape([-1, 4])
    targets = paddle.masked_select(x[:, 4:], mask).reshape([-1, 4])
    weights = paddle.masked_select(x.sum(-1), kept).unsqueeze(-1)
    return (F.l1_loss(boxes, targets, "none") * weights).sum()


def routed(x, kept):
    choice = (x[:, 0] * kept.astype("float32") * 2).abs().astype("int64") % 3
    y = paddle.zeros_like(x)
    for number, expert in enumerate(EXPERTS):
        rows = paddle.nonzero(choice == number).flatten()
        y = y.index_add(rows, 0, F.gelu(x[rows] @ expert) * 2)
    return y


def written_back(x, kept):
    y = paddle.zeros_like(x)
    y[kept] = y[kept] + x[kept] * 2
    return y


def suppressed(x, _):
    boxes = paddle.concat([x[:, :2], x[:, :2] + 1.5], 1).detach()
    return x[ops.nms(boxes, 0.3, x[:, 5].detach())] * 2


def suppressed_by_class(x, kept):
    boxes = paddle.concat([x[:, :2], x[:, :2] + 1.5], 1)[None]
    scores = (x[:, 5:].sigmoid() * kept.astype("float32")[:, None]).T[None]
    settings = {
        "background_label": -1,
        "score_threshold": 0.3,
        "nms_threshold": 0.5,
        "nms_eta": 1.0,
    }
    settings |= {"nms_top_k": 9, "keep_top_k": 20, "normalized": False}
    named = [each for pair in settings.items() for each in pair]
    return paddle._legacy_C_ops.multiclass_nms3(boxes, scores, None, *named)


WHOLE = {
    "nms by class": suppressed_by_class,
    "known labels": lambda x, _: F.binary_cross_entropy(x[x[:, 0] < 99].sigmoid(), x.detach() * 0),
    "against a known size": lambda x, _: x[x[:, 0] < 99] * x.tanh() + 1,
    "a known shape": lambda x, _: x[x < 99].reshape(x.shape).tanh() * x,
    "from a known shape": lambda x, _: x.reshape([len(x[x[:, 0] < 99]), 2, 4]).tanh() * 2,
    "expanded from a known size": lambda x, _: x[:, :1].expand_as(x[x[:, 0] < 99]).tanh() * 2,
    "expanded to a known size": lambda x, _: x[x[:, 0] < 99][:, :1].expand(x.shape).tanh() * x,
    "box loss": box_loss,
    "experts": routed,
    "written back": written_back,
    "numbered": lambda x, kept: x[kept].sum(1) * paddle.arange(len(x[kept]), dtype="float32"),
    "count of elements": lambda x, kept: (x[kept] * 2, x[kept].size),
    "nms": suppressed,
    "rows": lambda x, kept: (x[kept] * 2 + 1).exp().sum(0),
    "elements": lambda x, _: (x[x > 0] - x.abs()[x > 0] * 3).tanh(),
    "loss": lambda x, kept: F.cross_entropy(x[kept], x.argmax(-1)[kept], reduction="sum"),
    "size as a number": lambda x, kept: (x[kept].sum() / (len(x[kept]) + 1), len(x[kept]) * 2),
    "size in a shape": lambda x, kept: x[kept].reshape([x[kept].shape[0], 2, 4]).sum(1),
    "unique": lambda x, kept: paddle.unique(x.argmax(-1) * kept.astype("int64"), False, True, True),
    "runs": lambda x, _: paddle.unique_consecutive(x.argmax(-1) // 4, True, True),
    "first few": lambda x, kept: x[kept][:3] * 2,
    "counted slice": lambda x, _: x[: (x[:, 0] > 0).sum()] * 2,
    "two sizes": lambda x, kept: paddle.concat([x[kept], x[~kept]]).cumsum(0),
    "many sizes": lambda x, _: paddle.concat([x[x[:, k] > 1] for k in range(4)]).tanh() * 2,
    "dropout": lambda x, kept: F.softmax(F.dropout(x[kept], 0.3), -1),
    "repeats": lambda x, kept: paddle.repeat_interleave(x, kept.astype("int64") * 2, 0) + 1,
    "range": lambda _, kept: paddle.arange(kept.sum() + 1) * 2,
}


def outcome(function, count):
    random = np.random.default_rng(count)
    kept = paddle.to_tensor(random.permutation(ROWS) < count)
    x = paddle.to_tensor(random.standard_normal((ROWS, 8), "float32"), stop_gradient=False)
    paddle.seed(1)
    try:
        results = paddle.utils.flatten(function(x, kept))
    except (ValueError, IndexError) as error:
        return [np.array(type(error).__name__ == "ValueError")]
    if not results[0].stop_gradient:
        results[0].sum().backward()
        results.append(x.grad)
    return [np.array(each) for each in results]


def check(function, counts=COUNTS):
    captured = sotd.to_static(function)
    for count in counts:
        for got, want in zip(outcome(captured, count), outcome(function, count), strict=True):
            np.testing.assert_allclose(got, want, 1e-4, 1e-5, strict=True)
    return captured


@pytest.mark.parametrize("name", WHOLE)
def test_one_graph_serves_every_size(name, backend):
    check(WHOLE[name])
    stats = sotd.stats()
    assert (stats.graphs, stats.breaks, stats.fallbacks) == (1, 0, 0)
    assert (stats.native_ops > 0) == (backend == "native")


SELECTIONS = {
    "rows": lambda x, kept: x[kept],
    "columns": lambda x, kept: x.reshape([8, ROWS])[1:, kept],
    "of a view": lambda x, kept: x.T.T[kept, 2],
    "two axes": lambda x, kept: x.reshape([ROWS, 2, 4])[kept[:, None].tile([1, 2])],
    "all axes": lambda x, kept: x[kept[:, None] & (x < 9)],
    "a repeated mask": lambda x, kept: paddle.masked_select(x, kept[:, None]),
    "a repeated tensor": lambda x, kept: paddle.masked_select(x[0], kept[:, None]),
    "bools": lambda x, kept: (x > 0)[kept],
    "places": lambda x, kept: paddle.nonzero((kept[:, None] & (x < 9)).reshape([3, 4, 6])),
    "places of ints": lambda _, kept: paddle.nonzero(kept.astype("int64") * -3),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_a_selection_is_compiled(name, backend):
    check(SELECTIONS[name])
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0)
    report = sotd.explain(SELECTIONS[name])(paddle.rand([ROWS, 8]), paddle.arange(ROWS) > 3)
    selection = report.graphs[0].ops[-1]
    assert selection.name in {"index_by_mask", "masked_select", "nonzero"}
    assert (report.graphs[0].backend, selection.refusal) == (backend, "")


@pytest.mark.parametrize("index", ["..., m, :", "m, ..., 1:", "..., m", "m, ..."])
def test_paddle_expands_an_ellipsis_as_if_a_mask_had_one_axis(index):
    def function(x, kept):
        cube, m = x.tile([9, 1])[:, 0].reshape([3] * 4), kept.reshape([3, 3])
        return cube[subscript(m)] * 2

    subscript = eval(f"lambda m: np.s_[{index}]")
    check(function, [5, 2])


def test_a_mask_with_a_symbol_of_its_own_serves_two_selections():
    def error(x, target, mask):
        return (paddle.masked_select(x, mask) - paddle.masked_select(target, mask)).abs().sum()

    captured = sotd.to_static(error)
    for width in 1, 4:
        inputs = paddle.rand([4]), paddle.rand([4]), paddle.rand([9, width]) > 0.1
        np.testing.assert_allclose(captured(*inputs), error(*inputs), rtol=1e-5)
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0)


def test_a_long_mask_may_be_mostly_empty():
    captured = sotd.to_static(paddle.nonzero)
    for places in [0], [999], [31, 32, 63, 500, 991, 992], list(range(100, 300)):
        mask = np.isin(np.arange(1000), places)
        for dtype in "bool", "int64":
            assert captured(paddle.to_tensor(mask, dtype)).flatten().tolist() == places


@pytest.mark.parametrize("shape", [[4], [4, 2]], ids=["elements", "rows"])
@pytest.mark.parametrize("later", [[0, 1, 0, 1], [0, 0, 0, 1]], ids=["as many", "fewer"])
def test_a_backward_sees_a_write_to_the_mask_where_eagers_does(shape, later):
    def function(x, mask):
        return (x * 2)[mask] * 3

    def gradient(function):
        x, mask = paddle.ones(shape), paddle.to_tensor([True, False, True, False])
        x.stop_gradient = False
        y = function(x, mask)
        mask.copy_(paddle.to_tensor(later, "bool"), False)
        try:
            y.sum().backward()
        except (ValueError, IndexError, RuntimeError):
            return None
        return x.grad.tolist()

    assert gradient(sotd.to_static(function)) == gradient(function)


@pytest.mark.parametrize("name", ["rows", "a repeated tensor"])
def test_a_selection_has_a_second_derivative(name):
    def penalized(select):
        def function(x, kept):
            (slope,) = paddle.grad((select(x, kept) ** 3).sum(), x, create_graph=True)
            return slope * slope

        return function

    select = SELECTIONS[name]
    captured, plain = penalized(sotd.to_static(select)), penalized(select)
    for count in 5, 2, 1, 7:
        for got, want in zip(outcome(captured, count), outcome(plain, count), strict=True):
            np.testing.assert_allclose(got, want, 1e-4, 1e-5)


def test_pythons_own_use_of_such_a_size_breaks():
    captured = check(lambda x, kept: x * 2 if x[kept].shape[0] > 2 else x[kept].sum() + x)
    assert [each.code for each in captured.interruptions] == ["shape-from-data"]


def test_a_wrong_guess_costs_one_call():
    """Paddle's mean loss asks whether its input is empty, and is taken to hear no."""
    check(lambda x, kept: F.cross_entropy(x[kept], x.argmax(-1)[kept]), [5, 0, 0, 0, 4, 0])
    assert sotd.stats().fallbacks == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, kept: paddle.scatter_nd_add(x, paddle.nonzero(kept), x[kept] * 2),
        lambda x, kept: paddle.index_fill(x * 2, paddle.nonzero(kept).flatten(), 0, 1.0),
    ],
)
def test_paddle_may_ask_that_of_the_count_of_elements(function):
    check(function, [5, 2, 1])
    assert (sotd.stats().graphs, sotd.stats().breaks) == (1, 0)
    check(function, [0, 4])


def test_sizes_that_were_taken_to_be_equal_may_differ():
    check(lambda x, kept: x[kept] + x[x[:, 0] > 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, kept: x[kept].reshape([5, 8]) * 2,
        lambda x, kept: (x[kept] * 2).reshape_([5, 8]) + 1,
        lambda x, kept: x[:5].reshape([len(x[kept]), 8]) * 2,
        lambda x, kept: x[kept].expand([5, 8]) * 2,
        lambda x, kept: x[:5].expand_as(x[kept]) * 2,
    ],
)
def test_a_size_may_not_fit_the_known_one_that_it_meets(function):
    check(function)


def test_the_guards_read_an_input_that_gives_a_shape():
    captured, x = sotd.to_static(lambda x, shape: x.reshape(shape).sum(0) * 2), paddle.rand([12])
    for sizes in [3, 4], [2, 6], [4, 3], [6, 2]:
        np.testing.assert_allclose(
            captured(x, paddle.to_tensor(sizes)), x.reshape(sizes).sum(0) * 2, rtol=1e-6
        )
    assert (sotd.stats().breaks, sotd.stats().fallbacks) == (0, 0)


def resized(masks, image_shape, scale):
    """As an exported detector spells it."""
    sides = (image_shape / scale + 0.5).floor()[0].cast("int32").split(2)
    settings = "NCHW", -1, -1, -1, [], "bilinear", False, 0
    return paddle._C_ops.bilinear_interp(masks * 2, None, sides, None, *settings).sigmoid()


def test_the_guards_work_out_a_size_from_a_few_floats(backend):
    captured, masks = sotd.to_static(resized, allow_breaks=False), paddle.randn([1, 3, 8, 8])
    for scale in 2.0, 1.3, 0.7, 4.0:
        inputs = masks, paddle.to_tensor([[40.0, 28.0]]), paddle.full([1, 2], scale)
        before = sotd.stats()
        np.testing.assert_allclose(captured(*inputs), resized(*inputs), atol=1e-5)
    stats = sotd.stats()
    assert stats.graphs <= 2
    assert stats.fallbacks == 0
    ran, compiled = stats.captured_ops - before.captured_ops, stats.native_ops - before.native_ops
    assert compiled == (ran if backend == "native" else 0)


def test_a_float_that_gives_a_size_may_be_written_through_another_input():
    def function(masks, image_shape, scale, its_view):
        its_view.scale_(2.0)
        return resized(masks, image_shape, scale)

    def result(function):
        scale = paddle.ones([1, 2])
        return function(
            paddle.ones([1, 3, 8, 8]), paddle.to_tensor([[40.0, 28.0]]), scale, scale[0]
        )

    assert result(sotd.to_static(function)).shape == result(function).shape == [1, 3, 20, 14]
