"""The names that the code of a call mentions, and the namespaces that wait for more of them."""

from __future__ import annotations

import collections
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any

Namespace = dict[str, Any]

_LARGEST_INDEXED = 200  # A larger namespace is quicker to search for each name than to index.


class Mentions:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)
        self._holders: dict[str, list[Namespace]] = collections.defaultdict(list)
        self._large: list[Namespace] = []

    def watch(self, namespace: Namespace, names: list[str]) -> list[str]:
        """Takes a namespace and all its names. Returns those that are mentioned already."""
        if len(names) > _LARGEST_INDEXED:
            self._large.append(namespace)
        else:
            for name in itertools.filterfalse(self.names.__contains__, names):
                self._holders[name].append(namespace)
        return list(filter(self.names.__contains__, names))

    def add(self, names: Iterable[str]) -> Iterator[tuple[Namespace, str]]:
        """Yields each name that is new, with each watched namespace that has it."""
        for name in itertools.filterfalse(self.names.__contains__, names):
            self.names.add(name)
            large = [each for each in self._large if dict.__contains__(each, name)]
            for namespace in *self._holders.pop(name, ()), *large:
                yield namespace, name


def names_in(code: types.CodeType) -> list[str]:
    nested = (c for c in code.co_consts if type(c) is types.CodeType)
    return [*code.co_names, *(name for inner in nested for name in names_in(inner))]
