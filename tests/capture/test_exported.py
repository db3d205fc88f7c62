"""A model from `paddle.jit.load` is captured like one from source. Its executor is the oracle."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn
from paddle.static import InputSpec

import sotd
from sotd._runtime import program_text
from tests.capture.test_steps import backend  # noqa: F401


class Mixed(nn.Layer):
    """It has sizes in tensors, lists of tensors, a constant, and ops with workspaces."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.Hardswish())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(8, 8), nn.LayerNorm(8))

    def forward(self, x):
        y = F.adaptive_avg_pool2d(F.interpolate(self.features(x), scale_factor=2), 2)
        left, right = self.head(y.reshape([x.shape[0], 8, -1]).transpose([0, 2, 1])).split(2, -1)
        joined = paddle.concat([left * 2, right[:, :, :2].detach()], -1)
        return joined + paddle.to_tensor([1.0, 2, 3, 4, 5, 6]), (x > 0).astype("int32")


class Function(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(4, 4), function

    def forward(self, x):
        return self.function(self.linear(x), x)


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")
    return nn.Sequential(nn.Embedding(50, 16), nn.TransformerEncoder(layer, 2))


class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


def images(size):
    return InputSpec([None, 3, size, size]), lambda n: paddle.randn([n, 3, size, size])


MODELS = {
    "lstm": (lambda: Recurrent(4, 6), InputSpec([None, 5, 4]), lambda n: paddle.randn([n, 5, 4])),
    "mixed": (Mixed, *images(8)),
    "mobilenet": (
        lambda: paddle.vision.models.mobilenet_v3_small(scale=0.35, num_classes=5),
        *images(32),
    ),
    "encoder": (
        encoder,
        InputSpec([None, None], "int64"),
        lambda n: paddle.randint(50, shape=[n, n + 3]),
    ),
}
ROWS = InputSpec([None, 4])


def loaded_twice(layer, spec, folder):
    """A plain one and a captured one."""
    layer.eval()
    paddle.jit.save(layer, path := str(folder / "model"), [spec])
    return paddle.jit.load(path), sotd.to_static(paddle.jit.load(path))


def assert_alike(want, got):
    assert type(got) is type(want)
    if isinstance(want, list):
        for pair in zip(want, got, strict=True):
            assert_alike(*pair)
    elif want is not None:
        for part in "dtype", "stop_gradient", "is_leaf":
            assert getattr(got, part) == getattr(want, part)
        assert got.is_contiguous()
        scale = np.abs(want.numpy()).max(initial=1e-6)
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-3, atol=1e-4 * scale)


def assert_whole(captured, backend, graphs):  # noqa: F811
    stats = sotd.stats()
    assert (list(map(str, captured.forward.interruptions)), stats.fallbacks) == ([], 0)
    assert 0 < stats.graphs <= graphs
    assert (stats.native_ops > 0.7 * stats.captured_ops) == (backend == "native")


@pytest.mark.parametrize("name", MODELS)
def test_it_is_one_graph_for_all_sizes(name, backend, tmp_path):  # noqa: F811
    make, spec, sample = MODELS[name]
    plain, captured = loaded_twice(make(), spec, tmp_path)
    with paddle.no_grad():
        for x in map(sample, (2, 3, 5, 4)):
            assert_alike(plain(x), captured(x))
    assert_whole(captured, backend, graphs=2)


@pytest.mark.parametrize("name", ["mixed", "encoder"])
@pytest.mark.parametrize("mode", ["train", "eval"])
def test_it_gives_the_executors_gradients(name, mode, backend, tmp_path):  # noqa: F811
    make, spec, sample = MODELS[name]
    x, seen = sample(3), []
    plain, captured = loaded_twice(make(), spec, tmp_path)
    for model in plain, captured:
        getattr(model, mode)()
        for weight in model.parameters()[::3]:
            weight.stop_gradient = True
        y = paddle.utils.flatten(model(x))[0]
        (y * paddle.arange(y.size, dtype="float32").reshape(y.shape).sin()).sum().backward()
        gradients = [weight.grad for weight in model.parameters()]
        # Some are zero but for rounding, so they are compared as one.
        found = [gradient.flatten() for gradient in gradients if gradient is not None]
        assert bool(found) == (mode == "train")
        seen.append([y, paddle.concat([*found, paddle.zeros([1])]).detach(), *model.parameters()])
        seen[-1].append(
            paddle.to_tensor([gradient is None for gradient in gradients]).cast("int32")
        )
    assert_alike(*seen)
    assert_whole(captured, backend, graphs=1)


def assigning(y, x):
    y = y * 2
    y[:, 1] = 5
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda y, x: (y.argmax(-1), y.argmin(), y.argmax(0, keepdim=True, dtype="int32")),
        lambda y, x: (y.logsumexp(1), y.logsumexp(), y[:1].expand_as(x)),
        lambda y, x: y + paddle.full(paddle.shape(x), 0.3),
        assigning,
    ],
)
def test_ops_that_python_calls_otherwise(function, backend, tmp_path):  # noqa: F811
    plain, captured = loaded_twice(Function(function), ROWS, tmp_path)
    x = paddle.randn([3, 4])
    assert_alike(plain(x), captured(x))
    assert (list(map(str, captured.forward.interruptions)), sotd.stats().graphs) == ([], 1)


def test_no_other_binding_lacks_a_parameter():
    """One argument too many can abort the process."""
    documented = Path(paddle.__file__).with_name("_paddle_docs.py").read_text()
    lacking = {}
    for name, text in re.findall(r"def (\w+)\((.*?)\)\s*->", documented, re.DOTALL):
        if name in program_text._declarations():
            taken = set(re.findall(r"(\w+)\s*:", text)) - {"name", "out"}
            if len(program_text.parameters_of(name)) > len(taken):
                lacking[name] = len(program_text.parameters_of(name)) - len(taken)
    assert lacking == dict.fromkeys(program_text.IMPLIED, 1)


