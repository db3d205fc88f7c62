import re
import subprocess

import pytest

from tests.bytecode import generate_opcodes
from tests.support import pythons

pytestmark = pytest.mark.parametrize("version", pythons.VERSIONS)


def test_opcode_table_is_current(version):
    column = pythons.VERSIONS.index(version)
    rows = re.findall(r"SOTD_NATIVE\((\w+), (.*)\)", generate_opcodes.TABLE.read_text())
    cells = {name: re.findall(r"{.*?}", row)[column] for name, row in rows}
    present = {name: cell for name, cell in cells.items() if cell != "{}"}
    assert present == generate_opcodes.column_of(pythons.require(version))


def test_reassembles_to_equivalent_code(version):
    assert int(pythons.run_module(version, "tests.bytecode.round_trip")) > 10_000


def test_reassembled_modules_work_alike(version):
    arguments = version, "tests.bytecode.run_reassembled", "work"
    assert pythons.run_module(*arguments) == pythons.run_module(*arguments, "--plain")


def test_reassembled_language_tests_pass(version):
    if subprocess.run([pythons.require(version), "-c", "import test.test_with"]).returncode:
        pytest.skip(f"this Python {version} came without its test suite")
    assert int(pythons.run_module(version, "tests.bytecode.run_reassembled", "suites")) > 500
