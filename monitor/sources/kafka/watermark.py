"""How far one stream's time has got, from its partitions' times."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from monitor.sources.kafka.cursor import OpenGap, Partition, PartitionTime, Place, StreamCursor
from monitor.sources.kafka.lateness import Lateness
from monitor.sources.kafka.partition_time import STEADY, Reading, Run, Silence
from monitor.times import DAY, FAR_AHEAD, LONG_AGO, MINUTE, SECOND

QUIET = MINUTE
_UNCONTRADICTED = 2 * SECOND  # after which a partition's last record is believed
_DOUBT_LASTS = DAY
_LONG_GAP = 5 * MINUTE  # a shorter wait in vain costs little
_LONGEST_SILENCE = DAY  # after which it is taken to be meant


@dataclass
class Position:
    """Where reading stands in a partition.

    `end` is its last stable offset as the broker last gave it, and `last_end` the one before.
    Between `end` and the `high` watermark are records that an open transaction holds back.
    """

    place: Place
    end: int = 0
    last_end: int = 0
    high: int = 0
    has_delivered: bool = False

    @property
    def lag(self) -> int:
        return max(0, self.end - self.place.offset)

    @property
    def is_drained(self) -> bool:
        """Whether no record is known to be waiting, readable or not."""
        return self.place.offset >= max(self.end, self.high)

    @property
    def has_backlog(self) -> bool:
        """A live partition always lags a little. One with a backlog lags a whole inquiry behind."""
        return self.place.offset < self.last_end


Positions = Mapping[Partition, Position]


@dataclass
class _Pace:
    """Notices a time that gains on the clock, as it does while old events are filled in."""

    least_lead: int = FAR_AHEAD

    def rushes(self, before: int, after: int, now: int) -> bool:
        self.least_lead = min(self.least_lead, before - now)
        rushing = after - now - self.least_lead > QUIET
        if rushing:
            self.least_lead = after - now
        return rushing


def _is_steady(known: PartitionTime) -> bool:
    return known.time >= known.steady_since + STEADY * known.patience


class StreamTime:
    """`reached` is the least of the partitions' `times`, leaving out those passed over.

    `advanced_at`, when a record newer than its partition's time last came, is by the clock.
    """

    def __init__(
        self, saved: StreamCursor, least_lateness: int, most_lateness: int, now: int
    ) -> None:
        self.reached, self.advanced_at = saved.reached, saved.advanced_at
        self.times, self.partitions = dict(saved.times), dict(saved.partitions)
        self.lateness = Lateness(least_lateness, most_lateness, saved.disorder)
        self.awaited: set[Partition] = set()
        self._paused, self._partitions_resume = dict(saved.paused), saved.partitions_resume
        self._started_at, self._rushed_at = now, LONG_AGO
        self._advanced_at: dict[Partition, int] = {}
        # Those that `reached` has yet to pass. The cursor has only each partition's last.
        self._silences = [
            Silence(FAR_AHEAD, one.silent_since, one.steady_since)
            for one in self.partitions.values()
            if one.silent_since > LONG_AGO
        ]
        self._paces: dict[Partition | None, _Pace] = defaultdict(_Pace)

    def cursor(self, open_gaps: dict[Partition, OpenGap]) -> StreamCursor:
        return StreamCursor(
            self.times,
            self.reached,
            self.advanced_at,
            open_gaps,
            self.partitions,
            self.lateness.cursor,
            self._paused,
            self._partitions_resume,
        )

    @property
    def newest(self) -> int:
        return max(self.times.values(), default=LONG_AGO)

    def observe(self, readings: Sequence[Reading], now: int) -> None:
        newest_before = self.newest
        for reading in readings:
            self.lateness.observe(reading.delays)
            self._silences += reading.silences
        for run in (run for one in readings for run in one.runs if run.first > LONG_AGO):
            partition, after = run.partition, run.after
            known = self.partitions.get(partition)
            if after.last > after.time or not known or after.time > known.time:
                self._advanced_at[partition] = self.advanced_at = now
            self.partitions[partition] = after
            self._move(run, newest_before, now)
            if after.time > self._paused.get(partition, FAR_AHEAD) + QUIET:
                gap = after.steady_since - self._paused.pop(partition)
                self._partitions_resume = gap <= 0 or (self._partitions_resume and gap < _LONG_GAP)
                self.awaited.discard(partition)
        if self._paces[None].rushes(newest_before, self.newest, now):
            self._rushed_at = now

    def advance(self, positions: Positions, confirmed_at: int | None) -> list[Partition]:
        """Partitions are passed over only when the broker has just confirmed where they end.

        Returns the paused ones that have been waited for in vain.
        """
        holding, given_up = set(positions), []
        self._silences = [one for one in self._silences if one.end > self.reached]
        if confirmed_at is not None:
            for partition in self._uncontradicted(positions, confirmed_at):
                self.times[partition] = self.partitions[partition].last
            idle = self._idle(positions, confirmed_at)
            given_up = self._await_paused(idle, confirmed_at)
            holding -= idle - self.awaited
        before, times = self.reached, (self.times.get(one, LONG_AGO) for one in holding)
        self.reached = max(before, min([self.newest, *times]))
        self.lateness.update(self.reached - before)
        return given_up

    def silences(self, since: int) -> set[tuple[int, int]]:
        """Of steady partitions, beside one that went on. They last beyond the time `since`,
        which is how far the stream had come before the last `advance`.
        """
        known, until, ended = self.partitions.values(), self.reached, self._silences
        found = {(one.start, min(one.end, until)) for one in ended if one.start < until}
        for one in known:
            if one.time + one.patience < until and _is_steady(one):
                found.add((one.time, until))
        if not found:
            return found
        going = (one.steady_since for one in known if one.time + one.patience >= until)
        unbroken_since = min(going, default=FAR_AHEAD)
        return {
            (start, min(end, start + _LONGEST_SILENCE))
            for start, end in found
            if start > since - _LONGEST_SILENCE
            if unbroken_since < start
            or any(one.steady_since < start and end <= one.start for one in ended)
        }

    def needs_an_inquiry(self, positions: Positions, now: int) -> bool:
        """Whether the time might move on if the broker said where the partitions end."""
        return bool(self._uncontradicted(positions, now)) or (
            self.reached < self.newest
            and bool(self._empty(positions) or self._quiet(positions, now))
        )

    def _move(self, run: Run, newest: int, now: int) -> None:
        """A time that proves wrong is taken back, as far as the stream has not relied on it."""
        partition, before = run.partition, self.times.get(run.partition, LONG_AGO)
        is_behind = max(run.least, before) < newest - QUIET
        if (
            after := max(run.after.time, min(before, max(self.reached, run.after.last)))
        ) > LONG_AGO:
            self.times[partition] = after
        if after > before and self._paces[partition].rushes(before, after, now) and is_behind:
            self._rushed_at = now

    def _uncontradicted(self, positions: Positions, now: int) -> list[Partition]:
        """Those that end in a jump which no record follows, on a stream whose clocks are right."""
        found = [
            partition
            for partition, known in self.partitions.items()
            if known.last > self.times.get(partition, LONG_AGO)
            and partition in positions
            and positions[partition].is_drained
            and now - self._advanced_at.get(partition, self._started_at) >= _UNCONTRADICTED
        ]
        if not found:
            return []
        doubted_at = max((one.doubted_at for one in self.partitions.values()), default=LONG_AGO)
        return found if doubted_at == LONG_AGO or self.reached > doubted_at + _DOUBT_LASTS else []

    def _idle(self, positions: Positions, now: int) -> set[Partition]:
        backlog = any(position.has_backlog for position in positions.values())
        growing = any(position.end > position.last_end for position in positions.values())
        # While old events are being written to one partition, an empty one may be next.
        backfilling = growing and now - self._rushed_at < QUIET
        read = {partition: at for partition, at in positions.items() if at.is_drained}
        empty = set() if backfilling else self._empty(read)
        return empty if backlog else empty | self._quiet(read, now)

    def _await_paused(self, idle: set[Partition], now: int) -> list[Partition]:
        """A steady partition that falls silent beside busy ones is waited for, like a late record.

        Where producers simply move between partitions, that is in vain, and is not done again.
        """
        newest, patience = self.newest, self.lateness.most
        for partition in idle & self.partitions.keys():
            known = self.partitions[partition]
            if known.patience == MINUTE and _is_steady(known) and known.time < newest - QUIET:
                self._paused[partition] = known.time
        waits = self._partitions_resume and patience > self.lateness.least
        self.awaited = idle & self._paused.keys() if waits else set()
        given_up = [
            one
            for one in self.awaited
            if max(newest - self._paused[one], now - self._advanced_at.get(one, self._started_at))
            >= patience
        ]
        if given_up:
            given_up, self.awaited, self._partitions_resume = list(self.awaited), set(), False
        return given_up

    def _empty(self, positions: Positions) -> set[Partition]:
        return {one for one, at in positions.items() if not (at.has_delivered or one in self.times)}

    def _quiet(self, positions: Positions, now: int) -> set[Partition]:
        if self._rushed_at > (since := now - QUIET):
            return set()
        return {one for one in positions if self._advanced_at.get(one, self._started_at) <= since}
