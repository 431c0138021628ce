"""Restarting with another config, or from state that a replay built."""

import shutil

import polars as pl
import pytest
import yaml

from monitor.commands.cli import main
from monitor.config.monitors import Monitor
from monitor.errors import UserError
from monitor.state.changes import refuse_new_meaning, settings_of
from monitor.times import DAY
from tests.support.rigs import (
    Rig,
    assert_close,
    end_of,
    play,
    quick_section,
    scene_kafka,
    scenes,
    send_scene,
)

STORY, CHANGED_AT = scenes(20, 6), 19
BEFORE = quick_section(windows=["5m", "10m"])


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """A run to the end, whose checkpoint is from CHANGED_AT."""
    rig = play(Rig(scene_kafka(), tmp_path_factory.mktemp("state"), BEFORE), STORY[:CHANGED_AT])
    rig.checkpoint()
    return play(rig, STORY[CHANGED_AT:])


@pytest.fixture
def go_on_with(unchanged, tmp_path):
    def go_on(*monitors):
        kafka = scene_kafka()
        for scene in STORY[:CHANGED_AT]:
            send_scene(kafka, scene)
        rig = Rig(kafka, shutil.copytree(unchanged.path, tmp_path / "state"), *monitors)
        play(rig, STORY[CHANGED_AT : CHANGED_AT + 1]).checkpoint()
        rig.restart()
        return play(rig, STORY[CHANGED_AT + 1 :])

    return go_on


def of(rig, window="5m", monitor="feed"):
    return [one for key, one in rig.results.items() if (key[0], key[2]) == (monitor, window)]


def assert_same_figures(results, expected):
    assert len(results) >= 7
    for got, wanted in zip(results, expected[-len(results) :], strict=True):
        assert_close(got["overall"], wanted["overall"])


@pytest.mark.parametrize(
    "change",
    [
        {"windows": ["5m"]},
        {"windows": ["5m", "10m", "15m"]},
        {"segments": []},
        {"segments": ["surface", "device"]},
        {"measures": {"worst_pairs": 2}},
        {"limits": {"segments": 2}},
        {"alerts": {"auc_drop": {"severity": "info"}}},
    ],
    ids=str,
)
def test_a_harmless_change_keeps_the_windows_counters_and_baseline(go_on_with, unchanged, change):
    rig = go_on_with(BEFORE | change)
    assert_same_figures(of(rig), of(unchanged))
    assert rig.engine.fates == unchanged.engine.fates
    assert "auc_drop" in rig.firing()
    assert of(rig)[-1]["segments"].keys() == set((BEFORE | change)["segments"])
    assert {one.window for one in rig.engine.latest} == set((BEFORE | change)["windows"])


def test_an_alert_that_is_turned_off_stays_quiet(go_on_with):
    assert "auc_drop" not in go_on_with(BEFORE | {"alerts": {"auc_drop": "off"}}).firing()


@pytest.mark.parametrize(
    ("change", "window"),
    [({"windows": ["5m", "25m"]}, "25m"), ({"segments": ["device", "surface"]}, "10m")],
)
def test_what_is_added_is_incomplete_until_it_is_exact(go_on_with, tmp_path, change, window):
    results = of(go_on_with(BEFORE | change), window)
    fresh = of(play(Rig(scene_kafka(), tmp_path / "fresh", BEFORE | change), STORY), window)
    results = [one for one in results if one["end"] > end_of(CHANGED_AT - 3)]
    assert (results[0]["complete"], results[-1]["complete"]) == (False, True)
    for got, wanted in zip(results, fresh[-len(results) :], strict=True):
        if got["complete"]:
            assert_close(got["segments"], wanted["segments"])


def test_an_added_monitor_joins_in_and_disturbs_no_other(go_on_with, unchanged):
    rig = go_on_with(BEFORE, BEFORE | {"name": "new"})
    assert_close(of(rig), of(unchanged)[-len(of(rig)) :])
    expected = {one["end"]: one["overall"] for one in of(unchanged)}
    first, *later = of(rig, monitor="new")
    # It cannot know that none of its first pane's labels were among those that it skipped.
    assert later and "labels_missing" in first["incomplete"]
    assert first["overall"]["impressions"] == 0
    for result in later:
        assert result["complete"]
        assert_close(result["overall"], expected[result["end"]])


