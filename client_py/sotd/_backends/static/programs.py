"""One graph, for one set of sizes and numbers, as programs of Paddle's static executor.

Tensors go by the names that `spelling` gives them.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import paddle
from paddle.jit.dy2static.pir_partial_program import FAKE_VALUE_NAME

from sotd import _leaves, _native
from sotd._backends import spelling, static_mode
from sotd._backends.options import CompilerOptions
from sotd._backends.static import backward, stand_ins
from sotd._values import metas, naming, places
from sotd.v1.call_pb2 import LeafCall
from sotd.v1.inspection_pb2 import Inspection

_SET_AMP = "sotd._leaves.set_amp"
_SETTERS = (_SET_AMP, "core._set_has_grad")

_Ops = list[Inspection.Op]


class _Program(NamedTuple):
    feeds: list[str]
    detached: set[str]  # Feeds that would get a gradient of zeros, where eager mode gives none.
    results: list[str]
    amp: _leaves.Amp  # Where it starts.
    layer: Any  # None for an op that runs eagerly.
    eager: backward.Run  # Computes the same.

    def run(self, values: dict[str, Any], report: backward.Report) -> dict[str, Any]:
        fed = [values[x].detach() if x in self.detached else values[x] for x in self.feeds]
        _leaves.set_amp(self.amp)
        if self.layer is None:
            made = self.eager(fed)
        else:
            made = backward.run_recorded(self._execute, self.eager, fed, report)
        return dict(zip(self.results, made, strict=True))

    def _execute(self, fed: list[Any]) -> Any:
        with static_mode.running:
            return self.layer.sot_call(fed)


class Programs:
    """Raises if static mode lacks an op, or types a result otherwise than eager mode does."""

    def __init__(self, graph: Inspection, inputs: Sequence[Any], options: CompilerOptions) -> None:
        self._inputs = _names(each.value for each in graph.inputs)
        self._outputs = [f"v{each.value}" for each in graph.outputs]
        self._is_random = any(op.is_random for op in graph.ops)
        self._is_train = any(op.has_backward for op in graph.ops)
        # The programs return their new data, so that a run that raises leaves them as they were.
        self._written = sorted({v for op in graph.ops for v in op.writes if v < len(inputs)})
        self._bare = _names(graph.bare)
        self._stateful = _names(graph.stateful)
        self._stopped = _names(graph.stopped)

        given = dict(zip(self._inputs, map(metas.shielded, inputs), strict=True))
        self._numbers = {name: x for name, x in given.items() if not paddle.is_tensor(x)}
        last_of = {op.call.callee: op for op in graph.ops}
        self._last_setters = [self._eager(last_of[name]) for name in _SETTERS if name in last_of]
        makers = (op for op in graph.ops if op.call.callee == stand_ins.TENSOR_OF)
        self._constants = {f"constant{op.results[0].value}": self._eager(op)() for op in makers}

        specs = _specs_of(given | self._constants)
        amp = _leaves.amp_state()
        try:
            self._programs = [self._build(*part, specs, options) for part in self._parts(graph)]
        finally:
            _leaves.set_amp(amp)

    def run(self, inputs: Sequence[Any], report: backward.Report) -> tuple[Any, ...]:
        fed = list(map(metas.shielded, inputs))
        values = dict(zip(self._inputs, fed, strict=True)) | self._constants
        for index in self._written:  # So that backward sees no change in what it was fed.
            values[self._inputs[index]] = paddle._C_ops.assign(fed[index].detach())
        random_state = places.random_states() if self._is_random else None
        amp = _leaves.amp_state()
        try:
            with paddle.set_grad_enabled(self._is_train):
                for program in self._programs:
                    values.update(program.run(values, report))
        except Exception:
            if random_state is not None:
                places.restore_random_states(random_state)
            raise
        finally:
            _leaves.set_amp(amp)
        for index in self._written:
            fed[index].detach().copy_(values[self._inputs[index]], False)
        for set_mode in self._last_setters:
            set_mode()
        values.update(zip(self._inputs, inputs, strict=True))
        self._set_autograd_states(values)
        return tuple(values[name] for name in self._outputs)

    def _set_autograd_states(self, values: dict[str, Any]) -> None:
        for name in self._bare:
            _native.make_bare(values[name])
        for name in self._stateful:
            values[name].detach()  # As a side effect, this gives it some.
        for name in self._stopped:
            values[name].stop_gradient = True

    def _eager(self, op: Inspection.Op) -> Callable[[], Any]:
        """For an op that reads no tensor."""
        names = {**vars(_leaves), **stand_ins.CONSTANTS, **self._numbers}
        return cast(Callable[[], Any], eval(f"lambda: {spelling.expression(op.call)}", names))

    def _stands_alone(self, op: Inspection.Op) -> bool:
        """A backward may run a program again, and must not draw. So draws are left to eager ops."""
        return self._is_train and bool(op.is_random)

    def _parts(self, graph: Inspection) -> list[tuple[_Ops, list[str]]]:
        """The ops of each program, and those of its tensors that are needed after it."""
        runs: list[_Ops] = []
        for op in graph.ops:
            if op.starts_program or self._stands_alone(op):
                runs.append([])
            # The others set the grad mode or return an argument, which results' metas show.
            makes = op.writes or any(result.value not in op.reads for result in op.results)
            if makes or op.call.callee == _SET_AMP:
                runs[-1].append(op)
            if self._stands_alone(op):
                runs.append([])
        parts = []
        needed = {*self._outputs, *_names(self._written)}
        for ops in filter(None, reversed(runs)):
            made = _names(v for op in ops for v in (*op.writes, *(r.value for r in op.results)))
            parts.append((ops, [name for name in made if name in needed]))
            needed.update(_names(value for op in ops for value in op.reads))
        return parts[::-1]

    def _build(
        self, ops: _Ops, results: list[str], specs: dict[str, Any], options: CompilerOptions
    ) -> _Program:
        """Adds its results to `specs`, which has every tensor that is there before it."""
        constants = [f"constant{op.results[0].value}" for op in ops if op.results]
        read = _names(value for op in ops for value in op.reads)
        feeds = [name for name in dict.fromkeys(read + constants) if name in specs]
        tracked = set(_names(value for op in ops if op.has_backward for value in op.reads))
        detached = {name for name in feeds if not specs[name].stop_gradient} - tracked
        feed_specs = [_spec_of(name, specs[name], name in tracked) for name in feeds]
        tracer = paddle.base.framework._dygraph_tracer()

        def bind(fed: list[Any]) -> dict[str, Any]:
            values = self._numbers | dict(zip(feeds, fed, strict=True))
            # Batch norm and item assignment work in place, even in static mode.
            for name in _names(value for op in ops for value in op.writes):
                if name in feeds:
                    values[name] = paddle.assign(values[name])
            return values

        def trace(fed: list[Any]) -> list[Any]:
            values = bind(fed)
            for op in ops:
                if op.call.callee != _SET_AMP:
                    stand_ins.apply(op, values)
                    continue
                with paddle.base.framework._dygraph_guard(tracer):  # Static ops obey it too.
                    self._eager(op)()
            specs.update({name: _spec_of(name, values[name]) for name in results})
            return [values[name] for name in results]

        def run_eagerly(fed: list[Any]) -> list[Any]:
            values = bind(fed)
            for op in ops:
                call = LeafCall(
                    callee="leaf", arguments=op.call.arguments, keywords=op.call.keywords
                )
                call.result.CopyFrom(op.call.result)
                names = {**stand_ins.CONSTANTS, "leaf": naming.resolve(op.call.callee)}
                with paddle.set_grad_enabled(op.has_backward):
                    exec(spelling.statement(call), names, values)
            return [values[name] for name in results]

        amp = _leaves.amp_state()
        layer = _trace(trace, feed_specs, ops, options)  # It tells the specs of the results.
        if not results or self._stands_alone(ops[0]):
            return _Program(feeds, detached, results, amp, None, run_eagerly)
        with _building():
            program = layer.program  # It compiles on first use.
        if layer.training:  # No gradient reaches a label, though an op with a backward reads it.
            gradients = zip(feeds, program.x_grad_names, strict=True)
            detached |= {name for name, gradient in gradients if gradient == FAKE_VALUE_NAME}
        return _Program(feeds, detached, results, amp, layer, run_eagerly)


@contextlib.contextmanager
def _building() -> Iterator[None]:
    with static_mode.building, static_mode.kept_to_this_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Paddle warns of its own calls.
        yield


def _trace(
    trace: Callable[[list[Any]], list[Any]], specs: list[Any], ops: _Ops, options: CompilerOptions
) -> Any:
    failures: list[Exception] = []  # As they were raised: Paddle rewrites their messages.

    @paddle.jit.not_to_static  # type: ignore[untyped-decorator]
    def graph(feeds: list[Any]) -> Any:
        try:
            return trace(feeds)
        except Exception as error:
            failures.append(error)
            return feeds

    strategy = options.build_strategy()
    converted = paddle.jit.to_static(graph, None, strategy, options.compiler, full_graph=True)
    is_train = any(op.has_backward for op in ops)
    with _building():
        _, layer = converted.get_concrete_program(specs, is_train=is_train)
    if failures:
        raise failures.pop()
    layer.training = is_train
    return layer


def _names(values: Iterable[int]) -> list[str]:
    return [f"v{value}" for value in dict.fromkeys(values)]


def _specs_of(values: dict[str, Any]) -> dict[str, Any]:
    tensors = {name: value for name, value in values.items() if paddle.is_tensor(value)}
    place = paddle.framework._current_expected_place()
    if not all(tensor.place._equals(place) for tensor in tensors.values()):
        raise ValueError("a tensor is not on the current device")
    return {name: _spec_of(name, tensor) for name, tensor in tensors.items()}


def _spec_of(name: str, tensor: Any, is_tracked: bool = True) -> Any:
    stop_gradient = tensor.stop_gradient or not is_tracked
    return paddle.static.InputSpec(list(tensor.shape), tensor.dtype, name, stop_gradient)
