"""Incidents through the engine, the daemon's pipeline, its checkpoints, shards and replay."""

from datetime import datetime, timedelta
from functools import cache
from random import Random

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import monitor
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.export.http import Request
from monitor.export.sample_api import sample_routes
from monitor.times import DAY, HOUR, MINUTE, format_time
from tests.support.engines import START, delivery, joined_section
from tests.support.features import (
    FEATURES,
    ON_H3,
    STEP,
    FeatureDriver,
    broken,
    clicks,
    rows,
    samples,
    section,
)
from tests.support.rigs import Rig, assert_close, play, scene_kafka
from tests.support.shards import ShardedRig

ONSET = START + 40 * STEP
QUICK = section(windows=["5m"], limits={"sample_rows": 512})


def story(*later, **changes):
    return FeatureDriver(section(**changes)).play(pl.concat([rows(0, 40), *later]))


def first_cause(episode):
    return episode["causes"][0]["feature"], episode["causes"][0]["where"]


def test_a_break_pages_before_the_labels_and_the_drop_that_follows_names_it_too():
    episodes = story(broken(rows(40, 6), affinity=0.0), rows(46, 3)).episodes(
        "feature_broken", "auc_drop"
    )
    first, *later = episodes
    assert (first["kind"], first["severity"]) == ("feature_broken", "critical")
    times = [format_time(ONSET + at) for at in (0, STEP + MINUTE, 8 * STEP + MINUTE)]
    assert [first[key] for key in ("began_at", "raised_at", "ended_at")] == times
    assert {one["kind"] for one in later} == {"auc_drop"}
    for one in episodes:
        assert first_cause(one) == ("affinity", {})
        assert "affinity is 0 in 100% of the rows" in one["summary"]


@pytest.mark.parametrize(
    ("faults", "alerts", "severity"),
    [
        ({"price": None}, {}, "warning"),
        ({"price": None}, {"feature_broken": {"min_size": 0.0001}}, "critical"),
        ({"affinity": None}, {"auc_drop": {"min_size": 0.3}}, "warning"),
        ({"battery": None}, {}, "info"),
    ],
)
def test_severity_follows_harm(faults, alerts, severity):
    driver = FeatureDriver(section(alerts=alerts)).play(
        pl.concat([rows(0, 12), broken(rows(12, 2), **faults)])
    )
    assert [one["severity"] for one in driver.episodes("feature_broken")] == [severity]


@pytest.mark.parametrize(("panes", "raised"), [(3, []), (6, [4 * STEP + MINUTE])])
def test_a_break_must_last_as_long_as_its_rule_says(panes, raised):
    driver = FeatureDriver(section(alerts={"feature_broken": {"for": "15m"}}))
    driver.play(
        pl.concat([rows(0, 12), broken(rows(12, panes), affinity=0.0), rows(12 + panes, 4)])
    )
    expected = [format_time(START + 12 * STEP + at) for at in raised]
    assert [one["raised_at"] for one in driver.episodes("feature_broken")] == expected


def test_a_break_that_spreads_is_located_again_and_accepting_it_ends_it():
    driver = story(broken(rows(40, 3), ON_H3, tier=None), broken(rows(43, 2), tier=None))
    assert [one.where for one in driver.engine.investigator.status(0).broken] == [{}]
    assert first_cause(driver.episodes("feature_broken")[0]) == ("tier", {"host": "h3"})
    driver.engine.accept(None)
    assert all(
        one["ended_at"]
        for one in driver.play(broken(rows(45, 12), tier=None)).episodes("feature_broken")
    )


def with_canary(table):
    on_h7 = pl.col("host") == "h7"
    return table.with_columns(model=pl.when(on_h7).then(pl.lit("v2")).otherwise("model"))


@pytest.mark.parametrize(
    ("hosts", "accepted", "left"),
    [
        ({"affinity": "h3"}, "v2", {"v1"}),
        ({"affinity": "h3"}, "v1", set()),
        ({"affinity": "h3", "tier": "h7"}, "v2", {"v1"}),
        ({"affinity": "h3", "tier": "h7"}, None, set()),
    ],
)
def test_accepting_one_model_leaves_the_breaks_of_the_others(hosts, accepted, left):
    def traffic(first_pane, panes):
        table = with_canary(rows(first_pane, panes))
        for feature, host in hosts.items():
            table = broken(table, pl.col("host") == host, **{feature: None})
        return table

    def alerted():
        return {one["model"] for one in driver.episodes("feature_broken") if not one["ended_at"]}

    driver = FeatureDriver(section()).play(pl.concat([with_canary(rows(0, 14)), traffic(14, 3)]))
    assert len(alerted()) == len(hosts)
    driver.engine.accept(accepted)
    driver.play(traffic(17, 8))
    assert alerted() == left


