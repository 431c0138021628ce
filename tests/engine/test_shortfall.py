"""Records that the streams show to be missing: rejected ones, and the impressions of orphans."""

import polars as pl
import pytest

from monitor.columns.fates import Stream
from monitor.demo.traffic import Traffic
from monitor.state.folder import BlockFolder
from monitor.times import HOUR, MINUTE
from tests.support.engines import START, Driver, delivery, feed_section
from tests.support.fake_kafka import FakeKafka
from tests.support.rigs import Rig, play, quick_section, scene_kafka, scenes
from tests.support.shards import ShardedDriver

TS, ID, ROW = pl.col("ts"), pl.col("impression_id"), pl.int_range(pl.len())
SECTION, END = feed_section(segments=[]), START + 5 * HOUR
SHOWN, CLICKS = Traffic(1, 100, 0.1).generate(START, 300)
BUSY = Traffic(2, 150, 0.3).generate(START, 200)
AN_HOUR = TS.is_between(START + 2 * HOUR, START + 3 * HOUR, "left")
HOLE = TS.is_between(START + 2 * HOUR, START + 140 * MINUTE, "left")


def without(frame, column, which):
    return frame.with_columns(pl.when(~which).then(column).alias(column))


def strangers(clicks):
    return clicks.with_columns(impression_id="x" + ID.cast(pl.String))


def reasons(results):
    return [one["incomplete"] for one in results[6:]]


DAMAGE = {
    "labels rejected": (SHOWN, without(CLICKS, "impression_id", AN_HOUR & (ROW % 10 < 3))),
    "labels without times": (SHOWN, without(CLICKS, "ts", AN_HOUR & (ROW % 10 < 3))),
    "impressions rejected": (without(SHOWN, "score", AN_HOUR & (ROW % 20 == 0)), CLICKS),
    "hole": (SHOWN.filter(~HOLE), CLICKS),
    "hole longer than the window": (
        SHOWN.filter(~(AN_HOUR | TS.is_between(START + 3 * HOUR, START + 200 * MINUTE, "left"))),
        CLICKS,
    ),
}


@pytest.fixture(scope="module")
def right():
    return {one["end"]: one["overall"] for one in Driver(SECTION).feed(SHOWN, CLICKS, END)}


@pytest.mark.parametrize("damage", DAMAGE)
def test_just_the_windows_that_are_short_say_so(damage, right):
    results = Driver(SECTION).feed(*DAMAGE[damage], END)
    assert ["records_lost"] in reasons(results)
    for one in results[6:]:
        kept = min(
            one["overall"][of] / right[one["end"]][of] for of in ("impressions", "positives")
        )
        if kept < 0.98 or kept == 1:
            assert ("records_lost" in one["incomplete"]) == (kept < 1), (one["end"], kept)


@pytest.mark.parametrize("damage", ["labels rejected", "hole"])
def test_shards_and_small_batches_give_the_same_reasons(damage):
    driver = ShardedDriver(SECTION)
    for start in range(START, END, 25 * MINUTE):
        batch = TS.is_between(start, start + 25 * MINUTE, "left")
        driver.feed(*(one.filter(batch) for one in DAMAGE[damage]), start + 25 * MINUTE)
    assert reasons(driver.results) == reasons(Driver(SECTION).feed(*DAMAGE[damage], END))


