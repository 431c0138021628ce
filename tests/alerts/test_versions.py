import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from monitor import replay
from monitor.alerts import versions
from monitor.alerts.challenger import MOST_VERSION_TRIALS
from monitor.demo.traffic import Traffic
from monitor.state.folder import BlockFolder
from monitor.times import HOUR, MINUTE, format_time
from tests.support.engines import START, Driver, feed_section
from tests.support.rigs import assert_close
from tests.support.rollouts import HOURLY, gates, serving, some_users, story, versioned
from tests.support.shards import ShardedDriver
from tests.support.stories import Story, alert_of

EVERYONE = pl.lit(True)


def one_pane(kind=Driver, folder=None):
    shown, clicks = Traffic(1, 200, click_rate=0.2).generate(START, 60)
    shown = serving((some_users("012"), "prod", "b2", 1))(shown)
    driver = kind(versioned(feed_section(wait="1h", step="1h")), folder)
    driver.feed(shown, clicks, START + 2 * HOUR)
    return driver, shown.with_columns(y=pl.col("impression_id").is_in([*clicks["impression_id"]]))


@pytest.mark.parametrize("kind", [Driver, ShardedDriver])
@pytest.mark.parametrize("durable", [False, True])
def test_each_version_has_its_own_measures_and_the_window_has_them_all(kind, durable, tmp_path):
    driver, rows = one_pane(kind, BlockFolder(tmp_path) if durable else None)
    (result,) = driver.results
    assert result["overall"]["auc"] == pytest.approx(roc_auc_score(rows["y"], rows["score"]))
    assert list(result["segments"]) == ["country", "device", "surface"]
    found = driver.engine.detector.versions.json
    assert {one["version"] for one in found} == {"b1", "b2"}
    for one in found:
        own = rows.filter(build=one["version"])
        assert (one["impressions"], one["positives"]) == (len(own), own["y"].sum())
        assert [one["first"], one["last"]] == [*map(format_time, own["ts"].gather([0, -1]))]
        assert one["auc"] == pytest.approx(roc_auc_score(own["y"], own["score"]))
        assert one["log_loss"] == pytest.approx(log_loss(own["y"], own["score"]))
        assert one["calibration_ratio"] == pytest.approx(own["score"].sum() / own["y"].sum())


def test_versions_change_no_result():
    def results(versions):
        played = story(100, versions)
        return played.play(3, change=serving(build=HOURLY))

    assert_close(results(True), results(False))


def test_a_version_is_known_before_its_labels_are():
    driver = Driver(versioned(feed_section(wait="7d", step="1h")))
    shown, _ = Traffic(1, 20).generate(START, 180)
    driver.feed(serving(build=HOURLY)(shown), None, START + 3 * HOUR)
    found = [
        (one["version"], one["replaced"], one["serving"], one["auc"])
        for one in driver.engine.detector.versions.json
    ]
    assert found == [("h0", None, False, None), ("h1", "h0", False, None), ("h2", "h1", True, None)]
    assert "wait for their labels" in gates(driver.engine)["prod", "h2"].reason


def test_one_incident_over_hourly_versions_is_one_episode_that_names_the_first():
    played = story()
    played.play(7, change=serving(build=HOURLY))
    results = played.play(4, change=serving((EVERYONE, "prod", HOURLY, 1.5)))
    (episode,) = (one for one in played.episodes("auc_drop") if one["severity"] == "critical")
    assert episode["summary"].endswith("It began with version h7")
    assert alert_of(results[-1], "auc_drop")["version"] == "h7"
    # Each bad version is held against the last good one, and not against the one before it.
    newest = gates(played.engine)["prod", "h10"]
    assert (newest.verdict, newest.baseline.version, newest.baseline.before) == ("fail", "h6", 1)
    assert not played.episodes("challenger_worse")

    played.play(1, change=serving(build=HOURLY))
    assert gates(played.engine)["prod", "h11"].verdict != "fail"


def test_a_drop_two_panes_after_a_launch_names_no_version():
    played = story()
    played.play(6, change=serving())
    played.play(1, change=serving(build="b2"))
    results = played.play(2, change=serving((EVERYONE, "prod", "b2", 1.5)))
    assert alert_of(results[-1], "auc_drop")["version"] is None


def test_impressions_sent_again_in_the_step_of_a_launch_name_no_version():
    played, hourly = story(), serving(build=HOURLY)
    played.play(5, change=hourly)
    results = played.play(1, change=lambda rows: pl.concat([hourly(rows)] * 3).sort("ts"))
    alert = alert_of(results[-1], "traffic_shift")
    assert alert["version"] is None
    assert alert["summary"].endswith("Each impression counts once")


def test_ties_that_came_with_a_version_name_it_without_labels():
    played = story()
    played.play(6, change=serving())
    played.play(1, change=lambda rows: serving(build="b2")(rows).with_columns(score=0.1))
    assert played.episodes("score_ties")[0]["summary"].endswith("It began with version b2")


def test_a_feature_that_broke_with_a_version_names_it():
    shown, clicks = Traffic(1, 300, click_rate=0.15).generate(START, 9 * 60)
    is_new = pl.col("ts") >= START + 8 * HOUR
    shown = serving((is_new, "prod", "b2", 0))(shown).with_columns(
        ctr=pl.when(is_new).then(0).otherwise("score"),
        score=pl.when(is_new).then(pl.col("score").shuffle(1)).otherwise("score"),
    )
    found = replay(versioned(feed_section(features=["ctr"])), shown, clicks).episodes
    assert found.filter(kind="feature_broken")["summary"][0].endswith("It began with version b2")


@pytest.mark.parametrize("build", [(pl.col("ts") // MINUTE).cast(pl.String), pl.col("request_id")])
def test_endless_versions_take_bounded_room(build, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 20)
    monkeypatch.setattr("monitor.windows.versions.MOST_IN_A_PANE", 10)
    played = story(50, step="10m", segments=[])
    assert played.play(1, change=serving(build=build))
    detector = played.engine.detector
    assert len(detector.versions.known) == 20
    assert len(detector.challengers.trials) <= MOST_VERSION_TRIALS + 2 * 10
    kept = [one for one in played.engine.rows.windows.sealed["prod"] if one.joined]
    assert len(kept) == 1


def test_a_monitor_with_one_model_and_no_versions_keeps_nothing_for_them():
    played = Story(Traffic(1, 50), step="30m")
    played.play(2)
    assert not played.engine.detector.versions.known and not gates(played.engine)
