"""`sotd.to_static(optimizer)`."""

import copy

import paddle
import pytest
from paddle import nn, optimizer

import sotd


class Wrapper:
    """Like Paddle's distributed optimizers, it has no base class."""

    def __init__(self, inner):
        self.inner = inner

    def step(self):
        self.inner.step()

    def clear_grad(self):
        self.inner.clear_grad()


def make():
    paddle.seed(0)
    model = nn.Linear(4, 2)
    return model, optimizer.Adam(0.1, parameters=model.parameters())


def train(model, update, minimizes=False):
    for _ in range(3):
        loss = model(paddle.ones([3, 4])).square().mean()
        loss.backward()
        update.minimize(loss) if minimizes else update.step()
        update.clear_grad()
    return model.weight.tolist()


@pytest.mark.parametrize("minimizes", [False, True])
def test_it_is_changed_in_place_and_trains_as_before(minimizes):
    (model, update), (plain_model, plain) = make(), make()
    assert sotd.to_static(update) is update
    assert train(model, update, minimizes) == train(plain_model, plain, minimizes)
    assert sotd.stats().captured_ops > 0 == sotd.stats().fallbacks
    states = ([value.tolist() for value in each.state_dict().values()] for each in (update, plain))
    assert next(states) == next(states)


def test_a_wrapper_is_known_by_its_methods():
    model, update = make()
    assert train(model, sotd.to_static(Wrapper(update))) == train(*make())
    assert sotd.stats().captured_ops > 0


def test_a_copy_is_captured_until_it_is_rolled_back():
    model, update = make()
    names = list(vars(update))
    twin_model, twin = copy.deepcopy((model, sotd.to_static(update)))
    assert twin.step.__self__ is twin and twin.step.interruptions == []
    for method in twin.step, twin.minimize, twin.clear_grad:
        method.rollback()
    assert list(vars(twin)) == names
    assert train(twin_model, twin) == train(*make())
    assert sotd.stats().captured_ops == 0
