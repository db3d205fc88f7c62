"""The report as one HTML page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from xml.etree.ElementTree import Element

from sotd._explain import drawing, markup, verdict, wording
from sotd._explain.findings import Break, Findings, Function, Graph, Source
from sotd._explain.markup import tag, with_code
from sotd._telemetry.text import counted, duration

_STYLE = Path(__file__).with_name("page.css")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OPEN_DRAWING = 40  # A graph of more ops starts folded.

_Cell = Element | str


def render(report: Findings) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "sotd explain"),
        tag("style", _STYLE.read_text()),
    )
    body = tag("body", tag("h1", "sotd explain"), tag("p.summary", wording.summary(report)))
    retranslations = [
        (wording.retranslated(r), tag("code", r.guard), r.old, r.new) for r in report.retranslations
    ]
    sections = {
        **verdict.sections(report),
        "Functions": _table(wording.FUNCTION_COLUMNS, map(wording.function_row, report.functions)),
        "Unmarked calls": _table(("Call", "Outcome", "Reason"), map(astuple, report.unmarked)),
        "Source": list(_annotated_sources(report)),
        "Retranslations": _table(("Function", "Guard that failed", "Was", "Is"), retranslations),
        "Graphs": [*_flow(report.graphs), *map(_graph, wording.by_cost(report.graphs))],
        "Variants": [_variants(function, report) for function in report.functions],
    }
    body.extend(
        tag("section", tag("h2", name), *parts) for name, parts in sections.items() if parts
    )
    return markup.document(tag("html", head, body, lang="en"))


def _table(columns: Sequence[str], rows: Iterable[Sequence[_Cell]]) -> list[Element]:
    """Nothing, if there are no rows."""
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    header = tag("tr", *(tag("th", column) for column in columns))
    return [tag("div.scroll", tag("table", header, *lines))] if lines else []


def _folded(title: str, *contents: Element, is_open: bool = False) -> Element:
    return tag("details", tag("summary", title), *contents, **({"open": ""} if is_open else {}))


def _link(graph: str, report_graphs: Sequence[Graph]) -> _Cell:
    is_shown = any(each.id == graph for each in report_graphs)
    return tag("a", graph, href=f"#graph-{graph}") if is_shown else graph


def _annotated_sources(report: Findings) -> Iterator[Element]:
    unplaced = list(report.breaks)
    for source in report.sources:
        lines = list(_annotated(source, unplaced, report))
        if source.is_installed:
            yield tag("div.card", _folded(f"{source.file}:{source.first_line}", *lines))
        else:
            yield tag("div.card", tag("h3", source.file), *lines)
    for found in unplaced:
        yield tag("div.card", tag("h3", f"{found.file}:{found.line}"), _break(found))


def _annotated(source: Source, unplaced: list[Break], report: Findings) -> Iterator[Element]:
    """Takes the breaks that it shows out of `unplaced`."""
    for number, text in enumerate(source.lines, source.first_line):
        place = source.file, number
        here = [found for found in unplaced if (found.file, found.line) == place]
        unplaced[:] = [found for found in unplaced if found not in here]
        yield tag("div.line broken" if here else "div.line", tag("span", str(number)), text)
        functions = [each for each in report.functions if (each.file, each.line) == place]
        if graphs := dict.fromkeys(v.graph for f in functions for v in f.variants if v.graph):
            links = (part for graph in graphs for part in (" ", _link(graph, report.graphs)))
            yield tag("div.note", f"Captured as {counted(len(graphs), 'graph')}:", *links)
        yield from map(_break, here)


def _break(found: Break) -> Element:
    facts = tag("strong", *with_code(wording.break_facts(found)))
    note = tag("div.note broken", facts, tag("div", *with_code(found.hint)))
    note.extend(tag("div", f"Ran eagerly: {function}") for function in found.interpreted)
    if len(found.stack) > 1:
        note.append(_folded("Stack", tag("pre", "\n".join(found.stack))))
    return note


def _flow(graphs: Sequence[Graph]) -> Iterator[Element]:
    rows: list[drawing.Row] = []
    places: dict[str, int] = {}
    for graph in graphs:
        passed = [each for each in graph.inputs if each.from_graph]
        rows.append(
            drawing.Row(
                title=graph.id,
                operands=f" takes {', '.join(each.name for each in passed)}" if passed else "",
                aside=wording.graph_facts(graph),
                after=[places[each.from_graph] for each in passed if each.from_graph in places],
                link=f"#graph-{graph.id}",
            )
        )
        places[graph.id] = len(places)
    if len(rows) > 1:
        yield tag("div.card", tag("h3", "What passes between graphs"), drawing.draw(rows))


def _graph(graph: Graph) -> Element:
    facts = wording.graph_facts(graph) + (f". Note: {graph.note}" if graph.note else "")
    inputs = [(tag("code", each.name), each.type, each.from_graph) for each in graph.inputs]
    card = tag(
        "div.card",
        tag("h3", f"Graph {graph.id} of {graph.function}"),
        tag("p", facts),
        *(tag("p", f"Not compiled: {line}") for line in wording.refusals(graph)),
        _folded(wording.input_counts(graph), *_table(("Input", "Type", "From graph"), inputs)),
        id=f"graph-{graph.id}",
    )
    if graph.ops:
        picture = drawing.draw(list(_op_rows(graph)))
        card.append(_folded("Ops", picture, is_open=len(graph.ops) <= _OPEN_DRAWING))
    listings = {"SIR": graph.sir, "Kernels": graph.kernels}
    card.extend(_folded(title, tag("pre", text)) for title, text in listings.items() if text)
    return card


def _op_rows(graph: Graph) -> Iterator[drawing.Row]:
    """Inputs are named where they are used. Lines for them would hide the rest."""
    makers: dict[int, int] = {}
    for index, op in enumerate(graph.ops):
        names = [graph.inputs[v].name if v < len(graph.inputs) else f"%{v}" for v in op.operands]
        is_output = any(value in graph.outputs for value in op.results)
        result = f"%{op.results[0]}: {op.type}" if op.results else ""
        yield drawing.Row(
            title=op.name,
            operands=f"({', '.join(names)})",
            aside=result + (", an output" if is_output else ""),
            after=[makers[value] for value in op.operands if value in makers],
            is_marked=is_output,
            warning=f"not compiled: {op.refusal}" if op.refusal else "",
        )
        makers.update(dict.fromkeys(op.results, index))


def _variants(function: Function, report: Findings) -> Element:
    rows = [
        (
            variant.starts,
            _link(variant.graph, report.graphs),
            variant.ends,
            *map(str, (variant.runs, variant.guards)),
            f"{'cache' if variant.was_cached else 'translated'}, {duration(variant.seconds)}",
            _folded("Show", tag("pre", variant.bytecode)) if variant.bytecode else "",
        )
        for variant in function.variants
    ]
    columns = "From", "Graph", "To", "Runs", "Guards", "Origin", "Bytecode"
    return tag("div.card", tag("h3", function.name), *_table(columns, rows))
