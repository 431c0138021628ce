"""Kafka's faults, seen in the results."""

from itertools import pairwise

import polars as pl
import pytest

from monitor.daemon.memory import Budget
from monitor.sources.kafka import chunks, consumer
from monitor.sources.kafka.client import OutOfRange, Place
from monitor.times import DAY, HOUR, MINUTE, SECOND
from tests.support.engines import START, joined_section
from tests.support.fake_kafka import FakeClient, FakeKafka
from tests.support.rigs import Rig, messages

ROWS = joined_section(windows=["10m"], step="10m")


@pytest.fixture(autouse=True)
def no_pause_between_tries(monkeypatch):
    monkeypatch.setattr(consumer, "_IDLE_SECONDS", 0)


def send_rows(kafka, minutes, partitions=None, **options):
    """Six rows a minute, in a batch for each minute and partition."""
    for minute in minutes:
        kafka.now = max(kafka.now, START + (minute + 1) * MINUTE)
        rows = [{"ts": START + minute * MINUTE, "score": n, "label": n % 2} for n in range(6)]
        kafka.send("rows", messages(rows), partitions, **options)


def windows(rig, key="impressions", monitor=None):
    """By the minute of their end. An incomplete window's figure is in a list."""
    found = {}
    for (name, *_, end), result in rig.results.items():
        figure = result["overall"][key]
        if monitor in (None, name):
            found[(end - START) // MINUTE] = figure if result["complete"] else [figure]
    return found


@pytest.fixture
def rig(tmp_path):
    """It has read 15 minutes of two partitions."""
    made = Rig(FakeKafka(START, rows=2), tmp_path, ROWS)
    send_rows(made.kafka, range(15))
    made.run()
    return made


@pytest.mark.parametrize("restarted", [False, True], ids=["later", "at the start"])
def test_an_outage_is_said_once_and_waited_out(rig, caplog, restarted):
    rig.checkpoint()
    rig.kafka.is_up = False
    if restarted:
        rig.restart()
    send_rows(rig.kafka, range(15, 32))
    rig.run(5 * MINUTE)
    assert rig.pipeline.status.problem == "no answer from Kafka at fake"
    assert caplog.text.count("no answer") == 1
    rig.kafka.is_up = True
    rig.run()
    assert (rig.pipeline.status.problem, windows(rig)) == (None, {10: 60, 20: 60, 30: 60})


@pytest.mark.parametrize("restarted", [False, True], ids=["running", "stopped"])
def test_an_added_partition_is_read_from_its_start(rig, restarted):
    rig.checkpoint()
    rig.kafka.add_partitions("rows", 3)
    for minute in range(15, 32):
        send_rows(rig.kafka, [minute])
        if not restarted:
            rig.run(5 * SECOND)
    if restarted:
        rig.restart()
    rig.run()
    assert windows(rig) == {10: 60, 20: 60, 30: 60}


def test_expired_offsets_are_counted_and_only_their_windows_are_incomplete(rig, caplog):
    send_rows(rig.kafka, range(15, 25))
    rig.kafka.expire("rows", 0)
    rig.run()
    rig.checkpoint()
    rig.restart()
    send_rows(rig.kafka, range(25, 42))
    rig.run()
    assert windows(rig) == {10: 60, 20: [45], 30: [45], 40: 60}
    assert rig.pipeline.status.expired == {"rows": 30}
    assert "partition 0: 30 offsets expired unread" in caplog.text


@pytest.mark.parametrize(("with_id", "minutes_before_a_look"), [(True, 1), (True, 20), (False, 1)])
def test_a_recreated_topic_is_read_once_from_its_start(
    tmp_path, caplog, with_id, minutes_before_a_look
):
    kafka = FakeKafka(START)
    kafka.topic("rows", 2, with_id=with_id)
    rig = Rig(kafka, tmp_path, ROWS)
    send_rows(kafka, range(15))
    rig.run()
    rig.checkpoint()
    kafka.topic("rows", 2, with_id=with_id)
    send_rows(kafka, range(15, 15 + minutes_before_a_look))
    if minutes_before_a_look > 1:
        rig.restart()
    kafka.now -= 50 * SECOND  # so that no look at the partitions is due
    rig.run(MINUTE)
    send_rows(kafka, range(15 + minutes_before_a_look, 42))
    rig.run()
    assert windows(rig) == {10: 60, 20: [60], 30: 60, 40: 60}
    assert caplog.text.count("it has been recreated") == 2
    assert rig.pipeline.status.expired == {"rows": 0}


def test_records_at_the_old_topics_offsets_are_not_taken_for_the_next(rig, monkeypatch):
    monkeypatch.setattr(FakeClient, "topic_id", lambda _, topic: rig.kafka.ids[topic])
    rig.kafka.topic("rows", 2)
    send_rows(rig.kafka, range(15, 42))
    rig.run()
    assert windows(rig) == {10: 60, 20: [60], 30: 60, 40: 60}
    assert "late" not in rig.fates("impressions")


def test_after_a_leader_lost_records_reading_goes_on_where_the_logs_part(rig, monkeypatch, caplog):
    rig.kafka.lose_newest_batch("rows", 0)
    fetch = FakeClient.fetch

    def diverge_once(client, timeout_ms):
        monkeypatch.setattr(FakeClient, "fetch", fetch)
        raise OutOfRange(("rows", 0), diverges_at=Place(42))

    monkeypatch.setattr(FakeClient, "fetch", diverge_once)
    send_rows(rig.kafka, range(15, 32))
    rig.run()
    assert windows(rig) == {10: 60, 20: [60], 30: 60}
    assert "Kafka lost its newest records" in caplog.text


def test_a_shorter_log_with_no_epoch_to_go_by_is_a_gap_and_is_not_read_again(rig, caplog):
    rig.kafka.lose_newest_batch("rows", 0)
    rig.run()
    send_rows(rig.kafka, range(15, 32))
    rig.run()
    assert windows(rig) == {10: 60, 20: [60], 30: 60}
    assert "Kafka lost its newest records; reading from offset 42" in caplog.text


def test_a_missing_topic_holds_up_only_its_own_monitor(tmp_path, caplog):
    other = joined_section("later", name="other", windows=["10m"], step="10m")
    rig = Rig(FakeKafka(START, rows=2), tmp_path, ROWS, other)
    send_rows(rig.kafka, range(22))
    rig.run(MINUTE)
    assert windows(rig) == {10: 60, 20: 60}
    assert caplog.text.count("the topic 'later' does not exist") == 1
    rig.kafka.topic("later")
    rig.run()
    assert rig.pipeline.status.problem is None


def test_a_transaction_that_hangs_holds_the_windows_and_is_logged_once(rig, caplog):
    rig.kafka.logs["rows"][1].uncommitted = 3
    for minute in range(15, 60):
        send_rows(rig.kafka, [minute], [0])
        rig.run(5 * SECOND)
    assert windows(rig) == {10: 60}
    assert caplog.text.count("partition 1: a transaction has been open for 15m") == 1


@pytest.mark.parametrize("batches_a_fetch", [1, 1000])
def test_corrupt_batches_are_counted_and_only_their_windows_are_incomplete(
    tmp_path, batches_a_fetch
):
    rig = Rig(FakeKafka(START, rows=1), tmp_path, ROWS)
    rig.kafka.batches_a_fetch = batches_a_fetch
    send_rows(rig.kafka, range(15))
    lost = [{"ts": START + minute * MINUTE, "score": 1, "label": 1} for minute in range(15, 25)]
    rig.kafka.send("rows", messages(lost), corrupt=True)
    rig.run()
    rig.checkpoint()
    rig.restart()
    send_rows(rig.kafka, range(25, 42))
    rig.run()
    assert windows(rig) == {10: 60, 20: [30], 30: [30], 40: 60}
    assert {why.name: count for (_, why), count in rig.engine.rejected.items()} == {
        "CORRUPT_BATCH": 10
    }


def test_good_records_between_corrupt_batches_do_not_end_the_last_ones_gap(tmp_path):
    rig = Rig(FakeKafka(START, rows=1), tmp_path, ROWS)
    for minutes in range(15), range(15, 16), range(16, 25), range(25, 45):
        send_rows(rig.kafka, minutes, corrupt=minutes.start in (15, 25))
    rig.run()
    send_rows(rig.kafka, range(45, 62))
    rig.run()
    assert windows(rig) == {10: 60, 20: [54], 30: [30], 50: [30], 60: 60}


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (None, {100: [18], 110: 60, 120: 60}),
        ("45m", {90: [36], 100: 60, 110: 60, 120: 60}),
        ("earliest", dict.fromkeys(range(10, 130, 10), 60)),
    ],
)
def test_a_first_start_seeks_back_by_time(tmp_path, start, expected):
    kafka = FakeKafka(START, rows=2)
    send_rows(kafka, range(130))
    rig = Rig(kafka, tmp_path, ROWS, start=start)
    kafka.now -= 5 * SECOND
    rig.run()
    assert windows(rig) == expected


