"""`sotd.freeze` gives a private copy for inference. The original, in eval mode, is the oracle."""

import copy
import dataclasses
import gc
import pickle
import weakref

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.static import InputSpec

import sotd
from sotd import _native


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    monkeypatch.setenv("SOTD_WAIT", "1")
    paddle.seed(0)


def assert_close(got, want):
    np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-4, atol=1e-5)


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU())
        self.head, self.dropout, self.labels = nn.Linear(8, 5), nn.Dropout(), ["a", "b"]
        self(paddle.randn([4, 3, 6, 6]))  # It moves the norm's statistics.

    def embed(self, x):
        return self.features(x).mean([2, 3])

    def forward(self, x):
        return self.head(self.dropout(self.embed(x)))

    def weights(self):
        return {"whole": self.head.weight, "parts": (self.head.weight[2:], [self.head.bias])}

    def scale_head(self, how):
        weight = self.head.weight
        if how == "set_value":
            weight.set_value(weight * 2)
        elif how == "copy_":
            weight.copy_(weight * 2, True)
        else:
            with paddle.no_grad():
                weight[:] = weight * 2

    def adapt(self, x):
        norm = self.features[1]
        weights = norm._mean, norm._variance, norm.weight, norm.bias
        return nn.functional.batch_norm(self.features[0](x), *weights, training=True)


def images(count=4):
    return paddle.randn([count, 3, 6, 6])


def evaluated(layer):
    layer.eval()
    return layer


def test_it_has_the_call_and_the_methods_of_the_original_in_eval_mode():
    net, x = Net(), images()
    frozen = sotd.freeze(net)
    assert net.training and not net.head.weight.stop_gradient and not frozen.training
    evaluated(net)
    assert_close(frozen(x), net(x))
    assert_close(frozen.embed(x=x), net.embed(x))
    assert_close(frozen.features[0](x), net.features[0](x))
    assert frozen.labels == net.labels and frozen(x).stop_gradient
    stats = sotd.stats()
    assert stats.native_ops == stats.captured_ops > 0 and stats.breaks == stats.fallbacks == 0


def test_nothing_reaches_its_weights():
    net, x = evaluated(Net()), images()
    frozen, wanted = sotd.freeze(net), net(x)
    assert_close(frozen(x), wanted)
    given = frozen.weights()
    reachable = [given["whole"], given["parts"][0], *given["parts"][1], frozen.head.weight]
    reachable += [*frozen.parameters(), *frozen.state_dict().values(), *net.parameters()]
    reachable += nn.Sequential(frozen).parameters()
    assert len(reachable) == 4 + 3 * len(net.parameters())
    for tensor in reachable:
        tensor.set_value(paddle.zeros_like(tensor))
    assert_close(frozen(x), wanted)
    assert_close(frozen(images(7))[:0].sum() + frozen(x), wanted)  # Through another plan.
    assert frozen.head.weight.any() and frozen.head.bias.shape == [5]


@dataclasses.dataclass(frozen=True)
class Record:
    weight: object


class Giving(nn.Layer):
    def __init__(self):
        super().__init__()
        self.heads = nn.LayerDict({"a": nn.Linear(2, 2)})

    def forward(self):
        return Record(self.heads["a"].weight)

    def stream(self):
        yield self.heads["a"].weight


def test_no_weight_leaves_in_a_record_a_view_or_a_generator(monkeypatch):
    monkeypatch.delenv("SOTD_STRICT")  # A generator falls back.
    frozen = sotd.freeze(Giving())
    (head,), ((_, again),) = frozen.heads.values(), frozen.heads.items()
    for weight in frozen().weight, *frozen.stream(), head.weight, again.weight:
        assert weight.shape == [2, 2] and not _native.is_frozen(weight)


def test_containers_and_state_read_as_in_the_original():
    net = Net()
    frozen, giving = sotd.freeze(net), sotd.freeze(Giving())
    assert frozen and len(frozen.features) == len(list(frozen.features)) == len(net.features)
    assert [name in giving.heads for name in (*Giving().heads, "absent")] == [True, False]
    assert frozen.to_static_state_dict().keys() == net.to_static_state_dict().keys()
    frozen.clear_gradients()


def test_closures_and_hooks_use_the_copy():
    net, x = Net(), images()
    plain = net.forward
    net.forward = lambda x: plain(x) + net.head.bias
    net.head.register_forward_post_hook(lambda _, __, y, head=net.head: y * head.weight[0])
    frozen = sotd.freeze(net)
    wanted = evaluated(net)(x)
    net.train()
    for weight in net.parameters():
        weight.set_value(paddle.ones_like(weight))
    assert_close(frozen(x), wanted)


