"""The daemon's choice of what a worker may try on made-up data, by Paddle's own declarations."""

import paddle
import pytest

from sotd import _leaves
from sotd._answers import inference
from sotd.v1.sir_pb2 import InferenceRequest
from tests.support import graphs


@pytest.fixture
def asked(monkeypatch):
    """The methods that the worker is asked to use."""
    methods = []

    def note(request, infer=inference.infer):
        methods.append(InferenceRequest.Method.Name(InferenceRequest.FromString(request).method))
        return infer(request)

    monkeypatch.setattr(inference, "infer", note)
    return methods


def predict(callee, *arguments):
    return graphs.Recorder().predict(callee, arguments, {})


@pytest.mark.parametrize(
    ("callee", "rest", "reason"),
    [
        ("ops.all_reduce", (0, 0), "a collective"),
        ("ops.check_numerics", ("", "", 0, -1, ""), "reports on the process"),
        ("ops.sparse_abs", (), "not for dense tensors"),
        ("eager_ops.random_routing", (), "only eager mode has"),
    ],
)
def test_some_ops_are_never_run(asked, callee, rest, reason):
    with pytest.raises(graphs.RefusedError, match=reason):
        predict(callee, paddle.ones([2]), *rest)
    assert asked == ["DECLARATION"]


def test_an_ordinary_op_is_tried(asked):
    assert predict("ops.nextafter", paddle.ones([2]), paddle.ones([2])).is_inferred
    assert asked == ["DECLARATION", "TRIAL_AND_STATIC"]


def predict_with_lengths():
    words, lengths = paddle.ones([2, 3], "int64"), paddle.to_tensor([3, 2])
    return predict("ops.edit_distance", words, words, lengths, lengths, False)


def test_lengths_are_not_made_up(asked):
    assert predict_with_lengths().is_inferred
    assert asked == ["DECLARATION", "STATIC"]


def test_mixed_precision_cannot_do_without_a_trial(asked, monkeypatch):
    monkeypatch.setattr(_leaves, "amp_state", lambda: (1, "bfloat16", (), (), True))
    with pytest.raises(graphs.RefusedError, match="cannot be tried"):
        predict_with_lengths()
    assert asked == ["DECLARATION"]


def test_a_declared_update_counts_even_if_the_trial_shows_none():
    scores, labels = paddle.ones([2, 2]), paddle.ones([2, 1], "int64")
    positives, negatives = paddle.zeros([1, 5], "int64"), paddle.zeros([1, 5], "int64")
    op = predict("ops.auc", scores, labels, positives, negatives, None, "ROC", 4, 0)
    assert op.writes == [2, 3]  # The made-up labels are all negative.
