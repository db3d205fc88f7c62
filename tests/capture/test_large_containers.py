"""Large containers cost few round trips."""

import collections
import types

import paddle
import pytest
from paddle import nn

import sotd

COUNT = 3000  # More than a translation may have round trips.
FEW = 90


def texts():
    return [f"text {i}" for i in range(COUNT)]


def records():
    return [types.SimpleNamespace(size=i) for i in range(COUNT)]


def adder(i):
    return lambda x: x + i


def by_index(items):
    return sum(items[i].size for i in range(COUNT))


LOOPS = {
    "list": (records, lambda items: sum(item.size for item in items)),
    "tuple by index": (lambda: tuple(records()), by_index),
    "deque": (lambda: collections.deque(records()), lambda items: sum(i.size for i in items)),
    "backwards": (records, lambda items: sum(item.size for item in reversed(items))),
    "head of a huge list": (lambda: records() + [None] * 200_000, by_index),
    "dict": (
        lambda: dict(zip(texts(), records(), strict=True)),
        lambda table: sum(len(key) + item.size for key, item in table.items()),
    ),
    "dict by key": (
        lambda: {f"k{i}": i for i in range(0, COUNT, 2)},
        lambda table: sum(table.get("k" + str(i), 1) for i in range(COUNT)),
    ),
    "dict by int": (
        lambda: {i: i for i in range(0, COUNT, 2)},
        lambda table: sum(table.get(i, 1) for i in range(COUNT)),
    ),
    "dict of pairs": (
        lambda: {(text, 1): 2 for text in texts()},
        lambda table: sum(len(key[0]) * value for key, value in table.items()),
    ),
    "dict by pair": (
        lambda: {(i, "bias"): i for i in range(COUNT)},
        lambda table: sum(table[i, "bias"] for i in range(COUNT)),
    ),
    "attributes": (
        lambda: types.SimpleNamespace(**{f"k{i}": i for i in range(COUNT)}),
        lambda owner: sum(getattr(owner, "k" + str(i)) for i in range(COUNT)),
    ),
    "set": (lambda: set(texts()), lambda members: sorted(members)[7]),
    "set by member": (
        lambda: set(range(0, COUNT, 3)),
        lambda members: sum(i in members for i in range(COUNT)),
    ),
    "strings": (texts, lambda items: sum(len(item) for item in items)),
    "strings backwards": (texts, lambda items: sum(len(item) for item in reversed(items))),
    "strings of a dict": (
        lambda: dict(enumerate(texts())),
        lambda table: sum(len(text) for text in table.values()),
    ),
    "strings in rows": (
        lambda: [{"row": (1, text)} for text in texts()],
        lambda items: sum(len(item["row"][1]) for item in items),
    ),
    "strings in objects": (
        lambda: [types.SimpleNamespace(text=text) for text in texts()],
        lambda items: sum(len(item.text) for item in items),
    ),
    "functions": (lambda: list(map(adder, range(COUNT))), lambda items: sum(f(1) for f in items)),
    "tensors": (
        lambda: paddle.arange(COUNT).unbind(),
        lambda items: [paddle.stack(items).sum()],
    ),
}


@pytest.mark.parametrize(("make", "loop"), LOOPS.values(), ids=LOOPS)
def test_items_come_in_pages(make, loop):
    container = make()
    assert sotd.to_static(loop, allow_breaks=False)(container) == loop(container)
    assert sotd.stats().translations == 1
    assert sotd.stats().round_trips < FEW


def test_strings_that_come_singly_use_up_no_budget():
    def total(groups):
        return sum(len(text) for group in groups for text in group)

    groups = [texts()[start : start + 100] for start in range(0, COUNT, 100)]
    assert sotd.to_static(total, allow_breaks=False)(groups) == total(groups)


def test_a_model_of_five_thousand_parameters():
    model = nn.Sequential(*(nn.Linear(2, 2) for _ in range(2500)))
    x = paddle.ones([2])
    with paddle.no_grad():
        model[-1].bias.set_value(x)
        assert sotd.to_static(model.forward, allow_breaks=False)(x).tolist() == model(x).tolist()
    assert sotd.stats().round_trips < FEW


def test_a_long_check_notices_a_change_anywhere():
    def total(items):
        return sum(item.size for item in items)

    items, captured = records(), sotd.to_static(total, allow_breaks=False)
    for position in 0, COUNT // 2, COUNT - 1:
        for _ in range(2):  # The first check that passes notes what later ones prefetch.
            assert captured(items) == total(items)
        items[position] = types.SimpleNamespace(size=0.5)  # That leaves a stale address.
    assert captured(items) == total(items)
    [variants] = captured.variants.values()
    assert len(variants) == 4
    assert all(3 * COUNT < len(each.message.guards.reads) < 10 * COUNT for each in variants)


def test_a_fallback_for_a_budget_warns_once(monkeypatch):
    def count(limit, step):
        return sum(step for _ in range(limit))

    monkeypatch.setenv("SOTD_STRICT", "0")
    captured = sotd.to_static(count)
    with pytest.warns(sotd.FallbackWarning, match=r"too large.*more than \d+ steps") as warned:
        assert [captured(10**6, step) for step in (1, 1, 0.5)] == [10**6, 10**6, 500_000]
    assert (len(warned), sotd.stats().fallbacks) == (1, 3)
