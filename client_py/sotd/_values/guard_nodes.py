"""Finds its way about a `Guards` message, which packs its nodes into flat lists."""

from __future__ import annotations

import itertools
from typing import Any

from sotd._values import constants
from sotd.v1.facts_pb2 import Guards


class GuardNodes:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._starts = [0, *itertools.accumulate(guards.operand_counts)]
        self.reads, self.tests, self.expected = guards.reads, guards.tests, guards.expected

    def operands(self, node: int) -> list[int]:
        return list(self._guards.operands[self._starts[node] : self._starts[node + 1]])

    def key(self, node: int) -> Any:
        return constants.decode(self._guards.constants[self._guards.keys[node]])

    def expected_constant(self, node: int) -> Any:
        return constants.decode(self._guards.constants[self.expected[node]])
