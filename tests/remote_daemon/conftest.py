import pytest

from tests.remote_daemon.servers import Cluster


@pytest.fixture
def cluster(fresh_home):
    cluster = Cluster(fresh_home)
    yield cluster
    cluster.close()
