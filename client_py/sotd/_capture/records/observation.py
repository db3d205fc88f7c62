"""One call of a captured function, while `sotd.explain` or `paddle.profiler` looks on."""

from __future__ import annotations

import math
import sys
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Protocol

from sotd import _native
from sotd._builtins import __builtins__  # noqa: F401
from sotd._capture.records import history, places
from sotd._capture.variant import History, Variant
from sotd._telemetry import activity
from sotd._telemetry.counting import counters
from sotd._telemetry.text import graph_id
from sotd._telemetry.times import Parts
from sotd._values import metas

_WATCHED_RUNS = 3  # Of each break. Watching slows the interpreter down.
_DESCRIBED_RUNS = 3  # Of each graph of a program. Describing its inputs would slow that down.

Output = tuple[bytes, int]  # A graph's digest, and an index among its outputs.


class Captured(Protocol):
    """What is read of a captured function."""

    name: str
    code: CodeType | None
    variants: dict[Hashable, list[Variant]]


@dataclass
class FunctionRuns:
    name: str
    code: CodeType | None
    variants: dict[Any, list[Any]]
    calls: int = 0
    fallbacks: int = 0


@dataclass
class GraphRuns:
    variant: Variant
    count: int = 0
    seconds: float = 0
    best_seconds: float = math.inf
    before: Parts = field(default_factory=Parts)  # What it had taken before the recording.
    backend: str = ""  # Of the latest run.
    # These are of the latest run that was described.
    input_types: list[str] = field(default_factory=list)
    sources: dict[int, Output] = field(default_factory=dict)  # Of inputs that a graph made.
    new_inputs: int = 0


class Recording:
    """What captured functions do, on any thread, between `start` and `stop`."""

    def __init__(self, *, is_of_calls: bool) -> None:
        """That of a whole program must not change its pace. That of some calls may."""
        self.is_of_calls = is_of_calls
        self.first_variant = History().number if is_of_calls else 0  # Of those that came in it.
        self.functions: dict[int, FunctionRuns] = {}
        self.graphs: dict[bytes, GraphRuns] = {}
        self.runs: Counter[Variant] = Counter()
        self.interpreted: defaultdict[Variant, dict[CodeType, None]] = defaultdict(dict)
        self._made: dict[int, tuple[weakref.ref[Any], Output]] = {}  # By the tensor's id.

    def start(self) -> None:
        recordings.append(self)
        _native.set_explaining(True)

    def stop(self) -> None:
        recordings.remove(self)
        _native.set_explaining(bool(recordings))

    def of(self, function: Captured) -> FunctionRuns:
        runs = FunctionRuns(function.name, function.code, function.variants)
        return self.functions.setdefault(id(function.variants), runs)

    def prepare_for(self, variant: Variant) -> bool:
        """Returns whether the inputs of the coming run are to be described."""
        if (runs := self.graphs.get(variant.graph_digest)) is None:
            before = parts_of(variant) if self.is_of_calls else Parts()
            runs = self.graphs[variant.graph_digest] = GraphRuns(variant, before=before)
        return self.is_of_calls or runs.count < _DESCRIBED_RUNS

    def note_run(
        self,
        variant: Variant,
        inputs: tuple[Any, ...],
        input_types: list[str] | None,
        outputs: tuple[Any, ...],
        seconds: float,
        taken: set[int],
    ) -> None:
        """`taken` are the ids of the inputs of this call's earlier graphs."""
        digest = variant.graph_digest
        runs = self.graphs.setdefault(digest, GraphRuns(variant))
        runs.variant, runs.backend = variant, backend_of(variant.graph)
        runs.count += 1
        runs.seconds += seconds
        runs.best_seconds = min(runs.best_seconds, seconds)
        if input_types is not None:
            runs.input_types = input_types
            runs.sources = {
                i: self._made[id(x)][1] for i, x in enumerate(inputs) if id(x) in self._made
            }
            tensors = {id(x) for x in inputs if metas.is_tensor(x)}
            runs.new_inputs = len(tensors - taken - self._made.keys())
        for index, output in enumerate(outputs):
            self._remember(output, (digest, index))

    def _remember(self, tensor: Any, source: Output) -> None:
        key, made = id(tensor), self._made
        made[key] = weakref.ref(tensor, lambda _: made.pop(key, None)), source


recordings: list[Recording] = []


def backend_of(graph: Any) -> str:
    return getattr(graph, "last_backend", "native" if graph.native_op_count else "replay")


def parts_of(variant: Variant) -> Parts:
    """The time of its graph so far."""
    graph = getattr(variant.graph, "graph", variant.graph)  # A checked one holds it.
    return Parts(*graph.seconds) if isinstance(graph, _native.Graph) else Parts()


def _type_of(value: Any) -> str:
    if not metas.is_tensor(value):
        return f"{type(value).__name__} {value}"
    dtype, shape, _, stop_gradient, *_ = metas.meta_of(value)
    return f"{dtype.name.lower()}{list(shape)}{'' if stop_gradient else ' grad'}"


class ObservedCall:
    def __init__(self, function: Captured) -> None:
        self._taken: set[int] = set()
        for recording in recordings:
            recording.of(function).calls += 1

    def run(
        self, variant: Variant, roots: tuple[Any, ...], inputs: tuple[Any, ...]
    ) -> tuple[Any, ...] | None:
        stop_watching()
        if recordings and variant.graph is not None:
            history.name_inputs(variant, roots)
        outputs = () if variant.graph is None else self._run_graph(variant, variant.graph, inputs)
        if outputs is not None:
            for recording in recordings:
                recording.runs[variant] += 1
            watching = [each for each in recordings if each.runs[variant] <= _WATCHED_RUNS]
            if variant.interruption and watching and sys.getprofile() is None:
                sys.setprofile(_Watcher(variant, watching))
        return outputs

    def _run_graph(
        self, variant: Variant, graph: _native.Runner, inputs: tuple[Any, ...]
    ) -> tuple[Any, ...] | None:
        compilations = counters.compilations.get(variant.graph_digest, [])
        compiled_before = len(compilations)
        describes = [recording.prepare_for(variant) for recording in recordings]
        types = list(map(_type_of, inputs)) if any(describes) else None  # It may free gradients.
        with activity.profiled(f"graph {graph_id(variant.graph_digest)}"):
            started = time.perf_counter()
            outputs = graph.run(*inputs)
            seconds = time.perf_counter() - started
        if outputs is not None and recordings:
            if backend_of(graph) == "paddle":  # It compiles in its first run.
                compilations = counters.compilations.get(variant.graph_digest, [])
                seconds -= sum(compilations[compiled_before:])
            for recording in recordings:
                recording.note_run(variant, inputs, types, outputs, seconds, self._taken)
            self._taken.update(map(id, inputs))
        return outputs


class _Watcher:
    """Notes the user's functions that the interpreter calls at a break."""

    def __init__(self, variant: Variant, watching: list[Recording]) -> None:
        self._found = [recording.interpreted[variant] for recording in watching]
        self._resumed = {(code.co_filename, code.co_firstlineno) for code, _ in variant.frames}

    def __call__(self, frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event != "call" or (code.co_filename, code.co_firstlineno) in self._resumed:
            return
        if places.is_users(code) and code.co_filename != "<string>":
            for found in self._found:
                found[code] = None


def note_fallback(function: Captured, variant: Variant | None) -> None:
    stop_watching()
    for recording in recordings:
        recording.of(function).fallbacks += 1
        if variant is not None:
            recording.runs[variant] += 1


def stop_watching() -> None:
    if isinstance(sys.getprofile(), _Watcher):
        sys.setprofile(None)
