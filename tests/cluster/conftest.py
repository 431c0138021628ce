import pytest

from monitor.cluster import gathered
from tests.support.ray_cluster import attempts_to_leave, loopback_only, two_nodes


@pytest.fixture(autouse=True)
def rows_stay_on_the_shards(monkeypatch):
    """As those of a large window do."""
    monkeypatch.setattr(gathered, "MOST_ROWS", 0)


@pytest.fixture
def offline():
    """Every test that starts or joins Ray needs it, before any fixture that opens a socket."""
    with loopback_only():
        yield
        assert attempts_to_leave() == 0


@pytest.fixture
def nodes(offline):
    """The address of a cluster of two nodes, with 3 CPUs each."""
    with two_nodes() as address:
        yield address
