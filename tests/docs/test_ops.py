"""The table of ops agrees with its folders and with the manual."""

import re
import subprocess
import sys

import pytest

from tests.docs import coverage, ops
from tests.support.workers import ROOT

SOURCES = {
    str(path.relative_to(ops.FOLDER)): path.read_text() for path in ops.FOLDER.rglob("*.[ch]*")
}


def test_the_page_is_up_to_date():
    assert ops.PAGE.read_text() == ops.updated_page(), "run python -m tests.docs.ops"


def test_the_page_of_paddles_ops_is_up_to_date():
    """In a process of its own, since Paddle's examples change its state."""
    source = "from tests.docs.coverage import *; assert PAGE.read_text() == updated_page()"
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=ROOT, capture_output=True, check=False
    )
    assert done.returncode == 0, "run python -m tests.docs.coverage"


def test_an_op_with_a_lowering_is_not_listed_as_without_one():
    listed = set(
        re.findall(r"`(\w+)` \| captured \| It has no lowering", coverage.PAGE.read_text())
    )
    assert listed
    assert listed.isdisjoint(leaf for row in ops.rows() if row.name for leaf in row.leaves)


def test_every_row_is_read():
    table = (ops.FOLDER / "table.inc").read_text()
    assert sum(bool(row.name) for row in ops.rows()) == len(re.findall(r"^OP\(", table, re.M)) > 100


def test_a_lowering_is_in_the_file_that_its_section_names():
    for row in filter(lambda row: row.name, ops.rows()):
        assert re.search(rf"^\w+ {row.lowering}\(", SOURCES[row.file], re.M), row


def test_rules_read_only_parameters_that_some_leaf_has():
    """Leaves that share a rule may lack a parameter, so a misspelt one would read as None."""
    signatures = (ops.FOLDER / "table.inc").read_text() + SOURCES["op_set.cc"]
    parameters = set(re.findall(r'\w\?? (\w+)[|=,"]', " ".join(re.findall(r'".*?"', signatures))))
    readers = "argument|has|tensors?|flag|integers?|real|sizes?|text|dtype"
    source = "".join(SOURCES.values())
    read = set(re.findall(rf'call\.(?:{readers})\("(\w+)"\)', source))
    for operands in re.findall(r'Describe(?:As)?\([^{;]*\{("[^}]*)\}', source):
        read.update(re.findall(r'"(\w+)"', operands))
    assert len(read) > 100
    assert read - parameters == set()


@pytest.mark.parametrize(
    ("folder", "may_use"),
    {
        "bytecode": [],
        "sir": [],
        "compiler/ir": ["sir/"],
        "ops": ["sir/", "compiler/ir/"],
        "simulator": ["bytecode/", "sir/", "ops/op_set.h", "ops/state/tape.h"],
        "pycode": ["bytecode/", "sir/", "simulator/"],
        "compiler/cpu": ["sir/", "compiler/ir/", "compiler/target.h"],
        "compiler": ["sir/", "ops/"],
        "backends": ["sir/", "ops/", "compiler/"],
    }.items(),
)
def test_folders_include_only_what_is_below_them(folder, may_use):
    source = "".join(path.read_text() for path in (ROOT / "translator" / folder).rglob("*.[ch]*"))
    included = set(re.findall(r'#include "translator/(.*)"', source))
    assert included
    assert {path for path in included if not path.startswith((f"{folder}/", *may_use))} == set()
