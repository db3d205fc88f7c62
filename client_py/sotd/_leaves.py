"""Leaves of our own, for what Paddle does with no one native function that a graph could call."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable
from itertools import starmap
from typing import Any, NoReturn

Amp = tuple[int, str, tuple[str, ...], tuple[str, ...], bool]
NO_AMP: Amp = (0, "float32", (), (), False)

_surprises = threading.local()


def tensor_of(data: Any, dtype: Any, place: Any, stop_gradient: bool) -> Any:
    """`data` is a number, nested sequences of numbers, or (bytes, shape, NumPy dtype)."""
    numpy, core = sys.modules["numpy"], sys.modules["paddle"].base.core
    if type(data) is tuple and data and type(data[0]) is bytes:
        array = numpy.frombuffer(data[0], data[2]).reshape(data[1])
    else:
        array = numpy.array(data)
    name = dtype.name.lower()
    if name == "bfloat16":  # NumPy has none.
        tensor = core.pir.ops.cast(core.eager.Tensor(array, place, False, False, None, True), dtype)
        tensor.stop_gradient = stop_gradient
        return tensor
    return core.eager.Tensor(array.astype(name), place, False, False, None, stop_gradient)


def _is_like(tensor: Any, dtype: Any, shape: list[int]) -> bool:
    # Paddle's `==` of dtypes takes several times as long as all the rest.
    return bool((tensor.dtype is dtype or tensor.dtype == dtype) and tensor.shape == shape)


def expect(callee: str, tensor: Any, dtype: Any, shape: list[int]) -> None:
    """Gives up on a graph if an op's result is not what inference said that it would be."""
    if not _is_like(tensor, dtype, shape):
        _give_up(f"{callee} gave {tensor.dtype}{list(tensor.shape)}, not {dtype}{shape}")


def size_of(tensor: Any, axis: int, unit: int) -> int:
    """A size that depends on data. `check_sizes` comes next, and finds a missing axis."""
    shape = tensor.shape
    return int(shape[axis]) // unit if axis < len(shape) else 0


def count_of(mask: Any, repeats: int, unit: int) -> int:
    """What `size_of` would give for the elements that the mask selects."""
    array = sys.modules["paddle"].base.core.eager.Tensor.numpy(mask)
    return int(sys.modules["numpy"].count_nonzero(array)) * repeats // unit


def check_sizes(required: list[int], *results: tuple[Any, Any, list[int]]) -> None:
    """Fails if one of `required` is negative, or a tensor lacks that dtype or shape."""
    if not all(starmap(_is_like, results)) or (required and min(required) < 0):
        _surprises.is_pending = True
        raise ValueError("sotd: a size that depends on data is not as its graph took it to be")


def _take_surprise() -> bool:
    """Whether that check has failed in this thread since the last time."""
    return bool(vars(_surprises).pop("is_pending", False))


def backward(
    root: Any, seed: Any, retains_graph: bool, leaves: list[Any], totals: list[Any]
) -> list[Any]:
    """Runs Paddle's engine. Gives each leaf's total, or else the gradient that it now holds."""
    seeds = [] if seed is None else [seed]
    sys.modules["paddle"].base.core.eager.run_backward([root], seeds, retains_graph, None)
    gradients = [
        _new_gradient(leaf) if total is None else total
        for leaf, total in zip(leaves, totals, strict=True)
    ]
    addresses = [gradient.data_ptr() for gradient in gradients if gradient.is_dense()]
    if len(set(addresses)) < len(addresses):
        _give_up("a backward gave two tensors one gradient")
    return gradients


def _new_gradient(leaf: Any) -> Any:
    gradient = leaf._grad_ivar()
    if gradient is None or gradient.stop_gradient:
        _give_up("a backward left a tensor without its gradient")
    if not gradient.is_selected_rows():
        expect("a backward", gradient, leaf.dtype, leaf.shape)
    return gradient if gradient.is_contiguous() else gradient.contiguous()


def gradients(
    roots: list[Any],
    seeds: list[Any],
    targets: list[Any],
    stops: list[Any],
    retains_graph: bool,
    creates_graph: bool,
) -> list[Any]:
    """`paddle.grad`, with None for an unused target. Unlike that, it also works in a backward."""
    native = sys.modules.get("sotd._native")
    if native is not None and native.is_in_backward():
        # Paddle's engine copies its seeds too, so a later write to one does not count.
        seeds = [seed if seed is None else seed.clone() for seed in seeds]
        found: list[Any] = native.differentiate(roots, seeds, targets, stops, creates_graph)
        return found
    run = sys.modules["paddle"].base.core.eager.run_partial_grad
    given = seeds if any(seed is not None for seed in seeds) else []
    return list(run(roots, targets, given, retains_graph, creates_graph, True, True, stops, None))


def clear_gradient(tensor: Any, _gradient: Any, sets_to_zero: bool) -> None:
    """The graph names the gradient too, since it is what changes."""
    sys.modules["paddle"].Tensor.clear_gradient(tensor, sets_to_zero)


