import pytest

from tests.daemon.harness import Harness


@pytest.fixture
def home(fresh_home):
    return Harness(fresh_home)
