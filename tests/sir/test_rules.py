"""Every shape rule, against eager."""

import re

import paddle
import pytest

from tests.compiler.lowerings import edges, updates
from tests.compiler.lowerings.calls import Call
from tests.sir import oracle, programs, resizing, survey, sweeps
from tests.support import graphs

# The oracle does not record these, so other tests check them by capture.
UNRECORDED = {
    *("Tensor.set_tensor", "sotd._leaves.backward", "sotd._leaves.clear_gradient"),  # Random steps.
    *("nonzero", "masked_select", "unique", "unique_consecutive"),  # Learned sizes.
    "legacy_ops.multiclass_nms3",  # Likewise.
    "sotd._leaves.seed",  # Draws.
}


@pytest.fixture(scope="module", autouse=True)
def intercepting():
    with graphs.intercepting():
        yield


@pytest.mark.parametrize("family", sweeps.SWEEPS)
def test_what_the_builder_says_is_true(family):
    verdicts, failures = [], []
    for case in sweeps.SWEEPS[family]:
        try:
            verdicts.append(oracle.check(case)[1])
            assert not oracle.is_surprise(verdicts[-1]), verdicts[-1]
        except AssertionError as error:
            failures.append(f"{case}: {error}")
    assert not failures, "\n".join(failures)
    assert verdicts.count("accepted") > len(verdicts) / 4


@pytest.mark.parametrize("family", sweeps.SWEEPS)
def test_one_graph_is_true_of_other_sizes(family):
    cases = sweeps.SWEEPS[family]
    checked = 0
    for case in cases[:: max(len(cases) // 60, 1) | 1]:
        try:
            outcome = resizing.check(case)
        except AssertionError as error:
            raise AssertionError(f"{case}: {error}") from error
        checked += bool(outcome and outcome[1])
    assert checked > 0


@pytest.mark.parametrize("source", programs.GENERAL)
def test_common_calls_assume_little(source):
    traced, other_sizes = resizing.check(source)
    names = {f"s{number}": name for name, number in traced.symbols.items()}
    guards = [re.sub(r"s\d+", lambda match: names[match[0]], guard) for guard in traced.guards[1:]]
    assert guards == programs.GENERAL[source]
    assert len(other_sizes) == resizing.OTHER_SIZES


def test_the_examples_in_paddles_docs_enter_graphs():
    verdicts, failures = survey.run_examples([paddle.nn.functional, paddle.linalg, paddle.fft])
    assert not failures, "\n\n".join(failures)
    refused = {name for name, seen in verdicts.items() if survey.ENTERS not in seen}
    assert len(verdicts) > 150
    assert len(refused) < 8, refused


def test_every_rule_is_checked():
    swept = (case for family in sweeps.SWEEPS.values() for case in family)
    cases = [*programs.RULED, *updates.RULED, *swept]
    callees = {op.callee for case in cases for op in oracle.check(case)[0]}
    for call in (Call(source) for family in edges.FAMILIES.values() for source in family):
        callees.update(call.callees if call.enters_a_graph() else [])
    checked = {callee.removeprefix("ops.").removeprefix("eager_ops.") for callee in callees}
    assert graphs.leaves_with_rules() - checked == UNRECORDED


@pytest.mark.parametrize("source", programs.RULED)
def test_common_calls_have_rules(source):
    ops, verdict = oracle.check(source)
    assert verdict == "accepted"
    assert [op.callee for op in ops if op.is_inferred] == []


@pytest.mark.parametrize("source", programs.INFERRED)
def test_other_calls_are_inferred(source):
    ops, verdict = oracle.check(source)
    assert verdict == "accepted"
    assert any(op.is_inferred for op in ops)


@pytest.mark.parametrize("source", programs.DYNAMIC)
def test_shapes_that_depend_on_data_are_refused(source):
    assert oracle.check(source)[1].startswith(oracle.DEPENDS_ON_DATA)


@pytest.mark.parametrize("source", programs.UNSUPPORTED)
def test_unmodelled_effects_are_refused(source):
    assert oracle.check(source)[1].startswith(oracle.NOT_SUPPORTED)


@pytest.mark.parametrize("source", programs.FAILING)
def test_ops_that_raise_on_bad_data_say_so(source):
    assert oracle.check(source)[1].startswith("raised")
