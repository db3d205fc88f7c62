"""Draws a flow of values as `git log --graph` draws commits: a row for each step, in order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from sotd._explain.markup import tag

_ROW = 22
_LANE = 14
_LETTER = 7.6  # At least the width of one, in the page's monospace font.


@dataclass(frozen=True)
class Row:
    title: str
    operands: str
    aside: str
    after: Sequence[int]  # The earlier rows whose results it takes.
    is_marked: bool = False
    link: str = ""
    warning: str = ""


def draw(rows: Sequence[Row]) -> Element:
    lanes = _assign_lanes(rows)
    points = [((lane + 0.7) * _LANE, (index + 0.5) * _ROW) for index, lane in enumerate(lanes)]
    left = (max(lanes, default=0) + 1.7) * _LANE
    longest = max((len(r.title + r.operands + r.aside + r.warning) + 5 for r in rows), default=0)
    svg = tag("svg", width=round(left + longest * _LETTER), height=len(rows) * _ROW, role="img")
    for row, (x, y) in zip(rows, points, strict=True):
        for from_x, from_y in (points[source] for source in row.after):
            bend = y - _ROW / 2
            curve = f"C{from_x:g} {bend:g} {x:g} {bend:g} {x:g} {y:g}"
            svg.append(tag("path", d=f"M{from_x:g} {from_y:g}V{y - _ROW:g}{curve}"))
    for row, (x, y) in zip(rows, points, strict=True):
        svg.append(tag("circle.marked" if row.is_marked else "circle", cx=f"{x:g}", cy=y, r=4))
        parts = tag("tspan.title", row.title), row.operands, tag("tspan.aside", row.aside, dx=14)
        label = tag("text", *parts, x=f"{left:g}", y=y + 4)
        if row.warning:
            label.append(tag("tspan.warning", row.warning, dx=14))
        svg.append(tag("a", label, href=row.link) if row.link else label)
    return tag("div.scroll", svg)


def _assign_lanes(rows: Sequence[Row]) -> list[int]:
    """A row keeps its lane until the last row that takes from it."""
    last_use = {source: index for index, row in enumerate(rows) for source in row.after}
    busy_until: dict[int, int] = {}
    lanes: list[int] = []
    for index, row in enumerate(rows):
        choices = itertools.chain(sorted(lanes[source] for source in row.after), itertools.count())
        lane = next(lane for lane in choices if busy_until.get(lane, 0) <= index)
        busy_until[lane] = last_use.get(index, index)
        lanes.append(lane)
    return lanes