def stream_rows(rig, minutes, shift=lambda n: 0, partitions=None):
    """Live, 60 rows a minute. The one numbered n is stamped `shift(n)` from its true time."""
    for minute in minutes:
        rig.kafka.now = max(rig.kafka.now, START + (minute + 1) * MINUTE)
        numbers = range(60 * minute, 60 * minute + 60)
        rows = [
            {"ts": START + n * SECOND + shift(n), "score": n % 7, "label": n % 2} for n in numbers
        ]
        rig.kafka.send("rows", messages(rows), partitions)
        rig.run(5 * SECOND)


def lateness(rig):
    return rig.pipeline.snapshots()[0].lateness("impressions") // MINUTE


def test_fast_clocks_in_a_backlog_make_no_record_late(tmp_path):
    rig = Rig(FakeKafka(START + 5 * HOUR, rows=2), tmp_path, ROWS)
    stream_rows(rig, range(65), lambda n: 2 * HOUR * (n % 101 == 50))
    assert "late" not in rig.fates("impressions")
    assert set(windows(rig).values()) == {594}
    assert (max(windows(rig)), lateness(rig)) == (60, 1)


def test_a_slow_producer_is_waited_for_through_a_restart_and_only_while_it_is_slow(tmp_path):
    def slow(n):
        return -12 * MINUTE * (n % 5 == 0)

    rig = Rig(FakeKafka(START, rows=2), tmp_path, ROWS)
    stream_rows(rig, range(20), slow)
    rig.checkpoint()
    rig.restart()
    rig.run(5 * SECOND)
    assert lateness(rig) == 12
    stream_rows(rig, range(20, 55), slow)
    assert {end: rows for end, rows in windows(rig).items() if end > 0} == dict.fromkeys(
        [10, 20, 30, 40], 600
    )
    stream_rows(rig, range(55, 162))
    assert (max(windows(rig)), lateness(rig)) == (160, 1)


