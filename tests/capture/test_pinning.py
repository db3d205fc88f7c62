"""Guards that have pinned what they read still notice every change."""

import numpy as np
import paddle
import pytest

import sotd
from tests.capture import changes
from tests.support import pythons, workers


def tensor_metas():
    layer = paddle.nn.Linear(2, 2)
    weight = layer.weight

    def describe(layer):
        w = layer.weight
        return w.shape, w.strides, str(w.dtype), w.stop_gradient

    yield describe, layer
    weight.stop_gradient = True
    yield
    weight.transpose_([1, 0])
    yield
    layer.to(dtype="float64")
    yield
    paddle.ones([3, 2])._share_buffer_to(weight)
    weight.get_tensor().set(np.ones([3, 2], "float32"), paddle.CPUPlace())
    yield
    weight.reshape_([6])
    yield
    weight.data = paddle.ones([2, 3, 1], "float16")
    yield
    weight.trainable = True
    yield
    layer.weight = layer.create_parameter([5])
    yield


def names_of_tensors():
    weight = paddle.create_parameter([1], "float32")
    long = "a name that is too long to lie in the tensor itself: "
    table, members, listed = {"a": "first", "b": "second", f"{long}1": "third"}, {"b"}, ["a", "c"]

    def look_up():
        name = weight.name
        return table.get(name, "").upper(), name in members, name in listed, name.endswith("3")

    weight.name = "a"
    yield (look_up,)
    for name in "b", f"{long}1", f"{long}3", f"{long}2":
        weight.name = name
        yield
    table[weight.name] = "fourth"
    yield
    members.add(weight.name)
    yield
    listed[1] = weight.name
    yield
    listed.pop()
    yield
    listed += None, weight.name
    yield


def reused_addresses_of_tensors():
    sizes = iter(range(1, 9))
    yield from changes.reuses_of(lambda _: paddle.ones([1] * next(sizes)), lambda x: x.shape)


def layers():
    model = paddle.nn.Sequential(paddle.nn.Linear(2, 2), paddle.nn.Dropout(1.0))
    x = paddle.to_tensor([[1.0, 2.0], [-3.0, 5.0]])

    class Result:
        def __init__(self, tensor):
            self.tensor = tensor

        def __eq__(self, other):
            return np.array_equal(self.tensor, other.tensor)

    yield (lambda: Result(model(x)),)
    model.eval()
    yield
    model[0].weight.set_value(paddle.ones([2, 2]))
    yield
    hook = model[0].register_forward_post_hook(lambda layer, inputs, output: output * 2)
    yield
    hook.remove()
    yield
    model[1].forward = lambda x: x + 1
    yield
    model._sub_layers.move_to_end("0")
    yield
    model.add_sublayer("last", paddle.nn.Tanh())
    yield


@pytest.mark.parametrize("calls", changes.PACES)
@pytest.mark.parametrize(
    "steps",
    [*changes.SCENARIOS, tensor_metas, names_of_tensors, reused_addresses_of_tensors, layers],
)
def test_a_change_between_hits_is_noticed(steps, calls):
    changes.check(steps, calls)


@pytest.mark.parametrize("check", changes.CHECKS)
def test_pins(check):
    check()


def test_a_model_in_training_stays_pinned():
    model = paddle.nn.Sequential(*(paddle.nn.Linear(2, 2) for _ in range(8)))
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    captured = sotd.to_static(model.forward)
    for _ in range(20):
        captured(paddle.ones([1, 2])).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    [variant] = changes.variants_of(captured)
    assert variant.unpinned_guards < len(variant.message.guards.reads) / 10


@pytest.mark.parametrize("version", sorted(set(pythons.VERSIONS) - {workers.OWN_VERSION}))
def test_other_pythons_notice_too(version, fresh_home):
    python = workers.require(version)
    fresh_home.finish(
        fresh_home.start(python, "-m", "tests.capture.changes", PYTHONPATH=workers.ROOT)
    )
