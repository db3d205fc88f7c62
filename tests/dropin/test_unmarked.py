"""Calls that the program has not marked: when they are captured, and when that is given up."""

import contextlib
import copy
import gc
import inspect
import pickle
import threading
import time
import traceback
import warnings
import weakref

import paddle
import pytest
from paddle import nn, optimizer

import sotd
from sotd import _native
from sotd._capture.own_state import plain_of
from sotd._capture.unmarked import subjects
from sotd._capture.unmarked.trial import Trial
from sotd._dropin import interception
from tests.support.decoders import Decoder, Sizes

PLAIN_CALLS = 3  # Before the first captured one.
WHOLE_TRIAL = 80


def restore(kind):
    for name, member in list(vars(kind).items()):
        if type(member) is _native.Interceptor:
            setattr(kind, name, plain_of(member))
    for subclass in kind.__subclasses__():
        restore(subclass)


@pytest.fixture(autouse=True)
def intercepted():
    interception.intercept()
    yield
    del optimizer.Optimizer.__init_subclass__
    restore(nn.Layer)
    restore(optimizer.Optimizer)


@pytest.fixture(autouse=True)
def prices(monkeypatch):
    """In place of the clock: the seconds of a plain call, and of a captured one by its name."""
    prices, note = {"plain": 1e-3}, Trial.note

    def note_price(trial, _):
        note(trial, prices.get(trial._name, 1e-4) if trial.captured else prices["plain"])

    monkeypatch.setattr(Trial, "note", note_price)
    return prices


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), nn.Linear(4, 2)

    def forward(self, x, mode=None):
        if mode == "fall back":
            sotd.psdb.fallback()
        return self.head(self.body(x))


class Halving(optimizer.SGD):
    def step(self):
        self.set_lr(self.get_lr() / 2)
        super().step()


X = paddle.linspace(-1, 1, 12).reshape([3, 4])


@contextlib.contextmanager
def disabled():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subjects, "obstacle", lambda *_: "the test wants plain calls")
        yield
    assert sotd.stats().captured_ops == 0
    sotd.reset()


def repeat(count, call, *args):
    for _ in range(count):
        result = call(*args)
    return result


def outcomes():
    return {verdict.name: verdict.outcome for verdict in sotd.stats().unmarked}


def ops_of(call, *args):
    before = sotd.stats().captured_ops
    call(*args)
    return sotd.stats().captured_ops - before


def train(make_update, steps=8):
    paddle.seed(0)
    model, labels, losses = Net(), paddle.to_tensor([0, 1, 0]), []
    update = make_update(0.1, parameters=model.parameters())
    for _ in range(steps):
        loss = nn.CrossEntropyLoss()(model(X), labels)
        loss.backward()
        update.step()
        update.clear_grad()
        losses.append(loss.item())
    return losses


def test_a_model_a_loss_made_anew_and_an_optimizer_are_captured():
    class Later(Halving):
        def step(self):
            super().step()

    with disabled():
        expected = train(Later)
    assert train(Later) == expected
    names = [verdict.name.rpartition("<locals>.")[2] for verdict in sotd.stats().unmarked]
    assert names == ["Net.__call__", "CrossEntropyLoss.__call__", "Later.step", "Later.clear_grad"]
    assert sotd.stats().captured_ops > 0


def test_calls_that_happen_once_reach_no_daemon():
    for _ in range(10):
        Net()(X)
    assert (sotd.stats().round_trips, outcomes()) == (0, {})


def test_only_layers_without_state_share_a_trial():
    for layer in nn.Sequential(), nn.Sequential(), Net().body, Net().body:
        repeat(PLAIN_CALLS + 1, layer, X)
    assert [verdict.name for verdict in sotd.stats().unmarked] == ["Sequential.__call__"] * 3


def test_nothing_of_the_users_objects_changes():
    model = Net()
    update = Halving(0.1, parameters=model.parameters())

    def step():
        model(X).sum().backward()
        update.step()

    step()
    names = list(vars(model)), list(vars(update)), list(model.state_dict())
    repeat(PLAIN_CALLS + 1, step)
    assert outcomes().keys() == {"Net.__call__", "Halving.step"}
    assert (list(vars(model)), list(vars(update)), list(model.state_dict())) == names
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin(X).tolist() == model(X).tolist()
    assert pickle.loads(pickle.dumps(Halving.step)) is Halving.step
    assert weakref.WeakMethod(update.step)() == update.step
    assert inspect.isfunction(Halving.step) and inspect.ismethod(update.step)
    assert "get_lr() / 2" in inspect.getsource(update.step)
    assert list(inspect.signature(update.clear_grad).parameters) == ["set_to_zero"]

    gone = weakref.ref(model), weakref.ref(update), weakref.ref(model.head.weight)
    model = update = None
    assert gone[0]() is None
    gc.collect()  # Paddle's optimizers refer to themselves.
    assert [reference() for reference in gone] == [None] * 3