def with_history(data: Any, tracked: Any, copies: bool) -> Any:
    """The data, or a copy of it. If `tracked` is given, it gets that and is returned."""
    tensor = sys.modules["paddle"]._C_ops.assign(data) if copies else data.detach()
    if tracked is None:
        return tensor
    tensor._share_underline_tensor_to(tracked)
    return tracked


def overwrite(tensor: Any, data: Any, counts_as_write: bool) -> None:
    """Changes a tensor under the autograd nodes that hold it. They raise if that counts.

    From then on it lies in the memory of `data`, so a higher derivative sees later writes to that.
    """
    if data is not None:
        tensor.detach().copy_(data, True)  # For nodes that hold a view of it.
        tensor.get_tensor()._share_data_with(data.get_tensor())
    if counts_as_write:
        tensor._bump_inplace_version()


def save_part(tensor: Any, subscript: Any) -> Callable[[], None]:
    """Gives what undoes a later `tensor[subscript] = ...`."""
    stop_gradient, subscript = tensor.stop_gradient, _snapshot(subscript)
    part = tensor.detach()._getitem_dygraph(subscript)
    if part._is_shared_buffer_with(tensor):
        part = _snapshot(part)

    def restore() -> None:
        alias = sys.modules["paddle"].Tensor()  # Its version is its own, so autograd sees no write.
        alias.get_tensor()._share_data_with(tensor.get_tensor())
        if part.size:
            alias._setitem_dygraph(subscript, part)
        tensor.stop_gradient = stop_gradient

    return restore


def _snapshot(value: Any) -> Any:
    """A subscript or a tensor, out of the reach of later writes."""
    if isinstance(value, slice):
        return slice(*map(_snapshot, (value.start, value.stop, value.step)))
    if isinstance(value, (tuple, list)):
        return type(value)(map(_snapshot, value))
    paddle = sys.modules["paddle"]
    return paddle._C_ops.assign(value.detach()) if isinstance(value, paddle.Tensor) else value


def drop(x: Any, mask: Any, probability: float, upscales: bool) -> Any:
    """Dropout by a mask that was drawn before."""
    ops = sys.modules["paddle"]._C_ops
    scale = 1 / (1 - probability) if upscales and probability < 1 else 1.0
    kept = ops.scale(ops.where(mask, x, ops.full(x.shape, 0, x.dtype, x.place)), scale, 0.0, True)
    # This drops nothing, but has just the derivatives that eager's op has. With a seed of its
    # own, it leaves Paddle's generator alone.
    return ops.dropout(kept, None, 0.0, False, "upscale_in_train", 1, True)


def recur(
    mask: Any,
    x: Any,
    states: list[Any],
    weights: list[Any],
    lengths: Any,
    workspace: Any,
    probability: float,
    is_bidirectional: bool,
    _features: int,
    width: int,
    layers: int,
    *options: Any,
) -> tuple[Any, Any, list[Any]]:
    """The op `rnn`, a layer at a time, with a dropout mask that was drawn before."""
    ops = sys.modules["paddle"]._C_ops
    passes = 2 if is_bidirectional else 1
    matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]
    last_states = []
    for layer in range(layers):
        start, end = layer * passes, (layer + 1) * passes
        x = drop(x, mask, probability, True) if layer else x
        first = [state[start:end] for state in states]
        own = matrices[2 * start : 2 * end] + biases[2 * start : 2 * end]
        sizes = x.shape[2], width, 1
        x, _, last = ops.rnn(
            x, first, own, lengths, workspace, 0.0, is_bidirectional, *sizes, *options
        )
        last_states.append(last)
    return x, workspace, [ops.concat(list(each), 0) for each in zip(*last_states, strict=True)]


def pool_segments(x: Any, ids: Any, aggregate: str, count: int) -> Any:
    """The op `segment_pool`. The graph fails if it has changed the ids that guards counted from."""
    pooled = sys.modules["paddle"]._C_ops.segment_pool(x, ids, aggregate)
    if pooled.shape[0] != count:
        raise ValueError(f"there are {pooled.shape[0]} segments, not {count}")
    return pooled


def seed(number: int) -> None:
    sys.modules["paddle"].base.core.default_cpu_generator().manual_seed(number)


def amp_state() -> Amp:
    tracer = _tracer()
    allowed, blocked = (tuple(sorted(names)) for names in tracer._get_amp_op_list())
    return tracer._amp_level.value, tracer._amp_dtype, allowed, blocked, tracer._use_promote


def set_amp(state: Amp) -> None:
    tracer = _tracer()
    level, tracer._amp_dtype, allowed, blocked, tracer._use_promote = state
    tracer._amp_level = type(tracer._amp_level)(level)
    tracer._set_amp_op_list(set(allowed), set(blocked))


def _give_up(why: str) -> NoReturn:
    warnings.warn(f"sotd: {why}, so its graph runs in the interpreter", RuntimeWarning, 1)
    raise ValueError(f"sotd: {why}")


def _tracer() -> Any:
    return sys.modules["paddle"].base.framework._dygraph_tracer()
