"""The backward of one call of a program.

Paddle's own node for a program runs just once, has no derivative, and does not notice a write to
what it reads. So it serves only a first plain backward. For any other, or if it fails, the
program's ops run again eagerly, on the values that forward saw, and their nodes do the work.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle

from sotd import _leaves, _native
from sotd._backends import recomputation, static_mode
from sotd._values import metas

Run = Callable[[list[Any]], list[Any]]
Report = Callable[[str], None]  # Takes the error of a program that failed where eager ops did not.


def run_recorded(program: Run, eager: Run, feeds: list[Any], report: Report) -> list[Any]:
    """Runs `program`, and gives its results an autograd node. `eager` computes the same."""
    tracked = [feed for feed in feeds if not metas.stops_gradient(feed)]
    if not tracked:
        return list(map(_on_device, program(feeds)))
    backward = _Backward(eager, feeds)
    results = backward.run_forward(program)
    if differentiable := [result for result in results if not result.stop_gradient]:
        _native.record_backward(
            tracked, differentiable, backward.prepare, lambda x: report(x.decode(errors="replace"))
        )
    return results


def _on_device(tensor: Any) -> Any:
    """An op that the device lacks runs on the CPU. Only eager mode brings its result back."""
    place = paddle.framework._current_expected_place()
    if not tensor._is_initialized() or tensor.place._equals(place):
        return tensor
    moved = tensor._copy_to(place, True)
    moved.stop_gradient = tensor.stop_gradient
    return moved


class _Watched:
    """A tensor that the caller can reach, and what it was in forward."""

    def __init__(self, tensor: Any) -> None:
        self.is_tracked = not metas.stops_gradient(tensor)
        self.live = tensor.detach()
        self.old = _copy(tensor)
        self._version = tensor.inplace_version

    def is_written(self) -> bool:
        return bool(self.live.inplace_version != self._version)

    def is_comparable(self) -> bool:
        """One that backward does not read may lose its data, its shape or its dtype."""
        live, old = self.live, self.old
        return bool(live._is_initialized() and (live.shape, live.dtype) == (old.shape, old.dtype))

    def is_equal(self) -> Any:
        return (self.live == self.old).all()

    def is_intact(self) -> bool:
        return not self.is_written() and self.is_comparable() and bool(self.is_equal())

    def update(self, stand_in: Any) -> None:
        """Lets the nodes that hold `stand_in` see what the caller has written, as eager's would."""
        _leaves.overwrite(stand_in, self.live if self.is_comparable() else None, self.is_written())

    def alias(self, tensor: Any) -> Any:
        alias = tensor.detach()
        alias.stop_gradient = not self.is_tracked
        return alias


class _Backward:
    def __init__(self, eager: Run, feeds: list[Any]) -> None:
        self._eager = eager
        self._feeds = list(map(_Watched, feeds))
        self._results: list[_Watched] = []
        self._amp = _leaves.amp_state()
        self._unused: tuple[list[Any], list[Any]] | None = None  # The ends of the program's node.

    def run_forward(self, program: Run) -> list[Any]:
        leaves = [feed.alias(feed.live) for feed in self._feeds]
        results = program(leaves)
        self._unused = _tracked(results), _tracked(leaves)
        self._results = [_Watched(_on_device(result)) for result in results]
        return [result.alias(result.live) for result in self._results]

    def prepare(self, sources: list[Any], is_plain: bool) -> tuple[Any, ...]:
        """A plain backward wants the gradients of all feeds, and records no graph."""
        unused, self._unused = self._unused, None
        recomputes = not is_plain or _native.are_kernels_watched()
        with recomputation.unnoticed():
            if unused is None or recomputes or self._has_changed():
                return self._recompute(sources), sources
        return *unused, static_mode.running

    def _has_changed(self) -> bool:
        watched = self._feeds + self._results
        if any(each.is_written() or not each.is_comparable() for each in watched):
            return True
        # So a device is waited for just once.
        return not paddle.stack([each.is_equal() for each in watched]).all()

    def _recompute(self, sources: list[Any]) -> list[Any]:
        histories = iter(sources)
        feeds, changed = [], []
        for feed in self._feeds:
            history = next(histories) if feed.is_tracked else None
            if feed.is_intact():
                feeds.append(_leaves.with_history(feed.live, history, copies=False))
            else:
                feeds.append(_leaves.with_history(feed.old, history, copies=True))
                changed.append((feed, feeds[-1]))
        _leaves.set_amp(self._amp)
        results = self._eager(feeds)
        for watched, result in zip(self._results, results, strict=True):
            if not any(map(result._is_shared_buffer_with, feeds)):  # A view follows its feed.
                watched.update(result)
        for watched, stand_in in changed:
            watched.update(stand_in)
        return [y for y, watched in zip(results, self._results, strict=True) if watched.is_tracked]


def _copy(tensor: Any) -> Any:
    return paddle._C_ops.assign(tensor.detach())


def _tracked(tensors: list[Any]) -> list[Any]:
    return [tensor for tensor in tensors if not tensor.stop_gradient]
