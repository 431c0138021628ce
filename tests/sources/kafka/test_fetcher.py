"""A fetcher that has read further than it has reported, and that decodes on several threads."""

import json
import random
from collections import defaultdict

import pytest

from monitor.config.monitors import Monitor
from monitor.sources.kafka import chunks, fetcher
from monitor.sources.kafka.client import OutOfRange, Place
from monitor.sources.kafka.fetcher import FetchRequest, KafkaFetcher
from monitor.sources.kafka.partition_time import Tracker
from monitor.times import LONG_AGO, MINUTE
from tests.sources.kafka.test_consumer import ROWS, send_rows
from tests.support.engines import START
from tests.support.fake_kafka import FakeClient, FakeKafka

FIRST, SECOND = ("rows", 0), ("rows", 1)
EPOCH = 7


class EpochClient(FakeClient):
    """Like kafka-python, it checks each position that has an epoch, even of a held partition."""

    def __init__(self, kafka):
        super().__init__(kafka)
        self.epochs, self.diverges_at = {}, {}

    def seek(self, partition, offset, epoch=-1):
        super().seek(partition, offset)
        self.epochs[partition] = epoch

    def fetch(self, timeout_ms):
        for partition, place in self.diverges_at.items():
            if self.epochs[partition] >= 0 and self._offsets[partition] > place.offset:
                raise OutOfRange(partition, place)
        found = [(of, one._replace(epoch=EPOCH)) for of, one in super().fetch(timeout_ms)]
        self.epochs |= {of: EPOCH for of, _ in found}
        return found


@pytest.fixture
def client():
    """Each partition has ten batches of three records."""
    kafka = FakeKafka(START, rows=2)
    send_rows(kafka, range(10))
    return EpochClient(kafka)


@pytest.fixture
def fetch(client, monkeypatch):
    monkeypatch.setattr(fetcher, "GATHER_SECONDS", 60)
    monitor = Monitor.model_validate(ROWS)
    reader = KafkaFetcher(lambda: client, [monitor])
    trackers = {(monitor.name, one): Tracker(MINUTE, LONG_AGO, {}) for one in monitor.streams}
    now = START + 10 * MINUTE
    return lambda starts: reader.fetch(FetchRequest(starts, 1000, False, trackers, now)).report


@pytest.fixture
def a_batch_an_answer(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 1)
    monkeypatch.setattr(fetcher, "_CHUNKS_A_THREAD", 1)
    monkeypatch.setattr(chunks, "_LEAST_CHUNK_BYTES", 1)


@pytest.mark.usefixtures("a_batch_an_answer")
def test_a_place_in_the_middle_of_a_fetch_has_an_epoch(fetch):
    assert fetch({FIRST: Place(0)}).ends == {FIRST: Place(3, EPOCH)}


@pytest.mark.usefixtures("a_batch_an_answer")
def test_records_that_were_fetched_but_not_decoded_are_not_skipped_by_a_divergence(client, fetch):
    client.diverges_at[FIRST] = Place(9, EPOCH)
    report = fetch({FIRST: Place(0)})
    assert (report.ends[FIRST].offset, report.out_of_range) == (3, None)


def test_a_held_partition_that_diverged_blocks_no_other_and_is_reported_when_read(client, fetch):
    ahead = fetch({SECOND: Place(0)}).ends
    client.diverges_at[SECOND] = Place(9, EPOCH)
    reports = [fetch({FIRST: Place(0)}) for _ in range(2)]
    assert [one.out_of_range for one in reports] == [None, None]
    assert reports[1].ends == {FIRST: Place(30, EPOCH)}
    assert fetch(ahead).out_of_range == (SECOND, Place(9, EPOCH))


@pytest.mark.parametrize("seed", range(6))
def test_threads_read_each_record_once_and_each_partition_in_order(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", chance.choice([5, 40]))
    monkeypatch.setattr(chunks, "_LEAST_CHUNK_BYTES", 1)
    monkeypatch.setattr(fetcher, "_LEAST_SHARE_BYTES", 1)
    monkeypatch.setattr(fetcher, "_BACKLOG_BYTES", chance.choice([1, 1 << 30]))
    kafka = FakeKafka(START + 10 * MINUTE, rows=chance.choice([1, 3, 7]))
    kafka.batches_a_fetch = chance.choice([1, 4])
    for first in range(0, 700, 14):
        rows = [{"ts": START + n, "score": n, "label": 0} for n in range(first, first + 14)]
        kafka.send("rows", [json.dumps(row).encode() for row in rows])
    monitor, threads = Monitor.model_validate(ROWS), chance.choice([2, 4])
    reader = KafkaFetcher(lambda: FakeClient(kafka), [monitor], threads)
    ends = {("rows", number): log.end for number, log in enumerate(kafka.logs["rows"])}
    places, scores, times = dict.fromkeys(ends, Place(0)), [], defaultdict(list)
    while behind := [of for of in ends if places[of].offset < ends[of]]:
        starts = {of: places[of] for of in chance.sample(behind, chance.randint(1, len(behind)))}
        trackers = {(monitor.name, one): Tracker(MINUTE, LONG_AGO, {}) for one in monitor.streams}
        report, events = reader.fetch(FetchRequest(starts, 1, False, trackers, kafka.now))
        read = [score for _, batch in events for score in batch["score"].tolist()]
        assert len(read) == sum(at.offset - starts[of].offset for of, at in report.ends.items())
        assert len(read) <= (3 * threads + 1) * (chunks.CHUNK_ROWS + 14)
        for _, reading in report.findings["rows"].readings:
            for run in reading.runs:
                times[run.partition].append(run.least)
        places, scores = places | report.ends, scores + read
    reader.close()
    assert sorted(scores) == [*range(700)]
    assert all(own == sorted(own) for own in times.values())


@pytest.mark.parametrize(("partitions", "threads"), [(1, 1), (2, 2), (4, 2)])
def test_a_backlog_is_fetched_no_faster_than_it_is_decoded(monkeypatch, partitions, threads):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 3)
    monkeypatch.setattr(chunks, "_LEAST_CHUNK_BYTES", 1)
    monkeypatch.setattr(fetcher, "_LEAST_SHARE_BYTES", 1)
    monkeypatch.setattr(fetcher, "_BACKLOG_BYTES", 1)
    monkeypatch.setattr(fetcher, "_ANSWER_SECONDS", 60)
    kafka = FakeKafka(START + 10 * MINUTE, rows=partitions)
    kafka.batches_a_fetch = 8
    for _ in range(80):
        kafka.send("rows", [b'{"ts": %d, "score": 1, "label": 0}' % START] * 3 * partitions)
    monitor, client = Monitor.model_validate(ROWS), FakeClient(kafka)
    reader = KafkaFetcher(lambda: client, [monitor], threads)
    places = {("rows", number): Place(0) for number in range(partitions)}
    for _ in range(10):
        trackers = {(monitor.name, one): Tracker(MINUTE, LONG_AGO, {}) for one in monitor.streams}
        ends = reader.fetch(FetchRequest(places, 1, False, trackers, kafka.now)).report.ends
        assert ends
        places = places | ends
        assert max(client._offsets[of] - at.offset for of, at in places.items()) <= 2 * 8 * 3
    reader.close()
