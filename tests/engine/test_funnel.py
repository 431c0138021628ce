"""`given` and several waits, against a join by brute force."""

import copy

import polars as pl
import pytest
from pydantic import ValidationError

from monitor import replay
from monitor.columns.fates import Stream
from monitor.config.file import explain
from monitor.config.monitors import Monitor
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.errors import UserError
from monitor.export.scrape import Scraper
from monitor.state.folder import BlockFolder
from monitor.times import DAY, HOUR, MINUTE, SECOND, format_time
from tests.support.engines import START, Driver
from tests.support.fake_kafka import FakeKafka
from tests.support.funnels import (
    assert_exact,
    between,
    by_topic,
    click_delays,
    decaying,
    fraud_story,
    funnel_files,
    funnel_section,
    pages,
    play,
    traffic,
)
from tests.support.programs import in_process
from tests.support.shards import ShardedDriver, ShardedRig

GIVEN = pytest.mark.parametrize("given", [True, False], ids=["given", "all"])


@GIVEN
@pytest.mark.parametrize("make", [Driver, ShardedDriver])
def test_each_wait_is_exact_in_chunks_of_any_size(make, given):
    section, streams = funnel_section(given=given), traffic(1)
    whole, stepped = (play(make(section), streams, HOUR, of) for of in (HOUR, 5 * MINUTE))
    assert_exact(whole.results, section, streams)
    order = [[(one["wait"], one["end"]) for one in of.results] for of in (whole, stepped)]
    assert order[0] == order[1]
    last = {wait: format_time(START + (60 - ago) * MINUTE) for wait, ago in [("3m", 4), ("8m", 8)]}
    assert dict(order[0]) == last
    read = dict(zip(Stream, (len(between(of, START, START + HOUR)) for of in streams), strict=True))
    for stream, pending in whole.funnel.pending.items():
        assert sum(whole.fates(stream).values()) + pending == read[stream]


@GIVEN
@pytest.mark.parametrize("make", [Driver, ShardedDriver])
def test_late_events_of_every_stream_mend_every_wait(make, given, tmp_path):
    section, streams = funnel_section(given=given, windows=["20m"]), traffic(2)
    is_late = (pl.int_range(pl.len()) % 5 == 0) & (pl.col("ts") - START).is_between(
        20 * MINUTE, 30 * MINUTE, "left"
    )
    on_time = [of.filter(~is_late) for of in streams]
    driver = play(make(section, BlockFolder(tmp_path)), on_time, 34 * MINUTE, 2 * MINUTE)
    shown, clicks, orders = (of.filter(is_late) for of in streams)
    again = pl.concat([clicks, between(streams[1], START + 22 * MINUTE, START + 24 * MINUTE)])
    driver.feed(shown, orders, given=again if given else None)
    driver.results.clear()
    play(driver, on_time, HOUR, 2 * MINUTE, since=34 * MINUTE)
    assert_exact(driver.results, section, streams)
    assert "duplicate" not in driver.fates("impressions")


@pytest.mark.parametrize("stream", range(2), ids=["impressions", "clicks"])
@pytest.mark.parametrize("wait", ["16m", "40m"])
def test_no_window_is_complete_without_the_rows_that_were_too_late_for_given(
    stream, wait, tmp_path
):
    section, streams = funnel_section(wait=wait), traffic(2, minutes=90)
    is_late = (pl.col("id") % 5 == 0) & (pl.col("ts") - START).is_between(20 * MINUTE, 28 * MINUTE)
    on_time = [of.filter(~is_late) if at == stream else of for at, of in enumerate(streams)]
    driver = play(Driver(section, BlockFolder(tmp_path)), on_time, 42 * MINUTE, 2 * MINUTE)
    driver.results.clear()
    driver.feed(**{["impressions", "given"][stream]: streams[stream].filter(is_late)})
    play(driver, on_time, 90 * MINUTE, 2 * MINUTE, since=42 * MINUTE)
    assert_exact([one for one in driver.results if one["complete"]], section, streams)
    assert ["late"] in [list(one["incomplete"]) for one in driver.results]
    assert driver.results[-1]["complete"] and not driver.engine.coverage.late.lost


def test_only_the_longest_wait_holds_the_impressions_and_only_those_that_passed():
    streams = traffic(3)
    funnel = play(Driver(funnel_section()), streams, HOUR, HOUR).funnel
    _, short, long = (one.rows.status.pending[Stream.IMPRESSIONS] for one in funnel.engines)
    waiting = between(streams[0], START + 52 * MINUTE, START + 58 * MINUTE)
    clicked = waiting.join(streams[1], "id").filter(pl.col("ts_right") - pl.col("ts") <= 2 * MINUTE)
    assert (short, long) == (0, clicked["id"].n_unique())


