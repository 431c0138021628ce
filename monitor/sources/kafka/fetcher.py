"""Fetching some partitions, and having them decoded. It keeps nothing that a checkpoint needs."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.columns.events import Events
from monitor.config.monitors import Monitor
from monitor.decode.rejects import Reject
from monitor.decode.topic import DecodeLater
from monitor.sources.feed import Decoded, StreamKey
from monitor.sources.kafka import chunks
from monitor.sources.kafka.chunks import Chunk, ChunkDecoder, Findings
from monitor.sources.kafka.client import (
    Client,
    Forbidden,
    OutOfRange,
    Partition,
    Place,
    Unavailable,
)
from monitor.sources.kafka.hook import Fetched
from monitor.sources.kafka.partition_time import Tracker

GATHER_SECONDS = 0.25
_ANSWER_SECONDS = 0.5  # of a backlog. The threads wait for each other only at an answer's end.
_GO_ON_SECONDS = 0.05
_BACKLOG_BYTES = 4 << 20  # compressed; a fetch that gives this much has more behind it
_LEAST_SHARE_BYTES = 256 << 10  # compressed; less is not worth a thread of its own
_CHUNKS_A_THREAD = 2  # an answer's rows of one topic, in full chunks

Places = dict[Partition, Place]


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
    """What was read from `starts` up to `ends`. The `findings` are by topic.

    Nothing counts as read of a topic in `problems`. The brokers served those in `readable`.
    """

    starts: Places
    ends: Places = field(default_factory=dict)
    topic_ids: dict[str, str | None] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)
    latest_rejects: dict[StreamKey, list[Reject]] = field(default_factory=dict)
    out_of_range: tuple[Partition, Place | None] | None = None
    problems: dict[str, str] = field(default_factory=dict)
    readable: set[str] = field(default_factory=set)


class _Running(NamedTuple):
    topic: str
    partitions: list[Partition]
    chunk: Future[Chunk]


class KafkaFetcher:
    """It fetches while its `threads` decode, each some partitions of its own at a time.

    Once an answer has enough rows of a topic, what else was fetched waits for the next request.
    """

    def __init__(
        self, connect: Callable[[], Client], monitors: Sequence[Monitor], threads: int = 1
    ) -> None:
        self._connect, self._threads = connect, threads
        self._decoder = ChunkDecoder(monitors, threads)
        self._client: Client | None = None
        self._at: Places = {}
        self._gathered_from: Places = {}  # where it was `_at` before it last gathered
        self._unread: dict[Partition, list[Fetched]] = {}  # each ends where the client is `_at`
        self._is_stale = self._has_a_backlog = False

    def fetch(self, request: FetchRequest) -> Decoded:
        self._is_stale |= request.afresh
        report = FetchReport(request.starts)
        events = defaultdict[str, list[tuple[StreamKey, Events]]](list)
        topics = {topic for topic, _ in request.starts}
        try:
            client = self._placed_at(request.starts)
            for chunk in self._chunks(client, request, report):
                into = report.findings.setdefault(chunk.topic, Findings())
                events[chunk.topic] += self._decoder.note(
                    chunk, request.trackers, request.now, into
                )
            report.topic_ids = {topic: client.topic_id(topic) for topic in events}
        except Unavailable as problem:
            report.problems, report.out_of_range = dict.fromkeys(topics, str(problem)), None
        else:
            served = topics - report.problems.keys()
            unanswered = (
                of for of in request.starts if of[0] in served and not client.has_fetched(of)
            )
            report.readable = served - {topic for topic, _ in unanswered}
        for topic in report.problems:
            report.findings.pop(topic, None)
            self._stop_reading(topic)
        report.ends = {of: end for of, end in report.ends.items() if of[0] in report.findings}
        report.latest_rejects = self._decoder.latest_rejects()
        return Decoded(report, [one for topic in report.findings for one in events[topic]])

    def close(self) -> None:
        self._decoder.close()
        if self._client:
            self._client.close()

    def _chunks(
        self, client: Client, request: FetchRequest, report: FetchReport
    ) -> Iterator[Chunk]:
        """Each partition's in order. One more is started than there are threads, so none waits."""
        running, rows = deque[_Running](), Counter[str]()
        enough = _CHUNKS_A_THREAD * self._threads * chunks.CHUNK_ROWS
        if request.starts.keys().isdisjoint(self._unread):
            self._gather(client, report, request.enough, GATHER_SECONDS)
        deadline = time.monotonic() + _ANSWER_SECONDS
        while True:
            done = {*report.problems, *(topic for topic in rows if rows[topic] >= enough)}
            if (
                self._has_a_backlog
                and not done
                and time.monotonic() < deadline
                and self._is_running_out(report)
            ):
                self._gather(client, report, 1, _GO_ON_SECONDS)
            elif len(running) <= self._threads and (one := self._start(request, running, done)):
                running.append(one)
                rows[one.topic] += chunks.CHUNK_ROWS  # until they are known
            elif not running:
                return
            elif chunk := self._finish(running.popleft(), report):
                rows[chunk.topic] += chunk.rows - chunks.CHUNK_ROWS
                yield chunk

    def _is_running_out(self, report: FetchReport) -> bool:
        """Whether the threads have all that is left, and that is of the last gathering alone.

        A thread gives back most of what it takes, so otherwise a whole backlog would be fetched.
        """
        return report.starts.keys().isdisjoint(self._unread) and all(
            at.offset >= self._gathered_from.get(of, at).offset
            for of, at in (report.starts | report.ends).items()
        )

    def _start(
        self, request: FetchRequest, running: Sequence[_Running], done: set[str]
    ) -> _Running | None:
        """A thread's share of the topic that has waited longest, the older fetches first."""
        busy = {partition for one in running for partition in one.partitions}
        waiting = [of for of in self._unread if of in request.starts and of[0] not in done]
        if not (free := [partition for partition in waiting if partition not in busy]):
            return None
        topic = free[0][0]
        free = [partition for partition in free if partition[0] == topic]
        size = sum(len(one.batches.data) for of in free for one in self._unread[of])
        sharing = min(self._threads, size // _LEAST_SHARE_BYTES + 1)
        own = free[: -(-(len(free) + sum(of[0] == topic for of in busy)) // sharing)]
        fetches = [(of[1], fetched) for of in own for fetched in self._unread.pop(of)]
        fetches.sort(key=lambda one: one[1].start >= self._gathered_from[topic, one[0]].offset)
        return _Running(topic, own, self._decoder.start(topic, fetches, request.now))

    def _finish(self, running: _Running, report: FetchReport) -> Chunk | None:
        """Puts back what it left, ahead of what has been fetched since."""
        try:
            chunk = running.chunk.result()
        except DecodeLater as problem:
            report.problems[running.topic] = str(problem)
            return None
        for number, fetched in reversed(chunk.left):
            self._unread.setdefault((chunk.topic, number), []).insert(0, fetched)
        for partition in running.partitions:
            left = self._unread.get(partition)
            end = Place(left[0].start, left[0].epoch) if left else self._at[partition]
            if end.offset != report.starts[partition].offset:
                report.ends[partition] = end
        return chunk

    def _gather(self, client: Client, report: FetchReport, enough: int, seconds: float) -> None:
        """Decoded singly, a record would cost a hundred times more."""
        deadline, size, self._gathered_from = time.monotonic() + seconds, 0, dict(self._at)
        try:
            while (
                enough > 0 and size < _BACKLOG_BYTES and (left := deadline - time.monotonic()) > 0
            ):
                if not (found := client.fetch(round(1000 * left))):
                    break
                for partition, fetched in found:
                    self._at[partition] = Place(fetched.end, fetched.epoch)
                    self._unread.setdefault(partition, []).append(fetched)
                    enough -= fetched.end - fetched.start
                    size += len(fetched.batches.data)
        except OutOfRange as error:
            # Of any other offset than the one asked for, it is found again when that is reached.
            if report.starts.get(error.partition) == self._at.get(error.partition):
                report.out_of_range = error.partition, error.diverges_at
            self._is_stale = True  # others may have diverged too, which a seek checks again
        except Forbidden as problem:
            report.problems[problem.topic] = str(problem)
        self._has_a_backlog = size >= _BACKLOG_BYTES and not self._is_stale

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
            client.refresh_metadata(self._decoder.topics)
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
