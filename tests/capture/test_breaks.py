"""What a break costs, where it is reported, and what is shared across one."""

import gc
import inspect
import math
import sys
import tracemalloc

import paddle
import pytest

import sotd
from sotd import psdb
from tests.support import workers

BRANCH = """
import paddle, sotd

@sotd.to_static
def f(x, y):
    z = x + y
    if x:
        z = z + 1
    else:
        z = z - 1
    return z

x = paddle.to_tensor(0)
for y in 1, 2:
    assert int(f(x, y)) == y - 1
    print(sotd.stats().translations)
"""

LAYER_WITH_A_BREAK = """
import paddle, sotd

class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.head = paddle.nn.Linear(2, 2)

    def prepare(self, x):
        y = x * 2
        sotd.psdb.breakgraph()
        return y + 1

    def forward(self, x):
        return self.head(self.prepare(x))

net, x = Net(), paddle.rand([3, 2])
want = net(x)
for _ in range(50):
    assert paddle.equal_all(sotd.to_static(net)(x), want)
stats = sotd.stats()
assert (stats.breaks, stats.graphs, stats.fallbacks) == (1, 2, 0), stats
"""


def test_a_continuation_is_translated_once_for_all_callers_and_processes(fresh_home):
    assert fresh_home.run_worker(BRANCH).stdout.split() == ["2", "3"]
    resume = fresh_home.stats()["caches"]["resume"]
    assert resume["hits"] == resume["misses"] == resume["entries"] == 3  # The step, and each side.
    assert fresh_home.run_worker(BRANCH).stdout.split() == ["0", "0"]


@pytest.mark.parametrize("version", workers.WITH_PADDLE)
def test_a_break_in_a_method_of_a_layer(version, session_home):
    command = workers.require(version), "-c", LAYER_WITH_A_BREAK
    session_home.finish(session_home.start(*command, SOTD_BACKEND="replay"))


def descend(x, levels):
    if levels == 0:
        psdb.breakgraph()
        return x
    return descend(x + 1, levels - 1) * 2


def test_a_break_five_calls_deep_gives_two_graphs():
    x = paddle.ones([2])
    assert sotd.to_static(descend)(x, 5).tolist() == descend(x, 5).tolist()
    stats = sotd.stats()
    assert (stats.graphs, stats.breaks, stats.captured_ops) == (2, 1, 10)


def test_a_long_loop_on_a_tensor_grows_nothing():
    def count_down(x, probe):
        trips = 0
        while x > 0:
            x = x - 1
            trips += 1
            if trips % 25_000 == 0:
                probe()
        return trips

    depths, sizes = [], []

    def measure():
        depths.append(len(inspect.stack(0)))
        sizes.append(tracemalloc.get_traced_memory()[0])

    # A native callable, so that the simulation breaks at it and never looks inside.
    probe = iter(measure, object()).__next__
    tracemalloc.start()
    try:
        assert sotd.to_static(count_down)(paddle.to_tensor(100_000), probe) == 100_000
    finally:
        tracemalloc.stop()
    assert len(depths) == 4
    assert len(set(depths)) == 1
    assert sizes[3] - sizes[1] < 50_000  # One byte for each trip between them.
    stats = sotd.stats()
    assert stats.translations + stats.remote_hits <= 8
    assert stats.captured_ops >= 200_000


def test_each_kind_of_resumption_is_named():
    def helper(x):
        return x if x.sum() > 0 else -x

    @sotd.to_static
    def f(x, trips):
        x = helper(x)
        for _ in trips:
            x = descend(x, 0)
        return x

    f(paddle.ones([2]), iter(range(2)))
    kinds = {each.code: set(each.resume_kinds) for each in f.interruptions}
    assert kinds == {
        "branch-on-tensor": {"after_branch", "inlined_call"},
        "requested-break": {"after_call", "inlined_loop_body"},
        "opaque-iterator": {"loop_body", "after_loop"},
    }


@pytest.mark.parametrize(
    ("action", "code"),
    [
        (lambda x: x.numpy(), "tensor-data"),
        (lambda x: float(x.sum()), "tensor-data"),
        (lambda x: "-" * len(paddle.nonzero(x)), "shape-from-data"),
        (lambda x: id(x) % 2, "identity"),
        (lambda x: sys.getsizeof(x), "native-call"),
    ],
)
def test_a_break_names_its_reason_and_the_users_line(action, code):
    captured = sotd.to_static(lambda x: (action(x + 1), x)[1])
    captured(paddle.ones([2]))
    (found,) = captured.interruptions
    assert (found.code, found.file, found.line) == (code, __file__, action.__code__.co_firstlineno)


SETTING = "first"


