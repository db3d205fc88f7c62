"""The phrases that the text and the page share."""

from __future__ import annotations

from collections import Counter

from sotd._explain.findings import Break, Findings, Function, Graph, Retranslation
from sotd._telemetry.text import counted, duration

FUNCTION_COLUMNS = (
    "Function",
    "Calls",
    "Translated",
    "From cache",
    "Waited",
    "Compiled",
    "Fallbacks",
)


def summary(report: Findings) -> str:
    if not report.functions:
        return "No captured function was called."
    counts = (
        counted(len(report.graphs), "graph"),
        counted(sum(not each.falls_back for each in report.breaks), "break"),
        counted(sum(function.fallbacks for function in report.functions), "fallback"),
        counted(len(report.retranslations), "retranslation"),
    )
    calls = counted(sum(function.calls for function in report.functions), "call")
    return f"{calls}: {', '.join(counts)}"


def function_row(function: Function) -> tuple[str, ...]:
    compiled = f" in {duration(function.compilation_seconds)}" if function.compilations else ""
    return (
        function.name,
        *map(str, (function.calls, function.translations, function.cache_hits)),
        duration(function.translation_seconds),
        f"{function.compilations}{compiled}",
        str(function.fallbacks),
    )


def graph_facts(graph: Graph) -> str:
    compiled = f" ({graph.native_ops} compiled)" if graph.backend == "native" else ""
    runs = f"{counted(graph.runs, 'forward run')} in {duration(graph.seconds)}"
    best = f", best {duration(graph.best_seconds)}" if graph.runs > 1 else ""
    return f"{counted(graph.size, 'op')} on {graph.backend}{compiled}, {runs}{best}"


def refusals(graph: Graph) -> list[str]:
    """A line for each kind of op that is not compiled, the commonest first."""
    counts = Counter((op.name, op.refusal) for op in graph.ops if op.refusal)
    return [
        f"{name}{f' ({count} times)' if count > 1 else ''}: {why}"
        for (name, why), count in counts.most_common()
    ]


def retranslated(again: Retranslation) -> str:
    return again.function if again.starts == "call" else f"{again.function}, after {again.starts}"


def input_counts(graph: Graph) -> str:
    return f"{counted(len(graph.inputs), 'input')}, {graph.new_inputs} new"


def break_facts(found: Break) -> str:
    detail = f": {found.detail}" if found.detail else ""
    kind = "falls back" if found.falls_back else "breaks"
    return f"[{found.code}]{detail}; {kind} {counted(found.runs, 'time')}"
