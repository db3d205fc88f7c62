"""SOTD_CHECK: compares compiled code with Paddle's kernels, on the program's own inputs."""

from __future__ import annotations

import math
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from sotd import _leaves, _native, _settings
from sotd._backends import callbacks, graphs, plans
from sotd._values import metas
from sotd.v1.plan_pb2 import Plan

# Shares of a tensor's norm. Rounding can flip a relu, which moves a gradient more than an output.
_OUTPUT_TOLERANCE = 1e-3
_GRADIENT_TOLERANCE = 2e-2
_NOISE = 1e-5  # A share of the largest gradient's norm, for gradients that should be zero.
_MOVES_GRADIENTS = "sotd._leaves.backward", "sotd._leaves.clear_gradient"

_Observed = dict[str, Any]  # NumPy arrays, or None for a gradient that does not exist.


class CheckedGraph:
    """A graph whose first calls in compiled code follow a comparison, which leaves no trace."""

    def __init__(self, graph: _native.Graph, replay_plan: Plan, name: str) -> None:
        self.graph, self.reference, self.name = graph, plans.load_graph(replay_plan), name
        self.is_step = any(step.call.callee in _MOVES_GRADIENTS for step in replay_plan.steps)
        self.calls_left = _settings.checked_calls()

    @property
    def op_count(self) -> int:
        return self.graph.op_count

    @property
    def native_op_count(self) -> int:
        return self.graph.native_op_count

    def run(self, *inputs: Any) -> tuple[Any, ...] | None:
        if self.calls_left > 0 and self.native_op_count and not _native.has_saved_tensor_hooks():
            self.calls_left -= 1
            observe = _observe_step if self.is_step else _observe_call
            wanted, seen = (_traceless(observe, g, inputs) for g in (self.reference, self.graph))
            if graphs.rounds_products(self.graph):
                self._report_rounding(wanted, seen)
            elif differences := list(_differences(wanted, seen)):
                self._report(differences)
        return self.graph.run(*inputs)

    def _report_rounding(self, wanted: _Observed | None, seen: _Observed | None) -> None:
        """Only the user can tell how much is too much, so any error in the numbers is just told."""
        if faults := list(_differences(wanted, seen, slack=math.inf)):
            self._report(faults)
        elif wanted is not None and seen is not None:
            shares = ", and ".join(_largest_errors(wanted, seen))
            message = f"sotd: in bfloat16, compiled graph {self.name} has these errors: {shares}"
            warnings.warn(message, plans.CheckWarning, stacklevel=3)

    def _report(self, differences: list[str]) -> None:
        message = f"compiled graph {self.name} departs from Paddle's kernels: {differences[0]}"
        if len(differences) > 1:
            message += f", and {len(differences) - 1} more"
        if _settings.strict():
            raise plans.PlanError(message)
        warnings.warn(f"sotd: {message}", plans.CheckWarning, stacklevel=3)


_by_digest: weakref.WeakValueDictionary[bytes, CheckedGraph] = weakref.WeakValueDictionary()


def checked(digest: bytes, graph: _native.Graph, replay_plan: bytes) -> CheckedGraph:
    """Variants that share a graph share its count of calls."""
    known = _by_digest.get(digest)
    if known is None or known.graph is not graph:
        plan = Plan.FromString(replay_plan)
        known = _by_digest[digest] = CheckedGraph(graph, plan, digest.hex()[:12])
    return known


def _traceless(
    observe: Callable[[_native.Graph, tuple[Any, ...]], _Observed | None],
    graph: _native.Graph,
    inputs: tuple[Any, ...],
) -> _Observed | None:
    checkpoint = callbacks.Checkpoint([], [], saves_random_state=True, saves_amp=True)
    try:
        return observe(graph, inputs)
    finally:
        checkpoint.restore()


def _run(
    graph: _native.Graph, inputs: tuple[Any, ...], given: dict[int, Any]
) -> tuple[tuple[Any, ...], _Observed] | None:
    """Runs the graph with `given` in the place of some inputs. None if a step raised."""
    for i, x in given.items():
        if _native.is_bare(inputs[i]):
            _native.make_bare(x)
    outputs = graph.run(*(given.get(i, x) for i, x in enumerate(inputs)))
    if outputs is None:
        return None
    observed = {f"output {i}": _array(y) for i, y in enumerate(outputs)}
    return outputs, observed | {f"input {i} afterwards": _array(x) for i, x in given.items()}


def _observe_call(graph: _native.Graph, inputs: tuple[Any, ...]) -> _Observed | None:
    """Outputs, their gradients, and inputs after a run on copies."""
    paddle = sys.modules["paddle"]
    with paddle.enable_grad():
        leaves = _copies(inputs)
        # A graph may write to an input only if that is no leaf.
        given = {i: x.transpose(list(range(x.ndim))) for i, x in leaves.items()}
    if (run := _run(graph, inputs, given)) is None:
        return None
    outputs, observed = run
    sources = {i: x for i, x in leaves.items() if not x.stop_gradient}
    results = [y for y in outputs if not y.stop_gradient and y.is_floating_point()]
    if sources and results:
        # Uneven weights, since the plain sum of a normalised output has no gradient.
        weights = [
            paddle.arange(y.size, dtype="float32").cos().astype(y.dtype).reshape(y.shape)
            for y in results
        ]
        gradients = _leaves.gradients(results, weights, list(sources.values()), [], False, False)
        for i, gradient in zip(sources, gradients, strict=True):
            observed[f"the gradient of input {i}"] = _array(gradient)
    return observed


