import pytest

from tests.support import pythons


@pytest.mark.parametrize("version", pythons.VERSIONS)
@pytest.mark.parametrize(
    "check", ["every_point", "interludes", "hot", "random_programs", "unusual_frames", "refusals"]
)
def test_resume_code(version, check):
    pythons.run_module(version, "tests.resume_code.check", check)
