import pytest

from tests.capture import sampling
from tests.support import pythons, workers


@pytest.mark.parametrize("function", sampling.samples(), ids=lambda function: function.__name__)
def test_a_sample_behaves_as_it_does_plainly(function):
    sampling.check(function)


@pytest.mark.parametrize("version", [v for v in pythons.VERSIONS if v != workers.OWN_VERSION])
def test_so_do_all_under_another_python(version, session_home):
    command = workers.require(version), "-m", "tests.capture.sampling"
    session_home.finish(session_home.start(*command, PYTHONPATH=workers.ROOT))


@pytest.mark.parametrize("version", pythons.VERSIONS)
def test_looking_ahead_in_a_loop_changes_nothing(version, session_home):
    command = workers.require(version), "-m", "tests.capture.looking_ahead"
    session_home.finish(session_home.start(*command, PYTHONPATH=workers.ROOT))
