"""A container that a call fills and then replaces is written only if something else can see it."""

import types

import paddle
import pytest

import sotd


def step(owner, x):
    owner.cache["double"] = x * 2
    owner.log.append(x * 3)
    total = owner.cache["double"] + owner.log[-1]
    owner.cache, owner.log = {}, []
    return total


def new_owner():
    return types.SimpleNamespace(cache={}, log=[])


def output_counts(captured):
    variants = [variant for known in captured.variants.values() for variant in known]
    return [len(variant.graph.run(paddle.ones([2]))) for variant in variants]


def test_its_tensors_stay_in_the_graph():
    captured, owner = sotd.to_static(step, backend="replay"), new_owner()
    for _ in range(30):
        assert captured(owner, paddle.ones([2])).tolist() == [5, 5]
        assert (owner.cache, owner.log) == ({}, [])
    assert output_counts(captured) == [1]


@pytest.mark.parametrize("calls_before", [0, 1, 4, 30])
def test_another_holder_sees_the_writes(calls_before):
    captured, owner = sotd.to_static(step, backend="replay"), new_owner()
    for _ in range(calls_before):
        captured(owner, paddle.ones([2]))
    for _ in range(8):
        cache = owner.cache
        captured(owner, paddle.ones([2]))
        assert cache["double"].tolist() == [2, 2]
    log = owner.log
    captured(owner, paddle.ones([2]))
    assert [x.tolist() for x in log] == [[3, 3]]
    assert sotd.stats().fallbacks == 0


def returned(owner, x):
    cache = owner.cache
    step(owner, x)
    return cache


def moved(owner, x):
    owner.old = owner.cache
    step(owner, x)


def restored(owner, x):
    cache = owner.cache
    step(owner, x)
    owner.cache = cache


def listed(owner, x):
    parts = list(vars(owner).values())
    step(owner, x)
    return parts


def nested(owner, x):
    owner.log.append(owner.cache)
    log = owner.log
    step(owner, x)
    return log


def iterated(owner, x):
    items = iter(owner.log)
    step(owner, x)
    return items


def held_over_a_break(owner, x):
    cache = owner.cache
    step(owner, x)
    sotd.psdb.breakgraph()
    return cache


@pytest.mark.parametrize(
    "function", [returned, moved, restored, listed, nested, iterated, held_over_a_break]
)
def test_so_does_the_call_that_keeps_it(function):
    def outcome(function):
        owner = new_owner()
        result = function(owner, paddle.ones([2]))
        return repr([list(result) if function.__name__ == "iterated" else result, owner])

    captured = sotd.to_static(function, backend="replay")
    assert [outcome(captured) for _ in range(6)] == [outcome(function)] * 6
    assert (sotd.stats().fallbacks, len(next(iter(captured.variants.values())))) == (0, 1)
