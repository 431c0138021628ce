"""The commands on real Ray, in a network namespace that has only loopback."""

import json
import os
import signal
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from threading import Thread

import polars as pl
import pytest
import yaml

from tests.support import causes
from tests.support.funnels import outlives_a_kill
from tests.support.programs import AUCMON, Daemon, aucmon, eventually, free_port, in_process
from tests.support.ray_cluster import processes, workers
from tests.support.rigs import Rig, assert_close, end_of, play, quick_section, scene_kafka, scenes


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text("score,label\n0.1,0\n0.4,0\n0.35,1\n0.8,1\n")
    return tmp_path / "rows.csv"


def refusal(*words, after="pass"):
    program = f"import sys; {after}; from monitor.commands.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def listening_addresses():
    tables = (Path(f"/proc/thread-self/net/{name}").read_text() for name in ("tcp", "tcp6"))
    lines = [line.split() for table in tables for line in table.splitlines()[1:]]
    return {line[1].split(":")[0] for line in lines if line[3] == "0A"}


def test_local_mode_keeps_to_loopback_and_leaves_no_process(offline, rows):
    before, addresses, commands = processes().keys(), set(), set()
    words = ["evaluate", rows, "--format", "json", "--cluster", "local", "--shards", "2"]
    with subprocess.Popen([*AUCMON, *words], stdout=PIPE, stderr=PIPE, text=True) as process:

        def has_ended():
            addresses.update(listening_addresses())
            commands.update(processes().values())
            return process.poll() is not None

        eventually(has_ended, 300)
        printed, errors = process.communicate()
    assert (json.loads(printed)["overall"]["auc"], errors) == (0.75, "")
    assert addresses and addresses <= {"0100007F", "0000000000000000FFFF00000100007F"}
    assert any("gcs_server" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)
    eventually(lambda: processes().keys() <= before)


def test_local_mode_leaves_nothing_behind_when_it_is_terminated(offline, rows):
    before, words = processes().keys(), ["evaluate", rows, "--cluster", "local", "--shards", "2"]
    with (
        TemporaryDirectory() as folder,  # short, for Ray's sockets
        subprocess.Popen([*AUCMON, *words], env=os.environ | {"TMPDIR": folder}) as process,
    ):
        eventually(workers)
        process.terminate()
        assert (process.wait(60), list(Path(folder).glob("aucmon-*"))) == (130, [])
    eventually(lambda: processes().keys() <= before)


def test_a_daemon_that_waits_for_room_says_so_and_can_be_stopped(nodes, tmp_path):
    config = {"kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"}}
    options = ["--cluster", nodes, "--shards", "7"]
    with Daemon(tmp_path, config | {"monitors": [quick_section()]}, options=options) as daemon:
        eventually(lambda: "no CPU is free; waiting for room" in daemon.log)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 130
    eventually(lambda: not workers())


def test_a_replay_outlives_a_worker_killed_in_mid_stream(nodes, tmp_path):
    (tmp_path / "aucmon.yaml").write_text(yaml.safe_dump({"monitors": [quick_section()]}))
    words = ["replay", "--config", tmp_path / "aucmon.yaml", "--format", "json"]
    for stream, parts in zip(
        ["impressions", "labels"], zip(*scenes(16, 4), strict=True), strict=True
    ):
        pl.concat(parts).write_parquet(tmp_path / f"{stream}.parquet")
        words += [f"--{stream}", tmp_path / f"{stream}.parquet"]
    expected = list(map(json.loads, aucmon(*words).stdout.splitlines()))
    assert any(result["alerts"] for result in expected)

    command = [*AUCMON, *words, "--cluster", nodes, "--shards", "3"]
    # A small pipe holds the replay back until it is read.
    options = {"stdout": PIPE, "stderr": PIPE, "text": True, "pipesize": 4096}
    with subprocess.Popen(command, cwd=tmp_path, **options) as process:
        first = process.stdout.readline()
        assert Path(f"/proc/{workers()[0]}/cwd").readlink() == tmp_path  # for relative paths
        os.kill(workers()[0], signal.SIGKILL)
        lines, errors = [first, *process.stdout], process.stderr.read()
    assert "starting over" in errors
    assert_close(list(map(json.loads, lines)), expected)


