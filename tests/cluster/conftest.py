import pytest

from cluster import nodes


@pytest.fixture
def loopback_only():
    with nodes.loopback_only():
        yield


@pytest.fixture(scope="module")
def cluster():
    with nodes.two_nodes() as cluster:
        yield cluster
