"""What Paddle's own code and trainers do with the result of `to_static`."""

import copy
import functools
import gc
import inspect
import pickle
import sys
import weakref
from unittest import mock

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.jit.dy2static.program_translator import ASTStaticFunction, StaticFunction
from paddle.static import InputSpec

import sotd
from sotd._capture.own_state import table_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Plain(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)

    def forward(self, x, scale=1.0):
        return paddle.tanh(self.linear(x)) * scale


class Decorated(Plain):
    @sotd.to_static
    def forward(self, x, scale=1.0):
        return paddle.tanh(self.linear(x)) * scale


class Keyed(Plain):
    def forward(self, batch):
        return self.linear(batch["image"]) + batch["shift"]


@pytest.fixture(params=["layer", "method"])
def model(request):
    return sotd.to_static(Plain()) if request.param == "layer" else Decorated()


def eager(model, x, scale=1.0):
    return Plain.forward(model, x, scale).numpy()


def ops_of(call):
    before = sotd.stats().captured_ops
    call()
    return sotd.stats().captured_ops - before


def saved(target, folder, *input_spec):
    paddle.jit.save(target, str(folder / "model"), *input_spec)
    return paddle.jit.load(str(folder / "model"))


def shapes_of(loaded):
    return [list(spec.shape) for spec in loaded._input_spec()]


def test_forward_is_a_static_function_that_looks_like_the_method(model):
    forward = model.forward
    assert isinstance(forward, StaticFunction)
    assert type(forward).__name__.endswith("StaticFunction")
    assert str(inspect.signature(forward)) == "(x, scale=1.0)"
    assert inspect.getfullargspec(forward).args == ["self", "x", "scale"]
    assert "paddle.tanh" in inspect.getsource(forward)
    assert forward.__self__ is forward.class_instance is model
    assert len({forward, model.forward, copy.deepcopy(model).forward}) == 2
    assert list(model.state_dict()) == ["linear.weight", "linear.bias"]
    with pytest.raises(RuntimeError, match="full_graph=True"):
        forward.concrete_program  # noqa: B018


def test_a_layer_with_a_decorated_method_is_freed_at_once():
    model = Decorated()
    model(paddle.ones([1, 3]))
    gc.collect()
    watch = weakref.ref(model)
    del model
    assert watch() is None


def test_save_takes_the_last_call_even_if_that_was_a_hit(model, tmp_path):
    for rows, scale in (2, 2.0), (4, 3.0), (2, 4.0), (4, 5.0):
        model(paddle.rand([rows, 3]), scale)
    trips = sotd.stats().round_trips
    x = paddle.rand([4, 3])
    model(x, 6.0)
    assert sotd.stats().round_trips == trips
    Decorated()(paddle.rand([9, 3]))
    loaded = saved(model, tmp_path)
    assert shapes_of(loaded) == [[4, 3]]
    np.testing.assert_allclose(loaded(x).numpy(), eager(model, x, 6.0), rtol=1e-6)


def test_save_takes_a_last_call_with_keywords(model, tmp_path):
    x = paddle.rand([4, 3])
    model(scale=2.0, x=x)
    np.testing.assert_allclose(saved(model, tmp_path)(x).numpy(), eager(model, x, 2.0), rtol=1e-6)


def test_the_spec_given_to_save_beats_the_last_call(model, tmp_path):
    model(paddle.rand([4, 3]))
    assert shapes_of(saved(model, tmp_path, [InputSpec([None, 3])])) == [[-1, 3]]
    assert ops_of(lambda: model(paddle.rand([4, 3]))) == 3
    assert ops_of(lambda: pickle.loads(pickle.dumps(model))(paddle.rand([4, 3]))) == 3


def test_save_without_any_spec_says_what_it_needs(model, tmp_path):
    for _ in range(5):  # A new Layer may get the address of one of these.
        Decorated()(paddle.ones([1, 3]))
    with pytest.raises(ValueError, match="without an input_spec"):
        saved(Decorated(), tmp_path)
    with pytest.raises(ValueError, match="without an input_spec"):
        saved(model, tmp_path)


@pytest.mark.parametrize("where", ["decorator", "save"])
def test_specs_may_be_nested_and_are_not_enforced(where, tmp_path):
    spec = [{"image": InputSpec([None, 3], name="image"), "shift": InputSpec([2], name="shift")}]
    model = sotd.to_static(Keyed(), input_spec=spec if where == "decorator" else None)
    batch = {"image": paddle.rand([5, 4, 3]), "shift": paddle.rand([1])}
    assert model(batch).shape == [5, 4, 2]
    loaded = saved(model, tmp_path, spec if where == "save" else None)
    assert shapes_of(loaded) == [[-1, 3], [2]]


