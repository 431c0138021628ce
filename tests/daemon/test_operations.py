"""Kills, reloads, a full disk and the operator's commands, on the whole daemon."""

import errno
import json
import os
import re
import signal
import threading
import urllib.error
import urllib.request
from contextlib import closing, contextmanager, suppress

import confluent_kafka
import polars as pl
import pytest

from monitor.commands.terminal import _ToStandardError
from monitor.config.file import Config
from monitor.daemon.daemon import Daemon as InProcess
from monitor.errors import UserError
from monitor.state import control
from monitor.state.directory import StateDirectory
from tests.support import features
from tests.support.apache_kafka import LOGIN
from tests.support.programs import Daemon, aucmon, eventually, get
from tests.support.rigs import Rig, assert_close, end_of, play, quick_section, scene_kafka, scenes

STORY = scenes(20, 6)


@pytest.fixture
def config(mock_kafka, tmp_path):
    mock_kafka.topic("impressions", 3)
    mock_kafka.topic("labels", 2)
    state = {"directory": str(tmp_path / "state"), "interval": "1s"}
    return {"kafka": mock_kafka.section, "state": state, "monitors": [quick_section()]}


def send(kafka, some_scenes):
    for scene in some_scenes:
        for topic, rows in zip(["impressions", "labels"], scene, strict=True):
            kafka.send(topic, rows)


def committed(kafka, group):
    settings = {"bootstrap.servers": kafka.address, "group.id": group}
    with closing(confluent_kafka.Consumer(settings)) as consumer:
        partitions = [confluent_kafka.TopicPartition("impressions", n) for n in range(3)]
        return sum(one.offset for one in consumer.committed(partitions, 30))


def test_real_kills_a_reload_and_an_accepted_incident(mock_kafka, config, tmp_path):
    section = quick_section(measures={"worst_pairs": 2})
    config |= {"log_format": "json", "monitors": [section]}
    config["tables"] = {"directory": str(tmp_path / "tables")}
    daemon = Daemon(tmp_path, config)
    for start, end in (0, 14), (14, 24):
        send(mock_kafka, STORY[start:end])
        with daemon:
            daemon.results_ending(end_of(end - 3))
            eventually(lambda: daemon.metric("aucmon_checkpoint_timestamp_seconds"))
    send(mock_kafka, STORY[24:])
    whole = play(Rig(scene_kafka(), tmp_path / "whole", section), STORY)
    with daemon:
        (result,), (expected,) = daemon.results_ending(end_of(23)), whole.engine.latest
        public = json.loads(json.dumps(expected.json))
        for pair in public["worst_pairs"]:  # ids are only for those who have the token
            for side in "positive", "negative":
                del pair[side]["id"], pair[side]["user"]
        assert_close(result, public)
        assert "auc_drop" in {alert["kind"] for alert in result["alerts"]}
        for outcome, count in whole.fates("impressions").items():
            assert (
                daemon.metric("aucmon_records_total", stream="impressions", outcome=outcome)
                == count
            )
        rows = sum(len(shown) for shown, _ in STORY)
        eventually(lambda: committed(mock_kafka, "aucmon") == rows)

        refused = aucmon("accept", "--config", daemon.config_path, "--model", "v11")
        assert (refused.returncode, "did you mean 'v1'" in refused.stderr) == (2, True)
        assert aucmon("accept", "--config", daemon.config_path).returncode == 0
        assert daemon.results()[0]["alerts"] == []

        daemon.config_path.write_text("web: {auth: {token: *Zq7}}")
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.metric("aucmon_config_last_reload_successful") == 0)
        pages = [daemon.get(path) for path in ["/metrics", "/api/results", "/api/rejects"]]
        assert "Zq7" not in "".join([*pages, daemon.log])
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    kept = pl.read_parquet(tmp_path / "tables/results").filter(pl.col("segment").is_null())
    assert sorted(kept["end"].dt.epoch("ms")) == sorted(end for *_, end in whole.results)
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert [line["level"] for line in lines if "running config stays" in line["message"]] == [
        "error"
    ]
    with closing(StateDirectory(tmp_path / "state")) as directory:
        assert directory.read().monitors["feed"].latest[0].alerts == []


