"""Every monitor's deliveries from Kafka, with each topic read once."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial, reduce
from operator import or_
from zlib import crc32

import msgspec

from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.config.kafka import Kafka
from monitor.config.monitors import Monitor
from monitor.decode.layout import Layout
from monitor.decode.rejects import Reject, latest_of
from monitor.sources.delivery import Delivery
from monitor.sources.feed import Decoded, FeedStatus, Polled, StartFetchers, StreamKey
from monitor.sources.kafka.chunks import Findings
from monitor.sources.kafka.client import Client, Partition
from monitor.sources.kafka.commits import Committer
from monitor.sources.kafka.cursor import Cursor, decode_cursor
from monitor.sources.kafka.fetcher import (
    GATHER_SECONDS,
    FetchReport,
    FetchRequest,
    KafkaFetcher,
    Places,
)
from monitor.sources.kafka.inquiry import Inquiry
from monitor.sources.kafka.positions import Topic
from monitor.sources.kafka.stretch import events_before
from monitor.sources.kafka.subscription import Subscription
from monitor.sources.kafka.watermark import Position
from monitor.times import SECOND, now_ms

log = logging.getLogger(__name__)

_FETCH_AGAIN = 2 * SECOND
_IDLE_SECONDS = 0.25


class KafkaFeed:
    """A `Feed`. While a topic cannot be read it says so once, and only its monitors wait.

    Fetchers read the records. The offsets and the partitions' times stay here, so the watermarks
    and the cursor do not depend on how many fetchers there are.
    """

    def __init__(
        self,
        settings: Kafka,
        monitors: Sequence[Monitor],
        cursor: bytes,
        known_until: Mapping[str, Mapping[Stream, int]],
        start_fetchers: StartFetchers,
        connect: Callable[[Kafka], Client] = Client,
        clock: Callable[[], int] = now_ms,
    ) -> None:
        self._clock, self._connect = clock, partial(connect, settings)
        self._monitors = {one.name: one for one in monitors}
        saved = decode_cursor(cursor, monitors)
        self._subscriptions = {
            one.name: Subscription(one, saved, known_until.get(one.name, {}), clock())
            for one in monitors
        }
        self._streams = {
            (name, stream): progress
            for name, one in self._subscriptions.items()
            for stream, progress in one.streams.items()
        }
        self._topics: dict[str, Topic] = {}
        for name in dict.fromkeys(name for one in self._streams.values() for name in one.topics):
            readers = {key: one for key, one in self._streams.items() if name in one.topics}
            start = min(self._subscriptions[of].start_time(settings, clock()) for of, _ in readers)
            self._topics[name] = Topic(name, list(readers.values()), start, saved.topics.get(name))
        self._fetchers = start_fetchers(partial(KafkaFetcher, self._connect, monitors))
        self._reports: dict[int, FetchReport] = {}  # each fetcher's latest
        self._stale: set[int] = set()
        self._rejects: dict[StreamKey, Sequence[Reject]] = {}
        self._committer = Committer(settings)
        self._inquiry = Inquiry(self._connect, self._topics, clock)
        self._fetch_problems: dict[tuple[int, str], str] = {}  # by fetcher and topic
        self._fetch_again_at: dict[str, int] = {}
        self._has_fetched = False
        self._problems: list[str] | None = None

    def polls(self) -> Generator[Polled, None, None]:
        """Each comes within a second unless the broker is failing."""
        with closing(self._inquiry), closing(self._fetchers):
            while True:
                yield self._poll()

    def read_again(self, monitor: str, stream: Stream, since: int, until: int) -> Iterator[Events]:
        topics = self._streams[monitor, stream].topics
        stops = {of: at.place.offset for of, at in self._positions.items() if of[0] in topics}
        layout = Layout.of(self._monitors[monitor], stream)
        return events_before(self._connect, layout, stops, since, until, self._clock())

    def commit(self, cursor: bytes) -> None:
        self._committer.commit(decode_cursor(cursor).topics)

    def close(self) -> None:
        self._committer.close()

    @property
    def _reading(self) -> dict[str, Subscription]:
        """Of the monitors whose topics have all been found."""
        return {
            name: one
            for name, one in self._subscriptions.items()
            if all(self._topics[topic].is_followed for topic in one.topics)
        }

    @property
    def _positions(self) -> dict[Partition, Position]:
        return reduce(or_, self._by_topic.values())

    @property
    def _by_topic(self) -> dict[str, dict[Partition, Position]]:
        return {name: topic.positions for name, topic in self._topics.items()}

    def _poll(self) -> Polled:
        deliveries = {name: Delivery() for name in self._subscriptions}
        urgent = any(
            one.time.needs_an_inquiry(one.own(self._by_topic), self._clock())
            for one in self._streams.values()
        )
        confirmed = self._inquiry.ask_if_due(urgent=urgent)
        for number, answer in self._fetch().items():
            self._note_problems(number, answer.report)
            self._receive(number, answer, deliveries)
        for name, one in self._reading.items():
            one.advance(self._by_topic, confirmed, deliveries[name], self._clock())
        cursor = Cursor(
            {name: topic.cursor for name, topic in self._topics.items()},
            {key: progress.cursor for key, progress in self._streams.items()},
        )
        return Polled(deliveries, msgspec.msgpack.encode(cursor), self._status(), self._rejects)

    def _fetch(self) -> dict[int, Decoded]:
        """Partitions that have run ahead are left out, until the others have caught up."""
        positions, pool, now = self._positions, self._fetchers, self._clock()
        wanted = {at for one in self._reading.values() for at in one.wanted(self._by_topic)}
        starts: dict[int, Places] = defaultdict(dict)
        behind = set()  # a fetcher with nothing to read must not slow those with a backlog
        for topic, partition in wanted:
            if now >= self._fetch_again_at.get(topic, now):
                number = (crc32(topic.encode()) + partition) % pool.size
                starts[number][topic, partition] = positions[topic, partition].place
                behind |= {number} if positions[topic, partition].lag else set()
        if not starts:
            time.sleep(_IDLE_SECONDS)
        # The first records to come may be all that the others are waiting for.
        enough = pool.batch_records if len(wanted) == len(positions) else 1
        trackers = {key: one.tracker() for key, one in self._streams.items()}
        pool.submit(
            {
                at: FetchRequest(own, enough, at in self._stale, trackers, now)
                for at, own in starts.items()
            }
        )
        return pool.collect(behind, 2 * GATHER_SECONDS)

    def _note_problems(self, number: int, report: FetchReport) -> None:
        """A problem lasts until a fetch of that topic succeeds, whatever the inquiries say."""
        for topic in report.readable:
            self._fetch_problems.pop((number, topic), None)
        for topic, problem in report.problems.items():
            self._fetch_problems[number, topic] = problem
            self._fetch_again_at[topic] = self._clock() + _FETCH_AGAIN
        self._has_fetched |= all(topic in report.readable for topic, _ in report.starts)

    def _receive(self, number: int, answer: Decoded, deliveries: dict[str, Delivery]) -> None:
        report: FetchReport = answer.report
        positions, self._reports[number] = self._positions, report
        self._stale.discard(number)
        if any(self._topics[name].is_not(its) for name, its in report.topic_ids.items()):
            self._stale.add(number)  # or else this process is
            self._inquiry.look_for_partitions()
        # If a position has been moved since the fetcher was asked, it reads again.
        elif all(of in positions and positions[of].place == at for of, at in report.starts.items()):
            for partition, end in report.ends.items():
                positions[partition].place, positions[partition].has_delivered = end, True
            self._deliver(answer, deliveries)
            if report.out_of_range:
                self._inquiry.move_into_range(*report.out_of_range)

    def _deliver(self, answer: Decoded, deliveries: dict[str, Delivery]) -> None:
        report: FetchReport = answer.report
        for (name, stream), events in answer.events:
            deliveries[name].events.append((stream, events))
        for found in report.findings.values():
            self._deliver_findings(found, deliveries)

    def _deliver_findings(self, found: Findings, deliveries: dict[str, Delivery]) -> None:
        for name, sample in found.samples:
            deliveries[name].samples.append(sample)
        for ((name, stream), reason), count in found.rejected.items():
            deliveries[name].rejected[stream, reason] += count
        for (name, stream), times in found.lost:
            deliveries[name].lost.append((stream, times))
        readings = defaultdict(list)
        for key, reading in found.readings:
            if reading.runs:
                readings[key].append(reading)
        for key, own in readings.items():
            self._streams[key].observe(own, deliveries[key[0]], self._clock())
        for key in {key for key, _ in found.rejected}:
            latest = (one.latest_rejects.get(key, ()) for one in self._reports.values())
            self._rejects = self._rejects | {key: latest_of(of for same in latest for of in same)}

    def _status(self) -> FeedStatus:
        """It logs each problem as it begins, and the end of the last."""
        problems = sorted({*self._inquiry.problems.values(), *self._fetch_problems.values()})
        if not (problems or self._has_fetched):
            return FeedStatus()
        for problem in problems:
            if problem not in (self._problems or ()):
                log.error("%s; trying again", problem)
        if not problems and self._problems != []:
            log.info("reading %d partitions of %s", len(self._positions), ", ".join(self._topics))
        self._problems = problems
        topics = [topic for topic in self._topics.values() if topic.is_followed]
        lag = {topic.name: sum(at.lag for at in topic.positions.values()) for topic in topics}
        expired = {topic.name: topic.expired for topic in topics}
        return FeedStatus("; ".join(problems) or None, lag, expired)
