"""PyLayer, recompute, mixed precision, and the standard library around a model."""

import functools
import io
import logging

import paddle
import pytest
from paddle import nn
from paddle.distributed.fleet.utils import recompute

import sotd


class Recomputed(nn.Layer):
    def __init__(self, wrap, **options):
        super().__init__()
        self.blocks = nn.LayerList(nn.Sequential(nn.Linear(4, 4), nn.Dropout()) for _ in range(3))
        self.wrap, self.options = wrap, options

    def forward(self, x):
        for block in self.blocks:
            x = recompute(self.wrap(block), x * 2, **self.options)
        return x.sum()


def in_a_closure(block):
    return lambda *inputs: block(*inputs)


@pytest.mark.parametrize("wrap", [lambda block: block, in_a_closure])
@pytest.mark.parametrize("use_reentrant", [True, False])
def test_a_recomputed_block_is_captured_in_both_of_its_runs(wrap, use_reentrant):
    model = Recomputed(wrap, use_reentrant=use_reentrant)
    captured = sotd.to_static(model.forward)
    x = paddle.randn([2, 4])
    x.stop_gradient = False

    def step(forward):
        paddle.seed(0)
        model.clear_gradients(set_to_zero=False)
        loss = forward(x)
        before = sotd.stats().captured_ops
        loss.backward()
        gradients = [weight.grad.tolist() for weight in model.parameters()]
        return (loss.item(), gradients), sotd.stats().captured_ops - before

    want, _ = step(model.forward)
    for _ in range(2):
        got, captured_in_backward = step(captured)
        assert got == want
        assert captured_in_backward >= 6
    assert [each.code for each in captured.interruptions] == ["recompute"]


class Halving(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x + 1

    @staticmethod
    def backward(ctx, gradient):
        return gradient / 2


def test_a_py_layer_costs_one_break():
    captured = sotd.to_static(lambda x: Halving.apply(x * 4) * 3)
    x = paddle.to_tensor(1.0, stop_gradient=False)
    assert paddle.grad(captured(x), x)[0].item() == 6
    assert [each.code for each in captured.interruptions] == ["py-layer"]
    assert sotd.stats().graphs == 2


def test_mixed_precision_is_in_force_at_a_break_and_undone_after_an_error():
    tracer = paddle.base.framework._dygraph_tracer()
    table = nn.Embedding(3, 2)

    def f(ids):
        with paddle.amp.auto_cast(False, custom_white_list={"tanh"}):
            rows = table(ids)
            sotd.psdb.breakgraph()
            return rows * 2, "tanh" in tracer._get_amp_op_list()[0]

    captured = sotd.to_static(f)
    assert captured(paddle.to_tensor([1]))[1]
    assert tracer._get_amp_op_list() == (set(), set())
    with pytest.raises(ValueError, match="embedding"):
        captured(paddle.to_tensor([7]))
    assert tracer._get_amp_op_list() == (set(), set())
    assert [each.code for each in captured.interruptions] == ["requested-break"]


@pytest.mark.parametrize("name", ["O0", "O1", "O2", "O3", "OD"])
def test_a_level_of_mixed_precision_is_set_and_read(name):
    tracer = paddle.base.framework._dygraph_tracer()
    level = getattr(paddle.base.core.AmpLevel, name)

    def exchange(new):
        old, tracer._amp_level = tracer._amp_level, new
        return old

    captured = sotd.to_static(exchange, allow_breaks=False)
    plain = captured(level)
    try:
        assert tracer._amp_level == level
    finally:
        assert captured(plain) == level


@pytest.fixture
def logger():
    made = logging.Logger("a model")
    made.manager = logging.Manager(made)
    made.addHandler(logging.StreamHandler(io.StringIO()))
    made.handlers[0].setFormatter(
        logging.Formatter("%(pathname)s:%(lineno)d %(funcName)s %(message)s")
    )
    return made


def test_logging_keeps_its_place_and_follows_the_level(logger):
    def f(x):
        logger.debug("rows: %d", x.shape[0])
        return x + 1

    captured = sotd.to_static(f, allow_breaks=False)
    logger.setLevel(logging.INFO)
    captured(paddle.ones([2]))
    logger.setLevel(logging.DEBUG)
    for each in f, captured:
        each(paddle.ones([2]))
    want, got = logger.handlers[0].stream.getvalue().splitlines()
    assert got == want


def test_a_record_is_handled_as_things_stand_when_it_is_logged(logger):
    [handler], steps = logger.handlers, []

    @sotd.to_static
    def muting():
        logger.warning("heard")
        handler.setLevel(logging.ERROR)
        logger.warning("unheard")
        handler.setLevel(logging.NOTSET)

    @sotd.to_static
    def counting():
        for _ in range(2):
            logger.warning("counted")
            steps.append(None)

    muting()
    assert handler.stream.getvalue().split()[2::3] == ["heard"]
    seen = []
    logger.addFilter(lambda _: seen.append(len(steps)))
    counting()
    assert seen == [0, 1]


def test_an_lru_cache_keeps_its_order_of_use():
    calls = []
    cached = functools.lru_cache(2)(calls.append)
    cached(1), cached(2)
    sotd.to_static(lambda: (cached(1), cached(2), cached(1)), allow_breaks=False)()
    cached(3), cached(1)
    assert calls == [1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"maxsize": None}, {"typed": True}])
def test_an_lru_cache_is_filled_by_the_interpreter_and_read_by_guards(options):
    calls = []

    @functools.lru_cache(**options)
    def settings(name, scale=1):
        calls.append(name)
        return {"scale": scale * len(calls)}

    captured = sotd.to_static(
        lambda x: x * settings("a")["scale"] * settings("b", scale=2)["scale"]
    )
    assert [captured(paddle.ones([])).item() for _ in range(3)] == [4, 4, 4]
    assert calls == ["a", "b"]
    assert {each.code for each in captured.interruptions} == {"cold-cache"}
    assert next(iter(captured.variants.values()))[0].interruption is None
    settings.cache_clear()
    assert captured(paddle.ones([])).item() == 24


def test_force_dynamic_keeps_a_function_out_of_graphs(monkeypatch):
    def helper(x):
        return x + 1, sotd.psdb.in_sot()

    from paddle.jit.sot.utils import paddle_api_config

    monkeypatch.setattr(paddle_api_config, "break_graph_functions", set())
    f = sotd.to_static(lambda x: helper(x * 2))
    assert f(paddle.ones([]))[1]
    paddle.jit.marker.force_dynamic(helper)
    sotd.reset()
    assert not f(paddle.ones([]))[1]


def test_a_worker_may_first_meet_compiled_code_inside_a_block(fresh_home):
    worker = """
        import paddle, sotd

        @sotd.to_static
        def f(x):
            with paddle.enable_grad():
                y = x * x
                print(end="")
            return y

        x = paddle.to_tensor([3.0], stop_gradient=False)
        with paddle.no_grad():
            y = f(x)
        y.backward()
        print(x.grad.item(), sotd.stats().native_ops)
    """
    for _ in "cold", "warm":
        assert fresh_home.run_worker(worker, SOTD_BACKEND="native", SOTD_WAIT=1).stdout == "6.0 1\n"