def test_a_function_can_be_saved(tmp_path):
    @sotd.to_static
    def double(x):
        return x * 2

    double(paddle.ones([2], "int64"))
    assert saved(double, tmp_path)(paddle.ones([2], "int64")).tolist() == [2, 2]


def test_captured_sublayers_are_saved_and_stay_captured(model, tmp_path):
    outer = nn.Sequential(model, nn.ReLU())
    x = paddle.rand([4, 3])
    loaded = saved(outer, tmp_path, [InputSpec([None, 3])])
    np.testing.assert_allclose(loaded(x).numpy(), eager(model, x).clip(0), rtol=1e-6)
    assert ops_of(lambda: outer(x)) == 3


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_captured_and_has_its_own_weights(model, clone):
    x = paddle.rand([4, 3])
    model(x)
    twin = clone(model)
    twin.linear.bias.set_value(paddle.ones([2]))
    assert ops_of(lambda: np.testing.assert_array_equal(twin(x).numpy(), eager(twin, x))) == 3
    assert not np.allclose(twin(x).numpy(), model(x).numpy())


def test_options_survive_pickle():
    strategy = paddle.static.BuildStrategy()
    strategy.fuse_elewise_add_act_ops = True
    model = sotd.to_static(Plain(), [InputSpec([None, 3])], strategy, allow_breaks=False)
    options = table_of(pickle.loads(pickle.dumps(model)).forward).options
    assert options.build_strategy().fuse_elewise_add_act_ops
    assert (options.input_spec[0].shape, options.allow_breaks) == ((-1, 3), False)


def test_rollback_restores_one_layer(model):
    other, x = copy.deepcopy(model), paddle.rand([4, 3])
    assert inspect.ismethod(model.forward.rollback())
    assert inspect.ismethod(model.forward)
    assert (ops_of(lambda: model(x)), ops_of(lambda: other(x))) == (0, 3)
    assert sotd.to_static(eager).rollback() is eager


def test_decorating_again_replaces_the_capture(model):
    x = paddle.rand([4, 3])
    sotd.to_static(paddle.jit.to_static(sotd.to_static(model), full_graph=True))
    assert inspect.ismethod(model.forward.dygraph_function)
    assert ops_of(lambda: model(x)) == 3
    model.forward.rollback()
    assert ops_of(lambda: model(x)) == 0


def test_nested_captures_make_one_graph(model):
    outer = sotd.to_static(nn.Sequential(model, sotd.to_static(nn.ReLU())))
    assert ops_of(lambda: outer(paddle.rand([4, 3]))) == 4
    assert (sotd.stats().graphs, sotd.stats().breaks) == (1, 0)


def test_a_layer_in_ast_mode_runs_inside_a_capture():
    inner = paddle.jit.to_static(Plain(), full_graph=True)
    outer, x = sotd.to_static(nn.Sequential(inner, nn.ReLU())), paddle.rand([4, 3])
    for _ in range(2):
        np.testing.assert_allclose(outer(x).numpy(), eager(inner, x).clip(0), rtol=1e-6)
    assert sotd.stats().captured_ops >= 2


def test_enable_to_static_is_read_on_every_call(model):
    x = paddle.rand([4, 3])
    model(x)
    try:
        paddle.jit.enable_to_static(False)
        assert ops_of(lambda: model(x)) == 0
    finally:
        paddle.jit.enable_to_static(True)
    assert ops_of(lambda: model(x)) == 3


def test_a_hit_runs_no_python_of_sotd(model):
    x, files = paddle.rand([4, 3]), set()
    model(x)
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename.rpartition("/sotd/")[2]))
    model(x)
    sys.setprofile(None)
    assert sotd.stats().captured_ops == 6
    assert not files & {
        "static_function.py",
        "variant_table.py",
        "jit.py",
        "activity.py",
        "lookup.py",
    }


def test_ast_mode_is_left_to_paddle():
    assert type(sotd.to_static(Plain(), full_graph=True).forward) is ASTStaticFunction
    assert sotd.to_static(property=True)(eager).is_property
    with paddle.utils.environments.EnvironmentVariableGuard(
        paddle.jit.dy2static.utils.ENV_ENABLE_SOT, False
    ):
        assert type(sotd.to_static(eager)) is ASTStaticFunction
        assert type(sotd.to_static(eager, full_graph=False)) is not ASTStaticFunction


