"""Describing objects to the daemon leaves them as they were."""

import functools

import pytest

import sotd


class Derived(functools.partial):
    pass


@pytest.mark.parametrize("kind", [functools.partial, Derived])
def test_a_partial_is_still_flattened(kind):
    described, untouched = kind(max, 1), kind(max, 1)
    assert sotd.to_static(lambda held: held)(described) is described
    assert kind(described, 2).args == kind(untouched, 2).args
