"""Loops that decode: how many translations they need, and what becomes of their caches."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import paddle
import pytest
from paddle import Tensor

import sotd
from sotd import _native
from tests.support.decoders import NEVER, Cache, Decoder, Sizes

LENGTHS = [(5, 20), (9, 14), (3, 45), (7, 11), (12, 70), (4, 1), (6, 2), (8, 33)]


@pytest.fixture
def compiled(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")


def decoder(**changes: int) -> Decoder:
    paddle.seed(0)
    return Decoder(dataclasses.replace(Sizes(), **changes))


def prompt(length: int, batch: int = 2) -> Tensor:
    return paddle.to_tensor(np.random.default_rng(length).integers(0, 50, [batch, length]))


def tensors_of(cache: Cache) -> list[Tensor]:
    return [x for pair in cache for x in pair]


def assert_alike(got: list[Tensor], want: list[Tensor]) -> None:
    assert [x.strides for x in got] == [x.strides for x in want]
    for pair in zip(got, want, strict=True):
        np.testing.assert_allclose(*(x.numpy() for x in pair), atol=2e-5)


def check(captured: Any, *arguments: Any, **options: Any) -> None:
    results = []
    for function in captured, captured.function:
        paddle.seed(1)
        ids, cache = function(*arguments, **options)
        results.append([ids, *tensors_of(cache), paddle.rand([1])])
    assert_alike(*results)


def variant_count(captured: Any) -> int:
    return sum(map(len, captured.variants.values()))


def appends_in_place(call: Callable[[], Any]) -> int:
    before = _native.appends_in_place()
    call()
    return _native.appends_in_place() - before


@pytest.mark.parametrize("end", [NEVER, None])
@pytest.mark.parametrize("samples", [False, True])
def test_new_lengths_need_no_new_translations(end: int | None, samples: bool) -> None:
    generate = sotd.to_static(decoder().generate)
    for length, count in LENGTHS:
        check(generate, prompt(length), count, end, samples)
    known = variant_count(generate)
    for length, count in LENGTHS:
        check(generate, prompt(length + 10), count + 50, end, samples)
    assert variant_count(generate) == known <= 12
    assert {each.code for each in generate.interruptions} == {
        "growing-loop" if end is None else "branch-on-tensor"
    }


def test_a_range_of_any_length_and_a_list_of_tokens() -> None:
    model = decoder()

    @sotd.to_static(allow_breaks=False)
    @paddle.no_grad()
    def generate(ids: Tensor, count: int) -> tuple[list[Tensor], Cache]:
        tokens, cache = [], None
        for _ in range(ids.shape[1], ids.shape[1] + count):
            logits, cache = model(ids, cache)
            tokens.append(ids := logits.argmax(-1, keepdim=True))
        return tokens, cache

    for count in [*range(20, 60), 1, 0]:
        ids = prompt(3 + count % 5)
        assert_alike(generate(ids, count)[0], generate.function(ids, count)[0])
    assert variant_count(generate) <= 12


def test_a_mask_that_is_filled_row_by_row_needs_no_graph_for_each_length() -> None:
    def window(length: int) -> Tensor:
        mask = paddle.zeros([length, length])
        for row in range(length):
            mask[row, max(0, row - 2) : row + 1] = 1
        return mask

    smooth = sotd.to_static(paddle.no_grad()(lambda x: window(len(x)) @ x.tanh()))
    for length in range(2, 50):
        x = paddle.randn([length, 3])
        assert_alike([smooth(x)], [smooth.function(x)])
    assert variant_count(smooth) <= 4
    assert [each.code for each in smooth.interruptions] == ["varying-loop"]


@pytest.mark.parametrize("kind", ["short", "steady", "trained"])
def test_other_loops_stay_unrolled(kind: str) -> None:
    model = decoder(layers=1)

    def loop(ids: Tensor) -> Tensor:
        for _ in range(4 if kind == "short" else 12):
            latest = model(ids)[0].argmax(-1, keepdim=True)
            ids = paddle.concat([ids[:, 1:] if kind == "steady" else ids, latest], axis=1)
        return ids

    captured = sotd.to_static(loop)
    with paddle.set_grad_enabled(kind == "trained"):
        assert_alike([captured(prompt(4))], [loop(prompt(4))])
    assert not captured.interruptions


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize(
    ("time_axis", "groups", "batch", "end"),
    [(2, 4, 2, NEVER), (1, 4, 1, NEVER), (2, 2, 1, None), (1, 1, 3, None)],
)
def test_the_cache_grows_in_place(time_axis: int, groups: int, batch: int, end: int | None) -> None:
    generate = sotd.to_static(decoder(time_axis=time_axis, groups=groups).generate)
    for length in 5, 9, 7:
        check(generate, prompt(length, batch), 20, end)
    assert appends_in_place(lambda: check(generate, prompt(6, batch), 200, end)) > 4 * 170
    assert sotd.stats().native_ops > 0.9 * sotd.stats().captured_ops


@pytest.mark.usefixtures("compiled")
def test_appends_of_every_form() -> None:
    @sotd.to_static
    def grow(x: Tensor, table: Tensor, count: int) -> list[Tensor]:
        rows, columns, doubles, halves = x.clone(), x.clone(), x.double(), x.half()
        left = right = x + 1
        for turn in range(count):
            new = (x * turn).tanh() + paddle.gather(table, paddle.full([1], turn, "int64"))
            rows, columns = paddle.concat([rows, x]), paddle.concat([columns, new.T.T[:, ::2]], 1)
            doubles = paddle.concat([doubles, new.double()], 1)
            halves = paddle.concat([halves, new.half()], 1)
            left, right = paddle.concat([left, new], 1), paddle.concat([right, -new], 1)
            if turn % 7 == 6:
                right = left
            if (columns @ columns.T).sum() < 0:
                break
        return [rows, columns, doubles, halves.float(), left, right]

    table = paddle.randn([60])
    for shape in [2, 4], [3, 6], [1, 2], [5, 4]:
        x = paddle.randn(shape)
        got, want = grow(x, table, 50), grow.function(x, table, 50)
        np.testing.assert_allclose(got.pop(3), want.pop(3), atol=5e-3)
        assert_alike(got, want)
    assert appends_in_place(lambda: grow(x, table, 50)) > 5 * 40
    with pytest.raises((IndexError, ValueError)):
        grow(x, table, 70)


@pytest.mark.usefixtures("compiled")
def test_the_caches_of_earlier_turns_share_nothing() -> None:
    model = decoder(layers=1)

    @sotd.to_static
    @paddle.no_grad()
    def generate(ids: Tensor, count: int) -> list[Tensor]:
        kept, cache = [], None
        for _ in range(count):
            logits, cache = model(ids, cache)
            ids = logits.argmax(-1, keepdim=True)
            kept.append(cache[0][0])
            if ids.sum().item() == NEVER:
                break
        return kept

    assert appends_in_place(lambda: generate(prompt(4), 30)) > 40
    got, want = generate(prompt(5), 30), generate.function(prompt(5), 30)
    for keys in got[10], want[10], got[-1], want[-1]:
        keys.scale_(2)
    assert_alike(got, want)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("act", ["look", "write", "branch", "raise", "fall back"])
def test_code_between_two_turns_finds_eagers_cache(act: str, monkeypatch: Any) -> None:
    if act == "fall back":
        monkeypatch.delenv("SOTD_STRICT")
    model, seen = decoder(layers=1), []

    def interfere(cache: Cache) -> Cache:
        keys = cache[0][0]
        if act == "look":
            sotd.psdb.breakgraph()
            seen.append(keys.strides)
        elif act == "write":
            keys[:, :, 0] = 1
        elif act == "branch":
            seen.append(model(paddle.ones([2, 1], "int64"), cache)[1][0][0].shape)
        elif act == "raise":
            seen.append(keys)
            paddle.gather(keys, keys.shape[2] + keys.argmax().reshape([1]))
        else:
            sotd.psdb.fallback()
            seen.append(keys.is_contiguous())
        return cache

    @sotd.to_static
    @paddle.no_grad()
    def generate(ids: Tensor) -> tuple[Tensor, Cache]:
        cache = None
        while cache is None or cache[0][0].shape[2] < 60:
            logits, cache = model(ids, cache)
            ids = logits.argmax(-1, keepdim=True)
            if ids.sum() != NEVER and cache[0][0].shape[2] == 40:
                try:
                    cache = interfere(cache)
                except (IndexError, ValueError):
                    seen.append(seen.pop().strides)
        return ids, cache

    for length in 4, 5, 6:
        assert appends_in_place(lambda: check(generate, prompt(length))) > 30  # noqa: B023
    assert seen[::2] == seen[1::2]


@pytest.mark.usefixtures("compiled")
def test_a_cache_that_is_seen_in_every_turn_is_simply_copied() -> None:
    seen = []

    def watch(cache: Cache) -> None:
        if cache[0][0].sum() != 0:
            sotd.psdb.breakgraph()
            seen.append(cache[0][0].is_contiguous())

    generate = sotd.to_static(decoder(layers=1).generate)
    assert appends_in_place(lambda: check(generate, prompt(4), 40, watch=watch)) == 0
    assert seen[:40] == seen[40:]


@pytest.mark.usefixtures("compiled")
def test_threads_decode_with_one_model() -> None:
    generate = sotd.to_static(decoder(groups=2).generate)
    requests = [(prompt(length), count + 20) for length, count in LENGTHS] * 3
    wanted = [generate.function(*request) for request in requests]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda request: generate(*request), requests))
    for (ids, cache), (eager_ids, eager_cache) in zip(results, wanted, strict=True):
        assert_alike([ids, *tensors_of(cache)], [eager_ids, *tensors_of(eager_cache)])
    assert sotd.stats().native_ops > 0.8 * sotd.stats().captured_ops