@pytest.mark.parametrize(("accepted", "ends"), [("v1", True), ("v2", False)])
def test_accepting_one_model_leaves_the_slice_drop_of_another(accepted, ends):
    where, score = ON_H3 & (pl.col("device") == "ios"), (1 - pl.col("score")) ** 8
    bad = with_canary(broken(rows(24, 10), where, served=False, score=score))
    driver = FeatureDriver(section()).play(pl.concat([with_canary(rows(0, 24)), bad.head(7000)]))
    driver.engine.accept(accepted)
    (episode,) = driver.play(bad.tail(3000)).episodes("slice_drop")
    assert (episode["model"], bool(episode["ended_at"])) == ("v1", ends)


def test_a_break_on_one_host_pages_from_its_first_pane_at_a_click_rate_of_3_in_1000():
    before, after = (rows(*panes, 10_000, base=-6.6) for panes in ((0, 12), (12, 1)))
    after = broken(after, ON_H3, base=-6.6, affinity=0.0)
    assert before["label"].mean() == pytest.approx(0.003, rel=0.15)
    (episode,) = FeatureDriver(section()).play(pl.concat([before, after])).episodes()
    assert (episode["kind"], episode["severity"]) == ("feature_broken", "critical")
    assert first_cause(episode) == ("affinity", {"host": "h3"})


def test_a_slice_that_is_no_segment_warns_when_it_collapses_until_it_is_back():
    where, score = ON_H3 & (pl.col("device") == "ios"), 1 - pl.col("score")
    bad = broken(rows(40, 6), where, served=False, score=score**8)
    (episode,) = story(bad, rows(46, 14)).episodes("slice_drop")
    assert (episode["severity"], episode["causes"][0]["feature"]) == ("warning", None)
    assert episode["causes"][0]["where"] == {"device": "ios", "host": "h3"}
    assert episode["ended_at"]
    (later,) = story(bad, rows(46, 3), alerts={"slice_drop": {"for": "10m"}}).episodes("slice_drop")
    raised = [datetime.fromisoformat(one["raised_at"]) for one in (episode, later)]
    assert raised[1] - raised[0] == timedelta(minutes=10)


def test_a_feature_that_lost_its_power_brings_the_page_forward_and_ends_with_it():
    traffic = broken(rows(40, 24), tier=pl.col("tier").shuffle(1)), rows(64, 8)
    (warning,) = (driver := story(*traffic)).episodes("slice_drop")
    with_sample, without = (
        next(one for one in of.episodes("auc_drop") if one["severity"] == "critical")
        for of in (driver, story(*traffic, alerts={"slice_drop": "off"}))
    )
    assert first_cause(warning) == first_cause(with_sample) == ("tier", {})
    assert warning["raised_at"] < with_sample["raised_at"] < without["raised_at"]
    assert with_sample["ended_at"] <= warning["ended_at"]


def test_a_drop_soon_after_another_has_its_own_cause():
    def inverted(first, country):
        where = pl.col("country") == country
        return broken(rows(first, 8), where, served=False, score=(1 - pl.col("score")) ** 8)

    episodes = story(inverted(40, "JP"), rows(48, 6), inverted(54, "BR")).episodes("auc_drop")
    named = {
        (one["began_at"] > format_time(ONSET + HOUR), str(first_cause(one)))
        for one in episodes
        if one["causes"]
    }
    assert named == {(False, "(None, {'country': 'JP'})"), (True, "(None, {'country': 'BR'})")}


def test_without_features_the_cause_is_the_segment_and_nothing_is_sampled():
    bad = broken(
        rows(40, 6), pl.col("country") == "US", served=False, score=pl.col("score").shuffle(1)
    )
    driver = story(bad, features=[])
    (cause,) = driver.episodes("auc_drop")[0]["causes"]
    assert (cause["where"], cause["sampled"]) == ({"country": "US"}, False)
    assert cause["share"] == pytest.approx(0.4, abs=0.03)
    assert not driver.engine.investigator.archive.sealed