@contextmanager
def running(config, **options):
    """In a thread. It reads `config` again when `reload` is called."""
    daemon = InProcess(lambda: Config.model_validate(config | {"listen": "127.0.0.1:0"}), **options)
    stopping, reloading = threading.Event(), threading.Event()
    daemon.reload = reloading.set
    thread = threading.Thread(target=daemon.run, args=[stopping, reloading])
    thread.start()
    try:
        yield daemon
    finally:
        stopping.set()
        thread.join()


def results_ending(daemon, scene):
    def found():
        return [one.json for one in daemon.snapshot.results if one.json["end"] == end_of(scene)]

    return eventually(found, 60)


def test_a_reload_takes_what_is_safe_and_refuses_the_rest(mock_kafka, config, tmp_path, caplog):
    send(mock_kafka, STORY[:4])
    with running(config) as daemon:
        before, good = results_ending(daemon, 1), dict(config)
        missing_ca = {"security_protocol": "SSL", "ssl_cafile": str(tmp_path / "absent")}
        schema = {"format": "avro", "schema": {"file": str(tmp_path / "absent.avsc")}}
        unreadable = quick_section(impressions=quick_section()["impressions"] | schema)
        for change, why in [
            ({"monitors": [quick_section(wait="3m")]}, "labels.wait"),
            ({"monitors": [unreadable]}, "absent.avsc"),
            ({"log_format": "json"}, "log_format can change only with a restart"),
            ({"kafka": config["kafka"] | {"options": missing_ca}}, "kafka.options.ssl_cafile"),
        ]:
            config.update(good | {"log_format": "plain"} | change)
            daemon.reload()
            eventually(lambda why=why: why in caplog.text and daemon.snapshot.reload_failed, 30)
            assert results_ending(daemon, 1) == before
        config["kafka"] = good["kafka"] | {"group": "renamed"}
        config["monitors"] = [quick_section(windows=["5m", "10m"])]
        daemon.reload()
        eventually(lambda: not daemon.snapshot.reload_failed, 30)
        send(mock_kafka, STORY[4:6])
        longer, shorter = (one["overall"]["impressions"] for one in results_ending(daemon, 3))
        assert longer - shorter == len(STORY[2][0])
        eventually(lambda: committed(mock_kafka, "renamed") > 0, 30)


def test_state_is_set_aside_and_never_deleted(mock_kafka, config, tmp_path):
    send(mock_kafka, STORY[:4])
    with running(config) as daemon:
        results_ending(daemon, 1)
    config["monitors"] = [quick_section(wait="3m")]
    with pytest.raises(UserError, match=r"labels\.wait.*--reset-state"), running(config):
        pass
    with running(config, reset_state=True) as daemon:
        results_ending(daemon, 2)
    config["monitors"] = [quick_section(name="mistyped")]
    with running(config):
        pass
    waits = set()
    for path in (tmp_path / "state").glob("set-aside-*"):
        with closing(StateDirectory(path)) as directory:
            waits.add(directory.read().monitors["feed"].delays.wait)
    assert waits == {180_000, 240_000}


def test_a_full_disk_keeps_the_last_checkpoint_and_the_daemon_goes_on(
    mock_kafka, config, tmp_path, monkeypatch, caplog
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    send(mock_kafka, STORY[:4])
    with running(config | {"memory_limit": "64Gi"}) as daemon:
        results_ending(daemon, 1)
        eventually(lambda: daemon.snapshot.checkpoints.written_at, 30)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            patch.setattr("builtins.print", full)  # the log is on the same disk
            patch.setattr(caplog.handler, "emit", _ToStandardError("plain").emit)
            eventually(lambda: daemon.snapshot.checkpoints.failing, 30)
            kept = sorted((tmp_path / "state").glob("manifest-0*"))
            send(mock_kafka, STORY[4:6])
            results_ending(daemon, 3)
            assert "aucmon_checkpoint_failing 1" in get(f"{daemon.listener.url}/metrics")
            assert kept and sorted((tmp_path / "state").glob("manifest-0*")) == kept
        eventually(lambda: not daemon.snapshot.checkpoints.failing, 30)


def test_a_checkpoint_that_hangs_stops_neither_reading_nor_scrapes(mock_kafka, config, monkeypatch):
    hanging, released = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (hanging.set(), released.wait()))
    with running(config) as daemon:
        try:
            assert hanging.wait(60)
            send(mock_kafka, STORY[:4])
            results_ending(daemon, 1)
            assert "aucmon_auc{" in get(f"{daemon.listener.url}/metrics")
        finally:
            released.set()