def test_replay_and_the_daemon_give_the_causes_of_one_process(nodes, mock_kafka, tmp_path):
    expected = causes.replayed_episodes(in_process, tmp_path)
    on_ray = "--cluster", nodes, "--shards", "2"
    causes.assert_same_episodes(causes.replayed_episodes(aucmon, tmp_path, *on_ray), expected)
    causes.assert_same_episodes(causes.daemon_episodes(mock_kafka, tmp_path, *on_ray), expected)


def test_the_daemon_outlives_a_worker_and_a_driver_and_changes_its_shards(
    nodes, mock_kafka, tmp_path
):
    played, section = scenes(16, 4), quick_section(windows=["5m", "15m"])
    single = play(Rig(scene_kafka(), tmp_path / "single", section), played)
    topics = mock_kafka.topic("impressions", 3), mock_kafka.topic("labels", 2)
    state = {"directory": str(tmp_path / "state"), "interval": "1s"}
    daemon = Daemon(tmp_path, {"kafka": mock_kafka.section, "monitors": [section], "state": state})

    def send(first, last):
        for scene in played[first : last + 1]:
            for topic, events in zip(topics, scene, strict=True):
                mock_kafka.send(topic, events)

    def expect(last):
        end = end_of(last - 2)
        expected = [result for result in single.results.values() if result["end"] == end]
        assert_close(daemon.results_ending(end), expected)
        return expected

    def is_saved():
        return daemon.metric("aucmon_checkpoint_timestamp_seconds") or 0

    daemon.options = ["--cluster", nodes, "--shards", "2"]
    with daemon:
        send(0, 6)
        expect(6)
        saved_at = is_saved()
        eventually(lambda: is_saved() > saved_at + 1)
        send(7, 9)
        os.kill(workers()[0], signal.SIGKILL)
        send(10, 12)
        expect(12)
        eventually(lambda: "new workers have taken over" in daemon.log)
        send(13, 14)
    eventually(lambda: not workers())

    daemon.options = ["--cluster", nodes, "--shards", "3"]
    with daemon:
        send(15, 17)
        expect(17)
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "the config has been reloaded" in daemon.log)
        send(18, 19)
        assert any(result["alerts"] for result in expect(19))
        where = {"stream": "impressions", "outcome": "accepted"}
        assert (
            daemon.metric("aucmon_records_total", **where)
            == single.fates("impressions")["accepted"]
        )
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    assert "Traceback" not in daemon.log


def test_other_versions_are_refused_in_one_line(nodes, rows, tmp_path):
    words = ["evaluate", rows, "--cluster", nodes, "--shards", "1"]
    (tmp_path / "aucmon-9.dist-info").mkdir()
    (tmp_path / "aucmon-9.dist-info/METADATA").write_text("Name: aucmon\nVersion: 9\n")
    newer = f"sys.path.insert(0, {str(tmp_path)!r})"
    assert "and this process has aucmon 9" in refusal(*words, after=newer)
    assert "Version mismatch" in refusal(*words, after="import ray; ray.__version__ = '2.0.0'")


def test_bad_addresses_and_a_missing_extra_are_refused_in_one_line(offline, rows):
    words = ["evaluate", rows, "--shards", "2", "--cluster"]
    assert "cannot be reached: Connection refused" in refusal(*words, f"127.0.0.1:{free_port()}")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as page:
        Thread(target=page.handle_request, daemon=True).start()
        assert "not the port of a Ray head" in refusal(*words, f"127.0.0.1:{page.server_port}")
    assert "should be local, auto, or" in refusal(*words, "ray://127.0.0.1:10001")
    assert "go together" in refusal(*words[:-1])
    assert "between 1 and" in refusal(*words, "local", "--shards", "0")
    assert "'.[ray]'" in refusal(*words, "local", after="sys.modules['ray'] = None")


def test_the_single_process_imports_nothing_of_the_cluster(rows):
    program = """
import sys
import monitor.commands.replay, monitor.commands.operations, monitor.daemon.daemon
from monitor.commands.cli import main
try:
    main()
finally:
    assert not {"ray", "monitor.cluster"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, "evaluate", rows], check=True)


def test_a_funnel_with_two_waits_is_exact_through_a_restart_on_more_shards(
    nodes, mock_kafka, tmp_path
):
    outlives_a_kill(mock_kafka, tmp_path, *(["--cluster", nodes, "--shards", n] for n in "23"))
