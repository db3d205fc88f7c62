"""Sizes and numbers that vary cost few translations, and one compilation."""

import copy
import itertools
import random

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.static import InputSpec

import sotd


@pytest.fixture(autouse=True)
def no_history(fresh_home):
    """The daemon remembers which sizes varied."""


def assert_close(got, want):
    np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-4, atol=1e-5)


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 16), nn.Embedding(64, 16)
        self.layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, dropout=0), 2)

    def forward(self, ids, mask):
        x = self.words(ids) + self.places(paddle.arange(ids.shape[1]))
        return self.layers(x, mask[:, None, None, :]).sum(1) / ids.shape[1]


def batches():
    shapes = list(itertools.product([2, 1, 3, 5, 8], [7, 1, 2, 12, 16, 20, 33, 64]))
    random.Random(0).shuffle(shapes)
    return shapes


@pytest.mark.parametrize("backend", ["replay", "native"])
def test_a_transformer_takes_forty_shapes_in_three_translations(backend, fresh_home, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", backend)
    monkeypatch.setenv("SOTD_WAIT", "1")
    model = Encoder()
    captured = sotd.to_static(model.forward, allow_breaks=False)
    for shape in batches():
        ids, mask = paddle.randint(0, 50, shape), paddle.rand(shape) > -1
        outputs = [forward(ids, mask) for forward in (captured, model.forward)]
        assert_close(*outputs)
        assert_close(
            *(paddle.grad((y * y.detach()).mean(), model.words.weight)[0] for y in outputs)
        )
    assert sotd.stats().translations <= 3
    assert fresh_home.stats()["compilations"] <= 3
    assert (sotd.stats().native_ops > 0) == (backend == "native")

    sotd.reset()  # As a new worker would, it starts with the general variant.
    for shape in [4, 9], [6, 5]:
        captured(paddle.randint(0, 50, shape), paddle.rand(shape) > -1)
    assert (sotd.stats().translations, sotd.stats().remote_hits) == (0, 1)


class Decoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(50, 16), nn.Linear(16, 50)
        self.layers = nn.LayerList(nn.MultiHeadAttention(16, 2) for _ in range(2))
        self.places = paddle.randn([80, 16])

    def forward(self, ids, caches):
        start = caches[0].k.shape[2]
        x = self.words(ids) + self.places[start : start + ids.shape[1]]
        grown = []
        for layer, cache in zip(self.layers, caches, strict=True):
            change, cache = layer(x, x, x, None, cache)
            x = x + change
            grown.append(cache)
        return self.head(x[:, -1]), grown


@pytest.mark.parametrize("backend", ["replay", "native"])
@paddle.no_grad()
def test_decoding_needs_no_translation_after_the_fourth_token(backend, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", backend)
    monkeypatch.setenv("SOTD_WAIT", "1")
    model = Decoder()
    captured = sotd.to_static(model.forward, allow_breaks=False)
    ids = paddle.randint(0, 50, [2, 5])
    caches = [layer.gen_cache(paddle.ones([2, 1, 16])) for layer in model.layers]
    translations = []
    for _ in range(64):
        want, _ = model(ids, caches)
        scores, caches = captured(ids, caches)
        assert_close(scores, want)
        ids = scores.argmax(-1, keepdim=True)
        translations.append(sotd.stats().translations)
    assert translations[3] == translations[-1] <= 3


@pytest.mark.parametrize("number", [int, float, np.float64, np.float32])
def test_a_number_that_changes_costs_one_more_translation(number):
    def update(x, rate):
        return x - x * rate / (rate + 1)

    captured = sotd.to_static(update, allow_breaks=False)
    x = paddle.randn([3])
    for step in range(1, 20):
        assert captured(x, number(step)).tolist() == update(x, number(step)).tolist()
    assert sotd.stats().translations == 2


def test_a_counter_and_a_layer_built_in_the_call_cost_none():
    class Counting(nn.Layer):
        steps = 0

        def forward(self, x):
            self.steps += 1
            return nn.ReLU()(x) * self.steps

    nn.ReLU()
    model = Counting()
    model.steps = 0
    sotd.to_static(model, allow_breaks=False)
    assert [model(paddle.ones([])).item() for _ in range(4)] == [1, 2, 3, 4]
    assert sotd.stats().translations == 1


def flattened(x, others):
    return x.reshape([x.shape[0] * 2, -1]) + others["y"].sum()


def marked(shape):
    x = paddle.randn(shape)
    paddle.jit.marker.dynamic_dims(x, 0)
    return x


@pytest.mark.parametrize(
    ("specs", "make"),
    [([InputSpec([None, 4]), {"y": InputSpec([-1])}], paddle.randn), (None, marked)],
)
def test_declared_sizes_are_symbolic_at_once(specs, make):
    captured = sotd.to_static(flattened, input_spec=specs, allow_breaks=False)
    for rows in 3, 5, 2:
        x, others = make([rows, 4]), {"y": make([rows + 1])}
        assert captured(x, others=others).tolist() == flattened(x, others).tolist()
    assert sotd.stats().translations == 1


def test_the_sizes_that_follow_from_data_are_symbolic_at_once():
    def positives(x):
        kept = paddle.masked_select(x, x > 0) * 2
        top = kept.max().item()
        return kept.reshape([-1, 1]) + (top > 0)

    captured = sotd.to_static(positives)
    for count in 3, 5, 2, 7:
        x = (paddle.arange(8) < count).astype("float32")
        assert captured(x).tolist() == positives(x).tolist()
    assert (sotd.stats().translations, sotd.stats().breaks) == (2, 1)


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[:, 1:], lambda x: x[::2].T])
def test_strided_inputs_of_any_size(view):
    def f(x):
        return x.reshape([-1]) * x.strides[0]

    captured = sotd.to_static(f, allow_breaks=False)
    for shape in [3, 5], [5, 8], [7, 5], [9, 9], [6, 11]:
        x = view(paddle.randn(shape))
        assert captured(x).tolist() == f(x).tolist()
    assert sotd.stats().translations == 2