def test_a_paused_partition_that_never_resumes_leaves_its_windows_incomplete(tmp_path):
    rig = Rig(FakeKafka(START, rows=2), tmp_path, ROWS)
    stream_rows(rig, range(25))
    stream_rows(rig, range(25, 50), partitions=[0])
    assert (max(windows(rig)), lateness(rig)) == (20, 30)
    stream_rows(rig, range(50, 72), partitions=[0])
    assert windows(rig) == {10: 600, 20: 600, 70: 600} | {end: [600] for end in (30, 40, 50, 60)}


def test_the_first_record_after_expired_ones_cannot_hide_them_by_an_old_timestamp(tmp_path):
    rig = Rig(FakeKafka(START, rows=1), tmp_path, ROWS)
    stream_rows(rig, range(15))
    send_rows(rig.kafka, range(15, 25))
    rig.kafka.expire("rows", 0)
    rig.run()
    rig.kafka.send("rows", messages([{"ts": 0, "score": 1, "label": 1}]))
    stream_rows(rig, range(25, 42))
    assert windows(rig) == {10: 600, 20: [300], 30: [300], 40: 600}


@pytest.mark.parametrize("crashes", [False, True])
def test_a_backlog_of_long_lists_comes_in_bounded_deliveries(tmp_path, monkeypatch, crashes):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(Budget, "decoding_threads", 1)
    monkeypatch.setattr(chunks, "_LEAST_CHUNK_BYTES", 1)
    section = joined_section(fields={"score": "items.s", "label": "items.y"}, step="10m")
    section["impressions"]["explode"], section["windows"] = "items", ["10m"]
    rig = Rig(FakeKafka(START + HOUR, rows=2), tmp_path, section)
    items = [{"s": n, "y": n % 2} for n in range(500)]
    for minute in range(43):
        record = {"ts": START + minute * MINUTE, "items": items}
        rig.kafka.send("rows", messages([record] * 2), corrupt=minute == 25)
    read = [0]
    for turn in range(60):
        rig.run(SECOND, SECOND)
        read.append(
            sum(rig.fates("impressions").values()) + rig.engine.rows.status.pending["impressions"]
        )
        if crashes and turn % 7 == 0:
            rig.checkpoint()
            rig.restart()
    fetchers = rig.pipeline.feed._fetchers.size
    assert max(after - before for before, after in pairwise(read)) <= 2 * 2000 * fetchers
    assert windows(rig) == {10: 10_000, 20: 10_000, 30: [9000], 40: 10_000}


def clicks_section(**labels):
    fields = {"id": "id", "time": "ts"}
    return {
        "name": "clicks",
        "impressions": {"topic": "shown", "fields": fields | {"score": "score"}},
        "labels": {"topic": "clicks", "fields": fields, "wait": "5m"} | labels,
        "windows": ["1h"],
        "step": "1h",
    }


def shown(start, end):
    """Two impressions a minute between these minutes. The first of each two is clicked."""
    ids = pl.int_range(2 * start, 2 * end, eager=True)
    return pl.DataFrame({"id": ids, "ts": START + ids * 30 * SECOND, "score": ids % 7})


