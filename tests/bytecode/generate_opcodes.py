"""Rewrites translator/bytecode/opcodes.inc from real interpreters.

python -m tests.bytecode.generate_opcodes
"""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import pythons

TABLE = Path(__file__).parents[2] / "translator/bytecode/opcodes.inc"

_HEADER = """\
// Written by tests/bytecode/generate_opcodes.py. Do not edit.
// One column for each of {versions}: {{number, cache units, use of the argument}}.
"""

_PROBE = """
import dis, json
caches = getattr(dis, "_inline_cache_entries", {})
if not isinstance(caches, dict):
    caches = dict(zip(dis.opname, caches))
with_argument = getattr(dis, "hasarg", range(dis.HAVE_ARGUMENT, 256))

def use(name, number):
    if number in dis.hasjabs:
        return "kAbsolute"
    if number in dis.hasjrel:
        return "kBackward" if "BACKWARD" in name or name == "END_ASYNC_FOR" else "kForward"
    return "kNumber" if number in with_argument else "kUnused"

print(json.dumps({
    name: "{%d, %d, %s}" % (number, caches.get(name, 0), use(name, number))
    for name, number in dis.opmap.items()
    if number < 256 and not name.startswith("INSTRUMENTED_")
}))
"""


def column_of(python):
    """The table's cell for each opcode of that interpreter."""
    return json.loads(subprocess.check_output([python, "-c", _PROBE]))


def main():
    found = {version: pythons.find(version) for version in pythons.VERSIONS}
    if missing := [version for version, python in found.items() if not python]:
        sys.exit(f"no Python {', '.join(missing)}: add to $SOTD_TEST_PYTHONS")
    columns = [column_of(python) for python in found.values()]
    rows = [
        f"SOTD_NATIVE({name}, {', '.join(column.get(name, '{}') for column in columns)})\n"
        for name in sorted(set().union(*columns))
    ]
    TABLE.write_text(_HEADER.format(versions=", ".join(found)) + "".join(rows))


if __name__ == "__main__":
    main()
