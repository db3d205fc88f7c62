"""Decides which strings leave the worker, since any of them may be a secret."""

from __future__ import annotations

import collections
import hashlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from sotd._answers.pages import Pages, Runs

LONGEST_GUESS = 200
_PATIENCE = 32  # So many strings of a series are asked for singly, before any goes unasked.


def is_string(value: Any) -> bool:
    return type(value) is str or type(value) is bytes


class Strings:
    """A string or bytes object goes without its text, until that is asked for or is public.

    A text is public once the daemon has it anyway: as a name or literal in code, or from an earlier
    answer. `send` adds an object's text to the next answer.
    """

    def __init__(self, send: Callable[[Any], object]) -> None:
        self._send = send
        self._public: set[str] = set()
        self._withheld: set[int] = set()
        self._withheld_by_text: dict[str, list[str]] = collections.defaultdict(list)
        self._attributes = Pages(patience=_PATIENCE)
        self._items = Runs(patience=_PATIENCE)

    def meet(self, string: str | bytes) -> None:
        """For each one that gets a handle."""
        if type(string) is str and len(string) <= LONGEST_GUESS:
            if string in self._public:
                self._send(string)
                return
            self._withheld_by_text[string].append(string)
        self._withheld.add(id(string))

    def is_public(self, value: Any) -> bool:
        return type(value) is str and value in self._public

    def note_attribute(self, name: str, value: Any) -> None:
        """Code that reads this attribute of many objects gets it of others too."""
        if id(value) in self._withheld:
            self._attributes.add(name, value)

    def note_item(self, column: Hashable, value: Any) -> None:
        """In order. A column is the values of a large container, or one field of its rows."""
        if id(value) in self._withheld:
            self._items.add(column, value)

    def publish(self, texts: Iterable[str]) -> None:
        fresh = [text for text in texts if text not in self._public]
        self._public.update(fresh)
        for text in fresh:
            for string in self._withheld_by_text.pop(text, ()):
                self.disclose(string)

    def disclose(self, value: Any) -> None:
        """Anything but a withheld string is left as it is."""
        if id(value) not in self._withheld:
            return
        self._withheld.remove(id(value))
        self._attributes.discard(value)
        self._items.discard(value)
        self._send(value)
        if type(value) is str:
            self.publish([value])

    def answer(self, string: str | bytes) -> None:
        for each in string, *self._attributes.after(string), *self._items.after(string):
            self.disclose(each)

    def digests_of(self, keys: tuple[Any, ...]) -> list[int]:
        """By which the daemon can look up a key that it has, and learn no other."""
        if self._withheld.isdisjoint(map(id, keys)):
            return []
        return [_digest_of(key) if id(key) in self._withheld else 0 for key in keys]


def _digest_of(key: str | bytes) -> int:
    data = b"s" + key.encode("utf-8", "surrogatepass") if isinstance(key, str) else b"b" + key
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little")
