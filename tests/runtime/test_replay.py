"""Plans of leaf calls, and what is undone when one raises."""

import _thread
import threading
import weakref

import numpy as np
import paddle
import pytest

from sotd import _native
from sotd._backends import plans
from sotd.v1.plan_pb2 import Undo
from tests.runtime.plans import Slot, call, plan

X, Y, A, B, C = map(Slot, range(5))
LOOK_UP = call(C, "ops.embedding", Y, X, -1, False)  # Raises on a bad index.


def graph(*args, **fields):
    return plans.load_graph(plan(*args, **fields))


def test_results_and_gradients_are_those_of_eager():
    steps = [
        call(A, "ops.matmul", X, Y, False, True),
        call([B, C], "ops.split_with_num", A, 2, 1, released=[2]),
        call(A, "ops.concat", [C, B], 0, released=[3, 4]),
        call(B, "ops.sum", A, axis=[0], keepdim=True),
    ]
    x, y = paddle.randn([3, 5]), paddle.randn([4, 5])
    x.stop_gradient = False
    (got,) = graph(2, steps, [3]).run(x, y)
    want = paddle.concat(paddle.split(paddle.matmul(x, y, transpose_y=True), 2, 1)[::-1])
    want = want.sum([0], keepdim=True)
    assert np.array_equal(got, want)
    assert np.array_equal(paddle.grad(got, x)[0], paddle.grad(want, x)[0])
    assert _native.op_counts() == (4, 0)


def test_slices_and_tuples_are_built_from_slots():
    steps = [call(A, "Tensor._getitem_dygraph", X, (..., slice(1, Y, None)))]
    x = paddle.randn([2, 5])
    assert np.array_equal(graph(2, steps, [2]).run(x, 3)[0], x[..., 1:3])


def test_a_slot_is_freed_at_its_last_use():
    freed = []

    def is_freed():
        return freed[0]() is None

    def make():
        tensor = paddle.ones([1])
        freed.append(weakref.ref(tensor))
        return tensor

    def run(released):
        freed.clear()
        steps = [
            call(A, "function.__call__", X, released=released),
            call(B, "function.__call__", Y),
        ]
        return graph(2, steps, [3]).run(make, is_freed)

    assert run(released=[2]) == (True,)
    assert run(released=[]) == (False,)


def test_a_step_that_raises_leaves_no_trace():
    steps = [
        call(None, "core._set_has_grad", False),
        call(A, "ops.uniform", [3], paddle.float32, 0.0, 1.0, 0, paddle.CPUPlace()),
        call(None, "ops.add_", X, A),
        call(None, "setattr", X, "stop_gradient", False),
        LOOK_UP,
    ]
    undo = Undo(random_state=True, grad_mode=True, inputs=[0])
    whole = paddle.zeros([3, 4])
    column_major = whole.T
    paddle.seed(1)
    assert graph(2, steps, [4], undo=undo).run(column_major, paddle.to_tensor([9])) is None
    assert paddle.is_grad_enabled()
    assert column_major.stop_gradient
    assert not whole.numpy().any()
    assert not column_major.numpy().any()
    drawn = paddle.rand([3])
    paddle.seed(1)
    assert np.array_equal(drawn, paddle.rand([3]))
    assert _native.op_counts() == (0, 0)


@pytest.mark.filterwarnings("ignore:When training")
def test_undoing_batch_norm_spares_a_backward_that_is_pending():
    norm, whole = paddle.nn.BatchNorm1D(2), paddle.zeros([3, 2])
    whole[1]._share_buffer_to(norm._mean)
    x = paddle.randn([4, 2])
    pending = norm(x).sum()
    before = whole.numpy()
    steps = [call(None, "function.__call__", A), LOOK_UP]
    failing = graph(3, steps, [4], undo=Undo(inputs=[0]))
    assert failing.run(norm._mean, paddle.to_tensor([9]), lambda: norm(x)) is None
    assert before.any()
    assert np.array_equal(whole, before)
    pending.backward()


def test_an_error_after_a_committed_write_propagates():
    steps = [
        call(None, "core._set_has_grad", False),
        call(None, "ops.scale_", X, 2.0, 0.0, True, commits=True),
        LOOK_UP,
    ]
    x = paddle.ones([2, 2])
    with pytest.raises(ValueError, match="embedding"):
        graph(2, steps, [4], undo=Undo(grad_mode=True)).run(x, paddle.to_tensor([9]))
    assert (x.numpy() == 2).all()
    assert paddle.is_grad_enabled()


def test_an_interrupt_propagates():
    def interrupt():
        _thread.interrupt_main()
        while True:
            pass

    with pytest.raises(KeyboardInterrupt):
        graph(1, [call(None, "function.__call__", X)], []).run(interrupt)


def test_a_running_call_keeps_its_plan():
    def scaling(factor):
        steps = [call(None, "function.__call__", Y), call(A, "ops.scale", X, factor, 0.0, True)]
        return plan(2, steps, [2])

    running = plans.load_graph(scaling(1.0))
    plans.upgrade(running, scaling(2.0))
    inner = []

    def swap_and_reenter():
        plans.upgrade(running, scaling(3.0))
        inner.extend(running.run(paddle.ones([]), lambda: None))

    assert running.run(paddle.ones([]), swap_and_reenter)[0].item() == 2
    assert inner[0].item() == 3


def test_threads_do_not_share_slots():
    meeting = threading.Barrier(2)
    steps = [call(A, "ops.exp", X), call(None, "function.__call__", Y), call(B, "ops.log", A)]
    shared, results = graph(2, steps, [3]), {}

    def work(value):
        results[value] = shared.run(paddle.full([], value), lambda: meeting.wait(10))[0].item()

    threads = [threading.Thread(target=work, args=(value,)) for value in (1.0, 2.0)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == pytest.approx({1.0: 1.0, 2.0: 2.0})


@pytest.mark.parametrize(
    ("faulty", "error"),
    [
        (plan(1, [call(Slot(99), "ops.exp", X)], []), ValueError),
        (plan(1, [], [99]), ValueError),
        (plan(1, [], [], undo=Undo(inputs=[1])), ValueError),
        (plan(1, [call(Y, "ops.no_such_op", X)], []), LookupError),
    ],
)
def test_a_malformed_plan_is_refused(faulty, error):
    with pytest.raises(error):
        plans.load_graph(faulty)


def test_the_number_of_inputs_is_checked():
    with pytest.raises(TypeError, match="takes 2 inputs, not 1"):
        graph(2, [], []).run(None)
