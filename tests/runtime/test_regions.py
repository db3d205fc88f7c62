"""Regions of generated kernels: their memory, their place in autograd, and their failures."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from paddle.distributed.fleet.utils import recompute

from sotd import _native
from sotd._backends import plans
from tests.runtime.plans import compile_kernels, kernel
from tests.runtime.product_of_sum import (
    KERNELS,
    SIZE,
    compiled,
    eager,
    native_plan,
    operands,
    replay_plan,
)
from tests.support.workers import ROOT


def gradient_of(tensor):
    return None if tensor.grad is None else (tensor.grad.numpy(), tensor.grad.stop_gradient)


def plain_backward(f, x, w):
    f(x, w).sum().backward()


def retained_graph(f, x, w):
    loss = f(x, w).sum()
    loss.backward(retain_graph=True)
    loss.backward()


def one_input_only(f, x, w):
    return paddle.grad(f(x, w).sum(), [x])[0].numpy()


def strided_gradient(f, x, w):
    paddle.autograd.backward(f(x, w), x.detach().reshape([-1, 2]).T)


def overlapping_calls(f, x, w):
    (f(f(x, w), w) + f(w, x)).sum().backward()


def one_tensor_twice(f, x, w):
    f(x, x).sum().backward()


def hooks(f, x, w):
    seen = []
    w.register_hook(lambda gradient: gradient * 2)
    y = f(x, w)
    y.register_hook(lambda gradient: seen.append(gradient.numpy()) or gradient * 3)
    y.sum().backward()
    return seen


def output_changed_in_place(f, x, w):
    f(x, w).scale_(3).sum().backward()


def unread_input_overwritten(f, x, w):
    hidden = x * 1
    loss = f(hidden, w).sum()
    hidden.scale_(0)
    loss.backward()


def operands_dropped(f, x, w):
    loss = f(x * 2, w * 2).sum()
    litter = [paddle.full(x.shape, 7.0) for _ in range(4)]
    loss.backward()
    return len(litter)


def gradient_of_no_use(f, x, w):
    y = f(x, w)
    (y.detach().sum() + x.sum()).backward()


def nested_gradient(f, x, w):
    y = f(x, w)
    slope = paddle.grad(y.sum(), [x], retain_graph=True)[0]
    (y * slope).sum().backward()


def first_order_with_a_graph(f, x, w):
    return paddle.grad(f(x, w).sum(), [w], create_graph=True)[0].numpy()


def second_derivative(f, x, w):
    (slope,) = paddle.grad(f(x, w).sum(), [w], create_graph=True)
    slope.square().sum().backward()


def third_derivative(f, x, w):
    y = f(f(x, w), w)
    for _ in range(3):
        (y,) = paddle.grad(y, [w], create_graph=True)
    return y.numpy()


def second_derivative_after_a_write(f, x, w):
    y = f(x, w)
    x.set_value(x.numpy() + 1)
    w.set_value(w.numpy() * 2)
    paddle.grad(y, [w], create_graph=True)[0].square().sum().backward()


def storage_replaced(f, x, w):
    y = f(x, w)
    (w.detach() * 3)._share_buffer_to(w)
    y.sum().backward()


@pytest.mark.parametrize(
    "use",
    [
        plain_backward,
        retained_graph,
        one_input_only,
        strided_gradient,
        overlapping_calls,
        one_tensor_twice,
        hooks,
        output_changed_in_place,
        unread_input_overwritten,
        operands_dropped,
        gradient_of_no_use,
        nested_gradient,
        first_order_with_a_graph,
        second_derivative,
        third_derivative,
        second_derivative_after_a_write,
        storage_replaced,
    ],
)
def test_autograd_sees_what_it_would_in_eager(use):
    def observe(f):
        x, w = operands()
        return use(f, x, w), gradient_of(x), gradient_of(w)

    np.testing.assert_equal(observe(compiled()), observe(eager))
    assert _native.op_counts()[1] > 0


def freed(f, x, w):
    loss = f(x, w)
    loss.backward()
    loss.backward()


def overwritten(f, x, w):
    loss = f(x, w).sum()
    w.detach()[0].scale_(3)
    loss.backward()


@pytest.mark.parametrize(
    ("misuse", "message"), [(freed, "retain_graph"), (overwritten, "by an inplace operation")]
)
def test_errors_are_those_of_eager(misuse, message):
    def error_of(f):
        with pytest.raises(Exception, match=message) as caught:
            misuse(f, *operands())
        return caught.type

    assert error_of(compiled()) is error_of(eager)


def test_a_graph_that_was_differentiated_twice_goes_on_with_replay():
    f = compiled()
    second_derivative(f, *operands())
    native_ops = _native.op_counts()[1]
    f(*operands())
    assert _native.op_counts()[1] == native_ops > 0


def test_a_pending_backward_outlives_its_graph():
    x, w = operands()
    loss = compiled()(x, w).sum()
    gc.collect()
    loss.backward()
    assert np.array_equal(x.grad, w)


def test_the_last_reference_to_a_pending_backward_frees_its_kernels():
    def libraries():
        with open("/proc/self/maps") as maps:
            return {line.split()[4] for line in maps if "sotd-kernels" in line}

    gc.collect()
    before = libraries()
    y = compiled()(*operands())
    assert len(libraries() - before) == 1
    del y
    assert libraries() == before


@pytest.mark.parametrize("reentrant", [False, True])
def test_recompute_survives_an_upgrade_before_backward(reentrant):
    graph = plans.load_graph(replay_plan())
    x, w = operands()
    loss = recompute(lambda *both: graph.run(*both)[0], x, w, use_reentrant=reentrant).sum()
    plans.upgrade(graph, native_plan())
    loss.backward()
    assert np.array_equal(w.grad, x + 2 * w)
    assert _native.op_counts()[1] == int(reentrant)


def test_outputs_are_ordinary_tensors():
    x, w = operands(stop_gradient=True)
    shifted = paddle.concat([w, x])[2:]
    y = compiled(gradients=False)(shifted, w)
    assert (type(y), y.stop_gradient, y.dtype) == (paddle.Tensor, True, paddle.float32)
    assert y.is_contiguous()
    assert np.array_equal(y, eager(x, w))
    y.stop_gradient = False
    (y * 2).sum().backward()
    assert (y.grad.numpy() == 2).all()


def test_an_input_without_data_goes_to_the_interpreter():
    graph = plans.load_graph(native_plan(gradients=False))
    x, w = operands(stop_gradient=True)
    x._clear_data()
    assert graph.run(x, w) is None
    assert graph.run(None, w) is None


def test_threads_run_one_region_at_once():
    f, wrong = compiled(), []

    def work(scale):
        for _ in range(100):
            x, w = (paddle.full([2, SIZE // 2], scale) for _ in range(2))
            x.stop_gradient = w.stop_gradient = False
            f(x, w).backward()
            wrong.append((w.grad.numpy() != 3 * scale).any())

    threads = [threading.Thread(target=work, args=(scale,)) for scale in (1.0, 2.0, 3.0)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 300


def test_no_lock_keeps_a_second_thread_out_of_a_region():
    meeting = """
    #include <unistd.h>
    extern "C" bool meet(float* const* v) {
      static int arrivals;
      __atomic_add_fetch(&arrivals, 1, __ATOMIC_SEQ_CST);
      for (int i = 0; i < 60000 && *(volatile int*)&arrivals < 2; ++i) usleep(1000);
      *v[0] = arrivals;
      return true;
    }"""
    plan = native_plan(gradients=False)
    plan.shared_object = compile_kernels(KERNELS + meeting)
    plan.steps[0].region.forward.tasks.append(kernel("meet", 2))
    graph, inputs = plans.load_graph(plan), operands(stop_gradient=True)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: graph.run(*inputs)[0][0, 0].item(), range(2))) == [2, 2]


def test_libraries_that_live_together_are_not_confused():
    swapped = native_plan(gradients=False)
    swapped.shared_object = compile_kernels(KERNELS.replace("] + v", "] - v"))
    graphs = [plans.load_graph(each) for each in (native_plan(gradients=False), swapped)]
    x, w = operands(stop_gradient=True)
    assert np.array_equal(graphs[0].run(x, w)[0], (x + w) * w)
    assert np.array_equal(graphs[1].run(x, w)[0], (x - w) * w)


def reads_an_empty_slot():
    faulty = native_plan()
    faulty.steps[0].region.inputs[0].slot = 9
    return faulty


def is_no_library():
    faulty = native_plan()
    faulty.shared_object = b"not a library"
    return faulty


@pytest.mark.parametrize(
    "make", [lambda: native_plan(symbol="missing"), is_no_library, reads_an_empty_slot]
)
def test_a_faulty_plan_warns_once_and_gives_way_to_replay(make, monkeypatch):
    x, w = operands()

    def try_it():
        graph = plans.load_graph(replay_plan())
        plans.upgrade(graph, make())
        graph.run(x, w)
        return graph

    with pytest.raises(plans.PlanError):
        try_it()
    monkeypatch.setenv("SOTD_STRICT", "0")
    monkeypatch.setattr(plans, "_warned_of_fault", False)
    with pytest.warns(plans.PlanWarning) as warnings:
        graphs = [try_it(), try_it()]
    assert len(warnings) == 1
    assert np.array_equal(graphs[0].run(x, w)[0], eager(x, w))
    assert _native.op_counts()[1] == 0


def test_without_a_shim_regions_run_without_gradients_and_a_profile_names_tasks(fresh_home):
    script = """
        import paddle
        paddle.version.commit = "0" * 40
        import numpy as np, pytest
        from tests.runtime.product_of_sum import compiled, eager, operands
        from sotd._backends import host
        from sotd._backends import plans
        assert not host.target().has_autograd_shim
        x, w = operands(stop_gradient=True)
        assert np.array_equal(compiled(gradients=False)(paddle.concat([w, x])[2:], w), eager(x, w))
        with pytest.raises(plans.PlanError, match="no shim"):
            compiled()
    """
    variables = {"SOTD_PROFILE": 1, "SOTD_COMPILER": "false", "PYTHONPATH": ROOT}
    report = fresh_home.run_worker(script, **variables).stderr
    assert report.count("PlanWarning") == 1
    assert "region 1 forward, 1 runs" in report
    assert "multiply [generated]" in report