class Live:
    """The daemon's pipeline on a broker in memory. Orders come on two topics."""

    def __init__(self, path, section, shards):
        self.kafka = FakeKafka(START, shown=2, clicks=1, web=1, app=2)
        self.rig, self.streams = ShardedRig(self.kafka, path, section, shards=shards), traffic(4)
        self.results, self.sent = {}, START

    def play(self, until, silent=()):
        for start in range(self.sent, START + until, 2 * MINUTE):
            self.sent = start + 2 * MINUTE
            self.kafka.now = max(self.kafka.now, self.sent)
            topics = by_topic(self.streams, start, self.sent)
            for topic in topics.keys() - silent:
                self.kafka.send(topic, topics[topic])
            for _ in range(2):
                self.kafka.now += 5 * SECOND
                for _ in self.rig.steps():
                    self.results |= {(of.wait, of.end): of.json for of in self.snapshot.results}

    @property
    def snapshot(self):
        return Snapshot(self.rig.pipeline.snapshots())

    def restart(self, *sections, shards):
        self.rig.checkpoint()
        self.rig.shards = shards
        self.rig.restart(*sections)


@pytest.mark.parametrize("shards", [(0, 0), (2, 3)])
def test_a_restart_loses_nothing_and_may_add_a_shorter_wait(shards, tmp_path):
    live = Live(tmp_path, funnel_section(), shards[0])
    live.play(20 * MINUTE)
    live.restart(shards=shards[1])
    live.play(30 * MINUTE)
    live.restart(more := funnel_section(wait=["3m", "5m", "8m"]), shards=shards[0])
    live.play(40 * MINUTE)
    live.restart(shards=shards[0])
    live.play(50 * MINUTE)
    results = [one for one in live.results.values() if one["wait"] != "5m" or one["complete"]]
    assert_exact(results, more, live.streams)
    assert {one.wait for one in live.snapshot.results if one.complete} == {"3m", "5m", "8m"}
    for changes, key in ({"wait": ["3m", "9m"]}, "labels.wait"), ({"given": False}, "given"):
        with pytest.raises(UserError, match=f"another {key}"):
            live.rig.restart(funnel_section(**changes))
    live.rig.close()


@pytest.mark.parametrize(
    ("silent", "kind"), [({"clicks"}, "given_missing"), ({"web", "app"}, "labels_missing")]
)
def test_a_silent_stream_raises_its_own_alert_once_and_holds_the_windows(silent, kind, tmp_path):
    live = Live(tmp_path, funnel_section(), 0)
    live.play(30 * MINUTE)
    live.play(50 * MINUTE, silent)
    statuses = [status for one in live.snapshot.horizons for status in one.statuses]
    assert [str(alert.finding.kind) for one in statuses for alert in one.alerts] == [kind]
    assert max(end for _, end in live.results) <= START + 30 * MINUTE


def test_lost_clicks_leave_windows_incomplete_and_blame_nothing_else():
    section = funnel_section(windows=["30m"], step="10m", wait=["10m", "2h"])
    shown, clicks, orders = traffic(5, minutes=540, per_minute=60)
    lost = (pl.col("ts") - START).is_between(5 * HOUR, 6 * HOUR)
    driver = play(Driver(section), (shown, clicks.filter(~lost), orders), 9 * HOUR, HOUR)
    assert [str(one.alert.finding.kind) for one in driver.funnel.episodes()] == ["given_missing"]
    complete = [one for one in driver.results if one["complete"]]
    assert_exact(complete, section, (shown, clicks, orders))
    for wait in "10m", "2h":
        own = [one for one in driver.results if one["wait"] == wait]
        assert own[-1]["complete"]
        assert any("given_missing" in one["incomplete"] for one in own)


def test_series_name_the_wait_only_where_there_are_several():
    texts = []
    for wait in "8m", ["3m", "8m"]:
        funnel = play(Driver(funnel_section(wait=wait)), traffic(1), HOUR, HOUR).funnel
        texts.append(Scraper().scrape(Snapshot((MonitorSnapshot.of_funnel(funnel, 0, {}),))))
        series = [line.rpartition(b" ")[0] for line in texts[-1].splitlines() if line[:1] != b"#"]
        assert len(set(series)) == len(series)
    assert b"wait=" not in texts[0]
    assert b'aucmon_records_total{monitor="orders",outcome="accepted",stream="given"}' in texts[0]
    for wait in b"3m", b"8m":
        assert b'aucmon_auc{model="default",monitor="orders",wait="%b",' % wait in texts[1]


def test_a_fraud_model_pages_within_three_weeks_and_only_once():
    driver = fraud_story(0, ["7d", "14d", "60d"], onset=(onset := 30 * DAY), span=95 * DAY)
    [(_, kind, raised_at)] = pages(driver)
    assert kind == "auc_drop"
    assert onset < raised_at <= onset + 21 * DAY
    [confirmed] = [one for one in driver.results[-1]["alerts"] if one["kind"] == "auc_drop"]
    assert (driver.results[-1]["wait"], confirmed["severity"]) == ("60d", "info")


