"""Accelerators, as far as four simulated devices show them."""

import json
import re
import sys

import pytest

from tests.capture.test_cases import CASES, FILES, count_of
from tests.support import paddles

RANK = """
import json, sys, paddle, sotd

paddle.set_device(sys.argv[1])
layer, x = paddle.nn.TransformerEncoderLayer(16, 2, 32), paddle.randn([2, 5, 16])

def forward(x):
    with paddle.amp.auto_cast(enable=False):
        y = layer(x).contiguous() + paddle.arange(16.0)
    y = paddle.nn.functional.scaled_dot_product_attention(*[y.reshape([2, 5, 2, 8])] * 3)
    if "xpu" in paddle.get_device() or not y.is_contiguous():
        y = -y
    return y.to(paddle.get_device()) * x.place.custom_device_id(), y.cpu(), paddle.get_device()

def outcome(function):
    paddle.seed(0)
    y, on_cpu, device = function(x)
    return y.tolist(), str(y.place), on_cpu.tolist(), str(on_cpu.place), device

assert outcome(sotd.to_static(forward)) == outcome(forward)
stats = sotd.stats()
print(json.dumps([stats.translations, stats.breaks, stats.fallbacks, stats.graphs]))
"""

# Views fail on these devices in eager mode too, unless Paddle's strided kernels are off.
WITHOUT_VIEWS = """
import json, sys, paddle, sotd

paddle.set_device(sys.argv[1])
layer, x = paddle.nn.Linear(16, 4), paddle.randn([2, 16])

def forward(x):
    y = layer(x).tanh()
    return y if y.is_contiguous() else -y

assert sotd.to_static(forward)(x).tolist() == forward(x).tolist()
stats = sotd.stats()
print(json.dumps([stats.translations, stats.breaks, stats.fallbacks, stats.graphs]))
"""

UNDONE = """
import paddle, sotd

def draws(x, ids):
    y = paddle.rand([2]) + paddle.to_tensor(x).cpu().uniform_()
    return paddle.nn.functional.embedding(ids, y[None])

def outcome(function):
    paddle.seed(0)
    try:
        function(paddle.ones([2]), paddle.to_tensor([7]))
    except ValueError:
        return paddle.rand([2]).tolist(), paddle.ones([2]).cpu().uniform_().tolist()

want = outcome(draws)
assert want and outcome(sotd.to_static(draws)) == want
assert sotd.stats().graphs == 1
"""

RECURRENT = """
import paddle, sotd

def outcome(wrap):
    paddle.seed(0)
    layer, x = paddle.nn.GRU(3, 4), paddle.randn([2, 5, 3])
    call = wrap(lambda x: layer(x)[0])
    return [(call(x).tolist(), layer._dropout_state._is_initialized()) for _ in range(3)]

assert outcome(sotd.to_static) == outcome(lambda function: function)
assert sotd.stats().graphs > 0
"""

ON_PROGRAMS = """
import paddle, sotd

def outcome(function):
    x = paddle.arange(6.0)
    x.stop_gradient = False
    y, constant = function(x), function(x.detach())
    y.sum().backward()
    return [(each.tolist(), str(each.place)) for each in (y, constant, x.grad)]

def squares(x):
    return x * x + 1

assert outcome(sotd.to_static(squares)) == outcome(squares)
assert sotd.stats().paddle_ops == 4
"""

# On these devices, Paddle's executor fails in the backward of `concat`.
FAILING_BACKWARD = """
import paddle, pytest, sotd

def joins(x):
    return paddle.concat([x, x * x]).sin()

def gradient(function):
    x = paddle.arange(6.0)
    x.stop_gradient = False
    function(x).sum().backward()
    return x.grad.tolist()

captured = sotd.to_static(joins)
with pytest.warns(sotd.PlanWarning, match="executor failed: .*holds no memory"):
    assert gradient(captured) == gradient(joins)
on_programs = sotd.stats().paddle_ops
assert gradient(captured) == gradient(joins)
assert sotd.stats().paddle_ops == on_programs > 0
"""

# Two first runs at once would both fill the device's pool of events.
THREADS = """
import threading, paddle, sotd
from paddle.jit.dy2static.pir_partial_program import PartialProgramLayer

together, met = threading.Barrier(2), []

def wait_for_the_other(run, *arguments):
    try:
        met.append(together.wait(timeout=1))
    except threading.BrokenBarrierError:
        pass
    return run(*arguments)

PartialProgramLayer.HOOKED_RUN_IMPL = wait_for_the_other
squares = sotd.to_static(lambda x: x * x + 1)
threads = [threading.Thread(target=squares, args=(paddle.ones([3]),)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert together.broken and not met
assert sotd.stats().paddle_ops == 4

x = paddle.ones([3])
x.stop_gradient = False
backward = threading.Thread(target=squares(x).backward)
with sotd._backends.static_mode.running:
    backward.start()
    backward.join(timeout=1)
    assert backward.is_alive()
backward.join()
assert x.grad.tolist() == [2, 2, 2]
squares(x).backward()
"""

