"""What the simulator makes of small functions. SOTD_TEST_REFRESH=1 rewrites them; read the diff."""

import contextlib
import functools
import json
import os

import pytest

from tests.conftest import Home
from tests.simulator.golden_file import PATHS, GoldenFile
from tests.support import pythons, workers


def paths_for(version):
    has_paddle = version in workers.WITH_PADDLE
    return [path for path in PATHS if has_paddle or not GoldenFile.read(path).needs_paddle]


@pytest.fixture(scope="module")
def dump_of(tmp_path_factory):
    @functools.cache
    def outcomes(version):
        # A daemon that has seen a function would serve its variants and translate nothing.
        home = Home(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("scripts"))
        command = workers.require(version), "-m", "tests.simulator.dump", *paths_for(version)
        with contextlib.closing(home):
            return json.loads(home.finish(home.start(*command, PYTHONPATH=workers.ROOT)).stdout)

    def dump_of(path, version):
        outcome = outcomes(version)[path.name]
        assert "dump" in outcome, outcome["error"]
        return outcome["dump"]

    return dump_of


def refresh(path, dump_of):
    dumps = {}
    for version in pythons.VERSIONS:
        with contextlib.suppress(pytest.skip.Exception):
            if path in paths_for(version):
                dumps[version] = dump_of(path, version)
    GoldenFile.read(path).refresh(dumps)


@pytest.mark.parametrize(
    ("version", "path"),
    [pytest.param(v, p, id=f"{p.stem}-{v}") for v in pythons.VERSIONS for p in paths_for(v)],
)
def test_the_simulator_makes_what_it_did(version, path, dump_of):
    if os.environ.get("SOTD_TEST_REFRESH"):
        refresh(path, dump_of)
    assert dump_of(path, version) == GoldenFile.read(path).expected(version)


def test_only_a_python_that_differs_gets_a_section(tmp_path):
    path = tmp_path / "case.txt"
    path.write_text(head := "def f(): ...\n--- call\nf()\n")
    GoldenFile.read(path).refresh({"3.10": "old\n", "3.11": "new\n", "3.12": "new\n"})
    assert path.read_text() == f"{head}--- expect\nnew\n--- expect 3.10\nold\n"
    GoldenFile.read(path).refresh({"3.11": "newer\n"})
    golden = GoldenFile.read(path)
    assert [golden.expected(version) for version in ("3.10", "3.12")] == ["old\n", "newer\n"]
    golden.refresh({"3.10": "newer\n", "3.11": "newer\n"})
    assert path.read_text() == f"{head}--- expect\nnewer\n"
