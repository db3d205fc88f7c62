"""Checks what the builder says of each leaf call against what eager then does."""

import functools
import itertools
import math
import warnings

import numpy as np
import paddle
from paddle.base import core

from sotd import _leaves
from tests.support import graphs, sizes

WOULD_RAISE = "FAILED_PRECONDITION"
DEPENDS_ON_DATA = "OUT_OF_RANGE", "ABORTED"
NOT_SUPPORTED = "UNIMPLEMENTED"


def tensor(*shape, dtype="float32", grad=False):
    """Floats lie in (0, 1), integers are 1 or 2 and bools True, which suits almost every op."""
    values = np.linspace(0.1, 0.9, math.prod(shape)).reshape(shape)
    if "int" in dtype:
        values = values.round() + 1
    elif dtype == "bool":
        values = np.ones(shape, bool)
    result = paddle.to_tensor(np.asarray(values)).astype(dtype)
    result.stop_gradient = not grad
    return result


# Each is made anew for every case that names it.
TENSORS = {
    "x": lambda: tensor(4, 6),
    "y": lambda: tensor(4, 6),
    "g": lambda: tensor(4, 6, grad=True),
    "xt": lambda: tensor(6, 4).T,
    "row": lambda: tensor(6),
    "column": lambda: tensor(4, 1, grad=True),
    "point": lambda: tensor(),
    "empty": lambda: tensor(0, 6),
    "cube": lambda: tensor(3, 4, 5, grad=True),
    "image": lambda: tensor(2, 4, 7, 8, grad=True),
    "double": lambda: tensor(4, 6, dtype="float64"),
    "half": lambda: tensor(4, 6, dtype="float16"),
    "brain": lambda: tensor(4, 6, dtype="bfloat16"),
    "wave": lambda: tensor(4, 6, dtype="complex64"),
    "long": lambda: tensor(4, 6, dtype="int64"),
    "short": lambda: tensor(4, 6, dtype="int32"),
    "byte": lambda: tensor(4, 6, dtype="uint8"),
    "mask": lambda: tensor(4, 6, dtype="bool"),
    "ids": lambda: tensor(4, dtype="int64"),
    "where": lambda: tensor(dtype="int64"),
}
NAMES = {
    "paddle": paddle,
    "nn": paddle.nn,
    "F": paddle.nn.functional,
    "G": paddle.geometric,
    "V": paddle.vision.ops,
    "C": paddle._C_ops,
    "L": _leaves,
    "S": graphs.Scalar,
    "cpu": paddle.CPUPlace(),
    "f32": paddle.float32,
    "no_grad": paddle.no_grad,
}
_STOP_GRADIENT = vars(paddle.Tensor)["stop_gradient"]


class RaisedError(Exception):
    """Eager raised, as the builder said that it could."""


def _random_state():
    return core.default_cpu_generator().get_state().__getstate__()


def _data(value):
    return value.numpy().tobytes() if value._is_initialized() else b""


def _share_storage(a, b):
    return a._is_initialized() and b._is_initialized() and a._is_shared_buffer_with(b)


def _share_autograd_state(a, b):
    before = a.stop_gradient, b.stop_gradient
    _STOP_GRADIENT.__set__(a, not before[0])
    follows = b.stop_gradient != before[1]
    _STOP_GRADIENT.__set__(a, before[0])
    return follows


def evaluated(meta, values):
    """The meta, with constants for its sizes."""
    result = type(meta)()
    result.CopyFrom(meta)
    result.shape.extend(sizes.evaluate(size, values) for size in meta.sizes)
    result.ClearField("sizes")
    if meta.strides.sizes:
        result.strides.items.extend(sizes.evaluate(size, values) for size in meta.strides.sizes)
        result.strides.ClearField("sizes")
    return result


def check_tensor(value, meta, contents, values, where):
    # Paddle never allocates some workspaces, which then have no place to compare.
    if not value._is_initialized() and 0 not in value.shape:
        return
    predicted, actual = evaluated(meta, values), graphs.meta_of(value)
    if not predicted.HasField("strides"):
        actual.ClearField("strides")
    assert predicted == actual, f"{where}: {predicted} is {actual}"
    if contents is not None:
        elements = [sizes.evaluate(size, values) for size in contents]
        assert elements == value.numpy().flatten().tolist(), f"{where}: {elements} is {value}"


