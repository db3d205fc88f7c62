"""Seeded random programs, as trees that can be shrunk."""

import itertools
import random
import re
from typing import NamedTuple

from tests.random_programs import grammar

_PART = re.compile(r"<([a-z]+)((?:[+-][a-z]+)*)>")
_DEPTH = {"f": 8, "h0": 6, "h1": 6, "g0": 6}
_SIMPLE_LEVELS = 2  # The last levels hold no nested block.
_STATEMENTS = {"block", "statement"}


class Node(NamedTuple):
    kind: str
    template: str
    parts: tuple = ()

    def __str__(self):
        parts = iter(self.parts)

        def fill(match):
            line = self.template[: match.start()].rpartition("\n")[2]
            return str(next(parts)).replace("\n", "\n" + " " * (len(line) - len(line.lstrip())))

        return _PART.sub(fill, self.template)


class _Generator:
    def __init__(self, seed, tensors):
        self.random = random.Random(seed)
        self.tensors = tensors
        self.numbers = itertools.count()

    def expand(self, kind, template, context, depth):
        template = template.replace("#", str(next(self.numbers)))
        parts = []
        for part, changes in _PART.findall(template):
            inner = context | set(re.findall(r"\+(\w+)", changes))
            inner -= set(re.findall(r"-(\w+)", changes))
            # Expressions stay small, however much room their statement has.
            room = depth - 1 if part in _STATEMENTS else min(depth - 1, 2)
            parts.append(self.pick(part, inner, max(room, 1) if kind in _STATEMENTS else room))
        return Node(kind, template, tuple(parts))

    def pick(self, kind, context, depth):
        rules = [rule for rule in grammar.RULES[kind] if not rule.needs or rule.needs in context]
        if kind == "statement" and depth <= _SIMPLE_LEVELS:
            rules = [rule for rule in rules if not re.search("<(block|statement)", rule.template)]
        elif kind not in _STATEMENTS and depth <= 0:
            rules = [rule for rule in rules if not _PART.search(rule.template)]
        (rule,) = self.random.choices(rules, [rule.weight for rule in rules])
        template = rule.template if self.tensors else rule.plain or rule.template
        return self.expand(kind, template, context, depth)


def generate(seed, tensors=True):
    """A program that defines `f`, and goes after grammar.PRELUDE."""
    generator = _Generator(seed, tensors)
    names = list(grammar.FUNCTIONS)
    functions = []
    for index, name in enumerate(names):
        context = {name, *(f"calls {later}" for later in names[index + 1 :])}
        functions.append(generator.expand("function", grammar.frame(name), context, _DEPTH[name]))
    return Node("program", "\n\n\n".join(["<function>"] * len(names)), tuple(functions))


def _descendants(node):
    for part in node.parts:
        yield part
        yield from _descendants(part)


def _replacements(node):
    if node.kind not in grammar.RULES:
        return []
    kinds = _STATEMENTS if node.kind in _STATEMENTS else {node.kind}
    simplest = grammar.RULES["statement" if node.kind in _STATEMENTS else node.kind][0].template
    if node.template == simplest:
        return []
    return [Node(node.kind, simplest), *(d for d in _descendants(node) if d.kind in kinds)]


def _shrink_node(node, still_fails):
    while smaller := next(filter(still_fails, _replacements(node)), None):
        node = smaller
    for index in range(len(node.parts)):

        def with_part(part, node=node, index=index):
            return node._replace(parts=(*node.parts[:index], part, *node.parts[index + 1 :]))

        node = with_part(_shrink_node(node.parts[index], lambda p: still_fails(with_part(p))))
    return node


def shrink(program, still_fails):
    """A smaller program of which `still_fails` holds. It is also asked about invalid ones."""
    while (smaller := _shrink_node(program, still_fails)) != program:
        program = smaller
    return program


def listing(program):
    """The source for a reader: without idle statements, or functions that nothing calls."""
    kept = ""
    for name, function in zip(grammar.FUNCTIONS, program.parts, strict=True):
        if not kept or f"{name}(" in kept:
            kept += re.sub(r"(?<!:)\n *pass(?=\n)", "", f"{function}\n\n")
    return kept.strip()