def test_a_local_optimizer_class_is_freed_with_what_it_closes_over():
    def job():
        model = Net()

        class Local(optimizer.SGD):
            def step(self):
                model.train()
                super().step()

        repeat(PLAIN_CALLS + 1, Local(0.1, parameters=model.parameters()).step)
        return weakref.ref(model), weakref.ref(Local)

    gone = job()
    assert list(outcomes().values()) == ["on trial"]
    gc.collect()
    assert [reference() for reference in gone] == [None, None]


def test_errors_and_warnings_keep_their_places():
    class Loud(nn.Layer):
        def forward(self, x, y):
            warnings.warn("mind", stacklevel=3)
            return x @ y

    def observe():
        with warnings.catch_warnings(record=True) as heard, pytest.raises(ValueError) as raised:
            warnings.simplefilter("always")
            Loud()(X, X.T)
            Loud()(X, X)
        frames = traceback.extract_tb(raised.tb)
        return [(w.filename, w.lineno) for w in heard], [(f.name, f.lineno) for f in frames]

    with disabled():
        expected = observe()
    for _ in range(PLAIN_CALLS + 2):
        assert observe() == expected
    assert sotd.stats().captured_ops > 0


def test_with_its_marks_switched_off_a_script_counts_as_unmarked():
    class Solver(nn.Layer):
        @sotd.to_static
        def residual(self, model, x):
            return model(x).square().mean()

    solver, model, marked = Solver(), Net(), sotd.to_static(Net())
    paddle.jit.enable_to_static(False)
    try:
        expected = solver.residual(model, X).item(), marked(X).tolist()
        assert sotd.stats().captured_ops == 0
        for _ in range(PLAIN_CALLS + 2):
            assert (solver.residual(model, X).item(), marked(X).tolist()) == expected
    finally:
        paddle.jit.enable_to_static(True)
    names = [verdict.name.rpartition("<locals>.")[2] for verdict in sotd.stats().unmarked]
    assert names == ["Solver.residual", "Net.__call__"]
    assert sotd.stats().graphs == 2