def live(rig, start, end, *, clicks=True, every=10):
    for minute in range(start, end, every):
        rig.kafka.now = START + (minute + every) * MINUTE
        rig.kafka.send("shown", shown(minute, minute + every))
        if clicks:
            rig.kafka.send("clicks", shown(minute, minute + every)[::2])
        rig.run(10 * SECOND)


def clicks_rig(tmp_path, **labels):
    return Rig(FakeKafka(START, shown=2, clicks=3), tmp_path, clicks_section(**labels))


@pytest.mark.parametrize("restarted", [False, True])
def test_labels_backfilled_one_partition_at_a_time_turn_no_click_negative(tmp_path, restarted):
    rig = clicks_rig(tmp_path, max_stall="12h")
    live(rig, 0, 130)
    live(rig, 130, 430, clicks=False)
    assert (rig.firing(), windows(rig, "positives")) == ({"labels_missing"}, {60: 60, 120: 60})
    for partition in range(3):
        rig.kafka.send("clicks", shown(130, 430)[2 * partition :: 6], [partition])
        rig.run(40 * SECOND)
        if restarted:
            rig.checkpoint()
            rig.restart()
    rig.run()
    assert windows(rig, "positives") == dict.fromkeys(range(60, 480, 60), 60)
    assert not rig.firing()


def test_past_max_stall_impressions_are_unlabelled_and_never_negatives(tmp_path):
    rig = clicks_rig(tmp_path)
    live(rig, 0, 130)
    live(rig, 130, 370, clicks=False)
    assert rig.fates("impressions") == {"accepted": 240, "unlabelled": 360}
    rig.kafka.send("clicks", shown(130, 370)[::2])
    live(rig, 370, 430)
    assert windows(rig, "positives") == {
        60: 60,
        120: 60,
        180: [0],
        240: [0],
        300: [0],
        360: 60,
        420: 60,
    }


def test_labels_that_are_backfilled_after_the_impressions_of_a_shared_outage_are_awaited(tmp_path):
    rig = clicks_rig(tmp_path)
    live(rig, 0, 130)
    rig.run(4 * HOUR, every=HOUR)
    rig.kafka.send("shown", shown(130, 370))
    rig.run(10 * MINUTE, every=MINUTE)
    rig.kafka.send("clicks", shown(130, 370)[::2])
    rig.run(2 * MINUTE)
    assert windows(rig, "positives") == dict.fromkeys(range(60, 420, 60), 60)


def test_labels_that_expired_unread_turn_no_click_negative(tmp_path):
    rig = clicks_rig(tmp_path)
    rig.kafka.now = START + 150 * MINUTE
    rig.kafka.send("shown", shown(0, 150))
    rig.kafka.send("clicks", shown(0, 150)[::2])
    for partition in range(3):
        rig.kafka.expire("clicks", partition)
    rig.run()
    live(rig, 150, 310)
    assert windows(rig, "positives") == {60: [0], 120: [0], 180: [0], 240: 60, 300: 60}


def test_daily_batches_in_any_order_bring_no_stall_alert_or_lost_click(tmp_path):
    rig, day = clicks_rig(tmp_path, expected_every="1d"), DAY // MINUTE
    for hour in range(3 * 24 + 2):
        live(rig, 60 * hour, 60 * hour + 60, clicks=False, every=60)
        assert not rig.firing(), hour
        if hour % 24 == 1:  # the job runs at two, on the day before
            batch = shown(max(-10, (hour // 24 - 1) * day), hour // 24 * day)[::2]
            for part in batch.sample(fraction=1, shuffle=True, seed=hour).iter_slices(500):
                rig.kafka.send("clicks", part)
                rig.run(20 * SECOND)
            rig.run(MINUTE)
            assert max(windows(rig), default=-60) == 60 * (hour - 2)
    assert windows(rig, "positives") == dict.fromkeys(range(60, 3 * day, 60), 60)

    live(rig, 3 * day + 120, 4 * day + 240, clicks=False, every=60)
    assert rig.firing() == {"labels_missing"}


def test_catching_up_holds_back_the_partitions_that_run_ahead(tmp_path):
    rig = clicks_rig(tmp_path)
    rig.kafka.now, rig.kafka.batches_a_fetch = START + 11 * HOUR, 1
    for minute in range(0, 600, 10):
        rig.kafka.send("shown", shown(minute, minute + 10))
    for minute in range(0, 600, 3):
        rig.kafka.send("clicks", shown(minute, minute + 3)[::2])
    for _ in range(300):
        for _ in rig.steps():
            marks = rig.engine.watermarks
            assert marks.least < 0 or marks["impressions"].time - marks.least < 2 * HOUR
    assert windows(rig, "positives") == dict.fromkeys(range(60, 600, 60), 60)