def test_what_comes_at_the_same_time_each_day_is_reported_only_at_first():
    table = rows(0, 3 * 288, 60)
    nightly = broken(table, ((pl.col("ts") - START) % DAY // HOUR).is_in([20, 21]), battery=None)
    episodes = FeatureDriver(section(step="1h")).play(nightly).episodes("feature_broken")
    assert [one["began_at"] for one in episodes] == [format_time(START + 20 * HOUR)]


def test_without_ids_rows_of_one_time_and_score_keep_their_labels_and_their_weight():
    table = rows(0, 3).with_columns(pl.col("ts") // STEP * STEP, pl.col("score").round(2))
    table = table.with_columns(x0=pl.col("label"))
    settings, found = joined_section(step="5m", features=["x0", "affinity"]), []
    for order in table, table.reverse():
        driver = FeatureDriver(settings)
        made = delivery(driver.monitor, order, None, START + 4 * STEP)
        made.samples = samples(driver.monitor, order)
        driver.receive(made)
        found.append(driver.engine.investigator.archive.sealed[0])
    first, sample = table.head(1000), found[0].sample.value
    assert found[0].auc == pytest.approx(roc_auc_score(first["label"], first["score"]))
    assert [sample.value(of) for of in sample.field("x0")] == sample["label"].tolist()
    assert (sample.cells == found[1].sample.value.cells).all()


@cache
def scenes():
    tables = [rows(pane, 1, 800) for pane in range(14)]
    tables[10:] = [broken(table, ON_H3, affinity=None) for table in tables[10:]]
    return [
        (table.drop("label"), clicks(table).filter(pl.col("ts") < table["ts"][0] + STEP))
        for table in tables
    ]


def test_restarts_shards_and_replay_agree_with_one_process_that_never_stops(tmp_path):
    steady = play(Rig(scene_kafka(), tmp_path / "steady", QUICK), scenes())
    rig = ShardedRig(scene_kafka(), tmp_path / "state", QUICK, shards=0)
    for at, scene in enumerate(scenes()):
        play(rig, [scene]).checkpoint()
        rig.shards = at % 3
        rig.restart()
    assert_close(rig.outcome(), steady.outcome())
    aucs = [[one.auc for one in of.engine.investigator.archive.sealed] for of in (rig, steady)]
    assert aucs[0] == aucs[1] != []
    (live,) = (one.record("feed") for one in steady.engine.history.episodes())
    assert first_cause(live) == ("affinity", {"host": "h3"})
    impressions, labels = (pl.concat(of) for of in zip(*scenes(), strict=True))
    replayed = monitor.replay({"monitors": [QUICK]}, impressions, labels).episodes
    assert replayed["summary"].to_list() == [live["summary"]]


def test_samples_leave_memory_and_survive_a_change_of_features(tmp_path):
    rig = play(
        Rig(scene_kafka(), tmp_path, QUICK | {"features": ["affinity", "host", "price"]}),
        scenes()[:9],
    )
    rig.checkpoint()
    archive, before = rig.engine.investigator.archive, dict(rig.results)
    assert archive.sealed and all(one.sample._value is None for one in archive.sealed)
    rig.restart(QUICK | {"features": [name for name in FEATURES if name != "price"]})
    play(rig, scenes()[9:])
    assert [one.feature for one in rig.pipeline.snapshots()[0].features.broken] == ["affinity"]
    assert all(result["complete"] for key, result in rig.results.items() if key not in before)
    rig.checkpoint()
    rig.restart(QUICK | {"features": []})
    assert not rig.engine.investigator.archive.sealed


def test_damaged_samples_cost_nothing_else(tmp_path):
    rig = play(Rig(scene_kafka(), tmp_path, QUICK), scenes()[:6])
    rig.checkpoint()
    own = rig.engine.investigator
    stretches = [*own.archive.sealed, *(one for of in own.archive.waiting.values() for one in of)]
    for block in *own.features.reference, *(one.sample for one in stretches):
        (tmp_path / "blocks" / block.name).write_bytes(b"damaged")
    rig.restart()
    assert rig.engine.latest
    assert "feature_broken" in play(rig, scenes()[6:]).firing()


ODD = {
    "affinity": [float("inf"), 1e308, 5e-324, None, pl.col("affinity") * 1e300, pl.col("ts")],
    "price": [0.0, -pl.col("price"), None],
    "tier": [None, pl.col("impression_id"), pl.lit("<none>")],
    "score": [0.5, 0.0, pl.col("score") * 1e300, -pl.col("score"), pl.col("score").round(0)],
    "label": [0, 1, 1 - pl.col("label")],
    "user_id": [None, pl.lit("one")],
    "weight": [0.0, 1e9],
    "model": [pl.lit("2"), pl.col("host")],
}


@pytest.mark.parametrize("seed", range(6))
def test_no_traffic_however_odd_stops_the_engine_or_the_api(seed):
    random, settings = Random(seed), section(windows=["10m"], limits={"sample_rows": 256})
    settings["impressions"]["fields"]["weight"] = "weight"
    driver = FeatureDriver(settings | {"segments": ["device"] * (seed % 2)})
    driver.play(rows(0, 14, 300).with_columns(weight=1.0))
    for pane in range(14, 30, 2):
        table = rows(pane, 2, random.choice([1, 30, 400, 400])).with_columns(weight=1.0)
        faults = {name: random.choice(ODD[name]) for name in random.sample(sorted(ODD), 3)}
        driver.play(broken(table, random.choice([ON_H3, pl.lit(True)]), served=False, **faults))
        served = sample_routes(lambda: Snapshot((MonitorSnapshot.of(driver.engine, 0, {}),)))
        for path, route in served.items():
            query = {"/api/slices": {"by": "affinity"}}.get(path, {})
            query |= {"start": format_time(START + pane * STEP - STEP)}
            assert route(Request(query, True)).status == 200, (path, faults)
    assert len(driver.results) >= 28