def test_ids_are_left_out_for_a_client_that_is_not_trusted(mock_kafka, config):
    send(mock_kafka, STORY[:4])
    with running(config | {"monitors": [quick_section(measures={"worst_pairs": 2})]}) as daemon:
        results_ending(daemon, 1)
        url, bearer = daemon.listener.url, {"Authorization": f"Bearer {daemon.listener.token}"}
        assert "user-" in get(urllib.request.Request(f"{url}/api/results", headers=bearer))
        for path in daemon.listener.routes:
            with suppress(urllib.error.HTTPError):
                assert not re.search(rf"user-\d|{daemon.listener.token}", get(f"{url}{path}"))


def test_a_broken_feature_is_named_openly_and_rows_need_the_link(mock_kafka, config, tmp_path):
    tables = [features.rows(pane, 1, 800) for pane in range(14)]
    tables[10:] = [features.broken(one, features.ON_H3, affinity=None) for one in tables[10:]]
    personal = [one.with_columns(email="mail-of-" + pl.col("user_id")) for one in tables]
    send(mock_kafka, [(one.drop("label"), features.clicks(one)) for one in personal])
    section = features.section(windows=["5m"], features=[*features.FEATURES, "email"])
    config |= {"monitors": [section | {"measures": {"worst_pairs": 2}}]}
    daemon = Daemon(tmp_path, config | {"tables": {"directory": str(tmp_path / "tables")}})
    assert "no token yet" in aucmon("link", "--config", daemon.config_path).stderr
    with daemon:
        daemon.results_ending(end_of(12))
        assert re.search("affinity is missing .* of host=h3", daemon.get("/api/alerts"))
        url, token = aucmon("link", "--config", daemon.config_path).stdout.strip().split("#token=")
        bearer = {"Authorization": f"Bearer {token}"}
        for path in "api/examples", "api/pairs":
            assert "mail-of-user-" in get(urllib.request.Request(url + path, headers=bearer))
            with pytest.raises(urllib.error.HTTPError, match="403"):
                get(url + path)
        paths = ["results", f"results?end={end_of(11)}", "history", "status", "features", "causes"]
        paths += ["slices?by=email", "timeline?feature=email"]
        pages = [daemon.get("/metrics"), *(daemon.get(f"/api/{path}") for path in paths)]
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    kept = [pl.read_parquet(of).write_json() for of in (tmp_path / "tables").rglob("*.parquet")]
    assert "affinity is missing" in "".join(kept)
    assert not re.search(rf"user-\d|{token}", "".join([*pages, *kept, daemon.log]))


def test_a_refused_password_is_in_no_log_page_or_checkpoint(one_broker, config, tmp_path, caplog):
    wrong = LOGIN | {"sasl_plain_password": "Zq7", "bootstrap_timeout_ms": 1000}
    with running(config | {"kafka": one_broker.section_as_user | {"options": wrong}}) as daemon:
        eventually(lambda: "SASL authentication failed" in caplog.text, 60)
        pages = [get(f"{daemon.listener.url}{path}") for path in ["/metrics", "/api/status"]]
    assert "Zq7" not in "".join([*pages, caplog.text])
    assert b"Zq7" not in max((tmp_path / "state").glob("manifest-*")).read_bytes()


def test_a_request_that_nobody_answers_is_withdrawn_or_lapses(tmp_path):
    assert control.ask(tmp_path, control.Accept("feed"), 0) is None
    (tmp_path / "old.request").write_text('{"monitor": "feed", "expires_at": 5}')
    (tmp_path / "bad.request").write_text("{")
    assert (list(control.take(tmp_path)), list(tmp_path.iterdir())) == ([], [])
