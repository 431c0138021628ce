"""The daemon's turns around a lost worker, with its shards in this process."""

import threading

import pytest

from monitor.cluster.cluster_backend import ClusterBackend
from monitor.config.file import Config
from monitor.daemon.daemon import Daemon
from monitor.state.control import Accept
from tests.support.programs import free_port
from tests.support.rigs import quick_section
from tests.support.shards import inline, lose_a_worker_in


def step(daemon):
    daemon._step(threading.Event(), threading.Event())


@pytest.fixture
def monitors():
    return [quick_section(), quick_section(name="second")]


@pytest.fixture
def daemon(monitors, mock_kafka, tmp_path, monkeypatch):
    """Started, and with a checkpoint."""
    monkeypatch.setattr("monitor.daemon.daemon._PAUSE_AFTER_A_LOSS_SECONDS", 0)
    config = {"kafka": mock_kafka.section, "listen": f"127.0.0.1:{free_port()}"}
    config |= {"state": {"directory": str(tmp_path)}, "monitors": monitors}
    made = Daemon(lambda: Config.model_validate(config), ClusterBackend(inline(2)))
    with made._closing:
        made._start()
        assert made._checkpoint_now()
        yield made
        made._pipeline.reader.stop()


def test_a_worker_lost_in_a_checkpoint_is_replaced(daemon, monkeypatch, caplog):
    caplog.set_level("INFO")
    lose_a_worker_in(monkeypatch, "save")
    assert not daemon._checkpoint_now()
    step(daemon)
    assert "new workers have taken over" in caplog.text
    assert daemon._checkpoint_now()


def test_an_acceptance_that_a_loss_undoes_is_not_called_done(daemon, monitors, monkeypatch):
    request = Accept(monitors[0]["name"])
    lose_a_worker_in(monkeypatch, "save")
    answer = daemon._accept(request)
    assert (answer.done, answer.text.endswith("ask again")) == (False, True)
    step(daemon)
    assert daemon._accept(request).done


def test_a_monitor_removed_while_a_worker_is_lost_has_its_state_kept(daemon, monitors, tmp_path):
    runtime = daemon._backend.pool.cluster.runtime
    runtime.stop(list(runtime.alive))
    monitors.pop()
    daemon._minding_losses(daemon._reload)
    step(daemon)
    assert list(daemon._pipeline.engines) == [monitors[0]["name"]]
    assert len(list(tmp_path.glob("set-aside-*/manifest-*"))) == 1