@pytest.mark.parametrize("backend", [None, "CINN", "cinn", paddle.jit.dy2static.utils.Backend.PHI])
def test_paddles_arguments_are_taken(backend):
    strategy = paddle.static.BuildStrategy()
    decorate = sotd.to_static(None, [InputSpec([None, 3])], strategy, backend, full_graph=None)
    assert ops_of(lambda: decorate(Plain())(paddle.rand([4, 3]))) == 3


def test_arguments_that_paddle_refuses_are_refused():
    with pytest.raises(TypeError, match="input_spec must be a list or a tuple, not InputSpec"):
        sotd.to_static(Plain(), InputSpec([3]))
    with pytest.raises(TypeError, match=r"must be a paddle\.static\.BuildStrategy, not dict"):
        sotd.to_static(Plain(), build_strategy={})


@pytest.mark.parametrize(
    "mark",
    [paddle.jit.not_to_static, paddle.jit.marker.unified, paddle.jit.marker.capture_control_flow],
)
def test_marked_functions_are_captured(mark):
    helper = mark(lambda x: x + 1)
    assert sotd.to_static(lambda x: helper(x) * 2)(paddle.ones([1])).item() == 4
    assert (sotd.stats().captured_ops, sotd.stats().breaks) == (2, 0)


def test_paddle_model_fits_and_exports(tmp_path):
    def fit(capture):
        paddle.seed(0)
        net = capture(Plain())
        trainer = paddle.Model(net, InputSpec([None, 3], name="x"), InputSpec([None, 2], name="y"))
        trainer.prepare(paddle.optimizer.SGD(0.1, parameters=net.parameters()), nn.MSELoss())
        rows = paddle.io.TensorDataset([paddle.rand([8, 3]), paddle.rand([8, 2])])
        trainer.fit(rows, batch_size=4, epochs=2, shuffle=False, verbose=0)
        trainer.save(str(tmp_path / "model"), training=False)
        served = paddle.jit.load(str(tmp_path / "model"))
        return trainer.evaluate(rows, 4, verbose=0), served(paddle.ones([1, 3])).tolist()

    assert fit(sotd.to_static) == fit(lambda net: net)
    assert sotd.stats().captured_ops == 6 * 3


def scaled(x, factor=2):
    return x * factor


class Scaler:
    factor = 3

    def __call__(self, x):
        return x * self.factor


@pytest.mark.parametrize("plain", [Scaler(), Scaler().__call__, Scaler().__call__.__func__])
def test_a_class_attribute_binds_only_if_the_plain_one_does(plain):
    class Holder(nn.Layer):
        factor = 3
        act = sotd.to_static(plain)

        def forward(self, x):
            return self.act(x)

    x = paddle.ones([2])
    assert Holder()(x).tolist() == sotd.to_static(Holder())(x).tolist() == [3, 3]


def test_tools_that_read_every_attribute_pass():
    captured, layer = sotd.to_static(scaled), sotd.to_static(Plain())
    assert dict(inspect.getmembers(captured))["__name__"] == "scaled"
    assert not hasattr(captured, "inputs")
    with mock.patch.object(layer, "forward", autospec=True) as forward:
        layer(paddle.ones([1, 3]))
    forward.assert_called_once()


def test_copies_are_those_of_the_plain_callable():
    function, scaler = sotd.to_static(scaled), sotd.to_static(Scaler())
    assert copy.copy(function) is copy.deepcopy(function) is function
    other = copy.copy(scaler)
    other.factor = 7
    assert [each(paddle.ones([1])).item() for each in (scaler, other)] == [3, 7]


def test_a_method_can_be_held_weakly():
    layer, x = sotd.to_static(Plain()), paddle.ones([1, 3])
    method = weakref.WeakMethod(layer.forward)
    gc.collect()
    assert method()(x).tolist() == layer(x).tolist()
    del layer
    gc.collect()
    assert method() is None


def test_it_wraps_what_the_plain_function_wraps():
    wrapper = functools.wraps(scaled)(lambda x: scaled(x) + 1)
    assert sotd.to_static(wrapper).__wrapped__ is sotd.to_static(scaled).__wrapped__ is scaled