def test_hooks_and_threads():
    model, seen = Net(), []
    expected = repeat(PLAIN_CALLS + 1, model, X)
    model.register_forward_post_hook(lambda layer, inputs, output: seen.append(1) or output * 2)
    results = []
    threads = [threading.Thread(target=lambda: results.append(model(X))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [each.tolist() for each in results] == [(expected * 2).tolist()] * 4
    assert len(seen) == 4


def test_export_and_static_mode_are_left_to_paddle(tmp_path):
    model = Net()
    expected = repeat(PLAIN_CALLS + 1, model, X)
    before = sotd.stats()
    paddle.jit.save(model, str(tmp_path / "net"), [paddle.static.InputSpec([None, 4])])

    @paddle.jit.to_static(full_graph=True, backend=None)
    def converted(x):
        return model(x)

    assert paddle.allclose(converted(X), expected)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            repeat(10, nn.Linear(4, 4), paddle.static.data("x", [3, 4]))
    finally:
        paddle.disable_static()
    assert sotd.stats() == before
    assert paddle.allclose(paddle.jit.load(str(tmp_path / "net"))(X), expected)
    assert ops_of(model, X) > 0


def test_what_is_marked_is_translated_once():
    model = sotd.to_static(Net(), allow_breaks=False)
    wrapper = nn.Sequential(model, nn.Linear(2, 2))
    repeat(8, model, X)
    repeat(8, wrapper, X)
    assert outcomes() == {
        "Net.__call__": "skipped",
        "Sequential.__call__": "skipped",
        "Linear.__call__": "on trial",
    }
    assert sotd.stats().translations + sotd.stats().remote_hits == 2


def test_a_marked_function_is_one_graph_of_pinned_guards():
    model = Net()

    def unpinned_guards():
        captured = sotd.to_static(lambda x: model(x), allow_breaks=False)
        repeat(8, captured, X)
        return captured.variants[1][0].unpinned_guards

    through_interceptors = unpinned_guards()
    restore(nn.Layer)
    assert (through_interceptors, outcomes()) == (unpinned_guards(), {})


def test_a_loop_in_a_call_that_never_repeats_is_captured():
    class Decoder(Net):
        def forward(self, x):
            for _ in range(200):
                x = self.body(x)
            return x

    Decoder()(X)
    assert outcomes() == {"Sequential.__call__": "kept"}


@pytest.mark.parametrize("price", [1.1e-3, 5e-3], ids=["slightly", "clearly"])
def test_a_slower_capture_gives_way_to_the_layers_inside(prices, price):
    prices["Net.__call__"] = price
    model = Net()
    expected = model(X).tolist()
    assert all(model(X).tolist() == expected for _ in range(2 * WHOLE_TRIAL))
    assert outcomes() == {
        "Net.__call__": "dropped",
        "Sequential.__call__": "kept",
        "Linear.__call__": "kept",
    }
    assert "ms captured, and 1.0 ms plain" in sotd.stats().unmarked[0].reason
    assert ops_of(model, X) > 0


def test_a_saving_in_backward_counts(prices, monkeypatch):
    monkeypatch.setenv("SOTD_BACKEND", "native")
    prices["Net.__call__"], now, model = 1.1e-3, [0.0], Net()
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    for _ in range(WHOLE_TRIAL):
        now[0] += 2e-3 if ops_of(model, X) else 5e-3
        sotd.wait()
    [verdict] = sotd.stats().unmarked
    assert (verdict.outcome, verdict.reason[:6]) == ("kept", "a step")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("strict", ["0", "1"])
def test_fallbacks_and_churn_end_a_capture_in_silence(monkeypatch, strict):
    monkeypatch.setenv("SOTD_STRICT", strict)
    monkeypatch.setenv("SOTD_WAIT", "1")
    falling, churning = Net(), Net()
    repeat(8, falling, X, "fall back")
    first = sotd.stats()
    assert "[requested-fallback]" in first.unmarked[0].reason
    for index in range(40):
        churning(X, f"mode {index}")
    dropped = [each for each in sotd.stats().unmarked if each.name == "Net.__call__"]
    assert [each.outcome for each in dropped] == ["dropped", "dropped"]
    assert "a guard keeps failing" in dropped[1].reason


def test_by_default_calls_must_first_have_taken_some_time(monkeypatch, prices):
    monkeypatch.setenv("SOTD_STRICT", "0")
    model = Net()
    repeat(20, model, X)
    assert sotd.stats().round_trips == 0
    repeat(20, model, X)
    assert outcomes() == {"Net.__call__": "on trial"}
    prices["plain"] = 2e-6
    repeat(3000, nn.Identity(), X)
    assert outcomes()["Identity.__call__"] == "skipped"


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_method_that_decodes_is_captured_whole(is_marked):
    model, prompts = Decoder(Sizes(layers=1)), [paddle.randint(0, 50, [1, n]) for n in range(3, 9)]
    with disabled():
        expected = [model.generate(ids, 20)[0].tolist() for ids in prompts]
    restore(Decoder)
    if is_marked:
        sotd.to_static(model)
    assert [model.generate(ids, 20)[0].tolist() for ids in prompts] == expected
    assert outcomes()["Decoder.generate"] == "kept"
    with paddle.no_grad():
        inside = ops_of(model, prompts[0][:, :1], model(prompts[0])[1])
    assert ops_of(model.generate, prompts[0], 20) > 20 * (inside + 1)


def test_a_captured_loop_keeps_the_options_of_the_mark_inside(monkeypatch):
    monkeypatch.delenv("SOTD_BACKEND")
    monkeypatch.setenv("SOTD_WAIT", "1")
    model = sotd.to_static(Decoder(Sizes(layers=1)), backend="replay", allow_breaks=False)
    repeat(6, lambda: model.generate(paddle.ones([1, 3], "int64"), 20))
    assert (outcomes()["Decoder.generate"], sotd.stats().native_ops) == ("kept", 0)


def test_a_loop_over_batches_is_left_alone():
    class Evaluated(Net):
        @paddle.no_grad()
        def evaluate(self):
            for _ in range(40):
                self(X)

    repeat(5, Evaluated().evaluate)
    assert type(vars(Evaluated)["evaluate"]) is not _native.Interceptor
