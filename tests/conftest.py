from contextlib import closing

import pytest

from monitor.commands.cli import tune_process
from tests.support.apache_kafka import ApacheKafka
from tests.support.brokers import Brokers
from tests.support.certificates import make_certificates
from tests.support.java import Producers
from tests.support.mock_kafka import MockKafka
from tests.support.secured_brokers import secured_broker
from tests.support.token_server import TokenServer, signing_key


def pytest_configure():
    """As a command does. Otherwise idle BLAS threads and the garbage collector slow every test."""
    tune_process()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test-kafka` runs the tests that need Java, and `make test` all the others."""
    for item in items:
        if "java_producers" in getattr(item, "fixturenames", ()):
            item.add_marker("kafka")


@pytest.fixture(scope="session")
def java_producers():
    with closing(Producers()) as producers:
        yield producers


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory, certificates, token_key):
    with secured_broker(tmp_path_factory.mktemp("broker"), certificates, token_key) as brokers:
        yield brokers


@pytest.fixture(scope="session")
def shared_brokers(tmp_path_factory):
    with closing(Brokers(tmp_path_factory.mktemp("brokers"), 3)) as brokers:
        yield brokers


@pytest.fixture
def one_broker(java_producers, shared_broker):
    with closing(ApacheKafka(shared_broker, java_producers)) as kafka:
        yield kafka


@pytest.fixture
def three_brokers(java_producers, shared_brokers):
    with closing(ApacheKafka(shared_brokers, java_producers)) as kafka:
        yield kafka


@pytest.fixture
def mock_kafka():
    with closing(MockKafka()) as kafka:
        yield kafka


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def token_key():
    return signing_key()


@pytest.fixture
def token_server(token_key, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(TokenServer(token_key)) as server:
        yield server