def test_changed_measures_start_their_baselines_again(go_on_with, caplog):
    assert of(go_on_with(BEFORE | {"measures": {"ndcg_k": 3}}))[-1]["alerting"] == "learning"
    assert "their baselines start again" in caplog.text


def changed(section, **changes):
    inner = {key: section[key] | new for key, new in changes.items() if isinstance(new, dict)}
    return Monitor.model_validate(section | changes | inner)


AGES = {"name": "age", "field": "years", "bins": [18]}
DERIVED = BEFORE | {"segments": ["device", AGES, {"name": "both", "cross": ["age", "device"]}]}


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"labels": {"wait": "3m"}}, "labels.wait"),
        ({"labels": {"topic": "other"}}, "labels.topic"),
        ({"labels": {"where": {"kind": "click"}}}, "labels.where"),
        ({"impressions": {"fields": {"id": "impression_id", "score": "p"}}}, "fields.score"),
        ({"impressions": {"score_direction": "lower_is_positive"}}, "impressions.score_direction"),
        ({"step": "1m"}, "step (5m)"),
        ({"score_type": "logit"}, "score_type"),
        ({"segments": [AGES | {"bins": [21]}]}, "segments.age.bins"),
        ({"segments": DERIVED["segments"][2:]}, "segments.both.cross"),
    ],
)
def test_a_change_of_meaning_names_the_key(change, key):
    with pytest.raises(UserError, match=r"monitor 'feed'.*--reset-state") as raised:
        refuse_new_meaning(changed(DERIVED, **change), settings_of(changed(DERIVED)))
    assert key in str(raised.value)


def test_how_events_are_reached_is_no_part_of_their_meaning_and_is_not_saved():
    schema = {"registry": "http://localhost:8081", "username": "Zq7", "password": "Zq7"}
    labels = {"missing": "negative", "max_stall": "2h", "expected_every": "1h"}
    new = changed(DERIVED, impressions={"format": "avro", "schema": schema}, labels=labels)
    assert settings_of(new) == settings_of(changed(DERIVED))


@pytest.mark.parametrize(
    ("first_in_kafka", "expired", "strays"),
    [(0, False, 0), (15, False, 0), (15, False, 1), (17, True, 0), (21, False, 0), (21, True, 0)],
)
def test_the_daemon_goes_on_from_a_replay(tmp_path, monkeypatch, first_in_kafka, expired, strays):
    """The files have 19 scenes. Kafka overlaps them, or starts two scenes after their end."""
    section = quick_section(wait="14m")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("monitor.commands.cli.start_logging", lambda: None)
    (tmp_path / "config").write_text(yaml.safe_dump({"monitors": [section]}))
    for name, parts in zip("il", zip(*STORY[:19], strict=True), strict=True):
        ahead = parts[0][:strays].with_columns(pl.col("ts") + DAY, impression_id=pl.lit(name))
        pl.concat([ahead, *parts]).write_parquet(f"{name}.parquet")
    words = "replay --config config --impressions i.parquet --labels l.parquet --save-state state"
    with pytest.raises(SystemExit, match="0"):
        main(words.split())

    kafka = scene_kafka()
    for topic in kafka.logs if expired else ():
        kafka.send(topic, [b"gone"] * 6)
        for partition in range(len(kafka.logs[topic])):
            kafka.expire(topic, partition)
    for scene in STORY[first_in_kafka:]:
        send_scene(kafka, scene)
    rig = Rig(kafka, tmp_path / "state", section, start=None)
    rig.run()

    whole = play(Rig(scene_kafka(), tmp_path / "whole", section), STORY)
    expected = {one["end"]: one for one in of(whole)}
    for result in of(rig):
        if result["complete"]:
            assert_close(result["overall"], expected[result["end"]]["overall"])
    if first_in_kafka < 19:
        assert_close(of(rig), of(whole)[-len(of(rig)) :])
        assert [one["end"] for one in of(rig)] == [end_of(n) for n in range(15, 22)]
        assert of(rig)[-1]["alerting"] == "active"
    else:
        assert rig.fates("impressions")["unlabelled"]
