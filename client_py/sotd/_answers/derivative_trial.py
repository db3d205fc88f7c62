"""Runs `paddle.grad` and its tape on made-up data, to see which gradients exist.

Paddle's higher rules differ from op to op in which operands they reach, and in where they end. So
the daemon asks whether the call raises, and what a backward from each of its results would reach.
"""

from __future__ import annotations

from typing import Any

from sotd import _native, _signals
from sotd._answers import trial
from sotd._answers.trial import NotSupportedError
from sotd._values import naming
from sotd.v1.call_pb2 import Argument, LeafCall
from sotd.v1.sir_pb2 import Declaration, InferenceRequest, InferenceResult


def run(paddle: Any, request: InferenceRequest) -> InferenceResult:
    callees = Declaration(name=" ".join(call.callee for call in request.tape))
    with trial.keeping_random_state(callees):
        values = [trial.made_up(paddle, meta, is_regular=False) for meta in request.tensors]
        for tensor, meta in zip(values, request.tensors, strict=True):
            if not meta.stop_gradient:  # Paddle's concat has no higher rule if True was ever set.
                tensor.stop_gradient = False
        with paddle.enable_grad():
            for call in request.tape:
                _collect(call.result, _call(call, values), values)
        try:
            with paddle.set_grad_enabled(request.grad_enabled):
                returned = _call(request.call, values)
        except Exception as error:
            _signals.pass_on(error)
            has_no_rule = "doesn't have any grad op" in str(error)
            detail = "an op has no rule of that order" if has_no_rule else "its arguments"
            return InferenceResult(outcome=InferenceResult.WOULD_RAISE, detail=detail)
        return _outcome(returned, values)


def _call(call: LeafCall, values: list[Any]) -> Any:
    arguments, keywords = trial.arguments_of(call, values)
    return naming.resolve(call.callee)(*arguments, **keywords)


def _collect(pattern: Argument, returned: Any, values: list[Any]) -> None:
    if pattern.HasField("value") and pattern.value == len(values):
        values.append(returned)
    for index, item in enumerate([*pattern.list.items, *pattern.tuple.items]):
        _collect(item, returned[index], values)


def _outcome(returned: list[Any], values: list[Any]) -> InferenceResult:
    result = InferenceResult(outcome=InferenceResult.INFERRED)
    gradients = trial.flatten(returned, result.result, lambda _: True)
    if not all(each.is_dense() and each._is_initialized() for each in gradients):
        raise NotSupportedError("a gradient that is not dense")
    addresses = [each.data_ptr() for each in (*values, *gradients) if each._is_initialized()]
    if any(addresses.count(each.data_ptr()) > 1 for each in gradients):
        raise NotSupportedError("a gradient that shares its memory")
    tracked = [each for each in gradients if not each.stop_gradient]
    if any(each.is_leaf for each in tracked) or 0 < len(tracked) < len(gradients):
        raise NotSupportedError("a gradient without a history")
    reached = _reached_from(tracked, values)
    for gradient in gradients:
        meta = result.tensors.add(
            dtype=gradient.dtype.name.lower(),
            shape=gradient.shape,
            stop_gradient=gradient.stop_gradient,
            place=str(naming.name_of(gradient.place)).partition(".")[2],
        )
        if gradient.is_contiguous():
            meta.strides.items.extend(gradient.strides)
        passes = _native.reaches(gradient, values)
        result.reaches.add(values=[index for index in reached if passes[index]])
    return result


def _reached_from(roots: list[Any], values: list[Any]) -> list[int]:
    """A node may have an edge along which it sends nothing, so this runs the backward."""
    indices = [index for index, value in enumerate(values) if not value.stop_gradient]
    if not roots:
        return []
    ends = [values[index] for index in indices]
    # Paddle's engine would refuse two names for one tensor.
    found = _native.differentiate(roots, [None] * len(roots), ends, [], False)
    return [index for index, gradient in zip(indices, found, strict=True) if gradient is not None]
