"""A call that writes to a small part of a large input, and may raise, does not copy all of it."""

import paddle
import pytest

import sotd
from sotd._backends import callbacks
from tests.capture.test_steps import backend, outcome  # noqa: F401

ROWS = 3000


@pytest.fixture(autouse=True)
def copied(monkeypatch):
    """The sizes of the tensors that were saved whole."""
    sizes, save = [], callbacks.Checkpoint.__init__

    def logged(self, tensors, *flags):
        sizes.extend(x.size for x in tensors)
        save(self, tensors, *flags)

    monkeypatch.setattr(callbacks.Checkpoint, "__init__", logged)
    return sizes


def assert_matches(write, copied, breaks=0):
    """The last look-up fails in every other call. A write that was not undone would count twice."""

    def step(bank, ids, label):
        before = bank[:12].sum(1)
        write(bank, ids, before[:4, None] + bank[:4])
        ids += 1
        return paddle.gather(before, label)

    def run(function):
        paddle.seed(0)
        bank, ids = (
            paddle.randint(0, 3, [ROWS, 100]).astype("float64"),
            paddle.to_tensor([7, 2, 2, 0]),
        )
        results = [outcome(function, bank, ids, paddle.to_tensor([n])) for n in (1, 99, 2, 99)]
        return [
            x if isinstance(x, str) else x.tolist() for x in (*results, bank[:20], bank.sum(), ids)
        ]

    assert run(sotd.to_static(step)) == run(step)
    assert sotd.stats().breaks == breaks
    assert max(copied, default=0) < ROWS


def assigning(statements):
    exec(f"def write(x, ids, y):\n    {statements}", names := {"paddle": paddle})
    return names["write"]


@pytest.mark.parametrize(
    "statements",
    [
        "x[ids] = y",
        "x[ids] += y",
        "x[ids, 3] = y[:, 0]",
        "x[1:5, ids] = y[:, :4]",
        "x[ids, ids] = 5",
        "x[ids[0]] = y[0]",
        "x[[3, 1]] = y[:2]",
        "x[2:10:2] = y",
        "x[..., 3] = y[0, 0]",
        "x[1:][ids] = y",
        "x.T[:, 2] = y[0]",
        "x[paddle.arange(3000) < 4] = y",
        "x[paddle.arange(3000) < 0] = y[0]",
        "x[ids] = y; x[1:5] = 2 * y; x[ids + 1] = 3 * y",
    ],
)
def test_an_assignment_saves_only_what_it_overwrites(statements, copied):
    assert_matches(assigning(statements), copied)


@pytest.mark.parametrize(
    "statements",
    [
        "x.scatter_(ids, y)",
        "x.index_add_(ids, 0, y)",
        "x.index_put_((ids,), y)",
        "x.fill_diagonal_(5)",
        "x[None, 3] = y[0]",
    ],
)
def test_other_small_writes_end_the_graph(statements, copied):
    assert_matches(assigning(statements), copied, breaks=1)


@pytest.mark.parametrize(
    "statements",
    [
        "x.T[ids] += 1",
        "x[:, :, ::2][ids] = -1",
        "x.reshape([40, 1, 3600])[..., ids[:, None] * 0, ::4000] = -1",
        "x[:, :, paddle.arange(60) < 3] = 0",
        "x[x[:, :, 0] > 0.99, ids[:1]] = 5",
        "x[3, 4, 5][...] = 1",
    ],
)
def test_an_assignment_is_undone_though_its_subscript_reads_other_elements(statements, capfd):
    write = assigning(statements)

    def step(x, ids, label):
        before = x.sum()
        write(x, ids, None)
        x[0, 0, 0] = before
        return paddle.gather(ids, label)

    paddle.seed(0)
    banks = [x := paddle.rand([40, 60, 60], "float64"), x.clone()]
    for function, bank in zip((step, sotd.to_static(step)), banks, strict=True):
        outcome(function, bank, paddle.to_tensor([7, 2]), paddle.to_tensor([99]))
    assert paddle.allclose(*banks, rtol=1e-9)
    assert "Exception ignored" not in capfd.readouterr().err


def test_a_change_of_stop_gradient_saves_no_data(copied):
    def step(weight, label):
        was_stopped = weight.stop_gradient
        weight.stop_gradient = not was_stopped
        return paddle.gather(weight[0], label)

    weight, captured = paddle.ones([ROWS, 100]), sotd.to_static(step)
    for label, is_stopped in (0, False), (999, True), (999, False):
        outcome(captured, weight, paddle.to_tensor([label]))
        assert weight.stop_gradient == is_stopped
    assert not copied


def test_a_part_may_be_overwritten_by_a_whole_write(copied):
    def step(bank, ids, label):
        bank[ids] += 1
        bank.scale_(2.0)
        bank[ids] += 1
        return paddle.gather(bank[:, 0], label)

    banks, ids = [paddle.ones([2000, 100]) for _ in range(2)], paddle.to_tensor([3, 5])
    for function, bank in zip((step, sotd.to_static(step)), banks, strict=True):
        for label in 0, 5000:
            outcome(function, bank, ids, paddle.to_tensor([label]))
    assert paddle.equal_all(*banks)
    assert banks[1][3, 0] == 13


def test_an_assignment_that_fails_spares_a_backward_that_is_pending():
    def step(bank, mask):
        bank[mask] = paddle.ones([2, 100])

    bank, weight = paddle.ones([ROWS, 100]), paddle.ones([100])
    weight.stop_gradient = False
    pending, mask = (bank * weight).sum(), paddle.arange(ROWS) < 3
    assert (
        outcome(sotd.to_static(step), bank, mask) == outcome(step, bank.clone(), mask) is not None
    )
    assert bank.inplace_version == 0
    pending.backward()
