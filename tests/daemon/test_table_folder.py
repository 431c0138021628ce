"""The daemon's folder of tables, through crashes."""

import errno
import random
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitor.config.file import Tables
from monitor.daemon import table_folder
from monitor.daemon.table_folder import Archive
from monitor.export.tidy import episodes_table
from monitor.times import DAY, HOUR
from tests.daemon.test_operations import STORY, config, results_ending, running, send  # noqa: F401
from tests.support.engines import START, Driver, joined_section
from tests.support.programs import eventually
from tests.support.rigs import STEP, Rig, quick_section, scene_kafka, scenes, send_scene

KEYS = ["monitor", "model", "window", "end", "dimension", "segment"]


def read(folder, table="results"):
    return pl.read_parquet(folder / table).drop("day")


def test_each_window_and_episode_is_there_once_wherever_the_daemon_is_killed(tmp_path):
    """Kills come before the tables are written, between them and the checkpoint, and after both."""
    luck, settings = random.Random(0), Tables(directory=tmp_path / "tables")
    kafka, kept = scene_kafka(), Archive(settings)
    with closing(Rig(kafka, tmp_path / "state", quick_section())) as rig:
        for number, scene in enumerate([*scenes(40, 8), None]):
            if scene:
                send_scene(kafka, scene)
            for _ in range(3):
                kafka.now += STEP // 100
                for _ in rig.steps():
                    kept.add(rig.pipeline.engines.values())
            for write in [kept.flush, rig.checkpoint][: luck.randrange(3) if scene else 2]:
                write()
            if scene and number % 5 == 0:
                rig.restart()
                kept = Archive(settings)
        episodes = [one.record("feed") for one in rig.engine.history.episodes()]
    found = read(settings.directory)
    assert not found.select(KEYS).is_duplicated().any()
    overall = found.filter(pl.col("segment").is_null()).sort("end")
    published = [one["overall"]["auc"] for _, one in sorted(rig.results.items())]
    assert overall["auc"].to_list() == pytest.approx(published) and len(published) > 20
    assert episodes
    stored = read(settings.directory, "episodes")
    assert_frame_equal(stored, episodes_table(episodes), check_row_order=False)
    assert len(pd.read_parquet(settings.directory / "results")) == len(found)


def test_a_long_wait_has_its_own_files_and_does_not_outlast_the_retention(tmp_path):
    kept = Archive(Tables(directory=tmp_path, retention="1d"))
    shown, clicked = scenes(20, 6)[0]
    for wait, days in ("4m", 5), ("5d", 0):
        driver = Driver(quick_section(wait=wait))
        rows = [of.with_columns(pl.col("ts") + days * DAY) for of in (shown, clicked)]
        driver.feed(*rows, START + days * DAY + STEP + driver.monitor.wait)
        driver.engine.latest = [replace(one, horizon=wait) for one in driver.engine.latest]
        kept.add([driver.engine])
    kept.flush()
    names = sorted(path.name for path in tmp_path.glob("results/*/*"))
    assert names == ["aucmon-feed_4m-00.parquet", "aucmon-feed_5d-00.parquet"]


def publish(driver, kept, hour):
    time = START + hour * HOUR
    driver.feed({"ts": [time] * 2, "score": [0.1, 0.2], "label": [0, 1]}, watermark=time + HOUR)
    kept.add([driver.engine])


def test_old_days_go_and_other_files_stay(tmp_path):
    kept = Archive(Tables(directory=tmp_path, retention="2d"))
    driver = Driver(joined_section(name="../a b"))
    for day in range(5):
        publish(driver, kept, 24 * day)
        kept.flush()
        (tmp_path / "results/day=2026-03-02/notes.parquet").touch()
    (tmp_path / "results/day=2026-03-02/notes.parquet").unlink()
    days = (read(tmp_path)["end"].dt.epoch("ms") - START) // DAY
    assert days.to_list() == [2, 3, 4] and not (tmp_path / "results/day=2026-03-03").exists()


def test_a_window_that_is_published_again_with_other_segments_stays_as_it_was(tmp_path):
    for city in "Bern", "Rome":
        kept, driver = (
            Archive(Tables(directory=tmp_path)),
            Driver(joined_section(segments=["city"])),
        )
        rows = {"ts": [START] * 2, "score": [0.1, 0.2], "label": [0, 1], "city": [city] * 2}
        driver.feed(rows, watermark=START + HOUR)
        kept.add([driver.engine])
        kept.flush()
    assert read(tmp_path)["segment"].to_list() == [None, "Bern"]


def test_a_full_disk_loses_and_repeats_nothing(tmp_path, monkeypatch):
    kept, driver = Archive(Tables(directory=tmp_path)), Driver(joined_section())
    for hour in range(3):
        publish(driver, kept, hour)
    room = iter([True, False])

    def write(path, data):
        Path.write_bytes(path, data if (fits := next(room, True)) else data[:9])
        if not fits:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(table_folder, "write_durably", write)
    with pytest.raises(OSError, match="must be written first: No space left"):
        kept.flush()
    assert len(read(tmp_path)) == 1
    kept.flush()
    assert read(tmp_path)["end"].dt.hour().to_list() == [1, 2, 3]


def test_a_damaged_file_is_set_aside(tmp_path):
    kept = Archive(Tables(directory=tmp_path))
    (day := tmp_path / "results/day=2026-03-02").mkdir(parents=True)
    (day / "aucmon-joined-01.parquet").write_text("damaged")
    publish(Driver(joined_section()), kept, 0)
    kept.flush()
    assert len(read(tmp_path)) == 1
    assert [path.read_text() for path in tmp_path.glob("damaged-*")] == ["damaged"]


def test_the_daemon_writes_no_checkpoint_ahead_of_its_tables(mock_kafka, config, tmp_path):  # noqa: F811
    config["tables"] = {"directory": str(tmp_path / "tables")}
    (tmp_path / "tables").mkdir()
    (obstacle := tmp_path / "tables/results").touch()
    send(mock_kafka, STORY[:4])
    with running(config) as daemon:
        results_ending(daemon, 1)
        eventually(lambda: daemon.snapshot.checkpoints.failing, 30)
    obstacle.unlink()
    send(mock_kafka, STORY[4:6])
    with running(config) as daemon:
        results_ending(daemon, 3)
    ends = read(tmp_path / "tables").filter(pl.col("segment").is_null())["end"].dt.epoch("ms")
    assert ends.to_list() == [START + STEP * scene for scene in range(1, 5)]
