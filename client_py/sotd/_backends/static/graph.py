"""Decides, for each call of a graph, between a program of Paddle's and the replay plan."""

from __future__ import annotations

import re
import weakref
from collections.abc import Hashable
from typing import Any

from sotd import _daemon, _native, _settings, _signals
from sotd._backends import host, plans
from sotd._backends.inspection import inspect_graph
from sotd._backends.options import CompilerOptions
from sotd._backends.static.programs import Programs
from sotd._telemetry import activity, log
from sotd._telemetry.counting import counters
from sotd._telemetry.text import counted, graph_id
from sotd.v1.inspection_pb2 import Inspection

_MOST_COMPILATIONS = 8  # Of one graph: one for each set of sizes and numbers that it is given.
_MOST_SIGHTINGS = 1024

_graphs: weakref.WeakValueDictionary[Hashable, StaticGraph] = weakref.WeakValueDictionary()


def graph_for(digest: bytes, replay: _native.Graph, options: CompilerOptions) -> StaticGraph:
    """The digest covers the input specs, and whether a gradient is needed."""
    key = digest, options.compiler, options.strategy
    return _graphs.setdefault(key, StaticGraph(digest, replay, options))


def reset() -> None:
    _graphs.clear()


class StaticGraph:
    """Runs as a `_native.Graph` does."""

    native_op_count = 0

    def __init__(self, digest: bytes, replay: _native.Graph, options: CompilerOptions) -> None:
        self.op_count = replay.op_count
        self.obstacle = ""  # Why it stays on replay.
        self.last_backend = "replay"
        self._digest = digest
        self._replay = replay
        self._options = options
        self._inspection: Inspection | None = None
        self._scalars: list[int] = []  # Among the inputs.
        self._programs: dict[str, Programs] = {}
        self._sighted: set[str] = set()

    def run(self, *inputs: Any) -> tuple[Any, ...] | None:
        # Hooks must see the tensors that eager saves.
        replays = self.obstacle or _native.has_saved_tensor_hooks() or _native.are_kernels_watched()
        program = None if replays else self._program_for(inputs)
        self.last_backend = "replay"
        if program is None:
            return self._replay.run(*inputs)
        try:
            outputs = program.run(inputs, self._give_up)
        except Exception as error:
            _signals.pass_on(error)
            fault = _text_of(error)
        else:
            self.last_backend = "paddle"
            counters.paddle_ops += self.op_count
            return outputs
        replayed = self._replay.run(*inputs)
        if replayed is not None:  # So the data was not at fault.
            self._give_up(fault)
        return replayed

    def _give_up(self, fault: str) -> None:
        self._decline(f"Paddle's executor failed: {_cause_in(fault)}")
        plans.report_fault(self.obstacle)

    def _program_for(self, inputs: tuple[Any, ...]) -> Programs | None:
        inspection = self._inspection or self._inspect()
        if inspection is None:
            return None
        key = repr([inputs[index] for index in self._scalars])  # Unlike ==, it tells -0.0 from 0.0.
        if key in self._programs or len(self._programs) >= _MOST_COMPILATIONS:
            return self._programs.get(key)
        # Numbers that change on every call would use up the compilations, and gain nothing.
        if self._scalars and key not in self._sighted:
            if len(self._sighted) < _MOST_SIGHTINGS:
                self._sighted.add(key)
            return None
        if program := self._compile(inspection, inputs):
            self._programs[key] = program
        return program

    def _inspect(self) -> Inspection | None:
        if self.op_count < (least := _settings.min_graph_size()):
            self._decline(f"it has fewer than {least} ops (SOTD_MIN_GRAPH_SIZE)")
            return None
        try:
            inspection = inspect_graph(self._digest)
        except _daemon.DaemonError as error:
            if _settings.strict():
                raise
            self._decline(str(error))
            _daemon.errors.warn_once("daemon", f"{error}. A graph stays on replay.")
            return None
        if inspection.static_obstacle:
            self._decline(inspection.static_obstacle)
            return None
        if any(op.has_backward for op in inspection.ops) and not host.target().has_autograd_shim:
            self._decline("it needs gradients, and the autograd shim is not loaded")
            return None
        self._scalars = [each.value for each in inspection.inputs if not each.HasField("meta")]
        self._inspection = inspection
        return inspection

    def _compile(self, inspection: Inspection, inputs: tuple[Any, ...]) -> Programs | None:
        try:
            with (
                activity.waiting_for(f"Paddle to compile {counted(self.op_count, 'op')}"),
                activity.compiling(self._digest),
            ):
                return Programs(inspection, inputs, self._options)
        except Exception as error:
            _signals.pass_on(error)
            self._decline(f"Paddle's static mode cannot build it: {_cause_in(_text_of(error))}")
            return None

    def _decline(self, obstacle: str) -> None:
        self.obstacle = obstacle
        self._programs.clear()
        log.info(f"graph {graph_id(self._digest)} stays on replay: {obstacle}")


def _text_of(error: Exception) -> str:
    return str(error).strip() or type(error).__name__


def _cause_in(text: str) -> str:
    """Its first line, past the banners and the Python stack that Paddle's executor puts first."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return next((line for line in lines if re.match(r"\w+Error: ", line)), lines[0])[:300]