class Oracle(graphs.Recorder):
    def __init__(self):
        super().__init__()
        self.ops = []
        self._has_stopped = False

    def adopt(self, tensor):
        """Is told of each tensor that a case starts from."""
        return tensor

    def on_leaf(self, callee, run, args, kwargs):
        if self._has_stopped:  # A `with` block is unwinding.
            return run()
        self._has_stopped = True
        result = self._check(callee, run, args, kwargs)
        self._has_stopped = False
        return result

    def _check(self, callee, run, args, kwargs):
        try:
            op = self.predict(callee, args, kwargs)
        except graphs.RefusedError as refusal:
            if str(refusal).startswith(WOULD_RAISE):
                self._expect_error(run, refusal)
            raise
        op.callee = callee
        self.ops.append(op)
        operands = graphs.tensors_in([args, kwargs])
        data, random_state = [_data(operand) for operand in operands], _random_state()
        try:
            result = run()
        except Exception as error:
            assert op.can_raise, f"{callee} was accepted, but eager raised {error}"
            raise RaisedError(f"{callee}: {error}") from error
        self.bind(op.result, result)
        assert op.is_random or _random_state() == random_state, f"{callee} is random"
        written = [self.objects[number] for number in op.writes]
        for operand, before in zip(operands, data, strict=True):
            if not any(_share_storage(operand, target) for target in written):
                assert _data(operand) == before, f"{callee} writes to an argument"
        self._check_metas(callee)
        self._check_aliases(op, operands)
        return result

    @staticmethod
    def _expect_error(run, refusal):
        try:
            run()
        except Exception:
            return
        raise AssertionError(f"eager does not raise: {refusal}")

    def _check_metas(self, callee):
        for number, value in self.objects.items():
            if isinstance(value, paddle.Tensor):
                claims = self.predicted_meta(number), self.contents(number)
                check_tensor(value, *claims, self.hints(), f"%{number} after {callee}")

    def _check_aliases(self, op, operands):
        for claim in op.results:
            result = self.objects[claim["value"]]
            if any(result is operand for operand in operands):
                continue
            aliases = [self.objects[number] for number in claim["aliases"]]
            is_alias = any(_share_storage(result, alias) for alias in aliases)
            assert is_alias or not claim["is_view"], f"{op.callee} gives no view"
            for operand in operands:
                assert is_alias or not _share_storage(result, operand), f"{op.callee} gives a view"
            is_twin = any(_share_autograd_state(result, operand) for operand in operands)
            assert is_twin == (op.form == "identity" or op.callee == "Tensor.copy_"), (
                f"{op.callee} gives a twin: {is_twin}"
            )


def run(source, oracle):
    """Runs Python under an oracle. Returns "accepted", "raised" or a refusal."""
    code = compile(source, "<case>", "exec")
    used = [name for name in TENSORS if name in code.co_names]
    names = NAMES | {name: oracle.adopt(TENSORS[name]()) for name in used}
    names["t"] = graphs.unrecorded(
        lambda *shape, **how: oracle.adopt(tensor(*map(int, shape), **how))
    )
    try:
        with paddle.enable_grad(), warnings.catch_warnings(), oracle.recording():
            warnings.simplefilter("ignore")
            exec(code, names)
    except graphs.RefusedError as refusal:
        return str(refusal)
    except RaisedError as error:
        return f"raised {error}"
    finally:
        _leaves.set_amp(_leaves.NO_AMP)
    return "accepted"


@functools.cache
def check(source):
    """Returns the ops and the verdict."""
    oracle = Oracle()
    verdict = run(source, oracle)
    if verdict == "accepted":
        oracle.finish([])
    return oracle.ops, verdict


def is_surprise(verdict):
    """A call that always raises should be refused. But no meta tells whether an input is a leaf."""
    return verdict.startswith("raised") and "Leaf" not in verdict


def spell(template, *choices):
    """The template, with each combination of choices in its braces. A text is split at `;`."""
    lists = [choice.split(";") if isinstance(choice, str) else choice for choice in choices]
    return [template.format(*items) for items in itertools.product(*lists)]
