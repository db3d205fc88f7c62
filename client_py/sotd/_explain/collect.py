"""From a recording, and what the daemon says of its graphs, to a report."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import os
from collections.abc import Iterable, Sequence
from types import CodeType
from typing import Any

from sotd import _daemon
from sotd._backends import graphs
from sotd._backends.checking import CheckedGraph
from sotd._backends.inspection import inspect_graph
from sotd._capture import entries, variant_table
from sotd._capture.records import observation, places
from sotd._capture.records.history import bytecode_of
from sotd._capture.variant import Variant
from sotd._explain import advice, findings, reports
from sotd._explain.sampling import Samples
from sotd._runtime import queries
from sotd._telemetry import times
from sotd._telemetry.counting import counters
from sotd._telemetry.text import graph_id
from sotd.v1.inspection_pb2 import Inspection

_FunctionKey = tuple[str, str, int]  # Its name, file and line.
_Known = Sequence[tuple[entries.Entry, Variant]]  # With their entries, oldest first.
_IN_BFLOAT16 = "its products round their operands to bfloat16"
_NO_BFLOAT16 = (
    "bfloat16 was asked for, but this CPU has no instructions for it, so it is in float32"
)


def from_counters() -> observation.Recording:
    """What is known of the live functions, though nobody has looked on."""
    recording = observation.Recording(is_of_calls=False)
    tables = [(table, _known(table.variants)) for table in variant_table.tables()]
    used = [(table, known) for table, known in tables if known]
    for table, known in sorted(used, key=lambda pair: pair[1][0][1].history.number):
        runs = recording.of(table)
        runs.fallbacks = table.fallbacks
        for entry, variant in known:
            recording.runs[variant] = variant.runs
            runs.calls += variant.runs if isinstance(entry, entries.Call) else 0
            if variant.graph is not None:
                new = observation.GraphRuns(variant, backend=observation.backend_of(variant.graph))
                recording.graphs.setdefault(variant.graph_digest, new).count += variant.runs
    for graph in recording.graphs.values():
        parts = observation.parts_of(graph.variant)
        graph.seconds = parts.total() - parts.backward
    return recording


def report_of(
    recording: observation.Recording,
    timeline: list[times.Parts],
    samples: Samples,
) -> reports.Report:
    parts = times.added(timeline)
    whole = reports.Report(wall_seconds=parts.total(), parts=parts, timeline=timeline)
    functions: dict[_FunctionKey, findings.Function] = {}
    owners: dict[bytes, findings.Function] = {}  # Of each graph, the first function to have it.
    codes: list[CodeType] = []
    for runs in list(recording.functions.values()):
        code = runs.code
        key = (runs.name, code.co_filename, code.co_firstlineno) if code else (runs.name, "", 0)
        if key not in functions:
            functions[key] = findings.Function(_distinct_name(key, functions), *key[1:])
        function = functions[key]
        function.calls += runs.calls
        function.fallbacks += runs.fallbacks
        codes += filter(None, [code])
        known = _known(runs.variants)
        if known and not function.users_file:
            is_users = code is not None and places.is_users(code)
            place = key[1:] if is_users else known[0][1].history.caller
            function.users_file, function.users_line = place
        for entry, variant in known:
            if variant.history.number > recording.first_variant:
                function.waited_seconds += variant.history.all_seconds
            _add_variant(function, entry, variant, known, recording.runs[variant])
            if variant.graph is not None:
                owners.setdefault(variant.graph_digest, function)
            if mismatch := variant.history.mismatch:
                again = findings.Retranslation(
                    function.name,
                    function.variants[-1].starts,
                    mismatch.guard,
                    mismatch.old,
                    mismatch.new,
                )
                whole.retranslations.append(again)
            if variant.interruption and not variant.interruption.is_warm_up:
                whole.add_break(_break(variant, recording))
                codes += (code for code, _ in variant.frames)
    for digest, function in owners.items():
        function.compilations += len(seconds := counters.compilations.get(digest, []))
        function.compilation_seconds += sum(seconds)
    whole.functions = list(functions.values())
    for digest, graph_runs in list(recording.graphs.items()):
        if graph_runs.count:
            whole.graphs.append(_graph(graph_runs, owners[digest].name if digest in owners else ""))
    whole.sources = _sources(codes)
    whole.advice = advice.best_of(whole, samples)
    return whole


def _distinct_name(key: _FunctionKey, earlier: Iterable[_FunctionKey]) -> str:
    """Graphs and retranslations refer to their function by it."""
    name, file, line = key
    is_taken = any(name == other[0] for other in earlier)
    return f"{name} ({os.path.basename(file)}:{line})" if is_taken else name


def _known(variants: dict[Any, list[Any]]) -> _Known:
    pairs = [
        (entries.parse(key), variant) for key, each in list(variants.items()) for variant in each
    ]
    return sorted(pairs, key=lambda pair: pair[1].history.number)


def _add_variant(
    function: findings.Function, entry: entries.Entry, variant: Variant, known: _Known, runs: int
) -> None:
    history, message = variant.history, variant.message
    function.cache_hits += history.was_cached
    function.translations += bool(variant.digest) and not history.was_cached
    function.translation_seconds += history.seconds
    described = findings.Variant(
        starts=_start_of(entry, known),
        graph=graph_id(message.graph_digest),
        ends=_place_of(variant) or ("return" if variant.script else "the interpreter"),
        runs=runs,
        guards=len(message.guards.reads),
        was_cached=history.was_cached,
        seconds=history.seconds,
        bytecode=bytecode_of(variant),
    )
    function.variants.append(described)


def _start_of(entry: entries.Entry, known: _Known) -> str:
    if isinstance(entry, entries.Call):
        return "call"
    for _, variant in known:
        if entry.points[-1] in variant.resume_points:
            return _place_of(variant)
    return "a break"


def _place_of(variant: Variant) -> str:
    stop = variant.interruption
    return f"{stop.code} at {stop.file.rpartition('/')[2]}:{stop.line}" if stop else ""


def _break(variant: Variant, recording: observation.Recording) -> findings.Break:
    stop = variant.interruption
    assert stop is not None
    interpreted = recording.interpreted.get(variant, {})
    return findings.Break(
        code=stop.code,
        detail=stop.detail,
        hint=stop.hint,
        file=stop.file,
        line=stop.line,
        source=linecache.getline(stop.file, stop.line).strip(),
        expression=_expression_at(variant),
        falls_back=stop.falls_back,
        runs=recording.runs[variant],
        seconds=variant.break_seconds * recording.runs[variant] / max(variant.runs, 1),
        stack=[_frame(code, line) for code, line in variant.frames],
        interpreted=[_frame(code, code.co_firstlineno) for code in interpreted],
    )


def _expression_at(variant: Variant) -> str:
    stop = variant.interruption
    assert stop is not None
    frames = zip(variant.frames, variant.message.interruption.frames, strict=False)
    text = linecache.getline(stop.file, stop.line).encode(errors="replace")
    found = [
        text[frame.column : frame.end_column].decode(errors="replace")
        for (code, line), frame in frames
        if (code.co_filename, line) == (stop.file, stop.line)
    ]
    return found[-1] if found else ""


def _frame(code: CodeType, line: int) -> str:
    return f"{code.co_name} ({code.co_filename}:{line})"


def _graph(runs: observation.GraphRuns, function: str) -> findings.Graph:
    variant: Any = runs.variant
    digest = variant.graph_digest
    note = getattr(variant.graph, "obstacle", "")
    graph = variant.graph.graph if isinstance(variant.graph, CheckedGraph) else variant.graph
    if variant.precision == "bfloat16" and runs.backend == "native":
        note = _IN_BFLOAT16 if graphs.rounds_products(graph) else _NO_BFLOAT16
    try:
        inspection = inspect_graph(digest, graphs.backend_asked_for(graph), variant.precision)
    except _daemon.DaemonError as error:
        inspection, note = Inspection(), f"its ops cannot be shown: {error}"
    types = runs.input_types or [each.type or "number" for each in inspection.inputs]
    names = variant.history.input_names or [f"%{index}" for index in range(len(types))]
    sources = {index: graph_id(source) for index, (source, _) in runs.sources.items()}
    return findings.Graph(
        id=graph_id(digest),
        function=function,
        size=variant.graph.op_count,
        native_ops=variant.graph.native_op_count,
        backend=runs.backend,
        note=note,
        runs=runs.count,
        seconds=runs.seconds,
        best_seconds=runs.best_seconds if runs.best_seconds <= runs.seconds else 0,
        parts=observation.parts_of(variant) - runs.before,
        inputs=[
            findings.Input(name, kind, sources.get(index, ""))
            for index, (name, kind) in enumerate(zip(names, types, strict=False))
        ],
        new_inputs=runs.new_inputs,
        ops=list(map(_op, inspection.ops)),
        outputs=[output.value for output in inspection.outputs],
        sir=inspection.text,
        kernels=inspection.kernels if runs.backend == "native" else "",
    )


def _op(op: Inspection.Op) -> findings.Op:
    results = [result.value for result in op.results]
    kind = op.results[0].type if results else ""
    return findings.Op(op.name, list(op.reads), results, kind, op.refusal)


def _sources(codes: Iterable[CodeType]) -> list[findings.Source]:
    """Of the user's functions. One that lies inside another is shown there."""
    found: dict[tuple[str, int], list[str]] = {}
    for code in codes:
        with contextlib.suppress(Exception):  # The file may have changed in any way.
            if not queries.library_file(code):
                lines, first = inspect.getsourcelines(code)
                found[code.co_filename, max(first, 1)] = [line.rstrip("\n") for line in lines]
    sources: list[findings.Source] = []
    for (file, first), lines in sorted(found.items()):
        last = sources[-1] if sources else None
        if last is None or last.file != file or first >= last.first_line + len(last.lines):
            sources.append(findings.Source(file, first, lines, "-packages" in file))
    return sources