def _observe_step(graph: _native.Graph, inputs: tuple[Any, ...]) -> _Observed | None:
    """The same for a graph that runs its own backward, or clears gradients."""
    leaves = _copies(inputs)
    by_address = {inputs[i].data_ptr(): copy for i, copy in leaves.items()}
    for i, leaf in leaves.items():
        gradient = None if leaf.stop_gradient else inputs[i]._grad_ivar()
        if gradient is not None and (copy := by_address.get(gradient.data_ptr())) is not None:
            leaf._copy_gradient_from(copy)  # It shares the memory.
            if _native.accumulates(inputs[i]) == (False,):
                leaf.clear_gradient()  # So that a backward replaces it.
                copy.detach().copy_(gradient.detach(), True)
    if (run := _run(graph, inputs, leaves)) is None:
        return None
    return run[1] | {f"the gradient of input {i}": _array(x.grad) for i, x in leaves.items()}


def _copies(inputs: tuple[Any, ...]) -> dict[int, Any]:
    """Of the dense tensors. A graph changes a sparse one only through its holder."""
    tensor = sys.modules["paddle"].Tensor
    return {i: _copy(x) for i, x in enumerate(inputs) if isinstance(x, tensor) and x.is_dense()}


def _copy(tensor: Any) -> Any:
    """A leaf with the same strides, on which a plan may rely."""
    paddle = sys.modules["paddle"]
    reaches = [(size - 1) * step for size, step in zip(tensor.shape, tensor.strides, strict=True)]
    tensor = metas.shielded(tensor)
    copy = paddle.assign(tensor.detach())
    if copy.strides != tensor.strides and 0 not in tensor.shape:
        storage = paddle.empty([sum(map(abs, reaches)) + 1], tensor.dtype)
        first = -sum(reach for reach in reaches if reach < 0)
        copy = storage.as_strided(tensor.shape, tensor.strides, first * storage.element_size())
        copy[...] = tensor.detach()
    copy.stop_gradient = tensor.stop_gradient
    return copy


def _array(tensor: Any) -> Any:
    if tensor is None or not tensor.is_dense() or not tensor._is_initialized():
        return None
    return tensor.detach().astype("complex128" if tensor.is_complex() else "float64").numpy()


def _norm(array: Any) -> float:
    numpy = sys.modules["numpy"]
    return 0.0 if array is None else float(numpy.linalg.norm(array[numpy.isfinite(array)]))


def _differences(
    wanted: _Observed | None, seen: _Observed | None, slack: float = 0
) -> Iterator[str]:
    if wanted is None or seen is None:
        if wanted is not seen:
            yield "only one of them raises"
        return
    numpy = sys.modules["numpy"]
    noise = _NOISE * max((_norm(x) for name, x in wanted.items() if "gradient" in name), default=0)
    for name in {**wanted, **seen}:
        want, got = wanted.get(name), seen.get(name)
        if want is None or got is None or want.shape != got.shape:
            if want is not got:
                yield f"{name} is missing or has another shape"
            continue
        is_finite = numpy.isfinite(want) & numpy.isfinite(got)
        error, size = _norm(want[is_finite] - got[is_finite]), _norm(want)
        is_gradient = "gradient" in name
        allowed = _GRADIENT_TOLERANCE * size + noise if is_gradient else _OUTPUT_TOLERANCE * size
        if not numpy.array_equal(want[~is_finite], got[~is_finite], equal_nan=True):
            yield f"{name} has other NaNs or infinities"
        elif error > allowed + slack:
            yield f"{name} is off by {error:.3g}, where its norm is {size:.3g}"


def _largest_errors(wanted: _Observed, seen: _Observed) -> Iterator[str]:
    """Of the worst output, and of all gradients together, since some of those are only noise."""
    with sys.modules["numpy"].errstate(invalid="ignore"):
        norms = {n: (_norm(x - seen[n]), _norm(x)) for n, x in wanted.items() if x is not None}
    outputs = {n: error / size for n, (error, size) in norms.items() if size and "output" in n}
    if outputs:
        worst = max(outputs, key=outputs.__getitem__)
        yield f"{worst} is off by {outputs[worst]:.2%} of its norm"
    else:
        yield "no output is off"
    gradients = [pair for name, pair in norms.items() if "gradient" in name]
    if size := math.hypot(*(size for _, size in gradients)):
        error = math.hypot(*(error for error, _ in gradients))
        yield f"the gradients are off by {error / size:.2%} of theirs"
