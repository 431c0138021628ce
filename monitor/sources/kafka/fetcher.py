"""Fetching and decoding some partitions. A fetcher keeps nothing that a checkpoint would need."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.columns.compiled import Ints
from monitor.columns.sample import Sample
from monitor.config.monitors import Monitor
from monitor.decode.extract import Extracted, Layout
from monitor.decode.reasons import Reason
from monitor.decode.rejects import Reject, RejectLog
from monitor.decode.topic import DecodeLater, TopicDecoder
from monitor.sources.feed import Decoded, StreamKey
from monitor.sources.kafka.client import (
    Client,
    Forbidden,
    OutOfRange,
    Partition,
    Place,
    Unavailable,
)
from monitor.sources.kafka.hook import Fetched
from monitor.sources.kafka.partition_time import Piece, Reading, Tracker
from monitor.sources.kafka.records import Fetches, Records, Splitter

GATHER_SECONDS = 0.25
# A record may hold hundreds of rows and compress well, so its bytes are no bound on memory.
_ENOUGH_ROWS = 200_000
_LEAST_CHUNK_BYTES = 1 << 20

Places = dict[Partition, Place]
_Fetches = dict[str, list[tuple[int, Fetched]]]


class FetchRequest(NamedTuple):
    """Read just the partitions in `starts`, until there are `enough` records or the time is up.

    With `afresh`, the fetcher first forgets what it knows of the topics.
    """

    starts: Places
    enough: int
    afresh: bool
    trackers: dict[StreamKey, Tracker]
    now: int


@dataclass
class FetchReport:
    """What was read from `starts` up to `ends`. The `readings` are in order.

    Nothing counts as read of a topic in `problems`. The brokers served those in `readable`.
    """

    starts: Places
    ends: Places = field(default_factory=dict)
    topic_ids: dict[str, str | None] = field(default_factory=dict)
    readings: list[tuple[StreamKey, Reading]] = field(default_factory=list)
    samples: list[tuple[str, Sample]] = field(default_factory=list)  # each with its monitor
    rejected: Counter[tuple[StreamKey, Reason]] = field(default_factory=Counter)
    lost: list[tuple[StreamKey, Ints]] = field(default_factory=list)
    latest_rejects: dict[StreamKey, Sequence[Reject]] = field(default_factory=dict)
    out_of_range: tuple[Partition, Place | None] | None = None
    problems: dict[str, str] = field(default_factory=dict)
    readable: set[str] = field(default_factory=set)


class KafkaFetcher:
    """Each topic is decoded once, for all the streams that read it.

    Once an answer has enough rows of a topic, what else was fetched waits for the next request.
    """

    def __init__(self, connect: Callable[[], Client], monitors: Sequence[Monitor]) -> None:
        self._connect = connect
        self._client: Client | None = None
        self._at: Places = {}
        self._unread: dict[Partition, list[Fetched]] = {}  # each ends where the client is `_at`
        self._chunk_bytes: dict[str, int] = {}  # by topic: what has lately held enough rows
        self._is_stale = False
        self._splitter = Splitter()
        self._logs: dict[str, dict[StreamKey, RejectLog]] = defaultdict(dict)
        layouts = defaultdict(list)
        for monitor in monitors:
            for stream, section in monitor.streams.items():
                for topic in section.topics:
                    layouts[topic].append(layout := Layout.of(monitor, stream).for_topic(topic))
                    log = RejectLog(f"{monitor.name}, topic {topic}", layout)
                    self._logs[topic][monitor.name, stream] = log
        self._decoders = {topic: TopicDecoder(same) for topic, same in layouts.items()}

    def fetch(self, request: FetchRequest) -> Decoded:
        self._is_stale |= request.afresh
        answer = Decoded(report := FetchReport(request.starts), [])
        topics = {topic for topic, _ in request.starts}
        try:
            client = self._placed_at(request.starts)
            fetches = self._take_unread(request.starts) or self._gather(
                client, report, request.enough
            )
            report.topic_ids = {topic: client.topic_id(topic) for topic in fetches}
        except Unavailable as problem:
            report.problems = dict.fromkeys(topics, str(problem))
        else:
            for topic in [topic for topic in fetches if topic not in report.problems]:
                self._decode_all(topic, fetches[topic], answer, request)
            served = topics - report.problems.keys()
            unanswered = (
                of for of in request.starts if of[0] in served and not client.has_fetched(of)
            )
            report.readable = served - {topic for topic, _ in unanswered}
        for topic in report.problems:
            self._stop_reading(topic)
        for logs in self._logs.values():
            for key, log in logs.items():
                report.latest_rejects[key] = (*report.latest_rejects.get(key, ()), *log.latest)
        return answer

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _take_unread(self, starts: Places) -> _Fetches:
        fetches: _Fetches = defaultdict(list)
        for topic, number in [partition for partition in self._unread if partition in starts]:
            fetches[topic] += [(number, one) for one in self._unread.pop((topic, number))]
        return fetches

    def _gather(self, client: Client, report: FetchReport, enough: int) -> _Fetches:
        """Decoded singly, a record would cost a hundred times more."""
        fetches: _Fetches = defaultdict(list)
        deadline = time.monotonic() + GATHER_SECONDS
        try:
            while enough > 0 and (left := deadline - time.monotonic()) > 0:
                if not (found := client.fetch(round(1000 * left))):
                    break
                for (topic, number), fetched in found:
                    self._at[topic, number] = Place(fetched.end, fetched.epoch)
                    fetches[topic].append((number, fetched))
                    enough -= fetched.end - fetched.start
        except OutOfRange as error:
            # Of any other offset than the one asked for, it is found again when that is reached.
            if report.starts.get(error.partition) == self._at.get(error.partition):
                report.out_of_range = error.partition, error.diverges_at
            self._is_stale = True  # others may have diverged too, which a seek checks again
        except Forbidden as problem:
            report.problems[problem.topic] = str(problem)
        return fetches

    def _placed_at(self, starts: Places) -> Client:
        client = self._client = self._client or self._connect()
        self._unread = {
            of: left
            for of, left in self._unread.items()
            if not self._is_stale and (of not in starts or starts[of].offset == left[0].start)
        }
        starts = starts | {of: self._at[of] for of in starts.keys() & self._unread.keys()}
        if self._is_stale:  # without its epoch, a held partition is not checked until it is read
            self._at = {of: Place(at.offset) for of, at in self._at.items()}
        if self._is_stale or not starts.keys() <= self._at.keys():
            client.refresh_metadata(list(self._decoders))
            moved = self._at | starts
            client.read_from({partition: place.offset for partition, place in moved.items()})
            self._is_stale = False
        else:
            moved = dict(starts.items() - self._at.items())
        for partition, place in moved.items():
            client.seek(partition, *place)
        self._at |= starts
        client.hold(self._at.keys() - starts.keys())
        return client

    def _stop_reading(self, topic: str) -> None:
        """What the client has buffered of it goes too, errors included."""
        self._at = {partition: at for partition, at in self._at.items() if partition[0] != topic}
        self._unread = {of: left for of, left in self._unread.items() if of in self._at}
        if self._client:
            self._client.stop_reading(topic)

    def _decode_all(
        self, topic: str, fetches: Fetches, into: Decoded, request: FetchRequest
    ) -> None:
        """All that is decoded counts as read, or nothing."""
        own, report, rows = Decoded(FetchReport({}), []), into.report, 0
        ends = {(topic, number): self._at[topic, number] for number, _ in fetches}
        try:
            while fetches and rows < _ENOUGH_ROWS:
                size = self._chunk_bytes.get(topic, _LEAST_CHUNK_BYTES)
                records, fetches = self._splitter.take(fetches, size)
                if more := self._decode(topic, records, own, request):
                    size = int(records.messages.lengths.sum()) * _ENOUGH_ROWS // more
                    self._chunk_bytes[topic], rows = max(size, _LEAST_CHUNK_BYTES), rows + more
        except DecodeLater as problem:
            report.problems[topic] = str(problem)
            return
        for number, fetched in fetches:
            self._unread.setdefault((topic, number), []).append(fetched)
        for partition in ends.keys() & self._unread.keys():
            left = self._unread[partition][0]
            ends[partition] = Place(left.start, left.epoch)
            if ends[partition].offset == request.starts[partition].offset:
                del ends[partition]
        into.events.extend(own.events)
        report.readings += own.report.readings
        report.samples += own.report.samples
        report.rejected += own.report.rejected
        report.lost += own.report.lost
        report.ends |= ends

    def _decode(self, topic: str, records: Records, into: Decoded, request: FetchRequest) -> int:
        """Returns the number of rows, those left out included."""
        decoder, report, now = self._decoders[topic], into.report, request.now
        decoded = decoder.decode(records.messages, records.keys, records.timestamps, now)
        order, pieces = _between_damage(topic, records)
        for (key, log), (table, found) in zip(self._logs[topic].items(), decoded, strict=True):
            if len(found.events):
                into.events.append((key, found.events))
            report.samples += [(key[0], sample) for sample in found.samples]
            for reason, count in _note_rejects(log, records, table, found, now).items():
                report.rejected[key, reason] += count
            if len(lost := found.lost_times()):
                report.lost.append((key, lost))
            stamps = records.timestamps
            times = np.where(stamps < 0, found.times, np.minimum(found.times, stamps))
            report.readings.append((key, request.trackers[key].read(pieces, times[order], now)))
        return sum(max(len(of.times), len(of.events) + len(of.lost_from)) for _, of in decoded)


def _between_damage(topic: str, records: Records) -> tuple[Ints, list[Piece]]:
    """The rows by partition, and its pieces: each ends with a partition or at a damaged batch."""
    order = np.argsort(records.partitions, kind="stable")
    numbers = records.partitions[order]
    lasts = np.flatnonzero(np.diff(numbers, append=-1))
    ends = dict(zip(numbers[lasts].tolist(), (lasts + 1).tolist(), strict=True))
    cuts = set()
    for number, damage in records.damage:
        start, end = numbers.searchsorted([number, number + 1]).tolist()
        before = records.offsets[order[start:end]] < damage.offset
        cuts.add((number, start + int(before.sum())))
    return order, [((topic, of), end, (of, end) in cuts) for of, end in sorted(cuts | ends.items())]


def _note_rejects(
    log: RejectLog, records: Records, table: pl.DataFrame, found: Extracted, now: int
) -> Counter[Reason]:
    counts = log.note(table, found, records.place, now)
    for number, (offset, count) in records.damage:
        log.report(Reason.CORRUPT_BATCH, count, f"partition {number}, offset {offset}", now)
        counts[Reason.CORRUPT_BATCH] += count
    return counts
