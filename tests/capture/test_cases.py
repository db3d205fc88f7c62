"""The checks of tests/cases, on each Python and back end. All Pythons share one daemon."""

import re

import pytest

from tests.support import workers

CASES = workers.ROOT / "tests" / "cases"
FILES = ("guards", "effects", "breaks", "training", "autograd", "workflows")


@pytest.mark.parametrize("backend", ["replay", "native"])
@pytest.mark.parametrize("version", workers.WITH_PADDLE)
def test_every_case_matches_eager(version, backend, session_home):
    command = workers.require(version), CASES / "run.py", *(CASES / f"{name}.py" for name in FILES)
    process = session_home.start(*command, SOTD_BACKEND=backend, SOTD_WAIT=1)
    report, _ = process.communicate(timeout=900)
    assert re.fullmatch(r"(\d+) of \1 cases match eager\n", report), report
