"""Runs reassembled standard library code until it is hot.

`work` prints results, which must not depend on --plain. `suites` runs some of CPython's own tests,
themselves reassembled.
"""

import importlib
import importlib.util
import io
import sys
import unittest
from importlib.machinery import SourceFileLoader

from tests.support import tool

_SUITES = (
    *("augassign", "contextlib", "dictcomps", "except_star", "exception_variations", "fstring"),
    *("keywordonlyarg", "listcomps", "named_expressions", "patma", "raise", "scope", "super"),
    *("with", "yield_from", "asyncgen"),
)

load_plain = SourceFileLoader.get_code


def fresh(name):
    """A private copy of a module, even if it is imported already."""
    spec = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def work():
    source = fresh("inspect").getsource(importlib.import_module("textwrap"))
    ast, pickle, decimal = fresh("ast"), fresh("pickle"), fresh("_pydecimal")
    tidy = ast.unparse(ast.parse(source))
    print(*fresh("difflib").unified_diff(source.splitlines(), tidy.splitlines()))
    print(fresh("textwrap").fill(source, 40))
    words = {word: [len(word) / 3, (word, None)] for word in source.split()}
    fresh("pprint").pprint(pickle._loads(pickle._dumps(fresh("copy").deepcopy(words))))
    print([decimal.Decimal(n).sqrt().ln() for n in range(1, 100)])
    print(sum(map(fresh("fractions").Fraction, range(300), range(1, 301))))
    print(list(fresh("heapq").merge(range(0, 300, 3), range(0, 300, 7), key=abs)))

    contextlib = fresh("contextlib")

    def guarded(n):
        with contextlib.suppress(ZeroDivisionError), contextlib.ExitStack() as stack:
            stack.callback(print, n)
            yield from [1 // (n % 3)]

    for n in range(100):
        with contextlib.suppress(RuntimeError), contextlib.contextmanager(guarded)(n) as value:
            print(value)


def suites():
    names = [name for suite in _SUITES if importlib.util.find_spec(name := f"test.test_{suite}")]
    report = io.StringIO()
    result = unittest.TextTestRunner(report).run(
        unittest.defaultTestLoader.loadTestsFromNames(names)
    )
    assert result.wasSuccessful(), report.getvalue()
    print(result.testsRun)


if __name__ == "__main__":
    if "--plain" not in sys.argv:
        SourceFileLoader.get_code = lambda loader, name: tool.reassemble(load_plain(loader, name))
    {"work": work, "suites": suites}[sys.argv[1]]()
