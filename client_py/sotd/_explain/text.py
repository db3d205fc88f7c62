"""The report for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from sotd._explain import wording
from sotd._explain.findings import Break, Findings, Graph
from sotd._telemetry.text import duration, printable

_MOST_INPUTS = 6  # Of a graph, beside those that another made.


def render(report: Findings) -> str:
    return "\n".join(map(printable, _lines(report)))


def _lines(report: Findings) -> Iterator[str]:
    if report.wall_seconds:
        yield from _verdict(report)
    yield wording.summary(report)
    if report.functions:
        yield ""
        yield from _table([wording.FUNCTION_COLUMNS, *map(wording.function_row, report.functions)])
    if report.unmarked:
        yield from ("", "Unmarked calls")
    for verdict, count in Counter(report.unmarked).items():
        yield f"  {verdict}{f' ({count} times)' if count > 1 else ''}"
    for graph in wording.by_cost(report.graphs):
        yield from ("", *_graph(graph))
    for found in sorted(report.breaks, key=lambda each: -each.seconds):
        yield from ("", *_break(found))
    if report.retranslations:
        yield from ("", "Retranslations")
    for again in report.retranslations:
        yield f"  {wording.retranslated(again)}: {again.guard} was {again.old}, and is {again.new}"


def _verdict(report: Findings) -> Iterator[str]:
    yield wording.verdict(report)
    yield from _table([(f"  {name}", *figures) for _, name, *figures in wording.part_rows(report)])
    if report.advice:
        yield from ("", "What would gain most")
    for number, each in enumerate(report.advice, 1):
        yield f"  {number}. Up to {duration(each.seconds)} at {wording.place(each)}: {each.cause}"
        if each.source:
            yield f"         {each.source}"
        yield f"     {each.change}"
    yield ""


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])


def _graph(graph: Graph) -> Iterator[str]:
    yield f"Graph {graph.id} of {graph.function}: {wording.graph_facts(graph)}"
    if graph.note:
        yield f"  note: {graph.note}"
    yield from (f"  not compiled: {line}" for line in wording.refusals(graph))
    yield f"  {wording.input_counts(graph)}"
    # Parameters come last, since their shapes tell the least.
    others = sorted((x for x in graph.inputs if not x.from_graph), key=lambda x: x.name.count("."))
    for each in graph.inputs:
        if each.from_graph:
            yield f"    {each.name}: {each.type}, from graph {each.from_graph}"
    for each in others[:_MOST_INPUTS]:
        yield f"    {each.name}: {each.type}"
    if len(others) > _MOST_INPUTS:
        yield f"    and {len(others) - _MOST_INPUTS} more"


def _break(found: Break) -> Iterator[str]:
    yield f"{found.file}:{found.line}: {wording.break_facts(found)}"
    if found.source:
        yield f"    {found.source}"
    if len(found.stack) > 1:
        yield f"  reached through: {' > '.join(frame.partition(' ')[0] for frame in found.stack)}"
    for function in found.interpreted:
        yield f"  ran eagerly: {function}"
    if found.hint:
        yield f"  hint: {found.hint}"
