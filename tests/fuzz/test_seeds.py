"""The fuzzers run only on a schedule. This notices at once if their seeds cannot be made."""

import sys

import pytest


@pytest.mark.parametrize(("target", "least"), [("decoder", 100), ("handlers", 30), ("store", 1)])
def test_each_fuzzer_has_seeds(target, least, fresh_home, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    fresh_home.finish(fresh_home.start(sys.executable, "-m", "tests.fuzz.seeds", target, corpus))
    assert len(list(corpus.iterdir())) >= least
