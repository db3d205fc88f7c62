import pytest

from tests.local_daemon.harness import Harness


@pytest.fixture
def home(fresh_home):
    return Harness(fresh_home)
