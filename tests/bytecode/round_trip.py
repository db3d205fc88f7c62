"""Decodes and reassembles this interpreter's standard library, and checks each code object.

Its own test suite, several times the size of the rest, takes part only with --tests.
"""

import gc
import sys
import sysconfig
import warnings
from pathlib import Path

from tests.bytecode.equivalence import assert_equivalent
from tests.support import tool


def modules(with_tests):
    root = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages"} | (set() if with_tests else {"test", "tests", "idle_test"})
    for path in sorted(root.rglob("*.py")):
        if left_out.isdisjoint(path.relative_to(root).parts):
            try:
                yield compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
            except SyntaxError:  # Some test data is wrong on purpose.
                continue


def main():
    gc.disable()  # It would find nothing, and take much of the time.
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(10_000)
    found = modules(with_tests="--tests" in sys.argv)
    print(sum(assert_equivalent(code, tool.reassemble(code)) for code in found))


if __name__ == "__main__":
    main()