def test_changes_are_refused_with_the_reason():
    frozen = sotd.freeze(net := Net())
    changes = frozen.train, lambda: frozen.set_state_dict(net.state_dict()), frozen.head.train
    for change in (*changes, frozen.bfloat16, lambda: setattr(frozen, "head", None)):
        with pytest.raises(RuntimeError, match="is frozen"):
            change()
    with pytest.raises(TypeError, match="pickle the original"):
        pickle.dumps(frozen)
    with pytest.raises(TypeError, match=r"takes a paddle\.nn\.Layer, not function"):
        sotd.freeze(images)
    with pytest.raises(ValueError, match="precision must be one of float32, bfloat16"):
        sotd.freeze(net, precision="half")
    holder, x = nn.Sequential(frozen), images()
    holder.train()
    assert not frozen.training
    assert_close(copy.deepcopy(holder)(x), evaluated(net)(x))


@pytest.mark.parametrize("how", ["set_value", "copy_", "in place", "statistics"])
def test_a_write_by_the_models_own_code_takes_effect(how):
    net, x = evaluated(Net()), images()
    frozen = sotd.freeze(net)
    before = frozen(x)
    for model in net, frozen:
        model.adapt(x + 3) if how == "statistics" else model.scale_head(how)
    assert_close(frozen(x), net(x))
    assert not paddle.allclose(frozen(x), before)


class Replacing(nn.Linear):
    def negate(self):
        for factor in 2, -0.5:  # The second value may get the memory that the first has set free.
            self.weight.data = self.weight * factor


def test_new_memory_for_a_weight_takes_effect(monkeypatch):
    monkeypatch.delenv("SOTD_STRICT")
    layer, x = Replacing(16, 16), paddle.randn([8, 16])
    frozen = sotd.freeze(layer)
    for _ in range(20):
        assert_close(frozen(x), layer(x))
        frozen.negate()
        layer.negate()


def test_copies_share_a_plan_but_no_constants(fresh_home):
    nets, x = [evaluated(Net()) for _ in range(2)], images()
    copies = [sotd.freeze(net) for net in nets]
    for _ in range(2):
        for net, frozen in zip(nets, copies, strict=True):
            assert_close(frozen(x), net(x))
    assert fresh_home.stats()["compilations"] == 1


def test_constants_are_computed_once_for_all_sizes_and_threads(fresh_home):
    script = """
        import concurrent.futures, paddle, sotd
        frozen = sotd.freeze(paddle.nn.Linear(64, 64), backend="native")
        inputs = [paddle.ones([rows, 64]) for rows in (8, 9, 30)]
        wanted = [frozen(x).tolist() for x in inputs]
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            assert [y.tolist() for y in pool.map(frozen, inputs * 20)] == wanted * 20
    """
    profile = fresh_home.run_worker(script, SOTD_PROFILE=1).stderr
    assert [line for line in profile.splitlines() if "constants" in line] == [
        "sotd profile: constants, 1 runs"
    ]


def test_a_captured_caller_takes_it_into_its_graph():
    net, x = evaluated(Net()), images()
    frozen = sotd.freeze(net)
    assert sotd.to_static(frozen) is frozen
    report = sotd.explain(lambda x: frozen(x * 2) + 1)(x)
    assert_close(report.result, net(x * 2) + 1)
    assert [len(report.breaks), " frozen" in report.graphs[0].sir] == [1, True]


def test_an_input_may_have_the_shape_of_a_weight():
    layer, x = nn.Linear(6, 6), paddle.randn([6, 6])
    frozen = sotd.freeze(layer)
    for _ in range(2):
        assert_close(frozen(x), layer(x))
    stats = sotd.stats()
    assert stats.fallbacks == 0 and stats.native_ops > 0


def test_inputs_get_their_gradients():
    net = evaluated(Net())
    frozen, x = sotd.freeze(net), images()
    x.stop_gradient = False
    got, wanted = (paddle.grad(model(x).square().sum(), x)[0] for model in (frozen, net))
    assert_close(got, wanted)


def test_an_exported_model(tmp_path):
    path = str(tmp_path / "net")
    paddle.jit.save(evaluated(Net()), path, [InputSpec([None, 3, 6, 6])])
    loaded, x = evaluated(paddle.jit.load(path)), images()
    frozen, wanted = sotd.freeze(loaded), loaded(x)
    for weight in loaded.state_dict().values():
        weight.set_value(paddle.zeros_like(weight))
    report = sotd.explain(frozen)(x)
    assert_close(report.result, wanted)
    assert [
        " frozen" in graph.sir and "PackFilters" in graph.kernels for graph in report.graphs
    ] == [True]


def test_its_memory_goes_with_it():
    frozen = sotd.freeze(Net())
    frozen(images())
    weight = frozen._hidden.layer.head.weight
    assert _native.is_frozen(weight)
    gone = weakref.ref(frozen._hidden.layer.features[0].weight)
    del frozen
    gc.collect()
    assert gone() is None and not _native.is_frozen(weight)


def test_it_is_a_plain_copy_when_sotd_is_disabled(monkeypatch):
    monkeypatch.setenv("SOTD_DISABLE", "1")
    net, x = evaluated(Net()), images()
    assert sotd.freeze(net)(x).tolist() == net(x).tolist()
    assert sotd.stats().captured_ops == 0