HARMLESS = {
    "rubbish": (SHOWN, without(CLICKS, "ts", ROW.is_between(1000, 1008))),
    "a lull among orphans": (
        SHOWN.filter(~HOLE),
        pl.concat(
            [CLICKS.join(SHOWN.filter(~HOLE), "impression_id", "semi"), strangers(CLICKS)],
            how="vertical_relaxed",
        ),
    ),
    "a burst of orphans": (
        SHOWN,
        pl.concat([CLICKS, strangers(CLICKS.filter(HOLE))], how="vertical_relaxed"),
    ),
    "sampled impressions": (SHOWN.filter(ROW % 3 == 0), CLICKS),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_is_no_loss_leaves_windows_complete(case):
    assert not any(reasons(Driver(SECTION).feed(*HARMLESS[case], END)))


def test_a_steady_share_of_rejects_is_judged_like_traffic_without_them():
    bad = ROW % 20 == 0
    results = Driver(SECTION).feed(without(SHOWN, "score", bad), CLICKS, END)
    clean = Driver(SECTION).feed(SHOWN.filter(~bad), CLICKS, END)
    for got, want in list(zip(results, clean, strict=True))[6:]:
        assert got == want | {"complete": False, "incomplete": ["records_lost"]}


def learned(driver):
    """The hours since the start that the baselines may rest on."""
    detector = driver.engine.detector
    ranking, scores = (
        [(one.start - START) // HOUR for one in lineage.tracks["v1"].periods if one.healthy]
        for lineage in (detector.rankings, detector.previews.lineage)
    )
    assert ranking == scores[: len(ranking)]
    return ranking


@pytest.mark.parametrize("damage", ["labels rejected", "impressions rejected", "hole"])
def test_an_hour_that_lost_records_leaves_the_baseline(damage):
    driver = Driver(SECTION)
    driver.feed(*DAMAGE[damage], END)
    assert learned(driver) == [0, 1, 3]


def test_a_burst_of_rejects_in_every_hour_is_a_steady_share():
    driver = Driver(SECTION)
    driver.feed(without(SHOWN, "score", (TS % HOUR < 10 * MINUTE) & (ROW % 5 == 0)), CLICKS, END)
    assert learned(driver) == [0, 1, 2, 3]


def test_records_that_are_rejected_afterwards_mark_the_windows_that_were_served():
    driver, bad = Driver(SECTION), HOLE & (ROW % 10 == 0)
    assert not any(reasons(driver.feed(SHOWN.filter(~bad), CLICKS, START + 200 * MINUTE)))
    driver.feed(without(SHOWN.filter(bad), "score", pl.lit(value=True)), None, END)
    history = driver.engine.history.json()["results"]
    marked = [at for at, one in enumerate(history) if "records_lost" in one["incomplete"]]
    assert marked == list(range(12, 19))
    assert learned(driver) == [0, 1, 3]


def test_a_pause_in_the_impressions_is_a_loss_however_the_traffic_swings():
    kept = (TS // (10 * MINUTE) % 2 == 0) | (ROW % 3 > 0)
    shown, pause = SHOWN.filter(kept), (TS - START).is_between(121 * MINUTE, 124 * MINUTE, "left")
    clicks = CLICKS.join(shown, "impression_id", "semi")
    found = Driver(SECTION).feed(shown.filter(~pause), clicks, END)
    assert [at for at in range(6, len(found)) if found[at]["incomplete"]] == list(range(12, 18))
    lull = clicks.join(shown.filter(pause), "impression_id", "anti")
    assert not any(reasons(Driver(SECTION).feed(shown.filter(~pause), lull, END)))


def with_a_silence(stream, shown, clicks, folder=None, until=END):
    """A partition of this stream is silent in the third hour."""
    driver = Driver(SECTION, folder)
    delivered = delivery(driver.monitor, shown, clicks, until)
    silences = ((START + 2 * HOUR, START + 3 * HOUR),)
    delivered.watermarks[stream] = delivered.watermarks[stream]._replace(silences=silences)
    driver.receive(delivered)
    return driver


@pytest.mark.parametrize("stream", [Stream.IMPRESSIONS, Stream.LABELS])
def test_a_silent_partition_is_a_loss_unless_the_others_took_over(stream):
    shown, clicks = Traffic(1, 500, 0.1).generate(START, 300)
    assert not any(reasons(with_a_silence(stream, shown, clicks).results))
    if stream is Stream.LABELS:
        clicks = clicks.filter(~AN_HOUR | (ROW % 3 > 0))
    else:  # with their labels, so that there are no orphans
        shown = shown.filter(~AN_HOUR | (ROW % 3 > 0))
        clicks = clicks.join(shown, "impression_id", "semi")
    assert not any(reasons(Driver(SECTION).feed(shown, clicks, END)))
    driver = with_a_silence(stream, shown, clicks)
    short = [at for at in range(6, 29) if driver.results[at]["incomplete"] == ["records_lost"]]
    assert short == list(range(12, 23))
    assert learned(driver) == [0, 1, 3]


@pytest.mark.parametrize(("tenths", "reason"), [(7, ["records_lost"]), (10, [])])
def test_a_backfill_of_a_silent_partition_must_bring_nearly_all(tenths, reason, tmp_path):
    shown, clicks = Traffic(1, 2000, 0.02).generate(START, 230)
    lost, then = AN_HOUR & (ROW % 3 == 0), START + 190 * MINUTE
    kept = shown.filter(~lost)
    clicks = clicks.join(kept, "impression_id", "semi")
    driver = with_a_silence(Stream.IMPRESSIONS, kept, clicks, BlockFolder(tmp_path), then)
    backfill = shown.filter(lost).filter(tenths > ROW % 10)
    assert driver.feed(backfill, None, then + 20 * MINUTE)[-1]["incomplete"] == reason


def test_orphans_show_what_a_silent_partition_lost_however_the_traffic_swings():
    shown, clicks = Traffic(1, 300, 0.2).generate(START, 300)
    shown = shown.filter((TS // (10 * MINUTE) % 2 == 0) | (ROW % 3 > 0))
    clicks = clicks.join(shown, "impression_id", "semi")
    assert not any(reasons(with_a_silence(Stream.IMPRESSIONS, shown, clicks).results))
    found = with_a_silence(Stream.IMPRESSIONS, shown.filter(~AN_HOUR | (ROW % 4 > 0)), clicks)
    assert [at for at in range(6, 29) if found.results[at]["incomplete"]] == list(range(12, 23))


@pytest.mark.parametrize("case", ["moved", "lost", "lost while the daemon was down"])
def test_the_daemon_notices_one_silent_partition_of_three(case, tmp_path):
    kafka = FakeKafka(START, impressions=1, labels=3)
    rig = Rig(kafka, tmp_path, feed_section(segments=[], windows=["20m"]))
    for start in range(START, START + 200 * MINUTE, 5 * MINUTE):
        now, kafka.now = TS.is_between(start, start + 5 * MINUTE, "left"), start + 5 * MINUTE
        kafka.send("impressions", BUSY[0].filter(now))
        is_silent, clicks = 100 <= (start - START) // MINUTE < 160, BUSY[1].filter(now)
        if is_silent and case != "moved":
            clicks = clicks.filter(ROW % 3 > 0)
        kafka.send("labels", clicks, [0, 1] if is_silent else None)
        if "down" not in case:
            rig.run()
    rig.run(2 * MINUTE)
    rig.close()
    short = {(key[3] - START) // MINUTE for key, one in rig.results.items() if one["incomplete"]}
    assert short - {10, 20} == (set() if case == "moved" else set(range(110, 180, 10)))


def test_a_backfill_makes_up_for_a_hole(tmp_path):
    driver, then = Driver(SECTION, BlockFolder(tmp_path)), START + 150 * MINUTE
    assert driver.feed(SHOWN.filter(~HOLE), CLICKS, then)[-1]["incomplete"] == ["records_lost"]
    mended = driver.feed(SHOWN.filter(HOLE), None, END)
    assert not any("records_lost" in one["incomplete"] for one in mended)


def test_the_daemon_remembers_both_losses_through_restarts(tmp_path):
    story = list(scenes(13))
    story[5] = story[5][0].clear(), story[5][1]
    story[9] = story[9][0], without(story[9][1], "impression_id", ROW % 10 < 3)
    rig = Rig(scene_kafka(), tmp_path, quick_section(windows=["10m"]))
    for shown, clicks in story:
        if len(shown):
            play(rig, [(shown, clicks)])
        else:
            rig.kafka.now += 5 * MINUTE
            rig.kafka.send("labels", clicks)
        rig.checkpoint()
        rig.restart()
    rig.close()
    short = {key[3] for key, one in rig.results.items() if "records_lost" in one["incomplete"]}
    panes = {(end - START) // (5 * MINUTE) - 1 for end in short}
    assert {5, 6, 9, 10} <= panes <= {5, 6, 8, 9, 10}


def test_records_that_where_leaves_out_are_no_loss():
    picky = SECTION["impressions"] | {"where": {"device": SHOWN["device"][0]}}
    driver = Driver(SECTION | {"impressions": picky})
    assert not any(reasons(driver.feed(SHOWN, CLICKS, END)))
    assert driver.fates("impressions")["filtered"] > 1000


@pytest.mark.parametrize("damage", ["labels rejected", "hole"])
def test_what_is_lost_before_given_is_missing_after_it(damage):
    section = SECTION | {"given": SECTION["labels"] | {"topic": "clicks"}}
    shown, clicks = DAMAGE[damage]
    found = reasons(Driver(section).feed(shown, CLICKS[::2], END, given=clicks))
    assert "records_lost" in found[8]
    assert not any([*found[:4], *found[-3:]])