def test_its_method_is_named_as_it_is_called(tmp_path):
    _, captured = loaded_twice(Function(lambda y, x: y * 3), ROWS, tmp_path)
    report = sotd.explain(captured)(paddle.randn([3, 4]))
    assert [each.name for each in report.functions] == ["PirTranslatedLayer.forward"]


def test_the_break_of_one_model_is_not_that_of_another(tmp_path):
    x = paddle.randn([3, 4])
    for function, graphs in (lambda y, x: (y, x), 0), (lambda y, x: y * 3, 1):
        plain, captured = loaded_twice(Function(function), ROWS, tmp_path)
        assert_alike(plain(x), captured(x))
        assert sotd.stats().graphs == graphs


def test_a_result_is_no_view_of_an_input(backend, tmp_path):  # noqa: F811
    plain, captured = loaded_twice(Function(lambda y, x: x.T), ROWS, tmp_path)
    x = paddle.randn([3, 4])
    want, got = plain(x), captured(x)
    x.zero_()
    assert_alike(want, got)
    assert sotd.stats().graphs == 1


def test_loads_of_one_file_share_a_translation(tmp_path):
    plain, captured = loaded_twice(Function(lambda y, x: y.tanh() + x), ROWS, tmp_path)
    x = paddle.randn([3, 4])
    captured(x)
    sotd.reset()
    assert_alike(plain(x), sotd.to_static(paddle.jit.load(str(tmp_path / "model")))(x))
    assert (sotd.stats().graphs, sotd.stats().translations) == (1, 0)


class Deciding(nn.Layer):
    """It branches and loops, on data and on sizes, and ends with sizes that depend on data."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        y = self.first(x)
        if x.sum() > 0:
            y = self.second(y)
            z = y * 2
        else:
            y, z = y - 1, x
        turns = paddle.zeros([1])
        while turns < x.abs().sum():
            y = self.second(y).tanh()
            if y.mean() > 0:
                y = y * 2
                y[:, 1] = 0.5
            turns += 1
        for row in range(paddle.shape(x)[0]):
            z = z + y[row]
        if paddle.shape(x)[0] > 2:
            z = z + 1
        return y + z, paddle.nonzero(x > 0), z[x > 0].sin()


@pytest.fixture(scope="module")
def deciding(session_home, tmp_path_factory):
    """A new process exports it, since Paddle's `cond` now and then crashes on it in an old one."""
    script = """
        import sys, paddle
        from tests.capture.test_exported import ROWS, Deciding
        paddle.jit.save(Deciding().eval(), sys.argv[1], [ROWS])
    """
    path = tmp_path_factory.mktemp("deciding") / "model"
    session_home.run_worker(script, path, PYTHONPATH=os.pathsep.join(sys.path))
    return str(path)


def test_control_flow_and_sizes_from_data_are_only_breaks(backend, deciding):  # noqa: F811
    plain, captured = paddle.jit.load(deciding), sotd.to_static(paddle.jit.load(deciding))
    samples = [paddle.randn([n, 4]) * scale for n in (1, 3, 4, 2) for scale in (1, -1, 0)]
    for x in samples:
        assert_alike(plain(x), captured(x))
    stats = sotd.stats()
    assert stats.fallbacks == 0 and stats.captured_ops > 20 * len(samples)
    assert (stats.native_ops > 0.7 * stats.captured_ops) == (backend == "native")
    assert not captured._partial_program_layers  # The executor has never run.


def test_an_error_after_a_break_is_the_executors(tmp_path):
    def pick(y, x):
        return paddle.gather(y, paddle.nonzero(x > 0)[:, 1])

    plain, captured = loaded_twice(Function(pick), ROWS, tmp_path)
    assert_alike(plain(paddle.ones([4, 4])), captured(paddle.ones([4, 4])))
    errors = []
    for model in plain, captured:
        with pytest.raises(Exception, match=r"(?i)index") as raised:
            model(paddle.ones([2, 4]))
        errors.append(raised.type)
    assert errors[0] is errors[1]


def branching(y, x):
    return paddle.static.nn.cond(y.sum() > 0, lambda: y + 1, lambda: y * 2)


@pytest.mark.parametrize(
    ("function", "mode", "reason"),
    [
        (branching, "train", "control flow"),
        (lambda y, x: (y, x), "eval", "returns an input"),
        (lambda y, x: (y * 2, y + 1), "train", "several outputs"),
        (assigning, "train", "a write in place"),
    ],
)
def test_the_executor_keeps_the_rest(function, mode, reason, tmp_path):
    plain, captured = loaded_twice(Function(function), ROWS, tmp_path)
    for model in plain, captured:
        getattr(model, mode)()
    for x in paddle.ones([2, 4]), -paddle.ones([2, 4]):
        assert_alike(plain(x), captured(x))
    assert reason in str(captured.forward.interruptions[0])


@pytest.mark.parametrize("x", [np.ones([2, 4], "float32"), paddle.ones([2, 3, 4]), "text"])
def test_so_it_does_other_inputs(x, tmp_path):
    plain, captured = loaded_twice(Function(lambda y, x: y + 1), ROWS, tmp_path)
    if isinstance(x, str):
        with pytest.raises(TypeError, match="must be numpy array"):
            captured(x)
    else:
        assert_alike(plain(x), captured(x))
    assert "other inputs" in str(captured.forward.interruptions[0])
