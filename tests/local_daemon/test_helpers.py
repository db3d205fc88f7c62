"""The daemon's table of the client's helpers, base/helpers.h, against both sides."""

import importlib
import pkgutil
import re

import pytest

from sotd import _runtime
from sotd._values import naming
from tests.support.workers import ROOT

TABLE = ROOT / "base" / "helpers.h"


def helpers():
    """Each one's name in Python, by its name in C++."""
    source, found = TABLE.read_text(), {}
    for space, rows in re.findall(r"^namespace (\w+) \{$(.*?)^\}", source, re.M | re.S):
        for constant, name in re.findall(r'(k\w+)\[\] =\s+"(.*)";', rows):
            found[f"helpers::{space}::{constant}"] = name
    assert len(found) == source.count("constexpr") > 0
    return found


@pytest.fixture(scope="module")
def sources():
    folders = "base", "cache", "server", "translator"
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.*"))
    return {path: path.read_text() for path in paths if path != TABLE}


def test_each_helper_resolves_and_has_that_name():
    names = list(helpers().values())
    assert [naming.name_of(naming.resolve(name)) for name in names] == names


def test_the_client_has_no_helper_that_the_table_lacks():
    modules = [each.name for each in pkgutil.iter_modules(_runtime.__path__, "sotd._runtime.")]
    offered = {
        naming.name_of(value)
        for module in (*modules, "sotd._leaves", "sotd.psdb")
        for name, value in vars(importlib.import_module(module)).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module
    }
    in_python = {name for name in helpers().values() if not name.startswith("sotd._native.")}
    assert offered - {None} == in_python


def test_the_daemon_uses_each_helper(sources):
    used = set(re.findall(r"helpers::\w+::\w+", "".join(sources.values())))
    assert helpers().keys() - used == set()


def test_the_daemon_spells_no_helper_elsewhere(sources):
    spelling = re.compile(r'"(?:[\w.]+ )*sotd\.(?:_|psdb)')
    spellers = {path.name for path, source in sources.items() if spelling.search(source)}
    assert spellers == set()
