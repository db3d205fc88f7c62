"""The checks of tests/cases, on each Python and back end, and the jobs that differentiate twice."""

import re
import sys

import pytest

from tests.support import workers

CASES = workers.ROOT / "tests" / "cases"
JOBS = workers.ROOT / "tests" / "jobs"
FILES = sorted(set(CASES.glob("*.py")) - {CASES / "run.py", CASES / "support.py"})
OWN_VERSION = "{}.{}".format(*sys.version_info)


def count_of(prefix, *files):
    count = sum(len(re.findall(f"^def {prefix}", file.read_text(), re.MULTILINE)) for file in files)
    assert count > 0
    return count


@pytest.mark.parametrize(
    ("version", "backend"),
    [
        *(
            (version, backend)
            for version in workers.WITH_PADDLE
            for backend in ("replay", "native")
        ),
        (OWN_VERSION, "auto"),
        (OWN_VERSION, "paddle"),
    ],
)
def test_every_case_matches_eager(version, backend, session_home):
    command = workers.require(version), CASES / "run.py", *FILES
    process = session_home.start(*command, SOTD_BACKEND=backend, SOTD_WAIT=1, SOTD_MIN_GRAPH_SIZE=0)
    report, _ = process.communicate(timeout=900)
    count = count_of("case_", *FILES)
    assert report == f"{count} of {count} cases match eager\n"


def test_jobs_with_higher_derivatives_match_eager(session_home):
    command = sys.executable, JOBS / "run.py", JOBS / "science.py"
    process = session_home.start(*command, SOTD_BACKEND="auto")
    report, _ = process.communicate(timeout=900)
    count = count_of("job_", JOBS / "science.py")
    assert f"\n{count} of {count} jobs match eager" in report
