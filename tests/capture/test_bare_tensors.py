"""A tensor is bare after a captured call just if it is after the plain one. See Shim::IsBare."""

import paddle
import paddle.nn.functional as F
import pytest

import sotd
from sotd._native import is_bare
from tests.capture.test_steps import backend  # noqa: F401

pytestmark = pytest.mark.parametrize("backend", ["replay", "native", "paddle"], indirect=True)


@pytest.fixture(autouse=True)
def with_small_programs(clean_slate, monkeypatch):
    monkeypatch.setenv("SOTD_MIN_GRAPH_SIZE", "0")


MADE = (
    "given",
    "paddle.zeros([5, 4])",
    "paddle.full([5, 4], 2.0)",
    "paddle.zeros_like(x)",
    "x.new_ones([5, 4])",
    "paddle.eye(5, 4)",
    "paddle.arange(4.0)",
    "paddle.linspace(0, 1, 4)",
    "paddle.rand([5, 4])",
    "paddle.randn([5, 4])",
    "paddle.to_tensor(2.0)",
    "F.one_hot(x.argmax(1), 4)",
    "F.sequence_mask(x.argmax(1), 4, 'float32')",
    "paddle.floor_divide(x, given + 1)",
)
USES = (
    "t.stop_gradient",
    "t.stop_gradient = True",
    "t.requires_grad",
    "t.persistable",
    "y = y + t.detach()",
    "t.detach()",
    "t.scale_(2.0)",
    "t.fill_(1.0)",
    "t.zero_()",
    "t[0] = 1.0",
    "paddle.assign(x.detach(), t)",
    "y = y + t * x + t[0]",
)


def assert_alike(made, use):
    source = f"""def function(x, given):
        y, t = (x * 2).tanh().exp() + 1, {made}
        {use}
        return (y * 3).sin().cos(), t
    """
    exec(source, names := {"paddle": paddle, "F": F})

    def observe(function):
        x, given = paddle.to_tensor(paddle.rand([5, 4]), stop_gradient=False), paddle.rand([5, 4])
        return is_bare(function(x, given)[1]), is_bare(given)

    captured = sotd.to_static(names["function"])
    assert [observe(captured) for _ in range(2)] == [observe(names["function"])] * 2
    assert sotd.stats().captured_ops


@pytest.mark.parametrize("made", MADE)
def test_a_result(made):
    assert_alike(made, "pass")


@pytest.mark.parametrize("made", ["given", "paddle.zeros_like(x)"])
@pytest.mark.parametrize("use", USES)
def test_after_a_use(made, use):
    assert_alike(made, use)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_tensor_whose_flag_was_set_may_be_a_target(is_given):
    def function(x, given):
        t = given if is_given else paddle.zeros_like(x)
        t.stop_gradient = True
        return ((x * 2).tanh() + t).exp() * 3, t

    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    for each in function, sotd.to_static(function):
        y, t = each(x, paddle.rand([2]))
        paddle.grad(y, x, no_grad_vars=[t])
        assert t.grad_fn is not None


def test_a_check_leaves_no_trace(monkeypatch):
    monkeypatch.setenv("SOTD_CHECK", "3")
    assert_alike("given", "y = y + t")