def test_a_view_that_is_contiguous_only_at_some_sizes(monkeypatch):
    def f(x):
        x.transpose([1, 0, 2]).contiguous().scale_(3.0)
        return x * 2 + 1

    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    captured = sotd.to_static(f, input_spec=[InputSpec([None, None, 4])])
    for shape in [5, 2, 4], [1, 1, 4]:
        assert captured(paddle.ones(shape)).tolist() == f(paddle.ones(shape)).tolist()


def test_a_branch_on_a_size_and_sizes_that_part_ways_are_guarded():
    def f(x, y):
        return x + y if x.shape[0] < 6 else x.sum() - y

    captured = sotd.to_static(f)
    for sizes in (2, 2), (3, 3), (7, 7), (4, 1), (1, 4), (8, 2), (0, 0), (5, 5):
        x, y = (paddle.randn([size]) for size in sizes)
        assert captured(x, y).tolist() == f(x, y).tolist()
    with pytest.raises(ValueError, match="Broadcast"):
        captured(paddle.ones([2]), paddle.ones([3]))
    assert sotd.stats().fallbacks == 0


def test_past_the_limit_one_warning_names_the_guard(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    captured = sotd.to_static(lambda x, name: x + len(name))
    with pytest.warns(sotd.FallbackWarning, match="name was 'a+', and is 'a+'") as warned:
        assert [captured(paddle.zeros([]), "a" * n).item() for n in range(40)] == list(range(40))
    assert (len(warned), sotd.stats().fallbacks) == (1, 8)


def test_a_size_that_keeps_recurring_gets_a_plan_of_its_own(fresh_home, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    plain = Encoder()
    model = sotd.to_static(copy.deepcopy(plain), [InputSpec([None, None]), InputSpec([None, None])])

    def call(*shape, checks=False):
        arguments = paddle.randint(50, shape=shape), paddle.zeros(shape)
        got = model(*arguments)
        if checks:
            assert_close(got, wanted := plain(*arguments))
            slopes = paddle.grad(got, model.words.weight) + paddle.grad(wanted, plain.words.weight)
            assert_close(*slopes)

    def compilations():
        return fresh_home.stats()["compilations"]

    for _ in range(100):
        for length in range(3, 16):
            call(2, length)
    assert compilations() == 1  # None of these has a fair share of the calls.
    for _ in range(100):
        call(3, 20), call(2, 7)
    assert compilations() == 3
    for shape in (3, 20), (2, 7), (3, 7), (2, 20):
        call(*shape, checks=True)
    stats = sotd.stats()
    assert stats.translations == 1 and stats.native_ops > 0.9 * stats.captured_ops