def test_a_short_wait_brings_a_page_forward_and_a_second_incident_pages_again():
    first = decaying(
        0, 300_000, 5 * HOUR, 4 * HOUR, 0.1, click_delays, until=4 * HOUR + 20 * MINUTE
    )
    second = decaying(1, 120_000, 2 * HOUR, 90 * MINUTE, 0.1, click_delays)
    moved = pl.col("id") + 10**6, pl.col("ts") + 5 * HOUR
    streams = [
        a is not None and pl.concat([a, b.with_columns(moved)])
        for a, b in zip(first, second, strict=True)
    ]
    raised = []
    for wait in "10m", ["1m", "10m"]:
        section = funnel_section(given=False, wait=wait, windows=["15m"], step="5m")
        raised.append([at for *_, at in pages(play(Driver(section), streams, 7 * HOUR, HOUR))])
    assert len(raised[0]) == 2
    assert raised[1] == [at - 9 * MINUTE for at in raised[0]]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("given.wait", "4m", "given.wait: should be at most the labels' wait, 3m"),
        ("given.wait", ["1m", "2m"], "given.wait: should be one duration"),
        ("given.missing", "ignore", "given.missing: has no use here"),
        ("given.fields", {"id": ["a", "b"]}, "given.fields.id: should have as many parts"),
        ("labels.wait", ["60m", "1h"], "labels.wait: should list each length once"),
        ("labels.wait", ["1h", "soon"], "labels.wait[1]: "),
        ("labels.topic", ["a", "a"], "labels.topic: should list each once"),
        ("labels.topic", "a b", "labels.topic: should be a Kafka topic name"),
    ],
)
def test_a_funnel_that_makes_no_sense_is_refused_with_its_key(path, value, message):
    section, (stream, key) = copy.deepcopy(funnel_section()), path.split(".")
    section[stream][key] = value
    with pytest.raises(ValidationError) as refusal:
        Monitor.model_validate(section)
    assert explain(refusal.value).startswith(message)


@pytest.mark.parametrize(("labelled", "last"), [(177 * MINUTE, 160), (HOUR, 110)])
@pytest.mark.parametrize("has_given", [True, False])
def test_a_replay_ends_where_the_daemon_would(labelled, last, has_given):
    shown, clicks, orders = traffic(0, minutes=190, per_minute=20)
    streams = between(shown, START, START + 3 * HOUR + MINUTE), between(orders, 0, START + labelled)
    section = funnel_section(wait="8m", step="10m")
    clicks = between(clicks, START, START + 3 * HOUR + MINUTE)
    section |= {} if has_given else {"given": None}
    results = replay(section, *streams, given=clicks if has_given else None).results
    assert results["end"].dt.epoch("ms").max() == START + last * MINUTE


def test_the_daemon_goes_on_from_a_replay_with_features(tmp_path):
    section = funnel_section(features=[{"name": "odd", "sql": "id % 2"}])
    past = [between(of, START, START + 21 * MINUTE) for of in traffic(4)]
    words = "--save-state", tmp_path / "state", "--format", "openmetrics"
    done = in_process("replay", *funnel_files(tmp_path, section, past), *words)
    assert (done.returncode, 'wait="3m"' in done.stdout) == (0, True), done.stderr
    live = Live(tmp_path / "state", section, 0)
    live.sent = START + 18 * MINUTE
    live.play(36 * MINUTE)
    assert_exact(live.results.values(), section, live.streams)
    assert [one.complete for one in live.snapshot.results] == [True, True]


@pytest.mark.parametrize("stage", range(3))
def test_no_window_that_a_damaged_block_spoils_is_complete(stage, tmp_path):
    live = Live(tmp_path, section := funnel_section(), 0)
    live.play(20 * MINUTE)
    live.rig.checkpoint()
    joiner = live.rig.pipeline.funnels["orders"].engines[stage].rows.joiner
    for panes in joiner.impressions, joiner.labels.panes:
        for pieces in list(panes.save().values())[-1:]:
            (tmp_path / "blocks" / pieces[0].events.name).write_bytes(b"damaged")
    live.rig.restart()
    live.play(44 * MINUTE)
    assert_exact([one for one in live.results.values() if one["complete"]], section, live.streams)
    assert [one.complete for one in live.snapshot.results] == [True, True]


def test_past_max_stall_the_windows_go_on_without_their_clicks_and_say_so(tmp_path):
    section = funnel_section()
    section["given"] = section["given"] | {"max_stall": "4m"}
    live = Live(tmp_path, section, 0)
    live.play(24 * MINUTE)
    live.play(42 * MINUTE, {"clicks"})
    results = live.results.values()
    assert_exact([one for one in results if one["complete"]], section, live.streams)
    assert {one["wait"] for one in results if "given_missing" in one["incomplete"]} == {"3m", "8m"}
    statuses = [status for one in live.snapshot.horizons for status in one.statuses]
    assert [str(of.finding.kind) for one in statuses for of in one.alerts] == ["given_missing"]
