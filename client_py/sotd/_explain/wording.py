"""The phrases that the text and the page share."""

from __future__ import annotations

from collections import Counter

from sotd._explain.findings import Advice, Break, Findings, Function, Graph, Retranslation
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
PART_NAMES = {
    "forward": "compiled forward",
    "backward": "compiled backward",
    "update": "compiled update",
    "step": "compiled forward and backward in one",
    "paddle": "ops left to Paddle",
    "breaks": "breaks and fallbacks",
    "daemon": "waiting for the daemon",
    "compiling": "on replay while compiling",
    "rest": "the rest of the program",
}


def verdict(report: Findings) -> str:
    parts = report.parts
    compiled = parts.forward + parts.backward + parts.update + parts.step
    return (
        f"{duration(report.wall_seconds)} in all, {share(compiled, report)} of it in compiled code"
    )


def share(seconds: float, report: Findings) -> str:
    return f"{seconds / report.wall_seconds:.0%}"


def part_rows(report: Findings) -> list[tuple[str, str, str, str]]:
    """The field, name, time and share of each part that took any time."""
    return [
        (field, PART_NAMES[field], duration(seconds), share(seconds, report))
        for field, seconds in vars(report.parts).items()
        if seconds > 0
    ]


def place(advice: Advice) -> str:
    return f"{advice.file}:{advice.line}" if advice.file else "the program"


def by_cost(graphs: list[Graph]) -> list[Graph]:
    return sorted(graphs, key=lambda graph: -max(graph.parts.total(), graph.seconds))


def summary(report: Findings) -> str:
    if report.why_nothing:
        return f"No graph was captured, since {report.why_nothing}."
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
    best = f", best {duration(graph.best_seconds)}" if graph.runs > 1 and graph.best_seconds else ""
    backward = f", backward in {duration(graph.parts.backward)}" if graph.parts.backward else ""
    return f"{counted(graph.size, 'op')} on {graph.backend}{compiled}, {runs}{best}{backward}"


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
    new = f", {graph.new_inputs} new" if graph.best_seconds else ""
    return counted(len(graph.inputs), "input") + new


def break_facts(found: Break) -> str:
    detail = f" {found.detail};" if found.detail else ""
    kind = "falls back" if found.falls_back else "breaks"
    what = f"`{found.expression}` " if found.expression else ""
    runs = f"{counted(found.runs, 'time')} in {duration(found.seconds)}"
    return f"[{found.code}]{detail} {what}{kind} {runs}"