def test_a_failed_inlining_leaves_no_op_guard_or_write():
    log = []

    class Awkward:
        def __init__(self, x):
            log.append(SETTING.upper())
            self.doubled = x * 2
            psdb.breakgraph()

    @sotd.to_static
    def f(x):
        return Awkward(x + 1).doubled

    x = paddle.ones([2])
    assert f(x).tolist() == [4, 4]
    before = sotd.stats()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "SETTING", "second")
        f(x)
    assert log == ["FIRST", "SECOND"]
    assert before.captured_ops == 1
    assert sotd.stats().round_trips == before.round_trips


SIZES = None


def test_a_break_that_fills_a_cache_goes_away(monkeypatch):
    def fill():
        global SIZES
        SIZES = [sys.getsizeof(object())]

    class Scaled:
        def __init__(self, x):
            if SIZES is None:
                fill()
            self.x = x * SIZES[0]

    monkeypatch.setitem(globals(), "SIZES", None)
    captured = sotd.to_static(lambda x: Scaled(x).x)
    x = paddle.ones([2])
    assert captured(x).tolist() == SIZES * 2
    assert sotd.stats().captured_ops == 0
    assert captured(x).tolist() == SIZES * 2
    assert sotd.stats().captured_ops == 1


def test_a_break_that_only_looks_like_filling_a_cache_is_not_translated_again(monkeypatch):
    class Scaled:
        def __init__(self, x):
            global SIZES
            self.name = SIZES.upper()
            SIZES = sys.getsizeof(object())
            self.x = x * 2

    captured = sotd.to_static(lambda x: Scaled(x + 1).x)
    translations = []
    for step in range(6):
        monkeypatch.setitem(globals(), "SIZES", f"step {step}")
        assert captured(paddle.ones([1])).tolist() == [4]
        translations.append(sotd.stats().translations)
    assert translations[-1] == translations[1]


def test_resume_code_is_bound_to_each_callers_globals_and_cells():
    source = "def make(cell):\n def f(x):\n  stop()\n  return x + cell + offset\n return f"
    results = []
    for offset, cell in (10, 1), (20, 2):
        namespace = {"offset": offset, "stop": gc.isenabled}
        exec(source, namespace)
        results.append(sotd.to_static(namespace["make"](cell))(paddle.zeros([1])).item())
    assert results == [11, 22]


def test_the_call_finishes_in_the_interpreter_if_the_daemon_is_lost_at_a_break(
    fresh_home, monkeypatch
):
    def lose_daemon():
        monkeypatch.setenv("SOTD_ADDRESS", f"unix:{fresh_home.path}/nobody.sock")
        monkeypatch.setenv("SOTD_STRICT", "0")

    pull_the_plug = iter(lose_daemon, object()).__next__

    def inner(x):
        pull_the_plug()
        return x + 1

    with pytest.warns(sotd.DaemonWarning):
        assert sotd.to_static(lambda x: inner(x * 2) * 3)(paddle.ones([1])).item() == 9
    assert sotd.stats().captured_ops == 1


def forever(x):
    while True:
        x = [x]


def bottomless(x):
    return bottomless(x)


def test_a_recursion_that_breaks_at_each_level_settles():
    @sotd.to_static
    def count_down(x):
        return x if x.item() <= 0 else count_down(x - 1) + 2

    assert count_down(paddle.to_tensor(40)).item() == 80
    trips = sotd.stats().round_trips
    assert count_down(paddle.to_tensor(40 + 16 * 5)).item() == 240
    assert sotd.stats().round_trips == trips


def test_endless_recursion_meets_the_budget(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    captured = sotd.to_static(bottomless)
    with pytest.warns(sotd.FallbackWarning, match="budget"), pytest.raises(RecursionError):
        captured(1)
    assert [(i.code, i.falls_back) for i in captured.interruptions] == [("budget", True)]
    assert sotd.stats().fallbacks == 1


def forever_asking(x):
    while True:
        x = x + 2 + math.cos(x)


@pytest.mark.parametrize(
    ("loop", "limit"), [(forever, "steps"), (forever_asking, "round trips")], ids=["new", "pure"]
)
def test_an_endless_loop_meets_the_budget(loop, limit):
    with pytest.raises(sotd.FallbackError, match=rf"\[budget\]: more than \d+ {limit}"):
        sotd.to_static(loop)(1)


def test_a_coroutine_and_a_generator_fall_back(monkeypatch):
    async def coroutine():
        return 5

    def generator():
        yield 6

    monkeypatch.setenv("SOTD_STRICT", "0")
    with pytest.raises(StopIteration, match="5"):
        sotd.to_static(coroutine)().send(None)
    assert list(sotd.to_static(generator)()) == [6]
    assert sotd.stats().fallbacks == 2


def test_a_break_in_a_loop_over_zipped_tensors_causes_no_other():
    def total(xs, ys):
        result = 0
        for x, y in zip(xs, ys):  # noqa: B905
            result = result + (x * y if x > 1 else y)
        return result

    captured, xs = sotd.to_static(total), paddle.arange(5.0)
    assert captured(xs, xs[1:]) == total(xs, xs[1:])
    assert {each.code for each in captured.interruptions} == {"branch-on-tensor"}
