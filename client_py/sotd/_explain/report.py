"""The report as plain data. Its JSON has the same names."""

from __future__ import annotations

import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Variant:
    starts: str  # "call", or after which break.
    graph: str  # Its id, or "".
    ends: str  # "return", or at which break.
    runs: int
    guards: int
    was_cached: bool
    seconds: float  # That a call waited for it.
    bytecode: str


@dataclass
class Function:
    name: str
    file: str
    line: int
    calls: int = 0
    fallbacks: int = 0
    translations: int = 0
    cache_hits: int = 0  # Variants that the daemon had.
    translation_seconds: float = 0  # For both.
    compilations: int = 0
    compilation_seconds: float = 0
    variants: list[Variant] = field(default_factory=list)


@dataclass
class Input:
    name: str
    type: str
    from_graph: str  # The id of the graph that made it, or "".


@dataclass
class Op:
    name: str
    operands: list[int]  # Values. The graph's inputs are the first.
    results: list[int]
    type: str


@dataclass
class Graph:
    id: str
    function: str
    size: int  # In ops.
    native_ops: int
    backend: str
    note: str  # Why it is on replay, or why `ops`, `sir` and `kernels` are empty.
    runs: int
    seconds: float  # Of all runs, forward only.
    best_seconds: float
    inputs: list[Input]
    new_inputs: int  # Tensors that no graph made, and no earlier graph of the call took.
    ops: list[Op]
    outputs: list[int]
    sir: str
    kernels: str


@dataclass
class Break:
    code: str
    detail: str
    hint: str
    file: str
    line: int
    source: str
    falls_back: bool
    runs: int
    stack: list[str]  # Outermost first.
    interpreted: list[str]  # The user's functions that ran eagerly there.


@dataclass
class Retranslation:
    function: str
    starts: str  # As in Variant.
    guard: str
    old: str
    new: str


@dataclass
class Source:
    file: str
    first_line: int
    lines: list[str]


@dataclass
class Report:
    functions: list[Function] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)  # In the order of their first runs.
    breaks: list[Break] = field(default_factory=list)
    retranslations: list[Retranslation] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.result: Any = None  # Of the latest call. It is not in the JSON.

    def __repr__(self) -> str:
        from sotd._explain import text

        return text.render(self)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1)

    def to_html(self) -> str:
        """One page, which loads nothing and runs no script."""
        from sotd._explain import page

        return page.render(self)

    def add_break(self, new: Break) -> None:
        for old in self.breaks:
            if (old.file, old.line, old.code, old.detail) == (
                new.file,
                new.line,
                new.code,
                new.detail,
            ):
                old.runs += new.runs
                old.interpreted = list(dict.fromkeys(old.interpreted + new.interpreted))
                return
        self.breaks.append(new)


def from_json(text: str) -> Report:
    report: Report = _rebuild(Report, json.loads(text))
    return report


def _rebuild(kind: Any, data: Any) -> Any:
    if isinstance(data, list):
        return [_rebuild(typing.get_args(kind)[0], item) for item in data]
    if isinstance(data, dict):
        kinds = typing.get_type_hints(kind)
        return kind(**{name: _rebuild(kinds[name], value) for name, value in data.items()})
    return data


def merge(reports: Mapping[str, Report]) -> Report:
    """From those of several processes, by their labels. Graphs and breaks are added up."""
    whole, graphs = Report(), dict[str, Graph]()
    for label, report in reports.items():
        suffix = f" ({label})" if len(reports) > 1 else ""
        for function in report.functions:
            whole.functions.append(dataclasses.replace(function, name=function.name + suffix))
        for each in report.retranslations:
            whole.retranslations.append(dataclasses.replace(each, function=each.function + suffix))
        for graph in report.graphs:
            if (first := graphs.setdefault(graph.id, graph)) is not graph:
                first.runs += graph.runs
                first.seconds += graph.seconds
                first.best_seconds = min(first.best_seconds, graph.best_seconds)
        for found in report.breaks:
            whole.add_break(found)
        whole.sources += [source for source in report.sources if source not in whole.sources]
    whole.graphs = list(graphs.values())
    return whole