NEW_THREAD = """
import threading, paddle, sotd
from paddle.jit.dy2static.function_spec import FunctionSpec

x, seen, make_inputs = paddle.ones([3]), [], FunctionSpec.pir_to_static_inputs_with_spec

def start_a_thread(*arguments):
    assert not paddle.in_dynamic_mode()
    thread = threading.Thread(target=lambda: seen.append(tuple((x + x).tolist())))
    thread.start()
    thread.join()
    return make_inputs(*arguments)

FunctionSpec.pir_to_static_inputs_with_spec = start_a_thread
assert sotd.to_static(lambda x: x * x + 1)(x).tolist() == [2, 2, 2]
assert set(seen) == {(2, 2, 2)} and sotd.stats().paddle_ops == 2
"""


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    return paddles.with_fake_devices(tmp_path_factory.mktemp("devices"))


@pytest.mark.parametrize("has_strides", [0, 1])
def test_all_ranks_share_one_translation(has_strides, fresh_home, devices):
    devices = devices | {"FLAGS_use_stride_kernel": has_strides}
    script = WITHOUT_VIEWS if has_strides else RANK
    ranks = [fresh_home.start_worker(script, f"fake:{rank}", **devices) for rank in range(4)]
    counts = [json.loads(fresh_home.finish(rank).stdout) for rank in ranks]
    assert sorted(counts) == [[0, 0, 0, 1]] * 3 + [[1, 0, 0, 1]]
    assert json.loads(fresh_home.run_worker(script, "fake:2", **devices).stdout) == [0, 0, 0, 1]


def test_a_graph_that_raises_leaves_each_generator_as_eager_does(session_home, devices):
    session_home.run_worker(UNDONE, **devices)


def test_a_recurrent_layer_keeps_its_workspace(session_home, devices):
    session_home.run_worker(RECURRENT, **devices)


def test_a_programs_results_are_on_the_device(session_home, devices):
    session_home.run_worker(ON_PROGRAMS, **devices, SOTD_BACKEND="paddle", SOTD_MIN_GRAPH_SIZE=0)


def test_one_thread_at_a_time_runs_a_program(session_home, devices):
    session_home.run_worker(THREADS, **devices, SOTD_BACKEND="paddle", SOTD_MIN_GRAPH_SIZE=0)


def test_a_thread_that_starts_while_a_program_is_built_is_eager(session_home):
    session_home.run_worker(NEW_THREAD, SOTD_BACKEND="paddle", SOTD_MIN_GRAPH_SIZE=0)


def test_a_program_whose_backward_fails_gives_way_to_eager_ops(session_home, devices):
    variables = {"SOTD_BACKEND": "paddle", "SOTD_MIN_GRAPH_SIZE": 0, "SOTD_STRICT": None}
    session_home.run_worker(FAILING_BACKWARD, **devices, **variables)


@pytest.mark.parametrize("where", ["cpu", "replay", "paddle"])
def test_every_case_matches_eager_without_strides(where, session_home, devices):
    on_device = devices | {"SOTD_BACKEND": where, "SOTD_MIN_GRAPH_SIZE": 0}
    variables = {"FLAGS_use_stride_kernel": 0} if where == "cpu" else on_device
    if where == "paddle":  # Its executor cannot `assign` on a device that lacks that kernel.
        variables["SOTD_STRICT"] = None
    process = session_home.start(sys.executable, CASES / "run.py", *FILES, **variables)
    report, errors = process.communicate(timeout=900)
    count = count_of("case_", *FILES)
    assert report == f"{count} of {count} cases match eager\n"
    warned = re.findall(r"Warning: sotd: .*", errors) if where == "paddle" else []
    assert [each for each in warned if "place and dst_place do not match" not in each] == []


def test_the_doctor_compares_a_device_with_eager(session_home, devices):
    report = session_home.sotd("doctor", "--device", "fake:3", **devices, SOTD_BACKEND=None).stdout
    assert "transformer on fake:3 matches eager" in report
    assert "Paddle has no gpu:7" in session_home.sotd("doctor", "--device=gpu:7", status=1).stdout
