"""The report that users hold: findings that can be printed, saved and merged."""

from __future__ import annotations

import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sotd._explain import markup, page, text
from sotd._explain.findings import Findings, Graph


@dataclass
class Report(Findings):
    def __post_init__(self) -> None:
        self.result: Any = None  # Of the latest call. It is not in the JSON.

    def __repr__(self) -> str:
        return text.render(self)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1)

    def to_html(self) -> str:
        """One page, which loads nothing and runs no script."""
        return page.render(self)

    def _repr_html_(self) -> str:
        """For a notebook. The frame keeps the page's style to itself."""
        style = "width: 100%; height: 40em; border: 0"
        return markup.fragment(markup.tag("iframe", srcdoc=self.to_html(), sandbox="", style=style))


def from_json(serialized: str) -> Report:
    report: Report = _rebuild(Report, json.loads(serialized))
    return report


def _rebuild(kind: Any, data: Any) -> Any:
    if isinstance(data, list):
        return [_rebuild(typing.get_args(kind)[0], item) for item in data]
    if isinstance(data, dict):
        kinds = typing.get_type_hints(kind)
        return kind(**{name: _rebuild(kinds[name], value) for name, value in data.items()})
    return data


def merge(reports: Mapping[str, Report]) -> Report:
    """From those of several processes, by their labels. Graphs and breaks are added up.

    The verdict is that of the one that ran longest. One that captured nothing, such as a launcher,
    counts only if all are like that.
    """
    reports = {label: each for label, each in reports.items() if each.functions} or reports
    longest = max(reports.values(), key=lambda each: each.wall_seconds, default=Report())
    whole = Report(
        longest.wall_seconds, longest.parts, longest.timeline, longest.advice, longest.why_nothing
    )
    graphs: dict[str, Graph] = {}
    for label, report in reports.items():
        suffix = f" ({label})" if len(reports) > 1 else ""
        for function in report.functions:
            whole.functions.append(dataclasses.replace(function, name=function.name + suffix))
        for each in report.retranslations:
            whole.retranslations.append(dataclasses.replace(each, function=each.function + suffix))
        for verdict in report.unmarked:
            whole.unmarked.append(dataclasses.replace(verdict, name=verdict.name + suffix))
        for graph in report.graphs:
            if (first := graphs.setdefault(graph.id, graph)) is not graph:
                first.runs += graph.runs
                first.seconds += graph.seconds
                first.parts += graph.parts
                first.best_seconds = min(first.best_seconds, graph.best_seconds)
        for found in report.breaks:
            whole.add_break(found)
        whole.sources += [source for source in report.sources if source not in whole.sources]
    whole.graphs = list(graphs.values())
    return whole
