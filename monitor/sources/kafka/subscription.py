"""One monitor's watermarks and gaps, from what is read of its topics."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from monitor.columns.fates import Stream
from monitor.columns.progress import Watermark
from monitor.config.kafka import Kafka
from monitor.config.monitors import MOST_AUTO_LATENESS, Monitor
from monitor.config.streams import Labels
from monitor.sources.delivery import Delivery
from monitor.sources.kafka.cursor import Cursor, Partition, StreamCursor
from monitor.sources.kafka.losses import Losses
from monitor.sources.kafka.partition_time import Reading, Tracker
from monitor.sources.kafka.watermark import QUIET, Position, Positions, StreamTime
from monitor.times import FAR_AHEAD, LONG_AGO, MINUTE, SECOND

_SILENT = 5 * SECOND
_INTERVALS_IN_A_BATCH = 2  # at most: it may make up for one that failed

ByTopic = Mapping[str, dict[Partition, Position]]


class StreamProgress:
    """How far one stream of one monitor has come, over the partitions of all its topics."""

    def __init__(
        self, monitor: Monitor, stream: Stream, cursor: Cursor, known_until: int, now: int
    ) -> None:
        self._monitor, self._section = monitor, monitor.streams[stream]
        self.topics = self._section.topics
        saved = cursor.streams.get((monitor.name, stream))
        self.is_new = saved is None
        saved = saved or StreamCursor({}, LONG_AGO, now, {})
        # Labels that come in batches may be in any order, and are waited for by another rule.
        self._batch = self._section.expected_every if isinstance(self._section, Labels) else 0
        most = monitor.least_lateness if self._batch else monitor.most_lateness
        self.time = StreamTime(saved, monitor.least_lateness, most, now)
        self.losses = Losses(monitor, stream, self.time, saved.open_gaps, known_until)
        self._read_at, self._is_silent = now, False

    @property
    def cursor(self) -> StreamCursor:
        return self.time.cursor(self.losses.open)

    def tracker(self) -> Tracker:
        tolerance = max(self._monitor.least_lateness, MINUTE) + _INTERVALS_IN_A_BATCH * self._batch
        return Tracker(tolerance, self.time.reached, dict(self.time.partitions))

    def own(self, positions: ByTopic) -> Positions:
        return reduce(or_, (positions[topic] for topic in self.topics))

    def observe(self, readings: Sequence[Reading], into: Delivery, now: int) -> None:
        for run in (run for one in readings for run in one.runs):
            into.gaps += self.losses.ended_by(run)
            if run.damaged:
                start = max(run.after.time, self.time.times.get(run.partition, LONG_AGO))
                self.losses.suspect(run.partition, start)
        self.time.observe(readings, now)
        self._read_at = now

    def advance(self, positions: Positions, now: int, *, confirmed: bool) -> Watermark:
        time, before = self.time, self.time.reached
        for partition in time.advance(positions, now if confirmed else None):
            self.losses.suspect(partition, time.times[partition])
        lateness = time.lateness.most if time.awaited else time.lateness.value
        mark = Watermark(time.reached - time.lateness.value, lateness=lateness)
        if time.reached > before and not self._batch:
            mark = mark._replace(silences=tuple(time.silences(before)))
        if isinstance(self._section, Labels):
            unread = not all(position.is_drained for position in positions.values())
            return self._of_labels(mark, self._section, now, unread=unread, confirmed=confirmed)
        return mark

    def _of_labels(
        self, mark: Watermark, section: Labels, now: int, *, unread: bool, confirmed: bool
    ) -> Watermark:
        time, silent_for = self.time, now - self.time.advanced_at
        if confirmed or silent_for < _SILENT:
            self._is_silent = silent_for >= _SILENT and not unread
        if self._is_silent:
            # The next batch is due an interval after this one came, not after its newest label.
            pause = section.expected_every if time.times else 0
            overdue = confirmed and silent_for >= section.max_stall
            stopped_at = min(time.advanced_at, time.newest + pause)
            mark = mark._replace(stopped_at=stopped_at, overdue=overdue)
        # A batch may be in any order, so its times say nothing until all of it has come.
        if unread or not confirmed or now - self._read_at < QUIET:
            return mark._replace(time=mark.time - _INTERVALS_IN_A_BATCH * section.expected_every)
        return mark


class Subscription:
    """`known_until` is how far each stream's files reach, if the state was built from files."""

    def __init__(
        self, monitor: Monitor, cursor: Cursor, known_until: Mapping[Stream, int], now: int
    ) -> None:
        self._monitor, self._known_until = monitor, known_until
        self.streams = {
            stream: StreamProgress(monitor, stream, cursor, known_until.get(stream, LONG_AGO), now)
            for stream in monitor.streams
        }
        self._shown_at = self.streams[Stream.IMPRESSIONS].time.advanced_at
        self._resumed_at = LONG_AGO
        self.topics = [topic for one in self.streams.values() for topic in one.topics]

    def start_time(self, settings: Kafka, now: int) -> int:
        """By default, far enough back for the next window of every length to be complete."""
        if settings.start == "earliest":
            return LONG_AGO
        monitor = self._monitor
        pause = monitor.labels.expected_every if monitor.labels else 0
        history = (
            monitor.longest + monitor.wait + pause + 2 * (monitor.step + monitor.least_lateness)
        )
        back = history if settings.start is None else settings.start
        return min([now - back, *(time - history for time in self._known_until.values())])

    def advance(self, positions: ByTopic, confirmed: set[str], into: Delivery, now: int) -> None:
        """`confirmed` are the topics for which the broker has just said where they end."""
        is_waking = self._is_waking(now)
        for stream, one in self.streams.items():
            own, is_confirmed = one.own(positions), confirmed.issuperset(one.topics)
            mark = one.advance(own, now, confirmed=is_confirmed)
            into.watermarks[stream] = mark._replace(overdue=mark.overdue and not is_waking)
            into.gaps += one.losses.passed()

    def wanted(self, positions: ByTopic) -> set[Partition]:
        """The partitions that are not far ahead of the slowest one with records to read."""
        times = [
            (partition, one.time.times.get(partition, LONG_AGO), at.end > at.place.offset)
            for one in self.streams.values()
            for partition, at in one.own(positions).items()
        ]
        slowest = min((time for _, time, lags in times if lags), default=FAR_AHEAD)
        limit = slowest + self._monitor.step + 2 * MINUTE
        return {partition for partition, time, _ in times if time <= limit}

    def _is_waking(self, now: int) -> bool:
        """Whether impressions have just come after a long silence, such as a night or an outage.

        The labels' silence in that time showed no fault of theirs, so they get time to follow.
        """
        shown_at = self.streams[Stream.IMPRESSIONS].time.advanced_at
        if shown_at - self._shown_at > MOST_AUTO_LATENESS:
            self._resumed_at = shown_at
        self._shown_at = shown_at
        labels = self._monitor.labels
        return now - self._resumed_at < min(MOST_AUTO_LATENESS, labels.max_stall if labels else 0)
