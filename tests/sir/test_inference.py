"""Inference leaves the worker as it found it. test_rules.py checks its answers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import paddle
import pytest

from sotd._answers import inference
from sotd._values import constants
from sotd.v1.sir_pb2 import InferenceRequest, InferenceResult


def ask(callee, *arguments, dtype="float32", stop_gradient=False):
    request = InferenceRequest(grad_enabled=True, method=InferenceRequest.TRIAL_AND_STATIC)
    request.tensors.add(dtype=dtype, shape=[4, 6], stop_gradient=stop_gradient, place="cpu")
    request.call.callee = callee
    request.call.arguments.add(value=0)
    for constant in arguments:
        constants.encode(constant, request.call.arguments.add().constant)
    return InferenceResult.FromString(inference.infer(request.SerializeToString()))


def test_random_streams_do_not_move():
    paddle.seed(1)
    expected = paddle.rand([3]).tolist()
    paddle.seed(1)
    assert ask("ops.poisson").outcome == InferenceResult.INFERRED
    with ThreadPoolExecutor() as pool:
        assert pool.submit(ask, "ops.poisson").result().outcome == InferenceResult.INFERRED
    assert paddle.rand([3]).tolist() == expected


def test_the_draws_of_another_thread_are_not_taken_back():
    drawn = []
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(lambda: [ask("ops.flip", (0,)) for _ in range(50)])
        while not asking.done():
            drawn.append(tuple(paddle.rand([4]).tolist()))
    assert {answer.outcome for answer in asking.result()} == {InferenceResult.INFERRED}
    assert len(set(drawn)) == len(drawn)


@pytest.mark.parametrize("axis", [0, 7])
@pytest.mark.parametrize("grad_enabled", [True, False])
def test_modes_and_programs_stay(axis, grad_enabled):
    program = paddle.static.default_main_program()
    block = paddle.pir.get_current_insertion_point().block()
    sizes = len(program.global_block().ops), len(block.ops)
    with paddle.set_grad_enabled(grad_enabled):
        result = ask("ops.flip", (axis,))
        assert paddle.is_grad_enabled() == grad_enabled
    assert (result.outcome == InferenceResult.INFERRED) == (axis == 0)
    assert paddle.in_dynamic_mode()
    assert paddle.nn.functional.relu(paddle.ones([1])).item() == 1
    assert paddle.static.default_main_program() is program
    assert paddle.pir.get_current_insertion_point().block() == block
    assert (len(program.global_block().ops), len(block.ops)) == sizes


def test_saved_tensor_hooks_do_not_fire():
    packed = []
    with paddle.autograd.saved_tensors_hooks(packed.append, lambda saved: saved):
        result = ask("ops.erfinv")
    assert not result.tensors[0].stop_gradient
    assert not packed


def test_threads_that_start_meanwhile_stay_eager(monkeypatch):
    sums = []

    def compute():
        sums.append(paddle.nn.functional.relu(paddle.ones([3])).sum().item())

    def decode_beside_a_thread(constant, decode=constants.decode):
        thread = threading.Thread(target=compute)
        thread.start()
        thread.join()
        return decode(constant)

    monkeypatch.setattr(constants, "decode", decode_beside_a_thread)
    assert ask("ops.celu", 1.0).outcome == InferenceResult.INFERRED
    assert set(sums) == {3}


def test_a_new_thread_can_ask():
    results = []

    def ask_then_compute():
        results.extend([ask("ops.celu", 1.0).outcome, paddle.ones([2]).sum().item()])

    thread = threading.Thread(target=ask_then_compute)
    thread.start()
    thread.join()
    assert results == [InferenceResult.INFERRED, 2]


def test_a_missing_kernel_is_noticed():
    assert ask("ops.erfinv", dtype="bool").outcome == InferenceResult.NOT_SUPPORTED


@pytest.mark.parametrize("request_bytes", [b"", b"\xff\xff", b"\x12\x00"])
def test_bad_requests_get_an_answer(request_bytes):
    result = InferenceResult.FromString(inference.infer(request_bytes))
    assert result.outcome == InferenceResult.NOT_SUPPORTED
