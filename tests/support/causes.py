"""Two incidents with causes, and the episodes that `replay` and the daemon make of them."""

import json
from contextlib import closing
from functools import cache

import polars as pl
import yaml

from monitor.state.directory import StateDirectory
from monitor.times import format_time
from tests.support.engines import START
from tests.support.features import ON_H3, STEP, broken, clicks, rows, section
from tests.support.programs import Daemon
from tests.support.rigs import assert_close

# The sample is half of each pane.
SECTION = section(limits={"sample_rows": 512})
LAST_END = format_time(START + 32 * STEP)


@cache
def streams():
    """A feature goes missing on a host, and later another host ranks backwards."""
    backwards = {"served": False, "score": (1 - pl.col("score")) ** 8}
    parts = [rows(0, 12), broken(rows(12, 2), ON_H3, affinity=None), rows(14, 10)]
    table = pl.concat([*parts, broken(rows(24, 9), pl.col("host") == "h5", **backwards)])
    return {"impressions": table.drop("label"), "labels": clicks(table)}


def replayed_episodes(run, folder, *options):
    """`run` runs a command."""
    (folder / "replay.yaml").write_text(yaml.safe_dump({"monitors": [SECTION]}))
    words = ["replay", "--config", folder / "replay.yaml", "--episodes", folder / "episodes"]
    for stream, events in streams().items():
        events.write_parquet(folder / f"{stream}.parquet")
        words += [f"--{stream}", folder / f"{stream}.parquet"]
    done = run(*words, *options)
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, (folder / "episodes").read_text().splitlines()))


def daemon_episodes(kafka, folder, *options):
    """As its last checkpoint has them."""
    for stream, events in streams().items():
        kafka.send(kafka.topic(stream, 3), events)
    with Daemon(folder, {"kafka": kafka.section, "monitors": [SECTION]}, options=options) as daemon:
        daemon.results_ending(LAST_END)
        daemon.process.terminate()
        assert daemon.process.wait(120) == 0
    with closing(StateDirectory(folder / "state")) as state:
        episodes = state.read(lambda *_: {}).monitors["feed"].history.episodes()
    return [one.record("feed") for one in sorted(episodes, key=lambda one: one.raised_at)]


def assert_same_episodes(got, expected):
    assert_close(got, expected)
    named = {(of["fault"], of["feature"], *of["where"].values()) for e in got for of in e["causes"]}
    assert named >= {("missing", "affinity", "h3"), ("auc", None, "h5")}
