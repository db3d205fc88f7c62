"""The head of the page: where the time went, and what would gain most."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from sotd._explain import wording
from sotd._explain.findings import Advice, Findings
from sotd._explain.markup import tag, with_code
from sotd._telemetry.text import duration
from sotd._telemetry.times import Parts


def sections(report: Findings) -> dict[str, list[Element]]:
    if not report.wall_seconds:
        return {}
    rows = [
        tag(
            "tr", tag("td", tag(f"span.key {field}"), name), *(tag("td.figure", x) for x in figures)
        )
        for field, name, *figures in wording.part_rows(report)
    ]
    axis = tag("div.axis", tag("span", "0"), tag("span", duration(report.wall_seconds)))
    timeline = tag("div.timeline", _timeline(report.timeline, report.wall_seconds), axis)
    advice = [tag("ol.card", *map(_advice, report.advice))] if report.advice else []
    return {
        wording.verdict(report): [tag("div.card verdict", tag("table", *rows), timeline)],
        "What would gain most": advice,
    }


def _timeline(periods: Sequence[Parts], wall: float) -> Element:
    """A column for each period, as wide as it is long, with its parts stacked from below."""
    svg = tag("svg", viewBox="0 0 1 1", preserveAspectRatio="none", role="img")
    svg.set("aria-label", "The parts of the time, from the start to the end")
    left = 0.0
    for period in periods:
        length, top = period.total(), 1.0
        for field, seconds in vars(period).items():
            if seconds > 0:
                top -= seconds / length
                box = {"x": left, "y": top, "width": length / wall, "height": seconds / length}
                label = f"{wording.PART_NAMES[field]}, at {duration(left * wall)}"
                sides = {name: f"{value:.5f}" for name, value in box.items()}
                svg.append(tag(f"rect.{field}", tag("title", label), **sides))
        left += length / wall
    return svg


def _advice(advice: Advice) -> Element:
    head = tag("strong", f"Up to {duration(advice.seconds)}"), f" at {wording.place(advice)}: "
    source = [tag("pre", advice.source)] if advice.source else []
    change = tag("p", *with_code(advice.change))
    return tag("li", *head, *with_code(advice.cause), *source, change)
