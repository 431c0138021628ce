"""`evaluate` and `replay` on shards against the single process."""

import json
import socket
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from monitor.cluster.actors import NoCapacity
from monitor.cluster.readers import Original
from monitor.columns.events import Events
from monitor.commands.cli import main
from monitor.config.monitors import Monitor
from monitor.engine.engine import Engine
from monitor.evaluation.ranking import RandomIds
from monitor.rows.local import LocalStore
from monitor.sources.files.dataset import Dataset
from monitor.state import engines
from monitor.state.directory import StateDirectory
from monitor.times import FAR_AHEAD
from tests.support.engines import delivery
from tests.support.rigs import assert_close
from tests.support.rough import section, table, traffic
from tests.support.shards import inline, lose_a_worker_in

EVALUATIONS = {
    "scores alone": "--segment shop --model model",
    "everything": "--user user --request request --weight weight --id id --model model "
    "--segment shop --max-segments 3 --worst-pairs 4 --extra curves --extra users --extra lists "
    "--extra standard_errors --extra within_segments --extra pairwise_losses",
    "requests": "--request request --worst-pairs 2",
    "picked": "--where shop=a --where shop= --where model=v1 --score-direction lower_is_positive "
    "--id id --id user --worst-pairs 2",
}


@pytest.fixture
def run(monkeypatch, capsys):
    """Gives the exit status, the lines printed and the errors."""
    monkeypatch.setattr("monitor.commands.cli.start_logging", lambda: None)
    monkeypatch.setattr("monitor.sources.files.contents.BLOCK_LETTERS", 9001)
    monkeypatch.setattr("monitor.cluster.readers._WORTH_SENDING", 100)

    def run(words, cluster=None):
        if cluster:
            monkeypatch.setattr(
                "monitor.cluster.ray_connection.connect", lambda *_: nullcontext(cluster)
            )
            words = [*words, "--cluster", "local", "--shards", cluster.shards]
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words), "--format", "json"])
        printed = capsys.readouterr()
        return ended.value.code, list(map(json.loads, printed.out.splitlines())), printed.err

    return run


@pytest.fixture
def rows(tmp_path):
    random, count = np.random.default_rng(0), 1500
    columns = {
        "score": random.random(count).round(2),
        "label": random.choice([0, 0, 0, 1, 2], count),
        "weight": random.choice([0, 0.5, 2], count),
        "user": random.choice(["", "heavy", "heavy", "heavy", *"abcdef"], count),
        "request": random.choice(["", *map(str, range(90))], count),
        "id": random.choice(["", *map(str, range(9))], count),
        "model": random.choice(["v1", "v2"], count),
        "shop": random.choice(["", "e\u0301", "\u00e9", *"abcd"], count),
    }
    columns["score"][700] = np.nan
    pl.DataFrame(columns).write_csv(tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


@pytest.fixture
def replay(tmp_path):
    monitors = [section("negative"), section("ignore", name="known")]
    (tmp_path / "aucmon.yaml").write_text(yaml.safe_dump({"monitors": monitors}))
    words = ["replay", "--config", tmp_path / "aucmon.yaml"]
    for stream, events in zip(["impressions", "labels"], traffic(monitors[0], 1), strict=True):
        table(events).write_ndjson(tmp_path / f"{stream}.jsonl")
        words += [f"--{stream}", tmp_path / f"{stream}.jsonl"]
    return words


@pytest.mark.parametrize("shards", [1, 2, 3])
@pytest.mark.parametrize("options", EVALUATIONS.values(), ids=EVALUATIONS)
def test_evaluate_gives_the_single_process_results(run, rows, options, shards):
    words = ["evaluate", rows, *options.split()]
    expected = run(words)
    assert expected[0] == 0, expected
    assert_close(run(words, inline(shards))[:2], expected[:2])


def test_a_missing_column_is_refused_as_in_the_single_process(run, rows):
    words = ["evaluate", rows, "--user", "usr"]
    assert run(words, inline(2)) == run(words)
    assert run(words)[0] == 2


def test_buckets_are_the_same_however_many_are_drawn_at_a_time():
    def buckets(*counts):
        ids = RandomIds()
        made = [ids.filled(Events({"score": np.zeros(count)}))["id"] for count in counts]
        return (np.concatenate(made) >> 32).astype(np.uint8).tolist()

    assert buckets(3, 0, 1, 9, 2, 85) == buckets(100)


@pytest.mark.parametrize("fatal_call", [None, 3, 200, 900])
def test_a_replay_prints_each_window_once_whenever_a_worker_is_lost(
    run, replay, fatal_call, caplog
):
    expected = run(replay)
    assert expected[1]
    assert_close(run(replay, inline(2, fatal_call))[:2], expected[:2])
    assert ("starting over" in caplog.text) == bool(fatal_call)


def test_an_evaluation_starts_over_when_a_worker_is_lost(run, rows, caplog):
    assert_close(run(["evaluate", rows], inline(2, 9))[:2], run(["evaluate", rows])[:2])
    assert "starting over" in caplog.text


def test_a_cluster_with_no_room_is_waited_for_only_once(run, rows, caplog):
    def full(_):
        raise NoCapacity("no room")

    cluster = inline(2)
    cluster.runtime.start = full
    assert run(["evaluate", rows], cluster) == (2, [], "aucmon: no room\n")
    assert "starting over" not in caplog.text


@pytest.mark.parametrize("command", ["evaluate", "replay"])
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (Path.unlink, "No such file"),
        (lambda path: path.write_text(path.read_text()[:-9]), "differs from the driver's"),
        (lambda path: path.write_text(path.read_text().replace("1", "0")), "differs from"),
    ],
    ids=["missing", "shorter", "as long"],
)
def test_a_node_without_the_drivers_file_is_named(
    run, rows, replay, monkeypatch, command, change, problem
):
    def as_on_another_node(source, seen=Original.of):
        original = seen(source)
        change(source.paths[0])
        return original

    monkeypatch.setattr(Original, "of", as_on_another_node)
    status, printed, errors = run(replay if command == "replay" else [command, rows], inline(2))
    assert (status, printed) == (2, [])
    assert f", on the node {socket.gethostname()}: {problem}" in errors


def test_a_file_that_has_grown_is_still_the_drivers(rows):
    original = Original.of(Dataset([rows]))
    rows.write_text(rows.read_text() * 2)
    assert original.here().paths == [rows]


@pytest.mark.parametrize("fatal_step", [None, "join_part", "save"])
def test_a_replay_on_shards_saves_the_state_that_one_process_would(
    run, replay, tmp_path, monkeypatch, caplog, fatal_step
):
    monkeypatch.setattr("monitor.commands.replay_state.CHECKPOINT_ROWS", 300)
    if fatal_step:
        lose_a_worker_in(monkeypatch, fatal_step, after=4)
    restored = []
    for name, cluster in ("single", None), ("sharded", inline(3)):
        assert run([*replay, "--save-state", tmp_path / name], cluster)[0] == 0
        monitor = Monitor.model_validate(section("negative"))
        engine = Engine(monitor, LocalStore(monitor, durable=True))
        engines.restore(engine, StateDirectory(tmp_path / name).read().monitors["rough"])
        engine.rows.load_windows()
        last = engine.receive(delivery(monitor, watermark=FAR_AHEAD))
        restored.append(([one.json for results in last for one in results], dict(+engine.fates)))
    assert restored[0][0]
    assert ("starting over" in caplog.text) == bool(fatal_step)
    assert_close(*restored)
