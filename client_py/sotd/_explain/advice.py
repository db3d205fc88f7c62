"""The changes that would gain most, each at a line of the user's."""

from __future__ import annotations

import linecache
from collections import Counter
from collections.abc import Iterator, Mapping

from sotd._explain import wording
from sotd._explain.findings import Advice, Findings, Function, Graph
from sotd._explain.sampling import Place, Samples
from sotd._telemetry.text import counted

_MOST = 3
_LEAST_SHARE = 0.01  # Of the wall time.
_WHEN_REFUSED = (
    "Write them with ops that compile, which the manual's page on Paddle's ops lists."
    " If too little is around them, capture a larger function."
)
_WHEN_NOT_COMPILED = 'Pass `backend="native"`. If that compiles nothing either, run `sotd doctor`.'
_WHEN_CACHED = (
    "Nothing, if you run it again: the daemon has it now."
    " For other machines, see `sotd cache export`."
)


def best_of(report: Findings, samples: Samples) -> list[Advice]:
    found = [*_on_breaks(report), *_on_lines(samples.lines), *_on_backwards(samples.backwards)]
    for function in report.functions:
        graphs = [graph for graph in report.graphs if graph.function == function.name]
        found += _on_function(function, graphs, report)
    found.sort(key=lambda each: -each.seconds)
    return [each for each in found if each.seconds >= _LEAST_SHARE * report.wall_seconds][:_MOST]


def _advice(seconds: float, place: Place, cause: str, change: str) -> Advice:
    return Advice(seconds, *place, linecache.getline(*place).strip(), cause, change)


def _on_breaks(report: Findings) -> Iterator[Advice]:
    for each in report.breaks:
        yield _advice(each.seconds, (each.file, each.line), wording.break_facts(each), each.hint)


def _on_lines(outside: Mapping[Place, float]) -> Iterator[Advice]:
    change = (
        "If it computes with tensors, put it in a function under `to_static`."
        " If it loads data, leave that to the workers of a `DataLoader`."
    )
    for place, seconds in outside.items():
        advice = _advice(seconds, place, "it runs outside all captured calls", change)
        if not advice.source.startswith(("import ", "from ")):
            yield advice


def _on_backwards(lines: Mapping[Place, float]) -> Iterator[Advice]:
    cause = "Paddle differentiates the ops that were not compiled"
    for place, seconds in lines.items():
        yield _advice(seconds, place, cause, "Put more of the forward pass under `to_static`.")


def _on_function(function: Function, graphs: list[Graph], report: Findings) -> Iterator[Advice]:
    place, name = (function.users_file, function.users_line), function.name
    if on_paddle := [graph for graph in graphs if graph.parts.paddle and _is_uncompiled(graph)]:
        worst = max(on_paddle, key=lambda graph: graph.parts.paddle)
        refusals = wording.refusals(worst)
        why = "; ".join(refusals[:2]) or worst.note or f"it is on {worst.backend}"
        count = counted(sum(graph.size - graph.native_ops for graph in on_paddle), "op")
        yield _advice(
            sum(graph.parts.paddle for graph in on_paddle),
            place,
            f"{name} leaves {count} to Paddle ({why})",
            _WHEN_REFUSED if refusals else _WHEN_NOT_COMPILED,
        )
    first_run = function.waited_seconds
    if forward := sum(graph.parts.compiling for graph in graphs):
        # The report's part also has their backwards, which are known only as a sum.
        share = forward / sum(graph.parts.compiling for graph in report.graphs)
        first_run += share * report.parts.compiling
    guards = Counter(each.guard for each in report.retranslations if each.function == name)
    if guards.total() > 2:
        guard = guards.most_common(1)[0][0]
        cause = f"{name} is translated {guards.total()} more times, mostly since {guard} changes"
        yield _advice(first_run, place, cause, "Keep that the same, or pass it as a tensor.")
    elif function.translations or function.compilations:
        yield _advice(first_run, place, f"{name} was new to the daemon", _WHEN_CACHED)


def _is_uncompiled(graph: Graph) -> bool:
    return graph.backend != "native" or any(op.refusal for op in graph.ops)
